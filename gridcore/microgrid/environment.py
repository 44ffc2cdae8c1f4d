"""The microgrid simulator, shared by the Python API, Gymnasium, the HTTP service and the dashboard."""

import secrets
from numbers import Integral
from random import Random
from typing import Any

from gridcore.errors import GridcoreError, InputError
from gridcore.microgrid import rules
from gridcore.microgrid.model import (
    MAX_SEED,
    ActionLike,
    Observation,
    apply_switch_command,
    compute_connected_share,
    parse_action,
)
from gridcore.microgrid.rules import clamp_value

RANDOM_SEED_COUNT = 2**32


class EpisodeStateError(GridcoreError):
    """A step was requested before a reset, or after the last step."""

    @classmethod
    def from_missing_reset(cls) -> EpisodeStateError:
        """Create the error for a request that precedes the first reset."""
        return cls("No episode has started. Call reset first.")


class Microgrid:
    """The simulator of one episode. The seed determines every random value, regardless of the actions.

    Args:
        task: A key of `TASKS`.
        seed: An integer from 0 to 2**64 - 1. Defaults to a random seed.
        fault_blocks_battery: Whether the battery power is 0 in the step in which the fault occurs. False
            reproduces episodes of format version 1.

    Attributes:
        task: The task's definition.
        seed: The episode's seed.
        rewards: The reward of each completed step.

    Raises:
        InputError: `task` is unknown, or `seed` is invalid.
    """

    def __init__(
        self, task: str = rules.DEFAULT_TASK, seed: int | None = None, *, fault_blocks_battery: bool = True
    ) -> None:
        self._fault_blocks_battery = fault_blocks_battery
        self.task = rules.get_task(task)
        self.seed = secrets.randbelow(RANDOM_SEED_COUNT) if seed is None else _validate_seed(seed)
        self.rewards: list[float] = []
        # Python guarantees the same `random()` sequence in every version, and numpy does not.
        self._random = Random(self.seed)
        self._load_mw = self._sample_uniform(*rules.START_LOAD_MW)
        self._solar_mw = self._sample_uniform(*rules.START_SOLAR_MW)
        self._soc = self._sample_uniform(*rules.START_SOC)
        self._scheduled_fault_segment = self._sample_integer(1, len(rules.SEGMENT_SHARES))
        self._repair_step_count = self._sample_integer(*rules.REPAIR_STEPS)
        self._isolated_step_count = 0
        self._fault_segment = 0
        self._open_segments: frozenset[int] = frozenset()
        self._total_reward = 0.0
        self._battery_mw, self._net_mw = 0.0, self._solar_mw - self._load_mw
        self._observation: Observation | None = None

    @property
    def observation(self) -> Observation:
        """The observation after the last step, or the initial observation."""
        if self._observation is None:
            self._observation = Observation.model_validate(self.get_readings())
        return self._observation

    @property
    def done(self) -> bool:
        """Whether all steps of the task are complete."""
        return len(self.rewards) >= self.task.step_count

    @property
    def score(self) -> float:
        """The mean reward over all steps of the task, clamped to the range 0 to 1. Remaining steps count as 0."""
        return rules.compute_score(self.task, self._total_reward)

    def step(self, action: ActionLike) -> tuple[Observation, float]:
        """Simulate one step. A rejected action leaves the state unchanged.

        Args:
            action: An `Action`, or a dict of its fields.

        Returns:
            The new observation and the step's reward.

        Raises:
            InputError: `action` has an unknown field, or a value that is out of range or not finite.
            EpisodeStateError: The episode has ended.
        """
        action = parse_action(action)
        reward = self.apply_action(action.battery_dispatch, action.load_shed, action.switch_cmd)
        return self.observation, reward

    def apply_action(self, battery_dispatch: float, load_shed: float, switch_cmd: int) -> float:
        """Simulate one step without pydantic validation, which takes longer than the step itself.

        The caller must check that the arguments are within the ranges of `Action`.

        Args:
            battery_dispatch: The requested battery power in MW. Positive values discharge.
            load_shed: The fraction of the connected load to curtail.
            switch_cmd: The switch command, from 0 to 3.

        Returns:
            The step's reward.

        Raises:
            EpisodeStateError: The episode has ended.
        """
        if self.done:
            raise EpisodeStateError(
                f"The episode ended after its {self.task.step_count} steps. Call reset to start another."
            )
        self._open_segments = apply_switch_command(self._open_segments, switch_cmd)
        if self._fault_blocks_battery and len(self.rewards) + 1 == self.task.fault_step:
            battery_dispatch = 0.0
        battery_mw = clamp_value(battery_dispatch, rules.compute_battery_range_mw(self._soc))
        self._soc = clamp_value(self._soc - rules.SOC_PER_MW * battery_mw, rules.SOC_RANGE)
        self._apply_drift()

        served_share = compute_connected_share(self._open_segments) * (1 - load_shed)
        net_mw = self._solar_mw + battery_mw - self._load_mw * served_share
        healthy_share = compute_connected_share(self._open_segments & {self._fault_segment})
        reward = self._advance_fault(self.task.compute_reward(net_mw, battery_mw, healthy_share - served_share))

        self.rewards.append(reward)
        self._total_reward += reward
        self._battery_mw, self._net_mw, self._observation = battery_mw, net_mw, None
        return reward

    def release_generator(self) -> None:
        """Free the random number generator, which is most of an episode's memory, if the episode has ended."""
        if self.done:
            vars(self).pop("_random", None)

    def get_readings(self) -> dict[str, Any]:
        """Return the fields of `observation` as a dict, without the cost of validation."""
        return {
            "voltage_pu": rules.compute_voltage_pu(self._net_mw),
            "frequency_hz": rules.compute_frequency_hz(self._net_mw),
            "load_mw": self._load_mw,
            "solar_mw": self._solar_mw,
            "battery_soc": self._soc,
            "battery_mw": self._battery_mw,
            "net_balance_mw": self._net_mw,
            "fault_active": self._fault_segment != 0 and self._fault_segment not in self._open_segments,
            "fault_segment": self._fault_segment,
            "seg1_energized": 1 not in self._open_segments,
            "seg2_energized": 2 not in self._open_segments,
            "step": len(self.rewards),
            "max_steps": self.task.step_count,
            "task": self.task.name,
            "episode_reward": self._total_reward,
        }

    def _apply_drift(self) -> None:
        load_mw, solar_mw = self.task.load_drift_mw, self.task.solar_drift_mw
        self._load_mw = clamp_value(self._load_mw + self._sample_uniform(-load_mw, load_mw), rules.LOAD_RANGE_MW)
        self._solar_mw = clamp_value(self._solar_mw + self._sample_uniform(-solar_mw, solar_mw), rules.SOLAR_RANGE_MW)

    def _advance_fault(self, reward: float) -> float:
        """Start the fault or advance its repair, and return `reward` with the fault penalty or isolation bonus."""
        if len(self.rewards) + 1 == self.task.fault_step:
            self._fault_segment = self._scheduled_fault_segment
            return rules.FAULT_REWARD
        if not self._fault_segment:
            return reward
        if self._fault_segment not in self._open_segments:
            return rules.FAULT_REWARD
        self._isolated_step_count += 1
        if self._isolated_step_count == self._repair_step_count:
            self._fault_segment = 0
        return reward + rules.ISOLATION_BONUS if self._isolated_step_count == 1 else reward

    def _sample_uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self._random.random()

    def _sample_integer(self, low: int, high: int) -> int:
        return low + int((high - low + 1) * self._random.random())


def _validate_seed(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
        raise InputError(f"seed must be an integer from 0 to {MAX_SEED} (got {seed!r:.40}).")
    return int(seed)
