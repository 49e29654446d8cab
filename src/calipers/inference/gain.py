"""A model's gain over the best constant prediction, paired on the same rows.

Its influence function is the model's less the constant's. Its variance comes from the summaries, so streams have it
too: confusion counts and a ranking's cells stand in for the rows, and a regression has its joint moments.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from calipers.blocks import Array, dot, summed
from calipers.formulas import Description, Metric
from calipers.formulas.kinds import CountMetric, MeanMetric
from calipers.formulas.means import Mean, Quantile, Quotient
from calipers.inference.averaged import slope_of
from calipers.inference.baselines import constant_influence, no_influence, regression_constant
from calipers.inference.intervals import Interval, IntervalSettings, Tail, hall, two_sided_p
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.row_costs import row_cost_gain
from calipers.inference.statistic import Influence, Statistic, squared_weights
from calipers.inputs.rows import Rows
from calipers.results.estimates import Difference, Estimate, Verdict
from calipers.summaries.confusion import ROWS, SQUARE, WEIGHT, Confusion
from calipers.summaries.row_block import RowBlock

#: The method of a gain whose baseline is the same on any rows.
_OWN_INTERVAL = "the model's own interval"
_PAIRED, _BOUNDED = "paired influence values", "a bound on the paired variance"


class GainVariance(NamedTuple):
    variance: float  #: of the gain
    constant_variance: float
    tail: Tail | None = None
    method: str = _PAIRED


def gain_statistic(metric: Metric, own: ModelStatistics) -> Statistic:
    model = own.statistics[metric.name]
    value = model.value - model.baseline
    if abs(value) <= 1e-12 * abs(model.baseline) < math.inf:
        value = 0.0
    if math.isnan(model.value) or model.interval is None or model.influence is None:
        return Statistic(value, reason=model.reason)
    if math.isnan(value):
        return Statistic(value, reason="there is no value for a constant prediction")
    if too_few_rows(own):
        return Statistic(value, reason="there are so few rows that even a perfect model could be luck")
    if metric.name == "cost" and own.options.cost_columns:
        assert isinstance(own.counts, Confusion) and own.options.costs
        return row_cost_gain(own.counts, own.options.costs, own.design)
    # With class sizes that are fixed, a constant does the same on every sample.
    constant = no_influence if own.spec.class_totals else constant_influence(metric, own)
    if constant is None:
        return Statistic(value, reason="it cannot be tested against a constant prediction")
    if constant is no_influence:
        interval = partial(_shifted, model)
        return replace(model, value=value, baseline=0.0, interval=interval, method=_OWN_INTERVAL)
    pairing = _pairing(metric, own, model.influence, constant)
    if not math.isfinite(pairing.variance + pairing.constant_variance):
        return Statistic(value, reason="the values are too large to square in float64")
    interval, influence = partial(_interval, model, value, pairing), partial(_less, model.influence, constant)
    gain = Statistic(value, 0.0, pairing.variance, interval, influence, pairing.method, bound=model.bound, df=model.df)
    gain.in_units = model.in_units
    return gain


def too_few_rows(own: ModelStatistics) -> bool:
    """Whether the truth has so few orders that no permutation test could reject guessing. A constant truth aside."""
    rows = own.summary.rows
    if rows > 2 / (1 - own.options.level):
        return False
    sizes = [1.0] * rows
    if own.spec.single_label:
        sizes = [size for size in own.class_sizes[ROWS].tolist() if size]
    orders = math.lgamma(rows + 1) - sum(math.lgamma(size + 1) for size in sizes)
    return (len(sizes) > 1 or rows == 1) and orders < math.log(2 / (1 - own.options.level))


def _less(model: Influence, constant: Influence, block: RowBlock) -> Array:
    return model(block) - constant(block)


def _shifted(model: Statistic, settings: IntervalSettings) -> Interval:
    assert model.interval is not None
    low, high = model.interval(settings)
    return low - model.baseline, high - model.baseline


def _pairing(metric: Metric, own: ModelStatistics, model: Influence, constant: Influence) -> GainVariance:
    spec, counts = own.spec, own.counts
    if isinstance(metric, CountMetric) and isinstance(counts, Confusion):
        truth, pred = (side.astype(np.intp if spec.positive is None else bool) for side in (counts.truth, counts.pred))
        rows, weight, square = Rows(truth, pred), counts.mass[WEIGHT], counts.mass[SQUARE]
    elif spec.one_score:
        bins = own.bins[0]
        cells = (bins.rows.ravel() > 0).nonzero()[0]
        rows = Rows(cells >= len(bins.low), score=bins.low.take(cells, mode="wrap"))
        weight, square = bins.weight.take(cells), bins.square.take(cells)
    elif own.sample is not None and (len(own.summary.truths) != 1 or isinstance(metric, MeanMetric)):
        return _from_sample(own, own.sample, own.statistics[metric.name].variance, model, constant)
    else:
        return _from_moments(metric, own)._replace(tail=_histogram_tail(own, model, constant))
    block = RowBlock(rows, spec, own.threshold)
    constants = constant(block)
    gains = model(block) - constants
    gains -= dot(gains, weight) / summed(weight)
    return GainVariance(dot(gains * gains, square), dot(constants * constants, square), _tail(gains, weight, square))


def _tail(gains: Array, weight: Array, square: Array) -> Tail:
    """From groups of like rows, each with its summed weight and summed squared weight."""
    each, squares = gains * (square / weight), gains * gains * square
    rows = float(weight.sum() ** 2 / square.sum())
    return Tail.of(summed(squares), dot(squares, each), dot(squares, each * each), rows)


def _from_sample(
    own: ModelStatistics, sample: RowBlock, variance: float, model: Influence, constant: Influence
) -> GainVariance:
    """Exact while the sample holds every row. `variance` is the model's own, from all the rows."""
    summary, square, modelled, constants = own.summary, squared_weights(sample), model(sample), constant(sample)
    gains, count = modelled - constants, sample.rows.count
    assert count is not None
    if count.sum() < summary.rows:
        square = square * (summary.rows / count.sum())
    sampled, constant_variance = modelled * modelled * square, dot(constants * constants, square)
    # Rare large losses that the sample lacks show as more of the model's variance than its own noise explains.
    missed = max(variance - sampled.sum() - 2 * math.sqrt(dot(sampled, sampled)) * (count.sum() < summary.rows), 0)
    tail = _tail(gains, np.sqrt(square * count * (summary.rows / count.sum())), square)
    return GainVariance(dot(gains * gains, square) + float(missed), constant_variance, tail)


def _from_moments(metric: Metric, own: ModelStatistics) -> GainVariance:
    """One target of a regression."""
    model, constant = own.statistics[metric.name], regression_constant(metric, own, 0)
    moments, result = own.summary.moments[0], own.averages[metric.name][0]
    term = None if isinstance(result, Quantile) else result.term if isinstance(result, Mean) else result.top[0]
    total, gain = moments.total, model.value - model.baseline
    if isinstance(result, Mean) and term == "squared":
        joint = moments.joint[moments.pairs.index(("squared", "truth"))]
        covariance = float(joint[1, 2] - moments.variance("truth") * joint[1, 0]) / total / total
        covariance *= slope_of(result.then, moments.mean(term)) * slope_of(result.then, result.baseline)
        both = model.variance + constant.variance
        return GainVariance(max(both - 2 * covariance, 1e-14 * both), constant.variance)
    variance = (math.sqrt(model.variance) + math.sqrt(constant.variance)) ** 2  # Cauchy and Schwarz
    if term == "absolute":
        # A row gains at most its prediction's distance from the median, and just that if the truth is not between.
        joint = moments.joint[moments.pairs.index(("error", "truth"))]
        offset = moments.mean("error") + moments.mean("truth") - own.summary.truths[0].quantiles([0.5])[0]
        distance = joint[2, 0] + 2 * joint[1, 1] + joint[0, 2] + 2 * offset * (joint[1, 0] + joint[0, 1])
        distance = max(distance + offset**2 * joint[0, 0], 1e-14 * joint[0, 2])
        unit = moments.mean("size") if isinstance(result, Quotient) else 1.0
        if math.isclose(moments.effective_rows, own.summary.rows):
            distance = max(distance - (gain * unit) ** 2 * joint[0, 0], 0)
        else:  # centring under squared weights can add to a sum of squares
            distance = (math.sqrt(distance) + abs(gain * unit) * math.sqrt(joint[0, 0])) ** 2
        error = math.sqrt(distance)
        if isinstance(result, Quotient):
            error += abs(gain) * math.sqrt(moments.sums[moments.names.index("size"), 1, 2])
        variance = min(variance, (error / (unit * total)) ** 2)
    return GainVariance(variance, constant.variance, method=_BOUNDED)


def _histogram_tail(own: ModelStatistics, model: Influence, constant: Influence) -> Tail | None:
    """The moments lack the gains' skew. The density of predictions and errors is fine enough to show it."""
    if not own.summary.histograms:
        return None
    histogram, moments = own.summary.histograms[0], own.summary.moments[0]
    pred, error = np.ldexp(histogram.cells + 0.5, np.array(histogram.exponents)[:, None])[..., None]
    block = RowBlock(Rows(pred - error, pred), own.spec, None)
    gains, weight = model(block) - constant(block), histogram.weights
    return _tail(gains - dot(gains, weight) / moments.total, weight, weight * (moments.total / moments.effective_rows))


def _interval(model: Statistic, value: float, pairing: GainVariance, settings: IntervalSettings) -> Interval:
    """A t interval, lengthened on the side to which the rows' gains are skewed."""
    assert model.interval is not None
    critical = settings.quantile(model.df) * math.sqrt(settings.design_effect)
    variance = pairing.variance * (1 + 1 / max(model.df, 1))
    # Rows that the model and the constant label differently may be rare enough for none to have come up.
    variance = max(variance + model.variance_floor, settings.quantile() ** 2 * model.variance_floor)
    reaches = [critical * math.sqrt(variance)] * 2
    if pairing.tail:
        reaches = list(map(max, reaches, hall(math.sqrt(pairing.variance), pairing.tail, settings)))
    # A difference's error is between the difference and the sum of its terms' errors. The model's own interval knows
    # its metric's small-sample habits, so this lets it decide where the constant's error is the lesser.
    low, high = model.interval(settings)
    constant_reach = critical * math.sqrt(pairing.constant_variance)
    for side, reach in enumerate((max(model.value - low, 0), max(high - model.value, 0))):
        cancels = reach * math.sqrt(pairing.constant_variance / model.variance) if model.variance else constant_reach
        reaches[side] = max(min(reaches[side], reach + constant_reach), reach - cancels)
    return value - reaches[0], value + reaches[1]


def tested_gain(
    metric: Metric, gain: Statistic, settings: IntervalSettings, own: Estimate, cross_fitted: Estimate | None
) -> Difference:
    """`own` is the model's estimate. With a tuned threshold the gain is that of the `cross_fitted` one."""
    fair = cross_fitted or own
    value = gain.value + (fair.value - own.value)
    widest = metric.range[1] - metric.range[0]
    found = gain.estimate(Description(name=metric.name, title="", phrase="", range=(-widest, widest)), settings)
    if math.isnan(found.low) or math.isnan(fair.low):
        return Difference(value, reason=fair.reason or found.reason)
    if gain.method == _OWN_INTERVAL:
        low, high = fair.low - own.baseline, fair.high - own.baseline
    else:
        # As a cross-fitted estimate's does, the interval reaches out to the one at the tuned threshold.
        low, high = found.low + min(value - gain.value, 0), found.high + max(value - gain.value, 0)
        low, high = max(low, -widest), min(high, widest)
    # The p-value is read from the interval's side that faces zero (Altman and Bland 2011), so that the two agree.
    reach, level = value - low if value > 0 else high - value, settings.level
    p = (
        1.0
        if not value
        else two_sided_p(IntervalSettings(level).quantile() * value / reach, math.inf)
        if reach > 0
        else 0.0
    )
    verdict: Verdict
    if low <= 0 <= high:
        p, verdict = max(p, 1 - level), "unclear"
    else:
        verdict = "better" if metric.shortfall(fair.value) < metric.shortfall(own.baseline) else "worse"
    method = f"{found.method}, cross-fitted" if cross_fitted else found.method
    return Difference(value, low, high, p, p, verdict, method)
