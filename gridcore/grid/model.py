"""The immutable grid model: tables of buses, branches and generating units.

Each element has an *id*, which comes from the source file and is used in plans and events, and an *index*, which is its
row in the table and in every array.
"""

import hashlib
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from gridcore._utils.arrays import (
    BoolArray,
    BoolColumn,
    ElementTable,
    FloatArray,
    FloatColumn,
    IntColumn,
    LimitColumn,
    ValidatedCopyModel,
)
from gridcore._utils.limits import MAX_BRANCHES, MAX_BUSES
from gridcore._utils.serialization import FailFastTuple
from gridcore.errors import InputError
from gridcore.powerflow.network import DcNetworkArrays, build_network

# Headroom as a fraction of a unit's initial output. N-1 ratings are always sized with these values.
DEFAULT_RESERVE_FRACTION = 0.10
DEFAULT_SLACK_RESERVE_FRACTION = 0.25


class BusTable(ElementTable):
    """The buses of a grid, as read-only columns with one row per bus.

    Attributes:
        id: The bus id in the source file.
        name: The bus name in the source file, or the id if it has none.
        load_mw: The sheddable load at nominal demand, in MW.
        firm_mw: The load that the operator cannot shed, such as a pump or a shunt, in MW.
        protected: Whether the bus is protected. The operator cannot shed its load, and a deficit sheds it last.
        x: The horizontal map coordinate, from 0 to 1.
        y: The vertical map coordinate, on the same scale as `x` and increasing downward.
    """

    name: FailFastTuple[str]
    load_mw: FloatColumn
    firm_mw: FloatColumn
    protected: BoolColumn
    x: FloatColumn
    y: FloatColumn


class BranchTable(ElementTable):
    """The branches of a grid, as read-only columns with one row per branch.

    The flow on a branch is `susceptance_mw * (angle at from_bus - angle at to_bus - shift_rad)`.

    Attributes:
        id: The branch id in the source file. It is unique only within a `kind`.
        kind: `"line"`, `"transformer"` or `"impedance"`. Only lines can fault, trip or be switched.
        from_bus: The index (not the id) of the bus at which a positive flow starts.
        to_bus: The index of the bus at which a positive flow ends.
        susceptance_mw: The series susceptance, in MW per radian.
        shift_rad: The phase shift, in radians.
        rating_mw: The rating in MW, or infinity if there is no limit.
        in_service: Whether the branch is in service. An out-of-service branch can neither fault nor be closed.
    """

    kind: FailFastTuple[Literal["line", "transformer", "impedance"]]
    from_bus: IntColumn
    to_bus: IntColumn
    susceptance_mw: FloatColumn
    shift_rad: FloatColumn
    rating_mw: LimitColumn
    in_service: BoolColumn


class UnitTable(ElementTable):
    """The generating units of a grid, as read-only columns with one row per unit.

    Attributes:
        id: The unit id in the source file. It is unique only among units of kind `"gen"`.
        kind: `"gen"` for a generator that accepts setpoints, `"slack"` for the single slack unit, or `"fixed"` for a
            unit with no setpoint and no reserve.
        bus: The index (not the id) of the unit's bus.
        output_mw: The base-case output, in MW.
        nameplate_mw: The nameplate capacity in MW, or infinity if there is no limit.
    """

    kind: FailFastTuple[Literal["gen", "slack", "fixed"]]
    bus: IntColumn
    output_mw: FloatColumn
    nameplate_mw: LimitColumn


class Grid(ValidatedCopyModel):
    """An immutable power grid for DC power flow, with its line ratings, protected buses and map layout.

    Create one with `load_grid`, and derive a modified copy with `model_copy(update=...)`, which validates the result.
    Grids compare by value.

    Plans, incidents and events identify an element by its *id* in the source file. Arrays are ordered by its *index*,
    which is its row in the table. `bus_position`, `line_position` and `gen_position` convert an id to an index.

    Attributes:
        name: The name of the bundled case or the pandapower net, or the file name without its extension.
        buses: The bus table: `id`, `name`, `load_mw`, `firm_mw`, `protected`, `x` and `y`.
        branches: The table of lines, transformers and impedances: `id`, `kind`, `from_bus`, `to_bus`,
            `susceptance_mw`, `shift_rad`, `rating_mw` and `in_service`.
        units: The table of generating units: `id`, `kind`, `bus`, `output_mw` and `nameplate_mw`.
        ratings: The origin of the line ratings: `"file"` for the source's own, or `"n-1"` if they were sized so that
            no single-line outage causes an overload.
        notes: Sentences that describe how the source was interpreted, such as which ratings were chosen and why.

    Example:
        ```python
        grid = gridcore.load_grid("case118")
        rating_mw = grid.branches.rating_mw[grid.line_position(33)]
        ```
    """

    name: str
    buses: BusTable
    branches: BranchTable
    units: UnitTable
    ratings: Literal["file", "n-1"]
    notes: FailFastTuple[str] = ()

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        """Reject any data that would break the kernels, which do no bounds checking."""
        buses, branches, units = self.buses, self.branches, self.units
        if len(buses) > MAX_BUSES or len(branches) > MAX_BRANCHES:
            raise ValueError(f"a grid can have at most {MAX_BUSES:,} buses and {MAX_BRANCHES:,} branches")
        columns = {"branches.from_bus": branches.from_bus, "branches.to_bus": branches.to_bus, "units.bus": units.bus}
        for name, column in columns.items():
            for index in np.flatnonzero((column < 0) | (column >= len(buses)))[:1]:
                raise ValueError(
                    f"{name}[{index}] is {column[index]}, but bus indices must be in the range 0 to {len(buses) - 1}"
                )
        if (slack_count := units.kind.count("slack")) != 1:
            raise ValueError(f"units.kind must contain exactly one slack (got {slack_count})")
        powers = np.concatenate([buses.load_mw, buses.firm_mw, units.output_mw])
        if not ((powers >= 0) & (powers < 1e9)).all():
            raise ValueError("buses.load_mw, buses.firm_mw and units.output_mw must be between 0 and 1e9 MW")
        if not branches.susceptance_mw[branches.in_service].all():
            raise ValueError("branches.susceptance_mw must not be 0 for a branch in service")
        if not ((branches.rating_mw > 0).all() and (units.nameplate_mw >= 0).all()):
            raise ValueError("rating_mw must be above 0 and nameplate_mw at least 0, and not NaN")
        counts = len(buses), branches.kind.count("line"), units.kind.count("gen")
        if counts != (len(self._bus_indices), len(self._line_indices), len(self._gen_indices)):
            raise ValueError("ids must be unique among buses, among lines and among generators")
        return self

    def bus_position(self, bus: int) -> int:
        """Return the index of a bus in `buses`.

        Args:
            bus: The bus id.

        Raises:
            InputError: No bus has that id.
        """
        return self._get_index("bus", self._bus_indices, bus)

    def line_position(self, line: int) -> int:
        """Return the index of a line in `branches`.

        Args:
            line: The id of a branch of kind `"line"`.

        Raises:
            InputError: No line has that id.
        """
        return self._get_index("line", self._line_indices, line)

    def gen_position(self, gen: int) -> int:
        """Return the index of a generator in `units`.

        Args:
            gen: The id of a unit of kind `"gen"`.

        Raises:
            InputError: No generator has that id.
        """
        return self._get_index("generator", self._gen_indices, gen)

    @cached_property
    def is_line(self) -> BoolArray:
        """A read-only mask over `branches` that is true for lines."""
        return _make_kind_mask(self.branches.kind, "line")

    @cached_property
    def is_gen(self) -> BoolArray:
        """A read-only mask over `units` that is true for generators that accept setpoints."""
        return _make_kind_mask(self.units.kind, "gen")

    @cached_property
    def slack(self) -> int:
        """The index of the slack unit in `units`."""
        return self.units.kind.index("slack")

    @cached_property
    def network(self) -> DcNetworkArrays:
        """The read-only arrays that the power-flow kernels use, built on first access."""
        buses, branches = self.buses, self.branches
        return build_network(
            from_bus=branches.from_bus,
            to_bus=branches.to_bus,
            susceptance_mw=branches.susceptance_mw,
            shift_rad=branches.shift_rad,
            limit_mw=np.where(self.is_line, branches.rating_mw, np.inf),
            unit_bus=self.units.bus,
            slack=self.slack,
            load_mw=buses.load_mw,
            firm_mw=buses.firm_mw,
            protected=buses.protected,
        )

    @cached_property
    def fingerprint(self) -> str:
        """A 16-digit hex hash of the electrical data, ratings and protected buses. It excludes names and the layout."""
        buses, branches, units = self.buses, self.branches, self.units
        digest = hashlib.sha256(" ".join(branches.kind + units.kind).encode())
        for discrete_column in (
            *(buses.id, buses.protected, units.id, units.bus),
            *(branches.id, branches.from_bus, branches.to_bus, branches.in_service),
        ):
            digest.update(discrete_column.astype("<i8").tobytes())
        for float_column in (
            *(buses.load_mw, buses.firm_mw, units.output_mw, units.nameplate_mw),
            *(branches.susceptance_mw, branches.shift_rad, branches.rating_mw),
        ):
            # Hash in single precision, so that rounding differences between machines do not change the result.
            with np.errstate(over="ignore"):
                digest.update((float_column.round(9) + 0.0).astype("<f4").tobytes())
        return digest.hexdigest()[:16]

    def compute_max_output_mw(
        self,
        demand: float,
        reserve: float = DEFAULT_RESERVE_FRACTION,
        slack_reserve: float = DEFAULT_SLACK_RESERVE_FRACTION,
    ) -> FloatArray:
        """Compute the maximum output of each unit.

        Args:
            demand: The factor that scales the base-case outputs, where 1.0 is nominal demand.
            reserve: A generator's headroom as a fraction of its scaled output, limited by its nameplate capacity.
            slack_reserve: The slack unit's headroom as a fraction of its scaled output.

        Returns:
            The maximum outputs in MW, in the order of `units`. Each is at least the unit's scaled output.
        """
        output = self.units.output_mw * demand
        ceiling = np.minimum(self.units.nameplate_mw, output * (1 + reserve * self.is_gen))
        ceiling[self.slack] = output[self.slack] * (1 + slack_reserve)
        return np.maximum(ceiling, output)

    def __repr__(self) -> str:
        return f"<Grid {self.name!r}: {len(self.buses)} buses, {len(self.branches)} branches>"

    __str__ = __repr__

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @cached_property
    def _bus_indices(self) -> dict[int, int]:
        return _map_ids_to_indices(self.buses, np.ones(len(self.buses), dtype=bool))

    @cached_property
    def _line_indices(self) -> dict[int, int]:
        return _map_ids_to_indices(self.branches, self.is_line)

    @cached_property
    def _gen_indices(self) -> dict[int, int]:
        return _map_ids_to_indices(self.units, self.is_gen)

    def _get_index(self, noun: str, indices: dict[int, int], element_id: int) -> int:
        if element_id in indices:
            return indices[element_id]
        id_range = f"ids run from {min(indices)} to {max(indices)}" if indices else "it has none"
        raise InputError(f"There is no {noun} {element_id} in {self.name} ({id_range}).")


def _make_kind_mask(kinds: tuple[str, ...], kind: str) -> BoolArray:
    mask = np.array([element_kind == kind for element_kind in kinds], dtype=bool)
    mask.flags.writeable = False
    return mask


def _map_ids_to_indices(table: ElementTable, mask: BoolArray) -> dict[int, int]:
    return dict(zip(table.id[mask].tolist(), np.flatnonzero(mask).tolist(), strict=True))
