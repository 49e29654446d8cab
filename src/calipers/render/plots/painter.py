"""Painting a chart with Matplotlib. Every style is set on the artists, so the global one is left alone."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import is_color_like, to_rgb, to_rgba
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from calipers.errors import InputError, quoted
from calipers.render.plots.chart import PALETTE, SERIES, Chart, Dots, Drawn, Line, Note, Whiskers
from calipers.render.plots.fonts import families_for
from calipers.render.plots.scales import Scale

Colour = tuple[float, float, float]

_LINES = {"solid": (1.8, "-"), "thin": (1.0, "-"), "dashed": (1.1, (0, (4, 3))), "dotted": (1.2, (0, (1, 2)))}
#: A note's alignments, and its offset in points.
_ANCHORS = {
    "centre": ("center", "center", (0, 0)),
    "nw": ("left", "top", (4, -4)),
    "ne": ("right", "top", (-4, -4)),
    "sw": ("left", "bottom", (4, 4)),
    "se": ("right", "bottom", (-4, 4)),
}


def figure_options(chart: Chart) -> dict[str, Any]:
    """The size in inches and the layout of a figure that holds only this chart."""
    if chart.x.kind == "category":
        side = max(4.2, 1.6 + 0.38 * chart.rows)
        return {"figsize": (side + 0.8, side), "layout": "constrained"}
    return {"figsize": (6.4, 1.7 + 0.32 * chart.rows) if chart.rows else (5.6, 4.8), "layout": "constrained"}


def checked_palette(palette: Any) -> Sequence[Any]:
    if palette is None:
        return PALETTE
    colours = list(palette) if np.iterable(palette) and not isinstance(palette, str) else []
    if not colours or not all(map(is_color_like, colours)):
        raise InputError(f'`palette=` must be a list of colours such as ["#0072b2", "orange"], not {quoted(palette)}.')
    return colours


class Painter:
    def __init__(self, chart: Chart, ax: Axes, palette: Sequence[Any] = PALETTE) -> None:
        self.chart, self.ax, self.marks = chart, ax, list(chart.fitted())
        paper = to_rgb(ax.get_facecolor()) if to_rgba(ax.get_facecolor())[3] else (1.0, 1.0, 1.0)
        ink, muted = ("#1b2028", "#69727f") if sum(paper) > 1.5 else ("#e8ebf0", "#9aa4b2")
        self.inks = {name: to_rgb(colour) for name, colour in zip(SERIES, cycle(palette))}
        self.inks |= {"paper": paper, "ink": to_rgb(ink), "muted": to_rgb(muted)}
        self.inks["dark"] = min(paper, self.inks["ink"], key=sum)
        words = [chart.title, chart.x.title, chart.y.title]
        words += [text for scale in (chart.x, chart.y) for _, text in scale.named or ()]
        words += [mark.text if isinstance(mark, Note) else mark.label for mark in self.marks]
        #: Keeps names as text: neither $ nor TeX's characters mean anything.
        self.plain: dict[str, Any] = {"parse_math": False, "usetex": False, "fontfamily": families_for("".join(words))}

    def paint(self, legend_below: bool) -> Axes:
        self._frame()
        entries: dict[str, Artist] = {}
        for order, mark in enumerate(self.marks):
            if isinstance(mark, Note):
                self._note(mark)
            else:
                entries.setdefault(mark.label, self._draw(mark, 2 + order / len(self.marks)))
        entries.pop("", None)
        if entries:
            self._legend(entries, legend_below)
        return self.ax

    def _tint(self, ink: str, strength: float) -> Colour:
        red, green, blue = np.array(self.inks[ink]) * strength + np.array(self.inks["paper"]) * (1 - strength)
        return min(red, 1.0), min(green, 1.0), min(blue, 1.0)

    def _frame(self) -> None:
        ax, chart = self.ax, self.chart
        self._axis("x", chart.x)
        self._axis("y", chart.y)
        ax.set_title(chart.title, loc="center", x=0, ha="left", fontsize=11, color=self.inks["ink"], **self.plain)
        ax.set_axisbelow(True)
        for side, spine in ax.spines.items():
            spine.set(visible=side == "bottom" and chart.x.kind != "category", color=self._tint("muted", 0.6))
        if chart.slanted:
            for label in ax.get_xticklabels():
                label.set(rotation=45, ha="right", rotation_mode="anchor")
        if chart.right:
            ratio = chart.right.high / chart.y.high
            right = ax.secondary_yaxis("right", (lambda y: np.multiply(y, ratio), lambda y: np.divide(y, ratio)))
            right.set_ylabel(chart.right.title, fontsize=9.5, color=self.inks["ink"])
            right.tick_params(length=0, labelsize=9, labelcolor=self.inks["muted"])
            right.spines["right"].set_visible(False)

    def _axis(self, name: str, scale: Scale) -> None:
        ax, axis = self.ax, getattr(self.ax, f"{name}axis")
        set_scale = getattr(ax, f"set_{name}scale")
        if scale.kind == "squeezed":
            set_scale("function", functions=(scale.forward, scale.inverse))
        elif scale.kind in ("log", "logit"):
            set_scale(scale.kind, nonpositive="clip")
        # Matplotlib keeps choosing a plain axis's ticks, so that they follow if the user changes its limits.
        if scale.kind != "linear" or scale.named is not None or scale.offset:
            ticks = scale.ticks()
            axis.set_ticks([value for value, _ in ticks], [text for _, text in ticks], **self.plain)
            axis.set_ticks([], minor=True)
        getattr(ax, f"set_{name}lim")(scale.low, scale.high)
        axis.set_label_text(scale.title, fontsize=9.5, color=self.inks["ink"], **self.plain)
        named = scale.kind == "category"
        axis.set_tick_params(length=0, pad=5, labelsize=9, labelcolor=self.inks["ink" if named else "muted"])
        axis.grid(False)
        if not named:
            axis.grid(True, color=self._tint("muted", 0.16), linewidth=0.7)

    def _draw(self, mark: Drawn, order: float) -> Artist:
        """Adds the mark, and returns what stands for it in the legend."""
        ax, colour = self.ax, self.inks[mark.ink]
        shared: dict[str, Any] = {"zorder": order, "label": mark.label or None}
        if isinstance(mark, Line):
            width, dashes = _LINES[mark.style]
            return ax.plot(mark.x, mark.y, color=colour, linewidth=width, linestyle=dashes, marker="", **shared)[0]
        if isinstance(mark, Dots):
            look: dict[str, Any] = {"markersize": 5.5, "markeredgewidth": 1.2, "clip_on": False}
            if mark.style == "small":
                look = {"markersize": 3.2, "markeredgewidth": 0, "alpha": 0.6}
            fill = self.inks["paper"] if mark.style == "hollow" else colour
            return ax.plot(mark.x, mark.y, "o", color=colour, markerfacecolor=fill, **look, **shared)[0]
        corners = list(np.stack([mark.x, mark.y], axis=-1))
        if isinstance(mark, Whiskers):
            return ax.add_collection(LineCollection(corners, colors=[colour], linewidths=1.3, **shared), autolim=False)
        face = (*colour, mark.strength) if mark.style == "wash" else (*self._tint(mark.ink, mark.strength), 1.0)
        edge, width = {"wash": (face, 0.0), "cell": (face, 0.6), "tile": (self.inks["paper"], 1.5)}[mark.style]
        shapes = PolyCollection(corners, facecolors=[face], edgecolors=[edge], linewidths=width, **shared)
        ax.add_collection(shapes, autolim=False)
        return Patch(facecolor=face, linewidth=0)

    def _note(self, note: Note) -> None:
        across, up, offset = _ANCHORS[note.anchor]
        self.ax.annotate(
            note.text,
            (note.x, note.y),
            offset,
            textcoords="offset points",
            ha=across,
            va=up,
            fontsize=12 if note.size == "large" else 8,
            color=self.inks[note.ink],
            annotation_clip=False,
            zorder=4,
            **self.plain,
        )

    def _legend(self, entries: dict[str, Artist], below: bool) -> None:
        """Below the axes where the layout makes room for it, else in their emptiest corner."""
        place: dict[str, Any] = {"loc": "best", "framealpha": 0.85, "edgecolor": "none"}
        if below:
            under = offset_copy(self.ax.transAxes, self.ax.get_figure(), y=-34, units="points")  # type: ignore[arg-type]
            longest = max(map(len, entries))
            columns = 3 if longest < 18 else 2 if longest < 32 else 1
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under, "ncols": columns}
            place["frameon"] = False
        # Matplotlib hides a label that begins with an underscore, so the real ones are set afterwards.
        legend = self.ax.legend(list(entries.values()), ["-"] * len(entries), fontsize=8.5, **place)
        for text, label in zip(legend.get_texts(), entries, strict=True):
            text.set(text=label, color=self.inks["ink"], **self.plain)
