"""A document as an HTML page, and as the summary that a notebook shows."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path, PurePath
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from calipers.errors import printable, series
from calipers.render.document import Document, EntryTable, Figures, Section, ThresholdExplorer, Verbatim, Words, spans
from calipers.render.grid import Grid
from calipers.render.page.drawing import SIDE, Drawing
from calipers.render.page.explorer import Explorer
from calipers.render.plots.chart import PALETTE
from calipers.render.plots.kinds import gallery
from calipers.render.wording import Wording, as_argument_of, split_options
from calipers.results.names import shortened_apart

__all__ = ["to_notebook", "to_page"]

_TEMPLATES = Path(__file__).parent / "templates"
_UNBROKEN = 18
_NAMED_FILES = 3


def to_page(document: Document, wording: Wording = str) -> str:
    """One file that needs nothing else. Its security policy lets only its own script run, and allows no request."""
    sections = [(section, runs) for section in document.sections if (runs := list(_runs(section)))]
    style, script = (_joined(ending) for ending in ("css", "js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    html, template = partial(_html, wording=wording, titles=True), _environment().get_template("page.html")
    return template.render(page=document, sections=sections, html=html, style=style, script=script, digest=digest)


def to_notebook(document: Document) -> str:
    """The text report as HTML. Its styles are all inline, so none can leak, and it takes the notebook's colours."""
    elements = [(type(element).__name__, element) for element in document.elements]
    html = partial(_html, wording=as_argument_of("to_text"))
    return _environment().get_template("notebook.html").render(page=document, elements=elements, html=html, Grid=Grid)


def _runs(section: Section) -> Iterator[tuple[str, list[Any]]]:
    """Neighbouring elements of one type together, under the type's name, with figures and the explorer drawn."""
    for kind, elements in groupby(section.elements, type):
        run: list[Any] = []
        for element in elements:
            if isinstance(element, Figures):
                run += (Drawing.of(each.chart) for each in gallery(element.result, section.name, element.without))
            else:
                run.append(Explorer.of(element.result) if isinstance(element, ThresholdExplorer) else element)
        if run:
            yield kind.__name__, run


def _joined(ending: str) -> Markup:
    return Markup("".join(path.read_text("utf-8") for path in sorted(_TEMPLATES.glob(f"*.{ending}"))))


def _html(words: Words, capital: bool = False, wording: Wording = str, titles: bool = False) -> Markup:
    """Words as HTML, with the options that they name set as code."""
    pieces: list[str] = []
    for span in spans(words, titles):
        if isinstance(span, Verbatim):
            pieces.append(_name(span.label) if titles else printable(str(span.label)))
            continue
        for text, option in split_options(wording(span[0].upper() + span[1:] if capital and not pieces else span)):
            pieces += [text, option and Markup("<code>%s</code>") % option]
    return Markup().join(map(escape, pieces))


def _name(label: object) -> str:
    """A long name may break anywhere, even in a heading, so that it pushes no column off the paper."""
    text = printable(str(label))
    return Markup('<span class="name">%s</span>') % text if len(text) > _UNBROKEN else text


def _headings(table: EntryTable[Any]) -> list[Words]:
    """Long names are shortened where the table's title, just above, has them in full."""
    named = [str(span.label) for span in spans(table.title) if isinstance(span, Verbatim)]
    short = dict(zip(named, shortened_apart(named), strict=True))
    titles = (column.title for column in table.columns)
    return [Verbatim(short.get(str(t.label), t.label)) if isinstance(t, Verbatim) else t for t in titles]


def _input_name(files: Sequence[str]) -> str:
    """Without their folders, unless only those tell them apart."""
    names = [PurePath(file).name for file in files]
    shown = (names if len(set(names)) == len(names) else list(files))[:_NAMED_FILES]
    return series([*shown, *[f"{len(files) - len(shown):,} more"] * (len(files) > len(shown))])


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals |= {"SIDE": SIDE, "PALETTE": PALETTE, "name": _name, "input_name": _input_name}
    environment.globals["headings"] = _headings
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
