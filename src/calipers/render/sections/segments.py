"""The segments that `features=` confirmed, and what was searched."""

from collections.abc import Sequence

from calipers.errors import counted
from calipers.inputs.tasks import task_named
from calipers.render.cells import count_cell, difference_columns, metric_columns, term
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
from calipers.results.digits import p_value
from calipers.results.report import ReportData
from calipers.results.segments import Segment, SegmentSearch

_RULE = Column[Segment]("segment", lambda segment: Cell(Verbatim(segment.rule, whole=True)), "words")
_ROWS = Column[Segment]("rows", lambda segment: count_cell(segment.rows))
_P = Column[Segment](
    "adjusted p", lambda s: Cell(p_value(s.p_adjusted), key=s.p_adjusted), detail=Detail.ALL, hook="unbroken"
)
_PROBLEM = Column[Segment]("what goes wrong", lambda segment: Cell(segment.problem), "words", Detail.PAGE)


def of_report(report: ReportData, detail: Detail) -> Section:
    wanted = [report.primary, *report.requested, *task_named(report.task).slice_metrics]
    names = [name for name in dict.fromkeys(wanted) if name in report]
    columns = [_RULE, _ROWS, *metric_columns(report, names, 1), _P, _PROBLEM]
    tables = [EntryTable("Weak segments", report.segments, columns, style="fixed")] if report.segments else []
    return _section(report.segment_search, tables, "No weak segment was confirmed", "what its predictions implied")


def of_comparison(comparison: Comparison, detail: Detail) -> Section:
    name, reference, tables = comparison.primary, comparison.models[comparison.reference], []
    for model in dict.fromkeys(segment.model for segment in comparison.segments):
        segments = [segment for segment in comparison.segments if segment.model == model]
        gaps = difference_columns(lambda s: s.differences[name], [s.differences[name] for s in segments])  # type: ignore[var-annotated]
        title = (
            term(reference, name),
            " of ",
            Verbatim(model),
            " minus ",
            Verbatim(comparison.reference),
            ", by segment",
        )
        tables.append(EntryTable(title, segments, [_RULE, _ROWS, *gaps[:2], _P, _PROBLEM], style="fixed"))
    nothing = "No segment was confirmed where a challenger falls behind"
    return _section(reference.segment_search, tables, nothing, "the reference's loss")


def _section(search: SegmentSearch | None, tables: Sequence[Element], nothing: str, against: str) -> Section:
    if search is None:
        return Section("segments", "Segments", [])
    if not search.rows:
        return Section("segments", "Segments", [Text("There are too few rows or clusters to search for segments.")])
    features = counted(len(search.features), "feature")
    skipped = joined([(Verbatim(name), f" ({reason})") for name, reason in search.skipped.items()], ", ")
    elements: list[Element] = [
        *(tables or [Text(f"{nothing}, among {features}." if search.features else "No feature could be searched.")]),
        *(
            [Text(("Not searched: ", skipped, "."), "quiet", detail=Detail.ALL if search.features else Detail.DEFAULT)]
            if skipped
            else []
        ),
    ]
    method = (
        f"Rules on {features} were searched on {counted(search.rows, 'row')}. The best were tested against {against} "
        "on other rows, with Holm's adjustment. A segment's metrics include the searched rows, so they lean worse."
    )
    return Section("segments", "Segments", elements, methods=[method] if search.features else [])
