"""Intervals of calibration metrics."""

import math
from functools import cache, partial

import numpy as np

from calipers.blocks import Array
from calipers.formulas import Metric
from calipers.formulas.calibration import Calibrated
from calipers.formulas.ranked import Ranked
from calipers.inference.certainty import certain_rows
from calipers.inference.intervals import Interval, IntervalSettings, lone_quantile, of_magnitudes, wilson
from calipers.inference.ranked import RankedStatistic, sandwich, wald
from calipers.inference.statistic import Statistic, undefined
from calipers.summaries.calibration import Calibration, ProbabilityScale
from calipers.summaries.ranking.bins import ScoreBins
from calipers.summaries.row_block import RowBlock
from calipers.summaries.smooth_calibration import MOST_VERTICES, SmoothCalibration

#: A bias of this many standard errors takes a 95% interval's coverage to 93.7%.
_HARMLESS_SHIFT = 1 / 3
#: The usual ten events for a logistic slope (Peduzzi et al. 1996), counted in clusters. With fewer, the line passes
#: through the one or two clusters that overlap the other class, and their residuals hide its error.
SLOPE_CLUSTERS = 10
_LABELS = np.array([[0.0], [1.0]])
CERTAIN_ROWS = (
    "no interval, since some probabilities are 0 or 1, or next to it, and misses among them would decide the slope; "
    "pass unrounded probabilities or logits, or judge by ece"
)


def calibrated(metric: Metric, calibration: Calibration, top_label: bool) -> Statistic:
    result: Calibrated | Ranked = metric.compute(calibration)
    bins = calibration.bins
    if isinstance(result, Ranked):
        return RankedStatistic(metric, calibration.ranking, bins, 0, result).statistic
    if result.influence is None:
        return undefined(result.reason)
    chances = calibration.chances
    table = result.influence(chances, calibration.bin_logits, _LABELS, calibration.ece_bins)
    variance, df = sandwich(table, bins)
    df = min(df, bins.weights_df)
    influence = partial(_calibration_influence, result, calibration.scale, calibration.edges, top_label)
    statistic = Statistic(result.value, result.baseline, variance, None, influence, bound=result.bound)
    if result.gaps is not None:
        statistic.method = "inverted test of folded normal gaps"
        statistic.interval = partial(of_magnitudes, *_gaps_and_errors(result.gaps, calibration))
    elif result.curve is not None:
        statistic.method = "inverted test of the smooth curve's distance"
        # Which probabilities came up also moves the mean distance, even from a curve that is known exactly.
        own = (np.abs(result.curve.gaps_at(chances)) - result.value) / calibration.total
        case_mix = float((bins.square * own * (2 * table - own)).sum())
        statistic.interval = partial(_of_curve, result.value, result.curve, case_mix)
    elif result.expected_share is not None:
        statistic.method = "Wilson's, with a sandwich variance"
        statistic.interval = partial(_of_ratio, result.expected_share, variance, df, bins)
    elif result.optimism is not None:
        statistic.method = "Wald with a sandwich variance, less the isotonic fit's optimism"
        statistic.corrections = -np.array([result.optimism])
        # One row's squared effect is added, so that a sample with no mistake leaves doubt.
        floor = float(bins.typical_weight.max() / calibration.total) ** 2
        statistic.interval = partial(_of_loss_part, result.value, variance + floor, df, result.optimism)
    elif result.has_leverage and _rests_on_certain_rows(result, calibration, variance):
        return Statistic(result.value, result.baseline, reason=CERTAIN_ROWS, bound=result.bound)
    else:
        statistic.fewest_clusters = SLOPE_CLUSTERS * (result.has_leverage and not top_label)
        statistic.method = "Wald with a sandwich variance"  # Huber (1967) and White (1982), on Cox's (1958) line
        statistic.interval = partial(wald, result.value, variance, df)
    return statistic


def _gaps_and_errors(gaps: Array, calibration: Calibration) -> tuple[Array, Array]:
    """Of the ECE bins that have rows."""
    bins, chances, total = calibration.bins, calibration.chances, calibration.total
    by_bin, gaps = calibration.by_ece_bin, gaps[calibration.occupied]
    # A bin's noise is the greater of what was seen and what its probabilities predict, so an all-right bin has some.
    against, weights = 1 - chances, by_bin(calibration.bin_weights)
    observed = by_bin(bins.square[0] * (chances * chances) + bins.square[1] * (against * against))
    noise, squares = calibration.bin_weights * chances * against, weights
    if bins.square is not bins.weight:
        negative, positive = bins.typical_weight.tolist()
        noise, squares = noise * (chances * negative + against * positive), by_bin(bins.pooled_square)
    observed -= squares * (gaps * total / weights) ** 2
    # It is also at least half of one row's weight, as a continuity correction.
    errors = np.sqrt(np.maximum(np.maximum(observed, by_bin(noise)), (squares / weights) ** 2 / 4)) / total
    return (gaps, errors) if weights[weights.argmin()] > 0 else (gaps[weights > 0], errors[weights > 0])


def _of_loss_part(
    value: float, variance: float, df: float, optimism: tuple[float, float], settings: IntervalSettings
) -> Interval:
    """Clusters may make the fit noisier, or only move it as a whole. So the greater optimism grows as a variance does,
    and the lesser only as the interval's arms do.

    The sandwich counts the noise in the fit as if it were signal, which has twice the variance: a noncentral
    chi-square's is 2k + 4λ, not 4(k + λ). The lower arm keeps that surplus, for the skew.
    """
    noise = min(optimism[0] * settings.design_effect / value, 1) if value else 0.0
    low, high = wald(value, variance, df, settings)[0], wald(value, variance * (1 - noise / 2), df, settings)[1]
    return low - optimism[1] * settings.design_effect, high - optimism[0] * math.sqrt(settings.design_effect)


def _of_ratio(expected: float, variance: float, df: float, bins: ScoreBins, settings: IntervalSettings) -> Interval:
    """Wilson's interval for the share of positives, at the number of trials that gives the ratio's own variance.

    It is the score interval of a Poisson count for rare positives. Half a row's squared weight is added to both
    variances, so that a sample without residuals leaves doubt.
    """
    total, squares = float(bins.weight.sum()), float(bins.square.sum())
    share, rows = float(bins.weight[1].sum()) / total, total * total / squares
    trials = (share * (1 - share) + 0.5 / rows) / (variance * expected * expected + 0.5 / rows**2)
    low, high = wilson(share, trials, settings._replace(df=min(settings.df, df)))
    return low / expected, high / expected


def _of_curve(value: float, curve: SmoothCalibration, case_mix: float, settings: IntervalSettings) -> Interval:
    """Neyman's construction for a curve's mean distance from the diagonal, which noise alone makes positive.

    A true curve of a lesser distance is taken to be the observed one scaled down, and one of a greater distance the
    likeliest such curve. Each, plus normal noise of the variance that it implies, gives the distance a mean, a spread
    and a skew. The interval is those under which the observed distance is likely, by Wilson and Hilferty's quantiles.
    `case_mix` is what sampling the probabilities adds to the variance, with its covariance with that noise.
    """
    weights = curve.bins.weight.sum(axis=0)
    shares = curve.at_vertices(weights) / weights.sum()
    errors, critical, widening = curve.errors(), settings.quantile(), math.sqrt(settings.design_effect)
    covariance = curve.covariance()
    variances, axes = np.linalg.eigh(covariance / np.outer(errors, errors))
    noise = _normal_draws()[:, : len(shares)] @ (axes * np.sqrt(variances.clip(0))) @ axes.T * widening
    reach = (2 * critical + 1) * widening * float(shares @ errors)
    outwards = covariance @ (shares * np.where(curve.gaps < -1e-12, -1, 1))
    smaller = np.outer(np.linspace(max(1 - reach / value, 0) if value else 0, 1, 16), curve.gaps)
    larger = curve.gaps + np.outer(np.linspace(0, reach, 17)[1:], outwards / (shares @ np.abs(outwards)))
    curves = np.concatenate([smaller, larger])
    sizes = np.abs(curves) @ shares
    distances = np.array([np.abs(gaps + noise * curve.errors(gaps)) @ shares for gaps in curves])
    centre, spread = distances.mean(axis=1), distances.std(axis=1)
    skew = (((distances - centre[:, None]) / spread[:, None]) ** 3).mean(axis=1).clip(1e-3, 2)
    added = case_mix * settings.design_effect * np.minimum(sizes / (value or 1), 1) ** 2
    growth = np.sqrt(np.maximum(1 + added / spread**2, 0.25))  # a noisy covariance must not cancel the variance
    spread, skew = spread * growth, skew / np.maximum(growth, 1) ** 3

    def quantiles(z: Array | float) -> Array:
        return centre + spread * 2 / skew * ((1 + skew * z / 6 - skew * skew / 36) ** 3 - 1)  # type: ignore[no-any-return]

    # A size below any distance that is likely cannot be missed from below, so the other side takes more of the errors.
    below = quantiles(-critical)
    above = quantiles(np.where(sizes < below, lone_quantile(settings), critical))
    low, high = (float(np.interp(value, np.maximum.accumulate(edge), sizes)) for edge in (above, below))
    if widening > 1:
        # Clusters may move the whole curve without making it rougher, and then add spread but no bias.
        high = max(
            high,
            value + widening * (_of_curve(value, curve, case_mix, settings._replace(design_effect=1.0))[1] - value),
        )
    return low, high


@cache
def _normal_draws() -> Array:
    """Fixed draws in antithetic pairs, whitened so that their mean and covariance are exact."""
    half = np.linalg.qr(np.random.default_rng(0).normal(size=(500, MOST_VERTICES)))[0] * math.sqrt(500)
    return np.concatenate([half, -half])


def _rests_on_certain_rows(result: Calibrated, calibration: Calibration, variance: float) -> bool:
    """Whether chance in the misses at a probability of 0 or 1 shifts the value: in those seen, or in one to expect.

    Many misses do not earn an interval, for a rule that counted them would give one to just the unlucky samples.
    """
    assert result.influence is not None
    bins = calibration.bins
    for end in certain_rows(bins, calibration.scale):
        weight = float(bins.square.sum()) / calibration.total  # of one row, in a sample of the effective size
        logit, label = np.array([end.logit]), np.array([end.miss])
        effect = abs(result.influence(1 - label, logit, label, label)[0])
        if effect * max(math.sqrt(end.missed), min(end.expected, weight)) > _HARMLESS_SHIFT * math.sqrt(variance):
            return True
    return False


def _calibration_influence(
    result: Calibrated, scale: ProbabilityScale, edges: Array, top_label: bool, block: RowBlock
) -> Array:
    def describe() -> tuple[Array, ...]:
        scores, labels = block.top_label if top_label else block.column(0)
        ece_bins = np.add.reduce(scores > edges[:, None], axis=0, dtype=np.uint8)
        return scale.probability(scores), scale.logit(scores), labels, ece_bins

    assert result.influence is not None
    return result.influence(*block.shared("calibration", describe))
