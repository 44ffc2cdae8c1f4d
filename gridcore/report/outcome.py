"""Names, outcome summaries and rankings of runs."""

from collections.abc import Sequence

from gridcore._utils.formatting import format_count, format_mw, join_with_and, make_names_distinct
from gridcore.report.formatting import format_operator_notes
from gridcore.report.theme import assign_color_indices
from gridcore.simulation.events import PlanEvent, TripEvent
from gridcore.studies.registry import get_policies
from gridcore.studies.suite_generation import TIE_TOLERANCE_MW
from gridcore.traces.model import Trace

NEGLIGIBLE_LOSS_MW = 0.005


def make_run_names(traces: Sequence[Trace]) -> list[str]:
    """Return a unique display name for each trace. It includes the incident id if the incidents differ."""
    has_mixed_incidents = len({trace.incident.id for trace in traces}) > 1
    return make_names_distinct(
        f"{trace.label} on {trace.incident.id}" if has_mixed_incidents else trace.label for trace in traces
    )


def get_run_color_indices(traces: Sequence[Trace]) -> list[int]:
    """Return each trace's index into `ColorPalette.series`."""
    return assign_color_indices(trace.label for trace in traces)


def describe_runs(traces: Sequence[Trace]) -> str:
    """Return a subtitle for a standalone figure, which names the incidents, the grid and the operators."""
    incidents = list(dict.fromkeys(trace.incident.id for trace in traces))
    operators = list(dict.fromkeys(trace.label for trace in traces))
    return (
        f"Incident{'s' * (len(incidents) > 1)} {join_with_and(incidents)} on {traces[0].grid.name} · "
        f"Operator{'s' * (len(operators) > 1)}: {join_with_and(operators)}"
    )


def describe_operator(trace: Trace) -> str:
    """Return the operators' notes, or else the registered policy's summary, or else an empty string."""
    spec = get_policies().get(trace.label) if trace.policy.kind == "policy" else None
    return format_operator_notes(trace.operators) or (spec.summary if spec else "")


def get_demand_mw(trace: Trace) -> float:
    """Return the total demand before the incident: served load plus lost load."""
    return float(trace.frames[0].served_mw.sum()) + trace.frames[0].lost_mw


def format_demand_share(trace: Trace, lost_mw: float) -> str:
    """Format `lost_mw` as a percentage of the trace's demand."""
    pct = 100 * lost_mw / (get_demand_mw(trace) or 1)
    return "under 0.1%" if 0 < pct < 0.1 else f"{pct:.{0 if pct >= 10 else 1}f}%"


def has_same_scenario(traces: Sequence[Trace]) -> bool:
    """Return whether the traces have the same faults, demand and rules, and can therefore be ranked."""
    return len({(frozenset(trace.incident.faults), trace.incident.demand, trace.rules) for trace in traces}) == 1


def describe_outcome(trace: Trace, *, brief: bool = False) -> str:
    """Describe the lost load and the trip count. `brief` omits the share of demand and the protected load."""
    last_frame = trace.frames[-1]
    if trace.status == "failed":
        return f"The run failed on tick {trace.last_tick}, so it has no score: {trace.error}"
    if trace.lost_mw is None:
        return f"The run is unfinished, with {format_mw(last_frame.lost_mw)} lost by tick {trace.last_tick}."
    trip_count = len(trace.get_events(TripEvent))
    tripped = f"{format_count(trip_count, 'line') if trip_count else 'no line'} tripped"
    if trace.lost_mw < NEGLIGIBLE_LOSS_MW:
        return f"Every customer kept their power, and {tripped}."
    if brief:
        return f"{format_mw(trace.lost_mw)} went dark, and {tripped}."
    share = format_demand_share(trace, trace.lost_mw)
    text = f"{format_mw(trace.lost_mw)} went dark ({share} of demand), and {tripped}."
    if last_frame.protected_lost_mw >= NEGLIGIBLE_LOSS_MW:
        text += f" Protected buses lost {format_mw(last_frame.protected_lost_mw)}."
    return text


def list_run_findings(traces: Sequence[Trace]) -> list[str]:
    """Return sentences that rank the runs and compare them with no action and the floor, the main finding first."""
    if len(traces) == 1:
        return [describe_outcome(traces[0]), *_compare_with_floor(traces[0])]
    runs = dict(zip(make_run_names(traces), traces, strict=True))
    outcomes = {name: f"{name}: {describe_outcome(trace)}" for name, trace in runs.items()}
    if not has_same_scenario(traces):
        return ["These runs met different faults, demand or rules, so they are not ranked.", *outcomes.values()]
    scored = {name: trace for name, trace in runs.items() if trace.lost_mw is not None}
    unscored = [outcomes[name] for name in runs if name not in scored]
    if len(scored) < 2:
        return ["Too few of these runs finished to rank them.", *(outcomes[name] for name in scored), *unscored]
    best = min(scored.values(), key=_get_lost_mw)
    return [_describe_ranking(scored), *_compare_with_no_action(scored), *_compare_with_floor(best), *unscored]


def build_scorecard(traces: Sequence[Trace]) -> list[dict[str, str]]:
    """Return a table row for each trace. A failed or unfinished run has no score."""
    return [
        {
            "Operator": name,
            "About": describe_operator(trace),
            "Load lost": f"no score: {trace.status}" if trace.lost_mw is None else format_mw(trace.lost_mw),
            "Of demand": "–" if trace.lost_mw is None else format_demand_share(trace, trace.lost_mw),
            "Protected load lost": "–" if trace.protected_lost_mw is None else format_mw(trace.protected_lost_mw),
            "Floor": format_mw(trace.floor_mw),
            "Lines tripped": str(len(trace.trips)),
            "Actions": str(len(trace.actions)),
        }
        for name, trace in zip(make_run_names(traces), traces, strict=True)
    ]


def describe_scenario(trace: Trace) -> str:
    """Describe the grid and the incident's faults in one sentence."""
    incident, grid = trace.incident, trace.grid
    location = f"{grid.name}, a grid of {len(grid.buses):,} buses serving {format_mw(get_demand_mw(trace))}"
    if not incident.faults:
        return f"No line faulted in {location}."
    ticks = [fault.tick for fault in incident.faults]
    timing = "at once" if min(ticks) == max(ticks) else f"over {max(ticks) - min(ticks) + 1} ticks"
    return f"{format_count(len(incident.lines), 'line')} faulted {timing} in {location}."


def _describe_ranking(scored: dict[str, Trace]) -> str:
    losses_mw = {name: _get_lost_mw(trace) for name, trace in scored.items()}
    worst_name = max(losses_mw, key=losses_mw.__getitem__)
    min_lost_mw, worst_mw = min(losses_mw.values()), losses_mw[worst_name]
    best_names = [name for name in losses_mw if losses_mw[name] <= min_lost_mw + TIE_TOLERANCE_MW]
    amount = "no load" if min_lost_mw < NEGLIGIBLE_LOSS_MW else format_mw(min_lost_mw)
    if len(best_names) == len(losses_mw):
        return f"It is a tie: the best lost {amount}, and the rest are within {format_mw(TIE_TOLERANCE_MW)} of it."
    return (
        f"{join_with_and(best_names)} did best, losing {amount} where {worst_name} lost {format_mw(worst_mw)} "
        f"({format_demand_share(scored[worst_name], worst_mw)} of demand)."
    )


def _compare_with_no_action(scored: dict[str, Trace]) -> list[str]:
    """Compare each run with the no-action baseline: the first run without a plan event, whatever its name."""
    no_action_mw = next((_get_lost_mw(trace) for trace in scored.values() if not trace.get_events(PlanEvent)), None)
    if no_action_mw is None:
        return []
    parts = []
    for name, trace in scored.items():
        saved_mw = no_action_mw - _get_lost_mw(trace)
        if saved_mw > TIE_TOLERANCE_MW:
            # Rounded down, so that 100% means that no load was lost.
            parts.append(f"{name} avoided {int(100 * saved_mw / no_action_mw + 1e-6)}% of the damage")
        elif saved_mw < -TIE_TOLERANCE_MW:
            parts.append(f"{name} made it {format_mw(-saved_mw)} worse")
    return [f"Compared with no action, {join_with_and(parts)}."] if parts else []


def _compare_with_floor(trace: Trace) -> list[str]:
    if trace.lost_mw is None or trace.lost_mw < NEGLIGIBLE_LOSS_MW:
        return []
    if trace.lost_mw <= trace.floor_mw + TIE_TOLERANCE_MW:
        return [f"No operator could have lost less than {format_mw(trace.floor_mw)}."]
    return [f"The floor is {format_mw(trace.floor_mw)}: no operator can lose less, and it may be out of reach."]


def _get_lost_mw(trace: Trace) -> float:
    assert trace.lost_mw is not None
    return trace.lost_mw
