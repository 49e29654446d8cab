"""All that a comparison of models holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from calipers.formulas import Description
from calipers.inputs.tasks import TaskName
from calipers.results.estimates import ByLabel, ByMetric, ByModel, Check, Difference, Finding, Record
from calipers.results.fields import dict_of, for_each, for_each_by_column, key_of, list_of, once, read_fields, stored
from calipers.results.names import quoted_among
from calipers.results.order import with_order
from calipers.results.plain import Stored, to_plain
from calipers.results.report import FORMAT, ReportData
from calipers.results.segments import Segment, segment_places

Model = TypeVar("Model", bound=ReportData, covariant=True)

#: What was compared: predictions on the same rows, reports on different rows, or the candidates of a search.
Design = Literal["paired", "unpaired", "search"]
#: Challenger -> metric -> its difference from the reference.
Differences = Mapping[str, ByMetric[Difference]]


def _differences(plain: Mapping[str, Any]) -> Differences:
    return {model: ByMetric(dict_of(Difference.from_dict)(gaps)) for model, gaps in plain.items()}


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
    #: The confidence interval of its true rank; None where not every pair of models was tested.
    rank_low: int | None = None
    rank_high: int | None = None

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Self:
        return super().from_dict({"rank_low": None, "rank_high": None, **plain})


@dataclass(eq=False, repr=False)
class ComparisonData(Stored, Generic[Model]):
    task: TaskName
    rows: int
    level: float
    reference: str
    primary: str
    models: Mapping[str, Model]
    differences: Differences = field(metadata=stored(_differences, once("overall")))
    leaderboard: list[Standing] = field(metadata=stored(list_of(Standing.from_dict)))
    verdict: str = ""  #: one plain sentence
    #: The start of the verdict, which makes its claim. The rest gives the grounds.
    headline: str = field(default="", metadata=stored(optional=True))
    #: Where the best two cannot be told apart: about how many rows would do it if their difference is as it seems.
    rows_needed: int | None = None
    #: About the comparison; each model has its own too.
    findings: list[Finding] = field(default_factory=list, metadata=stored(list_of(Finding.from_dict)))
    #: With tuned thresholds, the differences of the models' cross-fitted metrics.
    cross_fitted: Differences = field(default_factory=dict, metadata=stored(_differences, once("cross_fitted")))
    #: Column -> slice -> differences there, adjusted across slices. Each model's report has the slices' own metrics.
    slices: Mapping[str, ByLabel[Differences]] = field(
        default_factory=dict, metadata=stored(rows=for_each_by_column("slice"))
    )
    #: Those that `features` confirmed, where a challenger is worse. Each model's report has its own weak ones.
    segments: list[Segment] = field(
        default_factory=list, metadata=stored(list_of(Segment.from_dict), segment_places, optional=True)
    )
    #: The gates that the command was given.
    checks: list[Check] = field(default_factory=list, metadata=stored(list_of(Check.from_dict)))
    #: With `time`: period -> differences then, adjusted across periods. Each model's report has its own metrics.
    periods: Mapping[str, Differences] = field(
        default_factory=dict, metadata=stored(dict_of(_differences), for_each("period"), optional=True)
    )
    #: With `worst`: the rows of the table that `Comparison.worst` gives.
    worst_rows: list[dict[str, Any]] | None = field(default=None, metadata=stored(optional=True, key="worst"))
    #: The second best model minus the best, on the primary metric: the gap that the verdict cites.
    runner_up_gap: Difference | None = field(default=None, metadata=stored(Difference.from_dict, optional=True))
    design: Design = field(default="paired", metadata=stored(optional=True))

    def __post_init__(self) -> None:
        self.models, self.differences = ByModel(self.models), ByModel(self.differences)

    @property
    def quickest(self) -> str | None:
        """Of a search's candidates that tie with the best, the one that fits fastest. None for other comparisons."""
        tied = (entry.model for entry in self.leaderboard if entry.tied_with_best and self.design == "search")
        return min(tied, key=lambda model: self.models[model].fit_seconds or 0.0, default=None)

    _model_type: ClassVar[type[ReportData]] = ReportData

    def fair_differences(self, model: str) -> dict[str, Difference]:
        """A challenger minus the reference on each metric, cross-fitted where thresholds were tuned."""
        return {**self.differences[model], **self.cross_fitted.get(model, {})}

    def quoted(self, model: str) -> str:
        """A model's name for a sentence. Those of a search list its parameters, so they get more room."""
        return quoted_among(model, self.models, 200 if self.design == "search" else 60)

    def describe(self, name: str) -> Description:
        """A metric's title, meaning, range and direction, as a report's `describe` gives them.

        Args:
            name: The metric's name or alias.

        Returns:
            Its description.

        Examples:
            >>> import calipers as cp
            >>> cp.compare([1, 1, 0, 0], {"a": [1, 0, 0, 0], "b": [1, 1, 1, 0]}).describe("fpr").direction
            -1
        """
        return self.models[self.reference].describe(name)

    def to_dict(self) -> dict[str, Any]:
        """Everything that the comparison holds, as `to_json` writes it.

        Returns:
            Plain dicts, lists, numbers and text. An undefined number is None, and an infinite one "inf" or "-inf".

        Examples:
            >>> import calipers as cp
            >>> list(cp.compare([1, 0, 1], {"old": [1, 1, 1], "new": [1, 0, 0]}).to_dict()["differences"])
            ['new']
        """
        plain = {key_of(entry): to_plain(getattr(self, entry.name)) for entry in fields(ComparisonData)}
        return with_order({"format": FORMAT, **plain})

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Self:
        """Read back what `to_dict` gave.

        Args:
            plain: That dict, from this release or an earlier one.

        Returns:
            An equal comparison.

        Examples:
            >>> import calipers as cp
            >>> saved = cp.compare([1, 1, 0, 0], {"a": [1, 0, 0, 0], "b": [1, 1, 1, 0]})
            >>> cp.Comparison.from_dict(saved.to_dict()).models["a"].check("accuracy>=0.9").outcome
            'inconclusive'
        """

        def read_slices(by: Mapping[str, Any]) -> dict[str, ByLabel[Differences]]:
            own = plain["models"][plain["reference"]]["slices"]
            return {
                column: ByLabel({own[column][key]["label"]: _differences(entry) for key, entry in slices.items()})
                for column, slices in by.items()
            }

        return cls(**read_fields(ComparisonData, plain, models=dict_of(cls._model_type.from_dict), slices=read_slices))
