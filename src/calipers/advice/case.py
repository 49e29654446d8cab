"""What findings look at, and the table of findings."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.blocks import cached
from calipers.formulas import METRICS
from calipers.inference.analysis import Analysis
from calipers.inference.intervals import Precision
from calipers.inference.weak_slices import SliceTest
from calipers.results.estimates import Estimate, Finding
from calipers.results.plain import to_plain
from calipers.results.report import ReportData

WARNING, NOTE = "warning", "note"
#: Classes are imbalanced when the commonest has over this many times the examples of the rarest.
IMBALANCE = 3

#: A finding's severity, message and evidence.
Found = tuple[str, str, dict[str, Any]]


@dataclass(frozen=True)
class Kind:
    """A kind of finding."""

    code: str
    explanation: str
    look: Callable[[Any], Iterable[Found]]
    about_comparisons: bool

    def findings(self, case: Any) -> list[Finding]:
        return [
            Finding(self.code, severity, message, to_plain(evidence)) for severity, message, evidence in self.look(case)
        ]


KINDS: list[Kind] = []


def finding(look: Callable[[Any], Iterable[Found]]) -> Callable[[Any], Iterable[Found]]:
    """Register a function of a `Case` or of a comparison. Its name gives the code; its docstring the explanation."""
    about_comparisons = next(iter(look.__annotations__.values())) is not Case
    code = look.__name__.removesuffix("_of_challenger").replace("_", "-")
    KINDS.append(Kind(code, " ".join((inspect.getdoc(look) or "").split()), look, about_comparisons))
    return look


def collect(case: Any, about_comparisons: bool) -> list[Finding]:
    found = [entry for kind in KINDS if kind.about_comparisons == about_comparisons for entry in kind.findings(case)]
    return sorted(found, key=lambda entry: entry.severity != WARNING)


def imbalanced(analysis: Analysis) -> bool:
    if not analysis.spec.single_label:
        return False
    support = analysis.support
    return bool(support.max() > IMBALANCE * support[support > 0].min())


@dataclass(eq=False)
class Case:
    report: ReportData
    analysis: Analysis
    slice_tests: Sequence[SliceTest]

    def labels(self, flags: Any) -> list[Any]:
        return [self.report.classes.labels[index] for index in np.flatnonzero(flags).tolist()]

    @cached
    def skill_metric(self) -> str:
        """The metric that shows whether the model knows anything, whatever its threshold and calibration."""
        return next(name for name in ("r2", "roc_auc", "balanced_accuracy", "f1_micro") if name in self.report)

    @cached
    def skill(self) -> str:
        """One of "some", "none", "unproven", "inverted" and, where it cannot be measured, "unknown"."""
        found = self.report[self.skill_metric]
        if found.low != found.low or found.baseline >= METRICS[self.skill_metric].best:
            return "unknown"
        if "mae" in self.report and self.report["mae"].high < 0.98 * self.report["mae"].baseline:
            return "some"  # a few outliers can sink R² by themselves
        slight = 0.02 * (1 - found.baseline)
        if self.skill_metric != "r2" and found.high < found.baseline and found.value < found.baseline - 0.05:
            mirrored = self.skill_metric == "roc_auc" or self.report.task == "binary"
            return "inverted" if mirrored else "none"
        if found.value <= found.baseline + slight:
            return "none"
        return "some" if found.low > found.baseline else "unproven"

    @cached
    def confidence_hint(self) -> str:
        """A sentence to add where the scores could be those of the predicted label, not of the positive class."""
        cells = self.analysis.cells[0] if self.analysis.spec.one_score else None
        if cells is None or not 0.5 <= cells.low[0] < cells.high[-1] <= 1:
            return ""
        return " Every score is 0.5 or more: if they belong to the predicted labels, pass them as `confidence=`."

    def clearly_off(self, estimate: Estimate, target: float) -> bool:
        """Whether the interval misses the target even at the 99% level, so that sound models rarely set this off."""
        stretch = Precision(0.99).quantile() / Precision(self.report.level).quantile()
        reach = estimate.value - estimate.low if estimate.value > target else estimate.high - estimate.value
        return bool(abs(estimate.value - target) > stretch * reach)
