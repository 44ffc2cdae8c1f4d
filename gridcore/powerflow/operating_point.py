"""The mutable arrays of the power flow: the operating point and the solver workspace."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridcore._utils.arrays import FloatArray
from gridcore._utils.jit import compile_inline
from gridcore.powerflow.network import DcNetworkArrays, IndexArray


class BranchStatus(IntEnum):
    """Whether a branch is closed and, if it is open, the cause."""

    CLOSED = 0
    FAULTED = 1
    TRIPPED = 2
    OPENED = 3
    OUT_OF_SERVICE = 4


class OperatingPoint(NamedTuple):
    """The electrical state of a grid during an incident.

    Attributes:
        status: The `BranchStatus` of each branch.
        timer: The overload timer of each branch, in ticks.
        flow_mw: The flow on each branch in MW, positive from `from_bus` to `to_bus`.
        output_mw: The output of each unit, in MW.
        ceiling_mw: The maximum output of each unit, in MW.
        load_mw: The served power of each load in MW, in the order of `DcNetworkArrays.load_bus`.
        island: For each node, the last node of its island, which is the island's angle reference.
    """

    status: NDArray[np.uint8]
    timer: NDArray[np.uint8]
    flow_mw: FloatArray
    output_mw: FloatArray
    ceiling_mw: FloatArray
    load_mw: FloatArray
    island: IndexArray

    def copy(self) -> OperatingPoint:
        """Return a copy that shares no array with this operating point."""
        return OperatingPoint._make(array.copy() for array in self)


class SolverWorkspace(NamedTuple):
    """Scratch arrays for one thread. All except `entry` are indexed by node."""

    entry: FloatArray
    inverse_pivot: FloatArray
    angle: FloatArray
    imbalance_mw: FloatArray
    supply_mw: FloatArray
    headroom_mw: FloatArray
    unprotected_mw: FloatArray
    protected_mw: FloatArray


def allocate_workspace(network: DcNetworkArrays) -> SolverWorkspace:
    return SolverWorkspace(np.zeros(len(network.entry_row) + 1), *np.zeros((7, len(network.bus_node))))


@compile_inline
def restore_operating_point(point: OperatingPoint, source: OperatingPoint) -> None:
    """Copy `source` into `point`. Both must belong to the same incident, because `ceiling_mw` is not copied."""
    _copy_array(point.status, source.status)
    _copy_array(point.timer, source.timer)
    _copy_array(point.flow_mw, source.flow_mw)
    _copy_array(point.output_mw, source.output_mw)
    _copy_array(point.load_mw, source.load_mw)
    _copy_array(point.island, source.island)


@compile_inline
def clear_array(values: FloatArray) -> None:
    for index in range(len(values)):
        values[index] = 0.0


@compile_inline
def _copy_array(target: NDArray[np.generic], source: NDArray[np.generic]) -> None:
    for index in range(len(target)):
        target[index] = source[index]
