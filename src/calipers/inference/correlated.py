"""Correlations, with intervals that do not assume normal data.

The variance is the delta method's (Steiger and Hakstian 1982), on the scale of Fisher's z = atanh(r). A sample from
a long tail understates it, so it is corrected for leverage as HC3 does (MacKinnon and White 1985), has Satterthwaite's
degrees of freedom, and is never less than Fisher's 1 / (n - 3), which is what unrelated sides have.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from calipers.blocks import Array, dot, fill, map_blocks
from calipers.formulas.correlations import CorrelationMetric
from calipers.inference.held_rows import HeldRows
from calipers.inference.intervals import Interval, IntervalSettings, tail_df, unseen_share
from calipers.inference.statistic import Influence, Statistic, squared_weights, undefined
from calipers.sorting import places_in, put_back, run_lengths, run_starts, sort_numbers, take
from calipers.summaries.joint_moments import JointMoments
from calipers.summaries.row_block import RowBlock
from calipers.summaries.summary import Summary

#: Below this, sqrt(1 - r**2) is rounding.
_PERFECT = 1e-7


class _Spread(NamedTuple):
    """Of the rows' weighted influence values on Fisher's z."""

    second: float  #: the sum of their squares
    fourth: float
    leverage: float  #: the mean over the rows that make `second`


def correlations(metric: CorrelationMetric, summary: Summary, held: Callable[[], HeldRows] | None) -> list[Statistic]:
    """Of each target."""
    targets = range(len(summary.moments))
    if metric.in_memory and held:
        block = held().block
        return [_of_ranks(metric, block, target) for target in targets]
    if metric.in_memory or not summary.joint:
        return [undefined("some of the rows were summarised without it; name it in `metrics=` there too", 0.0)] * len(
            targets
        )
    return [_of_values(metric, summary.joint[target], target) for target in targets]


def _of_values(metric: CorrelationMetric, moments: JointMoments, target: int) -> Statistic:
    """Pearson's correlation. A row's influence is a polynomial, so the sums of its powers follow from the moments."""
    if reason := _constant(moments):
        return undefined(reason, 0.0)
    value, sums = metric.compute(moments), moments.standardised
    influence = np.array([[0, 0, -value / 2], [0, _unexplained(moments), 0], [value / 2, 0, 0]])
    squared, leverage = _product(influence, influence), np.array([[1, 0, 1], [0, 0, 0], [1, 0, 0]])
    second, third, fourth = (
        float((polynomial * table[: len(polynomial), : len(polynomial)]).sum())
        for polynomial, table in zip(
            (squared, _product(squared, leverage), _product(squared, squared)), sums[1:], strict=True
        )
    )
    spread = _Spread(second, fourth, third / second if second > 0 else 0.0)
    return _statistic(value, moments, spread, partial(_value_influence, moments, value, target))


def _product(first: Array, second: Array) -> Array:
    """Of two polynomials in u and v, each a square table of coefficients."""
    product = np.zeros((len(first) + len(second) - 1,) * 2)
    for (a, b), coefficient in np.ndenumerate(second):
        product[a : a + len(first), b : b + len(first)] += coefficient * first
    return product


def _value_influence(moments: JointMoments, value: float, target: int, block: RowBlock) -> Array:
    assert block.pred is not None
    return _on_z(moments, value, *moments.standardise(block.truth[:, target], block.pred[:, target]))


def _on_z(moments: JointMoments, value: float, u: Array, v: Array) -> Array:
    """Devlin et al.'s (1975) x y - r (x**2 + y**2) / 2 over 1 - r**2, with y = r u + sqrt(1 - r**2) v."""
    return (value / 2 * (u * u - v * v) + _unexplained(moments) * u * v) / moments.total  # type: ignore[no-any-return]


def _unexplained(moments: JointMoments) -> float:
    """sqrt(1 - r**2), without its cancellation."""
    return float(moments.deviations[1] / math.hypot(moments.explained, moments.deviations[1]))


def _constant(moments: JointMoments) -> str | None:
    if not moments.deviations[0]:
        return "the truth is the same on every row"
    return None if moments.explained or moments.deviations[1] else "the prediction is the same on every row"


@dataclass(frozen=True, eq=False)
class _Side:
    """The distinct values of the truth or the prediction."""

    values: Array
    ranks: Array  #: the share of the weight below each, and half of its own
    effects: Array  #: what a unit of weight on each does to Fisher's z by moving the other rows' ranks

    def look_up(self, wanted: Array) -> tuple[Array, Array]:
        """Some rows' ranks and effects. Searching in order misses the cache far less often."""
        order = wanted.argsort()
        at = places_in(self.values, wanted[order])
        return put_back(self.ranks[at], order), put_back(self.effects[at], order)


class _Ties:
    """The rows in the order of one side, and its runs of equal values."""

    def __init__(self, numbers: Array) -> None:
        self.values, self._order = sort_numbers(numbers)
        starts = run_starts(self.values)
        self._starts = starts if len(starts) < len(numbers) else None
        if self._starts is not None:
            self.values = self.values[starts]

    def sums(self, amounts: Array | None) -> Array:
        """For each distinct value, from an amount for each row. None stands for ones."""
        ordered = np.ones(len(self._order)) if amounts is None else take(amounts, self._order)
        return ordered if self._starts is None else np.add.reduceat(ordered, self._starts)

    def by_row(self, amounts: Array) -> Array:
        if self._starts is not None:
            amounts = amounts.repeat(run_lengths(self._starts, len(self._order)))
        return put_back(amounts, self._order)


def _of_ranks(metric: CorrelationMetric, block: RowBlock, target: int) -> Statistic:
    """Spearman's correlation: Pearson's of the midranks, whose own noise adds to the influence (Borkowf 2002)."""
    assert block.pred is not None
    rows, mass = block.rows, block.rows.mass
    ties = [_Ties(side[:, target]) for side in (block.truth, block.pred)]
    ranks = [_halfway(own.sums(mass), len(rows) if mass is None else mass.sum()) for own in ties]
    truth, pred = map(_Ties.by_row, ties, ranks)
    moments = JointMoments.build(truth, pred, rows.weight, rows.count)
    if reason := _constant(moments):
        return undefined(reason, 0.0)
    value, rest, slopes = metric.compute(moments), max(_unexplained(moments), _PERFECT), np.empty((2, len(rows)))

    def write_slopes(at: slice) -> None:
        """Of z in each row's rank."""
        (u, v), own = moments.standardise(truth[at], pred[at]), 1.0 if mass is None else mass[at]
        slopes[0, at] = v / (rest * moments.deviations[0]) * own
        slopes[1, at] = (u - value / rest * v) / math.hypot(moments.explained, moments.deviations[1]) * own

    map_blocks(write_slopes, len(rows))
    # A row raises the rank of every row above it, and half that of its ties.
    effects = [_halfway(own.sums(slope)[::-1], moments.total**2)[::-1] for own, slope in zip(ties, slopes, strict=True)]
    for own, effect, out in zip(ties, effects, slopes, strict=True):
        out[:] = own.by_row(effect)
    squared = squared_weights(block)

    def powers(at: slice) -> tuple[float, float, float]:
        (u, v), weight = moments.standardise(truth[at], pred[at]), 1.0 if rows.weight is None else rows.weight[at]
        squares = (_on_z(moments, value, u, v) + slopes[0, at] + slopes[1, at]) ** 2
        weighted = squares * squared[at]
        return weighted.sum(), dot(weighted, weight * (1 + u * u + v * v)), dot(weighted, squares * weight**2)

    second, third, fourth = np.sum(map_blocks(powers, len(rows)), axis=0).tolist()
    spread = _Spread(second, fourth, third / moments.total / second if second else 0.0)
    sides = tuple(map(_Side, (own.values for own in ties), ranks, effects))
    return _statistic(value, moments, spread, partial(_rank_influence, moments, value, sides, target))


def _halfway(amounts: Array, total: float) -> Array:
    """The share of `total` before each amount, with half of its own."""
    sums = amounts.cumsum(dtype=np.float64)
    return fill(sums, lambda block: (sums[block] - amounts[block] / 2) / total)


def _rank_influence(moments: JointMoments, value: float, sides: Sequence[_Side], target: int, block: RowBlock) -> Array:
    assert block.pred is not None
    (truth, of_truth), (pred, of_pred) = map(_Side.look_up, sides, (block.truth[:, target], block.pred[:, target]))
    return _on_z(moments, value, *moments.standardise(truth, pred)) + of_truth + of_pred  # type: ignore[no-any-return]


def _statistic(value: float, moments: JointMoments, spread: _Spread, on_z: Influence) -> Statistic:
    rows, rest = float(1 / moments.standardised[1, 0, 0]), _unexplained(moments)
    if rows <= 3 + 1e-9:
        return Statistic(value, 0.0, reason="a correlation's interval needs more than 3 rows")
    perfect, correction = rest < _PERFECT, 1 / max(1 - spread.leverage, 1 / rows)
    df = float(max(tail_df(spread.second, spread.fourth, rows), 1)) if spread.second > 0 else rows - 1

    def interval(settings: IntervalSettings) -> Interval:
        if perfect:  # which does not rule out a few rows on which the two are unrelated
            least = value * (1 - unseen_share(rows, settings))
            return min(least, value), max(least, value)
        # Clusters act as so many copies of fewer rows, each of which has more leverage.
        copies = max(settings.design_effect, 1.0)
        kept = max(1 - spread.leverage * copies, min(copies / rows, 1 / correction))
        robust = settings.quantile(df / copies) * math.sqrt(max(spread.second, 0)) / kept
        reach = math.sqrt(settings.design_effect) * max(robust, settings.quantile() / math.sqrt(rows - 3))
        z = math.asinh(value / rest)
        return math.tanh(z - reach), math.tanh(z + reach)

    scale = 0.0 if perfect else rest * rest
    variance, influence = max(spread.second, 0) * scale**2, partial(_scaled, scale, on_z)
    method = "Fisher's z with a robust variance"
    return Statistic(
        value, 0.0, variance, interval, influence, method, df=rows - 1, paired_df=df, paired_factor=correction**2
    )


def _scaled(scale: float, influence: Influence, block: RowBlock) -> Array:
    return scale * influence(block)
