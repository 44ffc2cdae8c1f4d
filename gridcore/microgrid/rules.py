"""The microgrid's physics, tasks and rewards.

Functions that take a `Quantity` accept floats from the simulator and arrays from the optimiser, so
that both use the same reward definitions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gridcore.errors import make_unknown_name_error

Quantity = Any
"""A float or a numpy array."""

MAX_BATTERY_MW = 10.0
SOC_PER_MW = 0.015
SOC_RANGE = (0.05, 0.98)
LOAD_RANGE_MW = (2.0, 15.0)
SOLAR_RANGE_MW = (0.5, 10.0)
VOLTAGE_RANGE_PU = (0.8, 1.2)
FREQUENCY_RANGE_HZ = (48.0, 52.0)
NOMINAL_HZ = 50.0
PU_PER_MW = 0.015
HZ_PER_MW = 0.08

START_LOAD_MW = (6.5, 9.5)
START_SOLAR_MW = (4.0, 6.0)
START_SOC = (0.4, 0.7)

SEGMENT_SHARES = {1: 0.35, 2: 0.25}
NO_CHANGE, CLOSE_BOTH = 0, 3
"""Switch commands. Commands 1 and 2 open the segment with that number."""

REPAIR_STEPS = (3, 6)
FAULT_REWARD = -0.4
ISOLATION_BONUS = 0.4
SUCCESS_SCORE = 0.5
DEFAULT_TASK = "load_balance"


def clamp_value(value: float, limits: tuple[float, float]) -> float:
    """Clamp `value` to the inclusive range `limits`."""
    low, high = limits
    return low if value < low else high if value > high else value


def compute_battery_range_mw(soc: float) -> tuple[float, float]:
    """Return the minimum (charging, negative) and maximum (discharging) battery power for one step at `soc`."""
    min_soc, max_soc = SOC_RANGE
    return max(-MAX_BATTERY_MW, (soc - max_soc) / SOC_PER_MW), min(MAX_BATTERY_MW, (soc - min_soc) / SOC_PER_MW)


def compute_voltage_pu(net_mw: float) -> float:
    """Return the voltage at the net power balance `net_mw`."""
    return clamp_value(1 + PU_PER_MW * net_mw, VOLTAGE_RANGE_PU)


def compute_frequency_hz(net_mw: float) -> float:
    """Return the frequency at the net power balance `net_mw`."""
    return clamp_value(NOMINAL_HZ + HZ_PER_MW * net_mw, FREQUENCY_RANGE_HZ)


def _clip_at_zero(value: Quantity) -> Quantity:
    """Return `max(0, value)`, for a float or element-wise for an array."""
    return (value + abs(value)) / 2


def _compute_balance(net_mw: Quantity) -> Quantity:
    return _clip_at_zero(1 - abs(net_mw) / 5)


def _compute_balance_reward(net_mw: Quantity, battery_mw: Quantity, curtailed_share: Quantity) -> Quantity:
    return _clip_at_zero(_compute_balance(net_mw) - 0.4 * curtailed_share)


def _compute_recovery_reward(net_mw: Quantity, battery_mw: Quantity, curtailed_share: Quantity) -> Quantity:
    return _clip_at_zero(0.6 * _compute_balance(net_mw) - 0.3 * curtailed_share)


def _compute_dispatch_reward(net_mw: Quantity, battery_mw: Quantity, curtailed_share: Quantity) -> Quantity:
    # Stability reaches 0 at 13 MW of imbalance, before voltage or frequency is clamped, so it is linear in `net_mw`.
    stability = _clip_at_zero(1 - (3 * PU_PER_MW + 0.4 * HZ_PER_MW) * abs(net_mw))
    return _clip_at_zero(stability - 0.015 * abs(battery_mw) - 0.6 * curtailed_share)


@dataclass(frozen=True)
class MicrogridTask:
    """The definition of a task.

    Attributes:
        name: The task's key in `TASKS`.
        title: The display name.
        difficulty: `easy`, `medium` or `hard`.
        description: The objective, in one sentence.
        step_count: The number of steps in an episode.
        load_drift_mw: The maximum change of the load in one step, in MW.
        solar_drift_mw: The maximum change of the solar generation in one step, in MW.
        compute_reward: Returns a step's reward, before the fault penalty and isolation bonus, from the net
            balance in MW, the battery power in MW and the curtailed fraction of the load. An open segment
            without a fault counts as curtailed.
        reward_text: The reward formula, in which those three arguments are n, P and u.
        fault_step: The number, from 1, of the step in which the fault occurs, or None for no fault.
    """

    name: str
    title: str
    difficulty: str
    description: str
    step_count: int
    load_drift_mw: float
    solar_drift_mw: float
    compute_reward: Callable[[Quantity, Quantity, Quantity], Quantity]
    reward_text: str
    fault_step: int | None = None


TASKS = {
    task.name: task
    for task in (
        MicrogridTask(
            name="load_balance",
            title="Load balance",
            difficulty="easy",
            description="Match supply to demand, and curtail as little as you can.",
            step_count=20,
            load_drift_mw=0.4,
            solar_drift_mw=0.25,
            compute_reward=_compute_balance_reward,
            reward_text="max(0, 1 − |n|/5) − 0.4·u, and at least 0",
        ),
        MicrogridTask(
            name="fault_recovery",
            title="Fault recovery",
            difficulty="medium",
            description="Stay balanced, open the segment that faults, and close it once it is repaired.",
            step_count=30,
            load_drift_mw=0.2,
            solar_drift_mw=0.15,
            compute_reward=_compute_recovery_reward,
            reward_text=(
                "0.6·max(0, 1 − |n|/5) − 0.3·u, and at least 0; plus 0.4 on first isolating the "
                "fault; −0.4 instead as the fault appears, which also forces P to 0 for that step, "
                "and while its segment is closed"
            ),
            fault_step=6,
        ),
        MicrogridTask(
            name="optimal_dispatch",
            title="Optimal dispatch",
            difficulty="hard",
            description="Hold voltage and frequency through large swings, with little battery wear.",
            step_count=40,
            load_drift_mw=1.2,
            solar_drift_mw=1.25,
            compute_reward=_compute_dispatch_reward,
            reward_text="max(0, 1 − 3·|V − 1| − 0.4·|f − 50|) − 0.015·|P| − 0.6·u, and at least 0",
        ),
    )
}
"""The tasks by name: `load_balance`, `fault_recovery` and `optimal_dispatch`."""


def get_task(name: str) -> MicrogridTask:
    """Return the task called `name`, or raise `InputError`."""
    if name not in TASKS:
        raise make_unknown_name_error("task", str(name)[:60], TASKS)
    return TASKS[name]


def compute_score(task: MicrogridTask, total_reward: float) -> float:
    """Return the mean reward over all steps of `task`, clamped to the range 0 to 1. Remaining steps count as 0."""
    return clamp_value(total_reward / task.step_count, (0.0, 1.0))
