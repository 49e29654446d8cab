"""Every column that can be named: the predictions, and those that say something else about each row."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Annotated, Literal, TypeAlias, TypedDict, TypeVar

from calipers.inputs.arguments import Argument, ColumnLike, declared

Value = TypeVar("Value")
#: A named column's role, such as "weight"; with the column's own name where the role has several: ("by", "site").
ColumnKey: TypeAlias = str | tuple[str, str]


@dataclass(frozen=True)
class Prediction(Argument):
    """A column that each model has for itself."""

    metavar: str = "COLS"
    _: KW_ONLY
    repeats: bool = True


class PredictionArguments(TypedDict, total=False):
    """The predictions after `pred`, which may be passed by position and so stands in each signature."""

    proba: Annotated[
        ColumnLike | None,
        Prediction(
            "Probabilities: the positive class's, or a column for each class.",
            brief="probabilities: one column, a,b,c or a pattern such as 'prob_*'",
        ),
    ]
    logits: Annotated[ColumnLike | None, Prediction("Logits, shaped as `proba`.", brief="logits, shaped as proba")]
    score: Annotated[ColumnLike | None, Prediction("Any numbers where higher means more likely, shaped as `proba`.")]
    confidence: Annotated[ColumnLike | None, Prediction("The probability of each label in `pred`.", "COL")]
    values: Annotated[
        ColumnLike | None,
        Prediction(
            "A score for each example, in place of a truth and predictions: right or wrong, a rating, a loss.", "COL"
        ),
    ]
    proxy: Annotated[
        ColumnLike | None,
        Prediction(
            "A judge's label or score on every row, where the truth or `values` is missing on all but a random few. "
            "Estimates are corrected for the judge's bias. To compare `values`, give each model its own.",
            "COL",
            "a judge's label or score on every row, where only a random few have a true one",
        ),
    ]


@dataclass(frozen=True)
class NamedColumn(Argument):
    """A column that all the models share. One line of `ColumnArguments` takes it from any input to every `Batch`."""

    metavar: str = "COL"
    _: KW_ONLY
    #: "groups" are numbers, text or dates. "ids" are the same, but a file's text stays as it is written.
    #: "times" are dates or timestamps, as `times.read_times` gives them.
    #: "weights" and "counts" are numbers from 0 up; a row with 0 is left out, and a batch without them has 1.
    #: "amounts" are numbers from 0 up too, and leave no row out.
    holds: Literal["numbers", "groups", "ids", "times", "weights", "counts", "amounts"]
    #: Lets the role take several columns, and is the name of an array that has none.
    several: str = ""
    #: Whether a row stays without it, flagged in `Field.absent`. If not, `missing=` decides.
    may_be_missing: bool = False
    #: Whether summaries hold all that is needed of it. If not, it serves a pass over the rows.
    summarised: bool = False
    #: Whether only a few rows' ids or timestamps are read, and of the others at most the day.
    seldom_read: bool = False
    #: Why an `Evaluator` cannot take it, if so.
    not_in_streams: str = ""
    #: If there are any, it is read only beside one of these arguments.
    read_for: tuple[str, ...] = ()

    @cached_property
    def numeric(self) -> bool:
        return self.holds in ("numbers", "weights", "counts", "amounts")


_FOLDS_IN_STREAMS = (
    "Folds need further passes over the rows, and a stream or a saved summary cannot be read twice. Save the rows "
    "to files, and evaluate those with `fold=`."
)


class ColumnArguments(TypedDict, total=False):
    by: Annotated[
        ColumnLike | None,
        NamedColumn(
            'One or more columns, each of which slices the rows. A tuple in the list crosses columns, as does "a+b".',
            brief="also report each slice of this column, or of a+b; may repeat",
            holds="groups",
            several="group",
            may_be_missing=True,
            summarised=True,
        ),
    ]
    features: Annotated[
        ColumnLike | None,
        NamedColumn(
            'Columns in which to search for segments where the model fails: "auto" for the other columns of `data`, '
            "a list of names, or a frame or dict of arrays.",
            brief="search these columns for segments where the model fails: auto, a,b,c or a pattern",
            holds="groups",
            several="feature",
            seldom_read=True,
            may_be_missing=True,
            not_in_streams="The search for segments reads the rows again, which a stream or a saved summary does not "
            "allow. Save the rows to files, and evaluate those with `features=`.",
        ),
    ]
    weight: Annotated[
        ColumnLike | None,
        NamedColumn("Sampling weights. Scaling them changes no interval.", holds="weights", summarised=True),
    ]
    count: Annotated[
        ColumnLike | None, NamedColumn("How many identical rows each row stands for.", holds="counts", summarised=True)
    ]
    cluster: Annotated[
        ColumnLike | None,
        NamedColumn(
            "Rows that share a value here are not independent, such as one patient's.",
            holds="groups",
            not_in_streams="Clusters need a second pass over the rows, and a stream or a saved summary cannot be read "
            "twice. Save the rows to files, and evaluate those with `cluster=`.",
        ),
    ]
    time: Annotated[
        ColumnLike | None,
        NamedColumn(
            "Each row's date or time. Adds the metrics by period, and whether and when performance changed.",
            brief="dates or times: report by period, and date any change; file_date reads them from the files' names",
            holds="times",
            not_in_streams="Periods need a second pass over the rows, and an Evaluator keeps only summaries. Save the "
            "rows to files and evaluate those with `time=`, or pass each row's day as `by=`.",
        ),
    ]
    fold: Annotated[
        ColumnLike | None,
        NamedColumn(
            'For out-of-fold predictions, the fold in which each row was held out; "file" if each file is one. '
            "Metrics are then means over the folds, and intervals and tests are about the algorithm.",
            brief="the cross-validation fold in which each row was held out; 'file' if each file is one",
            holds="groups",
            not_in_streams=_FOLDS_IN_STREAMS,
        ),
    ]
    repeat: Annotated[
        ColumnLike | None,
        NamedColumn(
            "Which repeat of the cross-validation each row is from, where several are stacked.",
            holds="groups",
            not_in_streams=_FOLDS_IN_STREAMS,
        ),
    ]
    id: Annotated[
        ColumnLike | None,
        NamedColumn(
            "Each row's id. It matches the rows of different files or models, and is shown only if `worst=` asks for "
            "rows. With `model` or `values`, rows that repeat an id are samples of one example, and are clustered.",
            brief="matches the rows of different files or models, and names those that --worst lists",
            holds="ids",
            may_be_missing=True,
            seldom_read=True,
            read_for=("worst", "model", "values"),
        ),
    ]
    model: Annotated[
        ColumnLike | None,
        NamedColumn(
            "Each row's model, in a table that stacks several. `id` pairs their rows.",
            brief="each row's model, in a table that stacks several; --id pairs their rows",
            holds="ids",
            not_in_streams="An Evaluator holds one model. To compare stacked ones, pass their table to compare.",
        ),
    ]


PREDICTIONS = {"pred": Prediction("Predicted labels or values.")} | declared(PredictionArguments, Prediction)
SCORE_ROLES = ("proba", "logits", "score")
NAMED_COLUMNS = declared(ColumnArguments, NamedColumn)
#: These have no arguments of their own: they are the columns that `costs=` holds.
COST_COLUMNS = {
    f"cost_{kind}": NamedColumn("The cost of this error on each row.", "", holds="amounts") for kind in ("fn", "fp")
}
NAMED_COLUMNS |= COST_COLUMNS
MASSES = frozenset(role for role, column in NAMED_COLUMNS.items() if column.holds in ("weights", "counts"))


def role_of(key: ColumnKey) -> str:
    return key if isinstance(key, str) else key[0]


def declaration(key: ColumnKey) -> NamedColumn:
    return NAMED_COLUMNS[key if isinstance(key, str) else key[0]]


def several(columns: Mapping[ColumnKey, Value], role: str) -> dict[str, Value]:
    """The columns of a role that has several, by their own names."""
    return {key[1]: column for key, column in columns.items() if isinstance(key, tuple) and key[0] == role}
