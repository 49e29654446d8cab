"""A search's score along one parameter."""

import numpy as np

from calipers.render.cells import level_text
from calipers.render.document import Comparison
from calipers.render.plots.chart import MAIN, Chart, Dots, Line, Mark, Whiskers
from calipers.render.plots.models import PlottedModels, choose
from calipers.render.plots.scales import categories, short, spanning
from calipers.results.digits import with_interval
from calipers.results.names import shortened

#: More distinct numbers than this, as a random search has, go on an axis and are not named one by one.
_MOST_NAMED = 10


def searched_parameters(comparison: Comparison | None) -> dict[str, None]:
    reports = comparison.models.values() if comparison else ()
    return {name: None for report in reports for name in report.parameters or ()}


def parameters(plotted: PlottedModels, *, parameter: str | None = None) -> Chart:
    comparison = plotted.comparison
    assert comparison is not None
    searched = searched_parameters(comparison)
    name = next(iter(searched)) if parameter is None else parameter
    name = name if name in searched else str(name).rpartition("__")[2]
    choose("parameter", name, searched)
    settings = {model: own[name] for model, r in comparison.models.items() if name in (own := r.parameters or {})}
    standings = [entry for entry in comparison.leaderboard if entry.model in settings]
    tried = sorted(set(settings.values()), key=lambda value: (isinstance(value, str), value))
    scores, tied = np.array([entry.value for entry in standings]), np.array([e.tied_with_best for e in standings])
    marks: list[Mark] = []
    if len(tried) > _MOST_NAMED and not any(isinstance(value, str) for value in tried):
        places = np.array([settings[entry.model] for entry in standings], np.float64)
        logarithmic = places.max() > 100 * places.min() > 0
        places = np.log10(places) if logarithmic else places
        x, ends, caption = spanning(f"log10 of {name}" if logarithmic else name, places), [], ""
    else:
        x = categories(name, [value if isinstance(value, str) else short(value) for value in tried])
        places = np.array([tried.index(settings[entry.model]) for entry in standings], np.float64)
        along, first = np.unique(places, return_index=True)
        ends = [(standings[at].low, standings[at].high) for at in first]
        marks.append(Whiskers(along[:, None], ends, MAIN))
        marks += [] if isinstance(tried[-1], str) else [Line(along, scores[first], MAIN, style="thin")]
        caption = f" The best at each value has its {level_text(comparison.level)}."
    marks.append(Dots(places[~tied], scores[~tied], "muted", "Worse than the best", "hollow"))
    marks.append(Dots(places[tied], scores[tied], MAIN, "Best, or tied with it"))
    title, top = comparison.describe(comparison.primary).title, standings[0]
    return Chart(
        f"{title} by {shortened(name)}",
        x,
        spanning(title, [*scores, *np.ravel(ends)]),
        marks,
        f"Each dot is a candidate's mean over the splits.{caption}",
        f"The highest score is {with_interval(top)}, for {top.model}.",
    )
