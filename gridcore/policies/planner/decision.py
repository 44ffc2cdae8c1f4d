"""One decision of the planner: the stages of the search, and their work limits."""

from typing import NamedTuple

import numpy as np

from gridcore.errors import SolverError
from gridcore.policies.planner.action_arrays import ActionArrays, convert_to_actions, is_reclosable
from gridcore.policies.planner.dispatch import DispatchProgram
from gridcore.policies.planner.reasons import explain_plan
from gridcore.policies.planner.rollout import RolloutSimulator
from gridcore.policies.planner.search import SequenceSearch
from gridcore.policies.planner.security import select_most_secure_sequence
from gridcore.policies.planner.targets import find_target_states
from gridcore.policies.protocol import Situation
from gridcore.powerflow.operating_point import OperatingPoint
from gridcore.simulation.actions import Plan

# The limit for one decision, in the work units of `RolloutSimulator`.
MAX_WORK = 1_000_000
# The second round runs only if the incumbent's weighted load loss exceeds this.
SECOND_ROUND_MIN_LOSS_MW = 1.0
# If the incumbent's cost exceeds the best target's by more, the sequence search gets all remaining work.
MAX_TARGET_GAP = 10.0


class CachedPlan(NamedTuple):
    """The remaining plans of the selected sequence, which warm-start the next decision."""

    expected_point: OperatingPoint
    plans: tuple[ActionArrays, ...]

    def is_valid_at(self, point: OperatingPoint) -> bool:
        """Return whether `point` is `expected_point`, as it is unless a new fault has occurred."""
        is_same_topology = np.array_equal(point.status, self.expected_point.status)
        return is_same_topology and np.allclose(point.flow_mw, self.expected_point.flow_mw, rtol=0, atol=1e-9)


def choose_plan(situation: Situation, cached_plan: CachedPlan | None) -> tuple[Plan | None, CachedPlan | None]:
    """Return the plan for this tick (None for no action), and the `cached_plan` for the next call."""
    state = situation.state
    if not (state.overloads or is_reclosable(state.point.status).any()):
        return None, None
    simulator = RolloutSimulator(state, MAX_WORK)
    no_action_point = simulator.simulate_without_action(state.point)
    if no_action_point is None:
        raise SolverError("With no action, the cascade reaches a state whose power flow has no solution.")
    search = SequenceSearch(DispatchProgram(simulator), no_action_point)
    if cached_plan and cached_plan.is_valid_at(state.point):
        search.replay_plans(cached_plan.plans)
    # Without an overload the horizon is one tick: reclosing never justifies a temporary overload.
    _run_search(search, situation.decisions_left if state.overloads else 1)
    terminal = select_most_secure_sequence(search)
    if not terminal.sequence.plans:
        return None, None
    first_plan, *later_plans = terminal.sequence.plans
    reason = explain_plan(state, terminal, no_action_point)
    plan = Plan(actions=convert_to_actions(state.grid, first_plan), reason=reason)
    return plan if plan.actions else None, CachedPlan(terminal.sequence.points[1], tuple(later_plans))


def _run_search(search: SequenceSearch, max_ticks: int) -> None:
    """Run up to two rounds of target search and sequence search. Each `work_limit` is cumulative."""
    dispatch, point = search.dispatch, search.root.point
    targets = find_target_states(dispatch, point, beam_width=3, max_openings=12, work_limit=0.15 * MAX_WORK)
    search.search_targets(targets, max_ticks, work_limit=0.45 * MAX_WORK)
    if not targets or search.incumbent.cost > targets[0].cost + MAX_TARGET_GAP:
        search.search_targets([], max_ticks, work_limit=MAX_WORK)
    elif search.simulator.compute_weighted_loss(search.incumbent.point) > SECOND_ROUND_MIN_LOSS_MW:
        targets = find_target_states(dispatch, point, beam_width=1, max_openings=40, work_limit=0.4 * MAX_WORK)
        search.search_targets(targets, max_ticks, work_limit=0.6 * MAX_WORK)
