"""A beam search over ticks for the cheapest action sequence. Each edge is a rollout of one tick."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridcore.policies.planner.action_arrays import (
    ActionArrays,
    compute_actions_between,
    enumerate_subsets,
    is_closed,
    is_reclosable,
)
from gridcore.policies.planner.costs import ACTION_COST, OPEN_LINE_COST, OPEN_LINE_TICK_COST, TICK_COST
from gridcore.policies.planner.dispatch import DispatchProgram
from gridcore.policies.planner.fitting import (
    DispatchConstraints,
    build_no_trip_constraints,
    build_overload_constraints,
    fit_plans,
)
from gridcore.policies.planner.targets import TargetState, solve_target_state
from gridcore.powerflow.loading import OVERLOAD_RATIO, compute_loading
from gridcore.powerflow.operating_point import OperatingPoint
from gridcore.simulation.plans import TOLERANCE_MW

# Iterative widening. Each pass is (beam width, cost per unit of risk, nodes per tick expanded by diving).
# The narrow, risk-averse pass is first, so that some sequence is complete within the work limit.
BEAM_PASSES = ((2, 30.0, 1), (4, 6.0, 1), (8, 1.5, 1), (20, 1.5, 4))
HORIZON_TICKS = 10
# A node's risk is the sum of its overloads, as fractions of the ratings, plus these terms.
RISK_PER_OVERLOAD = 0.15
RISK_PER_ACTION = 0.1
# Per expansion: the action subsets that are simulated, and those of them that become children.
MAX_SUBSETS = 170
MAX_SUBSET_CHILDREN = 3
# The estimated improvement on the incumbent that a node needs to be expanded by diving.
MIN_DIVING_IMPROVEMENT = 0.3
# The improvement that any expansion requires rises by 1 per this much work done.
WORK_PER_UNIT_IMPROVEMENT = 100_000


class ActionSequence(NamedTuple):
    """A path from the current operating point, with one plan per tick."""

    plans: tuple[ActionArrays, ...]
    points: tuple[OperatingPoint, ...]
    """The current point, followed by the point after each tick."""
    path_cost: float
    """The cost of its ticks, its actions and the lines that are open on intermediate ticks."""

    @property
    def point(self) -> OperatingPoint:
        return self.points[-1]


class TerminalNode(NamedTuple):
    """A complete solution: `sequence`, followed by no action until the cascade ends at `point`."""

    cost: float
    sequence: ActionSequence
    point: OperatingPoint


@dataclass
class SearchNode:
    """A partial solution: `sequence`, and the remaining `actions` from its last point to `target`."""

    sequence: ActionSequence
    target: TargetState
    actions: ActionArrays
    estimated_cost: float
    """The total cost if the sequence reaches `target` with no further trip."""
    risk: float
    # Cached for later passes. None until the node is expanded by that method.
    subset_children: list[SearchNode] | None = None
    dive_children: list[SearchNode] | None = None


class SequenceSearch:
    """An anytime search whose initial incumbent is no action.

    It accepts no solution that loses more load, or more protected load, than `no_action_point`.
    """

    def __init__(self, dispatch: DispatchProgram, no_action_point: OperatingPoint) -> None:
        self.dispatch, self.simulator = dispatch, dispatch.simulator
        self.root = ActionSequence((), (self.simulator.state.point,), 0.0)
        self.incumbent = TerminalNode(self._compute_cost(no_action_point), self.root, no_action_point)
        self.terminal_nodes = [self.incumbent]
        self._no_action_point, self.max_actions = no_action_point, self.simulator.state.rules.max_actions
        self._visited: set[tuple[bytes, ...]] = set()
        self._root_nodes: list[SearchNode] = []

    def search_targets(self, targets: list[TargetState], max_ticks: int, work_limit: float) -> None:
        """Add a root node per new target, and improve `incumbent` until the total work reaches `work_limit`."""
        for target in targets:
            if self._mark_visited(self.root.point, is_closed(target.point.status)):
                self._root_nodes.append(self._make_node(self.root, target))
        for beam_width, risk_weight, diving_count in BEAM_PASSES:
            nodes = self._root_nodes
            for _ in range(min(max_ticks, HORIZON_TICKS)):
                beam = [node for node in nodes if self._can_improve(node, ACTION_COST)]
                beam = sorted(beam, key=lambda node: node.estimated_cost + risk_weight * node.risk)[:beam_width]
                for node in beam:
                    if node.subset_children is None and self.simulator.work_done < work_limit:
                        node.subset_children = list(self._expand_subsets(node, node.target.point, node.actions))
                for node in beam[:diving_count]:
                    is_promising = self._can_improve(node, MIN_DIVING_IMPROVEMENT)
                    if node.dive_children is None and is_promising and self.simulator.work_done < work_limit:
                        node.dive_children = [*self._expand_two_tick_dives(node), *self._expand_one_tick_dives(node)]
                nodes = [child for node in beam for child in (node.subset_children or []) + (node.dive_children or [])]

    def replay_plans(self, plans: tuple[ActionArrays, ...]) -> None:
        """Warm-start the search with the `plans` of an earlier decision, so that the result is no worse."""
        sequence: ActionSequence | None = self.root
        for plan in plans:
            sequence = sequence and self.extend_sequence(sequence, plan)

    def extend_sequence(self, sequence: ActionSequence, plan: ActionArrays) -> ActionSequence | None:
        """Simulate one more tick with `plan`, record the terminal node, and update `incumbent`.

        Return the extended sequence, or None if `plan` is infeasible or leaves no overload.
        """
        result = self.simulator.simulate_tick(sequence.point, plan)
        if result is None:
            return None
        point, is_terminal = result
        path_cost = sequence.path_cost + _compute_action_cost(plan, 1)
        if not is_terminal:
            path_cost += OPEN_LINE_TICK_COST * np.count_nonzero(is_reclosable(point.status))
        sequence = ActionSequence((*sequence.plans, plan), (*sequence.points, point), path_cost)
        final_point = point if is_terminal else self.simulator.simulate_without_action(point)
        if final_point is not None and self._is_no_worse_than_no_action(final_point):
            terminal = TerminalNode(self._compute_cost(final_point) + path_cost, sequence, final_point)
            self.terminal_nodes.append(terminal)
            if terminal.cost < self.incumbent.cost:
                self.incumbent = terminal
        return None if is_terminal else sequence

    def _expand_subsets(self, node: SearchNode, target: OperatingPoint, actions: ActionArrays) -> Iterator[SearchNode]:
        """Record the best subset of `actions` that ends the cascade, and expand by those nearest to `target`."""
        subsets = enumerate_subsets(len(actions.kind), self.max_actions, MAX_SUBSETS)
        distance, terminal_loss, _ = self.simulator.evaluate_subsets(node.sequence.point, actions, subsets, target)
        if len(actions.kind) <= self.max_actions:
            self.extend_sequence(node.sequence, actions)
        if terminal_loss.min() < np.inf:
            self.extend_sequence(node.sequence, actions.select_subset(subsets[terminal_loss.argmin()]))
        for index in np.argsort(distance, kind="stable")[:MAX_SUBSET_CHILDREN]:
            if distance[index] < np.inf and self._can_improve(node, ACTION_COST):
                yield from self._expand_plan(node, actions.select_subset(subsets[index]))

    def _expand_two_tick_dives(self, node: SearchNode) -> Iterator[SearchNode]:
        """If the target needs more than two plans, expand toward a costlier state that needs only two."""
        if len(node.actions.kind) > 2 * self.max_actions:
            for status in (node.target.point.status, node.sequence.point.status):
                for actions in self._fit_plans(node, build_overload_constraints(self.dispatch, node.target, status), 2):
                    if result := self.simulator.simulate_tick(node.sequence.point, actions):
                        yield from self._expand_subsets(node, result[0], actions)

    def _expand_one_tick_dives(self, node: SearchNode) -> Iterator[SearchNode]:
        """Expand by plans that eliminate every overload, or that prevent every trip on this tick."""
        no_overload = build_overload_constraints(self.dispatch, node.target, node.target.point.status)
        for constraints in (no_overload, *build_no_trip_constraints(self.dispatch, node.target, node.sequence.point)):
            for plan in self._fit_plans(node, constraints, 1):
                yield from self._expand_plan(node, plan)

    def _fit_plans(self, node: SearchNode, constraints: DispatchConstraints, tick_count: int) -> list[ActionArrays]:
        point = node.sequence.point
        if not self._mark_visited(point, is_closed(constraints.status), constraints.limit_mw, np.array(tick_count)):
            return []
        cutoff = self.incumbent.cost - self.simulator.compute_weighted_loss(point) - node.sequence.path_cost
        return fit_plans(self.dispatch, point, constraints, tick_count * self.max_actions, cutoff)

    def _expand_plan(self, node: SearchNode, plan: ActionArrays) -> Iterator[SearchNode]:
        """Yield the children after `plan`: one for the target's topology, and one for the resulting topology."""
        if sequence := self.extend_sequence(node.sequence, plan):
            point, initial_lines = sequence.point, node.target.binding_lines
            for status in (node.target.point.status, point.status):
                if self._mark_visited(point, is_closed(status)):
                    cutoff = self.incumbent.cost - sequence.path_cost
                    if target := solve_target_state(self.dispatch, point, status, initial_lines, cutoff):
                        yield self._make_node(sequence, target)

    def _make_node(self, sequence: ActionSequence, target: TargetState) -> SearchNode:
        actions = compute_actions_between(self.simulator.state, sequence.point, target.point)
        action_cost = _compute_action_cost(actions, ceil(len(actions.kind) / self.max_actions))
        estimated_cost = self._compute_cost(target.point) + sequence.path_cost + action_cost
        excess = compute_loading(sequence.point.flow_mw, self.simulator.net.limit_mw) - OVERLOAD_RATIO
        risk = (excess[excess > 0] + RISK_PER_OVERLOAD).sum() + RISK_PER_ACTION * len(actions.kind)
        return SearchNode(sequence, target, actions, estimated_cost, risk)

    def _can_improve(self, node: SearchNode, min_improvement: float) -> bool:
        """Return False to prune `node`. The required improvement on the incumbent rises with the work done."""
        work_penalty = self.simulator.work_done / WORK_PER_UNIT_IMPROVEMENT
        return node.estimated_cost < self.incumbent.cost - min_improvement - work_penalty

    def _mark_visited(self, point: OperatingPoint, *key_arrays: NDArray[np.generic]) -> bool:
        """Mark the subproblem that `point` and `key_arrays` identify, and return whether it is new."""
        key = (point.flow_mw.round(3).tobytes(), point.timer.tobytes(), *(array.tobytes() for array in key_arrays))
        is_new = key not in self._visited
        self._visited.add(key)
        return is_new

    def _compute_cost(self, point: OperatingPoint) -> float:
        open_line_count = np.count_nonzero(is_reclosable(point.status))
        return self.simulator.compute_weighted_loss(point) + OPEN_LINE_COST * open_line_count

    def _is_no_worse_than_no_action(self, final_point: OperatingPoint) -> bool:
        extra_loss_mw = self._no_action_point.load_mw - final_point.load_mw
        return bool(max(extra_loss_mw.sum(), extra_loss_mw @ self.simulator.net.load_protected) <= TOLERANCE_MW)


def _compute_action_cost(actions: ActionArrays, tick_count: int) -> float:
    return TICK_COST * tick_count + ACTION_COST * len(actions.kind)
