"""Columns with a value for nearly every row, such as ids and timestamps, of which only a few are ever read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.blocks import Array


@dataclass(frozen=True, eq=False)
class Deferred(Sequence[Any]):
    """Values that become Python objects only when they are read."""

    array: Any  #: Arrow's, pandas' zoned timestamps, or NumPy's dates in the unit that they are written in
    days: Array | None = None  #: of timestamps: the day that each is written with, counted from 1970

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, at: Any) -> Any:
        return _objects(self.array[at]) if isinstance(at, slice) else _objects(self.array[int(at) :][:1])[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(_objects(self.array))

    def take(self, at: Array) -> "Deferred":
        days = None if self.days is None else self.days[at]
        if not hasattr(self.array, "to_pylist"):
            return Deferred(self.array[at], days)
        from calipers.inputs.arrow import to_arrow

        return Deferred(self.array.take(to_arrow(at)), days)

    def distinct(self) -> tuple[Array, "Deferred"]:
        """Of Arrow's text: each row's place among the distinct values, or 0 if it is null, and those values."""
        from calipers.inputs.arrow import encoded, to_numpy

        coded = encoded(self.array)
        return to_numpy(coded.indices).astype(np.int64), Deferred(coded.dictionary)


def _objects(array: Any) -> list[Any]:
    if isinstance(array, np.ndarray):
        return moment_texts(array)
    return array.to_pylist() if hasattr(array, "to_pylist") else list(array)


def in_seconds(moments: Array) -> Array:
    """Dates or durations in seconds, unless that would lose a fraction of one."""
    seconds = moments.astype(f"{moments.dtype.kind}8[s]")
    return seconds if ((seconds == moments) | np.isnat(moments)).all() else moments


def moment_texts(moments: Array) -> list[str]:
    return [text.removesuffix("T00:00:00") for text in map(str, moments)]


def deferred(values: Any, text: bool) -> tuple[Deferred, Array | None] | None:
    """Timestamps, and with `text` Arrow's strings, and which of them are missing. None for any other column."""
    library, kind = type(values).__module__.partition(".")[0], getattr(values, "dtype", None)
    plain = type(values) is np.ndarray or (library == "pandas" and isinstance(kind, np.dtype))
    zoned = library == "pandas" and hasattr(kind, "tz")
    if zoned or (plain and values.dtype.kind == "M" and values.ndim == 1):
        moments = np.array(values.array.tz_localize(None) if zoned else values)
        absent = np.isnat(moments)
        days = np.where(absent, 0, moments.astype("M8[D]").view(np.int64))
        return Deferred(values.array.copy() if zoned else in_seconds(moments), days), absent if absent.any() else None
    if library == "polars" and str(kind).startswith(("Datetime", *["String"] * text)):
        return _of_arrow(values.to_arrow(), text)
    if library == "pandas" and text and getattr(kind, "storage", "") == "pyarrow" and values.dtype.type is str:
        return _of_arrow(values.array.__arrow_array__(), text)
    return _of_arrow(values, text) if library == "pyarrow" else None


def _of_arrow(column: Any, text: bool) -> tuple[Deferred, Array | None] | None:
    import pyarrow as pa
    import pyarrow.compute as pc

    from calipers.inputs.arrow import present, to_numpy, whole

    kind = getattr(column, "type", pa.null())
    if not (pa.types.is_timestamp(kind) or (text and kind in (pa.string(), pa.large_string()))):
        return None
    if isinstance(column, pa.ChunkedArray):
        column = whole(column.cast(pa.large_string()) if kind == pa.string() and column.num_chunks > 1 else column)
    days = None
    if pa.types.is_timestamp(kind):
        ticks = to_numpy((pc.local_timestamp(column) if kind.tz else column).cast(pa.int64()))
        days = ticks.view(f"M8[{kind.unit}]").astype("M8[D]").view(np.int64)
    return Deferred(column, days), ~present(column) if column.null_count else None
