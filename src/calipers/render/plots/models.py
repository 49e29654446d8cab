"""Which models, slices and targets a figure shows when there are too many for all."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from calipers.errors import InputError, listed, quoted
from calipers.render.document import Comparison, Result
from calipers.render.plots.chart import MAIN, SERIES
from calipers.results.digits import value_text
from calipers.results.names import shortened, shortened_apart
from calipers.results.report import ReportData

#: Below this share of the rows, a class is squeezed into a corner of linear axes.
RARE = 0.05


@dataclass(frozen=True)
class PlottedModel:
    name: str  #: empty for a lone report
    report: ReportData
    ink: str = MAIN
    short_name: str = ""  #: told apart from the other models' names

    @property
    def label(self) -> str:
        return self.short_name or shortened(self.name) or "Model"

    def scored(self, metric: str, title: str) -> str:
        """The legend's entry, with the number that sums up the curve."""
        return f"{self.label}, {title} {value_text(self.report[metric])}"


@dataclass(frozen=True)
class Population:
    """Rows with one share of positives, on which lines such as guessing depend."""

    share: float
    report: ReportData
    ink: str = "muted"
    whose: str = ""  #: ends such a line's entry in the legend


@dataclass(frozen=True)
class PlottedModels:
    models: list[PlottedModel]
    comparison: Comparison | None = None
    neighbours: tuple[PlottedModel, ...] = ()  #: drawn in figures alongside, which must have the same axes

    @classmethod
    def of(cls, result: Result) -> "PlottedModels":
        """A comparison's reference and its leaders, as many as there are colours, in the order given."""
        if isinstance(result, ReportData):
            return cls([PlottedModel("", result)])
        ranked = list(dict.fromkeys([result.reference, *(entry.model for entry in result.leaderboard)]))
        names = [name for name in result.models if name in ranked[: len(SERIES)]]
        short, inks = short_names(result), zip(names, SERIES, strict=False)
        return cls([PlottedModel(name, result.models[name], ink, short[name]) for name, ink in inks], result)

    def only(self, name: str) -> "PlottedModels":
        if self.comparison is None:
            raise InputError("`model=` picks one model of a comparison, and this is a single model's report.")
        report = choose("model", name, self.comparison.models)
        other = PlottedModel(name, report, MAIN, short_names(self.comparison)[name])
        return PlottedModels([next((model for model in self.models if model.name == name), other)])

    def having(self, test: Callable[[ReportData], object]) -> "PlottedModels":
        return replace(self, models=[model for model in self.models if test(model.report)])

    @property
    def first(self) -> ReportData:
        return self.models[0].report

    @property
    def slices(self) -> Mapping[str, Mapping[Any, Any]]:
        """By column. Separate reports are compared only in the slices that they share."""
        return self.comparison.slices if self.comparison else self.first.slices

    @property
    def leaders(self) -> list[PlottedModel]:
        """The models, best first."""
        ranks = {entry.model: entry.rank for entry in self.comparison.leaderboard} if self.comparison else {}
        return sorted(self.models, key=lambda model: ranks.get(model.name, 0))

    @property
    def alone(self) -> bool:
        return len(self.models) == 1

    def populations(self, share: Callable[[ReportData], float]) -> list[Population]:
        """One for all the models, unless they are separate reports whose shares differ."""
        each = [Population(share(m.report), m.report, m.ink, f": {m.label}") for m in self.models]
        same = all(math.isclose(own.share, each[0].share) for own in each)
        return [Population(each[0].share, self.first)] if same else each

    def titled(self, title: str) -> str:
        if self.alone and self.models[0].name:
            return f"{title}: {self.models[0].label}"
        total = len(self.comparison.models) if self.comparison else 1
        return f"{title}: {len(self.models)} of {total} models" if len(self.models) < total else title


def short_names(comparison: Comparison) -> dict[str, str]:
    return dict(zip(comparison.models, shortened_apart(comparison.models), strict=True))


def choose(option: str, key: Any, among: Mapping[Any, Any]) -> Any:
    try:
        return among[key]
    except (KeyError, TypeError):
        raise InputError(f"There is no {option} {quoted(key)}. Choose from {listed(among)}.") from None
