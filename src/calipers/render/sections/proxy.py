"""The judge's own figures beside the corrected ones, and which numbers rest on the labelled rows alone."""

from collections.abc import Sequence

from calipers.errors import counted, series
from calipers.render.cells import count_cell, key_metrics, term
from calipers.render.document import (
    Cell,
    Column,
    Comparison,
    Detail,
    Element,
    EntryTable,
    Section,
    Text,
    Verbatim,
    Words,
)
from calipers.results.digits import beside
from calipers.results.report import ReportData

#: A row's heading, with the report and the metric that it shows.
_Entry = tuple[Words, ReportData, str]


def of_report(report: ReportData, detail: Detail) -> Section:
    names = list(report.metrics) if detail is Detail.ALL else key_metrics(report)
    shown = names if detail else [name for name in names if _matters(report, name)]
    return _section(report, "metric", [(term(report, name), report, name) for name in shown], names, detail)


def _matters(report: ReportData, name: str) -> bool:
    """Whether it decides, was asked for, or is one on which the judge is clearly off."""
    bias = report.proxy.bias.get(name) if report.proxy else None
    return name in (report.primary, *report.requested) or (bias is not None and (bias.low > 0 or bias.high < 0))


def of_comparison(comparison: Comparison, detail: Detail) -> Section:
    reference, shown = comparison.models[comparison.reference], comparison.leaderboard[: detail.most(10, 150)]
    entries = [(Verbatim(row.model), comparison.models[row.model], comparison.primary) for row in shown]
    return _section(reference, "model", entries, list(reference.metrics) if detail else key_metrics(reference), detail)


def _section(report: ReportData, noun: str, entries: Sequence[_Entry], names: Sequence[str], detail: Detail) -> Section:
    if (proxy := report.proxy) is None:
        return Section("proxy", "The judge", [])
    labelled = counted(report.rows, "labelled row")
    served = [
        (heading, own, own.proxy, name) for heading, own, name in entries if own.proxy and name in own.proxy.judge
    ]
    columns: list[Column] = [  # type: ignore[type-arg]
        Column(noun, lambda e: Cell(e[0]), "words"),
        Column("judge alone", lambda e: Cell(beside(e[2].judge[e[3]].value, e[1][e[3]]), key=e[2].judge[e[3]].value)),
        Column("its bias", lambda e: Cell(number=e[2].bias[e[3]], signed=True), "estimate"),
        Column("labels alone", lambda e: Cell(number=e[2].alone[e[3]]), "estimate", Detail.ALL),
        Column("worth in labels", lambda e: count_cell(int(e[2].worth[e[3]]))),
    ]
    title = f"The judge on {counted(proxy.rows, 'row')}, and the worth of {counted(report.rows, 'true label')} with it"
    elements: list[Element] = [EntryTable(title, served, columns)] * bool(served)
    alone = [report.describe(name).phrase for name in names if name not in proxy.judge]
    said = []
    if report.confusion and noun == "metric" and "accuracy" in proxy.judge:
        said.append(f"The confusion matrix and the classes' counts are estimates for all {proxy.rows:,} rows.")
    others = ["figures", *["thresholds"] * (report.threshold is not None)] * bool(detail)
    others += ["segments"] * bool(report.segment_search)
    others += ["periods"] * bool(report.periods) + ["the tests and gaps between slices"] * bool(report.slices)
    if alone or others:
        said.append(f"From the {labelled} alone: {series([*alone, *others])}.")
    every = series(report.describe(name).phrase for name in report.metrics if name not in proxy.judge)
    counts = "of count metrics were post-stratified on the judge's label and the prediction, and those "
    counts *= any(report.describe(name).needs == "labels" for name in proxy.judge)
    methods = [
        f"A judge labelled {counted(proxy.rows, 'row')}, of which the {labelled} were taken to be a random sample. "
        f"Prediction-powered estimates {counts}of means were corrected by regression on the judge's values (PPI++)."
        if proxy.judge
        else f"A judge labelled {counted(proxy.rows, 'row')}, but served none of these metrics."
    ]
    if every and proxy.judge:
        methods.append(f"The labelled rows alone gave {every}.")
    return Section("proxy", "The judge", [*elements, *[Text(" ".join(said), "quiet")] * bool(said)], methods=methods)
