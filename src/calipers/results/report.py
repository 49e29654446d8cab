"""All that a report holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from calipers.formulas import Description, find, lookup, name_among
from calipers.formulas.registry import wording
from calipers.formulas.selection import why_lacking
from calipers.inputs.labels import Label
from calipers.inputs.operating import budget
from calipers.inputs.tasks import TaskName, task_named
from calipers.results.classes import ClassTable, ConfusionMatrix
from calipers.results.estimates import ByLabel, ByMetric, Check, Difference, Estimate, Finding, Part, estimates, parts
from calipers.results.fields import dict_of, for_each, for_each_by_column, key_of, list_of, once, read_fields, stored
from calipers.results.folds import Folds
from calipers.results.names import quoted_among
from calipers.results.order import with_order
from calipers.results.plain import Columns, Stored, columns, number, to_plain
from calipers.results.proxy import Proxy, proxy_places
from calipers.results.segments import Segment, SegmentSearch, segment_places

#: The version of the JSON layout. A change to it needs a migration in `api/saved.py`.
FORMAT = 1


@dataclass(eq=False, repr=False)
class ReportData(Stored):
    task: TaskName
    rows: int
    metrics: ByMetric[Estimate] = field(metadata=stored(estimates, once("overall")))
    level: float = 0.95
    kind: str | None = None  #: "proba", "logits" or "score"; None for labels or values alone
    positive: Label | None = None
    threshold: float | None = None
    threshold_rule: str | None = None  #: how the threshold was chosen from these rows, if it was
    theory_threshold: float | None = None  #: where the costs put it if the probabilities are calibrated
    costs: Mapping[str, float] | None = None  #: "fn" and "fp"
    beta: float | None = None
    weighted: bool = False
    clusters: int | None = None
    primary: str = ""
    primary_reason: str = ""
    verdict: str = ""  #: one plain sentence
    #: The start of the verdict, which makes its claim. The rest gives the grounds.
    headline: str = field(default="", metadata=stored(optional=True))
    #: Warnings first.
    findings: list[Finding] = field(default_factory=list, metadata=stored(list_of(Finding.from_dict)))
    notes: list[str] = field(default_factory=list)  #: how the input was read
    left_out: Mapping[str, int] = field(default_factory=dict)  #: rows, by reason
    #: With a tuned threshold: the metrics that depend on it, each row judged at a threshold chosen without it.
    cross_fitted: ByMetric[Estimate] = field(
        default_factory=lambda: ByMetric({}), metadata=stored(estimates, once("cross_fitted"))
    )
    classes: ClassTable = field(
        default_factory=lambda: ClassTable.from_dict({}), metadata=stored(ClassTable.from_dict, for_each("class"))
    )
    confusion: ConfusionMatrix | None = field(default=None, metadata=stored(ConfusionMatrix.from_dict))
    #: Where there are several; `metrics` are their means.
    targets: ByLabel[Part] = field(default_factory=lambda: ByLabel({}), metadata=stored(parts, for_each("target")))
    slices: Mapping[str, ByLabel[Part]] = field(
        default_factory=dict, metadata=stored(dict_of(parts), for_each_by_column("slice"))
    )
    #: Each slice minus all the other rows.
    slice_gaps: Mapping[str, ByLabel[Part]] = field(
        default_factory=dict, metadata=stored(dict_of(parts), for_each_by_column("slice_gap"), optional=True)
    )
    #: Those that `features` confirmed, the strongest first.
    segments: list[Segment] = field(
        default_factory=list, metadata=stored(list_of(Segment.from_dict), segment_places, optional=True)
    )
    segment_search: SegmentSearch | None = field(default=None, metadata=stored(SegmentSearch.from_dict, optional=True))
    #: The data of curves and figures, which may be computed when first read. `inference/curves.py` describes each.
    curves: Mapping[str, Columns] = field(default_factory=dict, metadata=stored(dict_of(columns)))
    #: The curves' pointwise bands, computed when first read. `inference/bands.py` describes each table.
    bands: Mapping[str, Columns] = field(default_factory=dict, metadata=stored(dict_of(columns), optional=True))
    #: The gates that the command was given.
    checks: list[Check] = field(default_factory=list, metadata=stored(list_of(Check.from_dict)))
    #: The model minus the best constant prediction on the primary metric, paired on the same rows.
    gain: Difference | None = field(default=None, metadata=stored(Difference.from_dict, optional=True))
    files: list[str] = field(default_factory=list, metadata=stored(optional=True))  #: every file that was read
    ignore: list[Label] = field(default_factory=list, metadata=stored(optional=True))  #: the truths left out
    #: Of the metrics that were asked for, and of users' own.
    descriptions: Mapping[str, Description] = field(
        default_factory=dict, metadata=stored(dict_of(Description.from_dict), optional=True)
    )
    #: Why the input could not give a metric that was asked for.
    lacking: Mapping[str, str] = field(default_factory=dict, metadata=stored(optional=True))
    #: Of the Calipers that computed it. Empty in a report from before this was kept.
    version: str = field(default="", metadata=stored(optional=True))
    class_axis: int | None = field(default=None, metadata=stored(optional=True))  #: of token scores, if it was given
    #: With `time`, in time order: each period's first day or hour, in ISO form -> its rows and metrics.
    periods: ByLabel[Part] = field(
        default_factory=lambda: ByLabel({}), metadata=stored(parts, for_each("period"), optional=True)
    )
    every: str | None = field(default=None, metadata=stored(optional=True))  #: the kind of period, such as "week"
    time_note: str = field(default="", metadata=stored(optional=True))  #: the zone and the order of the dates
    #: With `worst`: the rows of the table that `Report.worst` gives, and what their loss is.
    worst_rows: list[dict[str, Any]] | None = field(default=None, metadata=stored(optional=True, key="worst"))
    worst_loss: str = field(default="", metadata=stored(optional=True))
    #: Of out-of-fold predictions; `metrics` are then means over the folds.
    folds: Folds | None = field(default=None, metadata=stored(Folds.from_dict, optional=True))
    #: From `cross_validate`: the metrics on the rows that each fold's model was fitted to, which have no intervals.
    train: ByMetric[Estimate] = field(
        default_factory=lambda: ByMetric({}), metadata=stored(estimates, once("train"), optional=True)
    )
    #: From `cross_validate` with `sizes`: the held-out metrics by the number of training rows.
    learning: ByLabel[Part] = field(
        default_factory=lambda: ByLabel({}), metadata=stored(parts, for_each("training_rows"), optional=True)
    )
    #: The primary metric by `rows`: `value`, `low`, `high`, `train`; and the paired `gain` from there to the most
    #: rows, with `gain_low` and `gain_high`.
    learning_curve: Columns = field(default_factory=dict, metadata=stored(columns, optional=True))
    #: Of a search's candidate: the parameters that set it apart, and the mean time of its fits.
    parameters: Mapping[str, float | str] | None = field(default=None, metadata=stored(optional=True))
    fit_seconds: float | None = field(default=None, metadata=stored(optional=True))
    #: Of a judge's labels on further rows. `rows` are then those with a true label.
    proxy: Proxy | None = field(default=None, metadata=stored(Proxy.from_dict, proxy_places, optional=True))

    #: The errors whose cost is each row's amount, and the columns' names; "" for an array. `costs` has 1 for them.
    cost_columns: Mapping[str, str] = field(default_factory=dict, metadata=stored(optional=True))
    prevalence: float | None = field(default=None, metadata=stored(optional=True))  #: the classes were weighted to it
    #: Where each label has its own, in the order of `classes`. `threshold` is then None. An infinite one flags nothing.
    label_thresholds: list[float] = field(default_factory=list, metadata=stored(list_of(number), optional=True))

    @property
    def tuned(self) -> bool:
        """Whether thresholds were chosen by the truth of these rows. A budget looks at the scores alone."""
        return bool(self.threshold_rule) and not budget(self.threshold_rule)

    def __getitem__(self, name: str) -> Estimate:
        """A metric by name or alias. One that this input cannot give is undefined, with the reason."""
        if name in self.metrics:
            return self.metrics[name]
        try:
            metric = self.describe(name)
        except ValueError as error:
            raise KeyError(str(error)) from None
        if metric.name in self.metrics:
            return self.metrics[metric.name]
        if self.task not in metric.tasks:
            each = " See report.classes for each class's." if metric.name in self.classes.metrics else ""
            raise KeyError(f"{metric.name} is not a {self.task} metric.{each}")
        return Estimate(number(None), reason=self.lacking.get(metric.name) or why_lacking(find(name), self))

    def __contains__(self, name: str) -> bool:
        return name in self.metrics

    @property
    def averages_two_classes(self) -> bool:
        """Whether there are two classes and neither is the positive one, so that both count alike."""
        return task_named(self.task).two_classes and self.positive is None

    def quoted(self, label: object) -> str:
        """The name of a class or target for a sentence."""
        return quoted_among(label, self.targets or self.classes.labels)

    def describe(self, name: str) -> Description:
        """A metric's title, meaning, range and direction, as they were when the report was made.

        Args:
            name: Its name or alias.

        Returns:
            Its `Description`, even in a program that does not define the metric.

        Examples:
            >>> import calipers as cp
            >>> cp.evaluate([1.5, 2.5, 4.5], [2.5, 2.0, 3.5]).describe("mae").direction
            -1
        """
        if own := self.descriptions.get(name_among(name, self.descriptions) if self.descriptions else name):
            return own
        if lookup(name) is None and (name in self.metrics or name in self.classes.metrics):
            return Description(**wording(name))  # a user's own, from a release that did not store descriptions
        return find(name)

    @property
    def change_over_time(self) -> Mapping[str, Any] | None:
        """The evidence of the finding that dates a change, if there is one."""
        codes = ("performance-changed", "case-mix-changed")
        return next((found.evidence for found in self.findings if found.code in codes), None)

    @property
    def requested(self) -> list[str]:
        """The metrics to show beside the key ones. Those in `lacking` are undefined."""
        return [name for name in self.descriptions if name in self.metrics or name in self.lacking]

    def to_dict(self) -> dict[str, Any]:
        """Everything that the report holds, as `to_json` writes it.

        Returns:
            Plain dicts, lists, numbers and text. An undefined number is None, and an infinite one "inf" or "-inf".

        Examples:
            >>> import calipers as cp
            >>> cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0]).to_dict()["metrics"]["recall"]["value"]
            0.5
        """
        plain = {key_of(entry): to_plain(getattr(self, entry.name)) for entry in fields(ReportData)}
        return with_order({"format": FORMAT, **plain})

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Self:
        """Read back what `to_dict` gave.

        Args:
            plain: That dict, from this release or an earlier one.

        Returns:
            An equal report.

        Examples:
            >>> import calipers as cp
            >>> saved = cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0])
            >>> cp.Report.from_dict(saved.to_dict()) == saved
            True
        """
        return cls(**read_fields(ReportData, plain))
