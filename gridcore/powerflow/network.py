"""The flat arrays that the kernels read, including a precomputed elimination order.

Opening a line never adds to the sparsity pattern, so one elimination order and its fill-in serve every topology.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridcore._utils.arrays import BoolArray, FloatArray, IntArray
from gridcore.powerflow.ordering import order_branches_tree_first, order_by_minimum_degree, reorder_by_level

# Unsigned, so that numba emits no check for negative indices.
IndexArray = NDArray[np.uint32]


class DcNetworkArrays(NamedTuple):
    """The read-only arrays of the DC network model.

    A *node* is a bus's index in the elimination order. An *entry* is an off-diagonal nonzero of the LDLᵀ factor.
    """

    bus_node: IndexArray
    from_node: IndexArray
    to_node: IndexArray
    susceptance_mw: FloatArray
    shift_mw: FloatArray
    """The flow of each branch when the angles at its ends are equal."""
    limit_mw: FloatArray
    """The rating that relays enforce. It is infinite for every branch except a rated line."""
    unit_node: IndexArray
    slack: int
    load_bus: IndexArray
    """The bus index of each load: first the sheddable load of every bus, in bus order, then the firm loads."""
    load_node: IndexArray
    load_protected: BoolArray
    load_mw: FloatArray
    phase_shifters: IndexArray
    """The indices of the branches with a nonzero phase shift."""
    branch_order: IndexArray
    """The branch indices in the order that minimizes the work of `find_islands`."""
    branch_entry: IndexArray
    column_start: IndexArray
    entry_row: IndexArray
    entry_column: IndexArray
    update_entry: IndexArray
    """For each pair of entries in a column, in order, the entry to which their product is added."""

    def __reduce__(self) -> tuple[object, ...]:
        """Restore the read-only flags on unpickling. For writable arrays, numba would recompile every kernel."""
        return _freeze_network, (self._asdict(),)


def build_network(
    *,
    from_bus: IntArray,
    to_bus: IntArray,
    susceptance_mw: FloatArray,
    shift_rad: FloatArray,
    limit_mw: FloatArray,
    unit_bus: IntArray,
    slack: int,
    load_mw: FloatArray,
    firm_mw: FloatArray,
    protected: BoolArray,
) -> DcNetworkArrays:
    """Compute the elimination order of the buses and the sparsity pattern of the factor."""
    bus_count = len(load_mw)
    ends = list(zip(from_bus.tolist(), to_bus.tolist(), strict=True))
    elimination_order = reorder_by_level(order_by_minimum_degree(bus_count, ends))
    node_by_bus = {bus: index for index, bus in enumerate(elimination_order)}
    columns = [sorted(node_by_bus[neighbour] for neighbour in neighbours) for neighbours in elimination_order.values()]
    pattern = [(column, row) for column, rows in enumerate(columns) for row in rows]
    entry_by_pair = {pair: index for index, pair in enumerate(pattern)}
    bus_node = _make_index_array([node_by_bus[bus] for bus in range(bus_count)])
    node_pairs = [(min(node_by_bus[a], node_by_bus[b]), max(node_by_bus[a], node_by_bus[b])) for a, b in ends]
    firm_buses = np.flatnonzero(firm_mw)
    load_bus = _make_index_array([*range(bus_count), *firm_buses])
    network = DcNetworkArrays(
        bus_node=bus_node,
        from_node=bus_node[from_bus],
        to_node=bus_node[to_bus],
        susceptance_mw=susceptance_mw.copy(),
        shift_mw=-susceptance_mw * shift_rad,
        limit_mw=limit_mw,
        unit_node=bus_node[unit_bus],
        slack=slack,
        load_bus=load_bus,
        load_node=bus_node[load_bus],
        load_protected=protected[load_bus],
        load_mw=np.concatenate([load_mw, firm_mw[firm_buses]]),
        phase_shifters=np.flatnonzero(shift_rad).astype(np.uint32),
        branch_order=_make_index_array(order_branches_tree_first(list(elimination_order), ends)),
        # A self-loop maps to a spare entry that is never read.
        branch_entry=_make_index_array([entry_by_pair.get(pair, len(entry_by_pair)) for pair in node_pairs]),
        column_start=np.cumsum([0, *map(len, columns)]).astype(np.uint32),
        entry_row=_make_index_array([row for _, row in pattern]),
        entry_column=_make_index_array([column for column, _ in pattern]),
        update_entry=_make_index_array([entry_by_pair[pair] for rows in columns for pair in combinations(rows, 2)]),
    )
    return _freeze_network(network._asdict())


def _freeze_network(fields: dict[str, Any]) -> DcNetworkArrays:
    """Build a network with read-only arrays. All runs on a grid share it, so a policy must not be able to modify it."""
    for value in fields.values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    return DcNetworkArrays(**fields)


def _make_index_array(values: Sequence[int]) -> IndexArray:
    return np.array(values, dtype=np.uint32)
