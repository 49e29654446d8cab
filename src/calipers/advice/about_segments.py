"""Findings about the segments that `features=` confirmed."""

from collections.abc import Iterator
from typing import Any

from calipers.advice.context import NOTE, WARNING, FindingContext, Found, finding
from calipers.advice.numbers import both_values
from calipers.errors import counted
from calipers.results.comparison import ComparisonData
from calipers.results.report import ReportData
from calipers.results.segments import Segment


def _evidence(segment: Segment) -> dict[str, Any]:
    return {name: getattr(segment, name) for name in ("rule", "rows", "kind", "observed", "expected", "p_adjusted")}


@finding
def weak_segment(context: FindingContext) -> Iterator[Found]:
    """A rule on the `features` picks out rows where the model is wrong beyond its own doubt, by enough to matter. It
    was found on some rows and confirmed on the others. It is a note where the model states no doubt of that kind, as
    with labels alone, since the rows may only be harder. In a comparison: a challenger loses more there."""
    report = context.report
    for segment in report.segments:
        size = ""
        if segment.kind == "loss" and (own := segment["roc_auc"]).value < report["roc_auc"].value:
            size = ": ROC AUC is {} against {} on all the rows".format(*both_values(own, report["roc_auc"]))
        elif segment.kind == "shortfall":
            size = ": the mean is {} against {} on all the rows".format(*both_values(segment["mean"], report["mean"]))
        advice = "Check those rows' inputs and labels, or train on more of them."
        yield (
            WARNING if segment.proves_fault else NOTE,
            f"Where {segment.rule} ({counted(segment.rows, 'row')}), {segment.problem}{size}. "
            + (advice if segment.proves_fault else "The model may fail there, or those rows may only be harder."),
            _evidence(segment),
        )


@finding
def weak_segment_of_challenger(comparison: ComparisonData[ReportData]) -> Iterator[Found]:
    for segment in comparison.segments:
        yield (
            WARNING,
            f"Where {segment.rule} ({counted(segment.rows, 'row')}), "
            f"{comparison.quoted(str(segment.model))} is worse than "
            f"{comparison.quoted(comparison.reference)}: {segment.problem}. Look at those rows before switching.",
            {"model": segment.model, **_evidence(segment)},
        )
