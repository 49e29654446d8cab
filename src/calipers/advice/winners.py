"""The one sentence at the top of a comparison. It follows the leaderboard, and cites its numbers."""

import math
from collections.abc import Mapping, Sequence

from calipers.advice.about_reports import reports_verdict
from calipers.advice.about_searches import search_verdict
from calipers.advice.causes import PROPER_SCORES, SQUARED_ERRORS
from calipers.advice.context import FindingContext
from calipers.advice.loss_parts import deciding_part
from calipers.advice.numbers import both_values, sample_size
from calipers.errors import counted, series
from calipers.inputs.tasks import VALUES
from calipers.results.comparison import ComparisonData
from calipers.results.digits import percent
from calipers.results.estimates import Difference
from calipers.results.report import ReportData

Comparison = ComparisonData[ReportData]

#: A gap is negligible when its whole interval is under this share of the best model's distance from a perfect score,
#: and of its distance from the constant's.
NEGLIGIBLE = 0.001
#: ROC AUCs this near are the same ranking, as after recalibrating.
_SAME_RANKING = 0.001
#: The most models that a verdict names in one list.
_NAMED = 4


def is_negligible(comparison: Comparison, gap: Difference) -> bool:
    """`gap` is between the best two."""
    best = comparison.leaderboard[0]
    marks = comparison.describe(comparison.primary).best, comparison.models[best.model][comparison.primary].baseline
    scale = min((d for mark in marks if 0 < (d := abs(best.value - mark)) < float("inf")), default=0.0)
    return abs(gap.low) < NEGLIGIBLE * scale > abs(gap.high)


def comparison_verdict(
    comparison: Comparison, gap: Difference, contexts: Mapping[str, FindingContext]
) -> tuple[str, str]:
    """The claim and its grounds, which make one sentence. `gap` is between the best two."""
    if comparison.design == "search":
        return search_verdict(comparison)
    best, second, *_ = standings = comparison.leaderboard
    name, tied = (
        comparison.describe(comparison.primary).phrase,
        [entry.model for entry in standings[1:] if entry.tied_with_best],
    )
    if any(comparison.primary in comparison.models[entry.model].cross_fitted for entry in (best, second)):
        name = f"cross-fitted {name}"
    if gap.reason:
        own = [
            (entry.model, reason)
            for entry in (best, second)
            if (reason := comparison.models[entry.model][comparison.primary].reason)
        ]
        why = f"for {comparison.quoted(own[0][0])}, {own[0][1]}" if own else gap.reason
        return f"The models cannot be compared by {name}:", f"{why}."
    first, rows = comparison.quoted(best.model), sample_size(comparison.models[best.model])
    folds = comparison.models[best.model].folds
    ahead, behind = both_values(best, second, clear=not second.tied_with_best)
    values = f"{name} {ahead} against {behind}"
    if ahead == behind:
        values = f"{name} {ahead} for both"
    elif len(tied) > 1 or (tied and tied != [second.model]):
        values += f" for {comparison.quoted(second.model)}"
    if comparison.design == "unpaired":
        return reports_verdict(comparison, values, tied)
    if not tied:
        claim = f"better than {comparison.quoted(second.model)}"
        if len(standings) > 2:
            claim = f"the best of {len(standings)} models, ahead of {_named(comparison, second.model)}"
            if best.model == comparison.reference:
                claim += ", so no challenger beats the reference"
            elif second.model != comparison.reference:
                claim += _against_reference(comparison, [best.model])
                values += f" for {comparison.quoted(second.model)}" * (ahead != behind)
        between = "between these fitted models that chance does not explain"
        if folds:
            between = "between the algorithms that the luck of the rows and of training does not explain"
        elif comparison.task == VALUES:  # which may be of prompts or people, and not of anything fitted
            between = "that chance does not explain"
        size = ", although it is negligible" if is_negligible(comparison, gap) else ""
        cause = _cause(comparison, contexts) or (not size) * _part(comparison, contexts)
        return f"{first} is {claim}:", f"{values}, a gap {between}{size}{cause}."
    needed, outlook = comparison.rows_needed, ""
    if is_negligible(comparison, gap):
        outlook = "; any gap between them is negligible" if len(tied) == 1 else "; that gap is negligible"
    elif cause := _cause(comparison, contexts):
        outlook = cause
    elif needed and needed <= 1000 * comparison.rows:
        clustered = " in clusters of this size" if comparison.models[best.model].clusters else ""
        outlook = f"; if the gap is as it seems, about {needed:,} rows{clustered} would settle it"
        if proxy := comparison.models[best.model].proxy:
            judged = ", with the judge's in proportion," * (comparison.primary in proxy.judge)
            outlook = f"; if the gap is as it seems, about {needed:,} labelled rows{clustered}{judged} would settle it"
        elif comparison.task == VALUES:  # more samples of the same examples would not do
            have = comparison.models[best.model].clusters or comparison.rows
            more = int(float(f"{(needed / comparison.rows - 1) * have:.2g}")) or 1
            sampled = ", each with as many samples," * (have < comparison.rows)
            outlook = f"; if the gap is as it seems, about {counted(more, 'more example')}{sampled} would settle it"
    elif needed:
        outlook = "; a gap of that size would take over a thousand times the rows to settle"
    how = "as algorithms, " if folds else "as fitted, " * (comparison.task != VALUES)
    if len(standings) == 2:
        return (
            f"{how.capitalize()}{first} cannot be told from {comparison.quoted(second.model)} on {rows}",
            f"({values}){outlook}.",
        )
    leaders, others = [best.model, *tied], comparison.quoted(tied[0]) if len(tied) == 1 else "the others that tie"
    who = f"All {len(leaders):,} models" if len(leaders) == len(standings) else _series(comparison, leaders)
    return (
        f"{who} tie for best{_against_reference(comparison, leaders)}:",
        f"{how}{first} cannot be told from {others} on {rows} ({values}){outlook}.",
    )


def _named(comparison: Comparison, model: str) -> str:
    return "the reference " * (model == comparison.reference) + comparison.quoted(model)


def _series(comparison: Comparison, models: Sequence[str]) -> str:
    names = [comparison.quoted(model) for model in models]
    return series(names if len(names) <= _NAMED else [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1:,} more"])


def _against_reference(comparison: Comparison, leaders: Sequence[str]) -> str:
    """A clause for which of the best models beat the reference, by the tests that the table of differences shows."""
    reference, name = _named(comparison, comparison.reference), comparison.primary
    if math.isnan(comparison.models[comparison.reference][name].value):
        return f", and the {comparison.describe(name).phrase} of {reference} is undefined"
    challengers = [model for model in leaders if model != comparison.reference]
    winners = [model for model in challengers if comparison.fair_differences(model)[name].verdict == "better"]
    if not winners:
        return f", {'and none clearly beats' if len(leaders) > 1 else 'but does not clearly beat'} {reference}"
    if len(winners) == len(leaders):
        return f", and {'each ' * (len(leaders) > 1)}beats {reference}"
    beats = f"{_series(comparison, winners)} beat{'s' * (len(winners) == 1)} {reference}"
    # The test against the best allows for its having been picked, so it is stricter than that against the reference.
    if comparison.reference in leaders:
        return f", although {beats} in the test against it alone"
    return f", and of these only {beats}"


def _cause(comparison: Comparison, contexts: Mapping[str, FindingContext]) -> str:
    """A clause for the first model that only a few rows, or only its calibration, puts behind the best."""
    if not contexts:
        return ""
    best = contexts[comparison.leaderboard[0].model]
    for entry in comparison.leaderboard[1:]:
        context = contexts[entry.model]
        if (
            cause := _wild_rows(context, best)
            or _calibration(context, best, entry.tied_with_best)
            or _offset(context, best)
        ):
            return f"; but {comparison.quoted(entry.model)} is behind {cause}"
    return ""


def _part(comparison: Comparison, contexts: Mapping[str, FindingContext]) -> str:
    if not contexts or comparison.primary not in PROPER_SCORES:
        return ""
    best, second = (contexts[entry.model].stats for entry in comparison.leaderboard[:2])
    return deciding_part(best, second, comparison.primary)


def _wild_rows(context: FindingContext, best: FindingContext) -> str:
    wild, own = context.wild, best.wild
    if wild and own and wild.rest <= own.rest * (1 + NEGLIGIBLE) and wild.loss - wild.rest > 2 * (own.loss - own.rest):
        return f"only because of {counted(wild.rows, 'row')} with {percent(wild.share)} of its {wild.name}"
    return ""


def _calibration(context: FindingContext, best: FindingContext, tied: bool) -> str:
    if context.report.primary not in PROPER_SCORES:
        return ""
    area, best_area = context.report["roc_auc"], best.report["roc_auc"]
    # Several labels on a row have no calibration metrics, so there a clear gap is the only sign.
    miscalibrated = context.has("miscalibrated") or not (tied or "ece" in context.report)
    if not ((area.value >= best_area.value - _SAME_RANKING and miscalibrated) or area.low > best_area.high):
        return ""
    areas = " against ".join(both_values(area, best_area))
    if abs(area.value - best_area.value) <= _SAME_RANKING:
        areas = f"as good, {both_values(area, area)[0]}"
    return f"on calibration alone, since its ROC AUC is {areas}"


def _offset(context: FindingContext, best: FindingContext) -> str:
    if context.report.primary not in SQUARED_ERRORS or context.report.targets or not context.has("biased"):
        return ""
    own, best_own = (each.report["mse"].value - each.report["bias"].value ** 2 for each in (context, best))
    if own > best_own * (1 + NEGLIGIBLE):
        return ""
    return f"only because its predictions are too {'high' if context.report['bias'].value > 0 else 'low'} on the whole"
