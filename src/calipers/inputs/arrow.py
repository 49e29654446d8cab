"""Between NumPy and Arrow through their buffers, because pyarrow's own conversions import pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from calipers.blocks import Array, fill
from calipers.sorting import sort_in_place

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]

#: A sample of so many texts nearly always shows repeats, where most texts have one.
_TRIED = 16_384
_HASHED_BYTES = 64
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """Numbers or booleans, with 0 for null."""
    if pa.types.is_boolean(array.type):
        bits = np.unpackbits(np.frombuffer(array.buffers()[1] or b"", np.uint8), bitorder="little")
        flags = bits[array.offset : array.offset + len(array)].view(np.bool_)
        return flags & present(array) if array.null_count else flags
    if array.null_count:
        array = pc.coalesce(array, to_arrow(np.zeros(1, np.int8)).cast(array.type)[0])
    return np.from_dlpack(array)


def to_arrow(values: NDArray[Any], missing: Mask | None = None) -> pa.Array:
    data = _bits(values) if values.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(values))
    present = None if missing is None or not missing.any() else _bits(~missing)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, data])


def text_array(texts: Sequence[str | None]) -> pa.Array:
    cells = [(text or "").encode(errors="surrogatepass") for text in texts]
    offsets = np.cumsum([0, *map(len, cells)], dtype=np.int32)
    present = _bits(np.array([text is not None for text in texts], np.bool_))
    return pa.Array.from_buffers(pa.string(), len(cells), [present, *map(pa.py_buffer, (offsets, b"".join(cells)))])


def whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def is_text(array: pa.Array) -> bool:
    return bool(pa.types.is_string(spellings(array).type))


def is_numeric(kind: pa.DataType) -> bool:
    """Integers, floats and booleans, which `to_numpy` takes."""
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind))


def spellings(array: pa.Array) -> pa.Array:
    """The values to look at: each distinct one of a coded array, or else all of them."""
    return array.dictionary if pa.types.is_dictionary(array.type) else array


def spread(values: pa.Array, array: pa.Array) -> pa.Array:
    """One value for each row of `array`, from one for each of its `spellings`."""
    return values.take(array.indices) if pa.types.is_dictionary(array.type) else values


def encoded(array: pa.Array) -> pa.Array:
    """`dictionary_encode`, without its table of hashes where the texts are all different, as ids are."""
    if len(array) < 8 * _TRIED or array.null_count or array.type not in (pa.string(), pa.large_string()):
        return array.dictionary_encode()
    tried = np.unique(np.random.default_rng(0).integers(len(array), size=_TRIED))
    if len(array.take(to_arrow(tried)).unique()) < len(tried) or not _hashed_apart(array):
        return array.dictionary_encode()
    return pa.DictionaryArray.from_arrays(to_arrow(np.arange(len(array), dtype=np.int32)), array, safe=False)


def _hashed_apart(texts: pa.Array) -> bool:
    """A quick proof that no two texts are equal, from their bytes taken eight at a time. False proves nothing."""
    _, offsets, data = texts.buffers()
    edges = np.frombuffer(offsets, np.int32 if texts.type == pa.string() else np.int64)[texts.offset :]

    def of_block(block: slice) -> Array:
        first, last = int(edges[block.start]), int(edges[block.stop])
        starts, lengths = edges[block].astype(np.intp) - first, np.diff(edges[block.start : block.stop + 1])
        padded = np.zeros(last - first + _HASHED_BYTES + 8, np.uint8)
        padded[: last - first] = np.frombuffer(data, np.uint8, last - first, first)
        words: Array = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
        hashes = lengths.astype(np.uint64) * _ODD
        for done in range(0, min(int(lengths.max()), _HASHED_BYTES), 8):
            word = words[starts + done] & _FIRST_BYTES.take(lengths - done, mode="clip")
            mixed = (hashes ^ word) * _ODD
            hashes = np.where(lengths > done, mixed ^ mixed >> 29, hashes)
        return hashes

    hashes = fill(np.empty(len(texts), np.uint64), of_block)
    sort_in_place(hashes)
    return not (hashes[1:] == hashes[:-1]).any()


def first_row(flagged: Mask, array: pa.Array) -> int | None:
    """The first row of `array` whose spelling is flagged."""
    if not flagged.any():
        return None
    rows = to_numpy(spread(to_arrow(flagged), array))
    return int(rows.argmax()) if rows.any() else None


def matches(texts: pa.Array, pattern: str, among: Mask | None = None) -> Mask:
    """Whether each text fits the pattern from end to end, in any letter case. With `among`, no others are tried."""
    if among is None or among.all():
        return to_numpy(pc.match_substring_regex(texts, f"(?is)^(?:{pattern})$"))
    found = among.copy()
    if among.any():
        found[among] = matches(texts.filter(to_arrow(among)), pattern)
    return found


def present(array: pa.Array) -> Mask:
    return to_numpy(array.is_valid())


def nulled(array: pa.Array, missing: Mask) -> pa.Array:
    return pc.if_else(to_arrow(missing), pa.nulls(1, array.type)[0], array) if missing.any() else array


def _bits(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))
