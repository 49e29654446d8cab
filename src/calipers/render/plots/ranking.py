"""How well scores put the positives first: the ROC, precision-recall and gain curves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from calipers.blocks import Array
from calipers.render.cells import level_text
from calipers.render.plots.bands import about_bands, bands
from calipers.render.plots.chart import SERIES, Chart, Dots, Line, Mark, Whiskers, bent, diagonal, level_line
from calipers.render.plots.models import RARE, PlottedModels
from calipers.render.plots.scales import shares, unit
from calipers.results.cutoffs import positive_share, threshold_text
from calipers.results.digits import brief, percent, value_text, with_interval
from calipers.results.estimates import Estimate
from calipers.results.names import shortened_apart
from calipers.results.report import ReportData

_WORST_CLASSES = 4
#: Stored thresholds lie closer than this in recall, unless rows share a score or are few.
_LEAP = 0.03


@dataclass(frozen=True)
class _Plane:
    """The two rates that a curve relates, and the metric that is the area under it."""

    x: str
    y: str
    area: str
    abbreviation: str
    average: str  #: the table of the classes' mean curve

    def line(self, x: Array, y: Array, ink: str, label: str, style: str = "solid", exact: bool = False) -> Line:
        if self.y != "precision":
            return Line(np.append(0, x), np.append(0, y), ink, label, style)
        x, y = x[~np.isnan(y)], y[~np.isnan(y)]
        # Average precision is the area under steps; a straight line across a wide one would flatter.
        starts = np.append(0, x)[:-1]
        stepped = ((x - starts > _LEAP) | exact).nonzero()[0]
        x, y = np.insert(x, stepped, starts[stepped]), np.insert(y, stepped, y[stepped])
        return Line(x, y, ink, label, style)

    def point(self, metrics: Mapping[str, Estimate], ink: str, label: str = "") -> Iterator[Mark]:
        """Where the predicted labels stand, with the interval of each rate."""
        if self.x in metrics and self.y in metrics:
            x, y = metrics[self.x], metrics[self.y]
            yield Whiskers([[x.low, x.high], [x.value] * 2], [[y.value] * 2, [y.low, y.high]], ink)
            yield Dots([x.value], [y.value], ink, label)


_ROC = _Plane("fpr", "recall", "roc_auc", "AUC", "average_roc")
_PR = _Plane("recall", "precision", "average_precision", "AP", "average_pr")


def roc(plotted: PlottedModels, *, log: bool | None = None) -> Chart:
    marks = _curves(plotted, _ROC)
    rarest = _positive_share(plotted.first)
    log = rarest < RARE if log is None else log
    x = shares(
        "False positive rate", [np.asarray(mark.x) for mark in marks], log, max(rarest / 100, 0.5 / plotted.first.rows)
    )
    marks = [bent(mark, x) if isinstance(mark, Line) else mark for mark in marks]
    caption = "The positives found against the false alarms raised, as the threshold falls. Higher is better."
    marks.append(diagonal(x, "Guessing", (0, 1)))
    y = unit("Recall (true positive rate)")
    band = bands(plotted, "roc", ("fpr", "recall"), x, y)
    caption += _about_points(plotted, marks) + about_bands(plotted, band)
    return Chart(plotted.titled("ROC curve"), x, y, band + marks, caption, _areas(plotted, _ROC))


def pr(plotted: PlottedModels, *, log: bool | None = None) -> Chart:
    marks, own = _curves(plotted, _PR), plotted.populations(_positive_share)
    share = min(each.share for each in own)
    if log is None:
        log = share < RARE and all(model.report[_PR.area].value < 0.15 for model in plotted.models)
    levels = [np.asarray(mark.y) / 2 for mark in marks if isinstance(mark, Line) and mark.style == "dotted"]
    x, y = unit("Recall"), shares("Precision", [np.array([share / 2]), *levels], log, 1e-9)
    caption = "How many flagged rows are truly positive, as more of the positives are found. Higher is better."
    if levels:
        caption += " A dotted line is what guessing scores for the curve of its colour."
    else:
        marks += [replace(level_line(x, p.share, f"Guessing{p.whose}, {brief(p.share, 2)}"), ink=p.ink) for p in own]
    band = bands(plotted, "pr", ("recall", "precision"), x, y, _outside_ties)
    caption += _about_points(plotted, marks) + about_bands(plotted, band)
    return Chart(plotted.titled("Precision and recall"), x, y, band + marks, caption, _areas(plotted, _PR))


def _outside_ties(report: ReportData, recalls: Array) -> Array:
    """No threshold gives a recall part of the way through rows that share a score, so those have no precision."""
    table = report.curves["thresholds"]
    tied = (np.diff(table["recall"], prepend=0) > _LEAP) & (np.diff(table["fpr"], prepend=0) > _LEAP)
    return ~tied.take(table["recall"].searchsorted(recalls), mode="clip")


def gain(plotted: PlottedModels, *, log: bool | None = None) -> Chart:
    own, tables = plotted.populations(positive_share), [model.report.curves["thresholds"] for model in plotted.models]
    share = min(each.share for each in own)
    log = share < RARE if log is None else log
    x = shares("Share of rows flagged", [table["flagged"] for table in tables], log, share / 30)
    marks: list[Mark] = []
    said = []
    for model, table in zip(plotted.models, tables, strict=True):
        marks.append(bent(Line(table["flagged"], table["recall"], model.ink, model.label), x))
        row = int(np.abs(table["flagged"][1:] - 0.1).argmin()) + 1
        said.append(
            f"{model.label}: the top {percent(table['flagged'][row])} of rows hold "
            f"{percent(table['recall'][row])} of the positives."
        )
    marks += [bent(Line([0, each.share, 1], [0, 1, 1], each.ink, f"Perfect{each.whose}", "dotted"), x) for each in own]
    marks.append(diagonal(x, "Guessing", (0, 1)))
    caption = "The positives that you reach by reviewing rows from the highest score down."
    return Chart(plotted.titled("Cumulative gain"), x, unit("Share of positives found"), marks, caption, " ".join(said))


def _positive_share(report: ReportData) -> float:
    """With several classes, the mean over them."""
    return positive_share(report) if "thresholds" in report.curves else report[_PR.area].baseline


def _curves(plotted: PlottedModels, plane: _Plane) -> list[Mark]:
    if plotted.alone and "class_curves" in plotted.first.curves:
        return list(_class_curves(plotted.first, plane))
    lines: list[Mark] = []
    points: list[Mark] = []
    for model in plotted.models:
        report, label = model.report, model.scored(plane.area, plane.abbreviation)
        table = report.curves.get("thresholds") or report.curves[plane.average]
        exact = "gapless" in table and bool(table["gapless"][0])
        lines.append(plane.line(table[plane.x], table[plane.y], model.ink, label, exact=exact))
        at = "Predicted labels" if report.threshold is None else f"Threshold {threshold_text(report)}"
        points += plane.point(report.metrics, "ink", at) if plotted.alone else plane.point(report.metrics, model.ink)
    return lines + points


def _class_curves(report: ReportData, plane: _Plane) -> Iterator[Mark]:
    """Each class if there are colours enough; else their mean and the worst few."""
    table, classes = report.curves["class_curves"], report.classes
    stored = np.unique(table["class"])
    few = len(classes) <= len(SERIES)
    shown = stored if few else stored[classes.metrics["roc_auc"].value[stored].argsort(kind="stable")[:_WORST_CLASSES]]
    names = shortened_apart(classes.labels[index] for index in shown.tolist())
    for index, name, ink in zip(shown.tolist(), names, SERIES, strict=False):
        rows, entry = table["class"] == index, classes.at(index)
        label = f"{name}, {plane.abbreviation} {value_text(entry[plane.area])}"
        label += f" (guessing {brief(entry[plane.area].baseline, 2)})" * (plane is _PR)
        yield plane.line(table[plane.x][rows], table[plane.y][rows], ink, label, "solid" if few else "thin")
        if few:
            yield from plane.point(entry, ink)
        if plane is _PR:
            yield Line([0, 1], [entry[plane.area].baseline] * 2, ink, style="dotted")
    if not few:
        mean = report.curves[plane.average]
        label = f"Mean of {len(classes):,}, {plane.abbreviation} {value_text(report[plane.area])}"
        yield plane.line(mean[plane.x], mean[plane.y], "ink", label)
        if plane is _PR:
            yield Line([0, 1], [report[plane.area].baseline] * 2, "ink", style="dotted")


def _about_points(plotted: PlottedModels, marks: list[Mark]) -> str:
    text = ""
    if "class_curves" in plotted.first.curves:
        exclusive = plotted.first.task != "multilabel"
        text, classes = (" Each class is set against the rest.", "classes") if exclusive else ("", "labels")
        if not plotted.alone:
            text += f" Each curve is the mean over the {classes}."
        elif len(plotted.first.classes) > len(SERIES):
            text += f" The coloured curves are the {classes} with the lowest ROC AUC."
    if any(isinstance(mark, Dots) for mark in marks):
        text += f" A dot marks the predicted labels, with {level_text(plotted.first.level)}s."
        text += " It also draws on the judge, so it may lie off the labelled rows' curve." * bool(plotted.first.proxy)
    return text


def _areas(plotted: PlottedModels, plane: _Plane) -> str:
    return " ".join(f"{m.label}: {plane.abbreviation} {with_interval(m.report[plane.area])}." for m in plotted.models)
