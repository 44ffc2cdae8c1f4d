"""The MATPOWER case reader. It uses the electrical model of MATPOWER's `rundcpf`."""

import math
from collections.abc import Iterator

from gridcore._utils.formatting import format_truncated_list
from gridcore.errors import InputError
from gridcore.grid.readers.case import CaseBranch, CaseBus, CaseDevice, NetworkCase, is_valid_id, make_dc_line_devices
from gridcore.grid.readers.matlab import MatlabValue, parse_assignments

REQUIRED_COLUMNS = {
    "bus": "BUS_I BUS_TYPE PD QD GS BS BUS_AREA VM VA BASE_KV ZONE VMAX VMIN",
    "gen": "GEN_BUS PG QG QMAX QMIN VG MBASE GEN_STATUS PMAX PMIN",
    "branch": "F_BUS T_BUS BR_R BR_X BR_B RATE_A RATE_B RATE_C TAP SHIFT BR_STATUS",
    "dcline": "F_BUS T_BUS BR_STATUS PF PT QF QT VF VT PMIN PMAX QMINF QMAXF QMINT QMAXT LOSS0 LOSS1",
}
PLURAL_NOUNS = {"bus": "buses", "gen": "generators", "branch": "branches", "dcline": "DC lines"}
BUS_ID_COLUMNS = {"BUS_I", "GEN_BUS", "F_BUS", "T_BUS"}
FINITE_COLUMNS = {"PD", "GS", "VA", "PG", "GEN_STATUS", "TAP", "SHIFT", "BR_STATUS", "PF", "LOSS0", "LOSS1"}
# Format extensions that would change the flows.
UNSUPPORTED_FIELDS = {
    **dict.fromkeys(("busdc", "convdc", "branchdc", "dcbus", "dcconv", "dcbranch"), "DC networks"),
    "storage": "storage tables",
    "switch": "switch tables",
}
# Fields that do not affect the power flow.
IGNORED_FIELDS = {"version", "gencost", "dclinecost", "areas", "gentype", "genfuel", "bus_name"}
PV, REFERENCE, ISOLATED = 2, 3, 4

Row = dict[str, float]


def read_matpower(text: str) -> NetworkCase:
    """Parse the text of a MATPOWER case file. Raise `InputError` if it is invalid or unsupported."""
    values = parse_assignments(text, {"baseMVA", *REQUIRED_COLUMNS})
    for field in ("bus", "gen", "branch", "baseMVA"):
        if field not in values:
            raise InputError(f"it does not set mpc.{field}, so it is not a complete MATPOWER case")
    for field, description in UNSUPPORTED_FIELDS.items():
        if field in values and values[field].text.strip("[]{}; \t\n"):
            raise InputError(f"{description} are not supported, and it has mpc.{field}")
    base_mva = _read_base_mva(values["baseMVA"])
    buses, gens, branches, dc_lines = (_read_table(values, field) for field in REQUIRED_COLUMNS)
    notes: list[str] = []
    names = values["bus_name"].get_strings() if "bus_name" in values else []
    if len(names) != len(buses):
        if names:
            notes.append(f"mpc.bus_name is not used: {len(names)} names for {len(buses)} buses.")
        names = [""] * len(buses)
    if unused_fields := [field for field in values if field not in {"baseMVA", *REQUIRED_COLUMNS, *IGNORED_FIELDS}]:
        notes.append(f"Not used: {format_truncated_list(f'mpc.{field:.40}' for field in unused_fields)}.")
    return NetworkCase(
        [CaseBus(int(bus["BUS_I"]), name, bus["BUS_TYPE"] != ISOLATED) for bus, name in zip(buses, names, strict=True)],
        [_read_branch(row_number, row, base_mva) for row_number, row in enumerate(branches, 1)],
        [*_read_units(gens, buses, notes), *_read_loads(buses), *_read_dc_lines(dc_lines)],
        notes,
    )


def _read_base_mva(value: MatlabValue) -> float:
    match value.parse_rows("values"):
        case [(_, [base_mva])] if 0 < base_mva < math.inf:
            return base_mva
    raise InputError(f"line {value.line}: baseMVA should be one number above 0")


def _read_table(values: dict[str, MatlabValue], field: str) -> list[Row]:
    columns, rows = REQUIRED_COLUMNS[field].split(), []
    for line, cells in values[field].parse_rows(PLURAL_NOUNS[field]) if field in values else ():
        if len(cells) < len(columns):
            raise InputError(f"line {line}: a row of {field} needs {len(columns)} values, and has {len(cells)}")
        rows.append(row := dict(zip(columns, cells, strict=False)))
        for column, cell in row.items():
            if (
                (column in BUS_ID_COLUMNS and not is_valid_id(cell))
                or (column in FINITE_COLUMNS and not math.isfinite(cell))
                or (column == "BUS_TYPE" and cell not in (1, PV, REFERENCE, ISOLATED))
                or (column == "BR_STATUS" and cell not in (0, 1))
            ):
                raise InputError(f"line {line}: {column} of a row of {field} cannot be {cell:g}")
    return rows


def _read_branch(row_number: int, row: Row, base_mva: float) -> CaseBranch:
    return CaseBranch(
        kind="transformer" if row["TAP"] or row["SHIFT"] else "line",
        id=row_number,
        from_bus=int(row["F_BUS"]),
        to_bus=int(row["T_BUS"]),
        reactance=row["BR_X"] * (row["TAP"] or 1) / base_mva,
        shift_deg=row["SHIFT"],
        rating_mw=row["RATE_A"],
        in_service=row["BR_STATUS"] > 0,
    )


def _read_units(gens: list[Row], buses: list[Row], notes: list[str]) -> Iterator[CaseDevice]:
    """Yield the generators. The first one in service at each reference bus is a slack."""
    gen_bus_ids = {gen["GEN_BUS"] for gen in gens if gen["GEN_STATUS"] > 0}
    gen_buses = [bus for bus in buses if bus["BUS_I"] in gen_bus_ids]
    references = [bus for bus in gen_buses if bus["BUS_TYPE"] == REFERENCE]
    if not references and (references := [bus for bus in gen_buses if bus["BUS_TYPE"] == PV][:1]):
        notes.append(
            "No reference bus has a generator in service, so the slack is at the first PV bus, "
            f"{references[0]['BUS_I']:.0f}, as in MATPOWER."
        )
    angles_deg = {bus["BUS_I"]: bus["VA"] for bus in references}
    for row_number, row in enumerate(gens, 1):
        bus, in_service = int(row["GEN_BUS"]), row["GEN_STATUS"] > 0
        gen = CaseDevice("gen", "generator", row_number, bus, row["PG"], in_service)
        if in_service and bus in angles_deg:
            yield gen._replace(role="slack", output_mw=0, angle_deg=angles_deg.pop(bus))
        else:
            yield gen if math.isnan(row["PMAX"]) else gen._replace(nameplate_mw=row["PMAX"])


def _read_loads(buses: list[Row]) -> Iterator[CaseDevice]:
    for row in buses:
        bus = int(row["BUS_I"])
        if row["PD"]:
            yield CaseDevice("load", "the load at bus", bus, bus, -row["PD"], True)
        if row["GS"]:
            yield CaseDevice("passive", "shunt", bus, bus, -row["GS"], True)


def _read_dc_lines(rows: list[Row]) -> Iterator[CaseDevice]:
    for row_number, row in enumerate(rows, 1):
        ends, sent_mw = (int(row["F_BUS"]), int(row["T_BUS"])), row["PF"]
        received_mw = sent_mw - row["LOSS0"] - row["LOSS1"] * sent_mw
        yield from make_dc_line_devices(row_number, *ends, sent_mw, received_mw, row["BR_STATUS"] > 0)
