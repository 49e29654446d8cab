"""Confidence intervals from a value and its variance, each suited to a kind of metric."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from calipers.blocks import Array

Interval = tuple[float, float]


class Precision(NamedTuple):
    """The confidence level, and how clusters widen an interval. `inflation` and `df` may be arrays."""

    level: float
    inflation: Any = 1.0  #: the variance with clusters over the variance with independent rows
    df: Any = math.inf  #: the degrees of freedom of that variance
    tail: "Tail | None" = None  #: the shape that the clusters' sums show

    def quantile(self, df: float = math.inf) -> Any:
        """The two-sided critical value, with the fewer of `df` and the clusters' degrees of freedom."""
        if isinstance(self.df, float):
            return _quantile(self.level, min(self.df, df))
        return _quantile.__wrapped__(self.level, np.minimum(self.df, df))


@lru_cache(maxsize=256)
def _quantile(level: float, df: Any) -> Any:
    from scipy.special import stdtrit

    critical = stdtrit(np.maximum(df, 1.0), 0.5 + level / 2)
    return float(critical) if isinstance(df, float) else critical


def two_sided_p(statistic: float, df: float) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(max(df, 1.0), -abs(statistic)))


def tail_df(second: Any, fourth: Any, terms: Any) -> Any:
    """Satterthwaite's degrees of freedom of a variance summed from `terms` squares, given their sum and their squares'.

    When a few rows or clusters make most of a variance, it is itself uncertain, and these are few.
    """
    excess = fourth / (second * second + (second == 0)) - 1 / terms
    return np.minimum(2 / np.fmax(excess, 1e-18), terms - 1)


def wilson(share: Any, trials: Any, precision: Precision) -> tuple[Any, Any]:
    unseen = precision.quantile() ** 2 * precision.inflation / trials
    reach = np.sqrt(unseen * (share * (1 - share) + unseen / 4))
    centre = share + unseen / 2
    # These forms are exactly 0 and 1 at the ends, where `(centre -+ reach) / (1 + unseen)` is off by rounding.
    return share * share / (centre + reach), 1 - (1 - share) ** 2 / (1 - share + unseen / 2 + reach)


def unseen_share(trials: float, precision: Precision) -> float:
    """How common a kind of row could be that did not come up once in so many trials."""
    squared: float = precision.quantile() ** 2 * precision.inflation
    return squared / (trials + squared)


def on_logit_scale(
    value: float, variance: float, df: float, trials: float, bias: float, precision: Precision
) -> Interval:
    """For a value from 0 to 1. It is never so narrow as to rule out rows of a kind that `trials` could have missed."""
    unseen = unseen_share(trials, precision)
    low, high = value * (1 - unseen), value + unseen * (1 - value)
    if 0 < value < 1:
        reach = precision.quantile(df) * math.sqrt(variance * precision.inflation) / (value * (1 - value))
        shift = min(max(bias / (value * (1 - value)), -1), 1)
        factor, odds = math.exp(min(reach, 300)), value / (1 - value) * math.exp(-shift)
        low, high = min(low, odds / (odds + factor)), max(high, odds * factor / (1 + odds * factor))
    return low, high


class Tail(NamedTuple):
    """The shape of a mean's sampling distribution."""

    skew: float
    df: float
    #: 0 for terms no heavier in the tail than a squared normal, and towards 1 for those that are much heavier.
    heaviness: float

    @classmethod
    def of(cls, second: float, third: float, fourth: float, terms: float) -> "Tail":
        """From the sums of powers of `terms` influence values."""
        if not (second * second > 0 and math.isfinite(fourth) and fourth > 0):
            return cls(0.0, terms - 1, 0.0)
        # Hall's correction already allows for the part of the variance's noise that moves with the mean.
        df = float(tail_df(second, fourth - third * third / second, terms))
        return cls(third / second**1.5, df, max(0.0, 1 - 12 * second * second / (fourth * terms)))


def hall(error: float, tail: Tail, precision: Precision) -> Interval:
    """How far a mean's t interval reaches down and up, corrected for skewness by Hall's (1992) transformation.

    A sample from a heavy tail usually lacks the tail's worst, so its long side is stretched further. The amount was
    set by simulation, on squared errors from normal to Student's t with 3 degrees of freedom.
    """
    tail = precision.tail or tail
    critical = precision._replace(df=math.inf).quantile(tail.df)
    # Past this skew the cubic's flat point falls inside the interval, and more skew would shorten the long side.
    skew = min(abs(tail.skew), 1 / (critical + 1 / 6 / critical))

    def invert(quantile: float) -> float:
        shifted = quantile - skew / 6
        return shifted if skew < 1e-6 else 3 / skew * (math.cbrt(1 + skew * shifted) - 1)

    error *= math.sqrt(precision.inflation)
    short, long = error * invert(critical), -error * invert(-critical) * (1 + 2 * min(skew, 0.3) * tail.heaviness)
    return (short, long) if tail.skew >= 0 else (long, short)


def of_magnitudes(gaps: Array, errors: Array, precision: Precision) -> Interval:
    """For a sum of absolute values of independent normal estimates, which noise alone makes positive.

    True gaps of each overall size predict a mean and a spread of the sum; the interval is the sizes that fit it.
    """
    from scipy.special import erf

    value, critical = float(np.abs(gaps).sum()), precision.quantile()
    errors = errors * math.sqrt(precision.inflation)
    shape = np.sqrt(np.maximum(gaps * gaps - errors * errors, 0)) + errors / 2
    reach = critical * math.sqrt(errors @ errors)
    sizes = _STEPS * (2.2 * reach + errors.sum()) + max(value - 1.1 * reach - errors.sum(), 0)
    true = sizes[:, None] * (shape / shape.sum())
    ratio = true / errors * math.sqrt(0.5)
    means = errors * math.sqrt(2 / math.pi) * np.exp(-ratio * ratio) + true * erf(ratio)
    centre = means.sum(axis=1)
    spread = np.sqrt(np.maximum(true * true + errors * errors - means * means, 0).sum(axis=1))
    # A size below any sum that is likely cannot be missed from below, so most of the error rate goes to the other side.
    one_sided = precision._replace(level=1 - 1.5 * (1 - precision.level)).quantile()
    above = centre + spread * np.where(sizes < centre - critical * spread, one_sided, critical)
    low, high = (float(np.interp(value, np.maximum.accumulate(e), sizes)) for e in (above, centre - critical * spread))
    return min(low, value), max(high, value)


_STEPS = np.linspace(0, 1, 24)


def mapped(interval: Interval, function: Callable[[float], float]) -> Interval:
    low, high = function(interval[0]), function(interval[1])
    return (low, high) if low <= high else (high, low)
