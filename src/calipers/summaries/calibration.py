"""A ranking of probabilities or logits, binned and fitted to show how well it is calibrated."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from calipers.blocks import Array, cached, dot, map_blocks, summed
from calipers.sorting import run_starts
from calipers.summaries.losses import EPSILON, WORST_LOG_LOSS, falling_sigmoid, logit, sigmoid
from calipers.summaries.ranking.bins import ScoreBins, cut, cut_at
from calipers.summaries.ranking.keys import MANTISSA_BITS, round_down
from calipers.summaries.ranking.scores import Ranking, in_dtype
from calipers.summaries.smooth_calibration import SmoothCalibration

ECE_BINS = 10
_EDGES = np.arange(1, ECE_BINS) / ECE_BINS
_LOGIT_EDGES = logit(_EDGES)
_MOST_ITERATIONS = 60


@dataclass(frozen=True, eq=False)
class LogisticLine:
    """A logistic regression of the label on the logit."""

    intercept: float
    slope: float
    #: The row of the inverse information matrix that belongs to the coefficient of interest.
    leverage: tuple[float, float]

    def influence(self, logits: Array, labels: Array) -> Array:
        """The influence values of that coefficient."""
        miss = labels - _on_line(logits, self.intercept, self.slope)
        return miss * (self.leverage[0] + self.leverage[1] * logits)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class ProbabilityScale:
    """Turns the given scores into probabilities and into logits."""

    from_logits: bool

    def probability(self, scores: Array) -> Array:
        return sigmoid(scores) if self.from_logits else scores.astype(np.float64, copy=False)

    def logit(self, scores: Array) -> Array:
        if not self.from_logits:
            return logit(scores)
        logits = scores.astype(np.float64)
        certain = np.abs(logits) >= 1e299
        logits[certain] = np.sign(logits[certain]) * WORST_LOG_LOSS
        return logits


class Calibration:
    def __init__(self, ranking: Ranking, bins: ScoreBins, from_logits: bool) -> None:
        """`bins` are the ranking's own."""
        self.ranking, self.scale = ranking, ProbabilityScale(from_logits)
        self.total = ranking.positives + ranking.negatives
        dtype = ranking.codec.dtype
        #: The highest score of each ECE bin but the last.
        self.edges = in_dtype(_LOGIT_EDGES if from_logits else _EDGES, dtype)
        if bins.one_score_each:  # then none lies across an edge
            self.bins = bins.with_value(bins.pooled_weight * self.scale.probability(bins.low))
            self.ece_bins = self.edges.searchsorted(bins.low)
        else:
            firsts = ranking.first_at_least(np.nextafter(self.edges, dtype.type(np.inf)))
            cuts = np.sort(np.concatenate([bins.starts, firsts[firsts < len(ranking.keys)]]))
            self.bins = cut(ranking, cuts[run_starts(cuts)], self.scale.probability)
            self.ece_bins = firsts.searchsorted(self.bins.starts, "right")
        self.bin_weights = self.bins.pooled_weight
        #: Each bin's mean probability.
        self.chances = self.bins.value / self.bin_weights
        low = self.scale.logit(self.bins.low)
        self.bin_logits = low if self.bins.one_score_each else (low + self.scale.logit(self.bins.high)) / 2

    @cached
    def gaps(self) -> Array:
        """In each ECE bin, the positives' weight less what the probabilities expect, as a share of all the weight."""
        return np.bincount(self.ece_bins, self.bins.weight[1] - self.bins.value, ECE_BINS) / self.total

    @cached
    def smooth(self) -> SmoothCalibration:
        return SmoothCalibration.fit(self.bins)

    @cached
    def rounding_steps(self) -> Array:
        """For each bin, the most by which a grid can have lowered its probabilities. Zeros if scores are exact."""
        step = 2.0 ** (self.ranking.dropped_bits - MANTISSA_BITS) * bool(self.ranking.dropped_bits)
        ends = np.array([self.bins.low, self.bins.high], np.float64)
        if self.scale.from_logits:
            return (sigmoid(ends + step * np.abs(ends)) - sigmoid(ends)).max(axis=0)  # type: ignore[no-any-return]
        return step * np.minimum(ends[1], 1 - ends[0])  # type: ignore[no-any-return]

    @property
    def rounding_bound(self) -> float:
        """How far a grid can have moved the sum of the gaps: by each score's shift, and by rows that moved bins."""
        dropped = self.ranking.dropped_bits
        if not dropped:
            return 0.0
        edges = round_down(self.edges, dropped, self.ranking.probabilities)
        (_, from_edge), (_, past_edge) = (cut_at(self.ranking, at) for at in (edges, np.nextafter(edges, np.inf)))
        return float(2.0 ** (dropped - MANTISSA_BITS) + 2 * (from_edge - past_edge)[1].sum() / self.total)

    def rounding_effect(self, line: LogisticLine) -> float:
        """Twice the first-order change in a coefficient if every score was rounded by a whole step, the worst way."""
        if not self.ranking.dropped_bits:
            return 0.0
        logits, labels = self.bin_logits, np.array([[0.0], [1.0]])
        step = 2.0 ** (self.ranking.dropped_bits - MANTISSA_BITS) * (np.abs(logits) if self.scale.from_logits else 2)
        return 2 * float(
            (self.bins.weight * np.abs(line.influence(logits + step, labels) - line.influence(logits, labels))).sum()
        )

    def fit(self, free_slope: bool) -> LogisticLine | str:
        """The maximum-likelihood line, or the reason why there is none."""
        bins = self.bins
        if not (self.ranking.positives and self.ranking.negatives):
            return "every row has the same outcome"
        logits = self.bin_logits
        if free_slope:
            occupied = bins.weight > 0
            low, high = logits[occupied[0]], logits[occupied[1]]
            if logits[0] == logits[-1]:
                return "every row has the same probability"
            if low[-1] <= high[0] or high[-1] <= low[0]:
                return "the probabilities separate the outcomes completely"
        prior = float(np.log(self.ranking.positives / self.ranking.negatives))
        stated = min(max(summed(bins.value) / self.total, EPSILON), 1 - EPSILON)
        start = (prior, 0.0) if free_slope else (prior - math.log(stated / (1 - stated)), 1.0)
        weights = None if self.ranking.plain and len(logits) == len(self.ranking.keys) else self.bin_weights
        line = _newton(partial(_score_sums, logits, bins.weight[1], weights), start, free_slope)
        if line is not None and not bins.one_score_each:
            # The bins give a start so close that one step on the rows themselves is almost always the last.
            line = _newton(self._row_sums, (line.intercept, line.slope), free_slope)
        return line or "the fit does not converge"

    def _row_sums(self, intercept: float, slope: float) -> Sequence[float]:
        ranking = self.ranking

        def add(block: slice) -> Sequence[float]:
            weights = None if ranking.plain else ranking.weights(block)
            positives = ranking.labels(block) if weights is None else ranking.labels(block) * weights
            return _score_sums(self.scale.logit(ranking.scores(block)), positives, weights, intercept, slope)

        return [sum(parts) for parts in zip(*map_blocks(add, len(ranking.keys)), strict=True)]


def _score_sums(
    logits: Array, positives: Array, weights: Array | None, intercept: float, slope: float
) -> Sequence[float]:
    """The log-likelihood's two derivatives, and the three entries of its information matrix."""
    chance = _on_line(logits, intercept, slope)
    expected = chance if weights is None else chance * weights
    miss, curvature = positives - expected, expected - expected * chance
    tilted = curvature * logits
    return summed(miss), dot(miss, logits), summed(curvature), summed(tilted), dot(tilted, logits)


def _on_line(logits: Array, intercept: float, slope: float) -> Array:
    against = logits * -slope
    against -= intercept
    return falling_sigmoid(against)


def _newton(
    sums: Callable[[float, float], Sequence[float]], start: tuple[float, float], free_slope: bool
) -> LogisticLine | None:
    """Newton's method. A step is halved while the likelihood falls steeply at its end."""
    (intercept, slope), step, rise = start, (0.0, 0.0), np.inf
    for _ in range(_MOST_ITERATIONS):
        first, second, flat, cross, steep = sums(intercept, slope)
        determinant = flat * steep - cross * cross if free_slope else flat
        if first * step[0] + second * step[1] < -rise / 2 or not determinant > 0:
            step = (step[0] / 2, step[1] / 2)
            intercept, slope, rise = intercept - step[0], slope - step[1], rise / 2
            continue
        if free_slope:
            leverage = (-cross / determinant, flat / determinant)
            step = ((steep * first - cross * second) / determinant, leverage[0] * first + leverage[1] * second)
        else:
            leverage = (1 / flat, 0.0)
            step = (min(max(first / flat, -8.0), 8.0), 0.0)
        intercept, slope, rise = intercept + step[0], slope + step[1], first * step[0] + second * step[1]
        if abs(step[0]) + abs(step[1]) < 3e-5:  # the error that remains is about the square of this
            return LogisticLine(intercept, slope, leverage)
    return None
