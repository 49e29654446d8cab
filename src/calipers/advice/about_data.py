"""Findings about the rows themselves, which hold for any model."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from calipers.advice.about_skill import named
from calipers.advice.case import NOTE, WARNING, Case, Found, finding, imbalanced
from calipers.errors import counted, listed, quoted
from calipers.results.digits import percent
from calipers.summaries.confusion import FN, ROWS, TP

FEW_EXAMPLES, VERY_FEW_EXAMPLES = 30, 10
FEW_CLUSTERS = 30


@finding
def absent_class(case: Case) -> Iterator[Found]:
    """A class has no examples, so nothing can be said about finding it. Ranking averages and balanced accuracy leave
    it out. The other macro averages count it as 0 if it is predicted or was listed among the classes."""
    if labels := case.labels(case.report.classes.counts["support"] == 0):
        averages = " Ranking averages leave those classes out." if case.analysis.sample else ""
        yield (
            WARNING if case.report.task == "binary" else NOTE,
            f"There are no examples of {listed(labels, 5)}.{averages} Check the labels, or test on rows that have "
            "some.",
            {"classes": labels[:100], "count": len(labels)},
        )


@finding
def label_spelling(case: Case) -> Iterator[Found]:
    """Some labels differ only in letter case, spaces or leading and trailing zeros. They are kept as different
    classes. If they are one class, spell them alike."""
    labels = case.report.classes.labels
    if not any(isinstance(label, str) for label in labels):
        return
    alike = defaultdict(list)
    for label in labels:
        text = " ".join(str(label).casefold().split())
        alike[float(text) if re.fullmatch(r"\d{1,15}(\.\d+)?", text) else text].append(label)
    if groups := [group for group in alike.values() if len(group) > 1]:
        yield (
            WARNING,
            f"The labels {listed(groups[0])} look alike but are counted as different classes"
            f"{f', as are {len(groups) - 1:,} more such sets' * (len(groups) > 1)}. If they are one, spell them alike.",
            {"labels": groups[:100]},
        )


@finding
def few_examples(case: Case) -> Iterator[Found]:
    """A class, or a whole regression, has under 30 rows; under 10 makes it a warning. The intervals show the cost in
    precision, and are themselves approximate. More rows of that class help; more of the others hardly do."""
    report, analysis = case.report, case.analysis
    if report.task == "regression":
        if report.rows < FEW_EXAMPLES:
            message = (
                f"There {'is' if report.rows == 1 else 'are'} only {counted(report.rows, 'row')}. "
                "Read the intervals, not the values."
            )
            yield WARNING if report.rows < VERY_FEW_EXAMPLES else NOTE, message, {"rows": report.rows}
        return
    if analysis.counts is not None:
        rows = analysis.counts.margins[ROWS, TP] + analysis.counts.margins[ROWS, FN]
    else:
        totals = np.array([cells.rows.sum(axis=1) for cells in analysis.cells])
        rows = totals[0] if analysis.spec.one_score else totals[:, 1]
    few = (rows > 0) & (rows < FEW_EXAMPLES)
    if labels := case.labels(few):
        least = rows[few].min()
        subject = (
            f"{quoted(labels[0])} has only"
            if len(labels) == 1
            else f"{len(labels):,} classes have under {FEW_EXAMPLES} examples; {quoted(labels[rows[few].argmin()])} has"
        )
        decisive = report.task == "binary" or np.median(rows[rows > 0]) < VERY_FEW_EXAMPLES
        yield (
            WARNING if least < VERY_FEW_EXAMPLES and decisive else NOTE,
            f"{'The class ' * (len(labels) == 1)}{subject} {counted(least, 'example')}. "
            "Read the intervals, not the values.",
            {"classes": labels[:100], "count": len(labels), "fewest": int(least)},
        )


@finding
def few_clusters(case: Case) -> Iterator[Found]:
    """There are under 30 clusters. The evidence is in the number of clusters, not of rows, and with so few even the
    corrected intervals and tests are approximate."""
    clusters = case.report.clusters
    if clusters is not None and clusters < FEW_CLUSTERS:
        message = (
            f"The rows come from only {counted(clusters, 'cluster')}, so the intervals are rough. "
            "More clusters help; more rows in each hardly do."
        )
        yield WARNING, message, {"clusters": clusters}


@finding
def rows_dropped(case: Case) -> Iterator[Found]:
    """Rows were left out: for missing values on request, for a weight or count of 0, or because a file's row was
    empty. It is a warning when over 1% had missing values, since those are rarely a random sample."""
    left_out = case.report.left_out
    if total := sum(left_out.values()):
        missing = left_out.get("missing", 0)
        share = missing / (case.report.rows + missing)
        reasons = ", ".join(f"{number:,} {reason}" for reason, number in left_out.items())
        advice = " If the model fails on just such rows, these results flatter it." if "missing" in left_out else ""
        message = f"Left out {counted(total, 'row')} ({reasons}) and used {case.report.rows:,}.{advice}"
        yield WARNING if share > 0.01 else NOTE, message, {"rows": total, **left_out}


@finding
def imbalance(case: Case) -> Iterator[Found]:
    """The commonest class has over three times the examples of the rarest. That is no fault, but accuracy then mostly
    measures the common class. Read each metric against its baseline, and look at the rare class's own."""
    if imbalanced(case.analysis):
        support, labels = case.report.classes.counts["support"], case.report.classes.labels
        shares = support / support.sum()
        rarest, commonest = int(np.where(shares > 0, shares, 2).argmin()), int(shares.argmax())
        rare_metric = "average_precision" if "average_precision" in case.report else "balanced_accuracy"
        yield (
            NOTE,
            f"The class {quoted(labels[rarest])} is {percent(shares[rarest])} of the examples and "
            f"{quoted(labels[commonest])} is {percent(shares[commonest])}. Prefer {named(rare_metric)} to accuracy.",
            {"rarest": labels[rarest], "rarest_share": shares[rarest], "commonest_share": shares[commonest]},
        )
