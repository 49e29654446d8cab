"""The .calipers file: a signature, a version, a JSON description, the arrays that it points to, and a checksum."""

import json
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from io import BytesIO
from itertools import chain
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from calipers.atomic import PathLike, replacing
from calipers.blocks import BLOCK, Array
from calipers.errors import InputError, quoted
from calipers.execution.accumulator import Accumulator
from calipers.execution.layout import ACCUMULATOR

#: Raise it for a change that earlier releases would misread, and keep reading the earlier versions.
VERSION = 1
SIGNATURE = b"\x89CALIPERS\r\n\x1a"
#: The signature, the version, and the description's length. Every version starts so, and ends with its SHA-256.
_HEAD = struct.Struct(f"<{len(SIGNATURE)}sIQ")
_CHECKSUM_BYTES, _READ_BYTES = 32, 1 << 20
_DTYPES = {f"{kind.kind}{kind.itemsize}": kind.newbyteorder("<") for kind in map(np.dtype, "?BHIQbhiqefd")}


class _Arrays:
    """Little-endian arrays in C order, one after another. Each is found by its type, offset and shape."""

    def __init__(self, file: BinaryIO | None = None, start: int = 0, size: int = 0) -> None:
        self._file, self._start, self._size = file, start, size
        self._blocks: list[Iterable[Array]] = []

    def put(self, array: Array) -> list[Any]:
        return self._put([array], array.dtype, array.shape)

    def put_blocks(self, compute: Callable[[slice], Array], size: int) -> list[Any]:
        blocks = (compute(slice(start, start + BLOCK)) for start in range(0, size, BLOCK))
        return self._put(blocks, compute(slice(0, 0)).dtype, (size,))

    def _put(self, blocks: Iterable[Array], dtype: np.dtype[Any], shape: tuple[int, ...]) -> list[Any]:
        offset = self._size
        self._blocks.append(blocks)
        self._size += prod(shape) * dtype.itemsize
        return [_name(dtype), offset, *shape]

    def pieces(self) -> Iterator[memoryview]:
        for block in chain.from_iterable(self._blocks):
            yield np.ascontiguousarray(block, _DTYPES[_name(block.dtype)]).reshape(-1).view(np.uint8).data

    def get(self, place: list[Any]) -> Array:
        name, offset, *shape = place
        assert self._file is not None
        if not 0 <= offset <= self._size - prod(shape) * _DTYPES[name].itemsize:
            raise ValueError("an array lies outside the file")
        values = np.empty(shape, _DTYPES[name])
        self._file.seek(self._start + offset)
        if self._file.readinto(values.reshape(-1).view(np.uint8).data) != values.nbytes:  # type: ignore[attr-defined]
            raise ValueError("the file was cut short while it was read")
        return values.astype(name, copy=False)


def _name(dtype: np.dtype[Any]) -> str:
    return f"{dtype.kind}{dtype.itemsize}"


def save(accumulator: Accumulator, path: PathLike) -> None:
    arrays = _Arrays()
    plain = ACCUMULATOR.write(accumulator.flushed(into_one=True), arrays)
    description = json.dumps(plain, separators=(",", ":")).encode()
    head, checksum = _HEAD.pack(SIGNATURE, VERSION, len(description)) + description, sha256()
    with replacing(path) as file:
        for piece in chain([memoryview(head)], arrays.pieces()):
            checksum.update(piece)
            file.write(piece)
        file.write(checksum.digest())


def load(path: PathLike) -> Accumulator:
    name = quoted(os.fspath(path), 200)
    try:
        with Path(path).expanduser().open("rb") as file:
            if SIGNATURE.startswith(file.peek(len(SIGNATURE))[: len(SIGNATURE)]):
                return _read(file if file.seekable() else BytesIO(file.read()), name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    raise InputError(f"{name} is not a saved summary. Make one with calipers summarize, or with Evaluator.save.")


def _read(file: BinaryIO, name: str) -> Accumulator:
    """The file is read twice, for its checksum and then array by array, so that its bytes are never all held."""
    size, checksum = file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES, sha256()
    file.seek(0)
    for start in range(0, size, _READ_BYTES):
        checksum.update(file.read(min(_READ_BYTES, size - start)))
    if size < _HEAD.size or checksum.digest() != file.read():
        raise _damaged(name, "its checksum does not match, so it was cut short or changed")
    file.seek(0)
    _, version, length = _HEAD.unpack(file.read(_HEAD.size))
    if version > VERSION:
        raise InputError(f"{name} has format {version}, from a newer Calipers. Upgrade Calipers to read it.")
    try:
        plain = json.loads(file.read(min(length, size - _HEAD.size)))
        accumulator: Accumulator = ACCUMULATOR.read(plain, _Arrays(file, file.tell(), size - file.tell()))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise _damaged(name, f"it does not describe a summary ({type(error).__name__})") from None
    return accumulator


def _damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} is damaged: {cause}. Copy it again, or summarize its rows again.")
