"""The table of metrics, which drives reports, comparisons, gates, the reference manual and the invariance tests."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from calipers.errors import InputError, listed, quoted

Formula = TypeVar("Formula", bound=Callable[..., Any])

BINARY = ("binary",)
SINGLE_LABEL = ("binary", "multiclass")
CLASSIFICATION = ("binary", "multiclass", "multilabel")
MULTILABEL = ("multilabel",)
REGRESSION = ("regression",)


@dataclass(frozen=True)
class Metric:
    name: str
    compute: Callable[..., Any]
    reads: str  #: the name of the type that `compute` takes
    title: str
    explanation: str  #: its first sentence is the plain meaning; the rest says when to use it
    formula: str
    best: float
    range: tuple[float, float]
    tasks: tuple[str, ...]
    aliases: tuple[str, ...]
    needs: str | None  #: an option without which the metric is left out

    @property
    def direction(self) -> int:
        """1 if higher is better, -1 if lower is, and 0 if the best value lies inside the range."""
        return 1 if self.best == self.range[1] else -1 if self.best == self.range[0] else 0

    @property
    def meaning(self) -> str:
        return self.explanation.partition(". ")[0].rstrip(".") + "."

    def shortfall(self, value: float) -> float:
        """A number that is lower for better values."""
        return -self.direction * value if self.direction else abs(value - self.best)


METRICS: dict[str, Metric] = {}


def metric(
    *,
    best: float,
    range: tuple[float, float],
    formula: str = "",
    title: str | None = None,
    tasks: tuple[str, ...] = BINARY,
    aliases: tuple[str, ...] = (),
    needs: str | None = None,
    name: str | None = None,
    explanation: str | None = None,
) -> Callable[[Formula], Formula]:
    """Register a function of one summary. Its parameter's annotation says which summary it reads."""

    def register(compute: Formula) -> Formula:
        key = name or compute.__name__
        reads = next(iter(compute.__annotations__.values()))
        METRICS[key] = Metric(
            name=key,
            compute=compute,
            reads=getattr(reads, "__name__", reads),
            title=title or key.replace("_", " ").capitalize(),
            explanation=" ".join((explanation or inspect.getdoc(compute) or "").split()),
            formula=formula,
            best=best,
            range=range,
            tasks=tasks,
            aliases=aliases,
            needs=needs,
        )
        return compute

    return register


def lookup(name: str) -> Metric | None:
    """The metric with this name or alias, in any letter case."""
    if name in METRICS:
        return METRICS[name]
    key = str(name).strip().lower().replace("-", "_")
    return METRICS.get(key) or next((entry for entry in METRICS.values() if key in entry.aliases), None)


def find(name: str) -> Metric:
    """As `lookup`, with an error that offers the nearest names."""
    found = lookup(name)
    if found is None:
        from difflib import get_close_matches

        near = get_close_matches(str(name).lower(), [*METRICS, *(a for m in METRICS.values() for a in m.aliases)])
        hint = f"Did you mean {listed(near)}?" if near else "Run `calipers explain` to list them."
        raise InputError(f"there is no metric called {quoted(name)}. {hint}")
    return found
