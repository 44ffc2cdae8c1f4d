"""The first divergence between two runs, and the trips that follow it."""

from typing import NamedTuple

from gridcore.errors import InputError
from gridcore.simulation.events import FaultEvent, PlanEvent, TripEvent
from gridcore.traces.model import Trace


class DivergentRun(NamedTuple):
    """One of two runs, from the tick of their divergence."""

    plan: PlanEvent | None
    trips: list[TripEvent]
    exclusive_trip_lines: list[int]
    """The lines in `trips` that do not trip in the other run from that tick on."""


class TraceDivergence(NamedTuple):
    """The first tick on which two runs differ, and each run from that tick."""

    tick: int
    is_caused_by_plan: bool
    """False if the runs first differ in their faults, demand or rules."""
    runs: tuple[DivergentRun, DivergentRun]


def check_comparable(*traces: Trace) -> None:
    """Raise `InputError` unless the grids of all `traces` have the same fingerprint."""
    first_grid = traces[0].grid
    for grid in (trace.grid for trace in traces):
        if grid.fingerprint != first_grid.fingerprint:
            raise InputError(
                f"These runs cannot be compared: {first_grid.name!r} ({first_grid.fingerprint}) and "
                f"{grid.name!r} ({grid.fingerprint}) differ in their network, ratings or protected buses."
            )


def find_first_divergence(a: Trace, b: Trace) -> TraceDivergence | None:
    """Return None if `a` and `b` have the same faults and actions on every tick that both have simulated."""
    check_comparable(a, b)
    if (a.rules, a.incident.demand) != (b.rules, b.incident.demand):
        return _build_divergence(0, False, a, b)
    truncation_ticks = [trace.last_tick for trace in (a, b) if trace.status != "ok"]
    for tick in sorted({event.tick for event in (*a.events, *b.events)}):
        if truncation_ticks and tick > min(truncation_ticks):
            break
        if _get_faulted_lines(a, tick) != _get_faulted_lines(b, tick):
            return _build_divergence(tick, False, a, b)
        actions_a, actions_b = (plan.actions if (plan := _get_plan(trace, tick)) else () for trace in (a, b))
        if actions_a != actions_b:
            return _build_divergence(tick, True, a, b)
    return None


def _build_divergence(tick: int, is_caused_by_plan: bool, a: Trace, b: Trace) -> TraceDivergence:
    trips_a, trips_b = ([trip for trip in trace.get_events(TripEvent) if trip.tick >= tick] for trace in (a, b))
    lines_a, lines_b = {trip.line for trip in trips_a}, {trip.line for trip in trips_b}
    run_a = DivergentRun(_get_plan(a, tick), trips_a, sorted(lines_a - lines_b))
    run_b = DivergentRun(_get_plan(b, tick), trips_b, sorted(lines_b - lines_a))
    return TraceDivergence(tick, is_caused_by_plan, (run_a, run_b))


def _get_faulted_lines(trace: Trace, tick: int) -> set[int]:
    return {fault.line for fault in trace.get_events(FaultEvent) if fault.tick == tick}


def _get_plan(trace: Trace, tick: int) -> PlanEvent | None:
    return next((plan for plan in trace.get_events(PlanEvent) if plan.tick == tick), None)
