import json

import numpy as np
import pytest

import gridcore


def test_incidents_rules_and_suites_may_be_dicts(reference):
    case = reference["cases"][1]
    assert gridcore.run(case["incident"]).trips == case["do_nothing"]["trips"]
    assert gridcore.run("storm-0", rules={"max_actions": 2}).rules == gridcore.Rules(max_actions=2)
    assert gridcore.suite({"incidents": [case["incident"]]})[0].id == "r001"


def test_a_suite_may_be_ids_or_one_incident():
    first, second = gridcore.suite()[:2]
    assert gridcore.suite([first.id, second]) == (first, second)
    assert gridcore.suite(first) == (first,)


def test_a_trace_may_be_a_path(tmp_path):
    path = gridcore.run("storm-0").save(tmp_path / "t.json")
    assert gridcore.verify(path) == []
    assert gridcore.fork(path, 0, "no_action").lost_mw == pytest.approx(933.2, abs=0.01)


def test_generators_accept_a_grid_name_and_a_single_kind():
    storm = gridcore.seeded_incident("storm", 0, "case118")
    assert gridcore.seeded_suite(1, "case118", kinds="storm") == [storm]
    assert gridcore.screened_suite(1, 0, "case118", kinds="storm") == [storm]


def test_screen_accepts_numpy_scalars():
    result = gridcore.screen(np.int64(2), including=np.int64(29), demand=np.float32(1))
    document = json.loads(json.dumps(result.to_dict()))
    assert (document["count"], document["worst"][0]["lines"]) == (172, [29, 106])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gridcore.run(3), "not a valid incident"),
        (lambda: gridcore.run("storm-0", grid=3), "given by its name"),
        (lambda: gridcore.run("storm-0", rules={"delay": 3}), "delay: Unknown field"),
        (lambda: gridcore.load_grid(protected=5), "list of bus ids"),
        (lambda: gridcore.seeded_incident("storm", 1.5), "seed"),
        (lambda: gridcore.guarded("planner"), "a function or a class"),
    ],
)
def test_an_argument_of_the_wrong_type_raises_input_error(call, message):
    with pytest.raises(gridcore.InputError, match=message):
        call()
