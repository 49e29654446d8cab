"""The estimates in each period of `time`, and each model's clearest change over them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from calipers.analyses.analysis import Analysis
from calipers.analyses.evaluation import Evaluation
from calipers.analyses.first_pass import FirstPass
from calipers.analyses.subsets import GroupSummaries, Subset, subsets
from calipers.blocks import Array, map_blocks
from calipers.errors import InputError, quoted
from calipers.execution.partition import Group, merge_groups
from calipers.inference.changes import GROUPS, Change, DatedRows, PeriodSums, Series
from calipers.inference.misfit import Measure, Yardstick, yardsticks
from calipers.inference.row_pass import Steps, Together, state_of, together
from calipers.inference.scored_rows import ScoredRows
from calipers.inputs.calendar import finest_period, period_label, period_numbers, periods_between
from calipers.inputs.options import Options
from calipers.inputs.times import Clock, TimeProfile
from calipers.results.estimates import ByLabel, ByMetric, Estimate, Part
from calipers.sorting import groups

MOST_PERIODS = 5000
#: Without `every=`, periods are the shortest kind of which there are at most this many.
_USUAL_PERIODS = 92
#: Beyond this many periods, neighbours are tested together, since the search takes the square of their number.
_MOST_TESTED = 400
#: The chance of a false alarm from the model's misfit, and that from each metric.
_ALPHA, _METRIC_ALPHA = 0.05, 0.005
#: Under this size of a misfit, which is odds 1.1 times as high, the usual rate's own error could be the cause.
_SMALLEST = 0.1
#: How many standard errors show that the predictions, or the outcomes at them, moved when a metric did.
_MOVED = 3.0
_BLOCK_VALUES = 1 << 17


class TimeChange(NamedTuple):
    """What changed about one model, for the findings."""

    change: Change
    at: str
    until: str | None  #: the first period after it was over
    measure: Measure | None  #: how outcomes changed at given predictions; None if only a metric did
    metric: str | None  #: in that case, which one
    mix_moved: bool  #: whether the predictions themselves changed then
    outcomes_moved: bool  #: whether those at given predictions may have, though that is not proven
    outside: Mapping[str, Estimate]
    within: Mapping[str, Estimate]


@dataclass(frozen=True)
class _Calendar:
    clock: Clock
    every: str
    numbers: range

    @classmethod
    def of(cls, profile: TimeProfile, options: Options) -> "_Calendar":
        clock = profile.clock(options.date_order, options.timezone)
        ends = profile.ends(clock)
        every = options.every or finest_period(*ends, _USUAL_PERIODS, profile.grain(clock))
        numbers = periods_between(*ends, every)
        if len(numbers) > MOST_PERIODS:
            first, last = (period_label(number, every) for number in (numbers[0], numbers[-1]))
            raise InputError(
                f"{profile.title} runs from {first} to {last}, which is {len(numbers):,} {every}s, and the limit is "
                f"{MOST_PERIODS:,}. Correct those dates, or pass `every={quoted(finest_period(*ends, MOST_PERIODS))}`."
            )
        return cls(clock, every, numbers)

    @property
    def stride(self) -> int:
        """How many periods are tested as one."""
        return -(-len(self.numbers) // _MOST_TESTED)

    def indices(self, rows: ScoredRows) -> Array:
        """Each row's period, from 0."""
        return period_numbers(self.clock.seconds(_times(rows)), self.every) - self.numbers.start

    def label(self, index: int) -> str:
        return period_label(self.numbers[index], self.every)

    def periods(self, rows: ScoredRows) -> Iterator[tuple[int, Array]]:
        return ((int(index), at) for index, at in groups(self.indices(rows).astype(np.uint16)))

    def sides(self, stretches: Sequence[range], rows: ScoredRows) -> Iterator[tuple[tuple[range, bool], Array]]:
        """The rows within each stretch of periods, and those outside."""
        indices = self.indices(rows)
        for stretch in stretches:
            within = (indices >= stretch.start) & (indices < stretch.stop)
            yield from (((stretch, side), np.flatnonzero(within == side)) for side in (False, True))


def _times(rows: ScoredRows) -> Array:
    return rows.aligned(rows.batch.columns["time"].numbers)


def find_periods(first: FirstPass) -> Steps[Analysis]:
    steps: dict[int, Steps[Any]] = {0: state_of(_Profile()), 1: yardsticks(first.models)}
    profile, sticks = (yield from together(steps)).values()
    calendar = _Calendar.of(profile, first.options)
    tracks = _Tracks(calendar, sticks, _followed(first))
    found = yield Together({"summaries": GroupSummaries(calendar.periods), "sums": tracks})
    summaries: dict[int, Group] = dict(sorted(found["summaries"].items()))
    steps = {
        0: subsets(first, calendar.periods, summaries, _Period.of),
        1: _changes(first, calendar, summaries, found["sums"]),
    }
    periods, changes = (yield from together(steps)).values()
    return _Periods(calendar, {calendar.label(index): period for index, period in periods.items()}, changes)


def _followed(first: FirstPass) -> list[str]:
    """The metrics whose own change is tested: the primary one, and the ranking."""
    return list(dict.fromkeys([first.primary, "roc_auc"]))


class _Profile:
    def build(self, rows: ScoredRows) -> TimeProfile:
        return TimeProfile.of(_times(rows), rows.batch.columns["time"].title)

    def merge(self, parts: Sequence[TimeProfile]) -> TimeProfile:
        return TimeProfile.merge(parts)


#: A model, and a way of going wrong, a metric's name, or the number of a feature of its predictions.
_Track = tuple[str, Measure | str | int]


@dataclass(frozen=True, eq=False)
class _Tracks:
    """The pass that sums, by period, each model's misfits, its metrics' influence values, and its predictions."""

    calendar: _Calendar
    sticks: Mapping[str, Yardstick]
    metrics: Sequence[str]

    def build(self, rows: ScoredRows) -> dict[_Track, PeriodSums]:
        if rows.clusters is None:
            return self.merge(map_blocks(lambda at: self._of_block(rows[at]), len(rows), rows.any_model.row_size))
        # With clusters a block's sums are large, so each is added before the next is made.
        step = max(_BLOCK_VALUES // rows.any_model.row_size, 256)
        blocks = (self._of_block(rows[start : start + step]) for start in range(0, len(rows), step))
        return reduce(lambda total, block: self.merge([total, block]), blocks)

    def _of_block(self, rows: ScoredRows) -> dict[_Track, PeriodSums]:
        stride, weight, mass = self.calendar.stride, rows.any_model.weight, rows.any_model.mass
        period, periods = self.calendar.indices(rows) // stride, -(-len(self.calendar.numbers) // stride)
        cell = None if rows.clusters is None else (rows.clusters % GROUPS).astype(np.intp) * periods + period
        dated = DatedRows(period, periods, mass, mass if weight is None else rows.mass * weight, cell)
        found: dict[_Track, PeriodSums] = {}
        for model, stick in self.sticks.items():
            misfits = stick(rows.block(model))
            for measure, misfit in misfits.items():
                found[model, measure] = PeriodSums.of(dated, misfit.excess, misfit.variance, misfit.stated)
                if measure.kind == "errors" and not measure.proves_fault:
                    found[model, "second expectation"] = PeriodSums.of(dated, misfit.stated, misfit.variance)
            for name in filter(rows.scorings[model].influences.__contains__, self.metrics):
                found[model, name] = PeriodSums.of(dated, rows.influence(model, name))
            mix = _mix(rows, model, [misfit.variance for misfit in misfits.values()])
            found |= {(model, index): PeriodSums.of(dated, values) for index, values in enumerate(mix)}
        return found

    def merge(self, parts: Sequence[dict[_Track, PeriodSums]]) -> dict[_Track, PeriodSums]:
        return {track: PeriodSums.merge([part[track] for part in parts]) for track in parts[0]}


def _mix(rows: ScoredRows, model: str, doubts: Sequence[Array]) -> list[Array]:
    """What shows the mix of cases: the doubt that is usual at each prediction, or a predicted value and its size."""
    block = rows.block(model)
    if block.spec.task.classifies:
        return list(doubts)
    if not block.spec.task.has_truth or block.pred is None:
        return []
    values = block.pred[:, :3].T.astype(np.float64)
    return [*values, *(values * values)]


class _Found(NamedTuple):
    change: Change
    measure: Measure | None
    metric: str | None
    mix_moved: bool
    outcomes_moved: bool


def _clearest(series: Mapping[Measure | str | int, Series], metrics: Sequence[str]) -> _Found | None:
    """A change in the outcomes at given predictions; failing that, one in a metric."""
    measures = [track for track in series if isinstance(track, Measure)]
    found: list[tuple[Change, Measure | None, str | None]] = []
    for measure in measures:
        change = series[measure].change()
        if change and change.p * len(measures) < _ALPHA and abs(change.size) >= _SMALLEST:
            second = series.get("second expectation")
            # With labels alone, another mix of classes can move the errors against one expectation, but hardly both.
            if second is None or second.z_of(change) * np.sign(change.z) > 2:
                found.append((change, measure, None))
    for name in () if found else filter(series.__contains__, metrics):
        if (change := series[name].change()) and change.p < _METRIC_ALPHA:
            found.append((change, None, name))
    if not found:
        return None
    best = max(found, key=lambda entry: entry[0].strength)
    moved = any(abs(own.z_of(best[0])) > _MOVED for track, own in series.items() if isinstance(track, int))
    return _Found(*best, moved, any(abs(series[measure].z_of(best[0])) > _MOVED for measure in measures))


def _changes(
    first: FirstPass, calendar: _Calendar, summaries: Mapping[int, Group], sums: Mapping[_Track, PeriodSums]
) -> Steps[dict[str, TimeChange]]:
    found, stretches, stride = {}, {}, calendar.stride
    for model in first.models:
        series = {track: Series(own) for (name, track), own in sums.items() if name == model}
        if own := _clearest(series, _followed(first)):
            stop = len(calendar.numbers) if own.change.stop is None else own.change.stop * stride
            found[model], stretches[model] = own, range(own.change.start * stride, stop)
    if not found:
        return {}
    distinct = list(dict.fromkeys(stretches.values()))
    members = {
        (stretch, side): [group for index, group in summaries.items() if (index in stretch) == side]
        for stretch in distinct
        for side in (False, True)
    }
    sides = {name: merge_groups({0: own})[0] for name, own in members.items()}
    estimates = yield from subsets(first, partial(calendar.sides, distinct), sides, lambda subset: subset.estimates)

    def first_from(start: int) -> str | None:
        return next((calendar.label(index) for index in summaries if index >= start), None)

    changes = {}
    for model, (change, *what) in found.items():
        at, until = first_from(stretches[model].start), first_from(stretches[model].stop)
        outside, within = (estimates[stretches[model], side][model] for side in (False, True))
        changes[model] = TimeChange._make((change, at, until, *what, outside, within))
    return changes


class _Period(NamedTuple):
    rows: int
    estimates: Mapping[str, ByMetric[Estimate]]
    subset: Subset | None  #: kept only for a comparison's paired tests

    @classmethod
    def of(cls, subset: Subset) -> "_Period":
        return cls(subset.rows, subset.estimates, subset if len(subset.models) > 1 else None)


@dataclass(frozen=True, eq=False)
class _Periods(Analysis):
    calendar: _Calendar
    periods: Mapping[str, _Period]
    changes: Mapping[str, TimeChange]

    def for_report(self, evaluation: Evaluation, model: str) -> Mapping[str, Any]:
        parts = ByLabel({label: Part(label, own.rows, own.estimates[model]) for label, own in self.periods.items()})
        return {"periods": parts, "every": self.calendar.every, "time_note": self.calendar.clock.note}

    def for_findings(self, evaluation: Evaluation, model: str) -> Mapping[str, Any]:
        return {"time_change": self.changes.get(model)}

    def for_comparison(self, evaluation: Evaluation) -> Mapping[str, Any]:
        kept = [own.subset for own in self.periods.values() if own.subset]
        return {"periods": dict(zip(self.periods, evaluation.differences_within(kept), strict=True))}
