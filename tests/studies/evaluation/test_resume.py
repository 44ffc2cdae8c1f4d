import re
from functools import partial

import numpy as np
import pytest

import gridcore
from gridcore.studies.evaluation import evaluate, load_evaluation
from gridcore.studies.evaluation.fingerprints import compute_policy_fingerprint
from gridcore.studies.evaluation.tables import describe_coverage
from gridcore.studies.registry import resolve_policy
from tests.builders import make_incident, make_tiny_grid
from tests.evaluations import BASELINES, collect_outcomes, run_interrupted_evaluation

INCIDENTS = gridcore.suite()[:6]


def test_resume_executes_only_the_pending_runs():
    starts = []

    def policy(situation):
        if situation.tick == 0:
            starts.append(1)

    error = run_interrupted_evaluation(7, INCIDENTS, ["greedy_shed", policy])
    directory = re.search("resume='(.*)'", error.__notes__[0])[1]
    assert len(starts) == 3
    assert "5 are still to be run" in describe_coverage(load_evaluation(directory))
    resumed = evaluate(INCIDENTS, [policy, "greedy_shed"], resume=directory)
    evaluate(INCIDENTS, [policy, "greedy_shed"], resume=directory)
    assert len(starts) == 6
    assert collect_outcomes(resumed) == collect_outcomes(evaluate(INCIDENTS, [policy, "greedy_shed"]))


def test_truncation_at_any_byte_loses_only_the_incomplete_record(tmp_path):
    expected = collect_outcomes(evaluate(INCIDENTS, BASELINES[3:], out=tmp_path))
    content = (tmp_path / "runs.jsonl").read_bytes()
    for length in (0, 1, content.index(b"\n"), content.index(b"\n") + 1, len(content) // 2, len(content) - 1):
        (tmp_path / "runs.jsonl").write_bytes(content[:length])
        assert len(load_evaluation(tmp_path).runs) == content[:length].count(b"\n")
        assert collect_outcomes(evaluate(INCIDENTS, BASELINES[3:], resume=tmp_path)) == expected
        resumed_content = (tmp_path / "runs.jsonl").read_bytes()
        assert (
            resumed_content.startswith(content[: content[:length].rfind(b"\n") + 1])
            and resumed_content.count(b"\n") == 6
        )


def test_an_invalid_line_is_reported_by_number(tmp_path):
    evaluate(INCIDENTS, "no_action", out=tmp_path)
    runs = tmp_path / "runs.jsonl"
    runs.write_bytes(runs.read_bytes().replace(b"\n{", b"\n[", 1))
    with pytest.raises(gridcore.InputError, match=r"Line 2 of .*runs\.jsonl is invalid"):
        evaluate(INCIDENTS, "no_action", resume=tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"policies": BASELINES[:1]}, "policies differ"),
        ({"policies": BASELINES[:3]}, "policies differ"),
        ({"rules": gridcore.Rules(reserve_pct=5)}, "reserve_pct was 10, and is 5"),
        ({"suite": [make_incident((0, 0), demand=1.01)]}, "incidents differ"),
        ({"grid": make_tiny_grid([0, 50], [(0, 1, 60), (0, 1, 61)])}, "grid, its ratings"),
        ({"repeats": 2}, "repeats differ"),
    ],
)
def test_resume_rejects_a_different_setup_and_modifies_no_file(tmp_path, change, message):
    grid = make_tiny_grid([0, 50], [(0, 1, 60), (0, 1, 60)])
    options = {"suite": [make_incident((0, 0))], "policies": BASELINES[:2], "grid": grid}
    run_interrupted_evaluation(1, **options, out=tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(gridcore.InputError, match=message):
        evaluate(**options | change, resume=tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_resume_must_be_explicit_and_is_exclusive(tmp_path):
    def assert_locked(done, total):
        with pytest.raises(gridcore.InputError, match="Another evaluation is running"):
            evaluate(INCIDENTS, "no_action", resume=tmp_path)

    evaluate(INCIDENTS, "no_action", out=tmp_path, progress=assert_locked)
    with pytest.raises(gridcore.InputError, match="Use --resume"):
        evaluate(INCIDENTS, "no_action", out=tmp_path)
    with pytest.raises(gridcore.InputError, match="There is no"):
        evaluate(INCIDENTS, "no_action", resume=tmp_path / "typo")


def test_robustness_variants_resume(tmp_path):
    run_interrupted_evaluation(20, INCIDENTS, "greedy_shed", robustness=True, out=tmp_path)
    result = evaluate(INCIDENTS, "greedy_shed", robustness=True, resume=tmp_path)
    assert sum(file.read_bytes().count(b"\n") for file in tmp_path.rglob("runs.jsonl")) == 54
    assert list(load_evaluation(tmp_path).robustness) == result.robustness


CELL_SOURCE = """
import functools, random
LIMIT = 90
rng = random.Random(7)
@functools.cache
def helper(): return 1
class Base:
    @staticmethod
    def inherited(): return 2
class Mine(Base):
    margin = 3
    def __init__(self, weight=4): self.names = {"a", "b"}
    def __call__(self, situation):
        # A comment.
        return [helper() + LIMIT + rng.random() for _ in situation.overloads]
"""


def compute_fingerprint(policy):
    return compute_policy_fingerprint(resolve_policy(policy))


def execute_cell(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["Mine"]


@pytest.mark.parametrize(
    "edit", [("90", "91"), ("return 1", "return 5"), ("return 2", "return 5"), ("3", "5"), ("4", "5"), ("(7)", "(8)")]
)
def test_the_fingerprint_covers_referenced_code_and_values(edit):
    assert compute_fingerprint(execute_cell(CELL_SOURCE.replace(*edit))) != compute_fingerprint(
        execute_cell(CELL_SOURCE)
    )


def test_the_fingerprint_ignores_comments_and_reexecution():
    edited = "\n\n" + CELL_SOURCE.replace("A comment", "Another")
    assert compute_fingerprint(execute_cell(edited)) == compute_fingerprint(execute_cell(CELL_SOURCE))


def test_the_fingerprint_covers_policy_data():
    class WeightedPolicy:
        def __init__(self, weights):
            self.weights = weights

        def __call__(self, situation):
            return None

    for make_policy in (
        WeightedPolicy,
        lambda weights: lambda situation: weights,
        lambda weights: gridcore.guarded(lambda situation: weights),
        lambda weights: partial(lambda w, situation: None, weights),
    ):
        assert compute_fingerprint(make_policy(np.ones(5000))) == compute_fingerprint(make_policy(np.ones(5000)))
        assert compute_fingerprint(make_policy(np.ones(5000))) != compute_fingerprint(
            make_policy(np.r_[np.ones(4999), 2])
        )
