"""All that a comparison of models holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Generic, Self, TypeVar

from calipers.results.estimates import ByLabel, ByMetric, ByModel, Check, Difference, Finding, Record
from calipers.results.plain import Stored, to_plain
from calipers.results.report import FORMAT, ReportData, read_fields

Model = TypeVar("Model", bound=ReportData, covariant=True)

#: Challenger -> metric -> its difference from the reference.
Differences = Mapping[str, ByMetric[Difference]]


@dataclass(frozen=True, eq=False)
class Standing(Record):
    """A model's place on the leaderboard, by the primary metric."""

    model: str
    rank: int
    value: float
    low: float
    high: float
    p_adjusted: float  #: of its paired difference from the best
    tied_with_best: bool  #: the best, or not to be told from it


@dataclass(eq=False, repr=False)
class ComparisonData(Stored, Generic[Model]):
    task: str
    rows: int
    level: float
    reference: str
    primary: str
    models: Mapping[str, Model]
    differences: Differences
    leaderboard: list[Standing]
    verdict: str = ""  #: one plain sentence
    #: Where the best two cannot be told apart: about how many rows would do it if their difference is as it seems.
    rows_needed: int | None = None
    findings: list[Finding] = field(default_factory=list)  #: about the comparison; each model has its own too
    #: With tuned thresholds, the differences of the models' cross-fitted metrics.
    cross_fitted: Differences = field(default_factory=dict)
    #: Column -> slice -> differences there, adjusted across slices. Each model's report has the slices' own metrics.
    slices: Mapping[str, ByLabel[Differences]] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)  #: the gates that the command was given

    def __post_init__(self) -> None:
        self.models, self.differences = ByModel(self.models), ByModel(self.differences)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: an undefined number is null."""
        return {"format": FORMAT, **{f.name: to_plain(getattr(self, f.name)) for f in fields(ComparisonData)}}

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any], model_type: type[ReportData] = ReportData) -> Self:
        def read_slices(by: Mapping[str, Any]) -> dict[str, ByLabel[Differences]]:
            own = plain["models"][plain["reference"]]["slices"]
            return {
                column: ByLabel({own[column][key]["label"]: _differences(entry) for key, entry in slices.items()})
                for column, slices in by.items()
            }

        readers = {
            "models": lambda models: {name: model_type.from_dict(report) for name, report in models.items()},
            "differences": _differences,
            "cross_fitted": _differences,
            "leaderboard": lambda standings: [Standing.from_dict(entry) for entry in standings],
            "findings": lambda found: [Finding.from_dict(entry) for entry in found],
            "checks": lambda found: [Check.from_dict(entry) for entry in found],
            "slices": read_slices,
        }
        return cls(**read_fields(ComparisonData, plain, readers))


def _differences(plain: Mapping[str, Any]) -> Differences:
    return {
        model: ByMetric({name: Difference.from_dict(entry) for name, entry in metrics.items()})
        for model, metrics in plain.items()
    }
