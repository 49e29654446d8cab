"""What findings look at, and the table of findings."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import TYPE_CHECKING, Any

import numpy as np

from calipers.advice.causes import WildRows, wild_rows
from calipers.advice.skill import clear_correlation
from calipers.analyses.worst_rows import FindRows
from calipers.blocks import Array, cached, extremes
from calipers.inference.gain import too_few_rows
from calipers.inference.intervals import IntervalSettings
from calipers.inference.model_statistics import ModelStatistics
from calipers.inputs.tasks import Task
from calipers.results.estimates import Estimate, Finding, Severity
from calipers.results.plain import to_plain
from calipers.results.report import ReportData
from calipers.summaries.confusion import FN, ROWS, TN

if TYPE_CHECKING:
    from calipers.analyses.periods import TimeChange
    from calipers.analyses.proxy import Imbalance
    from calipers.analyses.slice_faults import SliceFault
    from calipers.analyses.slice_tests import SliceTest

WARNING: Severity = "warning"
NOTE: Severity = "note"
#: Classes are imbalanced when the commonest has over this many times the examples of the rarest.
IMBALANCE = 3

#: A finding's severity, message and evidence.
Found = tuple[Severity, str, dict[str, Any]]


@dataclass(frozen=True)
class FindingKind:
    """A kind of finding."""

    code: str
    explanation: str
    look: Callable[[Any], Iterable[Found]]
    about_comparisons: bool


KINDS: list[FindingKind] = []


def finding(look: Callable[[Any], Iterable[Found]]) -> Callable[[Any], Iterable[Found]]:
    """Register a function of a `FindingContext` or a comparison. Its name is the code, its docstring the text."""
    about_comparisons = next(iter(look.__annotations__.values())) is not FindingContext
    code = look.__name__.removesuffix("_of_challenger").replace("_", "-")
    KINDS.append(FindingKind(code, " ".join((inspect.getdoc(look) or "").split()), look, about_comparisons))
    return look


def collect(context: Any, about_comparisons: bool) -> list[Finding]:
    found = [
        Finding(kind.code, severity, message, to_plain(evidence))
        for kind in KINDS
        if kind.about_comparisons == about_comparisons
        for severity, message, evidence in kind.look(context)
    ]
    return sorted(found, key=lambda entry: entry.severity != WARNING)


def imbalanced(stats: ModelStatistics) -> bool:
    if not stats.spec.single_label:
        return False
    support = stats.support
    least, most = extremes(support[support > 0])
    return bool(most > IMBALANCE * least)


@dataclass(eq=False)
class FindingContext:
    report: ReportData
    stats: ModelStatistics
    slice_tests: Sequence["SliceTest"] = ()
    slice_faults: Sequence["SliceFault"] = ()  #: those that were confirmed
    imbalance: "Imbalance | None" = None  #: with a proxy: where the labelled rows differ most from all the rows
    #: With clusters: their effective number in each class, or one number where rows have no single class.
    effective_clusters: Array | None = None
    time_change: "TimeChange | None" = None
    find_rows: FindRows | None = None  #: None if the rows are no longer held
    rereadable: bool = False  #: a stream or a summary is not, and refuses the options that need its rows
    scattered: bool = False  #: whether the rows are in Dask or Spark
    own_fits: bool = False  #: whether `cross_validate` made the predictions, so that no others can be passed
    training_rows: int = 0  #: how many are behind the report's `train`
    failures: Mapping[str, str] = field(default_factory=dict)  #: of `cross_validate`: what was left out, and the error

    @property
    def task(self) -> Task:
        return self.stats.spec.task

    @property
    def subject(self) -> str:
        """What the verdict is about."""
        return "algorithm" if self.report.folds else "model"

    def labels(self, flags: Any) -> list[Any]:
        return [self.report.classes.labels[index] for index in np.asarray(flags).nonzero()[0].tolist()]

    @cached
    def skill_metric(self) -> str:
        """The metric that shows whether the model knows anything, whatever its threshold and calibration."""
        return next(name for name in ("r2", "roc_auc", "balanced_accuracy", "f1_micro", "mean") if name in self.report)

    @property
    def skill_phrase(self) -> str:
        return self.report.describe(self.skill_metric).phrase

    @cached
    def skill(self) -> str:
        """One of "some", "none", "unproven", "inverted" and, where it cannot be measured, "unknown"."""
        if not self.task.has_truth:
            return "unknown"
        report, found = self.report, self.report[self.skill_metric]
        if isnan(found.low) or found.baseline >= report.describe(self.skill_metric).best:
            return "some" if self.beats_constant else "unknown"
        if too_few_rows(self.stats) and not self.is_constant:
            return "unproven" if found.value > found.baseline else "none"
        mirrored = self.skill_metric == "roc_auc" or self.task.two_classes
        if mirrored and found.high < found.baseline and found.value < found.baseline - 0.05:
            return "inverted"
        if self.beats_constant:
            return "some"
        if self.is_constant:
            return "none"
        if found.low > found.baseline or self.correlation > 0 or self.sunk_by_wild_rows:
            return "some"
        # A few outliers or an offset can sink R² by themselves, and ROC AUC barely sees a few sure finds.
        for name in ("mae", "explained_variance", "average_precision", "mcc"):
            other, metric = report.cross_fitted.get(name) or report.metrics.get(name), report.describe(name)
            ahead = other is not None and metric.shortfall(other.value) < metric.shortfall(other.baseline)
            if other is not None and ahead and self.clearly_off(other, other.baseline):
                return "some"
        return "unproven" if found.value > found.baseline else "none"

    @property
    def beats_constant(self) -> bool:
        return self.report.gain is not None and self.report.gain.verdict == "better"

    @cached
    def correlation(self) -> float:
        """Of a regression's or a multilabel model's predictions with the truth; 0 unless it is beyond doubt."""
        clusters = self.effective_clusters
        return clear_correlation(self.stats, None if clusters is None else float(clusters.max()))

    @cached
    def wild(self) -> WildRows | None:
        return wild_rows(self.stats, self.report.primary)

    @property
    def sunk_by_wild_rows(self) -> bool:
        """Whether a few wild predictions hide a squared error that is clearly under the constant's on the rest.

        A guess removes at most r**2 of it, and by chance r**2 is about 1 / n. So 3 / sqrt(n) is a cautious bar.
        """
        wild = None if self.task.classifies else self.wild
        if not (wild and wild.rows) or self.wild_truth():
            return False
        clusters = self.effective_clusters
        rows = self.stats.summary.moments[0].effective_rows if clusters is None else float(clusters.max())
        return bool(wild.rest < wild.baseline * max(1 - 3 / rows**0.5, 0.5))

    def has(self, code: str) -> bool:
        """Whether the report has this finding. Call it once they are collected."""
        return any(found.code == code for found in self.report.findings)

    @cached
    def is_constant(self) -> bool:
        """Whether every row has the same prediction, and the same scores."""
        stats, counts = self.stats, self.report.classes.counts
        if not self.task.classifies:
            curves = stats.summary.histograms
            return bool(curves) and all(np.ptp(s.cells[0]) == 0 == np.ptp(s.points[1]) for s in curves)
        if any(cells.low[0] != cells.high[-1] for cells in stats.bins):
            return False
        return "tp" not in counts or bool(((counts["tp"] + counts["fp"] == 0) | self._always_predicted).all())

    @property
    def _always_predicted(self) -> Array:
        assert self.stats.counts is not None
        return self.stats.counts.margins[ROWS, (FN, TN)].sum(axis=0) == 0  # type: ignore[no-any-return]

    def wild_truth(self, target: int = 0) -> bool:
        """Whether a regression's largest errors come from a long tail of the truth, and not from wild predictions."""
        histograms = self.stats.summary.histograms
        if not histograms:
            return False
        points = histograms[target].points[:, : max(self.report.rows // 100, 1)]
        truth, pred = np.hypot.reduce(np.abs(points - self.stats.summary.moments[target].mean("truth")), axis=1)
        return bool(truth > pred)

    @property
    def has_confidence(self) -> bool:
        """Whether the scores were given as `confidence=`."""
        return self.stats.spec.uses_confidence or self.stats.spec.scores_from == "confidence"

    @cached
    def confidence_hint(self) -> str:
        """A sentence to add where the scores could be those of the predicted label, not of the positive class."""
        cells = self.stats.bins[0] if self.stats.spec.one_score else None
        stated = self.own_fits or self.report.kind == "logits" or self.has_confidence
        if stated or cells is None or not 0.5 <= cells.low[0] < cells.high[-1] <= 1:
            return ""
        how = "`confidence=`" + ("" if self.stats.spec.uses_pred else ", with those labels as `pred=`")
        return f" Every score is 0.5 or more: if they belong to the predicted labels, pass them as {how}."

    @cached
    def idle_threshold(self) -> bool:
        """Whether nobody chose the threshold, and it flags too few rows for the results there to say much."""
        report, spec, counts = self.report, self.stats.spec, self.report.classes.counts
        chosen = spec.uses_pred or self.stats.options.threshold is not None or report.costs
        if chosen or report.positive is None or "tp" not in counts or report.describe(report.primary).needs == "labels":
            return False
        at, rows = (
            list(report.classes.labels).index(report.positive),
            report.proxy.rows if report.proxy else report.rows,
        )
        total = counts["support"].sum()
        flagged, positives = (counts["tp"][at] + counts["fp"][at]) / total, counts["support"][at] / total
        few = flagged < 0.01 and flagged < positives / (2 if flagged * rows < 30 else 10)
        return bool(few) and not self.is_constant and self.skill != "inverted"

    @property
    def threshold_example(self) -> str:
        """A rule to suggest, where this input allows one and it is not already in use."""
        spec = self.stats.spec
        allowed = spec.one_score or (self.task.label_sets and self.stats.options.settled is not None)
        return ', such as `threshold="f1"`' * (allowed and self.report.threshold_rule != "f1")

    def clearly_off(self, estimate: Estimate, target: float) -> bool:
        """Whether the interval misses the target even at the 99% level, so that sound models rarely set this off."""
        stretch = IntervalSettings(0.99).quantile() / IntervalSettings(self.report.level).quantile()
        reach = estimate.value - estimate.low if estimate.value > target else estimate.high - estimate.value
        return bool(abs(estimate.value - target) > stretch * reach)
