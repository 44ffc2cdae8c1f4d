"""The pandapower reader, with `pandapower.rundcpp` as the test oracle."""

import copy
import gzip
import json
import pickle
import sys

import numpy as np
import pandapower as pp
import pandapower.networks
import pytest

from gridcore.errors import InputError
from gridcore.grid.catalog import load_grid
from gridcore.grid.readers import pandapower_net
from tests.grids import compute_flows_mw, compute_pandapower_flows_mw, make_small_net, parse_grid, reload_from_json

SMALL_NET = make_small_net()


@pytest.fixture
def net():
    return copy.deepcopy(SMALL_NET)


def make_cell_edit(table, index, **cells):
    def edit_net(net):
        for column, value in cells.items():
            net[table].loc[index, column] = value

    return edit_net


def make_bus_switch_edit(**switch):
    def edit_net(net):
        bus = pp.create_bus(net, 110)
        pp.create_load(net, bus, 12)
        pp.create_switch(net, 50, bus, "b", **switch)
        pp.create_line_from_parameters(net, bus, 60, 15, 0.05, 0.4, 9, 0.6)

    return edit_net


def add_island(net):
    a, b = pp.create_buses(net, 2, 110)
    pp.create_ext_grid(net, a)
    pp.create_load(net, b, 8)
    pp.create_line_from_parameters(net, a, b, 15, 0.05, 0.4, 9, 0.6)


def make_trafo3w_edit(size_mva=40, **options):
    def edit_net(net):
        bus = pp.create_bus(net, 20)
        pp.create_load(net, bus, 9)
        pp.create_transformer3w_from_parameters(
            net, 10, 50, bus, 225, 110, 21, 90, 70, size_mva, 11, 9, 13, 0.3, 0.25, 0.35, 30, 0.2,
            **options,
        )  # fmt: skip

    return edit_net


def make_trafo3w_tap_edit(side, **options):
    return make_trafo3w_edit(
        tap_side=side,
        tap_neutral=0,
        tap_pos=4,
        tap_min=-9,
        tap_max=9,
        tap_step_percent=1.5,
        tap_changer_type="Ratio",
        **options,
    )


def make_open_winding_edit(bus):
    return lambda net: (make_trafo3w_edit()(net), pp.create_switch(net, bus, 0, "t3", closed=False))


NET_EDITS = {
    "static generator": lambda net: pp.create_sgen(net, 50, 20, scaling=0.5),
    "negative static generator": lambda net: pp.create_sgen(net, 50, -20),
    "charging storage": lambda net: pp.create_storage(net, 50, 10, 100, scaling=0.8),
    "discharging storage": lambda net: pp.create_storage(net, 50, -10, 100),
    "scaled load": make_cell_edit("load", 0, scaling=1.5),
    "scaled generator": make_cell_edit("gen", 7, scaling=0.5),
    "negative load": make_cell_edit("load", 1, p_mw=-15),
    "negative output": make_cell_edit("gen", 7, p_mw=-15),
    "slack that takes power": make_cell_edit("gen", 7, p_mw=130),
    "parallel circuits": make_cell_edit("line", 8, parallel=2),
    "parallel transformers": make_cell_edit("trafo", 0, parallel=3),
    "series capacitor": make_cell_edit("line", 3, x_ohm_per_km=-0.1),
    "line out": make_cell_edit("line", 8, in_service=False),
    "transformer out": make_cell_edit("trafo", 1, in_service=False),
    "load out": make_cell_edit("load", 0, in_service=False),
    "generator out": make_cell_edit("gen", 7, in_service=False),
    "bus out": make_cell_edit("bus", 60, in_service=False),
    "buses cut off": make_cell_edit("trafo", [0, 1], in_service=False),
    "open line switch": lambda net: pp.create_switch(net, 30, 8, "l", closed=False),
    "closed line switch": lambda net: pp.create_switch(net, 30, 8, "l"),
    "open transformer switch": lambda net: pp.create_switch(net, 40, 0, "t", closed=False),
    "closed bus switch": make_bus_switch_edit(),
    "open bus switch": make_bus_switch_edit(closed=False),
    "bus switch with impedance": make_bus_switch_edit(z_ohm=3),
    "shunt": lambda net: pp.create_shunt(net, 50, 5, p_mw=2, step=2, max_step=2, vn_kv=100),
    "motor": lambda net: pp.create_motor(net, 50, 8, 0.9, efficiency_percent=90, loading_percent=70, scaling=0.9),
    "ward": lambda net: pp.create_ward(net, 50, 4, 1, 3, 1),
    "extended ward": lambda net: pp.create_xward(net, 50, 4, 1, 3, 1, 1, 5, 1),
    "impedance": lambda net: pp.create_impedance(net, 10, 50, 0.01, 0.2, 50),
    "DC line": lambda net: pp.create_dcline(net, 10, 50, 20, 2, 0.5, 1, 1),
    "reversed DC line": lambda net: pp.create_dcline(net, 10, 50, -20, 2, 0.5, 1, 1),
    "compensator": lambda net: pp.create_svc(net, 50, 1, -10, 1, 145),
    "tap": make_cell_edit("trafo", 0, tap_pos=5),
    "tap on the low side": make_cell_edit("trafo", 0, tap_pos=-5, tap_side="lv"),
    "phase shift": make_cell_edit("trafo", 0, shift_degree=4),
    "tap at an angle": make_cell_edit("trafo", 0, tap_pos=3, tap_step_degree=60),
    "symmetrical tap": make_cell_edit("trafo", 0, tap_pos=3, tap_step_degree=90, tap_changer_type="Symmetrical"),
    "ideal shifter in percent": make_cell_edit("trafo", 0, tap_pos=3, tap_changer_type="Ideal"),
    "ideal shifter in degrees": make_cell_edit(
        "trafo", 0, tap_pos=3, tap_changer_type="Ideal", tap_step_percent=0, tap_step_degree=2
    ),
    "winding off the bus voltage": make_cell_edit("trafo", 0, vn_hv_kv=231, vn_lv_kv=115),
    "second slack": lambda net: pp.create_ext_grid(net, 30, va_degree=-0.3),
    "two slacks on a bus": lambda net: pp.create_ext_grid(net, 10),
    "generator as a second slack": make_cell_edit("gen", 7, slack=True),
    "generator as the only slack": lambda net: (
        make_cell_edit("gen", 7, slack=True)(net),
        make_cell_edit("ext_grid", 0, in_service=False)(net),
    ),
    "island with its own slack": add_island,
    "three windings": make_trafo3w_edit(),
    "three windings, out": make_trafo3w_edit(in_service=False),
    "three windings with a shift": make_trafo3w_edit(shift_mv_degree=3, shift_lv_degree=150),
    **{f"three windings, tap on {side}": make_trafo3w_tap_edit(side) for side in ("hv", "mv", "lv")},
    **{
        f"three windings, tap at the star point of {side}": make_trafo3w_tap_edit(
            side, tap_at_star_point=True, tap_step_degree=10
        )
        for side in ("hv", "mv", "lv")
    },
    "three windings, high side open": make_open_winding_edit(10),
    "three windings, middle open": make_open_winding_edit(50),
}


@pytest.mark.parametrize("change", NET_EDITS)
def test_flows_match_pandapower(net, change):
    NET_EDITS[change](net)
    grid = reload_from_json(net)
    expected = compute_pandapower_flows_mw(net)
    assert compute_flows_mw(grid)[: len(expected)] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "name", ["example_simple", "example_multivoltage", "create_cigre_network_hv", "create_cigre_network_mv"]
)
def test_example_nets_with_switches_match_pandapower(name):
    net = getattr(pandapower.networks, name)()
    grid = reload_from_json(net)
    expected = compute_pandapower_flows_mw(net)
    assert compute_flows_mw(grid)[: len(expected)] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "expected_note"),
    [
        ("static generator", "Static generators take no setpoint"),
        ("charging storage", "Storage keeps its power"),
        ("negative load", "no setpoint and no reserve: load 1"),
        ("negative output", "cannot be shed: generator 7"),
        ("slack that takes power", "The slack takes in 30.0 MW"),
        ("parallel circuits", "fault and trip as one"),
        ("line out", "staying so: line 8"),
        ("buses cut off", "70.0 MW of load and 0.0 MW of generation: bus 40, bus 50, bus 60"),
        ("closed bus switch", "never opens: switch 0"),
        ("second slack", "There are 2 slacks"),
        ("DC line", "Each DC line"),
        ("compensator", "svc 0"),
        ("three windings", "trafo3w 0"),
    ],
)
def test_notes_describe_conversions(net, change, expected_note):
    NET_EDITS[change](net)
    assert expected_note in " ".join(load_grid(net).notes)


def test_element_ids_and_row_order_are_preserved(net):
    grid = reload_from_json(net)
    assert grid.buses.id.tolist() == [10, 20, 30, 40, 50, 60]
    assert grid.branches.id.tolist() == [5, 3, 8, 13, 21, 34, 0, 1]
    assert grid.compute_max_output_mw(1.0)[grid.gen_position(7)] == 42


def test_loadings_match_pandapower(net):
    make_cell_edit("line", 8, parallel=2, df=0.8)(net)
    grid = reload_from_json(net)
    compute_pandapower_flows_mw(net)
    expected = np.concatenate([net.res_line.loading_percent, net.res_trafo.loading_percent])
    assert 100 * np.abs(compute_flows_mw(grid)) / grid.branches.rating_mw == pytest.approx(expected)


ELEMENT_TABLES = [name for name in SMALL_NET if "in_service" in getattr(SMALL_NET[name], "columns", ())]


@pytest.mark.parametrize("table", sorted({*ELEMENT_TABLES, "unknown_element"} - pandapower_net.SUPPORTED_TABLES))
def test_other_element_tables_are_noted_or_rejected(net, table):
    net[table] = net.load[["in_service"]].iloc[:1].copy()
    if table in pandapower_net.CONTROL_TABLES | pandapower_net.REACTIVE_POWER_TABLES:
        assert f"{table} 0" in " ".join(reload_from_json(net).notes)
    else:
        with pytest.raises(InputError, match=f"not supported, and it has {table} 0 in service"):
            reload_from_json(net)
    net[table]["in_service"] = False
    assert reload_from_json(net).fingerprint == reload_from_json(SMALL_NET).fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (make_cell_edit("line", 8, length_km=0), r"bus 10 to bus 30 \(line id 8\) has zero reactance"),
        (make_cell_edit("line", 8, x_ohm_per_km=np.nan), "x_ohm_per_km of line 8 is missing"),
        (make_cell_edit("line", 8, to_bus=99), "bus 99, which does not exist"),
        (make_cell_edit("load", 1, bus=99), "load 1 is on bus 99"),
        (make_cell_edit("load", 1, p_mw=np.nan), "p_mw of load 1 is missing"),
        (make_cell_edit("bus", 10, vn_kv=0), "vn_kv of bus 10 is 0.0"),
        (make_cell_edit("trafo", 0, vkr_percent=50), "at most its vk_percent"),
        (make_cell_edit("trafo", 0, tap_dependency_table=True), "trafo 0 has a tap characteristic"),
        (make_cell_edit("ext_grid", 0, in_service=False), "no slack in service"),
    ],
)
def test_invalid_net_error_names_element(net, change, message):
    change(net)
    with pytest.raises(InputError, match=message):
        reload_from_json(net)


def test_modules_named_in_file_are_not_imported(tmp_path, monkeypatch):
    (tmp_path / "named_by_a_file.py").write_text("class DataFrame: pass")
    monkeypatch.syspath_prepend(tmp_path)
    document = json.loads(pp.to_json(SMALL_NET))
    class_reference = {"_module": "named_by_a_file", "_class": "DataFrame"}
    document["_object"]["bus"] |= class_reference
    document["_object"]["name"] = class_reference | {"_class": "Name", "_object": "{}"}
    grid = parse_grid(json.dumps(document).encode(), "net.json")
    assert grid.fingerprint == reload_from_json(SMALL_NET).fingerprint
    assert "named_by_a_file" not in sys.modules


@pytest.mark.parametrize(("name", "protocol"), [("net.p", 0), ("net.json", 2), ("net.m", 5)])
def test_pickles_are_rejected(name, protocol):
    with pytest.raises(InputError, match="is a pickle"):
        parse_grid(pickle.dumps({"bus": []}, protocol), name)


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: json.dumps(json.loads(text), sort_keys=True, indent="\t").encode(),
    ],
)
def test_reencoded_net_has_same_fingerprint(encode):
    grid = parse_grid(encode(pp.to_json(SMALL_NET)), "net.json")
    assert grid.fingerprint == reload_from_json(SMALL_NET).fingerprint
