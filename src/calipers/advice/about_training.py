"""Findings of a cross-validation: about its folds, overfitting and the amount of data."""

import math
from collections.abc import Iterator, Mapping

from calipers.advice.context import NOTE, WARNING, FindingContext, Found, finding
from calipers.errors import listed
from calipers.formulas import Description
from calipers.results.digits import beside, with_interval
from calipers.results.estimates import Difference, Estimate, Finding
from calipers.results.folds import CALIBRATION

#: A gap between training and held-out rows is large from this share of the way from a constant to a perfect score.
LARGE_GAP = 0.15
#: More data is worth having if it removes this share of the distance to a perfect score.
WORTH_HAVING = 0.03


def _distance(metric: Description, value: float, other: float) -> float:
    """From a value to the best one. Where there is none, or the value has it, the size of the larger value."""
    distance = abs(metric.best - value)
    return distance if 0 < distance < math.inf else max(abs(value), abs(other))


def left_out(failures: Mapping[str, str]) -> list[Finding]:
    """From what failed, and its error."""
    return [
        Finding("fit-failed", WARNING, f"Left out {what}: {error}", {"what": what, "error": error})
        for what, error in failures.items()
    ]


@finding
def fit_failed(context: FindingContext) -> Iterator[Found]:
    """An estimator raised an error on one of the folds, so it is left out: a mean over the folds on which it worked
    could flatter it. The other estimators' results are whole."""
    for found in left_out(context.failures):
        yield found.severity, found.message, dict(found.evidence)


@finding
def overfit(context: FindingContext) -> Iterator[Found]:
    """The algorithm scores much better on the rows that it was fitted to than on held-out ones: beyond the interval,
    and by over 15% of the way from a constant to a perfect score. The held-out score is the one to expect. A simpler
    model, regularisation or more data may raise it, although forests and neighbours fit their rows by design."""
    report, name = context.report, context.report.primary
    if name not in report.train:
        return
    metric, held_out, train = report.describe(name), report[name], report.train[name]
    gap = metric.shortfall(held_out.value) - metric.shortfall(train.value)
    large = gap >= LARGE_GAP * _distance(metric, held_out.baseline, train.value)
    # A sample of the training rows is less sure than all the held-out ones.
    stretch = math.sqrt(max(report.rows / context.training_rows, 1))
    low, high = (held_out.value + (end - held_out.value) * stretch for end in (held_out.low, held_out.high))
    if large and (gap == math.inf or context.clearly_off(Estimate(held_out.value, low, high), train.value)):
        yield (
            NOTE if context.beats_constant else WARNING,
            f"Its {metric.phrase} is {beside(train.value, held_out)} on the rows that it was fitted to, but "
            f"{with_interval(held_out)} on held-out ones. A simpler model, regularisation or more data may do better.",
            {"metric": name, "train": train.value, "held_out": held_out.value},
        )


def _last_doubling(context: FindingContext) -> tuple[str, Difference, Estimate, dict[str, object]] | None:
    """The step up to the most rows from half as many or the next fewer: in words, its gain, and where it started."""
    if not (curve := context.report.learning_curve):
        return None
    rows, name = curve["rows"].tolist(), context.report.primary
    at = max((at for at, size in enumerate(rows) if size <= (rows[-1] + 1) / 2), default=0)
    gain = Difference(float(curve["gain"][at]), float(curve["gain_low"][at]), float(curve["gain_high"][at]))
    words = (
        f"Going from {rows[at]:,} to {rows[-1]:,} training rows changed its {context.report.describe(name).phrase} by "
        f"{with_interval(gain, signed=True)}."
    )
    evidence = {"metric": name, "from_rows": rows[at], "to_rows": rows[-1], "gain": gain.value}
    return words, gain, context.report.learning[rows[at]][name], evidence


def _improvements(context: FindingContext, gain: Difference, start: Estimate) -> list[float]:
    """What the gain and its interval's ends remove of the distance to a perfect score."""
    metric = context.report.describe(context.report.primary)
    scale = _distance(metric, start.value, start.baseline) or 1.0
    ends = (gain.value, gain.low, gain.high)
    return [(metric.shortfall(start.value) - metric.shortfall(start.value + end)) / scale for end in ends]


@finding
def more_data_helps(context: FindingContext) -> Iterator[Found]:
    """The learning curve was still rising over its last doubling: by a paired test, and by at least 3% of the distance
    to a perfect score. Curves flatten, so expect the next doubling to give less."""
    if step := _last_doubling(context):
        words, gain, start, evidence = step
        value, *ends = _improvements(context, gain, start)
        if (gain.low > 0 or gain.high < 0) and value >= WORTH_HAVING and min(ends) > 0:
            yield NOTE, f"{words} More rows are likely to help, though probably by less.", evidence


@finding
def learning_plateau(context: FindingContext) -> Iterator[Found]:
    """The learning curve is flat: the last doubling of the training rows removed under 3% of the distance to a perfect
    score, even at the interval's far end. Other features or another algorithm will do more than further rows."""
    if step := _last_doubling(context):
        words, gain, start, evidence = step
        doubled = context.report.learning_curve["rows"][-1] + 1 >= 2 * context.report.learning_curve["rows"][0]
        if doubled and all(share < WORTH_HAVING for share in _improvements(context, gain, start)):
            yield NOTE, f"{words} More rows are unlikely to help; try other features or another algorithm.", evidence


@finding
def pooled_folds(context: FindingContext) -> Iterator[Found]:
    """Some metrics could not be computed in each fold, so they were computed on the folds together. That ranks the
    scores of different fits against each other. A fit that lacks a positive row scores lower, so pooled ranking
    metrics are too pessimistic for weak models: under leave-one-out, a constant gets a ROC AUC of 0."""
    report = context.report
    by_reason: dict[str, list[str]] = {}
    for name, reason in report.folds.pooled.items() if report.folds else ():
        if reason != CALIBRATION and name in (report.primary, *report.requested, *context.task.key_metrics):
            by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        assert report.folds is not None
        subject = listed(names, 3).replace('"', "") if report.folds.scores else "every metric"
        advice = " That understates a weak model's ROC AUC; a few stratified folds avoid it." * ("roc_auc" in names)
        yield NOTE, f"Since {reason}, the folds were pooled for {subject}.{advice}", {"metrics": names}


@finding
def cluster_in_several_folds(context: FindingContext) -> Iterator[Found]:
    """Rows of one cluster, such as a patient, were held out in different folds, so each was predicted by a model that
    had seen the others. The scores then say nothing about new clusters. Split by cluster."""
    if context.report.folds and (split := context.report.folds.split_clusters):
        yield (
            WARNING,
            f"{split:,} of the {context.report.clusters:,} clusters {'has' if split == 1 else 'have'} rows in more "
            "than one fold, so the scores may flatter the algorithm on new clusters. Keep each cluster in one fold.",
            {"clusters": split},
        )
