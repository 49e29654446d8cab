"""The smooth calibration curve with its band, over the distribution of the risks."""

import numpy as np

from calipers.render.plots.bands import about_bands, bands
from calipers.render.plots.chart import Chart, Line, Mark, Note, Shapes, boxes, diagonal
from calipers.render.plots.models import PlottedModel, PlottedModels
from calipers.render.plots.scales import Scale, round_ticks
from calipers.results.digits import brief, fixed, with_interval
from calipers.results.names import shortened_apart

#: The room under the curve for the two histograms, as a share of the range of risks.
_STRIP = 0.24


def risks(plotted: PlottedModels) -> Chart:
    tables = [model.report.bands["calibration"] for model in plotted.models]
    top = min(max(1.05 * float(table[name].max()) for table in tables for name in ("predicted", "observed")), 1) or 1
    ticks = [tick for tick in round_ticks(0, top, 6) if 0 <= tick[0] <= top]
    x = Scale("Predicted risk", 0, top).padded(0.02)
    y = Scale("Observed frequency", -top * (_STRIP if plotted.alone else 0.02), top * 1.02, named=ticks)
    band = bands(plotted, "calibration", ("predicted", "observed"), x, y)
    marks: list[Mark] = [*band, diagonal(x, "Perfect", (0, 1))]
    for model, table in zip(plotted.models, tables, strict=True):
        label = "Smooth curve" if plotted.alone else f"{model.label}: {', '.join(_numbers(model))}"
        marks.append(Line(table["predicted"], table["observed"], model.ink, label))
    caption = "The outcome smoothed against the risk by loess. Below the diagonal, the risks are too high."
    if plotted.alone:
        lines = enumerate(_numbers(plotted.models[0], intervals=True))
        marks += [Note(x.low, y.high - 0.07 * top * at, text, "ink", "nw") for at, text in lines]
        marks += _histograms(plotted.models[0], top)
        caption += " Beneath it are each class's risks, scaled to the same height."
    summary = " ".join(f"{model.label}: {', '.join(_numbers(model, intervals=True))}." for model in plotted.models)
    return Chart(plotted.titled("Calibration curve"), x, y, marks, caption + about_bands(plotted, band), summary)


def _numbers(model: PlottedModel, intervals: bool = False) -> list[str]:
    """They have intervals where they were asked for."""
    report, summary = model.report, model.report.bands["summary"]
    values = {"oe_ratio": ("O:E", fixed(summary["oe_ratio"][0], 2)), "ici": ("ICI", brief(summary["ici"][0], 2))}
    return [
        f"{title} {with_interval(report[name]) if intervals and name in report else value}"
        for name, (title, value) in values.items()
    ]


def _histograms(model: PlottedModel, top: float) -> list[Mark]:
    table, middle = model.report.bands["risks"], -top * _STRIP / 2
    negative, positive = shortened_apart(model.report.classes.labels)
    marks: list[Mark] = []
    for column, sign, ink, name in (("positives", 1, model.ink, positive), ("negatives", -1, "muted", negative)):
        filled = table[column] > 0
        heights = sign * 0.42 * _STRIP * top * np.maximum(table[column][filled] / table[column].max(), 0.03)
        corners = boxes(table["low"][filled], table["high"][filled], middle, middle + heights)
        marks.append(Shapes(*corners, ink, f"Truly {name}", 0.75))
    return marks
