import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from gridcore.errors import InputError
from gridcore.microgrid import TASKS, Microgrid, play
from gridcore.microgrid.environment import EpisodeStateError
from tests.microgrid.strategies import action_sequences, make_replaying_controller, seeds, tasks


def clamp_value(value, low, high):
    return min(max(value, low), high)


def advance_to_fault(seed):
    microgrid = Microgrid("fault_recovery", seed)
    for _ in range(6):
        microgrid.step({})
    return microgrid


@given(tasks, seeds, action_sequences)
def test_each_step_follows_the_published_formulas(task, seed, action_sequence):
    episode = play(task, make_replaying_controller(action_sequence), seed)
    bonus = 0.4
    for previous, step in zip(episode.observations, episode.steps, strict=False):
        current, shed = step.observation, step.action.load_shed
        closed = {1: current.seg1_energized, 2: current.seg2_energized}
        open_shares = {k: share for k, share in {1: 0.35, 2: 0.25}.items() if not closed[k]}
        connected = 1 - sum(open_shares.values())
        net = current.solar_mw + current.battery_mw - current.load_mw * connected * (1 - shed)
        voltage, frequency = clamp_value(1 + 0.015 * net, 0.8, 1.2), clamp_value(50 + 0.08 * net, 48, 52)
        balance = max(0, 1 - abs(net) / 5)
        curtailed_share = connected * shed + sum(v for k, v in open_shares.items() if k != previous.fault_segment)
        if task == "load_balance":
            reward = clamp_value(balance - 0.4 * curtailed_share, 0, 1)
        elif task == "optimal_dispatch":
            stability = max(0, 1 - 3 * abs(voltage - 1) - 0.4 * abs(frequency - 50))
            reward = clamp_value(stability - 0.015 * abs(current.battery_mw) - 0.6 * curtailed_share, 0, 1)
        elif current.step == 6 or closed.get(previous.fault_segment):
            reward = -0.4
        else:
            reward = clamp_value(0.6 * balance - 0.3 * curtailed_share, 0, 0.6)
            if previous.fault_segment:
                reward, bonus = reward + bonus, 0
        actual = current.net_balance_mw, current.voltage_pu, current.frequency_hz, step.reward
        assert actual == approx((net, voltage, frequency, reward), abs=1e-12)
    mean = sum(step.reward for step in episode.steps) / TASKS[task].step_count
    assert episode.score == approx(clamp_value(mean, 0, 1))


@given(tasks, seeds, action_sequences)
def test_battery_power_is_limited_by_state_of_charge(task, seed, action_sequence):
    episode = play(task, make_replaying_controller(action_sequence), seed)
    soc = episode.start.battery_soc
    for step in episode.steps:
        requested_mw, delivered_mw = step.action.battery_dispatch, step.observation.battery_mw
        assert min(requested_mw, 0) <= delivered_mw <= max(requested_mw, 0)
        soc -= 0.015 * delivered_mw
        assert step.observation.battery_soc == approx(soc, abs=1e-12)
        assert 0.05 <= step.observation.battery_soc <= 0.98
        if step.observation.step == TASKS[task].fault_step:
            assert delivered_mw == 0
        else:
            assert delivered_mw == requested_mw or soc == approx(0.05) or soc == approx(0.98)


@given(tasks, seeds, action_sequences)
def test_load_and_solar_depend_only_on_the_seed(task, seed, action_sequence):
    def get_load_and_solar(controller):
        return [(o.load_mw, o.solar_mw) for o in play(task, controller, seed).observations]

    samples = get_load_and_solar(make_replaying_controller(action_sequence))
    assert samples == get_load_and_solar("do_nothing")
    for (load, solar), (next_load, next_solar) in itertools.pairwise(samples):
        assert 2 <= next_load <= 15 and abs(next_load - load) <= TASKS[task].load_drift_mw
        assert 0.5 <= next_solar <= 10 and abs(next_solar - solar) <= TASKS[task].solar_drift_mw


@given(tasks, seeds, st.integers(0, 19), st.sampled_from([1, 2]), st.floats(-10, 10))
def test_opening_a_healthy_segment_never_rewards_more_than_curtailing(task, seed, step_count, segment, mw):
    episode = play(task, "rule", seed).truncate_steps(step_count)
    if episode.latest_observation.fault_segment == segment:
        segment = 3 - segment
    connected = 1 - sum({1: 0.35, 2: 0.25}[k] for k in episode.latest_observation.open_segments)
    already_open = segment in episode.latest_observation.open_segments
    shed = 0 if already_open else {1: 0.35, 2: 0.25}[segment] / connected
    opened, switch_reward = episode.restore_environment().step({"battery_dispatch": mw, "switch_cmd": segment})
    curtailed, shed_reward = episode.restore_environment().step({"battery_dispatch": mw, "load_shed": shed})
    assert opened.served_mw == approx(curtailed.served_mw)
    assert switch_reward <= shed_reward + 1e-12


def test_repair_takes_three_to_six_open_steps_on_either_segment():
    repairs = set()
    for seed in range(80):
        microgrid = advance_to_fault(seed)
        segment, step_count = microgrid.observation.fault_segment, 0
        assert microgrid.observation.fault_active
        while microgrid.observation.fault_segment:
            assert not microgrid.step({"switch_cmd": segment})[0].fault_active
            step_count += 1
        repairs.add((segment, step_count))
    assert repairs == {(segment, step_count) for segment in (1, 2) for step_count in (3, 4, 5, 6)}


def test_closing_before_repair_reactivates_the_fault():
    microgrid = advance_to_fault(0)
    microgrid.step({"switch_cmd": microgrid.observation.fault_segment})
    observation, reward = microgrid.step({"switch_cmd": 3})
    assert observation.fault_active and reward == -0.4


@pytest.mark.parametrize(
    "action",
    [
        {"battery_dispatch": 10.001},
        {"battery_dispatch": math.nan},
        {"load_shed": -0.1},
        {"load_shed": math.inf},
        {"load_shed": True},
        {"switch_cmd": 4},
        {"switch_cmd": 1.5},
        {"battery": 1},
    ],
)
def test_invalid_action_names_the_field_and_leaves_the_state_unchanged(action):
    microgrid = Microgrid(seed=3)
    with pytest.raises(InputError, match=next(iter(action))):
        microgrid.step(action)
    assert microgrid.step({}) == Microgrid(seed=3).step({})


def test_step_after_the_last_is_rejected():
    microgrid = play("load_balance", "rule", 0).restore_environment()
    with pytest.raises(EpisodeStateError, match="ended after its 20 steps"):
        microgrid.step({})
    assert len(microgrid.rewards) == 20


@pytest.mark.parametrize("seed", [-1, 1.5, "3", True, 2**64])
def test_invalid_seed_is_rejected(seed):
    with pytest.raises(InputError, match="seed must be an integer"):
        Microgrid(seed=seed)
