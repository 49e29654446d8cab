"""Everything that is kept of one model's rows. `building.py` makes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from calipers.summaries.confusion import Confusion, LabelCounts
from calipers.summaries.joint_moments import JointMoments
from calipers.summaries.label_sets import LabelSets
from calipers.summaries.moments import Moments
from calipers.summaries.ranking.merging import Merge
from calipers.summaries.ranking.scores import Ranking
from calipers.summaries.residual_histogram import ResidualHistogram
from calipers.summaries.sample import Sample
from calipers.summaries.unsorted import Unsorted, ranked

#: The fields that hold rankings. Each has a memory budget of its own.
RANKED = ("rankings", "top", "errors", "truths")
#: Such a field's name -> how many bits its scores have lost.
Grid = Mapping[str, int]


@dataclass(frozen=True, eq=False)
class Summary:
    rows: int
    counts: Confusion | LabelCounts | None = None  #: None while the threshold is unknown
    rankings: tuple[Ranking, ...] = ()  #: the positive class's scores, each class's or label's, or the values
    top: tuple[Ranking, ...] = ()  #: with several classes, the predicted label's probability
    errors: tuple[Ranking | Unsorted, ...] = ()  #: each target's absolute errors
    truths: tuple[Ranking, ...] = ()  #: each target's true values
    moments: tuple[Moments, ...] = ()
    histograms: tuple[ResidualHistogram, ...] = ()
    sample: Sample | None = None
    label_sets: LabelSets | None = None
    #: With unmeasured cells: the multilabel terms again, each row weighing the share of its cells that were measured.
    per_cell: Moments | None = None
    joint: tuple[JointMoments, ...] = ()  #: of each target, if a metric reads them
    amounts: tuple[Ranking, ...] = ()  #: with a cost for each row; on the grid of `rankings`

    @classmethod
    def merge(cls, parts: Sequence["Summary"], grid: Grid) -> "Summary":
        """One summary of the parts' rows, with rankings at least as coarse as `grid`."""
        return cls.begin_merge(parts, grid).completed()

    @classmethod
    def begin_merge(cls, parts: Sequence["Summary"], grid: Grid) -> "Summary":
        """As `merge`, with a `Merge` in place of each ranking until it is `completed`."""
        merged: dict[str, Any] = {}
        for field in RANKED:
            matching = zip(*(map(ranked, getattr(part, field)) for part in parts), strict=True)
            merged[field] = tuple(Merge(rankings, grid.get(field, 0)) for rankings in matching)
        matching = zip(*(part.amounts for part in parts), strict=True)
        merged["amounts"] = tuple(Merge(each, merged["rankings"][0].dropped_bits) for each in matching)
        if len(parts) == 1:
            return replace(parts[0], **merged)
        for field in ("moments", "histograms"):
            matching = zip(*(getattr(part, field) for part in parts), strict=True)
            merged[field] = tuple(type(states[0]).merge(states) for states in matching)
        # Where a part lacks them, so does the whole.
        merged["joint"] = tuple(map(JointMoments.merge, zip(*(part.joint for part in parts), strict=False)))
        for field in ("counts", "sample", "label_sets"):
            states = [getattr(part, field) for part in parts]
            merged[field] = None if None in states else type(states[0]).merge(states)
        if any(part.per_cell for part in parts):
            merged["per_cell"] = Moments.merge([part.per_cell or part.moments[0] for part in parts])
        return cls(sum(part.rows for part in parts), **merged)

    def completed(self) -> "Summary":
        """Of a merge that was begun. Rankings that nothing else holds are freed as they are merged."""
        merges = {field: getattr(self, field) for field in (*RANKED, "amounts")}
        rankings: dict[str, Any] = {field: tuple(map(Merge.result, own)) for field, own in merges.items()}
        return replace(self, **rankings)

    @property
    def entries(self) -> int:
        """Roughly how much work a merge with this summary is."""
        sizes = sum(ranking.size for field in RANKED for ranking in getattr(self, field))
        return 256 + sizes + (len(self.counts.truth) if isinstance(self.counts, Confusion) else 0)
