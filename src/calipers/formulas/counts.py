"""Metrics of counted predictions.

A formula of `Counts` describes one class against the rest: it gives the binary metric and a column of the class
table. A formula of `Table` describes all classes together. Both work on arrays whose last axis is the class, with only
the operations that `inference.derivatives` can differentiate.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Any, Literal

from calipers.formulas.kinds import count_metric, metric
from calipers.formulas.parameters import NotNegative, Positive
from calipers.formulas.registry import CLASSIFICATION, METRICS, MULTILABEL, SINGLE_LABEL

#: An array, or inference's stand-in for one.
Amount = Any


@dataclass(slots=True)
class Counts:
    """One class against the rest: the summed weights of its true and false positives and negatives.

    Examples:
        >>> from calipers.formulas.counts import Counts, recall
        >>> recall(Counts(tp=30, fp=5, fn=10, tn=55)).or_zero
        0.75
    """

    tp: Amount
    fp: Amount
    fn: Amount
    tn: Amount


@dataclass(slots=True)
class Table(Counts):
    """Every class against the rest, for a metric of all classes together. `total` sums over them.

    Examples:
        >>> import numpy as np
        >>> from calipers.formulas.counts import Table, total
        >>> table = Table(tp=np.array([3, 5]), fp=np.array([1, 1]), fn=np.array([1, 1]), tn=np.array([5, 3]))
        >>> (total(table.tp) / total(table.tp + table.fn)).item()
        0.8
    """

    averaged: Amount = True  #: which classes the macro averages cover
    supported: Amount = True  #: which classes occur in the truth
    _values: dict[Callable[[Counts], "Ratio"], Amount] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def _of_each(self, formula: Callable[[Counts], "Ratio"]) -> Amount:
        """Each class's value, with 0 for 0/0. Its several averages share it."""
        if formula not in self._values:
            self._values[formula] = formula(self).or_zero
        return self._values[formula]


@dataclass(slots=True)
class Ratio:
    """A metric as a fraction. It is undefined, for the reason `empty`, where `bottom` is 0.

    Examples:
        >>> from calipers.formulas.counts import Ratio
        >>> Ratio(3, 4).or_zero, Ratio(0, 0, empty="nothing is positive").or_zero
        (0.75, 0.0)
    """

    top: Amount
    bottom: Amount
    empty: str = "there are no examples"
    chance: float | None = None  #: the baseline, where every constant prediction leaves the metric undefined

    @property
    def or_zero(self) -> Amount:
        """The value, with 0 for 0/0."""
        return self.top / (self.bottom + (self.bottom <= 0))


class Proportion(Ratio):
    """A share of some set of rows, which gets Wilson's interval."""

    __slots__ = ()


@dataclass(slots=True)
class ClassMean(Ratio):
    """A mean of the classes' own ratios, whose interval allows for small classes."""

    #: Its top and bottom are sums of multiples of TP, FP and FN.
    of_class: Callable[[Counts], Ratio] = field(kw_only=True)
    #: The classes count alike, all the `averaged` ones or only the `supported`, or else by their `examples`.
    over: Literal["averaged", "supported", "examples"] = field(kw_only=True)


def total(amount: Amount) -> Amount:
    """The sum over classes."""
    return amount.sum(axis=-1, keepdims=True)


_NO_POSITIVES = "there are no positive examples"
_NO_NEGATIVES = "there are no negative examples"
_NO_POSITIVES_AT_ALL = "there are no positive examples and no positive predictions"


@metric(best=1, range=(0, 1), formula="correct / all", tasks=SINGLE_LABEL)
def accuracy(t: Table) -> Proportion:
    """The share of predictions that are right. Judge by it only when the classes are about equally common and all
    errors cost the same: with a rare class, always predicting the common one already scores well."""
    return Proportion(total(t.tp), total(t.tp + t.fn))


@metric(best=1, range=(0, 1), formula="mean of the classes' recalls", tasks=SINGLE_LABEL)
def balanced_accuracy(t: Table) -> Ratio:
    """The accuracy the model would have if every class were equally common. Judge predicted labels by it when the
    classes are imbalanced. Classes with no examples are left out."""
    return ClassMean(total(t._of_each(recall) * t.supported), total(t.supported), of_class=recall, over="supported")


@metric(best=1, range=(0, 1), formula="TP / (TP + FP)", aliases=("ppv",))
def precision(c: Counts) -> Proportion:
    """Of the rows that the model called positive, the share that are. Judge by it when a false alarm is costly. It
    falls as positives get rarer, so it does not carry over to a population with another prevalence."""
    return Proportion(c.tp, c.tp + c.fp, empty="the model never predicts this class")


@metric(best=1, range=(0, 1), formula="TP / (TP + FN)", aliases=("sensitivity", "tpr"))
def recall(c: Counts) -> Proportion:
    """Of the actual positives, the share that the model found. Judge by it when a miss is costly, together with
    precision or specificity: calling everything positive gives a perfect recall."""
    return Proportion(c.tp, c.tp + c.fn, empty=_NO_POSITIVES)


@metric(best=1, range=(0, 1), formula="TN / (TN + FP)", aliases=("tnr",))
def specificity(c: Counts) -> Proportion:
    """Of the actual negatives, the share that the model cleared. Report it beside recall for a diagnostic test:
    neither depends on how common the positives are."""
    return Proportion(c.tn, c.tn + c.fp, empty=_NO_NEGATIVES)


@metric(best=1, range=(0, 1), formula="TN / (TN + FN)", title="Negative predictive value")
def npv(c: Counts) -> Proportion:
    """Of the rows that the model called negative, the share that are. Use it to say how far a negative result can be
    trusted. It is high for any model when positives are rare."""
    return Proportion(c.tn, c.tn + c.fn, empty="the model calls every row positive")


@metric(best=0, range=(0, 1), formula="FP / (FP + TN)", title="False positive rate")
def fpr(c: Counts) -> Proportion:
    """Of the actual negatives, the share that set off a false alarm (a type I error). Use it when false alarms have a
    budget."""
    return Proportion(c.fp, c.fp + c.tn, empty=_NO_NEGATIVES)


@metric(best=0, range=(0, 1), formula="FN / (FN + TP)", title="False negative rate")
def fnr(c: Counts) -> Proportion:
    """Of the actual positives, the share that the model missed (a type II error). Use it when misses have a budget."""
    return Proportion(c.fn, c.fn + c.tp, empty=_NO_POSITIVES)


@metric(best=1, range=(0, 1), formula="2 TP / (2 TP + FP + FN)", title="F1")
def f1(c: Counts) -> Ratio:
    """The harmonic mean of precision and recall, high only when both are. Use it as one number for finding a rare
    class when you cannot price the errors. It ignores true negatives and changes with prevalence."""
    doubled = 2 * c.tp
    return Ratio(doubled, doubled + c.fp + c.fn, empty=_NO_POSITIVES_AT_ALL)


@metric(best=1, range=(0, 1), formula="(1 + b²) TP / ((1 + b²) TP + b² FN + FP)", title="F-beta", option="beta")
def fbeta(c: Counts, beta: Positive) -> Ratio:
    """F1 with recall counted beta times as much as precision. Use beta = 2 when misses matter more, and 0.5 when
    false alarms do."""
    hits = (1 + beta**2) * c.tp
    return Ratio(hits, hits + beta**2 * c.fn + c.fp, empty=_NO_POSITIVES_AT_ALL)


@count_metric(
    best=1,
    range=(0, 1),
    formula="TP / (TP + FP + FN)",
    title="Jaccard index",
    phrase="Jaccard index",
    aliases=("iou",),
)
def jaccard(c: Counts) -> Proportion:
    """Of the rows that are positive or called so, the share that are both: intersection over union. Use it for
    segmentation and for overlap between sets. It ranks models as F1 does."""
    return Proportion(c.tp, c.tp + c.fp + c.fn, empty=_NO_POSITIVES_AT_ALL)


def _agreement(t: Table) -> Amount:
    # Summing each class's own determinant avoids subtracting two nearly equal squares when one class is rare.
    return total(t.tp * t.tn - t.fp * t.fn)


@metric(
    best=1,
    range=(-1, 1),
    formula="(TP TN - FP FN) / sqrt((TP + FP)(TP + FN)(TN + FP)(TN + FN)), and Gorodkin's form for more classes",
    title="Matthews correlation",
    phrase="Matthews correlation",
    tasks=SINGLE_LABEL,
)
def mcc(t: Table) -> Ratio:
    """The correlation between truth and prediction, where 0 is guessing. Use it as one number that is high only when
    the model does well on every class, whatever their sizes."""
    spread = total((t.tp + t.fp) * (t.fn + t.tn)) * total((t.tp + t.fn) * (t.fp + t.tn))
    return Ratio(_agreement(t), spread**0.5, empty="the truth or the prediction holds only one class", chance=0)


@metric(
    best=1,
    range=(-1, 1),
    formula="(accuracy - chance) / (1 - chance), with chance from both sides' class frequencies",
    title="Cohen's kappa",
    phrase="Cohen's kappa",
    tasks=SINGLE_LABEL,
)
def kappa(t: Table) -> Ratio:
    """How much of the possible gain over chance agreement the model achieves. Use it for agreement with a rater."""
    return Ratio(_agreement(t), total((t.tp + t.fn) * (t.fn + t.tn)), empty="only one class occurs", chance=0)


@metric(best=inf, range=(0, inf), formula="recall / false positive rate", title="Positive likelihood ratio")
def lr_positive(c: Counts) -> Ratio:
    """How many times a positive result multiplies the odds of being positive. Use it to carry a diagnostic test to a
    patient with another prior risk; above 10 is strong evidence."""
    return Ratio(c.tp * (c.fp + c.tn), c.fp * (c.tp + c.fn), empty="there are no false positives, or no positives")


@metric(best=0, range=(0, inf), formula="false negative rate / specificity", title="Negative likelihood ratio")
def lr_negative(c: Counts) -> Ratio:
    """How many times a negative result multiplies the odds of being positive. Use it to judge a test that rules a
    condition out; below 0.1 is strong evidence."""
    return Ratio(c.fn * (c.fp + c.tn), c.tn * (c.tp + c.fn), empty="there are no true negatives, or no positives")


@metric(best=0, range=(0, inf), formula="(cost_fn FN + cost_fp FP) / all", title="Cost per row", option="costs")
def cost(c: Counts, cost_fn: NotNegative, cost_fp: NotNegative) -> Ratio:
    """What the model's errors cost on an average row, in your own units. Judge by it whenever you can price a miss
    and a false alarm."""
    return Ratio(cost_fn * c.fn + cost_fp * c.fp, c.tp + c.fp + c.fn + c.tn)


@metric(best=0, range=(0, 1), formula="wrong labels / (rows x labels)", phrase="Hamming loss", tasks=MULTILABEL)
def hamming_loss(t: Table) -> Proportion:
    """The share of all yes-or-no label decisions that are wrong. Use it when every label matters equally. With sparse
    labels, predicting none already scores well."""
    wrong = t.fp + t.fn
    return Proportion(total(wrong), total(wrong + t.tp + t.tn))


def _register_averages(formula: Callable[[Counts], Ratio]) -> None:
    own = METRICS[formula.__name__]
    name, title = own.name, own.title

    def macro(t: Table) -> Ratio:
        return ClassMean(total(t._of_each(formula) * t.averaged), total(t.averaged), of_class=formula, over="averaged")

    def weighted(t: Table) -> Ratio:
        support = t.tp + t.fn
        top = total(t._of_each(formula) * support)
        return ClassMean(top, total(support), _NO_POSITIVES, of_class=formula, over="examples")

    def micro(t: Table) -> Ratio:
        pooled = formula(Counts(total(t.tp), total(t.fp), total(t.fn), None))
        return Proportion(pooled.top, pooled.bottom, pooled.empty)

    for average, how, use in (
        (macro, "averaged over the classes, each counting the same", "rare classes matter as much as common ones"),
        (weighted, "averaged over the classes, each counting by its examples", "common classes should count more"),
        (micro, "of all classes' counts pooled", "each decision counts the same; with one label a row it is accuracy"),
    ):
        undefined = "" if average is micro else f" A class whose {name} is undefined counts as 0."
        count_metric(
            name=f"{name}_{average.__name__}",
            title=f"{title}, {average.__name__}",
            phrase=f"{average.__name__} {own.phrase}",
            aliases=tuple(f"{alias}_{average.__name__}" for alias in own.aliases if not own.usual),
            usual=own.usual,
            explanation=f"{title} {how}. Use it when {use}.{undefined}",
            formula=f"{name} {how}",
            best=1,
            range=(0, 1),
            tasks=CLASSIFICATION,
        )(average)


_register_averages(precision)
_register_averages(recall)
_register_averages(f1)
_register_averages(jaccard)
