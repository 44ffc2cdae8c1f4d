"""Partitioning contingencies into chunks, each of which is a few integers until a worker expands it.

In this module, a line is identified by its index among the candidate lines, not by its branch index.
"""

from collections.abc import Iterator
from math import comb
from typing import NamedTuple

import numpy as np

from gridcore._utils.arrays import IntArray

# The default chunk size, in the units of `ScreeningRequest.work`. It takes tens of milliseconds.
CHUNK_WORK = 4_000_000
# Chunks are larger by up to this factor in a long screening, to limit the scheduler's load, and smaller by up to
# this factor in a short one, to use every core.
MAX_CHUNK_SCALE = 8
# The PTDF entries of one block of last lines, which fit the CPU cache. At `MIN_BLOCK_LINES`, they grow only
# linearly with the branch count.
BLOCK_PTDF_ENTRIES = 500_000
MIN_BLOCK_LINES = 32


class EnumeratedChunk(NamedTuple):
    """Every contingency whose last line is in `last_lines` and whose prefix has a rank in `ranks`."""

    last_lines: range
    ranks: range

    def build_contingencies(self, line_count: int, depth: int) -> IntArray:
        """Return a row of `depth` line indices for each contingency. Rows with the same prefix are adjacent."""
        prefixes = _unrank_combinations(self.ranks, self.last_lines.stop, depth - 1)
        last_lines = np.arange(self.last_lines.start, self.last_lines.stop)
        prefix_indices, last_indices = np.nonzero(prefixes.max(axis=1, initial=-1)[:, None] < last_lines)
        return np.column_stack([prefixes[prefix_indices], last_lines[last_indices]])


class SampledChunk(NamedTuple):
    """The elements at `indices` of an infinite, seeded stream of independent, uniformly random contingencies."""

    seed: int
    indices: range

    @property
    def last_lines(self) -> range:
        """An empty range: sampled contingencies rarely share a prefix, so no PTDF is cached."""
        return range(0)

    def build_contingencies(self, line_count: int, depth: int) -> IntArray:
        """Return a row of `depth` distinct line indices below `line_count` for each contingency."""
        stream = np.random.PCG64(self.seed).advance(self.indices.start * depth)
        uniform = np.random.Generator(stream).random((len(self.indices), depth))
        contingencies = np.empty(uniform.shape, dtype=np.int64)
        # Floyd's algorithm consumes exactly `depth` random numbers per row, so the stream is seekable.
        for column, max_line in enumerate(range(line_count - depth, line_count)):
            candidates = (uniform[:, column] * (max_line + 1)).astype(np.int64)
            is_duplicate = (contingencies[:, :column] == candidates[:, None]).any(axis=1)
            contingencies[:, column] = np.where(is_duplicate, max_line, candidates)
        return contingencies


Chunk = EnumeratedChunk | SampledChunk


def enumerate_chunks(
    line_count: int, depth: int, branch_count: int, contingency_work: int, core_count: int
) -> Iterator[EnumeratedChunk]:
    """Yield chunks that cover each combination of `depth` out of `line_count` lines exactly once."""
    chunk_size = _choose_chunk_size(comb(line_count, depth), CHUNK_WORK // contingency_work, core_count)
    block_size = max(BLOCK_PTDF_ENTRIES // branch_count, MIN_BLOCK_LINES)
    for block_start in range(depth - 1, line_count, block_size):
        last_lines = range(block_start, min(block_start + block_size, line_count))
        for ranks in _split_range(comb(last_lines[-1], depth - 1), chunk_size // len(last_lines)):
            yield EnumeratedChunk(last_lines, ranks)


def sample_chunks(count: int, seed: int, contingency_work: int, core_count: int) -> Iterator[SampledChunk]:
    """Return chunks that cover the first `count` contingencies of the stream for `seed`."""
    # A sampled contingency needs a full solve, which costs several times as much as an LODF update.
    chunk_size = _choose_chunk_size(count, CHUNK_WORK // contingency_work // 4, core_count)
    return (SampledChunk(seed, indices) for indices in _split_range(count, chunk_size))


def _choose_chunk_size(count: int, default_size: int, core_count: int) -> int:
    if core_count > 1 and count < default_size * core_count:
        return max(count // core_count, default_size // MAX_CHUNK_SCALE)
    return min(max(count // 1000, default_size), MAX_CHUNK_SCALE * default_size)


def _split_range(count: int, size: int) -> Iterator[range]:
    size = max(size, 1)
    return (range(start, min(start + size, count)) for start in range(0, count, size))


def _unrank_combinations(ranks: range, line_count: int, depth: int) -> IntArray:
    """Return the combinations with these colexicographic `ranks`, each as a row of ascending line indices."""
    # binomials[k][n] is C(n, k).
    binomials = [np.ones(line_count, dtype=np.int64)]
    for _ in range(depth):
        binomials.append(binomials[-1].cumsum() - binomials[-1])
    remainders = np.arange(ranks.start, ranks.stop)
    rows = np.empty((len(remainders), depth), dtype=np.int64)
    for k in range(depth, 0, -1):
        rows[:, k - 1] = indices = np.searchsorted(binomials[k], remainders, side="right") - 1
        remainders -= binomials[k][indices]
    return rows
