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

from calipers.blocks import Array, dot
from calipers.formulas.correlations import CorrelationMetric
from calipers.inference.held_rows import HeldRows
from calipers.inference.intervals import Interval, IntervalSettings, tail_df, unseen_share
from calipers.inference.statistic import Influence, Statistic, squared_weights, undefined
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
    return _on_z(moments, value, block.truth[:, target], block.pred[:, target])


def _on_z(moments: JointMoments, value: float, truth: Array, pred: Array) -> Array:
    """Devlin et al.'s (1975) x y - r (x**2 + y**2) / 2 over 1 - r**2, with y = r u + sqrt(1 - r**2) v."""
    u, v = moments.standardise(truth, pred)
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


def _of_ranks(metric: CorrelationMetric, block: RowBlock, target: int) -> Statistic:
    """Spearman's correlation: Pearson's of the midranks, whose own noise adds to the influence (Borkowf 2002)."""
    assert block.pred is not None
    rows = block.rows
    mass = np.ones(len(rows)) if rows.mass is None else rows.mass
    values, codes = zip(*(np.unique(s[:, target], return_inverse=True) for s in (block.truth, block.pred)), strict=True)
    ranks = [_halfway(np.bincount(code, mass)) / mass.sum() for code in codes]
    truth, pred = (rank[code] for rank, code in zip(ranks, codes, strict=True))
    moments = JointMoments.build(truth, pred, rows.weight, rows.count)
    if reason := _constant(moments):
        return undefined(reason, 0.0)
    value, rest, (u, v) = (
        metric.compute(moments),
        max(_unexplained(moments), _PERFECT),
        moments.standardise(truth, pred),
    )
    # The slope of z in each row's rank. A row raises the rank of every row above it, and half that of its ties.
    slopes = (
        v / (rest * moments.deviations[0]),
        (u - value / rest * v) / math.hypot(moments.explained, moments.deviations[1]),
    )
    effects = [
        _halfway(np.bincount(code, slope * mass)[::-1])[::-1] / moments.total**2
        for code, slope in zip(codes, slopes, strict=True)
    ]
    sides = tuple(map(_Side, values, ranks, effects))
    squares = _of_codes(moments, value, sides, codes) ** 2
    weighted, weight = squares * squared_weights(block), 1.0 if rows.weight is None else rows.weight
    second = float(weighted.sum())
    leverage = dot(weighted, weight * (1 + u * u + v * v)) / moments.total / second if second else 0.0
    spread = _Spread(second, dot(weighted, squares * weight**2), leverage)
    return _statistic(value, moments, spread, partial(_rank_influence, moments, value, sides, target))


def _halfway(amounts: Array) -> Array:
    return amounts.cumsum() - amounts / 2  # type: ignore[no-any-return]


def _of_codes(moments: JointMoments, value: float, sides: Sequence[_Side], codes: Sequence[Array]) -> Array:
    (truth, pred), (rows, columns) = sides, codes
    direct = _on_z(moments, value, truth.ranks[rows], pred.ranks[columns])
    return direct + truth.effects[rows] + pred.effects[columns]  # type: ignore[no-any-return]


def _rank_influence(moments: JointMoments, value: float, sides: Sequence[_Side], target: int, block: RowBlock) -> Array:
    assert block.pred is not None
    codes = [_places(side.values, s[:, target]) for side, s in zip(sides, (block.truth, block.pred), strict=True)]
    return _of_codes(moments, value, sides, codes)


def _places(values: Array, wanted: Array) -> Array:
    """Searching in order misses the cache far less often."""
    order, found = wanted.argsort(), np.empty(len(wanted), np.intp)
    found[order] = values.searchsorted(wanted[order])
    return found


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
