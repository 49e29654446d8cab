"""Reports and comparisons as Arrow tables, one row for each number."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from calipers.results.comparison import ComparisonData, Differences
from calipers.results.estimates import Estimate
from calipers.results.report import ReportData

if TYPE_CHECKING:
    import pyarrow as pa

_PLACE = ("scope", "column", "label", "metric")


def report_table(report: ReportData) -> "pa.Table":
    def rows(
        scope: str, metrics: Mapping[str, Estimate], column: str | None = None, label: Any = None
    ) -> Iterator[dict[str, Any]]:
        for name, estimate in metrics.items():
            yield dict(zip(_PLACE, (scope, column, _text(label), name), strict=True)) | asdict(estimate)

    found = [*rows("overall", report.metrics), *rows("cross_fitted", report.cross_fitted)]
    found += (row for label, entry in report.classes.items() for row in rows("class", entry, None, label))
    found += (row for label, entry in report.targets.items() for row in rows("target", entry, None, label))
    for column, slices in report.slices.items():
        found += (row for label, entry in slices.items() for row in rows("slice", entry, column, label))
    return _table(found, text=(*_PLACE, "method", "reason"))


def comparison_table(comparison: ComparisonData[ReportData]) -> "pa.Table":
    def rows(
        scope: str, differences: Differences, column: str | None = None, label: Any = None
    ) -> Iterator[dict[str, Any]]:
        for model, gaps in differences.items():
            for name, gap in gaps.items():
                yield (
                    {"model": model} | dict(zip(_PLACE, (scope, column, _text(label), name), strict=True)) | asdict(gap)
                )

    found = [*rows("overall", comparison.differences), *rows("cross_fitted", comparison.cross_fitted)]
    for column, slices in comparison.slices.items():
        found += (row for label, gaps in slices.items() for row in rows("slice", gaps, column, label))
    return _table(found, text=("model", *_PLACE, "verdict", "method", "reason"))


def _text(label: Any) -> str | None:
    return None if label is None else str(label)


def _table(rows: list[dict[str, Any]], text: tuple[str, ...]) -> "pa.Table":
    import pyarrow as pa

    return pa.Table.from_pylist(
        rows, pa.schema([(name, pa.string() if name in text else pa.float64()) for name in rows[0]])
    )
