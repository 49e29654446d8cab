"""Findings about the differences between models."""

from collections.abc import Iterator

from calipers.advice.context import NOTE, WARNING, Found, finding
from calipers.errors import counted, quoted
from calipers.results.comparison import ComparisonData
from calipers.results.digits import with_interval
from calipers.results.names import quoted_among
from calipers.results.report import ReportData

Comparison = ComparisonData[ReportData]

#: Two metrics, what it means to win only on the first, and what it means to win only on the second.
_TENSIONS = (
    (
        "mae",
        "rmse",
        "it is closer on average but makes some larger errors",
        "it avoids large errors but is further off on average",
    ),
    (
        "roc_auc",
        "log_loss",
        "it ranks better but is worse calibrated, which recalibrating may cure",
        "it is better calibrated but ranks worse",
    ),
    (
        "roc_auc",
        "average_precision",
        "it ranks better overall but worse among the highest scores",
        "it is better among the highest scores but ranks worse overall",
    ),
    (
        "accuracy",
        "log_loss",
        "it is right more often, but its probabilities are worse",
        "its probabilities are better, but the labels that follow from them are right less often",
    ),
    (
        "accuracy",
        "balanced_accuracy",
        "it gains on the common classes and loses on the rare ones",
        "it gains on the rare classes and loses on the common ones",
    ),
    (
        "precision",
        "recall",
        "it flags fewer rows, as a higher threshold would",
        "it flags more rows, as a lower threshold would",
    ),
    (
        "f1_micro",
        "f1_macro",
        "it gains on the common labels and loses on the rare ones",
        "it gains on the rare labels and loses on the common ones",
    ),
)


def _relative_gain(comparison: Comparison, model: str, name: str) -> float:
    """How much of the reference's distance from perfect the model removes."""
    reports = (comparison.models[each] for each in (comparison.reference, model))
    old, new = (
        abs(report.cross_fitted.get(name, report[name]).value - comparison.describe(name).best) for report in reports
    )
    return (old - new) / max(old, new) if old + new > 0 else 0.0


def _may_be_miscalibrated(report: ReportData) -> bool:
    return "ece" not in report or any(found.code == "miscalibrated" for found in report.findings)


@finding
def metrics_disagree(comparison: Comparison) -> Iterator[Found]:
    """A challenger is clearly better by one metric and worse by another, or the reverse, as with a better MAE and a
    worse RMSE. Neither is wrong: they price errors differently. Make `primary` the one that matches your costs."""
    for model in comparison.differences:
        gaps = comparison.fair_differences(model)
        for first, second, *whys in _TENSIONS:
            if first not in gaps or second not in gaps:
                continue
            gains = [_relative_gain(comparison, model, name) for name in (first, second)]
            clear = [gaps[name].verdict != "unclear" for name in (first, second)]
            counts = [abs(gain) > (0.01 if is_clear else 0.1) for gain, is_clear in zip(gains, clear, strict=True)]
            if gains[0] * gains[1] < 0 and any(clear) and all(counts):
                better, worse = (first, second) if gains[0] > 0 else (second, first)
                why = whys[gains[0] < 0]
                behind = comparison.models[model if gains[0] > 0 else comparison.reference]
                if (first, second) == ("roc_auc", "log_loss") and not _may_be_miscalibrated(behind):
                    why = "log loss counts a few sure predictions heavily, and ROC AUC only their order"
                doubt = (
                    ""
                    if all(clear)
                    else f" The gap in {comparison.describe(second if clear[0] else first).phrase} could be chance."
                )
                yield (
                    WARNING if all(clear) and comparison.primary in (first, second) else NOTE,
                    f"Against {comparison.quoted(comparison.reference)}, {comparison.quoted(model)} has a better "
                    f"{comparison.describe(better).phrase} and a worse {comparison.describe(worse).phrase}: "
                    f"{why}.{doubt}",
                    {"model": model, "better": better, "worse": worse},
                )
                break


@finding
def weak_slice_of_challenger(comparison: Comparison) -> Iterator[Found]:
    name = comparison.primary
    for model in comparison.differences:
        worse = [
            (column, label, gaps[model][name])
            for column, slices in comparison.slices.items()
            for label, gaps in slices.items()
            if gaps[model][name].verdict == "worse"
        ]
        worse.sort(key=lambda entry: entry[2].p_adjusted)
        for place, (column, label, gap) in enumerate(worse[:3]):
            others = [[column, label] for column, label, _ in worse[3:]] if place == 2 else []
            more = f" It is worse on {counted(len(others), 'more slice')} too." if others else ""
            yield (
                WARNING,
                f"Where {quoted(column)} is {quoted_among(label, comparison.slices[column])}, "
                f"{comparison.quoted(model)} is worse than {comparison.quoted(comparison.reference)}: "
                f"{comparison.describe(name).phrase} changes by {with_interval(gap, signed=True)}. "
                f"Look at those rows before switching.{more}",
                {
                    "model": model,
                    "column": column,
                    "slice": label,
                    "difference": gap.value,
                    "p_adjusted": gap.p_adjusted,
                    "others": others,
                },
            )
