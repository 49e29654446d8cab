"""Which models, slices and targets a figure shows when there are too many for all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from calipers.errors import InputError, listed, quoted
from calipers.formulas import METRICS
from calipers.inputs.labels import Label
from calipers.render.plots.chart import MAIN, SERIES
from calipers.render.plots.scales import shortened
from calipers.render.report_document import slice_metrics
from calipers.results.comparison import ComparisonData
from calipers.results.digits import value_text
from calipers.results.estimates import Part
from calipers.results.report import ReportData

Comparison = ComparisonData[ReportData]
Result = ReportData | Comparison

#: Below this share of the rows, a class is squeezed into a corner of linear axes.
RARE = 0.05


@dataclass(frozen=True)
class Model:
    name: str  #: empty for a lone report
    report: ReportData
    ink: str = MAIN

    @property
    def label(self) -> str:
        return shortened(self.name) or "Model"

    def scored(self, metric: str, title: str) -> str:
        """The legend's entry, with the number that sums up the curve."""
        return f"{self.label}, {title} {value_text(self.report[metric])}"


@dataclass(frozen=True)
class Cast:
    models: list[Model]
    comparison: Comparison | None = None
    neighbours: tuple[Model, ...] = ()  #: drawn in figures alongside, which must have the same axes

    @classmethod
    def of(cls, result: Result) -> "Cast":
        """A comparison's reference and its leaders, as many as there are colours, in the order given."""
        if isinstance(result, ReportData):
            return cls([Model("", result)])
        ranked = list(dict.fromkeys([result.reference, *(entry.model for entry in result.leaderboard)]))
        names = [name for name in result.models if name in ranked[: len(SERIES)]]
        return cls([Model(name, result.models[name], ink) for name, ink in zip(names, SERIES, strict=False)], result)

    def only(self, name: str) -> "Cast":
        if self.comparison is None:
            raise InputError("`model=` picks one model of a comparison, and this is a single model's report.")
        report = choose("model", name, self.comparison.models)
        return Cast([next((model for model in self.models if model.name == name), Model(name, report))])

    def having(self, test: Callable[[ReportData], object]) -> "Cast":
        return replace(self, models=[model for model in self.models if test(model.report)])

    @property
    def first(self) -> ReportData:
        return self.models[0].report

    @property
    def leaders(self) -> list[Model]:
        """The models, best first."""
        ranks = {entry.model: entry.rank for entry in self.comparison.leaderboard} if self.comparison else {}
        return sorted(self.models, key=lambda model: ranks.get(model.name, 0))

    @property
    def alone(self) -> bool:
        return len(self.models) == 1

    def titled(self, title: str) -> str:
        if self.alone and self.models[0].name:
            return f"{title}: {self.models[0].label}"
        total = len(self.comparison.models) if self.comparison else 1
        return f"{title}: {len(self.models)} of {total} models" if len(self.models) < total else title


def choose(option: str, key: Any, among: Mapping[Any, Any]) -> Any:
    try:
        return among[key]
    except (KeyError, TypeError):
        raise InputError(f"There is no {option} {quoted(key)}. Choose from {listed(among)}.") from None


def positive_share(report: ReportData) -> float:
    """The share of the positive class, in a report that has a table of thresholds."""
    table = report.curves["thresholds"]
    positives = float(table["tp"][0] + table["fn"][0])
    return positives / (positives + float(table["fp"][0] + table["tn"][0]))


def badness(metric: str, value: float) -> tuple[bool, float]:
    """A sort key that puts the worst value first and the undefined ones last."""
    return (True, 0.0) if value != value else (False, -METRICS[metric].shortfall(value))


def weak_slices(report: ReportData, column: str) -> set[Label]:
    return {f.evidence["slice"] for f in report.findings if f.code == "weak-slice" and f.evidence["column"] == column}


def worst_slices(report: ReportData, column: str, limit: int, metric: str | None = None) -> list[Part]:
    """Those that a finding names, and then the others from the worst."""
    name, weak = metric or slice_metrics(report)[-1], weak_slices(report, column)
    parts = report.slices[column].values()
    return sorted(parts, key=lambda part: (part.label not in weak, badness(name, part[name].value)))[:limit]


def worst_targets(report: ReportData, limit: int) -> list[Part]:
    """By R², since targets seldom share their units."""
    return sorted(report.targets.values(), key=lambda part: badness("r2", part["r2"].value))[:limit]


def worst_changes(comparison: Comparison, column: str, models: list[str], metric: str, limit: int) -> list[Label]:
    """The slices where a challenger is clearly worse than the reference, and then those where one seems to be."""
    slices, direction = comparison.slices[column], METRICS[metric].direction

    def key(label: Label) -> tuple[bool, bool, float]:
        gaps = [slices[label][model][metric] for model in models]
        gains = [direction * gap.value if direction else -abs(gap.value) for gap in gaps if gap.value == gap.value]
        return all(gap.verdict != "worse" for gap in gaps), not gains, min(gains, default=0.0)

    return sorted(slices, key=key)[:limit]


def of_all(shown: int, total: int, noun: str) -> str:
    """Says so when only the worst are shown."""
    return f"the {shown:,} worst of {total:,} {noun}" if shown < total else ""
