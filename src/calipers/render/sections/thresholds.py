"""The choice of a threshold: the page's explorer, and the table that the command prints on request."""

from typing import Literal

from calipers.render.cells import amount
from calipers.render.document import Cell, Column, Comparison, Detail, EntryTable, Section, ThresholdExplorer
from calipers.results.cutoffs import decimal_text, has_both_classes
from calipers.results.digits import brief, fixed
from calipers.results.estimates import Estimate
from calipers.results.plain import Columns
from calipers.results.report import ReportData


def of_report(report: ReportData, detail: Detail) -> Section:
    scored = detail == Detail.PAGE and has_both_classes(report)  # text must not pay for the curves
    return Section("explorer", "Threshold", [ThresholdExplorer(report)] * scored)


def of_comparison(comparison: Comparison, detail: Detail) -> Section:
    scored = detail == Detail.PAGE and any(map(has_both_classes, comparison.models.values()))
    return Section("explorer", "Threshold", [ThresholdExplorer(comparison)] * scored)


def listing(table: Columns, own: float | None) -> Section:
    """`own` is the report's threshold, as it is printed."""
    last = "cost" if "cost" in table else "net_benefit" if "probability" in table else "fpr"

    def column(name: str) -> Column[int]:
        special = {"threshold": decimal_text, "tp": amount, "fp": amount, "fn": amount, "lift": brief, last: brief}
        text = special.get(name, lambda rate: fixed(rate, 3))
        return Column(name, lambda row: Cell(text(table[name][row].item())))

    columns = [column(name) for name in ("threshold", "tp", "fp", "fn", "precision", "recall", "f1", "lift", last)]
    rows = range(len(table["threshold"]))
    listed = EntryTable("Thresholds", rows, columns, strong=lambda row: bool(table["threshold"][row] == own))

    def ranged(name: str) -> Column[int]:
        form: Literal["number", "rate"] = "number" if name == last else "rate"
        ends = [table[name + end] for end in ("", "_low", "_high")]
        return Column(name, lambda row: Cell(number=Estimate(*(float(each[row]) for each in ends))), form)  # type: ignore[arg-type]

    rates = [ranged(name) for name in ("precision", "recall", last) if f"{name}_low" in table]
    intervals = EntryTable("Their intervals", rows, [columns[0], *rates], strong=listed.strong)
    return Section("thresholds", "Thresholds", [listed, intervals])
