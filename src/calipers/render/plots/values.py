"""How the examples' values are spread."""

import numpy as np

from calipers.render.cells import level_text
from calipers.render.plots.chart import Chart, Dots, Mark, Shapes, Whiskers, boxes
from calipers.render.plots.models import PlottedModels
from calipers.render.plots.scales import Scale, spanning
from calipers.results.digits import brief, percent, with_interval


def values(plotted: PlottedModels) -> Chart:
    model = plotted.models[0]
    report, mean = model.report, model.report["mean"]
    tables = [each.report.curves["values"] for each in plotted.neighbours or [model]]
    table, distinct = report.curves["values"], report.curves["values"]["low"]
    ends = [end for each in tables for end in (each["low"][0], each["high"][-1])]
    gap = np.diff(distinct).min() if len(distinct) > 1 else abs(distinct[0]) or 1.0
    half = max(0.4 * gap, np.ptp(ends) / 200) * (table["low"] == table["high"]).all()
    share = table["weight"] / table["weight"].sum()
    top = max((each["weight"] / each["weight"].sum()).max() for each in tables)
    x = spanning("Value", [min(ends) - half, max(ends) + half, mean.low, mean.high])
    if half and len(distinct) <= 11 and gap >= np.ptp(ends) / 12:
        x = Scale(x.label, x.low, x.high, named=[(value, brief(value)) for value in distinct.tolist()])
    y = Scale(f"Share of the {'weight' if report.weighted else 'rows'}", 0.0, 1.15 * top)
    marks: list[Mark] = [
        Shapes(*boxes(table["low"] - half, table["high"] + half, 0, share), model.ink, strength=0.5),
        Whiskers([(mean.low, mean.high)], [[1.08 * top]], "ink"),
        Dots([mean.value], [1.08 * top], "ink", f"Mean, {with_interval(mean)}"),
    ]
    most = int(share.argmax())
    span = " to ".join(dict.fromkeys(brief(table[end][most]) for end in ("low", "high")))
    rows, dot = (" on the labelled rows", "the mean estimated with the judge") if report.proxy else ("", "their mean")
    caption = f"How common each value is{rows}. The dot is {dot}, with its {level_text(report.level)}."
    summary = f"The mean is {with_interval(mean)}. The tallest bar, at {span}, holds {percent(share[most])}."
    return Chart(plotted.titled("Values"), x, y, marks, caption, summary)
