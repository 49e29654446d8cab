"""Whether a saved result is as it was written: by its checksum, or else by what every result must satisfy."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from calipers.results.classes import ClassTable, ConfusionMatrix
from calipers.results.comparison import ComparisonData
from calipers.results.estimates import Difference, Estimate, Part
from calipers.results.report import ReportData


def shortest_number(text: str) -> float | int:
    return int(value) if (value := float(text)).is_integer() else value


def checksums(plain: Mapping[str, Any]) -> dict[str, str]:
    """CRC-32 of each entry, in a form that no formatter changes: sorted keys, and 1.0 written as 1."""
    # JavaScript writes a large float in digits that are not its exact value.
    same = json.loads(json.dumps(plain), parse_float=shortest_number, parse_int=shortest_number)
    return {key: f"{zlib.crc32(json.dumps(value, sort_keys=True).encode()):08x}" for key, value in same.items()}


def require_unchanged(plain: Mapping[str, Any]) -> None:
    """Entries that a user added beside ours have no checksum, and do no harm."""
    stated = plain["checksums"]
    found = checksums({key: plain[key] for key in stated if key in plain})
    for key in stated:
        _require(found.get(key) == stated[key], f'"{key}" is not as it was saved')


def require_sound(value: Any, where: str = "the result") -> None:
    """Raises ValueError for a field of the wrong type, or for parts that do not fit together."""
    if is_dataclass(value):
        for entry in fields(value):
            own = getattr(value, entry.name)
            _require(_is_a(own, entry.type), f'"{entry.name}" in {where} holds the wrong kind of value')
            if not isinstance(own, float | str | None):
                require_sound(own, f'"{entry.name}"')
    elif isinstance(value, ClassTable):
        _require(all(_is_a(label, str | float) for label in value.labels), "a class has no label")
        require_sound([value.counts, value.metrics], where)
    elif isinstance(value, Mapping | list):
        items = list(value.values() if isinstance(value, Mapping) else value)
        shapes = {item.shape for item in items if isinstance(item, np.ndarray)}
        _require(len(shapes) < 2 and all(len(shape) == 1 for shape in shapes), f"{where} has uneven columns")
        for item in items:
            require_sound(item, where)
    _require(_fits_together(value), f"the parts of {where} do not fit together")


def _fits_together(value: Any) -> bool:
    match value:
        case Estimate() | Difference():
            return not value.low > value.high
        case Part():
            return _is_a(value.rows, float) and _is_a(value.label, str | float)
        case ConfusionMatrix():
            cells = np.array([value.truth, value.pred, value.counts])
            return bool((cells >= 0).all() and (cells[:2] < len(value.labels)).all())
        case ReportData():
            return value.rows >= 0 and 0 < value.level < 1 and bool(value.metrics)
        case ComparisonData():
            named = {value.reference, *value.differences}
            return named == value.models.keys() and named >= {entry.model for entry in value.leaderboard}
    return True


def _is_a(value: Any, kind: Any) -> bool:
    """As far as JSON's own types go. Any number may stand for a float, since a formatter may drop its fraction."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in (Union, UnionType):
        return any(_is_a(value, each) for each in arguments)
    if origin is Literal:
        return value in arguments
    if origin in (int, float):
        return isinstance(value, int | float | np.number)
    if origin in (list, tuple, Sequence):
        return isinstance(value, list | tuple) and all(_is_a(item, arguments[0]) for item in value)
    if origin in (dict, Mapping):
        return isinstance(value, Mapping) and all(_is_a(item, arguments[1]) for item in value.values())
    return origin is Any or not isinstance(origin, type) or isinstance(value, origin)


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
