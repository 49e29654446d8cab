"""Each slice minus all the other rows, on the rates and means that a fairness review compares.

Every one is a ratio of sums, so the other rows' value follows from the other slices'. The interval joins the two sides'
own intervals, as in Newcombe's (1998) hybrid score method.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calipers.analyses.slice_clusters import Sums, influences
from calipers.analyses.slice_faults import probabilities
from calipers.blocks import Array, dot, summed
from calipers.formulas.values import right_or_wrong
from calipers.inference.intervals import IntervalSettings, score_limits
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.scored_rows import ScoredRows
from calipers.results.estimates import ONE_CLUSTER, Estimate
from calipers.summaries.confusion import FN, FP, SQUARE, TN, TP, WEIGHT
from calipers.summaries.row_block import RowBlock

#: The cells above and below the line of each rate.
_RATES = {
    "recall": ([TP], [TP, FN]),
    "fpr": ([FP], [FP, TN]),
    "precision": ([TP], [TP, FP]),
    "selection_rate": ([TP, FP], [TP, FP, FN, TN]),
    "recall_micro": ([TP], [TP, FN]),
    "precision_micro": ([TP], [TP, FP]),
}
_TERMS = {"mae": "absolute", "bias": "error", "mean": "value"}
_LACKING = {"recall": "positives", "fpr": "negatives", "precision": "predicted positives"}


class GapRatio(NamedTuple):
    """One rate or mean on one slice."""

    value: float
    base: float  #: the weight that it is a share or mean of
    square: float  #: the sum of the squares of those weights
    variance: float  #: with independent rows


@dataclass(frozen=True, eq=False)
class Gaps:
    """Which gaps one model has."""

    model: str
    names: Sequence[str]
    shares: Sequence[str]  #: those that are a share of rows, and so take Wilson's interval

    @classmethod
    def of(cls, model: str, whole: ModelStatistics) -> "Gaps":
        spec, summary = whole.spec, whole.summary
        if not spec.task.has_truth:
            return cls(model, ["mean"], ["mean"] if right_or_wrong(summary.moments[0]) else [])
        if not spec.task.classifies:
            return cls(model, ["mae", "bias"], [])
        if spec.task.label_sets:
            return cls(model, [name for name in ("recall_micro", "precision_micro") if name in whole.statistics], [])
        shares = ["accuracy"] if spec.positive is None else ["recall", "fpr", "precision", "selection_rate"]
        shares = [] if whole.counts is None else shares
        stated = (spec.one_score and spec.probabilistic) or bool(summary.top)
        return cls(model, shares + ["calibration"] * stated, shares)

    def ratios(self, own: ModelStatistics) -> list[GapRatio]:
        """Of one slice."""
        return [_calibration(own) if name == "calibration" else _ratio(own, name) for name in self.names]

    def __call__(self, rows: ScoredRows) -> Iterator[tuple[Hashable, Array]]:
        """For clusters: what each row adds above and below the line."""
        for name in self.names:
            for side, values in enumerate(_on_rows(rows.block(self.model), name)):
                yield (self.model, name, side), values

    def between(
        self,
        ratios: Sequence[Sequence[GapRatio]],
        estimates: Sequence[Mapping[str, Estimate]],
        settings: IntervalSettings,
        clusters: tuple[Sums, str, Sequence[int]] | None,
    ) -> list[dict[str, Estimate]]:
        """Of each slice of a column. `clusters` has the sums, the column, and the slices' positions in the sums."""
        found: list[dict[str, Estimate]] = [{} for _ in ratios]
        for index, name in enumerate(self.names):
            own = np.array([each[index] for each in ratios]).T
            sides = np.array([np.nan_to_num(own), _others(own)])
            value = np.where(sides[:, 1] > 0, sides[:, 0], np.nan)
            below, above = _reaches(sides, name in self.shares, settings.level)
            if name in _TERMS and name not in self.shares and clusters is None:
                # A mean's own interval allows for skew. With two slices, each is the other's other rows.
                reach = np.array([[e[name].value - e[name].low, e[name].high - e[name].value] for e in estimates]).T
                for side, own_reach in enumerate([reach, reach[:, ::-1]][: 1 + (len(ratios) == 2)]):
                    below[side], above[side] = np.fmax([below[side], above[side]], own_reach)
            stretch, method = np.ones(len(ratios)), "Newcombe" if name in self.shares else "MOVER"
            if clusters is not None:
                stretch = self._stretch(name, sides[:, 3].sum(axis=0), settings.level, *clusters)
                method += ", widened for clusters"
            gap = value[0] - value[1]
            ends = gap - stretch * np.hypot(below[0], above[1]), gap + stretch * np.hypot(above[0], below[1])
            if name in _RATES or name in self.shares:
                ends = np.maximum(ends[0], -1), np.minimum(ends[1], 1)
            columns = (each.tolist() for each in (gap, *ends, sides[0, 1], stretch))
            for gaps, (middle, low, high, base, widened) in zip(found, zip(*columns, strict=True), strict=True):
                if math.isnan(middle):
                    lacking = _LACKING.get(name.removesuffix("_micro"), "rows")
                    reason = f"the slice has no {lacking}" if not base else f"the other slices have no {lacking}"
                    gaps[name] = Estimate(math.nan, reason=reason)
                elif settings.withheld or not math.isfinite(high - low):
                    few = ONE_CLUSTER if math.isnan(widened) else "no interval, since one side has a single row"
                    gaps[name] = Estimate(middle, reason=settings.withheld or few)
                else:
                    gaps[name] = Estimate(middle, low, high, method=method)
        return found

    def _stretch(self, name: str, variance: Array, level: float, sums: Sums, column: str, at: Sequence[int]) -> Array:
        """How much wider clusters make each interval. A cluster may have rows on both sides."""
        from scipy.special import ndtri, stdtrit

        amounts, bases = (sums[column, (self.model, name, side)][at] for side in (0, 1))
        own, own_df = influences(amounts, bases)
        rest, rest_df = influences(amounts.sum(axis=0) - amounts, np.maximum(bases.sum(axis=0) - bases, 0))
        df, upper = np.minimum(own_df, rest_df), (1 + level) / 2
        effect = np.fmax(np.where(variance > 0, ((own - rest) ** 2).sum(axis=1) / variance, 1), 1)
        return np.where(df > 1e-6, np.sqrt(effect) * stdtrit(np.maximum(df, 1), upper) / ndtri(upper), np.nan)


def _ratio(own: ModelStatistics, name: str) -> GapRatio:
    if name in _TERMS:
        moments, statistic = own.summary.moments[0], own.statistics[name]
        return GapRatio(statistic.value, moments.total, moments.total**2 / moments.effective_rows, statistic.variance)
    assert own.counts is not None
    margins, (above, below) = own.counts.margins, _RATES.get(name, _RATES["recall"])
    cells = (margins[..., 1] if own.spec.positive is not None else margins.sum(axis=2)).tolist()
    weights, squares = cells[WEIGHT].__getitem__, cells[SQUARE].__getitem__
    base, square = np.float64(sum(map(weights, below))), sum(map(squares, below))  # so that 0 / 0 is NaN
    value, hit = sum(map(weights, above)) / base, sum(map(squares, above))
    variance = (hit * (1 - value) ** 2 + (square - hit) * value**2) / base**2
    if own.spec.task.label_sets:  # a row's labels are missed together, and a few cells may all agree by luck
        shrunk = (value * base**2 / square + 2) / (base**2 / square + 4)
        variance = np.fmax(own.statistics[name].variance, shrunk * (1 - shrunk) * square / base**2)
    return GapRatio(value, base, square, variance)


def _calibration(own: ModelStatistics) -> GapRatio:
    """What happened minus its stated probability. The variance is at least what the probabilities imply."""
    assert own.calibration is not None
    bins, kind = (own.top_bins, "proba") if own.top_bins else (own.bins[0], own.spec.kind or "")
    stated, square, base = probabilities(bins.middle, kind), bins.pooled_square, np.float64(summed(bins.pooled_weight))
    value = (summed(bins.weight[1]) - summed(own.calibration.bins.value)) / base
    moved = stated + value
    seen = dot(bins.square[0], moved * moved) + dot(bins.square[1], (1 - moved) ** 2)
    return GapRatio(value, base, summed(square), max(seen, dot(square, stated * (1 - stated))) / base**2)


def _on_rows(block: RowBlock, name: str) -> tuple[Array, Array]:
    ones = np.ones(len(block.rows))
    if name in _TERMS:
        return np.mean([terms[_TERMS[name]] for terms in block.terms], axis=0), ones
    if name == "calibration":
        if block.spec.one_score:
            return block.truth - probabilities(block.ranked, block.spec.kind or ""), ones
        stated, right = block.top_label
        return right - stated.astype(np.float64), ones
    assert block.pred is not None
    if name == "accuracy":
        return block.pred == block.truth, ones
    above, below = (np.isin(np.arange(4), cells) * 1.0 for cells in _RATES[name])
    if block.spec.task.label_sets:
        each = np.ones(len(block.spec.classes))
        return block.label_cells.by_row(np.outer(above, each)), block.label_cells.by_row(np.outer(below, each))
    cell = np.array([[TN, FP], [FN, TP]])[block.truth.astype(np.intp), block.pred.astype(np.intp)]
    return above[cell], below[cell]


def _others(ratios: Array) -> Array:
    """For each slice, the fields of a `GapRatio` on all the other slices together."""

    def rest(amounts: Array) -> Array:
        # Sums from both ends, since taking a slice off the total would leave rounding where there is nothing.
        return np.append(0, amounts[:-1].cumsum()) + np.append(amounts[:0:-1].cumsum()[::-1], 0)  # type: ignore[no-any-return]

    value, base, square, variance = np.nan_to_num(ratios)
    mean = rest(base * value) / rest(base)
    centre = base @ value / base.sum()
    apart, shift = value - centre, mean - centre
    between = rest(square * apart**2) - 2 * shift * rest(square * apart) + shift**2 * rest(square)
    return np.array([mean, rest(base), rest(square), (rest(base**2 * variance) + between.clip(0)) / rest(base) ** 2])


def _reaches(sides: Array, is_share: bool, level: float) -> tuple[Array, Array]:
    """How far each side's own interval reaches below and above its value."""
    from scipy.special import ndtri, stdtrit

    value, base, square, variance = sides.transpose(1, 0, 2)
    size, upper = base**2 / square, (1 + level) / 2
    if is_share:
        # Weights that go with the outcome leave fewer effective rows than Kish's number.
        size = np.fmin(size, np.where(variance > 1e-30, value * (1 - value) / variance, np.inf))
        low, high = score_limits(value.clip(0, 1), ndtri(upper) ** 2 / size)
        return value - low, high - value
    reach = np.where(size > 1 + 1e-9, stdtrit(np.maximum(size - 1, 1), upper) * np.sqrt(variance), np.nan)
    return reach, reach.copy()
