"""The tables in `report.bands`, which are computed when first read. Every band is pointwise.

roc          `recall_low` and `recall_high` at each `fpr`.
pr           `precision_low` and `precision_high` at each `recall`.
decision     `net_benefit_low` and `net_benefit_high` at each `probability`.
calibration  The smooth calibration curve: `observed`, `observed_low` and `observed_high` at each `predicted`.
risks        With one probability a row: a histogram of them, with `low`, `high`, `negatives` and `positives`.
summary      Likewise: that curve's `ici` and the `oe_ratio`, in one row.
split        Likewise: the `miscalibration`, `discrimination` and `uncertainty` of log loss, then of the Brier score.
dependence   Where rows are not independent: see `threshold_intervals.Sampling`.
"""

import numpy as np

from calipers.blocks import Array
from calipers.inference.intervals import IntervalSettings, wilson
from calipers.inference.ranking_intervals import of_roc_points
from calipers.inference.threshold_intervals import Sampling
from calipers.results.plain import Columns
from calipers.summaries.ranking.bins import ScoreBins
from calipers.summaries.smooth_calibration import SmoothCalibration

_RECALLS = np.concatenate([[0.005], np.arange(1, 50) / 50, [0.995]])
_FALSE_POSITIVE_RATES = np.unique(np.concatenate([np.geomspace(1e-6, 0.01, 17), np.arange(1, 20) / 200, _RECALLS]))


def _scores_at(bins: ScoreBins, label: int, rates: Array) -> Array:
    """The thresholds that flag these shares of one class."""
    above = bins.above[label, ::-1]
    return bins.low[::-1].take(above.searchsorted(rates * above[-1] * (1 - 1e-11)), mode="clip").astype(np.float64)  # type: ignore[no-any-return]


def _along_roc(bins: ScoreBins, fixed: int, rates: Array, sampling: Sampling) -> Array:
    """The limits of `recall_at_specificity`, or of `specificity_at_recall`, at each rate of the fixed class."""
    settings = sampling.settings("pr" if fixed else "roc", _scores_at(bins, fixed, rates))
    limits = of_roc_points(fixed, rates, bins.smooth_roc, bins.effective_rows, settings)
    return np.where(np.isnan(settings.design_effect), np.nan, limits)


def roc_band(bins: ScoreBins, sampling: Sampling) -> Columns:
    rates = _FALSE_POSITIVE_RATES[0.1 / bins.effective_rows[0] <= _FALSE_POSITIVE_RATES]
    low, high = _along_roc(bins, 0, rates, sampling)
    return {"fpr": rates, "recall_low": low, "recall_high": high}


def pr_band(bins: ScoreBins, sampling: Sampling) -> Columns:
    """The odds of precision are those of a positive, times recall / fpr. MOVER joins the two on the log scale."""
    (negatives, positives), typical = bins.above[:, 0], bins.typical_weight
    share = positives / (negatives + positives)
    least, most = np.log(1 - _along_roc(bins, 1, _RECALLS, sampling)[::-1])
    fpr = np.log(np.interp(_RECALLS, *bins.smooth_roc[::-1]).clip(1e-300)).clip(least, most)
    ends = np.array([[share], [share]])
    if not sampling.fixed_shares:
        trials = (negatives + positives) / ((1 - share) * typical[1] + share * typical[0])
        ends = np.reshape(wilson(share, trials, sampling.settings("pr", _scores_at(bins, 1, _RECALLS))), (2, -1))
    down, up = np.log(ends / (1 - ends) * negatives / positives)
    odds = np.log(positives / negatives * _RECALLS) - fpr
    low, high = odds - np.hypot(down, most - fpr), odds + np.hypot(up, fpr - least)
    return {"recall": _RECALLS, "precision_low": 1 / (1 + np.exp(-low)), "precision_high": 1 / (1 + np.exp(-high))}


def calibration_band(curve: SmoothCalibration, settings: IntervalSettings, fixed_shares: bool) -> Columns:
    """A normal interval about the loess fit at each vertex, cut to 0 and 1."""
    observed, variance = curve.vertices + curve.gaps, curve.errors() ** 2
    added = variance * (settings.design_effect - 1)
    if fixed_shares:  # the numbers of positives and negatives do not vary, so their part comes off
        chance = (curve.probabilities + curve.gaps_at(curve.probabilities)).clip(0, 1)
        moved = curve.kernel @ (curve.bins.weight.sum(axis=0) * chance * (1 - chance))
        variance = np.maximum(variance - moved**2 * (1 / curve.bins.effective_rows).sum(), variance / 10)
    reach = settings.quantile() * np.sqrt(variance + added)
    observed, reach = observed.clip(0, 1), np.where(np.greater(settings.df, 0), reach, np.nan)
    return {
        "predicted": curve.vertices,
        "observed": observed,
        "observed_low": (observed - reach).clip(0, 1),
        "observed_high": (observed + reach).clip(0, 1),
    }
