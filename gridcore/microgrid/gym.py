"""The Gymnasium interface to the microgrid.

Importing this module registers `gridcore/LoadBalance-v0`, `gridcore/FaultRecovery-v0` and
`gridcore/OptimalDispatch-v0`.
"""

from collections.abc import Mapping
from math import isnan
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridcore.errors import InputError
from gridcore.microgrid import rules
from gridcore.microgrid.environment import RANDOM_SEED_COUNT, EpisodeStateError, Microgrid
from gridcore.microgrid.model import Action, ActionLike, Observation

Vector = NDArray[np.float32]

ENVIRONMENT_IDS = {
    "load_balance": "gridcore/LoadBalance-v0",
    "fault_recovery": "gridcore/FaultRecovery-v0",
    "optimal_dispatch": "gridcore/OptimalDispatch-v0",
}
ACTION_SIZE = 5
SWITCH_THRESHOLD = 0.5
# Power features are divided by this value, so that their typical magnitude is near 1.
UNIT_MW = 5.0
# The (low, high) bounds of each element of `features`.
_FEATURE_LIMITS = [(0, 3), (0, 2), (-3, 2), (0, 1), (-2, 2), (-5, 4), *[(0, 1)] * 6]


def features(observation: Observation) -> Vector:
    """Encode an observation as the Gymnasium observation vector.

    Voltage and frequency are omitted, because both are functions of the net balance.

    Args:
        observation: The observation that a controller receives.

    Returns:
        12 float32 values: load, solar, and solar minus load, in units of 5 MW; state of charge; battery
        power and net balance, in units of 5 MW; five flags of 0 or 1 (fault active, fault on segment 1,
        fault on segment 2, segment 1 closed, segment 2 closed); and the fraction of steps completed.
    """
    return _encode_readings(vars(observation))


def decode(vector: ArrayLike) -> Action:
    """Decode a Gymnasium action vector. The zero vector is no action.

    Each switch command has its own element, because the commands are categorical.

    Args:
        vector: 5 numbers from -1 to 1: battery power, in units of 10 MW; the fraction of load to curtail,
            where a negative value means none; and scores for opening segment 1, opening segment 2 and
            closing both. The command with the highest score applies if that score exceeds 0.5.

    Returns:
        The equivalent `Action`.

    Raises:
        InputError: `vector` is not 5 finite numbers from -1 to 1.
    """
    battery_mw, shed, switch_cmd = _decode_vector(vector)
    return Action(battery_dispatch=battery_mw, load_shed=shed, switch_cmd=switch_cmd)


def _encode_readings(readings: Mapping[str, Any]) -> Vector:
    load, solar, fault = readings["load_mw"] / UNIT_MW, readings["solar_mw"] / UNIT_MW, readings["fault_segment"]
    return np.array(
        (
            load,
            solar,
            solar - load,
            readings["battery_soc"],
            readings["battery_mw"] / UNIT_MW,
            readings["net_balance_mw"] / UNIT_MW,
            readings["fault_active"],
            fault == 1,
            fault == 2,
            readings["seg1_energized"],
            readings["seg2_energized"],
            readings["step"] / readings["max_steps"],
        ),
        np.float32,
    )


def _decode_vector(vector: ArrayLike) -> tuple[float, float, int]:
    try:
        values = np.asarray(vector).ravel().tolist()
        battery, shed, open_1, open_2, close = values
        is_valid = min(values) >= -1 and max(values) <= 1 and not isnan(sum(values))
    except TypeError, ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(f"An action vector must be {ACTION_SIZE} finite numbers from -1 to 1 (got {vector!r:.80}).")
    switch_scores = (SWITCH_THRESHOLD, open_1, open_2, close)
    return battery * rules.MAX_BATTERY_MW, max(0.0, shed), switch_scores.index(max(switch_scores))


class MicrogridEnv(gymnasium.Env[Vector, Any]):
    """A Gymnasium environment for one microgrid task.

    `features` describes the observation space, and `decode` the action space. Every `info` dict has
    the fields of `Observation`, unscaled.

    Args:
        task: A key of `TASKS`.
        render_mode: Accepted for `gymnasium.make`. Rendering is not supported.

    Raises:
        InputError: `task` is unknown.
    """

    def __init__(self, task: str = rules.DEFAULT_TASK, render_mode: None = None) -> None:
        self._task = rules.get_task(task).name
        self._microgrid: Microgrid | None = None
        low, high = np.array(_FEATURE_LIMITS, dtype=np.float32).T
        self.observation_space = gymnasium.spaces.Box(low, high)
        self.action_space = gymnasium.spaces.Box(-1, 1, (ACTION_SIZE,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Vector, dict[str, Any]]:
        """Start a new episode.

        Args:
            seed: The episode's seed, as in `Microgrid`. Defaults to a value sampled from `np_random`.
            options: Ignored.

        Returns:
            The observation vector and `info`, which includes `seed`.
        """
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(RANDOM_SEED_COUNT))
        self._microgrid = Microgrid(self._task, seed)
        info = self._microgrid.get_readings()
        return _encode_readings(info), info | {"seed": seed}

    def step(self, action: ArrayLike | ActionLike) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        """Simulate one step.

        Args:
            action: An action vector, an `Action`, or a dict of its fields.

        Returns:
            The observation vector, the reward, `terminated`, `truncated` (always false) and `info`, which
            includes `score` after the last step.

        Raises:
            InputError: `action` is invalid.
            EpisodeStateError: `reset` has not been called, or the episode has ended.
        """
        if (microgrid := self._microgrid) is None:
            raise EpisodeStateError.from_missing_reset()
        # Test for an array first: it is the usual case, and the other `isinstance` checks are slow.
        if isinstance(action, np.ndarray) or not isinstance(action, Mapping | Action):
            reward = microgrid.apply_action(*_decode_vector(action))
        else:
            _, reward = microgrid.step(action)
        info = microgrid.get_readings()
        if done := microgrid.done:
            info["score"] = microgrid.score
        # The horizon is part of the task and of the observation, so the last step terminates and does not truncate.
        return _encode_readings(info), reward, done, False, info


for _task, _environment_id in ENVIRONMENT_IDS.items():
    gymnasium.register(_environment_id, f"{__name__}:{MicrogridEnv.__name__}", kwargs={"task": _task})
