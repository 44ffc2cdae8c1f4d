import csv
import json
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridcore
from gridcore.studies.evaluation import evaluate, load_evaluation, storage, tables
from gridcore.studies.evaluation.storage import load_standard_evaluation, parse_evaluation
from gridcore.studies.registry import list_offline_policies
from tests.builders import make_incident
from tests.evaluations import BASELINES, collect_outcomes

DATA_DIRECTORY = Path(__file__).parents[2] / "data"
STALE_MESSAGE = "The bundled results are out of date: see docs/development/contributing.md."
UNSAFE_IDS = ['=HYPERLINK("x")', "@cmd", " -1+1", "a|b <b>*é*</b>\nc"]


@pytest.fixture(scope="module")
def result():
    def raise_formula(situation):
        if situation.state.lost_mw == 0 and situation.overloads:
            raise gridcore.GridcoreError("=1+1")

    pairs = zip(gridcore.suite(), UNSAFE_IDS, strict=False)
    incidents = [incident.model_copy(update={"id": name, "kind": name}) for incident, name in pairs]
    return evaluate([*incidents, make_incident((0, 3))], ["greedy_shed", raise_formula])


@pytest.mark.parametrize("name", ["r.json", "r.json.gz"])
def test_a_json_export_round_trips(result, tmp_path, name):
    loaded = load_evaluation(result.save(tmp_path / name))
    assert loaded.runs.equals(result.runs) and loaded.summary.equals(result.summary)
    assert (collect_outcomes(loaded), loaded.incidents) == (collect_outcomes(result), result.incidents)
    with pytest.raises(gridcore.InputError, match="already exists"):
        result.save(tmp_path / name)


def test_csv_escapes_formulas_and_preserves_precision(result, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "CSV_BATCH_INCIDENTS", 2)
    with result.save(tmp_path / "r.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["incident"] for row in rows[::2]] == [
        *("'" + name for name in UNSAFE_IDS[:3]),
        UNSAFE_IDS[3],
        "test",
    ]
    assert [row["error"] for row in rows] == ["'=1+1" if error else "" for error in result.runs.error]
    assert [float(row["lost_mw"]) for row in rows[::2]] == result.runs.lost_mw[::2].tolist()
    assert result.failed


def test_markdown_escapes_markup(result, tmp_path):
    text = result.save(tmp_path / "r.md").read_text()
    assert r"| a\|b \<b\>\*é\*\</b\> c |" in text and "| greedy_shed |" in text


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda document: document.update(format_version=2), "format version 2"),
        (lambda document: document.pop("format"), "not a Gridcore evaluation"),
        (lambda document: document["runs"].append(document["runs"][0]), "same run twice"),
        (lambda document: document["runs"][0].update(policy="other"), "does not belong"),
        (lambda document: document["runs"][0].update(lost_mw=None), "status is 'ok', but lost_mw is None"),
        (lambda document: document["policies"].append(document["policies"][0]), "have the same name"),
    ],
)
def test_an_invalid_file_is_rejected_with_its_cause(result, tmp_path, edit, message):
    document = json.loads(b"".join(storage.serialize_json(result)))
    edit(document)
    (tmp_path / "r.json").write_text(json.dumps(document))
    with pytest.raises(gridcore.InputError, match=message):
        load_evaluation(tmp_path / "r.json")


@settings(max_examples=300)
@given(
    st.sampled_from(["runs", "runs", "robustness", "policies", "incidents", "rules", "repeats"]),
    st.sampled_from([None, True, -1, 0, 10**30, 1e308, "", "x", [], {}]),
    st.randoms(),
)
def test_any_edited_value_is_rejected_or_can_be_exported(key, value, rng):
    container = document = json.loads((DATA_DIRECTORY / "evaluation_v1.json").read_bytes())
    for _ in range(rng.randint(2, 3)):
        if container[key] and isinstance(inner := container[key], dict | list):
            keys = list(inner) if isinstance(inner, dict) else range(len(inner))
            container, key = inner, rng.choice(keys)
    container[key] = value
    try:
        result = parse_evaluation(json.dumps(document).encode(), "edited")
    except gridcore.InputError as error:
        assert "edited" in str(error) or "does not belong" in str(error)
    else:
        assert all(tables.list_findings(result))
        assert all(storage.serialize_evaluation(result, name) for name in ("r.json", "r.md"))


@pytest.mark.parametrize("name", ["evaluation_v1", "evaluation_v1.json"])
def test_format_version_1_loads(name):
    stored_variant = load_evaluation(DATA_DIRECTORY / name)
    assert stored_variant.policies == ["no_action", "redispatch_relief"]
    assert stored_variant.runs.lost_mw[1] == pytest.approx(281.12, abs=0.05)
    assert len(stored_variant.robustness) == 9


def test_the_bundled_results_are_up_to_date():
    stored = load_standard_evaluation()
    assert (stored.policies, stored.incidents) == (list_offline_policies(), gridcore.suite()), STALE_MESSAGE
    other_policies = [name for name in stored.policies if name not in BASELINES]
    stored_mw = stored.runs.set_index(["incident", "policy"]).lost_mw
    actual = evaluate("standard", BASELINES, robustness=True, workers=1)
    for stored_variant, actual_variant in zip(stored.robustness, actual.robustness, strict=True):
        means = {name: stored_variant.mean_lost_mw[name] for name in BASELINES}
        assert means == pytest.approx(actual_variant.mean_lost_mw, abs=0.01), STALE_MESSAGE
    for record in actual.records():
        assert record.lost_mw == pytest.approx(stored_mw[record.incident, record.policy], abs=0.01), STALE_MESSAGE
    # Another processor or HiGHS version may choose another of several equal optima, so the
    # planner's stored actions must replay exactly, and its new runs must match only on average.
    for incident, name in product(stored.incidents, other_policies):
        replayed = stored.trace(incident.id, name)
        assert replayed.lost_mw == pytest.approx(stored_mw[incident.id, name], abs=1e-3)
    expected_mw = stored.summary.set_index("policy").mean_lost_mw[other_policies].tolist()
    actual_mw = evaluate("standard", other_policies, workers=1).summary.mean_lost_mw.tolist()
    assert actual_mw == pytest.approx(expected_mw, rel=0.05), STALE_MESSAGE


@pytest.mark.parametrize(("incident", "repeat"), [("unknown", 0), ("test", 1), ("test", -1)])
def test_trace_rejects_an_unknown_run(result, incident, repeat):
    with pytest.raises(gridcore.InputError, match="does not belong"):
        result.trace(incident, "greedy_shed", repeat)


def test_a_failed_run_replays_up_to_its_failure(result, tmp_path):
    loaded = load_evaluation(result.save(tmp_path / "r.json"))
    for record in loaded.records():
        trace = loaded.trace(record.incident, record.policy)
        assert (trace.status, trace.error, trace.lost_mw) == (record.status, record.error, record.lost_mw)
        assert (trace.trips, gridcore.verify(trace)) == (record.trips, [])
