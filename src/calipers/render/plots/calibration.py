"""Whether stated probabilities come true: the reliability diagram."""

from collections.abc import Iterator

import numpy as np

from calipers.render.document import level_text
from calipers.render.plots.cast import RARE, Cast
from calipers.render.plots.chart import Chart, Dots, Line, Mark, Note, Whiskers, diagonal
from calipers.render.plots.scales import Scale, short, unit
from calipers.results.digits import percent, with_interval
from calipers.results.plain import Columns

#: The room that a bin's count takes, as shares of the axes.
_NOTE_WIDTH, _NOTE_HEIGHT = 0.11, 0.065
_LEAST_CHANCE = 1e-7


def calibration(cast: Cast, *, log: bool | None = None) -> Chart:
    tables = [model.report.curves["reliability"] for model in cast.models]
    labels = ("Predicted probability", "Observed frequency")
    if cast.first.task != "multilabel" and "thresholds" not in cast.first.curves:
        labels = ("Probability of the predicted class", "Share that is right")
    x, y = _axes(tables, labels, _cornered(tables[0]) if log is None else log)
    marks: list[Mark] = [diagonal(x, "Perfect calibration", (0, 1))]
    for model, table in zip(cast.models, tables, strict=True):
        predicted, observed = x.clamp(table["predicted"]), y.clamp(table["observed"])
        marks += [
            Line(predicted, observed, model.ink, style="thin"),
            Whiskers(predicted[:, None], np.stack([table["observed_low"], table["observed_high"]], axis=1), model.ink),
            Dots(predicted, observed, model.ink, model.scored("ece", "ECE")),
        ]
    caption = f"Each dot is a bin of rows, with its {level_text(cast.first.level)}"
    summary = " ".join(f"{m.label}: calibration error {with_interval(m.report['ece'])}." for m in cast.models)
    if cast.alone:
        marks += _counts(tables[0], x, y)
        caption += " and its number of rows"
        bins = zip(*(tables[0][name].tolist() for name in ("predicted", "observed", "rows")), strict=True)
        summary += "".join(f" Predicted {percent(p)}, observed {percent(o)} in {n:,.0f} rows." for p, o, n in bins)
    caption += ". Below the diagonal, the probabilities are too high."
    return Chart(cast.titled("Calibration"), x, y, marks, caption, summary)


def _cornered(table: Columns) -> bool:
    """Whether one outcome is so rare that the bins crowd into a corner of linear axes."""
    share = float(np.average(table["observed"], weights=table["rows"]))
    return min(share, 1 - share) < RARE


def _axes(tables: list[Columns], labels: tuple[str, str], logit: bool) -> tuple[Scale, Scale]:
    if not logit:
        return unit(labels[0]), unit(labels[1])
    names = ("predicted", "observed", "observed_low", "observed_high")
    chances = np.concatenate([table[name] for table in tables for name in names])
    chances = chances[(chances > _LEAST_CHANCE) & (chances < 1 - _LEAST_CHANCE)]
    ends = (float(chances.min()), float(chances.max())) if len(chances) else (0.01, 0.99)
    return Scale(labels[0], *ends, "logit").padded(0.06), Scale(labels[1], *ends, "logit").padded(0.06)


def _counts(table: Columns, x: Scale, y: Scale) -> Iterator[Note]:
    """Each bin's rows beside its dot, on a side where no other count is and the figure does not end."""
    taken: list[tuple[float, float]] = []
    for predicted, observed, rows in zip(
        x.clamp(table["predicted"]).tolist(), y.clamp(table["observed"]).tolist(), table["rows"].tolist(), strict=True
    ):
        for anchor, across, up in (("nw", 1, -1), ("se", -1, 1), ("sw", 1, 1), ("ne", -1, -1)):
            middle = (
                float(x.position(predicted)) + across * _NOTE_WIDTH / 2,
                float(y.position(observed)) + up * _NOTE_HEIGHT / 2,
            )
            free = all(abs(middle[0] - a) >= _NOTE_WIDTH or abs(middle[1] - b) >= _NOTE_HEIGHT for a, b in taken)
            if free and 0.04 < min(middle) and max(middle) < 0.97:
                taken.append(middle)
                yield Note(predicted, observed, short(rows, 2), anchor=anchor)
                break
