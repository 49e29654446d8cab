"""Python lists of plain numbers as arrays, without NumPy's first pass to inspect every item."""

import struct
from collections.abc import Callable, Sequence
from itertools import chain, starmap
from typing import Any

import numpy as np

from calipers.blocks import Array

_LIST_PIECE = 4096


def packed(items: Sequence[Any]) -> Array | None:
    """Floats or small whole numbers, or rows of either. None for anything else."""
    first = items[0]
    try:
        if type(first) is int:
            return np.frombuffer(bytearray(items), np.uint8)
        if type(first) is float:
            return _in_pieces(np.empty(len(items)), items, lambda piece: struct.Struct(f"{len(piece)}d").pack(*piece))
        if type(first) is list and len(first) > 1 and set(map(len, items)) == {len(first)}:
            shape, row = (len(items), len(first)), struct.Struct(f"{len(first)}d")
            if type(first[0]) is int:
                return np.frombuffer(bytearray(chain.from_iterable(items)), np.uint8).reshape(shape)
            if type(first[0]) is float:
                return _in_pieces(np.empty(shape), items, lambda piece: b"".join(starmap(row.pack, piece)))
    except (struct.error, TypeError, ValueError):
        pass  # the general reader takes the rest, or says what is wrong
    return None


def _in_pieces(out: Array, items: Sequence[Any], pack: Callable[[Sequence[Any]], bytes]) -> Array:
    step = 1 + _LIST_PIECE * len(out) // out.size
    for start in range(0, len(items), step):
        out[start : start + step].ravel()[:] = np.frombuffer(pack(items[start : start + step]))
    return out
