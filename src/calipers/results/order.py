"""The order of classes, slices, models and metrics. JSON promises none for keys, and formatters sort them."""

import math
import re
from collections.abc import Iterator
from itertools import cycle
from typing import Any

from calipers.formulas import METRICS
from calipers.summaries.slicing.slices import MISSING

Plain = dict[str, Any]
_RECORD = {"value", "low", "high", "method", "reason"}


def with_order(plain: Plain) -> Plain:
    """Adds "order": each set of keys once; or, if it comes in several orders, once for each object that has it."""
    seen: dict[frozenset[str], list[list[str]]] = {}
    for each in _objects(plain):
        seen.setdefault(frozenset(each), []).append(list(each))
    orders = (own[:1] if own.count(own[0]) == len(own) else own for own in seen.values())
    return plain | {"order": [keys for own in orders for keys in own]}


def restore_order(plain: Plain) -> None:
    """Puts the keys of a report or comparison back in order, in place."""
    was_sorted = list(plain) == sorted(plain)
    for report in plain.get("models", {}).values():
        restore_order(report)
    if "order" in plain:
        orders: dict[frozenset[str], list[list[str]]] = {}
        for keys in plain["order"]:
            orders.setdefault(frozenset(keys), []).append(keys)
        turns = {keys: cycle(own) for keys, own in orders.items()}
        for each in _objects(plain):
            if turn := turns.get(frozenset(each)):
                _arrange(each, next(turn))
    elif was_sorted:
        _infer_order(plain)


def _objects(result: Plain) -> Iterator[Plain]:
    """Those whose keys are data, in an order that sorting the keys does not change. A model's report has its own."""

    def within(value: Any) -> Iterator[Plain]:
        if isinstance(value, dict):
            if value.keys() >= _RECORD and not isinstance(value["reason"], dict):
                return  # an estimate or a difference, which is most of a result
            if len(value) > 1:
                yield value
            for key in sorted(value):
                yield from within(value[key])
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            for item in value:
                yield from within(item)

    for key in sorted(result.keys() - {"findings"}):  # whose evidence is only looked up by name
        yield from [result[key]] if key == "models" else within(result[key])


def _arrange(plain: Plain, keys: list[str]) -> None:
    for key in keys:
        plain[key] = plain.pop(key)


def _infer_order(plain: Plain) -> None:
    """For a file from before "order" was stored, by the rules that made it."""
    usual = {name: at for at, name in enumerate(METRICS)}
    models = [plain["reference"], *(entry["model"] for entry in plain["leaderboard"])] if "models" in plain else []
    for each in _objects(plain):
        if each.keys() <= usual.keys():
            _arrange(each, sorted(each, key=usual.__getitem__))
        elif each.keys() <= set(models):
            _arrange(each, sorted(each, key=models.index))
    for parts in (*plain["slices"].values(), plain.get("classes", {}), plain.get("targets", {})):
        _arrange(parts, sorted(parts, key=_by_number))
    if "models" in plain:
        return
    classes = plain["classes"]
    if plain["confusion"] and classes.keys() == set(labels := list(map(str, plain["confusion"]["labels"]))):
        _arrange(classes, labels)
    elif str(plain["positive"]) in classes and len(classes) == 2:
        _arrange(classes, [str(plain["positive"])])
    elif (parts := classes or plain["targets"]) and list(parts) != list(map(str, range(len(parts)))):
        # These tables know a class or target by its position alone, and would show it under another's name.
        kept = {name: table for name, table in plain["curves"].items() if not table.keys() & {"class", "target"}}
        if len(kept) < len(plain["curves"]):
            plain["curves"] = kept
            plain["notes"].append("Sorting this file's keys lost which label each curve is for, so those are left out.")


def _by_number(label: str) -> tuple[bool, float, str]:
    """Numbers and their ranges ascending, then text, then the missing slice."""
    number = re.fullmatch(r"[\[(]?(-?\d+(?:,\d{3})*\.?\d*(?:e[+-]?\d+)?)((, | to | and | or ).*)?", label)
    return label == MISSING, float(number[1].replace(",", "")) if number else math.inf, label
