"""The pandapower net reader. It uses the electrical model of `pandapower.rundcpp`."""

import math
from collections.abc import Iterator

from gridcore._utils.formatting import format_count, format_truncated_list
from gridcore.errors import InputError
from gridcore.grid.readers.case import CaseBranch, CaseBus, CaseDevice, DeviceRole, NetworkCase, make_dc_line_devices
from gridcore.grid.readers.tables import PandapowerTables, TableRow
from gridcore.grid.readers.transformers import compute_reactance_and_shift, split_three_winding_transformer

SUPPORTED_TABLES = {
    *("bus", "line", "trafo", "impedance", "switch", "dcline", "ext_grid", "gen", "sgen"),
    *("trafo3w", "load", "motor", "storage", "shunt", "ward", "xward"),
}
# These elements take effect only when pandapower is explicitly asked to run them.
CONTROL_TABLES = {"controller", "protection"}
REACTIVE_POWER_TABLES = {"svc"}
UNSUPPORTED_TABLES = {
    "asymmetric_load": "unbalanced loads",
    "asymmetric_sgen": "unbalanced generators",
    "tcsc": "controlled series capacitors",
    "ssc": "static synchronous compensators",
    **dict.fromkeys(("bus_dc", "line_dc", "load_dc", "source_dc"), "DC networks"),
    **dict.fromkeys(("vsc", "vsc_stacked", "vsc_bipolar", "b2b_vsc"), "converters"),
}
# A closed bus coupler is a branch with this multiple of the largest susceptance, so that both buses keep their ids.
COUPLER_SUSCEPTANCE_RATIO = 1e7
# The `sn_mva` that pandapower's converter assigns to a transformer with no MATPOWER rating.
UNRATED_MVA = 99.999

BusRows = dict[int, TableRow]


def read_pandapower_net(tables: PandapowerTables) -> NetworkCase:
    """Convert `tables` to a case. Raise `InputError` if an element is invalid or unsupported."""
    buses = tables.read_rows_by_id("bus")
    notes = list(_check_other_tables(tables))
    switches = tables.read_rows("switch")
    open_switches = [switch for switch in switches if not switch.get_bool("closed")]
    open_elements = {(switch.get_text("et"), switch.get_id("element")) for switch in open_switches}
    lines, transformers = tables.read_rows_by_id("line").values(), tables.read_rows_by_id("trafo").values()
    branches = [
        *(_read_line(row, buses, ("l", row.id) in open_elements) for row in lines),
        *(_read_transformer(row, buses, ("t", row.id) in open_elements) for row in transformers),
        *map(_read_impedance, tables.read_rows_by_id("impedance").values()),
    ]
    if three_winding_rows := list(tables.read_rows_by_id("trafo3w").values()):
        first_star_id, first_id = max(buses, default=0) + 1, _get_next_id(branches, "transformer")
        for row in three_winding_rows:
            buses[first_star_id + row.id] = _make_star_bus(row, first_star_id + row.id, buses)
        branches += _read_windings(three_winding_rows, buses, open_switches, first_star_id, first_id)
        notes.append(
            f"Three-winding transformer n is a new bus, {first_star_id} + n, and three transformers, "
            f"numbered from {first_id} + 3n: {format_truncated_list(three_winding_rows)}."
        )
    if couplers := [row for row in switches if row.get_text("et") == "b" and row.get_bool("closed")]:
        branches += _read_bus_couplers(couplers, buses, branches)
        notes.append(
            f"A closed switch between two buses is a link that never opens: {format_truncated_list(couplers)}."
        )
    if parallel_count := sum(row.get_number("parallel", 1) > 1 for row in lines):
        notes.append(f"Circuits given by `parallel` fault and trip as one: {format_count(parallel_count, 'line')}.")
    return NetworkCase(
        [CaseBus(row.id, row.get_text("name"), row.in_service) for row in buses.values()],
        branches,
        [*_read_units(tables), *_read_loads(tables), *_read_shunts(tables, buses), *_read_dc_lines(tables)],
        notes,
    )


def _check_other_tables(tables: PandapowerTables) -> Iterator[str]:
    """Yield a note for each ignored table with elements in service, and raise `InputError` for an unsupported one."""
    for name in tables.list_table_names():
        if name in SUPPORTED_TABLES or name.endswith("_geodata") or "in_service" not in tables.get_column_names(name):
            continue
        if not (active_rows := [row for row in tables.read_rows(name) if row.in_service]):
            continue
        if name in CONTROL_TABLES:
            yield f"Not run, so the grid is as it was saved: {format_truncated_list(active_rows)}."
        elif name in REACTIVE_POWER_TABLES:
            yield f"Reactive power has no part in a DC power flow: {format_truncated_list(active_rows)}."
        else:
            description = UNSUPPORTED_TABLES.get(name, "elements of this kind")
            raise InputError(
                f"{description} are not supported, and it has {format_truncated_list(active_rows):.200} in service. "
                "Replace them with lines, transformers, loads and generators"
            )


def _get_bus_voltage_kv(row: TableRow, column: str, buses: BusRows) -> float:
    if (bus := row.get_id(column)) not in buses:
        raise InputError(f"{row} is on bus {bus}, which does not exist")
    return buses[bus].get_positive_number("vn_kv")


def _read_line(row: TableRow, buses: BusRows, is_open: bool) -> CaseBranch:
    kv, circuits = _get_bus_voltage_kv(row, "from_bus", buses), row.get_positive_number("parallel", 1)
    ohm = row.get_number("x_ohm_per_km") * row.get_number("length_km") / circuits
    rating_mw = row.get_number("max_i_ka", 0) * row.get_positive_number("df", 1) * circuits * kv * math.sqrt(3)
    ends = row.get_id("from_bus"), row.get_id("to_bus")
    return CaseBranch("line", row.id, *ends, ohm / kv**2, 0, rating_mw, row.in_service and not is_open)


def _read_transformer(row: TableRow, buses: BusRows, is_open: bool) -> CaseBranch:
    hv_bus_kv, lv_bus_kv = _get_bus_voltage_kv(row, "hv_bus", buses), _get_bus_voltage_kv(row, "lv_bus", buses)
    try:
        reactance, shift_deg = compute_reactance_and_shift(row, hv_bus_kv, lv_bus_kv)
    except InputError:
        raise
    except ArithmeticError, ValueError:
        raise InputError(f"{row} has an impossible tap or impedance") from None
    rated_mva = row.get_number("sn_mva")
    rating_mw = rated_mva * row.get_positive_number("df", 1) * row.get_positive_number("parallel", 1)
    if math.isclose(rated_mva, UNRATED_MVA):
        rating_mw = UNRATED_MVA * 1000
    ends = row.get_id("hv_bus"), row.get_id("lv_bus")
    return CaseBranch("transformer", row.id, *ends, reactance, shift_deg, rating_mw, row.in_service and not is_open)


def _make_star_bus(row: TableRow, bus: int, buses: BusRows) -> TableRow:
    cells = {"name": f"star point of {row}", "vn_kv": _get_bus_voltage_kv(row, "hv_bus", buses)}
    return TableRow("bus", bus, cells | {"in_service": row.in_service})


def _read_windings(
    rows: list[TableRow], buses: BusRows, open_switches: list[TableRow], first_star_id: int, first_id: int
) -> Iterator[CaseBranch]:
    open_terminals = {(row.get_id("element"), row.get_id("bus")) for row in open_switches if row.get_text("et") == "t3"}
    for row in rows:
        for index, winding in enumerate(split_three_winding_transformer(row, first_star_id + row.id)):
            is_open = any((row.id, winding.get_id(end)) in open_terminals for end in ("hv_bus", "lv_bus"))
            yield _read_transformer(winding, buses, is_open)._replace(id=first_id + 3 * row.id + index)


def _get_next_id(branches: list[CaseBranch], kind: str) -> int:
    return max((branch.id + 1 for branch in branches if branch.kind == kind), default=0)


def _read_impedance(row: TableRow) -> CaseBranch:
    ends = row.get_id("from_bus"), row.get_id("to_bus")
    reactance = row.get_number("xft_pu") / row.get_positive_number("sn_mva")
    return CaseBranch("impedance", row.id, *ends, reactance, 0, 0, row.in_service)


def _read_bus_couplers(rows: list[TableRow], buses: BusRows, branches: list[CaseBranch]) -> list[CaseBranch]:
    reactances = (abs(branch.reactance) for branch in branches if branch.in_service)
    min_reactance = max(min(filter(None, reactances), default=1) / COUPLER_SUSCEPTANCE_RATIO, 1e-14)
    first_id = _get_next_id(branches, "impedance")
    couplers = []
    for row in rows:
        # pandapower assumes an R/X ratio of 2 for switches.
        reactance = row.get_number("z_ohm", 0) / math.sqrt(5) / _get_bus_voltage_kv(row, "bus", buses) ** 2
        ends = row.get_id("bus"), row.get_id("element")
        couplers.append(CaseBranch("impedance", first_id + row.id, *ends, max(reactance, min_reactance), 0, 0, True))
    return couplers


def _get_scaled_power_mw(row: TableRow, column: str = "p_mw") -> float:
    return row.get_number(column) * row.get_number("scaling", 1) if row.in_service else 0.0


def _make_device(row: TableRow, noun: str, output_mw: float, role: DeviceRole = "passive") -> CaseDevice:
    return CaseDevice(role, noun, row.id, row.get_id("bus"), output_mw, row.in_service)


def _read_units(tables: PandapowerTables) -> Iterator[CaseDevice]:
    for row in tables.read_rows("ext_grid"):
        yield _make_device(row, "external grid", 0, "slack")._replace(angle_deg=row.get_number("va_degree", 0))
    for row in tables.read_rows_by_id("gen").values():
        if row.get_bool("slack", False):
            yield _make_device(row, "generator", 0, "slack")
        else:
            gen = _make_device(row, "generator", _get_scaled_power_mw(row), "gen")
            yield gen._replace(nameplate_mw=row.get_number("max_p_mw", math.inf))
    for row in tables.read_rows("sgen"):
        yield _make_device(row, "static generator", _get_scaled_power_mw(row))
    for row in tables.read_rows("storage"):
        yield _make_device(row, "storage unit", -_get_scaled_power_mw(row))


def _read_loads(tables: PandapowerTables) -> Iterator[CaseDevice]:
    for row in tables.read_rows("load"):
        yield _make_device(row, "load", -_get_scaled_power_mw(row), "load")
    for row in tables.read_rows("motor"):
        power_ratio = row.get_number("loading_percent", 100) / row.get_positive_number("efficiency_percent", 100)
        yield _make_device(row, "motor", -_get_scaled_power_mw(row, "pn_mech_mw") * power_ratio, "load")
    for row in (*tables.read_rows("ward"), *tables.read_rows("xward")):
        yield _make_device(row, "ward", -row.get_number("ps_mw") - row.get_number("pz_mw"))


def _read_shunts(tables: PandapowerTables, buses: BusRows) -> Iterator[CaseDevice]:
    for row in tables.read_rows("shunt"):
        if row.in_service and row.get_bool("step_dependency_table", False):
            raise InputError(f"{row} has a step characteristic, which is not supported")
        kv = _get_bus_voltage_kv(row, "bus", buses)
        load_mw = row.get_number("p_mw", 0) * row.get_number("step", 1)
        yield _make_device(row, "shunt", -load_mw * (kv / row.get_positive_number("vn_kv", kv)) ** 2)


def _read_dc_lines(tables: PandapowerTables) -> Iterator[CaseDevice]:
    for row in tables.read_rows("dcline"):
        ends, mw = [row.get_id("from_bus"), row.get_id("to_bus")], row.get_number("p_mw")
        source, sink = ends if mw > 0 else ends[::-1]
        received_mw = abs(mw) * (1 - row.get_number("loss_percent", 0) / 100) - row.get_number("loss_mw", 0)
        yield from make_dc_line_devices(row.id, source, sink, abs(mw), received_mw, row.in_service)
