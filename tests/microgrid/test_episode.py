import json
from pathlib import Path

import pytest
from hypothesis import given
from pytest import approx

from gridcore.errors import InputError
from gridcore.microgrid import advance, load_episode, play
from gridcore.microgrid.episode import parse_episode
from tests.microgrid.strategies import action_sequences, make_replaying_controller, seeds, tasks

VERSION_1_PATH = Path(__file__).parents[1] / "data/microgrid_episode_v1.json.gz"


@given(tasks, seeds, action_sequences)
def test_serialization_round_trip(task, seed, action_sequence):
    episode = play(task, make_replaying_controller(action_sequence), seed)
    assert parse_episode(episode.to_bytes(), "episode") == episode


def test_version_1_file_loads():
    episode = load_episode(VERSION_1_PATH)
    assert (episode.task, episode.seed) == ("fault_recovery", 7)
    assert episode.label == "by hand, then rule"
    assert episode.score == approx(0.496959, abs=1e-6)
    assert episode.steps[5].observation.battery_mw > 0
    assert parse_episode(episode.to_bytes(), "saved again") == episode


def test_version_1_battery_rule_applies_only_if_the_fault_step_is_retained():
    episode = load_episode(VERSION_1_PATH)
    assert advance(episode.truncate_steps(6), "rule").score == episode.score
    forked = advance(episode.truncate_steps(5), "rule")
    assert forked.steps[5].observation.battery_mw == 0
    assert parse_episode(forked.to_bytes(), "forked") == forked


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda document: document["steps"][3].update(reward=1), "At step 4, reward is 1.0"),
        (lambda document: document["steps"][0]["action"].update(switch_cmd=1), "At step 1"),
        (lambda document: document["steps"].append(document["steps"][0]), "It has 21 steps"),
        (lambda document: document.update(seed=1), "At the start"),
        (lambda document: document.update(task="other"), "Unknown task"),
        (lambda document: document.update(format_version=3), "format version 3"),
        (lambda document: document.update(format="gridcore-trace"), "not a Gridcore microgrid episode"),
    ],
)
def test_modified_file_or_other_format_is_rejected(edit, cause):
    document = json.loads(play("load_balance", "rule", 0).to_bytes())
    edit(document)
    with pytest.raises(InputError, match=cause):
        parse_episode(json.dumps(document).encode(), "episode")


def test_save_does_not_overwrite(tmp_path):
    episode = play("load_balance", "rule", 0)
    path = episode.save(tmp_path / "episode.json")
    with pytest.raises(InputError, match="already exists"):
        play("load_balance", "rule", 1).save(path)
    assert load_episode(path) == episode
