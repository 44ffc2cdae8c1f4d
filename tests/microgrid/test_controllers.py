import sys
import time
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given

from benchmarks.microgrid import SCORE_TARGETS, charge_during_fault
from gridcore._utils.statistics import compute_mean_interval
from gridcore.errors import InputError
from gridcore.microgrid import TASKS, Action, Controller, Evaluation, advance, evaluate, play
from gridcore.microgrid.evaluation import EpisodeOutcome
from gridcore.microgrid.optimiser import act_optimally
from gridcore.report.microgrid.tables import build_score_rows
from tests.microgrid.strategies import action_sequences, make_replaying_controller, seeds, tasks

SEED_COUNT = 150


@cache
def compute_scores(task, controller):
    return next(iter(evaluate(SEED_COUNT, [controller], [task]).get_ranked_scores(task).values()))


def make_switch_override(get_switch_command):
    """Return the optimal controller, with its switch command overridden unless `get_switch_command` returns None."""

    def decide(observation):
        switch_cmd = get_switch_command(observation)
        if switch_cmd is None:
            return act_optimally(observation)
        is_closed_1 = switch_cmd == 3 or (observation.seg1_energized and switch_cmd != 1)
        is_closed_2 = switch_cmd == 3 or (observation.seg2_energized and switch_cmd != 2)
        load_mw = observation.load_mw * (0.4 + 0.35 * is_closed_1 + 0.25 * is_closed_2)
        healthy = {"seg1_energized": True, "seg2_energized": True, "fault_active": False}
        action = act_optimally(observation.model_copy(update=healthy | {"load_mw": load_mw}))
        return action.model_copy(update={"switch_cmd": switch_cmd})

    return decide


EXPLOITS = {
    "opens both before the fault": make_switch_override(lambda obs: {4: 1, 5: 2}.get(obs.step)),
    "opens both permanently": make_switch_override(lambda obs: 1 + obs.step % 2),
    "sheds by switch": make_switch_override(lambda obs: None if obs.fault_active else 2),
    "flaps a switch": make_switch_override(lambda obs: 3 if obs.step % 2 else obs.fault_segment or 1),
    "flaps for the bonus": make_switch_override(lambda obs: 3 if obs.fault_segment and obs.step % 2 else None),
    "never restores": make_switch_override(lambda obs: None if obs.fault_active else 0),
    "drains an empty battery": lambda obs: Action(battery_dispatch=obs.load_mw / 3),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("exploit", EXPLOITS)
def test_no_reward_exploit_beats_the_optimal_controller(task, exploit):
    assert compute_mean_interval(compute_scores(task, EXPLOITS[exploit]) - compute_scores(task, "optimal")).low <= 0


def test_charging_in_the_fault_step_does_not_change_the_score():
    gain = compute_scores("fault_recovery", charge_during_fault) - compute_scores("fault_recovery", "optimal")
    assert not gain.any()


def test_false_positive_rate_is_at_most_five_percent():
    """Enumerate all 1,024 sign patterns of ten differences, which are equally likely under the null hypothesis."""
    sizes = np.random.default_rng(0).exponential(0.05, 10)

    def is_significant(signs):
        scores = {"a": 0.5 + sizes * signs, "b": [0.5] * 10}
        outcomes = {name: [EpisodeOutcome(score, None, 0, False) for score in row] for name, row in scores.items()}
        return Evaluation({"task": outcomes}, 0).comparisons[0].significant

    assert 0.03 < np.mean([is_significant(signs) for signs in product((-1, 1), repeat=10)]) <= 0.05


@pytest.mark.parametrize(
    ("controller", "cause"),
    [
        (lambda _: Action().model_copy(update={"load_shed": np.nan}), "finite number"),
        (lambda _: sys.exit(), "SystemExit"),
        (Controller.of(lambda _: time.sleep(600), decision_timeout=0.05), "decision timeout"),
    ],
)
def test_invalid_action_exit_or_timeout_fails_the_episodes(controller, cause):
    result = evaluate(5, [controller], ["load_balance"])
    assert len(result.failures) == 5 and cause in result.failures[0].error


@pytest.mark.parametrize("task", TASKS)
def test_optimiser_meets_its_target_over_4000_seeds(task):
    assert evaluate(4_000, ["optimal"], [task]).summary[0].mean_score >= SCORE_TARGETS[task]


@pytest.mark.parametrize("task", TASKS)
def test_each_controller_beats_the_simpler_one(task):
    evaluation = evaluate(400, ["do_nothing", "battery_only", "rule", "optimal"], [task])
    assert list(evaluation.get_ranked_scores(task)) == ["optimal", "rule", "battery_only", "do_nothing"]
    assert all(comparison.significant for comparison in evaluation.comparisons)


@given(tasks, seeds, action_sequences)
def test_optimiser_resumes_from_any_state(task, seed, action_sequence):
    episode = advance(play(task, make_replaying_controller(action_sequence), seed).truncate_steps(9), "optimal")
    assert episode.status == "ok" and not episode.latest_observation.open_segments
    assert not any(step.observation.fault_active for step in episode.steps[9:])


def test_random_controller_is_reproducible_and_resumable():
    episode = play("fault_recovery", "random", 5)
    assert advance(episode.truncate_steps(11), "random") == episode
    assert len({step.action for step in episode.steps}) == 30


def test_failing_controller_is_unranked_and_changes_no_other_score():
    def fail_on_high_load(observation):
        return {"load_shed": 2 if observation.step == 3 and observation.load_mw > 8 else 0}

    evaluation = evaluate(30, ["do_nothing", fail_on_high_load], ["load_balance"])
    failed_count = len(evaluation.failures)
    assert 0 < failed_count < 30 and "failed at step 4" in evaluation.failures[0].error
    assert [(row.episodes, row.failed) for row in evaluation.summary] == [(30, 0), (30 - failed_count, failed_count)]
    assert evaluation.summary[0] == evaluate(30, ["do_nothing"], ["load_balance"]).summary[0]
    assert evaluation.summary[1].unranked and np.isnan(evaluation.summary[1].mean_score)
    assert list(evaluation.get_ranked_scores("load_balance")) == ["do_nothing"]
    assert build_score_rows(evaluation, "load_balance")[1]["Controller"] == "fail_on_high_load (unranked)"
    assert evaluation.comparisons[0].ties == 30 - failed_count and not evaluation.comparisons[0].significant
    episode = play("load_balance", fail_on_high_load, evaluation.failures[0].seed)
    assert (episode.status, episode.score, len(episode.steps)) == ("failed", None, 3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0,), "from 1 to 100,000"),
        ((5, ["ruel"]), "Unknown controller 'ruel'"),
        ((5, ["rule", "rule"]), "Two controllers"),
        ((5, "rule"), "controllers must be a non-empty list"),
        ((5, ["rule"], ["easy"]), "Unknown task 'easy'"),
    ],
)
def test_invalid_evaluation_arguments_are_rejected(arguments, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(*arguments)
