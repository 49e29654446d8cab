"""Any array-like as NumPy numbers, coded text, or lists of labels. Other libraries are never imported for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError, quoted
from calipers.inputs.labels import Coded, code_objects, code_text, code_type
from calipers.inputs.lists import packed


@dataclass(frozen=True, eq=False)
class Lists:
    """A list of labels on each row."""

    lengths: Array
    items: Coded

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, keep: Array) -> "Lists":
        return Lists(self.lengths[keep], self.items[np.repeat(keep, self.lengths)])


@dataclass(frozen=True, eq=False)
class Values:
    """An argument's values. Numbers are a vector or a matrix, and may still hold NaN."""

    data: Array | Coded | Lists
    absent: Array | None = None  #: the rows that are null, whatever `data` holds for them
    names: tuple[Any, ...] | None = None  #: a matrix's column names
    index: Any = None  #: a pandas index


def read(values: Any, title: str) -> Values:
    """Convert without copying where possible. `title` names the argument in errors."""
    if isinstance(values, np.ndarray):
        return _from_numpy(values, title)
    library = type(values).__module__.partition(".")[0]
    if library == "pandas" and hasattr(values, "dtypes"):
        return replace(_from_pandas(values, title), index=values.index)
    if library == "polars" and hasattr(values, "to_arrow"):
        return _from_polars(values, title)
    if library == "pyarrow":
        return _from_arrow(values, title)
    if isinstance(values, Mapping):
        return _side_by_side(list(values), [read(column, title) for column in values.values()], title)
    if hasattr(values, "detach"):
        return _from_numpy(_from_tensor(values, title), title)
    if hasattr(values, "toarray"):
        return _from_numpy(values.toarray(), title)
    if hasattr(values, "__array__") and not isinstance(values, np.generic):
        return _from_numpy(np.asarray(values), title)
    if isinstance(values, str):
        raise InputError(f"{title} is the text {quoted(values)}. If that names a column, pass its table as `data=`.")
    if isinstance(values, bytes | set | frozenset) or not hasattr(values, "__iter__"):
        raise InputError(f"{title} must have a value for each row, such as a list, but is a {type(values).__name__}.")
    return _from_sequence(values if isinstance(values, list | tuple) else list(values), title)


def column_names(table: Any) -> list[Any] | None:
    """None for anything but a table."""
    if isinstance(table, Mapping):
        return list(table)
    if hasattr(table, "collect_schema"):
        return list(table.collect_schema().names())
    for attribute in ("column_names", "columns"):
        if hasattr(type(table), attribute):
            return list(getattr(table, attribute))
    return getattr(getattr(table, "dtype", None), "names", None) and list(table.dtype.names)


def _from_polars(values: Any, title: str) -> Values:
    """Complete numbers of one type convert faster by themselves than through Arrow."""
    columns = values.get_columns() if hasattr(values, "get_columns") else [values]
    kinds = {column.dtype for column in columns}
    if (
        len(kinds) == 1
        and ((kind := kinds.pop()).is_float() or kind.is_integer())
        and not any(c.has_nulls() for c in columns)
    ):
        return replace(
            _from_numpy(values.to_numpy(), title), names=None if columns[0] is values else tuple(values.columns)
        )
    return _from_arrow(values.to_arrow(), title)


def _from_numpy(array: Array, title: str) -> Values:
    if type(array) is not np.ndarray:
        values = _from_numpy(np.asarray(array), title)
        if getattr(array, "mask", np.False_).any():
            mask = array.mask.reshape(len(array), -1).any(axis=1)  # type: ignore[attr-defined]
            return replace(values, absent=mask if values.absent is None else mask | values.absent)
        return values
    if array.ndim not in (1, 2) or (array.ndim == 2 and not array.shape[1]):
        raise InputError(f"{title} must be a vector or a matrix with a row for each example, not shaped {array.shape}.")
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    kind = array.dtype.kind
    if kind in "biuf":
        if array.itemsize > 8:
            return Values(array.astype(np.float64))
        return Values(array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("=")))
    if kind in "US" and array.ndim == 1 and len(array) > 2048:
        return Values(code_text(array))
    if kind in "Mm" and array.ndim == 1:
        distinct, codes = np.unique(array, return_inverse=True)
        return Values(
            Coded(codes, [str(moment).removesuffix("T00:00:00") for moment in _to_seconds(distinct)]),
            _not_a_time(array),
        )
    if kind in "OUST":
        return _from_sequence(array.tolist(), title)
    raise InputError(f"{title} holds {array.dtype} values. Pass numbers or labels.")


def _to_seconds(moments: Array) -> Array:
    seconds = moments.astype(f"{moments.dtype.kind}8[s]")
    return seconds if ((seconds == moments) | np.isnat(moments)).all() else moments


def _not_a_time(moments: Array) -> Array | None:
    absent = np.isnat(moments)
    return absent if absent.any() else None


def _from_tensor(tensor: Any, title: str) -> Array:
    if tensor.device.type != "cpu":
        raise InputError(f"{title} is a tensor on {tensor.device}. Move it with .cpu() first.")
    tensor = tensor.detach()
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()  # type: ignore[no-any-return]


def _from_sequence(items: Sequence[Any], title: str) -> Values:
    if len(items) and (numbers := packed(items)) is not None:
        return Values(numbers)
    first = next((item for item in items if item is not None), None)
    if hasattr(first, "detach"):
        return _from_sequence([item.tolist() for item in items], title)
    if isinstance(first, set | frozenset):
        return _from_rows(items, title)
    if not isinstance(first, str | bytes):
        try:
            numbers = np.array(items)
            if numbers.dtype.kind in "biuf" and numbers.size >= len(items):
                return _from_numpy(numbers, title)
        except (ValueError, OverflowError):
            pass  # rows of different lengths, or integers beyond 64 bits
    if isinstance(first, list | tuple | np.ndarray):
        return _from_rows(items, title)
    try:
        return _from_coded(code_objects(items))
    except TypeError:
        raise InputError(f"{title} mixes single values with lists or other objects. Give each row one kind.") from None


def _from_coded(coded: Coded, absent: Array | None = None) -> Values:
    """Take out the distinct values that mean "missing", and give numbers if all the others are."""
    gone = np.array([_is_null(value) for value in coded.values], bool)
    if gone.any():
        absent = gone[coded.codes] if absent is None else absent | gone[coded.codes]
    present = [value for value, null in zip(coded.values, gone, strict=True) if not null]
    if all(isinstance(value, Number | np.bool_) for value in present):
        numbers = np.array(present or [0])
        if numbers.dtype.kind == "O" and not all(isinstance(value, int) for value in present):
            numbers = numbers.astype(np.float64)
        if numbers.dtype.kind in "biuf":
            numbers = numbers[np.maximum((~gone).cumsum() - 1, 0)] if len(gone) else numbers
            return Values(numbers.take(coded.codes), absent)
    return Values(coded, absent)


def _is_null(value: Any) -> bool:
    if isinstance(value, str):
        return False
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _from_rows(rows: Sequence[Any], title: str) -> Values:
    listed = [isinstance(row, list | tuple | set | frozenset | np.ndarray) for row in rows]
    if not all(is_list or _is_null(row) for row, is_list in zip(rows, listed, strict=True)):
        raise InputError(f"{title} mixes single values with lists. Give each row one kind.")
    kept = [row for row, is_list in zip(rows, listed, strict=True) if is_list]
    lengths = np.zeros(len(rows), np.int64)
    lengths[listed] = [len(row) for row in kept]
    items = _from_sequence(list(chain.from_iterable(kept)), title)
    ordered = not any(isinstance(row, set | frozenset) for row in kept)
    return _from_lists(lengths, items, None if all(listed) else ~np.array(listed), ordered, title)


def _from_lists(lengths: Array, items: Values, absent: Array | None, ordered: bool, title: str) -> Values:
    """Lists of numbers that all have one length are a matrix; other lists hold labels."""
    if isinstance(items.data, Lists) or getattr(items.data, "ndim", 1) > 1:
        raise InputError(f"{title} holds lists within lists. Give each row one flat list.")
    holes = absent
    if items.absent is not None:
        holes = np.zeros(len(lengths), bool) if absent is None else absent.copy()
        holes[np.repeat(np.arange(len(lengths)), lengths)[items.absent]] = True
    widths = lengths if absent is None else lengths[~absent]
    if isinstance(items.data, Coded):
        return Values(Lists(lengths, items.data), holes)
    if not (ordered and len(items.data) and (widths == widths[0]).all()):
        distinct, codes = np.unique(items.data, return_inverse=True)
        return Values(Lists(lengths, Coded(codes, distinct.tolist())), holes)
    matrix = items.data.reshape(len(widths), -1)
    if absent is not None:
        matrix = matrix[np.maximum((~absent).cumsum() - 1, 0)]
    return Values(_from_numpy(matrix, title).data, holes)


def _side_by_side(names: Sequence[Any], columns: Sequence[Values], title: str) -> Values:
    if len(columns) == 1:
        return replace(columns[0], names=columns[0].names or tuple(names))
    if not columns or len({len(column.data) for column in columns}) > 1:
        raise InputError(f"{title} must be one or more columns of the same length.")
    vectors = []
    for name, column in zip(names, columns, strict=True):
        if not isinstance(column.data, np.ndarray) or column.data.ndim != 1:
            raise InputError(f"{title}: each of several columns must hold numbers, but {quoted(name)} does not.")
        vectors.append(column.data)
    masks = [column.absent for column in columns if column.absent is not None]
    return Values(np.array(vectors).T, np.any(masks, axis=0) if masks else None, tuple(names))


def _from_pandas(frame: Any, title: str) -> Values:
    if frame.ndim == 2:
        names = tuple(frame.columns)
        if frame.shape[1] > 1 and all(isinstance(t, np.dtype) and t.kind in "biuf" for t in set(frame.dtypes)):
            values = Values(frame.to_numpy(np.result_type(*set(frame.dtypes))), names=names)
        else:
            values = _side_by_side(names, [_from_pandas(column, title) for _, column in frame.items()], title)
        return replace(values, names=None) if names == tuple(range(len(names))) else values
    if isinstance(frame.dtype, np.dtype) and frame.dtype.kind != "O":
        return _from_numpy(frame.to_numpy(), title)
    if frame.dtype.kind in "biuf" and hasattr(frame.dtype, "numpy_dtype"):
        absent = frame.isna().to_numpy()
        return Values(frame.to_numpy(frame.dtype.numpy_dtype, na_value=0), absent if absent.any() else None)
    if frame.dtype.name == "category":
        codes, distinct = frame.array.codes, frame.dtype.categories
    else:
        try:
            codes, distinct = frame.factorize()
        except (TypeError, NotImplementedError):  # lists cannot be hashed
            return _from_sequence(frame.tolist(), title)
    if len(distinct) and isinstance(distinct[0], tuple | frozenset):
        return _from_sequence(frame.tolist(), title)
    absent = codes < 0 if len(codes) and codes.min() < 0 else None
    codes = (codes if absent is None else np.maximum(codes, 0)).astype(code_type(len(distinct)))
    return _from_coded(Coded(codes, distinct.tolist() or [None]).used(), absent)


def _from_arrow(column: Any, title: str) -> Values:
    import pyarrow as pa

    from calipers.inputs.arrow import present, to_numpy, whole

    if hasattr(column, "column_names"):
        return _side_by_side(column.column_names, [_from_arrow(part, title) for part in column.columns], title)
    kind = column.type
    if pa.types.is_decimal(kind) or pa.types.is_null(kind) or pa.types.is_float16(kind):
        return _from_arrow(column.cast(pa.float64()), title)
    plain = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    if not (plain or pa.types.is_nested(kind) or pa.types.is_dictionary(kind)):
        return _from_arrow(column.dictionary_encode(), title)
    if isinstance(column, pa.ChunkedArray):
        column = whole(column)
    if not len(column):
        return Values(np.empty(0))
    absent = ~present(column) if column.null_count else None
    if plain:
        return Values(to_numpy(column), absent)
    if pa.types.is_dictionary(kind):
        distinct = column.dictionary.to_pylist() or [None]
        codes = to_numpy(column.indices)
        return _from_coded(Coded(codes.astype(code_type(len(distinct))), distinct).used(), absent)
    if not hasattr(column, "value_lengths"):
        raise InputError(f"{title} holds {kind} values. Pass numbers, labels or lists of them.")
    lengths = to_numpy(column.value_lengths())
    return _from_lists(lengths, _from_arrow(column.flatten(), title), absent, True, title)
