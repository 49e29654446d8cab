"""Metrics that are means of a per-row term, or quotients of two such means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf, nan, sqrt
from typing import NamedTuple

import numpy as np

from calipers.blocks import Array, cached
from calipers.formulas.kinds import moment_metric
from calipers.formulas.registry import CLASSIFICATION, MULTILABEL
from calipers.summaries.label_sets import LabelSets
from calipers.summaries.losses import WORST_LOG_LOSS
from calipers.summaries.moments import Moments
from calipers.summaries.ranking.scores import Ranking
from calipers.summaries.row_block import RowBlock
from calipers.summaries.sample import hash_rows, label_factors
from calipers.summaries.spread import Spread, spread_of
from calipers.summaries.unsorted import Unsorted

_usual = partial(moment_metric, usual=True)


class ByClass(NamedTuple):
    """A row's term as a sum over classes, or a mean over labels: of one amount where that is true, else another."""

    if_true: Array
    if_false: Array


@dataclass(slots=True)
class Mean:
    """`then` of the mean of a term. `baseline` and `worst` are on the term's scale, before `then`."""

    term: str
    baseline: float = nan
    worst: float | None = None  #: the most that one row can lose
    then: Callable[[float], float] = float
    is_share: bool = False  #: whether the term lies from 0 to 1 and counts successes
    reason: str | None = None
    #: A share of rows that the sample may well lack, and what each of them loses.
    rare_loss: tuple[float, float] = (0.0, 0.0)
    #: The prediction that scores a regression's baseline. None if the baseline is the same on any rows.
    constant: float | None = None
    #: Gives each row's term under a classifier's best constant, likewise.
    constant_term: Callable[[], ByClass | Callable[[RowBlock], Array]] | None = None


@dataclass(slots=True)
class Quotient:
    """`then` of one quantity over another. Each is a term with 1 for its mean or 2 for its variance."""

    top: tuple[str, int]
    bottom: tuple[str, int]
    empty: str
    baseline: float = 1.0
    then: Callable[[float], float] = float
    skewed_as: str = "squared"  #: the term whose tail decides the interval's asymmetry
    constant: float | None = None  #: as a `Mean`'s


@dataclass(slots=True)
class Quantile:
    """A quantile of the absolute errors."""

    share: float
    baseline: float
    constant: float | None = None  #: as a `Mean`'s


@dataclass(eq=False)
class Losses:
    """A classifier's per-row terms, and the class frequencies that a constant prediction would give."""

    moments: Moments
    #: Rows that sum to 1: one row of classes, or for each yes-or-no question a row of two.
    frequencies: Array
    per_question: bool
    one_label: bool  #: whether each row has exactly one
    label_sets: LabelSets | None = None
    #: The share of rows on which a probability of 0 or 1 could be wrong, and the log loss of such a row.
    certain_misses: tuple[float, float] = (0.0, 0.0)
    #: How much each question was asked, where some cells were not measured.
    question_weights: Array | None = None

    @property
    def shares(self) -> Array:
        """How often each class or label is true."""
        return self.frequencies[0] if self.one_label else self.frequencies[:, 1]

    def per_question_mean(self, amounts: Array) -> float:
        """From an amount for each of `frequencies`."""
        if self.question_weights is None:
            return float(np.add.reduce(amounts, None)) / len(amounts)
        return float(np.average(amounts.sum(axis=1), weights=self.question_weights))


@dataclass(eq=False)
class Errors:
    """One target of a regression."""

    moments: Moments
    absolute: Ranking | Unsorted
    truths: Ranking

    @cached
    def spread(self) -> Spread:
        return spread_of(self.truths)


@_usual(
    best=0,
    range=(0, inf),
    formula="mean of -ln(the probability given to what happened)",
    tasks=CLASSIFICATION,
    needs="probabilities",
)
def log_loss(m: Losses) -> Mean:
    """How surprised the model is by the truth, on average; confident mistakes cost the most. Judge probabilities by
    it: it rewards both separating the classes and being honest about doubt. For multilabel tasks it is per label."""
    entropy = -m.per_question_mean(m.frequencies * np.log(m.frequencies + (m.frequencies == 0)))

    def constant() -> ByClass:
        if_true, if_false = (-np.log(share + (share == 0)) for share in (m.shares, 1 - m.shares))
        return ByClass(if_true, if_false * (not m.one_label))

    return Mean("log_loss", abs(entropy), WORST_LOG_LOSS, rare_loss=m.certain_misses, constant_term=constant)


@_usual(
    best=0,
    range=(0, 2),
    formula="mean of (probability - outcome)², summed over the classes when there are more than two",
    title="Brier score",
    phrase="Brier score",
    tasks=CLASSIFICATION,
    needs="probabilities",
)
def brier(m: Losses) -> Mean:
    """The squared distance between the probabilities and what happened. Use it beside log loss when a few confident
    mistakes should not decide. With rare positives it is small for any model, so read it against its baseline."""
    worst = 1 if m.per_question else 2
    baseline = m.per_question_mean(m.frequencies * (1 - m.frequencies)) * worst / 2
    scale = 0.5 if m.per_question and m.one_label else 1.0  # two classes miss by the same
    return Mean(
        "brier", baseline, worst, constant_term=lambda: ByClass((1 - m.shares) ** 2 * scale, m.shares**2 * scale)
    )


def _register_top(k: int) -> None:
    @_usual(
        name=f"top_{k}_accuracy",
        title=f"Top-{k} accuracy",
        explanation=f"The share of rows whose true class is among the {k} highest scores. Use it when a person picks "
        f"from a short list. Ties at the cut share the credit. It needs more than {k} classes.",
        formula=f"rows with the truth in the top {k} / all",
        best=1,
        range=(0, 1),
        tasks=("multiclass",),
        needs="scores",
        lacking="it needs a score for each class, and more classes than it counts",
    )
    def top(m: Losses) -> Mean:
        def constant() -> ByClass:
            return ByClass((-m.shares).argsort(kind="stable").argsort() < k, 0 * m.shares)

        return Mean(f"top_{k}", np.sort(m.shares)[-k:].sum(), is_share=True, constant_term=constant)


_register_top(2)
_register_top(5)


@_usual(best=1, range=(0, 1), formula="rows with every label right / all", tasks=MULTILABEL, needs="labels")
def subset_accuracy(m: Losses) -> Mean:
    """The share of rows whose whole set of labels is right. Use it when a partly right answer is worthless."""
    if not (sets := m.label_sets):
        return Mean("exact", is_share=True)
    return Mean(
        "exact", sets.commonest_share(), is_share=True, constant_term=lambda: partial(_is_set, sets.commonest())
    )


def _is_set(label_hash: np.uint64, block: RowBlock) -> Array:
    return hash_rows([block.truth], label_factors(block.spec.classes)) == label_hash  # type: ignore[no-any-return]


@_usual(
    best=1,
    range=(0, 1),
    formula="mean over rows of the row's F1",
    title="F1, per row",
    phrase="F1 per row",
    tasks=MULTILABEL,
    needs="labels",
)
def f1_samples(m: Losses) -> Mean:
    """How well the predicted labels overlap the true ones on an average row. Use it when each row's list is what a
    user sees. A row with no true and no predicted label counts as 0."""
    if not (sets := m.label_sets):
        return Mean("overlap", worst=1)
    return Mean("overlap", sets.best_overlap(), 1, constant_term=lambda: partial(_overlap, sets.best_set()))


def _overlap(labels: Array, block: RowBlock) -> Array:
    none = np.zeros(len(labels))
    hits, sizes = block.sum_over_labels(labels + none, none), block.sum_over_labels(none + 1, none) + labels.sum()
    return 2 * hits / np.maximum(sizes, 1)  # type: ignore[no-any-return]


@_usual(best=0, range=(0, inf), formula="sqrt(mean of (prediction - truth)²)", title="RMSE")
def rmse(e: Errors) -> Mean:
    """The typical size of an error in the target's units, with large errors counting extra. Judge by it when one big
    miss is worse than several small ones, and the model aims at the mean."""
    return Mean("squared", e.moments.variance("truth"), then=sqrt, constant=e.moments.mean("truth"))


@_usual(best=0, range=(0, inf), formula="mean of |prediction - truth|", title="MAE")
def mae(e: Errors) -> Mean:
    """The average size of an error, in the target's units. Judge by it when cost grows in proportion to the error, or
    a few outliers should not decide. It rewards the median, so it misjudges a prediction of a skewed mean."""
    return Mean("absolute", e.spread.mean_distance, constant=e.spread.median)


@_usual(best=0, range=(0, inf), formula="mean of (prediction - truth)²", title="MSE")
def mse(e: Errors) -> Mean:
    """The average squared error. It ranks models as RMSE does, in squared units."""
    return Mean("squared", e.moments.variance("truth"), constant=e.moments.mean("truth"))


def unexplained_to_score(share: float) -> float:
    return 1 - share


_CONSTANT = "the truth is the same on every row"


@_usual(best=1, range=(-inf, 1), formula="1 - MSE / variance of the truth", title="R²")
def r2(e: Errors) -> Quotient:
    """The share of the truth's variance that the model accounts for, where 0 is predicting the mean. Use it to judge
    without units. It depends on how varied the truth is, so it does not compare across data sets."""
    return Quotient(("squared", 1), ("truth", 2), _CONSTANT, then=unexplained_to_score)


@_usual(best=1, range=(-inf, 1), formula="1 - variance of the errors / variance of the truth")
def explained_variance(e: Errors) -> Quotient:
    """R² after forgiving a constant offset. Where it is well above R², removing the bias would help."""
    return Quotient(("error", 2), ("truth", 2), _CONSTANT, then=unexplained_to_score)


@_usual(best=0, range=(-inf, inf), formula="mean of (prediction - truth)")
def bias(e: Errors) -> Mean:
    """How much too high the predictions are on average; negative means too low. Check it when predictions are summed,
    as in a demand forecast. Errors of opposite signs cancel, so it says nothing of their size."""
    return Mean("error", 0.0)


@_usual(best=0, range=(0, inf), formula="median of |prediction - truth|")
def median_absolute_error(e: Errors) -> Quantile:
    """The error that half of the rows stay within. Use it for the typical case; it ignores how bad the others get."""
    return Quantile(0.5, e.spread.median_distance, e.spread.median)


@_usual(best=0, range=(0, inf), formula="greatest |prediction - truth|", title="Largest error")
def max_error(e: Errors) -> Quantile:
    """The worst error on these rows. Use it to find a failure. It has no interval, since it grows with more rows."""
    least, greatest = e.moments.ends("truth")
    return Quantile(1.0, greatest / 2 - least / 2)


@_usual(best=0, range=(0, inf), formula="mean of |prediction - truth| / |truth|", title="MAPE")
def mape(e: Errors) -> Mean:
    """The average error as a fraction of each row's truth. Use it only when the truth stays well away from zero. It
    favours predictions that are too low; WAPE is steadier."""
    if not e.moments.ends("size")[0]:
        return Mean("relative", reason="the truth is 0 on some rows; use wape")
    return Mean("relative", e.spread.relative_distance, constant=e.spread.relative_median)


@_usual(best=0, range=(0, inf), formula="sum of |prediction - truth| / sum of |truth|", title="WAPE")
def wape(e: Errors) -> Quotient:
    """The total error as a fraction of the total truth. Use it for a relative error when some truths are at or near
    zero."""
    size = e.moments.mean("size")
    baseline = e.spread.mean_distance / size if size else nan
    return Quotient(
        ("absolute", 1),
        ("size", 1),
        "the truth is 0 on every row",
        baseline,
        skewed_as="absolute",
        constant=e.spread.median,
    )
