"""Any array-like as NumPy numbers, coded text, or lists of labels. Other libraries are never imported for it."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain, compress
from numbers import Number
from operator import attrgetter
from typing import Any

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError, quoted
from calipers.inputs.deferred import deferred, in_seconds, moment_texts
from calipers.inputs.floats import BFLOAT16, all_from, joined_origins
from calipers.inputs.labels import Coded, code_objects, code_text, code_type
from calipers.inputs.lists import packed
from calipers.inputs.sparse import Sparse, from_scipy

#: From here on, float64 cannot tell neighbouring whole numbers apart.
_EXACT_INTEGERS = 2**53
DEFERRED_FROM = 2048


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
class Nested:
    """Lists that make no array: of different lengths, of text, or sets. They may be labels, tokens or batches."""

    lengths: Array
    items: "Values"
    ordered: bool = True

    def __len__(self) -> int:
        return len(self.lengths)


@dataclass(slots=True, eq=False)
class Values:
    """An argument's values. Numbers may still hold NaN."""

    data: Array | Coded | Lists | Nested | Sparse
    absent: Array | None = None  #: the rows that are null or hold a null, whatever `data` has in its place
    names: tuple[Any, ...] | None = None  #: a matrix's column names
    index: Any = None  #: a pandas index
    holes: Array | None = None  #: which numbers are null, where a row has several
    origins: Array | None = None  #: the float type that each number came in, if some were widened
    order: tuple[Any, ...] | None = None  #: an ordered categorical's categories, used or not


def read(values: Any, title: str, sparse: bool = False) -> Values:
    """A vector, a matrix, coded text or lists of labels, without copying where possible.

    `title` names the argument in errors. With `sparse`, a wide SciPy matrix of zeros and ones stays sparse.
    """
    found = read_any(values, title)
    data = found.data
    if isinstance(data, np.ndarray) and data.ndim not in (1, 2):
        raise _bad_shape(data, title)
    if isinstance(data, Nested):
        return replace(found, data=_label_lists(data, title))
    return replace(found, data=data.toarray()) if isinstance(data, Sparse) and not sparse else found


def read_deferred(values: Any, title: str, text: bool = False) -> Values:
    """As `read`, but many timestamps, and with `text` many Arrow strings, are not searched for repeats."""
    if not (found := deferred(values, text)) or len(found[0]) < DEFERRED_FROM:
        return read(values, title)
    index = values.index if hasattr(values, "iloc") else None
    return Values(Coded(np.arange(len(found[0])), found[0]), found[1], index=index)


def any_in_row(flags: Array) -> Array:
    return flags if flags.ndim == 1 else flags.any(axis=tuple(range(1, flags.ndim)))  # type: ignore[return-value]


def _bad_shape(array: Array, title: str) -> InputError:
    return InputError(f"{title} must be a vector or a matrix with a row for each example, not shaped {array.shape}.")


def _label_lists(nested: Nested, title: str) -> Lists:
    items = nested.items.data
    if isinstance(items, Coded):
        return Lists(nested.lengths, items)
    if not isinstance(items, np.ndarray) or items.ndim > 1:
        raise InputError(
            f"{title} holds lists within lists. Give each row one flat list, or concatenate them if they are batches."
        )
    distinct, codes = np.unique(items, return_inverse=True)
    return Lists(nested.lengths, Coded(codes, distinct.tolist()))


def read_any(values: Any, title: str) -> Values:
    """As `read`, but with any number of axes, and with lists left as they are nested."""
    if isinstance(values, np.ndarray):
        return _from_numpy(values, title)
    if isinstance(values, Values):
        return values
    library = type(values).__module__.partition(".")[0]
    if library == "pandas" and hasattr(values, "dtypes"):
        return replace(_from_pandas(values, title), index=values.index)
    if library == "pandas" and hasattr(values, "categories"):  # as from pd.cut of an array
        return _from_pandas(sys.modules["pandas"].Series(values), title)
    if library == "polars" and hasattr(values, "to_arrow"):
        return _from_polars(values, title)
    if library == "pyarrow":
        return _from_arrow(values, title)
    if isinstance(values, Mapping):
        return _side_by_side(list(values), [read_any(column, title) for column in values.values()], title)
    if hasattr(values, "detach") and "sparse" in str(getattr(values, "layout", "")) and values.ndim == 2:
        values = _from_sparse_tensor(values, title)
    if hasattr(values, "detach"):
        array, origins = _from_tensor(values, title)
        return _from_numpy(array, title, origins=origins)
    if hasattr(values, "toarray"):
        matrix = from_scipy(values)
        return Values(matrix) if isinstance(matrix, Sparse) else _from_numpy(matrix, title)
    if hasattr(values, "__array__"):
        return _from_numpy(np.asarray(values), title)
    if isinstance(values, str):
        raise InputError(f"{title} is the text {quoted(values)}. If that names a column, pass its table as `data=`.")
    if hasattr(values, "predict"):
        raise InputError(
            f"{title} is a model ({type(values).__name__}), and Calipers takes predictions. Pass the true labels and "
            "`proba=model.predict_proba(X)`, or give the model to `cp.cross_validate`."
        )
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


def _from_numpy(array: Array, title: str, holes: Array | None = None, origins: Array | None = None) -> Values:
    if type(array) is not np.ndarray:
        mask: Any = getattr(array, "mask", np.False_)
        if mask.any() and array.dtype.kind in "OUST":
            return _from_sequence(array.tolist(), title)  # which has None for what is masked
        array, holes = np.asarray(array), mask if mask.any() else None
    if array.ndim > 1 and not array.shape[1] and len(array):
        raise _bad_shape(array, title)
    if not array.ndim or array.shape[1:] == (1,):  # squeezing a batch of one row leaves no axis
        array, holes, origins = (None if a is None else a.reshape(-1) for a in (array, holes, origins))  # type: ignore[assignment]
    kind = array.dtype.kind
    if kind == "V" and array.dtype.name == "bfloat16":  # JAX's and TensorFlow's
        array, origins, kind = array.astype(np.float32), all_from(BFLOAT16, array.shape), "f"
    if kind in "biuf":
        if array.itemsize > 8 or not array.dtype.isnative:
            array = array.astype(np.float64 if array.itemsize > 8 else array.dtype.newbyteorder("="))
        if holes is None or array.ndim == 1:
            return Values(array, holes, origins=origins)
        return Values(array, any_in_row(holes), holes=holes, origins=origins)
    if kind in "US" and array.ndim == 1 and len(array) > 2048:
        return Values(code_text(array))
    if kind in "Mm" and array.ndim == 1:
        distinct, codes = np.unique(array, return_inverse=True)
        absent = np.isnat(array) if holes is None else np.isnat(array) | holes
        return Values(Coded(codes, moment_texts(in_seconds(distinct))), absent if absent.any() else None)
    if kind in "OUST":
        return _from_sequence(array.tolist(), title)
    raise InputError(f"{title} holds {array.dtype} values. Pass numbers or labels.")


def _from_tensor(tensor: Any, title: str) -> tuple[Array, Array | None]:
    """Its numbers, and their origins."""
    if tensor.device.type != "cpu":
        raise InputError(f"{title} is a tensor on {tensor.device}. Move it with .cpu() first.")
    tensor, kind = tensor.detach(), str(tensor.dtype).removeprefix("torch.")
    tensor = tensor.to_dense() if "sparse" in str(getattr(tensor, "layout", "")) else tensor
    if kind == "bfloat16":
        return tensor.float().numpy(), all_from(BFLOAT16, tuple(tensor.shape))
    return (tensor.float() if kind.startswith("float8") else tensor).numpy(), None


def _from_sparse_tensor(tensor: Any, title: str) -> Any:
    from scipy.sparse import coo_array

    cells = tensor.detach().to_sparse_coo().coalesce()
    numbers = _from_tensor(cells.values(), title)[0]
    numbers = numbers.astype(np.float32) if numbers.dtype == np.float16 else numbers  # which SciPy lacks
    return coo_array((numbers, tuple(cells.indices().numpy())), tuple(tensor.shape))


def _from_sequence(items: Sequence[Any], title: str) -> Values:
    if len(items) and (numbers := packed(items)) is not None:
        return Values(numbers)
    first = next((item for item in items if item is not None), None)
    if (hasattr(first, "detach") or isinstance(first, np.ndarray)) and (found := _from_arrays(items, title)):
        return found
    if hasattr(first, "detach"):
        return _from_sequence([item.tolist() if hasattr(item, "tolist") else item for item in items], title)
    if isinstance(first, set | frozenset):
        return _from_rows(items, title)
    if not isinstance(first, str | bytes):
        try:
            numbers = np.array(items)
            if numbers.dtype.kind in "biuf" and numbers.size >= len(items) and not _rounds_integers(numbers, first):
                return _from_numpy(numbers, title)
        except (ValueError, OverflowError):
            pass  # rows of different lengths, or integers beyond 64 bits
    if isinstance(first, list | tuple | np.ndarray):
        return _from_rows(items, title)
    try:
        return _from_coded(code_objects(items))
    except TypeError:
        raise InputError(f"{title} mixes single values with lists or other objects. Give each row one kind.") from None


def _rounds_integers(numbers: Array, first: Any) -> bool:
    """NumPy makes floats of Python integers that no one 64-bit type holds, and of those beside a NaN."""
    is_vector = numbers.dtype.kind == "f" and numbers.ndim == 1
    return type(first) is int and is_vector and bool((np.abs(numbers) >= _EXACT_INTEGERS).any())


def _from_arrays(items: Sequence[Any], title: str) -> Values | None:
    """A list of numeric arrays or tensors that differ at most in their first axis. None for any other list."""
    if isinstance(items[-1], np.generic):
        items = [*items[:-1], np.asarray(items[-1])]
    if set(map(type, items)) == {np.ndarray}:
        if len(set(map(attrgetter("shape"), items))) == 1 == len(set(map(attrgetter("dtype"), items))):
            return None  # NumPy stacks these fastest
        parts = [(item, None) for item in items]
    elif all(hasattr(item, "detach") for item in items):
        parts = [_from_tensor(item, title) for item in items]  # type: ignore[misc]
    else:
        return None
    axes = max(array.ndim for array, _ in parts)

    def lifted(array: Array) -> Array:
        """A last batch of one row may have been squeezed."""
        return array[None] if array.ndim < max(axes, 1) else array

    arrays = [lifted(array) for array, _ in parts]
    if len({array.shape[1:] for array in arrays}) > 1 or any(array.dtype.kind not in "biuf" for array in arrays):
        return None
    filled = [part for part in parts if part[0].size] or parts  # an empty array's type says nothing
    origins = joined_origins(filled)
    joined = _from_numpy(
        np.concatenate([lifted(array) for array, _ in filled]),
        title,
        origins=None if origins is None else np.concatenate(list(map(lifted, origins))),
    )
    return _from_lists(np.array(list(map(len, arrays))), joined, None, True, title) if axes else joined


def _from_coded(coded: Coded, absent: Array | None = None) -> Values:
    """Take out the distinct values that mean "missing", and give numbers if all the others are."""
    if set(map(type, coded.values)) == {str}:
        return Values(coded, absent)
    gone = np.array([_is_null(value) for value in coded.values], bool)
    if gone.any():
        absent = gone[coded.codes] if absent is None else absent | gone[coded.codes]
    present = [value for value, null in zip(coded.values, gone, strict=True) if not null]
    if all(isinstance(value, Number | np.bool_) for value in present):
        if any(isinstance(value, Decimal) for value in present[:1]):
            present = _from_decimals(present)
            coded = Coded(coded.codes, present) if not gone.any() else _with_present(coded, gone, present)
        numbers = np.array(present or [0])
        if numbers.dtype.kind == "f" and all(type(value) is int for value in present):
            return Values(coded, absent)  # no 64-bit type holds them all
        if numbers.dtype.kind == "O" and not all(isinstance(value, int) for value in present):
            numbers = numbers.astype(np.float64)
        if numbers.dtype.kind in "biuf":
            numbers = numbers[np.maximum((~gone).cumsum() - 1, 0)] if len(gone) else numbers
            return Values(numbers.take(coded.codes), absent)
    return Values(coded, absent)


def _from_decimals(decimals: Sequence[Any]) -> list[Any]:
    """The nearest floats; or integers where all are whole, since ids have more digits than a float keeps."""
    floats = [float(value) for value in decimals]
    whole = all(near.is_integer() and value == int(value) for near, value in zip(floats, decimals, strict=True))
    return [int(value) for value in decimals] if whole else floats


def _with_present(coded: Coded, gone: Array, present: Sequence[Any]) -> Coded:
    remaining = iter(present)
    return Coded(coded.codes, [None if null else next(remaining) for null in gone])


def _is_null(value: Any) -> bool:
    if isinstance(value, str):
        return False
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _from_rows(rows: Sequence[Any], title: str) -> Values:
    listed = [isinstance(row, list | tuple | set | frozenset | np.ndarray) for row in rows]
    if not all(is_list or _is_null(row) for row, is_list in zip(rows, listed, strict=True)):
        raise InputError(f"{title} mixes single values with lists. Give each row one kind.")
    kept = [row if getattr(row, "ndim", 1) else row[None] for row in compress(rows, listed)]
    lengths = np.zeros(len(rows), np.int64)
    lengths[listed] = [len(row) for row in kept]
    items = _from_sequence(list(chain.from_iterable(kept)), title)
    ordered = not any(isinstance(row, set | frozenset) for row in kept)
    return _from_lists(lengths, items, None if all(listed) else ~np.array(listed), ordered, title)


def _from_lists(lengths: Array, items: Values, absent: Array | None, ordered: bool, title: str) -> Values:
    """Lists of numbers that all have one length are an array."""
    widths = lengths if absent is None else lengths[~absent]
    numbers = items.data
    if not (isinstance(numbers, np.ndarray) and ordered and len(numbers) and (widths == widths[0]).all()):
        if items.absent is not None:
            absent = np.zeros(len(lengths), bool) if absent is None else absent.copy()
            absent[np.repeat(np.arange(len(lengths)), lengths)[items.absent]] = True
        return Values(Nested(lengths, items, ordered), absent)

    def in_rows(flat: Array) -> Array:
        array = flat.reshape(len(widths), -1, *flat.shape[1:])
        return array if absent is None else array[np.maximum((~absent).cumsum() - 1, 0)]

    array, holes = in_rows(numbers), items.absent if numbers.ndim == 1 else items.holes
    if absent is not None or holes is not None:
        holes = np.zeros(array.shape, bool) if holes is None else in_rows(holes)
        if absent is not None:
            holes[absent] = True
    return _from_numpy(array, title, holes, None if items.origins is None else in_rows(items.origins))


def _side_by_side(names: Sequence[Any], columns: Sequence[Values], title: str) -> Values:
    if len(columns) == 1:
        return replace(columns[0], names=columns[0].names or tuple(names))
    if not columns or len({len(column.data) for column in columns}) > 1:
        raise InputError(f"{title} must be one or more columns of the same length.")
    vectors, holes = [], None
    for name, column in zip(names, columns, strict=True):
        if not isinstance(column.data, np.ndarray) or column.data.ndim != 1:
            raise InputError(f"{title}: each of several columns must hold numbers, but {quoted(name)} does not.")
        vectors.append(column.data)
    if any(column.absent is not None for column in columns):
        holes = np.array([np.zeros(len(c.data), bool) if c.absent is None else c.absent for c in columns]).T
    origins = joined_origins([(vector, column.origins) for vector, column in zip(vectors, columns, strict=True)])
    matrix = _from_numpy(np.array(vectors).T, title, holes, None if origins is None else np.array(origins).T)
    return replace(matrix, names=tuple(names))


def _from_pandas(frame: Any, title: str) -> Values:
    if frame.ndim == 2:
        names = tuple(frame.columns)
        kinds = set(frame.dtypes)
        common = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds) and kinds
        if frame.shape[1] > 1 and common and all(t.kind != "f" or t == np.result_type(*kinds) for t in kinds):
            values = Values(frame.to_numpy(np.result_type(*kinds)), names=names)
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
    return _from_categories(Coded(codes, distinct.tolist() or [None]), absent, getattr(frame.dtype, "ordered", False))


def _from_categories(coded: Coded, absent: Array | None, ordered: bool) -> Values:
    values = _from_coded(coded.used(), absent)
    return replace(values, order=tuple(coded.values)) if ordered else values


def _from_arrow(column: Any, title: str) -> Values:
    import pyarrow as pa

    from calipers.inputs.arrow import present, to_numpy, whole

    if hasattr(column, "column_names"):
        return _side_by_side(column.column_names, [_from_arrow(part, title) for part in column.columns], title)
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):  # such as UUIDs
        return _from_arrow(
            pa.chunked_array([c.storage for c in getattr(column, "chunks", [column])], kind.storage_type), title
        )
    if pa.types.is_null(kind):
        return _from_arrow(column.cast(pa.float64()), title)
    if pa.types.is_decimal(kind):
        return _from_arrow_decimals(column, title)
    if pa.types.is_float16(kind):
        single = _from_arrow(column.cast(pa.float32()), title)
        return replace(single, data=np.asarray(single.data, np.float16))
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
        return _from_categories(Coded(codes.astype(code_type(len(distinct))), distinct), absent, kind.ordered)
    if not hasattr(column, "value_lengths"):
        raise InputError(f"{title} holds {kind} values. Pass numbers, labels or lists of them.")
    lengths = to_numpy(column.value_lengths())
    return _from_lists(lengths, _from_arrow(column.flatten(), title), absent, True, title)


def _from_arrow_decimals(column: Any, title: str) -> Values:
    """Through their digits, since Arrow's own cast to float64 can miss the nearest float."""
    import pyarrow as pa

    digits = column.cast(pa.string())
    floats = _from_arrow(digits.cast(pa.float64()), title)
    if not (np.abs(np.asarray(floats.data)) >= _EXACT_INTEGERS).any():
        return floats
    try:
        return _from_arrow(column.cast(pa.int64()), title)
    except pa.ArrowInvalid:  # fractions, or beyond 64 bits
        texts = _from_arrow(digits, title)
        assert isinstance(texts.data, Coded)
        return _from_coded(Coded(texts.data.codes, [Decimal(text) for text in texts.data.values]), texts.absent)
