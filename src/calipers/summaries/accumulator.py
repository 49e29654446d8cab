"""Batches in, summaries out: the one operation behind arrays, files, streams and clusters of machines.

Checked batches wait until there are enough of them to summarise efficiently. That also lets the task be decided
from many rows, not from the first few.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

from calipers.errors import InputError, listed, quoted
from calipers.inputs.arrays import Lists
from calipers.inputs.batch import Batch, check, where
from calipers.inputs.classes import Undecided
from calipers.inputs.evidence import Evidence, observe
from calipers.inputs.given import Given
from calipers.inputs.labels import Coded, Label
from calipers.inputs.options import Options
from calipers.inputs.resolve import confirm, resolve
from calipers.inputs.spec import Spec
from calipers.summaries import budget
from calipers.summaries.partition import Partition
from calipers.summaries.slicing import MOST_SLICES, too_many

#: How many values wait before the first summary is made, and before each later one.
FIRST_WAIT, LATER_WAIT = 24_000_000, 6_000_000
#: What a waiting batch costs beyond its values, in values.
_BATCH_OVERHEAD = 512


class Reinterpreted(InputError):
    """Later rows change the meaning of rows that are already summarised."""


@dataclass(frozen=True, eq=False)
class Summarised:
    """All the rows, ready for a report."""

    specs: Mapping[str, Spec]
    evidence: Evidence
    partition: Partition
    left_out: Mapping[str, int]
    #: The rows themselves, if they never had to be let go. A second pass then needs no second reading.
    batches: Sequence[Batch] | None


@dataclass(eq=False)
class Accumulator:
    options: Options
    #: Keep every score, however many there are.
    exact: bool = False
    #: The evidence of all the rows, where an earlier pass has gathered it.
    survey: Evidence | None = None
    evidence: Evidence | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    waiting: list[Batch] = field(default_factory=list)
    waiting_values: int = 0
    parts: list[Partition] = field(default_factory=list)
    #: What `parts` were summarised under.
    specs: Mapping[str, Spec] = field(default_factory=dict)

    def add(self, given: Given, own: bool = False) -> None:
        """Take a batch, or raise and stay as before. `own` copies arrays that the caller may go on to change."""
        batch = check(given, self.options.missing == "drop", own)
        if len(batch):
            for name, column in batch.by.items():
                if isinstance(column.data, Coded) and len(column.data.values) > MOST_SLICES + 1:
                    raise too_many(name, len(column.data.values))
            seen = observe(batch, self.options)
            evidence = seen if self.evidence is None else self.evidence.merge(seen)
            if self.survey is None and evidence != self.evidence and not self.exact:
                self._check_meaning(evidence, [batch])
            size = self.waiting_values + batch.size + _BATCH_OVERHEAD
            if size >= (LATER_WAIT if self.parts else FIRST_WAIT) and not self.exact:
                grown = replace(self, evidence=evidence, waiting=[*self.waiting, batch]).flushed()
                self.parts, self.specs, self.waiting, size = grown.parts, grown.specs, [], 0
            else:
                self.waiting.append(batch)
            self.evidence, self.waiting_values = evidence, size
        if batch.left_out:
            self.left_out.update(batch.left_out)

    def merge(self, other: "Accumulator") -> "Accumulator":
        """A new accumulator with the rows of both."""
        for option in fields(Options):
            mine, theirs = getattr(self.options, option.name), getattr(other.options, option.name)
            if mine != theirs:
                raise InputError(
                    f"Cannot merge evaluations with different settings: `{option.name}=` is {quoted(mine)} in one "
                    f"and {quoted(theirs)} in the other."
                )
        merged = replace(
            self,
            evidence=self.evidence.merge(other.evidence)
            if self.evidence and other.evidence
            else self.evidence or other.evidence,
            left_out=self.left_out + other.left_out,
            waiting=self.waiting + other.waiting,
            waiting_values=self.waiting_values + other.waiting_values,
        )
        if self.parts or other.parts:
            merged.specs = merged._resolve()
            merged.parts = _compacted([*self._parts_under(merged.specs), *other._parts_under(merged.specs)])
        elif merged.evidence and merged.survey is None:
            merged._check_meaning(merged.evidence, ())
        return merged.flushed() if merged.waiting_values >= FIRST_WAIT else merged

    def flushed(self, into_one: bool = False) -> "Accumulator":
        """The same rows with none left waiting."""
        if self.evidence is None:
            return self
        specs = self._resolve()
        parts = self._parts_under(specs)
        if self.waiting:
            parts = [*parts, Partition.build(self.waiting, specs, parts[0] if parts else None, final=False)]
        parts = [Partition.merge(parts)] if into_one or not self.parts else _compacted(parts)
        return replace(self, waiting=[], waiting_values=0, parts=parts, specs=specs)

    def finish(self) -> Summarised:
        if self.evidence is None:
            reasons = ", ".join(f"{number:,} {reason}" for reason, number in self.left_out.items() if number)
            raise InputError(f"There are no rows to evaluate{f' (left out: {reasons})' if reasons else ''}.")
        specs = self._resolve()
        confirm(self.evidence, specs, self.options)
        if self.parts:
            partition = self.flushed(into_one=True).parts[0].finished()
        else:
            partition = Partition.build(self.waiting, specs, None, final=True)
            partition = partition if self.exact or _small(partition) else Partition.merge([partition])
        return Summarised(specs, self.evidence, partition, +self.left_out, None if self.parts else self.waiting)

    def _resolve(self, evidence: Evidence | None = None, batches: Sequence[Batch] | None = None) -> dict[str, Spec]:
        evidence = self.survey or evidence or self.evidence
        assert evidence is not None
        searched = self.waiting if batches is None else batches
        return resolve(evidence, self.options, lambda label: _locate(label, searched))

    def _check_meaning(self, evidence: Evidence, batches: Sequence[Batch]) -> None:
        """Raise now, while the batch can still be refused, what a report would raise whatever rows follow."""
        try:
            specs = self._resolve(evidence, batches)
        except Undecided:
            if self.parts:
                raise
        else:
            if self.parts:
                self._recodings(specs)

    def _recodings(self, specs: Mapping[str, Spec]) -> dict[str, list[int]]:
        """For each model whose classes are numbered otherwise under `specs`, the new number of each."""
        assert self.evidence is not None
        recodings = {}
        for name, new in specs.items():
            old = self.specs[name]
            if old == new:
                continue
            sides = (self.evidence.truth, *self.evidence.models[name].values())
            seen = {label for side in sides for label in side.labels or ()} & set(old.classes)
            renamed = replace(old, classes=new.classes, positive=new.positive)
            if old.single_label and new.single_label and old.kind is None and replace(renamed, task=new.task) == new:
                recodings[name] = [new.code(label) if label in seen else 0 for label in old.classes]
            elif (
                renamed != new or len(old.classes) != len(new.classes) or any(old.code(x) != new.code(x) for x in seen)
            ):
                raise Reinterpreted(
                    f"Earlier rows were summarised as {_described(old)}, but with later ones this is "
                    f"{_described(new)}.\nSay which it is from the start, with `task=`, `classes=` or `positive=`."
                )
        return recodings

    def _parts_under(self, specs: Mapping[str, Spec]) -> list[Partition]:
        if not self.parts or not (recodings := self._recodings(specs)):
            return self.parts
        codes = {name: np.array(numbers) for name, numbers in recodings.items()}
        return [part.recoded(codes, len(specs[next(iter(codes))].classes)) for part in self.parts]


def _small(partition: Partition) -> bool:
    return sum(summary.entries for summary in partition.summaries()) <= budget.EXACT_SCORES


def _compacted(parts: list[Partition]) -> list[Partition]:
    """Merge once the newer parts outweigh the oldest, which keeps the total time linear in the rows."""
    first, *others = (sum(summary.entries for summary in part.summaries()) for part in parts)
    return [Partition.merge(parts)] if others and sum(others) >= first else parts


def _described(spec: Spec) -> str:
    return spec.task if spec.task == "regression" else f"{spec.task} with the classes {listed(spec.classes, 4)}"


def _locate(label: Label, batches: Sequence[Batch]) -> str:
    for batch in batches:
        for side in (batch.truth, *(model["pred"] for model in batch.models.values() if "pred" in model)):
            if side.width == 1 and not isinstance(side.data, Lists) and label in side.labels.values:
                rows = side.labels.codes == list(side.labels.values).index(label)
                return f" ({side.title} has it on {where(rows, 'row', batch.place).replace(', on ', ': ')})"
    return ""
