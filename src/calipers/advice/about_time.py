"""Findings about how a model did over time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from calipers.advice.context import NOTE, WARNING, FindingContext, Found, finding
from calipers.advice.numbers import from_and_to
from calipers.inference.intervals import IntervalSettings
from calipers.inference.misfit import MATERIAL
from calipers.inputs.calendar import period_words
from calipers.results.report import ReportData

if TYPE_CHECKING:
    from calipers.analyses.periods import TimeChange

#: The metrics that show each way of going wrong, the most telling first. The primary one comes after them.
_SHOWN_BY = {
    "loss": ("roc_auc", "log_loss"),
    "rate": ("log_loss",),
    "errors": ("accuracy", "hamming_loss"),
    "bias": ("mae",),
    "size": ("mae",),
}
#: A metric's change with no change in the outcomes is mentioned from this share of its distance from its best value.
_NOTABLE = 0.05


@finding
def performance_changed(context: FindingContext) -> Iterator[Found]:
    """From some period on, or for a while, outcomes differ from what they otherwise are at the same predictions. A
    sound model does worse on harder cases, and that alone does not set this off. The date is that of the clearest
    change, and may be off by a few periods. Look for a release, a changed input or a changed way of labelling then."""
    found, report = context.time_change, context.report
    if found is None or (found.measure is None and (found.mix_moved or not _notable(report, found))):
        return
    if found.measure is None:
        name, worse = found.metric, _got_worse(report, found, str(found.metric))
        cause = "These rows do not show whether the cases or the model changed."
    else:
        worse, cause = _is_worse(report, found), _cause(context, found)
        names = (*_SHOWN_BY.get(found.measure.kind, ()), report.primary)
        moved = (name for name in names if name in found.within and _clearly_differs(report, found, name))
        name = next((name for name in moved if _got_worse(report, found, name) == worse), None)
    serious = worse and (found.measure is None or abs(found.change.size) >= MATERIAL)
    advice = " Look at what changed then." * worse
    evidence = _evidence(found, name) | {"worse": worse, "kind": found.measure and found.measure.kind}
    yield WARNING if serious else NOTE, f"{_what_and_when(report, found, name)}. {cause}{advice}", evidence


@finding
def case_mix_changed(context: FindingContext) -> Iterator[Found]:
    """A metric changed over time, and the predictions changed with it, but outcomes at the same predictions showed no
    change. That is what a sound model does when its cases become harder or easier. An input that stops carrying
    information can look the same, if the model rightly becomes less sure."""
    found, report = context.time_change, context.report
    if found is None or found.measure is not None or not found.mix_moved or not _notable(report, found):
        return
    if found.outcomes_moved:
        cause = (
            "The predictions changed too, so other cases may explain it, but a change in the model is not ruled out."
        )
    elif context.task.classifies and report.kind is None:
        cause = "The mix of classes changed too, which can explain it."
    else:
        cause = (
            "The predictions changed too, while the outcomes at a given prediction show no clear change: this looks "
            "like other cases, not another model."
        )
    yield NOTE, f"{_what_and_when(report, found, found.metric)}. {cause}", _evidence(found, found.metric)


def _evidence(found: "TimeChange", name: str | None) -> dict[str, Any]:
    values = {"before": found.outside[name].value, "after": found.within[name].value} if name else {}
    when = {"at": found.at, "until": found.until, "gradual": found.change.gradual}
    return {**when, "metric": name, **values, "p": found.change.p}


def _notable(report: ReportData, found: "TimeChange") -> bool:
    """Whether the metric that was followed changed by enough to mention."""
    name = str(found.metric)
    before, after, best = found.outside[name].value, found.within[name].value, report.describe(name).best
    room = abs(before - best) if abs(best) < float("inf") else abs(before)
    return abs(after - before) > _NOTABLE * room and _clearly_differs(report, found, name)


def _clearly_differs(report: ReportData, found: "TimeChange", name: str) -> bool:
    """By two standard errors, each taken from the side of its interval that faces the other."""
    low, high = sorted((found.outside[name], found.within[name]), key=float)
    reach = ((low.high - low.value) ** 2 + (high.value - high.low) ** 2) ** 0.5
    return bool(high.value - low.value > 2 * reach / IntervalSettings(report.level).quantile())


def _got_worse(report: ReportData, found: "TimeChange", name: str) -> bool:
    shortfall = report.describe(name).shortfall
    return shortfall(found.within[name].value) > shortfall(found.outside[name].value)


def _is_worse(report: ReportData, found: "TimeChange") -> bool:
    """Outcomes that move either way are worse, unless they moved towards what the model states."""
    assert found.measure is not None
    if not found.measure.two_sided:
        return found.change.size > 0
    outside, within = map(abs, found.change.stated)
    return report.kind == "score" or within > outside or within > MATERIAL


def _what_and_when(report: ReportData, found: "TimeChange", name: str | None) -> str:
    every = str(report.every)
    start = period_words(found.at, every)
    if found.until is not None:
        when = f"from about {start} until {period_words(found.until, every)}"
    else:
        when = f"gradually, comparing before and after {start}" if found.change.gradual else f"around {start}"
    if name is None:
        return f"Performance changed {when}"
    phrase, (before, after) = report.describe(name).phrase, from_and_to(found.outside[name], found.within[name])
    phrase = phrase[0].upper() + phrase[1:]
    if found.until is not None:
        return f"{phrase} was {after} {when}, against {before} at other times"
    way = "rose" if found.within[name].value > found.outside[name].value else "fell"
    return f"{phrase} {way} from {before} to {after} {when}"


def _cause(context: FindingContext, found: "TimeChange") -> str:
    assert found.measure is not None
    kind, output, up = found.measure.kind, found.measure.output, found.change.size > 0
    more, target = "more" if up else "less", "" if output is None else f" of {context.report.quoted(output)}"
    if kind == "rate":
        label = context.report.positive if output is None else output
        subject = "the labels" if label is None else f"the {context.task.noun} {context.report.quoted(label)}"
        what = f"At the same scores, {subject} became {more} common"
    elif kind == "loss":
        what = f"The same scores told the classes apart {'less well' if up else 'better'}"
    elif kind == "bias":
        what = f"At the same predictions, the true values{target} became {'higher' if up else 'lower'}"
    elif kind == "size":
        what = f"At the same predictions, the errors{target} became {'larger' if up else 'smaller'}"
        return f"{what}: the model fits {'less well' if up else 'better'}, or the outcomes' noise changed."
    elif kind == "errors" and found.measure.proves_fault:
        what = f"At the same confidence, the predicted label was {more} often wrong"
    elif kind == "errors":
        return "The mix of classes does not explain it. Labels alone cannot show whether the cases' difficulty does."
    else:
        return "The values alone cannot show whether the examples or the model changed."
    return f"{what}, so it is not just another mix of easy and hard cases."
