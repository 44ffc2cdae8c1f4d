"""Grid lookup, ratings, protected buses, fingerprints and the disk cache."""

import copy

import numpy as np
import pytest

import gridcore
from gridcore.errors import InputError
from gridcore.grid import cache
from gridcore.grid.base_case import solve_base_case
from gridcore.grid.catalog import load_bundled_grid, load_grid, set_protected_buses
from gridcore.grid.readers import assemble
from gridcore.powerflow.dc import solve_operating_point
from gridcore.powerflow.operating_point import BranchStatus, allocate_workspace
from tests.builders import make_incident
from tests.grids import PLAIN_CASE_TEXT, SAMPLES_DIRECTORY, edit_case_text, read_matpower_text

OVERLOADED_CASE = edit_case_text((" 1 2 0 0.1 0 100 ", " 1 2 0 0.1 0 60 "))
UNRATED_CASE = edit_case_text(("0.1 0 100", "0.1 0 0"), ("0.1 0 200", "0.1 0 0"), ("0.1 0 200", "0.1 0 0"))


def test_file_ratings_are_used_if_base_case_has_no_overload():
    grid = read_matpower_text(PLAIN_CASE_TEXT)
    assert (grid.ratings, grid.branches.rating_mw.tolist()) == ("file", [100, 200, 200])
    assert grid.notes == ("Ratings: the file's own are used.",)


def test_zero_rating_means_unlimited():
    grid = load_grid(SAMPLES_DIRECTORY / "unrated_branch.m")
    assert np.isinf(grid.branches.rating_mw).sum() == 1
    assert "Ratings: the file leaves 1 line with no limit." in grid.notes


@pytest.mark.parametrize(
    ("text", "choice", "reason"),
    [
        (PLAIN_CASE_TEXT, "n-1", "."),
        (OVERLOADED_CASE, "auto", ", as the base case overloads the file's: line 1."),
        (UNRATED_CASE, "auto", ", as the file gives lines none."),
    ],
)
def test_n_minus_1_sizing_adds_note_with_reason(text, choice, reason):
    grid = read_matpower_text(text, choice)
    assert grid.ratings == "n-1"
    # The smallest of the three ratings is raised to the 5th percentile.
    assert grid.branches.rating_mw == pytest.approx([157.5, 110.25, 157.5])
    assert grid.notes == (f"Ratings: lines are sized for N-1{reason}",)


def test_file_ratings_allow_overloaded_base_case():
    grid = read_matpower_text(OVERLOADED_CASE, "file")
    assert "Ratings: overloaded before any fault, and bound to trip: line 1." in grid.notes
    assert gridcore.run(make_incident(), grid=grid).trips == [{"tick": 1, "line": 1}]


def test_file_ratings_are_rejected_for_unrated_case():
    with pytest.raises(InputError, match="no line ratings of its own"):
        read_matpower_text(UNRATED_CASE, "file")


def test_rated_transformer_is_monitored_but_never_trips():
    grid = read_matpower_text(edit_case_text((" 1 2 0 0.1 0 100 0 0 0 ", " 1 2 0 0.1 0 100 0 0 1 ")))
    trace = gridcore.run(make_incident((0, 3)), grid=grid)
    assert trace.frames[-1].flow_mw[0] / grid.branches.rating_mw[0] == pytest.approx(1.5)
    assert (trace.trips, trace.lost_mw) == ([], 0)


@pytest.mark.parametrize(("name", "protected"), [("case39", [3, 7]), ("case300", range(0, 300, 2))])
def test_n_minus_1_ratings_match_full_solve_of_each_outage(name, protected):
    grid = load_grid(name, ratings="n-1", protected=protected)
    base, workspace = solve_base_case(grid), allocate_workspace(grid.network)
    peak = np.abs(base.flow_mw)
    for line in np.flatnonzero(grid.is_line):
        point = base.copy()
        point.status[line] = BranchStatus.FAULTED
        solve_operating_point(grid.network, point, workspace)
        peak = np.maximum(peak, np.abs(point.flow_mw))
    peak = peak[grid.is_line]
    expected = 1.05 * np.maximum(peak, np.percentile(peak, 5))
    assert grid.branches.rating_mw[grid.is_line] == pytest.approx(expected)


def test_buses_are_unprotected_unless_specified():
    assert not read_matpower_text(PLAIN_CASE_TEXT).buses.protected.any()
    grid = load_grid(SAMPLES_DIRECTORY / "plain.m", protected=[3])
    assert grid.buses.protected.tolist() == [False, False, True]
    with pytest.raises(gridcore.PlanRefusedError, match="protected"):
        gridcore.start(make_incident((0, 2)), grid=grid).commit([gridcore.ShedLoad(bus=3, mw=1)])
    with pytest.raises(InputError, match=r"no bus 4 in plain \(ids run from 1 to 3\)"):
        set_protected_buses(grid, [4])


def test_bound_incident_requires_matching_fingerprint():
    grid = read_matpower_text(PLAIN_CASE_TEXT)
    incident = make_incident((0, 1)).bind_to_grid(grid)
    assert gridcore.run(incident, grid=SAMPLES_DIRECTORY / "typed_by_hand.m").status == "ok"
    for other in (
        read_matpower_text(PLAIN_CASE_TEXT, "n-1"),
        set_protected_buses(grid, [2]),
        read_matpower_text(edit_case_text((" 2 1 50 ", " 2 1 50.01 "))),
    ):
        with pytest.raises(InputError, match="the network, its ratings or its protected buses"):
            gridcore.run(incident, grid=other)


def test_grid_name_is_never_opened_as_path():
    with pytest.raises(InputError, match="Unknown grid"):
        load_bundled_grid(str(SAMPLES_DIRECTORY / "plain.m"))
    with pytest.raises(InputError, match="try case300"):
        load_grid("case3000")
    with pytest.raises(InputError, match=r"Cannot read missing\.m"):
        load_grid("missing.m")


@pytest.fixture
def layout_calls(monkeypatch, tmp_path):
    monkeypatch.setenv("GRIDCORE_HOME", str(tmp_path / "home"))
    calls, compute_layout = [], assemble.compute_layout
    monkeypatch.setattr(assemble, "compute_layout", lambda *args: calls.append(args) or compute_layout(*args))
    return calls


def test_grid_file_is_cached_until_modified(layout_calls, tmp_path):
    (path := tmp_path / "mine.m").write_text(PLAIN_CASE_TEXT)
    assert load_grid(path) == load_grid(path)
    assert load_grid(path, ratings="n-1").ratings == "n-1"
    assert len(layout_calls) == 1
    path.write_text(edit_case_text((" 2 1 50 ", " 2 1 60 ")))
    assert load_grid(path).buses.load_mw[1] == 60


def test_cache_recovers_from_corruption_and_evicts_old_entries(layout_calls, tmp_path, monkeypatch):
    first = load_grid(SAMPLES_DIRECTORY / "plain.m")
    for file in (tmp_path / "home").rglob("*.json"):
        file.write_bytes(file.read_bytes()[:50])
    monkeypatch.setattr(cache, "MAX_CACHED_GRIDS", 2)
    assert load_grid(SAMPLES_DIRECTORY / "plain.m") == first
    load_grid(SAMPLES_DIRECTORY / "no_base_kv.m")
    assert len(list((tmp_path / "home").rglob("*.json"))) == 2


def test_unwritable_cache_does_not_fail_loading(layout_calls, tmp_path):
    (tmp_path / "home").touch()
    assert load_grid(SAMPLES_DIRECTORY / "plain.m").name == "plain"


def scale_ratings(grid, factor):
    branches = grid.branches.model_copy(update={"rating_mw": grid.branches.rating_mw * factor})
    return grid.model_copy(update={"branches": branches})


def test_modified_copy_is_revalidated_and_simulated():
    grid = load_grid()
    storm = gridcore.suite(["storm-0"])[0].model_copy(update={"fingerprint": None})
    assert gridcore.run(storm, grid=grid).lost_mw == pytest.approx(933.2, abs=0.01)
    tripled = scale_ratings(grid, 3)
    for changed in (tripled, copy.replace(grid, branches=tripled.branches)):
        assert changed.fingerprint != grid.fingerprint
        assert gridcore.run(storm, grid=changed).lost_mw == 0
    with pytest.raises(ValueError, match="rating_mw must be above 0"):
        scale_ratings(grid, np.nan)


def test_protecting_buses_preserves_ratings_of_loaded_grid():
    tripled = scale_ratings(load_grid(), 3)
    protected = load_grid(tripled, protected=[5])
    assert np.array_equal(protected.branches.rating_mw, tripled.branches.rating_mw)
    assert np.flatnonzero(protected.buses.protected).tolist() == [5]
    resized = load_grid(tripled, ratings="n-1", protected=[5])
    assert resized.fingerprint == load_grid("case118", protected=[5]).fingerprint
