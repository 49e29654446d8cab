"""Naming the few rows that a finding is about: by position, and never by id."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from calipers.advice.context import FindingContext
from calipers.blocks import Array
from calipers.errors import series
from calipers.summaries.residuals import residuals
from calipers.summaries.row_block import RowBlock

#: How many rows a message names, and how many its evidence holds.
_NAMED, _KEPT = 5, 10


def largest_errors(context: FindingContext, target: int, rows: int) -> tuple[str, dict[str, Any]]:
    """A sentence that names a regression's outliers, and evidence with the table of its largest errors."""
    found = context.find_rows(partial(_squared_error, target), _KEPT) if context.find_rows else []
    sentence, evidence = _named(context, found, rows)
    if found and context.report.targets:
        evidence["target"] = list(context.report.targets)[target]
        found = [row | {side: row[side][target] for side in ("truth", "prediction")} for row in found]
    return sentence, evidence | ({"worst": found} if found else {})


def rows_where(context: FindingContext, flags: Callable[[RowBlock], Array], rows: int) -> tuple[str, dict[str, Any]]:
    """A sentence that names the first of some rows, and its evidence."""
    found = context.find_rows(lambda block: flags(block).astype(np.float64), _KEPT) if context.find_rows else []
    return _named(context, found, rows)


def _squared_error(target: int, block: RowBlock) -> Array:
    assert block.pred is not None
    return residuals(block.truth[:, target], block.pred[:, target]) ** 2


def _named(context: FindingContext, found: list[dict[str, Any]], rows: int) -> tuple[str, dict[str, Any]]:
    positions = list(dict.fromkeys(row["row"] for row in found[:rows]))
    can_ask = context.rereadable and context.report.worst_rows is None
    if not positions:
        return " `worst=` lists them." * can_ask, {}
    more = len(positions) > _NAMED or min(rows, len(found)) == _KEPT < rows
    listed = f"row{'s' * (len(positions) > 1)} {series(map(str, positions[:_NAMED]))}"
    return f" See {listed}, counting from 0{'; `worst=` lists more' * (more and can_ask)}.", {"positions": positions}
