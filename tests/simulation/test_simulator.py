import numpy as np
import pytest

import gridcore
from gridcore import CloseLine, OpenLine, PlanRefusedError, Redispatch, Rules, ShedLoad
from gridcore.simulation.events import IslandingEvent, TripEvent
from gridcore.simulation.operator import OperatorInfo
from gridcore.traces.recorder import RecordingSimulator
from tests.builders import make_incident, make_tiny_grid


def make_parallel_grid(rating):
    """Return a grid in which two parallel lines supply 100 MW."""
    return make_tiny_grid([0, 100], [(0, 1, rating), (0, 1, rating)])


@pytest.mark.parametrize(
    ("rating", "rules", "expected"),
    [
        (100, Rules(), []),
        (99, Rules(), [(1, "timer")]),
        (100 / 1.4, Rules(), [(1, "timer")]),
        (71, Rules(), [(0, "instant")]),
        (99, Rules(relay_delay_ticks=4), [(3, "timer")]),
        (80, Rules(instant_trip_pct=120), [(0, "instant")]),
    ],
)
def test_relays_trip_by_timer_or_instantaneously(rating, rules, expected):
    trace = gridcore.run(make_incident((0, 0)), grid=make_parallel_grid(rating), rules=rules)
    assert [(trip.tick, trip.rule) for trip in trace.get_events(TripEvent)] == expected
    assert trace.lost_by_cause_mw["de_energised"] == (100 if expected else 0)


def test_an_island_in_deficit_uses_its_reserve_and_sheds_protected_load_last():
    grid = make_tiny_grid([0, 60, 40], [(0, 1, 500), (1, 2, 500)], gens=[(1, 50)], protected=[2])
    trace = gridcore.run(make_incident((0, 0)), grid=grid)
    assert trace.frames[-1].served_mw.tolist() == [0, 15, 40]
    assert trace.lost_by_cause_mw["under_frequency"] == pytest.approx(45)
    assert [event.buses for event in trace.get_events(IslandingEvent)] == [(0,)]
    deficit_grid = make_tiny_grid([0, 60, 40], [(0, 1, 500), (1, 2, 500)], gens=[(1, 20)], protected=[2])
    assert gridcore.run(make_incident((0, 0)), grid=deficit_grid).protected_lost_mw == pytest.approx(18)


def test_the_slack_moves_first_and_then_the_others_in_proportion():
    grid = make_tiny_grid([100, 0, 60], [(0, 1, 500), (1, 2, 500)], gens=[(0, 90), (1, 30)])
    assert gridcore.run(make_incident((0, 1)), grid=grid).frames[-1].output_mw.tolist() == [75, 25, 0]


def test_the_overload_has_a_frame_before_the_operator_clears_it():
    trace = gridcore.run(make_incident((0, 0)), lambda _: ShedLoad(bus=1, mw=10), grid=make_parallel_grid(90))
    assert [(frame.phase, frame.flow_mw[1]) for frame in trace.frames] == [
        ("start", 50),
        ("fault", 100),
        ("operator", 90),
    ]
    assert trace.lost_by_cause_mw == {"operator": 10, "under_frequency": 0, "de_energised": 0}


def test_each_action_is_validated_against_the_state_after_the_earlier_ones():
    run = gridcore.start(make_incident(), grid=make_parallel_grid(200))
    with pytest.raises(PlanRefusedError, match=r"Action 2 .* at most 40 MW, not 60"):
        run.commit([ShedLoad(bus=1, mw=60), ShedLoad(bus=1, mw=60)])
    with pytest.raises(PlanRefusedError, match="Line 0 is closed"):
        run.commit(CloseLine(line=0))
    run.commit([OpenLine(line=0), CloseLine(line=0), ShedLoad(bus=1, mw=100 + 5e-7)])
    assert run.state.lost_mw == 100
    with pytest.raises(PlanRefusedError, match="already"):
        run.commit(OpenLine(line=0))


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (Redispatch(gen=53, mw=1), r"no generator 53 in case118 \(ids run from 0 to 52\)"),
        (OpenLine(line=-1), "no line -1"),
        (ShedLoad(bus=0, mw=0), "must be above 0"),
        ({"type": "shed_load", "bus": 0, "mw": float("nan")}, "finite"),
        ({"type": "shed_load", "bus": True, "mw": 1}, "should be a number"),
        ({"type": "open_line", "id": 3}, '"type": "open_line", "line"'),
    ],
)
def test_refusals_name_their_cause(plan, message):
    with pytest.raises(PlanRefusedError, match=message):
        gridcore.start("storm-0").commit(plan)


def test_a_policy_is_called_at_decision_points_only_and_at_most_24_times():
    ticks = []
    faults = [(2 * index, 0) for index in range(30)]
    gridcore.run(make_incident(*faults), lambda situation: ticks.append(situation.tick), grid=make_parallel_grid(200))
    assert ticks == list(range(0, 48, 2))


def test_advance_to_decision_stops_only_where_the_operator_may_act():
    incident, grid = make_incident((2, 0), (7, 1)), make_parallel_grid(200)
    run = RecordingSimulator(incident, grid, Rules(), OperatorInfo(name="policy"))
    assert (run.advance_to_decision(), run.tick) == (True, 2)
    assert (run.advance_to_decision(), run.tick) == (True, 2)
    run.commit(ShedLoad(bus=1, mw=1))
    assert (run.advance_to_decision(), run.tick) == (True, 7)
    run.advance()
    assert (run.advance_to_decision(), run.ended) == (False, True)


def test_a_run_without_frames_has_the_same_events_scores_and_final_state():
    expected = gridcore.run("storm-0")
    run = RecordingSimulator(*expected.scenario, expected.policy, record_frames=False)
    run.advance_to_end()
    trace = run.trace()
    assert (run.frames, trace.frames) == ([], expected.frames[-1:])
    assert trace.events == expected.events
    assert (trace.lost_mw, trace.protected_lost_mw) == (expected.lost_mw, expected.protected_lost_mw)


def test_a_person_acts_on_any_tick_before_200():
    run = gridcore.start(make_incident((300, 0)), grid=make_parallel_grid(200))
    may_act_by_tick = []
    while not run.ended:
        may_act_by_tick.append(run.may_act)
        run.advance()
    assert may_act_by_tick == [True] * 200 + [False] * 101


def test_add_faults_resumes_an_ended_run():
    run = gridcore.start(make_incident(), grid=make_parallel_grid(60))
    run.advance()
    assert run.trace().lost_mw == 0
    with pytest.raises(gridcore.InputError, match="no line 7"):
        run.add_faults([7])
    run.add_faults([0])
    assert (run.tick, run.ended, run.trace().lost_mw) == (1, False, None)
    run.advance()
    assert run.trace().lost_mw == 100
    assert gridcore.verify(run.trace()) == []


def test_negative_reactance_solves_and_a_singular_network_fails_the_run():
    grid = make_tiny_grid([0, 100], [(0, 1, 900)] * 3)
    grid = grid.replace(branches=grid.branches.replace(susceptance_mw=np.array([9.0, 5, -5])))
    trace = gridcore.run(make_incident((0, 0)), grid=grid)
    assert trace.frames[0].flow_mw == pytest.approx([100, 55.556, -55.556])
    assert (trace.status, trace.lost_mw) == ("failed", None)
    assert "no solution" in trace.error
    assert gridcore.verify(trace) == []
