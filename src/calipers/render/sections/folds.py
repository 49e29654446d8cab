"""A cross-validation: training scores, each fold's own, and the learning curve."""

from math import isnan

from calipers.errors import series
from calipers.render.cells import count_cell, key_metrics, row_term, term
from calipers.render.document import Cell, Column, Comparison, Detail, Element, EntryTable, Figures, Section, Verbatim
from calipers.render.sections.leaderboard import side_by_side
from calipers.results.digits import beside
from calipers.results.estimates import Estimate, Part
from calipers.results.report import ReportData

_MOST_FOLDS = 100


def _value(value: float, like: Estimate) -> Cell:
    """With the digits of the estimate that it is read against."""
    return Cell(beside(value, like) if not isnan(value) else "undefined", key=value)


def of_report(report: ReportData, detail: Detail) -> Section:
    elements: list[Element] = []
    if names := [name for name in key_metrics(report) if name in report.train]:
        columns: list[Column[str]] = [
            Column("metric", lambda name: Cell(row_term(report, name)), "words"),
            Column("training", lambda name: _value(report.train[name].value, report[name])),
            Column("held out", lambda name: Cell(number=report[name])),
        ]
        shown = names if detail else [report.primary]
        elements.append(EntryTable("On the training rows", shown, columns, style="fixed"))
    elements += [Figures(report), *_learning({"": report}), *_each_fold({"": report})]
    return Section("folds", "Cross-validation", elements if report.folds else [], methods=_methods(report))


def of_comparison(comparison: Comparison, detail: Detail) -> Section:
    reference, name = comparison.models[comparison.reference], comparison.primary
    elements: list[Element] = []
    if name in reference.train:
        models = comparison.models
        columns: list[Column[str]] = [
            Column("model", lambda model: Cell(Verbatim(model)), "words"),
            Column("training", lambda model: _value(models[model].train[name].value, models[model][name])),
            Column("held out", lambda model: Cell(number=models[model][name])),
        ]
        ranked = [entry.model for entry in comparison.leaderboard]
        elements.append(EntryTable((term(reference, name), " on the training rows"), ranked, columns))
    shown = side_by_side(comparison, detail)
    elements += [Figures(comparison), *_learning(shown), *_each_fold(shown)]
    return Section("folds", "Cross-validation", elements if reference.folds else [], methods=_methods(reference))


def _learning(reports: dict[str, ReportData]) -> list[Element]:
    reports = {model: report for model, report in reports.items() if report.learning}
    if not reports:
        return []
    first = next(iter(reports.values()))

    def column(model: str) -> Column[int]:
        def cell(rows: int) -> Cell:
            part: Part | None = reports[model].learning.get(rows)
            return Cell(number=part[first.primary] if part else None)

        return Column(Verbatim(model) if model else "held out", cell, "number" if model else "estimate")

    sizes = sorted({part.rows for report in reports.values() for part in report.learning.values()})
    columns: list[Column[int]] = [Column("training rows", count_cell, "words"), *map(column, reports)]
    return [EntryTable((term(first, first.primary), " by the amount of data"), sizes, columns, style="fixed")]


def _each_fold(reports: dict[str, ReportData]) -> list[Element]:
    first = next(iter(reports.values()))
    if first.folds is None:
        return []
    folds, name = first.folds, first.primary
    scores = {model: own.folds.scores[name] for model, own in reports.items() if own.folds and name in own.folds.scores}

    def column(model: str) -> Column[int]:
        title = Verbatim(model) if model else term(first, name)
        return Column(title, lambda at: _value(float(scores[model][at]), reports[model][name]))

    columns: list[Column[int]] = [Column("fold", lambda at: Cell(Verbatim(folds.names[at]), key=at), "words")]
    shown = range(min(len(folds.names), _MOST_FOLDS))
    cut = f"the first {_MOST_FOLDS} of {folds.splits:,} folds" * (folds.splits > _MOST_FOLDS)
    columns += map(column, scores)
    table = EntryTable((term(first, name), " in each fold"), shown, columns, cut=cut, detail=Detail.ALL, folded=True)
    return [table] if scores else []


def _methods(report: ReportData) -> list[str]:
    if (folds := report.folds) is None:
        return []
    pooled = [report.describe(name).phrase for name in key_metrics(report) if name in folds.pooled]
    values = "Each metric is the mean of its values in the folds" + f", except {series(pooled)}" * bool(pooled)
    values += ", for which the folds were pooled." if pooled else "."
    return [
        f"Predictions were out of fold, from a cross-validation with {folds.phrase}.",
        values if folds.scores else "The folds were too small to score one by one, and were pooled.",
        "Variances allow for the overlap of the training sets after Nadeau and Bengio (2003), and for the variation "
        "between folds beyond that of their rows, so intervals and tests are about the algorithm and not one fit.",
        *["Counts, curves and slices use each row's first out-of-fold prediction."] * folds.first_repeat_only,
    ]
