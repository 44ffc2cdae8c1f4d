import pickle
import sys

import pytest

import gridcore
from gridcore.policies.runner import suggest_plan
from gridcore.simulation.events import RefusalEvent
from gridcore.studies.registry import get_policies, get_policy
from tests.builders import make_incident


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: sys.exit(), "SystemExit"),
        (lambda _: "shed everything", "not a plan"),
        (lambda _: 42, "not a plan"),
        (lambda _: [{"type": "unknown"}], "not a plan"),
        (lambda situation: situation.record("hello"), "can record only a message"),
    ],
)
def test_a_policy_that_raises_or_returns_an_invalid_value_fails_its_run(policy, message):
    trace = gridcore.run("storm-0", policy)
    assert (trace.status, trace.lost_mw) == ("failed", None)
    assert message in trace.error
    assert gridcore.verify(trace) == []


def test_an_illegal_plan_is_recorded_and_changes_nothing():
    trace = gridcore.run("storm-0", lambda _: gridcore.ShedLoad(bus=5, mw=1))
    assert trace.frames == gridcore.run("storm-0").frames
    assert {event.by for event in trace.get_events(RefusalEvent)} == {"rules"}


def test_a_policy_cannot_change_the_run_through_its_copy():
    def zero_loads(situation):
        situation.state.point.load_mw[:] = 0

    assert gridcore.run("storm-0", zero_loads).frames == gridcore.run("storm-0").frames


@pytest.mark.parametrize("name", [name for name, spec in get_policies().items() if not spec.uses_llm])
def test_later_faults_do_not_change_earlier_decisions(name):
    initial_faults = [(0, 33), (0, 17)]
    short_trace = gridcore.run(make_incident(*initial_faults), name)
    long_trace = gridcore.run(make_incident(*initial_faults, (2, 16), (3, 6), incident_id="other"), name)
    assert [action for action in short_trace.actions if action["tick"] < 2] == [
        action for action in long_trace.actions if action["tick"] < 2
    ]


def test_each_run_gets_a_new_policy_instance():
    class ShedOnce:
        has_acted = False

        def __call__(self, situation):
            plan, self.has_acted = None if self.has_acted else gridcore.ShedLoad(bus=58, mw=1), True
            return plan

    for policy in (ShedOnce, ShedOnce()):
        assert [len(gridcore.run("storm-0", policy).actions) for _ in range(2)] == [1, 1]


def test_suggest_plan_does_not_modify_the_run():
    run = gridcore.start(make_incident((0, 33), (0, 17)))
    before = run.trace()
    assert suggest_plan(run, get_policy("redispatch_relief")).actions
    assert run.trace() == before


def test_user_policies_load_by_reference_but_never_by_lookup(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("def planner(situation):\n    return [{'type': 'open_line', 'line': 0}]\n")
    trace = gridcore.run("storm-0", f"{path}:planner")
    assert (trace.label, trace.actions[0]["line"]) == ("planner (own)", 0)
    with pytest.raises(gridcore.InputError, match="Unknown policy"):
        get_policy(f"{path}:planner")
    with pytest.raises(gridcore.InputError, match="no function or class named 'other'"):
        gridcore.run("storm-0", f"{path}:other")
    with pytest.raises(gridcore.InputError, match="Cannot load"):
        gridcore.run("storm-0", "no_such_module:policy")


def test_each_run_gets_a_new_instance_of_a_guarded_policy():
    class CallCounter:
        call_count = 0

        def __call__(self, situation):
            self.call_count += 1
            return gridcore.ShedLoad(bus=58, mw=1e-7) if self.call_count == 1 else None

    for policy in map(gridcore.guarded, (CallCounter, CallCounter())):
        traces = [gridcore.run(make_incident((0, 33)), policy) for _ in range(2)]
        assert [(trace.label, len(trace.actions)) for trace in traces] == [("CallCounter", 1)] * 2


def test_a_policy_cannot_change_the_network_that_runs_share():
    grid = gridcore.load_grid()
    for network in (grid.network, pickle.loads(pickle.dumps(grid.network, protocol=4))):
        assert not any(array.flags.writeable for array in network if not isinstance(array, int))
    trace = gridcore.run("storm-0", lambda situation: situation.state.net.limit_mw.fill(1e9))
    assert "read-only" in trace.error
    assert gridcore.run("storm-0").lost_mw == pytest.approx(933.2, abs=0.01)


def test_surrogates_in_reasons_and_errors_are_replaced(tmp_path):
    def emit_surrogates(situation):
        if situation.tick:
            raise ValueError("no file \udcff")
        return gridcore.Plan(actions=[gridcore.ShedLoad(bus=58, mw=1)], reason="see \udcff")

    trace = gridcore.load_trace(gridcore.run("storm-0", emit_surrogates).save(tmp_path / "t.json"))
    assert "no file ?" in trace.error
    assert [event.reason for event in trace.events if event.type == "plan"] == ["see ?"]
