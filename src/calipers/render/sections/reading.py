"""How the input was read, with each folder and each choice of columns named once."""

import re
from collections.abc import Sequence
from os.path import commonprefix, sep

from calipers.errors import quoted, series
from calipers.render.document import Detail

_FEW_FILES, _NAMED = 5, 3
_TAKEN = re.compile(r"From (.+?), (took columns? .+)", re.DOTALL)


def shared_folder(paths: Sequence[str]) -> str:
    """With its closing separator. Empty if they have none."""
    start = commonprefix(list(paths))
    return start[: start.rfind(sep) + 1]


def notes(files: Sequence[str], said: Sequence[str], detail: Detail) -> list[str]:
    """`all` has every path whole."""
    if detail is Detail.ALL or len(files) < 2:
        return [*_files_read(files, "", detail), *said]
    folder = shared_folder(files)
    folder *= len(folder) > 1
    if folder:
        within = re.compile(rf'(?<![^\s"(]){re.escape(folder)}(?=[^\s"])')
        said = [within.sub("", note) for note in said]
    return [*_files_read(files, folder, detail), *_merged(said)]


def _files_read(files: Sequence[str], folder: str, detail: Detail) -> list[str]:
    shown = files if len(files) <= _FEW_FILES else files[: detail.most(_NAMED, _NAMED)]
    names = ", ".join(quoted(name.removeprefix(folder), 300) for name in shown)
    where = f" in {quoted(folder, 300)}" * bool(folder)
    if len(shown) < len(files):
        return [f"Read {len(files):,} files{where}: {names} and {len(files) - len(shown):,} more."]
    return [f"Read {names}{where}."] if files else []


def _merged(said: Sequence[str]) -> list[str]:
    """One sentence for all the files from which the same columns were taken."""
    sources: dict[str, list[str]] = {}
    for note in said:
        taken = _TAKEN.fullmatch(note)
        sources.setdefault(taken[2] if taken else note, []).extend([taken[1]] if taken else [])

    def named(files: list[str]) -> str:
        return series(files if len(files) <= _NAMED else [files[0], f"{len(files) - 1:,} other files"])

    return [f"From {named(files)}, {words}" if files else words for words, files in sources.items()]
