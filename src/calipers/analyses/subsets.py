"""The usual estimates and paired tests on any set of rows: all of them, a slice, a segment, a period, a fold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from calipers.analyses.first_pass import FirstPass
from calipers.blocks import cached
from calipers.execution.partition import Group, merge_groups
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.retuning import TuningNoise
from calipers.inference.row_pass import Grouping, Name, Steps, together
from calipers.inference.scored_rows import ScoredRows
from calipers.inference.variance import Estimands, Independent, Track, VarianceEstimator, Withheld
from calipers.results.estimates import ByMetric, Difference, Estimate
from calipers.summaries.building import summarise

_ROWS_ARE_GONE = (
    "the tokens or pixels of one example are not independent, and rows that were saved or summarised cannot be "
    "clustered; pass them all to evaluate, or evaluate them from files"
)


@dataclass(frozen=True, eq=False)
class Subset:
    """Every model on one set of rows."""

    models: Mapping[str, ModelStatistics]
    variance: VarianceEstimator

    @property
    def rows(self) -> int:
        return next(iter(self.models.values())).summary.rows

    @cached
    def estimates(self) -> Mapping[str, ByMetric[Estimate]]:
        """Of each model."""
        return {model: ByMetric(self.variance.estimates(model, own)) for model, own in self.models.items()}

    def difference(
        self,
        old: str,
        new: str,
        name: str,
        tuning: TuningNoise | None = None,
        estimates: Mapping[str, Mapping[str, Estimate]] | None = None,
    ) -> Difference:
        """A challenger minus the reference, unadjusted. `estimates` stand in for the subset's own."""
        before, after = ((estimates or self.estimates)[model][name] for model in (old, new))
        statistics = self.models[old].statistics[name], self.models[new].statistics[name]
        pair = Track(old, name), Track(new, name)
        return self.variance.difference(self.models[old].metrics[name], pair, statistics, (before, after), tuning)


def estimate_variance(first: FirstPass, wanted: Estimands, with_proxy: bool = True) -> Steps[VarianceEstimator]:
    """The one place where an evaluation's variance estimator is chosen."""
    if first.clustered and not first.rereadable:
        return Withheld(wanted.level, _ROWS_ARE_GONE)
    if first.clustered:
        from calipers.inference.clusters import Clustered

        steps = Clustered.of(wanted)
    else:
        steps = Independent.of(wanted)
    if first.summarised.proxied and with_proxy:
        from calipers.inference.powered import Powered

        return (yield from Powered.of(wanted, steps, counts=not first.rules))
    rows = yield from steps
    if not first.folds:
        return rows
    from calipers.inference.folded import Folded

    return Folded(wanted.level, rows, first.folds, whole=wanted.details is not None)


def subsets(
    first: FirstPass,
    grouping: Grouping[Name],
    summaries: Mapping[Name, Group] | None = None,
    keep: Callable[[Subset], Any] = lambda subset: subset,
    with_proxy: bool = False,
) -> Steps[dict[Name, Any]]:
    """A `Subset` for each group that has rows, or what `keep` makes of it: thousands of them take much memory.

    This takes one reading, unless the groups' `summaries` are given, and one more for clusters or comparisons.
    Under a proxy the groups are of the labelled rows alone, unless `with_proxy` says that `grouping` can place any row.
    """
    known: Mapping[Name, Group] = (yield GroupSummaries(grouping)) if summaries is None else summaries
    pairs, statistics = first.pairs(), first.statistics_within(grouping, known)

    def one() -> Steps[Any]:
        """`together` starts these in the groups' order."""
        wanted = Estimands(first.options.level, next(statistics), pairs)
        return keep(Subset(wanted.models, (yield from estimate_variance(first, wanted, with_proxy))))

    return (yield from together({name: one() for name in known}, grouping))


@dataclass(frozen=True, eq=False)
class GroupSummaries:
    """The pass that summarises each group, as the first pass does all the rows."""

    grouping: Grouping[Any]

    def build(self, rows: ScoredRows) -> dict[Any, Group]:
        return {
            name: {m: summarise(own[at], rows.scorings[m].spec, {}, False) for m, own in rows.models.items()}
            for name, at in self.grouping(rows)
            if len(at)
        }

    def merge(self, parts: Sequence[dict[Any, Group]]) -> dict[Any, Group]:
        names = {name: None for part in parts for name in part}
        return merge_groups({name: [part[name] for part in parts if name in part] for name in names}) if names else {}
