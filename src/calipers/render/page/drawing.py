"""A chart laid out for the page: SVG paths that stretch with their box, under real text that does not.

So a figure is as legible at 400 pixels as at 1,280, takes its colours from the style sheet, and leaves every
script to the browser's fonts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from calipers.render.plots.chart import Chart, Dots, Drawn, Line, Note, Shapes, Whiskers
from calipers.render.plots.scales import Scale

#: The side of the SVG's own coordinates.
SIDE = 2000
#: In those coordinates, the detail that a line's own width hides.
_GRAIN = 6


@dataclass(frozen=True)
class Stroke:
    """One SVG path."""

    form: str  #: "line", "dots", "whiskers" or "shapes"
    style: str
    ink: str
    strength: float
    path: str
    label: str


@dataclass(frozen=True)
class Word:
    """Text at a place, given in percent of the plot from its left and top."""

    text: str
    left: float = 0.0
    top: float = 0.0
    classes: str = ""


@dataclass(frozen=True)
class Drawing:
    chart: Chart
    strokes: list[Stroke]
    notes: list[Word]
    x_ticks: list[Word]
    y_ticks: list[Word]
    right_ticks: list[Word]

    @classmethod
    def of(cls, chart: Chart) -> "Drawing":
        marks = list(chart.fitted())
        strokes = [_stroke(chart, mark) for mark in marks if not isinstance(mark, Note)]
        notes = [
            Word(n.text, _percent(chart.x, n.x), _percent(chart.y, n.y, True), f"{n.ink} {n.anchor} {n.size}")
            for n in marks
            if isinstance(n, Note)
        ]
        across = [Word(text, left=_percent(chart.x, value)) for value, text in chart.x.ticks()]
        return cls(chart, strokes, notes, across, _side_ticks(chart.y), _side_ticks(chart.right))

    @property
    def legend(self) -> Iterator[Stroke]:
        first = {stroke.label: stroke for stroke in reversed(self.strokes)}
        return (first[label] for label in dict.fromkeys(stroke.label for stroke in self.strokes) if label)

    @property
    def grid(self) -> str:
        upright = [f"M{tick.left * SIDE / 100:.0f} 0v{SIDE}" for tick in self.x_ticks]
        level = [f"M0 {tick.top * SIDE / 100:.0f}h{SIDE}" for tick in self.y_ticks]
        return "".join(upright * (self.chart.x.kind != "category") + level * (self.chart.y.kind != "category"))

    @property
    def series(self) -> int:
        """How many intervals share a row of a forest plot."""
        inks = {stroke.ink for stroke in self.strokes if stroke.form == "dots"}
        return max(len(inks), 1)

    @property
    def form(self) -> str:
        return "matrix" if self.chart.x.kind == "category" else "forest" if self.chart.rows else "curves"


def _percent(scale: Scale, value: float, downwards: bool = False) -> float:
    position = float(scale.position(value))
    return round(100 * (1 - position if downwards else position), 2) + 0.0


def _side_ticks(scale: Scale | None) -> list[Word]:
    return [Word(text, top=_percent(scale, value, True)) for value, text in scale.ticks()] if scale else []


def _stroke(chart: Chart, mark: Drawn) -> Stroke:
    places = np.stack([chart.x.position(mark.x), 1 - chart.y.position(mark.y)], axis=-1)
    points = (places.clip(-20, 20) * SIDE).round().astype(np.int64).tolist()
    if isinstance(mark, Dots):  # a stroke of no length with round ends stays round however the box stretches
        path = "".join(dict.fromkeys(f"M{x} {y}h.1" for x, y in points))
    elif isinstance(mark, Line):
        path = _through(_thinned(points))
    else:
        path = "".join(_through(corners) + "z" * isinstance(mark, Shapes) for corners in points)
    style = "" if isinstance(mark, Whiskers) else mark.style
    strength = round(mark.strength, 2) if isinstance(mark, Shapes) else 1.0
    return Stroke(type(mark).__name__.lower(), style, mark.ink, strength, path, mark.label)


def _thinned(points: list[list[int]]) -> list[list[int]]:
    """Without points that lie within the grain of the last one kept, unless a longer step starts there."""

    def apart(one: list[int], other: list[int]) -> bool:
        return max(abs(one[0] - other[0]), abs(one[1] - other[1])) > _GRAIN

    kept = points[:1]
    for point, following in pairwise(points[1:]):
        if apart(kept[-1], point) or apart(point, following):
            kept.append(point)
    return kept + points[-1:]


def _through(points: list[list[int]]) -> str:
    """In steps from point to point, which take fewer digits than the points do."""
    steps = [f"{x - x0} {y - y0}" for (x0, y0), (x, y) in pairwise(points) if (x, y) != (x0, y0)]
    return f"M{points[0][0]} {points[0][1]}l{' '.join(steps) or '0 0'}".replace(" -", "-")
