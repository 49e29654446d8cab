"""A pass over the rows, for what summaries cannot hold: it builds a state from some rows, and merges states.

A computation that needs such passes is a generator of `Steps`. It yields a pass, is sent that pass's merged state, and
returns its result. `together` runs several of them side by side, so that each round costs one reading of the rows.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from calipers.blocks import BLOCK, Array, map_blocks, map_threads
from calipers.inference.scored_rows import ScoredRows

State = TypeVar("State")
Result = TypeVar("Result")
Name = TypeVar("Name", bound=Hashable)


class RowPass(Protocol[State]):
    """Passes and their states are pickled. A result must not depend on how the rows were split, or on their order."""

    def build(self, rows: ScoredRows) -> State:
        """The state of one or more rows."""

    def merge(self, parts: Sequence[State]) -> State:
        """The state of the rows of two or more parts, which stay as they are."""


Steps: TypeAlias = Generator[RowPass[Any], Any, Result]
#: Gives the name of each group that has some of these rows, with their ascending indices. Groups may overlap.
Grouping: TypeAlias = Callable[[ScoredRows], Iterable[tuple[Name, Array]]]


def merged(row_pass: RowPass[State], parts: Sequence[State]) -> State:
    """Merge one or more states."""
    return parts[0] if len(parts) == 1 else row_pass.merge(parts)


@dataclass(frozen=True, eq=False)
class Together:
    """Several passes as one, on all the rows or each on the group of its name. A group without rows has no state."""

    passes: Mapping[Any, RowPass[Any]]
    grouping: Grouping[Any] | None = None

    def build(self, rows: ScoredRows) -> dict[Any, Any]:
        if self.grouping is None:
            return {name: row_pass.build(rows) for name, row_pass in self.passes.items()}
        groups = self.grouping(rows)
        return {name: self.passes[name].build(rows[at]) for name, at in groups if name in self.passes and len(at)}

    def merge(self, parts: Sequence[dict[Any, Any]]) -> dict[Any, Any]:
        names = {name: None for part in parts for name in part}
        return {name: merged(self.passes[name], [part[name] for part in parts if name in part]) for name in names}


@dataclass(frozen=True, eq=False)
class InBlocks:
    """The same pass on cache-sized blocks, in threads. Within a block, `Together`'s passes share what they compute."""

    inner: RowPass[Any]

    def build(self, rows: ScoredRows) -> Any:
        width = max(2, rows.any_model.row_size // 8)
        if rows.clusters is None or len(rows) * width <= BLOCK:
            return merged(self.inner, map_blocks(lambda block: self.inner.build(rows[block]), len(rows), width))
        blocks = _whole_clusters(rows.clusters, max(BLOCK // width, 64))
        return merged(self.inner, map_threads(lambda block: self.inner.build(rows[block]), blocks, len(rows) * width))

    def merge(self, parts: Sequence[Any]) -> Any:
        return self.inner.merge(parts)


def _whole_clusters(hashes: Array, step: int) -> list[slice]:
    """Blocks that split only large clusters. Sums by cluster then merge by being put end to end."""
    edges = np.arange(0, len(hashes), step)
    starts = hashes.searchsorted(hashes[edges])
    edges = np.where(edges - starts < step // 2, starts, edges)
    return [slice(start, stop) for start, stop in pairwise([*edges.tolist(), len(hashes)])]


def state_of(row_pass: RowPass[State] | None) -> Steps[State | None]:
    """The one step that runs a pass, if there is one."""
    return None if row_pass is None else (yield row_pass)


def together(steps: Mapping[Name, Steps[Result]], grouping: Grouping[Name] | None = None) -> Steps[dict[Name, Result]]:
    """Run computations side by side. With `grouping`, each sees only the rows of the group of its name."""
    results: dict[Name, Result] = {}
    states: Mapping[Name, Any] = dict.fromkeys(steps)
    while True:
        passes = {}
        for name, state in states.items():
            try:
                passes[name] = steps[name].send(state)
            except StopIteration as finished:
                results[name] = finished.value
        if not passes:
            return {name: results[name] for name in steps}
        states = yield Together(passes, grouping)
