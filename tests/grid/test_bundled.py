import numpy as np
import pandapower as pp
import pandapower.networks
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridcore.grid import default
from gridcore.grid.base_case import solve_base_case
from gridcore.grid.catalog import BUNDLED_BUS_COUNTS, load_bundled_grid
from gridcore.grid.readers import assemble
from gridcore.grid.readers.bundled import read_bundled_case
from gridcore.grid.readers.sources import read_grid_bytes
from gridcore.powerflow.dc import solve_operating_point
from gridcore.powerflow.operating_point import BranchStatus, allocate_workspace
from tests.grids import compute_flows_mw, compute_pandapower_flows_mw, skip_layout

pytestmark = pytest.mark.filterwarnings("ignore:tap_dependency_table is missing")


def test_all_pandapower_test_cases_are_listed():
    cases = pandapower.networks.power_system_test_cases
    functions = {
        name for name, function in vars(cases).items() if getattr(function, "__module__", "") == cases.__name__
    }
    assert {name for name in functions if name.startswith(("case", "GB", "iceland"))} == set(BUNDLED_BUS_COUNTS)


@pytest.mark.parametrize("name", BUNDLED_BUS_COUNTS)
def test_base_flows_match_pandapower_by_name_and_from_file(name, monkeypatch):
    monkeypatch.setattr(assemble, "compute_layout", skip_layout)
    net = getattr(pandapower.networks, name)()
    grids = read_bundled_case(name), read_grid_bytes(pp.to_json(net).encode(), "net.json")
    expected = compute_pandapower_flows_mw(net)
    for grid in grids:
        assert len(grid.buses) == BUNDLED_BUS_COUNTS[name]
        assert np.abs(compute_flows_mw(grid) - expected).max() < 1e-5


def test_stored_default_grid_matches_rebuilt_grid():
    """The layout is not compared, because annealing amplifies rounding differences between machines."""
    stored, rebuilt = load_bundled_grid(), default.build_default_grid()
    assert rebuilt.fingerprint == stored.fingerprint
    assert (rebuilt.name, rebuilt.ratings, rebuilt.notes) == ("case118", "n-1", stored.notes)
    assert rebuilt.buses.name == stored.buses.name


@pytest.fixture(scope="module")
def net118():
    return pandapower.networks.case118()


@settings(max_examples=25)
@given(seed=st.integers(0, 2**32 - 1), count=st.sampled_from([1, 3, 10, 30, 60, 120]))
def test_flows_match_pandapower_on_random_topologies(net118, seed, count):
    """pandapower receives the balanced dispatch, and one slack per island whose output must be zero."""
    grid, net = load_bundled_grid(), net118
    point, outages = solve_base_case(grid), np.random.default_rng(seed).permutation(173)[:count]
    point.status[outages] = BranchStatus.FAULTED
    solve_operating_point(grid.network, point, allocate_workspace(grid.network))

    net.line["in_service"] = ~net.line.index.isin(outages)
    for table in ("gen", "load", "sgen", "ext_grid"):
        net[table] = net[table].iloc[:0]
    pp.create_loads(net, grid.buses.id, point.load_mw)
    pp.create_sgens(net, grid.units.bus, point.output_mw)
    for island in pp.topology.connected_components(pp.topology.create_nxgraph(net)):
        pp.create_ext_grid(net, min(island))
    assert point.flow_mw == pytest.approx(compute_pandapower_flows_mw(net), abs=1e-6)
    assert net.res_ext_grid.p_mw.abs().max() < 1e-6
