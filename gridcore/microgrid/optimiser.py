"""The `optimal` controller: stochastic dynamic programming over stored energy, load and solar.

It uses the distributions of the load and solar drift, but not their sampled values. It does not
anticipate the fault: it isolates an observed fault, and then optimises for the connected load.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from gridcore.microgrid import rules
from gridcore.microgrid.baselines import choose_switch_command
from gridcore.microgrid.model import Action, Observation
from gridcore.microgrid.rules import MicrogridTask

FloatArray = NDArray[np.float32]

SPACING_MW = 0.5
DRIFT_SAMPLE_COUNT = 5


def _make_levels(low_mw: float, high_mw: float) -> FloatArray:
    level_count = round((high_mw - low_mw) / SPACING_MW) + 1
    return np.linspace(low_mw, high_mw, level_count, dtype=np.float32)


def _compute_one_step_discharge_mw(soc: float) -> float:
    """Return the usable energy at `soc`, as the power in MW that would drain it in one step."""
    return (soc - rules.SOC_RANGE[0]) / rules.SOC_PER_MW


STORED_MW = _make_levels(0, _compute_one_step_discharge_mw(rules.SOC_RANGE[1]))
LOAD_MW = _make_levels(*rules.LOAD_RANGE_MW)
SOLAR_MW = _make_levels(*rules.SOLAR_RANGE_MW)
# Sorted by magnitude, so that a tie resolves to the power with the least battery wear.
BATTERY_MW = np.array(sorted(_make_levels(-rules.MAX_BATTERY_MW, rules.MAX_BATTERY_MW), key=abs))


def act_optimally(observation: Observation) -> Action:
    """Interpolate the action from the task's policy table, which the first call computes."""
    switch_cmd, load_mw = choose_switch_command(observation)
    stored_cell, stored_weights = _find_interpolation_cell(
        _compute_one_step_discharge_mw(observation.battery_soc), STORED_MW
    )
    load_cell, load_weights = _find_interpolation_cell(load_mw, LOAD_MW)
    solar_cell, solar_weights = _find_interpolation_cell(observation.solar_mw, SOLAR_MW)
    corners = _solve_policy_table(observation.task)[observation.step, stored_cell, load_cell, solar_cell].reshape(8, 2)
    weights = [a * b * c for a in stored_weights for b in load_weights for c in solar_weights]
    battery_mw, shed = np.dot(weights, corners).tolist()
    return Action(
        battery_dispatch=rules.clamp_value(battery_mw, rules.compute_battery_range_mw(observation.battery_soc)),
        load_shed=rules.clamp_value(shed, (0.0, 1.0)),
        switch_cmd=switch_cmd,
    )


def _find_interpolation_cell(value_mw: float, levels_mw: FloatArray) -> tuple[slice, tuple[float, float]]:
    """Return the slice of the two levels around `value_mw`, and their linear interpolation weights."""
    fractional_index = rules.clamp_value((value_mw - levels_mw.item(0)) / SPACING_MW, (0, len(levels_mw) - 1))
    lower_index = min(int(fractional_index), len(levels_mw) - 2)
    return slice(lower_index, lower_index + 2), (lower_index + 1 - fractional_index, fractional_index - lower_index)


@cache
def _solve_policy_table(task_name: str) -> FloatArray:
    """Return the optimal (battery power, curtailment), indexed by step, stored energy, load and solar."""
    task = rules.get_task(task_name)
    reward, shed = _maximize_over_curtailment(task)
    load_transitions = _build_transition_matrix(LOAD_MW, task.load_drift_mw)
    solar_transitions = _build_transition_matrix(SOLAR_MW, task.solar_drift_mw)
    value = np.zeros((len(STORED_MW), len(LOAD_MW), len(SOLAR_MW)), np.float32)
    policy = np.empty((task.step_count, *value.shape, 2), np.float32)
    for step in reversed(range(task.step_count)):
        value, power_indices = _maximize_over_power(reward, load_transitions @ value @ solar_transitions.T)
        policy[step, ..., 0] = BATTERY_MW[power_indices]
        policy[step, ..., 1] = np.take_along_axis(shed, power_indices, axis=0)
    return policy


def _maximize_over_power(reward: FloatArray, next_value: FloatArray) -> tuple[FloatArray, NDArray[np.intp]]:
    """Apply one Bellman backup. Return each state's value and the index of its optimal power in `BATTERY_MW`."""
    level_count = len(STORED_MW)
    value = np.full_like(next_value, -np.inf)
    power_indices = np.zeros(next_value.shape, np.intp)
    for index, battery_mw in enumerate(BATTERY_MW):
        level_drop = round(battery_mw / SPACING_MW)
        feasible = slice(max(level_drop, 0), level_count + min(level_drop, 0))
        candidate = reward[index] + next_value[feasible.start - level_drop : feasible.stop - level_drop]
        np.copyto(power_indices[feasible], index, where=candidate > value[feasible])
        np.maximum(value[feasible], candidate, out=value[feasible])
    return value, power_indices


def _maximize_over_curtailment(task: MicrogridTask) -> tuple[FloatArray, FloatArray]:
    """Return the maximum expected reward and its curtailment, indexed by battery power, load and solar."""
    battery_mw, load_mw, solar_mw = np.ix_(BATTERY_MW, LOAD_MW, SOLAR_MW)
    # Curtailment beyond power balance lowers the reward, so only shortfalls within one step's drift are tried.
    max_drift_mw = task.load_drift_mw + task.solar_drift_mw
    shortfalls_mw = [np.inf, *np.linspace(max_drift_mw, 0, 11).tolist()]
    sheds = np.clip([1 - (solar_mw + battery_mw + mw) / load_mw for mw in shortfalls_mw], 0, 1)
    total_reward = np.zeros_like(sheds)
    for next_load_mw in _apply_drift(LOAD_MW, task.load_drift_mw):
        for next_solar_mw in _apply_drift(SOLAR_MW, task.solar_drift_mw):
            net_mw = next_solar_mw + battery_mw - next_load_mw[:, None] * (1 - sheds)
            total_reward += task.compute_reward(net_mw, battery_mw, sheds)
    best_indices = total_reward.argmax(axis=0, keepdims=True)
    return total_reward.max(axis=0) / DRIFT_SAMPLE_COUNT**2, np.take_along_axis(sheds, best_indices, axis=0)[0]


def _apply_drift(levels_mw: FloatArray, drift_mw: float) -> FloatArray:
    """Return each level's next value (columns) for `DRIFT_SAMPLE_COUNT` equally likely drifts (rows)."""
    samples_mw = drift_mw * ((2 * np.arange(DRIFT_SAMPLE_COUNT, dtype=np.float32) + 1) / DRIFT_SAMPLE_COUNT - 1)
    return np.clip(levels_mw + samples_mw[:, None], levels_mw[0], levels_mw[-1])


def _build_transition_matrix(levels_mw: FloatArray, drift_mw: float) -> FloatArray:
    """Return the one-step transition probabilities from each level (rows) to each level (columns)."""
    distance = np.abs(_apply_drift(levels_mw, drift_mw)[..., None] - levels_mw) / SPACING_MW
    return np.maximum(0, 1 - distance).mean(axis=0)
