"""One form for the columns of every format: valid trimmed text with null for empty cells, numbers, or lists."""

from collections.abc import Callable
from contextlib import suppress
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calipers.errors import InputError, quoted
from calipers.inputs.arrow import (
    encoded,
    first_row,
    is_numeric,
    is_text,
    nulled,
    spellings,
    spread,
    text_array,
    to_numpy,
)
from calipers.inputs.files.storage import ENCODING_HINT
from calipers.inputs.files.table import CODED, GROUPS, Use

_SPACES = " \t\r\n\u00a0\u202f\u3000\u200b\ufeff\0"
_EARLIEST, _LATEST = np.array(["0001-01-03", "9999-12-30"], "M8[us]").view(np.int64)


def tidied(array: pa.Array, use: Use, name: str, place: Callable[[int], str]) -> pa.Array:
    array = _plain_type(array, use, name, place)
    if not is_text(array):
        return array
    if use in CODED and not pa.types.is_dictionary(array.type):
        array = encoded(array)
    texts = spellings(array)
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        if use is Use.ID:
            ids = spread(texts, array).view(pa.binary()).to_pylist()
            return tidied(text_array([i and i.decode(errors="backslashreplace") for i in ids]), use, name, place)
        undecodable = np.array([not _is_utf8(cell or b"") for cell in texts.view(pa.binary()).to_pylist()])
        where = place(first_row(undecodable, array) or 0)
        raise InputError(f"Column {quoted(name)} has bytes that are not UTF-8 on {where}. {ENCODING_HINT}") from None
    trimmed = pc.utf8_trim(texts, _SPACES)
    trimmed = nulled(trimmed, to_numpy(pc.binary_length(trimmed)) == 0)
    if not pa.types.is_dictionary(array.type):
        return trimmed
    if not trimmed.null_count and trimmed.equals(texts):
        return array
    return trimmed.dictionary_encode().take(array.indices)


def _plain_type(array: pa.Array, use: Use, name: str, place: Callable[[int], str]) -> pa.Array:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _plain_type(array.storage, use, name, place)
    if pa.types.is_dictionary(kind):
        values = _plain_type(array.dictionary, use, name, place)
        if not is_text(values):
            return values.take(array.indices)
        return pa.DictionaryArray.from_arrays(array.indices.cast(pa.int32()), values, safe=False)
    if pa.types.is_decimal(kind):
        # From its digits, 0.8 is the very number that the user types. Whole ones may be ids, too long for a float.
        digits = array.cast(pa.string())
        return digits.cast(pa.float64()) if use is Use.NUMBER else digits
    if pa.types.is_fixed_size_binary(kind) or kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        cells = array.cast(pa.binary())
        if use in (Use.LABEL, Use.NUMBER):
            return cells.view(pa.string())
        return text_array([None if cell is None else _id_text(cell) for cell in cells.to_pylist()])
    if use in GROUPS and pa.types.is_nested(kind):  # refused later, unless `features="auto"` can skip it
        return array
    if pa.types.is_struct(kind) and [field.name for field in kind] == ["type", "size", "indices", "values"]:
        return _spark_vectors(array, name, place)
    if pa.types.is_struct(kind) or pa.types.is_map(kind) or pa.types.is_union(kind):
        raise InputError(
            f"Column {quoted(name)} holds nested records, from {place(0)} on. Save each field as a column."
        )
    if is_numeric(kind) or pa.types.is_nested(kind):
        return array
    if use is Use.FEATURE and pa.types.is_timestamp(kind):
        with suppress(pa.ArrowInvalid):  # Those that Python's datetime cannot hold are left as text.
            moments = array.cast(pa.timestamp("us", kind.tz))
            ticks = to_numpy(moments.cast(pa.int64()))
            if ticks.min(initial=0) > _EARLIEST and ticks.max(initial=0) < _LATEST:
                return moments
    return array.cast(pa.string())


def _spark_vectors(array: pa.Array, name: str, place: Callable[[int], str]) -> pa.Array:
    _, size, _, values = array.flatten()
    if (row := first_row(to_numpy(size.is_valid()), size)) is not None:
        raise InputError(f"Column {quoted(name)} has a sparse vector on {place(row)}. Save it with vector_to_array.")
    return values


def _id_text(cell: bytes) -> str:
    """Bytes that are no text, in hexadecimal. Sixteen are spelt as a UUID, to match the same id in a text file."""
    if _is_utf8(cell) and cell.decode().isprintable():
        return cell.decode()
    return str(UUID(bytes=cell)) if len(cell) == 16 else f"0x{cell.hex()}"


def _is_utf8(cell: bytes) -> bool:
    return cell.decode(errors="replace").encode() == cell
