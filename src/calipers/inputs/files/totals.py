"""A last row that adds up the others, whatever it is called."""

from collections.abc import Sequence

import pyarrow as pa

from calipers.errors import InputError
from calipers.inputs.arrow import to_numpy
from calipers.inputs.files.table import Chunk

_FEWEST_ROWS = 5


class RunningTotals:
    """Sums the true and predicted values as they go by."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._sums = dict.fromkeys(keys, 0.0)
        self._rows = 0
        self._last: Chunk[str] | None = None

    def add(self, chunk: Chunk[str]) -> None:
        kinds = [getattr(chunk.columns[key], "type", pa.null()) for key in self._sums]
        if not all(pa.types.is_floating(kind) or pa.types.is_integer(kind) for kind in kinds):
            self._sums = {}
        if len(self._sums) > 1 and len(chunk):
            for key in self._sums:
                self._sums[key] += float(to_numpy(chunk.columns[key]).sum(dtype=float))
            self._rows, self._last = self._rows + len(chunk), chunk

    def refuse_a_total(self) -> None:
        if self._last is None or not self._sums or self._rows < _FEWEST_ROWS:
            return
        ends = [(self._last.columns[key][-1].as_py() or 0, total) for key, total in self._sums.items()]
        # Small whole numbers are labels, which can add up by chance.
        if all(abs(total - 2 * last) <= 1e-4 * abs(last) and (abs(last) > 20 or last % 1) for last, total in ends):
            place = self._last.place(len(self._last) - 1)
            raise InputError(f"The values on {place} are the sums of all above, so it is a row of totals. Delete it.")
