"""The text of `Plan.reason`: the overloads, and the plan's expected outcome."""

from gridcore._utils.formatting import format_mw
from gridcore.policies.planner.action_arrays import is_closed, is_reclosable
from gridcore.policies.planner.search import TerminalNode
from gridcore.powerflow.operating_point import OperatingPoint
from gridcore.simulation.state import GridState

# A smaller loss or saving is reported as none.
MIN_REPORTED_MW = 0.05


def explain_plan(state: GridState, terminal: TerminalNode, no_action_point: OperatingPoint) -> str:
    """Return one sentence that compares `terminal` with `no_action_point`, the final point with no action."""
    if not state.overloads:
        lines = state.grid.branches.id[is_reclosable(state.point.status) & is_closed(terminal.point.status)]
        subject = f"line {lines[0]} goes" if len(lines) == 1 else f"{len(lines)} lines go"
        return f"No line is overloaded, so {subject} back into service in case another one fails."
    later_step_count = sum(len(plan.kind) > 0 for plan in terminal.sequence.plans[1:])
    step_phrase = f"this step and {later_step_count} more stop" if later_step_count else "this stops"
    lost_mw = (state.point.load_mw - terminal.point.load_mw).sum()
    qualifier = " more" if state.lost_mw >= MIN_REPORTED_MW else ""
    loss_phrase = f"{format_mw(lost_mw)}{qualifier}" if lost_mw >= MIN_REPORTED_MW else f"no{qualifier} load"
    benefit_phrase = _describe_benefit(state, terminal.point, no_action_point)
    return f"{_describe_overloads(state)}; {step_phrase} the cascade with {loss_phrase} lost, {benefit_phrase}."


def _describe_overloads(state: GridState) -> str:
    overload, *others = state.overloads
    # A line that is just over its rating must not be rounded to 100%.
    loading_phrase = "just over" if overload.loading_pct < 101 else f"at {overload.loading_pct:.0f}% of"
    if others:
        return f"{len(others) + 1} lines are overloaded, with line {overload.line} {loading_phrase} its rating"
    return f"Line {overload.line} is {loading_phrase} its rating"


def _describe_benefit(state: GridState, final_point: OperatingPoint, no_action_point: OperatingPoint) -> str:
    saved_mw = final_point.load_mw - no_action_point.load_mw
    if saved_mw.sum() >= MIN_REPORTED_MW:
        return f"against {format_mw((state.point.load_mw - no_action_point.load_mw).sum())} with no action"
    if saved_mw[state.net.load_protected].sum() > 0:
        return "sparing protected load"
    return "keeping more lines in service"
