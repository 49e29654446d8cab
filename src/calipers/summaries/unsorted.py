"""Values of which a report reads only a few order statistics, found by selection and not by a sort."""

from collections.abc import Sequence
from math import ceil, inf, sqrt

import numpy as np

from calipers.blocks import Array, cached, map_blocks
from calipers.summaries.ranking.scores import Ranking

#: Fewer values are sorted in about the time of a selection.
SELECTED_FROM = 20_000


class Unsorted:
    """Stands in for the exact `Ranking` of finite float64 values, each one row of weight 1. It keeps the array."""

    dropped_bits = 0

    def __init__(self, values: Array) -> None:
        self.values, self.size = values, len(values)
        self._windows: list[tuple[int, Array]] = []

    @cached
    def _sample(self) -> Array:
        return np.sort(self.values[:: round(self.size ** (1 / 3)) | 1])

    def quantiles(self, shares: Sequence[float]) -> Array:
        """As `Ranking.quantiles`. It is quick for shares that lie close together."""
        places = np.clip([(ceil(self.size * s) - 1, int(self.size * s)) for s in shares], 0, self.size - 1)
        first, ordered = self.window(int(places.min()), int(places.max()))
        halves: Array = ordered.take(places - first) / 2
        return halves[:, 0] + halves[:, 1]

    def count_from(self, least: float) -> int:
        return int(sum(map_blocks(lambda block: np.count_nonzero(self.values[block] >= least), self.size)))

    def window(self, first: int, last: int) -> tuple[int, Array]:
        """A stretch of the sorted values that splits no tie and covers these ranks, after the rank that it starts at.

        A sample brackets the ranks (Floyd and Rivest 1975). Where the sample misleads, everything is sorted.
        """
        for start, ordered in self._windows:
            if start <= first and last < start + len(ordered):
                return start, ordered
        start, ordered = self._between(self._bound(first, -1), self._bound(last + 1, 1))
        if not (start <= first and last < start + len(ordered)):
            start, ordered = 0, np.sort(self.values)
        self._windows.append((start, ordered))
        return start, ordered

    def _bound(self, rank: int, side: int) -> float:
        """The sample's value four standard errors to one side of a rank."""
        size, share = len(self._sample), rank / self.size
        place = round(size * share + side * (4 * sqrt(size * share * (1 - share)) + 4))
        return float(self._sample[place]) if 0 <= place < size else side * inf

    def _between(self, low: float, high: float) -> tuple[int, Array]:
        def split(block: slice) -> tuple[int, Array]:
            part = self.values[block]
            inside = part >= low
            below = len(part) - int(np.count_nonzero(inside))
            inside &= part <= high
            return below, part.compress(inside)

        below, kept = zip(*map_blocks(split, self.size), strict=True)
        ordered = np.concatenate(kept)
        ordered.sort()
        return sum(below), ordered


def ranked(values: Ranking | Unsorted) -> Ranking:
    return Ranking.build(values.values) if isinstance(values, Unsorted) else values


def upper_end(values: Ranking | Unsorted, rows: int) -> Ranking:
    """A ranking that holds at least the `rows` greatest values, and every value above its own least."""
    if isinstance(values, Unsorted):
        return Ranking.build(values.window(max(values.size - rows, 0), values.size - 1)[1], in_order=True)
    return values
