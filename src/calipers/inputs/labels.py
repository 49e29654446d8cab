"""Class labels: what makes two of them the same, and how a column of them becomes small integer codes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from calipers.blocks import Array, extremes, fill, map_blocks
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
    return int(numeral[1]) if numeral else text


def in_order(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Numbers ascending, then text in code-point order."""
    found = list(labels)
    return (*sorted(x for x in found if not isinstance(x, str)), *sorted(x for x in found if isinstance(x, str)))


def code_type(size: int) -> type[np.integer]:
    return np.uint8 if size <= 1 << 8 else np.uint16 if size <= 1 << 16 else np.int64


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as positions in the list of its distinct values."""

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
        kept = [self.values[index] for index in present.nonzero()[0]]
        return Coded(self.recoded(np.maximum(present.cumsum() - 1, 0), len(kept)), kept)


def occurring(codes: Array, size: int) -> Array:
    """Which of the codes below `size` occur."""
    present = np.zeros(size, bool)
    present[codes[: 4096 + 16 * size]] = True
    if not present.all():  # the first rows usually settle it
        map_blocks(lambda block: present.put(codes[block], True), len(codes))
    return present


def code_numbers(numbers: Array) -> Coded:
    """Code a one-dimensional numeric array without NaN. The values come as an ascending array."""
    if not len(numbers):
        return Coded(np.empty(0, np.uint8), numbers)  # type: ignore[arg-type]
    least, greatest = extremes(numbers)
    if numbers.dtype.kind == "f" and not (max(-least, greatest) < 2**53 and all_whole(numbers)):
        values, codes = np.unique(numbers, return_inverse=True)
        return Coded(codes, values)  # type: ignore[arg-type]
    least, size = int(least), int(greatest) - int(least) + 1
    wide = np.uint64 if numbers.dtype == np.uint64 else np.int64

    def offsets(block: slice) -> Array:
        return np.subtract(numbers[block], least, dtype=wide, casting="unsafe") if least else numbers[block]

    if size > min(max(_DENSE_RANGE, len(numbers)), 64 * len(numbers)):
        ordered, order = sort_with_order(fill(np.empty(len(numbers), np.uint64), offsets))
        starts = run_starts(ordered)
        codes = np.empty(len(numbers), code_type(len(starts)))
        codes[order] = np.repeat(np.arange(len(starts), dtype=codes.dtype), run_lengths(starts, len(numbers)))
        return Coded(codes, numbers[order[starts]])  # type: ignore[arg-type]
    if numbers.itemsize == 1 and not least:
        codes = numbers.view(np.uint8)
    else:
        codes = fill(np.empty(len(numbers), code_type(size)), offsets)
    present = np.ones(size, bool) if size <= 2 else occurring(codes, size)
    values = (present.nonzero()[0].astype(wide) + wide(least)).astype(numbers.dtype)
    if len(values) < size:
        codes = Coded(codes, ()).recoded(present.cumsum() - 1, len(values))
    return Coded(codes, values)  # type: ignore[arg-type]


def all_whole(numbers: Array) -> bool:
    if numbers.dtype.kind != "f":
        return True

    def whole(block: slice) -> bool:
        return bool((np.rint(numbers[block]) == numbers[block]).all())

    return whole(slice(0, 256)) and all(map_blocks(whole, len(numbers)))


def code_text(text: Array) -> Coded:
    """Code a one-dimensional array of NumPy's fixed-width strings by sorting a hash of each."""
    text = np.ascontiguousarray(text)
    units = text.view(np.uint32 if text.dtype.kind == "U" else np.uint8).reshape(len(text), -1)
    factors = np.random.default_rng(0).integers(0, 2**63, units.shape[1], np.uint64) * 2 + 1
    hashes = fill(np.empty(len(text), np.uint64), lambda block: np.einsum("rk,k->r", units[block], factors))
    coded = _code_few(hashes) or code_numbers(hashes)
    examples = np.empty(len(coded.values), np.intp)
    examples[coded.codes] = np.arange(len(text))
    distinct = units[examples]
    if all(map_blocks(lambda b: (distinct.take(coded.codes[b], 0) == units[b]).all(), len(text), units.shape[1])):
        return Coded(coded.codes, text[examples].tolist())
    values, codes = np.unique(text, return_inverse=True)  # two labels share a hash
    return Coded(codes, values.tolist())


def _code_few(hashes: Array) -> Coded | None:
    """Code hashes by their top bits alone, when there are so few that those differ."""
    seen = np.unique(hashes[:: max(1, len(hashes) // 1024)])
    if len(seen) > 64:
        return None
    coded = code_numbers((hashes >> 48).astype(np.uint16))
    full = np.empty(len(coded.values), np.uint64)
    full[coded.codes] = hashes
    return coded if (full.take(coded.codes) == hashes).all() else None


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
