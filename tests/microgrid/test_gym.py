import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gridcore.errors import InputError
from gridcore.microgrid import Action, Microgrid, play
from gridcore.microgrid.gym import ENVIRONMENT_IDS, decode, features
from tests.microgrid.strategies import action_sequences, make_replaying_controller, seeds, tasks


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("environment_id", ENVIRONMENT_IDS.values())
def test_check_env_passes_without_a_warning(environment_id):
    check_env(gymnasium.make(environment_id).unwrapped)


def test_qualified_id_needs_no_import_and_loads_no_heavy_dependency():
    code = (
        "import sys, gymnasium\n"
        "gymnasium.make('gridcore.microgrid.gym:gridcore/FaultRecovery-v0').reset()\n"
        "assert not {'numba', 'pandas', 'anthropic', 'fastapi'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@given(tasks, seeds, action_sequences)
def test_episode_matches_the_python_api(task, seed, action_sequence):
    episode = play(task, make_replaying_controller(action_sequence), seed)
    environment = gymnasium.make(ENVIRONMENT_IDS[task])
    assert environment.reset(seed=seed)[1] == dict(episode.start, seed=seed)
    for step in episode.steps:
        vector, reward, terminated, truncated, info = environment.step(step.action)
        assert info.items() >= dict(step.observation).items() and reward == step.reward
        assert (vector == features(step.observation)).all()
        assert (terminated, truncated) == (step is episode.steps[-1], False)
        assert vector in environment.observation_space
    assert info["score"] == episode.score


@given(tasks, seeds, st.lists(arrays(np.float32, 5, elements=st.floats(-1, 1, width=32)), max_size=20))
def test_vector_step_matches_its_decoded_action(task, seed, vectors):
    environment, microgrid = gymnasium.make(ENVIRONMENT_IDS[task]), Microgrid(task, seed)
    environment.reset(seed=seed)
    for vector in vectors:
        _, reward, _, _, info = environment.step(vector)
        observation, expected = microgrid.step(decode(vector))
        assert info.items() >= dict(observation).items() and reward == expected


def test_decode_covers_the_action_space():
    assert decode(np.zeros(5)) == Action()
    assert decode([-1, -1, 0.5, 0.5, 0.5]) == Action(battery_dispatch=-10)
    assert decode([0.25, 1, 0.6, 0.9, 0]) == Action(battery_dispatch=2.5, load_shed=1, switch_cmd=2)
    assert [decode(row).switch_cmd for row in np.eye(5)[2:]] == [1, 2, 3]


@pytest.mark.parametrize("vector", [[0, 0, 0], [2, 0, 0, 0, 0], [0, np.nan, 0, 0, 0], "go", None])
def test_invalid_vector_is_rejected(vector):
    with pytest.raises(InputError, match="5 finite numbers from -1 to 1"):
        decode(vector)


def test_vector_environments_reset_automatically():
    environments = gymnasium.make_vec(ENVIRONMENT_IDS["load_balance"], 2)
    initial_vectors, _ = environments.reset(seed=0)
    for _ in range(21):
        vectors, *_ = environments.step(np.zeros((2, 5), np.float32))
    assert (vectors[:, -1] == 0).all() and (vectors[:, 0] != initial_vectors[:, 0]).all()
