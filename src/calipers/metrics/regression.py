"""Regression errors, for which 0 is best.

With several outputs, `multioutput` is "uniform_average", "raw_values" (an array, a value for each output) or a weight
for each output.
"""

from math import inf
from typing import Any

import numpy as np

from calipers.blocks import Array, extremes, fill, map_blocks
from calipers.formulas.variants import half_deviance, pinball
from calipers.metrics.containers import refuse_rows
from calipers.metrics.numeric import ArrayLike
from calipers.metrics.options import InputTypeError, check_range, is_within
from calipers.metrics.outputs import Outputs, PerOutput, averaged
from calipers.summaries.losses import EPSILON
from calipers.summaries.quantile import quantile
from calipers.summaries.residuals import residuals


def _absolute(truth: Array, pred: Array) -> Array:
    error = residuals(truth, pred)
    return np.abs(error, out=error)


def _relative(truth: Array, pred: Array) -> Array:
    error, size = _absolute(truth, pred), np.abs(truth, dtype=np.float64)
    error /= size.clip(EPSILON, inf, out=size)
    return error


def _log_ratio(truth: Array, pred: Array) -> Array:
    ratio: Array = np.log1p(pred, dtype=np.float64)
    ratio -= np.log1p(truth, dtype=np.float64)
    return ratio


def _squared_log_error(outputs: Outputs) -> PerOutput:
    found = outputs.mean(_log_ratio, squared=True)
    if not np.isfinite(found).all():
        for name, values in (("y_true", outputs.truth), ("y_pred", outputs.pred)):
            refuse_rows(values <= -1, name, "of -1 or less, for which the log error is undefined")
    return found


def pinball_loss(outputs: Outputs, alpha: float) -> PerOutput:
    check_range("alpha", alpha, 0, 1)
    return outputs.mean(lambda truth, pred: pinball(residuals(truth, pred), float(alpha)))


def tweedie_deviance(outputs: Outputs, power: float) -> float:
    if not (is_within(power, -inf, 0) or is_within(power, 1, inf)) or abs(power) == inf:
        raise InputTypeError(f"`power` must be 0 or less, or 1 or more, not {power}.")
    if power == 0:
        return float(outputs.single().mean(residuals, squared=True))

    def checked(truth: Array, pred: Array) -> Array:
        truth, pred = (np.ascontiguousarray(side, np.float64) for side in (truth, pred))
        lowest = truth.min()
        if not (pred.min() > 0 and (lowest > (0 if power > 0 else -inf) or (lowest == 0 and power < 2))):
            outputs.check()
            refuse_rows(outputs.pred <= 0, "y_pred", f"of 0 or less, which a power of {power} does not allow")
            bad = outputs.truth < 0 if power < 2 else outputs.truth <= 0
            refuse_rows(bad, "y_true", f"{'below 0' if power < 2 else 'of 0 or less'}, which this power does not allow")
        return half_deviance(truth, pred, float(power))

    return 2 * float(outputs.single().mean(checked))


def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of |prediction - truth|."""
    return averaged(Outputs.read(y_true, y_pred, sample_weight).mean(_absolute), multioutput)


def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of (prediction - truth)²."""
    return averaged(Outputs.read(y_true, y_pred, sample_weight).mean(residuals, squared=True), multioutput)


def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The square root of the mean squared error, taken for each output before averaging."""
    return averaged(np.sqrt(Outputs.read(y_true, y_pred, sample_weight).mean(residuals, squared=True)), multioutput)


def mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of (ln(1 + prediction) - ln(1 + truth))². Both must be above -1."""
    return averaged(_squared_log_error(Outputs.read(y_true, y_pred, sample_weight)), multioutput)


def root_mean_squared_log_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The square root of the mean squared log error, taken for each output before averaging."""
    return averaged(np.sqrt(_squared_log_error(Outputs.read(y_true, y_pred, sample_weight))), multioutput)


def mean_absolute_percentage_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of |prediction - truth| / |truth|, as a fraction. A truth of 0 counts as float64's epsilon."""
    return averaged(Outputs.read(y_true, y_pred, sample_weight).mean(_relative), multioutput)


def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The loss that the `alpha` quantile minimises: `alpha` for each unit too low, 1 - `alpha` for each too high."""
    return averaged(pinball_loss(Outputs.read(y_true, y_pred, sample_weight), alpha), multioutput)


def mean_tweedie_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, power: float = 0
) -> float:
    """The mean deviance when the variance grows as the mean to this `power`: 0 is normal, 1 Poisson and 2 gamma.

    Any other power than 0 needs predictions above 0. From 1 the truth must not be negative, and from 2 not 0 either.
    """
    return tweedie_deviance(Outputs.read(y_true, y_pred, sample_weight), power)


def mean_poisson_deviance(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The Tweedie deviance of power 1, for counts."""
    return tweedie_deviance(Outputs.read(y_true, y_pred, sample_weight), 1)


def mean_gamma_deviance(y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The Tweedie deviance of power 2, which measures relative errors."""
    return tweedie_deviance(Outputs.read(y_true, y_pred, sample_weight), 2)


def median_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    multioutput: ArrayLike = "uniform_average",
    sample_weight: ArrayLike | None = None,
) -> Any:
    """The median of |prediction - truth|."""
    outputs = Outputs.read(y_true, y_pred, sample_weight, signed=False)
    return averaged(np.array([_median_error(column) for column in outputs.columns()]), multioutput)


@np.errstate(all="ignore")
def _median_error(outputs: Outputs) -> float:
    errors = fill(np.empty(len(outputs.truth)), lambda block: _absolute(outputs.truth[block], outputs.pred[block]))
    outputs.check(errors.max())
    return quantile(errors, 0.5, outputs.weight)


@np.errstate(all="ignore")
def max_error(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The greatest |prediction - truth|."""
    truth, pred, _ = outputs = Outputs.read(y_true, y_pred, None).single()
    greatest = float(np.abs(map_blocks(lambda block: extremes(residuals(truth[block], pred[block])), len(truth))).max())
    outputs.check(greatest)
    return greatest
