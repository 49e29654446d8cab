"""The influence function of each metric's baseline. The best constant prediction's depends on the truth alone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, singledispatch
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.formulas import Metric
from calipers.formulas.correlations import CorrelationMetric
from calipers.formulas.counts import Counts, Table
from calipers.formulas.kinds import CalibrationMetric, CountMetric, MeanMetric, MomentMetric, RankingMetric
from calipers.formulas.means import ByClass, Errors, Mean
from calipers.inference.averaged import averaged, slope_of
from calipers.inference.counting import constant_label_sets
from calipers.inference.derivatives import Traced, value_of
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.statistic import Influence, Statistic
from calipers.inputs.rows import Rows
from calipers.summaries.confusion import FN, FP, TN, TP, WEIGHT
from calipers.summaries.moments import Moments
from calipers.summaries.ranking.bins import cut
from calipers.summaries.ranking.scores import Ranking
from calipers.summaries.residuals import PAIRS
from calipers.summaries.row_block import RowBlock


def no_influence(block: RowBlock) -> Array:
    """Of a baseline that is the same on any rows."""
    return np.zeros(len(block.rows))


@singledispatch
def constant_influence(metric: Metric, own: ModelStatistics) -> Influence | None:
    """Each kind of metric registers its own. None where the best constant is not known."""
    return None


@constant_influence.register
def _of_correlation(metric: CorrelationMetric, own: ModelStatistics) -> Influence:
    return no_influence


def _linear(if_true: Array, if_false: Array, own: ModelStatistics) -> Influence:
    """A sum over the classes of one amount where the class is a row's truth, and another where it is not."""
    base, steps = float(if_false.sum()), if_true - if_false
    if not own.spec.single_label:
        return partial(_by_labels, if_true, if_false)
    table = base + steps
    return partial(_by_class, table) if np.abs(table).max() > 1e-12 * np.abs(steps).max() else no_influence


def _by_class(table: Array, block: RowBlock) -> Array:
    return table.take(block.truth)


def _by_labels(if_true: Array, if_false: Array, block: RowBlock) -> Array:
    return block.sum_over_labels(if_true, if_false)


def _mean_of(influences: Sequence[Influence], block: RowBlock) -> Array:
    return sum((influence(block) for influence in influences), no_influence(block)) / len(influences)


@constant_influence.register
def _of_counts(metric: CountMetric, own: ModelStatistics) -> Influence:
    """Differentiate the formula at the table of the best of the constants that can be best."""
    assert own.counts is not None
    spec, observed = own.spec, own.counts.margins[WEIGHT]
    positives, negatives = observed[TP] + observed[FN], observed[FP] + observed[TN]
    if spec.single_label:
        flagged = np.arange(len(positives)) == (-positives).argsort(kind="stable")[:2, None]
    else:
        flagged = constant_label_sets(positives, negatives)
    tp, fp = positives * flagged, negatives * flagged
    tables = np.array([tp, fp, positives - tp, negatives - fp])
    traced: list[Any] = [Traced(table, slot) for slot, table in enumerate(tables)]
    masks = [(positives > 0) | (spec.declared & (negatives > 0)), positives > 0]
    ratio = metric.compute(Table(*traced, *masks) if metric.of_all_classes else Counts(*traced))
    if ratio.chance is not None:
        return no_influence
    top, bottom = value_of(ratio.top), value_of(ratio.bottom)
    values = top / bottom
    # The last column is the positive class's, or the only one.
    merit = np.where(np.isfinite(values[:, -1]), values[:, -1] * (metric.direction or 1), -np.inf)
    best, gradient = int(merit.argmax()), np.zeros_like(tables)
    for side, slope in ((ratio.top, 1 / bottom), (ratio.bottom, -values / bottom)):
        if isinstance(side, Traced):
            scale, own_side = np.zeros_like(values), dict[int, Array]()
            scale[best, -1] = np.broadcast_to(slope, values.shape)[best, -1]
            side.add_gradient(own_side, scale)
            for slot, part in own_side.items():
                gradient[slot] += part
    slopes, chosen = np.where(np.isfinite(gradient[:, best]), gradient[:, best], 0), flagged[best]
    return _linear(np.where(chosen, slopes[TP], slopes[FN]), np.where(chosen, slopes[FP], slopes[TN]), own)


@constant_influence.register
def _of_scores(metric: RankingMetric | CalibrationMetric, own: ModelStatistics) -> Influence:
    """The baseline moves only with the share of positives, averaged over the classes that have some."""
    if not (slope := own.statistics[metric.name].baseline_slope):
        return no_influence
    total = np.maximum(own.measured, 1e-300)
    shares = own.support / total
    counted = np.array([False, True]) if own.spec.one_score else shares > 0
    scale = slope * counted / (counted.sum() * total)
    return _linear((1 - shares) * scale, -shares * scale, own)


@constant_influence.register
def _of_means(metric: MomentMetric | MeanMetric, own: ModelStatistics) -> Influence | None:
    """The best constant is at an optimum, so its own noise adds nothing to first order (the envelope theorem)."""
    results = own.averages[metric.name]
    if own.spec.task.classifies:
        assert isinstance(results[0], Mean)
        return _of_losses(results[0], own)
    if all(result.constant is None for result in results):
        return no_influence
    influences = [regression_constant(metric, own, target).influence for target in range(len(results))]
    return partial(_mean_of, [each for each in influences if each]) if all(influences) else None


def _of_losses(result: Mean, own: ModelStatistics) -> Influence:
    if result.constant_term is None:
        return no_influence
    term, summary, slope = result.constant_term(), own.summary, slope_of(result.then, result.baseline)
    if not isinstance(term, ByClass):
        return partial(_centred, term, result.baseline, slope / summary.moments[0].total)
    scale, classes = slope / (summary.per_cell or summary.moments[0]).total, len(term.if_true)
    questions = 1 if own.spec.single_label else classes
    if_true, if_false = ((side / questions - result.baseline / classes) * scale for side in term)
    return _linear(if_true, if_false, own)


def _centred(term: Influence, mean: float, scale: float, block: RowBlock) -> Array:
    return (term(block) - mean) * scale


def regression_constant(metric: Metric, own: ModelStatistics, target: int) -> Statistic:
    """The best constant for one target, with its variance and influence function."""
    moments, truths = own.summary.moments[target], own.summary.truths[target]
    result = own.averages[metric.name][target]
    if result.constant is None:
        return Statistic(math.nan, influence=no_influence)
    if isinstance(result, Mean) and result.term == "squared":  # the truth's own moments give it exactly
        spread, sums = moments.variance("truth"), moments.sums[moments.names.index("truth"), 1]
        slope = slope_of(result.then, spread) / moments.total
        variance = max(float(sums[4] - 2 * spread * sums[2] + spread * spread * sums[0]), 0.0) * slope * slope
        influence = partial(_centred, partial(_squared_distance, target, result.constant), spread, slope)
        return Statistic(math.nan, variance=variance, influence=influence)
    # The metric of a model that predicts the constant, on the truth's bins in place of its rows.
    bins = cut(truths, value=lambda scores: scores.astype(np.float64))
    rows, weight, square = bins.rows[0], bins.weight[0], bins.square[0]
    truth = (bins.value / weight).clip(bins.low, bins.high)[:, None]
    terms = RowBlock(Rows(truth, np.full(truth.shape, result.constant)), own.spec, None).terms[0]
    absolute = Ranking.build(terms["absolute"], None, weight, rows.astype(np.int64), square=square)
    errors = Errors(Moments.build(terms, square / weight, weight * weight / square, PAIRS), absolute, truths)
    found = averaged(metric, result, errors, target)
    return replace(found, influence=found.influence and partial(_predicting, result.constant, found.influence))


def _squared_distance(target: int, mean: float, block: RowBlock) -> Array:
    return np.subtract(block.truth[:, target], mean, dtype=np.float64) ** 2


def _predicting(centre: float, influence: Influence, block: RowBlock) -> Array:
    rows = replace(block.rows, pred=np.full(block.truth.shape, centre))
    return influence(RowBlock(rows, block.spec, block.threshold))
