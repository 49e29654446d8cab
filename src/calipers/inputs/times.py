"""Dates and times from any container, as the seconds that a clock showed.

Whether 03/04/2026 is in March, and whether a column has one time zone, depends on all of its rows. So a batch keeps
every reading of each row, a mergeable `TimeProfile` says which ones fit, and `TimeProfile.clock` settles on one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from calipers.blocks import Array
from calipers.errors import InputError, quoted
from calipers.inputs.arrays import Values, read
from calipers.inputs.labels import Coded
from calipers.inputs.options import DATE_ORDERS
from calipers.inputs.places import Place

#: The columns of what `read_times` gives: the clock under each order of a date's parts, and the seconds east of UTC.
MONTH_FIRST, DAY_FIRST, YEAR_FIRST, OFFSET = range(4)
#: In place of a reading that gives no date, or of the offset of a time without a zone. It is NumPy's NaT.
NONE = np.iinfo(np.int64).min
HOUR, DAY = 3600, 86400
#: The seconds since 1970 that a number can stand for: from 1980 to 2100.
_EPOCHS = (315_532_800, 4_102_444_800)


def read_times(column: Any, title: str, place: Place, timezone: str | None = None) -> Values:
    """Timestamps, dates, text or numbers since 1970, as rows x 4 integers. `timezone` converts those in a zone."""
    times, absent = _typed(column) or _spelt(read(column, title), title, place)
    if timezone is not None:
        zoned = times[:, OFFSET] != NONE
        if (naive := ~zoned & ~absent).any():
            raise InputError(
                f"{title} has no time zone on {place(int(naive.argmax()))}, so there is none to convert from. "
                "Leave out `timezone=` to take the times as they are written."
            )
        for order in (MONTH_FIRST, DAY_FIRST, YEAR_FIRST):
            known = zoned & (times[:, order] != NONE)
            times[known, order] = _in_zone(times[known, order] - times[known, OFFSET], timezone)
        times[:, OFFSET] = 0
    index = getattr(column, "index", None)
    return Values(times, absent if absent.any() else None, index=index if hasattr(index, "equals") else None)


def _one_reading(clock: Array, offset: Array | int = NONE) -> tuple[Array, Array]:
    times = np.empty((4, len(clock)), np.int64)
    times[:OFFSET], times[OFFSET] = clock, offset
    return times.T, clock == NONE


def _seconds(moments: Any) -> Array:
    return np.asarray(moments).astype("M8[s]").view(np.int64)


def _in_zone(seconds: Array, timezone: str) -> Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    from calipers.inputs.arrow import to_arrow, to_numpy

    try:
        return to_numpy(pc.local_timestamp(to_arrow(seconds).view(pa.timestamp("s", timezone))).view(pa.int64()))
    except pa.ArrowInvalid:
        raise InputError(f'There is no time zone {quoted(timezone)}. Name one such as "Europe/Paris".') from None


def _typed(column: Any) -> tuple[Array, Array] | None:
    """The times and the missing rows of a column whose type is one of time, without an object for each row."""
    library, dtype = type(column).__module__.partition(".")[0], getattr(column, "dtype", None)
    if library == "pandas" and getattr(dtype, "kind", "") == "M" and getattr(dtype, "tz", None):
        moments = getattr(column, "array", column)
        clock = _seconds(moments.tz_localize(None))
        return _one_reading(clock, clock - _seconds(moments.tz_convert(None)))
    if isinstance(dtype, np.dtype) and dtype.kind == "M" and column.ndim == 1 and not np.ma.is_masked(column):
        return _one_reading(_seconds(column))
    if library == "polars" and dtype is not None and dtype.is_temporal():
        return _typed(column.to_arrow())
    if library != "pyarrow" or not hasattr(column, "type"):
        return None
    import pyarrow as pa

    from calipers.inputs.arrow import present, to_numpy, whole
    from calipers.inputs.time_text import parse_times

    array, kind = whole(column) if isinstance(column, pa.ChunkedArray) else column, column.type
    if kind in (pa.string(), pa.large_string()):
        times, absent, unread = parse_times(array)
        return None if unread.any() else (times, absent)  # `_spelt` tries numbers, and words the error
    if pa.types.is_date(kind):
        return _typed(array.cast(pa.timestamp("ms")))
    if not pa.types.is_timestamp(kind):
        return None
    seconds = _seconds(to_numpy(array.view(pa.int64())).view(f"M8[{kind.unit}]"))
    clock = _in_zone(seconds, kind.tz) if kind.tz else seconds
    return _one_reading(np.where(present(array), clock, NONE), clock - seconds if kind.tz else NONE)


def _spelt(values: Values, title: str, place: Place) -> tuple[Array, Array]:
    """Of text, of objects that print as times, and of numbers."""
    from calipers.inputs.arrow import text_array
    from calipers.inputs.time_text import parse_times

    data = values.data
    absent = np.zeros(len(data), bool) if values.absent is None else values.absent
    if isinstance(data, np.ndarray) and data.ndim == 1:
        distinct, codes = np.unique(data, return_inverse=True)
        data = Coded(codes, distinct.tolist())
    if not isinstance(data, Coded):
        raise InputError(f"{title} must have one date or time on each row, not several.")
    texts = [str(value).removesuffix(".0") for value in data.values]
    times, gone, unread = parse_times(text_array(texts))
    if unread.any():
        at = np.flatnonzero(unread)
        times[at], unread[at] = _one_reading(_since_1970([texts[index] for index in at]), 0)
    if (flags := unread[data.codes] & ~absent).any():
        row = int(flags.argmax())
        raise InputError(
            f"{title} must hold dates or times, but has {quoted(data.values[data.codes[row]])} on {place(row)}. "
            "Write them like 2026-10-11 or 2026-10-11T14:30:00+02:00, or as seconds since 1970. "
            "Format a spreadsheet's day numbers as dates. For periods that are only numbered or named, use `by=`."
        )
    return times[data.codes], absent | gone[data.codes]


def _since_1970(texts: Sequence[str]) -> Array:
    """Seconds, milliseconds, microseconds or nanoseconds, which their size tells apart."""
    import pyarrow as pa

    from calipers.inputs.arrow import matches, nulled, text_array, to_numpy

    array = text_array(texts)
    numbers = to_numpy(nulled(array, ~matches(array, r"\d+\.?\d*(e\+?\d+)?")).cast(pa.float64()))
    seconds = np.full(len(numbers), NONE)
    for unit in (1, 1e3, 1e6, 1e9):
        fits = (numbers >= _EPOCHS[0] * unit) & (numbers < _EPOCHS[1] * unit)
        seconds[fits] = numbers[fits] // unit
    return seconds


class Clock(NamedTuple):
    """The one reading of a column."""

    order: int
    in_utc: bool  #: whether the rows are in several zones, and so are all put into UTC
    note: str  #: says so, for the report

    def seconds(self, times: Array) -> Array:
        return times[:, self.order] - times[:, OFFSET] if self.in_utc else times[:, self.order]


@dataclass(frozen=True, eq=False)
class TimeProfile:
    """What some rows of `read_times` hold."""

    title: str
    #: The least and the greatest of each column. The least is `NONE` if any row has that.
    least: Array
    greatest: Array
    order_matters: bool
    dates_only: bool
    monthly: Array  #: 2 x orders: whether every date is a month's first day, and whether every one is its last

    @classmethod
    def of(cls, times: Array, title: str) -> "TimeProfile":
        least, greatest = (np.array([end(column) for column in times.T]) for end in (np.min, np.max))
        differ = any((times[:, order] != times[:, MONTH_FIRST]).any() for order in (DAY_FIRST, YEAR_FIRST))
        clock = np.maximum.reduce(times.T[:OFFSET])
        dates_only, monthly = not (clock % DAY).any(), np.zeros((2, OFFSET), bool)
        for order in range(OFFSET * dates_only):
            days = (np.unique(times[:, order]) // DAY + np.arange(2)[:, None]).astype("M8[D]")
            monthly[:, order] = (days == days.astype("M8[M]")).all(axis=1)
        return cls(title, least, greatest, differ, dates_only, monthly)

    @classmethod
    def merge(cls, parts: Sequence["TimeProfile"]) -> "TimeProfile":
        return cls(
            parts[0].title,
            np.min([part.least for part in parts], axis=0),
            np.max([part.greatest for part in parts], axis=0),
            any(part.order_matters for part in parts),
            all(part.dates_only for part in parts),
            np.logical_and.reduce([part.monthly for part in parts]),
        )

    def grain(self, clock: Clock) -> str:
        """The shortest kind of period that the times tell apart."""
        monthly = self.monthly[:, clock.order].any() and self.least[clock.order] < self.greatest[clock.order]
        return "month" if monthly else "day" if self.dates_only else "hour"

    def clock(self, date_order: str | None = None, timezone: str | None = None) -> Clock:
        """Raises unless the rows and the options leave one reading."""
        order, (west, east) = self._order(date_order), (int(self.least[OFFSET]), int(self.greatest[OFFSET]))
        if west == NONE != east:
            raise InputError(
                f"{self.title} has times with a time zone and times without. Give all of them one, or none."
            )
        in_utc = east - west > HOUR  # more than summer time explains
        notes = [f"Dates were read with the {('month', 'day', 'year')[order]} first."] * self.order_matters
        if date_order is not None and not self.order_matters:  # a day's file may hold only 01/01, so this is no error
            notes.append("The date order had no effect, since these dates can be read in only one way.")
        if timezone is not None or in_utc or west == east == 0:
            notes.append(f"Times are in {timezone or 'UTC'}{', since the rows are in several zones' * in_utc}.")
        elif west != NONE:
            notes.append(f"Times are local, at {' or '.join(dict.fromkeys(map(_offset_text, (west, east))))}.")
        return Clock(order, in_utc, " ".join(notes))

    def _order(self, stated: str | None) -> int:
        fitting = [order for order in (MONTH_FIRST, DAY_FIRST, YEAR_FIRST) if self.least[order] != NONE]
        if not fitting:
            raise InputError(
                f"{self.title} has dates that fit only with the day first, and others that fit only with the month "
                "first. Write them all one way, such as 2026-10-11."
            )
        if stated is not None:
            if DATE_ORDERS.index(stated) not in fitting:
                raise InputError(
                    f"Not every date in {self.title} fits `date_order={quoted(stated)}`. "
                    f"They all fit `date_order={quoted(DATE_ORDERS[fitting[0]])}`."
                )
            return DATE_ORDERS.index(stated)
        # 26/10/11 may start with its year only if that puts the rows at least as close together.
        spans = self.greatest.astype(np.float64) - self.least
        fitting = [order for order in fitting if order != YEAR_FIRST or spans[order] <= spans[fitting[0]]]
        if self.order_matters and len(fitting) > 1:
            days = np.array([self.least, self.greatest]).astype("M8[s]").astype("M8[D]")
            choices = ", or ".join(
                f"`date_order={quoted(DATE_ORDERS[k])}` for {days[0, k]} to {days[1, k]}" for k in fitting
            )
            raise InputError(f"The dates in {self.title} do not show which part is the day or month. Pass {choices}.")
        return fitting[0]

    def ends(self, clock: Clock) -> tuple[int, int]:
        """No row is before the first of these or after the second."""
        west, east = (self.least[OFFSET], self.greatest[OFFSET]) if clock.in_utc else (0, 0)
        return int(self.least[clock.order] - east), int(self.greatest[clock.order] - west)


def _offset_text(seconds: int) -> str:
    return f"UTC{'-' if seconds < 0 else '+'}{abs(seconds) // HOUR:02}:{abs(seconds) // 60 % 60:02}"
