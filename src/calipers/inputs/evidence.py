"""What the rows seen so far reveal about the task. It merges, so that nothing is decided from one batch alone."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from calipers.blocks import Array, map_blocks
from calipers.errors import InputError
from calipers.inputs.arrays import Lists
from calipers.inputs.batch import Batch, Field, any_in_row, check_row_sums, where
from calipers.inputs.columns import without_shared_prefix
from calipers.inputs.labels import Coded, Label, canonical, code_numbers
from calipers.inputs.options import Options

MOST_CLASSES = 1_000_000


@dataclass(frozen=True)
class Seen:
    """One argument's shape, and what kind of values it has held."""

    title: str = field(compare=False)
    width: int = 1
    names: tuple[Label, ...] | None = None
    lists: bool = False
    text: bool = False
    fractional: bool = False
    in_unit_range: bool = True
    #: None where the values cannot be class labels.
    labels: frozenset[Label] | None = None

    @property
    def zeros_and_ones(self) -> bool:
        return self.in_unit_range and not (self.text or self.fractional or self.lists)

    def merge(self, other: "Seen") -> "Seen":
        if self == other:
            return self
        if (self.width, self.lists) != (other.width, other.lists):
            shapes = " and ".join("lists of labels" if s.lists else f"{s.width} wide" for s in (self, other))
            raise InputError(f"{other.title} must keep one shape, but its batches are {shapes}.")
        if self.width > 1 and self.names != other.names:
            raise InputError(f"{other.title} must keep the same columns in the same order in every batch.")
        labels = None
        if self.labels is not None and other.labels is not None:
            labels = self.labels if other.labels <= self.labels else self.labels | other.labels
        return replace(
            self,
            text=self.text or other.text,
            fractional=self.fractional or other.fractional,
            in_unit_range=self.in_unit_range and other.in_unit_range,
            labels=labels,
        )


@dataclass(frozen=True)
class Evidence:
    truth: Seen
    models: Mapping[str, Mapping[str, Seen]]
    extras: tuple[str, ...]  #: the `by` columns and whether there are clusters
    rows: int = field(compare=False)
    #: For each model, the rows on which its whole-number prediction equals the truth.
    matches: Mapping[str, int] = field(compare=False)
    #: The models with a score somewhere that the probability of a predicted label cannot be.
    doubtful: frozenset[str] = field(compare=False)
    weighted: bool = field(compare=False)

    def merge(self, other: "Evidence") -> "Evidence":
        alike = self.models == other.models  # as they usually are, which saves time on small batches
        if self.extras != other.extras or not (alike or _roles(self) == _roles(other)):
            mine, theirs = (", ".join([*_roles(side), *side.extras]) for side in (self, other))
            raise InputError(f"Every batch must give the same arguments, but one has {mine} and another {theirs}.")
        return Evidence(
            self.truth.merge(other.truth),
            self.models
            if alike
            else {name: {r: s.merge(other.models[name][r]) for r, s in m.items()} for name, m in self.models.items()},
            self.extras,
            self.rows + other.rows,
            {name: hits + other.matches.get(name, 0) for name, hits in self.matches.items()},
            self.doubtful | other.doubtful,
            self.weighted or other.weighted,
        )


def _roles(evidence: Evidence) -> list[str]:
    return sorted(f"{name} {role}".strip() for name, model in evidence.models.items() for role in model)


def follow_column_order(batch: Batch, earlier: Evidence) -> None:
    """Put a batch's named columns in the order that earlier batches had them in."""
    if all(seen.width == 1 for model in earlier.models.values() for seen in model.values()):
        return
    pairs = [
        (given, earlier.models.get(name, {}).get(role))
        for name, model in batch.models.items()
        for role, given in model.items()
    ]
    for given, seen in [(batch.truth, earlier.truth), *pairs]:
        names = _names(given) if given.width > 1 else None
        if seen and names and seen.names and names != seen.names and Counter(names) == Counter(set(seen.names)):
            given.data, given.names = given.numbers[:, [names.index(name) for name in seen.names]], seen.names


def observe(batch: Batch, options: Options) -> Evidence:
    """The evidence in a non-empty batch. Brings one-hot and list-valued labels into their one form on the way."""
    preds = [model["pred"] for model in batch.models.values() if "pred" in model]
    sides = [batch.truth, *preds]
    if options.task in ("binary", "multiclass"):
        for side in sides:
            if side.width > 1 and side.whole:
                _from_one_hot(side, batch, options)
    elif any(isinstance(side.data, Lists) for side in sides) or (
        options.task == "multilabel" and any(side.whole and not _zeros_and_ones(side) for side in sides)
    ):
        for side in sides:
            if side.whole and not isinstance(side.data, Lists):
                side.data = Lists(np.full(len(batch), side.width), side.labels)

    scored = any(role != "pred" for model in batch.models.values() for role in model)
    classifying = scored or options.task not in (None, "regression")
    measured = options.task == "regression" or not (classifying or all(side.whole for side in sides))
    truth = _labels_or_values(batch.truth, measured)
    models: dict[str, dict[str, Seen]] = {}
    matches, doubtful = {}, set()
    for name, model in batch.models.items():
        seen = models[name] = {}
        for role, given in model.items():
            if role == "pred":
                probabilities = not given.whole and truth.zeros_and_ones and options.classes is None
                seen[role] = _labels_or_values(given, measured or probabilities)
            else:
                seen[role] = Seen(given.title, given.width, _names(given))
        if "proba" in model and model["proba"].width > 1 and truth.width == 1 and not truth.lists:
            check_row_sums(model["proba"], batch.place)
        for role in {"proba", "score"} & set(model):
            if model[role].width > 1 or not 0.5 <= model[role].ends[0] <= model[role].ends[1] <= 1:
                doubtful.add(name)
        if not (classifying or measured or truth.text or truth.lists or seen["pred"].text):
            matches[name] = _matches(batch.truth.numbers, model["pred"].numbers)
    extras = (*(f"by {name}" for name in batch.by), *(["cluster"] if batch.cluster else []))
    return Evidence(truth, models, extras, len(batch), matches, frozenset(doubtful), batch.weight is not None)


def _names(given: Field) -> tuple[Label, ...] | None:
    return given.names and tuple(name if isinstance(name, str) else canonical(name) for name in given.names)


def _zeros_and_ones(side: Field) -> bool:
    return isinstance(side.data, np.ndarray) and side.whole and side.ends[0] >= 0 and side.ends[1] <= 1


def _labels_or_values(side: Field, measured: bool) -> Seen:
    if not isinstance(side.data, np.ndarray):
        lists = isinstance(side.data, Lists)
        names = None if lists else _names(side) if len(side.names or ()) > 1 else None
        return Seen(side.title, 1, names, lists, not lists, False, False, frozenset(side.labels.values))
    in_unit_range, labels = bool(side.ends[0] >= 0 and side.ends[1] <= 1), None
    if side.width == 1 and (not measured or (in_unit_range and side.whole)):
        labels = frozenset(side.labels.values) if len(side.labels.values) <= MOST_CLASSES else None
    return Seen(side.title, side.width, _names(side), False, False, not side.whole, in_unit_range, labels)


def _matches(truth: Array, pred: Array) -> int:
    if truth.shape != pred.shape:
        return 0
    return sum(map_blocks(lambda block: int(np.count_nonzero(truth[block] == pred[block])), len(truth)))


def _from_one_hot(side: Field, batch: Batch, options: Options) -> None:
    matrix = side.numbers
    odd = (np.einsum("rk->r", matrix, dtype=np.float64) != 1) | any_in_row(matrix < 0)
    if odd.any():
        raise InputError(
            f"{side.title} is read as one-hot, but does not have exactly one 1 on {where(odd, 'row', batch.place)}. "
            'If a row may have several labels or none, pass `task="multilabel"`.'
        )
    if side.names and not set(options.classes or ()).isdisjoint(map(canonical, side.names)):
        classes = tuple(map(canonical, side.names))
    elif options.classes and len(options.classes) == side.width:
        classes = options.classes
    else:
        fallback = batch.truth.names if len(batch.truth.names or ()) == side.width else range(side.width)
        classes = without_shared_prefix(side.names or fallback)  # type: ignore[arg-type]
    hot = code_numbers(matrix.argmax(axis=1))
    side.data, side.names = Coded(hot.codes, [classes[column] for column in hot.values]), classes
