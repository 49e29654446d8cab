"""Coding a column of short labels, so that each spelling is looked at once."""

import numpy as np
import pyarrow as pa

from calipers.blocks import Array
from calipers.inputs.arrow import to_arrow

#: The spellings are taken from this many cells. A later one that is new leaves the work to Arrow.
_FIRST_CELLS = 8192


def coded_short(texts: pa.Array) -> pa.Array:
    """As `dictionary_encode`. Where all cells have one or two bytes, looking them up is quicker than hashing them."""
    if len(texts) > _FIRST_CELLS and not texts.null_count and (keys := _short_keys(texts)) is not None:
        firsts = np.sort(np.unique(keys[:_FIRST_CELLS], return_index=True)[1])
        table = np.full(257 * 256, -1, np.int32)
        table[keys[firsts]] = np.arange(len(firsts))
        if (codes := table.take(keys)).min() >= 0:
            return pa.DictionaryArray.from_arrays(to_arrow(codes), texts.take(to_arrow(firsts)), safe=False)
    return texts.dictionary_encode()


def _short_keys(texts: pa.Array) -> Array | None:
    """A number for each spelling, if every cell has one or two bytes."""
    _, offsets, data = texts.buffers()
    edges = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    if not len(texts) <= edges[-1] - edges[0] <= 2 * len(texts):
        return None
    lengths, octets = np.diff(edges), np.frombuffer(data, np.uint8)
    if lengths.min() < 1 or (longest := lengths.max()) > 2:
        return None
    if longest == 1:
        return octets[edges[0] : edges[-1]]
    second = octets.take(edges[1:] - 1).astype(np.int32) + 1
    return octets.take(edges[:-1]) + (second << 8) * (lengths - 1)  # type: ignore[no-any-return]
