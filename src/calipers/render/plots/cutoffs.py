"""What the choice of threshold does: the scores on either side of it, the metrics along it, and the net benefit."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calipers.blocks import Array
from calipers.formulas import METRICS, find
from calipers.render.cells import amount
from calipers.render.plots.bands import about_bands, bands
from calipers.render.plots.chart import (
    ALERT,
    MAIN,
    SERIES,
    Chart,
    Line,
    Mark,
    Note,
    Shapes,
    boxes,
    level_line,
    upright_line,
)
from calipers.render.plots.histogram import MARGIN, Piles, outlines, threshold_places
from calipers.render.plots.models import RARE, PlottedModels, choose
from calipers.render.plots.scales import Scale, round_ticks, shares, spanning, unit
from calipers.results.cutoffs import (
    decimal_text,
    own_row,
    positive_share,
    row_threshold,
    threshold_text,
)
from calipers.results.digits import brief, percent
from calipers.results.names import shortened_apart
from calipers.results.plain import Columns
from calipers.results.report import ReportData

#: Each outcome's name, and the corner of the `scores` figure where it lies.
OUTCOMES = {
    "fn": ("False negatives", "nw"),
    "tp": ("True positives", "ne"),
    "tn": ("True negatives", "sw"),
    "fp": ("False positives", "se"),
}
_SCORE_NAMES = {"proba": "Predicted probability", "logits": "Logit", "score": "Score"}


def score_axis(plotted: PlottedModels, label: str | None = None) -> Scale:
    """The histograms' span and the thresholds, on the scale where the bins are even."""
    reports, kind = [model.report for model in plotted.models], plotted.first.kind
    bins = [report.curves["scores"] for report in reports]
    widths = [table["high"] - table["low"] for table in bins]
    logit = kind == "proba" and any(
        not np.allclose(each, each[0], rtol=1e-6, atol=0) or each.sum() < 0.999 for each in widths
    )
    ends = [float(end) for table in bins for end in (table["low"][0], table["high"][-1])]
    inside = (0.0, 1.0) if kind == "proba" else (-1e299, 1e299)
    ends += [r.threshold for r in reports if r.threshold is not None and inside[0] < r.threshold < inside[1]]
    return Scale(label or _SCORE_NAMES[kind or "score"], min(ends), max(ends), "logit" if logit else "linear").padded()


def _alike(plotted: PlottedModels) -> PlottedModels:
    """The models whose scores can share an axis with the first one's."""
    return plotted.having(lambda report: report.kind == plotted.first.kind)


def distributions(plotted: PlottedModels) -> Chart:
    """The positives' histogram above the negatives', each as shares of its own class."""
    x, marks, tallest, middles = score_axis(plotted), list[Mark](), 0.0, list[float]()
    negative, positive = shortened_apart(plotted.first.classes.labels)
    for model in plotted.models:
        piles = Piles.of(model.report, x)
        edges, masses = outlines(model.report, x, piles)
        middles += (piles.sides.mean(axis=1)).tolist()
        for heights, sign, ink, name in ((masses[1], 1, MAIN, positive), (masses[0], -1, "muted", negative)):
            outline, tallest = np.pad(sign * heights.repeat(2), 1), max(tallest, float(heights.max()))
            if plotted.alone:
                marks.append(Shapes([edges], [outline], ink, f"Truly {name}", 0.75))
            else:
                marks.append(Line(edges, outline, model.ink, model.label * (sign > 0), "thin"))
    reach = tallest * 1.3
    ticks = [(value, percent(round(abs(value), 6))) for value, _ in round_ticks(-reach, reach, 6) if abs(value) <= 1]
    below, above = shortened_apart(plotted.first.classes.labels, 12)
    halves = "" if plotted.alone else f": {above} above, {below} below"
    y = Scale(f"Share of the class{halves}", -reach, reach, named=ticks)
    marks.append(level_line(x, 0, style="thin"))
    caption = f"Rows that are truly {positive} stand above the line, and those that are truly {negative} hang below it."
    inner = [MARGIN < middle < 1 - MARGIN for middle in middles]
    caption += " A bar at the very edge holds the rows piled up at that end, such as exact zeros." * (not all(inner))
    caption += " A narrow bar holds rows that share one score." * any(inner)
    peaks = (
        f"{model.label}: the commonest score is near {_peak(model.report, 'positives')} for {positive} "
        f"and {_peak(model.report, 'negatives')} for {negative}."
        for model in plotted.models
    )
    return Chart(plotted.titled("Scores by class"), x, y, marks, caption, " ".join(peaks))


def _threshold_at(report: ReportData, x: Scale) -> float:
    return float(x.at(threshold_places(report, x)[own_row(report)].clip(0.001, 0.999)))


def _peak(report: ReportData, column: str) -> str:
    table = report.curves["scores"]
    fullest = table[column].argmax()
    return brief(float(table["low"][fullest] + table["high"][fullest]) / 2, 2)


def scores(plotted: PlottedModels) -> Chart:
    plotted = _alike(plotted)
    chart, row = distributions(plotted), own_row(plotted.first)
    x, y, threshold = chart.x, chart.y, plotted.first.threshold
    if not plotted.alone or threshold is None or row is None:
        return replace(chart, marks=[*chart.marks, *_threshold_lines(plotted, x, y)])
    at, table = _threshold_at(plotted.first, x), plotted.first.curves["thresholds"]
    errors = Shapes(*boxes([x.low, at], [at, x.high], [0, y.low], [y.high, 0]), ALERT, "Errors", 0.12)
    counts = [
        Note(
            x.low if corner[1] == "w" else x.high,
            y.high if corner[0] == "n" else y.low,
            f"{name} {amount(table[outcome][row].item())}",
            "ink",
            corner,
        )
        for outcome, (name, corner) in OUTCOMES.items()
    ]
    return replace(chart, marks=[errors, *chart.marks, *_threshold_lines(plotted, x, y), *counts])


def _threshold_lines(plotted: PlottedModels, x: Scale, y: Scale) -> Iterator[Line]:
    shared = len({threshold_text(model.report) for model in plotted.models}) == 1
    for model in plotted.models[: 1 if shared else None]:
        if model.report.threshold is not None:
            label, ink = (f"Threshold {threshold_text(model.report)}", "ink") if shared else ("", model.ink)
            yield upright_line(_threshold_at(model.report, x), y, label, ink)


def thresholds(plotted: PlottedModels, *, metric: str | None = None) -> Chart:
    plotted = _alike(plotted)
    x, report = score_axis(plotted, "Threshold"), plotted.first
    table, right = report.curves["thresholds"], None
    if metric is None and plotted.alone:
        names, y = ["precision", "recall", "f1"], unit("Rate")
        marks: list[Mark] = [
            _along(x, table, table[name], ink, METRICS[name].title)
            for name, ink in zip(names, (SERIES[0], SERIES[2], SERIES[3]), strict=True)
        ]
        if "cost" in table:
            top = _highest_cost(table)
            right = Scale(METRICS["cost"].title, y.low * top, y.high * top)
            marks.append(_along(x, table, table["cost"] / top, ALERT, "Cost (right axis)"))
        name, title = "cost" if right else "f1", "Metrics by threshold"
    else:
        name = find(metric).name if metric else "cost" if "cost" in table else "f1"
        choose("metric by threshold", name, {key: None for key in table if key in METRICS})
        title = METRICS[name].title
        y = spanning(title, [0, _highest_cost(table)]) if name == "cost" else unit(title)
        tables = [model.report.curves["thresholds"] for model in plotted.models]
        marks = [_along(x, t, t[name], m.ink, m.label) for m, t in zip(plotted.models, tables, strict=True)]
        title += " by threshold"
    marks += _threshold_lines(plotted, x, y)
    caption = "A row is flagged when its score reaches the threshold. Raising it trades recall for precision."
    summary = " ".join(f"{model.label}: {_best(model.report.curves['thresholds'], name)}." for model in plotted.models)
    return Chart(plotted.titled(title), x, y, marks, caption, summary, right)


def _highest_cost(table: Columns) -> float:
    """Far above the cheaper of flagging nothing and flagging everything, a cost is of no interest."""
    return float(min(table["cost"].max(), 2 * min(table["cost"][0], table["cost"][-1])) or table["cost"].max() or 1)


def _along(x: Scale, table: Columns, values: Array, ink: str, label: str) -> Line:
    at = table["threshold"]
    if table["gapless"][0]:  # a value holds from its own threshold down to the next score
        at, values = np.append(at, x.low).repeat(2)[1:-1], values.repeat(2)
    shown = (at >= x.at(-0.2)) & (at <= x.at(1.2))
    shown = np.convolve(shown, [1, 1, 1])[1:-1] > 0
    return Line(np.clip(at[shown], -1e299, 1e299), values[shown], ink, label)


def _best(table: Columns, name: str) -> str:
    row = int(np.nan_to_num(-METRICS[name].direction * table[name], nan=np.inf).argmin())
    return f"{METRICS[name].title} is best, {brief(table[name][row])}, near {decimal_text(row_threshold(table, row))}"


def decision(plotted: PlottedModels, *, log: bool | None = None) -> Chart:
    own, tables = plotted.populations(positive_share), [model.report.curves["decision"] for model in plotted.models]
    share = min(each.share for each in own)
    chances = tables[0]["probability"]
    x = shares("Risk at which you would act", [chances], share < RARE if log is None else log, share / 10)
    most = max(each.share for each in own)
    y = Scale("Net benefit", -0.15 * most, 1.05 * most)
    marks: list[Mark] = []
    said = []
    for model, table in zip(plotted.models, tables, strict=True):
        marks.append(Line(chances, table["net_benefit"], model.ink, model.label))
        ahead = chances[table["net_benefit"] > np.maximum(table["net_benefit_all"], 0) + 1e-12]
        span = (
            f"at risks as low as {brief(ahead.min(), 2)} and as high as {brief(ahead.max(), 2)}" if len(ahead) else ""
        )
        said.append(f"{model.label} beats acting on all and on none {span or 'at no risk'}.")
    for each in own:
        everyone = each.report.curves["decision"]["net_benefit_all"]
        marks.append(Line(chances, everyone, each.ink, f"Act on all{each.whose}", "dashed"))
    marks.append(level_line(x, 0, "Act on none", "dotted"))
    caption = (
        "True positives per row, less false ones weighted by the odds of the risk. "
        "A model is worth using where it lies above acting on all and on none."
    )
    band = bands(plotted, "decision", ("probability", "net_benefit"), x, y)
    caption += about_bands(plotted, band)
    return Chart(plotted.titled("Decision curve"), x, y, band + marks, caption, " ".join(said))
