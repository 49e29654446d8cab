"""The verdict and findings for a score on each example, where there is no truth and no constant to beat."""

import math
from collections.abc import Iterator

from calipers.advice.context import NOTE, WARNING, FindingContext, Found, finding
from calipers.advice.numbers import sample_size
from calipers.errors import counted
from calipers.formulas.values import right_or_wrong
from calipers.results.digits import brief, value_text, with_interval

#: A value is wild at this many times the distance from the 10th to the 90th percentile, beyond the nearer of the two.
_WILD = 10


def values_verdict(context: FindingContext) -> tuple[str, str]:
    report, found = context.report, context.report["mean"]
    if math.isnan(found.low):
        return f"The mean is {value_text(found)}", f"on {sample_size(report)}, with no interval: {found.reason}."
    kind = f"; every {'true ' * bool(report.proxy)}value is 0 or 1" * (
        right_or_wrong(context.stats.summary.moments[0]) and found.value not in (0, 1)
    )
    return f"The mean is {with_interval(found)}", f"on {sample_size(report)}{kind}."


@finding
def constant_values(context: FindingContext) -> Iterator[Found]:
    """Ten or more examples all have the same value. The scorer may have failed, or the examples are too easy or too
    hard to tell models apart."""
    if context.task.has_truth or context.report.rows < 10:
        return
    least, greatest = context.stats.summary.moments[0].ends("value")
    if least == greatest:
        yield (
            WARNING if context.report.rows >= 30 else NOTE,
            f"All {context.report.rows:,} {'labelled ' * bool(context.report.proxy)}rows have the value "
            f"{brief(least)}. "
            "Check the scorer and the column; if they are right, "
            "these examples cannot show a difference among such models.",
            {"value": least},
        )


@finding
def extreme_values(context: FindingContext) -> Iterator[Found]:
    """Up to 3% of the values lie far from the others, and move the mean by over two of the others' standard errors.
    They are often a code for a failure, such as -1 or 9999, or a loss that diverged."""
    summary = context.stats.summary
    if context.task.has_truth or summary.rows < 30:
        return
    ranking, moments = summary.rankings[0], summary.moments[0]
    low, high = ranking.quantiles([0.1, 0.9]).tolist()
    least, greatest = moments.ends("value")
    floor, ceiling = low - _WILD * (high - low), high + _WILD * (high - low)
    if low == high or floor <= least <= greatest <= ceiling:
        return
    values, weights = ranking.scores().astype(float), ranking.weights()
    usual = (floor <= values) & (values <= ceiling)
    rows, total = int(ranking.counts()[~usual].sum()), weights[usual].sum()
    rest = float((values * weights)[usual].sum() / total)
    error = math.sqrt(((values - rest) ** 2 * ranking.squares())[usual].sum()) / total
    if 0 < rows <= max(0.03 * summary.rows, 1) and abs(moments.mean("value") - rest) > 2 * error:
        furthest = least if low - least > greatest - high else greatest
        yield (
            WARNING,
            f"{counted(rows, 'row')} {'lies' if rows == 1 else 'lie'} far from the others, out to {brief(furthest)}. "
            f"The others' mean is {brief(rest)}, against {brief(moments.mean('value'))} for all. Check that such "
            "values are scores, and not a code for a failure.",
            {"rows": rows, "furthest": furthest, "mean_of_others": rest},
        )
