"""The payloads that Python sends to the player."""

import base64
import json

import numpy as np
import pytest

import gridcore
from gridcore.grid.catalog import load_bundled_grid
from gridcore.report import timeline
from gridcore.report.geometry import find_affected_buses
from gridcore.report.player.parts import build_map_payload, build_replay_payload
from gridcore.report.player.payload import find_opening_moment
from gridcore.report.theme import is_overloaded
from gridcore.scenarios.generators import seeded_incident
from tests.builders import make_incident, make_tiny_grid


def unpack_frames(frames):
    columns = {}
    for frame in frames:
        for name, (dtype, text) in frame["changed"].items():
            columns[name] = np.frombuffer(base64.b64decode(text), f"<{dtype}")
        yield dict(columns)


def test_packed_frames_round_trip(storm):
    trace = storm["greedy_shed"]
    frames = json.loads(build_replay_payload([trace]).runs[0].text)["frames"]
    for columns, frame in zip(unpack_frames(frames), trace.frames, strict=True):
        assert columns["flow"] == pytest.approx(frame.flow_mw, abs=1e-3)
        assert columns["unserved"].sum() == pytest.approx(frame.lost_mw, abs=0.1)
        assert columns["status"].tolist() == frame.status.tolist()
        assert columns["island"].tolist() == frame.island.tolist()
        overloaded = abs(frame.flow_mw) > 1.0001 * trace.grid.branches.rating_mw
        assert (columns["band"] >= 3).tolist() == overloaded.tolist()


def test_shared_payload_has_the_divergence_and_the_affected_buses(storm):
    traces = [storm["no_action"], gridcore.fork(storm["no_action"], 4, "greedy_shed")]
    shared = json.loads(build_replay_payload(traces).shared.text)
    expected = {"moment": timeline.encode_moment(4, "operator"), "kind": "difference", "label": "First difference"}
    assert expected in shared["keyMoments"]
    assert {24, 26, 31} <= set(shared["affectedBuses"]) < set(range(118))


def test_network_and_run_parts_do_not_depend_on_the_other_runs(storm):
    single, combined = build_replay_payload([storm["greedy_shed"]]), build_replay_payload(list(storm.values()))
    assert (single.network, single.runs[0]) == (combined.network, combined.runs[1])
    assert single.shared.content_hash != combined.shared.content_hash


def test_opening_moment_is_the_first_of_the_tick_or_the_last_before_it(storm):
    traces = [storm["no_action"]]
    assert find_opening_moment(traces, 2) == timeline.encode_moment(2, "fault")
    assert find_opening_moment(traces, 1) == timeline.encode_moment(0, "fault")
    assert find_opening_moment(traces, 999) == timeline.list_moments(traces)[-1]


def test_too_many_runs_and_different_grids_are_rejected(storm):
    with pytest.raises(gridcore.InputError, match=r"1 to 4 runs.* not 5"):
        build_replay_payload([storm["no_action"]] * 5)
    tiny_trace = gridcore.run(make_incident((0, 0)), grid=make_tiny_grid([0, 10], [(0, 1, 20)]))
    with pytest.raises(gridcore.InputError, match="cannot be compared"):
        build_replay_payload([storm["no_action"], tiny_trace])


def test_static_map_assigns_values_to_legend_bands():
    values = {0: 0.0, 1: 0.5, 2: 30.0, 3: 80.0}
    _, shared, [run] = build_map_payload(gridcore.load_grid(), [7], values, "Starts", "%")
    [frame] = unpack_frames(json.loads(run.text)["frames"])
    bands = json.loads(shared.text)["legend"]["bands"]
    labels = [bands[band]["label"] for band in frame["band"][:4]]
    assert labels == ["none", "to 3%", "to 30%", "to 80%"]
    assert np.flatnonzero(frame["status"]).tolist() == [7]


def test_affected_buses_exclude_an_overload_that_precedes_the_incident():
    grid = load_bundled_grid("case2869pegase")
    trace = gridcore.run(seeded_incident("storm", 6, grid), "no_action", grid=grid)
    from_buses, overloaded_branch = trace.grid.branches.from_bus, trace.grid.line_position(3488)
    affected_buses = find_affected_buses([trace])
    assert is_overloaded(trace.loading_pct[0, overloaded_branch])
    assert from_buses[overloaded_branch] not in affected_buses
    assert all(from_buses[trace.grid.line_position(line)] in affected_buses for line in trace.incident.lines)
