"""What the user may say about how files are read."""

import codecs
from dataclasses import dataclass
from os import PathLike

from calipers.errors import InputError, quoted

Location = str | PathLike[str]


@dataclass(frozen=True)
class FileOptions:
    encoding: str = "utf-8"
    #: A workbook's sheet, by name or by number from 1.
    sheet: str | int | None = None
    #: The column on which the rows of different files are matched.
    id: str | None = None
    #: The file that holds the truth, where the others hold only predictions.
    truth_file: Location | None = None
    #: "." or ",". Needed only where no number in the file shows which it is.
    decimal: str | None = None

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise InputError(
                f'There is no encoding {quoted(self.encoding)}. Try `encoding="cp1252"` or `encoding="utf-16"`.'
            ) from None
        if self.decimal not in (None, ".", ","):
            raise InputError(f'`decimal=` is "." or ",", not {quoted(self.decimal)}.')

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name == "utf-8"
