"""The one sentence at the top of a report. It rests on the paired test against the best constant, `report.gain`."""

from math import isnan

from calipers.advice.about_labels import label_verdict
from calipers.advice.about_values import values_verdict
from calipers.advice.causes import PROPER_SCORES, SQUARED_ERRORS
from calipers.advice.context import FindingContext
from calipers.advice.numbers import sample_size, with_baseline
from calipers.errors import counted
from calipers.results.digits import percent, value_text, with_interval
from calipers.results.estimates import Difference

#: A gain is small when its whole interval is under this share of the way from the constant to a perfect score.
SMALL_GAIN = 0.05


def report_verdict(context: FindingContext) -> tuple[str, str]:
    """The claim and its grounds, which make one sentence. Call it once the report has its gain and its findings."""
    if not context.task.has_truth:
        return values_verdict(context)
    report, gain, metric = context.report, context.report.gain, context.report.describe(context.report.primary)
    assert gain is not None
    found, name = report.cross_fitted.get(metric.name, report[metric.name]), metric.phrase
    name = f"cross-fitted {name}" if metric.name in report.cross_fitted else name
    if isnan(found.value):
        return f"The {context.subject} cannot be judged by its {name}:", f"{found.reason}."
    numbers, rows = f"its {name} is {with_interval(found)}", sample_size(report)
    if not isnan(found.baseline):
        interval, baseline = with_baseline(found, found.baseline)
        numbers = f"its {name} is {interval}, against {baseline} for the best constant prediction"
    # Where the model's own interval suggests another verdict, the reader needs the paired one.
    if not isnan(gain.low) and (gain.verdict == "unclear") != (found.low <= found.baseline <= found.high):
        numbers += f", which on the same rows is a difference of {with_interval(gain, signed=True)}"
    if start := label_verdict(context):
        return f"{start}:", f"as they stand, {numbers}."
    if gain.verdict == "better":
        small = max(abs(gain.low), abs(gain.high)) < SMALL_GAIN * _room(metric.best, found.baseline)
        claim = "beats guessing by more than chance explains, but the gain is small"
        return (
            f"The {context.subject} {claim if small else 'clearly beats guessing'}:",
            f"{numbers}{_caveat(context, small)}.",
        )
    if context.skill == "inverted":
        if report.kind and context.stats.spec.uses_pred:
            return (
                f"The {context.subject}'s scores are worse than guessing, so they are probably reversed;",
                f"{numbers}.",
            )
        return f"The {context.subject} is worse than guessing, so its predictions are probably reversed:", f"{numbers}."
    if context.skill == "unknown":
        return f"These rows cannot show whether the {context.subject} has any skill;", f"{numbers}."
    if context.is_constant:
        return _useless(context, numbers)
    # No model can beat a constant whose score is perfect, as its recall is.
    beatable = metric.shortfall(found.baseline) > metric.shortfall(metric.best)
    if context.skill == "some":
        if not beatable or gain.reason:
            return f"The {context.subject} has real skill,", f"and {numbers}."
        because = _cause(context, gain)
        outcome = "does worse than a constant" if gain.verdict == "worse" else "does not turn it into a clear gain"
        return (
            f"The {context.subject} has real skill but {outcome}{because}:",
            f"{numbers}{'' if because else _caveat(context)}.",
        )
    if beatable and gain.verdict == "worse":
        return f"The {context.subject} does worse than a constant prediction{_because_of_rows(context)}:", f"{numbers}."
    if beatable and context.skill == "none" and metric.shortfall(found.value) >= metric.shortfall(found.baseline):
        return (
            f"On {rows} the {context.subject} does no better than a constant prediction{_because_of_rows(context)}:",
            f"{numbers}.",
        )
    if not beatable or (gain.reason and context.skill == "none"):
        return f"On {rows} the {context.subject} shows no clear skill:", f"{numbers}."
    return (
        f"On {rows} the {context.subject} cannot be told from a constant prediction:",
        f"{numbers}{_caveat(context)}.",
    )


def _room(best: float, baseline: float) -> float:
    """How much there is to gain. A ratio with no best value is measured against the baseline itself."""
    return abs(baseline) if abs(best) == float("inf") else abs(best - baseline)


def _useless(context: FindingContext, numbers: str) -> tuple[str, str]:
    report, confusion = context.report, context.report.confusion
    if confusion is not None and (confusion.pred == confusion.pred[0]).all():
        return (
            f"The {context.subject} is useless:",
            f"it predicts {context.report.quoted(confusion.labels[confusion.pred[0]])} for every row, so its "
            f"{percent(report['accuracy'].value)} accuracy is only that class's share.",
        )
    return f"The {context.subject} is useless, since it predicts the same for every row:", f"{numbers}."


def _caveat(context: FindingContext, small_gain: bool = False) -> str:
    """A clause for what a reader must know of the primary metric, although the verdict stands."""
    if context.skill == "inverted":
        return "; but its scores are probably reversed"
    if (wild := context.wild) and wild.share > 0.5:
        return f"; {counted(wild.rows, 'row')} make{'s' * (wild.rows == 1)} {percent(wild.share)} of its {wild.name}"
    if small_gain and context.report.primary in PROPER_SCORES and context.has("miscalibrated"):
        return f"; {_miscalibration(context)}"
    return ""


def _miscalibration(context: FindingContext) -> str:
    return f"its probabilities are miscalibrated (its ROC AUC is {value_text(context.report['roc_auc'])})"


def _cause(context: FindingContext, gain: Difference) -> str:
    """A clause for what keeps a model with skill from beating the constant on the primary metric."""
    report, worse = context.report, gain.verdict == "worse"
    if because := _because_of_rows(context):
        return because
    # True probabilities never lose to a constant, so a model that does is miscalibrated, in whatever way.
    if report.primary in PROPER_SCORES and (worse or context.has("miscalibrated")):
        return f", since {_miscalibration(context)}"
    if report.primary in SQUARED_ERRORS and not report.targets:
        error, bias = report["mse"], report["bias"].value
        centred = error.value - bias * bias
        if centred < error.baseline < error.value and context.has("biased"):
            return f", since its predictions are too {'high' if bias > 0 else 'low'} on the whole"
        if worse and centred > error.baseline and context.correlation > 0:
            return ", since its predictions vary too widely"
    if worse and report.primary in ("mae", "wape", "median_absolute_error") and report["r2"].value > 0:
        return " on this metric, which rewards the median and not the mean"
    if report.describe(report.primary).needs == "labels" and report.threshold is not None:
        return " at this threshold"
    if report.describe(report.primary).needs == "labels" and report.label_thresholds:
        return " at these thresholds"
    return ""


def _because_of_rows(context: FindingContext) -> str:
    """A clause for where a few rows alone put the model behind the constant, or within reach of it."""
    wild = context.wild
    # The constant loses on a long tail's rows too, so only what the model loses beyond it is their doing.
    if wild is None or wild.share < 0.1 or wild.rest >= wild.baseline or context.wild_truth():
        return ""
    return f", because of {counted(wild.rows, 'row')} with {percent(wild.share)} of its {wild.name}"
