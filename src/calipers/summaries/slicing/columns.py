"""A `by` column's values as codes, and its batches as one."""

from collections.abc import Sequence

import numpy as np

from calipers.inputs.crossing import holds_tuples
from calipers.inputs.fields import Field
from calipers.inputs.labels import Coded, code_numbers


def as_coded(column: Field) -> Coded:
    if isinstance(column.data, Coded):
        return column.data if holds_tuples(column.data.values) else column.labels
    numbers = column.numbers
    coded = code_numbers(numbers if column.absent is None else np.where(column.absent, numbers.dtype.type(0), numbers))
    values = np.asarray(coded.values).tolist()
    return Coded(coded.codes, [int(x) if isinstance(x, float) and x.is_integer() else x for x in values])


def joined(columns: Sequence[Field]) -> Field:
    """A column's batches as one. A batch in which every value is missing says nothing of the column's type."""
    if len(columns) == 1:
        return columns[0]
    absent = None
    if any(column.absent is not None for column in columns):
        absent = np.concatenate([np.zeros(len(c.data), bool) if c.absent is None else c.absent for c in columns])
    if all(isinstance(column.data, np.ndarray) for column in columns):
        types = {c.numbers.dtype for c in columns if c.absent is None or not c.absent.all()}
        dtype = np.result_type(bool, *(types or [columns[0].numbers.dtype]))
        return Field(np.concatenate([c.numbers for c in columns], dtype=dtype, casting="unsafe"), "", absent=absent)
    parts = [as_coded(column) for column in columns]
    codes = {value: code for code, value in enumerate({value: None for part in parts for value in part.values})}
    recoded = [part.recoded([codes[value] for value in part.values], len(codes)) for part in parts]
    return Field(Coded(np.concatenate(recoded), list(codes)), "", absent=absent)
