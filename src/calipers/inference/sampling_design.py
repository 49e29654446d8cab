"""What is held fixed from one sample to the next, and so is taken out of the influence values of two classes.

With `prevalence=` the class sizes are, so each influence value is measured from its class's mean, as in stratified
sampling. With a budget the number of flagged rows is, so a row that is flagged pushes out one at the cutoff.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from calipers.blocks import Array, dot
from calipers.formulas.operating_points import marginal_share
from calipers.inference.intervals import Interval, IntervalSettings, Tail
from calipers.inference.statistic import Influence, Statistic
from calipers.inputs.rows import Rows
from calipers.inputs.spec import Spec
from calipers.summaries.confusion import FN, FP, ROWS, TN, TP, WEIGHT
from calipers.summaries.ranking.bins import ScoreBins, cut_at
from calipers.summaries.ranking.scores import Ranking
from calipers.summaries.row_block import RowBlock

#: For the negative class and the positive one, its margins as truth x prediction.
_CELLS = np.array([[[TP, FN], [FP, TN]], [[TN, FP], [FN, TP]]])


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    #: How much of each class's mean influence is taken out: 1 on all the rows, and less on a part of them.
    centring: Array | None = None
    #: With a budget, the shares of negatives and positives among the rows at the cutoff,
    marginal: Array | None = None
    #: and the amount that each class has there for a unit of weight, where rows have amounts.
    marginal_amounts: Array | None = None

    @classmethod
    def of(
        cls, spec: Spec, support: Array, at_budget: tuple[Ranking, tuple[Ranking, ...], float] | None
    ) -> "SamplingDesign | None":
        """`support` is each class's weight. `at_budget` has the scores, their amounts and a budget's threshold."""
        centring = None
        if spec.class_totals is not None:
            # A part that holds the share f of a class keeps 1 - f of the variance of that class's size.
            rest = 1 - support / np.array(spec.class_totals)
            centring = 1 - np.sqrt(np.where(rest > 1e-9, rest, 0))
        marginal = _at_cutoff(*at_budget) if at_budget else None
        return None if centring is None and marginal is None else cls(centring, *(marginal or ()))

    def offsets(self, means: Array, weight: Array, slope: Array | float | None = None) -> Array:
        """What to add to the influence values in each cell, from their means and weights: ... x truth x prediction.

        `slope` is what flagging a unit of weight at the cutoff adds, if that does not follow from the means.
        """
        added = np.zeros_like(means)
        if self.marginal is not None:
            added[..., 1] -= np.asarray(np.diff(means)[..., 0] @ self.marginal if slope is None else slope)[..., None]
        moved = (means + added) * weight
        whole = moved.sum(axis=(-2, -1), keepdims=True) / weight.sum(axis=(-2, -1), keepdims=True)
        if self.centring is None:
            return added - whole  # type: ignore[no-any-return]
        own = moved.sum(axis=-1, keepdims=True) / np.maximum(weight.sum(axis=-1, keepdims=True), 1e-300)
        return added - whole - self.centring[:, None] * (own - whole)  # type: ignore[no-any-return]

    def gradients(self, gradients: Array, tables: Array) -> Array:
        """From metrics x 4 x (observed, smoothed) x classes, and the 4 x stack x classes where they were taken."""
        found = gradients.copy()
        for label, cells in enumerate(_CELLS):
            means = np.moveaxis(gradients[..., label][:, cells], -1, 1)
            weight = np.moveaxis(tables[:, :2, label][cells], -1, 0)
            found[..., label][:, cells] += np.moveaxis(self.offsets(means, weight), 1, -1)
        return found

    def within_classes(self, statistic: Statistic, bins: ScoreBins, block: RowBlock) -> Statistic:
        """A statistic of the scores. `block` is `bins_as_rows`."""
        influence, interval = statistic.influence, statistic.interval
        if self.centring is None or influence is None or interval is None:
            return statistic
        label, at = bins.rows.nonzero()
        weight, square, before = bins.weight[label, at], bins.square[label, at], influence(block)
        means = self.centring * np.bincount(label, before * weight, 2) / np.maximum(bins.weight.sum(axis=1), 1e-300)
        after, whole = before - means[label], dot(before * before, square)
        squares, each = after * after * square, after * square / weight
        known = statistic.variance - statistic.hidden_variance
        if statistic.is_noise(whole) or not (known > 0 and math.isfinite(whole)) or squares.sum() > whole * (1 - 1e-9):
            return statistic
        # Scores that are all alike within each class leave the interval that the statistic has without a design.
        alike = squares.sum() <= 1e-12 * whole
        variance = statistic.hidden_variance + known * (1 if alike else squares.sum() / whole)
        tail = Tail.of(float(squares.sum()), dot(squares, each), dot(squares, each * each), float(bins.rows.sum()))

        def narrowed(settings: IntervalSettings) -> Interval:
            effect = settings.design_effect * variance / statistic.variance
            return interval(settings._replace(design_effect=effect, tail=settings.tail or (None if alike else tail)))

        centred = partial(_less_class_mean, influence, means)
        return replace(statistic, variance=float(variance), interval=narrowed, influence=centred)


def with_unseen_negative(statistic: Statistic, classes: Sequence[ScoreBins]) -> Statistic:
    """Average precision where each negative stands for many, which biases it upwards.

    A positive below j of n negatives is expected to lie below (j + 1) / (n + 1) of all negatives, and not j / n.
    So what one more negative, above every row, would take off the value is added to the lower arm in quadrature.
    """
    interval, seen, lowered = statistic.interval, 0.0, 0.0
    if interval is None or all(bins.square is bins.weight for bins in classes):
        return statistic
    for bins in classes:
        (fp, tp), (negative, positive) = bins.above, bins.typical_weight.tolist()
        if tp[0]:
            seen += dot(bins.weight[1], tp / (tp + fp)) / float(tp[0])
            lowered += dot(bins.weight[1], tp / (tp + fp + max(negative - positive, 0))) / float(tp[0])
    if not lowered < seen * (1 - 1e-12):
        return statistic
    value, fall = statistic.value, statistic.value * (1 - lowered / seen)

    def widened(settings: IntervalSettings) -> Interval:
        low, high = interval(settings)
        return value - math.hypot(value - low, fall), high

    return replace(statistic, interval=widened, variance_floor=max(statistic.variance_floor, fall * fall))


def bins_as_rows(bins: ScoreBins, spec: Spec) -> RowBlock:
    """A row for each class in each bin that it occupies."""
    label, at = bins.rows.nonzero()
    middle = (bins.low / 2 + bins.high / 2).astype(bins.low.dtype) if spec.probabilistic else bins.low
    return RowBlock(Rows(label.astype(bool), score=middle.clip(bins.low, bins.high).take(at)), spec, None)


def _less_class_mean(influence: Influence, means: Array, block: RowBlock) -> Array:
    return influence(block) - means.take(block.truth)


def _at_cutoff(ranking: Ranking, amounts: tuple[Ranking, ...], threshold: float) -> tuple[Array, Array | None] | None:
    """None where another sample would have the same threshold: the rows that tie next to it are too many to fit."""
    entry = int(ranking.first_at_least(np.array([threshold]))[0])
    if not 0 < entry < len(ranking.keys):
        return None
    lower, own = ranking.scores(np.array([entry - 1, entry]))
    below, above = cut_at(ranking, np.array([lower, own]))
    flagged = above[ROWS].sum(axis=0)
    if flagged[0] - flagged[1] > max(math.sqrt(flagged[1]), 1):
        return None
    weight, square = (below + above)[1:, :, 1].sum(axis=1)
    share = float(above[WEIGHT, :, 1].sum() / weight)
    positives, ends = marginal_share(ranking, share, weight * weight / square)
    # Whole rows fill a budget only to within one, so the variance of one flagged row in all stays in.
    held = 1 - 1 / math.sqrt(max(flagged[1], 1))
    shares = held * np.array([1 - positives, positives])
    if not amounts:
        return shares, None
    edges = ranking.quantiles((1 - ends).clip(0, 1).tolist())
    near, priced = (np.diff(cut_at(each, edges)[1][WEIGHT])[:, 0] for each in (ranking, amounts[0]))
    return shares, held * priced / max(near.sum(), 1e-300)
