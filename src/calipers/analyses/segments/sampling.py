"""Which rows are searched and which confirm, and the pass that gathers the searched ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calipers.analyses.segments.measures import Measures, SearchTarget
from calipers.blocks import Array
from calipers.inference.misfit import Measure, least
from calipers.inference.scored_rows import ScoredRows
from calipers.inputs.fields import Field
from calipers.summaries.sample import mixed
from calipers.summaries.slicing.columns import joined

#: Half of the rows are searched, up to the first number. Beyond, a sixteenth of them is, up to the second.
_HALF_UP_TO, _MOST_ROWS = 20_000, 100_000
_MOST_VALUES = 8_000_000


@dataclass(frozen=True)
class SearchSplit:
    """A row's side follows from a hash of its position, or of its cluster, so every reading agrees."""

    share: float  #: of the rows whose counts may be searched

    @classmethod
    def of(cls, rows: int, features: int) -> "SearchSplit":
        wanted = min(max(_HALF_UP_TO, rows // 16), _MOST_ROWS, max(_MOST_VALUES // features, 5000))
        return cls(min(2 * wanted / rows, 1.0))

    def counts(self, rows: ScoredRows) -> tuple[Array, Array]:
        """How many of the copies that each row stands for are searched, and how many confirm."""
        count, keys = rows.any_model.count, _keys(rows)
        total = np.ones(len(rows), np.int64) if count is None else count
        eligible = (keys >> 40) < self.share * 2**24
        if rows.clusters is not None:
            searched_side = (rows.clusters >> 20 & 1).astype(bool)
            return total * (searched_side & eligible), total * ~searched_side
        searched = (keys & 1).view(np.int64) * eligible if count is None else _halved(count, mixed(keys))
        return searched, total - searched


def _keys(rows: ScoredRows) -> Array:
    return mixed(rows.positions.astype(np.uint64) + 0x5E6)


def _halved(count: Array, bits: Array) -> Array:
    """Binomial thinning, as if each copy tossed a coin. Large counts use its normal limit."""
    from scipy.special import ndtri

    small = np.bitwise_count(bits >> (64 - count.clip(1, 64)).astype(np.uint64))
    large = np.rint(count / 2 + np.sqrt(count) / 2 * ndtri(((bits >> 12) + 0.5) / 2**52))
    return np.where(count <= 64, small, large.clip(0, count)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Searched:
    """The searched rows."""

    keys: Array
    count: Array
    weight: Array
    clusters: Array  #: zeros without any
    truth: Array  #: a class's code or a number; NaN where a row has several
    features: Mapping[str, Field]
    values: Mapping[SearchTarget, Array]
    raw_scores: Mapping[str, Array]  #: of the models that give one such score
    labels: Mapping[
        SearchTarget, Array
    ]  #: the predicted class, where a target counts wrong ones without a stated doubt

    def kept(self, at: Array) -> "Searched":
        return Searched(
            self.keys[at],
            self.count[at],
            self.weight[at],
            self.clusters[at],
            self.truth[at],
            {name: column.kept(at) for name, column in self.features.items()},
            {target: values[:, at] for target, values in self.values.items()},
            {model: scores[at] for model, scores in self.raw_scores.items()},
            {target: labels[at] for target, labels in self.labels.items()},
        )


@dataclass(frozen=True, eq=False)
class Gather:
    """The pass that keeps the searched rows. Its state is a list of them, which is joined only when it grows long."""

    split: SearchSplit
    measures: Measures

    def build(self, rows: ScoredRows) -> list[Searched]:
        count = self.split.counts(rows)[0]
        at = np.flatnonzero(count)
        if len(at) > 2 * _MOST_ROWS:
            at = at[least(_keys(rows[at]), 2 * _MOST_ROWS)]
        if not len(at):
            return []
        kept = rows[at]
        own = kept.any_model
        one_truth = isinstance(own.truth, np.ndarray) and own.truth.size == len(at)
        values = self.measures.all(kept)
        found = Searched(
            _keys(kept),
            count[at],
            np.ones(len(at)) if own.weight is None else own.weight,
            np.zeros(len(at), np.uint64) if kept.clusters is None else kept.clusters,
            own.truth.ravel().astype(np.float64) if one_truth else np.full(len(at), np.nan),
            {name: kept.column(("features", name)) for name in rows.batch.several("features")},
            values,
            {m: kept.block(m).ranked for m, s in rows.scorings.items() if s.spec.one_score and s.spec.kind == "score"},
            {target: pred for target in values if (pred := _bare_labels(kept, target)) is not None},
        )
        return [found]

    def merge(self, parts: Sequence[list[Searched]]) -> list[Searched]:
        pieces = [piece for part in parts for piece in part]
        return [whole(pieces)] if len(pieces) > 64 or sum(len(p.keys) for p in pieces) > 4 * _MOST_ROWS else pieces


def _bare_labels(rows: ScoredRows, target: SearchTarget) -> Array | None:
    block = rows.block(target.model)
    return block.pred if target.measure == Measure("errors", proves_fault=False) and block.spec.single_label else None


def whole(pieces: Sequence[Searched]) -> Searched:
    """The same rows in the same order, however they were read."""
    if len(pieces) == 1:
        return pieces[0]
    names = "keys", "count", "weight", "clusters", "truth"
    keys, count, weight, clusters, truth = (np.concatenate([getattr(p, name) for p in pieces]) for name in names)
    features = {name: joined([piece.features[name] for piece in pieces]) for name in pieces[0].features}
    values = {target: np.concatenate([piece.values[target] for piece in pieces], axis=1) for target in pieces[0].values}
    scores = {model: np.concatenate([p.raw_scores[model] for p in pieces]) for model in pieces[0].raw_scores}
    labels = {target: np.concatenate([p.labels[target] for p in pieces]) for target in pieces[0].labels}
    found = Searched(keys, count, weight, clusters, truth, features, values, scores, labels)
    return found.kept(least(keys, 2 * _MOST_ROWS)) if len(keys) > 2 * _MOST_ROWS else found
