"""What was evaluated, in one line."""

from calipers.errors import counted, series
from calipers.inputs.tasks import task_named
from calipers.render.document import Comparison, Result
from calipers.render.sections.search import splits_of
from calipers.results.cutoffs import theory_text, threshold_text
from calipers.results.report import ReportData


def leading_report(result: Result) -> ReportData:
    """The one that speaks for the rows: a comparison's reference."""
    return result if isinstance(result, ReportData) else result.models[result.reference]


def share_threshold(comparison: Comparison) -> bool:
    return len({(threshold_text(report), *report.label_thresholds) for report in comparison.models.values()}) == 1


def of_result(result: Result) -> str:
    report, task = leading_report(result), task_named(result.task)
    if report.parameters is not None:
        candidates = "One candidate" if isinstance(result, ReportData) else counted(len(result.models), "candidate")
        return f"{candidates} of a search, scored on {splits_of(report)}."
    if not isinstance(result, ReportData) and result.design == "unpaired":
        sizes = series(f"{own.rows:,}" for own in result.models.values())
        positive = "" if report.positive is None else f"; positive class {report.quoted(report.positive)}"
        return f"{task.title.capitalize()}, in separate reports on {sizes} rows{positive}."
    text = f"{task.title.capitalize()}{task.extent(len(report.classes or report.targets))}"
    text += f" on {counted(report.rows, 'weighted row' if report.weighted else 'row')}"
    if report.clusters:
        text += f" in {counted(report.clusters, 'cluster')}"
    if report.folds:
        text += f", held out in {report.folds.phrase}"
    if report.proxy:
        text += f" with true labels, of {report.proxy.rows:,} with a judge's"
    if report.positive is not None:
        text += f"; positive class {report.quoted(report.positive)}"
    if report.prevalence is not None:
        text += f", reweighted to a prevalence of {report.prevalence * 100:.10g}%"
    if isinstance(result, ReportData) or share_threshold(result):
        if report.threshold is not None:
            text += f"; threshold {threshold_text(report)}"
        elif report.label_thresholds:
            text += "; a threshold for each label"
        if report.threshold_rule and not report.tuned:
            text += f" ({report.threshold_rule})"
        if report.theory_threshold is not None:
            theory = theory_text(report.theory_threshold, report.kind)
            text += f" (for calibrated probabilities, the costs call for {theory})"
    return f"{text}."
