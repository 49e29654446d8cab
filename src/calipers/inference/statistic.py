"""A metric on some rows, with what its interval and its paired tests need."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from calipers.blocks import Array, dot
from calipers.formulas import Description
from calipers.inference.intervals import Interval, IntervalSettings
from calipers.results.estimates import ONE_CLUSTER, Difference, Estimate
from calipers.summaries.row_block import RowBlock

#: How far a unit of weight on each row moves a value. Engines send these to workers, so they hold no ranking.
Influence = Callable[[RowBlock], Array]
#: The standard error that rounding alone can give to a value near 1.
ROUNDING = 1e-14


class OwnTests(Protocol):
    """The paired tests of a statistic that has no influence function."""

    def minus(self, old: Any) -> Difference:
        """This model less another, whose tests of the same metric are given."""

    def gain(self) -> Difference:
        """This model less the best constant."""


@dataclass(slots=True)
class Statistic:
    value: float
    baseline: float = math.nan
    variance: float = 0.0  #: with independent rows: the sum of the squared, weighted influence values
    interval: Callable[[IntervalSettings], Interval] | None = None
    influence: Influence | None = None
    method: str | None = None
    reason: str | None = None
    bound: float = 0.0
    df: float = math.inf  #: of a paired test with independent rows
    #: For a proportion of unweighted rows that are chosen by the truth alone, their number.
    trials: float | None = None
    #: The squared effect of changing one predicted label, below which no difference's variance is believed.
    variance_floor: float = 0.0
    #: The most degrees of freedom of a paired test, where the influence values already allow for the sample's size.
    paired_df: float = math.inf
    #: What a difference's variance is multiplied by, to allow for the rows' leverage.
    paired_factor: float = 1.0
    #: What a difference's variance gains from this model that influence values cannot show.
    hidden_variance: float = 0.0
    #: What may have to be added to the value to make it unbiased: a row for each open question, such as how the rows
    #: were drawn, and a column for each answer to it. A difference subtracts them answer by answer.
    corrections: Array | None = None
    #: Whether it is a mean in which each class counts the same, so that a cluster's leverage is its share of its class.
    by_class: bool = False
    #: Whether it is the square root of a mean, so that its variance falls as the mean grows.
    is_root: bool = False
    #: Of a ranking or calibration metric: its baseline's derivative by the share of positives.
    baseline_slope: float = 0.0
    #: It has no interval where a class lies in fewer clusters than this.
    fewest_clusters: int = 0
    own_tests: OwnTests | None = None
    note: str | None = None  #: for the report's notes
    #: Whether it has the data's own units, in which no variance is small but beside the value.
    in_units: bool = False

    def is_noise(self, variance: float) -> bool:
        """Whether rounding errors alone could give this variance. Those of weights seldom cancel exactly."""
        return math.sqrt(max(variance, 0.0)) <= ROUNDING * max(abs(self.value), not self.in_units)

    @property
    def varies(self) -> bool:
        """Whether some row moves it, which none does for a perfect model's AUC."""
        return self.variance > 0 and not self.is_noise(self.variance)

    def estimate(self, metric: Description, settings: IntervalSettings) -> Estimate:
        value, bound, baseline = self.value, self.bound, float(self.baseline)
        if self.interval is None or math.isnan(value):
            return Estimate(value, baseline=baseline, reason=self.reason, bound=bound)
        if not settings.df:
            return Estimate(value, baseline=baseline, reason=settings.withheld or ONE_CLUSTER, bound=bound)
        (low, high), (least, most) = self.interval(settings), metric.range
        low, high = low - bound, high + bound
        if not least <= low <= value <= high <= most:
            low, high = max(min(low, value), least), min(max(high, value), most)
        method = self.method if settings.df == math.inf else f"{self.method}, {settings.allowance}"
        return Estimate(value, float(low), float(high), baseline, method, None, bound)

    def moved_to(self, value: float) -> "Statistic":
        """With a better estimate of the same quantity, which takes the interval along."""
        interval, shift = self.interval, value - self.value

        def moved(settings: IntervalSettings) -> Interval:
            assert interval is not None
            low, high = interval(settings)
            return low + shift, high + shift

        return replace(self, value=value, interval=interval and moved, trials=None)


def correction_range(corrections: Array) -> Array:
    """The least and the most that `Statistic.corrections` add up to, along a new first axis."""
    return np.array([corrections.min(axis=-1).sum(axis=-1), corrections.max(axis=-1).sum(axis=-1)])


def undefined(reason: str | None, baseline: float = math.nan) -> Statistic:
    return Statistic(math.nan, baseline, reason=reason)


def squared_weights(block: RowBlock) -> Array:
    rows = block.rows
    counts = np.ones(len(rows)) if rows.count is None else rows.count.astype(np.float64)
    return counts if rows.weight is None else counts * rows.weight**2


def dependence(together: float, apart: float, parts: int) -> float:
    """The variance of a sum over the sum of its parts' variances, from both as the sampled rows show them."""
    # The ceiling is Cauchy and Schwarz's. The floor is a guard, lest a sample's chance cancellation leave no variance.
    return min(max(together / apart, 0.1), parts) if apart > 0 else 1.0


def average(parts: Sequence[Statistic], shares: Array, sample: RowBlock) -> Statistic:
    """A weighted mean of statistics of the same rows, without its interval. `shares` sum to 1."""
    terms = [(share, part.influence) for share, part in zip(shares.tolist(), parts, strict=True) if part.influence]
    value, baseline, bound = (
        float(shares @ [getattr(part, name) for part in parts]) for name in ("value", "baseline", "bound")
    )
    mean = Statistic(value, baseline, method=parts[0].method, reason=parts[0].reason, bound=bound, df=parts[0].df)
    mean.is_root, mean.paired_factor = parts[0].is_root, max(part.paired_factor for part in parts)
    mean.in_units = parts[0].in_units
    if len(terms) == len(parts):
        squares, summed, apart = squared_weights(sample), np.zeros(len(sample.rows)), 0.0
        for share, influence in terms:
            influences = share * influence(sample)
            summed += influences
            apart += dot(influences * influences, squares)
        factor = dependence(dot(summed * summed, squares), apart, len(parts))
        mean.variance = float(shares**2 @ [part.variance for part in parts]) * factor
        mean.influence = partial(_combined, terms)
    return mean


def _combined(terms: Sequence[tuple[float, Influence]], block: RowBlock) -> Array:
    return sum((share * influence(block) for share, influence in terms), np.zeros(len(block.rows)))
