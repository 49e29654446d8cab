"""Metrics of how well scores put positives above negatives. With several classes, each is ranked against the rest."""

from functools import lru_cache
from math import sqrt
from typing import Annotated

import numpy as np

from calipers.blocks import Array, dot, summed
from calipers.formulas.kinds import ranking_metric
from calipers.formulas.parameters import Domain
from calipers.formulas.ranked import Area, Maximum, Ranked, centred_by_class, lacking_a_class, roc_slope
from calipers.formulas.registry import CLASSIFICATION
from calipers.formulas.variants import area_before, standardised_area
from calipers.summaries.ranking.bins import ScoreBins
from calipers.summaries.ranking.cutoff import NEGATIVES, Cutoff
from calipers.summaries.ranking.scores import Ranking, Steps

MaxFpr = Annotated[float, Domain("above 0 and at most 1", lambda rate: 0 < rate <= 1, example=0.1)]


@ranking_metric(
    usual=True,
    best=1,
    range=(0, 1),
    formula="P(a positive outscores a negative), ties counting half; the macro average of each class against the rest",
    title="ROC AUC",
    tasks=CLASSIFICATION,
    aliases=("auc", "auroc"),
)
def roc_auc(r: Ranking) -> Ranked:
    """The chance that a random positive is scored above a random negative, where 0.5 is guessing. Judge by it when
    the order matters and no threshold is fixed yet. With rare positives it can be high while most alarms are false."""
    pairs = r.positives * r.negatives
    if not pairs:
        return lacking_a_class(r)
    lost, tied = map(sum, zip(*r.map_steps(lambda s: (dot(s.pos, s.fp), dot(s.pos, s.tied) / 2)), strict=True))
    value = min(max((pairs - lost + tied) / pairs, 0.0), 1.0)
    method = "DeLong on the logit scale, within Wilson's bound"
    return Ranked(value, 0.5, _placements, tied / pairs if r.dropped_bits else 0.0, method=method)


@lru_cache(maxsize=1)  # the weighted average asks for the same bins next
def _placements(bins: ScoreBins) -> Array:
    """Centred placement values, scaled so that their squares sum to the variance of DeLong et al. (1988)."""
    influence, beyond = np.empty(bins.weight.shape), bins.above - bins.weight * 0.5
    totals = bins.above[:, 0].tolist()
    for label, rows in enumerate(bins.class_rows.tolist()):
        other, own = beyond[1 - label], totals[label]
        scale = (1 - 2 * label) * sqrt(rows / max(rows - 1, 1))
        np.multiply(other - dot(other, bins.weight[label]) / own, scale / own / totals[1 - label], out=influence[label])
    return influence


@ranking_metric(
    usual=True,
    best=1,
    range=(0, 1),
    formula="each class's ROC AUC against the rest, averaged by class size",
    title="ROC AUC, weighted",
    phrase="weighted ROC AUC",
    tasks=("multiclass",),
)
def roc_auc_weighted(r: Ranking) -> Ranked:
    """ROC AUC averaged over the classes, each counting by its examples. Use it when common classes should count
    more."""
    area = roc_auc(r)
    area.by_support = True
    return area


@ranking_metric(
    best=1,
    range=(0, 1),
    formula="(1 + (A - m^2 / 2) / (m - m^2 / 2)) / 2, where A is the area under the ROC curve up to fpr m = max_fpr",
    title="Partial AUC",
)
def partial_auc(r: Ranking, max_fpr: MaxFpr) -> Ranked:
    """The area under the ROC curve up to a false positive rate, rescaled so that 0.5 is guessing and 1 is perfect.
    Judge by it when only thresholds with few false alarms could be used."""
    pairs, most_fp = r.positives * r.negatives, max_fpr * r.negatives
    if max_fpr == 1 or not pairs:
        return roc_auc(r)
    least = float(standardised_area(0.0, max_fpr))
    scale = (1 - least) / max_fpr
    area = float(sum(r.map_steps(lambda s: area_before(s, most_fp).sum())))

    def doubt(s: Steps) -> float:
        """A tie's positives could all come before its negatives, which moves the area more than all after them."""
        return dot(s.pos, np.maximum(most_fp - (s.fp - s.tied), 0)) - float(area_before(s, most_fp).sum())

    def influence(bins: ScoreBins) -> Array:
        # Placement values, cut off at max_fpr (Dodd and Pepe 2003). A negative left of it pushes the curve right, so
        # that the area loses the height at max_fpr and gains the height at the negative's own place.
        (fp, tp), (tied, pos) = bins.above, bins.weight
        inside = np.divide(most_fp - (fp - tied), tied, out=1.0 * (fp <= most_fp), where=tied > 0).clip(0, 1)
        height = Cutoff.filling(r, NEGATIVES, most_fp).flagged[1]
        of_negatives = inside * (tp - pos + pos * inside / 2 - height) / r.positives
        of_positives = area_before(Steps(np.ones(len(fp)), tied, tp, fp, bins.starts), most_fp) / r.negatives
        return scale * centred_by_class(np.array([of_negatives, of_positives]), bins)

    def bias(bins: ScoreBins) -> float:
        """The second-order term of the area's mean, from the noise in where the cutoff falls."""
        return scale * roc_slope(bins, 0, max_fpr) * max_fpr * (1 - max_fpr) / (2 * float(bins.effective_rows[0]))

    bound = scale * max(sum(r.map_steps(doubt)), 0) / pairs if r.dropped_bits else 0.0
    value, form = min(standardised_area(area / pairs, max_fpr), 1.0), Area(False, bias, max_fpr, least)
    return Ranked(
        value, 0.5, influence, bound, None, "placement values on the logit scale, within Wilson's bound", form
    )


@ranking_metric(
    usual=True,
    best=1,
    range=(0, 1),
    formula="sum over thresholds of (gain in recall) x precision, not interpolated; the macro average over classes",
    tasks=CLASSIFICATION,
    aliases=("ap", "pr_auc"),
)
def average_precision(r: Ranking) -> Ranked:
    """The precision at which the average positive is found, going down the scores. Judge by it when positives are
    rare and false alarms cost effort. Guessing scores the share of positives, so read it against its baseline."""
    if not r.positives:
        return lacking_a_class(r)
    value = min(sum(r.map_steps(lambda s: dot(s.pos, s.tp / (s.tp + s.fp)))) / r.positives, 1.0)
    bound = sum(r.map_steps(_precision_doubt)) / r.positives if r.dropped_bits else 0.0
    share = r.positives / (r.positives + r.negatives)
    method = "influence values on the logit scale, within Wilson's bound"
    form = Area(over_positives=True, bias=_precision_bias)
    return Ranked(value, share, _precision_influence, bound, method=method, form=form, baseline_slope=1.0)


def _precision_doubt(s: Steps) -> float:
    """Whatever the order within a step, a positive's precision lies between the step's worst and best."""
    before, here = s.tp - s.pos, s.tp / (s.tp + s.fp)
    worst = np.divide(before, before + s.fp, out=np.ones_like(before), where=before + s.fp > 0)
    return dot(s.pos, np.maximum(s.tp / (s.tp + s.fp - s.tied) - here, here - worst))


def _precision_bias(bins: ScoreBins) -> float:
    """Each positive counts itself in its own precision; and with unequal weights, a precision is a biased ratio."""
    fp, tp = bins.above[0], bins.above[1]
    flagged = tp + fp
    squared = flagged * flagged
    bias = dot(bins.square[1], fp / squared)
    if bins.square is not bins.weight:
        fp_squares, tp_squares = bins.square[:, ::-1].cumsum(axis=1)[:, ::-1]
        bias += dot(bins.weight[1], (fp_squares * tp - tp_squares * fp) / (squared * flagged))
    return bias / float(tp[0])


def _precision_influence(bins: ScoreBins) -> Array:
    fp, tp, positives = bins.above[0], bins.above[1], bins.weight[1]
    flagged = tp + fp
    precision = tp / flagged
    found = positives * precision
    # Among the highest scores one heavy negative matters more than a derivative shows, so its full removal is used.
    others = np.maximum(fp - bins.typical_weight[0], 0.0)
    # A row changes the precision of every positive at or below its score.
    influence = np.empty(bins.weight.shape)
    np.divide(found, -np.maximum(tp + others, 1e-300), out=influence[0])
    np.divide(positives - found, flagged, out=influence[1])
    np.add.accumulate(influence, 1, out=influence)
    influence[1] += precision - summed(found) / tp[0]
    influence -= dot(influence.ravel(), bins.weight.ravel()) / flagged[0]
    influence /= tp[0]
    return influence


@ranking_metric(
    usual=True,
    best=1,
    range=(0, 1),
    formula="the greatest |recall - false positive rate|",
    title="Kolmogorov-Smirnov",
    phrase="Kolmogorov-Smirnov",
)
def ks(r: Ranking) -> Ranked:
    """The widest gap between the two classes' score distributions. It is customary in credit scoring, and equals
    Youden's J at the best threshold."""
    positives, negatives = r.positives, r.negatives
    if not positives * negatives:
        return lacking_a_class(r)

    def widest(s: Steps) -> tuple[float, float]:
        after, rise, run = s.tp / positives - s.fp / negatives, s.pos / positives, s.tied / negatives
        gap = _greatest(after, rise - run - after)
        return gap, _greatest(after + run, rise - after) if r.dropped_bits else gap

    value, most = map(max, zip(*r.map_steps(widest), strict=True))
    return Ranked(min(value, 1.0), 0.0, _gap_influence, most - value, method="delta method, less bias", form=Maximum())


def _greatest(first: Array, second: Array) -> float:
    """Of 0 and two arrays of one length."""
    return max(0.0, float(first[first.argmax()]), float(second[second.argmax()])) if len(first) else 0.0


def _gap_influence(bins: ScoreBins) -> Array:
    above = bins.above
    gaps = above[1] / above[1, 0] - above[0] / above[0, 0]
    widest = np.rint(np.abs(gaps) * 1e12).argmax()  # rounding in summed weights must not choose between equal gaps
    influence, sign = np.empty(above.shape), float(np.sign(gaps[widest]))
    for label, (total, flagged) in enumerate(zip(above[:, 0].tolist(), above[:, widest].tolist(), strict=True)):
        step = (2 * label - 1) * sign / total
        influence[label, :widest], influence[label, widest:] = -flagged / total * step, (1 - flagged / total) * step
    return influence
