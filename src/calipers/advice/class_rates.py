"""Calibration in the large of each class, which that of the predicted labels does not show."""

import math
from typing import NamedTuple

from calipers.advice.context import FindingContext
from calipers.analyses.slice_faults import probabilities, stated_total
from calipers.blocks import dot
from calipers.inference.intervals import IntervalSettings
from calipers.inputs.labels import Label

#: With more classes, one that is off says little about the model.
_MOST_CLASSES = 20
#: The least gap in log odds that matters: the intercept's for two classes, and twice that for the worst of several.
_MATERIAL = 0.2


class ClassRate(NamedTuple):
    label: Label
    stated: float  #: the mean of its probabilities
    observed: float  #: its share of the rows


def misjudged_class(context: FindingContext) -> ClassRate | None:
    """The class whose probabilities are furthest from its share, beyond doubt, where each class has a column."""
    stats, spec = context.stats, context.stats.spec
    if spec.one_score or not (spec.probabilistic and 1 < len(stats.bins) <= _MOST_CLASSES):
        return None
    if math.isnan(context.report["ece"].low):  # what withholds that interval leaves no test here either
        return None
    kind, several = "log" if spec.kind == "logits" else "proba", len(stats.bins) > 2
    found = []
    for at, bins in enumerate(stats.bins):
        total, observed = float(bins.pooled_weight.sum()), float(bins.weight[1].sum())
        chances = probabilities(bins.middle, kind)
        expected = dot(bins.pooled_weight, chances)
        if not (0 < observed < total and 0 < expected < total):
            continue
        if abs(math.log(expected / observed * (total - observed) / (total - expected))) <= _MATERIAL * (1 + several):
            continue
        # A score test with Bonferroni's correction, at the greater of the stated and the sandwich variance.
        seen = dot(bins.square[0], chances**2) + dot(bins.square[1], (1 - chances) ** 2)
        variance = max(seen, dot(bins.pooled_square, chances * (1 - chances))) * _design_effect(context)
        critical = IntervalSettings(1 - 0.01 / (len(stats.bins) if several else 1)).quantile()
        expected = stated_total(stats.summary.rankings[at], kind)
        if abs(expected - observed) > critical * math.sqrt(variance):
            found.append(ClassRate(spec.classes[at], expected / total, observed / total))
    if not several:
        return min(found, key=lambda rate: rate.observed, default=None)
    return max(found, key=lambda rate: abs(math.log(rate.stated / rate.observed)), default=None)


def _design_effect(context: FindingContext) -> float:
    """The most that clusters can do: each counts as one row."""
    report, effective = context.report, context.effective_clusters
    if effective is None or not report.clusters:
        return 1.0
    return max(report.rows / report.clusters, float((context.stats.class_sizes[0] / effective.clip(1)).max()))
