"""A 0/1 matrix as the places of its ones, so that memory and time follow the labels that rows have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calipers.blocks import Array, cached
from calipers.sorting import run_starts

#: Up to this many labels, a byte for each cell is as small, and faster.
NARROW = 64


@dataclass(frozen=True, eq=False)
class Sparse:
    """Compressed sparse rows: row `r` has ones in `columns[starts[r] : starts[r + 1]]`, which ascend."""

    starts: Array
    columns: Array
    width: int
    ndim = 2

    @classmethod
    def of_cells(cls, row: Array, column: Array, shape: tuple[int, ...]) -> "Sparse":
        """From cells in any order, which may repeat."""
        cells = np.sort(row.astype(np.int64) * shape[1] + column.astype(np.int64))
        row, column = np.divmod(cells[run_starts(cells)], shape[1])
        return cls(_starts(np.bincount(row, minlength=shape[0])), column, shape[1])

    @classmethod
    def of(cls, matrix: "Array | Sparse") -> "Sparse":
        return matrix if isinstance(matrix, Sparse) else cls.of_cells(*matrix.nonzero(), matrix.shape)  # type: ignore[call-arg, arg-type]

    @classmethod
    def join(cls, parts: Sequence["Array | Sparse"]) -> "Sparse":
        matrices = [cls.of(part) for part in parts]
        lengths = np.concatenate([matrix.lengths for matrix in matrices])
        return cls(_starts(lengths), np.concatenate([matrix.columns for matrix in matrices]), matrices[0].width)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @cached
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @cached
    def rows(self) -> Array:
        """The row of each one."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def __getitem__(self, at: slice | Array) -> "Sparse":
        """Some rows."""
        if isinstance(at, slice) and (run := range(len(self))[at]) and run.step == 1:
            starts = self.starts[run.start : run.stop + 1]
            return Sparse(starts - starts[0], self.columns[starts[0] : starts[-1]], self.width)
        firsts = self.starts[:-1][at]
        lengths = self.starts[1:][at] - firsts
        starts = _starts(lengths)
        return Sparse(
            starts, self.columns[np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])], self.width
        )

    def renumbered(self, columns: Array, width: int) -> "Sparse":
        """The same ones after column `k` becomes column `columns[k]` of `width`."""
        return self.of_cells(self.rows, columns[self.columns], (len(self), width))

    def within(self, other: "Sparse") -> Array:
        """Which of the ones are ones of `other` too."""
        mine, theirs = (side.rows * self.width + side.columns for side in (self, other))
        return np.append(theirs, -1)[theirs.searchsorted(mine)] == mine  # type: ignore[no-any-return]

    def row_totals(self, by_column: Array) -> Array:
        """Each row's sum of the integers of its columns, which wraps around as a dense sum does."""
        running = np.zeros(len(self.columns) + 1, by_column.dtype)
        by_column[self.columns].cumsum(out=running[1:])
        return np.diff(running[self.starts])

    def toarray(self) -> Array:
        matrix = np.zeros(self.shape, bool)
        matrix[self.rows, self.columns] = True
        return matrix


def _starts(lengths: Array) -> Array:
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts


def from_scipy(matrix: Any) -> "Array | Sparse":
    """A wide matrix of zeros and ones stays sparse."""
    if len(matrix.shape) == 2 and matrix.shape[1] > NARROW and hasattr(matrix, "tocsr"):
        rows = matrix.tocsr(copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        if (rows.data == 1).all():
            return Sparse(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), int(matrix.shape[1]))
    return matrix.toarray()  # type: ignore[no-any-return]
