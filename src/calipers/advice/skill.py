"""Whether predictions follow the truth at all, whatever their threshold or scale."""

import math

import numpy as np

from calipers.inference.intervals import two_sided_p
from calipers.inference.model_statistics import ModelStatistics
from calipers.summaries.confusion import FN, FP, SQUARE, TN, TP, WEIGHT

#: The test is one of several that can show skill, and skewed values loosen it, so it is strict.
_LEVEL = 0.001


def clear_correlation(stats: ModelStatistics, clusters: float | None) -> float:
    """Pearson's correlation of truth and prediction, averaged over targets or labels; 0 if chance explains it.

    The t test takes the mean for one correlation, and each cluster for one row, both of which are cautious.
    """
    if not stats.spec.task.classifies:
        found = []
        for moments in stats.summary.moments:
            # These sums are under squared weights, which serve a test of independence as well as any.
            joint = moments.joint[moments.pairs.index(("error", "truth"))]
            errors, truths = (sums[2] - sums[1] ** 2 / sums[0] for sums in (joint[:, 0], joint[0]))
            shared = joint[1, 1] - joint[1, 0] * joint[0, 1] / joint[0, 0]
            preds = errors + truths + 2 * shared
            varies = truths > 0 and preds > 1e-9 * (errors + truths)
            found.append((shared + truths) / math.sqrt(preds) / math.sqrt(truths) if varies else 0.0)
        rows = float(moments.sums[0, 1, 0] ** 2 / moments.sums[0, 3, 0])
    elif stats.counts is not None and not stats.spec.single_label:
        weights = stats.counts.margins[WEIGHT]
        tp, fp, fn, tn = (weights[cell] / weights.sum(axis=0) for cell in (TP, FP, FN, TN))
        margins = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
        found = ((tp * tn - fp * fn)[margins > 0] / np.sqrt(margins[margins > 0])).tolist()
        sizes = weights.sum(axis=0) ** 2 / stats.counts.margins[SQUARE].sum(axis=0)
        rows = float(sizes[margins > 0].min(initial=stats.summary.rows))
    else:
        return 0.0
    mean, df = float(np.mean(found or [0.0])), min(rows, clusters or rows) - 2
    clear = df >= 3 and two_sided_p(mean * math.sqrt(df / max(1 - mean * mean, 1e-16)), df) < _LEVEL
    return mean if clear else 0.0
