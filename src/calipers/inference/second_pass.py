"""The second pass over the rows, which clusters and paired tests need.

The first pass gives each metric's influence function. Here it is applied to every row: summed within clusters, and
subtracted between models. Like a summary, the result is built block by block and merged.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from calipers.blocks import Array, map_blocks
from calipers.inference.analysis import Address, Analysis
from calipers.inference.ranked import locate_rows
from calipers.inference.statistic import Influence, squared_weights
from calipers.inference.thresholds import FOLDS
from calipers.inputs.batch import Batch, Field
from calipers.inputs.labels import Coded, code_numbers
from calipers.inputs.rows import Rows, rows_of
from calipers.inputs.spec import Spec
from calipers.sorting import groups, run_starts, sort_with_order, sum_by_key, take
from calipers.summaries.cells import Cells
from calipers.summaries.confusion import as_mass, row_masses
from calipers.summaries.sample import hash_rows, mixed
from calipers.summaries.slicing import Key, Slices
from calipers.summaries.view import View

#: All the rows, or a column and one of its slices.
GroupName: TypeAlias = tuple[str, Key] | None
#: A model and one of its statistics.
Track: TypeAlias = tuple[str, Address]


@dataclass(frozen=True, eq=False)
class Sums:
    """What the second pass keeps of one group of rows."""

    #: With independent rows: each pair's summed squared difference of influence values.
    pairs: Array | None = None
    #: With clusters: their hashes; and for each its weight, its squared weights, and each track's summed influence.
    clusters: Array | None = None
    influence: Array | None = None
    #: Model -> hashes of cluster and class, then the cluster, the class, and TP, FP and FN of each such pair.
    class_counts: Mapping[str, tuple[Array, Array, Array]] = field(default_factory=dict)
    #: Model -> the rows of each fold in each cell of its ranking.
    folds: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def merge(cls, parts: Sequence["Sums"]) -> "Sums":
        first = parts[0]
        if len(parts) == 1:
            return first
        if first.pairs is not None:
            return cls(np.sum([part.pairs for part in parts], axis=0))  # type: ignore[arg-type]
        clusters, (influence,) = sum_by_key(
            np.concatenate([part.clusters for part in parts]),
            [np.concatenate([part.influence for part in parts])],
        )
        class_counts = {
            name: _by_cluster_and_class(
                *map(np.concatenate, zip(*(part.class_counts[name] for part in parts), strict=True))
            )
            for name in first.class_counts
        }
        folds = {name: sum(part.folds[name] for part in parts) for name in first.folds}
        return cls(None, clusters, influence, class_counts, folds)  # type: ignore[arg-type]


def _by_cluster_and_class(clusters: Array, classes: Array, counts: Array) -> tuple[Array, Array, Array]:
    keys, order = sort_with_order(clusters + classes.astype(np.uint64))
    starts = run_starts(keys)
    sums = np.add.reduceat(take(counts, order), starts) if len(starts) else counts
    return clusters[order[starts]], classes[order[starts]], sums


@dataclass(frozen=True, eq=False)
class GroupPlan:
    """What to sum over one group of rows."""

    thresholds: Mapping[str, float | None]
    tracks: Mapping[Track, Influence]
    pairs: Sequence[tuple[Track, Track]]
    with_classes: Sequence[str] = ()  #: the models whose per-class counts are wanted by cluster
    fold_cells: Mapping[str, Cells] = field(default_factory=dict)

    @classmethod
    def of(
        cls, analyses: Mapping[str, Analysis], pairs: Sequence[tuple[Track, Track]], clustered: bool, whole: bool
    ) -> "GroupPlan":
        paired = {track for pair in pairs for track in pair}
        tracks = {
            (name, address): statistic.influence
            for name, analysis in analyses.items()
            for address, statistic in analysis.addressed(with_columns=whole and clustered)
            if statistic.influence and (clustered or (name, address) in paired)
        }
        thresholds = {name: analysis.threshold for name, analysis in analyses.items()}
        pairs = [pair for pair in pairs if pair[0] in tracks and pair[1] in tracks]
        if not (whole and clustered):
            return cls(thresholds, tracks, pairs)
        with_classes = [name for name, analysis in analyses.items() if analysis.each_class]
        tuned = {name: a.cells[0] for name, a in analyses.items() if isinstance(a.spec.threshold, str)}
        return cls(thresholds, tracks, pairs, with_classes, tuned)

    def run(self, rows: Mapping[str, Rows], specs: Mapping[str, Spec], clusters: Array | None) -> Sums:
        """With clusters, the rows come in order of their cluster's hash."""
        first = next(iter(rows.values()))

        def scan(block: slice) -> Sums:
            views = {name: View(rows[name][block], specs[name], self.thresholds[name]) for name in rows}
            return self._paired(views) if clusters is None else self._clustered(views, clusters[block])

        return Sums.merge(map_blocks(scan, len(first), max(2, first.width // 8)))

    def _paired(self, views: Mapping[str, View]) -> Sums:
        view = next(iter(views.values()))
        squares = None if view.rows.mass is None else squared_weights(view)
        sums, references = np.empty(len(self.pairs)), {}
        for index, (reference, challenger) in enumerate(self.pairs):
            if reference not in references:
                references = {reference: self.tracks[reference](views[reference[0]])}
            gaps = self.tracks[challenger](views[challenger[0]]) - references[reference]
            sums[index] = np.einsum("r,r->", gaps, gaps if squares is None else gaps * squares)
        return Sums(sums)

    def _clustered(self, views: Mapping[str, View], clusters: Array) -> Sums:
        view = next(iter(views.values()))
        mass, starts = view.rows.mass, run_starts(clusters)
        weights = np.ones(len(clusters)) if mass is None else mass
        sums = np.empty((2 + len(self.tracks), len(starts)))
        sums[0], sums[1] = np.add.reduceat(weights, starts), np.add.reduceat(squared_weights(view), starts)
        for out, ((name, _), influence) in zip(sums[2:], self.tracks.items(), strict=True):
            pulls = influence(views[name])
            np.add.reduceat(pulls if mass is None else pulls * mass, starts, out=out)
        class_counts = {name: _class_counts(views[name], clusters, starts, weights) for name in self.with_classes}
        folds = {}
        for name, cells in self.fold_cells.items():
            size = 2 * len(cells.low)
            place = (clusters % FOLDS).astype(np.intp) * size + locate_rows(cells, 0, views[name])
            masses = row_masses(view.rows.weight, view.rows.count)
            folds[name] = as_mass([np.bincount(place, m, FOLDS * size) for m in masses]).reshape(3, FOLDS, 2, -1)
        return Sums(None, clusters[starts], np.ascontiguousarray(sums.T), class_counts, folds)


def _class_counts(view: View, clusters: Array, starts: Array, weights: Array) -> tuple[Array, Array, Array]:
    truth, pred, classes = view.truth, view.pred, len(view.spec.classes)
    assert pred is not None
    if view.spec.single_label:
        wrong = (truth != pred).nonzero()[0]
        row, label = np.append(np.arange(len(truth)), wrong), np.append(truth, pred[wrong]).astype(np.intp)
        cell = np.append(2 * (truth != pred), np.ones(len(wrong), np.intp))
    else:
        row, label = (truth | pred).nonzero()
        cell = ~truth[row, label] + 2 * ~pred[row, label]
    cluster = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(clusters)))
    pairs = code_numbers(cluster[row] * classes + label)
    counts = np.bincount(pairs.codes.astype(np.intp) * 3 + cell, weights[row], 3 * len(pairs.values)).reshape(-1, 3)
    cluster, label = np.divmod(np.asarray(pairs.values), classes)
    return clusters[starts][cluster], label, counts


@dataclass(frozen=True, eq=False)
class SecondPass:
    specs: Mapping[str, Spec]
    slices: Mapping[str, Slices]
    plans: Mapping[GroupName, GroupPlan]

    def run(self, batch: Batch) -> dict[GroupName, Sums]:
        """The sums of one non-empty batch, for each group that has rows in it."""
        rows = {name: rows_of(batch, name, spec) for name, spec in self.specs.items()}
        clusters = order = None
        if batch.cluster is not None:
            clusters, order = sort_with_order(_hashes(batch.cluster))
            rows = {name: model[order] for name, model in rows.items()}
        found: dict[GroupName, Sums] = {None: self.plans[None].run(rows, self.specs, clusters)}
        for column, slices in self.slices.items():
            codes = slices.codes(batch.by[column])
            for code, at in groups(codes if order is None else take(codes, order)):
                name, own = (column, slices.names[code]), {model: all_rows[at] for model, all_rows in rows.items()}
                found[name] = self.plans[name].run(own, self.specs, None if clusters is None else clusters[at])
        return found


def merge_sums(parts: Sequence[Mapping[GroupName, Sums]]) -> dict[GroupName, Sums]:
    names = {name: None for part in parts for name in part}
    return {name: Sums.merge([part[name] for part in parts if name in part]) for name in names}


def _hashes(cluster: Field) -> Array:
    """The same 64 bits for a cluster in every batch and on every machine."""
    if isinstance(cluster.data, Coded):
        values = cluster.data.values

        def of_text(block: slice) -> Array:
            text = np.array([str(value) for value in values[block]])
            return hash_rows([text.view(np.uint32).reshape(len(text), -1)])

        return np.concatenate(map_blocks(of_text, len(values), 64)).take(cluster.data.codes)
    numbers = cluster.numbers

    def of_numbers(block: slice) -> Array:
        words = numbers[block].astype(np.int64)
        if numbers.dtype.kind == "f":
            words = np.where(words == numbers[block], words, numbers[block].astype(np.float64).view(np.int64))
        return mixed(words.view(np.uint64) + 1)

    return np.concatenate(map_blocks(of_numbers, len(numbers)))
