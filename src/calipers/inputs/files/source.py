"""Files as a source of batches."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress

from calipers.errors import InputError, quoted
from calipers.inputs.files.agreement import as_key
from calipers.inputs.files.alignment import Alignment
from calipers.inputs.files.cells import TextCells
from calipers.inputs.files.endings import RunningTotals
from calipers.inputs.files.joins import by_id, by_position
from calipers.inputs.files.options import FileOptions
from calipers.inputs.files.plan import Part, Plan
from calipers.inputs.files.readings import Reading, ReadingTally, group_reading, label_readings, measured, names_classes
from calipers.inputs.files.shards import Shards
from calipers.inputs.files.table import CODED, GROUPS, Chunk, Use
from calipers.inputs.files.units import UnitsRow
from calipers.inputs.named import NAMED_COLUMNS
from calipers.inputs.raw import RawBatch, Request
from calipers.inputs.roles import Header

#: Columns up to this size are kept from the survey, which saves reading them again.
KEPT_BYTES = 256 << 20

Progress = Callable[[float], None]


class FileSource:
    """Surveys the columns whose text could be numbers or labels, and then hands over rows."""

    repeatable = True

    def __init__(self, plan: Plan, request: Request, options: FileOptions, progress: Progress | None) -> None:
        self.notes = [*plan.roles.notes, *(note for part in plan.columns for note in part.notes)]
        self.files = list(dict.fromkeys(name for part in plan.columns for name in part.files))
        self._plan, self._request = plan, request
        self._progress = progress or (lambda fraction: None)
        self._tables = [part for part in plan.columns if isinstance(part, Shards)]
        for table in self._tables:
            table.require(plan.columns[table].values())
        for name in ("header", "skip", "separator", "sheet", "encoding"):
            if getattr(options, name) != getattr(FileOptions, name) and not any(name in t.takes for t in self._tables):
                shown = f"header={options.header}" if name == "header" else f"{name}="
                raise InputError(f"`{shown}` does not apply to the format of {self.files[0]}. Leave it out.")
        if options.decimal and not any(
            t.may_hold_text(name) for t in self._tables for name in plan.columns[t].values()
        ):
            self.notes.append("The decimal mark had no effect, since these columns are stored as numbers.")

        for name, values in options.conditions.items():
            Header([own for table in self._tables for own in table.names], self.files[0]).one(name)
            self.notes.append(f"Read only the rows where {quoted(name)} is {' or '.join(map(quoted, values))}.")

        roles = plan.roles
        self._truths = [*roles.truth, *plan.truth_copies]
        self._preds = [key for model in roles.models.values() for key in model.get("pred", ())]
        self._preds += dict.fromkeys(key for model in roles.models.values() for key in model.get("proxy", ()))
        scores = [k for m in roles.models.values() for role in m if role not in ("pred", "proxy") for k in m[role]]
        named = [(key, NAMED_COLUMNS[role]) for role, keys in roles.columns.items() for key in keys]
        named += [(key, NAMED_COLUMNS["by"]) for keys in roles.crossings for key in keys]
        # Where a column has two roles, the later one says how it is read.
        self._uses = {
            **{key: Use.ID for keys in plan.columns.values() for key in keys},
            **{key: Use.GROUP for key, column in named if column.holds == "groups"},
            **dict.fromkeys([*self._truths, *self._preds], Use.NUMBER if request.measures else Use.LABEL),
            **dict.fromkeys([*scores, *(key for key, column in named if column.numeric)], Use.NUMBER),
        }
        if len(plan.columns) == 1 and not options.conditions and "id" not in roles.columns:  # no cells are matched
            others = {key for key, column in named if column is not NAMED_COLUMNS["features"]}
            features = [key for key in roles.columns.get("features", ()) if self._uses[key] is Use.GROUP]
            self._uses |= {key: Use.FEATURE for key in features if key not in others}
        self._readings: dict[str, Reading] | None = None
        self._kept: dict[Part, deque[Chunk[str]]] = {}
        self._kept_bytes = 0

    def batches(self) -> Iterator[RawBatch]:
        plan, share, start = self._plan, 0.0, 0
        if self._readings is None:
            self._readings, share = self._survey()
        streams = [(part.where, self._values(part, self._readings)) for part in plan.columns]
        alignment = Alignment(plan)
        totals = RunningTotals([*plan.roles.truth, *self._preds])
        labels = [] if names_classes(self._request) else [*plan.roles.truth, *self._preds]
        units = UnitsRow(labels, self._request.ignore or ())
        ids = [plan.ids[part] for part in plan.columns if plan.ids]
        for chunk in by_id(streams, ids, plan.few_labels) if ids else by_position(streams):
            alignment.check(chunk)
            totals.add(chunk)
            units.add(chunk)
            yield plan.roles.batch(chunk.columns.__getitem__, chunk.place, chunk.left_out, start)
            start += len(chunk)
            self._progress(share + (1 - share) * chunk.fraction_read)
        alignment.finish()
        totals.refuse_a_total()
        units.refuse()

    def _survey(self) -> tuple[dict[str, Reading], float]:
        """How to read each column, and the share of the work that finding out has taken."""
        tallies = {key: ReadingTally() for key, use in self._uses.items() if use in CODED}
        unsettled = {table: keys for table in self._tables if (keys := self._unsettled(table, tallies))}
        done, size = 0, sum(table.size for table in unsettled)
        for table, keys in unsettled.items():
            for fraction_read in self._tally(table, {key: tallies[key] for key in keys}):
                self._progress((done + fraction_read * table.size) / size / 2)
            done += table.size

        readings = {key: Reading.NUMBERS for key, use in self._uses.items() if use is Use.NUMBER}
        for model in self._plan.roles.models.values():
            readings |= dict.fromkeys(model.get("values", ()), Reading.VALUES)
            readings |= dict.fromkeys(model.get("proxy", ()) if "values" in model else (), Reading.VALUES)
        truths, preds = ([key for key in keys if key in tallies] for keys in (self._truths, self._preds))
        labels = label_readings([tallies[key] for key in truths], [tallies[key] for key in preds], self._request)
        groups = {key: group_reading(tallies[key]) for key, use in self._uses.items() if use in GROUPS}
        return groups | dict(zip([*truths, *preds], labels, strict=True)) | readings, 0.5 if unsettled else 0.0

    def _unsettled(self, table: Shards, tallies: dict[str, ReadingTally]) -> list[str]:
        """The columns that need a survey. Those whose first rows are plainly measurements become numbers here."""
        names = self._plan.columns[table]
        keys = [key for key, name in names.items() if key in tallies and table.may_hold_text(name)]
        first = table.first_chunk({name: self._uses[key] for key, name in names.items()}) if keys else None
        if first is not None:
            labels = [key for key in keys if self._uses[key] is Use.LABEL]
            if names_classes(self._request):
                labels = [key for key in labels if self._request.two_classes and key in self._preds]
            for together in [labels, *([key] for key in keys if self._uses[key] in GROUPS)]:
                arrays = [first.columns[names[key]] for key in together]
                for key in compress(together, measured(arrays, table.notation)):
                    tallies[key].add(first.columns[names[key]], table.notation, None)
                    self._uses[key] = Use.NUMBER
        return [key for key in keys if self._uses[key] is not Use.NUMBER]

    def _tally(self, table: Shards, tallies: dict[str, ReadingTally]) -> Iterator[float]:
        """Counts the kinds of cell in some columns, and tells the fraction read as it goes."""
        may_fit = table.size < 4 * KEPT_BYTES
        kept: deque[Chunk[str]] = deque()
        for chunk in self._chunks(table, list(self._plan.columns[table] if may_fit else tallies)):
            for key, tally in tallies.items():
                classes = self._request.classes if self._uses[key] is Use.LABEL else None
                tally.add(chunk.columns[key], table.notation, classes)
            self._kept_bytes += sum(array.get_total_buffer_size() for array in chunk.columns.values())
            may_fit &= self._kept_bytes <= KEPT_BYTES
            if may_fit:
                kept.append(chunk)
            else:
                kept.clear()
            yield chunk.fraction_read
        if may_fit:
            self._kept[table] = kept

    def _chunks(self, table: Shards, keys: list[str]) -> Iterator[Chunk[str]]:
        names = self._plan.columns[table]
        for chunk in table.chunks({names[key]: self._uses[key] for key in keys}):
            yield replace(chunk, columns={key: chunk.columns[names[key]] for key in keys})

    def _values(self, part: Part, readings: dict[str, Reading]) -> Iterator[Chunk[str]]:
        names = self._plan.columns[part]
        if not isinstance(part, Shards):
            yield from part.chunks(list(names))
            return
        kept = self._kept.pop(part, None)
        for chunk in (kept.popleft() for _ in range(len(kept))) if kept else self._chunks(part, list(names)):
            columns = dict(chunk.columns)
            for key in filter(readings.__contains__, names):
                may_be_labels = self._request.task is None and key in (*self._truths, *self._preds)
                cells = TextCells(columns[key], names[key], chunk.place, part.notation, may_be_labels)
                columns[key] = cells.read(readings[key])
            if (id_key := self._plan.ids.get(part)) and id_key not in readings:
                columns[id_key] = as_key(columns[id_key])
            yield replace(chunk, columns=columns)
