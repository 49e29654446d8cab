"""Where a regression's rows lie: a density of all of them, and the ones with the largest errors one by one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calipers.blocks import Array, extremes, map_blocks
from calipers.inputs.labels import code_numbers
from calipers.sorting import run_starts, sum_by_key
from calipers.summaries.residuals import residuals

MOST_POINTS = 1000
#: Cells are as small a power of two as leaves this many occupied along an axis, so outliers cost no resolution.
_OCCUPIED = 96
_STRIDE = 17


@dataclass(frozen=True, eq=False)
class ResidualHistogram:
    exponents: tuple[int, int]  #: of the cells' sizes along the prediction and the error
    cells: Array  #: 2 x occupied cells: each one's lower corner, in units of its size
    weights: Array
    points: Array  #: 2 x rows: truth and prediction, largest error first

    @classmethod
    def build(cls, truth: Array, pred: Array, mass: Array | None) -> "ResidualHistogram":
        largest = max(abs(float(end)) for side in (truth, pred) for end in extremes(side))
        finest = max(int(np.frexp(largest)[1]) - 58, -1000)
        # Some rows occupy no more cells than all of them do, so they give exponents that are safe to start from.
        some = slice(None, None, max(1, len(truth) // 4096))
        axes = np.array([pred[some], residuals(truth[some], pred[some])], np.float64)
        exponents = [finest + _halvings(_cells(axis, finest).astype(np.int64)) for axis in axes]

        def tally(block: slice) -> "ResidualHistogram":
            errors = residuals(truth[block], pred[block])
            cells = [_cells(pred[block], exponents[0]), _cells(errors, exponents[1])]
            chosen = _largest(np.abs(errors, out=errors), truth[block])
            points = np.array([truth[block][chosen], pred[block][chosen]], np.float64)
            return cls((exponents[0], exponents[1]), *_summed(cells, None if mass is None else mass[block]), points)

        parts = map_blocks(tally, len(truth))
        if some.step == 1:  # one block, whose exponents came from all of its rows
            return replace(parts[0], points=_worst_first(parts[0].points))
        return cls.merge(parts)

    @classmethod
    def merge(cls, parts: Sequence["ResidualHistogram"]) -> "ResidualHistogram":
        exponents = np.max([part.exponents for part in parts], axis=0)
        cells = np.concatenate([part.cells >> np.minimum(exponents - part.exponents, 62)[:, None] for part in parts], 1)
        halvings = np.array([_halvings(axis) for axis in cells])
        cells, weights = _summed(cells >> halvings[:, None], np.concatenate([part.weights for part in parts]))
        points = np.concatenate([part.points for part in parts], axis=1)
        across, up = (exponents + halvings).tolist()
        return cls((across, up), cells, weights, _worst_first(points))


def _cells(values: Array, exponent: int) -> Array:
    """Whole numbers, but still as floats, whose arithmetic is faster."""
    scaled: Array = np.multiply(values, 2.0**-exponent, dtype=np.float64)
    return np.floor(scaled, out=scaled)


def _worst_first(points: Array) -> Array:
    points = points.take(_largest(np.abs(points[1] - points[0]), points[0]), axis=1)
    keys = -np.abs(points[1] - points[0])
    order = keys.argsort()
    if len(run_starts(keys.take(order))) < len(keys):  # only ties need the far slower sort by three keys
        order = np.lexsort((points[1], points[0], keys))
    return points[:, order[:MOST_POINTS]]


def _halvings(cells: Array) -> int:
    """How often the resolution must be halved until few enough cells are occupied."""
    least, greatest = map(int, extremes(cells))
    if greatest - least < len(cells) // 4:  # marking the occupied cells is cheaper than a sort
        occupied = np.zeros(greatest - least + 1, bool)
        occupied[cells - least] = True
        ordered = occupied.nonzero()[0] + least
    else:
        ordered = np.sort(cells)
    differing = (ordered[1:] ^ ordered[:-1]).view(np.uint64)
    differing = differing[differing > 0]
    if len(differing) < _OCCUPIED:
        return 0
    # Neighbours stay apart until their highest differing bit is shifted out.
    differing.partition(-_OCCUPIED)
    return int(differing[-_OCCUPIED]).bit_length()


def _summed(cells: Sequence[Array] | Array, mass: Array | None) -> tuple[Array, Array]:
    """The occupied cells and their weights. It overwrites `cells`."""
    (across, columns), (up, rows) = (_numbered(axis) for axis in cells)
    across *= len(rows)
    across += up
    if (size := len(columns) * len(rows)) <= 4 * len(across):  # a table of every cell is cheaper than a sort
        table = np.zeros(size)
        np.add.at(table, across.astype(np.intp, copy=False), 1.0 if mass is None else mass)
        weights = table[keys := (table > 0).nonzero()[0]]
    else:
        keys, (weights,) = sum_by_key(across.astype(np.int32 if size < 2**31 else np.int64), [mass])
    column = keys // len(rows)
    return np.array([columns.take(column), rows.take(keys - column * len(rows))]), weights.astype(np.float64)


def _numbered(cells: Array) -> tuple[Array, Array]:
    """Small numbers for the cells of one axis, in their place, and the cell of each number."""
    least, greatest = map(int, extremes(cells))
    if greatest - least <= len(cells):
        cells -= least
        return cells, np.arange(least, greatest + 1)
    coded = code_numbers(cells.astype(np.int64, copy=False))
    cells[:] = coded.codes
    return cells, np.asarray(coded.values)


def _largest(sizes: Array, truth: Array) -> Array:
    """The rows that can be among the largest errors. Of equal errors, those with the least truth come first."""
    if len(sizes) <= MOST_POINTS:
        return np.arange(len(sizes))
    if len(sizes) >= 16 * MOST_POINTS:  # a sample's cutoff nearly always leaves enough rows, and few more
        place = -3 * MOST_POINTS // (2 * _STRIDE)
        likely = (sizes >= np.partition(sizes[::_STRIDE], place)[place]).nonzero()[0]
        if MOST_POINTS <= len(likely) <= 2 * MOST_POINTS:
            return likely  # type: ignore[no-any-return]
    cutoff = np.partition(sizes, -MOST_POINTS)[-MOST_POINTS]
    chosen = (sizes >= cutoff).nonzero()[0]
    if len(chosen) > 2 * MOST_POINTS:
        tied = chosen[sizes[chosen] == cutoff]
        tied = tied[truth[tied].argpartition(MOST_POINTS)[:MOST_POINTS]]
        chosen = np.concatenate([chosen[sizes[chosen] > cutoff], tied])
    return chosen  # type: ignore[no-any-return]
