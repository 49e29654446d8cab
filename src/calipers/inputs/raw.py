"""What a source of rows is asked for, and what it hands over before any check."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from calipers.inputs.named import ColumnKey
from calipers.inputs.tasks import StatesTask

#: One name, "a,b,c", a pattern such as "prob_*", or a sequence of names.
Names = str | Sequence[str]


@dataclass(frozen=True)
class Request(StatesTask):
    """The columns that the user named. Truth and predictions that are left out are found by their usual names."""

    truth: Names | None = None
    #: Model name -> prediction role -> columns. A lone model is named "".
    models: Mapping[str, Mapping[str, Names]] = field(default_factory=lambda: {"": {}})
    #: The role of each named column -> its name, or a sequence of names if the role takes several.
    columns: Mapping[str, Names] = field(default_factory=dict)
    #: The user's `task` and `classes`, which settle whether a cell such as "1.10" or "NA" is a label.
    task: str | None = None
    classes: Sequence[object] | None = None
    ignore: Sequence[object] | None = None


@dataclass(slots=True)
class InputColumn:
    """The values of one argument."""

    #: Any array-like, or a mapping from column name to array-like where several columns share the role.
    values: Any
    #: How messages name it: `proba`, or `column "p"`.
    title: str
    #: A lone column's own name, which may be a class's.
    name: str | None = None
    #: Whether the column was taken for its usual name, and not named by the user.
    guessed: bool = False


#: The truth of a task that has none.
NO_TRUTH = InputColumn(None, "no truth")


def row_number(index: int) -> str:
    return f"row {index} (counting from 0)"


@dataclass(slots=True)
class RawBatch:
    """One batch of rows, by role."""

    truth: InputColumn  #: or `NO_TRUTH`
    models: Mapping[str, Mapping[str, InputColumn]]
    columns: Mapping[ColumnKey, InputColumn] = field(default_factory=dict)  #: the named columns, as they are declared
    #: Names a row of this batch for a message, such as "line 4 of preds.csv". Called only on errors.
    place: Callable[[int], str] = row_number
    #: Rows that the source left out of this batch, by reason, such as {"empty": 2}.
    left_out: Mapping[str, int] = field(default_factory=dict)
    start: int = 0  #: how many rows the source gave before this batch, in its partition if it has several
    partition: int | None = None  #: of a Dask or Spark frame

    @property
    def has_truth(self) -> bool:
        return self.truth.values is not None

    def every_column(self) -> list[InputColumn]:
        predictions = [column for model in self.models.values() for column in model.values()]
        return [*[self.truth] * self.has_truth, *predictions, *self.columns.values()]


class Source(Protocol):
    """Rows that arrive in batches."""

    @property
    def notes(self) -> Sequence[str]:
        """Sentences for the report about how the input was read, such as which columns were taken."""

    @property
    def files(self) -> Sequence[str]:
        """The files that are read, if any."""

    @property
    def repeatable(self) -> bool:
        """Whether `batches` may be called again."""

    def batches(self) -> Iterator[RawBatch]: ...
