"""A policy cannot corrupt its run, block its caller, or be confused with another policy."""

import os
import re
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

import gridcore
from gridcore.simulation.events import MessageEvent, SheddingEvent, ToolCallEvent
from gridcore.studies import registry
from gridcore.studies.evaluation import scheduler
from gridcore.traces.model import TRACE_FORMAT

NAN_ACTION = gridcore.ShedLoad(bus=58, mw=1).model_copy(update={"mw": float("nan")})


def assert_reloads_and_verifies(trace):
    assert gridcore.verify(TRACE_FORMAT.load(trace.to_bytes(), "trace")) == []


def test_changing_events_does_not_change_the_run():
    def policy(situation):
        call = ToolCallEvent(tick=situation.tick, tool="t", arguments={"a": [1]}, result="\udcff")
        situation.record(call)
        call.arguments["a"].append(object())
        for event in situation.events:
            if isinstance(event, SheddingEvent):
                event.buses.clear()
            elif isinstance(event, ToolCallEvent):
                event.arguments["a"].append(object())

    trace = gridcore.run("storm-0", policy)
    assert trace.get_events(SheddingEvent) == gridcore.run("storm-0").get_events(SheddingEvent)
    assert_reloads_and_verifies(trace)


@pytest.mark.parametrize(
    "policy",
    [
        lambda _: NAN_ACTION,
        lambda _: gridcore.Plan(actions=()).model_copy(update={"actions": (NAN_ACTION,)}),
        lambda _: gridcore.Plan(actions=()).model_copy(update={"reason": 3}),
        lambda _: gridcore.OpenLine.model_construct(line="x"),
        lambda situation: situation.record(MessageEvent(tick=situation.tick, text="").model_copy(update={"text": 3})),
    ],
)
def test_an_object_that_skipped_validation_fails_the_run(policy):
    trace = gridcore.run("storm-0", policy)
    assert (trace.status, trace.lost_mw) == ("failed", None)
    assert_reloads_and_verifies(trace)


def test_recording_through_an_earlier_situation_fails_the_run():
    situations = []

    def policy(situation):
        situations.append(situation)
        situations[0].record(MessageEvent(tick=0, text="late"))

    trace = gridcore.run("storm-0", policy)
    assert "of this tick" in trace.error
    assert_reloads_and_verifies(trace)


def test_chdir_in_a_policy_applies_only_to_its_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (directory := tmp_path / "policy").mkdir()
    (directory / "bus.txt").write_text("58")
    (directory / "mine.py").write_text(
        "import os, pathlib\n"
        "os.chdir(os.path.dirname(__file__))\n"
        "def mine(situation):\n"
        "    return {'type': 'shed_load', 'bus': int(pathlib.Path('bus.txt').read_text()), 'mw': 1}"
    )
    assert gridcore.run("storm-0", "policy/mine.py:mine").actions[0]["bus"] == 58
    assert gridcore.run("storm-0", lambda _: os.chdir(directory)).status == "ok"
    assert Path.cwd() == tmp_path


def loop_forever(situation):
    while True:
        with suppress(Exception):
            sum(range(100))


def wait_forever(situation):
    threading.Event().wait()


def ignore_interrupts(situation):
    while True:
        try:  # noqa: SIM105
            time.sleep(600)
        except:  # noqa: E722
            pass


def return_after_interrupt(situation):
    with suppress(BaseException):
        time.sleep(600)


def yield_forever(situation):
    yield loop_forever(situation)


@pytest.mark.parametrize("on_main_thread", [True, False])
@pytest.mark.parametrize(
    "policy", [loop_forever, wait_forever, ignore_interrupts, return_after_interrupt, yield_forever]
)
def test_a_policy_that_hangs_fails_its_run(policy, on_main_thread):
    def run_both():
        timed_out_trace = gridcore.run("storm-0", policy, decision_timeout=0.1)
        return timed_out_trace, gridcore.run("storm-0", lambda _: None)

    with ThreadPoolExecutor(1) as executor:
        timed_out_trace, next_trace = run_both() if on_main_thread else executor.submit(run_both).result()
    assert (timed_out_trace.status, timed_out_trace.lost_mw, next_trace.status) == ("failed", None, "ok")
    assert "no result after 0.1 s" in timed_out_trace.error
    assert_reloads_and_verifies(timed_out_trace)


def test_an_error_names_the_line_of_the_policy_on_any_thread():
    with ThreadPoolExecutor(1) as executor:
        trace = executor.submit(gridcore.run, "storm-0", lambda _: 1 / 0).result()
    assert "ZeroDivisionError" in trace.error and "(test_isolation.py, line" in trace.error


def test_a_policy_runs_on_the_thread_that_created_its_objects():
    with closing(sqlite3.connect(":memory:")) as database:
        trace = gridcore.run("storm-0", lambda _: database.execute("SELECT 1 WHERE 0").fetchone())
    assert trace.status == "ok"


def test_an_evaluation_skips_a_policy_after_repeated_timeouts_and_retries_it_on_resume(tmp_path):
    def sleep_once(situation):
        time.sleep(0.05 * (situation.tick == 0))

    arguments = gridcore.suite()[:6], ["no_action", sleep_once]
    result = gridcore.evaluate(*arguments, decision_timeout=0.01, workers=1, out=tmp_path)
    assert (result.ranking, result.failed) == (["no_action"], 6)
    assert (result.runs.error == scheduler.TIMEOUT_SKIP_MESSAGE).sum() == 3
    assert gridcore.evaluate(*arguments, workers=1, resume=tmp_path).failed == 0
    assert gridcore.load_evaluation(tmp_path).ranking == ["no_action", "sleep_once"]


def test_a_worker_that_hangs_in_native_code_is_terminated():
    def policy(situation):
        from gridcore._utils import timeouts

        timeouts.EXIT_GRACE_SECONDS = 0.1
        if situation.tick:
            sum(range(10**15))

    result = gridcore.evaluate(["storm-0"], policy, decision_timeout=1, workers=2)
    assert "timeout" in result.runs.error[0]
    assert "The policy raised" not in result.runs.error[0]


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_an_invalid_timeout_is_refused(seconds):
    with pytest.raises(gridcore.InputError, match="above 0 seconds"):
        gridcore.run("storm-0", decision_timeout=seconds)


def test_two_files_with_one_function_name_are_two_policies(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_registered_specs", {})
    for line in (0, 1):
        source = f"def mine(situation): return {{'type': 'open_line', 'line': {line}}}"
        (tmp_path / f"{line}.py").write_text(source)
    names = [registry.register_policy(f"{tmp_path}/{index}.py:mine").name for index in (0, 1, 0)]
    assert names == ["mine", "mine (2)", "mine"]
    assert [gridcore.run("storm-0", name).actions[0]["line"] for name in names] == [0, 1, 0]


def test_two_policies_never_share_a_helper_module_by_its_name(tmp_path):
    for version in ("first", "second"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "clashing_helper.py").write_text("")
        (tmp_path / version / "mine.py").write_text("def mine(_):\n    import clashing_helper")
    policies = [f"{tmp_path}/{version}/mine.py:mine" for version in ("first", "second")]
    with pytest.raises(gridcore.InputError, match=re.escape("first/clashing_helper.py instead of")):
        gridcore.evaluate(["storm-0"], policies)
