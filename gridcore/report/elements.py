"""References to the map elements that can be selected or highlighted."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

ElementKind = Literal["line", "bus", "gen"]


class MapElement(NamedTuple):
    """A line, bus or generator, identified by its id rather than its index."""

    kind: ElementKind
    id: int


MapHighlights = Mapping[MapElement, str]
"""The elements to highlight, each mapped to a short label that may be empty."""


def make_elements(kind: ElementKind, ids: Iterable[int]) -> list[MapElement]:
    return [MapElement(kind, element_id) for element_id in ids]
