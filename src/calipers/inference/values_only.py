"""The values and baselines of many small sets of rows, such as folds, without what their intervals would need."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.formulas import Metric
from calipers.formulas.agreement import WeightedKappa
from calipers.formulas.counts import Counts, Table
from calipers.formulas.functions import FunctionMetric
from calipers.formulas.kinds import CountMetric, RankingMetric
from calipers.inference.averaged import value_only
from calipers.inference.held_rows import HeldRows
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.perturbed import constant_baseline
from calipers.inference.ranked import computed
from calipers.inference.statistic import Statistic
from calipers.inputs.options import Options
from calipers.inputs.spec import Spec, Threshold
from calipers.summaries.confusion import WEIGHT, Confusion
from calipers.summaries.ranking.scores import Ranking
from calipers.summaries.summary import Summary

#: A summary, its threshold, and what gathers its rows if they are in memory.
Piece = tuple[Summary, Threshold | None, Callable[[], HeldRows] | None]


class ValuesOnly(ModelStatistics):
    """Make them with `values_of`. They have no calibration metrics."""

    def _of(self, *kinds: Any, task: str | None = None) -> list[Any]:
        found: list[Metric] = super()._of(*kinds, task=task)
        return [replace(m, resampled=False) if isinstance(m, FunctionMetric) else m for m in found]

    @property
    def counted_later(self) -> bool:
        """Whether `values_of` adds the count metrics, for all the pieces at once."""
        if self.options.cost_columns:  # such a cost is no function of the counts alone
            return False
        return isinstance(self.counts, Confusion) and not (len(self.spec.classes) > 2 and self._of(WeightedKappa))

    def count_statistics(self, counts: Any) -> Any:
        return ({}, None) if self.counted_later else super().count_statistics(counts)

    def _calibration(self) -> dict[str, Statistic]:
        return {}

    def _regression(self, statistic: Any = value_only) -> dict[str, Statistic]:
        return super()._regression(statistic) if len(self.summary.moments) == 1 else super()._regression()

    def _ranking(self) -> dict[str, Statistic]:
        rankings, found = self.summary.rankings, {}
        if self.spec.class_totals or not all(len(ranking.keys) for ranking in rankings):
            return super()._ranking()
        for metric in self._of(RankingMetric) if rankings else ():
            if self.spec.one_score:
                found[metric.name] = _ranked(metric, rankings[0])[0]
            elif metric.tasks != ("binary",):
                each, by_support = zip(*(_ranked(metric, ranking) for ranking in rankings), strict=True)
                found[metric.name] = _mean(each, [r.positives if any(by_support) else 1.0 for r in rankings])
                if not any(by_support):
                    self.columns[metric.name] = list(each)
        return found


def _ranked(metric: Metric, ranking: Ranking) -> tuple[Statistic, bool]:
    result = computed(metric, ranking)
    baseline = result.baseline
    if math.isnan(baseline) and not (result.reason or result.influence):
        baseline = constant_baseline(partial(_value, metric), ranking)[0]
    return Statistic(float(result.value), baseline, reason=result.reason), result.by_support


def _value(metric: Metric, ranking: Ranking) -> float:
    return computed(metric, ranking).value


def _mean(parts: Sequence[Statistic], shares: Sequence[float]) -> Statistic:
    """Over the classes for which the metric is defined."""
    known = [(part, share) for part, share in zip(parts, shares, strict=True) if not part.reason]
    if not (total := sum(share for _, share in known)):
        return Statistic(math.nan, reason=parts[0].reason)
    value, baseline = (sum(getattr(p, name) * share for p, share in known) / total for name in ("value", "baseline"))
    return Statistic(value, baseline)


def values_of(pieces: Sequence[Piece], spec: Spec, options: Options, only: Metric | None = None) -> list[ValuesOnly]:
    if spec.task.label_sets or isinstance(only, WeightedKappa):
        only = None  # `Counting` takes these, and wants the usual metrics beside them
    found: list[ValuesOnly] = []
    for summary, threshold, held in pieces:
        found.append(ValuesOnly(summary, spec, options, threshold, held, only=only, like=found[0] if found else None))
    if found and found[0].counted_later and found[0]._of(CountMetric):
        counted = _counted(found[0], np.stack([own.counts.margins[WEIGHT] for own in found if own.counts], axis=1))
        for at, own in enumerate(found):
            more = {name: Statistic(numbers[at][0], numbers[at][1]) for name, numbers in counted.items()}
            own.statistics = {name: s for name in own.metrics if (s := more.get(name) or own.statistics.get(name))}
    return found


def _counted(like: ValuesOnly, observed: Array) -> dict[str, list[list[float]]]:
    """Each count metric's value and baseline in each piece, from margins that are 4 x pieces x classes.

    The constants and masks are those of `Counting`, which differentiates one piece at a time.
    """
    tp, fp, fn, tn = observed
    positives, negatives, spec = tp + fn, fp + tn, like.spec

    def tables(flagged: Array) -> Array:
        """4 x (observed, and each constant) x pieces x classes"""
        constants = [positives * flagged, negatives * flagged, positives * ~flagged, negatives * ~flagged]
        return np.concatenate([observed[:, None], constants], axis=1)

    supported = positives > 0
    commonest = (-positives).argsort(axis=1, kind="stable")[:, :2].T[:, :, None] == np.arange(tp.shape[1])
    averaged = np.array([supported | (fp > 0), *[supported] * len(commonest)]) | spec.declared
    whole = Table(*tables(commonest), averaged, supported)  # type: ignore[call-arg]
    inputs: list[tuple[Metric, Counts]] = [(m, whole) for m in like._of(CountMetric) if m.of_all_classes]
    if spec.positive is not None:
        positive = Counts(*tables(np.array([True, False])[:, None, None])[..., 1:])
        inputs += [(m, positive) for m in like._of(CountMetric, task="binary") if not m.of_all_classes]
    found = {}
    for metric, counts in inputs:
        ratio, direction = metric.compute(counts), metric.direction or 1
        values = np.where(ratio.bottom == 0, np.nan, ratio.top / ratio.bottom)[..., 0]
        baselines = np.fmax.reduce(values[1:] * direction) * direction + 0.0
        if ratio.chance is not None:
            baselines[:] = ratio.chance
        found[metric.name] = np.array([values[0].clip(*metric.range), baselines]).T.tolist()
    return found
