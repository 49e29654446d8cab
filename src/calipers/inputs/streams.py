"""Arrow datasets and streams, as a source that holds one batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from calipers.errors import InputError
from calipers.inputs.measures import StreamedMeasures, example_columns, measure_columns
from calipers.inputs.memory import peek_labels, roles_in
from calipers.inputs.raw import RawBatch, Request, row_number
from calipers.inputs.roles import Header

if TYPE_CHECKING:
    import pyarrow as pa

#: Small batches are gathered up to one of these sizes, since each has a fixed cost.
BATCH_ROWS, BATCH_BYTES = 1 << 18, 32 << 20


def is_stream(data: Any) -> bool:
    """Frames and tables offer a stream too, but they are in memory, where every score can be kept."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if libraries & {"pandas", "polars"} or ("pyarrow" in libraries and hasattr(data, "num_rows")):
        return False
    return hasattr(data, "__arrow_c_stream__") or ("pyarrow" in libraries and hasattr(data, "to_batches"))


def open_stream(data: Any, request: Request) -> "ArrowSource":
    with _reading():
        return ArrowSource(data, request)


class ArrowSource:
    """A pyarrow Dataset or Scanner, which can be read again, or any other stream, which is read once."""

    def __init__(self, data: Any, request: Request) -> None:
        import pyarrow as pa

        self._is_dataset = hasattr(data, "scanner")
        self._is_query = type(data).__name__ == "DuckDBPyRelation"
        # A query is not run twice: it may sample, or its tables may change.
        self.repeatable = self._is_dataset or hasattr(data, "projected_schema")
        self.files: Sequence[str] = getattr(data, "files", ()) if self._is_dataset else ()
        if self._is_query:
            names = data.columns
        else:
            data = data if self.repeatable else pa.RecordBatchReader.from_stream(data)
            names = (data.projected_schema if hasattr(data, "projected_schema") else data.schema).names
        self._data, self._names = data, names
        self._begun: Iterator[pa.Table] | None = None
        self._rows: int | None = None
        self._roles = roles_in(names, request, self._peek)
        self.notes = self._roles.notes
        header = Header(names, "the data")
        ids = example_columns(header, request)
        measures = measure_columns(header, request) if ids else []
        self._checks = [StreamedMeasures(header, ids, name) for name in measures]
        self._checked = [*ids, *measures] if measures else []

    def batches(self) -> Iterator[RawBatch]:
        names = list(dict.fromkeys([*self._roles.needed, *self._checked]))
        tables, self._begun = self._begun or self._tables(names), None
        rows = 0
        for table in tables:
            for check in self._checks:
                check.add(table.column)
            yield self._roles.batch(table.column, partial(_place, rows), start=rows)
            rows += len(table)
        if self._rows not in (None, rows):
            raise InputError(
                f"The data changed while it was read: it had {self._rows:,} rows, and then {rows:,}. "
                "Save it to a file, and pass the file."
            )
        if not rows:
            raise InputError("The data has no rows." + " A stream can be read only once." * (not self.repeatable))
        self._rows, self._checks, self._checked = rows, [], []

    def _peek(self, name: str) -> list[str]:
        """The labels in the first rows. Where those cannot be read again, they are put back."""
        tables = self._tables([name]) if self._is_dataset else self._begun or self._tables(self._names)
        first = next(tables, None)
        if not self._is_dataset:
            self._begun = chain([] if first is None else [first], tables)
        return [] if first is None else peek_labels(first.column(name), name)

    def _tables(self, names: Sequence[str]) -> Iterator["pa.Table"]:
        with _reading():
            yield from _gathered(self._record_batches(list(names)))

    def _record_batches(self, names: list[str]) -> Iterable["pa.RecordBatch"]:
        import pyarrow as pa

        data = self._data
        if self._is_dataset:
            from pyarrow.dataset import ParquetFileFormat, ParquetFragmentScanOptions

            # With its default buffering, Parquet keeps all that it has read of a file.
            is_parquet = isinstance(getattr(data, "format", None), ParquetFileFormat)
            options = data.format.default_fragment_scan_options if is_parquet else None
            if is_parquet and getattr(options, "decryption_config", None) is None:
                options = ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 16)
            data = data.scanner(
                columns=names, batch_readahead=2, fragment_readahead=1, fragment_scan_options=options, use_threads=False
            )
        elif self._is_query and names != self._names:
            data = data.project(", ".join('"' + name.replace('"', '""') + '"' for name in names))
        if self._is_query:
            data = pa.RecordBatchReader.from_stream(data)
        batches = data.to_batches() if self.repeatable else data
        return (batch if batch.schema.names == names else batch.select(names) for batch in batches)


def _place(start: int, index: int) -> str:
    return row_number(start + index)


def _gathered(batches: Iterable["pa.RecordBatch"]) -> Iterator["pa.Table"]:
    import pyarrow as pa

    waiting, rows, size = [], 0, 0
    for batch in filter(len, batches):
        waiting.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows >= BATCH_ROWS or size >= BATCH_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.Table.from_batches(waiting)


@contextmanager
def _reading() -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (OSError, pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"`data=` cannot be read as a table: {error}") from error
