"""The variance estimator for out-of-fold predictions, whose metrics are means over folds.

Nadeau and Bengio (2003) write the variance of the mean of J scores as their covariance plus a J-th of their variance.
They estimate both from the J scores alone. Here the rows' influence values give the part that comes from sampling the
held-out rows, which has many degrees of freedom, and the scores give only the rest: the chance in training.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from calipers.blocks import Array
from calipers.formulas import Description, Metric
from calipers.formulas.kinds import RankingMetric
from calipers.inference.corrected_t import correction
from calipers.inference.intervals import IntervalSettings, two_sided_p
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.retuning import TuningNoise
from calipers.inference.statistic import ROUNDING, Statistic
from calipers.inference.variance import Pair, Track, Variance, VarianceEstimator
from calipers.results.classes import EstimateColumn
from calipers.results.estimates import Difference, Estimate
from calipers.results.folds import Folds

#: Repeats reuse the rows, so past this many they no longer narrow the rows' part. See "Folds" in docs/methods.md.
USEFUL_REPEATS = 3
#: Degrees of freedom that are as good as infinite. Finite ones make an estimate's method name the correction.
_MANY = 1e9
# A fit that lacks a positive row scores lower, so under leave-one-out a constant has a ROC AUC of 0.
_BELOW_CHANCE = "no interval, since pooling the folds can itself rank a weak model below chance"


class FoldScores(NamedTuple):
    """One statistic over the folds."""

    value: float
    baseline: float
    #: Each fold's value. Where the folds were pooled, jackknife pseudo-values (Tukey 1958), which vary as much.
    scores: Array
    pooled: bool = False


@dataclass(frozen=True, eq=False)
class Scored:
    """What the folds of every repeat show."""

    scores: Mapping[Track, FoldScores]
    distinct: Array  #: which scores count, since a repeat that copies another adds nothing
    splits: int  #: how many training sets there were, less such copies
    test_share: float  #: a fold's rows over those of the fold and its training set
    #: The sampling variance of one fold's value, and of one of the `scores`, over that of all the rows.
    fold_ratio: float
    score_ratio: float
    rows: int  #: how many "all the rows" are
    reports: Mapping[str, Folds] = field(default_factory=dict)  #: what each model's report says of its folds
    tuned: Mapping[str, Collection[str]] = field(default_factory=dict)  #: the metrics at each fold's own threshold

    def for_rows(self, rows: int) -> "Scored":
        """The same, where all the rows are another number: overlapping test sets hold some rows several times."""
        scale = rows / self.rows
        return replace(self, fold_ratio=self.fold_ratio * scale, score_ratio=self.score_ratio * scale, rows=rows)

    def design_effect(self, paired: bool, one_repeat: bool) -> float:
        """The rows' part of the variance, over what it would be for one fitted model on all the rows."""
        splits = min(self.splits, self.fold_ratio if one_repeat else USEFUL_REPEATS / self.test_share)
        # Much of what a training set does to one algorithm it does to the other too, and a difference is spared that.
        overlap = self.test_share if paired else self.test_share / (1 - self.test_share)
        return max(self.fold_ratio * correction(splits, overlap), 1.0)

    def training_variance(self, scores: Array, rows_variance: float) -> float:
        """How much more the scores vary than their held-out rows explain, as a variance of their mean."""
        scores = scores[self.distinct]
        if len(scores) < 2 or not np.isfinite(scores).all() or scores.std() <= ROUNDING * abs(scores.mean()):
            return 0.0
        return max(float(scores.var(ddof=1)) - self.score_ratio * rows_variance, 0.0) / len(scores)


@dataclass(frozen=True, eq=False)
class Folded(VarianceEstimator):
    """`rows` is the estimator of the rows of one repeat, were they the test set of one fitted model."""

    rows: VarianceEstimator
    folds: Scored
    whole: bool  #: whether these are all the rows. A slice's folds are small, so they are pooled.
    allowance = "corrected for folds"
    over_folds = True

    def _scores(self, track: Track) -> FoldScores | None:
        return self.folds.scores.get(track) if self.whole else None

    def _widened(self, tracks: Sequence[Track], rows: Variance) -> Variance:
        """From the variance that the rows alone give one statistic, or the difference of two."""
        sampling = rows.value * self.folds.design_effect(len(tracks) > 1, not self.whole)
        found = [own.scores for track in tracks if (own := self.folds.scores.get(track))]
        training = 0.0
        if len(found) == len(tracks) == 2:
            training = self.folds.training_variance(found[1] - found[0], rows.value if self.whole else 0.0)
            if not self.whole:  # a fit's luck is in its slices too, and half of `sampling` already stands for it
                training = max(training - sampling / 2, 0.0)
        elif found and self.whole and len(tracks) == 1:
            training = self.folds.training_variance(found[0], rows.value)
        total = sampling + training
        if not (rows.df and training > 0):
            return Variance(total, min(rows.df, _MANY))
        spread = (sampling / total) ** 2 / rows.df + (training / total) ** 2 / (self.folds.distinct.sum() - 1)
        return Variance(total, min(1 / spread, _MANY) if spread else _MANY)  # Satterthwaite (1946)

    def of_statistic(self, track: Track, statistic: Statistic) -> Variance:
        settings = self.settings(track, statistic)
        return Variance(statistic.variance * settings.design_effect, settings.df)

    def of_difference(self, pair: Pair, statistics: Sequence[Statistic]) -> Variance:
        return self._widened(pair, self.rows.of_difference(pair, statistics))

    def settings(self, track: Track, statistic: Statistic) -> IntervalSettings:
        own = self.rows.settings(track, statistic)
        rows = Variance(statistic.variance * own.design_effect, own.df)
        if statistic.varies:
            variance, df = self._widened([track], rows)
            effect = variance / statistic.variance
        else:
            effect, df = own.design_effect * self.folds.design_effect(False, not self.whole), min(own.df, _MANY)
        return own._replace(design_effect=effect, df=float(df), allowance=self.allowance)

    def corrected(self, track: Track, statistic: Statistic) -> Statistic:
        if (found := self._scores(track)) is None:
            return statistic
        if math.isfinite(found.value - statistic.value):
            return replace(statistic.moved_to(found.value), baseline=found.baseline)
        if found.value == statistic.value or math.isnan(found.value):
            return statistic
        return Statistic(found.value, found.baseline, reason="no interval, since it is not finite in every repeat")

    def estimate(self, metric: Metric, track: Track, statistic: Statistic) -> Estimate:
        found = self._scores(track)
        if found and found.pooled and isinstance(metric, RankingMetric) and found.value < found.baseline:
            return Estimate(found.value, baseline=found.baseline, reason=_BELOW_CHANCE)
        if statistic.influence:
            return super().estimate(metric, track, statistic)
        # An interval from a bootstrap or from order statistics takes no design effect, so it is stretched.
        own = self.corrected(track, statistic).estimate(metric, self.rows.settings(track, statistic))
        if not own.high >= own.low:
            return own
        low, high = self._stretched([track], own.value, own)
        low, high = max(low, metric.range[0]), min(high, metric.range[1])
        return replace(own, low=low, high=high, method=f"{own.method}, {self.allowance}")

    def _stretched(self, tracks: Sequence[Track], value: float, own: Estimate | Difference) -> tuple[float, float]:
        normal = IntervalSettings(self.level).quantile()
        rows = ((own.high - own.low) / 2 / normal) ** 2
        if not math.isfinite(rows):
            return own.low + value - own.value, own.high + value - own.value
        variance, df = self._widened(tracks, Variance(rows, math.inf))
        reach = IntervalSettings(self.level, df=float(df)).quantile() * math.sqrt(variance)
        below = (own.value - own.low) / (own.high - own.low) if rows else 0.5
        return value - 2 * below * reach, value + 2 * (1 - below) * reach

    def resampled(self, tracks: Sequence[Track], gap: Difference) -> Difference:
        found = [own.value for track in tracks if (own := self._scores(track))]
        value = gap.value if len(found) < len(tracks) else found[0] if len(found) == 1 else found[1] - found[0]
        if not gap.high >= gap.low:
            return replace(gap, value=value)
        low, high = self._stretched(tracks, value, gap)
        # The p-value is read from the interval's side that faces zero (Altman and Bland 2011).
        reach, normal = value - low if value > 0 else high - value, IntervalSettings(self.level).quantile()
        p = 1.0 if not value else two_sided_p(normal * value / reach, math.inf) if reach > 0 else gap.p
        return Difference(value, low, high, p, method=f"{gap.method}, {self.allowance}")

    def difference(
        self,
        metric: Metric,
        pair: Pair,
        statistics: tuple[Statistic, Statistic],
        estimates: tuple[Estimate, Estimate],
        tuning: TuningNoise | None = None,
    ) -> Difference:
        if any(estimate.reason == _BELOW_CHANCE for estimate in estimates):
            return Difference(estimates[1].value - estimates[0].value, reason=_BELOW_CHANCE)
        gap = super().difference(metric, pair, statistics, estimates, tuning)
        return self.resampled(pair, gap) if all(statistic.own_tests for statistic in statistics) else gap

    def of_each_class(self, model: str, own: ModelStatistics) -> dict[str, EstimateColumn]:
        """Of the pooled counts of one repeat, which the table shows beside them."""
        stretch = math.sqrt(self.folds.design_effect(False, True))

        def widened(column: EstimateColumn, metric: Description) -> EstimateColumn:
            low, high = (
                np.clip(column.value + (end - column.value) * stretch, *metric.range)
                for end in (column.low, column.high)
            )
            return replace(column, low=low, high=high, method=column.method and f"{column.method}, {self.allowance}")

        return {name: widened(each, own.metrics[name]) for name, each in self.rows.of_each_class(model, own).items()}

    @property
    def clusters(self) -> int | None:
        return self.rows.clusters

    def effective_clusters(self, model: str, own: ModelStatistics) -> Array | None:
        return self.rows.effective_clusters(model, own)
