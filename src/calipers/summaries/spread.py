"""How far the true values lie from the best constant, under each way of measuring distance."""

from dataclasses import dataclass
from math import inf, nan
from typing import NamedTuple

import numpy as np

from calipers.blocks import BLOCK, Array, dot, fill, map_blocks, map_threads
from calipers.summaries.ranking.quantile import quantile
from calipers.summaries.ranking.scores import Ranking

#: Up to this many values are decoded once and kept. More would not stay in the cache.
_KEPT_UP_TO = 4 * BLOCK
_PROBES = 512


@dataclass(frozen=True)
class Spread:
    median: float
    relative_median: float  #: weighted by 1 / |truth|, which minimises the relative distance
    mean_distance: float  #: from the median
    median_distance: float  #: from the median
    relative_distance: float  #: from the relative median


class _Sums(NamedTuple):
    block: slice
    least: float
    greatest: float
    closeness: float  #: the weights over the sizes
    distance: float  #: from the median
    relative: float  #: likewise


def spread_of(truths: Ranking) -> Spread:
    size, total = len(truths.keys), float(len(truths.keys)) if truths.plain else truths.negatives
    median = truths.quantiles([0.5])[0]
    kept: dict[int, tuple[Array, Array]] = {}

    def read(block: slice) -> tuple[Array, Array]:
        """The values, and their weights over their sizes."""
        if block.start in kept:
            return kept[block.start]
        values = truths.scores(block).astype(np.float64, copy=False)
        closeness = np.divide(1.0 if truths.plain else truths.weights(block), values if values[0] > 0 else abs(values))
        if size <= _KEPT_UP_TO:
            kept[block.start] = values, closeness
        return values, closeness

    def first_sums(block: slice) -> _Sums:
        values, closeness = read(block)
        gaps = _gaps(values, median)
        distance = float(gaps.sum()) if truths.plain else dot(gaps, truths.weights(block))
        relative = dot(gaps, closeness) if size > BLOCK else nan
        return _Sums(block, values[0], values[-1], closeness.sum(), distance, relative)

    def relative_sum(own: _Sums) -> float:
        # A block to one side of both centres needs no second reading, unless moving its sum would cancel digits.
        side = int(own.least >= max(median, centre)) - int(own.greatest <= min(median, centre))
        if side and own.relative / 16 <= (moved := own.relative + side * (median - centre) * own.closeness) < inf:
            return float(moved)
        values, closeness = read(own.block)
        return dot(_gaps(values, centre), closeness)

    sums = map_blocks(first_sums, size)
    reached, centre, relative = np.cumsum([0, *(own.closeness for own in sums)]), nan, nan
    if np.isfinite(reached[-1]):
        index = max(int(reached.searchsorted(reached[-1] / 2)) - 1, 0)
        values, closeness = read(sums[index].block)
        centre = float(values.take(_reaching(closeness, reached[index], reached[-1] / 2), mode="clip"))
        relative = sum(map_threads(relative_sum, sums, size)) / total
    distance = sum(own.distance for own in sums) / total
    return Spread(float(median), centre, distance, _median_distance(truths, median), relative)


def _reaching(masses: Array, before: float, wanted: float) -> int:
    """Where a running sum that starts at `before` reaches `wanted`. Plain sums, far faster, find the stretch first."""
    start = 0
    if len(masses) > 4 * _PROBES:
        reached = np.add.reduceat(masses, np.arange(0, len(masses), _PROBES)).cumsum()[:-1] + before
        if stretch := int(reached.searchsorted(wanted)):
            start, before = stretch * _PROBES, reached[stretch - 1]
        masses = masses[start : start + _PROBES]
    return start + int((masses.cumsum() + before).searchsorted(wanted))


def _gaps(values: Array, centre: float) -> Array:
    """Of values in ascending order, so that most blocks lie on one side."""
    if float(values[-1]) <= centre:
        return np.subtract(centre, values, dtype=np.float64)
    gaps: Array = np.subtract(values, centre, dtype=np.float64)
    return gaps if gaps[0] > 0 else np.abs(gaps, out=gaps)


def _median_distance(truths: Ranking, centre: float) -> float:
    size = len(truths.keys)
    if not truths.plain or size <= BLOCK:
        gaps = fill(np.empty(size), lambda block: _gaps(truths.scores(block), centre))
        return quantile(gaps, 0.5, None if truths.plain else truths.weights())
    upper = _nth_distance(truths, centre, size // 2)
    return upper if size % 2 else _nth_distance(truths, centre, size // 2 - 1) / 2 + upper / 2


def _nth_distance(truths: Ranking, centre: float, n: int) -> float:
    """Counting from 0. The n + 1 nearest values are neighbours, so this searches for the run that reaches least far."""
    low, high = 0, len(truths.keys) - 1 - n
    while True:
        step = (high - low) // _PROBES + 1
        starts = np.minimum(np.arange(low, high + step, step), high)
        ends = np.subtract(truths.scores(np.array([starts, starts + n])), centre, dtype=np.float64)
        if step == 1:
            return float(np.abs(ends).max(axis=0).min())
        too_low = int(np.count_nonzero(ends[1] < -ends[0]))
        low, high = int(starts[max(too_low - 1, 0)]), int(starts[min(too_low, len(starts) - 1)])
