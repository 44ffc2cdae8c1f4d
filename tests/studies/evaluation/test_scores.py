import json
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gridcore
from gridcore.studies.evaluation import evaluate, storage, tables
from gridcore.studies.evaluation.records import RobustnessVariant
from gridcore.studies.evaluation.tables import describe_coverage
from tests.evaluations import BASELINES, make_synthetic_evaluation


def test_scores_follow_their_definitions():
    no_action_mw = [100, 50, 2, 1.0, 0]
    row = make_synthetic_evaluation(
        no_action_mw, mine=[1.0, 50.5, 2.6, 1.5, 0.6], floor_mw=[1, 0, 0, 0, 0]
    ).summary_rows[0]
    assert (row["damaging"], row["benign"]) == (3, 2)
    assert row["mean_lost_mw"] == pytest.approx(54.1 / 3)
    assert row["worst_lost_mw"] == 50.5
    assert row["damage_avoided"] == pytest.approx(1 - 54.1 / 152)
    assert row["above_floor_mw"] == pytest.approx(53.1 / 3)
    counts = ("contained", "made_worse", "benign_damaged", "at_floor")
    assert [row[name] for name in counts] == [1, 1, 1, 1]


def test_the_scores_match_the_reference(reference):
    incidents = [gridcore.Incident(**case["incident"]) for case in reference["cases"]]
    row = evaluate(incidents, ["no_action"]).summary.iloc[0]
    assert (row.damaging, row.benign, row.damage_avoided) == (32, 8, 0)
    assert (row.mean_lost_mw, row.floor_mw) == pytest.approx((507.5, 55.5), abs=0.05)


def test_records_match_single_runs_without_no_action_in_the_policies():
    incidents = gridcore.suite()[:8]
    result = evaluate(incidents, ["redispatch_relief"])
    for incident, record in zip(incidents, result.records(), strict=True):
        trace = gridcore.run(incident, "redispatch_relief")
        assert (record.lost_mw, record.floor_mw) == (trace.lost_mw, trace.floor_mw)
        assert (record.actions, record.trips) == (trace.actions, trace.trips)
        assert record.do_nothing_mw == gridcore.run(incident).lost_mw
    baseline_summary = evaluate(incidents, BASELINES).summary.set_index("policy")
    assert result.summary.damage_avoided[0] == baseline_summary.damage_avoided["redispatch_relief"] > 0


def test_a_failed_run_unranks_its_policy_and_changes_no_other_score():
    result = make_synthetic_evaluation([10, 20, 900], a=[1, 2, None], b=[3, 4, 800], c=[10, 20, 900])
    expected = make_synthetic_evaluation([10, 20, 900], b=[3, 4, 800], c=[10, 20, 900])
    assert (result.ranking, result.unranked) == (["b", "c"], ["a"])
    assert [row["mean_lost_mw"] for row in result.summary_rows] == [None, 269, 310]
    assert result.summary_rows[1:] == expected.summary_rows
    assert result.comparisons[0] == expected.comparisons[0]
    assert "a is unranked, because 1 of its 3 runs failed" in describe_coverage(result)


def test_a_comparison_with_an_unranked_policy_covers_the_runs_that_both_completed():
    result = make_synthetic_evaluation([50] * 3, a=[[1, None], [2, 4], [None, None]], b=[[3, 40], [5, 7], [9, 9]])
    pair = result.compare("a", "b")
    assert (pair.wins, pair.saved_mw, pair.unranked) == (2, 2.5, ("a",))
    assert "only the runs that both completed, on 2 of 3 damaging incidents" in pair.sentence
    assert "on the 2 of 3 that both completed" in tables.build_comparison_table(result).rows[0][-1]


def test_a_policy_that_raises_on_hard_incidents_is_unranked_in_every_export():
    def failing_policy(situation):
        if any(overload.loading_pct > 140 for overload in situation.overloads):
            raise RuntimeError("overload above 140%")

    result = evaluate("standard", ["no_action", failing_policy], robustness=True, workers=1)
    document = json.loads(storage.serialize_evaluation(result, "r.json"))
    no_action_row, failed_row = document["summary"]
    assert no_action_row["mean_lost_mw"] == pytest.approx(425.5, abs=0.05)
    assert (failed_row["mean_lost_mw"], failed_row["unranked"]) == (None, True)
    assert document["robustness"][0]["mean_lost_mw"]["no_action"] == no_action_row["mean_lost_mw"]
    markdown = storage.serialize_evaluation(result, "r.md").decode()
    assert "| no_action | 425.5 |" in markdown and "| failing_policy (unranked) | – |" in markdown
    assert "| As evaluated | 30 | 425.5 |" in markdown
    assert "no_action is the only policy scored" in tables.list_findings(result)[0]


def test_robustness_figures_stored_with_drop_incident_are_hidden():
    result = make_synthetic_evaluation([10, 20], a=[1, 2])
    fields = {"damaging": 1, "mean_lost_mw": {"a": 68.2}, "damage_avoided": {"a": 0}}
    result.robustness = [RobustnessVariant(key=str(n), label=str(n), failed=n, **fields) for n in (0, 1)]
    table = tables.build_robustness_table(result)
    assert [row[2:] for row in table.rows] == [("68.2", "–"), ("–", "untested")]
    assert "Run the evaluation again" in table.notes[-1]


def test_a_policy_that_always_fails_changes_no_other_score():
    result = make_synthetic_evaluation([10, 20], a=[None, None], b=[3, 4])
    assert [row["mean_lost_mw"] for row in result.summary_rows] == [None, 3.5]
    assert result.summary_rows[0]["contained"] is None
    assert "a is unranked" in describe_coverage(result)
    assert "no completed damaging incident" in result.compare("a", "b").sentence


def test_repeats_give_a_standard_deviation_and_do_not_count_as_incidents():
    result = make_synthetic_evaluation([50, 50], a=[[10, 30], [0, 0]], b=[[40, 40], [40, 40]])
    row = result.summary_rows[0]
    assert (row["mean_lost_mw"], row["worst_lost_mw"], row["contained"]) == (10, 30, 1)
    assert row["repeat_sd_mw"] == pytest.approx(np.std([5, 15], ddof=1))
    assert result.compare("a", "b").wins == 2


@pytest.mark.parametrize(
    ("saved", "real", "message"),
    [
        ([10, 12, 8, 11, 9, 13], True, "a loses 10.5 MW less than b"),
        ([-10, -12, -8, -11, -9, -13], True, "b loses 10.5 MW less than a"),
        ([30, -25, 20, -22, 9, -3], False, "could be chance"),
        ([300, 280, 260, 240, -9, -8, -7], False, "rests on a few large incidents"),
        ([90, 90, 90, 90, 90, 0], False, "only 5 incidents: too few"),
        ([0.5, -0.5, 0.2], False, "tie on every"),
    ],
)
def test_the_verdict_is_no_stronger_than_the_evidence(saved, real, message):
    result = make_synthetic_evaluation([500] * len(saved), a=[100] * len(saved), b=[100 + mw for mw in saved])
    assert result.compare("a", "b").real == real
    assert message in result.compare("a", "b").sentence


def test_the_verdict_reports_losses_on_benign_incidents():
    pair = make_synthetic_evaluation([500, 0], a=[0, 80], b=[100, 0]).compare("a", "b")
    assert "On 1 benign incident, a loses more than b." in pair.sentence


def test_the_false_positive_rate_is_at_most_5_percent():
    """With a few large differences among many ties, as in real suites, the interval alone rejects too often."""
    sizes = np.array([800, 700, 400, 300, 200, 100, 40, 9])
    permutations = ([*(900 + sizes * signs), *[900] * 22] for signs in product((-1, 1), repeat=8))
    pairs = [make_synthetic_evaluation([900] * 30, a=[900] * 30, b=b).compare("a", "b") for b in permutations]
    assert 0.04 < np.mean([pair.real for pair in pairs]) <= 0.05
    assert np.mean([pair.low_mw > 0 or pair.high_mw < 0 for pair in pairs]) > 0.08


loss_strategy = st.none() | st.sampled_from([0, 0.5, 1]) | st.floats(0, 2000)


@given(st.lists(st.tuples(st.floats(0, 2000), loss_strategy, loss_strategy), min_size=1, max_size=10))
def test_any_outcome_compares_symmetrically_and_can_be_tabulated(rows):
    no_action_mw, a, b = zip(*rows, strict=True)
    result = make_synthetic_evaluation(no_action_mw, a=a, b=b)
    forward, backward = result.compare("a", "b"), result.compare("b", "a")
    assert (forward.wins, forward.ties, forward.real) == (backward.losses, backward.ties, backward.real)
    if result.scores.scored_mask.all():
        assert forward.wins + forward.ties + forward.losses == result.summary_rows[0]["damaging"]
    solo_row = make_synthetic_evaluation(no_action_mw, a=a).summary_rows[0]
    assert result.summary_rows[0]["mean_lost_mw"] == solo_row["mean_lost_mw"]
    assert sum(result.by_kind.damaging) == sum(result.summary.damaging)
    for table in tables.build_all_tables(result):
        assert {len(row) for row in table.rows} == {len(table.headers)}
