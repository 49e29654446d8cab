"""Intervals of means, of quotients of means, and of quantiles."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from calipers.blocks import Array
from calipers.formulas import Metric
from calipers.formulas.means import Errors, Losses, Mean, Quantile, Quotient, unexplained_to_score
from calipers.inference.intervals import Interval, IntervalSettings, Tail, hall, mapped, unseen_share, wilson
from calipers.inference.statistic import ROUNDING, Statistic, average, undefined
from calipers.summaries.moments import Moments
from calipers.summaries.ranking.keys import MANTISSA_BITS
from calipers.summaries.row_block import RowBlock

Average = Mean | Quotient | Quantile

#: The power of a product of two powers, each from 0 to 2.
_POWERS = np.add.outer(np.arange(3), np.arange(3))
_TOO_LARGE = "the errors are too large to square in float64"
#: The continuity correction of a quantile's interval, in rows. Set by simulation: see "Constants" in docs/methods.md.
QUANTILE_CONTINUITY = 0.25


def averaged(metric: Metric, result: Average, summary: Losses | Errors, target: int) -> Statistic:
    if isinstance(result, Mean):
        statistic = _mean(metric, result, summary.moments, target)
        is_alone = isinstance(summary, Errors) and summary.moments.effective_rows < 1 + 1e-9
        if is_alone and not (result.is_share or statistic.reason):
            return Statistic(statistic.value, statistic.baseline, reason="one row cannot show how errors vary")
        return statistic
    if isinstance(result, Quotient):
        return _quotient(result, summary.moments, target)
    assert isinstance(summary, Errors)
    return _quantile(result, summary, target)


def plain_value(result: Mean | Quotient, moments: Moments) -> float:
    """NaN where it is undefined."""
    if isinstance(result, Mean):
        return math.nan if result.reason else result.then(moments.mean(result.term))
    top, bottom = _sides(result, moments)
    return result.then(top / bottom) if bottom else math.nan


def value_only(metric: Metric, result: Average, errors: Errors, target: int) -> Statistic:
    """The value and baseline of `averaged`, without the work that its interval needs."""
    if not isinstance(result, Quantile) and not math.isnan(value := plain_value(result, errors.moments)):
        return Statistic(value, result.then(result.baseline))
    if isinstance(result, Quantile) and result.share < 1:
        return Statistic(float(errors.absolute.quantiles([result.share])[0]), result.baseline)
    return averaged(metric, result, errors, target)


def mean_of_values(metric: Metric, moments: Moments, rows: int) -> Statistic:
    result: Mean = metric.compute(moments)
    statistic = _mean(metric, result, moments, 0)
    if rows == 1 and not result.is_share:
        return Statistic(statistic.value, reason="one value cannot show how values vary")
    if result.is_share and math.isclose(moments.effective_rows, rows):  # McNemar's test applies
        statistic.trials, statistic.df = rows, math.inf
    return statistic


def slope_of(then: Callable[[float], float], at: float) -> float:
    """The derivative that the delta method needs, by a central difference."""
    if then is float or not at:
        return 1.0
    if then is unexplained_to_score:
        return -1.0
    return (then(at * (1 + 1e-6)) - then(at * (1 - 1e-6))) / (2e-6 * at)


def _before(slope: float, settings: IntervalSettings) -> IntervalSettings:
    """The clusters' skew is the metric's. That of a mean which the metric falls with has the other sign."""
    tail = settings.tail
    return settings._replace(tail=tail._replace(skew=-tail.skew)) if tail and slope < 0 else settings


def _shape(moments: Moments, term: str) -> tuple[float, float, Tail]:
    """The variance of a term's mean, the factor that takes off that variance's bias, and the mean's shape.

    A row with a share h of the weight draws the mean to itself, so its squared residual is short by 1 - 2h + sum(h**2).
    The factor undoes that at the mean h of the rows that make the variance (as HC2 does: MacKinnon and White 1985),
    and is n / (n - 1) with equal weights. The degrees of freedom are at most Satterthwaite's for the weights alone,
    sum(w**2)**2 / sum(w**4) (as in Bell and McCaffrey 2002): heavy rows count even where they happened to lose little.
    """
    sums, total = moments.sums[moments.names.index(term)], np.float64(moments.total)
    second, third, fourth = (float(sums[power - 1, power] / total**power) for power in (2, 3, 4))
    if math.sqrt(abs(second)) <= ROUNDING * abs(moments.mean(term)) < math.inf:  # all alike, but for rounding
        second = third = fourth = 0.0
    rows = moments.effective_rows
    tail = Tail.of(second, third, fourth, rows)
    leverage = float(sums[2, 2] / sums[1, 2] / total) if second > 0 else 1 / rows
    kept, df = 1 - 2 * leverage + 1 / rows, float(sums[1, 0] ** 2 / sums[3, 0])
    return max(second, 0.0), 1 / kept if kept > 0 else 1.0, Tail(tail.skew, min(tail.df, df), tail.heaviness)


def _mean(metric: Metric, result: Mean, moments: Moments, target: int) -> Statistic:
    if result.reason:
        return undefined(result.reason)
    mean, rows, then = moments.mean(result.term), moments.effective_rows, result.then
    variance, correction, tail = _shape(moments, result.term)
    if result.worst:  # a bounded term can be rare, but has no heavy tail
        tail = Tail(tail.skew, tail.df, 0.0)
    if not math.isfinite(mean + variance):
        return Statistic(then(mean), then(result.baseline), reason=_TOO_LARGE)
    # The least that the mean can be, on the term's scale.
    floor = metric.range[0] if then is float else 0.0 if moments.ends(result.term)[0] >= 0 else -math.inf
    value, slope = then(mean), slope_of(then, mean)

    def interval(settings: IntervalSettings) -> Interval:
        if result.is_share:
            return wilson(mean, mean * (1 - mean) / variance if 0 < mean < 1 and variance else rows, settings)
        if variance and rows > 1:
            down, up = hall(math.sqrt(variance * correction), tail, _before(slope, settings))
            # Losses that the sample may lack are a second source of error, added in quadrature (Zou and Donner 2008).
            share, loss = result.rare_loss
            lacking = [min(share, unseen_share(rows, settings)) * loss]
            if metric.needs != "values":  # on a cluster of a kind that was not seen, a model may do as a constant does
                lacking.append(settings.unseen * max(result.baseline - mean, 0))
            low, high = mean - down, mean + math.hypot(up, *lacking)
        else:  # every row lost the same, which does not rule out rows that lose as much as a constant does
            unseen = unseen_share(rows, settings)
            scale = (
                max(abs(mean), result.baseline)
                or math.sqrt(moments.variance("truth") if "truth" in moments.names else 0)
                or result.worst
                or 1.0
            )
            low, high = mean - unseen * (mean if floor == 0 else scale), mean + unseen * scale
        return mapped((max(low, floor), min(high, result.worst or math.inf)), then)

    influence = partial(_term_influence, target, result.term, mean, slope / moments.total)
    method = "Wilson" if result.is_share else "t with Hall's skewness correction"
    statistic = Statistic(value, then(result.baseline), variance * slope**2, interval, influence, method, df=rows - 1)
    statistic.is_root, statistic.in_units = then is math.sqrt, True
    if result.is_share:
        statistic.variance_floor = 1 / rows**2
    return statistic


def _term_influence(target: int, term: str, mean: float, scale: float, block: RowBlock) -> Array:
    return block.by_share(term, (block.terms[target][term] - mean) * scale)


def _sides(result: Quotient, moments: Moments) -> list[float]:
    return [moments.variance(t) if power == 2 else moments.mean(t) for t, power in (result.top, result.bottom)]


def _quotient(result: Quotient, moments: Moments, target: int) -> Statistic:
    """The delta method for a ratio q = a / b, on the log scale: Var(q) = Var(a - q b) / b**2."""
    (top_term, top_power), (bottom_term, bottom_power) = result.top, result.bottom
    top, bottom = _sides(result, moments)
    if not bottom:
        return undefined(result.empty)
    quotient, total, rows, then = top / bottom, moments.total, moments.effective_rows, result.then
    # Each side is a polynomial in its term's distance from the mean; `joint` holds the sums of their products.
    upper, lower = (
        np.array([0, 1, 0] if power == 1 else [-size, 0, 1])
        for power, size in ((top_power, top), (bottom_power, bottom))
    )
    own = [
        p @ moments.sums[moments.names.index(t), 1].take(_POWERS) @ p
        for p, t in ((upper, top_term), (lower, bottom_term))
    ]
    shared = upper @ moments.joint[moments.pairs.index((top_term, bottom_term))] @ lower
    variance = float((own[0] - 2 * quotient * shared + quotient**2 * own[1]) / np.float64(bottom * total) ** 2)
    if not math.isfinite(quotient + variance):
        return Statistic(then(quotient), then(result.baseline), reason=_TOO_LARGE)
    if variance <= 1e-13 * (own[0] / np.float64(bottom * total) ** 2 + quotient**2 / rows):
        variance = 0.0  # its terms cancel but for rounding, as for two rows, or errors in proportion to the truth
    alone, correction, tail = _shape(moments, result.skewed_as)
    slope = slope_of(then, quotient or 1.0)

    def interval(settings: IntervalSettings) -> Interval:
        if not variance or not quotient or rows <= 1:
            unseen = unseen_share(rows, settings)
            return mapped((quotient * (1 - unseen), quotient + unseen * max(quotient, result.baseline)), then)
        critical = settings.quantile(rows - 1) * math.sqrt(settings.design_effect * correction)
        reaches = [critical * math.sqrt(variance) / quotient] * 2
        if alone:
            # Variance recovery (MOVER: Zou and Donner 2008). At each limit, the numerator's part of the variance is
            # rescaled to what its own skew-corrected interval implies there.
            error = math.sqrt(alone) / moments.mean(result.skewed_as)
            down, up = hall(error * math.sqrt(correction), tail, _before(slope, settings))
            part, plain = min(own[0] / (bottom * total) ** 2 / variance, 1), np.float64(critical * error)
            skewed = -math.log(max(1 - down, 0.01)), math.log1p(up)
            reaches = [reaches[0] * (1 + part * ((side / plain) ** 2 - 1)) ** 0.5 for side in skewed]
        return mapped((-reaches[0], reaches[1]), lambda end: then(quotient * math.exp(min(end, 300))))

    sides = [
        (term, moments.mean(term), power, size) for (term, power), size in ((result.top, top), (result.bottom, bottom))
    ]
    influence = partial(_quotient_influence, target, sides, quotient, slope / (bottom * total))
    return Statistic(
        then(quotient),
        then(result.baseline),
        variance * slope**2,
        interval,
        influence,
        "delta method on the log scale",
        df=rows - 1,
    )


def _quotient_influence(
    target: int, sides: Sequence[tuple[str, float, int, float]], quotient: float, slope: float, block: RowBlock
) -> Array:
    def deviation(term: str, mean: float, power: int, size: float) -> Array:
        distance = np.subtract(block.terms[target][term], mean, dtype=np.float64)
        return distance if power == 1 else distance * distance - size

    return (deviation(*sides[0]) - quotient * deviation(*sides[1])) * slope


def _quantile(result: Quantile, errors: Errors, target: int) -> Statistic:
    ranking, moments, share = errors.absolute, errors.moments, result.share
    if share == 1:
        return Statistic(moments.ends("absolute")[1], result.baseline, reason="a maximum has no interval")
    rows, total = moments.effective_rows, moments.total
    error = math.sqrt(share * (1 - share) / rows)
    value, lower, upper = ranking.quantiles([share, max(share - 2 * error, 0), min(share + 2 * error, 1)]).tolist()
    # The reciprocal of the density at the quantile, as a difference quotient (Siddiqui 1960).
    sparsity = (upper - lower) / (4 * error)

    def interval(settings: IntervalSettings) -> Interval:
        # Woodruff's (1952) interval: the quantiles at the limits of the share of rows that lie below the true one.
        reach = settings.quantile() * error * math.sqrt(settings.design_effect) + QUANTILE_CONTINUITY / rows
        low, high = ranking.quantiles([max(share - reach, 0), min(share + reach, 1)]).tolist()
        if reach >= share or (low == high and rows < 30):  # too few rows for any of them to mark the interval's end
            unseen = unseen_share(rows, settings)
            return low * (1 - unseen), high + unseen * (max(high, result.baseline) or 1.0)
        return low, high

    bound = value * 2.0 ** (ranking.dropped_bits - MANTISSA_BITS) if ranking.dropped_bits else 0.0
    influence = partial(_quantile_influence, target, value, share, sparsity / total)
    variance = (sparsity * error) ** 2
    return Statistic(
        value,
        result.baseline,
        variance,
        interval,
        influence,
        "order statistics",
        bound=bound,
        df=rows - 1,
        in_units=True,
    )


def _quantile_influence(target: int, value: float, share: float, scale: float, block: RowBlock) -> Array:
    return (np.sign(block.terms[target]["absolute"] - value) / 2 + share - 0.5) * scale


def over_targets(parts: Sequence[Statistic], sample: RowBlock) -> Statistic:
    """The plain mean over targets.

    The targets' own reaches add in quadrature (MOVER: Zou and Donner 2008), scaled by how the sample moves together.
    """
    missing = next((part for part in parts if math.isnan(part.value)), None)
    if missing:
        return undefined(f"for one of the targets, {missing.reason}")
    mean = average(parts, np.full(len(parts), 1 / len(parts)), sample)
    if mean.influence is not None:
        apart = sum(part.variance for part in parts) / len(parts) ** 2
        scale = math.sqrt(mean.variance / apart) if apart else 1.0

        def interval(settings: IntervalSettings) -> Interval:
            ends = np.array([part.interval(settings) for part in parts if part.interval])
            below, above = np.hypot.reduce(np.abs(ends - [[part.value] for part in parts]), axis=0) * scale / len(parts)
            return mean.value - below, mean.value + above

        mean.interval = interval
    return mean
