"""Gates: a bar is met only when the whole interval meets it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from calipers.errors import InputError, counted, listed, quoted
from calipers.formulas import Description, lookup
from calipers.inputs.labels import Label
from calipers.results.comparison import ComparisonData
from calipers.results.digits import brief, with_interval
from calipers.results.estimates import OUTCOMES, ByLabel, Check, Difference, Estimate, Outcome
from calipers.results.report import ReportData

_RULE = re.compile(
    r"\s*([\w-]+?(?:\s*\([^()]*\))?)\s*(?:\[(.+)\])?\s*(>=|<=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(%?)\s*"
)


class Gate(NamedTuple):
    name: str  #: the metric's, as it was written
    label: str | None  #: the class, target or slice in brackets
    sign: str
    bar: float


def parse_rule(rule: str) -> Gate:
    found = _RULE.fullmatch(str(rule))
    if not found:
        raise InputError(
            f'Cannot read the rule {quoted(rule)}. Write it like "recall>=0.9", "mae<=2.5" or, for one class, '
            '"recall[cat]>=0.9", or for every slice, "recall[country=*]>=0.9". In a shell, put it in quotes.'
        )
    gate = Gate(found[1], found[2], found[3], float(found[4]) / (100 if found[5] else 1))
    if metric := lookup(gate.name):  # a report may describe one that this program does not define
        _require_in_range(rule, gate.bar, metric)
    return gate


def split_place(name: str) -> tuple[str, str | None]:
    """A metric's name, and what stands in brackets after it."""
    found = re.fullmatch(r"\s*([^\[\]]+?)\s*\[(.+)\]\s*", name)
    return (found[1], found[2]) if found else (name, None)


def _require_in_range(rule: str, bar: float, metric: Description) -> None:
    least, most = metric.range
    if not least <= bar <= most:
        raise InputError(f"In {quoted(rule)} the bar is out of range: {metric.name} lies from {least:g} to {most:g}.")


def require(report: ReportData, rule: str, model: str | None = None) -> Check:
    name, label, sign, bar = parse_rule(rule)
    metric = report.describe(name)
    _require_in_range(rule, bar, metric)
    if label is not None and "=" in label and label not in (report.targets or report.classes):
        column, labels = _slices_meant(label, report.slices, rule)
        checks = [_of_slice(report, metric.name, column, each, sign, bar, model) for each in labels]
        return _of_all(checks, f"{metric.name}[{column}=*]{sign}{brief(bar, 12)}", sign.startswith(">"))
    fair = label is None and metric.name in report.cross_fitted
    try:
        if label is None:
            estimate = report.cross_fitted[metric.name] if fair else report[metric.name]
        else:
            estimate = (report.targets or report.classes)[label][metric.name]
    except KeyError as error:
        cause = error.args[0] if label is None else f"There is no {metric.name} of {quoted(label)} in this report."
        raise InputError(f"Cannot check {quoted(rule)}. {cause}") from None
    if label is not None and report.tuned and metric.needs == "labels":
        raise InputError(f"Cannot check {quoted(rule)} fairly at a tuned threshold. Use the plain metric's name.")
    if report.tuned and metric.needs == "labels" and metric.name in report and not fair:
        raise InputError(f"Cannot check {quoted(rule)} fairly at tuned thresholds. Give `threshold=` numbers.")
    name = metric.name if label is None else f"{metric.name}[{label}]"
    outcome = _outcome(estimate, sign, bar)
    subject = f"cross-fitted {name}" if fair else name
    if name == "average_precision" and report.averages_two_classes:
        subject += ", as the mean of both classes',"
    return _check(f"{name}{sign}{brief(bar, 12)}", outcome, subject, estimate, bar, model)


def _slices_meant(place: str, slices: Mapping[str, ByLabel[Any]], rule: str) -> tuple[str, list[Label]]:
    """The column and the slices of "country=DE" or "country=*". Either side may hold an equals sign."""

    def loose(name: object) -> str:
        return re.sub(r"\s*\+\s*", "+", str(name).strip()).casefold()

    splits = [(place[: sign.start()].strip(), place[sign.end() :].strip()) for sign in re.finditer("=", place)]
    for wanted, value in splits:
        columns = [wanted] if wanted in slices else [column for column in slices if loose(column) == loose(wanted)]
        if len(columns) != 1:
            continue
        column, own = columns[0], slices[columns[0]]
        if value == "*":
            return column, list(own)
        labels = [label for label in own if value in own and own[label] is own[value]]
        labels = labels or [label for label in own if loose(label) == loose(value)]
        if len(labels) == 1:
            return column, labels
        raise InputError(
            f"Cannot check {quoted(rule)}. {quoted(column)} has no slice {quoted(value)}. It has {listed(own, 12)}."
        )
    has = f"The slices are by {listed(slices)}" if slices else "There are no slices"
    raise InputError(f"Cannot check {quoted(rule)}. {has}. Pass `by={quoted(splits[0][0])}`.")


def _of_slice(
    report: ReportData, name: str, column: str, label: Label, sign: str, bar: float, model: str | None
) -> Check:
    subject = f"{name}[{column}={label}]"
    try:
        estimate = report.slices[column][label].get(name) or replace(report[name], value=math.nan)
    except KeyError as error:
        raise InputError(f"Cannot check {quoted(subject)}. {error.args[0]}") from None
    rule = f"{subject}{sign}{brief(bar, 12)}"
    if (fair := report.cross_fitted.get(name)) is not None:
        estimate, subject = _widened(estimate, report[name], fair), f"{subject}, widened for the tuned threshold,"
    return _check(rule, _outcome(estimate, sign, bar), subject, estimate, bar, model)


def _widened(own: Any, tuned: Estimate | Difference, fair: Estimate | Difference) -> Any:
    """A slice's interval, reaching as much further as cross-fitting makes that of all the rows reach."""
    return replace(own, low=own.low + min(0, fair.low - tuned.low), high=own.high + max(0, fair.high - tuned.high))


def _of_all(checks: Sequence[Check], rule: str, at_least: bool) -> Check:
    """The worst of some slices' checks. All must pass, so a pass needs no adjustment (Berger 1982)."""
    if len(checks) == 1:
        return checks[0]

    def badness(check: Check) -> tuple[int, float]:
        end = -check.low if at_least else check.high
        return OUTCOMES.index(check.outcome), -math.inf if math.isnan(end) else end

    chosen = max(checks, key=badness)
    tally = {outcome: sum(check.outcome == outcome for check in checks) for outcome in OUTCOMES}
    counts = ", ".join(f"{number:,} {outcome}" for outcome, number in tally.items() if number)
    return replace(
        chosen, rule=rule, message=f"Of {counted(len(checks), 'slice')}: {counts}. At worst, {chosen.message}"
    )


def within_margin(comparison: ComparisonData[ReportData], name: str, margin: float, model: str) -> Check:
    """Whether a challenger is worse than the reference by no more than `margin`: on all the rows, or on slices."""
    plain, place = split_place(name)
    metric = comparison.describe(plain)
    if not math.isfinite(margin):
        raise InputError(f"`margin=` must be a finite number, not {margin}.")
    if comparison.task not in metric.tasks:
        raise InputError(f"Cannot check {metric.name}, which is not a {comparison.task} metric.")
    reports = comparison.models[comparison.reference], comparison.models[model]
    fair = comparison.cross_fitted[model].get(metric.name) if model in comparison.cross_fitted else None
    own = [report[metric.name] for report in reports]
    missing = Difference(math.nan, reason=own[1].reason or own[0].reason)
    overall, bar = comparison.differences[model].get(metric.name, missing), f"worse by at most {brief(margin, 12)}"
    if place is None:
        subject = f"the {'cross-fitted ' * (fair is not None)}difference in {metric.name}"
        return _of_gap(f"{metric.name} {bar}", subject, metric, fair or overall, own, margin, model)
    if "=" not in place:
        raise InputError(f'Cannot check {quoted(name)}. A margin takes a slice in brackets, as in "recall[country=*]".')
    column, labels = _slices_meant(place, comparison.slices, name)
    checks = []
    for label in labels:
        gap, shown = (
            comparison.slices[column][label][model].get(metric.name, missing),
            f"{metric.name}[{column}={label}]",
        )
        sides = [report.slices[column][label].get(metric.name) or report[metric.name] for report in reports]
        gap = gap if fair is None else _widened(gap, overall, fair)
        checks.append(_of_gap(f"{shown} {bar}", f"the difference in {shown}", metric, gap, sides, margin, model))
    return _of_all(checks, f"{metric.name}[{column}=*] {bar}", metric.direction > 0)


def _of_gap(
    rule: str, subject: str, metric: Description, gap: Difference, own: Sequence[Estimate], margin: float, model: str
) -> Check:
    if not metric.direction and not math.isnan(gap.low):
        gap, subject = (
            _change_in_distance(metric, gap, *own),
            f"{subject}'s distance from {metric.best:g}",
        )
    sign, bar = (">=", -margin) if metric.direction > 0 else ("<=", margin)
    return _check(rule, _outcome(gap, sign, bar), subject, gap, bar, model)


def _change_in_distance(metric: Description, gap: Difference, old: Estimate, new: Estimate) -> Difference:
    """For a metric that is best mid-range: its distance changes no more than it does, or the intervals allow."""

    def distances(estimate: Estimate) -> tuple[float, float]:
        low, high = estimate.low - metric.best, estimate.high - metric.best
        return max(low, -high, 0), max(-low, high)

    value, (old_near, old_far), (new_near, new_far) = (
        metric.shortfall(new.value) - metric.shortfall(old.value),
        distances(old),
        distances(new),
    )
    if old_near and new_near and (old.value > metric.best) == (new.value > metric.best):
        return Difference(value, *((gap.low, gap.high) if old.value > metric.best else (-gap.high, -gap.low)))
    most = max(-gap.low, gap.high)
    return Difference(value, max(new_near - old_far, -most), min(new_far - old_near, most))


def _outcome(estimate: Estimate | Difference, sign: str, bar: float) -> Outcome:
    def meets(value: float) -> bool:
        return {">=": value >= bar, ">": value > bar, "<=": value <= bar, "<": value < bar}[sign]

    if math.isnan(estimate.value):
        return "inconclusive"
    if math.isnan(estimate.low):  # without an interval, a value can show a miss but cannot promise a pass
        return "inconclusive" if meets(estimate.value) else "fail"
    return ("fail", "inconclusive", "pass")[meets(estimate.low) + meets(estimate.high)]


def _check(
    rule: str, outcome: Outcome, subject: str, found: Estimate | Difference, bar: float, model: str | None
) -> Check:
    shown = with_interval(found, isinstance(found, Difference), bar)
    if math.isnan(found.value):
        message = f"{subject} is undefined: {found.reason}."
    elif math.isnan(found.low):
        message = f"{subject} is {shown}, and {found.reason}."
    else:
        where = {
            "pass": "the whole interval meets the bar",
            "fail": "the whole interval misses the bar",
            "inconclusive": "the bar is inside the interval, so more rows are needed",
        }
        message = f"{subject} is {shown}: {where[outcome]}."
    return Check(rule, outcome, message, found.value, found.low, found.high, model)


def worst(checks: list[Check]) -> Check:
    return max(checks, key=lambda check: OUTCOMES.index(check.outcome))
