"""Entry points whose keywords are declared once, and still show in `help()` and `inspect.signature`."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, get_args

from calipers.inputs.arguments import Argument, ColumnLike
from calipers.inputs.files.options import READING_OPTIONS, ReadingArguments
from calipers.inputs.foreign import unexpected
from calipers.inputs.named import NAMED_COLUMNS, PREDICTIONS, ColumnArguments, PredictionArguments
from calipers.inputs.options import OPTIONS, OptionArguments

Function = TypeVar("Function", bound=Callable[..., Any])
_DECLARED: dict[str, Argument] = {**READING_OPTIONS, **PREDICTIONS, **NAMED_COLUMNS, **OPTIONS}


class UpdateArguments(PredictionArguments, ColumnArguments, total=False):
    pass


class EvaluatorArguments(ColumnArguments, OptionArguments, total=False):
    pass


class EvaluateArguments(PredictionArguments, ColumnArguments, OptionArguments, ReadingArguments, total=False):
    pass


class CalibrateArguments(ReadingArguments, total=False):
    proba: ColumnLike | None
    logits: ColumnLike | None
    score: ColumnLike | None
    weight: ColumnLike | None
    count: ColumnLike | None
    cluster: ColumnLike | None
    id: ColumnLike | None
    positive: Any
    classes: Any
    task: Any
    prevalence: float | None
    level: float
    metrics: Any
    missing: Any
    ignore: Any
    class_axis: int | None


class _BriefParameter(inspect.Parameter):
    """Prints without its annotation. Python expands type aliases, so `help()` would open with pages of unions."""

    def __str__(self) -> str:
        return str(inspect.Parameter(self.name, self.kind, default=self.default))


def spelt_out(target: Function) -> Function:
    """List the keywords of `**arguments: Unpack[...]` in the signature, and in place of that line in the docstring.

    A keyword that the docstring describes by itself keeps that description.
    """
    function: Any = vars(target)["__init__"] if isinstance(target, type) else target
    signature = inspect.signature(function)
    *own, packed = signature.parameters.values()
    declared = {name: _DECLARED[name] for name in get_args(packed.annotation)[0].__annotations__}
    keywords = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=argument.default, annotation=argument.annotation
        )
        for name, argument in declared.items()
    ]
    function.__signature__ = signature.replace(
        parameters=[
            _BriefParameter(each.name, each.kind, default=each.default, annotation=each.annotation)
            for each in (*own, *keywords)
        ]
    )
    del function.__annotations__[packed.name]
    function.__annotations__ |= {keyword.name: keyword.annotation for keyword in keywords}
    if text := inspect.getdoc(target):
        lines = [
            textwrap.fill(f"{name}: {argument.help}", 116, initial_indent=" " * 4, subsequent_indent=" " * 8)
            for name, argument in declared.items()
            if f"\n    {name}: " not in text
        ]
        target.__doc__ = re.sub(r"(?m)^    \*\*arguments: .*(\n {8}.*)*", lambda _: "\n".join(lines), text)
    return target


def refuse_unknown(function: Callable[..., Any], arguments: Mapping[str, object]) -> None:
    """Raise what Python would, had the keywords of a function that is `spelt_out` been written in its definition."""
    known = function.__annotations__
    for name in arguments:
        if name not in known or name == "return":
            raise unexpected(function, name, known.keys() - {"return"})
