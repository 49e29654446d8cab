"""Merging rankings that fit in the cache and share a codec. They are already in order, so nothing is sorted afresh."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from calipers.blocks import Array
from calipers.summaries.ranking.scores import Ranking

#: What an entry may hold beside its key, and how to read it where a ranking leaves it out.
MASSES: dict[str, Callable[..., Array]] = {
    "count": Ranking.counts,
    "weight": Ranking.weights,
    "square": Ranking.squares,
}
_INSERTED_FROM = 2048


def entries(ranking: Ranking, at: slice | Array) -> Ranking:
    count, weight, square = (m if m is None else m[at] for m in (ranking.count, ranking.weight, ranking.square))
    return replace(ranking, keys=ranking.keys[at], count=count, weight=weight, square=square)


def masses_of(runs: Sequence[Ranking]) -> list[str]:
    """The masses that some run holds."""
    return [name for name in MASSES if any(getattr(run, name) is not None for run in runs)]


def count_type(count: Array) -> np.dtype[np.generic]:
    """The narrowest type for these counts."""
    return np.min_scalar_type(count.max(initial=0))


def distinct_keys(keys: Array) -> int:
    return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))


def interleaved(runs: Sequence[Ranking], collapse: bool) -> Ranking:
    """The runs' entries in order. Only plain runs may stay uncollapsed."""
    if not collapse:
        keys = np.concatenate([run.keys for run in runs])
        keys.sort(kind="stable")  # NumPy's stable sort finds the runs and only merges them
        return replace(runs[0], keys=keys)
    if len(runs) == 1:
        return runs[0].collapsed()
    *others, longest = sorted(runs, key=lambda run: len(run.keys))
    size = len(longest.keys)
    if size >= max(_INSERTED_FROM, sum(len(run.keys) for run in others)):
        return _inserted(longest.collapsed(), interleaved(others, collapse))
    masses = {name: np.concatenate([MASSES[name](run) for run in runs]) for name in masses_of(runs)}
    keys = np.concatenate([run.keys for run in runs])
    return entries(replace(runs[0], keys=keys, **masses), keys.argsort(kind="stable")).collapsed()  # type: ignore[arg-type]


def _inserted(long: Ranking, short: Ranking) -> Ranking:
    """Of two collapsed rankings. The long one's entries are only moved, which is what a long stream mostly needs."""
    places = long.keys.searchsorted(short.keys)
    is_new = long.keys.take(places, mode="clip") != short.keys
    places[1:] += is_new[:-1].cumsum()
    new = places[is_new]
    is_old = np.ones(len(long.keys) + len(new), bool)
    is_old[new] = False
    source = is_old.cumsum()
    source -= 1
    keys = long.keys.take(source, mode="clip")
    keys[places] = short.keys
    names = masses_of([long, short])
    if len(new) < len(places):
        names = list(MASSES) if "weight" in names else ["count"]
    masses = {}
    for name in names:
        mass = masses[name] = MASSES[name](long).take(source, mode="clip")
        mass[new] = 0
        np.add.at(mass, places, MASSES[name](short))
    return replace(long, keys=keys, **masses)  # type: ignore[arg-type]
