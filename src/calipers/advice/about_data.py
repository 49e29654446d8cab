"""Findings about the rows themselves, which hold for any model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from calipers.advice.context import NOTE, WARNING, FindingContext, Found, finding, imbalanced
from calipers.blocks import Array
from calipers.errors import counted, listed
from calipers.results.digits import percent
from calipers.results.estimates import Severity

FEW_EXAMPLES, VERY_FEW_EXAMPLES = 30, 10
FEW_CLUSTERS = 30


@finding
def absent_class(context: FindingContext) -> Iterator[Found]:
    """A class has no examples, so nothing can be said about finding it. Ranking averages and balanced accuracy leave
    it out. The other macro averages count it as 0 if it is predicted or was listed among the classes."""
    if labels := context.labels(context.report.classes.counts["support"] == 0):
        averages = " Ranking averages leave those classes out." if len(context.stats.bins) > 1 else ""
        yield (
            WARNING if context.task.two_classes else NOTE,
            f"There are no examples of {listed(labels, 5, context.report.quoted)}.{averages} "
            "Check the labels, or test on rows that have "
            "some.",
            {"classes": labels[:100], "count": len(labels)},
        )


def _class_rows(context: FindingContext) -> tuple[Array, Array]:
    """Each class's rows, and Kish's effective number of them. A regression is one class."""
    if not context.task.classifies:
        return np.array([context.report.rows]), np.array([context.stats.summary.moments[0].effective_rows])
    rows, weight, square = context.stats.class_sizes
    return rows, np.minimum(weight * weight / np.maximum(square, 1e-300), rows)


def _severity(context: FindingContext, sizes: Array) -> Severity:
    """A warning where the classes with very little evidence are the ones that decide the metrics."""
    decisive = sizes.min() if context.task.two_classes else np.median(sizes)
    return WARNING if decisive < VERY_FEW_EXAMPLES else NOTE


@finding
def few_examples(context: FindingContext) -> Iterator[Found]:
    """A class, or a whole regression, has under 30 rows, or weights so unequal that its rows count as under 30; under
    10 makes it a warning. The intervals show the cost in precision, and are themselves approximate. More rows of that
    class help; more of the others hardly do."""
    rows, effective = _class_rows(context)
    sizes = effective.round()
    few = (rows > 0) & (sizes < FEW_EXAMPLES)
    if not few.any():
        return
    fewest = int(np.where(few, sizes, np.inf).argmin())
    own, least = int(rows[fewest]), int(sizes[fewest])
    weighed = f", which unequal weights make worth about {least}" if least < own else ""
    only = "only " * (own < FEW_EXAMPLES)
    evidence: dict[str, Any] = {"rows": own, "fewest": least}
    if not context.task.classifies:
        subject = f"There {'is' if own == 1 else 'are'} {only}{counted(own, 'row')}"
    else:
        labels, label = context.labels(few), context.report.quoted(context.report.classes.labels[fewest])
        evidence = {"classes": labels[:100], "count": len(labels), "fewest": least}
        subject = f"The class {label} has {only}{counted(own, 'example')}"
        if len(labels) > 1:
            kind = "effective examples" if (rows[few] >= FEW_EXAMPLES).any() else "examples"
            several = f"{len(labels):,} classes have under {FEW_EXAMPLES} {kind}"
            subject = f"{several}; the class {label} has {counted(own, 'example')}"
    yield _severity(context, sizes[rows > 0]), f"{subject}{weighed}. Read the intervals, not the values.", evidence


@finding
def few_clusters(context: FindingContext) -> Iterator[Found]:
    """There are under 30 clusters, in all or among one class's examples. Unequal clusters count as fewer equal ones, by
    Kish's formula. The evidence is in the number of clusters, not of rows, and with so few even the corrected intervals
    and tests are approximate."""
    clusters, effective = context.report.clusters, context.effective_clusters
    if clusters is None or effective is None:
        return
    rows, sizes = _class_rows(context)[0], effective.round()
    by_class = context.task.classifies and len(sizes) == len(rows)
    rows = rows if by_class else np.array([context.report.rows])
    # A class of a few rows, each in a cluster of its own, is only short of examples.
    few = (rows > 0) & (sizes < min(FEW_CLUSTERS, clusters)) & ((rows >= FEW_EXAMPLES) | (2 * sizes <= rows))
    if clusters >= FEW_CLUSTERS and not few.any():
        return
    fewest = int(np.where(few if few.any() else rows > 0, sizes, np.inf).argmin())
    evidence: dict[str, Any] = {"clusters": clusters, "effective_clusters": effective[fewest]}
    subject = f"The rows come from {'only ' * (clusters < FEW_CLUSTERS)}{counted(clusters, 'cluster')}"
    if few.any() and by_class:
        labels, label = context.labels(few), context.report.quoted(context.report.classes.labels[fewest])
        evidence |= {"classes": labels[:100], "count": len(labels)}
        subject += f", and the examples of {label} from the equivalent of {sizes[fewest]:.0f}"
    elif few.any():
        subject += f" of unequal size, which count as about {sizes[fewest]:.0f}"
    outcome = "there are no intervals" if clusters == 1 else "the intervals are rough"
    yield (
        WARNING if clusters < FEW_CLUSTERS else _severity(context, sizes[rows > 0]),
        f"{subject}, so {outcome}. More clusters help; more rows in each hardly do.",
        evidence,
    )


@finding
def rows_dropped(context: FindingContext) -> Iterator[Found]:
    """Rows were left out: for missing values on request, for a weight or count of 0, or because a file's row was
    empty. It is a warning when over 1% had missing values, since those are rarely a random sample."""
    left_out = context.report.left_out
    if total := sum(left_out.values()):
        missing = left_out.get("missing", 0)
        share = missing / (context.report.rows + missing)
        reasons = ", ".join(f"{number:,} {reason}" for reason, number in left_out.items())
        advice = " If the model fails on just such rows, these results flatter it." if "missing" in left_out else ""
        message = f"Left out {counted(total, 'row')} ({reasons}) and used {context.report.rows:,}.{advice}"
        yield WARNING if share > 0.01 else NOTE, message, {"rows": total, **left_out}


@finding
def imbalance(context: FindingContext) -> Iterator[Found]:
    """The commonest class has over three times the examples of the rarest. That is no fault, but accuracy then mostly
    measures the common class. Read each metric against its baseline, and look at the rare class's own."""
    if imbalanced(context.stats):
        support, labels = context.report.classes.counts["support"], context.report.classes.labels
        shares = support / support.sum()
        rarest, commonest = int(np.where(shares > 0, shares, 2).argmin()), int(shares.argmax())
        yield (
            NOTE,
            f"The class {context.report.quoted(labels[rarest])} is {percent(shares[rarest])} of the "
            f"{'weight' if context.report.weighted or context.report.prevalence else 'examples'} and "
            f"{context.report.quoted(labels[commonest])} is {percent(shares[commonest])}. "
            "Read each metric against its baseline.",
            {"rarest": labels[rarest], "rarest_share": shares[rarest], "commonest_share": shares[commonest]},
        )
