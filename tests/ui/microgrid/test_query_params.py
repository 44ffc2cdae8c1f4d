import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gridcore.errors import InputError
from gridcore.microgrid import Action, advance, play, start
from gridcore.microgrid.registry import OFFLINE_CONTROLLERS
from gridcore.ui.views.microgrid.query_params import (
    MicrogridUrlState,
    apply_manual_step,
    load_episode_from_state,
    make_episode_params,
)
from tests.microgrid.strategies import actions, seeds, tasks


def load_episode(params):
    state, error = MicrogridUrlState.parse_params(params)
    if error:
        raise InputError(error)
    return load_episode_from_state(state)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(tasks, seeds, st.lists(actions | st.sampled_from(list(OFFLINE_CONTROLLERS)), max_size=10))
def test_any_episode_round_trips_through_params(task, seed, steps):
    episode = start(task, seed)
    for step in steps:
        episode = advance(episode, step, 2) if isinstance(step, str) else apply_manual_step(episode, step)
    assert load_episode(make_episode_params(episode)) == episode


def test_builtin_and_manual_steps_are_encoded_in_params():
    action = Action(battery_dispatch=-2.5, load_shed=0.07, switch_cmd=1)
    episode = apply_manual_step(advance(start("fault_recovery", 7), "rule", 6), action)
    expected = {"task": "fault_recovery", "seed": "7", "moves": "rule-6,-2.5_0.07_1"}
    assert make_episode_params(episode) == expected


def test_custom_controller_with_builtin_name_is_stored_not_encoded():
    def rule(observation):
        return {"load_shed": 0.5}

    episode = play("load_balance", rule, 1)
    assert "moves" not in make_episode_params(episode) and load_episode(make_episode_params(episode)) == episode


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"task": "easy"}, "Unknown task"),
        ({"seed": "-1"}, "seed: Input should be greater than or equal to 0"),
        ({"seed": "9" * 20}, "seed must be an integer"),
        ({"moves": "llm"}, "Unknown controller in a link 'llm'"),
        ({"moves": "rule,rule"}, "more moves than"),
        ({"moves": "rule-0"}, "neither like"),
        ({"moves": "nan_0_0"}, "finite"),
        ({"moves": "11_0_0"}, "battery_dispatch"),
        ({"episode": "../episodes/x"}, "not among yours"),
    ],
)
def test_invalid_params_raise_specific_error(params, message):
    with pytest.raises(InputError, match=message):
        load_episode(params)
