"""Excel workbooks."""

from collections.abc import Iterator, Mapping
from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calipers.errors import InputError, listed, quoted
from calipers.inputs.arrow import matches, nulled, present, to_arrow, to_numpy
from calipers.inputs.files.layout import ROWS_SEARCHED, Recognises, find_totals, header_fit
from calipers.inputs.files.storage import StoredFile
from calipers.inputs.files.table import ABOVE_HEADER, EMPTY, Chunk, Use


class SheetTable:
    hints_at_commas = False

    def __init__(self, file: StoredFile, recognises: Recognises) -> None:
        self._file = file
        try:
            with file.reading():
                self._book = fastexcel.read_excel(file.path.read_bytes())
            self._sheet, self._texts, self._header = self._choose(recognises)
        except fastexcel.FastExcelError:
            raise file.damaged("it is not a workbook that can be opened. If it is a zip archive, unpack it") from None
        self.names = _cells(self._texts.slice(self._header, 1))[0]
        self._where = file.name if len(self._book.sheet_names) == 1 else f"sheet {quoted(self._sheet)} of {file.name}"
        self._numbers = self._load(self._sheet, "float")

        filled = np.logical_or.reduce([matches(column, r".*\S.*") for column in self._texts.columns])
        self._rows = np.flatnonzero(filled[self._header + 1 :]) + self._header + 1
        last = self._rows[-ROWS_SEARCHED:]
        if totals := find_totals(_cells(self._texts.take(to_arrow(last)))):
            raise InputError(f"The data on {self._row(last[totals[0]])} {totals[1]}")

    def may_hold_text(self, position: int) -> bool:
        return True

    def chunks(self, uses: Mapping[int, Use]) -> Iterator[Chunk[int]]:
        columns = {position: self._column(position).take(to_arrow(self._rows)) for position in uses}
        left_out = {ABOVE_HEADER: self._header, EMPTY: len(self._texts) - self._header - 1 - len(self._rows)}
        yield Chunk(columns, lambda index: self._row(self._rows[index]), 1.0, left_out)

    def _row(self, position: int) -> str:
        return f"row {position + 1} of {self._where}"

    def _load(self, sheet: str, dtype: Any) -> pa.RecordBatch:
        return self._book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype, eager=True)

    def _column(self, position: int) -> pa.Array:
        """Cells as text. fastexcel rounds the numbers that it writes as text, so those get their digits back."""
        texts, numbers = self._texts.column(position), self._numbers.column(position)
        numeral = matches(texts, r"-?\d+(\.\d+)?") & present(numbers)
        rounded = numeral & (to_numpy(nulled(texts, ~numeral).cast(pa.float64())) != to_numpy(numbers))
        return pc.if_else(to_arrow(rounded), numbers.cast(pa.string()), texts)

    def _choose(self, recognises: Recognises) -> tuple[str, pa.RecordBatch, int]:
        """The sheet with the columns that are looked for, its cells, and the position of its header."""
        fits = []
        for sheet in self._named_sheets():
            texts = self._load(sheet, "string")
            rows = [header_fit(cells, recognises) for cells in _cells(texts.slice(0, ROWS_SEARCHED))]
            if rows:
                fits.append((min(max(rows)[0], 2), sheet, texts, rows.index(max(rows))))
        if not fits:
            raise InputError(f"{self._file.name} has no rows.")
        best = [fit for fit in fits if fit[0] == max(fit[0] for fit in fits)]
        if len(best) > 1:
            sheets = listed(fit[1] for fit in best)
            raise InputError(
                f"In {self._file.name}, the sheets {sheets} could each be meant. Choose one with `sheet=`."
            )
        return best[0][1:]

    def _named_sheets(self) -> list[str]:
        sheets, wanted = self._book.sheet_names, self._file.options.sheet
        if wanted is None:
            return sheets
        named = [sheet for sheet in sheets if sheet.strip().casefold() == str(wanted).strip().casefold()]
        numbered = [sheet for number, sheet in enumerate(sheets, 1) if str(number) == str(wanted)]
        if not named and not numbered:
            raise InputError(f"There is no sheet {quoted(wanted)} in {self._file.name}. It has {listed(sheets)}.")
        return named or numbered


def _cells(rows: pa.RecordBatch) -> list[list[str]]:
    columns = [column.to_pylist() for column in rows.columns]
    return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]
