"""Testing each slice against the rest, in a way that another class balance does not move.

Classifiers are compared class by class: on ROC AUC where there are scores, else on recall. Neither depends on how
common the class is. Regression is compared on the mean absolute error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calipers.blocks import Array
from calipers.inference.analysis import Analysis
from calipers.inference.differences import benjamini_hochberg
from calipers.inference.intervals import Precision
from calipers.summaries.confusion import FN, SQUARE, TP, WEIGHT
from calipers.summaries.slicing import Key


@dataclass(frozen=True)
class SliceTest:
    column: str
    key: Key
    rows: int
    measure: str
    value: float
    rest: float  #: the other slices' value, with this slice's mix of classes
    p_adjusted: float

    @property
    def material(self) -> bool:
        """Whether the gap is large enough to act on, however sure it is."""
        if self.measure == "mae":
            return self.value >= 1.2 * self.rest
        gap = self.rest - self.value
        return gap >= 0.03 or (gap >= 0.01 and gap >= (1 - self.rest) / 2)


@dataclass(frozen=True)
class SliceEvidence:
    """What one slice shows: for each class that it can judge, a value, its effective rows and its variance."""

    measure: str
    rows: int
    classes: Array
    values: Array
    sizes: Array
    variances: Array
    overlap: float  #: how much more the classes' average varies than if they were independent


def slice_evidence(analysis: Analysis) -> SliceEvidence:
    rows, statistics = analysis.summary.rows, analysis.statistics
    if analysis.spec.task == "regression":
        mae, one = statistics["mae"], np.ones(1)
        size = analysis.summary.moments[0].effective_rows
        return SliceEvidence("mae", rows, np.zeros(1, np.intp), one * mae.value, one * size, one * mae.variance, 1.0)
    if analysis.cells:
        areas = analysis.columns.get("roc_auc", [statistics["roc_auc"]])
        values, variances = np.array([(area.value, area.variance) for area in areas]).T
        sizes = np.array([1 / (cells.square.sum(axis=1) / cells.above[:, 0] ** 2).sum() for cells in analysis.cells])
        measure, together = "roc_auc", statistics["roc_auc"].variance
    else:
        assert analysis.counts is not None
        margins = analysis.counts.margins
        support = margins[WEIGHT, TP] + margins[WEIGHT, FN]
        values, sizes = margins[WEIGHT, TP] / support, support**2 / (margins[SQUARE, TP] + margins[SQUARE, FN])
        if not analysis.spec.single_label:  # a label's absence is a class of its own
            rest = margins[WEIGHT].sum(axis=0) - support
            values = np.append(values, margins[WEIGHT, 3] / rest)
            sizes = np.append(sizes, rest**2 / (margins[SQUARE, 1] + margins[SQUARE, 3]))
        measure, variances, together = "recall", values * (1 - values) / sizes, 0.0
    known = (values == values).nonzero()[0]
    apart = variances[known].sum() / max(len(known), 1) ** 2
    overlap = max(together / apart, 1.0) if apart else 1.0
    return SliceEvidence(measure, rows, known, values[known], sizes[known], variances[known], overlap)


def widening_metric(evidence: SliceEvidence, task: str) -> str:
    """The metric whose inflation by clusters applies to a slice's test."""
    return (
        evidence.measure
        if evidence.measure != "recall"
        else "hamming_loss"
        if task == "multilabel"
        else "balanced_accuracy"
    )


def compare_slices(by: Mapping[str, Mapping[Key, tuple[SliceEvidence, Precision]]]) -> list[SliceTest]:
    """One-sided tests that each slice is worse than the others of its column, adjusted across all of them."""
    found = [
        (column, key, slices[key][0], *test)
        for column, slices in by.items()
        for key, test in zip(slices, _test_column(list(slices.values())), strict=True)
    ]
    adjusted = benjamini_hochberg(np.array([p for *_, p in found])).tolist()
    return [
        SliceTest(column, key, seen.rows, seen.measure, value, rest, p)
        for (column, key, seen, value, rest, _), p in zip(found, adjusted, strict=True)
    ]


def _test_column(slices: Sequence[tuple[SliceEvidence, Precision]]) -> list[tuple[float, float, float]]:
    from scipy.special import betainc, stdtr

    evidence = [seen for seen, _ in slices]
    which = np.repeat(np.arange(len(evidence)), [len(seen.classes) for seen in evidence])
    classes, values, sizes, variances = (
        np.concatenate([getattr(seen, name) for seen in evidence])
        for name in ("classes", "values", "sizes", "variances")
    )
    inflation, df, overlap = np.array([(p.inflation, p.df, seen.overlap) for seen, p in slices]).T

    def others(amounts: Array) -> Array:
        return np.maximum(np.bincount(classes, amounts)[classes] - amounts, 0)  # type: ignore[no-any-return]

    def by_slice(amounts: Array) -> Array:
        return np.bincount(which, np.where(comparable, amounts, 0), len(evidence))

    rest_sizes = others(sizes)
    comparable = np.bincount(classes)[classes] > 1
    rest = others(sizes * values) / rest_sizes
    rest_variances = others(sizes**2 * variances * inflation[which]) / rest_sizes**2
    # A small slice's own variance can be 0 by luck, so it is at least what the other slices predict for its size.
    own = np.maximum(variances * inflation[which], rest_variances * rest_sizes / sizes)
    # Recalls count equally, so that a shifted threshold, which trades one class's for another's, cancels out.
    shares = np.ones(len(sizes)) if evidence[0].measure == "recall" else 1 / (1 / sizes + 1 / rest_sizes)
    shares = shares / by_slice(shares)[which]
    value, expected = by_slice(shares * values), by_slice(shares * rest)
    variance = by_slice(shares**2 * (own + rest_variances)) * overlap
    if evidence[0].measure == "mae":
        p = stdtr(np.maximum(np.minimum(df, by_slice(sizes) - 1), 1), (expected - value) / np.sqrt(variance))
    else:
        # The binomial tail on the effective number of rows, since a normal one overstates a few errors' rarity.
        pooled = by_slice(shares * (sizes * values + rest_sizes * rest) / (sizes + rest_sizes))
        trials = np.minimum(
            pooled * (1 - pooled) / by_slice(shares**2 * rest_variances * rest_sizes / sizes), by_slice(sizes) * 8
        )
        tail = betainc(np.maximum(trials * (1 - value), 1e-9), trials * value + 1, 1 - pooled)
        p = np.fmax(stdtr(np.maximum(df, 1), (value - expected) / np.sqrt(variance)), tail)
    return list(zip(value.tolist(), expected.tolist(), np.where(by_slice(sizes) > 0, p, np.nan).tolist(), strict=True))
