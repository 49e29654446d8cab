"""The cells, columns and phrases that several sections share."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from calipers.inputs.tasks import task_named
from calipers.render.document import Cell, Column, Detail, Entry, Gauge, Term, Text, Tone, Verbatim
from calipers.results.digits import Ranged, brief, p_value
from calipers.results.estimates import Difference, Estimate, Verdict
from calipers.results.report import ReportData

Metrics = TypeVar("Metrics", bound=Mapping[str, Estimate])

#: A table of up to this many rows keeps its own order. A longer one starts from the worst.
FEW_ROWS = 12
#: The rows of a longer table by default, and on the page.
DEFAULT_ROWS, PAGE_ROWS = 10, 150

ADJUSTED_P = Term("adj. p", "adjusted p")

_CLINICAL_NAMES = {"recall": "sensitivity", "precision": "PPV", "roc_auc": "c-statistic"}
_TONES: dict[Verdict, Tone] = {"better": "pass", "worse": "fail", "unclear": "neutral"}


def key_metrics(report: ReportData, at_threshold: bool = True) -> list[str]:
    """The primary metric, those that were asked for, and the few that most readers want."""
    task = task_named(report.task)
    usual = [*task.key_metrics, *(task.symmetric_metrics if report.positive is None else ())]
    usual = [name for name in usual if name in report and (at_threshold or report.describe(name).needs != "labels")]
    return [name for name in dict.fromkeys([report.primary, *report.requested, *usual]) if name in report.metrics]


def shows_threshold(report: ReportData, detail: Detail) -> bool:
    """The default output leaves out the results at a threshold that nobody chose, if it flags next to no rows."""
    return detail > Detail.DEFAULT or not any(found.evidence.get("idle_threshold") for found in report.findings)


def term(report: ReportData, name: str) -> Term:
    return Term(name, report.describe(name).title)


def row_term(report: ReportData, name: str) -> Term:
    """A metric at the head of a row, where there is room for what clinicians call it."""
    title, clinical = report.describe(name).title, _CLINICAL_NAMES.get(name)
    return Term(name, f"{title} ({clinical})" if clinical and task_named(report.task).two_classes else title)


def judge_by(report: ReportData) -> Text:
    if not task_named(report.task).has_truth:
        return Text(f"{'Higher' if report.describe(report.primary).direction > 0 else 'Lower'} values are better.")
    return Text(
        ("Judge by ", Term(report.primary, report.describe(report.primary).phrase), f": {report.primary_reason}.")
    )


def amount(value: float) -> str:
    """A count, or a sum of weights."""
    return f"{value:,}" if isinstance(value, int) else brief(value, 4)


def level_text(level: float) -> str:
    return f"{level * 100:.10g}% interval"


def shortlist(
    entries: Iterable[Entry], total: int, worst: Callable[[int], list[Entry]], detail: Detail, tables: int = 1
) -> list[Entry]:
    """All of a few entries, or the worst of many. On the page, many `tables` share the rows that two may have."""
    on_page = max(DEFAULT_ROWS, min(PAGE_ROWS, 2 * PAGE_ROWS // tables))
    return list(entries) if total <= FEW_ROWS else worst(detail.most(DEFAULT_ROWS, on_page))


def label_cell(label: object) -> Cell:
    return Cell(Verbatim(label), key=label if isinstance(label, int | float) else None)


def count_cell(count: float) -> Cell:
    return Cell(amount(count), key=count)


def remarks(found: Estimate | Difference) -> list[str]:
    """Why a number or its interval is missing, and how near it is to exact."""
    said = [f"undefined, since {found.reason}" if math.isnan(found.value) else found.reason] if found.reason else []
    if isinstance(found, Estimate) and found.bound:
        said.append(f"within {found.bound:.1e} of exact, since values were rounded to fit in memory")
    return said


def gauge(entry: Ranged, mark: float, span: Sequence[float]) -> Gauge | None:
    """The track holds the entry, the mark and all of `span`."""
    if not math.isfinite(entry.value):
        return None
    finite = [number for number in (entry.value, entry.low, entry.high, mark, *span) if math.isfinite(number)]
    start, length = min(finite), max(finite) - min(finite)

    def place(number: float) -> float:
        known = entry.value if math.isnan(number) else number
        return round(min(max((known - start) / length, 0), 1) * 100, 1) if 0 < length < math.inf else 50.0

    return Gauge(place(entry.low), place(entry.value), place(entry.high), None if math.isnan(mark) else place(mark))


def metric_columns(
    report: ReportData, names: Sequence[str], by_default: int, terse: bool = False
) -> list[Column[Metrics]]:
    """For a table of classes, targets or slices. Those after the first `by_default` need `all`."""

    def column(name: str, detail: Detail) -> Column[Metrics]:
        rate = terse and report.describe(name).range == (0, 1)
        return Column(term(report, name), lambda entry: Cell(number=entry[name]), "rate" if rate else "number", detail)

    return [column(name, Detail.DEFAULT if index < by_default else Detail.ALL) for index, name in enumerate(names)]


def difference_columns(gap: Callable[[Entry], Difference], among: Sequence[Difference] = ()) -> list[Column[Entry]]:
    """Each gauge has zero in the middle, and room for all of `among`."""

    def reach(gaps: Sequence[Difference]) -> float:
        return max((abs(end) for g in gaps for end in (g.value, g.low, g.high) if math.isfinite(end)), default=0.0)

    def track(found: Difference) -> Cell:
        end = shared or reach([found])
        return Cell(gauge=gauge(found, 0.0, [-end, end]), tone=_TONES[found.verdict])

    def verdict(found: Difference) -> Cell:
        return Cell("untested" if found.reason else found.verdict, tone=_TONES[found.verdict])

    shared = reach(among)
    return [
        Column("difference", lambda entry: Cell(number=gap(entry), signed=True), "estimate"),
        Column("", lambda entry: track(gap(entry)), "gauge", Detail.PAGE),
        Column("verdict", lambda entry: verdict(gap(entry)), "words"),
        Column(ADJUSTED_P, lambda entry: Cell(p_value(p := gap(entry).p_adjusted), key=p), hook="unbroken"),
    ]
