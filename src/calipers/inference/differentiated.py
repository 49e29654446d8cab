"""Intervals and baselines of every count metric, from its formula alone.

Each formula is evaluated once on a stack of tables: the observed one; one smoothed with a few pseudo-rows, whose
variance stays honest where a cell is empty; and those of constant predictions, which give the baseline.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.formulas import Metric
from calipers.formulas.counts import ClassMean, Counts, Proportion, Table
from calipers.inference.class_means import allow_for_small_classes
from calipers.inference.derivatives import Traced, value_of
from calipers.inference.intervals import IntervalSettings, unseen_share, wilson
from calipers.inference.sampling_design import SamplingDesign
from calipers.inference.statistic import Influence, Statistic, correction_range, undefined
from calipers.results.classes import EstimateColumn
from calipers.summaries.confusion import TN, Confusion, LabelCounts

OBSERVED, SMOOTHED = 0, 1
_DOWN_AND_UP = np.array([-1.0, 1.0])[:, None, None]


class Differentiated:
    """Some metrics on a stack of tables, for one or more sets of rows.

    Results are metrics x columns. A column is a set's class or, for metrics of all classes, a set.
    """

    def __init__(self, metrics: Sequence[Metric], tables: Array, rows: Array, masks: Sequence[Array] = ()) -> None:
        """`tables` is 4 x stack x sets x classes, and `rows` has each column's effective number.

        `masks` are a `Table`'s, and make the metrics ones of all classes.
        """
        self.metrics, self.rows = metrics, rows
        traced: list[Any] = [Traced(table, slot) for slot, table in enumerate(tables)]
        counts = Table(*traced, *masks) if masks else Counts(*traced)
        self.ratios = [metric.compute(counts) for metric in metrics]
        stack, sets, classes = tables.shape[1:]
        tops, bottoms = np.empty((2, len(metrics), stack, sets, 1 if masks else classes))
        for index, ratio in enumerate(self.ratios):
            tops[index], bottoms[index] = value_of(ratio.top), value_of(ratio.bottom)
        empty = bottoms == 0
        divisors = bottoms + empty
        inverse, values = 1 / divisors, tops / divisors
        lowering = -values * inverse
        gradients = np.zeros((len(metrics), *tables.shape))
        for index, ratio in enumerate(self.ratios):
            own: dict[int, Array] = {}
            if isinstance(ratio.top, Traced):
                ratio.top.add_gradient(own, inverse[index])
            if isinstance(ratio.bottom, Traced):
                ratio.bottom.add_gradient(own, lowering[index])
            for slot, part in own.items():
                gradients[index, slot] = part
        #: metrics x 4 x (observed, smoothed) x all the sets' classes
        self.gradients = gradients.reshape(len(metrics), 4, stack, -1)[:, :, :2].copy()
        self.gradients[~np.isfinite(self.gradients)] = 0
        values[empty | np.isinf(values)] = np.nan
        values, self.bottoms = values.reshape(len(metrics), stack, -1), bottoms.reshape(len(metrics), stack, -1)
        for index, metric in enumerate(metrics):
            if not metric.built_in:
                metric.require_in_range(*(end.reduce(values[index, OBSERVED]) for end in (np.fmin, np.fmax)))
        self._proportions = [isinstance(ratio, Proportion) for ratio in self.ratios]
        facts = np.array([fact for m in metrics for fact in (*m.range, m.direction or 1)], np.float64).reshape(-1, 3)
        self.least, self.most, direction = facts[:, :1], facts[:, 1:2], facts[:, 2:]
        self.is_proportion = np.array(self._proportions)[:, None]
        self.value = np.minimum(np.maximum(values[:, OBSERVED], self.least), self.most)
        self.smoothed = values[:, SMOOTHED]
        self.baseline = reduce(np.fmax, [values[:, at] * direction for at in range(2, stack)]) * direction + 0.0
        for index, ratio in enumerate(self.ratios):
            if ratio.chance is not None:
                self.baseline[index] = ratio.chance
        #: metrics x (observed, smoothed) x columns, which the caller fills in
        self.variances = np.zeros((len(metrics), 2, values.shape[2]))
        self._intervals: dict[IntervalSettings, Array] = {}
        #: For the means over classes, by position and set: the corrections, largest share and reason for no interval.
        self._small_classes: dict[int, Sequence[tuple[Array, float, str | None]]] = {}
        #: Of the observed variances, which the caller may fill in. Only the means over classes use them.
        self.dfs = [math.inf] * len(metrics)
        self._shifts: Array | None = None
        self._tables = tables
        #: The metrics whose interval is on the logit scale, if any can be.
        self._on_logit: Array | None = None

    def allow_for(self, design: SamplingDesign) -> None:
        """For one set with two classes. Call it before filling in the variances."""
        self.gradients = design.gradients(self.gradients, self._tables[:, :, 0])
        if design.centring is not None:
            # Precision at a prevalence is no share of trials, but its logit is the log of a ratio of two that are
            # (Mercaldo et al. 2007). So it is for all whose denominator moves with the predictions.
            fixed = np.isclose(self.bottoms[:, 2:], self.bottoms[:, :1], rtol=1e-9, atol=0).all(axis=1)
            self._on_logit = ~fixed & (self.most == 1)

    def allow_for_small_classes(
        self, counts: Sequence[Confusion | LabelCounts], added: Array, averaged: Array, closed: bool
    ) -> None:
        """Correct the gradients and centres of the means over classes. Call it before filling in the variances."""
        means = {index: ratio for index, ratio in enumerate(self.ratios) if isinstance(ratio, ClassMean)}
        at, classes = list(means), added.shape[-1]
        self._shifts, facts = np.zeros((2, *self.value.shape)), []
        for index, own in enumerate(counts):
            found = allow_for_small_classes(list(means.values()), own, added[:, index], averaged[index], closed)
            self.gradients[at, :TN, :, index * classes : (index + 1) * classes] = found.gradients
            self.smoothed[at, index], self._shifts[:, at, index] = found.smoothed, correction_range(found.corrections)
            facts.append(zip(found.corrections, found.largest_shares.tolist(), found.reasons, strict=True))
        self._small_classes = dict(zip(at, zip(*facts, strict=True), strict=True))

    def intervals(self, settings: IntervalSettings) -> Array:
        """Low and high: Wilson's for proportions, else the delta method's on the smoothed table."""
        smoothed, variance = self.smoothed, self.variances[:, SMOOTHED].copy()
        for index in self._small_classes:
            noise = settings.quantile(self.dfs[index]) / settings.quantile()
            variance[index] = np.maximum(variance[index], self.variances[index, OBSERVED] * noise**2)
        trials = smoothed * (1 - smoothed) / variance * self.bottoms[:, OBSERVED] / self.bottoms[:, SMOOTHED]
        reach = settings.quantile() * np.sqrt(variance * settings.design_effect) * _DOWN_AND_UP
        ends = smoothed + reach
        if np.count_nonzero(unbounded := np.isinf(self.most - self.least)):
            ends = np.where(unbounded, self._unbounded(reach), ends)
        ends = np.where(self.is_proportion, wilson(self.value, trials, settings), ends)
        if self._on_logit is not None:
            # Half of the pseudo-rows set the centre, which makes about Haldane's 1/2 in each cell.
            seen = np.where((self.value > 0) & (self.value < 1), self.value, smoothed)
            odds = np.sqrt(seen / (1 - seen) * smoothed / (1 - smoothed))
            odds = odds * np.exp((reach / (smoothed * (1 - smoothed))).clip(-300, 300))
            clear = (smoothed < 1) & ((self.least == 0) | (smoothed + reach[0] > 0))  # kappa and MCC may be negative
            ends = np.where(self._on_logit & clear, odds / (1 + odds), ends)
        # With one class alone, even pseudo-rows can leave a metric unmoved; rows of an unseen class would move it.
        if np.count_nonzero(moved := variance > 1e-30) < moved.size:
            unseen = unseen_share(self.rows, settings)  # type: ignore[arg-type]
            bounded = self.value + (np.array([self.least, self.most]) - self.value) * unseen
            ends = np.where(moved | ~np.isfinite(bounded), ends, bounded)
        if self._shifts is not None:
            ends += self._shifts
        low, high = ends[0], ends[1]
        np.fmin(low, self.value, out=low)
        np.fmax(high, self.value, out=high)
        return np.minimum(np.maximum(ends, self.least), self.most)

    def _unbounded(self, reach: Array) -> Array:
        """Ratios and costs are skewed upwards, so theirs is on the log scale."""
        return np.where(self.least == 0, self.smoothed * np.exp(reach / self.smoothed), self.smoothed + reach)  # type: ignore[no-any-return]

    def _interval(self, index: int, column: int, settings: IntervalSettings) -> tuple[float, float]:
        if (ends := self._intervals.get(settings)) is None:
            ends = self._intervals[settings] = self.intervals(settings)
        return ends.item(0, index, column), ends.item(1, index, column)

    def method(self, index: int) -> str:
        if index in self._small_classes:
            return "delta method with pseudo-counts and a jackknife for small classes"
        if self._on_logit is not None and self._on_logit[index, 0] and self.least[index, 0] == 0:
            return "logit with pseudo-counts"
        return "Wilson" if self._proportions[index] else "delta method with pseudo-counts"

    def statistics(
        self,
        columns: slice,
        influences: Iterable[Sequence[Influence]],
        evidence: tuple[Array, Array],
        units: Sequence[float | None],
    ) -> Iterator[dict[str, Statistic]]:
        """Of each set in turn. It has one of the `columns`, its `influences`, and perhaps one weight for all rows.

        `evidence` is the variance floors and the degrees of freedom, each metrics x sets.
        """
        bottoms = self.bottoms[..., columns].swapaxes(0, 1)
        trials = bottoms[OBSERVED]
        # Where a constant prediction has as many trials as the model, the truth alone decides which rows count.
        fixed = reduce(np.maximum, [np.abs(constant - trials) for constant in bottoms[2:]]) <= 1e-12 * trials
        numbers = (self.value[:, columns], self.baseline[:, columns], self.variances[:, OBSERVED, columns])
        table = np.array([*numbers, trials, *evidence, fixed & self.is_proportion]).T
        methods, interval_of = [self.method(index) for index in range(len(self.metrics))], self._interval
        for at, (column, own) in enumerate(zip(range(self.value.shape[1])[columns], influences, strict=True)):
            found = {}
            for index, (value, baseline, variance, bottom, floor, df, is_fixed) in enumerate(table[at].tolist()):
                if math.isnan(value):
                    statistic = undefined(self.ratios[index].empty, baseline)
                else:
                    interval = partial(interval_of, index, column)
                    statistic = Statistic(value, baseline, variance, interval, own[index], methods[index])
                    statistic.variance_floor, statistic.df = floor, df
                    if is_fixed and (unit := units[at]):
                        statistic.trials = round(bottom / unit)
                    if index in self._small_classes:
                        statistic.corrections, share, statistic.reason = self._small_classes[index][at]
                        statistic.variance_floor = min(floor, share * share)
                        statistic.paired_df = self.dfs[index]
                        statistic.by_class = self.ratios[index].over != "examples"
                        statistic.interval = None if statistic.reason else interval
                found[self.metrics[index].name] = statistic
            yield found

    def columns(self, settings: IntervalSettings) -> dict[str, EstimateColumn]:
        plain = isinstance(settings.df, float)
        low, high = self._intervals[settings] if plain and settings in self._intervals else self.intervals(settings)
        if not plain:  # one cluster gives no interval
            low, high = np.where(settings.df > 0, (low, high), np.nan)
        exact, suffix = np.zeros(self.value.shape[1]), "" if plain else ", widened for clusters"
        return {
            metric.name: EstimateColumn(
                self.value[i], low[i], high[i], self.baseline[i], exact, self.method(i) + suffix, ratio.empty
            )
            for i, (metric, ratio) in enumerate(zip(self.metrics, self.ratios, strict=True))
        }
