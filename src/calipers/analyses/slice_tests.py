"""Testing whether a model does worse on a slice than on the rest, in a way that another class balance does not move.

Classifiers are compared class by class: on ROC AUC where there are scores, else on recall. Neither depends on how
common the class is. Regression is compared on the mean absolute error, and values on their mean.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from calipers.blocks import Array, summed
from calipers.formulas import METRICS
from calipers.formulas.values import right_or_wrong
from calipers.inference.counting import label_dependence
from calipers.inference.differences import benjamini_hochberg
from calipers.inference.intervals import IntervalSettings
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.ranked import RankedStatistic
from calipers.summaries.confusion import FN, FP, SQUARE, TN, TP, WEIGHT
from calipers.summaries.ranking.bins import cut
from calipers.summaries.ranking.merging import merge_rankings
from calipers.summaries.slicing.slices import Key
from calipers.summaries.summary import Summary


@dataclass(frozen=True)
class SliceTest:
    column: str
    key: Key
    rows: int
    measure: str
    matched: float  #: the slice's value on the classes that other slices have too
    expected: float  #: the other slices' own values on those classes, averaged
    p_adjusted: float
    #: Gives the measure on this slice's rows, and on all the other rows together. It merges their rankings.
    values: Callable[[], tuple[float, float]]
    spread: float = 0.0  #: for values, their standard deviation
    growth: float = 1.0  #: the slice's mean truth over the others', if it is greater and no truth is negative

    @property
    def material(self) -> bool:
        """Whether the gap is large enough to act on, however sure it is."""
        if self.measure == "mean":
            return abs(self.matched - self.expected) >= 0.1 * self.spread
        if self.measure == "mae":
            return self.matched >= 1.2 * self.expected * self.growth
        gap = self.expected - self.matched
        return gap >= 0.03 or (gap >= 0.01 and gap >= (1 - self.expected) / 2)


@dataclass(frozen=True)
class SliceEvidence:
    """What one slice shows: for each class that it can judge, a value, its effective rows and its variance."""

    measure: str
    summary: Summary
    classes: Array
    values: Array
    sizes: Array
    variances: Array
    overlap: float  #: how much more the classes' average varies than if they were independent


def slice_evidence(own: ModelStatistics) -> SliceEvidence:
    summary, statistics = own.summary, own.statistics
    if not own.spec.task.has_truth:  # turned so that higher is better, and 0 or 1 stays so
        mean, one, size = statistics["mean"], np.ones(1), summary.moments[0].effective_rows
        merit = mean.value if own.spec.direction > 0 else 1 - mean.value
        return SliceEvidence("mean", summary, np.zeros(1, np.intp), one * merit, one * size, one * mean.variance, 1.0)
    if not own.spec.task.classifies:
        mae, one = statistics["mae"], np.ones(1)
        size = summary.moments[0].effective_rows
        return SliceEvidence("mae", summary, np.zeros(1, np.intp), one * mae.value, one * size, one * mae.variance, 1.0)
    if own.bins:
        areas = own.columns.get("roc_auc", [statistics["roc_auc"]])
        values, variances = np.array([(area.value, area.variance) for area in areas]).T
        sizes = 1 / np.add.reduce(1 / np.array([cells.effective_rows for cells in own.bins]), 1)
        measure, together = "roc_auc", statistics["roc_auc"].variance
    else:
        assert own.counts is not None
        values, sizes = _recalls(own.counts.margins, own.spec.single_label)
        measure, variances, together = "recall", values * (1 - values) / sizes, 0.0
    known = (~np.isnan(values)).nonzero()[0]
    apart = summed(variances[known]) / max(len(known), 1) ** 2
    overlap = max(together / apart, 1.0) if apart else 1.0
    return SliceEvidence(measure, summary, known, values[known], sizes[known], variances[known], overlap)


def _recalls(margins: Array, single_label: bool) -> tuple[Array, Array]:
    """Each class's recall and effective rows. A label's absence is a class of its own."""
    right, wrong = ([TP], [FN]) if single_label else ([TP, TN], [FN, FP])
    totals = (margins[:, right] + margins[:, wrong]).reshape(3, -1)
    return margins[WEIGHT, right].ravel() / totals[WEIGHT], totals[WEIGHT] ** 2 / totals[SQUARE]


def _overlap_of_labels(whole: ModelStatistics) -> float:
    """How much more the mean recall of labels varies because a row's labels are missed together."""
    if whole.spec.single_label or whole.counts is None or whole.sample is None:
        return 1.0
    tp, fp, fn, tn = whole.counts.margins[WEIGHT]
    gradient = np.nan_to_num(np.array([fn, -tn, -tp, fp]) / np.array([tp + fn, fp + tn] * 2) ** 2)
    return max(label_dependence(gradient[None], whole.sample)[0][0], 1.0)


@np.errstate(all="ignore")
def _measured(measure: str, parts: Sequence[Summary], single_label: bool) -> float:
    """The measure on the rows of all these summaries together."""
    if measure in ("mae", "mean"):
        term = "absolute" if measure == "mae" else "value"
        errors = [np.mean([moments.mean(term) for moments in part.moments]) for part in parts]
        return float(np.average(errors, weights=[part.moments[0].total for part in parts]))
    if measure == "recall":
        values = _recalls(np.sum([part.counts.margins for part in parts if part.counts], axis=0), single_label)[0]
        return float(np.nanmean(values))
    areas = []
    for column, rankings in enumerate(zip(*(part.rankings for part in parts), strict=True)):
        merged = merge_rankings(rankings, max(ranking.dropped_bits for ranking in rankings))
        areas.append(RankedStatistic(METRICS["roc_auc"], merged, cut(merged), column).statistic.value)
    return np.nan if np.isnan(areas).all() else float(np.nanmean(areas))


def compare_slices(
    by: Mapping[str, Mapping[Key, tuple[SliceEvidence, IntervalSettings]]], whole: ModelStatistics, families: int
) -> list[SliceTest]:
    """One-sided tests that each slice is worse than the others of its column.

    They are adjusted across all the slices, and share the level with the other `families` of tests.
    """
    everything = slice_evidence(whole)
    overlap = _overlap_of_labels(whole) if everything.measure == "recall" else 1.0
    found = [
        (column, key, *test)
        for column, slices in by.items()
        for key, test in zip(slices, _test_column(list(slices.values()), everything, overlap), strict=True)
    ]

    def values(column: str, key: Key) -> tuple[float, float]:
        others = {name: each.summary for name, (each, _) in by[column].items()}
        sides = [others.pop(key)], list(others.values())
        own, rest = (_measured(everything.measure, side, whole.spec.single_label) for side in sides)
        return own, rest

    def growth(own: Summary) -> float:
        """The same percentage error on larger values is no worse."""
        totals = whole.summary.moments
        if measure != "mae" or own.rows == whole.summary.rows or min(each.ends("truth")[0] for each in totals) < 0:
            return 1.0
        inside, overall = (np.sum([each.mean("truth") for each in side]) for side in (own.moments, totals))
        share = own.moments[0].total / totals[0].total
        return float(np.fmax(inside * (1 - share) / (overall - share * inside), 1))

    adjusted = np.minimum(benjamini_hochberg(np.array([p for *_, p in found])) * families, 1).tolist()
    measure = everything.measure
    spread = whole.summary.moments[0].variance("value") ** 0.5 if measure == "mean" else 0.0
    return [
        SliceTest(c, key, own.rows, measure, matched, expected, p, partial(values, c, key), spread, growth(own))
        for (c, key, matched, expected, _), p in zip(found, adjusted, strict=True)
        for own in [by[c][key][0].summary]
    ]


def _test_column(
    slices: Sequence[tuple[SliceEvidence, IntervalSettings]], whole: SliceEvidence, least_overlap: float
) -> list[tuple[float, float, float]]:
    from scipy.special import betainc, stdtr

    evidence = [each for each, _ in slices]
    which = np.repeat(np.arange(len(evidence)), [len(each.classes) for each in evidence])
    classes, values, sizes, variances = (
        np.concatenate([getattr(each, name) for each in evidence])
        for name in ("classes", "values", "sizes", "variances")
    )
    design_effect, df, overlap = np.array(
        [(s.design_effect, s.df, max(each.overlap, least_overlap)) for each, s in slices]
    ).T

    def others(amounts: Array) -> Array:
        rest: Array = np.bincount(classes, amounts)[classes] - amounts
        return rest if (amounts < 0).any() else np.maximum(rest, 0)  # values may be negative

    def by_slice(amounts: Array) -> Array:
        return np.bincount(which, np.where(comparable, amounts, 0), len(evidence))

    rest_sizes = others(sizes)
    comparable = np.bincount(classes)[classes] > 1
    rest = others(sizes * values) / rest_sizes
    if whole.measure != "mae":
        # A class with a row or two in each slice shows no variance in any of them. All its rows together show it, which
        # for recall gives the variance under shuffling the slices, as in Mantel and Haenszel's test.
        at, total = whole.classes.searchsorted(classes), sizes + rest_sizes
        shuffled = (whole.variances * whole.sizes)[at] / sizes * total / np.maximum(total - 1, total / 2)
        variances = shuffled if whole.measure == "recall" else np.maximum(variances, shuffled)
    rest_variances = others(sizes**2 * variances * design_effect[which]) / rest_sizes**2
    # A small slice's own variance can be 0 by luck, so it is at least what the other slices predict for its size.
    own = np.maximum(variances * design_effect[which], rest_variances * rest_sizes / sizes)
    # Recalls count equally, so that a shifted threshold, which trades one class's for another's, cancels out.
    shares = np.ones(len(sizes)) if evidence[0].measure == "recall" else 1 / (1 / sizes + 1 / rest_sizes)
    shares = shares / by_slice(shares)[which]
    value, expected = by_slice(shares * values), by_slice(shares * rest)
    variance = by_slice(shares**2 * (own + rest_variances)) * overlap
    if evidence[0].measure == "mae":
        p = stdtr(np.maximum(np.minimum(df, by_slice(sizes) - 1), 1), (expected - value) / np.sqrt(variance))
    elif whole.measure == "mean" and not right_or_wrong(whole.summary.moments[0]):
        p = stdtr(np.maximum(np.minimum(df, by_slice(sizes) - 1), 1), (value - expected) / np.sqrt(variance))
    else:
        # The binomial tail on the effective number of rows, since a normal one overstates a few errors' rarity.
        pooled = by_slice(shares * (sizes * values + rest_sizes * rest) / (sizes + rest_sizes))
        # The slice is part of the pooled rows, which takes its share off the variance about their value.
        about_pooled = by_slice(shares**2 * rest_variances * rest_sizes**2 / sizes / (sizes + rest_sizes))
        trials = np.minimum(pooled * (1 - pooled) / about_pooled, by_slice(sizes) * 8)
        tail = betainc(np.maximum(trials * (1 - value), 1e-9), trials * value + 1, 1 - pooled)
        p = np.fmax(stdtr(np.maximum(df, 1), (value - expected) / np.sqrt(variance)), tail)
    return list(zip(value.tolist(), expected.tolist(), np.where(by_slice(sizes) > 0, p, np.nan).tolist(), strict=True))
