"""Batches in, summaries out: the one operation behind arrays, files, streams and clusters of machines.

Checked batches wait until there are enough of them to summarise efficiently. That also lets the task be decided
from many rows, not from the first few.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import accumulate

import numpy as np

from calipers.errors import InputError, counted, quoted
from calipers.execution import small_batches
from calipers.execution.heap import trim_heap
from calipers.execution.late_classes import provisional_specs, recoded, recodings
from calipers.execution.partition import Partition
from calipers.formulas import with_metrics
from calipers.formulas.selection import require_summarisable
from calipers.inputs.arrays import Lists
from calipers.inputs.batch import Batch
from calipers.inputs.checking import MOST_ROWS, check
from calipers.inputs.classes import Undecided
from calipers.inputs.confirm import confirm
from calipers.inputs.ignored import IGNORED_CELLS, MISSING_CELLS
from calipers.inputs.labels import Coded, Label
from calipers.inputs.named import MASSES, NAMED_COLUMNS
from calipers.inputs.options import Options
from calipers.inputs.places import where
from calipers.inputs.profile import InputProfile, follow_column_order, observe
from calipers.inputs.proxies import WITH_PROXY
from calipers.inputs.raw import Names, RawBatch
from calipers.inputs.resolve import resolve
from calipers.inputs.spec import Spec
from calipers.inputs.tokens import Tokens
from calipers.summaries.padding import confirm_truths
from calipers.summaries.ranking import budget
from calipers.summaries.slicing.limits import mixed_kinds, with_texts
from calipers.summaries.votes import confirm_columns

#: How many values wait before the first summary is made, and before each later one.
FIRST_WAIT, LATER_WAIT = 24_000_000, 12_000_000
#: Summaries of more entries than this take hundreds of megabytes, so less waits beside them.
_LARGE = 8_000_000
#: How large newer summaries may grow beside the oldest. Less saves memory, and costs more merges.
_UNMERGED_SHARE = 0.15
#: What a waiting batch costs beyond its values, in values.
_BATCH_OVERHEAD = 512
_MIXED_SHAPES = (
    "Some batches hold sequences or images, and others plain rows. Give every batch the same axes, and for tokens "
    'pass `task="multiclass"` or `task="binary"`.'
)


@dataclass(frozen=True, eq=False)
class Summarised:
    """All the rows, ready for a report."""

    specs: Mapping[str, Spec]
    profile: InputProfile
    partition: Partition
    left_out: Mapping[str, int]
    #: The rows themselves, if they never had to be let go. A second pass then needs no second reading.
    batches: Sequence[Batch] | None
    proxied: bool = False  #: whether these are the labelled rows among others that have only a proxy label


@dataclass(eq=False)
class Accumulator:
    options: Options
    #: Keep every score, however many there are.
    exact: bool = False
    #: The profile of all the rows, where an earlier pass has gathered it.
    survey: InputProfile | None = None
    profile: InputProfile | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    waiting: list[Batch] = field(default_factory=list)
    waiting_values: int = 0
    small_in_a_row: int = 0  #: at the end of `waiting`
    parts: list[Partition] = field(default_factory=list)
    #: What `parts` were summarised under.
    specs: Mapping[str, Spec] = field(default_factory=dict)
    #: The text in each `by` column so far, so that the batch which makes too many slices is the one refused.
    texts: Mapping[str, frozenset[Label]] = field(default_factory=dict)
    #: The columns that were named for every table of a stream, by role.
    columns: Mapping[str, Names] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  #: how a stream's tables were read
    tokens: Tokens | None = None  #: how the last batch of tokens or pixels was flattened
    waiting_rows: float = 0.0  #: what the counts in `waiting` add up to
    offered: int = 0  #: the rows of the batches that came with `own`, left out or not

    def add(self, raw: RawBatch, own: bool = False) -> None:
        """Take a batch, or raise and stay as before.

        `own` is for a batch that comes by itself. Its arrays, which the caller may go on to change, are copied, and
        its rows are numbered after the earlier ones.
        """
        batch = check(raw, self.options, own, self.tokens if own else None)
        batch.start += self.offered
        if len(batch):
            rows, texts = self.waiting_rows, self.texts
            if batch.columns:
                rows, texts = self._within_limits(batch)
            if self.profile is not None and (batch.tokens is None) != (self.tokens is None):
                raise InputError(_MIXED_SHAPES)
            if self.profile is not None and self.survey is None:
                follow_column_order(batch, self.profile)
            own_profile = observe(batch, self.options)
            profile = own_profile if self.profile is None else self.profile.merge(own_profile)
            if self.survey is None and profile != self.profile and not self.exact:
                self._check_meaning(profile, [batch])
            size = self.waiting_values + (cost := _cost(batch))
            if size >= self._wait() and not self.exact:
                grown = replace(self, profile=profile, waiting=[*self.waiting, batch])._summarised()
                self.parts, self.specs, self.waiting, self.small_in_a_row, size = grown.parts, grown.specs, [], 0, 0
                rows = 0.0
            else:
                self._keep(batch, cost < small_batches.SMALL)
            self.profile, self.waiting_values, self.texts = profile, size, texts
            self.tokens, self.waiting_rows = batch.tokens, rows
        if own:
            self.offered += batch.source_rows
        if batch.left_out:
            self.left_out.update(batch.left_out)
        if not self.waiting:
            self.complete()

    def complete(self) -> None:
        """Carry out a merge that was begun. The rows stay the same, even if it is interrupted."""
        _complete(self.parts)

    def _wait(self) -> int:
        if not self.parts:
            return FIRST_WAIT
        self.complete()
        return LATER_WAIT // 3 if self.parts[0].entries > _LARGE else LATER_WAIT

    def _within_limits(self, batch: Batch) -> tuple[float, Mapping[str, frozenset[Label]]]:
        """`waiting_rows` and `texts` with this batch, unless it makes too many rows or slices."""
        rows = self.waiting_rows
        if (count := batch.count) is not None:
            rows += float(count.sum(dtype=np.float64))
            _require_countable(rows, self.parts)
        coded = {name: column.data.values for name, column in batch.by.items() if isinstance(column.data, Coded)}
        return rows, self._texts_with(coded) if coded else self.texts

    def _keep(self, batch: Batch, small: bool) -> None:
        self.waiting.append(batch)
        self.small_in_a_row = self.small_in_a_row + 1 if small else 0
        if (last := self.small_in_a_row) >= small_batches.JOINED:
            self.waiting[-last:], self.small_in_a_row = small_batches.fewer(self.waiting[-last:]), 0

    def merge(self, other: "Accumulator") -> "Accumulator":
        """A new accumulator with the rows of both. Let go of them before it is used, and their memory is reused."""
        # `values=` states the task with the first rows, so a side without rows may not know it yet.
        if self.profile is None and self.options.task is None and not other.options.needs_truth:
            return replace(self, options=replace(self.options, task=other.options.task)).merge(other)
        if other.profile is None and other.options.task is None and not self.options.needs_truth:
            return self.merge(replace(other, options=replace(other.options, task=self.options.task)))
        if {self.options.lower_is_better, other.options.lower_is_better} == {None, False}:  # higher is the default
            first, second = (
                replace(each, options=replace(each.options, lower_is_better=False)) for each in (self, other)
            )
            return first.merge(second)
        for option in fields(Options):
            if option.name != "metrics":  # one whose terms a side lacks comes out undefined
                _require_same(option.name, getattr(self.options, option.name), getattr(other.options, option.name))
        mine, theirs = self.profile, other.profile
        if mine and theirs and (self.tokens is None) != (other.tokens is None):
            raise InputError(_MIXED_SHAPES)
        _require_countable(self.waiting_rows + other.waiting_rows, [*self.parts, *other.parts])
        self.complete()
        other.complete()
        merged = replace(
            self,
            options=with_metrics(self.options, other.options.metrics) if other.options.metrics else self.options,
            tokens=self.tokens or other.tokens,
            waiting_rows=self.waiting_rows + other.waiting_rows,
            columns=self._columns_with(other),
            profile=mine.merge(theirs) if mine and theirs else mine or theirs,
            left_out=self.left_out + other.left_out,
            waiting=self.waiting + [replace(batch, start=batch.start + self.offered) for batch in other.waiting],
            offered=self.offered + other.offered,
            waiting_values=self.waiting_values + other.waiting_values,
            small_in_a_row=0,
            texts=self._texts_with(other.texts),
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
        )
        if self.parts or other.parts:
            merged.specs = merged._provisional_specs()
            merged.parts = _compacted([*self._parts_under(merged.specs), *other._parts_under(merged.specs)])
        elif merged.profile and merged.survey is None:
            merged._check_meaning(merged.profile, merged.waiting)
        return merged._summarised() if merged.waiting_values >= FIRST_WAIT else merged

    def flushed(self, into_one: bool = False) -> "Accumulator":
        """The same rows with none left waiting."""
        if self.parts:  # in place, since a copy would hold every ranking twice
            vars(self).update(vars(self._summarised(into_one)))
        flushed = self if self.parts else self._summarised(into_one)
        flushed.complete()
        return flushed

    def _summarised(self, into_one: bool = False) -> "Accumulator":
        """As `flushed`, but always a new one, whose merge is only begun."""
        require_summarisable(self.options, "these are summarised as they are read, being too many or to be saved")
        if self.profile is None:
            return self
        self.complete()
        specs = self._provisional_specs()
        parts = self._parts_under(specs)
        if self.waiting:
            parts = [*parts, Partition.build(self.waiting, specs, parts[0] if parts else None, final=False)]
        parts = [Partition.begin_merge(parts)] if into_one or not self.parts else _compacted(parts)
        return replace(self, waiting=[], waiting_values=0, waiting_rows=0.0, small_in_a_row=0, parts=parts, specs=specs)

    def resolved(self) -> dict[str, Spec]:
        """What each model's rows mean, once they are all here."""
        if self.profile is None and self.left_out[WITH_PROXY]:
            raise InputError("No row has a true label, and `proxy=` needs some. Label a random sample of 50 or more.")
        if self.profile is None:
            reasons = ", ".join(f"{number:,} {reason}" for reason, number in self.left_out.items() if number)
            raise InputError(f"There are no rows to evaluate{f' (left out: {reasons})' if reasons else ''}.")
        specs = resolve(self.survey or self.profile, self.options, partial(_locate, self.waiting))
        confirm(self.profile, specs, self.options)
        return specs

    def finish(self) -> Summarised:
        specs = self.resolved()
        assert self.profile is not None
        if self.parts:
            partition = self.flushed(into_one=True).parts[0].finished()
        else:
            partition = Partition.build(self.waiting, specs, None, final=True)
            if not self.exact and partition.entries > budget.EXACT_SCORES:
                parts = [Partition.begin_merge([partition])]
                del partition
                _complete(parts)
                partition = parts[0]
        confirm_columns(self.profile, specs, partition.whole)
        confirm_truths(self.profile, next(iter(partition.whole.values())), self.options)
        left_out = dict(sorted((+self.left_out).items()))
        proxied = bool(left_out.pop(WITH_PROXY, 0))
        cells = {reason: left_out.pop(reason) for reason in (IGNORED_CELLS, MISSING_CELLS) if reason in left_out}
        if notes := _shape_notes(self.tokens, cells):
            specs = {name: replace(spec, notes=(*notes, *spec.notes)) for name, spec in specs.items()}
        batches = None if self.parts else _numbered(self.waiting)
        return Summarised(specs, self.profile, partition, left_out, batches, proxied)

    def _provisional_specs(self) -> dict[str, Spec]:
        profile = self.survey or self.profile
        assert profile is not None
        return provisional_specs(profile, self.options, partial(_locate, self.waiting))

    def _check_meaning(self, profile: InputProfile, batches: Sequence[Batch]) -> None:
        """Raise now, while the batch can still be refused, what a report would raise whatever rows follow."""
        try:
            specs = provisional_specs(profile, self.options, partial(_locate, batches))
        except Undecided:
            if self.parts:
                raise
        else:
            if self.parts and self.profile:
                recodings(self.specs, specs, self.profile)

    def _parts_under(self, specs: Mapping[str, Spec]) -> list[Partition]:
        if not (self.parts and self.profile and (codes := recodings(self.specs, specs, self.profile))):
            return self.parts
        changes = {name: partial(recoded, codes=codes[name], classes=len(specs[name].classes)) for name in codes}
        return [part.changed(changes) for part in self.parts]

    def _texts_with(self, more: Mapping[str, Collection[Label]]) -> dict[str, frozenset[Label]]:
        for name in more:
            roundings = [part.by[name].roundings for part in self.parts if name in part.by]
            if any(len(each) == 1 and each[0].dropped_bits for each in roundings):
                raise mixed_kinds(name)
        grown = {name: with_texts(name, self.texts.get(name, frozenset()), texts) for name, texts in more.items()}
        return {**self.texts, **grown}

    def _columns_with(self, other: "Accumulator") -> dict[str, Names]:
        """A side that named no column may have been given arrays, so only what it lacks is a difference."""
        for role in NAMED_COLUMNS:
            mine, theirs = self.columns.get(role), other.columns.get(role)
            unnamed = (other if mine else self).profile
            if (mine and theirs) or (role == "weight" and unnamed and not unnamed.weighted):
                _require_same(role, mine, theirs)
        return {**self.columns, **other.columns}


def _numbered(batches: Sequence[Batch]) -> Sequence[Batch]:
    """With the sequences or images of all the batches numbered in one run."""
    firsts = accumulate((batch.tokens.examples if batch.tokens else 0 for batch in batches), initial=0)
    return [batch.with_examples_from(first) for batch, first in zip(batches, firsts, strict=False)]


def _shape_notes(tokens: Tokens | None, cells: Mapping[str, int]) -> list[str]:
    notes = []
    if tokens is not None:
        clusters = ", and each sequence, image or batch along the first axis as a cluster" * tokens.clustered
        notes.append(f"Read each token or pixel as a row{clusters}.")
    if cells:
        reasons = ", ".join(f"{number:,} {reason.split()[0]}" for reason, number in cells.items())
        notes.append(f"Left out {counted(sum(cells.values()), 'cell')} of the truth ({reasons}).")
    return notes


def _require_countable(waiting_rows: float, parts: Sequence[Partition]) -> None:
    total = waiting_rows + sum(next(iter(part.whole.values())).rows for part in parts)
    if total > MOST_ROWS:
        raise InputError(
            f"The counts add up to {total:.3g} rows, and the limit is {MOST_ROWS:g}. Correct them, or pass them as "
            "`weight=` if they are not numbers of rows."
        )


def _require_same(setting: str, mine: object, theirs: object) -> None:
    if mine != theirs:
        raise InputError(
            f"Cannot merge evaluations with different settings: `{setting}=` is {quoted(mine)} in one and "
            f"{quoted(theirs)} in the other."
        )


def _cost(batch: Batch) -> int:
    """The memory that a batch takes to hold and to summarise, in values. Weights and counts slow the sort too."""
    width = sum([column.width for column in batch.columns.values()]) + len(MASSES.intersection(batch.columns))
    return batch.size + len(batch) * width + _BATCH_OVERHEAD


def _compacted(parts: list[Partition]) -> list[Partition]:
    """Merge once the newer parts are a share of the oldest, which keeps the total time linear in the rows."""
    first, *others = (part.entries for part in parts)
    return [Partition.begin_merge(parts)] if others and sum(others) >= first * _UNMERGED_SHARE else parts


def _complete(parts: list[Partition]) -> None:
    while parts and parts[0].steps_left:
        if large := parts[0].entries > _LARGE:
            trim_heap()  # of what the batches took
        parts[0] = parts[0].advanced()
        if large:
            trim_heap()  # and of what the parts took


def _locate(batches: Sequence[Batch], label: Label) -> str:
    for batch in batches:
        for side in (batch.truth, *(model["pred"] for model in batch.models.values() if "pred" in model)):
            if side.width == 1 and not isinstance(side.data, Lists) and label in side.labels.values:
                rows = side.labels.codes == list(side.labels.values).index(label)
                return f" ({side.title} has it on {where(rows, 'row', batch.place).replace(', on ', ': ')})"
    return ""
