"""How the numbers were made, in words that can go into a paper; and how the input was read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from calipers.errors import counted, quoted, series
from calipers.inputs.tasks import task_named
from calipers.render.cells import key_metrics
from calipers.render.document import Comparison, Detail, Element, Notes, Result, Section, Text
from calipers.render.sections import reading, search
from calipers.render.sections.setting import leading_report, share_threshold
from calipers.results.cutoffs import has_band, threshold_text
from calipers.results.digits import brief
from calipers.results.estimates import Difference, Estimate
from calipers.results.report import ReportData

_SCORES = {"proba": "predicted probability", "logits": "logit", "score": "score"}
_GOALS = {"f1": "maximise F1", "youden": "maximise Youden's J", "cost": "minimise the cost of errors"}


def of_result(result: Result, detail: Detail, more: Sequence[str]) -> Section:
    """`more` has the other sections' sentences."""
    report = leading_report(result)
    elements: list[Element] = []
    if detail is Detail.PAGE:
        if report.parameters is not None:
            sentences = search.methods(result, report)
        else:
            sentences = _report(result) if isinstance(result, ReportData) else _comparison(result)
        elements.append(Text(" ".join([*sentences, *more]), "methods"))
    files, notes = report.files, report.notes
    if not isinstance(result, ReportData) and result.design == "unpaired":  # each report had an input of its own
        files = list(dict.fromkeys(path for own in result.models.values() for path in own.files))
        notes = list(dict.fromkeys(note for own in result.models.values() for note in own.notes))
    if notes := reading.notes(files, notes, detail):
        elements.append(Notes("How the input was read", notes))
    return Section("methods", "Methods", elements)


def _report(report: ReportData) -> list[str]:
    return [*_rows(report, "the model"), *_threshold(report), *_intervals(report)]


def _separate_reports(comparison: Comparison) -> list[str]:
    sentences = [
        f"For {comparison.quoted(name)}: {' '.join(_report(report))}" for name, report in comparison.models.items()
    ]
    sentences.append(
        f"Each was compared with {comparison.quoted(comparison.reference)} without pairing, "
        "by recovering the variances from the "
        "two intervals (Zou and Donner 2008), with Holm's adjustment of the p-values across reports."
    )
    return sentences


def _comparison(comparison: Comparison) -> list[str]:
    if comparison.design == "unpaired":
        return _separate_reports(comparison)
    reference = comparison.models[comparison.reference]
    sentences = list(_rows(reference, f"{len(comparison.models)} models"))
    by_rule: dict[str, list[str]] = {}
    shared, rules = share_threshold(comparison), [report.threshold_rule for report in comparison.models.values()]
    for name, report in comparison.models.items():
        with_value = shared or not report.threshold_rule or rules.count(report.threshold_rule) == 1
        by_rule.setdefault(" ".join(_threshold(report, with_value)), []).append(name)
    for rule, names in by_rule.items():
        whose = f"For {series(map(comparison.quoted, names))}, {rule[:1].lower()}{rule[1:]}"
        sentences += [rule if len(by_rule) == 1 else whose] * bool(rule)
    sentences += _intervals(reference)
    gaps = [
        (name, gap[name]) for gap in comparison.differences.values() for name in key_metrics(reference) if name in gap
    ]
    if used := _methods_used(reference, gaps):
        sentences.append(
            f"Each model was compared with {comparison.quoted(comparison.reference)} on the same rows, "
            f"as follows: {used}."
        )
    if len(comparison.differences) > 1:
        sentences.append("Each metric's p-values were adjusted across models by Holm's method; the intervals were not.")
    return sentences


def _rows(report: ReportData, subject: str) -> Iterator[str]:
    task = task_named(report.task)
    extent = task.extent(len(report.classes or report.targets)) + ", averaging each metric over them" * bool(
        report.targets
    )
    tool = f"Calipers {report.version}".strip()
    positive = "" if report.positive is None else f", with {report.quoted(report.positive)} as the positive class"
    yield (
        f"We evaluated {subject} with {tool} on {counted(report.rows, 'row')} of a {task.title} task{extent}{positive}."
    )
    if left_out := _left_out(report.left_out):
        yield left_out
    yield f"The primary metric was {report.describe(report.primary).phrase}."
    if report.costs:
        by_row = {kind: f"its row's {quoted(n) if n else 'own amount'}" for kind, n in report.cost_columns.items()}
        miss, alarm = (by_row.get(kind) or brief(report.costs[kind], 6) for kind in ("fn", "fp"))
        yield f"A false negative cost {miss} and a false positive {alarm}."
    if report.prevalence is not None:
        yield (
            f"The classes were reweighted to a prevalence of {report.prevalence * 100:.10g}%, taken as known, and the "
            "scores were left as given. The intervals treat the number of rows in each class as fixed by design."
        )
    if report.beta is not None:
        yield f"F-beta used a beta of {brief(report.beta, 6)}."


def _left_out(left_out: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in left_out.items() if number)
    total = sum(left_out.values())
    return f"{counted(total, 'further row')} {'was' if total == 1 else 'were'} left out ({reasons})." * bool(total)


def _threshold(report: ReportData, with_value: bool = True) -> Iterator[str]:
    if report.threshold is None and not report.label_thresholds:
        return
    value = threshold_text(report) if with_value else "the model's own threshold"
    if cuts := report.label_thresholds:
        each = series(
            f"{brief(cut, 6)} for {report.quoted(label)}" for label, cut in zip(report.classes, cuts, strict=True)
        )
        value = "that label's own threshold" + f" ({each})" * (with_value and len(cuts) <= 10)
    subject = "A label was predicted" if task_named(report.task).label_sets else "A row was called positive"
    yield f"{subject} when its {_SCORES.get(report.kind or '', 'score')} was at least {value}."
    which = "Each threshold" if report.label_thresholds else "The threshold"
    if report.threshold_rule and not report.tuned:
        counted_as = ", each counted by its weight" * (report.weighted or report.prevalence is not None)
        yield (
            f"{which} was the lowest that flagged no more than the {report.threshold_rule} of the rows{counted_as}; "
            "rows with the same score were all flagged or all left out."
        )
        if report.label_thresholds:
            yield "The intervals take those thresholds as fixed."
        else:
            yield "The intervals treat the number of flagged rows as fixed, unless a large tie held the threshold."
    elif rule := report.threshold_rule:
        other = "precision" if rule.startswith(("recall", "sensitivity", "tpr")) else "recall"
        goal = _GOALS.get(rule, f"maximise {other} subject to {rule.replace('>=', ' ≥ ')}")
        yield (
            f"{which} was chosen on these rows to {goal}; cross-fitted estimates therefore judge each fold of "
            "the rows at the threshold chosen on the other folds."
        )


def _intervals(report: ReportData) -> Iterator[str]:
    if used := _methods_used(report, ((name, report[name]) for name in key_metrics(report))):
        yield f"Two-sided {report.level * 100:.10g}% confidence intervals were computed as follows: {used}."
    yield from _bands(report)
    if report.weighted:
        yield "Rows carried sampling weights, which the estimates and their intervals take into account."
    if report.clusters:
        yield f"Intervals were widened for dependence within {counted(report.clusters, 'cluster')}."
    else:
        yield "Rows were taken to be independent."
    if not report.folds:
        yield "The intervals reflect the sampling of these rows, and not variation from retraining."
    if bound := max(estimate.bound for estimate in report.metrics.values()):
        yield f"Values were rounded to fit in memory, which changed no metric by more than {bound:.1e}."
    if task_named(report.task).has_truth:
        yield "Baselines are the scores of the best constant prediction."


def _bands(report: ReportData) -> Iterator[str]:
    if "calibration" in report.bands:
        yield "The calibration curve was smoothed by loess, with degree 2 and span 0.75."
    banded = {
        "calibration": "normal limits for the calibration curve",
        "roc": "Wilson's, profiled over the threshold, for the ROC curve",
        "pr": "Wilson's combined by MOVER for the precision-recall"
        + " and decision curves" * ("decision" in report.bands)
        + " curve" * ("decision" not in report.bands),
    }
    if used := [words for name, words in banded.items() if name in report.bands and has_band(report.bands[name])]:
        yield f"Bands on curves are pointwise, not simultaneous: {'; '.join(used)}."


def _methods_used(report: ReportData, entries: Iterable[tuple[str, Estimate | Difference]]) -> str:
    metrics: dict[str, dict[str, None]] = {}
    for name, entry in entries:
        if entry.method:
            metrics.setdefault(entry.method, {})[report.describe(name).phrase] = None
    return "; ".join(f"{method} ({series(names)})" for method, names in metrics.items())
