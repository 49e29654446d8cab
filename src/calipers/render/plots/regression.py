"""Where a regression's errors lie. Every row is in the picture, and the largest errors are drawn one by one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError
from calipers.render.plots.chart import ALERT, MAIN, Chart, Dots, Mark, Shapes, boxes, diagonal, level_line
from calipers.render.plots.models import PlottedModel, PlottedModels, choose
from calipers.render.plots.scales import Scale, spanning
from calipers.render.worst import worst_targets
from calipers.results.digits import brief
from calipers.results.names import shortened_apart
from calipers.results.plain import Columns

_SHADES = 7
_STRESSED = 10
#: Rows further than this many times the span of the middle nine tenths from it are strays.
_FENCE = 1.5


@dataclass(frozen=True)
class _Cloud:
    """One model's rows for one target."""

    model: PlottedModel
    density: Columns
    points: Columns

    @classmethod
    def of(cls, model: PlottedModel, target: int) -> "_Cloud":
        tables = (model.report.curves[name] for name in ("density", "points"))
        return cls(model, *({name: column[t["target"] == target] for name, column in t.items()} for t in tables))

    @property
    def complete(self) -> bool:
        """Whether `points` has every row."""
        return len(self.points["pred"]) >= self.model.report.rows

    def heights(self, residual: bool) -> Array:
        return self.points["pred"] - self.points["truth"] if residual else self.points["truth"]

    def marks(self, residual: bool, alone: bool) -> Iterator[Mark]:
        x, y, ink = self.points["pred"], self.heights(residual), self.model.ink
        if not self.complete:
            yield from self._shades(residual, alone)
        if not alone:
            yield Dots(x, y, ink, self.model.label, "small")
            return
        stressed = min(_STRESSED, len(x) // 10) if self.complete else _STRESSED
        yield Dots(x[stressed:], y[stressed:], ink, "A row" if self.complete else "", "small")
        label = f"The {stressed} largest errors" if stressed > 1 else "The largest error"
        yield Dots(x[:stressed], y[:stressed], ALERT if ink == MAIN else "ink", label, "hollow")

    def _shades(self, residual: bool, alone: bool) -> Iterator[Shapes]:
        """The cells by the logarithm of their weight. Neighbours of one shade are joined, to keep files small."""
        order = np.lexsort((self.density["error"], self.density["pred"]))
        pred, error, width, height, weight = (
            self.density[name][order] for name in ("pred", "error", "pred_size", "error_size", "weight")
        )
        depth = np.log(weight / weight.min())
        shade = np.minimum(depth / (depth.max() or 1) * _SHADES, _SHADES - 1).astype(int)
        joined = (pred[1:] == pred[:-1]) & (shade[1:] == shade[:-1]) & (error[1:] == (error + height)[:-1])
        first, last = np.append(True, ~joined), np.append(~joined, True)
        x, y = boxes(pred[first], (pred + width)[first], error[first], (error + height)[last])
        for level in np.unique(shade).tolist():
            rows, strength = shade[first] == level, 0.22 + 0.78 * level / (_SHADES - 1)
            label = "All rows, by density" if alone and level == shade.max() else ""
            up = y[rows] if residual else x[rows] - y[rows]
            yield Shapes(
                x[rows], up, self.model.ink, label, strength if alone else strength / 2, "cell" if alone else "wash"
            )


def residuals(plotted: PlottedModels, *, target: Any = None, squeeze: bool = True) -> Chart:
    clouds, framed, suffix = _clouds(plotted, target)
    x = _axis("Prediction", framed, "pred", squeeze)
    y = _axis("Prediction minus truth", framed, "error", squeeze)
    marks = [
        *_tails(x, y),
        *(mark for cloud in clouds for mark in cloud.marks(True, plotted.alone)),
        level_line(x, 0, "No error"),
    ]
    caption = "A sound model leaves an even band around zero. A curve is a missed pattern, and a fan is uneven noise."
    return Chart(plotted.titled(f"Residuals{suffix}"), x, y, marks, caption, _largest(clouds))


def predicted(plotted: PlottedModels, *, target: Any = None, squeeze: bool = True) -> Chart:
    clouds, framed, suffix = _clouds(plotted, target)
    x, y = _axis("Prediction", framed, "pred", squeeze), _axis("Truth", framed, "truth", squeeze)
    marks = [
        *_tails(x, y),
        *(mark for cloud in clouds for mark in cloud.marks(False, plotted.alone)),
        diagonal(x, "No error"),
    ]
    caption = "Rows on the dashed line are predicted exactly. No row is left out, however far off it is."
    return Chart(plotted.titled(f"Truth against prediction{suffix}"), x, y, marks, caption, _largest(clouds))


def _clouds(plotted: PlottedModels, target: Any) -> tuple[list[_Cloud], list[_Cloud], str]:
    """The rows to draw of a target, by default the worst; those that the axes must hold; and its name for a title."""
    targets, index, suffix = plotted.first.targets, 0, ""
    if targets:
        label = (worst_targets(plotted.first, 1)[0] if target is None else choose("target", target, targets)).label
        index, suffix = list(targets).index(label), f", target {shortened_apart(targets)[list(targets).index(label)]}"
    elif target is not None:
        raise InputError("`target=` picks one of several targets, and this regression has one.")
    clouds = [_Cloud.of(model, index) for model in plotted.models]
    return clouds, [_Cloud.of(model, index) for model in plotted.neighbours] or clouds, suffix


def _axis(label: str, clouds: list[_Cloud], quantity: str, squeeze: bool) -> Scale:
    """An axis that holds every row, with its tails squeezed if a few strays would push the others together."""
    middles, weights, ends = [], [], [np.zeros(int(quantity == "error"))]
    for cloud in clouds:
        cells = cloud.density
        pred, error = (np.array([cells[name], cells[name] + cells[f"{name}_size"]]) for name in ("pred", "error"))
        sides = {"pred": pred, "error": error, "truth": pred - error[::-1]}[quantity]
        ends.append(cloud.points["pred"] if quantity == "pred" else cloud.heights(quantity == "error"))
        ends += [] if cloud.complete else [sides.ravel()]
        middles.append(sides.mean(axis=0))
        weights.append(cells["weight"])
    values, everything = np.concatenate(middles), np.concatenate(ends)
    order = values.argsort(kind="stable")
    reached = np.concatenate(weights)[order].cumsum()
    low, high = values[order][reached.searchsorted(reached[-1] * np.array([0.05, 0.95]))].tolist()
    near = everything[np.abs(everything - (low + high) / 2) <= (_FENCE + 0.5) * (high - low)]
    if not squeeze or len(near) < 2 or not 0 < 2 * np.ptp(near) < np.ptp(everything):
        return spanning(label, everything)
    # A side whose strays are close by stays linear.
    close = [end for end in (everything.min(), everything.max()) if np.abs(near - end).min() < np.ptp(near) / 3]
    core = spanning(label, np.append(near, close))
    return Scale(label, float(everything.min()), float(everything.max())).squeezed((core.low, core.high))


def _tails(x: Scale, y: Scale) -> Iterator[Shapes]:
    """Shades the parts of the figure where an axis is squeezed."""
    for scale in (x, y):
        for edge, end in zip(scale.core, (scale.low, scale.high), strict=True) if scale.kind == "squeezed" else ():
            if edge != end:
                corners = boxes(edge, end, y.low, y.high) if scale is x else boxes(x.low, x.high, edge, end)
                yield Shapes(*corners, "muted", "Squeezed scale", 0.11)


def _largest(clouds: list[_Cloud]) -> str:
    def rows(points: Columns) -> str:
        pairs = zip(points["pred"][:3].tolist(), points["truth"][:3].tolist(), strict=True)
        return "; ".join(f"{brief(pred, 4)} for a truth of {brief(truth, 4)}" for pred, truth in pairs)

    return " ".join(f"{cloud.model.label}: the worst predictions are {rows(cloud.points)}." for cloud in clouds)
