"""Class labels: what makes two of them the same, and how a column of them becomes small integer codes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np

from calipers.blocks import BLOCK, Array, extremes, fill, map_blocks
from calipers.inputs.deferred import Deferred
from calipers.sorting import run_lengths, run_starts, sort_with_order

Label: TypeAlias = int | str

_WHOLE_NUMERAL = re.compile(r"(0|-?[1-9][0-9]{0,30})(\.0+)?")
_DENSE_RANGE = 1 << 20


def canonical(value: Any) -> Label:
    """The one form of a label: 1, 1.0, "1" and "1.0" are 1, which equals True; "07" and "1.10" stay as typed."""
    if isinstance(value, np.generic):
        value = str(value) if value.dtype.kind in "Mm" else value.item()
    if type(value) in (int, bool):
        return value  # type: ignore[no-any-return]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    numeral = _WHOLE_NUMERAL.fullmatch(text)
    return int(numeral[1]) if numeral else normalize("NFC", text)


def in_order(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Numbers ascending, then text in code-point order."""
    found = list(labels)
    return (*sorted(x for x in found if not isinstance(x, str)), *sorted(x for x in found if isinstance(x, str)))


def code_type(size: int) -> type[np.integer]:
    return np.uint8 if size <= 1 << 8 else np.uint16 if size <= 1 << 16 else np.int64


def labelled_apart(values: Sequence[Any]) -> bool:
    """A quick proof that unequal values are unequal labels too. False proves nothing."""
    if isinstance(values, Deferred) and values.days is None:
        import pyarrow.compute as pc

        joinable = pc.or_(pc.invert(pc.string_is_ascii(values.array)), pc.match_substring(values.array, ".0"))
        return not pc.any(joinable).as_py()
    kinds = set(map(type, values))
    if kinds != {str}:
        return kinds == {int}
    text = "\n".join(values)
    return text.isascii() and ".0" not in text


@dataclass(slots=True, eq=False)
class Coded:
    """A column as positions in the list of its values, which are distinct unless they are `Deferred`."""

    codes: Array
    values: Sequence[Any]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Coded":
        return Coded(self.codes[rows], self.values)

    def recoded(self, codes: Sequence[int] | Array, size: int) -> Array:
        """The rows' codes after value `k` gets the code `codes[k]`, which is below `size`."""
        table = np.asarray(codes, code_type(size))
        if table.dtype == self.codes.dtype and (table == np.arange(len(table))).all():
            return self.codes
        return fill(np.empty(self.codes.shape, table.dtype), lambda block: table.take(self.codes[block]))

    def used(self) -> "Coded":
        """Without the values that no row has."""
        present = occurring(self.codes, len(self.values))
        if present.all():
            return self
        at, values = present.nonzero()[0], self.values
        kept = values.take(at) if isinstance(values, Deferred) else [values[index] for index in at.tolist()]
        return Coded(self.recoded(np.maximum(present.cumsum() - 1, 0), len(kept)), kept)


def occurring(codes: Array, size: int) -> Array:
    """Which of the codes below `size` occur."""
    present = np.zeros(size, bool)
    head = 256 + 16 * size
    present.put(codes[:head], True)
    if len(codes) > head and np.count_nonzero(present) < size:  # the first rows usually settle it
        absent = (~present).nonzero()[0].tolist()
        if len(absent) <= 8 and codes.itemsize == 1:
            present[absent] = [any(map_blocks(partial(_holds, codes, code), len(codes))) for code in absent]
        else:
            map_blocks(lambda block: present.__setitem__(codes[block].astype(np.intp), True), len(codes))
    return present


def _holds(codes: Array, code: int, block: slice) -> bool:
    return bool((codes[block] == code).any())


def code_numbers(numbers: Array) -> Coded:
    """Code a one-dimensional numeric array without NaN. The values come as an ascending array."""
    if not len(numbers):
        return Coded(np.empty(0, np.uint8), numbers)  # type: ignore[arg-type]
    least, greatest, low_bytes = _survey(numbers)
    codes: Array
    if numbers.dtype.kind == "f" and not (max(-float(least), float(greatest)) < 2**53 and all_whole(numbers)):
        values, codes = np.unique(numbers, return_inverse=True)
        return Coded(codes, values)  # type: ignore[arg-type]
    least, size = int(least), int(greatest) - int(least) + 1
    wide = np.uint64 if numbers.dtype == np.uint64 else np.int64

    def offsets(block: slice) -> Array:
        return np.subtract(numbers[block], least, dtype=wide, casting="unsafe") if least else numbers[block]

    if low_bytes is not None and size <= 256:
        codes = low_bytes - np.uint8(least & 255) if least else low_bytes
    elif size > min(max(_DENSE_RANGE, len(numbers)), 64 * len(numbers)):
        return _code_few(numbers) or _code_scattered(numbers, fill(np.empty(len(numbers), np.uint64), offsets))
    else:
        codes = fill(np.empty(len(numbers), code_type(size)), offsets)
    values = np.arange(size, dtype=wide)
    if size > 2 and np.count_nonzero(present := occurring(codes, size)) < size:
        values = values[present]
        codes = codes >> 1 if size == 3 else Coded(codes, ()).recoded(present.cumsum() - 1, len(values))
    values = values + wide(least) if least else values
    return Coded(codes, values.astype(numbers.dtype, copy=False))  # type: ignore[arg-type]


def _survey(numbers: Array) -> tuple[Any, Any, Array | None]:
    """The extremes and, for integers that look few, each one's lowest byte, from one trip through memory."""
    if numbers.dtype.kind == "f":
        return *extremes(numbers), None
    if numbers.itemsize == 1:
        octets = numbers.view(np.uint8)
        return *extremes(octets if numbers.dtype.kind == "b" else numbers), octets
    if len(numbers) <= BLOCK:
        return *extremes(numbers), numbers.astype(np.uint8)
    least, greatest = extremes(numbers[:256])
    if int(greatest) - int(least) >= 256:
        return *extremes(numbers), None
    low_bytes = np.empty(len(numbers), np.uint8)

    def narrow(block: slice) -> tuple[Any, Any]:
        low_bytes[block] = part = np.ascontiguousarray(numbers[block])
        return extremes(part)

    lows, highs = zip(*map_blocks(narrow, len(numbers)), strict=True)
    return min(lows), max(highs), low_bytes


def _code_few(numbers: Array) -> Coded | None:
    """Code whole numbers through a collision-free hash table, if a sample and what it missed hold few values."""
    if len(numbers) <= 2048:
        values = _distinct(numbers)
        return Coded(values.searchsorted(numbers).astype(code_type(len(values))), values)  # type: ignore[arg-type]
    values = _distinct(numbers[:: len(numbers) // 1024 | 1])
    codes = np.empty(len(numbers), np.uint8)

    def slots(part: Array) -> Array:
        mixed: Array = part.astype(np.int64).view(np.uint64)
        mixed *= factor
        mixed >>= 48
        return mixed.view(np.int64)

    def look_up(block: slice) -> Array:
        part = numbers[block]
        codes[block] = found = table.take(slots(part))
        return part.compress(values.take(found) != part)

    for factor in _odd_factors(4):  # noqa: B007
        if len(values) > 256:
            break
        table = np.zeros(1 << 16, np.uint8)
        table[slots(values)] = np.arange(len(values))
        if (table[slots(values)] == np.arange(len(values))).all():
            missed = np.concatenate(map_blocks(look_up, len(numbers)))
            if not len(missed):
                return Coded(codes, values)  # type: ignore[arg-type]
            values = _distinct(np.concatenate([values, missed]))
    return None


def _odd_factors(count: int) -> Array:
    """Fixed odd multipliers that scatter bits well."""
    mixed = np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    return (mixed ^ (mixed >> 29)) * 0xBF58476D1CE4E5B9 | 1


def _distinct(numbers: Array) -> Array:
    ordered = np.sort(numbers)
    return ordered[run_starts(ordered)]


def _code_scattered(numbers: Array, offsets: Array) -> Coded:
    ordered, order = sort_with_order(offsets)
    starts = run_starts(ordered)
    codes = np.empty(len(numbers), code_type(len(starts)))
    codes[order] = np.repeat(np.arange(len(starts), dtype=codes.dtype), run_lengths(starts, len(numbers)))
    return Coded(codes, numbers[order[starts]])  # type: ignore[arg-type]


def all_whole(numbers: Array) -> bool:
    if numbers.dtype.kind != "f":
        return True

    def whole(block: slice) -> bool:
        return bool((np.rint(numbers[block]) == numbers[block]).all())

    return whole(slice(0, 256)) and all(map_blocks(whole, len(numbers)))


def code_text(text: Array) -> Coded:
    """Code a one-dimensional array of NumPy's fixed-width strings by sorting a hash of each."""
    text = np.ascontiguousarray(text)
    units: Array = text.view(np.uint32 if text.dtype.kind == "U" else np.uint8).reshape(len(text), -1)
    factors = _odd_factors(units.shape[1])
    hashes = fill(np.empty(len(text), np.uint64), lambda block: np.einsum("rk,k->r", units[block], factors))
    coded = code_numbers(hashes)
    examples = np.empty(len(coded.values), np.intp)
    examples[coded.codes] = np.arange(len(text))
    distinct = units[examples]
    if all(map_blocks(lambda b: (distinct.take(coded.codes[b], 0) == units[b]).all(), len(text), units.shape[1])):
        return Coded(coded.codes, text[examples].tolist())
    values, codes = np.unique(text, return_inverse=True)  # two labels share a hash
    return Coded(codes, values.tolist())


def code_objects(items: Sequence[Any]) -> Coded:
    """Code hashable Python objects. The values come in order of first appearance."""
    positions = dict.fromkeys(items, 0)
    values = list(positions)
    positions.update(zip(values, range(len(values)), strict=True))
    return Coded(np.fromiter(map(positions.__getitem__, items), code_type(len(values)), len(items)), values)


def as_labels(coded: Coded) -> Coded:
    """The same column with canonical labels, values that are one label joined."""
    if isinstance(coded.values, np.ndarray) and coded.values.dtype.kind in "biu":
        return Coded(coded.codes, coded.values.tolist())
    labels = code_objects([canonical(value) for value in coded.values])
    return Coded(coded.recoded(labels.codes, len(labels.values)), labels.values)
