"""Forest plots: one interval a row, for slices and for differences between models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calipers.errors import listed
from calipers.formulas import Description
from calipers.render.cells import key_metrics, level_text
from calipers.render.document import Comparison
from calipers.render.plots.chart import ALERT, MAIN, Chart, Dots, Mark, Whiskers, upright_line
from calipers.render.plots.models import PlottedModel, PlottedModels, choose, short_names
from calipers.render.plots.scales import categories, spanning
from calipers.render.worst import of_all, slice_metrics, weak_slices, worst_changes, worst_slices
from calipers.results.digits import Ranged, value_text, with_interval
from calipers.results.estimates import Difference, Estimate
from calipers.results.names import shortened_apart

_NO_VALUE = Estimate(np.nan)
_SPOKEN_ROWS = 8
_IN_TARGET_UNITS = ("rmse", "mae", "bias", "median_absolute_error")


@dataclass(frozen=True)
class _Series:
    label: str
    ink: str
    entries: Sequence[Ranged]  #: one for each row

    def marks(self, offset: float) -> Iterator[Mark]:
        rows = np.arange(len(self.entries)) + offset
        values = np.array([entry.value for entry in self.entries])
        unclear = np.array([isinstance(entry, Difference) and entry.verdict == "unclear" for entry in self.entries])
        yield Whiskers([(entry.low, entry.high) for entry in self.entries], rows[:, None], self.ink)
        yield Dots(values[~unclear], rows[~unclear], self.ink, self.label)
        yield Dots(values[unclear], rows[unclear], self.ink, self.label, "hollow")


def _forest(
    title: str,
    axis: str,
    names: Sequence[object],
    series: Sequence[_Series],
    reference: tuple[float, str],
    caption: str,
    dodge: bool = True,
) -> Chart:
    numbers = [n for each in series for entry in each.entries for n in (entry.value, entry.low, entry.high)]
    undefined = [all(np.isnan(each.entries[row].value) for each in series) for row in range(len(names))]
    shown = shortened_apart(names, 22 if any(undefined) else 28)
    shown = [name + " (n/a)" * absent for name, absent in zip(shown, undefined, strict=True)]
    x, y = spanning(axis, [*numbers, reference[0]]), categories("", shown, downwards=True)
    step = min(0.24, 0.8 / len(series)) * dodge
    marks = [mark for index, each in enumerate(series) for mark in each.marks((index - (len(series) - 1) / 2) * step)]
    said = [
        f"{name}{f', {each.label}' if each.label else ''}: {with_interval(each.entries[row])}."
        for row, name in enumerate(shortened_apart(names[:_SPOKEN_ROWS]))
        for each in series
        if each.entries[row] is not _NO_VALUE
    ]
    return Chart(title, x, y, [upright_line(reference[0], y, reference[1]), *marks], caption, " ".join(said))


def slices(plotted: PlottedModels, *, by: str | None = None, metric: str | None = None, top: int = 20) -> Chart:
    report = plotted.first
    column = next(iter(plotted.slices), None) if by is None else by
    total = len(choose("sliced column", column, plotted.slices))
    assert column is not None
    if plotted.comparison is not None:
        return _changes_by_slice(plotted, plotted.comparison, column, metric, top)
    name = report.describe(metric).name if metric else slice_metrics(report)[-1]
    overall, title = choose("metric", name, report.metrics), report.describe(name).title
    parts, weak = worst_slices(report, column, top, name), weak_slices(report, column)
    series = [
        _Series(label, ink, [part[name] if (part.label in weak) == flagged else _NO_VALUE for part in parts])
        for label, ink, flagged in (("", MAIN, False), ("Flagged as weak", ALERT, True))
    ]
    caption = (
        f"Each slice with its {level_text(report.level)}, {'the flagged ones and then the ' * bool(weak)}worst first."
    )
    heading = _heading(
        plotted.titled(f"{title} by {_column_name(plotted, column)}"), of_all(len(parts), total, "slices")
    )
    reference = overall.value, f"All rows, {value_text(overall)}"
    return _forest(
        heading,
        _directed(title, report.describe(name)),
        [part.label for part in parts],
        series,
        reference,
        caption,
        False,
    )


def _changes_by_slice(
    plotted: PlottedModels, comparison: Comparison, column: str, metric: str | None, top: int
) -> Chart:
    name = comparison.describe(metric).name if metric else comparison.primary
    challengers, found = _challengers(plotted, comparison, name), comparison.slices[column]
    labels = worst_changes(comparison, column, [model.name for model in challengers], name, top)
    series = [_Series(m.label, m.ink, [found[label][m.name][name] for label in labels]) for m in challengers]
    title = _heading(
        f"Change in {comparison.describe(name).phrase} by {_column_name(plotted, column)}",
        of_all(len(labels), len(found), "slices"),
    )
    chart = _gaps(comparison, title, name, labels, series)
    drawn = {comparison.reference, *(model.name for model in challengers)}
    if left_out := [short for model, short in short_names(comparison).items() if model not in drawn]:
        cut = f"{len(challengers)} of {len(comparison.differences)} challengers"
        caption = f"{chart.caption} Left out: {listed(left_out)}."
        return replace(chart, title=f"{title}{';' if len(labels) < len(found) else ':'} {cut}", caption=caption)
    return chart


def differences(plotted: PlottedModels, *, metric: str | Sequence[str] | None = None, top: int = 20) -> Chart:
    comparison = plotted.comparison
    assert comparison is not None
    asked = [metric] if isinstance(metric, str) else metric
    names = [comparison.describe(name).name for name in asked] if asked else _comparable(comparison)
    # With tuned thresholds, the verdict rests on the cross-fitted differences.
    gaps = {model: {**own, **comparison.cross_fitted.get(model, {})} for model, own in comparison.differences.items()}
    fair = ", cross-fitted" * any(name in own for own in comparison.cross_fitted.values() for name in names)
    if len(names) > 1:
        models = {model.name: model for name in names for model in _challengers(plotted, comparison, name)}.values()
        series = [_Series(m.label, m.ink, [gaps[m.name].get(name, _NO_VALUE) for name in names]) for m in models]
        rows = [
            comparison.describe(name).title + {1: " ↑", -1: " ↓", 0: ""}[comparison.describe(name).direction]
            for name in names
        ]
        return _gaps(comparison, plotted.titled(f"Differences from the reference{fair}"), None, rows, series)
    name = names[0]
    _challengers(plotted, comparison, name)
    ranked = [entry.model for entry in comparison.leaderboard if name in gaps.get(entry.model, ())]
    cut = f"the best {top} of {len(ranked)} challengers" if len(ranked) > top else ""
    series = [_Series("", MAIN, [gaps[model][name] for model in ranked[:top]])]
    title = _heading(f"Change in {comparison.describe(name).phrase}{fair}", cut)
    return _gaps(comparison, title, name, ranked[:top], series)


def _challengers(plotted: PlottedModels, comparison: Comparison, metric: str) -> list[PlottedModel]:
    shown = [model for model in plotted.models if model.name != comparison.reference]
    choose("compared metric", metric, {name: None for model in shown for name in comparison.differences[model.name]})
    return [model for model in shown if metric in comparison.differences[model.name]]


def _comparable(comparison: Comparison) -> list[str]:
    """The primary metric and, with few challengers, the key metrics that can share an axis with it."""

    def units(name: str) -> str:
        if name in _IN_TARGET_UNITS:
            return "the target's"
        return "none" if name == "log_loss" or np.isfinite(comparison.describe(name).range).all() else name

    primary, gaps = comparison.primary, comparison.differences.values()
    names = key_metrics(comparison.models[comparison.reference]) if len(gaps) <= 3 else []
    shared = (name for name in names if units(name) == units(primary) and any(name in each for each in gaps))
    return list(dict.fromkeys([primary, *shared]))


def _gaps(
    comparison: Comparison, title: str, metric: str | None, rows: Sequence[object], series: Sequence[_Series]
) -> Chart:
    reference = short_names(comparison)[comparison.reference]
    axis = (
        _directed(f"Difference from {reference}", comparison.describe(metric))
        if metric
        else f"Difference from {reference}"
    )
    caption = (
        f"Differences with their {level_text(comparison.level)}s. "
        "A hollow dot is one that chance could explain, after adjusting for the number of comparisons."
    )
    caption += "" if metric else " Arrows show which way is better."
    return _forest(title, axis, rows, series, (0.0, f"Same as {reference}"), caption)


def _column_name(plotted: PlottedModels, column: str) -> str:
    return shortened_apart(plotted.slices)[list(plotted.slices).index(column)]


def _directed(label: str, metric: Description) -> str:
    return label + {1: " (higher is better)", -1: " (lower is better)", 0: ""}[metric.direction]


def _heading(title: str, cut: str) -> str:
    return f"{title}: {cut}" if cut else title
