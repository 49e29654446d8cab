"""Findings about the probabilities and the errors of a model."""

from collections.abc import Iterator, Mapping
from functools import partial
from math import isnan
from typing import Any

import numpy as np

from calipers.advice.causes import FEW, scored_weight, wild_errors
from calipers.advice.class_rates import misjudged_class
from calipers.advice.context import NOTE, WARNING, FindingContext, Found, finding
from calipers.advice.loss_parts import gain_of_a_fix
from calipers.advice.rows import largest_errors, rows_where
from calipers.blocks import Array
from calipers.errors import counted
from calipers.formulas import find
from calipers.inference.thresholds import FOLDS
from calipers.inputs.arrays import any_in_row
from calipers.inputs.operating import budget, constraint
from calipers.results.cutoffs import threshold_text
from calipers.results.digits import brief, percent, value_text, with_interval
from calipers.results.estimates import Estimate
from calipers.summaries.losses import EPSILON, WORST_LOG_LOSS
from calipers.summaries.moments import Moments
from calipers.summaries.row_block import RowBlock
from calipers.summaries.unsorted import upper_end

RECALIBRATE = " Recalibrate them with `cp.calibrate` before reading them as risks."
_TUNED_METRIC = {"f1": "f1", "youden": "balanced_accuracy", "cost": "cost"}


@finding
def hard_scores(context: FindingContext) -> Iterator[Found]:
    """The scores take only two values, so they are usually predicted labels in disguise. ROC AUC then equals balanced
    accuracy and understates the model. Pass the real scores, as from predict_proba, or the labels as predictions."""
    levels = [len(cells.low) for cells in context.stats.bins]
    if levels and max(levels) == 2 and context.report.rows > 2 * len(levels) + 2:
        if any((cells.low != cells.high).any() for cells in context.stats.bins):
            return
        each = " for each class" * (len(levels) > 1)
        ends = np.concatenate([cells.low for cells in context.stats.bins])
        if context.stats.spec.kind == "proba" and np.minimum(ends, 1 - ends).max() > 0.01:
            message = (
                f"The probabilities take only two values{each}, so ROC AUC rests on one cut. If the model has finer "
                "ones, pass those."
            )
            yield NOTE, message, {"distinct_scores": 2}
            return
        spec = context.stats.spec
        as_labels = not (spec.uses_pred or spec.scores_from == "pred") and context.stats.options.threshold is None
        fix = f"Pass the model's real scores{', or pass labels as `pred=`' * as_labels}."
        if context.own_fits:
            fix = "Judge this estimator by its labels, or regularise it."
        message = f"The scores take only two values{each}, so ranking and probability metrics say little. {fix}"
        yield WARNING, message, {"distinct_scores": 2}


def _rests_on_certainties(context: FindingContext) -> bool:
    """No shift of the logits moves a probability of 0 or 1, so where most are such, the intercept runs away."""
    spec, bins = context.stats.spec, context.stats.bins
    if spec.kind != "proba" or not bins:
        return False
    certain = sum(own.rows[:, (own.high <= EPSILON) | (own.low >= 1 - EPSILON)].sum() for own in bins)
    return bool(
        abs(context.report["calibration_intercept"].value) > 5 and 2 * certain > sum(b.rows.sum() for b in bins)
    )


@finding
def miscalibrated(context: FindingContext) -> Iterator[Found]:
    """The probabilities cannot be read as risks: the calibration slope is outside 0.85 to 1.18, the intercept beyond
    0.2 either way, or the ECE over 0.04, each beyond doubt. Or, with a column for each of up to 20 classes, one
    class's mean probability is over 0.2 from its share in log odds, or 0.4 among several. `cp.calibrate` fits a map
    that corrects them and tests it on held-out rows. The gain is what an isotonic fit would take off, less noise."""
    if "ece" not in context.report or context.skill == "inverted":
        return
    slope, intercept, ece = (context.report[name] for name in ("calibration_slope", "calibration_intercept", "ece"))
    faults = []
    if not 0.85 <= slope.value <= 1.18 and context.clearly_off(slope, 1):
        faults.append(f"too {'extreme' if slope.value < 1 else 'timid'} (slope {value_text(slope)}, where 1 is right)")
    if abs(intercept.value) > 0.2 and context.clearly_off(intercept, 0) and not _rests_on_certainties(context):
        faults.append(
            f"too {'high' if intercept.value < 0 else 'low'} on the whole (intercept {value_text(intercept)})"
        )
    if not faults and ece.low > 0.04:
        faults.append(f"off by {value_text(ece)} on average")
    subject = "probabilities" if context.stats.spec.one_score else "predicted labels' probabilities"
    claim = f"The {subject} are {' and '.join(faults)}." if faults else ""
    evidence: dict[str, Any] = {"slope": slope.value, "intercept": intercept.value, "ece": ece.value}
    if rate := misjudged_class(context):
        # Of two classes, the predicted labels' fault is this one seen from a side that reverses it.
        claim = (
            f"The probabilities of the class {context.report.quoted(rate.label)} are too "
            f"{'high' if rate.stated > rate.observed else 'low'}: they average {percent(rate.stated)}, and "
            f"it is {percent(rate.observed)} of the cases. {'' if context.task.two_classes else claim}"
        ).rstrip()
        evidence |= {"class": rate.label, "stated": rate.stated, "observed": rate.observed}
    if claim:
        cost = ""
        if excess := gain_of_a_fix(context.stats):
            share = excess / context.report["log_loss"].value
            evidence |= {"miscalibration": excess, "share_of_log_loss": share}
            cost = f" A fix would take about {percent(float(f'{share:.2g}'))} off the log loss."
        advice = RECALIBRATE
        if context.has_confidence:  # which `calibrate` does not take
            advice = " Recalibrate them before reading them as risks."
        elif context.scattered or context.report.proxy:
            advice = RECALIBRATE.replace("them", "them on labelled rows in memory,", 1)
        if rate and not context.task.two_classes:
            advice += " Choose the isotonic method, since a temperature cannot move one class."
        yield WARNING, f"{claim}{cost}{advice}", evidence


@finding
def certain_miss(context: FindingContext) -> Iterator[Found]:
    """The model gave probability 0, or under 2.2e-16, to what then happened. Each such row's log loss counts as
    36.04, so a few of them can decide the mean. Avoid rounding probabilities when saving them, or pass logits."""
    spec = context.stats.spec
    if not spec.probabilistic:
        return
    never, always = (EPSILON, 1 - EPSILON) if spec.kind == "proba" else np.array([-1e299, 1e299])
    rows = weight = 0.0
    for cells in context.stats.bins:
        if cells.low[-1] < always and cells.high[0] > never:
            continue
        impossible = np.array([cells.low >= always, cells.high <= never])
        impossible[0] &= spec.one_score or not spec.single_label
        rows, weight = rows + cells.rows[impossible].sum(), weight + cells.weight[impossible].sum()
    if rows:
        # An estimator's own output is neither rounded nor to be had as logits.
        fix = "Calibrate it, or judge it by another metric."
        if not context.own_fits:
            as_logits = ", or pass `logits=`" * (spec.kind == "proba" and not context.has_confidence)
            fix = f"Check for rounding{as_logits}. If the model itself is that sure, as trees can be, recalibrate it."
        questions = scored_weight(context.stats)
        named, evidence = rows_where(context, partial(_certain_misses, never, always), int(rows))
        share = min(weight * WORST_LOG_LOSS / questions / context.report["log_loss"].value, 1)
        yield (
            WARNING if share >= 0.02 else NOTE,
            f"In {counted(rows, 'case')} the model gave what happened a probability of 0, or next to it. "
            f"That makes {percent(share)} of the log loss. {fix}{named}",
            {"rows": int(rows), "share_of_log_loss": share, **evidence},
        )


def _certain_misses(never: float, always: float, block: RowBlock) -> Array:
    scores, happened = block.ranked.astype(np.float64), block.outcomes
    missed = happened & (scores <= never)
    if block.spec.one_score or not block.spec.single_label:
        missed |= ~happened & (scores >= always)
    if block.rows.measured is not None:
        missed &= block.rows.measured
    return any_in_row(missed)


def _targets(context: FindingContext) -> Iterator[tuple[int, str, Mapping[str, Estimate]]]:
    """Each regression target's position, the words that introduce it, and its metrics."""
    if context.report.targets:
        yield from (
            (i, f"Target {context.report.quoted(label)}: ", part)
            for i, (label, part) in enumerate(context.report.targets.items())
        )
    elif context.task.has_truth and not context.task.classifies:
        yield 0, "", context.report.metrics


@finding
def outliers_dominate(context: FindingContext) -> Iterator[Found]:
    """At most 1% of the rows make over half of the squared error, so RMSE and R² describe those rows and their
    intervals are rough. Check those rows for data errors. Where the truth itself has a long tail, as claims do, such
    errors are to be expected, and MAE is no way out: it rewards the median, not the mean."""
    for index, subject, metrics in _targets(context):
        moments = context.stats.summary.moments[index]
        total, allowed = moments.mean("squared") * moments.total, max(context.report.rows // 100, 1)
        if context.report.rows < 30 or not 0 < total < np.inf:
            continue
        mean, sums = moments.mean("squared"), moments.sums[moments.names.index("squared"), 1]
        fourth_powers = sums[2] + 2 * mean * sums[1] + mean * mean * sums[0]
        if allowed * fourth_powers < 0.2 * total * total and mean > 1e-100:  # by Cauchy and Schwarz, under half
            continue
        ranking = upper_end(context.stats.summary.errors[index], allowed)
        tail = slice(max(len(ranking.keys) - allowed, 0), None)
        reached = (ranking.scores(tail) ** 2 * ranking.weights(tail))[::-1].cumsum() / total
        rows = ranking.counts(tail)[::-1].cumsum()
        reached = reached[rows <= allowed]
        if len(reached) and reached[-1] > 0.5:
            last = int(reached.searchsorted(max(0.5, 0.9 * reached[-1])))
            few, share = int(rows[last]), float(reached[last])
            wild, part = wild_errors(context.stats, index)
            if part > moments.mean("squared") / 2 and wild <= FEW * context.report.rows:  # as the headline counts them
                few, share = wild, part / moments.mean("squared")
            advice = "Check the predictions for those rows."
            if context.wild_truth(index):
                advice = "The truth is extreme there. If that is no data error, such misses are to be expected."
            named, evidence = largest_errors(context, index, few)
            yield (
                WARNING,
                f"{subject}{counted(few, 'row')} of {context.report.rows:,} make{'s' * (few == 1)} "
                f"{percent(min(share, 1))} of the squared error; the largest error is "
                f"{brief(metrics['max_error'].value)}. {advice}{named}",
                {"rows": few, "share": share, **evidence},
            )


def _too_skewed(moments: Moments) -> bool:
    """Cochran's rule: a mean's interval needs over 25 rows for each unit of squared skewness.

    The errors' two tails can cancel in a sample, so the truth's skewness counts too.
    """
    total, _, second, third, _ = moments.sums[[moments.names.index(name) for name in ("error", "truth")], 0].T
    return bool((25 * (third / second) ** 2 * total / second > moments.effective_rows).any())


@finding
def biased(context: FindingContext) -> Iterator[Found]:
    """Predictions are too high or too low on average, beyond doubt and by over a quarter of the RMSE. Subtracting the
    bias would help; look for drift since training, or for a transformed target that was converted back naively."""
    for index, subject, metrics in _targets(context):
        bias, rmse = metrics["bias"], metrics["rmse"]
        if abs(bias.value) > 0.25 * rmse.value > 0 and context.clearly_off(bias, 0):
            if 2 * bias.value**2 < rmse.value**2 and _too_skewed(context.stats.summary.moments[index]):
                continue
            yield (
                WARNING,
                f"{subject}Predictions are too {'high' if bias.value > 0 else 'low'}: "
                f"the bias is {with_interval(bias)}, "
                f"which makes {percent(min((bias.value / rmse.value) ** 2, 1))} of the squared error. "
                "If they are meant as means, correct the offset.",
                {"bias": bias.value, "rmse": rmse.value},
            )


@finding
def unspent_budget(context: FindingContext) -> Iterator[Found]:
    """A budget such as "top 1%" is never exceeded, so rows that tie at its edge are all left out. Finer scores would
    spend it. `precision_at_top` and `recall_at_top` give what breaking the tie at random would."""
    report = context.report
    if not (top := budget(report.threshold_rule)) or not context.stats.spec.one_score:
        return
    counts = report.classes.counts
    flagged, quota = float(counts["tp"][1] + counts["fp"][1]), top.quota(float(counts["support"].sum()))
    if flagged < 0.9 * quota and (quota - flagged >= 1 or not flagged):
        yield (
            WARNING if flagged < quota / 2 else NOTE,
            f"The {report.threshold_rule} allows {brief(quota, 4)} rows, but only {brief(flagged, 4)} are flagged: "
            "the rows with the next score would exceed it.",
            {"allowed": quota, "flagged": flagged},
        )


@finding
def tuned_threshold(context: FindingContext) -> Iterator[Found]:
    """The threshold was chosen on the same rows that score it, which flatters the model. The cross-fitted results
    judge each fifth of the rows at the threshold that is best for the other four. Quote those; gates use them."""
    report, rule = context.report, context.report.threshold_rule
    if rule is None or not report.tuned:
        return
    if report.threshold is None:
        own, fair = report["f1_macro"], report.cross_fitted["f1_macro"]
        yield (
            NOTE,
            f"Each label's threshold was chosen on these rows, which tends to flatter. There macro F1 is "
            f"{value_text(own)}; on rows that had no say in the choice, expect {with_interval(fair)}.",
            {"rule": rule, "metric": "f1_macro", "tuned": own.value, "cross_fitted": fair.value, "folds": FOLDS},
        )
        return
    limit = constraint(rule)
    name = find(limit[0]).name if limit else _TUNED_METRIC[rule]
    own, fair = report[name], report.cross_fitted[name]
    unmet = limit is not None and not context.stats.statistics[name].value >= limit[1] - 1e-12
    start = (
        f"No threshold gives {rule}; {threshold_text(report)} comes nearest."
        if unmet
        else f"The threshold {threshold_text(report)} was chosen on these rows, which tends to flatter."
    )
    phrase = report.describe(name).phrase
    message = f"{start} There {phrase} is {value_text(own)}"
    if isnan(own.value):
        message = f"The threshold {threshold_text(report)} means little: {phrase} is undefined, as {own.reason}"
    elif report.folds:
        start = start if unmet else f"The threshold {threshold_text(report)} is the best for all the folds together."
        message = f"{start} With each fold's threshold tuned without it, {phrase} is {with_interval(fair)}"
    elif not isnan(fair.value):
        message += f"; on rows that had no say in the choice, expect {with_interval(fair)}"
    yield (
        WARNING if unmet or isnan(own.value) else NOTE,
        f"{message}.",
        {
            "rule": rule,
            "met": not unmet,
            "metric": name,
            "tuned": own.value,
            "cross_fitted": fair.value,
            "folds": FOLDS,
        },
    )
