"""The islanding and shedding events between the states before and after one phase."""

from collections.abc import Iterator

import numpy as np

from gridcore._utils.arrays import FloatArray
from gridcore.powerflow.balancing import BALANCE_TOLERANCE_MW
from gridcore.simulation.actions import Action, ShedLoad
from gridcore.simulation.events import IslandingEvent, Phase, SheddingCause, SheddingEvent
from gridcore.simulation.state import GridState


def detect_islanding(before: GridState, after: GridState, tick: int, phase: Phase) -> Iterator[IslandingEvent]:
    """Yield an event for each part of a split island, except its largest part."""
    if np.array_equal(before.point.island, after.point.island):
        return
    old_island, new_island = before.island, after.island
    _, first_buses, sizes = np.unique(old_island * len(new_island) + new_island, return_index=True, return_counts=True)
    served_mw, energised, seen_islands = before.served_mw, after.energised, set()
    for bus in first_buses[np.lexsort((first_buses, -sizes))].tolist():
        if old_island[bus] not in seen_islands:
            seen_islands.add(old_island[bus])
            continue
        is_in_part = (old_island == old_island[bus]) & (new_island == new_island[bus])
        yield IslandingEvent(
            tick=tick,
            phase=phase,
            buses=after.grid.buses.id[is_in_part].tolist(),
            load_mw=served_mw[is_in_part].sum(),
            energised=bool(energised[bus]),
        )


def detect_load_loss(
    before: GridState, after: GridState, tick: int, phase: Phase, actions: tuple[Action, ...]
) -> Iterator[SheddingEvent]:
    """Yield an event for each cause of load loss. `actions` identify the shedding that the operator commanded."""
    if np.array_equal(before.point.load_mw, after.point.load_mw):
        return
    buses = after.grid.buses
    total_mw = before.served_mw - after.served_mw
    commanded_mw = np.zeros(len(buses))
    for action in actions:
        if isinstance(action, ShedLoad):
            commanded_mw[after.grid.bus_position(action.bus)] += action.mw
    commanded_mw = np.minimum(commanded_mw, total_mw)
    involuntary_mw, energised = total_mw - commanded_mw, after.energised
    loss_by_cause: dict[SheddingCause, FloatArray] = {
        "operator": commanded_mw,
        "under_frequency": involuntary_mw * energised,
        "de_energised": involuntary_mw * ~energised,
    }
    for cause, loss_mw in loss_by_cause.items():
        is_affected = loss_mw > BALANCE_TOLERANCE_MW
        if is_affected.any():
            yield SheddingEvent(
                tick=tick,
                phase=phase,
                cause=cause,
                mw=loss_mw.sum(),
                protected_mw=loss_mw[buses.protected].sum(),
                buses=dict(zip(buses.id[is_affected].tolist(), loss_mw[is_affected].round(3).tolist(), strict=True)),
            )
