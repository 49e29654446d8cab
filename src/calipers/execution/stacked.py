"""Long tables, with a row for each model and sample of an example, as the wide rows that comparisons pair."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from calipers.blocks import Array, cached, map_blocks
from calipers.errors import InputError, counted, listed, quoted
from calipers.execution.rereading import row_hashes
from calipers.execution.small_batches import JoinedRows
from calipers.inputs.arrays import Values, read, read_any
from calipers.inputs.checking import require_lined_up
from calipers.inputs.deferred import deferred
from calipers.inputs.gathering import concatenated, taken
from calipers.inputs.labels import Coded, canonical, code_numbers, code_objects, labelled_apart
from calipers.inputs.named import role_of
from calipers.inputs.places import Place, TracedPlace, offsets, where
from calipers.inputs.raw import InputColumn, RawBatch
from calipers.sorting import groups, run_lengths, run_starts, sort_with_order
from calipers.summaries.sample import mixed

MOST_MODELS = 1000
_DROP = 'pass `missing="drop"` to leave'


@dataclass(frozen=True, eq=False)
class LongTable:
    """All of one source's rows, or all those of some examples. Each column's `values` are `Values`."""

    raw: RawBatch

    @classmethod
    def of(cls, batches: Iterable[RawBatch]) -> "LongTable | None":
        if not (parts := list(batches)):
            return None
        first = parts[0]

        def whole(columns: Sequence[InputColumn], reader: Callable[[Any, str], Values] = read_any) -> InputColumn:
            one = columns[0]
            name = one.name or getattr(one.values, "name", None)
            values = reader(concatenated([column.values for column in columns], one.title), one.title)
            return InputColumn(values, one.title, name if isinstance(name, str) else None, one.guessed)

        sizes = [len(part.columns["id"].values) for part in parts[:-1]]
        starts = [part.start - first.start for part in parts]
        raw = replace(
            first,
            truth=whole([part.truth for part in parts]) if first.has_truth else first.truth,
            models={
                name: {role: whole([part.models[name][role] for part in parts]) for role in model}
                for name, model in first.models.items()
            },
            columns={
                key: whole([part.columns[key] for part in parts], _read_ids if key == "id" else read_any)
                for key in first.columns
            },
            left_out=sum((Counter(part.left_out) for part in parts), Counter()),
        )
        require_lined_up(raw)
        if len(parts) > 1:
            firsts = list(accumulate([*sizes, len(raw.columns["id"].values.data) - sum(sizes)], initial=0))
            raw.place = JoinedRows(firsts, starts, [part.place for part in parts])
        return cls(raw) if len(raw.columns["id"].values.data) else None

    def coded(self, role: str) -> tuple[Coded, Array]:
        """A column of ids or models, and its missing rows."""
        column = self.raw.columns[role]
        values = read(column.values, column.title)
        data = values.data
        absent = np.zeros(len(data), bool) if values.absent is None else values.absent
        if isinstance(data, np.ndarray) and data.ndim == 1:
            absent = absent | np.isnan(data)
            found = code_numbers(np.where(absent, False, data))
            data = Coded(found.codes, np.asarray(found.values).tolist())
        if not isinstance(data, Coded):
            raise InputError(f"{column.title} must have one value on each row, not several.")
        return data, absent

    def models(self) -> dict[str, Array]:
        """Each model's rows, in the order in which the models first appear."""
        coded, absent = self.coded("model")
        title = self.raw.columns["model"].title
        if absent.any():
            raise InputError(f"{title} has {where(absent, 'missing value', self.raw.place)}. Name each row's model.")
        coded = coded.used()
        require_few_models(len(coded.values), title)
        found: dict[str, Array] = {}
        for code, rows in sorted(groups(coded.codes), key=lambda group: group[1][0]):
            value = coded.values[code]
            name = value if isinstance(value, str) else str(canonical(value))
            found[name] = np.union1d(found[name], rows) if name in found else rows
        if "" in found:
            raise InputError(f"{title} is empty on {self.raw.place(found[''][0])}. Name each row's model.")
        return found

    @cached
    def shared(self) -> dict[Any, InputColumn]:
        """The columns that describe the example, and so must be the same for every model."""
        columns: dict[Any, InputColumn] = {k: c for k, c in self.raw.columns.items() if k not in ("id", "model")}
        return {"truth": self.raw.truth, **columns} if self.raw.has_truth else columns

    @cached
    def hashes(self) -> dict[Any, Array]:
        return {key: row_hashes(column.values) for key, column in self.shared.items()}

    @cached
    def signature(self) -> Array:
        """A hash of each row's shared columns, but for features, which may turn out to be a model's own."""
        total = np.zeros(len(self.raw.columns["id"].values.data), np.uint64)
        for key, hashes in self.hashes.items():
            if role_of(key) != "features":
                total = mixed(total + hashes)
        return total


def _read_ids(values: Any, title: str) -> Values:
    """Arrow finds the distinct ones of its own text, and they stay in Arrow."""
    found = deferred(values, text=True)
    if not found or found[0].days is not None or found[0].array.null_count == len(found[0]):
        return read_any(values, title)
    index = values.index if hasattr(values, "iloc") else None
    return Values(Coded(*found[0].distinct()), found[1], index=index)


def require_few_models(number: int, title: str) -> None:
    if number > MOST_MODELS:
        raise InputError(
            f"{title} names {number:,} models, and the limit is {MOST_MODELS:,}. Check that `model=` and `id=` are "
            "not swapped."
        )


class Run(NamedTuple):
    """One model's rows."""

    table: LongTable
    rows: Array


class Repeats(NamedTuple):
    """How many samples the examples have."""

    fewest: int
    most: int
    unmatched: bool = False  #: whether models have different numbers of samples of one example

    @classmethod
    def merge(cls, parts: Sequence["Repeats | None"]) -> "Repeats | None":
        if not (known := [part for part in parts if part is not None]):
            return None
        fewest, most, unmatched = zip(*known, strict=True)
        return cls(min(fewest), max(most), any(unmatched))

    @property
    def notes(self) -> list[str]:
        if self.most == 1:
            return []
        span = f"{self.most:,}" if self.fewest == self.most else f"{self.fewest:,} to {self.most:,}"
        notes = [
            f"Read the {span} rows of each id as samples of one example, and clustered them. If they are different "
            "measures of it, part them with `by=`."
        ]
        if self.unmatched:
            notes.append(
                "Models have different numbers of samples of an example, so each one's samples were spread evenly "
                "over shared rows. An example counts for as many rows as any model has samples of it."
            )
        elif self.fewest < self.most:
            notes.append("Examples with more samples count for more. To count each the same, pass `weight=`.")
        return notes


@dataclass(eq=False)
class _PairedRows(TracedPlace):
    """Names a wide row by each model's own, and numbers it as the first model's."""

    places: Sequence[Place]
    rows: Sequence[Array]

    def __call__(self, index: int) -> str:
        named = [place(int(rows[index])) for place, rows in zip(self.places[:3], self.rows, strict=False)]
        return " and ".join(named) + " and the other models' rows of that id" * (len(self.places) > 3)

    def offsets(self, rows: Array) -> Array:
        return offsets(self.places[0], self.rows[0][rows])


class Pairing:
    """Which rows of the models belong together. A lone model's rows stay as they are."""

    def __init__(self, runs: Mapping[str, Run], drop: bool) -> None:
        self._runs, self._left_out = runs, Counter[str]()
        self._tables = list(dict.fromkeys(run.table for run in runs.values()))
        codes, self._ids = _example_codes(self._tables)
        #: Each model's row of each example, where there is just one. Nothing else is needed then.
        self._single = _one_each(list(runs.values()), codes, len(self._ids))
        if self._single:
            return
        rows = np.concatenate([run.rows for run in runs.values()])
        example = np.concatenate([codes[run.table][run.rows] for run in runs.values()], dtype=np.int64)
        model = np.repeat(np.arange(len(runs)), [len(run.rows) for run in runs.values()])
        keys, order = example * len(runs) + model, np.flatnonzero(example >= 0)
        if len(order) < len(rows) and len(runs) > 1:
            if not drop:
                first = int((example < 0).argmax())
                raise InputError(
                    f"There is no id on {counted(len(rows) - len(order), 'row')}, the first on "
                    f"{self._place(model[first], rows[first])}. Fill them in, or {_DROP} those rows out."
                )
            self._left_out["missing"] += len(rows) - len(order)
        ordered, by_key = sort_with_order(keys[order])
        order, starts = order[by_key], run_starts(ordered)
        if len(starts) < len(order) and self._tables[0].shared:  # samples pair up by what else is known of them
            signatures = np.concatenate([run.table.signature[run.rows] for run in runs.values()])
            order = order[np.lexsort((signatures[order], keys[order]))]
        self._rows, firsts = rows[order], order[starts]
        sizes = run_lengths(starts, len(order)) if len(order) else order
        owners = ordered[starts] // len(runs)
        complete = np.bincount(owners)[owners] == len(runs)
        if not complete.all():
            partial = firsts[~complete]
            if not drop:
                raise self._lacking(example[partial], model[partial], rows[partial])
            most = np.zeros(len(self._ids), np.int64)
            np.maximum.at(most, example[partial], sizes[~complete])
            self._left_out["missing"] += int(most.sum())
        #: Examples x models: where the samples start in `_rows`, and how many there are.
        self._starts, self._sizes = (each[complete].reshape(-1, len(runs)) for each in (starts, sizes))

    def _place(self, model: int, row: int) -> str:
        return list(self._runs.values())[model].table.raw.place(int(row))

    def _lacking(self, example: Array, model: Array, rows: Array) -> InputError:
        names, examples = list(self._runs), np.unique(example)
        short = len(examples) - np.bincount(model, minlength=len(names))
        worst = int(short.argmax())
        lacked = np.setdiff1d(examples, example[model == worst])
        other = int((example == lacked[0]).argmax())
        others, ids = int(np.count_nonzero(short)) - 1, [canonical(self._ids[code]) for code in lacked[:3].tolist()]
        return InputError(
            f"{quoted(names[worst])} lacks {counted(len(lacked), 'id')} that another model has, such as "
            f"{listed(ids)} (on {self._place(model[other], rows[other])})."
            + f" {counted(others, 'other model')} {'lacks' if others == 1 else 'lack'} some too." * bool(others)
            + f"\nEvery model needs the same examples. Add them, or {_DROP} them out for all the models."
        )

    @property
    def repeats(self) -> Repeats | None:
        if self._single:
            return Repeats(1, 1)
        sizes = self._sizes
        return Repeats(int(sizes.min()), int(sizes.max()), bool((sizes != sizes[:, :1]).any())) if sizes.size else None

    def _aligned(self) -> tuple[list[Array], Array | None]:
        """Each wide row's row of each model, and its weight unless all have 1.

        Each model's samples of an example tile the interval from 0 to 1, and a wide row is a piece between any two
        neighbouring cuts. So the samples of one model count equally, however many the others have.
        """
        if self._single:
            return self._single, None
        if (sizes := self._sizes).max(initial=1) == 1:
            return [self._rows[starts] for starts in self._starts.T], None
        most = sizes.max(axis=1)
        tilings = np.unique(np.arange(len(sizes))[:, None] * (most.max() + 1) + sizes)
        owner, size = np.divmod(tilings, most.max() + 1)
        example = np.repeat(owner, size)
        cuts = (np.arange(len(example)) - np.repeat(size.cumsum() - size, size)) / np.repeat(size, size)
        order = np.lexsort((cuts, example))
        example, cuts = example[order], cuts[order]
        distinct = np.append(True, (np.diff(example) != 0) | (np.diff(cuts) != 0))
        example, cuts = example[distinct], cuts[distinct]
        ends = np.append(cuts[1:], 0.0)
        ends[ends == 0] = 1
        middles, weight = (cuts + ends) / 2, ((ends - cuts) * most[example]).round(12)
        rows = [
            self._rows[starts[example] + (middles * own[example]).astype(np.intp)]
            for starts, own in zip(self._starts.T, sizes.T, strict=True)
        ]
        return rows, None if np.allclose(weight, 1, rtol=0, atol=1e-9) else weight

    def wide(self, any_features: bool = False) -> RawBatch:
        """In the order of the first model's rows. With `any_features`, those that differ by model are left out."""
        runs, first = self._runs, self._tables[0].raw
        rows, weight = self._aligned()
        order = slice(None) if (rows[0][1:] > rows[0][:-1]).all() else sort_with_order(rows[0])[1]
        rows = [own[order] for own in rows]
        unshared: set[Any] = {"model"}
        for name, own in list(zip(runs, rows, strict=True))[1:]:
            unshared.update(self._differing(name, rows[0], own, any_features))

        def at(column: InputColumn, own: Array, model: str = "") -> InputColumn:
            title = f"{column.title} for {quoted(model)}" if model and len(self._tables) == 1 else column.title
            return replace(column, values=taken(column.values, own), title=title)

        columns = {key: at(column, rows[0]) for key, column in first.columns.items() if key not in unshared}
        if weight is not None:
            given = columns.get("weight", InputColumn(Values(np.ones(len(weight))), "weight"))
            if isinstance(given.values.data, np.ndarray) and given.values.data.ndim == 1:  # or else it is refused later
                columns["weight"] = replace(given, values=replace(given.values, data=given.values.data * weight[order]))
        return replace(
            first,
            truth=at(first.truth, rows[0]) if first.has_truth else first.truth,
            models={
                name: {role: at(column, own, name) for role, column in run.table.raw.models[""].items()}
                for (name, run), own in zip(runs.items(), rows, strict=True)
            },
            columns=columns,
            start=0,
            partition=None,
            place=_PairedRows([run.table.raw.place for run in runs.values()], rows),
            left_out=sum((Counter(table.raw.left_out) for table in self._tables), self._left_out),
        )

    def _differing(self, name: str, theirs: Array, own: Array, any_features: bool) -> Iterator[Any]:
        """The features that a model does not share with the first. Any other such column is refused."""
        reference, first, table = next(iter(self._runs)), self._tables[0], self._runs[name].table
        for key, column in first.shared.items():
            if (differs := first.hashes[key][theirs] != table.hashes[key][own]).any():
                if any_features and role_of(key) == "features":
                    yield key
                    continue
                at = int(differs.argmax())
                raise InputError(
                    f"{column.title} differs between {quoted(reference)} and {quoted(name)} on "
                    f"{counted(int(differs.sum()), 'row')} with the same id, such as "
                    f"{first.raw.place(int(theirs[at]))} and {table.raw.place(int(own[at]))}.\nIt must be the same for "
                    "every model. Check that `id=` names the same example for each, and that the column describes "
                    "the example and not the model's answer."
                )

    def require_nested(self) -> None:
        """Clusters that the user names take the place of the examples', so they must keep each example whole."""
        table = self._tables[0]
        if "cluster" not in table.shared or self._single or not self._sizes.size:
            return
        starts, sizes = self._starts[:, 0], self._sizes[:, 0]
        firsts = np.repeat(starts, sizes)
        rows = self._rows[firsts + np.arange(len(firsts)) - np.repeat(sizes.cumsum() - sizes, sizes)]
        if (differs := table.hashes["cluster"][rows] != table.hashes["cluster"][self._rows[firsts]]).any():
            one, other = (table.raw.place(int(each[differs.argmax()])) for each in (self._rows[firsts], rows))
            raise InputError(
                f"{one[0].upper()}{one[1:]} and {other} have the same id, so they are samples of one example, but "
                f"{table.shared['cluster'].title} parts them. Leave out `cluster=`, or give each example its own id."
            )


def _one_each(runs: Sequence[Run], codes: Mapping[LongTable, Array], examples: int) -> list[Array]:
    """Each model's row of each example, if every model has every example exactly once. That needs no sort."""
    if not examples or any(len(run.rows) != examples for run in runs) or any(own.min() < 0 for own in codes.values()):
        return []

    def by_example(run: Run) -> Array:
        found, example = np.full(examples, -1), codes[run.table]
        map_blocks(lambda block: found.__setitem__(example[run.rows[block]], run.rows[block]), examples)
        return found

    rows = list(map(by_example, runs))
    return rows if all(own.min() >= 0 for own in rows) else []


def _example_codes(tables: Sequence[LongTable]) -> tuple[dict[LongTable, Array], Sequence[Any]]:
    """Each row's example as a number, or -1 without an id; and the id of each number."""
    columns = [table.coded("id") for table in tables]
    ids = columns[0][0].values if len(tables) == 1 else [value for coded, _ in columns for value in coded.values]
    if not labelled_apart(ids):
        examples = code_objects(list(map(canonical, ids)))
    elif len(tables) > 1:
        examples = code_objects(ids)
    else:
        coded, absent = columns[0]
        return {tables[0]: np.where(absent, np.int64(-1), coded.codes) if absent.any() else coded.codes}, ids
    numbers = np.split(examples.codes.astype(np.int64), list(accumulate(len(coded.values) for coded, _ in columns)))
    return {
        table: np.where(absent, -1, own[coded.codes])
        for table, (coded, absent), own in zip(tables, columns, numbers, strict=False)
    }, examples.values
