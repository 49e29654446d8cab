"""What `evaluate` and `compare` return: the data of a result, with its tables and checks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import TYPE_CHECKING, Self

from calipers.api.shown import Shown
from calipers.api.threshold_columns import threshold_columns
from calipers.blocks import Array
from calipers.errors import InputError, listed, quoted
from calipers.inference import gates
from calipers.render.document import Detail, Document
from calipers.render.sections import document_of
from calipers.render.sections.thresholds import listing
from calipers.render.tables import comparison_table, report_table
from calipers.results.comparison import ComparisonData
from calipers.results.cutoffs import printed_threshold
from calipers.results.estimates import Check
from calipers.results.report import ReportData
from calipers.summaries.ranking.scores import Ranking

if TYPE_CHECKING:
    import pyarrow as pa

_report_fields = attrgetter(*(entry.name for entry in fields(ReportData)))


@dataclass(eq=False, repr=False)
class Report(Shown, ReportData):
    """How good one model is. Index it by metric name: `report["roc_auc"]` is an `Estimate`.

    Attributes:
        verdict: One plain sentence. Its start, which makes the claim, is `headline`.
        primary: The metric to judge by, for the `primary_reason`.
        gain: The model minus the best constant prediction on that metric, paired on the same rows.
        findings: What to know before trusting the numbers, warnings first.
        metrics: Every `Estimate`, by name or alias.
        cross_fitted: With a tuned threshold, the metrics to expect on new rows.
        classes: Each class against the rest, by label.
        confusion: The confusion matrix, if each row has one predicted label.
        targets: With several regression targets, each one's metrics.
        slices: The metrics of each slice, by column and then by value.
        slice_gaps: In the same way, each slice minus the other rows, on rates such as recall and on calibration.
        folds: Of a cross-validation, each fold's values. `cross_validate` adds `train`, and `learning` by size.
        task: "binary", "multiclass", "multilabel", "regression" or "values".
        rows: How many were evaluated. `left_out` counts the others, and `notes` says how the input was read.

    Examples:
        >>> import calipers as cp
        >>> report = cp.evaluate([1, 1, 0, 0] * 25, [1, 0, 0, 0] * 25)
        >>> report.headline
        'The model clearly beats guessing:'
        >>> report["sensitivity"].value, report.confusion.fn
        (0.5, 25)
    """

    #: Every score, for exact counts at any threshold. A saved report keeps only `curves["thresholds"]`.
    _ranking: Ranking | None = None
    _amounts: tuple[Ranking, ...] = ()  #: the same scores, weighted by each row's cost

    @classmethod
    def of(cls, data: ReportData, ranking: Ranking | None) -> Self:
        return cls(*_report_fields(data), ranking)  # type: ignore[call-arg]

    def document(self, everything: bool = False, thresholds: bool = False) -> Document:
        extra = (
            [listing(threshold_columns(self, self._ranking, self._amounts, None), printed_threshold(self))]
            if thresholds
            else []
        )
        return document_of(self, Detail.ALL if everything else Detail.DEFAULT, extra)

    def to_table(self) -> "pa.Table":
        """Every estimate: overall, cross-fitted, and of each class, target and slice.

        Returns:
            An Arrow table with a row for each: `scope`, `column`, `label`, `metric`, and the fields of an `Estimate`.

        Examples:
            >>> import calipers as cp
            >>> row = cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0]).to_table().to_pylist()[0]
            >>> row["scope"], row["metric"], row["value"]
            ('overall', 'accuracy', 0.75)
        """
        return report_table(self)

    def check(self, *rules: str) -> Check:
        """Whether the whole interval meets a bar.

        Args:
            *rules: Each a metric, a comparison and a number, such as "recall>=0.9". "recall[country=DE]>=0.9" checks
                one slice, and "recall[country=*]>=0.9" every slice of a column.

        Returns:
            The check with the worst outcome.

        Examples:
            >>> import calipers as cp
            >>> check = cp.evaluate([1, 1, 0, 0] * 25, [1, 0, 0, 0] * 25).check("accuracy>=0.6", "recall>=0.9")
            >>> check.rule, check.outcome
            ('recall>=0.9', 'fail')
        """
        if not rules:
            raise InputError('Give a rule to check, such as "recall>=0.9".')
        return gates.worst([gates.require(self, rule) for rule in rules])

    def thresholds(self, at: float | Sequence[float] | Array | None = None) -> "pa.Table":
        """Counts, rates, lift, cost and net benefit at each threshold, with their intervals.

        Args:
            at: The thresholds; by default a readable selection. A loaded report may move one up to one that it stored.

        Returns:
            An Arrow table with a row for each. A score at or above the threshold is called positive. Each rate has
            its interval in later columns, such as `recall_low` and `recall_high`, for that threshold alone.

        Examples:
            >>> import calipers as cp
            >>> report = cp.evaluate([1, 1, 0, 0], proba=[0.9, 0.4, 0.6, 0.1])
            >>> report.thresholds(at=[0.3, 0.7])["recall"].to_pylist()
            [1.0, 0.5]
        """
        import pyarrow as pa

        return pa.table(dict(threshold_columns(self, self._ranking, self._amounts, at)))


class Comparison(Shown, ComparisonData[Report]):
    """Which model is better, from paired tests on the same rows.

    Attributes:
        verdict: One plain sentence. Its start, which makes the claim, is `headline`.
        primary: The metric that the leaderboard and the verdict use.
        leaderboard: The models, best first, each with `model`, `rank`, `value`, `low`, `high` and `tied_with_best`,
            and the interval of its rank as `rank_low` and `rank_high`.
        reference: The model that the others are measured against.
        differences: `differences[model][metric]` is that model minus the reference, a `Difference`.
        cross_fitted: With tuned thresholds, the differences to expect on new rows.
        slices: `slices[column][value]` has the differences within a slice.
        models: Each model's own `Report`, by name.
        findings: Those about the comparison; each model has its own too.
        rows_needed: Where the best two are tied, about how many rows would settle it.

    Examples:
        >>> import calipers as cp
        >>> result = cp.compare([1, 1, 0, 0] * 25, {"old": [1, 0, 1, 0] * 25, "new": [1, 0, 0, 0] * 25})
        >>> result.leaderboard[0].model, result.differences["new"]["accuracy"].value
        ('new', 0.25)
    """

    _model_type = Report

    def to_table(self) -> "pa.Table":
        """Every difference from the reference: overall, cross-fitted, and within each slice.

        Returns:
            An Arrow table with a row for each: `model`, `scope`, `column`, `label`, `metric`, and the fields of a
            `Difference`. Then the model's own `model_value`, `model_low` and `model_high`, and the `reference` with
            its `reference_value`, `reference_low` and `reference_high`.

        Examples:
            >>> import calipers as cp
            >>> row = cp.compare([1, 1, 0, 0], {"old": [1, 0, 1, 0], "new": [1, 0, 0, 0]}).to_table().to_pylist()[0]
            >>> row["model"], row["metric"], row["value"]
            ('new', 'accuracy', 0.25)
        """
        return comparison_table(self)

    def check(self, metric: str | None = None, margin: float = 0.0, model: str | None = None) -> Check:
        """Whether a challenger is worse than the reference by no more than a margin, over the whole interval.

        Args:
            metric: By default the primary one. A rule such as "recall>=0.9" checks the challenger's own value instead.
                "recall[country=*]" checks every slice of a column.
            margin: How much worse is acceptable, in the metric's units.
            model: The challenger; by default, each of them.

        Returns:
            The check with the worst outcome.

        Examples:
            >>> import calipers as cp
            >>> result = cp.compare([1, 1, 0, 0] * 25, {"old": [1, 0, 1, 0] * 25, "new": [1, 0, 0, 0] * 25})
            >>> result.check("accuracy", margin=0.01).outcome, result.check("recall>=0.9").outcome
            ('pass', 'fail')
        """
        model = None if model is None else str(model)
        if model is not None and model not in self.differences:
            raise InputError(f"There is no challenger {quoted(model)}. They are {listed(self.differences)}.")
        if not self.differences:
            raise InputError(f"There is no challenger to check. {self.headline}")
        models, name = list(self.differences) if model is None else [model], metric or self.primary
        if not isinstance(name, str) or re.search("[<>]", gates.split_place(name)[0]):
            if margin:
                raise InputError(f"`margin=` goes with a metric's name, not with the rule {quoted(name)}.")
            return gates.worst([gates.require(self.models[each], name, each) for each in models])
        return gates.worst([gates.within_margin(self, name, float(margin), each) for each in models])
