"""The dispatch LP and the diving heuristic, checked against the engine."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gridcore
from gridcore.policies.planner.action_arrays import convert_to_actions, enumerate_subsets
from gridcore.policies.planner.dispatch import DispatchProgram
from gridcore.policies.planner.fitting import build_overload_constraints, fit_plans
from gridcore.policies.planner.rollout import RolloutSimulator
from gridcore.policies.planner.targets import find_target_states
from gridcore.simulation.plans import apply_plan
from tests.builders import make_incident

DAMAGING_CONTINGENCIES = [(156, 154), (98, 107), (29, 30), (128, 129), (39, 29), (89, 28), (34, 33)]
states = st.builds(
    lambda lines, demand: gridcore.start(make_incident(*((0, line) for line in lines), demand=demand)).state,
    st.sampled_from(DAMAGING_CONTINGENCIES),
    st.floats(1.0, 1.1),
)


def search_targets(state):
    dispatch = DispatchProgram(RolloutSimulator(state, np.inf))
    return dispatch, find_target_states(dispatch, state.point, 3, 4, 30_000)


@settings(max_examples=20)
@given(states)
def test_a_target_state_is_balanced_and_has_no_overload(state):
    _, targets = search_targets(state)
    assert targets
    for target in targets:
        solved_state = state.copy()
        solved_state.point = target.point.copy()
        solved_state.solve_power_flow()
        assert not solved_state.overloads
        np.testing.assert_allclose(solved_state.point.output_mw, target.point.output_mw, atol=1e-5)
        np.testing.assert_allclose(solved_state.point.load_mw, target.point.load_mw, atol=1e-5)


@settings(max_examples=20)
@given(states)
def test_a_fitted_plan_is_legal_and_satisfies_its_constraints_after_balancing(state):
    dispatch, (target, *_) = search_targets(state)
    constraints = build_overload_constraints(dispatch, target, state.point.status)
    plans = fit_plans(dispatch, state.point, constraints, state.rules.max_actions, np.inf)
    assume(plans)
    for actions in plans:
        assert not apply_plan(state, gridcore.Plan(actions=convert_to_actions(state.grid, actions))).overloads


def test_no_solve_starts_after_the_work_limit():
    state = gridcore.start(make_incident((0, 128), (0, 129))).state
    dispatch = DispatchProgram(RolloutSimulator(state, 5_000))
    find_target_states(dispatch, state.point, 3, 40, np.inf)
    assert 5_000 < dispatch.simulator.work_done < 6_000


@given(st.integers(0, 300), st.integers(1, 100))
def test_subsets_are_distinct_and_within_max_count(item_count, max_size):
    subsets = [frozenset(row[row >= 0]) for row in enumerate_subsets(item_count, max_size, 170)]
    assert 1 <= len(set(subsets)) == len(subsets) <= 170
    assert max(map(len, subsets)) == min(item_count, max_size)
