"""Conversion of a `NetworkCase` to a `Grid`: out-of-service and isolated elements, negative powers, extra slacks."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from gridcore._utils.formatting import format_mw, format_truncated_list
from gridcore.errors import InputError
from gridcore.grid.graph import build_adjacency_list, find_reachable_buses
from gridcore.grid.layout import compute_layout
from gridcore.grid.model import BranchTable, BusTable, Grid, UnitTable
from gridcore.grid.readers.case import MAX_POWER_MW, CaseBranch, CaseDevice, NetworkCase, check_row_count
from gridcore.grid.readers.slacks import compute_slack_outputs_mw

# Ratings that files use to mean "no limit". MATPOWER converters write 99,999 kA, far above the last value.
PLACEHOLDER_RATINGS_MW = (9_900.0, 9_999.0, 99_999.0)

PASSIVE_DEVICE_NOTES = {
    "static generator": "Static generators take no setpoint and have no reserve.",
    "storage unit": "Storage keeps its power: a load that cannot be shed, or a fixed unit.",
    "shunt": "The active power of shunts, at nominal voltage, cannot be shed.",
    "ward": "Ward equivalents keep their power, which cannot be shed.",
    "DC line": "Each DC line is a load that cannot be shed and, apart from it, a fixed unit.",
}


def assemble_grid(case: NetworkCase, name: str) -> Grid:
    """Validate `case` and convert it to a `Grid`. It has the file's ratings, even if they are missing or overloaded."""
    _validate_case(case)
    bus_indices = {bus.id: index for index, bus in enumerate(case.buses)}
    active_buses = {bus.id for bus in case.buses if bus.in_service}
    branches = _build_branch_table(case, bus_indices, active_buses)
    active_devices = [device for device in case.devices if device.in_service and device.bus in active_buses]
    slacks = [device for device in active_devices if device.role == "slack"]
    if not slacks:
        raise InputError("it has no slack in service (an external grid or a reference bus)")

    topology = _build_grid(name, case, branches, slacks[:1], bus_indices)
    adjacency = build_adjacency_list(topology, branches.in_service)
    energized = find_reachable_buses(adjacency, (bus_indices[slack.bus] for slack in slacks))
    branches = branches.replace(in_service=branches.in_service & np.isin(branches.from_bus, [*energized]))
    isolated_buses = [bus.id for bus in case.buses if bus.in_service and bus_indices[bus.id] not in energized]
    connected_devices = (device for device in active_devices if bus_indices[device.bus] in energized)
    other_devices = [device for device in connected_devices if device.role != "slack"]
    outputs = compute_slack_outputs_mw(branches, slacks, other_devices, bus_indices)
    slacks = [slack._replace(output_mw=mw) for slack, mw in zip(slacks, outputs, strict=True)]
    slacks.sort(key=lambda slack: -round(slack.output_mw, 6))
    _check_powers(slacks)

    devices = [*other_devices, *(slack._replace(role="passive") for slack in slacks[1:]), slacks[0]]
    grid = _build_grid(name, case, branches, devices, bus_indices)
    grid.network  # noqa: B018  (Rejects an overly dense mesh before the layout is computed.)
    x, y = compute_layout(len(bus_indices), branches.from_bus, branches.to_bus).T
    notes = [*case.notes, *_describe_unused_elements(case, active_buses, isolated_buses)]
    notes += _describe_devices(other_devices, slacks)
    if placeholder_count := sum(_is_placeholder(branch.rating_mw) for branch in case.branches):
        notes.append(
            f"Placeholder ratings, such as 9,900 MVA or 99,999 kA, are read as no limit: "
            f"{placeholder_count:,} of the {len(branches):,} branches."
        )
    return grid.replace(buses=grid.buses.replace(x=x, y=y), notes=tuple(notes))


def _validate_case(case: NetworkCase) -> None:
    check_row_count(len(case.branches), "branches")
    if not case.buses or not case.branches:
        raise InputError(f"it has no {'branches' if case.buses else 'buses'}")
    id_counts = Counter(bus.id for bus in case.buses)
    if duplicate_ids := [bus for bus, count in id_counts.items() if count > 1]:
        raise InputError(f"bus {duplicate_ids[0]} is listed twice")
    for branch in case.branches:
        for bus in branch.from_bus, branch.to_bus:
            if bus not in id_counts:
                raise InputError(f"{branch} ends at bus {bus}, which does not exist")
        if not (branch.rating_mw == 0 or branch.rating_mw > 1e-9):
            raise InputError(f"{branch} has a rating of {branch.rating_mw:g} MW, which must be positive or 0")
        if not abs(branch.shift_deg) <= 720:
            raise InputError(f"{branch} has a phase shift of {branch.shift_deg:g} degrees, outside -720 to 720")
    for device in case.devices:
        if device.bus not in id_counts:
            raise InputError(f"{device} is on bus {device.bus}, which does not exist")
    _check_powers(device for device in case.devices if device.in_service)


def _check_powers(devices: Iterable[CaseDevice]) -> None:
    for device in devices:
        if not abs(device.output_mw) < MAX_POWER_MW:
            raise InputError(f"{device} has a power of {abs(device.output_mw):g} MW; the limit is {MAX_POWER_MW:g} MW")


def _build_branch_table(case: NetworkCase, bus_indices: dict[int, int], active_buses: set[int]) -> BranchTable:
    rows = case.branches
    closed = [row.in_service and {row.from_bus, row.to_bus} <= active_buses for row in rows]
    return BranchTable(
        id=np.array([row.id for row in rows]),
        kind=tuple(row.kind for row in rows),
        from_bus=np.array([bus_indices[row.from_bus] for row in rows]),
        to_bus=np.array([bus_indices[row.to_bus] for row in rows]),
        susceptance_mw=np.array([*map(_compute_susceptance_mw, rows, closed, strict=False)]),
        shift_rad=np.radians([row.shift_deg for row in rows]),
        rating_mw=np.array([_normalize_rating_mw(row.rating_mw) for row in rows]),
        in_service=np.array(closed),
    )


def _compute_susceptance_mw(branch: CaseBranch, closed: bool) -> float:
    if 1e-20 < abs(branch.reactance) < 1e12:
        return 1 / branch.reactance
    if not closed:
        return 0.0
    if branch.reactance == 0:
        raise InputError(
            f"{branch} has zero reactance, so its flow is undefined. Give it a small reactance, or merge the two buses"
        )
    raise InputError(f"{branch} has a reactance of {branch.reactance:g} rad/MW, too small or too large to solve")


def _is_placeholder(rating_mw: float) -> bool:
    rounded_mw = round(rating_mw, 1)
    return rounded_mw in PLACEHOLDER_RATINGS_MW or PLACEHOLDER_RATINGS_MW[-1] < rounded_mw < math.inf


def _normalize_rating_mw(rating_mw: float) -> float:
    return math.inf if rating_mw == 0 or _is_placeholder(rating_mw) else rating_mw


def _build_grid(
    name: str, case: NetworkCase, branches: BranchTable, devices: list[CaseDevice], bus_indices: dict[int, int]
) -> Grid:
    load_mw, firm_mw = np.zeros((2, len(bus_indices)))
    units = []
    for device in devices:
        if device.output_mw < 0:
            (load_mw if device.role == "load" else firm_mw)[bus_indices[device.bus]] -= device.output_mw
        is_zero_output_gen = device.role == "gen" and device.output_mw == 0
        if device.output_mw > 0 or is_zero_output_gen or device.role == "slack":
            units.append(device._replace(output_mw=max(0.0, device.output_mw)))
    return Grid(
        name=_sanitize_name(name),
        ratings="file",
        branches=branches,
        buses=BusTable(
            id=np.array(list(bus_indices)),
            name=tuple(_sanitize_name(bus.name) or str(bus.id) for bus in case.buses),
            load_mw=load_mw,
            firm_mw=firm_mw,
            protected=np.zeros(len(bus_indices), dtype=bool),
            x=np.zeros(len(bus_indices)),
            y=np.zeros(len(bus_indices)),
        ),
        units=UnitTable(
            id=np.array([unit.id for unit in units]),
            kind=tuple(unit.role if unit.role in ("gen", "slack") else "fixed" for unit in units),
            bus=np.array([bus_indices[unit.bus] for unit in units]),
            output_mw=np.array([unit.output_mw for unit in units]),
            nameplate_mw=np.array([max(unit.output_mw, unit.nameplate_mw) or math.inf for unit in units]),
        ),
    )


def _sanitize_name(name: str) -> str:
    return "".join(character if character.isprintable() else " " for character in name[:80]).strip()


def _describe_unused_elements(case: NetworkCase, active_buses: set[int], isolated_buses: list[int]) -> Iterable[str]:
    out_of_service = [
        *(f"bus {bus.id}" for bus in case.buses if not bus.in_service),
        *(f"{branch.kind} {branch.id}" for branch in case.branches if not branch.in_service),
        *(device for device in case.devices if not device.in_service or device.bus not in active_buses),
    ]
    if out_of_service:
        yield f"Out of service or switched off, and staying so: {format_truncated_list(out_of_service)}."
    if isolated_set := set(isolated_buses):
        powers = [device.output_mw for device in case.devices if device.in_service and device.bus in isolated_set]
        yield (
            f"Not connected to a slack, so left out, with {sum(-mw for mw in powers if mw < 0):,.1f} "
            f"MW of load and {format_mw(sum(mw for mw in powers if mw > 0), 1)} of generation: "
            f"{format_truncated_list(f'bus {bus}' for bus in isolated_buses)}."
        )


def _describe_devices(other_devices: list[CaseDevice], slacks: list[CaseDevice]) -> Iterable[str]:
    nouns = {device.noun for device in other_devices if device.output_mw}
    yield from (note for noun, note in PASSIVE_DEVICE_NOTES.items() if noun in nouns)
    if negative_loads := [device for device in other_devices if device.role == "load" and device.output_mw > 0]:
        yield f"A negative load is a unit with no setpoint and no reserve: {format_truncated_list(negative_loads)}."
    if negative_gens := [device for device in other_devices if device.role == "gen" and device.output_mw < 0]:
        yield f"A negative output is a load that cannot be shed: {format_truncated_list(negative_gens)}."
    slack, *other_slacks = slacks
    if other_slacks:
        yield (
            f"There are {len(slacks)} slacks. The one that gives most, at bus {slack.bus}, is the "
            f"slack. The others keep their base-case power, with no reserve: {format_truncated_list(other_slacks)}."
        )
    if slack.output_mw < -0.05:
        yield (
            f"The slack takes in {format_mw(-slack.output_mw, 1)}. That is a load that cannot be shed at "
            f"bus {slack.bus}, and the slack starts at 0 MW with no reserve."
        )
