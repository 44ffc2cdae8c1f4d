import contextlib

import numpy as np
import pytest
from hypothesis import given

import gridcore
from gridcore.simulation.actions import parse_plan
from gridcore.simulation.plans import apply_plan
from gridcore.simulation.remedial_actions import rank_relief_options
from gridcore.simulation.what_if import run_what_if
from tests.builders import incidents, make_incident, make_random_plan, seeds, simulate_random_run


@given(incidents, seeds)
def test_every_island_and_bus_balances_within_the_ceilings(incident, seed):
    run = simulate_random_run(incident, seed)
    grid = run.grid
    for frame in run.frames:
        net_mw = np.bincount(grid.units.bus, frame.output_mw, 118) - frame.served_mw
        out_mw = np.bincount(grid.branches.from_bus, frame.flow_mw, 118)
        in_mw = np.bincount(grid.branches.to_bus, frame.flow_mw, 118)
        assert np.bincount(frame.island, net_mw) == pytest.approx(0, abs=0.05)
        assert net_mw == pytest.approx(out_mw - in_mw, abs=0.01)
        assert (frame.output_mw >= 0).all()
        assert (frame.output_mw <= grid.compute_max_output_mw(incident.demand) + 0.001).all()


@given(incidents, seeds)
def test_load_loss_is_monotonic_equals_its_causes_and_respects_the_lower_bound(incident, seed):
    trace = simulate_random_run(incident, seed).trace()
    assert (np.diff([frame.served_mw for frame in trace.frames], axis=0) <= 0).all()
    assert (np.diff([frame.lost_mw for frame in trace.frames]) >= 0).all()
    assert sum(trace.lost_by_cause_mw.values()) == pytest.approx(trace.lost_mw, abs=1e-6)
    assert trace.lost_mw >= trace.floor_mw - 1e-4


@given(incidents, seeds)
def test_a_refused_plan_a_what_if_and_relief_options_change_nothing(incident, seed):
    run = gridcore.start(incident)
    before, trace = run.state.point.copy(), run.trace()
    plan = make_random_plan(run.state, np.random.default_rng(seed))
    with contextlib.suppress(gridcore.PlanRefusedError):
        run_what_if(run.state, plan)
    rank_relief_options(run.state, seed % 173)
    with pytest.raises(gridcore.PlanRefusedError):
        run.commit([*plan[:3], gridcore.ShedLoad(bus=5, mw=1)])
    assert all(map(np.array_equal, before, run.state.point, strict=False))
    assert run.trace() == trace


@given(incidents, seeds)
def test_what_if_predicts_the_run_after_the_last_fault(incident, seed):
    run = gridcore.start(incident)
    while run.tick < max(fault.tick for fault in incident.faults):
        run.advance()
    tick, plan = run.tick, make_random_plan(run.state, np.random.default_rng(seed))
    try:
        prediction = run_what_if(run.state, plan).plan
        run.commit(plan)
    except gridcore.PlanRefusedError:
        prediction = run_what_if(run.state, None).nothing
    run.advance_to_end()
    trips = [(trip["tick"] - tick, trip["line"]) for trip in run.trace().trips if trip["tick"] >= tick]
    assert (prediction.lost_mw, prediction.trips) == (run.state.lost_mw, trips)


@given(incidents, seeds)
def test_relief_options_match_a_small_redispatch(incident, seed):
    state = gridcore.start(incident).state
    line = int(np.argsort(-state.loading_pct)[seed % 20])
    options = rank_relief_options(state, line)
    assert [option.effect for option in options] == sorted(option.effect for option in options)
    for option in (option for option in options if option.room_mw > 0.01):
        mw = option.output_mw + (0.001 if option.direction == "raise" else -0.001)
        after = apply_plan(state, parse_plan(gridcore.Redispatch(gen=option.gen, mw=mw)))
        flow_change_mw = abs(after.point.flow_mw[line]) - abs(state.point.flow_mw[line])
        assert option.effect == pytest.approx(flow_change_mw / 0.001, abs=1e-4)


@pytest.mark.parametrize("lines", [(156, 154), (98, 107), (128, 129), (34, 33)], ids=str)
def test_shedding_options_match_the_applied_plan(lines):
    incident = make_incident(*((0, line) for line in lines), demand=1.02)
    situation = gridcore.Situation.from_simulator(gridcore.start(incident))
    overload, grid = situation.overloads[0], situation.grid
    options = situation.shedding_options(overload.line)
    effects = [round(option.effect, 3) for option in options]
    assert 1 <= len(options) <= 8
    assert effects == sorted(effects)
    for option in options:
        run = gridcore.start(incident)
        run.commit(gridcore.ShedLoad(bus=option.bus, mw=0.5))
        flow_change_mw = abs(run.state.point.flow_mw[grid.line_position(overload.line)]) - abs(overload.flow_mw)
        assert flow_change_mw < 0
        assert option.effect == pytest.approx(flow_change_mw / 0.5, abs=1e-4)
        assert option.sheddable_mw == situation.state.sheddable_mw[grid.bus_position(option.bus)]
