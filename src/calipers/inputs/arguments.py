"""How an argument is declared, and the types that users may pass. It imports no NumPy, so `--help` is quick.

An argument is one line of a TypedDict: `name: Annotated[type, Argument(...)]`. Editors and type checkers read that
line. So do the entry points, for their signatures and docstrings, and the command, for its flags.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypeVar, get_args


class SupportsArray(Protocol):
    """A NumPy array, a tensor, or a pandas, Polars or Arrow column or table."""

    def __array__(self) -> Any: ...


class Frame(Protocol):
    """A pandas, Polars, Dask or Spark frame."""

    @property
    def columns(self) -> Any: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


class ArrowDataset(Protocol):
    def to_batches(self) -> Iterable[Any]: ...


Location: TypeAlias = str | PathLike[str]
#: A list, NumPy array, tensor, sparse matrix, series or frame; or several of them, in a list or by name.
ArrayLike: TypeAlias = SupportsArray | Iterable[object]
#: The values themselves or, beside `data`, the names of their columns.
ColumnLike: TypeAlias = ArrayLike | int | Location
DataLike: TypeAlias = (
    Frame
    | ArrowStream
    | ArrowDataset
    | SupportsArray
    | Mapping[str, ArrayLike]
    | Iterable[Mapping[str, object]]
    | Location
    | Iterable[Location]
)
LabelLike: TypeAlias = str | int | float | bool
#: A name such as "pinball(0.9)", a decorated formula, or a plain function of the truth and the predictions.
MetricLike: TypeAlias = str | Callable[..., object]


@dataclass(frozen=True)
class Argument:
    help: str  #: for docstrings
    metavar: str = ""  #: stands for the flag's value; without one, `cli/flags.py` has flags of its own for this
    brief: str = ""  #: the flag's help, where that is not `help`
    _: KW_ONLY
    flag: str = ""  #: its name, where that is not the argument's
    switch: bool = False  #: whether the flag stands alone, for True
    repeats: bool = False  #: whether the flag may repeat
    from_text: Callable[[str], object] = str  #: reads the flag's value; lists from a repeated flag are joined
    default: object = None
    annotation: object = None  #: what may be passed; `declared` fills it in


Declared = TypeVar("Declared", bound=Argument)


def declared(arguments: type, kind: type[Declared]) -> dict[str, Declared]:
    """The declarations in a TypedDict, by name."""
    hints = {name: get_args(hint) for name, hint in arguments.__annotations__.items()}
    assert all(isinstance(argument, kind) for _, argument in hints.values())
    return {name: replace(argument, annotation=annotation) for name, (annotation, argument) in hints.items()}


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]
