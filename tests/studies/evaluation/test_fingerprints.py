"""Resuming in a new process is refused if the policy has changed, and only then."""

import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import ModuleType

import numpy as np
import pytest

import gridcore
from gridcore.studies.evaluation.fingerprints import hash_state

POLICY_SOURCE = """
import importlib, json, pathlib
def mine(situation):
    helper = importlib.import_module("hel" + "per")
    weights = json.loads(pathlib.Path("weights.json").read_text())
    return {"type": "shed_load", "bus": 58, "mw": getattr(helper, "M" + "W") * weights["gain"]}
"""
SCRIPT_SOURCE = """
import dataclasses, logging, random, sys, threading, gridcore, helper
@dataclasses.dataclass
class Mine:
    names: frozenset
    def __call__(self, situation):
        with lock:
            logging.getLogger("mine").debug(self.names)
            return gridcore.ShedLoad(bus=58, mw=helper.MW + random.random())
lock = threading.Lock()
random.seed(1)
gridcore.evaluate(["storm-0"], Mine(frozenset("abcdef")), out="runs")
"""


def run_python(directory, *arguments):
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def test_files_that_a_worker_loads_while_it_runs_are_checked(tmp_path):
    files = {"mine.py": POLICY_SOURCE, "helper.py": "MW = 1", "weights.json": '{"gain": 1}'}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    command = "-m", "gridcore", "evaluate", "--policies", "mine.py:mine"
    assert run_python(tmp_path, *command, "--out", "runs").returncode == 0
    for name in ("helper.py", "weights.json"):
        (tmp_path / name).write_text(files[name].replace("1", "2"))
        error = run_python(tmp_path, *command, "--resume", "runs").stderr
        assert "Cannot resume" in error and f"{name}, which was loaded" in error
        (tmp_path / name).write_text(files[name])
    assert run_python(tmp_path, *command, "--resume", "runs").returncode == 0


def test_a_script_resumes_unless_its_policy_or_its_seed_has_changed(tmp_path):
    def run_script(source):
        (tmp_path / "script.py").write_text(source)
        return run_python(tmp_path, "script.py").stderr

    (tmp_path / "helper.py").write_text("MW = 1")
    resume_source = "\n\n" + SCRIPT_SOURCE.replace("out=", "resume=")
    assert run_script(SCRIPT_SOURCE) == ""
    assert "whose seed has changed" in run_script(resume_source.replace("seed(1)", "seed(2)"))
    assert "Mine has changed" in run_script(resume_source.replace("lock = ", "helper.MW = 2; lock = "))
    assert run_script(resume_source) == ""


def make_module(value):
    module = ModuleType("unregistered_helper")
    module.VALUE = value
    return module


def make_policy_with_attribute(value):
    def policy(situation):
        return None

    policy.gain = value
    return policy


def make_policy_with_dynamic_lookup(value):
    return eval("lambda situation: globals()['GA' + 'IN']", {"__name__": "__main__", "GAIN": value})


class Container:
    def __init__(self, value):
        self.value = value


@pytest.mark.parametrize(
    "make_object",
    [
        lambda value: Container(make_module(value)),
        lambda value: lambda situation, helper=make_module(value): None,  # noqa: B008
        lambda value: Container(random.Random(value)),
        lambda value: Container(np.random.default_rng(value)),
        lambda value: Container([shared := [1], other := [2], shared if value == 1 else other]),
        make_policy_with_attribute,
        make_policy_with_dynamic_lookup,
    ],
)
def test_state_in_memory_is_hashed(make_object):
    assert hash_state(make_object(1)) == hash_state(make_object(1)) != hash_state(make_object(2))


def test_an_environment_variable_that_the_code_names_is_hashed(monkeypatch):
    def policy(situation):
        import os

        return os.environ["POLICY_GAIN"]

    before = hash_state(policy)
    monkeypatch.setenv("POLICY_GAIN", "2")
    assert hash_state(policy) != before


def test_an_opaque_object_equals_only_itself():
    with closing(sqlite3.connect(":memory:")) as one, closing(sqlite3.connect(":memory:")) as other:
        assert hash_state(one) == hash_state(one) != hash_state(other)


def test_state_mutated_in_another_evaluation_counts_as_a_change(tmp_path):
    ticks = []

    def policy(situation):
        ticks.append(situation.tick)

    gridcore.evaluate(["storm-0"], policy, out=tmp_path)
    gridcore.evaluate(["storm-1"], policy)
    with pytest.raises(gridcore.InputError, match="policy has changed"):
        gridcore.evaluate(["storm-0"], policy, resume=tmp_path)
