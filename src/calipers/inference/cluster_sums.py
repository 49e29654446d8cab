"""The passes that sum over the rows of each cluster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from calipers.blocks import Array, cached, dots, map_threads
from calipers.inference.counting import confusion_cells, table_of
from calipers.inference.scored_rows import ScoredRows
from calipers.inference.statistic import Influence, squared_weights
from calipers.inference.variance import Pair, RoundRobin, Track, squared_distances
from calipers.inputs.labels import code_numbers, code_type
from calipers.sorting import run_lengths, run_starts, sort_with_order, sum_by_key, take
from calipers.summaries.row_block import RowBlock

#: Below this many rows in a cluster, counting into bins is quicker than summing runs.
_SMALL_CLUSTER = 6
#: Up to this many classes, a confusion matrix has fewer cells than there are count metrics.
_FEW_CLASSES = 3
#: Up to this many classes, a matrix product for each is quicker than summing each pair of models by class.
_MOST_PRODUCTS = 20


class StratumSums(NamedTuple):
    """Sums for each class that a cluster has."""

    cluster: Array  #: its hash
    label: Array
    sums: Array  #: cells x amounts

    @classmethod
    def merge(cls, parts: Sequence["StratumSums"]) -> "StratumSums":
        cluster, label, sums = map(np.concatenate, zip(*parts, strict=True))
        keys = np.add(cluster, label, dtype=np.uint64, casting="unsafe")
        if _ascends(keys):
            return cls(cluster, label, sums)
        keys, order = sort_with_order(keys)
        starts = run_starts(keys)
        sums = np.add.reduceat(take(sums, order), starts) if len(starts) else sums
        return cls(cluster[order[starts]], label[order[starts]], sums)


class InfluenceSums(NamedTuple):
    clusters: Array  #: their hashes, ascending
    sums: Sequence[Array]  #: each with a number for each cluster; see `ClusterSums.by_track`
    by_class: Array  #: (tracks, then pairs) x (summed influence, summed squared influence) x true classes
    #: By true class: the weight, the squared weight, and the weight of each model's right predictions.
    strata: StratumSums


@dataclass(frozen=True, eq=False)
class ClusterSums:
    """Sums influence values by cluster and by true class. Where rows have no single class, all are in class 0."""

    influences: Mapping[Track, Influence]
    pairs: Sequence[Pair]
    with_hits: Sequence[str]  #: the models that predict one label for each row

    @cached
    def _tables(self) -> dict[str, dict[Track, Array]]:
        """By model, the tracks that follow from a small confusion matrix. Its cells are summed in place of them."""
        found: dict[str, dict[Track, Array]] = {}
        for track, influence in self.influences.items():
            if (table := table_of(influence)) is not None and len(table) <= _FEW_CLASSES**2:
                found.setdefault(track.model, {})[track] = table
        return found

    @cached
    def _others(self) -> list[Track]:
        return [track for track in self.influences if track not in self._tables.get(track.model, ())]

    def build(self, rows: ScoredRows) -> InfluenceSums:
        block, weighted = rows.block(next(iter(rows.models))), rows.any_model.mass is not None
        clusters, starts, numbers = numbered(rows)
        small, classes = len(rows) < _SMALL_CLUSTER * len(starts), _TrueClasses(block, rows.mass)
        sums, kept, by_class = [], {}, {}
        for track in self._others:
            values = self.influences[track](rows.block(track.model))
            terms = values * rows.mass if weighted else values
            sums.append(np.bincount(numbers, terms) if small else np.add.reduceat(terms, starts))
            by_class[track] = classes.moments(values)
            if self.pairs:
                kept[track] = values
        for model, tables in self._tables.items():
            sums += list(by_cluster := _confusions(rows, model))
            squares = np.bincount(confusion_cells(rows.block(model)), classes.masses[1], len(by_cluster))
            table = np.where(squares > 0, list(tables.values()), 0)
            cells = np.stack([table * by_cluster.sum(axis=1), table * table * squares], axis=1)
            by_class |= zip(tables, cells.reshape(len(table), 2, classes.size, -1).sum(axis=-1), strict=True)
            kept |= {track: self.influences[track](rows.block(model)) for track in tables if self.pairs}
        moments = np.array([by_class[track] for track in self.influences]).reshape(-1, 2, classes.size)
        if self.pairs:
            moments = np.concatenate([moments, self._of_pairs(classes, kept, by_class)])
        hits = [rows.mass * (rows.block(model).pred == block.truth) for model in self.with_hits]
        strata = sums_by_cell(rows, classes.codes, classes.size, [*classes.masses, *hits])
        return InfluenceSums(clusters, sums, moments, strata)

    @cached
    def _round_robins(self) -> list[RoundRobin]:
        return RoundRobin.among(self.pairs)

    def _of_pairs(self, classes: "_TrueClasses", values: Mapping[Track, Array], moments: Mapping[Track, Any]) -> Array:
        """The moments of each pair's difference, from each track's influence values and moments."""
        found = np.full((len(self.pairs), 2, classes.size), np.nan)
        for tracks, at, olds, news in self._round_robins if classes.size <= _MOST_PRODUCTS else ():
            sums, scaled = (
                np.array([moments[track][0] for track in tracks]),
                np.array([values[t] for t in tracks], float),
            )
            scaled *= np.sqrt(classes.masses[1])
            found[at, 0] = sums[news] - sums[olds]
            for code in range(classes.size):
                own = scaled if classes.size == 1 else scaled.compress(classes.codes == code, axis=1)
                found[at, 1, code] = squared_distances(own, olds, news)
        for index in np.flatnonzero(np.isnan(found).any(axis=(1, 2))).tolist():
            old, new = self.pairs[index]
            found[index] = classes.moments(values[new] - values[old])
        return found

    def merge(self, parts: Sequence[InfluenceSums]) -> InfluenceSums:
        clusters = np.concatenate([part.clusters for part in parts])
        columns = zip(*(part.sums for part in parts), strict=True)
        if _ascends(clusters):
            sums = list(map(np.concatenate, columns))
        else:
            clusters.sort(kind="stable")  # quick on runs that are already in order
            clusters = clusters[run_starts(clusters)]
            places = [_places(clusters, part.clusters) for part in parts]

            def add(column: Sequence[Array]) -> Array:
                total = np.zeros(len(clusters))
                for own, at in zip(column, places, strict=True):
                    total[at] += own
                return total

            sums = map_threads(add, list(columns), len(clusters) * len(parts[0].sums))
        by_class = np.sum([part.by_class for part in parts], axis=0)
        return InfluenceSums(clusters, sums, by_class, StratumSums.merge([part.strata for part in parts]))

    def by_track(self, state: InfluenceSums) -> dict[Track, Callable[[], Array]]:
        """What gives the summed influence of each cluster."""
        columns = iter(state.sums)
        found: dict[Track, Callable[[], Array]] = {track: partial(np.asarray, next(columns)) for track in self._others}
        for tables in self._tables.values():
            cells = np.array([next(columns) for _ in next(iter(tables.values()))])
            occurs = cells.any(axis=1)  # an empty cell's influence may be undefined
            found |= {t: partial(np.einsum, "c,cg->g", np.where(occurs, own, 0), cells) for t, own in tables.items()}
        return found


def _ascends(keys: Array) -> bool:
    return bool((keys[1:] > keys[:-1]).all())


def _confusions(rows: ScoredRows, model: str) -> Array:
    """The weight in each cell of the confusion matrix, in each cluster: cells x clusters."""
    block, (clusters, _, numbers) = rows.block(model), numbered(rows)

    def count() -> Array:
        cells, size = len(block.spec.classes) ** 2, len(clusters)
        return np.bincount(confusion_cells(block) * size + numbers, rows.mass, cells * size).reshape(cells, size)

    return block.shared("confusions", count)  # type: ignore[no-any-return]


def _places(clusters: Array, some: Array) -> slice | Array:
    """Where some of the clusters are. Those of a block of sorted rows are side by side."""
    first, last = clusters.searchsorted(some[[0, -1]]).tolist()
    return slice(first, last + 1) if last - first + 1 == len(some) else clusters.searchsorted(some)


class _TrueClasses:
    def __init__(self, block: RowBlock, mass: Array) -> None:
        self.size = len(block.spec.classes) if block.spec.single_label else 1
        self.codes = block.truth.astype(np.intp) if block.spec.single_label else np.zeros(len(mass), np.intp)
        self.masses = mass, squared_weights(block)
        # For two classes, products with indicators take a third of the time of counting into bins.
        members = self.codes == np.arange(self.size)[:, None] if self.size <= 2 else None
        self.members = None if members is None else [members * mass for mass in self.masses]

    def moments(self, values: Array) -> list[Array]:
        powers = values, values * values
        if self.members is not None:
            return [dots(members, power) for members, power in zip(self.members, powers, strict=True)]
        return [np.bincount(self.codes, p * mass, self.size) for p, mass in zip(powers, self.masses, strict=True)]


@dataclass(frozen=True, eq=False)
class ClassCounts:
    """Counts TP, FP and FN for each class that a cluster has or predicts; for a label, unmeasured cells too."""

    model: str

    def build(self, rows: ScoredRows) -> StratumSums:
        block = rows.block(self.model)
        truth, pred = block.truth, block.pred
        assert pred is not None
        (clusters, _, numbers), classes = numbered(rows), len(block.spec.classes)
        if block.spec.single_label and classes == 2:
            tn, fp, fn, tp = _confusions(rows, self.model)
            counts = np.stack([tn, fn, fp, tp, fp, fn], axis=1).reshape(-1, 3)
            at = np.stack([tn + fn + fp, tp + fp + fn], axis=1).ravel().astype(bool).nonzero()[0]
            return StratumSums(clusters.take(at >> 1), (at & 1).astype(np.uint8), counts.take(at, axis=0))
        if block.spec.single_label:
            wrong = (truth != pred).nonzero()[0]
            row, labels = np.append(np.arange(len(truth)), wrong), np.append(truth, pred[wrong]).astype(np.intp)
            outcome, outcomes = np.append(2 * (truth != pred), np.ones(len(wrong), np.intp)), 3
        else:
            row, labels, outcome, outcomes = block.label_cells.row, block.label_cells.label, block.label_cells.kind, 4
        cells = code_numbers(numbers[row] * classes + labels)
        number, label = np.divmod(np.asarray(cells.values), classes)
        counts = np.bincount(cells.codes.astype(np.intp) * outcomes + outcome, rows.mass[row], outcomes * len(label))
        return StratumSums(clusters[number], label, counts.reshape(-1, outcomes))

    def merge(self, parts: Sequence[StratumSums]) -> StratumSums:
        return StratumSums.merge(parts)


def numbered(rows: ScoredRows) -> tuple[Array, Array, Array]:
    """Each cluster's hash, where it starts, and the number of each row's cluster."""

    def number() -> tuple[Array, Array, Array]:
        assert rows.clusters is not None
        starts = run_starts(rows.clusters)
        return rows.clusters[starts], starts, np.repeat(np.arange(len(starts)), run_lengths(starts, len(rows)))

    return rows.block(next(iter(rows.models))).shared("clusters", number)  # type: ignore[no-any-return]


def sums_by_cell(rows: ScoredRows, labels: Array, classes: int, masses: Sequence[Array | None]) -> StratumSums:
    """Each mass summed by cluster and label. The first is positive on every row, and None stands for ones."""
    (clusters, _, numbers), bits = numbered(rows), (classes - 1).bit_length()
    keys, cells = (numbers << bits) + labels, len(clusters) << bits
    if cells <= 4 * len(keys):
        sums = [np.bincount(keys, mass, cells) for mass in masses]
        keys = (sums[0] > 0).nonzero()[0]
        sums = [own.take(keys) for own in sums]
    else:
        keys, sums = sum_by_key(keys.astype(np.min_scalar_type(cells | 1 << 31)), masses)
    label = (keys & ((1 << bits) - 1)).astype(code_type(classes))
    return StratumSums(clusters.take(keys >> bits), label, np.array(sums, np.float64).T)
