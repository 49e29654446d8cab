"""What the page's template is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from calipers.render.document import Item
from calipers.render.page.drawing import Drawing
from calipers.render.page.explorer import Explorer
from calipers.render.page.grids import Cell, Gauge, Grid


@dataclass(frozen=True)
class MetricRow:
    title: str
    meaning: str
    value: str
    interval: str
    baseline: str
    better: str  #: which way, in words
    gauge: Gauge | None
    remarks: list[str]
    primary: bool
    cross_fitted: Cell | None


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    lead: str = ""
    metrics: Sequence[MetricRow] = ()
    explorer: Explorer | None = None
    drawings: Sequence[Drawing] = ()
    grids: Sequence[Grid] = ()
    #: What stays folded away until it is asked for.
    more: "Section | None" = None

    def __bool__(self) -> bool:
        return bool(self.metrics or self.explorer or self.drawings or self.grids)


@dataclass(frozen=True)
class Outline:
    kind: str
    verdict: str
    setting: str
    level: str
    gates: Sequence[Item]
    findings: Sequence[Item]
    sections: Sequence[Section]
    methods: str
    notes: Sequence[str]
