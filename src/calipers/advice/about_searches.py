"""The verdict and the findings of a hyperparameter search."""

import math
from collections.abc import Iterator

import numpy as np

from calipers.advice.context import NOTE, Found, finding
from calipers.advice.numbers import both_values
from calipers.errors import counted, quoted
from calipers.results.comparison import ComparisonData
from calipers.results.digits import beside, brief, with_interval
from calipers.results.report import ReportData

Comparison = ComparisonData[ReportData]

#: Fits that differ by less than this factor, or this many seconds, may differ by the machine's noise alone.
_QUICKER, _SECONDS = 1.25, 0.005


def search_verdict(comparison: Comparison) -> tuple[str, str]:
    best, second, *_ = standings = comparison.leaderboard
    name, first = comparison.describe(comparison.primary).phrase, comparison.quoted(best.model)
    tied, total = sum(entry.tied_with_best for entry in standings[1:]), len(standings)
    if math.isnan(second.value):
        return f"{first} is the only one of {total:,} candidates with a score:", f"{name} {with_interval(best)}."
    if not tied:
        values = " against ".join(both_values(best, second, clear=True))
        return f"{first} is the best of {total:,} candidates:", f"{name} {values}, a gap that chance does not explain."
    splits = len(comparison.models[best.model].curves["splits"][comparison.primary])
    others = (
        f"{f'{tied:,}' if tied < total - 1 else 'any' if tied > 2 else 'either'} of the {total - 1:,} other candidates"
    )
    rivals = comparison.quoted(second.model) if total == 2 else others
    lead = "shares the highest score, and" if second.value == best.value else "scores highest, but"
    return (
        f"{first} {lead} cannot be told from {rivals}:",
        f"{name} {with_interval(best)} over {counted(splits, 'split')}.",
    )


@finding
def quicker_candidate(comparison: Comparison) -> Iterator[Found]:
    """A candidate of a search that ties with the best is much quicker to fit. A tie is no proof that it is as good, so
    read the interval of what it may lose."""
    if (name := comparison.quickest) is None:
        return
    slow, quick = (comparison.models[model].fit_seconds or 0.0 for model in (comparison.reference, name))
    if slow > max(_QUICKER * quick, quick + _SECONDS):
        gap = comparison.differences[name][comparison.primary]
        yield (
            NOTE,
            f"Of those that tie with the best, {comparison.quoted(name)} is the quickest to fit: "
            f"{brief(quick, 2)} s against {brief(slow, 2)} s. "
            f"Its {comparison.describe(comparison.primary).phrase} minus the best's is "
            f"{with_interval(gap, signed=True)}"
            + (", which ties only because so many were compared." if gap.high < 0 else "."),
            {"model": name, "seconds": quick, "best_seconds": slow, "difference": gap.value},
        )


@finding
def optimistic_best(comparison: Comparison) -> Iterator[Found]:
    """The best score of a search is the highest of several noisy ones, so on average it is more than that candidate
    will score on new rows. Nested cross-validation, or rows that the search never saw, give a fair figure."""
    if comparison.design != "search":
        return
    scores = np.array([report.curves["splits"][comparison.primary] for report in comparison.models.values()])
    scores = scores[np.isfinite(scores).all(axis=1)]
    if len(scores) < 2:
        return
    # The choice is cross-validated over the splits, as Tsamardinos et al. (2018) do by the bootstrap.
    chosen = (scores.sum(axis=1, keepdims=True) - scores).argmax(axis=0)
    fair, best = float(scores[chosen, np.arange(len(chosen))].mean()), comparison.leaderboard[0]
    shown = beside(fair, best)
    lower = f" Choosing on the other splits and scoring on each in turn gives {shown}."
    yield (
        NOTE,
        f"The best score is optimistic, since it is the highest of {len(scores):,}."
        f"{lower * (fair < best.value and shown != beside(best.value, best))} "
        "For a fair figure, pass the search to `cp.cross_validate`, which nests it.",
        {"best": best.value, "chosen_without": fair},
    )


@finding
def best_at_edge(comparison: Comparison) -> Iterator[Found]:
    """Every candidate that ties with the best has the highest, or the lowest, value that was tried for a parameter.
    A better value may lie beyond it."""
    if comparison.design != "search":
        return
    tied = [comparison.models[entry.model].parameters or {} for entry in comparison.leaderboard if entry.tied_with_best]
    for name, value in tied[0].items():
        tried = {(report.parameters or {}).get(name, value) for report in comparison.models.values()}
        numbers = sorted(each for each in tried if not isinstance(each, str))
        only = len(numbers) == len(tried) > 2 and all(own.get(name) == value for own in tied)
        if only and value and value in (numbers[0], numbers[-1]):
            end, beyond = ("lowest", "lower") if value == numbers[0] else ("highest", "higher")
            yield (
                NOTE,
                f"The best {quoted(name)}, {value:.6g}, is the {end} that was tried. If it can be {beyond}, try that.",
                {"parameter": name, "value": value},
            )
