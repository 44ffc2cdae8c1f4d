"""Sample grid files, and pandapower as the oracle for flows."""

from pathlib import Path

import numpy as np
import pandapower as pp

from gridcore.grid.base_case import solve_base_case
from gridcore.grid.ratings import apply_ratings
from gridcore.grid.readers.sources import read_grid_bytes

SAMPLES_DIRECTORY = Path(__file__).parent / "data" / "grids"
PLAIN_CASE_TEXT = (SAMPLES_DIRECTORY / "plain.m").read_text()
PLAIN_FLOWS_MW = [66.667, 16.667, 83.333]


def edit_case_text(*changes):
    """Return `plain.m` with tabs replaced by spaces, and each `(old, new)` replacement applied once."""
    text = PLAIN_CASE_TEXT.replace("\t", " ")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    return text


def parse_grid(data, file_name, ratings="auto"):
    """Read a grid file's content as `load_grid` does, bypassing the disk cache."""
    return apply_ratings(read_grid_bytes(data, file_name), ratings)


def read_matpower_text(text, ratings="auto"):
    return parse_grid(text.encode(), "case.m", ratings)


def reload_from_json(net):
    return parse_grid(pp.to_json(net).encode(), "net.json")


def skip_layout(bus_count, *_):
    """Return zero coordinates. This stubs `compute_layout`, which dominates the time to read a grid."""
    return np.zeros((bus_count, 2))


def compute_flows_mw(grid):
    return solve_base_case(grid).flow_mw


def compute_pandapower_flows_mw(net):
    """Return the flows of lines, then transformers (at the high-voltage side), then impedances."""
    pp.rundcpp(net, numba=False)
    columns = net.res_line.p_from_mw, net.res_trafo.p_hv_mw, net.res_impedance.p_from_mw
    return np.nan_to_num(np.concatenate(columns).astype(float))


def make_small_net():
    """Return a 220 kV ring that feeds a 110 kV triangle through two transformers. Its ids are not contiguous."""
    net = pp.create_empty_network()
    pp.create_buses(net, 6, [220] * 3 + [110] * 3, index=[10, 20, 30, 40, 50, 60])
    pp.create_ext_grid(net, 10)
    pp.create_gen(net, 20, 40, max_p_mw=42, index=7)
    pp.create_loads(net, [30, 50, 60], [30, 45, 25])
    pp.create_lines_from_parameters(
        net,
        from_buses=[10, 20, 10, 40, 50, 40],
        to_buses=[20, 30, 30, 50, 60, 60],
        length_km=[30, 40, 50, 10, 20, 25],
        r_ohm_per_km=0.05,
        x_ohm_per_km=0.4,
        c_nf_per_km=9,
        max_i_ka=0.6,
        index=[5, 3, 8, 13, 21, 34],
    )
    for hv_bus, lv_bus in (20, 40), (30, 60):
        pp.create_transformer(net, hv_bus, lv_bus, "100 MVA 220/110 kV")
    return net
