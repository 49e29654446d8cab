"""A figure as plain data. Matplotlib paints it for files and notebooks, and the page paints it as SVG and text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from calipers.blocks import Array
from calipers.render.plots.scales import Scale

#: Okabe and Ito's colours, which stay distinct under each common kind of colour blindness.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
#: A mark's ink is one of these, which stand for the palette's colours, or "ink", "muted", "paper" or "dark".
SERIES = tuple(f"c{index}" for index in range(len(PALETTE)))
MAIN, ALERT = SERIES[:2]


@dataclass(frozen=True, eq=False)
class _Inked:
    x: ArrayLike
    y: ArrayLike
    ink: str
    label: str = ""  #: its entry in the legend, if it has one


@dataclass(frozen=True, eq=False)
class Line(_Inked):
    style: str = "solid"  #: or "thin", "dashed", "dotted"


@dataclass(frozen=True, eq=False)
class Dots(_Inked):
    style: str = "solid"  #: or "hollow", "small"


class Whiskers(_Inked):
    """Intervals: `x` and `y` have a row of two ends for each."""


@dataclass(frozen=True, eq=False)
class Shapes(_Inked):
    """Filled polygons: `x` and `y` have a row of corners for each."""

    strength: float = 1.0
    #: "wash" lets what lies beneath show. "cell" is opaque and outlined in its own colour, so that the smallest shows.
    #: "tile" is opaque and parted from its neighbours.
    style: str = "wash"


@dataclass(frozen=True, eq=False)
class Note:
    x: float
    y: float
    text: str
    ink: str = "muted"
    anchor: str = "centre"  #: which of its points lies at x and y: "centre", "nw", "ne", "sw" or "se"
    size: str = "small"  #: or "large"


Drawn = Line | Dots | Whiskers | Shapes
Mark = Drawn | Note


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x: Scale
    y: Scale
    marks: Sequence[Mark]
    caption: str  #: how to read it
    summary: str  #: what it shows, for a reader who cannot see it
    right: Scale | None = None  #: other units for the vertical axis

    def fitted(self) -> Iterator[Mark]:
        """The marks with their coordinates as arrays. Points and intervals beyond an axis move to its end."""
        for mark in self.marks:
            if isinstance(mark, Note):
                yield mark
                continue
            x, y = np.broadcast_arrays(np.asarray(mark.x, np.float64), np.asarray(mark.y, np.float64))
            known = ~(np.isnan(x) | np.isnan(y)).reshape(len(x), -1).any(axis=1) if len(x) else np.zeros(0, bool)
            x, y = x[known], y[known]
            if isinstance(mark, Dots | Whiskers):
                x, y = self.x.clamp(x), self.y.clamp(y)
            if len(x):
                yield replace(mark, x=x, y=y)

    @property
    def rows(self) -> int:
        """How many named rows the vertical axis has, which sets the figure's height."""
        return len(self.y.ticks()) if self.y.kind == "category" else 0

    @property
    def slanted(self) -> bool:
        """Whether the names along the horizontal axis are too long to lie side by side."""
        names = [text for _, text in self.x.ticks()]
        return self.x.kind == "category" and (max(map(len, names)) + 1) * len(names) > 34


def boxes(left: ArrayLike, right: ArrayLike, bottom: ArrayLike, top: ArrayLike) -> tuple[Array, Array]:
    """The corners of rectangles, for `Shapes`."""
    left, right, bottom, top = np.broadcast_arrays(*map(np.atleast_1d, (left, right, bottom, top)))
    return np.stack([left, right, right, left], axis=1), np.stack([bottom, bottom, top, top], axis=1)


def level_line(x: Scale, y: float, label: str = "", style: str = "dashed") -> Line:
    return Line([x.low, x.high], [y, y], "muted", label, style)


def upright_line(x: float, y: Scale, label: str = "", ink: str = "muted") -> Line:
    return Line([x, x], [y.low, y.high], ink, label, "dashed")


def diagonal(x: Scale, label: str, within: tuple[float, float] = (-np.inf, np.inf)) -> Line:
    """Where y equals x, which is a curve unless both axes have the same scale."""
    along = np.clip(x.at(np.linspace(0, 1, 120)), *within)
    return Line(along, along, "muted", label, "dashed")


def bent(line: Line, x: Scale) -> Line:
    """A rising line with points added, so that its straight pieces keep their meaning on a logarithmic axis."""
    if x.kind == "linear":
        return line
    across, up, added = np.asarray(line.x, float), np.asarray(line.y, float), x.at(np.linspace(0, 1, 80)).clip(0, 1)
    places = across.searchsorted(added, "right")
    return replace(line, x=np.insert(across, places, added), y=np.insert(up, places, np.interp(added, across, up)))
