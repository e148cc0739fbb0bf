"""Long or ragged work, cut into batches of bounded size."""

from collections.abc import Iterator

import numpy as np

from SRDSLib.core.surface import Array

# Small enough that a batch's temporary arrays stay in the processor's cache.
BATCH = 16_384


def batches(count: int, size: int = BATCH // 2) -> Iterator[slice]:
    """Slices that cover range(count)."""
    return (slice(start, start + size) for start in range(0, count, size))


def ranges(starts: Array, counts: Array) -> Iterator[tuple[Array, Array]]:
    """(row, value) for every value in range(start, start + count), in batches of whole rows."""
    ends = np.cumsum(counts)
    first, done = 0, 0
    while first < len(ends) and done < ends[-1]:
        last = int(np.searchsorted(ends, done + BATCH)) + 1
        sizes = counts[first:last]
        rows = np.repeat(np.arange(first, first + len(sizes)), sizes)
        shifts = starts[first:last] + sizes - ends[first:last]
        yield rows, np.arange(done, done + len(rows)) + np.repeat(shifts, sizes)
        first, done = last, done + len(rows)
