"""The pointwise band about a curve."""

from collections.abc import Callable

import numpy as np

from calipers.blocks import Array
from calipers.render.plots.chart import Mark, Shapes
from calipers.render.plots.models import PlottedModels
from calipers.render.plots.scales import Scale
from calipers.results.cutoffs import has_band
from calipers.results.report import ReportData

#: More bands than this hide one another.
_MOST_BANDS = 3


def bands(
    plotted: PlottedModels,
    name: str,
    columns: tuple[str, str],
    x: Scale,
    y: Scale,
    where: Callable[[ReportData, Array], Array | bool] = lambda report, across: True,
) -> list[Mark]:
    """From the table of this name in each model's `bands`. `columns` name its place across, and the rate."""
    marks: list[Mark] = []
    for model in plotted.models if len(plotted.models) <= _MOST_BANDS else ():
        if has_band(table := model.report.bands.get(name, {})):
            across, low, high = (table[key] for key in (columns[0], f"{columns[1]}_low", f"{columns[1]}_high"))
            known = (~np.isnan(low + high) & where(model.report, across)).nonzero()[0]
            runs = np.split(known, (np.diff(known) > 1).nonzero()[0] + 1)
            label = f"Pointwise {model.report.level * 100:.10g}% band"
            for run in filter(len, runs):
                outline = np.append(across[run], across[run[::-1]]), np.append(low[run], high[run[::-1]])
                marks.append(Shapes([x.clamp(outline[0])], [y.clamp(outline[1])], model.ink, label, 0.16))
    return marks


def about_bands(plotted: PlottedModels, marks: list[Mark]) -> str:
    text = " The shaded band is pointwise: it holds at each point, not along the whole curve at once."
    return text + " Overlap is no test of a difference." * (not plotted.alone) if marks else ""
