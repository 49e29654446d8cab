"""What a result shows: sections of text, tables and figures, which the terminal, Markdown, notebook and page lay out.

Nothing here knows of a format. `sections/` fills it in, and each element says how much detail it is.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Generic, Literal, Self, TypeAlias, TypeVar

from calipers.results.comparison import ComparisonData
from calipers.results.digits import Ranged, decimals_among, fixed, interval_text
from calipers.results.estimates import Outcome, Severity
from calipers.results.report import ReportData

Entry = TypeVar("Entry")
Comparison = ComparisonData[ReportData]
Result = ReportData | Comparison
Tone = Outcome | Severity | Literal["neutral"]


class Detail(IntEnum):
    """How much is asked for. Each level also shows what the ones before it do."""

    DEFAULT = 0
    ALL = 1
    PAGE = 2

    def most(self, default: int, page: int) -> int:
        """How many of a long list to show. `all` has no limit, but the page must stay small."""
        return (default, sys.maxsize, page)[self]


@dataclass(frozen=True, eq=False)
class Verbatim:
    """A user's label or name. It is never reworded, capitalised or read as markup, and may be shortened to fit."""

    label: object
    whole: bool = False  #: whether a cut would change its meaning, as a rule's. It then takes several lines.


@dataclass(frozen=True, eq=False)
class Term:
    """A metric: the name to type in text, and the title on the page."""

    name: str
    title: str


#: A plain string is our own prose, which names options in backticks.
Words: TypeAlias = "str | Verbatim | Term | tuple[Words, ...]"


def spans(words: Words, titles: bool = False) -> Iterator[str | Verbatim]:
    """The pieces in order, with each metric by its name or by its title."""
    if isinstance(words, tuple):
        yield from (span for each in words for span in spans(each, titles))
    elif isinstance(words, Term):
        yield words.title if titles else words.name
    elif words:
        yield words


def joined(pieces: Sequence[Words], separator: str = " ") -> Words:
    return tuple(each for piece in pieces if piece for each in (separator, piece))[1:]


@dataclass(frozen=True, eq=False)
class Gauge:
    """An interval and a mark to read it against, in percent along a track."""

    low: float
    value: float
    high: float
    mark: float | None


@dataclass(frozen=True, eq=False)
class Cell:
    words: Words = ""
    _: KW_ONLY
    number: Ranged | None = None  #: shown with its interval, in place of words
    signed: bool = False
    among: Sequence[Ranged] = ()  #: numbers that its digits must tell it from
    clear: bool = False  #: whether a test tells them apart, however near they are
    key: float | None = None  #: what it sorts by, if not its number or its words
    remarks: Sequence[str] = ()  #: on the row that this cell names, without capital or full stop
    # The rest is only for the page.
    tone: Tone | None = None  #: of the gauge, or of the words as a badge
    badge: tuple[str, Tone | None] | None = None  #: beside the words
    aside: str = ""  #: in small type
    gauge: Gauge | None = None

    @property
    def text(self) -> Words:
        if self.number is None:
            return self.words
        return fixed(self.number.value, decimals_among(self.number, self.among, self.clear), self.signed)

    @property
    def interval(self) -> str:
        return "" if self.number is None else interval_text(self.number, self.signed)

    @property
    def sort_key(self) -> float | None:
        return self.number.value if self.key is None and self.number is not None else self.key


@dataclass(frozen=True, eq=False)
class Column(Generic[Entry]):
    title: Words
    cell: Callable[[Entry], Cell]
    #: In text, the interval of a "number" follows it, that of an "estimate" has its own column, and a "rate" is terse.
    form: Literal["words", "number", "estimate", "rate", "gauge"] = "number"
    detail: Detail = Detail.DEFAULT
    hook: str = ""  #: its class in the page's style sheet
    aside: str = ""  #: under the title, on the page


@dataclass(frozen=True, eq=False, kw_only=True)
class Element:
    detail: Detail = Detail.DEFAULT
    on_page: bool = True  #: false for what the page shows in another way, such as a figure

    def shown_at(self, detail: Detail) -> bool:
        return self.detail <= detail and (self.on_page or detail < Detail.PAGE)

    def at(self, detail: Detail) -> Self:
        """Without those of its own parts that are more detail than this."""
        return self


@dataclass(frozen=True, eq=False)
class Text(Element):
    words: Words
    style: Literal["plain", "quiet", "methods"] = "plain"


@dataclass(frozen=True, eq=False)
class Item(Element):
    """A finding or a gate."""

    tone: Outcome | Severity
    tag: str
    words: Words


@dataclass(frozen=True, eq=False)
class Notes(Element):
    """Small print: a list on the page, and one paragraph in text."""

    title: str
    lines: Sequence[str]


@dataclass(frozen=True, eq=False)
class EntryTable(Element, Generic[Entry]):
    """A row for each entry, named by the first column. Only the cells that are shown are ever made."""

    title: Words
    entries: Sequence[Entry]
    columns: Sequence[Column[Entry]]
    _: KW_ONLY
    strong: Callable[[Entry], bool] = lambda entry: False  #: which rows to stress
    cut: str = ""  #: says so if entries are left out: "the 10 worst of 120 classes"
    notes: Sequence[Text] = ()
    style: Literal["sortable", "fixed", "metrics"] = "sortable"
    folded: bool = False  #: on the page, until it is asked for

    def at(self, detail: Detail) -> Self:
        columns = [column for column in self.columns if column.detail <= detail]
        return replace(self, columns=columns, notes=[note for note in self.notes if note.shown_at(detail)])

    @cached_property
    def rows(self) -> list[list[Cell]]:
        return [[column.cell(entry) for column in self.columns] for entry in self.entries]

    @property
    def has_intervals(self) -> bool:
        return any(cell.number is not None for row in self.rows for cell in row)

    @property
    def caption(self) -> Words:
        """The notes, and why numbers are undefined in the rows that do not say so themselves."""
        numbers = (cell.number for row in self.rows if not row[0].remarks for cell in row if cell.number is not None)
        undefined = (getattr(number, "reason", None) for number in numbers if math.isnan(number.value))
        reasons = "; or ".join(filter(None, dict.fromkeys(undefined)))
        return joined([*(note.words for note in self.notes), reasons and f"n/a: undefined, since {reasons}."])


@dataclass(frozen=True, eq=False)
class Figures(Element):
    """The figures that `plots/kinds.py` assigns to the section that holds this."""

    result: Result
    without: Sequence[str] = ()
    _: KW_ONLY
    detail: Detail = Detail.PAGE


@dataclass(frozen=True, eq=False)
class ThresholdExplorer(Element):
    result: Result
    _: KW_ONLY
    detail: Detail = Detail.PAGE


@dataclass(frozen=True, eq=False)
class Section:
    """Left out if none of its elements is shown. Text has no heading for it, since each table has a title."""

    name: str
    title: str
    elements: Sequence[Element]
    lead: Sequence[Text] = ()  #: one paragraph that introduces the elements
    methods: Sequence[str] = ()  #: its sentences for the methods paragraph

    def at(self, detail: Detail) -> "Section":
        elements = [element.at(detail) for element in self.elements if element.shown_at(detail)]
        lead = joined([text.words for text in self.lead if text.shown_at(detail)])
        return replace(self, elements=elements, lead=[Text(lead)] if lead else [])


@dataclass(frozen=True, eq=False)
class Document:
    headline: str
    sections: Sequence[Section]
    _: KW_ONLY
    grounds: str = ""  #: the rest of the headline's sentence
    outcome: Item | None = None  #: of all the gates together, which comes before anything else
    setting: str = ""
    title: str = ""
    files: Sequence[str] = ()  #: the input, where it was read from files
    version: str = ""  #: of the Calipers that computed the result
    interval_title: str = ""  #: "95% interval"
    detail: Detail = Detail.DEFAULT

    @property
    def methods(self) -> str:
        """The methods paragraph, at a level of detail that has it."""
        return "".join(str(each.words) for each in self.elements if isinstance(each, Text) and each.style == "methods")

    @property
    def elements(self) -> list[Element]:
        return [element for section in self.sections for element in (*section.lead, *section.elements)]

    @property
    def prose(self) -> list[str]:
        """Our own sentences, outside the tables."""
        said = [each.words for each in self.elements if isinstance(each, Text | Item)]
        said += [line for each in self.elements if isinstance(each, Notes) for line in each.lines]
        return [span for span in spans(tuple(said)) if isinstance(span, str)]

    @property
    def tables(self) -> list[EntryTable[Any]]:
        return [element for element in self.elements if isinstance(element, EntryTable)]
