"""Sorting and grouping of integer keys without `argsort`, which is several times slower than `sort`."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from calipers.blocks import BLOCK, Array, extremes, fill, map_blocks, map_threads, thread_count

#: From so many rows on, gathering them at random takes longer than sorting their positions first.
UNCACHED_ROWS = 2_000_000


def sort_in_place(keys: Array) -> None:
    """Partition around evenly spaced ranks, then sort the parts in threads."""
    threads = thread_count(len(keys))
    if threads == 1:
        keys.sort()
        return
    parts = [keys]
    while len(parts) < threads:
        map_threads(lambda part: part.partition(len(part) // 2), parts, len(keys))
        parts = [half for part in parts for half in (part[: len(part) // 2], part[len(part) // 2 :])]
    map_threads(np.ndarray.sort, parts, len(keys))


def sort_with_order(keys: Array) -> tuple[Array, Array]:
    """Non-negative integer keys in ascending order, and the stable permutation that sorts them.

    Each key's leading bits and its row number are packed into one word. The few keys that differ only in the bits
    that did not fit are put right afterwards.
    """
    size = len(keys)
    if size < 512:
        order = keys.argsort(kind="stable")
        return keys[order], order
    least, greatest = extremes(keys)
    row_bits = (size - 1).bit_length()
    lost_bits = max(0, int(greatest - least).bit_length() + row_bits - 64)

    def pack(block: slice) -> Array:
        words: Array = (keys[block] - least).astype(np.uint64, copy=False)
        words >>= lost_bits
        words <<= row_bits
        words |= np.arange(block.start, block.stop, dtype=np.uint64)
        return words

    packed = fill(np.empty(size, np.uint64), pack)
    sort_in_place(packed)
    packed &= (1 << row_bits) - 1
    order = packed.view(np.int64)
    ordered = take(keys, order)
    if lost_bits:
        _repair(ordered, order, least, lost_bits)
    return ordered, order


def sort_numbers(numbers: Array) -> tuple[Array, Array]:
    """Numbers without NaN in ascending order, and the stable permutation that sorts them."""
    if numbers.dtype not in (np.float32, np.float64):
        order = numbers.argsort(kind="stable")
        return numbers[order], order
    signed, unsigned = (np.dtype(f"{kind}{numbers.itemsize}") for kind in "iu")
    top, sign = 8 * numbers.itemsize - 1, np.iinfo(signed).min

    # A float's bits sort as an unsigned integer's do once the sign is flipped, and a negative one's other bits too.
    def encode(block: slice) -> Array:
        bits = (numbers[block] + 0).view(signed)  # -0 becomes 0
        return (bits ^ (bits >> top | sign)).view(unsigned)  # type: ignore[no-any-return]

    keys, order = sort_with_order(fill(np.empty(len(numbers), unsigned), encode))
    bits = keys.view(signed)
    return fill(bits, lambda block: bits[block] ^ (~bits[block] >> top | sign)).view(numbers.dtype), order


def _repair(ordered: Array, order: Array, least: np.integer, lost_bits: int) -> None:
    descents = np.flatnonzero(ordered[1:] < ordered[:-1])
    if not len(descents):
        return
    # The keys are already in order by their leading bits, which is all that these searches compare.
    leading = (ordered[descents] - least) >> lost_bits << lost_bits
    lowest = leading[run_starts(leading)] + least
    highest = lowest + np.minimum((1 << lost_bits) - 1, np.iinfo(ordered.dtype).max - lowest)
    starts, stops = ordered.searchsorted(lowest), ordered.searchsorted(highest, "right")
    lengths = stops - starts
    places = np.repeat(stops - lengths.cumsum(), lengths) + np.arange(lengths.sum())
    fixed = places[ordered[places].argsort(kind="stable")]
    ordered[places], order[places] = ordered[fixed], order[fixed]


def take(values: Array, order: Array) -> Array:
    """`values[order]`, in threads."""
    if not values.flags.c_contiguous:
        return values[order]
    if len(order) <= BLOCK:
        return values.take(order, 0, mode="clip")
    out = np.empty((len(order), *values.shape[1:]), values.dtype)
    # With mode="clip", NumPy writes straight into `out`.
    map_blocks(lambda block: values.take(order[block], axis=0, out=out[block], mode="clip"), len(order))
    return out


def put_back(values: Array, order: Array) -> Array:
    """The inverse of `take` by a permutation."""
    out = np.empty_like(values)
    map_blocks(lambda block: out.__setitem__(order[block], values[block]), len(order))
    return out


def places_in(ordered: Array, wanted: Array) -> Array:
    """`searchsorted` for values that are there. Bisecting for all at once lets their cache misses overlap."""
    if len(ordered) <= 4 * BLOCK or len(wanted) < 1024:
        return ordered.searchsorted(wanted)
    step = 1 << (len(ordered).bit_length() - 12)
    at = ordered[step - 1 :: step].copy().searchsorted(wanted) * step
    while step := step >> 1:
        at += (ordered[step - 1 :].take(at, mode="clip") < wanted) * step
    return at


def run_starts(ordered: Array) -> Array:
    """Where each run of equal values begins."""
    begins = np.empty(len(ordered), bool)
    begins[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:])
    return begins.nonzero()[0]


def run_lengths(starts: Array, size: int) -> Array:
    lengths = np.empty(len(starts), np.int64)
    np.subtract(starts[1:], starts[:-1], out=lengths[:-1])
    lengths[-1:] = size - starts[-1:]
    return lengths


def sum_by_key(keys: Array, columns: Sequence[Array | None]) -> tuple[Array, list[Array]]:
    """The distinct non-negative integer keys in order, and each column's sum for each. None stands for ones."""
    if all(column is None for column in columns):
        ordered, order = keys.copy(), None
        sort_in_place(ordered)
    else:
        ordered, order = sort_with_order(keys)
    starts = run_starts(ordered)
    return ordered[starts], [
        run_lengths(starts, len(keys))
        if column is None or order is None
        else np.add.reduceat(take(column, order), starts, axis=0)
        for column in columns
    ]


def groups(codes: Array) -> list[tuple[int, Array]]:
    """Each code that occurs, with the numbers of its rows in order."""
    if codes.dtype.itemsize <= 2:
        order = codes.argsort(kind="stable")  # a radix sort at this width
        ordered = codes[order]
    else:
        ordered, order = sort_with_order(codes)
    edges = [*run_starts(ordered).tolist(), len(codes)]
    return [(int(ordered[start]), order[start:stop]) for start, stop in pairwise(edges)]
