"""A comparison's numbers from its models' reports and a test of differences, wherever that test comes from."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from math import isnan
from typing import TypeAlias

import numpy as np

from calipers.blocks import Array
from calipers.formulas import Description
from calipers.inference.differences import against_the_best, holm, judged, rows_needed
from calipers.results.comparison import ComparisonData, Design, Differences, Model, Standing
from calipers.results.estimates import ByMetric, Difference, Estimate

#: (old, new, metric) -> the new model minus the old, unadjusted; of the cross-fitted estimates where there are any.
#: `old` always comes before `new` among the reports, so that a pair has one p-value.
Test: TypeAlias = Callable[[str, str, str], Difference]
#: Each model's estimates.
_Estimates: TypeAlias = Mapping[str, Mapping[str, Estimate]]


#: Intervals of ranks take a test of every pair, so they are given for at most this many models.
MOST_RANKED = 100


def ranked(metric: Description, values: Mapping[str, float]) -> list[str]:
    """The models, best first."""
    models = list(values)
    return [models[at] for at in np.argsort(list(map(metric.shortfall, values.values())), kind="stable")]


def comparison_numbers(
    reports: Mapping[str, Model],
    test: Test,
    every_pair: bool = True,
    design: Design = "paired",
    p_values: Array | None = None,
) -> tuple[ComparisonData[Model], Difference]:
    """The comparison before any advice, and the second best minus the best. The first report is the reference.

    Without `every_pair`, only pairs that hold the reference or the best model are tested, and ranks have no intervals.
    `p_values` spares tests: it has the primary metric's for the pairs in the order of `combinations`, or NaN.
    """
    reference, *challengers = order = list(reports)
    first, tested, places = reports[reference], cache(test), {model: at for at, model in enumerate(order)}
    primary, level = first.primary, first.level

    def difference(old: str, new: str, name: str, estimates: _Estimates) -> tuple[Difference, float]:
        """With the old model's value."""
        before, after = estimates[old][name].value, estimates[new][name].value
        if places[old] < places[new]:
            gap = tested(old, new, name)
        else:
            gap = tested(new, old, name)
            gap = replace(gap, value=-gap.value, low=-gap.high, high=-gap.low)
        # The tuned values and the cross-fitted ones share one test, so that no two tables can disagree.
        is_tuned = name in reports[old].cross_fitted or name in reports[new].cross_fitted
        return replace(gap, value=after - before) if is_tuned else gap, before

    def differences(estimates: _Estimates) -> Differences:
        """Each metric's, adjusted across the challengers."""
        found: dict[str, dict[str, Difference]] = {model: {} for model in challengers}
        for name in estimates[reference]:
            models = [model for model in challengers if name in estimates[model]]
            family = [difference(reference, model, name, estimates) for model in models]
            for model, gap in zip(models, judged(reports[reference].describe(name), family, holm, level), strict=True):
                found[model][name] = gap
        return {model: ByMetric(gaps) for model, gaps in found.items()}

    plain = {model: report.metrics for model, report in reports.items()}
    fair = {model: {**report.metrics, **report.cross_fitted} for model, report in reports.items()}
    best, *others = ranking = ranked(
        reports[reference].describe(primary), {model: fair[model][primary].value for model in order}
    )
    family = [difference(best, model, primary, fair) for model in others]
    # A search has many candidates and few splits. Holm's steps over the best's own pairs are enough to keep the truly
    # best one among the tied (as in Hsu 1984), where allowing for every pair would leave nearly all of them tied.
    adjust = holm if design == "search" else against_the_best
    gaps = [Difference(0.0), *judged(reports[reference].describe(primary), family, adjust, level)]
    leaderboard = []
    for rank, (model, gap) in enumerate(zip(ranking, gaps, strict=True), 1):
        own = fair[model][primary]
        tied = gap.verdict == "unclear" and not isnan(own.value)
        leaderboard.append(Standing(model, rank, own.value, own.low, own.high, gap.p_adjusted, tied))
    if every_pair and len(order) <= MOST_RANKED:
        p = np.full((len(order), len(order)), np.nan)
        if p_values is not None:
            p[np.triu_indices(len(order), 1)] = p_values
        at = np.array([places[entry.model] for entry in leaderboard if not isnan(entry.value)], np.intp)
        olds, news = np.sort(at[np.array(np.triu_indices(len(at), 1))], axis=0)
        p = p[olds, news]
        for pair in np.flatnonzero(np.isnan(p)).tolist():
            p[pair] = tested(order[olds[pair]], order[news[pair]], primary).p
        leaderboard = _with_rank_intervals(leaderboard, p, level)
    numbers = ComparisonData(
        first.task, first.rows, level, reference, primary, reports, differences(plain), leaderboard, design=design
    )
    numbers.runner_up_gap = gaps[1]
    if (
        design == "paired" and leaderboard[1].tied_with_best and not first.folds
    ):  # with folds, more rows change the gap too
        # More rows settle the gap that the test sees, and not the one that the folds' luck adds to it.
        lead, _ = difference(best, others[0], primary, plain)
        numbers.rows_needed = rows_needed(lead, first.rows, level, len(others) * len(order) // 2)
    if tuned := {name: None for report in reports.values() for name in report.cross_fitted}:
        numbers.cross_fitted = differences({m: {n: own[n] for n in tuned if n in own} for m, own in fair.items()})
    return numbers, gaps[1]


def _with_rank_intervals(standings: list[Standing], p: Array, level: float) -> list[Standing]:
    """A model ranks below all that clearly beat it, and above all that it clearly beats (Holm's tests of every pair).

    `p` is of each two standings that have values. Against the best, the standings' own tests decide, so that exactly
    the tied models could be first.
    """
    models = [entry.model for entry in standings if not isnan(entry.value)]
    beats = np.zeros((len(models), len(models)), bool)
    beats[np.triu_indices(len(models), 1)] = holm(p) < 1 - level
    behind = np.array([not entry.tied_with_best for entry in standings[: len(models)]], bool)
    beats[:1] = behind
    beats &= behind
    lows, highs = (1 + beats.sum(axis=0)).tolist(), (len(models) - beats.sum(axis=1)).tolist()
    found = [
        replace(entry, rank_low=low, rank_high=high) for entry, low, high in zip(standings, lows, highs, strict=False)
    ]
    return found + standings[len(models) :]
