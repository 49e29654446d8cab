"""Merging rankings in linear time, and in little more memory than the larger of the parts and the result."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from calipers.blocks import BLOCK, Array, fill, map_threads
from calipers.summaries.ranking.aligning import aligned
from calipers.summaries.ranking.interleaving import MASSES, count_type, distinct_keys, entries, interleaved, masses_of
from calipers.summaries.ranking.scores import Ranking

#: How many stretches of about BLOCK entries are merged before the parts give up their memory.
_AT_ONCE = 12
#: Arrays of up to this many entries come from memory that was used before, where spare room is not free.
_COPIED_UP_TO = 1 << 20


def merge_rankings(parts: Sequence[Ranking], dropped_bits: int = 0) -> Ranking:
    """One ranking on the coarsest of the parts' grids and the one that is asked for, in as few bytes as it fits."""
    return Merge(parts, dropped_bits).result()


class Merge:
    """`merge_rankings`, put off until the caller has let go of the parts, so that they can be freed on the way.

    It holds all the rows at every moment: after an interruption, `result` goes on where it stopped.
    """

    def __init__(self, parts: Sequence[Ranking], dropped_bits: int = 0) -> None:
        self.dropped_bits = max(dropped_bits, *(part.dropped_bits for part in parts))
        self.size = sum(part.size for part in parts)  #: the most entries that the result can have
        # A label can be unmeasured on every row of a part.
        filled = [part for part in parts if len(part.keys)]
        self._state: list[Ranking] | _Sweep | Ranking = filled or replace(parts[0], dropped_bits=self.dropped_bits)

    def result(self) -> Ranking:
        if isinstance(self._state, list):
            self._state = _begun(aligned(self._state, self.dropped_bits))
        while isinstance(self._state, _Sweep):
            self._state = _begun([self._state.finished()])
        return self._state


def _begun(runs: Sequence[Ranking]) -> "Ranking | _Sweep":
    """The result if it is small or there is nothing to do, and otherwise the work."""
    collapse = not all(run.plain for run in runs)
    if len(runs) == 1:
        keys = runs[0].keys
        distinct = distinct_keys(keys)
        # Plain keys are repeated if that takes fewer bytes than a wide count beside every distinct one.
        if distinct == len(keys) or (not collapse and keys.nbytes <= distinct * (keys.itemsize + 8)):
            return runs[0]
        collapse = True
    if sum(len(run.keys) for run in runs) > 2 * BLOCK:
        return _Sweep(runs, collapse)
    merged = interleaved(runs, collapse)
    if not collapse:
        return _begun([merged])
    return merged if merged.count is None else replace(merged, count=merged.count.astype(count_type(merged.count)))


class _Sweep:
    """Merges a stretch of scores at a time, from the highest down, and cuts what it has merged off the parts.

    The result is written into the end of arrays with room for every entry. Room that ties leave over is never
    touched, and so takes no memory.
    """

    def __init__(self, runs: Sequence[Ranking], collapse: bool) -> None:
        longest, size = max((run.keys for run in runs), key=len), sum(len(run.keys) for run in runs)
        pivots = longest[:: max(1, BLOCK * len(longest) // size)][1:] >> 1 << 1
        #: Where each stretch begins in each part.
        self._cuts = np.array([[0, *run.keys.searchsorted(pivots), len(run.keys)] for run in runs]).T.tolist()
        self._parts, self._collapse = [_Shrinking(run) for run in runs], collapse
        self._room = Ranking(np.empty(size, longest.dtype), runs[0].codec)
        self._room = replace(self._room, dropped_bits=runs[0].dropped_bits, probabilities=runs[0].probabilities)
        #: How many stretches are left, and where the merged entries begin.
        self._progress = len(self._cuts) - 1, size

    def finished(self) -> Ranking:
        while self._progress[0]:
            self._advance()
            for part, size in zip(self._parts, self._cuts[self._progress[0]], strict=True):
                part.shrink(size)
        start, size = self._progress[1], len(self._room.keys)
        merged = entries(self._room, slice(start, size))
        if start > size // 16 and size - start <= max(_COPIED_UP_TO, size // 4):
            return replace(merged, **{name: getattr(merged, name).copy() for name in ("keys", *masses_of([merged]))})
        return merged

    def _advance(self) -> None:
        left, stop = self._progress
        stretches = range(max(left - _AT_ONCE, 0), left)
        size = sum(self._cuts[left]) - sum(self._cuts[stretches[0]])
        pieces = [piece for piece in map_threads(self._merged, stretches, size) if piece is not None]
        self._make_room(pieces, stop)
        edges = np.cumsum([0, *(len(piece.keys) for piece in pieces)])
        edges += stop - edges[-1]
        room, names = self._room, masses_of([self._room])

        def write(index: int) -> None:
            place = slice(edges[index], edges[index + 1])
            room.keys[place] = pieces[index].keys
            for name in names:
                getattr(room, name)[place] = MASSES[name](pieces[index])

        map_threads(write, range(len(pieces)), size)
        self._progress = stretches[0], int(edges[0])

    def _merged(self, stretch: int) -> Ranking | None:
        ranges = zip(self._parts, self._cuts[stretch], self._cuts[stretch + 1], strict=True)
        runs = [part.entries(start, stop, self._room) for part, start, stop in ranges if start < stop]
        return interleaved(runs, self._collapse) if runs else None

    def _make_room(self, pieces: Sequence[Ranking], start: int) -> None:
        """Add the masses that these pieces are the first to need, and widen counts that they outgrow."""
        room = self._room
        written = entries(room, slice(start, None))
        for name in masses_of(pieces):
            held, dtype = getattr(room, name), np.dtype(np.float64)
            if name == "count":
                dtype = np.result_type(*(count_type(piece.count) for piece in pieces if piece.count is not None))
            if held is None or held.itemsize < dtype.itemsize:
                mass = np.empty(len(room.keys), dtype)
                fill(mass[start:], lambda block: MASSES[name](written, block))  # noqa: B023
                room = replace(room, **{name: mass})  # type: ignore[arg-type]
        self._room = room


class _Shrinking:
    """A ranking's arrays, whose ends are freed once they are merged, unless something else can still read them."""

    def __init__(self, ranking: Ranking) -> None:
        self._owners: dict[str, Array] = {}
        self._starts: dict[str, int] = {}
        for name in ("keys", *masses_of([ranking])):
            self._owners[name], self._starts[name] = _owner(getattr(ranking, name))

    def entries(self, start: int, stop: int, like: Ranking) -> Ranking:
        own = {name: self._owners[name][first + start : first + stop] for name, first in self._starts.items()}
        return replace(like, **dict.fromkeys(MASSES) | own)  # type: ignore[arg-type]

    def shrink(self, size: int) -> None:
        for name, first in self._starts.items():
            # NumPy refuses if the array has a view or a second reference, as from a report or another Evaluator.
            with suppress(ValueError):
                self._owners[name].resize(first + size, refcheck=True)


def _owner(array: Array) -> tuple[Array, int]:
    """The array that this one is the end of, and where it starts there. Otherwise itself and 0."""
    base = array.base
    if isinstance(base, np.ndarray) and (base.dtype, base.strides) == (array.dtype, array.strides):
        start = len(base) - len(array)
        if base[start:].ctypes.data == array.ctypes.data:
            return base, start
    return array, 0
