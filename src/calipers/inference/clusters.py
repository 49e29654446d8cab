"""How much clusters widen each interval, from the second pass's sums."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from calipers.blocks import Array, dot
from calipers.inference.differentiated import OBSERVED, Differentiated
from calipers.inference.intervals import Precision, Tail, tail_df
from calipers.inference.second_pass import GroupPlan, Sums, Track
from calipers.inference.statistic import Statistic
from calipers.summaries.confusion import TN


class Dependence:
    """How the rows of one group hang together: in clusters, and across models."""

    def __init__(self, level: float, plan: GroupPlan | None = None, sums: Sums | None = None) -> None:
        self.independent = Precision(level)
        self.sums = sums
        self.clusters = None if sums is None or sums.clusters is None else len(sums.clusters)
        self._pairs: Mapping[tuple[Track, Track], float] = {}
        self._columns: Mapping[Track, Array] = {}
        #: The inflation if the rows of a cluster were all alike, for where the rows show no variation at all.
        self.worst_inflation = 1.0
        if plan and sums and sums.pairs is not None:
            self._pairs = dict(zip(plan.pairs, sums.pairs.tolist(), strict=True))
        if plan and sums and sums.influence is not None:
            self._weights, squares, *columns = sums.influence
            self._columns = dict(zip(plan.tracks, columns, strict=True))
            self.worst_inflation = float((self._weights**2).sum() / squares.sum())

    def precision(self, track: Track, statistic: Statistic) -> Precision:
        if self.clusters is None or track not in self._columns:
            return self.independent
        sums = self._columns[track]
        variance, df = self._variance(sums)
        squares = sums * sums
        tail = Tail.of(float(squares.sum()), dot(squares, sums), dot(squares, squares), len(sums))
        return self._widened(np.float64(variance), df, statistic.variance, float)._replace(tail=tail)

    def _widened(self, variance: Any, df: Any, independent: Any, convert: Callable[[Any], Any]) -> Precision:
        # Chance can make clusters look better than independent rows; an interval does not count on that.
        inflation = np.where(independent > 1e-30, np.maximum(variance / independent, 1), self.worst_inflation)
        return Precision(self.independent.level, convert(inflation), convert(df))

    def _variance(self, sums: Array) -> tuple[float, float]:
        squares = sums * sums
        variance, df = _corrected(squares.sum(), dot(squares, squares), len(sums))
        return float(variance), float(df)

    def of_difference(self, reference: Track, challenger: Track, df: float) -> tuple[float, float]:
        """The variance of a difference between models, and its degrees of freedom."""
        if self.clusters is not None:
            return self._variance(self._columns[challenger] - self._columns[reference])
        return self._pairs[reference, challenger] * (1 + 1 / df if 0 < df < math.inf else 1), df

    def of_each_class(self, model: str, each: Differentiated) -> Precision:
        """Inflations and degrees of freedom as arrays of metrics x classes."""
        if self.sums is None or self.sums.clusters is None:
            return self.independent
        hashes, classes, counts = self.sums.class_counts[model]
        weights, size = self._weights[self.sums.clusters.searchsorted(hashes)], each.value.shape[1]
        # A cluster in which a class neither occurs nor is predicted holds only its true negatives.
        absent = [np.maximum((self._weights**p).sum() - np.bincount(classes, weights**p, size), 0) for p in (2, 4)]
        second, fourth = np.empty((2, *each.value.shape))
        for index, gradient in enumerate(each.gradients[:, :, OBSERVED]):
            own = (gradient[:TN] - gradient[TN]).T.take(classes, axis=0)
            squares = (np.einsum("pc,pc->p", own, counts) + gradient[TN].take(classes) * weights) ** 2
            second[index] = np.bincount(classes, squares, size) + gradient[TN] ** 2 * absent[0]
            fourth[index] = np.bincount(classes, squares * squares, size) + gradient[TN] ** 4 * absent[1]
        return self._widened(*_corrected(second, fourth, len(self._weights)), each.variances[:, OBSERVED], np.asarray)


def _corrected(second: Any, fourth: Any, clusters: int) -> tuple[Array, Array]:
    """The small-sample correction, by the number of clusters that carry the variance and not the number there are."""
    df = np.maximum(tail_df(second, fourth, clusters), 1.0)
    return second * (df + 1) / df, df * (clusters > 1)
