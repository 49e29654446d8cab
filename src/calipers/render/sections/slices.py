"""The slices of each column in `by=`."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from calipers.errors import counted, quoted, series
from calipers.inputs.labels import Label
from calipers.inputs.tasks import task_named
from calipers.render.cells import DEFAULT_ROWS, count_cell, difference_columns, metric_columns, shortlist, term
from calipers.render.document import (
    Cell,
    Column,
    Comparison,
    Detail,
    Element,
    Entry,
    EntryTable,
    Figures,
    Section,
    Term,
    Text,
    Verbatim,
)
from calipers.render.sections.differences import challengers, challengers_left_out, contenders, nowhere_worse, unjudged
from calipers.render.worst import flagged_slices, of_all, slice_metrics, weak_slices, worst_changes, worst_slices
from calipers.results.estimates import Difference, Part
from calipers.results.report import ReportData

#: A column and one of its slices.
Place = tuple[str, Label]
#: Starts with a `Place`. In a comparison, the challenger follows.
Located = TypeVar("Located", bound=tuple[Any, ...])
#: Past this many columns, they are counted and not named.
_FEW_COLUMNS = 3
_GAP_TITLES = {"calibration": "Calibration", "selection_rate": "Selection rate"}


def of_report(report: ReportData, detail: Detail) -> Section:
    if not report.slices:
        return Section("slices", "Slices", [])
    method = (
        f"Each slice by {series(map(quoted, report.slices))} was tested against the remaining rows, "
        "with the Benjamini-Hochberg adjustment across slices."
    )
    if detail == Detail.DEFAULT:
        return Section("slices", "Slices", [_flagged(report)], methods=[method])
    tables = [table for column in report.slices for table in _tables(report, column, detail)]
    return Section("slices", "Slices", [Figures(report), *tables], methods=[method])


def of_comparison(comparison: Comparison, detail: Detail) -> Section:
    pairs = [(model, column) for column in comparison.slices for model in challengers(comparison, detail)]
    methods = ["Within slices, p-values were adjusted by the Benjamini-Hochberg method."] if pairs else []
    if detail == Detail.DEFAULT and pairs:
        return Section("slices", "Slices", [_worse(comparison)], methods=methods)
    tables = [_changes(comparison, model, column, detail, len(pairs)) for model, column in pairs]
    lead = [challengers_left_out(comparison, detail)]
    return Section("slices", "Slices", [Figures(comparison), *tables], lead, methods)


def _all_of(result: ReportData | Comparison) -> str:
    by = f"of {len(result.slices):,} columns"
    by = by if len(result.slices) > _FEW_COLUMNS else f"by {series(map(quoted, result.slices))}"
    return f"{counted(sum(map(len, result.slices.values())), 'slice')} {by}"


def _flagged(report: ReportData) -> Element:
    flagged = flagged_slices(report)
    if not flagged:
        own = [part[report.primary] for slices in report.slices.values() for part in slices.values()]
        return Text(
            f"Checked {_all_of(report)}, and flagged none.{unjudged(report, own, 'slice')} `all=True` lists each."
        )

    def column(name: str) -> Column[Place]:
        return Column(term(report, name), lambda place: Cell(number=report.slices[place[0]][place[1]][name]))

    columns = list(map(column, slice_metrics(report)))
    return _listing(report, list(flagged), columns, lambda place: flagged[place].severity == "warning")


def _worse(comparison: Comparison) -> Element:
    """Each slice in which a challenger is worse than the reference, the surest first."""
    models = contenders(comparison)
    gaps = {
        (column, label, model): gap
        for column, slices in comparison.slices.items()
        for label, own in slices.items()
        for model in models
        if (gap := own[model][comparison.primary]).verdict == "worse"
    }
    if not gaps:
        cells = (own for slices in comparison.slices.values() for own in slices.values())
        caveat = unjudged(
            comparison, [own[model][comparison.primary] for own in cells for model in models[:1]], "slice"
        )
        return Text((nowhere_worse(comparison, "no slice"), f"{caveat} `all=True` lists the {_all_of(comparison)}."))
    columns: list[Column[tuple[str, Label, str]]] = [
        Column("model", lambda place: Cell(Verbatim(place[2])), "words"),
        difference_columns(gaps.__getitem__)[0],
    ]
    return _listing(comparison, sorted(gaps, key=lambda place: gaps[place].p_adjusted), columns, lambda place: True)


def _listing(
    result: ReportData | Comparison,
    places: Sequence[Located],
    columns: Sequence[Column[Located]],
    strong: Callable[[Located], bool],
) -> EntryTable[Located]:
    report = result if isinstance(result, ReportData) else result.models[result.reference]
    shown = places[:DEFAULT_ROWS]
    first: list[Column[Located]] = [
        Column("slice", lambda place: Cell(Verbatim(f"{place[0]}: {place[1]}")), "words"),
        Column("rows", lambda place: count_cell(report.slices[place[0]][place[1]].rows)),
    ]
    cut = f"the {len(shown)} surest of {len(places):,}" * (len(shown) < len(places))
    notes = [Text(f"Checked {_all_of(result)}. `all=True` lists each.")]
    return EntryTable("Flagged slices", shown, [*first, *columns], strong=strong, cut=cut, notes=notes)


def _tables(report: ReportData, column: str, detail: Detail) -> Iterator[EntryTable[Part]]:
    """The slices' metrics, and their gaps."""
    yield (metrics := _metrics(report, column, detail))
    gaps = report.slice_gaps.get(column)
    if not gaps or len(gaps) < 2 or not (names := list(next(iter(gaps.values())))):
        return

    def gap_column(name: str) -> Column[Part]:
        title = Term(name, _GAP_TITLES[name]) if name in _GAP_TITLES else term(report, name)
        return Column(title, lambda part: Cell(number=gaps[part.label][name], signed=True))

    notes = ["Each is the slice minus all the other rows. The intervals are not adjusted for the number of slices."]
    if "calibration" in names:
        what = "positives" if report.positive is not None else "right labels"
        notes.append(f"Calibration is the share of {what} minus the mean probability.")
    columns = [metrics.columns[0], *map(gap_column, names)]
    yield replace(metrics, title=("Gaps by ", Verbatim(column)), columns=columns, notes=list(map(Text, notes)))


def _names(
    column: str, order: Sequence[Label], label: Callable[[Entry], Label], weak: Collection[Label] = ()
) -> Column[Entry]:
    """Slices sort in the order that they were made, which for ranges of numbers is not that of their names."""
    places = {name: place for place, name in enumerate(order)}

    def cell(name: Label) -> Cell:
        return Cell(Verbatim(name), key=places[name], badge=("weak", "warning") if name in weak else None)

    return Column(Verbatim(column), lambda entry: cell(label(entry)), "words")


def _metrics(report: ReportData, column: str, detail: Detail) -> EntryTable[Part]:
    slices, weak, first = report.slices[column], weak_slices(report, column), slice_metrics(report)
    shown = shortlist(
        slices.values(), len(slices), lambda limit: worst_slices(report, column, limit), detail, len(report.slices)
    )
    names = [
        name
        for name in dict.fromkeys([*first, *report.requested, *task_named(report.task).slice_metrics])
        if name in report
    ]
    columns: list[Column[Part]] = [
        _names(column, list(slices), lambda part: part.label, weak),
        Column("rows", lambda part: count_cell(part.rows)),
    ]
    columns += metric_columns(report, names, len(first))
    cut = of_all(len(shown), len(slices), "slices", report.describe(first[-1]).phrase)
    cut += ", flagged ones first" * bool(cut and weak_slices(report, column))
    return EntryTable(("By ", Verbatim(column)), shown, columns, strong=lambda part: part.label in weak, cut=cut)


def _changes(comparison: Comparison, model: str, column: str, detail: Detail, tables: int) -> EntryTable[Label]:
    name, slices, report = comparison.primary, comparison.slices[column], comparison.models[model]

    def gap(label: Label) -> Difference:
        return slices[label][model][name]

    def own(model: str) -> Column[Label]:
        parts = comparison.models[model].slices[column]
        return Column(Verbatim(model), lambda label: Cell(number=parts[label][name]), detail=Detail.PAGE)

    labels = shortlist(
        slices, len(slices), lambda limit: worst_changes(comparison, column, [model], name, limit), detail, 2 * tables
    )
    columns: list[Column[Label]] = [
        _names(column, list(slices), lambda label: label),
        *difference_columns(gap, [gap(label) for label in labels]),
        own(comparison.reference),
        own(model),
        Column("rows", lambda label: count_cell(report.slices[column][label].rows)),
    ]
    pair = Verbatim(model), " minus ", Verbatim(comparison.reference)
    title, cut = (
        (term(report, name), " of ", pair, ", by ", Verbatim(column)),
        of_all(len(labels), len(slices), "slices"),
    )
    return EntryTable(title, labels, columns, strong=lambda label: gap(label).verdict == "worse", cut=cut)
