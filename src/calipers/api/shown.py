"""The outputs that every result has: text, tables, the page and files."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from calipers.atomic import PathLike, replacing
from calipers.errors import InputError, quoted
from calipers.render.document import Detail, Document, Result
from calipers.render.flat import flat
from calipers.render.markdown import to_markdown
from calipers.render.sections import document_of
from calipers.render.tables import table_of, worst_table
from calipers.render.terminal import to_terminal
from calipers.render.wording import Wording, as_argument_of
from calipers.results.plain import Columns, Stored
from calipers.results.soundness import checksums

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from matplotlib.axes import Axes


ENDINGS = (".html", ".json", ".md", ".txt", ".csv", ".pdf")


def ending_of(path: PathLike) -> str:
    ending = Path(path).suffix.lower()
    ending = {".htm": ".html", ".markdown": ".md"}.get(ending, ending)
    if ending not in ENDINGS:
        raise InputError(f"Cannot tell the format of {quoted(str(path))}. End its name in {', '.join(ENDINGS)}.")
    return ending


class Shown:
    """The outputs that reports and comparisons share."""

    _out_of_fold: Callable[[], Columns] | None = None

    def out_of_fold(self) -> "pa.Table":
        """The predictions that `cross_validate` made. A saved result does not keep them.

        Returns:
            An Arrow table: `row` (in `X`, from 0), `fold`, `repeat` if there are several, `truth`, and each model's
            `pred` and a `proba` or `score` column for each class, prefixed with its name in a comparison.

        Examples:
            >>> import calipers as cp
            >>> from sklearn.dummy import DummyRegressor
            >>> cp.cross_validate(DummyRegressor(), [[0]] * 20, range(20)).out_of_fold().column_names
            ['row', 'fold', 'repeat', 'truth', 'pred']
        """
        import pyarrow as pa

        if self._out_of_fold is None:
            raise InputError("Only a result that cross_validate has just returned holds out-of-fold predictions.")
        return pa.table(self._out_of_fold())

    @property
    def _data(self) -> Result:
        return cast(Result, self)

    def document(self, everything: bool = False) -> Document:
        """What the text formats lay out."""
        return self._document(Detail.ALL if everything else Detail.DEFAULT)

    def _document(self, detail: Detail) -> Document:
        return document_of(self._data, detail)

    @property
    def worst(self) -> "pa.Table | None":
        """The rows that `worst=` asked for, worst first; None without it.

        An Arrow table of `row` (from 0), `place` in a file, `id`, `truth`, `prediction`, `loss`, its `share`, and any
        features. A comparison's has the rows where each challenger, its `model`, loses most against the reference.

        Examples:
            >>> import calipers as cp
            >>> cp.evaluate([1.5, 2.5, 3.5], [1.0, 9.5, 3.0], worst=1).worst["row"].to_pylist()
            [1]
        """
        rows = self._data.worst_rows
        return None if rows is None else worst_table(rows)

    def to_text(self, all: bool = False, width: int = 80) -> str:
        """What the command prints, which is also what `print` shows.

        Args:
            all: Whether to add every metric, class, slice and challenger.
            width: The columns to fit into.

        Returns:
            Plain text, without colour.

        Examples:
            >>> import calipers as cp
            >>> report = cp.evaluate([1, 1, 0, 0] * 25, [1, 0, 0, 0] * 25)
            >>> "kappa" in report.to_text(), "kappa" in report.to_text(all=True)
            (False, True)
        """
        return to_terminal(self.document(all), width, wording=as_argument_of("to_text"))

    def to_markdown(self, all: bool = False) -> str:
        """The text report for a pull request. Labels are code spans, so that none notifies anyone or links anywhere.

        Args:
            all: Whether to add every metric, class, slice and challenger.

        Returns:
            GitHub-flavoured Markdown. What would not fit in a comment's 65,536 characters is cut, and it says what.

        Examples:
            >>> import calipers as cp
            >>> "### Key metrics" in cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0]).to_markdown()
            True
        """
        return to_markdown(self.document(all), as_argument_of("to_markdown"))

    def flat(self, prefix: str = "", intervals: bool = False, all: bool = False) -> dict[str, float]:
        """The metrics as a dict of finite floats, for MLflow, Weights & Biases or a Trainer's `compute_metrics`.

        Args:
            prefix: Goes in front of every name, such as "val/".
            intervals: Whether to add each interval's ends, as `name_low` and `name_high`.
            all: Whether to add each class, target, slice and period, as in "slice/country/DE/recall".

        Returns:
            Each value by a name that trackers accept: "pinball(0.9)" becomes "pinball_0.9". An undefined one is left
            out. A comparison has "MODEL/recall" for each model, and "MODEL/difference/recall" for each challenger.

        Examples:
            >>> import calipers as cp
            >>> cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0]).flat(prefix="val/")["val/accuracy"]
            0.75
        """
        return flat(self._data, prefix, intervals, all)

    def to_pandas(self) -> "pd.DataFrame":
        """The rows and columns of `to_table()`. This needs pandas.

        Returns:
            A data frame.

        Examples:
            >>> import calipers as cp
            >>> frame = cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0]).to_pandas()
            >>> frame.query("scope == 'overall' and metric == 'recall'")["value"].tolist()
            [0.5]
        """
        return table_of(self._data).to_pandas()

    def to_csv(self, all: bool = False) -> str:
        """The rows of `to_table()` for a spreadsheet. Text that it would run as a formula gets an apostrophe in front.

        Args:
            all: Whether to keep every metric even if some were asked for. If not, those and the key ones are kept.

        Returns:
            Comma-separated text with a header. An undefined number is empty.

        Examples:
            >>> import calipers as cp
            >>> cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0]).to_csv().splitlines()[1][:24]
            'overall,,,accuracy,0.75,'
        """
        from calipers.render.spreadsheet import to_csv

        return to_csv(self._data, all)

    def methods(self) -> str:
        """How the numbers and figures of this run were made.

        Returns:
            A paragraph for a paper, which names the version of Calipers that made them.

        Examples:
            >>> import calipers as cp
            >>> f"Calipers {cp.__version__}" in cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0]).methods()
            True
        """
        return self._document(Detail.PAGE).methods

    def to_json(self) -> str:
        """Everything that the result holds.

        Returns:
            Strict JSON, in which an undefined number is null.

        Examples:
            >>> import json, calipers as cp
            >>> json.loads(cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0]).to_json())["metrics"]["accuracy"]["value"]
            0.75
        """
        return json.dumps(cast(Stored, self).to_dict(), allow_nan=False)

    def to_html(self) -> str:
        """The page, with its figures.

        Returns:
            One HTML file's text, which needs no other file and makes no request.

        Examples:
            >>> import calipers as cp
            >>> cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0]).to_html().splitlines()[0]
            '<!doctype html>'
        """
        return self._page()

    def _page(self, wording: Wording = str) -> str:
        from calipers.render.page import to_page

        return to_page(self._document(Detail.PAGE), wording)

    def plot(self, kind: str, ax: "Axes | None" = None, **options: object) -> "Axes":
        """Draw one figure with Matplotlib.

        Args:
            kind: Such as "roc", "calibration" or "residuals". The error for another lists those that this result has.
            ax: Where to draw. By default, on a new pyplot figure.
            **options: `model`, `palette`, and the figure's own, such as `metric`, `by`, `target` and `top`.

        Returns:
            The axes.

        Examples:
            >>> import calipers as cp
            >>> from matplotlib.figure import Figure
            >>> report = cp.evaluate([1, 1, 0, 0], proba=[0.9, 0.4, 0.6, 0.1])
            >>> report.plot("roc", Figure().add_subplot()).get_xlabel()
            'False positive rate'
        """
        from calipers.render.plots import plot

        return plot(self._data, kind, ax, **options)

    def save(self, path: PathLike) -> None:
        """Write a file. A failure leaves an earlier one as it was.

        Args:
            path: A name that ends in .html, .json, .md, .txt, .csv for the table or .pdf for the figures, which sets
                the format. `load` reads .json back.

        Examples:
            >>> import calipers as cp
            >>> cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0]).save("report.html")
        """
        write(self, path, self.document(), as_argument_of("to_markdown" if ending_of(path) == ".md" else "to_text"))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from calipers.render.page import to_notebook

        return to_notebook(self.document())


def write(result: Shown, path: PathLike, document: Document, wording: Wording = str) -> None:
    if ending_of(path) == ".pdf":
        from calipers.render.plots import save_pdf

        save_pdf(result._data, path)
        return
    writers: dict[str, Callable[[], str]] = {
        ".csv": lambda: _marked(result.to_csv(document.detail > Detail.DEFAULT)),
        ".html": lambda: result._page(wording),
        ".json": lambda: _with_checksums(cast(Stored, result).to_dict()),
        ".md": lambda: to_markdown(document, wording),
        ".txt": lambda: to_terminal(document, wording=wording) + "\n",
    }
    text = writers[ending_of(path)]()
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def _with_checksums(plain: dict[str, object]) -> str:
    return json.dumps(plain | {"checksums": checksums(plain)}, allow_nan=False)


def _marked(text: str) -> str:
    """Without a byte order mark, Excel reads a CSV file in the system's own encoding."""
    return text if text.isascii() else f"\ufeff{text}"
