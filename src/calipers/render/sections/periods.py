"""The periods of `time=`."""

from collections.abc import Sequence

from calipers.errors import counted
from calipers.inputs.tasks import task_named
from calipers.render.cells import FEW_ROWS, count_cell, difference_columns, metric_columns, term
from calipers.render.document import (
    Cell,
    Column,
    Comparison,
    Detail,
    Element,
    EntryTable,
    Figures,
    Section,
    Text,
    Verbatim,
    joined,
)
from calipers.render.sections.differences import challengers, contenders, nowhere_worse, unjudged
from calipers.render.worst import slice_metrics
from calipers.results.estimates import Difference, Part
from calipers.results.report import ReportData

_PAGE_ROWS = 400
_FEW_CLUSTERS = 30
#: How many periods on each side of a change are always shown.
_AROUND = 3


def of_report(report: ReportData, detail: Detail) -> Section:
    if not report.periods:
        return Section("periods", "Over time", [])
    first, change = slice_metrics(report), report.change_over_time
    names = dict.fromkeys([*first, *report.requested, *task_named(report.task).slice_metrics])
    at = change["at"] if change else None
    labels = [str(label) for label in report.periods]
    shown, cut = _shown(labels, at, str(report.every), detail)
    columns: list[Column[Part]] = [
        Column(str(report.every), lambda part: Cell(str(part.label)), "words", hook="unbroken"),
        Column("rows", lambda part: count_cell(part.rows)),
        *metric_columns(report, [name for name in names if name in report], len(first)),
    ]
    few = ", though so few clusters can hide one" * (0 < (report.clusters or 0) < _FEW_CLUSTERS)
    steady = "One period cannot show a change." if len(labels) == 1 else f"No change over time was found{few}."
    listed = f"`all=True` lists the {counted(len(labels), str(report.every))}."
    if not detail and not change:
        return Section("periods", "Over time", [Text(joined([steady, listed, report.time_note]))])
    table = EntryTable(
        f"By {report.every}",
        [report.periods[label] for label in shown],
        columns,
        strong=lambda part: part.label == at,
        cut=cut,
        notes=[Text(joined(["" if change else steady, listed * bool(cut and not detail), report.time_note]))],
        folded=len(shown) > FEW_ROWS,
    )
    return Section("periods", "Over time", [Figures(report), table], methods=_methods(report))


def of_comparison(comparison: Comparison, detail: Detail) -> Section:
    if not comparison.periods:
        return Section("periods", "Over time", [])
    if not detail:
        return Section("periods", "Over time", [_worse_periods(comparison)])
    tables = [_differences(comparison, model, detail) for model in challengers(comparison, detail)]
    adjusted = "Within periods, p-values were adjusted by the Benjamini-Hochberg method."
    methods = [*_methods(comparison.models[comparison.reference]), adjusted]
    return Section("periods", "Over time", [Figures(comparison), *tables], methods=methods)


def _worse_periods(comparison: Comparison) -> Element:
    """Only those in which a challenger is worse than the reference, and of many the latest."""
    name, reference = comparison.primary, comparison.models[comparison.reference]
    models = contenders(comparison)
    worse = [
        (label, model)
        for label, gaps in comparison.periods.items()
        for model in models
        if gaps[model][name].verdict == "worse"
    ]
    every = str(reference.every)
    listed = joined([f"`all=True` lists the {counted(len(comparison.periods), every)}.", reference.time_note])
    if not worse:
        first = [gaps[model][name] for gaps in comparison.periods.values() for model in models[:1]]
        claim = nowhere_worse(comparison, f"no {every}"), unjudged(comparison, first, every)
        return Text(joined([claim, listed]))

    def gap(entry: tuple[str, str]) -> Difference:
        return comparison.periods[entry[0]][entry[1]][name]

    columns: list[Column[tuple[str, str]]] = [
        Column(every, lambda entry: Cell(entry[0]), "words"),
        Column("model", lambda entry: Cell(Verbatim(entry[1])), "words"),
        difference_columns(gap)[0],
        Column("rows", lambda entry: count_cell(reference.periods[entry[0]].rows)),
    ]
    title = f"{every.capitalize()}s with a worse ", term(reference, name), " than ", Verbatim(comparison.reference)
    cut = f"the last {FEW_ROWS} of {len(worse):,} cases" * (len(worse) > FEW_ROWS)
    return EntryTable(title, worse[-FEW_ROWS:], columns, cut=cut, notes=[Text(listed)])


def _methods(report: ReportData) -> list[str]:
    if len(report.periods) < 2:
        return []
    return [
        f"Every stretch of {report.every}s was tested against the others, on the outcomes beyond those that are usual "
        "at each prediction, allowing for the search and for swings from one period to the next."
    ]


def _shown(labels: Sequence[str], at: str | None, every: str, detail: Detail) -> tuple[list[str], str]:
    """The periods around a change and the latest, in order, and words that say so."""
    middle = labels.index(at) if at else None
    around = () if middle is None else labels[max(middle - _AROUND, 0) : middle + _AROUND]
    shown = sorted({*around, *labels[-detail.most(1, _PAGE_ROWS - len(around)) :]})
    if len(labels) <= (_PAGE_ROWS if detail else 0) or len(shown) == len(labels):
        return list(labels), ""
    total = f"{len(shown):,} of {counted(len(labels), every)}"
    return shown, f"{total}, the latest and those around the change" if around else f"the last {total}"


def _differences(comparison: Comparison, model: str, detail: Detail) -> EntryTable[str]:
    name, report, labels = comparison.primary, comparison.models[model], list(comparison.periods)

    def gap(label: str) -> Difference:
        return comparison.periods[label][model][name]

    def own(model: str) -> Column[str]:
        parts = comparison.models[model].periods
        return Column(Verbatim(model), lambda label: Cell(number=parts[label][name]), detail=Detail.PAGE)

    change = report.change_over_time or comparison.models[comparison.reference].change_over_time
    shown, cut = _shown(labels, change["at"] if change else None, str(report.every), detail)
    columns: list[Column[str]] = [
        Column(str(report.every), Cell, "words", hook="unbroken"),
        *difference_columns(gap, [gap(label) for label in shown]),
        own(comparison.reference),
        own(model),
        Column("rows", lambda label: count_cell(report.periods[label].rows)),
    ]
    title = (
        term(report, name),
        " of ",
        Verbatim(model),
        " minus ",
        Verbatim(comparison.reference),
        f", by {report.every}",
    )
    return EntryTable(
        title,
        shown,
        columns,
        strong=lambda label: gap(label).verdict == "worse",
        cut=cut,
        notes=[Text(report.time_note)],
        folded=len(shown) > FEW_ROWS,
    )
