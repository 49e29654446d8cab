"""The threshold explorer: each model's counts at its stored thresholds, among which the page's script picks."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.errors import series
from calipers.render.cells import amount, row_term
from calipers.render.document import Result
from calipers.render.page.drawing import Drawing
from calipers.render.plots.cutoffs import OUTCOMES, distributions
from calipers.render.plots.histogram import threshold_places
from calipers.render.plots.models import PlottedModel, PlottedModels
from calipers.render.plots.ranking import gain
from calipers.results.cutoffs import (
    decimal_text,
    has_both_classes,
    is_single,
    neighbours,
    own_row,
    positive_share,
    row_threshold,
    share_a_scale,
    threshold_text,
)
from calipers.results.digits import brief, fixed, percent_places
from calipers.results.report import ReportData

_RATES = ("precision", "recall", "specificity", "f1", "accuracy")
_TARGETS = ("recall", "precision", "specificity")
_DIGITS = 4
_PLACES = 10_000


@dataclass(frozen=True)
class Track:
    """One model in the explorer."""

    model: PlottedModel
    shown: Mapping[str, str]  #: the first row shown, which is also all that a page without scripts has
    place: float  #: of that row, along the figure
    data: Mapping[str, Any]

    @classmethod
    def of(cls, model: PlottedModel, places: Array, prices: Mapping[str, float]) -> "Track":
        report, table = model.report, model.report.curves["thresholds"]
        start = _first_row(report)
        texts = [
            decimal_text(row_threshold(table, row)) if flagged else "above all"
            for row, flagged in enumerate(table["flagged"].tolist())
        ]
        if report.threshold is not None:
            texts[start] = threshold_text(report)
        counts = {name: table[name][start].item() for name in OUTCOMES}
        by_row = bool(report.cost_columns)
        errors = {kind: table[f"{kind}_amount" if by_row else kind] for kind in prices}
        cost = sum(price * errors[kind][start] for kind, price in prices.items()) / sum(counts.values())
        below, above = neighbours(table)
        gapless = bool(table["gapless"][0])
        data = {
            "name": model.label,
            "start": start,
            "thresholds": ";".join(texts),
            "places": _packed((places * _PLACES).round()),
            "positives": _packed(np.diff(table["tp"], prepend=0)),
            "negatives": _packed(np.diff(table["fp"], prepend=0)),
            # A cost is linear in the prices, so the amount of each kind of error is all the script needs.
            "amounts": {kind: _packed(column) for kind, column in errors.items()} if by_row else None,
            "above": _packed(np.where(np.isnan(above), np.inf, above)),
            "below": None if gapless else _packed(np.where(np.isnan(below), -np.inf, below)),
            "single": is_single(table),
            "holdsCheapest": gapless or (not by_row and "hull" in table and bool(table["hull"][0])),
        }
        rates = {name: float(table[name][start]) for name in (*_RATES, "flagged")}
        shown = {name: amount(count) for name, count in counts.items()}
        shown |= {name: fixed(rate, max(_DIGITS, percent_places(rate) + 2)) for name, rate in rates.items()}
        shown |= {"threshold": texts[start], "cost": brief(cost, _DIGITS)}
        return cls(model, shown, round(float(places[start]), 4), data)


@dataclass(frozen=True)
class Explorer:
    drawing: Drawing
    tracks: list[Track]
    along: str  #: what the horizontal axis shows: "threshold", or the share "flagged"
    labels: tuple[str, str]  #: the negative class and the positive one
    rates: Mapping[str, str]  #: each one's title
    targets: Mapping[str, str]
    outcomes: Mapping[str, tuple[str, str]]
    prices: Mapping[str, str]  #: of each kind of error, as first shown
    amounts: Mapping[str, str]  #: what a price multiplies, where each row has its own cost
    remark: str

    @classmethod
    def of(cls, result: Result) -> "Explorer":
        plotted = PlottedModels.of(result).having(has_both_classes)
        if not plotted.models and not isinstance(result, ReportData):  # only models far down the ranking have scores
            name = next(name for name, report in result.models.items() if has_both_classes(report))
            plotted = PlottedModels.of(result).only(name)
        report, reports = plotted.first, [model.report for model in plotted.models]
        # Scores that mean different things share no threshold, but any models can flag the same share of the rows.
        if plotted.alone or share_a_scale(reports):
            along, chart = "threshold", distributions(plotted)
            places = [threshold_places(each, chart.x) for each in reports]
        else:
            along, chart = "flagged", gain(plotted)
            places = [chart.x.position(each.curves["thresholds"]["flagged"]).clip(0, 1) for each in reports]
        prices = report.costs or {"fn": 1.0, "fp": 1.0}
        negative, positive = map(str, report.classes.labels)
        return cls(
            Drawing.of(chart),
            [Track.of(model, own, prices) for model, own in zip(plotted.models, places, strict=True)],
            along,
            (negative, positive),
            {name: row_term(report, name).title for name in _RATES} | {"flagged": "Share flagged"},
            {name: report.describe(name).title for name in _TARGETS},
            OUTCOMES,
            {kind: f"{price:.15g}" for kind, price in prices.items()},
            {kind: name or "each row's amount" for kind, name in report.cost_columns.items()},
            _remark(reports),
        )

    @property
    def data(self) -> Mapping[str, Any]:
        return {"tracks": [t.data for t in self.tracks], "along": self.along, "digits": _DIGITS, "width": _PLACES}


def _first_row(report: ReportData) -> int:
    own = _own_counts(report)
    return int(np.abs(report.curves["thresholds"]["flagged"] - positive_share(report)).argmin()) if own is None else own


def _own_counts(report: ReportData) -> int | None:
    """The row with the report's own counts. Labels that were given apart from the scores may have none."""
    table, matrix = report.curves["thresholds"], report.confusion
    if report.threshold is not None or matrix is None:
        return own_row(report)
    same = np.isclose([table["tp"], table["fp"]], [[matrix.tp], [matrix.fp]], 1e-9, 0).all(axis=0)
    return int(same.argmax()) if same.any() else None


@np.errstate(all="ignore")
def _packed(numbers: Array) -> tuple[str, str]:
    """The name of the smallest typed array that holds the numbers exactly, and its bytes in Base64."""
    kind = next((kind for kind in ("<u1", "<u2", "<f4") if (numbers.astype(kind) == numbers).all()), "<f8")
    return f"{np.dtype(kind).name.capitalize()}Array", base64.b64encode(numbers.astype(kind).tobytes()).decode()


def _remark(reports: list[ReportData]) -> str:
    tables = [report.curves["thresholds"] for report in reports]
    text, first = "", reports[0]
    if first.proxy:
        text += "These counts are of the labelled rows alone, so the rates differ from those estimated with the judge. "
    if first.folds and first.folds.first_repeat_only:
        text += "These counts take each row's first prediction. "
    if not all(table["gapless"][0] for table in tables):
        sizes = series(f"{len(table['tp']):,}" for table in tables)
        text += f"The page holds {sizes} thresholds, and the counts are exact at each. "
    if any(_own_counts(report) is None for report in reports):
        text += "Where no threshold was set, this starts where as many rows are flagged as are positive. "
    return f"{text}A threshold picked on these rows will look a little better here than on new ones."
