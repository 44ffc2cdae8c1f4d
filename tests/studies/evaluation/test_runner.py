import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import gridcore
from gridcore.policies.baselines import redispatch_or_shed, shed_nearby_load
from gridcore.studies.evaluation import evaluate, runner, tables
from tests.cluster import start_loopback_cluster
from tests.evaluations import BASELINES, collect_outcomes

INCIDENTS = gridcore.suite()[:6]


@pytest.fixture(scope="module")
def serial_outcomes():
    return collect_outcomes(evaluate("standard", BASELINES, workers=1))


@pytest.fixture
def parallel_by_default(monkeypatch):
    monkeypatch.setattr(runner, "MIN_PARALLEL_WORK", 0)
    monkeypatch.setattr(runner, "get_worker_count", lambda *_: 2)


def test_processes_and_threads_give_the_serial_result(serial_outcomes):
    assert collect_outcomes(evaluate("standard", BASELINES, workers=2)) == serial_outcomes
    with ThreadPoolExecutor(3) as threads:
        assert collect_outcomes(evaluate("standard", BASELINES, executor=threads)) == serial_outcomes


def test_dask_gives_the_serial_result_after_a_worker_is_killed(serial_outcomes):
    distributed = pytest.importorskip("distributed")
    with start_loopback_cluster() as address, distributed.Client(address) as client:
        pids_to_kill = list(client.run(os.getpid).values())[:1]

        def kill_worker(finished, total):
            if finished > total / 4 and pids_to_kill:
                os.kill(pids_to_kill.pop(), signal.SIGKILL)

        result = evaluate("standard", BASELINES, executor=client, progress=kill_worker)
    assert not pids_to_kill and collect_outcomes(result) == serial_outcomes


def test_a_small_evaluation_runs_in_the_calling_process():
    pids = set()
    evaluate(INCIDENTS, lambda _: pids.add(os.getpid()))
    assert pids == {os.getpid()}


def test_work_above_min_parallel_work_runs_in_worker_processes(parallel_by_default):
    result = evaluate(INCIDENTS, lambda _: sys.exit(os.getpid()))
    is_in_process = result.runs.error.str.contains(f": {os.getpid()} (", regex=False)
    assert is_in_process.tolist() == [False] * len(INCIDENTS)


def test_an_unpicklable_policy_runs_in_process_unless_workers_is_set(parallel_by_default):
    lock = threading.Lock()

    def policy(situation):
        with lock:
            return []

    result = evaluate(INCIDENTS[:3], policy, robustness=True)
    assert result.summary.runs.tolist() == [3] and len(result.robustness) == 9
    with pytest.raises(gridcore.GridcoreError, match="cannot be sent to another process"):
        evaluate(INCIDENTS, policy, workers=2)


def test_a_script_needs_no_main_guard(tmp_path):
    script_path = tmp_path / "script.py"
    script_path.write_text(
        "from gridcore.studies.evaluation import evaluate\n"
        "class Mine:\n"
        "    def __call__(self, situation): print('noise')\n"
        "summary = evaluate('standard', [Mine, lambda s: None, lambda s: []], workers=2).summary\n"
        "print(summary.policy.tolist(), summary.failed.sum())\n"
    )
    process = subprocess.run([sys.executable, script_path], capture_output=True, text=True, check=True)
    assert process.stdout == "['Mine', '<lambda>', '<lambda> (2)'] 0\n"


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: "open everything", "not a plan"),
        (lambda _: [{"type": "shed_load", "bus": 3, "mw": float("nan")}], "finite"),
        (lambda _: sys.exit("bye \ud800"), "SystemExit"),
    ],
)
def test_a_failing_policy_gives_failed_runs_and_no_score(policy, cause):
    result = evaluate(INCIDENTS, ["no_action", policy])
    failed_runs = result.runs[result.runs.policy == "<lambda>"]
    assert set(failed_runs.status) == {"failed"} and failed_runs.lost_mw.isna().all()
    assert failed_runs.error.str.contains(cause).all()
    assert result.summary.mean_lost_mw.notna().tolist() == [True, False]


def test_a_policy_that_kills_its_worker_fails_only_that_run():
    crash_load_mw = gridcore.start(INCIDENTS[4]).state.served_mw.sum()

    def policy(situation):
        if situation.state.served_mw.sum() == crash_load_mw:
            os._exit(1)

    runs = evaluate(INCIDENTS, ["no_action", policy], workers=2).runs
    failed = runs[runs.status == "failed"]
    assert failed[["incident", "policy"]].values.tolist() == [[INCIDENTS[4].id, "policy"]]
    assert len(runs) == 12 and "ended its process" in failed.error.item()


def test_progress_counts_every_run_and_repeat():
    calls = []
    result = evaluate(INCIDENTS, BASELINES[:2], repeats=3, progress=lambda *counts: calls.append(counts))
    assert calls == [(finished, 36) for finished in range(37)]
    assert result.summary.repeat_sd_mw.tolist() == pytest.approx([0, 0], abs=1e-9)


def test_the_default_directory_is_deleted_with_its_result():
    result = evaluate(INCIDENTS, "no_action")
    directory = result.directory
    assert len(list(result.records())) == 6
    del result
    gc.collect()
    assert not directory.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policies": []}, "1 to 100 policies"),
        ({"policies": ["greedy"]}, "Unknown policy"),
        ({"repeats": 0}, "repeats must be"),
        ({"workers": 0}, "number of workers"),
        ({"grid": gridcore.load_grid("case118", protected=[5])}, "Seed a suite for this grid"),
        ({"suite": "nightly"}, "Unknown suite"),
        ({"suite": [{"id": "x", "faults": [{"tick": 0, "line": 999}]}]}, "'x': There is no line"),
    ],
)
def test_invalid_input_is_rejected_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(gridcore.InputError, match=message):
        evaluate(**options, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_robustness_runs_each_variant():
    result = evaluate(INCIDENTS, BASELINES[::3], robustness=True, workers=2)
    variants = {variant.key: variant for variant in result.robustness}
    assert len(variants) == 9
    scaled_incidents = [incident.model_copy(update={"demand": incident.demand * 1.03}) for incident in INCIDENTS]
    for key, expected in {
        "delay-1": evaluate(INCIDENTS, BASELINES[::3], rules=gridcore.Rules(relay_delay_ticks=1)),
        "trip-120": evaluate(INCIDENTS, BASELINES[::3], rules=gridcore.Rules(instant_trip_pct=120)),
        "reserve-5": evaluate(INCIDENTS, BASELINES[::3], rules=gridcore.Rules(reserve_pct=5)),
        "demand+3": evaluate(scaled_incidents, BASELINES[::3]),
    }.items():
        assert list(variants[key].mean_lost_mw.values()) == expected.summary.mean_lost_mw.tolist()


def test_robustness_detects_a_policy_tuned_to_one_rule():
    def tuned(situation):
        return (shed_nearby_load if situation.rules.reserve_pct < 10 else redispatch_or_shed)(situation)

    result = evaluate(gridcore.suite()[:16], ["no_action", tuned], robustness=True, workers=1)
    reversals = {variant.key: variant.reversals for variant in result.robustness if variant.reversals}
    assert reversals == {"reserve-5": (("no_action", "tuned"),)}
    assert "Reserve 5%: no_action overtakes tuned" in tables.build_robustness_table(result).notes[1]
