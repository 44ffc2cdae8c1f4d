"""Overload protection: the numba kernels for one relay step, and for a cascade with no action."""

from typing import NamedTuple

from gridcore._utils.arrays import IntArray
from gridcore._utils.jit import compile_inline, compile_kernel
from gridcore.powerflow.dc import solve_operating_point
from gridcore.powerflow.loading import LOADING_TOLERANCE, compute_loading, has_overload, is_branch_overloaded
from gridcore.powerflow.network import DcNetworkArrays
from gridcore.powerflow.operating_point import BranchStatus, OperatingPoint, SolverWorkspace

_TRIPPED = BranchStatus.TRIPPED.value


class RelaySettings(NamedTuple):
    """The relay rules in the form that kernels accept. `instant_ratio` is a fraction of the rating."""

    delay_ticks: int
    instant_ratio: float


@compile_inline
def exceeds_instantaneous_pickup(relays: RelaySettings, loading: float) -> bool:
    """Return whether a line at `loading`, a fraction of its rating, trips without delay."""
    return loading > relays.instant_ratio + LOADING_TOLERANCE


@compile_inline
def apply_relay_step(
    net: DcNetworkArrays,
    point: OperatingPoint,
    workspace: SolverWorkspace,
    relays: RelaySettings,
    tick: int,
    trip_tick: IntArray,
) -> int:
    """Update the timers, trip lines and re-solve `point`. Write `tick` to their `trip_tick`, and return their count."""
    trip_count = 0
    for branch in range(len(point.flow_mw)):
        timer = 0
        if is_branch_overloaded(net, point, branch):
            timer = point.timer[branch] + 1
            loading = compute_loading(point.flow_mw[branch], net.limit_mw[branch])
            if timer >= relays.delay_ticks or exceeds_instantaneous_pickup(relays, loading):
                point.status[branch], trip_tick[branch], timer = _TRIPPED, tick, 0
                trip_count += 1
        point.timer[branch] = timer
    if trip_count:
        solve_operating_point(net, point, workspace)
    return trip_count


@compile_kernel
def simulate_cascade(
    net: DcNetworkArrays, point: OperatingPoint, workspace: SolverWorkspace, relays: RelaySettings, trip_tick: IntArray
) -> int:
    """Apply relay steps to the solved `point` until no line is overloaded, from tick 0. Return the trip count."""
    tick = trip_count = 0
    while has_overload(net, point):
        # Without `int`, numba compiles `apply_relay_step` a second time, for the literal 0.
        trip_count += apply_relay_step(net, point, workspace, relays, int(tick), trip_tick)
        tick += 1
    return trip_count
