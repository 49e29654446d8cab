"""Intervals of ranking and calibration metrics."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from calipers.blocks import Array
from calipers.formulas import Metric
from calipers.formulas.calibration import Calibrated
from calipers.formulas.ranking import Ranked
from calipers.inference.intervals import (
    Interval,
    Precision,
    of_magnitudes,
    on_logit_scale,
    tail_df,
    unseen_share,
)
from calipers.inference.statistic import Statistic, average, undefined
from calipers.summaries.calibration import BINS, Calibration, Scale
from calipers.summaries.cells import Cells
from calipers.summaries.ranking import Ranking
from calipers.summaries.view import View


def _variance(influence: Array, cells: Cells) -> tuple[float, float]:
    """The variance, and its degrees of freedom."""
    squares = influence * influence * cells.square
    second, fourth = squares.sum(), (squares * squares / np.maximum(cells.rows, 1)).sum()
    return float(second), float(tail_df(second, fourth, cells.rows.sum()))


def _effective(cells: Cells) -> list[float]:
    """The effective numbers of negatives and positives."""
    return (cells.above[:, 0] ** 2 / np.maximum(cells.square.sum(axis=1), 1e-300)).tolist()  # type: ignore[no-any-return]


class RankedStatistic:
    """A ranking metric of one class against the rest."""

    def __init__(self, metric: Metric, ranking: Ranking, cells: Cells, column: int) -> None:
        self.result: Ranked = metric.compute(ranking)
        self.support = ranking.positives
        result = self.result
        if result.influence is None:
            self.statistic = undefined(result.reason)
            return
        influence = result.influence(cells)
        variance, self.df = _variance(influence, cells)
        negatives, positives = _effective(cells)
        self.trials, self.bias = result.trials(negatives, positives), result.bias(cells)
        self._table, self._cells, self._column = influence, cells, column
        if result.is_maximum:
            interval = partial(_of_maximum, result.value, variance, self.trials)
        else:
            interval = partial(on_logit_scale, result.value, variance, self.df, self.trials, self.bias)
        look_up = partial(_cell_influence, influence.ravel(), cells, column)
        self.statistic = Statistic(
            float(result.value), result.baseline, variance, interval, look_up, result.method, None, float(result.bound)
        )

    def among(self, mean: float) -> Statistic:
        """Its part in a mean by class size, which each of its rows also moves by making the class larger."""
        pull = (self.result.value - mean) / self.support
        table = self._table + np.array([[0], [pull]])
        influence = partial(_cell_influence, table.ravel(), self._cells, self._column)
        return replace(self.statistic, variance=float((table**2 * self._cells.square).sum()), influence=influence)


def locate_rows(cells: Cells, column: int, view: View) -> Array:
    """Each row's position in a flattened 2 x cells table."""

    def locate() -> Array:
        scores, positive = view.column(column)
        return cells.locate(scores) + positive * len(cells.low)  # type: ignore[no-any-return]

    return view.shared(column, locate)  # type: ignore[no-any-return]


def _cell_influence(table: Array, cells: Cells, column: int, view: View) -> Array:
    return table.take(locate_rows(cells, column, view))


def _of_maximum(value: float, variance: float, trials: float, precision: Precision) -> Interval:
    """For the Kolmogorov-Smirnov gap. The best of many thresholds flatters by an amount that shrinks as n**(-2/3)."""
    pooled = trials / 4 / precision.inflation
    error = math.sqrt(variance * precision.inflation + 0.5 / pooled**2)  # as if a few more rows fell either side
    centre, reach = value - 1.1 * error * pooled ** (-1 / 6), precision.quantile() * error
    unseen = unseen_share(trials / 4, precision)
    could_be_noise = value * value * pooled < -math.log((1 - precision.level) / 2) / 2
    low = 0.0 if could_be_noise else min(centre - reach, value * (1 - unseen))
    return low, max(centre + reach, value + unseen * (1 - value))


def over_classes(classes: Sequence[RankedStatistic], sample: View) -> Statistic:
    """The average over the classes for which the metric is defined."""
    known = [entry for entry in classes if entry.statistic.influence is not None]
    if not known:
        return undefined("no class has both positive and negative examples")
    shares = np.array([entry.support if entry.result.by_support else 1.0 for entry in known])
    shares /= shares.sum()
    value = float(shares @ [entry.result.value for entry in known])
    mean = average([e.among(value) if e.result.by_support else e.statistic for e in known], shares, sample)
    mean.value = min(mean.value, 1.0)
    parts = shares**2 * [entry.statistic.variance for entry in known]
    df = float(parts.sum() ** 2 / (parts**2 @ [1 / max(entry.df, 1) for entry in known])) if parts.any() else math.inf
    trials = float(1 / (shares**2 @ [1 / entry.trials for entry in known]))
    trials = min(trials, max(len(known) - 1, 1) * max(entry.trials for entry in known))  # the last class adds no rows
    mean.interval = partial(
        on_logit_scale, mean.value, mean.variance, df, trials, float(shares @ [entry.bias for entry in known])
    )
    return mean


def calibrated(metric: Metric, calibration: Calibration, top_label: bool) -> Statistic:
    result: Calibrated = metric.compute(calibration)
    if result.influence is None:
        return undefined(result.reason)
    cells, pull = calibration.cells, result.influence
    chances, labels = cells.value / calibration.cell_weights, np.array([[0.0], [1.0]])
    variance, df = _variance(pull(chances, calibration.cell_logits, labels, calibration.cell_bins), cells)
    influence = partial(_calibration_influence, result, calibration.scale, calibration.edges, top_label)
    statistic = Statistic(result.value, result.baseline, variance, None, influence, bound=result.bound)
    if result.gaps is None:
        statistic.method = "Wald with a sandwich variance"
        statistic.interval = partial(_wald, result.value, variance, df)
        return statistic
    # A bin's noise is the greater of what was seen and what its probabilities predict, so an all-right bin has some.
    squares, bins = cells.square.sum(axis=0), calibration.cell_bins
    seen: Array = np.bincount(bins, (cells.square * (labels - chances) ** 2).sum(axis=0), BINS)
    weights, bin_squares = np.bincount(bins, calibration.cell_weights, BINS), np.bincount(bins, squares, BINS)
    used = weights > 0
    gaps, weights, bin_squares = result.gaps[used], weights[used], bin_squares[used]
    seen = seen[used] - bin_squares * (gaps * calibration.total / weights) ** 2
    class_weights = cells.square.sum(axis=1) / np.maximum(cells.above[:, 0], 1e-300)
    negative, positive = np.where(class_weights > 0, class_weights, class_weights.max())
    noise = chances * (1 - chances) * (chances * negative + (1 - chances) * positive)
    expected = np.bincount(bins, calibration.cell_weights * noise, BINS)[used]
    errors = np.sqrt(np.maximum(np.maximum(seen, expected), (bin_squares / weights) ** 2 / 4)) / calibration.total
    statistic.method = "inverted test of folded normal gaps"
    statistic.interval = partial(of_magnitudes, gaps, errors)
    return statistic


def _wald(value: float, variance: float, df: float, precision: Precision) -> Interval:
    reach = precision.quantile(df) * math.sqrt(variance * precision.inflation)
    return value - reach, value + reach


def _calibration_influence(result: Calibrated, scale: Scale, edges: Array, top_label: bool, view: View) -> Array:
    def describe() -> tuple[Array, ...]:
        scores, labels = view.top_label if top_label else view.column(0)
        bins = np.add.reduce(scores > edges[:, None], axis=0, dtype=np.uint8)
        return scale.probability(scores), scale.logit(scores), labels, bins

    assert result.influence is not None
    return result.influence(*view.shared("calibration", describe))
