"""The command's flags. Each has the name of the Python argument that it stands for."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"


class PlotFormat(StrEnum):
    png = "png"
    svg = "svg"
    pdf = "pdf"


def _flag(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


_COLUMNS, _TASK, _FILES, _OUTPUT = (
    "Columns (those with usual names need no flag)",
    "Evaluation",
    "Reading files",
    "Output",
)

Files = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="FILE...",
        help="CSV, TSV, Parquet, Arrow, JSON or xlsx files, folders of them, or - for standard input.",
        show_default=False,
    ),
]
Truth = Annotated[str | None, _flag(_COLUMNS, "COLS", "The true labels or values; a,b,c for one-hot or multilabel.")]
Pred = Annotated[list[str] | None, _flag(_COLUMNS, "COLS", "Predicted labels or values.")]
Proba = Annotated[
    list[str] | None, _flag(_COLUMNS, "COLS", "Probabilities: one column, a,b,c or a pattern such as 'prob_*'.")
]
Logits = Annotated[list[str] | None, _flag(_COLUMNS, "COLS", "Logits.")]
Score = Annotated[list[str] | None, _flag(_COLUMNS, "COLS", "Any numbers where higher means more likely.")]
Confidence = Annotated[list[str] | None, _flag(_COLUMNS, "COL", "The probability of the predicted label.")]
By = Annotated[list[str] | None, _flag(_COLUMNS, "COL", "Also report each slice of this column. May repeat.")]
Weight = Annotated[str | None, _flag(_COLUMNS, "COL", "Sampling weights.")]
Count = Annotated[str | None, _flag(_COLUMNS, "COL", "How many identical rows each row stands for.")]
Cluster = Annotated[str | None, _flag(_COLUMNS, "COL", "Rows that share this value are not independent.")]

Positive = Annotated[str | None, _flag(_TASK, "LABEL", "The positive class, unless it is 1, true or yes.")]
Classes = Annotated[str | None, _flag(_TASK, "A,B,C", "Every class, in the order of the score columns.")]
Task = Annotated[str | None, _flag(_TASK, "TASK", "binary, multiclass, multilabel or regression.", "--task")]
Threshold = Annotated[
    str | None, _flag(_TASK, "RULE", "A number, f1, youden, cost, 'recall>=0.9' or 'precision>=0.8'.")
]
CostFn = Annotated[float | None, _flag(_TASK, "COST", "The cost of a miss. Picks the cheapest threshold.")]
CostFp = Annotated[float | None, _flag(_TASK, "COST", "The cost of a false alarm; 1 if only --cost-fn is given.")]
Beta = Annotated[float | None, _flag(_TASK, "NUMBER", "Add the F-beta score.")]
Level = Annotated[float | None, _flag(_TASK, "NUMBER", "The confidence level; 0.95 by default.")]
Missing = Annotated[
    str | None, _flag(_TASK, "error|drop", "Refuse rows with missing values (the default), or drop them.")
]
Primary = Annotated[str | None, _flag(_TASK, "METRIC", "The metric to judge by.")]
Require = Annotated[
    list[str] | None, _flag(_TASK, "RULE", "A gate such as 'recall>=0.9', met by the whole interval. May repeat.")
]
Margin = Annotated[
    list[str] | None, _flag(_TASK, "METRIC=GAP", "A gate: challengers are worse by at most this. May repeat.")
]

Encoding = Annotated[str | None, _flag(_FILES, "NAME", "Of text files, such as cp1252; UTF-8 by default.")]
Decimal = Annotated[str | None, _flag(_FILES, "MARK", "The decimal mark, where no number shows which it is.")]
Sheet = Annotated[str | None, _flag(_FILES, "NAME", "The workbook's sheet.")]
Id = Annotated[str | None, _flag(_FILES, "COL", "Match the rows of different files on this column.")]
TruthFile = Annotated[str | None, _flag(_FILES, "FILE", "The file with the truth, where the others have none.")]

Shape = Annotated[Format, _flag(_OUTPUT, None, "What goes to standard output; text by default.", "--format")]
Outputs = Annotated[
    list[Path] | None, _flag(_OUTPUT, "FILE", "Also save as .html, .json, .md or .txt. May repeat.", "--output", "-o")
]
SummaryOutput = Annotated[
    Path, _flag(_OUTPUT, "FILE", "Where to save the summary, such as shard.calipers.", "--output", "-o")
]
Everything = Annotated[bool, _flag(_OUTPUT, None, "Show every metric, class and slice.", "--all")]
Thresholds = Annotated[bool, _flag(_OUTPUT, None, "Show a table of thresholds.", "--thresholds")]
Plots = Annotated[Path | None, _flag(_OUTPUT, "DIR", "Write each figure into this folder.")]
PlotShape = Annotated[PlotFormat, _flag(_OUTPUT, None, "The figures' format; png by default.", "--plot-format")]
