"""Input just over each documented limit is rejected with that limit, and the manual lists every limit."""

import gzip
import json
from pathlib import Path

import pandapower as pp
import pytest

import gridcore
from gridcore._utils import limits
from gridcore.errors import InputError
from gridcore.grid.readers import assemble
from gridcore.scenarios.incident import INCIDENT_FORMAT
from gridcore.scenarios.suites import parse_suite
from gridcore.traces.model import TRACE_FORMAT
from tests.builders import make_incident
from tests.grids import PLAIN_CASE_TEXT, make_small_net, parse_grid, read_matpower_text


def make_case_text(buses, ends):
    rows = (f"{bus} {3 if bus == 1 else 1} 1 0 0 0 1 1 0 230 1 1.1 0.9" for bus in range(buses))
    branches = (f"{a} {b} 0 0.1 0 0 0 0 0 0 1" for a, b in ends)
    return f"{PLAIN_CASE_TEXT}mpc.bus = [{';'.join(rows)}];mpc.branch = [{';'.join(branches)}];"


@pytest.fixture
def _forbid_layout(monkeypatch):
    monkeypatch.setattr(assemble, "compute_layout", lambda *_: pytest.fail("The limit was not checked first."))


@pytest.mark.parametrize("load", [gridcore.load_grid, gridcore.load_trace, gridcore.suite])
def test_file_size_limit(load, tmp_path):
    with (path := tmp_path / "large.json").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over the size limit of 64 MB"):
        load(path)


def test_decompressed_size_limit():
    # A gzip file may consist of several concatenated members.
    data = gzip.compress(b" " * 10**6) * (limits.MAX_UNPACKED_BYTES // 10**6 + 1)
    with pytest.raises(InputError, match="once unpacked, is over the size limit of 256 MB"):
        TRACE_FORMAT.load(data, "large.json.gz")


@pytest.mark.usefixtures("_forbid_layout")
@pytest.mark.parametrize(
    ("buses", "ends", "message"),
    [
        (limits.MAX_BUSES + 1, [(0, 1)], "over 30,000 buses"),
        (2, [(0, 1)] * (limits.MAX_BRANCHES + 1), "over 60,000 branches"),
        (1200, [(a, (a * k + k) % 1200) for a in range(1200) for k in range(7, 47)], "too densely"),
    ],
    ids=["buses", "branches", "mesh"],
)
def test_matpower_size_limits(buses, ends, message):
    with pytest.raises(InputError, match=message):
        read_matpower_text(make_case_text(buses, ends))


@pytest.mark.usefixtures("_forbid_layout")
def test_pandapower_bus_limit():
    pp.create_buses(net := make_small_net(), limits.MAX_BUSES, 110)
    with pytest.raises(InputError, match="over 30,000 buses"):
        parse_grid(pp.to_json(net).encode(), "large.json")


FAULT = {"tick": 0, "line": 0}
OVERSIZED_INCIDENTS = {
    "at most 1,000 items": lambda: {"faults": [FAULT] * (limits.MAX_FAULTS + 1)},
    "or equal to 1000": lambda: {"faults": [FAULT | {"tick": limits.MAX_FAULT_TICK + 1}]},
    "or equal to 5": lambda: {"faults": [], "demand": limits.MAX_DEMAND + 0.001},
    "3,000,000 objects and lists": lambda: {"faults": [[]] * limits.MAX_JSON_BRACKETS},
    "100,000 fields": lambda: dict.fromkeys(range(limits.MAX_JSON_FIELDS + 1)),
}


@pytest.mark.parametrize("message", OVERSIZED_INCIDENTS)
def test_incident_limits(message):
    with pytest.raises(InputError, match=message):
        INCIDENT_FORMAT.load(json.dumps(OVERSIZED_INCIDENTS[message]()).encode(), "large.json")


def test_suite_size_limit():
    data = json.dumps({"incidents": [{"faults": []}] * (limits.MAX_INCIDENTS + 1)}).encode()
    with pytest.raises(InputError, match="at most 200,000 items"):
        parse_suite(data, "large.json")


def test_only_first_invalid_item_is_reported():
    with pytest.raises(InputError, match=r"suite: incidents\[0\]\.faults: Field required\.$"):
        parse_suite(json.dumps({"incidents": [{}] * 1000}).encode(), "bad.json")


def test_max_fault_tick_runs_and_longer_trace_is_rejected():
    data = gridcore.run(make_incident((limits.MAX_FAULT_TICK, 7))).to_bytes()
    assert not gridcore.verify(TRACE_FORMAT.load(data, "late.json"))
    long_trace = json.loads(data) | {"last_tick": limits.MAX_TRACE_TICK + 1}
    with pytest.raises(InputError, match=r"last_tick: .* or equal to 10000"):
        TRACE_FORMAT.load(json.dumps(long_trace).encode(), "long.json")


def test_long_trace_of_largest_bundled_grid_is_within_size_limit(tmp_path):
    grid = gridcore.load_grid("case9241pegase")
    trace = gridcore.run(gridcore.seeded_incident("corridor", 3, grid), grid=grid)
    path = trace.save(tmp_path / "large.json")
    assert len(trace.frames) > 30
    assert path.stat().st_size < limits.MAX_FILE_BYTES / 2
    assert gridcore.load_trace(path).lost_mw == trace.lost_mw


def test_manual_lists_every_limit():
    page = (Path(__file__).parents[1] / "docs/reference/limits.md").read_text("utf-8")
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            assert (f"{value / 1e6:g} MB" if "BYTES" in name else f"{value:,.0f}") in page, name
