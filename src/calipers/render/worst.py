"""Which slices and targets to show when there are too many: the worst ones."""

import math

from calipers.formulas import Description
from calipers.inputs.labels import Label
from calipers.results.comparison import ComparisonData
from calipers.results.estimates import Finding, Part
from calipers.results.report import ReportData

#: How many models or targets get a figure or table each.
PANELS = 3


def slice_metrics(report: ReportData) -> list[str]:
    """The primary metric, and one that does not move with a slice's class balance or spread."""
    steady = next(name for name in ("roc_auc", "balanced_accuracy", "mae", "hamming_loss", "mean") if name in report)
    return list(dict.fromkeys([report.primary, steady]))


def badness(metric: Description, value: float) -> tuple[bool, float]:
    """A sort key that puts the worst value first and the undefined ones last."""
    return (True, 0.0) if math.isnan(value) else (False, -metric.shortfall(value))


def weak_slices(report: ReportData, column: str) -> set[Label]:
    """Those that a warning points to."""
    flagged = flagged_slices(report).items()
    return {label for (own, label), found in flagged if own == column and found.severity == "warning"}


def flagged_slices(report: ReportData) -> dict[tuple[str, Label], Finding]:
    """Each column and slice that a finding names or counts, the surest first."""
    flagged: dict[tuple[str, Label], Finding] = {}
    for found in report.findings:
        if found.code == "weak-slice":
            evidence = found.evidence
            for column, label in [(evidence["column"], evidence["slice"]), *evidence.get("others", ())]:
                flagged.setdefault((column, label), found)
    return flagged


def worst_slices(report: ReportData, column: str, limit: int, metric: str | None = None) -> list[Part]:
    """Those that a finding names, and then the others from the worst."""
    name, weak = metric or slice_metrics(report)[-1], weak_slices(report, column)
    parts = report.slices[column].values()
    described = report.describe(name)
    return sorted(parts, key=lambda part: (part.label not in weak, badness(described, part[name].value)))[:limit]


def worst_targets(report: ReportData, limit: int) -> list[Part]:
    """By R², since targets seldom share their units."""
    return sorted(report.targets.values(), key=lambda part: badness(report.describe("r2"), part["r2"].value))[:limit]


def worst_changes(
    comparison: ComparisonData[ReportData], column: str, models: list[str], metric: str, limit: int
) -> list[Label]:
    """The slices where a challenger is clearly worse than the reference, and then those where one seems to be."""
    slices, direction = comparison.slices[column], comparison.describe(metric).direction

    def key(label: Label) -> tuple[bool, bool, float]:
        gaps = [slices[label][model][metric] for model in models]
        gains = [direction * gap.value if direction else -abs(gap.value) for gap in gaps if not math.isnan(gap.value)]
        return all(gap.verdict != "worse" for gap in gaps), not gains, min(gains, default=0.0)

    return sorted(slices, key=key)[:limit]


def of_all(shown: int, total: int, noun: str, by: str = "") -> str:
    """Says so when only the worst are shown."""
    return f"the {shown:,} worst of {total:,} {noun}{by and f', by {by}'}" if shown < total else ""
