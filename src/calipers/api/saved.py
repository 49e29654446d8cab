"""Reading back a result that was saved as JSON, however it has been formatted since."""

import json
import mmap
import os
import re
from pathlib import Path
from typing import Any

from calipers.api.recalibration import Recalibration
from calipers.api.results import Comparison, Report
from calipers.atomic import PathLike
from calipers.errors import InputError, quoted
from calipers.results.order import restore_order
from calipers.results.report import FORMAT
from calipers.results.soundness import require_sound, require_unchanged, shortest_number

#: Keys of every report, which no table of predictions has together.
_OWN_KEYS = ('"primary_reason"', '"theory_threshold"')


def is_saved_report(path: PathLike) -> bool:
    """Whether a file is a saved result, with its keys in any order, and not predictions in JSON."""
    if Path(path).suffix.lower() != ".json" or not os.access(path, os.R_OK) or not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        start = file.read(400)
        encoding = json.detect_encoding(start)
        text = start.decode(encoding, "ignore").lstrip()
        if not text.startswith("{"):
            return False
        if re.match(r'\{\s*"format"\s*:\s*[\d.]+\s*,\s*"(task|map)"', text):
            return True
        mark = len("".encode(encoding))
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
            return all(whole.find(key.encode(encoding)[mark:], 0) >= 0 for key in _OWN_KEYS)


def load(path: PathLike) -> Report | Comparison | Recalibration:
    """Read back a report, comparison or recalibration that was saved as JSON, by this release or an earlier one.

    Args:
        path: The file. It may since have been indented, given a byte order mark, or had its keys sorted.

    Returns:
        The result, which shows, checks and plots as it did before it was saved.

    Raises:
        InputError: If the file cannot be read, is damaged, or comes from a newer release.

    Examples:
        >>> import calipers as cp
        >>> report = cp.evaluate([1, 1, 0, 0], [1, 0, 0, 0])
        >>> report.save("report.json")
        >>> cp.load("report.json") == report
        True
    """
    name = quoted(str(path), 200)
    try:
        plain = json.loads(text := Path(path).expanduser().read_bytes())
        if isinstance(plain, dict) and isinstance(plain.get("format"), float):  # a formatter wrote 1 as 1.0
            plain = json.loads(text, parse_float=shortest_number)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not whole JSON ({error}). Load a report that was saved as .json.") from None
    version = plain.get("format") if isinstance(plain, dict) else None
    if type(version) is not int or version < 1:
        if isinstance(plain, dict) and "verdict" in plain and plain.keys() & {"primary", "map"}:
            raise InputError(f'{name} is damaged: "format" must be a whole number from 1. Save the report again.')
        raise InputError(f"{name} is not a saved report. To evaluate predictions in it, pass it as `data=`.")
    if version > FORMAT:
        raise InputError(f"{name} has format {version}, from a newer Calipers. Upgrade Calipers to read it.")
    try:
        return _read(plain)
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        AssertionError,
        RecursionError,
    ) as error:
        cause = f"it lacks {quoted(error.args[0])}" if isinstance(error, KeyError) else str(error)[:200].rstrip(".")
        raise InputError(f"{name} is damaged: {cause}. Copy it again, or save the report again.") from None


def _read(plain: dict[str, Any]) -> Report | Comparison | Recalibration:
    if checked := plain.get("checksums", {}) != {}:
        require_unchanged(plain)
    result: Report | Comparison | Recalibration
    if "map" in plain:
        restore_order(plain["comparison"])
        result = Recalibration.from_dict(plain)
    else:
        restore_order(plain)
        result = Comparison.from_dict(plain) if "models" in plain else Report.from_dict(plain)
    if not checked:
        require_sound(result)
        # These read every part, so one that is missing is named here and not in the middle of later work.
        result.to_text()
        result.to_html()
        result.flat(all=True)
    return result
