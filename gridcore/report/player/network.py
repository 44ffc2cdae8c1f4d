"""The network payload: the grid's buses and branches as pyvis nodes and edges, and its units."""

from typing import Any

from gridcore.grid.model import Grid
from gridcore.report import geometry

# vis-network provides only the canvas and the gestures. The player draws the map and does the picking.
VIS_NETWORK_OPTIONS = {
    "physics": {"enabled": False},
    "autoResize": False,
    "layout": {"improvedLayout": False},
    "interaction": {"dragNodes": False, "selectable": False, "zoomSpeed": 1.2},
}


def build_network_payload(grid: Grid) -> dict[str, Any]:
    """Return the nodes, edges and units of `grid`, in the order of its tables and so of a frame's columns."""
    from pyvis.edge import Edge
    from pyvis.node import Node

    # `pyvis.Network` is bypassed because its `add_edge` scans all nodes for each edge.
    buses, branches, units = grid.buses, grid.branches, grid.units
    node_xy = geometry.compute_node_coordinates(grid)
    unit_angles, label_angles = geometry.find_free_angles(grid)
    nodes = [
        Node(index, "dot", str(bus_id), title=name, x=x, y=y, isProtected=is_protected, labelAngle=angle).options
        for index, (bus_id, name, (x, y), is_protected, angle) in enumerate(
            zip(buses.id.tolist(), buses.name, node_xy.tolist(), buses.protected.tolist(), label_angles, strict=True)
        )
    ]
    edges = [
        Edge(from_bus, to_bus, label=str(branch_id), kind=kind, rating=_serialize_rating(rating_mw), lane=lane).options
        for from_bus, to_bus, branch_id, kind, rating_mw, lane in zip(
            branches.from_bus.tolist(),
            branches.to_bus.tolist(),
            branches.id.tolist(),
            branches.kind,
            branches.rating_mw.tolist(),
            geometry.compute_parallel_edge_offsets(grid),
            strict=True,
        )
    ]
    ordinals = geometry.compute_unit_ordinals(grid)
    return {
        "nodes": nodes,
        "edges": edges,
        "units": [
            {"label": str(unit_id), "kind": kind, "bus": bus, "angle": unit_angles[bus], "ordinal": ordinal}
            for unit_id, kind, bus, ordinal in zip(
                units.id.tolist(), units.kind, units.bus.tolist(), ordinals, strict=True
            )
        ],
        "medianEdgeLength": geometry.compute_median_branch_length(grid, node_xy),
        "options": VIS_NETWORK_OPTIONS,
    }


def _serialize_rating(rating_mw: float) -> float | None:
    return None if rating_mw == float("inf") else round(rating_mw, 3)
