import pytest

import gridcore
from gridcore.simulation.plans import apply_plan
from gridcore.ui.views.control_room.remedial_actions import TARGET_PCT, list_remedial_actions


def run_to_first_overload(incident):
    run = gridcore.start(incident)
    while not run.state.overloads:
        run.advance()
    return run.state, run.state.overloads[0]


@pytest.mark.parametrize("incident", ["corridor-0", "corridor-7", "storm-2", "peak_n1-8"])
def test_each_remedial_action_is_valid_and_gives_its_stated_loading(incident):
    state, overload = run_to_first_overload(incident)
    remedial_actions = list_remedial_actions(state, overload.line)
    assert remedial_actions
    for remedial_action in remedial_actions:
        next_state = apply_plan(state, gridcore.Plan(actions=[remedial_action.action]))
        loading_pct = next_state.loading_pct[state.grid.line_position(overload.line)]
        assert loading_pct == remedial_action.loading_pct < overload.loading_pct
        shed_mw = remedial_action.action.mw if remedial_action.action.type == "shed_load" else 0
        assert next_state.lost_mw == pytest.approx(state.lost_mw + shed_mw, abs=1e-6)


def test_minimal_load_shedding_is_offered_when_no_redispatch_helps():
    state, overload = run_to_first_overload("corridor-0")
    best = list_remedial_actions(state, overload.line)[0]
    assert best.action.type == "shed_load"
    assert best.loading_pct == pytest.approx(TARGET_PCT, abs=0.5)
