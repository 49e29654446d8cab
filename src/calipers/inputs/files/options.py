"""What the user may say about how files are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from string import punctuation
from typing import Annotated, Literal, TypedDict

from calipers.errors import InputError, quoted
from calipers.inputs.arguments import Argument, declared
from calipers.inputs.arguments import Location as Location


class ReadingArguments(TypedDict, total=False):
    encoding: Annotated[str | None, Argument("The encoding of text files, such as cp1252 (default UTF-8).", "NAME")]
    decimal: Annotated[
        Literal[".", ","] | None, Argument("A file's decimal mark, where no number shows which it is.", "MARK")
    ]
    sheet: Annotated[str | int | None, Argument("A workbook's sheet, by name or by number from 1.", "NAME")]
    header: Annotated[
        bool | None, Argument("Whether a file's first row names the columns. If not, they are called 1, 2, 3.")
    ]
    skip: Annotated[int | None, Argument("How many lines to leave out at the top of a file.", "N", from_text=int)]
    separator: Annotated[
        str | None, Argument("What separates cells, such as ' ' (default: comma, semicolon, tab or pipe).", "CHAR")
    ]
    where: Annotated[
        str | Sequence[str] | Mapping[str, object] | None,
        Argument(
            'Read only the rows of files where a column has this value, as "split=test" or {"split": "test"}.',
            "COL=VALUE",
            "read only the rows where a column has this value; may repeat",
            repeats=True,
        ),
    ]
    truth_file: Annotated[Location | None, Argument("The file with the truth, where the others have none.", "FILE")]


READING_OPTIONS = declared(ReadingArguments, Argument)


@dataclass(frozen=True)
class FileOptions:
    encoding: str = "utf-8"
    sheet: str | int | None = None
    id: str | None = None
    truth_file: Location | None = None
    decimal: str | None = None
    header: bool | Literal["auto"] = "auto"
    skip: int | None = None
    separator: str | None = None
    where: str | Sequence[str] | Mapping[str, object] = ()
    dotted: tuple[str, ...] = ()  #: the folded names that were asked for and may reach nested fields

    @property
    def conditions(self) -> dict[str, list[str]]:
        """`where`, as the values that each column may have."""
        if isinstance(self.where, Mapping):
            return {
                str(name): [str(each) for each in (value if isinstance(value, list | tuple | set) else [value])]
                for name, value in self.where.items()
            }
        found: dict[str, list[str]] = {}
        for text in self.where if isinstance(self.where, list | tuple) else [self.where]:
            name, equals, value = (part.strip() for part in str(text).partition("="))
            if not (name and equals and value) or name[-1] in "!<>" or value[0] == "=":
                raise InputError(f'`where=` takes a column and its value, such as "split=test", not {quoted(text)}.')
            found.setdefault(name, []).append(value)
        return found

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise InputError(
                f'There is no encoding {quoted(self.encoding)}. Try `encoding="cp1252"` or `encoding="utf-16"`.'
            ) from None
        if self.decimal not in (None, ".", ","):
            raise InputError(f'`decimal=` is "." or ",", not {quoted(self.decimal)}.')
        if not isinstance(self.header, bool) and self.header != "auto":
            raise InputError(f"Pass `header=True` or `header=False`, not {quoted(self.header)}.")
        if self.skip is not None and not (isinstance(self.skip, Integral) and self.skip >= 0):
            raise InputError(f"`skip=` is a number of lines, 0 or more, not {quoted(self.skip)}.")
        if self.separator in ("\\t", "tab"):  # as a shell hands it over
            object.__setattr__(self, "separator", "\t")
        if self.separator not in (None, "\t", " ", *punctuation.replace('"', ""), *map(chr, (1, 30, 31))):
            raise InputError(f'`separator=` is one character, such as " " or ":", not {quoted(self.separator)}.')
