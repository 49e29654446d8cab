"""The models in order, and the columns of the tables that set them side by side."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from calipers.inputs.labels import Label
from calipers.render.cells import PAGE_ROWS, gauge, judge_by, label_cell, remarks, term
from calipers.render.document import Cell, Column, Comparison, Detail, EntryTable, Section, Text, Verbatim
from calipers.render.sections.setting import share_threshold
from calipers.results.comparison import Standing
from calipers.results.cutoffs import threshold_text
from calipers.results.digits import beside, p_value, with_interval
from calipers.results.estimates import Estimate
from calipers.results.report import ReportData

_SIDE_BY_SIDE = 6


def of_comparison(comparison: Comparison, detail: Detail) -> Section:
    models, primary, total = comparison.models, comparison.primary, len(comparison.leaderboard)
    reference, shown = models[comparison.reference], comparison.leaderboard[: detail.most(PAGE_ROWS, PAGE_ROWS)]
    level = comparison.level * 100
    span = [end for entry in shown for end in (entry.value, entry.low, entry.high)]

    def name(entry: Standing) -> Cell:
        said = remarks(models[entry.model][primary])
        return Cell(Verbatim(entry.model), remarks=said, aside="reference" * (entry.model == comparison.reference))

    def threshold(entry: Standing) -> Cell:
        own = models[entry.model].threshold
        unset = "for each label" * bool(models[entry.model].label_thresholds)
        return Cell(unset, key=math.nan) if own is None else Cell(threshold_text(models[entry.model]), key=own)

    columns: list[Column[Standing]] = [
        Column("model", name, "words"),
        Column(term(reference, primary), lambda entry: value_cell(comparison, entry), "estimate"),
        Column("", lambda entry: Cell(gauge=gauge(entry, math.nan, span)), "gauge", Detail.PAGE),
        Column("standing", standing_cell, "words"),
    ]
    has_ranks = total > 2 and shown[0].rank_low is not None
    if has_ranks:
        columns.insert(1, Column("rank", _rank))
        columns.insert(2, Column("range", _possible_ranks))
    if not share_threshold(comparison) and any(report.threshold is not None for report in models.values()):
        columns.append(Column("threshold", threshold))
    metric, own = reference.describe(primary), reference[primary]
    notes = [Text(f"{metric.title}: {metric.meaning[:1].lower()}{metric.meaning[1:]}", detail=Detail.PAGE)]
    if any(entry.tied_with_best for entry in shown[1:]):
        notes.append(Text("Tied means that the test cannot tell the model from the best."))
    if has_ranks:
        notes.append(Text(f"Each range holds the model's true rank with {level:.10g}% confidence."))
    if any(report.tuned for report in models.values()):
        notes.append(Text(f"Thresholds were tuned on {'the other folds' if reference.folds else 'these rows'}."))
    if not math.isnan(own.baseline) and comparison.design == "paired":
        notes.append(Text(f"The best constant prediction scores {beside(own.baseline, own)}."))
    fair = _ranks_cross_fitted(comparison)
    notes.append(Text("The values are cross-fitted." * fair, detail=Detail.PAGE))
    title = "Leaderboard" + ", cross-fitted" * fair
    cut = f"the best {len(shown)} of {total:,} models" * (len(shown) < total)
    table = EntryTable(title, shown, columns, strong=lambda entry: entry.tied_with_best, cut=cut, notes=notes)
    method = "Ranks were given intervals from tests of every pair, adjusted by Holm's method."
    lead = [judge_by(reference)]
    if reference.averages_two_classes and "average_precision" in (reference.primary, *reference.requested):
        ending = " is the mean of both classes'. For that of one, name it with `positive=`."
        lead.append(Text(("Here ", term(reference, "average_precision"), ending)))
    return Section("leaderboard", title, [table, *_lead(comparison)], lead, [method] * has_ranks)


def value_cell(comparison: Comparison, entry: Standing) -> Cell:
    """With the digits that tell it from the models just above and below."""
    among = comparison.leaderboard[max(entry.rank - 2, 0) : entry.rank + 1]
    return Cell(number=entry, among=among, clear=len({each.tied_with_best for each in among}) > 1)


def _lead(comparison: Comparison) -> Iterator[Text]:
    """The gap that the verdict cites. With two models, it is in the table of differences."""
    gap = comparison.runner_up_gap
    if gap is None or gap.reason or len(comparison.models) == 2:
        return
    best, second = (Verbatim(entry.model) for entry in comparison.leaderboard[:2])
    lead = with_interval(replace(gap, value=-gap.value, low=-gap.high, high=-gap.low), signed=True)
    numbers = f", is {lead}, with an adjusted p of {p_value(gap.p_adjusted)}."
    yield Text(("The best minus the next, ", best, " minus ", second, numbers))


def _rank(entry: Standing) -> Cell:
    return Cell("" if math.isnan(entry.value) else f"{entry.rank}", key=entry.rank)


def _possible_ranks(entry: Standing) -> Cell:
    if entry.rank_low is None:
        return Cell(key=math.nan)
    return Cell(" to ".join(dict.fromkeys(map(str, (entry.rank_low, entry.rank_high)))), key=entry.rank_low)


def standing_cell(entry: Standing) -> Cell:
    if math.isnan(entry.value):
        return Cell("undefined", key=math.nan, tone="neutral")
    if entry.rank == 1:
        return Cell("best", key=entry.rank, tone="pass")
    if entry.tied_with_best:
        return Cell("tied with best", key=entry.rank, tone="neutral")
    return Cell("worse than best", key=entry.rank, tone="fail")


def _ranks_cross_fitted(comparison: Comparison) -> bool:
    """Whether the leaderboard's values are cross-fitted. In a comparison that an older release saved, they are not."""
    fair = [
        (entry, comparison.models[entry.model].cross_fitted.get(comparison.primary)) for entry in comparison.leaderboard
    ]
    return any(found and (found.value, found.low) == (entry.value, entry.low) for entry, found in fair)


def side_by_side(comparison: Comparison, detail: Detail) -> dict[str, ReportData]:
    """The reference and the leaders, in the order given."""
    ranked = list(dict.fromkeys([comparison.reference, *(entry.model for entry in comparison.leaderboard)]))
    kept = set(ranked[: detail.most(_SIDE_BY_SIDE, _SIDE_BY_SIDE)])
    return {name: report for name, report in comparison.models.items() if name in kept}


def model_columns(
    noun: str, models: Mapping[str, ReportData], estimate: Callable[[ReportData, Label], Estimate]
) -> list[Column[Label]]:
    """The name of a class or target, and each model's estimate there."""

    def column(model: str) -> Column[Label]:
        return Column(Verbatim(model), lambda label: Cell(number=estimate(models[model], label)))

    return [Column(noun, label_cell, "words"), *map(column, models)]
