"""The array representation of actions and topologies, which the compiled kernels accept."""

from functools import lru_cache
from itertools import combinations
from math import ceil, comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridcore._utils.arrays import BoolArray, FloatArray, IntArray
from gridcore.grid.model import Grid
from gridcore.powerflow.operating_point import BranchStatus, OperatingPoint
from gridcore.simulation.actions import Action, CloseLine, OpenLine, Redispatch, ShedLoad
from gridcore.simulation.state import GridState

StatusArray = NDArray[np.uint8]
OPEN, CLOSE, REDISPATCH, SHED = range(4)
# A smaller difference between two operating points is rounding error.
MIN_CHANGE_MW = 1e-6
_CLOSED, _TRIPPED, _OPENED = BranchStatus.CLOSED.value, BranchStatus.TRIPPED.value, BranchStatus.OPENED.value


class ActionArrays(NamedTuple):
    """A list of actions as parallel arrays."""

    kind: IntArray
    element: IntArray
    """The index of the branch, unit or bus."""
    mw: FloatArray
    """The setpoint, or the amount to shed."""

    def select_subset(self, subset: IntArray) -> ActionArrays:
        """Return the actions at the indices `subset`, ignoring the padding value -1."""
        subset = subset[subset >= 0]
        return ActionArrays(self.kind[subset], self.element[subset], self.mw[subset])


def is_closed(status: StatusArray) -> BoolArray:
    return status == _CLOSED


def is_reclosable(status: StatusArray) -> BoolArray:
    return (status == _TRIPPED) | (status == _OPENED)


def find_switched_lines(status: StatusArray, other_status: StatusArray) -> IntArray:
    """Return the indices of the lines that are closed in exactly one of the two topologies."""
    return (is_closed(status) != is_closed(other_status)).nonzero()[0]


def toggle_lines(status: StatusArray, lines: IntArray | int) -> StatusArray:
    """Return a copy of `status` in which the closed `lines` are open, and the open ones closed."""
    new_status = status.copy()
    new_status[lines] = np.where(is_closed(status[lines]), _OPENED, _CLOSED)
    return new_status


def compute_actions_between(state: GridState, start: OperatingPoint, target: OperatingPoint) -> ActionArrays:
    """Return the actions that transform `start` into `target`: switching first, then by descending MW."""
    grid, rules = state.grid, state.rules
    # Each row is (sort key, kind, element, mw).
    rows = [
        (-np.inf, OPEN if start.status[line] == _CLOSED else CLOSE, line, 0.0)
        for line in find_switched_lines(start.status, target.status).tolist()
    ]
    change_mw = np.abs(target.output_mw - start.output_mw) * grid.is_gen
    for unit in (change_mw > MIN_CHANGE_MW).nonzero()[0].tolist():
        setpoint_mw = min(max(target.output_mw[unit], 0.0), target.ceiling_mw[unit])
        rows.append((-change_mw[unit], REDISPATCH, unit, setpoint_mw))
    shed_mw = (start.load_mw - np.maximum(target.load_mw, 0.0))[: len(grid.buses)] * ~grid.buses.protected
    for bus in (shed_mw > MIN_CHANGE_MW).nonzero()[0].tolist():
        # The lower bound on the divisor keeps the quotient finite for any `max_shed_mw`.
        part_count = ceil((shed_mw[bus] - MIN_CHANGE_MW / 2) / max(rules.max_shed_mw, 1e-9))
        part_mw = min(shed_mw[bus] / part_count, rules.max_shed_mw)
        rows += [(-part_mw, SHED, bus, part_mw)] * min(part_count, 2 * rules.max_actions)
    _, kind, element, amount_mw = np.array(sorted(rows)).reshape(-1, 4).T
    return ActionArrays(kind.astype(np.int64), element.astype(np.int64), amount_mw.copy())


@lru_cache(maxsize=256)
def enumerate_subsets(item_count: int, max_size: int, max_count: int) -> IntArray:
    """Return up to `max_count` subsets of `range(item_count)`, as rows padded with -1 to `max_size`.

    Low indices have priority: the first `fixed_count` are in every subset, and those from `stop` in none.
    """
    max_size = min(max_size, item_count)
    fixed_count, stop = max(max_size - 4, 0), item_count
    free_sizes = range(max_size - fixed_count + 1)
    while stop > max_size and sum(comb(stop - fixed_count, size) for size in free_sizes) > max_count:
        stop -= 1
    rows = [
        (*range(fixed_count), *indices, *[-1] * (max_size - fixed_count - size))
        for size in free_sizes
        for indices in combinations(range(fixed_count, stop), size)
    ]
    return np.array(rows, dtype=np.int64).reshape(len(rows), max_size)


def convert_to_actions(grid: Grid, arrays: ActionArrays) -> tuple[Action, ...]:
    """Convert `arrays` to action models, which identify elements by id."""
    actions: list[Action] = []
    for kind, element, mw in zip(*(column.tolist() for column in arrays), strict=True):
        if kind == REDISPATCH:
            actions.append(Redispatch(gen=grid.units.id[element], mw=mw))
        elif kind == SHED:
            actions.append(ShedLoad(bus=grid.buses.id[element], mw=mw))
        else:
            actions.append((OpenLine if kind == OPEN else CloseLine)(line=grid.branches.id[element]))
    return tuple(actions)
