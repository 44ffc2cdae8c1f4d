"""Agreement with the reference outcomes, which separate implementations of the rules produce."""

import pytest

import gridcore
from tests.builders import make_scripted_policy


@pytest.fixture(params=range(40))
def case(request, reference):
    case = reference["cases"][request.param]
    return case | {"incident": gridcore.Incident(**case["incident"])}


def test_no_action(case):
    trace = gridcore.run(case["incident"])
    assert trace.lost_mw == pytest.approx(case["do_nothing"]["lost_mw"], abs=0.01)
    assert trace.trips == case["do_nothing"]["trips"]
    assert trace.floor_mw == pytest.approx(case["floor_mw"], abs=0.01)


def test_scripted_operators(reference):
    runs = [(case["incident"], run) for case in reference["cases"] for run in case["scripted"]]
    assert len(runs) > 40
    for incident, expected in runs:
        trace = gridcore.run(gridcore.Incident(**incident), make_scripted_policy(expected["actions"]))
        assert trace.lost_mw == pytest.approx(expected["lost_mw"], abs=0.01)
        assert trace.trips == expected["trips"]
        assert trace.actions == expected["actions"]


@pytest.mark.parametrize(
    ("index", "message"),
    list(
        enumerate(
            [
                "at most 120 MW, not 121 MW",
                "Bus 49 is protected",
                "at most 20.5 MW, not 60 MW",
                "at most 4 actions",
                "ceiling of 507.375 MW",
                "Line 156 is faulted",
                "from protected bus 21",
                "Action 2 is refused. Bus 5 is protected",
            ]
        )
    ),
)
def test_refused_plans(reference, index, message):
    refusal = reference["refused"][index]
    case = next(case for case in reference["cases"] if case["incident"]["id"] == refusal["incident"])
    run = gridcore.start(gridcore.Incident(**case["incident"]))
    before = run.trace()
    with pytest.raises(gridcore.PlanRefusedError, match=message):
        run.commit(refusal["plan"])
    assert run.trace() == before
    assert run.may_act
