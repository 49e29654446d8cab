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
#: With more bins than this, a fit starts on runs of so many.
_POOLED_FROM, _POOLED_BINS = 4096, 16
_DIVERGES = "the fit does not converge"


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
        else:
            firsts = ranking.first_at_least(np.nextafter(self.edges, dtype.type(np.inf)))
            cuts = np.sort(np.concatenate([bins.starts, firsts[firsts < len(ranking.keys)]]), kind="stable")
            self.bins = cut(ranking, cuts[run_starts(cuts)], self.scale.probability)
        firsts = np.empty(ECE_BINS + 1, np.intp)
        firsts[0], firsts[1:-1], firsts[-1] = 0, self.bins.low.searchsorted(self.edges, "right"), len(self.bins.low)
        sizes = firsts[1:] - firsts[:-1]
        #: The ECE bins that have rows, and that of each of `bins`.
        self.occupied, self.ece_bins = sizes.nonzero()[0], np.arange(ECE_BINS).repeat(sizes)
        self._ece_starts = firsts[self.occupied]
        self.bin_weights = self.bins.pooled_weight
        #: Each bin's mean probability.
        self.chances = self.bins.value / self.bin_weights
        low = self.scale.logit(self.bins.low)
        self.bin_logits = low if self.bins.one_score_each else (low + self.scale.logit(self.bins.high)) / 2

    @cached
    def gaps(self) -> Array:
        """In each ECE bin, the positives' weight less what the probabilities expect, as a share of all the weight."""
        gaps = np.zeros(ECE_BINS)
        gaps[self.occupied] = self.by_ece_bin(self.bins.weight[1] - self.bins.value) / self.total
        return gaps

    def by_ece_bin(self, values: Array) -> Array:
        """Sums of a value for each of `bins`, in the `occupied` ones."""
        return np.add.reduceat(values, self._ece_starts)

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
        return self._lines[free_slope]

    @cached
    def _lines(self) -> dict[bool, LogisticLine | str]:
        """Both, since one reading of the rows serves the two."""
        lines = {free_slope: self._fit_to_bins(free_slope) for free_slope in (False, True)}
        if self.bins.one_score_each:
            return lines
        # The bins give a start so close that one step on the rows themselves is almost always the last.
        starts = {free: (line.intercept, line.slope) for free, line in lines.items() if not isinstance(line, str)}
        known = dict(zip(starts.values(), self._row_sums(list(starts.values())), strict=True)) if starts else {}

        def sums(intercept: float, slope: float) -> Sequence[float]:
            return known.get((intercept, slope)) or self._row_sums([(intercept, slope)])[0]

        return lines | {free: _newton(sums, start, free) or _DIVERGES for free, start in starts.items()}

    def _fit_to_bins(self, free_slope: bool) -> LogisticLine | str:
        bins, logits, positives, negatives = self.bins, self.bin_logits, self.ranking.positives, self.ranking.negatives
        if not (positives and negatives):
            return "every row has the same outcome"
        prior = float(np.log(positives / negatives))
        if free_slope:
            occupied = bins.weight > 0
            least, greatest = (logits.take(at).tolist() for at in (occupied.argmax(1), ~occupied[:, ::-1].argmax(1)))
            if logits[0] == logits[-1]:
                return "every row has the same probability"
            if greatest[0] <= least[1] or greatest[1] <= least[0]:
                return "the probabilities separate the outcomes completely"
            start = prior, 0.0
        else:
            stated = min(max(summed(bins.value) / self.total, EPSILON), 1 - EPSILON)
            start = prior - math.log(stated / (1 - stated)), 1.0
        weights = None if self.ranking.plain and len(logits) == len(self.ranking.keys) else self.bin_weights
        sums = partial(_score_sums, logits, bins.weight[1], weights)
        if not bins.one_score_each and len(logits) > _POOLED_FROM:  # the first steps need no such detail
            rough = _newton(partial(_score_sums, *self._pooled), start, free_slope)
            if rough and (line := _newton(sums, (rough.intercept, rough.slope), free_slope)):
                return line
        return _newton(sums, start, free_slope) or _DIVERGES

    @cached
    def _pooled(self) -> tuple[Array, Array, Array]:
        """The mean logit, the positives' weight and all the weight, in runs of bins."""
        starts = np.arange(0, len(self.bin_logits), _POOLED_BINS)
        parts = (self.bin_logits * self.bin_weights, self.bins.weight[1], self.bin_weights)
        logits, positives, weights = (np.add.reduceat(part, starts) for part in parts)
        return logits / weights, positives, weights

    def _row_sums(self, lines: Sequence[tuple[float, float]]) -> list[list[float]]:
        """At each intercept and slope."""
        ranking = self.ranking

        def add(block: slice) -> list[Sequence[float]]:
            weights = None if ranking.plain else ranking.weights(block)
            positives = ranking.labels(block).astype(np.float64) if weights is None else ranking.labels(block) * weights
            logits = self.scale.logit(ranking.scores(block))
            return [_score_sums(logits, positives, weights, *line) for line in lines]

        return np.sum(map_blocks(add, len(ranking.keys)), axis=0).tolist()  # type: ignore[no-any-return]


def _score_sums(
    logits: Array, positives: Array, weights: Array | None, intercept: float, slope: float
) -> Sequence[float]:
    """The log-likelihood's two derivatives, and the three entries of its information matrix."""
    chance = _on_line(logits, intercept, slope)
    expected = chance if weights is None else chance * weights
    work = positives - expected
    first, second = summed(work), dot(work, logits)
    np.subtract(expected, np.multiply(expected, chance, out=work), out=work)  # the curvature
    flat = summed(work)
    work *= logits
    return first, second, flat, summed(work), dot(work, logits)


def _on_line(logits: Array, intercept: float, slope: float) -> Array:
    if not slope:  # where each fit of a slope starts
        return np.full(logits.shape, 1 / (1 + math.exp(min(-intercept, 709.0))))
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
