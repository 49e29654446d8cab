"""Parquet and Arrow files, whose columns carry their types."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from calipers.inputs.arrow import is_numeric
from calipers.inputs.files.storage import StoredFile
from calipers.inputs.files.table import CODED, Chunk, FileTable, Use, batch_rows, numbered
from calipers.inputs.nested import nested_fields

ARROW_FILE = b"ARROW1"


class _TypedTable(FileTable):
    def __init__(self, file: StoredFile, schema: pa.Schema) -> None:
        self._file = file
        self._schema = schema
        nested = nested_fields([pa.struct(schema)], _children, file.options.dotted)
        self._paths = [*((position,) for position in range(len(schema))), *nested.values()]
        self.names = [*(name.strip() for name in schema.names), *nested]

    def may_hold_text(self, position: int) -> bool:
        return not is_numeric(reduce(lambda kind, at: kind.field(at).type, self._paths[position], self._schema))

    def chunks(self, uses: Mapping[int, Use]) -> Iterator[Chunk[int]]:
        paths = {position: self._paths[position] for position in uses}
        for chunk in self._stored_chunks({path[0]: uses[position] for position, path in paths.items()}):
            columns = {at: reduce(pc.struct_field, path[1:], chunk.columns[path[0]]) for at, path in paths.items()}
            yield replace(chunk, columns=columns)

    @abstractmethod
    def _stored_chunks(self, uses: Mapping[int, Use]) -> Iterator[Chunk[int]]:
        """Of top-level columns."""


def _children(kind: pa.DataType) -> list[tuple[int, str, pa.DataType]]:
    return [(at, field.name, field.type) for at, field in enumerate(kind)] if pa.types.is_struct(kind) else []


class ParquetTable(_TypedTable):
    def __init__(self, file: StoredFile) -> None:
        from pyarrow.parquet import ParquetFile

        with file.reading(), file.open() as raw:
            reader = ParquetFile(raw)
            super().__init__(file, reader.schema_arrow)
            self._varied = _spelt_out(reader.metadata)

    def _stored_chunks(self, uses: Mapping[int, Use]) -> Iterator[Chunk[int]]:
        from pyarrow.parquet import ParquetFile

        stored = self._schema.names
        wanted = list(dict.fromkeys(stored[position] for position in uses))
        positions = [position for name in wanted for position in self._schema.get_all_field_indices(name)]
        coded = [
            stored[position]
            for position, use in uses.items()
            if use in CODED and not pa.types.is_nested(self._schema.field(position).type)
        ]
        coded = [name for name in coded if name not in self._varied]
        with self._file.reading(), self._file.open() as raw:
            # Without these two buffer settings, memory grows with the size of a row group.
            reader = ParquetFile(
                raw, read_dictionary=coded, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True
            )
            start, rows = 0, reader.metadata.num_rows
            for batch in reader.iter_batches(batch_rows(_cells_per_row(reader.metadata, wanted)), columns=wanted):
                # A name that the file has twice is told apart by its order.
                found = (index for name in wanted for index in batch.schema.get_all_field_indices(name))
                columns = dict(zip(positions, map(batch.column, found), strict=True))
                yield Chunk(columns, numbered("row", start, self._file.name), (start + len(batch)) / rows)
                start += len(batch)


class ArrowTable(_TypedTable):
    """Feather, and Arrow's file and stream formats."""

    def __init__(self, file: StoredFile) -> None:
        self._open = pa.ipc.open_file if file.first_bytes().startswith(ARROW_FILE) else pa.ipc.open_stream
        with file.reading(), file.open() as raw:
            super().__init__(file, self._open(raw).schema)

    def _stored_chunks(self, uses: Mapping[int, Use]) -> Iterator[Chunk[int]]:
        positions = sorted(uses)
        with self._file.reading(), self._file.open() as raw:
            reader = self._open(raw, options=pa.ipc.IpcReadOptions(included_fields=positions))
            count = getattr(reader, "num_record_batches", None)  # A stream does not know.
            start = 0
            for number, batch in enumerate(reader if count is None else map(reader.get_batch, range(count)), 1):
                batch.validate(full=True)
                columns = dict(zip(positions, batch.columns, strict=True))
                fraction_read = number / count if count else raw.tell() / raw.size()
                yield Chunk(columns, numbered("row", start, self._file.name), fraction_read)
                start += len(batch)


def _spelt_out(metadata: "pa.parquet.FileMetaData") -> set[str]:
    """The columns that are too large to be stored as codes. Read as codes, each batch would bring all values so far."""
    if not metadata.num_row_groups:
        return set()
    leaves = map(metadata.row_group(0).column, range(metadata.num_columns))
    return {leaf.path_in_schema for leaf in leaves if leaf.total_uncompressed_size > 4 * leaf.num_values}


def _cells_per_row(metadata: "pa.parquet.FileMetaData", names: list[str]) -> int:
    """A list of logits counts as many cells."""
    if not metadata.num_row_groups:
        return len(names)
    group, wanted = metadata.row_group(0), set(names)
    leaves = map(group.column, range(group.num_columns))
    cells = sum(leaf.num_values for leaf in leaves if leaf.path_in_schema.partition(".")[0] in wanted)
    return max(len(names), int(cells // max(group.num_rows, 1)))
