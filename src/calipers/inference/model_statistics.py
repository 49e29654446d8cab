"""Every metric of an evaluation that one summary can give."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from calipers.blocks import Array, map_threads
from calipers.formulas import Metric
from calipers.formulas.agreement import WeightedKappa
from calipers.formulas.correlations import CorrelationMetric
from calipers.formulas.functions import FunctionMetric
from calipers.formulas.kinds import CalibrationMetric, CountMetric, MeanMetric, MomentMetric, RankingMetric
from calipers.formulas.means import Errors, Losses
from calipers.formulas.selection import MetricSet, metric_set
from calipers.formulas.values import ValuesMetric
from calipers.inference.agreement import weighted_kappa
from calipers.inference.averaged import Average, averaged, mean_of_values, over_targets
from calipers.inference.calibrated import calibrated
from calipers.inference.certainty import certain_misses
from calipers.inference.constants import mean_of
from calipers.inference.correlated import correlations
from calipers.inference.counting import DENSE_CLASSES, Counting
from calipers.inference.differentiated import Differentiated
from calipers.inference.held_rows import HeldRows
from calipers.inference.ranked import RankedStatistic, over_classes
from calipers.inference.row_costs import row_cost
from calipers.inference.sampling_design import SamplingDesign, bins_as_rows, with_unseen_negative
from calipers.inference.statistic import Statistic
from calipers.inputs.operating import budget
from calipers.inputs.options import Options
from calipers.inputs.spec import Spec, Threshold
from calipers.summaries.calibration import Calibration
from calipers.summaries.confusion import FN, TP, Confusion, LabelCounts
from calipers.summaries.error_costs import amounts_at
from calipers.summaries.ranking.bins import ScoreBins, cut, cut_at
from calipers.summaries.ranking.scores import Ranking
from calipers.summaries.row_block import RowBlock
from calipers.summaries.summary import Summary

Kind = TypeVar("Kind", bound=Metric)
#: Gathers some rows themselves. None unless they are in memory.
Gatherer = Callable[[], HeldRows] | None
#: More parts side by side would gain little, and hold more memory.
_COUNTED_AT_ONCE = 128


def _counts_at(summary: Summary, threshold: Threshold | None) -> Confusion | LabelCounts | None:
    """A summary lacks them if its threshold was settled later."""
    if summary.counts is not None or threshold is None:
        return summary.counts
    assert not isinstance(threshold, tuple)
    mass = np.concatenate(cut_at(summary.rankings[0], np.array([threshold])), axis=2)
    amounts = [amounts_at(summary.amounts, np.array([threshold]))[..., 0]] if summary.amounts else []
    return Confusion.from_dense(np.concatenate([mass, *amounts]))


class ModelStatistics:
    """One model on one set of rows, at a known threshold."""

    def __init__(
        self,
        summary: Summary,
        spec: Spec,
        options: Options,
        threshold: Threshold | None,
        held: Gatherer = None,
        whole: bool = False,
        only: Metric | None = None,
        like: "ModelStatistics | None" = None,
        counted: tuple[Confusion, dict[str, Statistic]] | None = None,
    ) -> None:
        """`whole` says that these are all the rows, which a budget is spent on. `only` leaves the other metrics out.

        The last two are for `of_parts`: statistics with the same metrics, and counts with their statistics.
        """
        self.held = held
        self.summary, self.spec, self.options, self.threshold = summary, spec, options, threshold
        self.sample = None if summary.sample is None else RowBlock(summary.sample.rows, spec, threshold)
        self.metrics: MetricSet = {only.name: only} if only else {} if like is None else like.metrics
        self.metrics = self.metrics or metric_set(options, spec.task, spec.positive is not None)
        self._kinds: dict[tuple[object, str], list[Any]] = like._kinds if like else {}
        self.counts = summary.counts
        #: What the formula of each mean, quotient or quantile gave, for each target.
        self.averages: dict[str, list[Average]] = {}
        self.design: SamplingDesign | None = None
        self.each_class: Differentiated | None = None
        self.bins: list[ScoreBins] = []
        self.top_bins: ScoreBins | None = None  #: of the predicted label's probability
        self.calibration: Calibration | None = None
        #: Metric -> a statistic for each class with scores of its own, or for each of several targets.
        self.columns: dict[str, list[Statistic]] = {}
        found: dict[str, Statistic] = {}
        if not spec.task.has_truth:
            found |= {m.name: mean_of_values(m, summary.moments[0], summary.rows) for m in self._of(ValuesMetric)}
        elif not spec.task.classifies:
            found |= self._regression()
        else:
            self.counts = counted[0] if counted else _counts_at(summary, threshold)
            at_budget = None
            if whole and budget(spec.threshold) and isinstance(threshold, int | float):
                at_budget = summary.rankings[0], summary.amounts, threshold
            if at_budget or spec.class_totals:
                self.design = SamplingDesign.of(spec, self.support, at_budget)
            if counted:
                found = counted[1]
            elif self.counts is not None:
                found, self.each_class = self.count_statistics(self.counts)
            scored = self._ranking() | self._losses() | self._calibration()
            if self.design and spec.class_totals and scored:
                block = bins_as_rows(self.bins[0], spec)
                scored = {name: self.design.within_classes(s, self.bins[0], block) for name, s in scored.items()}
            if "average_precision" in scored:
                scored["average_precision"] = with_unseen_negative(scored["average_precision"], self.bins)
            if self.bins and (each := self.columns.get("average_precision")):  # values alone need no bins
                each[:] = [with_unseen_negative(own, [bins]) for own, bins in zip(each, self.bins, strict=True)]
            found |= scored
        for metric in self._of(FunctionMetric):
            from calipers.inference.bootstrapped import bootstrapped

            if held and (statistic := bootstrapped(metric, held(), options.level, metric.name == options.primary)):
                found[metric.name] = statistic
        self.statistics: Mapping[str, Statistic] = {name: found[name] for name in self.metrics if name in found}

    def of_parts(
        self, summaries: Sequence[Summary], held: Iterable[Gatherer], side_by_side: bool
    ) -> "Iterator[ModelStatistics]":
        """The same model on each part of these rows in turn, at the same threshold.

        Counting them `side_by_side` pays where they will all ask for intervals with the same settings. It leaves out
        `each_class`.
        """
        spec = self.spec
        counted: Iterable[tuple[Confusion, dict[str, Statistic]] | None] = [None] * len(summaries)
        few_classes = isinstance(self.counts, Confusion) and len(spec.classes) <= DENSE_CLASSES
        if side_by_side and few_classes and not spec.class_totals:
            counted = self._side_by_side(summaries)
        for summary, rows, known in zip(summaries, held, counted, strict=True):
            yield ModelStatistics(summary, spec, self.options, self.threshold, rows, like=self, counted=known)

    def _side_by_side(self, summaries: Sequence[Summary]) -> Iterator[tuple[Confusion, dict[str, Statistic]]]:
        for start in range(0, len(summaries), _COUNTED_AT_ONCE):
            sets: list[Any] = [_counts_at(each, self.threshold) for each in summaries[start : start + _COUNTED_AT_ONCE]]
            counting = Counting(sets, self.spec, self.options.level)
            each_class = None if self.spec.positive is None else self._each_class(counting)
            yield from zip(sets, self._counted(counting, each_class), strict=True)

    def _of(self, *kinds: type[Kind], task: str | None = None) -> list[Kind]:
        """The metrics of these kinds that judge the task."""
        task = task or self.spec.task
        if (kinds, task) not in self._kinds:
            self._kinds[kinds, task] = [m for m in self.metrics.values() if isinstance(m, kinds) and task in m.tasks]
        return self._kinds[kinds, task]

    @property
    def support(self) -> Array:
        """The weight of each class's examples."""
        if self.counts is not None:
            return self.counts.margins[1, 0] + self.counts.margins[1, 2]  # type: ignore[no-any-return]
        rankings = self.summary.rankings
        return np.array(
            [rankings[0].negatives, rankings[0].positives] if self.spec.one_score else [r.positives for r in rankings]
        )

    @property
    def class_sizes(self) -> Array:
        """The rows, weight and squared weight of each class's examples: 3 x classes."""
        if self.counts is not None:
            return self.counts.margins[:, TP] + self.counts.margins[:, FN]
        sizes = np.array([(bins.rows.sum(1), bins.weight.sum(1), bins.square.sum(1)) for bins in self.bins])
        return sizes[0] if self.spec.one_score else sizes[:, :, 1].T

    @property
    def measured(self) -> Array:
        """The weight of the rows that each class is judged on: all, but for a label's unmeasured cells."""
        if self.counts is not None:
            return self.counts.margins[1].sum(axis=0)  # type: ignore[no-any-return]
        return np.resize([r.positives + r.negatives for r in self.summary.rankings], len(self.spec.classes))

    def count_statistics(self, counts: Confusion | LabelCounts) -> tuple[dict[str, Statistic], Differentiated]:
        counting = Counting([counts], self.spec, self.options.level, self.sample, self.design)
        each_class = self._each_class(counting)
        (found,) = self._counted(counting, each_class)
        return found, each_class

    def _each_class(self, counting: Counting) -> Differentiated:
        by_row = "cost" if self.options.cost_columns else None  # no function of the counts alone
        return counting.of_each_class(
            [m for m in self._of(CountMetric, task="binary") if not m.of_all_classes and m.name != by_row]
        )

    def _counted(self, counting: Counting, each_class: Differentiated | None) -> Iterator[dict[str, Statistic]]:
        """Of each set in turn."""
        spec, options = self.spec, self.options
        ordinal = self._of(WeightedKappa) if len(spec.classes) > 2 else []
        of_all = counting.of_all_classes([m for m in self._of(CountMetric) if m.of_all_classes and m not in ordinal])
        of_positives = counting.of_positive_class(each_class) if each_class and spec.positive is not None else iter(())
        for counts, found in zip(counting.counts, of_all, strict=True):
            if isinstance(counts, Confusion):
                found |= {m.name: weighted_kappa(m, counts, spec, options.level) for m in ordinal}
                if options.cost_columns and options.costs:
                    found["cost"] = row_cost(counts, options.costs, counting.design)
            yield found | next(of_positives, {})

    def _ranking(self) -> dict[str, Statistic]:
        # A label that was never measured has no metrics, as one without positives has none.
        rankings = [r if len(r.keys) else Ranking.build(np.full(1, 0.5)) for r in self.summary.rankings]
        if not rankings:
            return {}
        metrics = self._of(RankingMetric)
        if not self.spec.one_score:
            metrics = [metric for metric in metrics if metric.tasks != ("binary",)]

        def analyse(column: int) -> tuple[ScoreBins, list[RankedStatistic]]:
            bins, ranking = cut(rankings[column]), rankings[column].with_steps()
            return bins, [RankedStatistic(metric, ranking, bins, column) for metric in metrics]

        size = sum(len(ranking.keys) for ranking in rankings) if len(rankings[0].keys) > 30_000 else 0
        analysed = map_threads(analyse, range(len(rankings)), size)
        self.bins = [bins for bins, _ in analysed]
        found = {}
        for metric, classes in zip(metrics, zip(*(entries for _, entries in analysed), strict=True), strict=True):
            if self.sample is None:
                found[metric.name] = classes[0].statistic
                continue
            found[metric.name] = over_classes(classes, self.sample)
            if not classes[0].result.by_support:
                self.columns[metric.name] = [entry.statistic for entry in classes]
        return found

    def _losses(self) -> dict[str, Statistic]:
        if not self.summary.moments:
            return {}
        moments, support = self.summary.moments[0], self.support
        if self.spec.single_label:
            frequencies = support[None] / support.sum()
        else:
            shares = np.fmin(support / self.measured, 1)
            frequencies = np.array([1 - shares, shares]).T
        losses = Losses(
            moments,
            frequencies,
            self.spec.task.two_classes or self.spec.task.label_sets,
            self.spec.single_label,
            self.summary.label_sets,
            certain_misses(self.bins, self.spec),
        )
        per_cell = losses
        if self.summary.per_cell is not None:
            per_cell = replace(losses, moments=self.summary.per_cell, question_weights=self.measured)
        found = {}
        for metric in self._of(MomentMetric, MeanMetric):
            if isinstance(metric, MeanMetric) and not metric.reads(self.spec):
                continue
            over = losses if metric.needs == "labels" else per_cell
            result = mean_of(metric, over)
            if result.reason or result.term in moments.names:
                self.averages[metric.name], found[metric.name] = [result], averaged(metric, result, over, 0)
        return found

    def _calibration(self) -> dict[str, Statistic]:
        top = self.summary.top
        if top:
            self.top_bins = cut(top[0])
            self.calibration = Calibration(top[0], self.top_bins, from_logits=False)
        elif self.spec.one_score and self.spec.probabilistic:
            self.calibration = Calibration(self.summary.rankings[0], self.bins[0], self.spec.kind == "logits")
        else:
            return {}
        # A metric of two classes alone judges the positive class's probability, not the predicted label's.
        metrics = [metric for metric in self._of(CalibrationMetric) if not (top and metric.tasks == ("binary",))]
        return {metric.name: calibrated(metric, self.calibration, bool(top)) for metric in metrics}

    def _regression(
        self, statistic: Callable[[Metric, Average, Errors, int], Statistic] = averaged
    ) -> dict[str, Statistic]:
        summary = self.summary
        targets = [Errors(*parts) for parts in zip(summary.moments, summary.errors, summary.truths, strict=True)]
        found = {metric.name: correlations(metric, summary, self.held) for metric in self._of(CorrelationMetric)}
        for metric in self._of(MomentMetric, MeanMetric):
            results = self.averages[metric.name] = [mean_of(metric, errors) for errors in targets]
            found[metric.name] = [statistic(metric, results[at], errors, at) for at, errors in enumerate(targets)]
        if len(targets) == 1:
            return {name: column[0] for name, column in found.items()}
        assert self.sample is not None
        self.columns |= {name: found[name] for name in self.metrics if name in found}
        return {name: over_targets(column, self.sample) for name, column in found.items()}
