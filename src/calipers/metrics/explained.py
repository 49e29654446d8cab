"""The share of a constant prediction's loss that a regression removes. 1 is best, and 0 is no better than a constant.

A constant truth leaves the share undefined: it is then 1 for perfect predictions and 0 for any others, or with
`force_finite=False` NaN and -inf.
"""

from math import nan
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.formulas.regression import half_deviance
from calipers.metrics.annotations import (
    ArrayLike,
    Multioutput,
    Score,
    VarianceMultioutput,
)
from calipers.metrics.docstrings import (
    ONE_OUTPUT,
    OUTPUTS,
    VARIANCE,
    documented,
)
from calipers.metrics.options import check_flag
from calipers.metrics.outputs import Outputs, PerOutput, averaged
from calipers.metrics.regression import pinball_loss, tweedie_deviance
from calipers.summaries.ranking.quantile import quantile
from calipers.summaries.residuals import residuals
from calipers.warning import has_one_row


def _truth(truth: Array, pred: Array) -> Array:
    return truth.astype(np.float64, copy=False)


@np.errstate(all="ignore")
def _explained(loss: PerOutput, baseline: PerOutput, multioutput: ArrayLike, force_finite: bool = True) -> Any:
    share = 1 - np.divide(loss, baseline)
    if force_finite and np.count_nonzero(baseline) < np.size(baseline):
        share = np.where(baseline == 0, loss == 0, share)
    return averaged(share, multioutput)


def _of_variance(loss: PerOutput, variance: PerOutput, multioutput: ArrayLike, force_finite: bool) -> Any:
    check_flag("force_finite", force_finite)
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        multioutput = variance if np.size(variance) > 1 and variance.any() else "uniform_average"
    return _explained(loss, variance, "uniform_average" if multioutput is None else multioutput, force_finite)


@documented(VARIANCE)
def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: VarianceMultioutput = "uniform_average",
    force_finite: bool = True,
) -> Score:
    """R², the share of the truth's variance that the model accounts for: 1 - MSE / that variance.

    Returns:
        A float, or with `multioutput="raw_values"` an array with a value for each output. 1 is best, 0 is no better
        than a constant, and below 0 is worse. A single row gives NaN, with a warning.

    Examples:
        >>> from calipers import metrics
        >>> truth, pred = [10, 20, 30, 40], [11, 19, 30, 46]
        >>> round(metrics.r2_score(truth, pred), 3)
        0.924
    """
    outputs = Outputs.read(y_true, y_pred, sample_weight)
    loss, variance = outputs.mean_square_and_variance(residuals, _truth)
    return nan if has_one_row(len(outputs.truth), "R²") else _of_variance(loss, variance, multioutput, force_finite)


@documented(VARIANCE)
def explained_variance_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: VarianceMultioutput = "uniform_average",
    force_finite: bool = True,
) -> Score:
    """R² after forgiving a constant offset: 1 - the errors' variance / the truth's.

    Returns:
        A float, or with `multioutput="raw_values"` an array with a value for each output. 1 is best, 0 is no better
        than a constant, and below 0 is worse.

    Examples:
        >>> from calipers import metrics
        >>> metrics.explained_variance_score([1, 2, 3], [11, 12, 13])
        1.0
    """
    outputs = Outputs.read(y_true, y_pred, sample_weight)
    (_, loss), (_, variance) = outputs.mean_and_variance(residuals), outputs.mean_and_variance(_truth)
    return _of_variance(loss, variance, multioutput, force_finite)


@documented(ONE_OUTPUT)
def d2_tweedie_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None, power: float = 0
) -> float:
    """The share of the mean's Tweedie deviance that the model removes. With a `power` of 0 it is R².

    Returns:
        A float. 1 is best, 0 is no better than a constant, and below 0 is worse. A single row gives NaN, with a
        warning.

    Examples:
        >>> from calipers import metrics
        >>> truth, pred = [10, 20, 30, 40], [11, 19, 30, 46]
        >>> round(metrics.d2_tweedie_score(truth, pred, power=1), 3)
        0.955
    """
    outputs = Outputs.read(y_true, y_pred, sample_weight)
    loss = tweedie_deviance(outputs, power)
    if has_one_row(len(outputs.truth)):
        return nan
    mean, baseline = outputs.mean_and_variance(_truth)
    if power and baseline:
        baseline = 2 * outputs.mean(lambda truth, pred: half_deviance(_truth(truth, pred), mean, float(power)))
    return float(_explained(loss, baseline, "uniform_average"))


@documented(OUTPUTS)
def d2_pinball_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: Multioutput = "uniform_average",
) -> Score:
    """The share of the best constant's pinball loss that the model removes. That constant is the `alpha` quantile.

    Returns:
        A float, or with `multioutput="raw_values"` an array with a value for each output. 1 is best, 0 is no better
        than a constant, and below 0 is worse. A single row gives NaN, with a warning.

    Examples:
        >>> from calipers import metrics
        >>> truth, pred = [10, 20, 30, 40], [11, 19, 30, 46]
        >>> round(metrics.d2_pinball_score(truth, pred, alpha=0.9), 3)
        0.733
    """
    outputs = Outputs.read(y_true, y_pred, sample_weight, signed=False)
    loss = pinball_loss(outputs, alpha)
    if has_one_row(len(outputs.truth)):
        return nan
    best = [quantile(column.truth.astype(np.float64), alpha, outputs.weight) for column in outputs.columns()]
    baseline = pinball_loss(outputs._replace(pred=np.broadcast_to(best, outputs.truth.shape)), alpha)
    return _explained(loss, baseline, multioutput)


@documented(OUTPUTS)
def d2_absolute_error_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: Multioutput = "uniform_average",
) -> Score:
    """The share of the median's absolute error that the model removes.

    Returns:
        A float, or with `multioutput="raw_values"` an array with a value for each output. 1 is best, 0 is no better
        than a constant, and below 0 is worse. A single row gives NaN, with a warning.

    Examples:
        >>> from calipers import metrics
        >>> truth, pred = [10, 20, 30, 40], [11, 19, 30, 46]
        >>> round(metrics.d2_absolute_error_score(truth, pred), 3)
        0.8
    """
    return d2_pinball_score(y_true, y_pred, sample_weight=sample_weight, multioutput=multioutput)
