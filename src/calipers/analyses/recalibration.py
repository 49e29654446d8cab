"""Fitting a map from scores to probabilities, and judging each row by a map that was fitted without it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from calipers.blocks import Array, dot, fill, map_blocks
from calipers.errors import InputError, quoted
from calipers.inference.thresholds import FOLDS
from calipers.inputs.rows import Rows
from calipers.results.maps import Curve, Isotonic, Logistic, ScoreMap, Temperature, class_logits, finite, log_odds
from calipers.sorting import put_back, run_starts, sort_numbers, take
from calipers.summaries.isotonic import pooled_starts
from calipers.summaries.losses import EPSILON, log_softmax, of_truth

METHODS = ("logistic", "temperature", "isotonic")
#: A temperature stays within this factor of 1. It gets there only if the scores are all right, or worse than a guess.
_TEMPERATURE_RANGE = 100.0
_TRIAL_ROWS = 20_000


def fitted(blank: ScoreMap, rows: Rows) -> ScoreMap:
    """The map, with curves that are fitted to these rows."""
    assert rows.score is not None
    scores, kind = rows.score.astype(np.float64, copy=False), blank.kind
    counts = np.ones(len(rows)) if rows.count is None else rows.count
    # On this scale a unit of weight is a typical row's, which is what a pseudo-row needs.
    weights = counts.astype(np.float64, copy=False)
    if rows.weight is not None:
        weights = counts * (rows.weight * dot(weights, rows.weight) / dot(counts * rows.weight, rows.weight))
    if blank.positive is not None:
        return replace(blank, curves=[_curve(blank.method, kind, scores, rows.truth, weights)])
    if blank.task == "multilabel":
        truths = rows.truth.T
    elif blank.method == "temperature":
        return replace(blank, curves=[_temperature(kind, scores, rows.truth, weights)])
    else:
        truths = rows.truth == np.arange(scores.shape[1])[:, None]
        if kind == "logits":
            scores, kind = np.exp(log_softmax(scores)), "proba"
    curves = [_curve(blank.method, kind, own, truth, weights) for own, truth in zip(scores.T, truths, strict=True)]
    return replace(blank, curves=curves)


def _curve(method: str, kind: str, scores: Array, truth: Array, weights: Array) -> Curve:
    if method == "isotonic":
        return _isotonic(finite(scores), truth, weights)
    floor = _floor(np.minimum(scores, 1 - scores)) if kind == "proba" else EPSILON
    x, targets = (
        fill(np.empty(len(scores)), lambda block: log_odds(scores[block], kind, floor)),
        truth.astype(np.float64),
    )
    low, high = x.compress(~truth), x.compress(truth)
    separated = not (len(low) and len(high)) or low.max() <= high.min() or high.max() <= low.min()
    if method == "temperature":
        return Logistic(
            0.0, 1 / _temperature("logits", np.column_stack([0 * x, x]), truth * 1, weights).temperature, floor
        )
    if separated:  # the likelihood has no maximum, so Platt's (1999) targets stand in for 0 and 1
        positives, negatives = weights[truth].sum(), weights[~truth].sum()
        targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    return Logistic(*_line(x, targets, weights), floor)


def _floor(distances: Array) -> float:
    """A probability of 0 was rounded, or is a share of few votes. It counts as half of the least other one."""
    if distances.min() > 0:
        return EPSILON
    return float(np.clip(distances[distances > 0].min(initial=1) / 2, EPSILON, 0.01))


def _line(x: Array, targets: Array, weights: Array) -> tuple[float, float]:
    """The intercept and slope of a weighted logistic regression (Cox 1958)."""
    centre, scale = float(np.median(x)), float(np.ptp(x)) or 1.0
    x, shares = (x - centre) / scale, weights / weights.sum()

    def derivatives(line: Array, block: slice) -> Array:
        own, share, target = x[block], shares[block], targets[block]
        logits = line[0] + line[1] * own
        odds = np.exp(-np.abs(logits))  # of the less likely outcome, so nothing overflows
        likelier = 1 / (1 + odds)
        loss = dot(share, np.log1p(odds) + np.maximum(logits, 0) - target * logits)
        misses, spreads = share * (np.where(logits < 0, odds, 1) * likelier - target), share * odds * likelier**2
        across = dot(spreads, own)
        return np.array([loss, misses.sum(), dot(misses, own), spreads.sum(), across, across, dot(spreads * own, own)])

    mean = dot(shares, targets)
    starts = [np.array([np.log(mean / (1 - mean)), 0.0])]
    if (step := len(x) // _TRIAL_ROWS) >= 8:  # a sample's line saves half of the steps over all the rows
        some, outcomes = x[::step].copy(), (targets[::step] + mean / _TRIAL_ROWS) / (1 + 1 / _TRIAL_ROWS)
        starts.append(np.array(_line(some, outcomes, weights[::step].copy())))
    intercept, slope = _minimum(derivatives, len(x), starts).tolist()
    return intercept - slope * centre / scale, slope / scale


def _temperature(kind: str, scores: Array, truth: Array, weights: Array) -> Temperature:
    """Guo et al. (2017). The log loss is convex in 1 / temperature."""
    floor = _floor(scores) if kind == "proba" else EPSILON
    # Classes x rows, since NumPy sums slowly along a short last axis; and with 0 as each row's greatest.
    behind, own, shares = np.empty(scores.shape[::-1]), np.empty(len(truth)), weights / weights.sum()

    def prepare(block: slice) -> None:
        logits = np.ascontiguousarray(class_logits(scores[block], kind, floor).T)
        behind[:, block] = logits = logits - logits.max(axis=0)
        own[block] = of_truth(truth[block], logits.T)

    def derivatives(inverse: Array, block: slice) -> Array:
        logits, share = behind[:, block], shares[block]
        odds = np.exp(logits * inverse[0])
        total = odds.sum(axis=0)
        odds *= logits
        mean = odds.sum(axis=0) / total
        spread = np.einsum("kr,kr->r", odds, logits) / total - mean**2
        loss = np.log(total) - inverse[0] * own[block]
        return np.array([dot(share, loss), dot(share, mean - own[block]), dot(share, spread)])

    map_blocks(prepare, *scores.shape)
    if not own.any():  # with no mistake, ever colder is better, and nothing says where to stop
        return Temperature(1.0, floor)
    # Raw scores may have any scale, so the range is about theirs.
    unit = 1.0 if kind != "score" else 1 / (float(class_logits(scores, kind, floor).std()) or 1.0)
    bounds = unit / _TEMPERATURE_RANGE, unit * _TEMPERATURE_RANGE
    return Temperature(1 / float(_minimum(derivatives, len(own), [np.array([unit])], bounds, len(behind))[0]), floor)


def _minimum(
    of_block: Callable[[Array, slice], Array],
    rows: int,
    starts: Sequence[Array],
    bounds: tuple[float, float] = (-np.inf, np.inf),
    width: int = 1,
) -> Array:
    """Of a convex sum over the rows, by Newton's method with step halving, from the best of `starts`.

    `of_block` gives a block's part of the sum, of its gradient and of its curvature, end to end.
    """

    def derivatives(at: Array) -> tuple[float, Array, Array]:
        sums = np.sum(map_blocks(partial(of_block, at), rows, width), axis=0)
        return sums[0], sums[1 : 1 + len(at)], sums[1 + len(at) :].reshape(len(at), -1)

    at, (loss, gradient, curvature) = min(((at, derivatives(at)) for at in starts), key=lambda tried: tried[1][0])
    for _ in range(200):
        scale = np.sqrt(np.diag(curvature)).clip(1e-150)
        step = (at - np.linalg.pinv(curvature / np.outer(scale, scale)) @ (gradient / scale) / scale).clip(*bounds) - at
        if not -gradient @ step > 1e-14:
            return at + step  # type: ignore[no-any-return]
        while not (trial := derivatives(at + step))[0] <= loss + 1e-15:
            step /= 2
        at, (loss, gradient, curvature) = at + step, trial
    return at


def _isotonic(scores: Array, truth: Array, weights: Array) -> Isotonic:
    """Isotonic regression (Zadrozny and Elkan 2002): flat within each block, and straight from one to the next.

    Half a positive is added at the lowest score and half a negative at the highest, so that nothing is certain.
    """
    if (scores[1:] < scores[:-1]).any():
        scores, order = sort_numbers(scores)
        truth, weights = take(truth, order), take(weights, order)
    distinct, positives, totals = scores, weights * truth, weights.astype(np.float64)
    if (scores[1:] == scores[:-1]).any():
        firsts = run_starts(scores)
        distinct = scores[firsts]
        positives, totals = np.add.reduceat(positives, firsts), np.add.reduceat(totals, firsts)
    positives[0] += 0.5
    totals[0] += 0.5
    totals[-1] += 0.5
    starts = pooled_starts(positives, totals)
    hits, sizes = np.add.reduceat(positives, starts), np.add.reduceat(totals, starts)
    ends = np.union1d(starts, np.append(starts[1:], len(distinct)) - 1)
    return Isotonic(distinct[ends].tolist(), (hits / sizes)[starts.searchsorted(ends, "right") - 1].tolist())


def folds_of(rows: Rows, clusters: Array | None) -> tuple[Array, Array, Array | None]:
    """The rows to judge, the fold of each, and their counts, which are shared out as the rows they stand for would be.

    Clusters stay whole. Other rows are dealt evenly within each class, in a way that their order does not change.
    """
    generator, index = np.random.default_rng(0), np.arange(len(rows))
    if clusters is not None:
        distinct, number = np.unique(clusters, return_inverse=True)
        if len(distinct) < 2:
            raise InputError("All the rows are in one cluster, so none can be held out. Pass rows of several clusters.")
        return index, number % FOLDS, rows.count
    assert rows.score is not None
    order = _by_contents(rows)
    if rows.count is not None:
        counts = generator.multinomial(rows.count[order], [1 / FOLDS] * FOLDS)
        at, fold = counts.nonzero()
        return order[at], fold, counts[at, fold]
    generator.shuffle(order)
    if rows.truth.ndim == 1:
        order = order[rows.truth[order].argsort(kind="stable")]
    return index, put_back(np.resize(np.arange(FOLDS, dtype=np.uint8), len(rows)), order), None


def _by_contents(rows: Rows) -> Array:
    """The rows' order by truth, then score, weight and count. Only rows that tie in one score need the slow sort."""

    def columns(*keys: Array | None) -> list[Array]:
        return [column for key in keys if key is not None for column in key.reshape(len(rows), -1).T[:8]]

    keys = columns(rows.count, rows.weight, rows.score)
    ordered, order = sort_numbers(keys[-1])
    same = ordered[1:] == ordered[:-1]
    tied = np.append(same, False) | np.append(False, same)
    at = np.sort(order[tied])
    order[tied] = at[np.lexsort([key[at] for key in keys])]
    return order[np.lexsort([key[order] for key in columns(rows.truth)])]


def cross_fitted(blank: ScoreMap, rows: Rows, folds: Array) -> Array:
    assert rows.score is not None
    held_out, places = np.empty(rows.score.shape), None
    if blank.method == "isotonic" and rows.score.ndim == 1:  # one sort then serves every fold
        places = sort_numbers(rows.score)[1]
        rows, folds = rows[places], take(folds, places)
    assert rows.score is not None
    for fold in np.bincount(folds).nonzero()[0]:
        inside, others = (folds == fold).nonzero()[0], (folds != fold).nonzero()[0]
        if not len(others):
            raise InputError("There are too few rows to hold some out. Recalibrate on more.")
        held_out[inside] = fitted(blank, rows[others]).apply(take(rows.score, inside).astype(np.float64, copy=False))
    return held_out if places is None else put_back(held_out, places)


def at_prevalence(rows: Rows, prevalence: float | None) -> Rows:
    """With weights that give the positives this share."""
    if prevalence is None:
        return rows
    share = np.average(rows.truth, weights=rows.mass)
    factors = np.where(rows.truth, prevalence / share, (1 - prevalence) / (1 - share))
    return replace(rows, weight=factors if rows.weight is None else factors * rows.weight)


def require_outcomes(blank: ScoreMap, rows: Rows) -> None:
    if rows.truth.ndim == 1 and (rows.truth == rows.truth[0]).all():
        label = quoted(blank.classes[int(rows.truth[0])])
        raise InputError(f"Every row's truth is {label}, so no map can be fitted. Pass rows of both classes.")
