"""Findings about the slices of `by=`."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from calipers.advice.context import NOTE, WARNING, FindingContext, Found, finding
from calipers.errors import counted, quoted
from calipers.results.digits import apart, brief
from calipers.results.estimates import Severity
from calipers.results.names import quoted_among
from calipers.summaries.slicing.slices import slice_name

if TYPE_CHECKING:
    from calipers.analyses.slice_faults import SliceFault
    from calipers.analyses.slice_tests import SliceTest

Flagged = TypeVar("Flagged", "SliceFault", "SliceTest")
Described = tuple[str, dict[str, Any]]


@finding
def weak_slice(context: FindingContext) -> Iterator[Found]:
    """A warning: on a slice, the model is wrong beyond its own doubt, by enough to matter. Its probabilities or
    predictions are too high or too low there, or too sure, in a way that the other rows do not share. A note: it only
    does worse there, by ROC AUC, recall class by class, MAE or the mean of values, as a sound model does on harder
    rows. False discoveries are held to 5% across all slices. In a comparison: a challenger is worse than the reference
    there."""
    faults = sorted(context.slice_faults, key=lambda fault: fault.p)
    known = {(fault.column, fault.key) for fault in faults}
    worse = [test for test in context.slice_tests if test.p_adjusted < 1 - context.report.level and test.material]
    worse = sorted((test for test in worse if (test.column, test.key) not in known), key=lambda test: test.p_adjusted)
    yield from _first(context, faults, 5, WARNING, _fault, "It is weak in")
    yield from _first(context, worse, 3, NOTE, _worse, "It does worse in")


def _first(
    context: FindingContext,
    flagged: Sequence[Flagged],
    most: int,
    severity: Severity,
    describe: Callable[[FindingContext, Flagged], Described],
    also: str,
) -> Iterator[Found]:
    noun = "labelled row" if context.report.proxy else "row"
    for place, each in enumerate(flagged[:most]):
        others = [[other.column, slice_name(other.key)] for other in flagged[most:]] if place == most - 1 else []
        more = f" {also} {counted(len(others), 'more slice')} too." if others else ""
        (words, evidence), name = describe(context, each), slice_name(each.key)
        shown = quoted_among(name, context.report.slices[each.column])
        yield (
            severity,
            f"Where {quoted(each.column)} is {shown} ({counted(each.rows, noun)}), {words}{more}",
            {"column": each.column, "slice": name, **evidence, "others": others},
        )


def _fault(context: FindingContext, fault: "SliceFault") -> Described:
    report, measure, way = context.report, fault.probe.measure, "low" if fault.sign > 0 else "high"
    scores = "scores" if report.kind == "score" and measure.kind != "errors" else "probabilities"
    of = "" if measure.output is None or report.positive is not None else f" of {report.quoted(measure.output)}"
    observed, expected = apart(100 * fault.observed, 100 * fault.expected)
    implied = "such scores usually mean" if scores == "scores" else "they imply"
    if measure.kind == "bias":
        observed, expected = apart(fault.observed, fault.expected)
        words = f"predictions{of} are too {way}: their mean is {expected} and the truth's is {observed}"
    elif measure.kind == "rate":
        label = "positive" if measure.output is None else report.quoted(measure.output)
        words = f"the {scores}{of} are too {way}: {observed}% of the rows are {label}, where {implied} {expected}%"
    elif measure.kind == "errors":
        words = f"the probabilities are too sure: {observed}% of the labels are wrong, where they imply {expected}%"
    else:
        words = f"high {scores}{of} are too high, or low ones too low"
    means = {} if measure.kind == "loss" else {"observed": fault.observed, "expected": fault.expected}
    # The slice's plain metric beside that of the other rows, as a note has it.
    test = next(test for test in context.slice_tests if (test.column, test.key) == (fault.column, fault.key))
    value, rest = test.values()
    if measure.kind == "loss" and report.positive is not None and value < rest:
        words += ": ROC AUC is {} against {} elsewhere".format(*apart(value, rest))
    words += f".{_consequence(context, fault)} Check those rows' inputs and labels, or train on more of them."
    plain = {"measure": test.measure, "value": value, "rest": rest}
    return words, {"kind": measure.kind, "output": measure.output, **means, **plain, "p_adjusted": fault.p}


def _consequence(context: FindingContext, fault: "SliceFault") -> str:
    """The rate that scores which are too low or too high spoil, if it is clearly worse than elsewhere."""
    name, label = "recall" if fault.sign > 0 else "fpr", slice_name(fault.key)
    gap = context.report.slice_gaps[fault.column][label].get(name) if fault.probe.measure.kind == "rate" else None
    if (
        gap is None
        or context.report.proxy
        or math.isnan(gap.low)
        or not (gap.high < 0 if fault.sign > 0 else gap.low > 0)
    ):
        return ""
    own = context.report.slices[fault.column][label][name].value
    subject = "Recall" if fault.sign > 0 else "The false positive rate"
    return " {} is {} against {} elsewhere.".format(subject, *apart(own, max(own - gap.value, 0.0)))


def _worse(context: FindingContext, test: "SliceTest") -> Described:
    measure = "mean recall" if test.measure == "recall" else context.report.describe(test.measure).phrase
    (value, rest), where = test.values(), "elsewhere"
    if test.measure != "mean" and (value <= rest if test.measure == "mae" else value >= rest):
        # Pooling hides the gap, as when the other rows hold harder classes or scores on several scales.
        value, rest, where = test.matched, test.expected, "in the other slices, each taken alone on the same classes"
    return (
        f"{measure} is {brief(value)} against {brief(rest)} {where}. The model may fail there, or those rows may "
        "only be harder.",
        {"measure": test.measure, "value": value, "rest": rest, "p_adjusted": test.p_adjusted},
    )
