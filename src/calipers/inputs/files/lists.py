"""Lists that are written in one cell: "[0.1, 0.9]", NumPy's "[0.1 0.9]", "['a', 'b']"."""

import ast
import json
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from calipers.inputs.arrow import Mask, matches, nulled, present, text_array, to_arrow, to_numpy
from calipers.inputs.files.numerals import MISSING

_ITEMS = r"""(?:[-+.\deE\s]*|.*[,'"].*)"""
#: A lone bare word, as in "[CLS]", is a label.
LIST = rf"\[{_ITEMS}\]|\((?:|.*,.*)\)|\{{\s*'[^:]*\}}|\[(?:true|false|\s)*\]|set\(\)"
LIST_OF_NUMBERS = r"[\[(](?:[-+.,\s]|\d(?:\.?e)?|true|false)*[\])]"

_LABEL = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,;|\s][^,;|]*""")


def split_numbers(texts: pa.Array) -> pa.Array:
    """Lists of the numerals in each text, still as text."""
    inside = pc.utf8_trim(nulled(texts, matches(texts, MISSING)), "[](), \t\r\n")
    for word, digit in (("true", "1"), ("True", "1"), ("false", "0"), ("False", "0"), (",", " ")):
        inside = pc.replace_substring(inside, word, digit)
    is_empty = to_numpy(pc.binary_length(inside)) == 0
    lists = pc.ascii_split_whitespace(nulled(inside, is_empty))
    return _lists(to_numpy(pc.list_value_length(lists)), lists.flatten(), inside)


def split_labels(texts: pa.Array) -> pa.Array:
    """Lists of labels, with or without brackets and quotes."""
    texts = nulled(texts, matches(texts, MISSING))
    lists = [_labels(text or "") for text in texts.to_pylist()]
    items = text_array([label for labels in lists for label in labels])
    return _lists(np.array([len(labels) for labels in lists], np.int32), items, texts)


def with_items(lists: pa.Array, items: pa.Array) -> pa.Array:
    return _lists(to_numpy(pc.list_value_length(lists)), items, lists)


def with_empty_lists(lists: pa.Array, empty: Mask) -> pa.Array:
    """The flagged nulls as lists of nothing."""
    return _lists(to_numpy(pc.list_value_length(lists)), lists.flatten(), to_arrow(empty, ~(present(lists) | empty)))


def _lists(lengths: np.ndarray[tuple[int], np.dtype[np.int32]], items: pa.Array, cells: pa.Array) -> pa.Array:
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
    return pa.ListArray.from_arrays(to_arrow(offsets), items, mask=to_arrow(~present(cells)))


def _labels(text: str) -> list[str]:
    text = "" if text == "set()" else text
    inside = text[1:-1] if text[:1] + text[-1:] in ("[]", "()", "{}") else text
    return [_unquoted(label.strip()) for label in _LABEL.findall(inside)]


def _unquoted(label: str) -> str:
    if len(label) < 2 or label[0] not in "'\"" or label[-1] != label[0]:
        return label
    if "\\" in label:
        with suppress(ValueError, SyntaxError):
            return str(json.loads(label) if label[0] == '"' else ast.literal_eval(label))
    return label[1:-1]
