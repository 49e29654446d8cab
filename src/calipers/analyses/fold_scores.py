"""From out-of-fold predictions to each fold's metrics."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from calipers.analyses.first_pass import FirstPass
from calipers.analyses.subsets import GroupSummaries
from calipers.blocks import Array, cached
from calipers.errors import InputError, quoted
from calipers.formulas.functions import FunctionMetric
from calipers.formulas.kinds import CalibrationMetric, CountMetric, RankingMetric
from calipers.inference.folded import FoldScores, Scored
from calipers.inference.held_rows import Held, HeldRows
from calipers.inference.row_pass import Grouping, Steps
from calipers.inference.scored_rows import ScoredRows
from calipers.inference.thresholds import tune
from calipers.inference.values_only import Piece, ValuesOnly, values_of
from calipers.inference.variance import Track
from calipers.inputs.labels import Label, code_numbers, code_type, in_order
from calipers.results.folds import CALIBRATION, Folds
from calipers.sorting import groups, run_starts
from calipers.summaries.ranking.merging import merge_rankings
from calipers.summaries.row_block import RowBlock
from calipers.summaries.summary import Summary

#: A repeat and one of its folds. Without repeats, the first is None.
Fold = tuple[Label | None, Label]

#: Folds with fewer rows than this on average are not scored one by one: the RMSE of one row is its absolute error.
FEWEST_ROWS = 10
#: Such folds are dealt into this many bundles, which stand in for them when a threshold is tuned.
_BUNDLES = 10
#: The jackknife's time grows with the square of a repeat's folds. With more, they are small and the rows say enough.
_MOST_JACKKNIFED = 30
#: Means over rows, which mean the same in a fold that lacks a class.
_OF_ALL_ROWS = ("accuracy", "error_rate", "hamming_loss", "cost", "f1_micro", "precision_micro", "recall_micro")
#: As in caret's "Fold1.Rep2".
_NAMES_A_REPEAT = re.compile(r"(?i)(?<![a-z])rep(?:eat)?[-_= ]?(\d+)")

_TINY = f"the folds have under {FEWEST_ROWS} rows each"
_LACKS_A_CLASS, _UNDEFINED = "a fold lacks a class", "some folds give no value"


@dataclass(frozen=True)
class Splitting:
    """What a splitter knows and columns do not show. Without it, a fold's model was trained on the other folds."""

    test_share: float | None = None  #: see `Scored`
    #: Where test sets overlap without making up whole repeats, `repeat` counts a row's earlier appearances, and is no
    #: part of a fold's name.
    by_repeat: bool = True
    #: The rows on which to tune each fold's threshold, if they are not simply those of the repeat's other folds.
    tuning: Grouping[Fold] | None = None
    #: In a time series, gives a model's predictions from before the first fold. Every threshold is tuned on them too.
    earliest: Callable[[FirstPass, str], Summary] | None = None


def _codes(by_repeat: bool, rows: ScoredRows) -> tuple[Array, Callable[[int], Fold]]:
    """A number for each row's fold, and the fold that a number stands for."""
    fold = rows.batch.columns["fold"].labels
    codes, width = rows.aligned(fold.codes), len(fold.values)
    if not (by_repeat and "repeat" in rows.batch.columns):
        return codes, lambda code: (None, fold.values[code])
    repeat = rows.batch.columns["repeat"].labels
    both = rows.aligned(repeat.codes).astype(np.uint64) * width + codes.astype(np.uint64)
    return both, lambda code: (repeat.values[code // width], fold.values[code % width])


def _distinct(codes: Array) -> tuple[Array, Array]:
    """The codes that occur, and each row's place among them."""
    found = code_numbers(codes)
    return np.asarray(found.values), found.codes


@dataclass(frozen=True, eq=False)
class FoldSizes:
    """The pass that counts each fold's rows."""

    by_repeat: bool

    def build(self, rows: ScoredRows) -> Counter[Fold]:
        codes, fold_of = _codes(self.by_repeat, rows)
        present, places = _distinct(codes)
        sizes = np.bincount(places, rows.any_model.count)
        return Counter({fold_of(code): int(size) for code, size in zip(present.tolist(), sizes.tolist(), strict=True)})

    def merge(self, parts: Sequence[Counter[Fold]]) -> Counter[Fold]:
        return sum(parts, Counter())


@dataclass(frozen=True, eq=False)
class ClusterFolds:
    """The pass that finds the first and the last fold of each cluster, among some folds."""

    numbers: Mapping[Fold, int]

    def build(self, rows: ScoredRows) -> Array:
        assert rows.clusters is not None
        codes, fold_of = _codes(True, rows)
        present, places = _distinct(codes)
        folds = np.array([self.numbers.get(fold_of(code), -1) for code in present.tolist()])[places]
        return self.merge([np.array([rows.clusters.view(np.int64), folds, folds])[:, folds >= 0]])

    def merge(self, parts: Sequence[Array]) -> Array:
        found = np.concatenate(parts, axis=1)
        if not found.size:
            return found
        clusters, first, last = found[:, found[0].argsort(kind="stable")]
        starts = run_starts(clusters)
        return np.array([clusters[starts], np.minimum.reduceat(first, starts), np.maximum.reduceat(last, starts)])


def _cells(by_repeat: bool, cell_of: Mapping[Fold, int], rows: ScoredRows) -> list[tuple[int, Array]]:
    codes, fold_of = _codes(by_repeat, rows)
    present, places = _distinct(codes)
    cells = [cell_of[fold_of(code)] for code in present.tolist()]
    return groups(np.array(cells, code_type(max(cells, default=0) + 1))[places])


def _unions(cells: Grouping[int], unions: Sequence[tuple[int, ...]], rows: ScoredRows) -> Iterator[tuple[Any, Array]]:
    members = dict(cells(rows))
    for union in unions:
        if parts := [members[cell] for cell in union if cell in members]:
            yield union, np.sort(np.concatenate(parts))


class Layout(NamedTuple):
    """The folds, and the cells that are scored: a fold each, or bundles of tiny ones."""

    sizes: Mapping[Fold, int]
    repeats: Mapping[Label | None, Sequence[Fold]]  #: in order
    cell_of: Mapping[Fold, int]
    tiny: bool

    @classmethod
    def of(cls, sizes: Mapping[Fold, int], splitting: Splitting, tuned: bool) -> "Layout":
        labels: dict[Any, list[Label]] = {}
        for repeat, fold in sizes:
            labels.setdefault(repeat, []).append(fold)
        order = [None] if None in labels else in_order(labels)
        repeats = {repeat: [(repeat, fold) for fold in in_order(labels[repeat])] for repeat in order}
        for repeat, folds in repeats.items():
            if len(folds) < 2 and splitting.test_share is None:
                where = "" if repeat is None else f" of repeat {quoted(repeat)}"
                raise InputError(
                    f"Every row{where} is in fold {quoted(folds[0][1])}. Cross-validation needs the predictions of "
                    "every fold. To judge one test set, leave out `fold=`."
                )
        if None in labels and len({m[1] for f in labels[None] if (m := _NAMES_A_REPEAT.search(str(f)))}) > 1:
            raise InputError(
                f"Folds such as {quoted(labels[None][0])} come from several repeats, in which each row would count "
                "again. Put the repeat in a column of its own, and name that with `repeat=`."
            )
        tiny = sum(sizes.values()) < FEWEST_ROWS * len(sizes)
        cell_of: dict[Fold, int] = {}
        start, bundled = 0, tiny and splitting.by_repeat and not (tuned and splitting.tuning)
        for folds in repeats.values():
            cells = min(len(folds), _BUNDLES) if bundled else len(folds)
            cell_of |= {fold: start + at % cells for at, fold in enumerate(folds)}
            start += cells
        return cls(sizes, repeats, cell_of, tiny)

    @property
    def cells(self) -> list[tuple[int, ...]]:
        """Those of each repeat."""
        return [tuple(dict.fromkeys(self.cell_of[fold] for fold in folds)) for folds in self.repeats.values()]


def score_folds(first: FirstPass, splitting: Splitting) -> Steps[tuple[Scored, Label | None]]:
    """Every model's metrics in each fold, and the name of the first repeat if there are several."""
    layout = Layout.of((yield FoldSizes(splitting.by_repeat)), splitting, bool(first.rules))
    grouping = partial(_cells, splitting.by_repeat, layout.cell_of)
    summaries = yield GroupSummaries(grouping)
    tuning = (yield GroupSummaries(splitting.tuning)) if splitting.tuning and first.rules else None
    models = {
        model: _ModelFolds(
            first, model, layout, grouping, {c: own[model] for c, own in summaries.items()}, tuning, splitting
        )
        for model in first.models
    }
    scores = {track: found for own in models.values() for track, found in own.scores.items()}
    distinct, splits = _without_copies(layout, scores)
    leading, folds = next(iter(layout.repeats.items()))
    rows = sum(layout.sizes[fold] for fold in folds)
    several = len(layout.repeats) > 1 or not splitting.by_repeat
    split = 0
    if first.clustered and splitting.by_repeat:
        _, earliest, latest = yield ClusterFolds({fold: at for at, fold in enumerate(folds)})
        split = int((earliest < latest).sum())
    names = [] if layout.tiny else [_name(fold, len(layout.repeats)) for fold in layout.cell_of]
    reports = {
        model: Folds(len(layout.sizes), len(layout.repeats), names, *own.described(), several, split)
        for model, own in models.items()
    }
    fold_ratio = rows * float(np.mean([1 / size for size in layout.sizes.values()]))
    cell_ratio = rows * float(np.mean([1 / own[first.reference].rows for own in summaries.values()]))
    scored = Scored(
        scores,
        distinct,
        splits,
        splitting.test_share or len(layout.repeats) / len(layout.sizes),
        len(folds) if layout.tiny else fold_ratio,
        cell_ratio,
        rows,
        reports,
        {model: own.tuned for model, own in models.items()},
    )
    return scored, (leading if splitting.by_repeat else 0) if several else None


def _name(fold: Fold, repeats: int) -> str:
    return str(fold[1]) if repeats == 1 else f"{fold[1]} of repeat {fold[0]}"


def _without_copies(layout: Layout, scores: Mapping[Track, FoldScores]) -> tuple[Array, int]:
    """Which cells count, and how many folds they hold. Repeats with one seed have the same scores in every fold."""
    table = np.nan_to_num([found.scores for found in scores.values()]).reshape(len(scores), -1)
    distinct, splits = np.zeros(max(layout.cell_of.values()) + 1, bool), 0
    seen: defaultdict[tuple[int, ...], list[Array]] = defaultdict(list)
    for cells, folds in zip(layout.cells, layout.repeats.values(), strict=True):
        own = np.sort(table[:, cells], axis=1) if scores else table
        others = seen[own.shape]
        if not (others and np.isclose(own, others, 1e-9, 0).all(axis=(1, 2)).any()):
            others.append(own)
            distinct[list(cells)], splits = True, splits + len(folds)
    return distinct, splits


@dataclass(eq=False)
class _ModelFolds:
    first: FirstPass
    model: str
    layout: Layout
    grouping: Grouping[int]
    summaries: Mapping[int, Summary]  #: of each cell
    tuning: Mapping[Fold, Mapping[str, Summary]] | None  #: of the rows of `Splitting.tuning`
    splitting: Splitting

    @cached
    def thresholds(self) -> dict[int, float]:
        """Each cell's, tuned without its rows. Empty unless the model's is tuned."""
        if (rule := self.first.rules.get(self.model)) is None:
            return {}
        found = {}
        folds = {cell: fold for fold, cell in self.layout.cell_of.items()}
        earliest = [self.splitting.earliest(self.first, self.model)] if self.splitting.earliest else []
        for cells in self.layout.cells:
            for cell in cells:
                others = [self.summaries[other] for other in cells if other != cell]
                if self.tuning is not None:
                    others = earliest + ([self.tuning[folds[cell]][self.model]] if folds[cell] in self.tuning else [])
                if not others:
                    raise InputError(
                        "A fold's threshold is tuned on the other folds' rows, and there are none. "
                        "Use more folds, or pass a number as `threshold=`."
                    )
                judged = [(other.amounts if rule.by_amount else other.rankings)[0] for other in others]
                found[cell] = tune(merge_rankings(judged, 0), rule)
        return found

    @property
    def tuned(self) -> list[str]:
        own = self.first.models[self.model]
        return [name for name in own.statistics if self.thresholds and isinstance(own.metrics[name], CountMetric)]

    def _statistics(self, unions: Sequence[tuple[int, ...]], summaries: Mapping[int, Summary]) -> list[ValuesOnly]:
        """Of some unions of cells. A cell alone is judged at its own threshold."""
        first, (spec, usual, _) = self.first, self.first.scorings[self.model]
        batches = first.summarised.batches
        held = None if batches is None else Held(batches, first.scorings, partial(_unions, self.grouping, unions))

        def rows_of(union: tuple[int, ...], threshold: Any) -> HeldRows:
            assert held is not None
            rows = held.rows(self.model, union)
            return rows._replace(block=RowBlock(rows.block.rows, spec, threshold))

        pieces: list[Piece] = []
        for union in unions:
            parts = [summaries[cell] for cell in union]
            summary = Summary.merge(parts, {}) if len(parts) > 1 else parts[0]
            threshold = self.thresholds.get(union[0], usual) if len(union) == 1 else usual
            pieces.append((summary, threshold, partial(rows_of, union, threshold) if held else None))
        found, whole = values_of(pieces, spec, first.options), first.models[self.model]
        for name in (name for name in whole.statistics if isinstance(whole.metrics[name], FunctionMetric)):
            for own in found:  # a function's best constant is searched for only once
                own.statistics[name].baseline = whole.statistics[name].baseline
        return found

    @cached
    def _each(self) -> list[ValuesOnly]:
        return self._statistics([(cell,) for cell in range(len(self.summaries))], self.summaries)

    @cached
    def _pooled(self) -> dict[Track, FoldScores]:
        """Each statistic on the folds of a repeat together, and then averaged over the repeats."""
        summaries, repeats = self.summaries, self.layout.cells
        if self.thresholds:
            summaries = {cell: replace(own.summary, counts=own.counts) for cell, own in enumerate(self._each)}
        wholes = _table(self.model, self._statistics(repeats, summaries))
        sizes = np.array([len(cells) for cells in repeats])
        rests: dict[Track, Array] = {}
        if sizes.min() > 1 and sizes.max() <= _MOST_JACKKNIFED:
            unions = [cells[:at] + cells[at + 1 :] for cells in repeats for at in range(len(cells))]
            rests = _table(self.model, self._statistics(unions, summaries))
        found, folds = {}, sizes.repeat(sizes)
        for track, whole in wholes.items():
            rest = rests[track][0] if track in rests else np.nan
            pseudo = folds * whole[0].repeat(sizes) - (folds - 1) * rest
            found[track] = FoldScores(float(whole[0].mean()), float(whole[1].mean()), pseudo, pooled=True)
        return found

    def _why_pooled(self, name: str, values: Array, lacks_a_class: bool) -> str | None:
        by_class = isinstance(self.first.models[self.model].metrics[name], CountMetric | RankingMetric)
        if lacks_a_class and by_class and name not in _OF_ALL_ROWS:
            return _LACKS_A_CLASS
        return _UNDEFINED if np.isnan(values).any() else None

    @cached
    def _scored(self) -> tuple[dict[Track, FoldScores], dict[str, str]]:
        own = self.first.models[self.model]
        defined = [name for name, statistic in own.statistics.items() if not np.isnan(statistic.value)]
        reasons = {name: CALIBRATION for name in defined if isinstance(own.metrics[name], CalibrationMetric)}
        if self.layout.tiny:
            return self._pooled, dict.fromkeys(defined, _TINY)
        each = _table(self.model, self._each)
        lacks = own.spec.task.classifies and any(((f.support == 0) & (own.support > 0)).any() for f in self._each)
        for name in defined:
            table = each.get(Track(self.model, name))
            if table is not None and (why := self._why_pooled(name, table[0], lacks)):
                reasons[name] = why
        found = {}
        for track, (values, baselines) in each.items():
            if track.metric in reasons or (track.metric in defined and np.isnan(values).any()):
                found[track] = self._pooled[track]
            elif track.metric in defined:
                found[track] = FoldScores(float(values.mean()), float(baselines.mean()), values)
        return found, reasons

    @property
    def scores(self) -> dict[Track, FoldScores]:
        """With the gain over each fold's best constant, on the primary metric."""
        found, primary = dict(self._scored[0]), Track(self.model, self.first.primary)
        if own := found.get(primary):
            baselines = own.baseline if own.pooled else [f.statistics[primary.metric].baseline for f in self._each]
            gain = own.value - own.baseline
            gain = 0.0 if abs(gain) <= 1e-12 * abs(own.baseline) < np.inf else gain
            # Pseudo-values would vary with the constant's score too, so the rows alone speak for a pooled gain.
            scores = np.full(len(own.scores), np.nan) if own.pooled else own.scores - baselines
            found[primary._replace(gain=True)] = FoldScores(gain, 0.0, scores, own.pooled)
        return found

    def described(self) -> tuple[dict[str, Array], dict[str, str], list[float]]:
        """The `scores`, `pooled` and `thresholds` of the report's `Folds`."""
        found, reasons = self._scored
        scores = {t.metric: own.scores for t, own in found.items() if t.output is None and not own.pooled}
        return scores, reasons, [] if self.layout.tiny else [float(each) for each in self.thresholds.values()]


def _tracks(model: str, own: ValuesOnly) -> dict[Track, tuple[float, float]]:
    found = {Track(model, name): (s.value, s.baseline) for name, s in own.statistics.items()}
    for name, column in own.columns.items():
        found |= {Track(model, name, at): (s.value, s.baseline) for at, s in enumerate(column)}
    return found


def _table(model: str, parts: Sequence[ValuesOnly]) -> dict[Track, Array]:
    """The values and the baselines of each statistic: 2 x parts."""
    tracks = [_tracks(model, part) for part in parts]
    return {track: np.array([own.get(track, (np.nan, np.nan)) for own in tracks]).T for track in tracks[0]}
