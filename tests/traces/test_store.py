import gzip
import json
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridcore
from gridcore import InputError
from gridcore._utils import serialization
from gridcore.traces.model import TRACE_FORMAT
from gridcore.traces.replay import replay_trace
from tests.builders import incidents, seeds, simulate_random_run

TRACE = gridcore.run("storm-0", "redispatch_relief")


def edit_trace(key_path, transform):
    document = json.loads(TRACE.to_bytes())
    parent = reduce(getitem, key_path[:-1], document)
    parent[key_path[-1]] = transform(parent[key_path[-1]])
    return json.dumps(document).encode()


def find_event_index(event_type):
    return [event.type for event in TRACE.events].index(event_type)


@settings(max_examples=25)
@given(incidents, seeds, st.booleans())
def test_a_trace_round_trips_and_verifies(incident, seed, compressed):
    trace = simulate_random_run(incident, seed).trace()
    loaded = TRACE_FORMAT.load(trace.to_bytes(compressed=compressed), "t")
    assert loaded == trace
    assert gridcore.verify(loaded) == []


@given(st.data())
def test_verify_detects_any_edited_frame_value(data):
    frame = data.draw(st.integers(0, len(TRACE.frames) - 1))
    column = data.draw(st.sampled_from(["flow_mw", "output_mw", "served_mw", "timer", "island"]))
    index = data.draw(st.integers(0, 53))
    step = 0.01 if column.endswith("mw") else 1
    trace = TRACE_FORMAT.load(edit_trace(("frames", frame, column, index), lambda value: value + step), "t")
    (difference,) = gridcore.verify(trace)
    assert difference.startswith(f"frames[{frame}].{column}[{index}] is")


@pytest.mark.parametrize(
    ("key_path", "transform"),
    [
        (("lost_mw",), lambda mw: mw - 0.001),
        (("floor_mw",), lambda mw: mw + 1),
        (("incident", "demand"), lambda demand: demand + 0.001),
        (("incident", "faults"), lambda faults: faults[:-1]),
        (("rules", "reserve_pct"), lambda _: 50),
        (("events", find_event_index("plan"), "actions", 0, "mw"), lambda mw: mw - 1),
        (("events", find_event_index("plan"), "actions", 0, "mw"), lambda _: 1e6),
        (("events",), lambda events: [event for event in events if event["type"] != "plan"]),
        (("events",), lambda events: [event for event in events if event["type"] != "fault"]),
    ],
)
def test_verify_detects_an_edited_header_or_event(key_path, transform):
    assert gridcore.verify(TRACE_FORMAT.load(edit_trace(key_path, transform), "t"))


@pytest.mark.parametrize(
    ("key_path", "transform", "message"),
    [
        (("format",), lambda _: "other", "not a Gridcore trace"),
        (("format_version",), lambda _: 2, "format version 2"),
        (("grid", "branches", "rating_mw", 0), lambda mw: mw * 2, "fingerprint"),
        (("grid", "branches", "to_bus", 0), lambda _: 10**9, "bus indices must be in the range 0 to 117"),
        (("grid", "buses", "x"), lambda x: x[1:], "x should have 118 values"),
        (("frames", 1, "flow_mw"), lambda flows: flows[1:], "length does not match its grid"),
        (("frames", 1, "status", 0), lambda _: 5, "status or island out of range"),
        (("frames", 1, "flow_mw", 0), lambda _: 1e31, "not below 1e30"),
        (("events", find_event_index("plan"), "actions"), lambda _: [{"type": "open_line", "line": 999}], "no line"),
        (("frames",), lambda frames: frames[:1], "has no frame"),
        (("events",), lambda events: events[::-1], "out of order"),
        (("events", find_event_index("fault"), "line"), lambda _: 999, "no line 999"),
        (("status",), lambda _: "failed", "status is ok"),
    ],
)
def test_a_corrupt_trace_raises_a_specific_error(key_path, transform, message):
    with pytest.raises(InputError, match=message):
        TRACE_FORMAT.load(edit_trace(key_path, transform), "t")


def test_a_gzip_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(serialization, "MAX_UNPACKED_BYTES", 1_000_000)
    with pytest.raises(InputError, match="once unpacked, is over the size limit of 1 MB"):
        TRACE_FORMAT.load(gzip.compress(b" " * 2_000_000), "t")


def test_save_overwrites_only_on_request_and_leaves_no_temporary_file(tmp_path):
    path = TRACE.save(tmp_path / "a.json.gz")
    other_trace = gridcore.run("storm-0")
    with pytest.raises(InputError, match="already exists"):
        other_trace.save(path)
    assert gridcore.load_trace(path) == TRACE
    other_trace.save(path, overwrite=True)
    assert gridcore.load_trace(path) == other_trace
    assert list(tmp_path.iterdir()) == [path]


def test_an_unfinished_run_resumes_at_its_last_tick():
    run = gridcore.start("storm-0")
    run.advance()
    run.commit(gridcore.ShedLoad(bus=58, mw=5))
    saved = TRACE_FORMAT.load(run.trace().to_bytes(), "t")
    resumed = replay_trace(saved)
    assert (saved.status, resumed.may_act, resumed.trace()) == ("unfinished", False, saved)
    assert replay_trace(saved, 1).may_act


def test_a_fork_preserves_earlier_actions_and_names_both_operators():
    forked = gridcore.fork(TRACE, 3, "no_action")
    assert forked.actions == [action for action in TRACE.actions if action["tick"] < 3] != []
    assert forked.label == "redispatch_relief, then no_action from tick 3"
    assert gridcore.verify(forked) == []
    assert gridcore.fork(TRACE, 0, "no_action").frames == gridcore.run("storm-0").frames
    with pytest.raises(InputError, match="not 99"):
        gridcore.fork(TRACE, 99, "no_action")


def test_a_trace_of_format_version_1_loads_losslessly():
    path = Path(__file__).parents[1] / "data/trace_v1.json.gz"
    trace = gridcore.load_trace(path)
    assert json.loads(trace.to_bytes()) == json.loads(gzip.decompress(path.read_bytes()))
    assert len({event.type for event in trace.events}) == 9
    assert gridcore.verify(trace) == []


def test_a_trace_over_max_file_bytes_is_saved_gzipped(tmp_path, monkeypatch):
    trace = gridcore.run("storm-0")
    monkeypatch.setattr("gridcore.traces.model.MAX_FILE_BYTES", 30_000)
    path = trace.save(tmp_path / "large.json")
    assert path.stat().st_size < 30_000
    assert gridcore.load_trace(path).events == trace.events
