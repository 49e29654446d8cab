"""Metrics of whether probabilities mean what they say."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, nan

import numpy as np

from calipers.blocks import Array, dot
from calipers.formulas.kinds import calibration_metric
from calipers.formulas.registry import SINGLE_LABEL
from calipers.summaries.calibration import Calibration
from calipers.summaries.smooth_calibration import SmoothCalibration


@dataclass(slots=True)
class Calibrated:
    value: float
    baseline: float = nan
    #: How far a unit of weight moves the value, given a row's probability, logit, label and ECE bin.
    influence: Callable[[Array, Array, Array, Array], Array] | None = None
    reason: str | None = None
    bound: float = 0.0
    gaps: Array | None = None  #: where the value is a sum of magnitudes: each bin's signed part
    has_leverage: bool = False  #: whether a row's influence grows with its logit
    curve: SmoothCalibration | None = None  #: where the value is this curve's mean distance from the diagonal
    expected_share: float | None = None  #: where the value is the share of positives over this one
    optimism: tuple[float, float] | None = None  #: the least and the most that fitting noise adds to the value


def _coefficient(c: Calibration, free_slope: bool, baseline: float) -> Calibrated:
    line = c.fit(free_slope)
    if isinstance(line, str):
        return Calibrated(nan, reason=line)
    value = line.slope if free_slope else line.intercept
    bound = c.rounding_effect(line)
    return Calibrated(
        value, baseline, lambda p, z, y, ece_bin: line.influence(z, y), bound=bound, has_leverage=free_slope
    )


@calibration_metric(
    usual=True,
    best=1,
    range=(-inf, inf),
    formula="b in the logistic regression logit P(positive) = a + b logit(probability)",
    tasks=SINGLE_LABEL,
)
def calibration_slope(c: Calibration) -> Calibrated:
    """Whether the probabilities are as bold as they should be: below 1 they are too extreme, above 1 too timid. Check
    it before anyone reads them as risks. With several classes it judges the predicted label's probability."""
    return _coefficient(c, free_slope=True, baseline=nan)


@calibration_metric(
    usual=True,
    best=0,
    range=(-inf, inf),
    formula="a in the logistic regression logit P(positive) = a + logit(probability)",
    tasks=SINGLE_LABEL,
)
def calibration_intercept(c: Calibration) -> Calibrated:
    """Whether the probabilities are right on the whole: below 0 they are too high, above 0 too low. Check it after
    resampling or reweighting in training. With several classes it judges the predicted label's probability."""
    return _coefficient(c, free_slope=False, baseline=0.0)


@calibration_metric(
    usual=True,
    best=0,
    range=(0, 1),
    formula="sum over the bins [0, 0.1], (0.1, 0.2], ... of their share of rows x |frequency - mean probability|",
    title="Expected calibration error",
    tasks=SINGLE_LABEL,
)
def ece(c: Calibration) -> Calibrated:
    """The average gap between stated probability and observed frequency. Use it beside log loss, never alone: a
    constant scores 0, and noise makes small samples look worse. With several classes it judges the predicted label's
    probability."""
    gaps, total = c.gaps, c.total
    value, signs = float(np.abs(gaps).sum()), np.sign(gaps)
    return Calibrated(
        value, 0.0, lambda p, z, y, ece_bin: (signs[ece_bin] * (y - p) - value) / total, None, c.rounding_bound, gaps
    )


@calibration_metric(
    best=1,
    range=(0, inf),
    formula="positives / the sum of the probabilities",
    title="O:E ratio",
    phrase="O:E ratio",
)
def oe_ratio(c: Calibration) -> Calibrated:
    """The positives observed for each one that the probabilities expect: below 1 they are too high on the whole, above
    1 too low. Check it when a risk model is taken to a new place or time."""
    expected = float(c.bins.value.sum())
    if not expected > 1e-100 * c.total:
        return Calibrated(nan, reason="every probability is 0, so no positives are expected")
    value = c.ranking.positives / expected
    bound = value * dot(c.bin_weights, c.rounding_steps) / expected
    return Calibrated(
        value, 1.0, lambda p, z, y, ece_bin: (y - value * p) / expected, None, bound, expected_share=expected / c.total
    )


@calibration_metric(
    best=0,
    range=(0, 1),
    formula="mean |smoothed frequency - probability|, smoothed by loess of degree 2 and span 0.75",
    title="Integrated calibration index",
)
def ici(c: Calibration) -> Calibrated:
    """The average gap between stated probability and a smooth curve of observed frequency. It is ECE without bins, and
    customary for clinical risk models. A constant scores 0, and noise makes small samples look worse."""
    curve, total = c.smooth, c.total  # Austin and Steyerberg (2019)
    places, vertices, heights = curve.probabilities, curve.vertices, curve.gaps
    gaps = curve.gaps_at(places)
    value = min(dot(c.bin_weights, np.abs(gaps)) / total, 1.0)
    # A row's residual from each vertex's quadratic moves that vertex, towards the diagonal or away from it.
    signed = curve.at_vertices(c.bin_weights * np.sign(gaps.round(12))) / total
    slopes, offsets = signed @ curve.kernel, signed @ (curve.kernel * curve.local_fits())

    def influence(p: Array, z: Array, y: Array, ece_bin: Array) -> Array:
        own = (np.abs(np.interp(p, vertices, heights)) - value) / total
        return y * np.interp(p, places, slopes) - np.interp(p, places, offsets) + own  # type: ignore[no-any-return]

    # A shift of each probability moves its gap by as much, and the curve with it. This is twice their first-order sum.
    steepness = np.abs(np.diff(vertices + heights)).sum() / max(vertices[-1] - vertices[0], 1e-300)
    bound = 2 * (1 + float(steepness)) * dot(c.bin_weights, c.rounding_steps) / total
    return Calibrated(value, 0.0, influence, bound=bound, curve=curve)
