"""Fuzz tests: a mutated file either loads into a usable object, or raises an `InputError` with a short message."""

import gzip
import json
import re
from random import Random

import pandapower as pp
import pytest

import gridcore
from gridcore._utils.documents import DocumentFormat
from gridcore.errors import InputError
from gridcore.grid.readers import assemble
from gridcore.report.event_log import build_event_log
from gridcore.report.grid_summary import describe_grid
from gridcore.scenarios.incident import INCIDENT_FORMAT
from gridcore.scenarios.suites import parse_suite, serialize_suite
from gridcore.simulation.rules import Rules
from gridcore.traces.model import TRACE_FORMAT
from tests.builders import make_incident
from tests.grids import PLAIN_CASE_TEXT, edit_case_text, make_small_net, parse_grid, read_matpower_text, skip_layout

SEED_COUNT = 300
FUZZ_VALUES = [
    *(None, True, False, "", "x", "7", "\ud800", "\0", "x" * 5000, [], [[]], {}, {"\ud800": 1}),
    *(0, 1, -1, 2, 3, 30, 255, 256, 2**53, 2**63, 10**400, 0.5, 1e-320, 1e-15, 1e7, 1e308, -1e308),
    *(float("inf"), float("nan")),
]
FUZZ_TOKENS = [
    *"[]{}();,'\"%",
    *("%{", "...", "=", "-", ".", "\\", "\x00", "é", "mpc", "mpc.bus", "function", "end"),
    *("0", "1", "2", "3", "4", "-1", "0.5", "1e-320", "1e-15", "1e7", "1e308", "-1e308", "1e999", "Inf", "-Inf", "NaN"),
    *("", " ", "\n", "\r", "9" * 5000),
]


def mutate_bytes(text, rng):
    data = gzip.compress(text.encode(), mtime=0) if rng.random() < 0.2 else text.encode()
    index = rng.randrange(len(data))
    suffix = data[index + rng.choice([0, 1, 1, 5, 50, len(data)]) :]
    return data[:index] + rng.randbytes(rng.randrange(3)) + suffix


def mutate_tokens(text, rng):
    tokens = re.findall(r"[\w.+-]+|\s+|.", text)
    for _ in range(rng.randint(1, 3)):
        index = rng.choice([index for index, token in enumerate(tokens) if token != " "])
        tokens[index] = rng.choice(FUZZ_TOKENS)
    return "".join(tokens).encode()


def mutate_json_value(text, rng):
    """Replace or delete one value, chosen by random descent so that a scalar field is as likely as a long table."""
    document = parent = json.loads(text)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key]) or rng.random() < 0.1:
            break
        parent = parent[key]
    if rng.random() < 0.15:
        del parent[key]
    else:
        parent[key] = rng.choice(FUZZ_VALUES)
    return json.dumps(document).encode()


def mutate_table_cell(text, rng):
    tables = json.loads(text)
    rows = rng.choice(list(tables.values()))["_object"]["data"]
    cells = rng.choice(rows)
    cells[rng.randrange(len(cells))] = rng.choice(FUZZ_VALUES)
    return json.dumps(tables).encode()


def make_matpower_text():
    extra_fields = "mpc.dcline = [1 3 1 9 0 0 0 1 1 0 99 0 0 0 0 1 0.1];\nmpc.bus_name = {'a';'b';'c'};\n"
    return edit_case_text(("300 0;", "300 0;\n 2 20 0 9 -9 1 100 1 50 0;")) + extra_fields


def make_pandapower_json():
    """Return a net with one element of each kind, with its tables decoded so that mutations reach their cells."""
    net = make_small_net()
    pp.create_ext_grid(net, 30)
    pp.create_transformer3w(net, 40, *pp.create_buses(net, 2, [20, 10]), "63/25/38 MVA 110/20/10 kV")
    pp.create_switch(net, 50, pp.create_bus(net, 110), "b")
    pp.create_sgen(net, 50, 5)
    pp.create_motor(net, 50, 2, 0.9)
    pp.create_shunt(net, 50, 5, p_mw=1)
    pp.create_ward(net, 50, 1, 1, 1, 1)
    pp.create_impedance(net, 10, 50, 0.01, 0.2, 50)
    pp.create_dcline(net, 10, 50, 5, 2, 0.5, 1, 1)
    tables = json.loads(pp.to_json(net))["_object"]
    names = (name for name, table in net.items() if hasattr(table, "columns") and len(table))
    return json.dumps({name: tables[name] | {"_object": json.loads(tables[name]["_object"])} for name in names})


def make_trace_json():
    run = gridcore.run(make_incident((0, 3), (2, 2)), "greedy_shed", grid=read_matpower_text(make_matpower_text()))
    assert run.actions
    return gridcore.fork(run, 1, "no_action").to_bytes().decode()


def check_grid(data, name):
    grid = parse_grid(data, name)
    json.dumps(describe_grid(grid), allow_nan=False)
    lines = grid.branches.id[grid.is_line & grid.branches.in_service][:1].tolist()
    run = gridcore.run(make_incident(*((0, line) for line in lines)), grid=grid)
    assert TRACE_FORMAT.load(run.to_bytes(), "its trace") == run


def check_trace(data, name):
    loaded_trace = TRACE_FORMAT.load(data, name)
    assert all(entry.text for entry in build_event_log(loaded_trace))
    gridcore.verify(loaded_trace)


def check_incident(data, name):
    assert gridcore.run(INCIDENT_FORMAT.load(data, name)).to_bytes()


def check_suite(data, name):
    assert serialize_suite(incident.bind_to_grid(gridcore.load_grid()) for incident in parse_suite(data, name))


def check_rules(data, name):
    rules, grid = DocumentFormat(Rules).load(data, name), read_matpower_text(PLAIN_CASE_TEXT)
    assert gridcore.run(make_incident((0, 3)), "greedy_shed", grid=grid, rules=rules).status == "ok"


FUZZ_TARGETS = {
    "case.m": (make_matpower_text, check_grid),
    "net.json": (make_pandapower_json, check_grid),
    "incident.json": (lambda: gridcore.suite()[0].to_bytes().decode(), check_incident),
    "suite.json": (lambda: serialize_suite(gridcore.suite()[:2]).decode(), check_suite),
    "rules.json": (lambda: Rules().model_dump_json(), check_rules),
    "trace.json": (make_trace_json, check_trace),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", FUZZ_TARGETS)
def test_mutated_file_is_usable_or_rejected(name, monkeypatch):
    monkeypatch.setattr(assemble, "compute_layout", skip_layout)
    make_sample, check_file = FUZZ_TARGETS[name]
    text, rejected_count = make_sample(), 0
    check_file(text.encode(), name)
    mutators = [mutate_bytes, mutate_tokens]
    mutators += [mutate_tokens if name == "case.m" else mutate_json_value] * 2
    mutators += [mutate_table_cell] * 4 * (name == "net.json")
    for seed in range(SEED_COUNT):
        rng = Random(seed)
        try:
            check_file(rng.choice(mutators)(text, rng), name)
        except InputError as error:
            rejected_count += 1
            assert 15 < len(str(error).encode()) < 700, seed
    assert 0 < rejected_count < SEED_COUNT
