"""The player's payload as content-addressed JSON parts, which the server and the browser both cache."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pydantic_core import to_json

from gridcore.errors import InputError
from gridcore.grid.model import Grid
from gridcore.report.player.frames import build_static_map
from gridcore.report.player.network import build_network_payload
from gridcore.report.player.payload import build_run_payload, build_shared_payload
from gridcore.traces.comparison import check_comparable
from gridcore.traces.model import Trace

MAX_RUNS = 4


class PayloadPart(NamedTuple):
    content_hash: str
    text: str


class PlayerPayload(NamedTuple):
    network: PayloadPart
    shared: PayloadPart
    runs: list[PayloadPart]


def validate_replay_traces(traces: Sequence[Trace]) -> None:
    """Raise `InputError` unless `traces` are 1 to `MAX_RUNS` comparable runs."""
    if not 1 <= len(traces) <= MAX_RUNS:
        raise InputError(f"Give 1 to {MAX_RUNS} runs to show side by side, not {len(traces)}.")
    check_comparable(*traces)


def build_replay_payload(traces: Sequence[Trace]) -> PlayerPayload:
    validate_replay_traces(traces)
    keys = [_IdentityKey(trace) for trace in traces]
    network = _get_network_part(_IdentityKey(traces[0].grid))
    return PlayerPayload(network, _get_shared_part(*keys), [_get_run_part(key) for key in keys])


def build_map_payload(
    grid: Grid, faulted: Collection[int], values: Mapping[int, float], title: str, unit: str
) -> PlayerPayload:
    """Return the payload of a map without a run. The arguments are those of `build_static_frame`."""
    frame, shared = build_static_map(grid, faulted, values, title, unit)
    network = _get_network_part(_IdentityKey(grid))
    return PlayerPayload(network, _serialize_part(shared), [_serialize_part({"frames": [frame]})])


class _IdentityKey[T]:
    """A cache key that compares `item` by identity, because comparing its contents is too slow."""

    def __init__(self, item: T) -> None:
        self.item = item

    def __hash__(self) -> int:
        return id(self.item)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _IdentityKey) and other.item is self.item


@lru_cache(maxsize=8)
def _get_network_part(grid: _IdentityKey[Grid]) -> PayloadPart:
    return _serialize_part(build_network_payload(grid.item))


@lru_cache(maxsize=24)
def _get_run_part(trace: _IdentityKey[Trace]) -> PayloadPart:
    return _serialize_part(build_run_payload(trace.item))


@lru_cache(maxsize=12)
def _get_shared_part(*traces: _IdentityKey[Trace]) -> PayloadPart:
    return _serialize_part(build_shared_payload([trace.item for trace in traces]))


def _serialize_part(content: object) -> PayloadPart:
    data = to_json(content, inf_nan_mode="null")
    return PayloadPart(hashlib.sha256(data).hexdigest()[:16], data.decode())
