"""Streaming of large documents. The size limits are lowered so that small files are streamed."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gridcore
from gridcore._utils import documents, json_stream, serialization
from gridcore._utils.documents import ArrayReader, DocumentFormat
from gridcore._utils.serialization import FrozenModel
from gridcore.scenarios.suites import serialize_suite
from gridcore.simulation import simulator
from gridcore.traces.model import TRACE_FORMAT
from tests.builders import make_incident
from tests.evaluations import collect_outcomes

ITEMS_FORMAT = DocumentFormat(
    FrozenModel, header=b'{"items":', arrays={"items": ArrayReader(lambda value, _: value, 1_000)}
)
PADDING = "x" * 300

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


def parse_unstreamed_json(data, name):
    assert name.endswith("setup.json"), f"{name} was not streamed."
    return serialization.parse_json(data, name)


@pytest.fixture(scope="module", autouse=True)
def _lower_limits():
    gridcore.load_grid()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(documents, "STREAMING_THRESHOLD_BYTES", 10)
        patch.setattr(documents, "parse_json", parse_unstreamed_json)
        patch.setattr(json_stream, "CHUNK_CHARACTERS", 7)
        patch.setattr(json_stream, "MAX_UNPACKED_BYTES", 50_000)
        patch.setattr(serialization, "MAX_JSON_BRACKETS", 500)
        yield


@given(st.lists(json_values), json_values, st.sampled_from([None, 1]))
def test_streamed_parse_matches_original_document(items, other, indent):
    document = {"items": items, "other": other, "padding": PADDING}
    assert ITEMS_FORMAT.read(json.dumps(document, indent=indent).encode(), "document") == document


@pytest.mark.parametrize("suffix", [".json", ".json.gz"])
def test_trace_and_evaluation_round_trip(tmp_path, suffix):
    trace = gridcore.run("storm-0", "greedy_shed")
    assert len(trace.to_bytes()) > json_stream.MAX_UNPACKED_BYTES
    assert gridcore.load_trace(trace.save(tmp_path / f"trace{suffix}")) == trace
    result = gridcore.evaluate("standard", ["no_action", "greedy_shed"])
    reopened = gridcore.load_evaluation(result.save(tmp_path / f"results{suffix}"))
    assert (collect_outcomes(reopened), reopened.incidents) == (collect_outcomes(result), result.incidents)


def test_suite_round_trips(tmp_path):
    (path := tmp_path / "suite.json").write_bytes(serialize_suite(gridcore.suite()))
    assert gridcore.suite(path) == gridcore.suite()


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("1 2]}", "Expecting ',' at character 316"),
        ("1,]}", "Expecting value"),
        ("1", "Expecting ','"),
        ("1]} 2", "Expecting the end"),
        ('1], "items": []}', "given twice"),
        ("1," * 1_000 + "1]}", "limit of 1,000 items"),
        (" " * 200_000 + "1]}", "One item of document is over the size limit"),
        ("[" + "[]," * 2_000 + "1]]}", "limit of 500 objects"),
    ],
    ids=range(8),
)
def test_malformed_or_oversized_item_is_rejected(rest, message):
    with pytest.raises(gridcore.InputError, match=message):
        ITEMS_FORMAT.read(f'{{"items":["{PADDING}", {rest}'.encode(), "document")


def test_corrupt_trace_is_rejected_with_cause():
    data = gridcore.run("storm-0").to_bytes()
    with pytest.raises(gridcore.InputError, match="damaged gzip"):
        TRACE_FORMAT.load(gzip.compress(data)[:-100], "document")
    with pytest.raises(gridcore.InputError, match=r"frames\[0\] of document is not a valid frame: phase"):
        TRACE_FORMAT.load(data.replace(b'"start"', b'"other"'), "document")


def test_run_fails_at_max_trace_tick(monkeypatch):
    monkeypatch.setattr(simulator, "MAX_TRACE_TICK", 5)
    trace = gridcore.run(make_incident((9, 7)))
    assert (trace.status, trace.last_tick, gridcore.verify(trace)) == ("failed", 5, [])
