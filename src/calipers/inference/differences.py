"""Paired tests between two models on the same rows, and the adjustments for making many of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.formulas import Description
from calipers.inference.intervals import IntervalSettings, two_sided_p, unseen_share, wilson
from calipers.inference.retuning import TuningNoise
from calipers.inference.statistic import Statistic, correction_range
from calipers.results.estimates import Difference, Estimate, Verdict


def difference(
    metric: Description,
    statistics: tuple[Statistic, Statistic],
    estimates: tuple[Estimate, Estimate],
    spread: Callable[[], tuple[float, float]],
    level: float,
    allowance: str,
    tuning: TuningNoise | None = None,
) -> Difference:
    """The second model minus the first. `spread` gives the difference's variance and its degrees of freedom.

    With `tuning`, the models' thresholds were chosen on these rows, and `estimates` may be cross-fitted. The interval
    then covers the bootstrap's, both around the statistics' own difference and around that less its optimism.
    """
    (old, new), (before, after) = statistics, estimates
    if new.own_tests and old.own_tests:
        return new.own_tests.minus(old.own_tests)
    value = after.value - before.value
    if math.isnan(value) or old.influence is None or new.influence is None:
        return Difference(value, reason=after.reason or before.reason or "it cannot be tested")
    variance, df = spread()
    if df < 0.5 or before.reason:
        return Difference(value, reason=before.reason or "one row cannot be tested")
    df = min(df, old.paired_df, new.paired_df)
    variance = variance * max(old.paired_factor, new.paired_factor) + old.hidden_variance + new.hidden_variance
    if not (allowance or tuning) and old.trials and old.trials == new.trials:
        return _mcnemar(old.value, new.value, old.trials, variance, level)
    settings = IntervalSettings(level, df=float(df))
    critical, method = settings.quantile(), "paired influence values"
    if abs(value) <= 1e-13 * max(abs(before.value), abs(after.value)):
        value = 0.0
    centres = [value]
    if tuning:
        observed = new.value - old.value
        centres, variance, method = [observed, observed - tuning.optimism], tuning.variance(variance), tuning.method
    if old.corrections is not None and new.corrections is not None:
        centres += [centres[0] + each for each in correction_range(new.corrections - old.corrections).tolist()]
    variance = max(variance, old.variance_floor, new.variance_floor)
    if not old.varies and not new.varies:
        # Neither model shows any variation, as when both are perfect: only their own intervals say what is unknown.
        reaches = (max(e.value - e.low, e.high - e.value) for e in estimates)
        variance, method = max(variance, (math.hypot(*reaches) / critical) ** 2), "both models' own intervals"
    elif value and variance <= (1e-7 * value) ** 2 and metric.tasks == ("values",):
        # A few ratings can all differ by one step by chance. As many as went unseen may differ the other way.
        variance = (2 * value * unseen_share(df + 1, settings) / critical) ** 2
    error, slack = math.sqrt(variance), before.bound + after.bound
    seen_error = error
    if old.is_root and value:
        error = max(error, _error_of_equal_roots(old, new, variance))
    agreed = len({np.sign(each) for each in (value, *centres)}) == 1
    p = _p(max(min(map(abs, centres)) - slack, 0) * agreed, error, df)
    if not metric.direction and (before.value - metric.best) * (after.value - metric.best) < 0:
        # On opposite sides of the best value, one is nearer only if their midpoint is off it too.
        singles = sum(((e.high - e.low) / 2 / critical) ** 2 for e in estimates)
        p = max(p, _p(before.value + after.value - 2 * metric.best, math.sqrt(max(2 * singles - variance, 0)), df))
    widest, reach = float(metric.range[1] - metric.range[0]), critical * error + slack
    low, high = min(min(centres) - reach, value), max(max(centres) + reach, value)
    if error > seen_error:
        # A score interval: the standard error goes from the one seen, at the value, to that of equal models, at 0.
        far = critical * seen_error + slack
        near = reach if reach >= abs(value) else far / (1 - (reach - far) / abs(value))
        low, high = (value - near, value + far) if value > 0 else (value - far, value + near)
    method = f"{method}, {allowance}" if allowance else method
    return Difference(value, max(low, -widest), min(high, widest), p, method=method)


def in_pairs(values: Sequence[float]) -> tuple[Array, Array]:
    """The first and the second of every two values, in the order of `combinations`."""
    olds, news = np.triu_indices(len(values), 1)
    return np.array(values, float)[olds], np.array(values, float)[news]


def plain_p_values(
    metric: Description,
    statistics: Sequence[Statistic],
    estimates: Sequence[Estimate],
    spread: tuple[Array, Array],
    allowance: str,
) -> Array:
    """The p-value that `difference` gives each pair of untuned models, or NaN where a special case may apply."""
    from scipy.special import stdtr

    def each(name: str) -> tuple[Array, Array]:
        return in_pairs([getattr(statistic, name) for statistic in statistics])

    special = [
        not (metric.direction and s.influence and s.varies)
        or bool(s.own_tests or s.is_root or e.reason or e.bound)
        or s.corrections is not None
        for s, e in zip(statistics, estimates, strict=True)
    ]
    before, after = in_pairs([math.nan if odd else e.value for odd, e in zip(special, estimates, strict=True)])
    gap, (variance, df), (old, new) = np.abs(after - before), spread, each("value")
    variance = variance * np.maximum(*each("paired_factor")) + sum(each("hidden_variance"))
    plain = (df >= 0.5) & (variance > (1e-7 * gap) ** 2)
    trials, others = in_pairs([statistic.trials or math.nan for statistic in statistics])
    counted = plain & (trials == others) & (not allowance)
    tested = plain & ~counted & (gap > 1e-13 * np.maximum(np.abs(before), np.abs(after)))
    error = np.sqrt(np.maximum(variance, np.maximum(*each("variance_floor"))))
    df = np.minimum(df, np.minimum(*each("paired_df"))).clip(1)
    p = np.full(len(gap), np.nan)
    p[tested] = 2 * stdtr(df[tested], -gap[tested] / error[tested])
    p[counted] = _mid_p(*_disagreements((new - old)[counted], trials[counted], variance[counted]))
    return p


def _error_of_equal_roots(old: Statistic, new: Statistic, variance: float) -> float:
    """The standard error that tests two roots as their squares are tested, from a - b = (a**2 - b**2) / (a + b).

    The delta method halves the influence of a wild row that doubles a root, and would then take that one row for proof.
    """
    (a, of_a), (b, of_b) = ((each.value, each.variance * each.varies) for each in (new, old))
    # Clusters show only in the difference's variance, so the models' own are raised to account for it.
    scale = max(variance / ((of_a + of_b) or math.inf), 1)
    squares = (a - b) * (a * of_a - b * of_b) * scale + a * b * variance
    return 2 * math.sqrt(max(squares, 0)) / (a + b)


def _p(gap: float, error: float, df: float) -> float:
    return 1.0 if not gap else two_sided_p(gap / error, df) if error else 0.0


@lru_cache(maxsize=256)  # a leaderboard asks for each model's in every pair
def _limits(share: float, trials: float, level: float) -> tuple[float, float]:
    low, high = wilson(share, trials, IntervalSettings(level))
    return float(low), float(high)


def _disagreements(gap: Any, trials: Any, variance: Any) -> tuple[Any, Any]:
    """The rows gained less those lost, and both together, which the variance of a difference of proportions reveals."""
    net = np.rint(gap * trials)
    return net, np.rint(variance * trials**2 + net**2 / trials)


def _mid_p(net: Any, discordant: Any) -> Any:
    from scipy.special import betainc

    def at_most(count: Any) -> Any:
        return np.where(count >= 0, betainc(discordant - count, count + 1, 0.5), 0.0)

    fewer = (discordant - abs(net)) // 2
    return np.where(net, np.minimum(at_most(fewer) + at_most(fewer - 1), 1.0), 1.0)


def _mcnemar(old: float, new: float, trials: float, variance: float, level: float) -> Difference:
    """McNemar's mid-p, and Newcombe's (1998) method 10 interval."""
    net, discordant = map(int, _disagreements(new - old, trials, variance))
    gained, lost, p = (discordant + net) // 2, (discordant - net) // 2, float(_mid_p(net, discordant))
    both = round(old * trials) - lost
    cross = both * (trials - both - discordant) - gained * lost
    margins = math.sqrt(old * (1 - old) * new * (1 - new)) * trials**2
    phi = (max(cross - trials / 2, 0) if cross > 0 else cross) / margins if margins else 0.0
    (old_low, old_high), (new_low, new_high) = _limits(old, trials, level), _limits(new, trials, level)

    def reach(first: float, second: float) -> float:
        return math.sqrt(max(first**2 - 2 * phi * first * second + second**2, 0))

    low, high = new - old - reach(new - new_low, old_high - old), new - old + reach(new_high - new, old - old_low)
    if net and (p < 1 - level) != (low > 0 or high < 0):
        # The two methods part in borderline cases. Miettinen's (1976) test-based limit then keeps gates with the test.
        limit = (
            (new - old) * (1 - IntervalSettings(level).quantile() / IntervalSettings(1 - p).quantile())
            if p < 1
            else old - new
        )
        low, high = (limit, high) if net > 0 else (low, limit)
    return Difference(new - old, low, high, p, method="McNemar's mid-p, Newcombe's interval")


def holm(p: Array) -> Array:
    """Holm's adjusted p-values. NaN is no test."""
    order = p.argsort()
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (np.isfinite(p).sum() - np.arange(len(p))))
    return np.minimum(adjusted, 1)


def against_the_best(p: Array) -> Array:
    """Adjusted p-values of each model against the one that came out best, which could have been any of them.

    Each step allows for all the pairs among the models that are not yet ruled out.
    """
    order = p.argsort()
    others = np.isfinite(p).sum() - np.arange(len(p))
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (others * (others + 1) / 2))
    return np.minimum(adjusted, 1)


def benjamini_hochberg(p: Array) -> Array:
    """P-values adjusted to control the false discovery rate. NaN is no test."""
    order = p.argsort()[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum.accumulate((p[order] * len(order) / np.arange(1, len(order) + 1))[::-1])[::-1]
    return np.minimum(adjusted, 1)  # type: ignore[no-any-return]


def judged(
    metric: Description, family: Sequence[tuple[Difference, float]], adjust: Callable[[Array], Array], level: float
) -> list[Difference]:
    """A family of differences, each with its reference's value, given adjusted p-values and verdicts."""
    results = []
    for (gap, reference), p in zip(family, adjust(np.array([gap.p for gap, _ in family])).tolist(), strict=True):
        improves = metric.shortfall(reference + gap.value) < metric.shortfall(reference)
        verdict: Verdict = "unclear" if not p < 1 - level else "better" if improves else "worse"
        results.append(replace(gap, p_adjusted=p, verdict=verdict))
    return results


def rows_needed(gap: Difference, rows: int, level: float, tests: int) -> int | None:
    """The rows that give an 80% chance of a clear verdict, if the true difference is the one seen."""
    if not gap.value or not gap.high > gap.low:
        return None
    error = (gap.high - gap.low) / 2 / IntervalSettings(level).quantile()
    needed = IntervalSettings(1 - (1 - level) / tests).quantile() + IntervalSettings(0.6).quantile()
    return int(float(f"{rows * max((needed * error / gap.value) ** 2, 1.5):.2g}"))
