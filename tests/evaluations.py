"""Helpers that build synthetic evaluations, and compare and interrupt real ones."""

import numpy as np
import pytest

import gridcore
from gridcore.studies.evaluation import Evaluation, evaluate
from gridcore.studies.evaluation.records import EvaluationSetup, PolicyInfo, RunRecord
from gridcore.studies.evaluation.run_table import RunTable

BASELINES = ["no_action", "greedy_shed", "greedy_checked", "redispatch_relief"]


def make_synthetic_evaluation(no_action_mw, floor_mw=None, **losses_by_policy):
    """Build an evaluation from each policy's MW lost by incident: a number, None if failed, or a list of repeats."""
    incidents = [gridcore.Incident(id=index, kind=f"kind {index % 2}", faults=[]) for index in range(len(no_action_mw))]
    lines = [
        RunRecord(
            incident=str(index),
            policy=name,
            repeat=repeat,
            status="failed" if mw is None else "ok",
            lost_mw=mw,
            protected_lost_mw=0,
            floor_mw=floor_mw[index] if floor_mw else 0,
            do_nothing_mw=no_action_mw[index],
        ).to_bytes()
        for name, losses in losses_by_policy.items()
        for index, repeats in enumerate(losses)
        for repeat, mw in enumerate(np.atleast_1d(repeats).tolist())
    ]
    setup = EvaluationSetup(
        product_version="0",
        suite="made up",
        suite_fingerprint="",
        grid="case118",
        grid_fingerprint="",
        rules=gridcore.Rules(),
        repeats=len(lines) // len(losses_by_policy) // len(no_action_mw),
        policies=[PolicyInfo(name=name, fingerprint="") for name in losses_by_policy],
    )
    run_table = RunTable(setup, incidents, b"\n".join(lines) + b"\n")
    run_table.load_records()
    return Evaluation(setup, incidents, run_table, None)


def collect_outcomes(result):
    """Return every run's record as a dict, without its timings."""
    return [record.model_dump(exclude={"seconds", "decision_seconds"}) for record in result.records()]


def run_interrupted_evaluation(run_count, *arguments, **options):
    """Call `evaluate`, raise `KeyboardInterrupt` after `run_count` runs, and return that exception."""

    def interrupt(done, total):
        if done >= run_count:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as exception_info:
        evaluate(*arguments, progress=interrupt, **options)
    return exception_info.value
