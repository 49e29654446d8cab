"""The verdict and the findings of reports that are compared although their rows differ."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from calipers.advice.context import NOTE, WARNING, Found, finding
from calipers.blocks import Array
from calipers.errors import listed
from calipers.inputs.labels import Label
from calipers.inputs.tasks import task_named
from calipers.results.comparison import ComparisonData
from calipers.results.digits import apart
from calipers.results.report import ReportData

Comparison = ComparisonData[ReportData]

#: A shift in the truth must be this many standard errors. It is generous, since weights and heavy tails are unknown.
_BEYOND_DOUBT = 4.0


def reports_verdict(comparison: Comparison, values: str, tied: list[str]) -> tuple[str, str]:
    """It is about the results, since a gap on different rows need not be the models' doing."""
    best, second = (comparison.quoted(entry.model) for entry in comparison.leaderboard[:2])
    mixed = any(found.code == "different-mix" for found in comparison.findings)
    if tied:
        caveat = ", though their rows differ in their mix" * mixed
        return (
            f"The result of {best} cannot be told from that of {listed(tied, 3, comparison.quoted)}",
            f"({values}){caveat}.",
        )
    others = second if len(comparison.models) == 2 else f"the other {len(comparison.models) - 1}, ahead of {second}"
    cause = "a gap that the rows' different mix may explain" if mixed else "a gap that chance does not explain"
    return f"{best} scores better than {others}, on different rows:", f"{values}, {cause}."


def _pairs(comparison: Comparison) -> Iterator[tuple[str, ReportData, ReportData]]:
    for model in comparison.differences if comparison.design == "unpaired" else ():
        yield model, comparison.models[comparison.reference], comparison.models[model]


def _shares(report: ReportData, labels: Sequence[Label]) -> Array:
    support = np.array([report.classes[label].support if label in report.classes else 0.0 for label in labels])
    return support / max(support.sum(), 1e-300)  # type: ignore[no-any-return]


def _truth_shifted(old: ReportData, new: ReportData) -> bool:
    noise = sum(1 / (report.clusters or report.rows) for report in (old, new))
    if not task_named(old.task).classifies:
        spreads = [report.metrics["mae"].baseline if "mae" in report else math.nan for report in (old, new)]
        return min(spreads) > 0 and abs(math.log(spreads[1] / spreads[0])) > _BEYOND_DOUBT * math.sqrt(noise)
    labels = list(dict.fromkeys([*old.classes.labels, *new.classes.labels]))
    # The root of a share has a variance of about 1 / 4n whatever the share (Freeman and Tukey 1950).
    statistic, df = (
        4 * ((np.sqrt(_shares(old, labels)) - np.sqrt(_shares(new, labels))) ** 2).sum() / noise,
        len(labels) - 1,
    )
    return bool(math.sqrt(statistic) - math.sqrt(df - 1) > _BEYOND_DOUBT) if df else False


@finding
def different_mix(comparison: Comparison) -> Iterator[Found]:
    """Two reports' rows differ in their classes' shares or their truth's spread, which moves the primary metric even
    for one and the same model. Judge by a metric that does not follow the mix, or run both models on the same rows."""
    name = comparison.primary
    for model, old, new in _pairs(comparison):
        before, after, gap = old[name].baseline, new[name].baseline, comparison.differences[model][name]
        if abs(after - before) > (gap.high - gap.low) / 4 and _truth_shifted(old, new):
            steady = next((n for n in ("roc_auc", "balanced_accuracy") if n in old and n in new and n != name), None)
            yield (
                WARNING,
                f"The rows of {comparison.quoted(model)} have another mix than those of "
                f"{comparison.quoted(comparison.reference)}: the best constant's {comparison.describe(name).phrase} is "
                f"{' on them against '.join(apart(after, before))}. "
                "The gap may come from the rows and not the model. "
                + (f'Judge by `primary="{steady}"`, or run' if steady else "Run")
                + " both models on the same rows.",
                {"model": model, "baseline": after, "reference_baseline": before},
            )


@finding
def same_rows(comparison: Comparison) -> Iterator[Found]:
    """Two reports seem to be about the same rows, but reports cannot be paired. Their unpaired test is then too
    cautious. Compare the two files of predictions."""
    for model, old, new in _pairs(comparison):
        baselines = [[report[name].baseline for name in comparison.differences[model]] for report in (old, new)]
        known = np.isfinite(baselines[0]).any() and old.prevalence is None  # which makes any rows' baselines alike
        if (
            old.rows == new.rows
            and known
            and np.allclose(baselines[0], baselines[1], rtol=1e-9, atol=0, equal_nan=True)
        ):
            yield (
                NOTE,
                f"{comparison.quoted(model)} and {comparison.quoted(comparison.reference)} have as many rows and the "
                "same baselines. If the rows are the same, compare their predictions: a paired test can show a much "
                "smaller gap.",
                {"model": model},
            )
