"""What the summaries settle before any row is read again: thresholds, statistics and the primary metric."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from calipers.blocks import cached
from calipers.execution.accumulator import Summarised
from calipers.execution.partition import Group
from calipers.formulas import MetricSet
from calipers.inference.held_rows import Held
from calipers.inference.model_statistics import Gatherer, ModelStatistics
from calipers.inference.row_pass import Grouping, Name
from calipers.inference.scored_rows import Scoring
from calipers.inference.thresholds import Rule, tune
from calipers.inference.variance import Pair, Track
from calipers.inputs.options import Options

if TYPE_CHECKING:
    from calipers.inference.folded import Scored


@dataclass(frozen=True, eq=False)
class FirstPass:
    summarised: Summarised
    options: Options
    rules: Mapping[str, Rule]  #: of the models whose thresholds are tuned
    models: Mapping[str, ModelStatistics]  #: on all the rows
    primary: str
    primary_reason: str
    rereadable: bool  #: whether a pass can see the rows; if not, asking for one is an error
    folds: "Scored | None" = None  #: of out-of-fold predictions

    @classmethod
    def of(
        cls,
        summarised: Summarised,
        options: Options,
        choose_primary: Callable[[Collection[ModelStatistics], str | None], tuple[str, str]],
        rereadable: bool = True,
    ) -> "FirstPass":
        rules, scorings, whole = {}, {}, summarised.partition.whole
        for model, spec in summarised.specs.items():
            threshold = spec.threshold
            if (rule := Rule.of(spec, options)) and not rule.budget:
                rules[model] = rule
            if isinstance(threshold, str):
                assert rule is not None
                threshold = tune((whole[model].amounts if rule.by_amount else whole[model].rankings)[0], rule)
            scorings[model] = Scoring(spec, threshold, {})
        held = None if summarised.batches is None else Held(summarised.batches, scorings)
        models = {
            model: ModelStatistics(whole[model], spec, options, threshold, _gatherer(held, model, None), True)
            for model, (spec, threshold, _) in scorings.items()
        }
        return cls(summarised, options, rules, models, *choose_primary(models.values(), options.primary), rereadable)

    @property
    def reference(self) -> str:
        return next(iter(self.models))

    @property
    def metrics(self) -> MetricSet:
        return self.models[self.reference].metrics

    @property
    def clustered(self) -> bool:
        return "cluster" in self.summarised.profile.extras

    def statistics_within(
        self, grouping: Grouping[Name], groups: Mapping[Name, Group]
    ) -> Iterator[dict[str, ModelStatistics]]:
        """Of each group in turn, at the thresholds of all the rows."""
        batches = self.summarised.batches
        held = None if batches is None else Held(batches, self.scorings, grouping)
        independent = not (self.clustered or self.folds or self.summarised.proxied)
        each_model = [
            own.of_parts(
                [group[model] for group in groups.values()], map(partial(_gatherer, held, model), groups), independent
            )
            for model, own in self.models.items()
        ]
        return (dict(zip(self.models, parts, strict=True)) for parts in zip(*each_model, strict=True))

    @cached
    def scorings(self) -> dict[str, Scoring]:
        return {
            model: Scoring(own.spec, own.threshold, {n: s.influence for n, s in own.statistics.items() if s.influence})
            for model, own in self.models.items()
        }

    def pairs(self) -> list[Pair]:
        """Each challenger with the reference, on every metric that both have."""
        (reference, first), *challengers = self.models.items()
        return [
            (Track(reference, name), Track(model, name))
            for name in first.statistics
            for model, own in challengers
            if name in own.statistics
        ]


def _gatherer(held: Held | None, model: str, group: object) -> Gatherer:
    return partial(held.rows, model, group) if held else None
