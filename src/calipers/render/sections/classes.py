"""Each class or label against the rest, and what is taken for what."""

from collections.abc import Iterator, Sequence
from functools import partial

from calipers.inputs.tasks import task_named
from calipers.render.cells import amount, count_cell, label_cell, metric_columns, shortlist, shows_threshold, term
from calipers.render.document import (
    Cell,
    Column,
    Comparison,
    Detail,
    Element,
    EntryTable,
    Section,
    Text,
    Verbatim,
    joined,
)
from calipers.render.sections.leaderboard import model_columns, side_by_side
from calipers.render.worst import of_all
from calipers.results.classes import ClassResult, ConfusionMatrix, Mistake
from calipers.results.cutoffs import decimal_text
from calipers.results.digits import percent
from calipers.results.report import ReportData

_AT_THRESHOLD, _OVER_THRESHOLDS = ("precision", "recall", "f1"), ("roc_auc", "average_precision")
_MATRIX_CLASSES, _FEW_MISTAKES = 10, 5
_OUTCOMES = (("TN", "FP, type I"), ("FN, type II", "TP"))


def of_report(report: ReportData, detail: Detail) -> Section:
    confusion, title = report.confusion, task_named(report.task).plural.capitalize()
    fits = confusion is not None and len(confusion.labels) <= _MATRIX_CLASSES and shows_threshold(report, detail)
    matrix = [_matrix(report, confusion)] if confusion and fits and (detail or not _mostly_zeros(confusion)) else []
    return Section(
        "classes", title, [*matrix, *_classes(report, detail), *_averages(report), *_mistakes(report, detail)]
    )


def _mostly_zeros(confusion: ConfusionMatrix) -> bool:
    """Whether the list of the commonest confusions has every one, and so says all that the matrix would."""
    return len(confusion.labels) > 3 and len(confusion.top(_FEW_MISTAKES + 1)) <= _FEW_MISTAKES


def _never_found(report: ReportData, shown: Sequence[ClassResult]) -> Text:
    """In place of a table of zeros."""
    counts, task = report.classes.counts, task_named(report.task)
    missed = int(((counts["tp"] == 0) & (counts["support"] + counts["fp"] > 0)).sum())
    start = f"F1 is 0 for {missed:,} of the {len(report.classes):,} {task.plural}, such as "
    return Text((start, joined([Verbatim(entry.label) for entry in shown[:5]], ", "), ". `all=True` lists each one."))


def _classes(report: ReportData, detail: Detail) -> Iterator[Element]:
    table, task = report.classes, task_named(report.task)
    asked = [name for name in dict.fromkeys([*report.descriptions, "fbeta"]) if name in table.metrics]
    if names := [name for name in dict.fromkeys([*asked, *_AT_THRESHOLD, *_OVER_THRESHOLDS]) if name in table.metrics]:
        shown = shortlist(table.values(), len(table), table.worst, detail)
        if not (detail or asked) and len(shown) > 3 and "f1" in names and all(e["f1"].value == 0 for e in shown):
            yield _never_found(report, shown)
            return
        columns: list[Column[ClassResult]] = [
            Column(task.noun, lambda entry: label_cell(entry.label), "words"),
            Column(
                "weight" if report.weighted or report.prevalence else "examples",
                lambda entry: count_cell(entry.support),
            ),
        ]
        if cuts := dict(zip(table.labels, report.label_thresholds, strict=False)):
            columns.append(Column("threshold", lambda e: Cell(decimal_text(cuts[e.label]), key=cuts[e.label])))
        columns += metric_columns(report, names, len({*asked, *_AT_THRESHOLD}), terse=True)
        if (confusion := report.confusion) and len(confusion.labels) > _MATRIX_CLASSES:
            columns.insert(2, Column("most often taken for", partial(_taken_for, confusion), "words", Detail.ALL))
        title = f"Each {task.noun} {'on its own' if task.label_sets else 'against the rest'}"
        cut = of_all(len(shown), len(table), task.plural, "F1" if "f1" in names else "ROC AUC")
        # With a positive class, the key metrics are already those of the class that matters.
        yield EntryTable(
            title, shown, columns, cut=cut, detail=Detail.DEFAULT if report.positive is None else Detail.ALL
        )


def _taken_for(confusion: ConfusionMatrix, entry: ClassResult) -> Cell:
    mistake = confusion.commonest_of_each.get(entry.label)
    return Cell((Verbatim(mistake.pred), f" ({percent(mistake.share)})") if mistake else "")


def _averages(report: ReportData) -> Iterator[EntryTable[str]]:
    def column(name: str) -> Column[str]:
        return Column(term(report, name), lambda average: Cell(number=report[f"{name}_{average}"]), "rate")

    if "f1" in report.classes.metrics and report.positive is None:
        columns: list[Column[str]] = [Column("average", Cell, "words"), *map(column, _AT_THRESHOLD)]
        detail = Detail.DEFAULT if report["f1_micro"].value else Detail.ALL
        yield EntryTable("Averages", ("macro", "weighted", "micro"), columns, detail=detail, on_page=False)


def _matrix(report: ReportData, confusion: ConfusionMatrix) -> EntryTable[int]:
    labels, binary = [Verbatim(label) for label in confusion.labels], report.positive is not None
    counts = [[amount(count) for count in row] for row in confusion.to_numpy().tolist()]
    digits = max(len(count) for row in counts for count in row)

    def column(pred: int) -> Column[int]:
        if not binary:
            return Column(labels[pred], lambda truth: Cell(counts[truth][pred]))
        texts = [f"{row[pred]:>{digits}} {names[pred]}" for row, names in zip(counts, _OUTCOMES, strict=True)]
        return Column(("predicted ", labels[pred]), lambda truth: Cell(texts[truth]), "words")

    first: Column[int] = Column("", lambda truth: Cell(("truly " * binary, labels[truth])), "words")
    title = (
        "Confusion matrix" + ", reweighted" * bool(report.prevalence)
        if binary
        else "Confusion matrix: rows are the truth"
    )
    return EntryTable(title, range(len(labels)), [first, *map(column, range(len(labels)))], on_page=False)


def _mistakes(report: ReportData, detail: Detail) -> Iterator[EntryTable[Mistake]]:
    confusion = report.confusion
    if confusion is None or len(confusion.labels) <= 3:
        return
    if mistakes := confusion.top(10 if detail or len(confusion.labels) > _MATRIX_CLASSES else _FEW_MISTAKES):
        columns: list[Column[Mistake]] = [
            Column("truth", lambda mistake: label_cell(mistake.truth), "words"),
            Column("predicted", lambda mistake: label_cell(mistake.pred), "words"),
            Column("weight" if report.weighted else "rows", lambda mistake: count_cell(mistake.count)),
            Column("of that class", lambda mistake: Cell(percent(mistake.share), key=mistake.share)),
        ]
        yield EntryTable("Commonest confusions", mistakes, columns)


def of_comparison(comparison: Comparison, detail: Detail) -> Section:
    models, task = side_by_side(comparison, detail), task_named(comparison.task)
    leader, tables = comparison.models[comparison.leaderboard[0].model], []
    shared = [name for name in ("f1", "roc_auc") if all(name in each.classes.metrics for each in models.values())]
    if shared and leader.positive is None and detail:
        name, worst = shared[0], leader.classes.worst
        shown = shortlist(leader.classes.values(), len(leader.classes), worst, detail)
        labels = [entry.label for entry in shown if all(entry.label in each.classes for each in models.values())]
        columns = model_columns(task.noun, models, lambda report, label: report.classes[label][name])
        cut = of_all(len(labels), len(leader.classes), task.plural, "the best model's value")
        tables.append(EntryTable((term(leader, name), f" of each {task.noun}"), labels, columns, cut=cut))
    return Section("classes", task.plural.capitalize(), tables)
