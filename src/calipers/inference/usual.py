"""What usually happens, over all the rows, when the model gives a certain score or predicts a certain value."""

from dataclasses import dataclass

import numpy as np

from calipers.blocks import Array
from calipers.sorting import run_starts
from calipers.summaries.losses import sigmoid
from calipers.summaries.ranking.bins import ScoreBins

#: Probabilities are kept this far from 0 and 1, in log odds, so that one certain miss cannot decide a test.
_SUREST = 12.0
_KINKS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
#: How far a plain curve may leave a straight line, in log odds or in usual errors.
_BEND = 0.3
_ROWS_PER_KNOT = 150
_MOST_KNOTS = 24


def log_odds(scores: Array, kind: str) -> Array:
    """Of probabilities, their logs or logits, within bounds."""
    values = scores.astype(np.float64, copy=False)
    if kind != "logits":
        values = (np.exp(values) if kind == "log" else values).clip(1e-9, 1 - 1e-9)
        values = np.log(values / (1 - values))
    return values.clip(-_SUREST, _SUREST)


@dataclass(frozen=True, eq=False)
class UsualRate:
    """The share of positives at each score: a logistic regression on a linear spline (Harrell 2015, chapter 2).

    The spline is in the log odds of a probability, or of a raw score's rank.
    """

    kind: str  #: "proba", "log" (of a probability), "logits" or "score"
    ranks: tuple[Array, Array]  #: raw scores, and the log odds of their ranks
    knots: Array
    values: Array  #: the usual log odds at the knots
    centre: float  #: the log odds of a positive among all the rows

    @classmethod
    def of(cls, bins: ScoreBins, kind: str, plain: bool = False) -> "UsualRate":
        """With `plain`, it stays near a straight line; for raw scores, it runs one way."""
        negatives, positives = bins.weight * (bins.weight.sum() / bins.square.sum())  # in effective rows
        rows = negatives + positives
        shares = (negatives / max(negatives.sum(), 1e-300) + positives / max(positives.sum(), 1e-300)).cumsum()
        shares /= shares[-1]
        if kind == "score":
            middle = (bins.low.astype(np.float64) / 2 + bins.high / 2).clip(-1e300, 1e300)
            places = log_odds((rows.cumsum() - rows / 2) / rows.sum(), "proba")
            kept = np.unique(places.searchsorted(np.linspace(places[0], places[-1], 96)).clip(0, len(rows) - 1))
            ranks = middle[kept], places[kept]
            x = np.interp(middle, *ranks)
        else:
            ranks, x = (np.empty(0), np.empty(0)), (log_odds(bins.low, kind) + log_odds(bins.high, kind)) / 2
        kinks = np.unique(x[shares.searchsorted(_KINKS)])
        knots = np.unique(np.r_[-_SUREST, kinks, _SUREST])
        centre = float(np.log((positives.sum() + 0.5) / (negatives.sum() + 0.5)))

        def basis(at: Array) -> Array:
            return np.column_stack([np.ones(len(at)), at, np.maximum(at[:, None] - kinks, 0)])

        penalty = np.r_[1e-3, 1e-2, np.ones(len(kinks))]  # a kink needs evidence
        near = run_starts(np.floor(x * 32))  # so close that pooling them changes no digit that matters
        total = np.add.reduceat(rows, near)
        pooled = np.add.reduceat(rows * x, near) / np.maximum(total, 1e-300)
        design, hits = basis(pooled), np.add.reduceat(positives, near)
        values = basis(knots) @ logistic_fit(design, hits, total, penalty, centre)
        if plain:
            intercept, slope = logistic_fit(design[:, :2], hits, total, penalty[:2], centre)
            if kind == "score":
                nearest = np.rint(np.interp(pooled, knots, np.arange(len(knots)))).astype(np.intp)
                way = np.copysign(1, slope)
                values = way * isotonic(way * values, np.bincount(nearest, total, len(knots)) + 1e-9 * total.sum())
            else:
                values = values.clip(intercept + slope * knots - _BEND, intercept + slope * knots + _BEND)
        return cls(kind, ranks, knots, values.clip(-3 * _SUREST, 3 * _SUREST), centre)

    def placed(self, scores: Array) -> Array:
        """Where scores lie on the spline's axis. For probabilities and logits, that is the stated log odds."""
        return np.interp(scores, *self.ranks) if self.kind == "score" else log_odds(scores, self.kind)

    def at(self, places: Array) -> Array:
        """The usual log odds at such places."""
        return np.interp(places, self.knots, self.values)

    def __call__(self, scores: Array) -> Array:
        return sigmoid(self.at(self.placed(scores)))


def isotonic(values: Array, weights: Array) -> Array:
    """The nearest rising sequence to a few values, by the max-min formula (Barlow et al. 1972)."""
    first, last = np.indices((len(values),) * 2)
    run = (first[..., None] <= np.arange(len(values))) & (np.arange(len(values)) <= last[..., None])
    means = run @ (values * weights) / np.maximum(run @ weights, 1e-300)
    return np.array([means[: at + 1, at:].min(axis=1).max() for at in range(len(values))])


def logistic_fit(design: Array, positives: Array, rows: Array, penalty: Array, intercept: float) -> Array:
    """Ridge logistic regression by Newton's method with step halving. The first column is the constant."""

    def loss(coefficients: Array) -> float:
        z = design @ coefficients
        return float(rows @ np.logaddexp(0, z) - positives @ z + penalty @ coefficients**2 / 2)

    fitted = np.r_[intercept, np.zeros(design.shape[1] - 1)]
    least = loss(fitted)
    for _ in range(30):
        p = sigmoid(design @ fitted)
        gradient = (positives - rows * p) @ design - penalty * fitted
        step = np.linalg.solve(design.T * (rows * p * (1 - p)) @ design + np.diag(penalty), gradient)
        if not step @ gradient > 1e-3:
            return fitted + np.nan_to_num(step)  # type: ignore[no-any-return]
        while (lower := loss(fitted + step)) > least and step @ gradient > 1e-9:
            step /= 2
        fitted, least = fitted + step, lower
    return fitted  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class UsualValue:
    """The mean of a quantity at each prediction: straight lines between the means of groups of similar predictions."""

    knots: Array
    values: Array

    @classmethod
    def of(cls, pred: Array, values: Array, mass: Array) -> "UsualValue":
        """From rows in ascending order of `pred`."""
        groups = min(max(len(pred) // _ROWS_PER_KNOT, min(len(pred) // 20, 4), 1), _MOST_KNOTS)
        # Groups are smaller towards the ends, where predictions lie far apart.
        even = np.arange(groups) / groups
        firsts = ((even + np.sin(even * np.pi / 2) ** 2) / 2 * len(pred)).astype(np.intp)
        starts = np.unique(pred.searchsorted(pred[firsts]))
        total = np.add.reduceat(mass, starts)
        return cls(np.add.reduceat(mass * pred, starts) / total, np.add.reduceat(mass * values, starts) / total)

    def __call__(self, pred: Array) -> Array:
        return np.interp(pred, self.knots, self.values)

    def nearly_level(self) -> "UsualValue":
        middle = np.median(self.values)
        return UsualValue(self.knots, self.values.clip(middle - _BEND, middle + _BEND))

    def without_peaks(self) -> "UsualValue":
        values = self.values.copy()
        values[1:-1] = np.minimum(values[1:-1], np.maximum(values[:-2], values[2:]))
        return UsualValue(self.knots, values)

    def as_size(self, pred: Array) -> Array:
        """For a size. Beyond the outer knots it grows with the prediction, as far as it did before them."""
        sizes = self(pred)
        for end, outside in ((0, pred < self.knots[0]), (-1, pred > self.knots[-1])):
            inner = len(self.knots) // 2 - (end and len(self.knots) == 2)
            reach, growth = self.knots[end] / self.knots[inner], self.values[end] / self.values[inner]
            if 0 < reach != 1 and 0 < growth < np.inf:
                power = np.clip(np.log(growth) / np.log(reach), 0, 1)
                sizes[outside] *= np.maximum(pred[outside] / self.knots[end], 0.05) ** power
        return sizes
