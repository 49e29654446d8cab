"""Confidence intervals of ranking metrics: areas, a maximum, a point on the ROC curve, and rates at a cutoff."""

import math
from typing import Any, NamedTuple

import numpy as np

from calipers.blocks import Array
from calipers.formulas.ranked import Proportions, RocPoint
from calipers.inference.intervals import Interval, IntervalSettings, lone_quantile, score_limits, unseen_share, wilson

#: The KS statistic overstates by this many standard errors times n**(-1/6), the rate of a maximum under cube-root
#: asymptotics (Kim and Pollard 1990). Set by simulation: see "Constants" in docs/methods.md.
KS_BIAS = 1.1
#: Its variance gains this over n**2, so that a sample with no spread at the best threshold leaves doubt. Likewise.
KS_VARIANCE_FLOOR = 0.5
#: Each model adds this over n**2 to the variance of a difference in KS, for its own choice of threshold. Likewise.
KS_PAIRED_VARIANCE = 0.25
#: At a point on the ROC curve, each model adds this many rows' squared effect on its threshold to a difference's
#: variance: order statistics vary even where two models flag the same rows. Likewise.
ROC_PAIRED_ROWS = 0.5

_ANGLES = np.linspace(0, math.pi, 41)


class Sizes(NamedTuple):
    """The numbers of Bernoulli trials that an area's rows are worth, for three purposes."""

    #: For the allowance that every interval makes for a kind of row that the sample lacks.
    unseen: float
    #: For the lower limit of a perfect sample, which no other sample's exceeds.
    perfect: float
    #: For the greatest variance that the area can have.
    bounding: float

    @classmethod
    def of(cls, negatives: float, positives: float, over_positives: bool) -> "Sizes":
        if over_positives:
            return cls(positives, positives, positives)
        # A row that is ranked by chance loses half of its pairs, so a class of n rows is worth 2n trials.
        smaller = min(negatives, positives)
        return cls(4 / (1 / negatives + 1 / positives), 2 * smaller, smaller)


def of_area(
    value: float, variance: float, df: float, bias: float, sizes: Sizes, settings: IntervalSettings
) -> Interval:
    """For ROC AUC and average precision: the part of the logit interval that lies within Wilson's.

    When one row makes most of the variance, the degrees of freedom are about 2 and the logit interval runs far out.
    But an AUC's variance is at most A(1 - A) / n, for a smaller class of n rows (van Dantzig 1951), and that is the
    variance that Wilson's interval inverts. For average precision it is the binomial interval of Boyd et al. (2013).
    Where the sample shows a greater variance, as it can with weights, n is lowered to match.
    """
    unseen, perfect = unseen_share(sizes.unseen, settings), unseen_share(sizes.perfect, settings)
    low, high = min(value * (1 - unseen), 1 - perfect), max(value + unseen * (1 - value), perfect)
    if not 1e-13 < value < 1 - 1e-13:  # summed weights miss a perfect value by rounding
        return low, high
    spread = value * (1 - value)
    reach = settings.quantile(df) * math.sqrt(variance * settings.design_effect) / spread
    factor, odds = math.exp(min(reach, 300)), value / (1 - value) * math.exp(-min(max(bias / spread, -1), 1))
    trials = sizes.bounding / max(sizes.bounding * variance / spread, 1)
    least, most = wilson(odds / (1 + odds), trials, settings)
    return min(low, max(odds / (odds + factor), least)), max(high, min(odds * factor / (1 + odds * factor), most))


def of_maximum(value: float, variance: float, pooled: float, settings: IntervalSettings) -> Interval:
    """For the KS statistic: Wald's interval at the best threshold, less the bias of choosing it.

    `pooled` is mn / (m + n). The interval reaches 0 unless Smirnov's test rejects: P(KS > d) = 2 exp(-2 pooled d**2).
    """
    unseen, pooled = unseen_share(pooled, settings), pooled / settings.design_effect
    error = math.sqrt(variance * settings.design_effect + KS_VARIANCE_FLOOR / pooled**2)
    centre, reach = value - KS_BIAS * error * pooled ** (-1 / 6), settings.quantile() * error
    could_be_noise = value * value * pooled < -math.log((1 - settings.level) / 2) / 2
    low = 0.0 if could_be_noise else min(centre - reach, value * (1 - unseen))
    return low, max(centre + reach, value + unseen * (1 - value))


def of_roc_point(point: RocPoint, curve: Array, trials: Array, settings: IntervalSettings) -> Interval:
    """Invert a test that some threshold gives both rates: the least sum of their two squared score statistics.

    This is the profile of Claeskens et al. (2003), with Wilson's statistic for the likelihood ratio. It needs no
    density. `curve` is `ScoreBins.smooth_roc`, and `trials` are the effective negatives and positives.
    """
    low, high = of_roc_points(point.fixed, np.array([point.rate]), curve, trials, settings)
    return float(low[0]), float(high[0])


def of_roc_points(fixed: int, rates: Array, curve: Array, trials: Array, settings: IntervalSettings) -> Array:
    """`of_roc_point` at several rates of the `fixed` class. The settings may hold an array, with one for each."""
    rate, free = rates[:, None], 1 - fixed
    rows, others = trials[[fixed, free], None, None] / np.reshape(settings.design_effect, (-1, 1))

    def limits(quantile: Any) -> tuple[Array, Array, Array]:
        critical = np.reshape(quantile, (-1, 1))
        spent, left = critical * np.cos(_ANGLES), critical * np.sin(_ANGLES)
        # The rates that the sample could show at the true threshold, with Cornish and Fisher's term for their skew.
        shown = rate + spent * np.sqrt(rate * (1 - rate) / rows) + (1 - 2 * rate) * (spent * spent - 1) / (6 * rows)
        flagged = np.interp(shown, curve[fixed], curve[free])
        lows, highs = score_limits(1 - flagged if fixed else flagged, np.maximum(left * left / others, 1e-300))
        return lows.min(axis=1), highs.max(axis=1), shown.max(axis=1) >= 1 if fixed else shown.min(axis=1) <= 0

    low, high, beyond_the_rows = limits(settings.quantile())
    # With so few rows that the threshold could lie beyond them all, the lower limit is 0 and cannot err.
    if beyond_the_rows.any():
        high = np.where(beyond_the_rows, limits(lone_quantile(settings))[1], high)
    return np.array([low, high])


def of_proportions(value: Any, form: Proportions, settings: IntervalSettings) -> tuple[Any, Any]:
    """Zou and Donner's (2008) MOVER: move each proportion to its Wilson limits, and combine the effects by side.

    The proportions are nested, and so uncorrelated unless a row's weight depends on its cell. They may be arrays.
    """
    shares, effects = [part.value for part in form.parts], np.empty((len(form.parts), 2, *np.shape(value)))
    for index, part in enumerate(form.parts):
        limits = wilson(part.value, part.trials, settings)
        effects[index] = [form.formula(*shares[:index], limit, *shares[index + 1 :]) - value for limit in limits]
    effects[np.isnan(effects)] = 0  # a limit at which the formula is undefined
    directions = np.array([part.direction for part in form.parts]) * np.sign(np.diff(effects, axis=1))
    correlation = np.einsum("ic...,jc...->ij...", directions, directions)
    correlation[np.diag_indices(len(shares))] = 1
    sides = effects.min(1).clip(None, 0), effects.max(1).clip(0)
    down, up = (np.sqrt(np.einsum("i...,ij...,j...->...", e, correlation, e).clip(0)) for e in sides)
    return value - down, value + up
