"""The summaries of some rows for every model: of all the rows, and of each slice."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from calipers.blocks import Array, cached, map_threads
from calipers.inputs.batch import Batch
from calipers.inputs.rows import rows_of_all
from calipers.inputs.spec import Spec
from calipers.sorting import groups
from calipers.summaries.building import summarise
from calipers.summaries.ranking.budget import bits_to_drop
from calipers.summaries.slicing.choosing import final_slices, fine_slices
from calipers.summaries.slicing.columns import joined
from calipers.summaries.slicing.limits import require_few_cells
from calipers.summaries.slicing.rounding import Roundings, common_keys, count_values
from calipers.summaries.slicing.slices import Key, Slices
from calipers.summaries.summary import RANKED, Grid, Summary

#: A summary for each model.
Group: TypeAlias = Mapping[str, Summary]


@dataclass(frozen=True, eq=False)
class Sliced:
    groups: Mapping[Key, Group]
    roundings: Roundings = ()  #: of the column's values
    final: Slices | None = None  #: once the groups are the slices that a report shows


@dataclass(frozen=True, eq=False)
class Partition:
    whole: Group
    by: Mapping[str, Sliced]
    #: While a merge is under way, and its rankings cannot be read: the steps that are left.
    steps_left: int = 0

    @classmethod
    @np.errstate(all="ignore")
    def build(
        cls, batches: Sequence[Batch], specs: Mapping[str, Spec], like: "Partition | None", final: bool
    ) -> "Partition":
        """Summarise batches on the grids that `like` has reached. `final` says that they are all the rows."""
        rows = {name: rows_of_all(batches, name, spec) for name, spec in specs.items()}

        def group_of(at: Array | None, examples: Sequence[Group]) -> Group:
            return {
                name: summarise(
                    rows[name] if at is None else rows[name][at], spec, _grid(examples[:1], name), at is None, final
                )
                for name, spec in specs.items()
            }

        def sliced_by(column: str) -> Sliced:
            earlier = like.by[column] if like else Sliced({})
            values = joined([batch.by[column] for batch in batches])
            sizes, roundings = count_values(column, values, next(iter(rows.values())).count, earlier.roundings)
            slices = (final_slices if final else fine_slices)(column, sizes, roundings)
            codes = slices.codes(values)
            examples = list(earlier.groups.values())
            parts = {slices.names[code]: group_of(at, examples) for code, at in groups(codes)}
            return Sliced(parts, roundings, slices if final else None)

        columns = list(batches[0].by)  # a stream takes one at a time, which holds less memory
        by = dict(zip(columns, map_threads(sliced_by, columns, final * sum(map(len, batches))), strict=True))
        return cls(group_of(None, [like.whole] if like else []), by)

    @classmethod
    @np.errstate(all="ignore")
    def begin_merge(cls, parts: Sequence["Partition"]) -> "Partition":
        """All the rows, within the memory budget once no steps are left. Only this beginning can refuse them.

        A caller that lets go of the parts, and of each step as it takes the next, never holds a ranking twice.
        """
        by = {}
        for column in parts[0].by:
            sliced = [part.by[column] for part in parts]
            if len(parts) == 1 and sliced[0].final:
                by[column] = replace(sliced[0], groups=_begun({k: [g] for k, g in sliced[0].groups.items()}))
                continue
            known = {key: None for part in sliced for key in part.groups}
            roundings, keys = common_keys(column, known, [part.roundings for part in sliced])
            members = defaultdict(list)
            for part in sliced:
                for key, group in part.groups.items():
                    members[keys[key]].append(group)
            if len(roundings) > 1:
                require_few_cells(column, len(members))
            by[column] = Sliced(_begun(members), roundings)
        return cls(_begun({None: [part.whole for part in parts]})[None], by, steps_left=2)

    @np.errstate(all="ignore")
    def advanced(self) -> "Partition":
        """After the next step of a merge. The first merges the rankings, and the second rounds them if it must."""
        sets = [_completed({None: self.whole}), *(_completed(sliced.groups) for sliced in self.by.values())]
        grids = list(map(_coarser_grids, sets)) if self.steps_left == 2 else []
        if rounds := any(grids):
            sets = [_begun({k: [g] for k, g in own.items()}, grid) for own, grid in zip(sets, grids, strict=True)]
        by = {column: replace(self.by[column], groups=own) for column, own in zip(self.by, sets[1:], strict=True)}
        return Partition(sets[0][None], by, steps_left=int(rounds))

    def finished(self) -> "Partition":
        """With the slices that a report shows."""
        by = dict(self.by)
        for column, sliced in self.by.items():
            if sliced.final is None:
                sizes = {key: next(iter(group.values())).rows for key, group in sliced.groups.items()}
                slices = final_slices(column, sizes, sliced.roundings)
                members: dict[Key, list[Group]] = {name: [] for name in slices.names}
                for at, group in zip(slices.positions(list(sizes)), sliced.groups.values(), strict=True):
                    members[slices.names[at]].append(group)
                by[column] = Sliced(merge_groups(members), final=slices)
        return Partition(self.whole, by)

    def changed(self, changes: Mapping[str, Callable[[Summary], Summary]]) -> "Partition":
        """With a change to every summary of the named models."""

        def change(group: Group) -> Group:
            return {name: changes[name](summary) if name in changes else summary for name, summary in group.items()}

        by = {c: replace(s, groups={key: change(group) for key, group in s.groups.items()}) for c, s in self.by.items()}
        return Partition(change(self.whole), by)

    @cached
    def entries(self) -> int:
        """Roughly how much work a merge with this partition is."""
        everyone = [self.whole, *(group for sliced in self.by.values() for group in sliced.groups.values())]
        return sum(summary.entries for group in everyone for summary in group.values())


def _grid(groups: Sequence[Group], name: str) -> Grid:
    return {
        field: max((ranking.dropped_bits for group in groups for ranking in getattr(group[name], field)[:1]), default=0)
        for field in RANKED
    }


def merge_groups(members: Mapping[Key, Sequence[Group]]) -> dict[Key, Group]:
    """Merge each key's groups. One model's rankings share a budget across all the keys."""
    merged = _completed(_begun(members))
    grids = _coarser_grids(merged)
    return _completed(_begun({key: [group] for key, group in merged.items()}, grids)) if grids else merged


def _begun(members: Mapping[Key, Sequence[Group]], grids: Mapping[str, Grid] | None = None) -> dict[Key, Group]:
    everyone = [group for groups in members.values() for group in groups]
    grids = {name: _grid(everyone, name) for name in everyone[0]} | dict(grids or {})
    return {
        key: {name: Summary.begin_merge([group[name] for group in groups], grid) for name, grid in grids.items()}
        for key, groups in members.items()
    }


def _completed(groups: Mapping[Key, Group]) -> dict[Key, Group]:
    return {key: {name: summary.completed() for name, summary in group.items()} for key, group in groups.items()}


def _coarser_grids(groups: Mapping[Key, Group]) -> dict[str, Grid]:
    """The grid that each model needs whose rankings are over the budget."""
    everyone = list(groups.values())
    needed: dict[str, Grid] = {
        name: {field: bits_to_drop([r for group in everyone for r in getattr(group[name], field)]) for field in RANKED}
        for name in everyone[0]
    }
    return {name: grid for name, grid in needed.items() if grid != _grid(everyone, name)}
