"""The validated arguments of a contingency screening, and the counts that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import comb
from numbers import Integral, Real

import numpy as np

from gridcore._utils.arrays import IntArray
from gridcore._utils.limits import MAX_DEMAND
from gridcore.errors import InputError
from gridcore.grid.model import Grid
from gridcore.simulation.rules import Rules
from gridcore.simulation.state import GridState
from gridcore.studies.contingency.chunks import Chunk, SampledChunk, enumerate_chunks, sample_chunks
from gridcore.studies.contingency.worker import ScreeningWorker, get_contingency_branch_indices

MAX_DEPTH = 30
MAX_CONTINGENCIES = 10**15
MAX_SEED = 2**53
MAX_TOP = 10_000
DEFAULT_TOP = 20
MIN_SAMPLE_SIZE = 100
SWEEP_DEMANDS = (0.8, 0.85, 0.9, 0.95, 1.0, 1.05, 1.1, 1.15, 1.2)
# Above this many contingencies times branches, a demand sweep samples its other demands.
MAX_SWEEP_WORK = 3_000_000
# If the base case has an overload, every contingency cascades. Each then takes about `OVERLOAD_WORK_FACTOR` times
# as long, and the outcomes vary so little that a demand sweep needs only `OVERLOAD_SAMPLE_SIZE` of them.
OVERLOAD_WORK_FACTOR = 20
OVERLOAD_SAMPLE_SIZE = 500


@dataclass(frozen=True)
class ScreeningRequest:
    """The arguments of a screening, as `screen` documents them. An invalid one raises `InputError`."""

    grid: Grid
    depth: int
    demand: float = 1.0
    rules: Rules = field(default_factory=Rules)
    sample: int | None = None
    seed: int = 0
    top: int = DEFAULT_TOP
    including: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        # NumPy scalars, as from a parameter sweep, overflow in the counts and are not JSON-serializable.
        for name in ("depth", "demand", "sample", "seed", "top", "including"):
            if isinstance(value := getattr(self, name), np.generic | tuple):
                object.__setattr__(self, name, _convert_numpy_scalars(value))
        if not self.line_count:
            raise InputError(f"{self.grid.name} has no line in service, so there is no contingency.")
        _validate_integer("depth", self.depth, 1, min(self.line_count, MAX_DEPTH))
        if self.depth < (min_depth := len(self._included_indices) + 1):
            raise InputError(
                f"Included lines count toward depth, so it must be at least {min_depth}, not {self.depth}."
            )
        _validate_integer("seed", self.seed, 0, MAX_SEED)
        _validate_integer("top", self.top, 0, MAX_TOP)
        if self.sample is not None:
            _validate_integer("sample", self.sample, 1, MAX_CONTINGENCIES)
        if not (isinstance(self.demand, Real) and 0 < self.demand <= MAX_DEMAND):
            raise InputError(
                f"demand must be over 0 and at most {MAX_DEMAND:g}, not {self.demand!r}. "
                "It multiplies the grid's load, so 1.05 is 5% more."
            )
        if self.count > MAX_CONTINGENCIES:
            raise InputError(
                f"{self.grid.name} has {self.total:,} contingencies at depth {self.depth}, and the limit is "
                f"{MAX_CONTINGENCIES:,}. Ask for a sample of them."
            )

    @cached_property
    def line_count(self) -> int:
        """The number of lines in service."""
        return len(get_contingency_branch_indices(self.grid))

    @property
    def total(self) -> int:
        """The number of contingencies that exist."""
        return comb(*self._combination_shape)

    @property
    def count(self) -> int:
        """The number of contingencies to simulate: `sample`, capped at `total`."""
        return self.total if self.sample is None else min(int(self.sample), self.total)

    @property
    def sampled(self) -> bool:
        """Whether the contingencies are sampled rather than enumerated."""
        return self.count < self.total

    @cached_property
    def worker(self) -> ScreeningWorker:
        return ScreeningWorker(self._base_state, self._included_indices, self.depth, self.top)

    @property
    def work(self) -> int:
        """Contingencies times branches: a proxy for the duration that needs no timing."""
        return self.count * self._contingency_work

    @cached_property
    def overloaded_at_rest(self) -> int:
        """The number of lines that are overloaded in the base case, before any fault."""
        return len(self._base_state.overloads)

    @property
    def peak_loading_pct(self) -> float:
        """The highest line loading in the base case, in percent of the rating."""
        return float(self._base_state.loading_pct[self.grid.is_line].max())

    def iterate_chunks(self, core_count: int = 1) -> Iterator[Chunk]:
        if self.sampled:
            return sample_chunks(self.count, self.seed, self._contingency_work, core_count)
        return enumerate_chunks(*self._combination_shape, len(self.grid.branches), self._contingency_work, core_count)

    def load_kernel(self) -> None:
        """Load or compile the kernel, so that later timings exclude it."""
        self.worker.simulate_chunk(SampledChunk(0, range(1)))

    def make_demand_sweep(self) -> list[ScreeningRequest]:
        """Return this request and one for each other of `SWEEP_DEMANDS`, sampled if slow, by ascending demand."""
        sample_size, branch_count = self.count, len(self.grid.branches)
        if sample_size * branch_count > MAX_SWEEP_WORK:
            sample_size = min(max(round(MAX_SWEEP_WORK // 3 // branch_count, -2), MIN_SAMPLE_SIZE), sample_size)

        def make_request(demand: float) -> ScreeningRequest:
            request = replace(self, demand=demand, sample=None if sample_size == self.total else sample_size)
            if request.overloaded_at_rest and sample_size > OVERLOAD_SAMPLE_SIZE:
                return replace(request, sample=OVERLOAD_SAMPLE_SIZE)
            return request

        demands = sorted({*SWEEP_DEMANDS, self.demand})
        return [self if demand == self.demand else make_request(demand) for demand in demands]

    @cached_property
    def _base_state(self) -> GridState:
        return GridState(self.grid, self.rules, float(self.demand))

    @cached_property
    def _included_indices(self) -> IntArray:
        ids_by_index = {self.grid.line_position(line): line for line in self.including}
        for index, line in ids_by_index.items():
            if not self.grid.branches.in_service[index]:
                raise InputError(f"Line {line} of {self.grid.name} is already out of service.")
        return np.array(list(ids_by_index), dtype=np.int64)

    @property
    def _contingency_work(self) -> int:
        return len(self.grid.branches) * (OVERLOAD_WORK_FACTOR if self.overloaded_at_rest else 1)

    @property
    def _combination_shape(self) -> tuple[int, int]:
        """The number of candidate lines, and the number that each contingency selects from them."""
        return self.line_count - len(self._included_indices), self.depth - len(self._included_indices)


def _convert_numpy_scalars(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_convert_numpy_scalars, value))
    return value.item() if isinstance(value, np.generic) else value


def _validate_integer(name: str, value: object, minimum: int, maximum: int) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and minimum <= int(value) <= maximum):
        raise InputError(f"{name} must be an integer from {minimum} to {maximum:,}, not {value!r}.")
