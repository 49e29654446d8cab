"""Metrics of how each row ranks its own labels or documents."""

from collections.abc import Callable

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError
from calipers.metrics.areas import row_average_precision
from calipers.metrics.class_scores import read_label_scores, read_scored
from calipers.metrics.containers import refuse_rows
from calipers.metrics.numeric import ArrayLike, check_finite, check_shape, finite_extremes, read_numbers, read_weights
from calipers.metrics.options import InputTypeError, check_flag, check_whole, is_within
from calipers.metrics.targets import Target
from calipers.summaries.losses import row_counts
from calipers.summaries.row_ranking import ranked_gains, row_greatest, row_steps
from calipers.summaries.totals import mean_rows


def _mean(
    of_rows: Callable[[Array, Array], Array], truth: Target, scores: Array, sample_weight: ArrayLike | None
) -> float:
    check_finite(scores, "y_score")
    rows, width = scores.shape
    weight = read_weights(sample_weight, rows)
    return float(mean_rows(lambda block: of_rows(truth.dense(block), scores[block]), rows, weight, width))


def coverage_error(y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """How many labels, from the highest score down, it takes to cover a row's true ones. Ties count against it."""

    def depth(truth: Array, scores: Array) -> Array:
        lowest_true = -row_greatest(np.array([-np.inf, 0]).take(truth.view(np.uint8)) - scores)
        return row_counts(scores >= lowest_true[:, None])

    return _mean(depth, *read_label_scores(y_true, y_score), sample_weight)


def label_ranking_loss(y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """The share of a row's pairs of a true and a false label in which the true one is not ahead. 0 is best."""

    def misordered(truth: Array, scores: Array) -> Array:
        ranked = row_steps(truth, scores)
        return np.asarray(ranked.total(ranked.steps.fp) / np.maximum(ranked.positives * ranked.negatives, 1))

    return _mean(misordered, *read_label_scores(y_true, y_score), sample_weight)


def label_ranking_average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The mean over rows of the average precision of the row's labels. 1 is best; a row with no true label gets 1."""
    shape: tuple[int, ...] = np.shape(y_true[:1] if isinstance(y_true, list) else y_true)
    if shape[1:] == (1,):
        return _lone_label(y_true, y_score, sample_weight)

    def precision(truth: Array, scores: Array) -> Array:
        return np.nan_to_num(row_average_precision(row_steps(truth, scores)), copy=False, nan=1.0)

    return _mean(precision, *read_label_scores(y_true, y_score), sample_weight)


def _lone_label(y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None) -> float:
    """A single label is always ranked first, so only the checks remain."""
    truth, scores = read_scored(y_true, y_score)
    check_shape("y_score", np.shape(y_score), (truth.rows, 1))
    if len(truth.classes) > 2:
        raise InputError("`y_true` must hold a 0 or a 1 for each row and label.")
    check_finite(scores, "y_score")
    read_weights(sample_weight, len(scores))
    return 1.0


def _mean_gain(
    y_true: ArrayLike,
    y_score: ArrayLike,
    k: int | None,
    sample_weight: ArrayLike | None,
    ignore_ties: bool,
    normalised: bool,
) -> float:
    """The mean discounted cumulative gain, with logarithms to base 2."""
    check_flag("ignore_ties", ignore_ties)
    if k is not None:
        check_whole("k", k, 1)
    gains, scores = read_numbers(y_true, "y_true"), read_numbers(y_score, "y_score")
    if gains.ndim != 2:
        raise InputError("`y_true` must be a matrix with a column for each of two or more documents.")
    check_shape("y_score", scores.shape, gains.shape)
    check_finite(scores, "y_score")
    if finite_extremes(gains, "y_true")[0] < 0 and normalised:
        refuse_rows(gains < 0, "y_true", "below 0, which NDCG cannot use")
    rows, width = scores.shape
    places = np.arange(width, 0, -1)
    discount = (places <= (k or width)) / np.log2(places + 1)

    def gained(block: slice) -> Array:
        found: Array = np.vecdot(ranked_gains(gains[block], scores[block], not ignore_ties), discount)
        if normalised:
            ideal = gains[block].astype(np.float64, order="C")
            ideal.sort(axis=1)
            best = np.vecdot(ideal, discount)
            found /= best + (best == 0)
        return found

    return float(mean_rows(gained, rows, read_weights(sample_weight, rows), width))


def dcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    log_base: float = 2,
    sample_weight: ArrayLike | None = None,
    ignore_ties: bool = False,
) -> float:
    """Discounted cumulative gain: a row's relevances in order of score, each over log(1 + its place), to place `k`.

    Tied documents share their relevance, unless `ignore_ties` promises that there are none.
    """
    if not (is_within(log_base, 0, np.finfo(np.float64).max) and log_base > 0):
        raise InputTypeError(f"`log_base` must be a positive number, not {log_base}.")
    return _mean_gain(y_true, y_score, k, sample_weight, ignore_ties, normalised=False) * float(np.log2(log_base))


def ndcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    sample_weight: ArrayLike | None = None,
    ignore_ties: bool = False,
) -> float:
    """Each row's `dcg_score` as a share of its best possible one. 1 is best; a row with nothing relevant gets 0."""
    return _mean_gain(y_true, y_score, k, sample_weight, ignore_ties, normalised=True)
