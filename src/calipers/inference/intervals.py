"""Confidence intervals from a value and its variance, each suited to a kind of metric."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from calipers.blocks import Array, summed

Interval = tuple[float, float]

# These were set by simulation. "Constants" in docs/methods.md gives the coverage with and without each.
#: Terms count as heavy-tailed past this kurtosis. A squared normal's is 15, and its samples usually show less.
HEAVY_KURTOSIS = 12.0
#: With the heaviest tail, the long side of a mean's interval grows by this share for each unit of the mean's skewness,
HEAVY_STRETCH = 2.0
#: up to this share.
MOST_STRETCH = 0.6
#: The part of the error rate that an ECE's lower limit takes where the upper limit cannot err.
ECE_LOWER_TAIL = 0.75
#: The standard errors added to each bin's debiased gap, when a true ECE is shared out among the bins.
ECE_GAP_FLOOR = 0.5

#: An ECE's limits are read off a grid of true values, which reaches this many normal half-widths either way.
_GRID_REACH = 1.1
_STEPS = np.linspace(0, 1, 24)


class IntervalSettings(NamedTuple):
    """The confidence level, and how clusters widen an interval. `design_effect` and `df` may be arrays."""

    level: float
    design_effect: Any = 1.0  #: the variance with clusters over the variance with independent rows
    df: Any = math.inf  #: the degrees of freedom of that variance
    tail: "Tail | None" = None  #: the shape that the clusters' sums show
    unseen: float = 0.0  #: the share of the weight that could lie in a kind of cluster that the sample lacks
    withheld: str | None = None  #: why there is no interval, with `df` at 0, if it is not that there is one cluster
    allowance: str = "widened for clusters"  #: what the name of the method gains where `df` is finite

    def quantile(self, df: float = math.inf) -> Any:
        """The two-sided critical value, with the fewer of `df` and the clusters' degrees of freedom."""
        if isinstance(own := self.df, float):
            return _quantile(self.level, df if df < own else own)
        return _quantile.__wrapped__(self.level, np.minimum(self.df, df))


@cache
def _special() -> Any:
    """It is slow to import, and even an import statement that finds it loaded costs as much as a quantile."""
    import scipy.special

    return scipy.special


@lru_cache(maxsize=256)
def _quantile(level: float, df: Any) -> Any:
    stdtrit = _special().stdtrit
    if isinstance(df, float):
        return float(stdtrit(max(df, 1.0), 0.5 + level / 2))
    return stdtrit(np.maximum(df, 1.0), 0.5 + level / 2)


def two_sided_p(statistic: float, df: float) -> float:
    return float(2 * _special().stdtr(max(df, 1.0), -abs(statistic)))


def tail_df(second: Any, fourth: Any, terms: Any) -> Any:
    """Satterthwaite's degrees of freedom of a variance summed from `terms` squares, given their sum and their squares'.

    They are 2 E[V]**2 / Var[V] (Satterthwaite 1946), estimated as 2 / (sum(x**4) / sum(x**2)**2 - 1 / terms). When a
    few rows or clusters make most of a variance, it is itself uncertain, and these are few.
    """
    excess = fourth / (second * second + (second == 0)) - 1 / terms
    if isinstance(excess, float):  # NumPy is slow on single numbers
        return min(2 / excess if excess > 1e-18 else 2e18, terms - 1)
    return np.minimum(2 / np.fmax(excess, 1e-18), terms - 1)


def wilson(share: Any, trials: Any, settings: IntervalSettings) -> tuple[Any, Any]:
    """Wilson's (1927) score interval: the p for which (share - p)**2 <= z**2 p (1 - p) / trials."""
    return score_limits(share, settings.quantile() ** 2 * settings.design_effect / trials)


def score_limits(share: Any, unseen: Any) -> tuple[Any, Any]:
    """Wilson's limits, where `unseen` is z**2 / trials."""
    rest, half = 1 - share, unseen / 2
    reach = np.sqrt(unseen * (share * rest + half / 2))
    # These forms are exactly 0 and 1 at the ends, where `(centre -+ reach) / (1 + unseen)` is off by rounding.
    return share * share / (share + half + reach), 1 - rest * rest / (rest + half + reach)


def unseen_share(trials: float, settings: IntervalSettings) -> float:
    """How common a kind of row could be that did not come up once in so many trials: Wilson's limit for 0."""
    squared: float = settings.quantile() ** 2 * settings.design_effect
    return squared / (trials + squared)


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
        return cls(third / second**1.5, df, max(0.0, 1 - HEAVY_KURTOSIS * second * second / (fourth * terms)))


def hall(error: float, tail: Tail, settings: IntervalSettings) -> Interval:
    """How far a mean's t interval reaches down and up, corrected for skewness by Hall's (1992) transformation.

    With g the skewness of the mean, t + g t**2 / 3 + g**2 t**3 / 27 + g / 6 is nearly symmetric, and is inverted here.
    A sample from a heavy tail usually lacks the tail's worst, so its long side is stretched further.
    """
    tail = settings.tail or tail
    critical = settings.quantile(tail.df)
    # Past this skew the cubic's flat point falls inside the interval, and more skew would shorten the long side.
    skew = min(abs(tail.skew), 1 / (critical + 1 / 6 / critical))

    def invert(quantile: float) -> float:
        shifted = quantile - skew / 6
        return shifted if skew < 1e-6 else 3 / skew * (math.cbrt(1 + skew * shifted) - 1)

    error *= math.sqrt(settings.design_effect)
    stretch = 1 + min(HEAVY_STRETCH * skew, MOST_STRETCH) * tail.heaviness
    short, long = error * invert(critical), -error * invert(-critical) * stretch
    return (short, long) if tail.skew >= 0 else (long, short)


def lone_quantile(settings: IntervalSettings) -> float:
    """The critical value for one limit of an interval whose other limit cannot err."""
    return IntervalSettings(1 - 2 * ECE_LOWER_TAIL * (1 - settings.level), df=settings.df).quantile()  # type: ignore[no-any-return]


def of_magnitudes(gaps: Array, errors: Array, settings: IntervalSettings) -> Interval:
    """For a sum of absolute values of independent normal estimates, which noise alone makes positive.

    This is Neyman's construction. True gaps of each overall size give the sum a mean and a variance, those of folded
    normals (Leone et al. 1961), and the interval is the sizes under which the observed sum is likely.
    """
    widening = math.sqrt(settings.design_effect)
    low, high = _magnitude_limits(gaps, errors * widening, settings, 1.0)
    if widening > 1:
        # Clusters may move the estimates together without making each noisier, and then add spread but no bias.
        high = max(high, _magnitude_limits(gaps, errors, settings, widening)[1])
    return low, high


def _magnitude_limits(gaps: Array, errors: Array, settings: IntervalSettings, widening: float) -> Interval:
    value, critical, variances = summed(np.abs(gaps)), settings.quantile() * widening, errors * errors
    shape = np.sqrt(np.maximum(gaps * gaps - variances, 0)) + ECE_GAP_FLOOR * errors
    shape /= summed(shape)
    variance, noise = summed(variances), summed(errors)
    reach = _GRID_REACH * critical * math.sqrt(variance)
    sizes = _STEPS * (2 * reach + noise) + max(value - reach - noise, 0)
    # Each true gap over its error, and then its folded mean, both in units of sqrt(2) errors: sizes x bins.
    ratio = sizes[:, None] * (shape / errors * math.sqrt(0.5))
    squared = ratio * ratio
    means = np.exp(-squared) * math.sqrt(1 / math.pi) + ratio * _special().erf(ratio)
    centre = means.dot(errors * math.sqrt(2))
    spread = np.sqrt(np.maximum(squared - means * means + 0.5, 0).dot(2 * variances))
    below = centre - critical * spread
    # A size below any sum that is likely cannot be missed from below, so most of the error rate goes to the other side.
    above = centre + spread * np.where(sizes < below, lone_quantile(settings) * widening, critical)
    low, high = (float(np.interp(value, np.maximum.accumulate(edge), sizes)) for edge in (above, below))
    return min(low, value), max(high, value)


def mapped(interval: Interval, function: Callable[[float], float]) -> Interval:
    low, high = function(interval[0]), function(interval[1])
    return (low, high) if low <= high else (high, low)
