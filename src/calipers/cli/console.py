"""What the command writes: the result on standard output, and all else on standard error."""

import codecs
import os
import shutil
import sys
from contextlib import suppress

from calipers.errors import InputError, printable
from calipers.render.document import Document
from calipers.render.markdown import to_markdown
from calipers.render.terminal import to_terminal
from calipers.render.wording import Wording, as_flags

_WIDEST = 100


def terminal_text(document: Document, wording: Wording = as_flags) -> str:
    terminal = sys.stdout.isatty()
    colour = not os.environ.get("NO_COLOR") and bool(
        os.environ.get("FORCE_COLOR") or (terminal and os.environ.get("TERM") != "dumb")
    )
    width = min(max(shutil.get_terminal_size().columns, 40), _WIDEST) if terminal else 80
    spelt = wording if _is_utf8() else lambda text: wording(text).replace("≥", ">=")
    return to_terminal(document, width, colour, spelt) + "\n"


def markdown_text(document: Document, wording: Wording) -> str:
    """GitHub reads UTF-8. Through a console in another encoding, only ASCII arrives as it was meant."""
    return to_markdown(document, wording, ascii_only=not _is_utf8())


def _is_utf8() -> bool:
    return codecs.lookup(sys.stdout.encoding or "utf-8").name == "utf-8"


def show(text: str) -> None:
    """Writes the result. If any of it is lost, the exit status must not say that all went well."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write to standard output, so the result is cut short: {error.strerror}.") from None


def say(message: str) -> None:
    """Writes a remark. Whether anyone can read it has no bearing on the result."""
    with suppress(OSError):
        print(printable(message), file=sys.stderr)
