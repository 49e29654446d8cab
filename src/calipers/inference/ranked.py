"""Intervals of ranking metrics."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np

from calipers.blocks import Array, dot, summed
from calipers.errors import InputError
from calipers.formulas import Metric
from calipers.formulas.ranked import Area, Maximum, Proportions, Ranked, RocPoint
from calipers.inference.intervals import Interval, IntervalSettings, tail_df
from calipers.inference.perturbed import constant_baseline, ignores_weights, perturb
from calipers.inference.ranking_intervals import (
    KS_PAIRED_VARIANCE,
    ROC_PAIRED_ROWS,
    Sizes,
    of_area,
    of_maximum,
    of_proportions,
    of_roc_point,
)
from calipers.inference.statistic import Statistic, average, undefined
from calipers.summaries.ranking.bins import ScoreBins, cut
from calipers.summaries.ranking.scores import Ranking
from calipers.summaries.row_block import RowBlock


def sandwich(influence: Array, bins: ScoreBins) -> tuple[float, float]:
    """The sandwich variance, sum((weight x influence)**2), and Satterthwaite's degrees of freedom for it."""
    squares = np.square(influence).ravel()
    squares *= bins.square.ravel()
    second = summed(squares)
    return second, float(tail_df(second, bins.sum_of_squares(squares), bins.all_rows))


def wald(value: float, variance: float, df: float, settings: IntervalSettings) -> Interval:
    # The few rows that decide a value may share fewer clusters still.
    df = max(df / max(settings.design_effect, 1), min(df, 2.0))
    reach = settings.quantile(df) * math.sqrt(variance * settings.design_effect)
    return value - reach, value + reach


def computed(metric: Metric, ranking: Ranking) -> Ranked:
    """A formula may give a bare number, and may divide by the weight of a class that is absent."""
    try:
        result = metric.compute(ranking)
    except ZeroDivisionError:
        return Ranked(math.nan, reason="its formula divides by zero on these rows")
    if not isinstance(result, Ranked | Real):
        raise InputError(f"The ranking metric {metric.name} must return a number, not {type(result).__name__}.")
    result = result if isinstance(result, Ranked) else Ranked(float(result))
    if math.isfinite(result.value):
        return result
    return Ranked(math.nan, reason=result.reason or "its formula gives no finite number on these rows")


class RankedStatistic:
    """A ranking metric of one class against the rest."""

    def __init__(
        self, metric: Metric, ranking: Ranking, bins: ScoreBins, column: int, result: Ranked | None = None
    ) -> None:
        self.result = result = result or computed(metric, ranking)
        self.support = ranking.positives
        if not metric.built_in:
            metric.require_in_range(result.value, result.value)
        if result.reason:
            self.statistic = Statistic(result.value, result.baseline, reason=result.reason)
            return
        if result.cutoff:
            starts = np.union1d(bins.starts, [result.cutoff.start, result.cutoff.stop])
            if len(starts := starts[starts < len(ranking.keys)]) > len(bins.starts):
                bins = cut(ranking, starts)
        self.form = form = Area() if result.form is None and metric.range == (0, 1) else result.form
        self.statistic = statistic = Statistic(
            float(result.value), result.baseline, method=result.method, bound=float(result.bound)
        )
        statistic.baseline_slope = result.baseline_slope
        if result.influence:
            table, self.bias = result.influence(bins), form.bias(bins) if isinstance(form, Area) else 0.0
        else:

            def formula(other: Ranking) -> float:
                return computed(metric, other).value

            if math.isnan(result.baseline):
                statistic.baseline, statistic.baseline_slope = constant_baseline(formula, ranking)
            if result.value not in metric.range and ignores_weights(formula, ranking, bins):
                statistic.reason = (
                    "no interval, since the value does not change when each class's rows are reweighted; its formula "
                    "must use `weights()`"
                )
                statistic.method = None
                return
            table, self.bias, statistic.hidden_variance = perturb(formula, ranking, bins)
            statistic.method = "numerical influence values"
        variance, self.df = sandwich(table, bins)
        statistic.variance = variance = variance + statistic.hidden_variance
        if not math.isfinite(variance) or (form is None and variance <= (1e-12 * result.value) ** 2):
            change = "does not change" if math.isfinite(variance) else "is not always defined"
            statistic.reason = f"no interval, since the value {change} when these rows are reweighted"
            return
        self._table, self._bins, self._column = table, bins, column
        statistic.influence = partial(_bin_influence, table.ravel(), bins, column)
        negatives, positives = bins.effective_rows.tolist()
        # The fewest degrees of freedom that Welch's formula can give for a sum of two class means (Hsu 1938).
        statistic.paired_df = max(min(negatives, positives) - 1, 1.0)
        area = form if isinstance(form, Area) else Area()
        self.sizes = Sizes.of(negatives * area.negatives_used or 1, positives or 1, area.over_positives)
        if isinstance(form, Maximum):
            pooled = 1 / (1 / negatives + 1 / positives)
            statistic.interval = partial(of_maximum, result.value, variance, pooled)
            statistic.hidden_variance = KS_PAIRED_VARIANCE / pooled**2
        elif isinstance(form, RocPoint):
            statistic.interval = partial(of_roc_point, form, bins.smooth_roc, bins.effective_rows)
            one_row = (np.ptp(table, axis=1) * bins.typical_weight) ** 2
            statistic.hidden_variance = ROC_PAIRED_ROWS * float(one_row[form.fixed])
            statistic.variance_floor = 1 / (positives, negatives)[form.fixed] ** 2
        elif isinstance(form, Proportions):
            statistic.interval = partial(of_proportions, result.value, form)
            statistic.variance_floor = float((np.ptp(table, axis=1) * bins.typical_weight).max() ** 2)
        else:
            statistic.interval = partial(_of_smooth, form, result.value, variance, self.df, self.bias, self.sizes)

    def among(self, mean: float) -> Statistic:
        """Its part in a mean by class size, which each of its rows also moves by making the class larger."""
        growth = (self.result.value - mean) / self.support
        table = self._table + np.array([[0], [growth]])
        influence = partial(_bin_influence, table.ravel(), self._bins, self._column)
        return replace(
            self.statistic, variance=dot((table * table).ravel(), self._bins.square.ravel()), influence=influence
        )


def _of_smooth(
    form: object, value: float, variance: float, df: float, bias: float, sizes: Sizes, settings: IntervalSettings
) -> Interval:
    """For an area, or by Wald's method for a metric of no known form."""
    if not isinstance(form, Area):
        return wald(value - bias, variance, df, settings)
    span = 1 - form.least
    low, high = of_area((value - form.least) / span, variance / span**2, df, bias / span, sizes, settings)
    return form.least + span * low, form.least + span * high


def locate_rows(bins: ScoreBins, column: int, block: RowBlock) -> Array:
    """Each row's position in a flattened 2 x bins table."""

    def locate() -> Array:
        scores, positive = block.column(column)
        return bins.locate(scores) + positive * len(bins.low)  # type: ignore[no-any-return]

    return block.shared((column, bins), locate)  # type: ignore[no-any-return]


def _bin_influence(table: Array, bins: ScoreBins, column: int, block: RowBlock) -> Array:
    return block.where_measured(column, table.take(locate_rows(bins, column, block)))


def over_classes(classes: Sequence[RankedStatistic], sample: RowBlock) -> Statistic:
    """The average over the classes for which the metric is defined."""
    known = [entry for entry in classes if not math.isnan(entry.result.value)]
    if not known:
        return undefined("no class has both positive and negative examples")
    shares = np.array([entry.support if entry.result.by_support else 1.0 for entry in known])
    shares /= shares.sum()
    value = float(shares @ [entry.result.value for entry in known])
    if lacking := next((entry for entry in known if entry.statistic.influence is None), None):
        baseline = float(shares @ [entry.statistic.baseline for entry in known])
        return Statistic(value, baseline, reason=f"for one of the classes, {lacking.statistic.reason}")
    mean = average([e.among(value) if e.result.by_support else e.statistic for e in known], shares, sample)
    mean.value = min(mean.value, max(entry.result.value for entry in known))
    mean.baseline_slope = float(shares @ [entry.statistic.baseline_slope for entry in known])
    mean.hidden_variance = float(shares**2 @ [entry.statistic.hidden_variance for entry in known])
    parts = shares**2 * [entry.statistic.variance for entry in known]
    df = _satterthwaite(parts, [entry.df for entry in known])
    each = np.array([entry.sizes for entry in known])
    # Classes pool their rows, but the last one adds none. However they move together, the variance of their mean is
    # at most the mean of their variances.
    unseen, perfect, _ = np.minimum(1 / (shares**2 @ (1 / each)), max(len(known) - 1, 1) * each.max(axis=0)).tolist()
    sizes = Sizes(unseen, perfect, float(1 / (shares @ (1 / each[:, 2]))))
    bias = float(shares @ [entry.bias for entry in known])
    mean.interval = partial(_of_smooth, known[0].form, mean.value, mean.variance, df, bias, sizes)
    mean.paired_df = _satterthwaite(parts, [entry.statistic.paired_df for entry in known])
    return mean


def _satterthwaite(variances: Array, dfs: Sequence[float]) -> float:
    """The degrees of freedom of a sum of variances (Satterthwaite 1946)."""
    return float(variances.sum() ** 2 / (variances**2 @ (1 / np.maximum(dfs, 1)))) if variances.any() else math.inf
