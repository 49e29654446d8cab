"""CSV and its kin."""

import csv
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from calipers.errors import counted, quoted
from calipers.inputs.arrow import is_text, matches, spellings, whole
from calipers.inputs.files.coding import coded_short
from calipers.inputs.files.endings import find_totals, is_cut_short
from calipers.inputs.files.header import NO_HEADER, ROWS_SEARCHED, Recognises, best_header, find_header, numbered_names
from calipers.inputs.files.numerals import is_numeral
from calipers.inputs.files.options import FileOptions
from calipers.inputs.files.rows import (
    LONE_QUOTE,
    FileRows,
    row_end,
    split_rows,
    with_doubled_quotes,
    without_empty_rows,
    without_spaces_before_quotes,
)
from calipers.inputs.files.storage import TAIL_BYTES, FileBlock, NoRows, StoredFile, filled_lines, line_end
from calipers.inputs.files.table import ABOVE_HEADER, CODED, EMPTY, SKIPPED, Chunk, FileTable, Use, in_threads

SEPARATORS = ",;\t|"


class DelimitedTable(FileTable):
    takes = ("header", "skip", "separator", "encoding")

    def __init__(self, file: StoredFile, recognises: Recognises) -> None:
        self._file, options = file, file.options
        start, lines = _first_lines(file)
        if any(b"\0" in line for line in lines[:1]):
            raise file.wrong_encoding()
        self._separator = _separator(lines[:ROWS_SEARCHED], recognises, options)
        if not (rows := _rows(lines[:ROWS_SEARCHED], self._separator)):
            raise NoRows(f"{file.name} is empty: it has no header and no rows.")
        if all(len(cells) == 1 for *_, cells in rows):  # Only its coming again shows that a first word is a label.
            rows += [row for row in _rows(lines[ROWS_SEARCHED:], self._separator) if row[2] == rows[0][2]]
        position = find_header([cells for *_, cells in rows], recognises, options, file.name)
        above, end, self.names = rows[position or 0]
        if position is None:
            end, self.names, self.notes = above, numbered_names(len(self.names), options), (NO_HEADER,)
        self._lines_above = {SKIPPED: options.skip or 0, EMPTY if position is None else ABOVE_HEADER: above}
        self._body = start + sum(map(len, lines[:end]))
        self.hints_at_commas = self._separator == ";"
        columns = zip(*(cells for *_, cells in rows[(position or 0) + 1 :]), strict=False)
        #: The columns that begin with cells which `coded_short` codes faster than Arrow's reader does.
        self._short = {at for at, cells in enumerate(columns) if all(0 < len(cell) <= 2 for cell in cells)}

    def chunks(self, uses: Mapping[int, Use]) -> Iterator[Chunk[int]]:
        # Each column of a block has a fixed cost, so wide tables get larger blocks.
        scale = min(1 + len(self.names) // 16, 4)
        blocks = self._file.blocks(self._body, partial(row_end, separator=self._separator), scale=scale)
        return in_threads(partial(self._chunk, uses), blocks)

    def _chunk(self, uses: Mapping[int, Use], block: FileBlock) -> Chunk[int]:
        block = replace(block, data=with_doubled_quotes(block.data, self._separator))
        left_out = Counter(self._lines_above if block.offset == self._body else ())
        if block.is_last:
            self._refuse_bad_ending(block, uses)
        try:
            columns = self._split(block.data, uses)
        except pa.ArrowInvalid:
            columns = None
        if columns is None or all(map(_has_empty_cell, sorted(columns.values(), key=is_text))):
            rows = split_rows(block.data, self._separator)
            self._refuse_ragged(block, rows)
            left_out[EMPTY] += int(rows.empty.sum())
            if columns is None or rows.empty.any():
                with self._file.reading():
                    columns = self._split(without_empty_rows(block.data, rows), uses)
        if b'"' in block.data and len(next(iter(columns.values()))) < block.line_count:
            self._refuse_swallowed_rows(block)
        if self._separator == " " and LONE_QUOTE.encode() in block.data:
            columns = {at: _with_lone_quotes(column) if is_text(column) else column for at, column in columns.items()}
        return Chunk(columns, partial(self._place, block.offset, len(block.data)), block.fraction_read, left_out)

    def _split(self, data: bytearray, uses: Mapping[int, Use]) -> dict[int, pa.Array]:
        if not data:
            return dict.fromkeys(uses, pa.nulls(0, pa.string()))
        data = without_spaces_before_quotes(data, self._separator)
        coded = pa.dictionary(pa.int32(), pa.string())
        short = {at for at, use in uses.items() if use in CODED and at in self._short}

        def read(number_type: pa.DataType) -> dict[int, pa.Array]:
            types = {Use.NUMBER: number_type, Use.ID: pa.string(), **dict.fromkeys(CODED, coded)}
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(len(self.names)))), use_threads=False, block_size=len(data) + 1
                ),
                pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    include_columns=list(map(str, uses)),
                    column_types={str(at): pa.string() if at in short else types[use] for at, use in uses.items()},
                    null_values=["", "NA"],
                    check_utf8=False,
                ),
            )
            columns = zip(uses, map(whole, table.columns), strict=True)
            return {at: coded_short(column) if at in short else column for at, column in columns}

        if not self.hints_at_commas and self._file.options.decimal != ",":
            with suppress(pa.ArrowInvalid):
                return read(pa.float64())
        return read(pa.string())

    def _place(self, offset: int, length: int, index: int) -> str:
        def starts(data: bytearray) -> object:
            rows = split_rows(with_doubled_quotes(data, self._separator), self._separator)
            return rows.starts[~rows.empty]

        return self._file.row_at(offset, length, starts, index)

    def _refuse_ragged(self, block: FileBlock, rows: FileRows) -> None:
        for row in np.flatnonzero((rows.widths != len(self.names)) & ~rows.empty)[:1]:
            if len(rows.widths) > 1 and (rows.widths[~rows.empty] == len(self.names) + 1).all():
                fix = "So has every row: name the extra column, such as R's row names, or quote decimal commas."
            elif rows.widths[row] > len(self.names):
                fix = "Put quotes around cells that hold the separator, such as text or a decimal comma."
            elif block.is_last and rows.empty[row + 1 :].all():
                fix = "The file may be cut off. Complete the row or delete it."
            else:
                fix = "Complete the row or delete it."
            first = "first row" if self.notes else "header"
            problem = f"has {counted(int(rows.widths[row]), 'cell')}, but the {first} has {len(self.names)}. {fix}"
            raise self._file.fault_at(block.offset + int(rows.starts[row]), problem)

    def _refuse_bad_ending(self, block: FileBlock, uses: Mapping[int, Use]) -> None:
        tail = block.data[-TAIL_BYTES:]
        rows = [
            (start, cells)
            for start, line in filled_lines(tail, block.offset + len(block.data) - len(tail))[-ROWS_SEARCHED:]
            for _, _, cells in _rows([line], self._separator)
            if len(cells) == len(self.names)
        ]
        if totals := find_totals([cells for _, cells in rows]):
            raise self._file.fault_at(rows[totals[0]][0], totals[1])
        last_use = uses.get(len(self.names) - 1)
        open_ended = last_use and len(rows) > 1 and block.data[-1:] not in b'\r\n"'
        if open_ended and is_cut_short([cells for _, cells in rows], last_use is Use.LABEL):
            problem = f"ends in {quoted(rows[-1][1][-1])}, so the file may be cut off. Complete the row or delete it; "
            raise self._file.fault_at(rows[-1][0], problem + "if it is whole, add a line break after it.")

    def _refuse_swallowed_rows(self, block: FileBlock) -> None:
        """Two stray quotes make one cell of the rows between them. Each line of that cell then looks like a row."""
        starts = split_rows(block.data, self._separator).starts
        breaks = np.flatnonzero(np.frombuffer(block.data, np.uint8) == ord("\n"))
        edges = np.append(starts, len(block.data))
        for row in np.flatnonzero(breaks.searchsorted(edges[1:] - 1) > breaks.searchsorted(starts)):
            text = block.data[edges[row] : edges[row + 1]].decode(errors="replace")
            lines = [line.split(self._separator) for line in text.splitlines()]
            if all(len(cells) == len(self.names) for cells in lines) and (
                self._separator in "\t " or any(all(map(is_numeral, column)) for column in zip(*lines, strict=True))
            ):
                problem = f"opens a quote that swallows the {counted(len(lines) - 1, 'row')} after it. "
                raise self._file.fault_at(
                    block.offset + int(edges[row]), problem + "Remove it, or save with text quoted."
                )


def _with_lone_quotes(column: pa.Array) -> pa.Array:
    texts = pc.replace_substring(spellings(column), LONE_QUOTE, '"')
    return pa.DictionaryArray.from_arrays(column.indices, texts) if pa.types.is_dictionary(column.type) else texts


def _first_lines(file: StoredFile) -> tuple[int, list[bytearray]]:
    """Where the text starts, after any lines to skip, and the lines from there that a small block holds."""
    start, skip = file.text_start(), file.options.skip or 0
    lines: list[bytearray] = []
    for block in file.blocks(start, line_end, 4 * TAIL_BYTES):
        lines = block.data.splitlines(keepends=True)
        start, lines, skip = start + sum(map(len, lines[:skip])), lines[skip:], max(skip - len(lines), 0)
        if lines:
            break
    return start, lines


def _separator(lines: list[bytearray], recognises: Recognises, options: FileOptions) -> str:
    """The one that gives the best header or, failing a header, rows of one length."""

    def fit(separator: str) -> tuple[Any, ...]:
        if not (rows := [cells for *_, cells in _rows(lines, separator)]):
            return ()
        if options.header is False:
            is_even = len(set(map(len, rows))) == 1 < len(rows[0])
            return is_even, len(rows[0]) > 1, separator != "," or not is_even
        best, position = best_header(rows, recognises, options)
        return best, -position, len(rows[position])

    return options.separator or max(SEPARATORS[options.decimal == "," and options.header is False :], key=fit)


def _rows(lines: list[bytearray], separator: str) -> list[tuple[int, int, list[str]]]:
    """For each row that is not empty: its first line, the line after it, and its cells."""
    text = with_doubled_quotes(bytearray().join(lines), separator)
    decoded = (line.decode(errors="replace") for line in text.splitlines(keepends=True))
    reader = csv.reader(decoded, delimiter=separator, skipinitialspace=separator != " ")
    rows, start = [], 0
    with suppress(csv.Error):  # A cell too long for this module is no column name.
        for cells in reader:
            rows.append((start, reader.line_num, [cell.strip() for cell in cells]))
            start = reader.line_num
    return [row for row in rows if any(row[2])]


def _has_empty_cell(column: pa.Array) -> bool:
    if not is_text(column):
        return bool(column.null_count)
    return bool(matches(spellings(column).view(pa.binary()), r"\s*").any())
