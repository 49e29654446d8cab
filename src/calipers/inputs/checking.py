"""From a raw batch to a checked one: every check that does not depend on the task."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError, counted, quoted
from calipers.inputs.arrays import Lists, Nested, Values, any_in_row, read, read_deferred
from calipers.inputs.batch import Batch
from calipers.inputs.fields import Field
from calipers.inputs.ignored import IGNORED_CELLS, Ignored, is_among, padded_lists, without_ignored, without_items
from calipers.inputs.labels import Coded, canonical
from calipers.inputs.named import MASSES, SCORE_ROLES, ColumnKey, NamedColumn, declaration
from calipers.inputs.options import Options
from calipers.inputs.places import KeptRows, Place, where
from calipers.inputs.probabilities import check_probabilities, clip_if_probabilities
from calipers.inputs.proxies import has_proxy, partly_labelled, require_one_each, without_proxy
from calipers.inputs.raw import InputColumn, RawBatch
from calipers.inputs.times import read_times
from calipers.inputs.tokens import Tokens, flattened

#: The greatest size of a value or a weight, whose fourth power intervals need; and of a count.
LARGEST, LARGEST_COUNT = 1e50, 1e15
#: The most rows that counts may add up to, which leaves room for sums in 64-bit integers.
MOST_ROWS = 1e18


def check(raw: RawBatch, options: Options, own: bool = False, earlier: Tokens | None = None) -> Batch:
    """Check a batch. With `own`, the result shares no memory with the caller's arrays."""
    batch = check_all(raw, options, own, earlier)
    return without_proxy(batch) if has_proxy(raw) else batch


def check_all(raw: RawBatch, options: Options, own: bool = False, earlier: Tokens | None = None) -> Batch:
    """The same, but with the rows that have only a proxy label. Their truth or values are `absent`."""
    has_truth, proxied = raw.has_truth, has_proxy(raw)
    raw, tokens = flattened(raw, options, earlier) if has_truth else (raw, None)
    if tokens and proxied:
        raise InputError("`proxy=` takes one label on each row. Flatten the tokens or pixels, and pass `cluster=`.")
    reader = _Reader(raw.place, options, own, proxied)
    truth = reader.truth(raw.truth) if has_truth else None
    models = {
        name: {role: reader.prediction(role, column, truth) for role, column in model.items()}
        for name, model in raw.models.items()
    }
    if proxied and not has_truth and (partly := partly_labelled(models, raw.place, reader.drop_missing)) is not None:
        reader.missing = partly if reader.missing is None else reader.missing | partly
    truth = truth or Field(np.empty((reader.rows, 0)), raw.truth.title)
    columns = {key: reader.named(column, declaration(key)) for key, column in raw.columns.items()}

    left_out, place = dict(raw.left_out), raw.place
    if (keep := _rows_to_keep(reader, columns, left_out)) is not None:
        truth, place = truth.kept(keep), KeptRows(place, keep)
        models = {name: {role: f.kept(keep) for role, f in model.items()} for name, model in models.items()}
        columns = {key: column.kept(keep) for key, column in columns.items()}
    if len(truth.data):
        for model in models.values():
            for role in ("proba", "confidence"):
                if role in model:
                    check_probabilities(model[role], place)
            if "pred" in model and not reader.measures:
                clip_if_probabilities(model["pred"], truth)
    for key, column in columns.items():
        if (named := declaration(key)).numeric:
            column.data = column.numbers.astype(np.int64 if named.holds == "counts" else np.float64, copy=False)
            if named.holds == "amounts" and (negative := column.numbers < 0).any():
                raise InputError(
                    f"{column.title} has {where(negative, 'negative cost', place)}. Each must be 0 or more."
                )
    return Batch(truth, models, columns, place, raw.start, raw.partition, left_out, tokens)


def require_lined_up(raw: RawBatch) -> None:
    """Of a batch whose columns hold `Values`, before its rows are rearranged."""
    reader = _Reader(raw.place, Options(), False)
    for column in raw.every_column():
        reader.line_up(column.values, column.title)


def _rows_to_keep(reader: "_Reader", columns: Mapping[ColumnKey, Field], left_out: dict[str, int]) -> Array | None:
    """None for all of them. The others are added to `left_out`, by reason."""
    keep = None
    if reader.options.only_repeat is not None and len(columns["repeat"].data):
        repeats = columns["repeat"].labels
        keep = np.array([value == reader.options.only_repeat for value in repeats.values])[repeats.codes]
        reader.missing, reader.ignored = (None if f is None else f & keep for f in (reader.missing, reader.ignored))
    if reader.missing is not None:
        keep = ~reader.missing if keep is None else keep & ~reader.missing
        left_out["missing"] = left_out.get("missing", 0) + int(reader.missing.sum())
    if (ignored := reader.ignored) is not None:
        left_out["ignored"] = int(ignored.sum())
        keep = ~ignored if keep is None else keep & ~ignored
    for key, column in columns.items():
        if key in MASSES and len(column.data):
            noun = declaration(key).holds.removesuffix("s")
            if (zero := _check_mass(column, noun, keep, reader.place)) is not None:
                keep = ~zero if keep is None else keep & ~zero
                left_out[f"zero {noun}"] = int(zero.sum())
    if reader.left_out is not None:
        cells = reader.left_out.cells.items()
        left_out |= {reason: int((flags if keep is None else flags[keep]).sum()) for reason, flags in cells}
        if reader.left_out.items:
            left_out[IGNORED_CELLS] = reader.left_out.items
    return keep


class _Reader:
    """Reads the columns of one batch, which must line up, and gathers their missing rows."""

    def __init__(self, place: Place, options: Options, own: bool, proxied: bool = False) -> None:
        self.proxied = proxied
        self.place, self.options, self.drop_missing, self.own = place, options, options.missing == "drop", own
        self.measures = options.measures
        self.left_out: Ignored | None = None
        #: The rows whose truth is ignored. Nothing that they hold is an error.
        self.ignored: Array | None = None
        self.first: tuple[str, int] | None = None
        self.indexed: tuple[str, Any] | None = None
        self.missing: Array | None = None

    @staticmethod
    def _read(column: InputColumn, measures: bool) -> Values:
        """Labels may stay sparse, and integers too long for 64 bits are labels unless they are measurements."""
        values = read(column.values, column.title, sparse=not measures)
        data = values.data
        if measures and isinstance(data, Coded) and {*map(type, data.values)} <= {int, type(None)}:
            numbers = np.array([min(max(number or 0, -1e300), 1e300) for number in data.values], np.float64)
            return replace(values, data=numbers[data.codes])
        return values

    def truth(self, column: InputColumn) -> Field:
        values = self._read(column, self.measures)
        if self.proxied:
            if self.options.ignore:
                self.ignored = without_ignored(values, self.options).rows
            require_one_each(truth := self._checked(values, column, keep_missing=True))
            return truth
        if not (self.options.ignore or self.drop_missing):
            return self._checked(values, column)
        self.left_out = found = without_ignored(values, self.options)
        self.ignored = found.rows if found.rows is not None and found.rows.any() else None
        truth = self._checked(found.values, column)
        truth.measured = ~np.any(list(found.cells.values()), axis=0) if found.cells else None
        return truth

    def prediction(self, role: str, column: InputColumn, truth: Field | None) -> Field:
        if self.proxied and role in ("proxy", "values"):
            values = self._read(column, self.measures)
            # Beside text grades, a judge's numbers are scores of its own.
            positive = self.options.positive
            graded = positive is not None and (role == "values" or not isinstance(positive, str))
            if truth is None and (graded or isinstance(values.data, Coded)):
                values = self._graded(values, column.title)
            found = self._checked(values, column, self.measures, False, role == "values")
            require_one_each(found)
            return found
        values = self._read(column, role != "pred" or self.measures)
        data, options = values.data, self.options
        if role == "values" and (options.positive is not None or isinstance(data, Coded)):
            values = self._graded(values, column.title)
        if truth and truth.measured is not None and isinstance(data, np.ndarray) and data.shape == truth.measured.shape:
            values = _without_gaps(values, truth, role == "pred", options)
        elif role == "pred" and options.ignore and isinstance(data, Lists):
            values = replace(values, data=without_items(data, options))
        elif role == "pred" and truth and isinstance(truth.data, Lists) and _is_padded(data, options):
            values = replace(values, data=padded_lists(np.asarray(data), options))
        return self._checked(values, column, role != "pred", role in SCORE_ROLES)

    def _graded(self, values: Values, title: str) -> Values:
        """1 for the grade that `positive=` names, and 0 for every other."""
        data, positive = values.data, self.options.positive
        if isinstance(data, np.ndarray):
            if isinstance(positive, str):
                raise InputError(f"{title} holds numbers, so none is `positive={quoted(positive)}`. Leave that out.")
            return replace(values, data=np.where(np.isnan(data), np.nan, data == positive))
        if not isinstance(data, Coded):
            return values
        if positive is None:
            error = self._not_numbers(data, values.absent, title)
            raise InputError(f"{error} If it holds grades, name the one that is right as `positive=`.")
        return replace(values, data=np.array([canonical(grade) == positive for grade in data.values])[data.codes])

    def named(self, column: InputColumn, named: NamedColumn) -> Field:
        if named.holds == "times":
            return self._checked(read_times(column.values, column.title, self.place, self.options.timezone), column)
        try:
            reader = partial(read_deferred, text=named.holds == "ids") if named.seldom_read else read
            values, kept = reader(column.values, column.title), named.may_be_missing
        except InputError:
            if column.guessed:
                return self._empty(column)
            raise
        found = self._checked(values, column, named.numeric, kept and not named.numeric, kept)
        if isinstance(found.data, Lists) or found.width > 1:
            if column.guessed:
                return self._empty(column)
            raise InputError(f"{column.title} must have one value on each row, not several.")
        return found

    def _empty(self, column: InputColumn) -> Field:
        """Stands in for an embedding or a record that `features="auto"` took along."""
        return Field(np.zeros(self.rows, bool), column.title, absent=np.ones(self.rows, bool))

    def _checked(
        self,
        values: Values,
        column: InputColumn,
        numeric: bool = False,
        infinite: bool = False,
        keep_missing: bool = False,
    ) -> Field:
        self.line_up(values, column.title)
        data = values.data
        assert not isinstance(data, Nested)
        if numeric and isinstance(data, (Coded, Lists)):
            raise self._not_numbers(data, values.absent, column.title)
        if self.own and isinstance(data, np.ndarray):
            data = data.copy()
        name = column.name or (getattr(column.values, "name", None) if values.names is None else None)
        names = values.names or ((name,) if isinstance(name, str) and name else None)
        found = Field(data, column.title, names, None, column.guessed, values.origins, order=values.order)
        if found.names and found.width > 1 and len(found.names) != found.width:
            found.names = None  # one column that holds a list on each row
        absent = values.absent
        if isinstance(data, np.ndarray) and data.dtype.kind == "f" and len(data):
            least, greatest = found.ends
            if math.isnan(least):
                absent = any_in_row(np.isnan(data)) | (False if absent is None else absent)
            if not (infinite or -LARGEST <= float(least) <= float(greatest) <= LARGEST):
                flags = any_in_row(np.abs(data, dtype=np.float64) > LARGEST) & self._wanted
                if flags.any():
                    raise InputError(
                        f"{column.title} is infinite or beyond {LARGEST:g} on {where(flags, 'row', self.place)}. "
                        "Correct or remove those rows."
                    )
        if keep_missing:
            found.absent = absent
        elif absent is not None and (absent := absent & self._wanted).any():
            if not self.drop_missing:
                raise InputError(
                    f"{column.title} has {where(absent, 'missing value', self.place)}.\n"
                    'Fill them in, or pass `missing="drop"` to leave those rows out.'
                )
            self.missing = absent if self.missing is None else self.missing | absent
        return found

    @property
    def rows(self) -> int:
        return self.first[1] if self.first else 0

    @property
    def _wanted(self) -> Array | bool:
        return True if self.ignored is None else ~self.ignored

    def line_up(self, values: Values, title: str) -> None:
        self.first = self.first or (title, len(values.data))
        if len(values.data) != self.first[1]:
            raise InputError(
                f"{self.first[0]} has {counted(self.first[1], 'row')} but {title} has {len(values.data):,}. "
                "Pass one value for each row, in the same order."
            )
        if values.index is None:
            return
        self.indexed = self.indexed or (title, values.index)
        other, index = self.indexed
        if index is values.index or index.equals(values.index):
            return
        # A fresh 0..n-1 index beside a subset's index is how predictions usually come, and says nothing of order.
        fresh = any(type(i).__name__ == "RangeIndex" and (i.start, i.step) == (0, 1) for i in (index, values.index))
        if not fresh or (index.isin(values.index).all() and values.index.isin(index).all()):
            flags = index.to_numpy() != values.index.to_numpy()
            raise InputError(
                f"The pandas indexes of {other} and {title} differ on {where(flags, 'row', self.place)}. "
                "Align them with .reindex() or .loc[], or pass .to_numpy() to pair the rows by position."
            )

    def _not_numbers(self, data: Coded | Lists, absent: Array | None, title: str) -> InputError:
        if isinstance(data, Lists):
            usual = np.bincount(data.lengths).argmax()
            odd = (data.lengths != usual) & (True if absent is None else ~absent)
            if not odd.any():
                return InputError(f"{title} must hold numbers, but holds lists of labels.")
            at = where(odd, "row", self.place)
            return InputError(f"{title} must have {usual} numbers on every row, but has another length on {at}.")
        stray = np.array([not _numeral(value) for value in data.values])[data.codes]
        stray &= True if absent is None else ~absent
        first = int(stray.argmax())
        found = f"{quoted(data.values[data.codes[first]])} on {self.place(first)}"
        return InputError(f"{title} must hold numbers, but has text such as {found}. Convert or correct it.")


def _is_padded(data: object, options: Options) -> bool:
    return bool(options.ignore and isinstance(data, np.ndarray) and data.ndim == 2 and is_among(data, options).any())


def _without_gaps(values: Values, truth: Field, labels: bool, options: Options) -> Values:
    """A cell that was not measured needs no prediction, provided that the columns are in the truth's order."""
    numbers = values.data
    assert isinstance(numbers, np.ndarray) and truth.measured is not None
    pairs = zip(truth.names or (), values.names or (), strict=False)
    if not all(str(label) in str(name) for label, name in pairs):
        return values
    holes = np.isnan(numbers) if values.holes is None else values.holes | np.isnan(numbers)
    gaps = (holes | is_among(numbers, options) if labels else holes) & ~truth.measured
    if not gaps.any():
        return values
    return replace(values, data=np.where(gaps, False, numbers), absent=any_in_row(holes & ~gaps))


def _numeral(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def _check_mass(mass: Field, noun: str, keep: Array | None, place: Place) -> Array | None:
    """Refuse weights and counts that make no sense, and flag the rows that stand for nothing."""
    numbers, kept = mass.numbers, True if keep is None else keep
    if noun == "count" and not mass.whole and (flags := (np.rint(numbers) != numbers) & kept).any():
        at = where(flags, "fraction", place)
        raise InputError(f"{mass.title} has {at}. Counts are whole numbers; for sampling weights use `weight=`.")
    if (
        noun == "count"
        and not float(mass.ends[1]) <= LARGEST_COUNT
        and (flags := (numbers > LARGEST_COUNT) & kept).any()
    ):
        at = where(flags, "row", place)
        raise InputError(f"{mass.title} is beyond {LARGEST_COUNT:g} on {at}. Correct those counts.")
    if 0 < float(mass.ends[1]) < 1 / LARGEST:
        raise InputError(f"{mass.title} is below {1 / LARGEST:g} on every row. Scale it up, which changes no result.")
    if mass.ends[0] > 0:
        return None
    if (flags := (numbers < 0) & kept).any():
        raise InputError(f"{mass.title} has {where(flags, f'negative {noun}', place)}. Each must be 0 or more.")
    zero: Array = (numbers == 0) & kept
    return zero if zero.any() else None
