"""Findings about whether the model works at all, and whether the headline numbers show it."""

from collections.abc import Iterator

from calipers.advice.context import NOTE, WARNING, FindingContext, Found, finding, imbalanced
from calipers.advice.numbers import with_baseline
from calipers.errors import counted, listed
from calipers.results.digits import percent, percent_places, with_interval


@finding
def no_skill(context: FindingContext) -> Iterator[Found]:
    """The model does not clearly beat a constant prediction on the primary metric, nor on ROC AUC, balanced accuracy,
    pooled F1 or R², and its predictions do not clearly follow the truth. Check that truth and predictions are in the
    same order, then the model."""
    if context.skill in ("none", "unproven"):
        found = context.report[context.skill_metric]
        own, baseline = with_baseline(found, found.baseline)
        more = f"ore {'clusters' if context.report.clusters else 'rows'} could"
        advice = "Check that the rows line up and that the model was trained."
        if context.skill == "unproven":
            advice = f"M{more} settle it."
        elif context.correlation < 0:
            advice = "Its predictions run against the truth, so check their sign and which labels they are for."
        elif context.is_constant:
            advice = "Its prediction is the same on every row, so check that it was trained."
        elif not found.high <= found.baseline:
            advice = f"Check that the rows line up; if they do, m{more} still show some skill."
        yield (
            WARNING,
            f"The model's {context.skill_phrase} is {own}, and a constant prediction scores {baseline}. "
            f"{advice}{context.confidence_hint}",
            {"metric": context.skill_metric, "value": found.value, "low": found.low, "baseline": found.baseline},
        )


@finding
def inverted_scores(context: FindingContext) -> Iterator[Found]:
    """The model is clearly worse than guessing, so it knows something and says the opposite. Usually the scores are
    the other class's, or the labels are swapped. Calipers never flips them for you."""
    if context.skill == "inverted":
        found = context.report[context.skill_metric]
        spec, advice = context.stats.spec, "Check which class the predictions are for"
        if spec.kind and spec.single_label:
            name = "positive" if spec.one_score and spec.positive is not None else "classes"
            advice += f", and name it with `{name}=`" * (getattr(context.stats.options, name) is None)
        yield (
            WARNING,
            f"The model's {context.skill_phrase} is {with_interval(found)}, where guessing gives 0.5. "
            f"{advice}.{context.confidence_hint}",
            {"metric": context.skill_metric, "value": found.value, "high": found.high},
        )


@finding
def never_predicted(context: FindingContext) -> Iterator[Found]:
    """A class has examples but the model never predicts it, so its recall is 0 and its precision undefined. With
    scores, a lower threshold may be all that it takes."""
    counts = context.report.classes.counts
    if "tp" not in counts:
        return
    ignored = (counts["support"] > 0) & (counts["tp"] + counts["fp"] == 0)
    if labels := context.labels(ignored):
        missed = counts["support"][ignored]
        # Sound probabilities of a rare class seldom reach one half, or top the other classes'.
        from_scores = not context.stats.spec.uses_pred and context.stats.options.threshold is None
        only_the_cut = from_scores and context.skill == "some" and not context.confidence_hint
        remedy = (
            f"Choose another `threshold=`{context.threshold_example}."
            if context.stats.threshold is not None and not context.is_constant
            else "Check the training data and the class weights."
        )
        idle = {"idle_threshold": True} if context.idle_threshold else {}
        yield (
            WARNING if (context.task.two_classes or missed.max() >= 5) and not only_the_cut else NOTE,
            f"The model never predicts {listed(labels, 5, context.report.quoted)}, so it misses every example of "
            f"{'that class' if len(labels) == 1 else 'those classes'}. {remedy}{context.confidence_hint}",
            {
                "classes": labels[:100],
                "count": len(labels),
                **idle,
            },
        )


@finding
def few_flagged(context: FindingContext) -> Iterator[Found]:
    """The default threshold flags under 1% of the rows, and far fewer than are positive, as is usual for sound
    probabilities of a rare class. Precision, recall and accuracy there say little, so the default output leaves them
    out. Choose a threshold by your costs, a target or a budget."""
    report, counts = context.report, context.report.classes.counts
    if report.positive is None or not context.idle_threshold:
        return
    at = list(report.classes.labels).index(report.positive)
    if flagged := float(counts["tp"][at] + counts["fp"][at]):
        total, positives = float(counts["support"].sum()), float(counts["support"][at])
        extent = f"{flagged:,.0f} of {total:,.0f} rows, where {positives:,.0f} are"
        if report.weighted or report.prevalence or report.proxy:
            extent = f"{percent(flagged / total)} of the cases, where {percent(positives / total)} are"
        yield (
            NOTE,
            f"The default threshold flags only {extent} positive, so precision and recall there say little. "
            f"Choose a `threshold=`{context.threshold_example}.",
            {"flagged": flagged, "positives": positives, "idle_threshold": True},
        )


@finding
def accuracy_misleading(context: FindingContext) -> Iterator[Found]:
    """Accuracy does not clearly beat always predicting the commonest class, or, with imbalanced classes, removes under
    a tenth of that rule's errors. However high it is, it then says little about the model."""
    found = context.report.metrics.get("accuracy")
    if found is None or found.baseline == 1:
        return
    slight = imbalanced(context.stats) and found.value - found.baseline < 0.1 * (1 - found.baseline)
    gain = context.report.gain if context.report.primary == "accuracy" else None
    unproven = found.low <= found.baseline if gain is None else gain.verdict != "better"
    if unproven or slight:
        commonest = context.report.classes.labels[int(context.report.classes.counts["support"].argmax())]
        places = max(1, *(percent_places(share) for share in (found.value, found.baseline)))
        while found.value != found.baseline and places < 10 and abs(found.value - found.baseline) < 0.01 / 10**places:
            places += 1
        moral = "Read it against that, not against 0."
        if found.low <= found.baseline < found.value and not slight:
            moral = "Its interval reaches down to that."
        yield (
            NOTE if context.skill == "some" else WARNING,
            f"Accuracy is {percent(found.value, places)}, but always predicting "
            f"{context.report.quoted(commonest)} scores "
            f"{percent(found.baseline, places)}. {moral}",
            {"accuracy": found.value, "low": found.low, "baseline": found.baseline},
        )


@finding
def too_perfect(context: FindingContext) -> Iterator[Found]:
    """The model is all but flawless on 100 rows or more. That is more often a leak than a triumph: look for the truth
    among the features, and for test rows among the training rows."""
    found = context.report[context.skill_metric]
    if found.value >= 0.9999 and found.low > 0.9 and context.report.rows >= 100 and context.skill == "some":
        yield (
            WARNING,
            f"The model's {context.skill_phrase} is {with_interval(found)} on {counted(context.report.rows, 'row')}. "
            "Check that the truth has not leaked into the features, and that these rows were not trained on.",
            {"metric": context.skill_metric, "value": found.value},
        )
