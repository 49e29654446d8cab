"""Findings about a judge's labels, and about the rows that have true ones."""

from collections.abc import Iterator

from calipers.advice.context import NOTE, WARNING, FindingContext, Found, finding
from calipers.errors import counted, listed, quoted
from calipers.results.digits import beside, brief, percent, with_interval

_PLAINLY = 0.001


@finding
def labels_not_random(context: FindingContext) -> Iterator[Found]:
    """The rows with a true label differ from all the rows, in the proxy, the predictions or the slices of `by=`, by far
    more than chance allows. The estimates hold only for a random sample. They allow for a choice made by the first
    two alone, at best; any other choice, such as the hard rows or the first ones, biases them."""
    found = context.imbalance
    if found is None or not found.p_adjusted < _PLAINLY:
        return
    if found.measure == "agreement":
        claim = f"the proxy agrees with the model on {percent(found.labelled)} of them, and on {percent(found.overall)}"
    elif found.label is not None:
        claim = (
            f"the {found.measure} is {quoted(found.label)} on {percent(found.labelled)} of them, and on "
            f"{percent(found.overall)}"
        )
    else:
        claim = f"the mean {found.measure} is {brief(found.labelled)} on them, against {brief(found.overall)}"
    yield (
        WARNING,
        f"The labelled rows are no random sample: {claim} {'of' if 'and on' in claim else 'on'} all the rows. The "
        "estimates may be biased. Label a random sample of the rows.",
        found._asdict(),
    )


@finding
def biased_judge(context: FindingContext) -> Iterator[Found]:
    """Taking the proxy for the truth gives a figure that is clearly off. The report's estimates are corrected for
    that, but figures from this judge alone are not."""
    proxy, name = context.report.proxy, context.report.primary
    if context.imbalance is not None and context.imbalance.p_adjusted < _PLAINLY:
        return  # the gap may be the sample's
    if proxy is not None and name in proxy.bias and context.clearly_off(bias := proxy.bias[name], 0.0):
        yield (
            NOTE,
            f"By the judge alone, the {context.report.describe(name).phrase} would be "
            f"{beside(proxy.judge[name].value, context.report[name])}, which is off by "
            f"{with_interval(bias, signed=True)}. Quote the corrected estimate.",
            {"metric": name, "judge": proxy.judge[name].value, "bias": bias.value},
        )


@finding
def unlabelled_slices(context: FindingContext) -> Iterator[Found]:
    """Some slices have only proxy labels. The judge's bias there is unknown, so they have no estimates."""
    for column, slices in context.report.slices.items() if context.report.proxy else ():
        if labels := [label for label, part in slices.items() if not part.rows]:
            yield (
                NOTE,
                f"No row has a true label in {counted(len(labels), 'slice')} of {quoted(column)}: {listed(labels, 5)}. "
                "Label more rows to judge those.",
                {"column": column, "slices": labels[:100], "count": len(labels)},
            )
