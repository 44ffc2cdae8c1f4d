"""Branch loading: flow as a fraction of the rating."""

from typing import Any

from numba.extending import register_jitable

from gridcore._utils.jit import compile_inline
from gridcore.powerflow.network import DcNetworkArrays
from gridcore.powerflow.operating_point import OperatingPoint

# A loading must exceed a threshold by more than this fraction of the rating.
LOADING_TOLERANCE = 1e-8
OVERLOAD_RATIO = 1 + LOADING_TOLERANCE


@compile_inline
def is_branch_overloaded(network: DcNetworkArrays, point: OperatingPoint, branch: int) -> bool:
    return abs(point.flow_mw[branch]) > network.limit_mw[branch] * OVERLOAD_RATIO


@compile_inline
def has_overload(network: DcNetworkArrays, point: OperatingPoint) -> bool:
    is_overloaded = False
    for branch in range(len(point.flow_mw)):
        is_overloaded |= is_branch_overloaded(network, point, branch)
    return is_overloaded


@register_jitable(error_model="numpy", forceinline=True)
def compute_loading(flow_mw: Any, rating_mw: Any) -> Any:
    """Return the absolute flow as a fraction of the rating. Accepts scalars or arrays, and is callable in kernels."""
    return abs(flow_mw) / rating_mw
