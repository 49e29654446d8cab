"""Writing a file so that it is either complete or as it was."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from calipers.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` only if the block succeeds."""
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{os.urandom(6).hex()}.calipers-draft")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror}. Choose another place.") from None
    finally:
        if draft.parent.is_dir():
            draft.unlink(missing_ok=True)
