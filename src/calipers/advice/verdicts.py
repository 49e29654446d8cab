"""The metric to judge by, and the one sentence at the top."""

from collections.abc import Collection

from calipers.advice.about_skill import named
from calipers.advice.case import Case, imbalanced
from calipers.errors import InputError, counted, listed, quoted
from calipers.formulas import METRICS, find
from calipers.inference.analysis import Analysis
from calipers.results.comparison import ComparisonData
from calipers.results.digits import beside, percent, value_text, with_interval
from calipers.results.report import ReportData

_PREFERRED = (
    ("cost", "you priced the errors"),
    ("log_loss", "it rewards probabilities that both separate the classes and are honest"),
    ("roc_auc", "these scores are not probabilities, so only their order can be judged"),
    ("rmse", "it is in the target's units and counts large errors extra"),
    ("balanced_accuracy", "the classes are imbalanced, and it counts each the same"),
    ("accuracy", "the classes are about equally common"),
    ("f1_macro", "it counts each label the same and ignores the many true negatives"),
)


def choose_primary(analyses: Collection[Analysis], chosen: str | None) -> tuple[str, str]:
    """The metric to judge by, among those that every model has, and the reason."""
    available = [name for name in METRICS if all(name in analysis.statistics for analysis in analyses)]
    if chosen is not None:
        if find(chosen).name not in available:
            raise InputError(
                f"`primary={quoted(chosen)}` cannot be computed from this input. Choose from {listed(available, 40)}."
            )
        return find(chosen).name, "you chose it"
    skipped = None if imbalanced(next(iter(analyses))) else "balanced_accuracy"
    for name, reason in _PREFERRED:
        if name in available and name != skipped:
            return name, reason
    raise InputError("The models have no metric in common. Give each the same kind of prediction, or a `threshold=`.")


def report_verdict(case: Case) -> str:
    report = case.report
    found, name = report.cross_fitted.get(report.primary, report[report.primary]), named(report.primary)
    name = f"cross-fitted {name}" if report.primary in report.cross_fitted else name
    if found.value != found.value:
        return f"The model cannot be judged by its {name}: {found.reason}."
    numbers = f"its {name} is {with_interval(found)}"
    if found.baseline == found.baseline:
        numbers += f", against {beside(found.baseline, found)} for the best constant prediction"
    if case.skill == "unknown":
        return f"These rows cannot show whether the model has any skill; {numbers}."
    if case.skill == "inverted":
        return f"The model is worse than guessing, so its predictions are probably reversed: {numbers}."
    if case.skill == "none":
        return _useless(case, numbers)
    if case.skill == "unproven":
        return f"On {counted(report.rows, 'row')} the model cannot be told from a constant prediction: {numbers}."
    metric = METRICS[report.primary]
    if not metric.direction or not metric.shortfall(found.baseline) > metric.shortfall(metric.best):
        return f"The model has real skill, and {numbers}."
    if max(metric.shortfall(found.low), metric.shortfall(found.high)) < metric.shortfall(found.baseline):
        return f"The model clearly beats guessing: {numbers}."
    return f"The model has real skill but does not turn it into a clear gain: {numbers}."


def _useless(case: Case, numbers: str) -> str:
    report = case.report
    if report.confusion is not None and (report.confusion.pred == report.confusion.pred[0]).all():
        only = report.confusion.labels[report.confusion.pred[0]]
        return (
            f"The model is useless: it predicts {quoted(only)} for every row, so its "
            f"{percent(report['accuracy'].value)} "
            "accuracy is only that class's share."
        )
    skill = report[case.skill_metric]
    if skill.high > skill.baseline + 0.2 * (1 - skill.baseline):
        return f"On {counted(report.rows, 'row')} the model does no better than a constant prediction: {numbers}."
    return f"The model is useless, doing no better than a constant prediction: {numbers}."


def comparison_verdict(comparison: ComparisonData[ReportData]) -> str:
    best, second, *_ = standings = comparison.leaderboard
    name, tied = named(comparison.primary), [entry.model for entry in standings[1:] if entry.tied_with_best]
    for entry in (best, second):
        if reason := comparison.models[entry.model][comparison.primary].reason:
            return f"The models cannot be compared by {name}: for {quoted(entry.model)}, {reason}."
    values = f"{name} {value_text(best)} against {value_text(second)}"
    if not tied:
        claim = (
            f"better than {quoted(second.model)}"
            if len(standings) == 2
            else f"the best of {len(standings)} models, ahead of {quoted(second.model)}"
        )
        return f"{quoted(best.model)} is {claim}: {values}, a gap that chance does not explain."
    needed = comparison.rows_needed
    outlook = f"; about {needed:,} rows would settle it" if needed and needed <= 1000 * comparison.rows else ""
    if needed and not outlook:
        outlook = "; the gap is too small for any practical number of rows to settle"
    return (
        f"{quoted(best.model)} cannot be told from {listed(tied, 3)} on {counted(comparison.rows, 'row')} "
        f"({values}){outlook}."
    )
