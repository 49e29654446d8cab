"""Messages name options as Python does, in backticks. Each format decides how those appear."""

import re
import shlex
from collections.abc import Callable, Collection, Iterator

from calipers.errors import printable
from calipers.inputs.files.options import READING_OPTIONS
from calipers.inputs.named import NAMED_COLUMNS, PREDICTIONS
from calipers.inputs.options import OPTIONS

_NAMES = ("truth", *PREDICTIONS, *NAMED_COLUMNS, *OPTIONS, *READING_OPTIONS, "margin", "all", "apply")
_OPTION = re.compile(rf"`({'|'.join(_NAMES)})(=[^`]*)?`")
#: An option, or a call such as `cp.calibrate`.
_CODE = re.compile(rf"{_OPTION.pattern}|`cp\.\w+`|`to_\w+\(all=True\)`")

#: Rewrites the options in a message for its reader.
Wording = Callable[[str], str]


def as_flags(text: str) -> str:
    """The text for a user of the command: `missing="drop"` becomes --missing drop."""

    def flag(found: re.Match[str]) -> str:
        name, value = found[1], (found[2] or "=")[1:]
        if not found[2]:
            return name
        if name == "costs":
            return "--cost-fn and --cost-fp"
        if name == "classes" and value.startswith("["):
            return "--classes=" + shlex.quote(",".join(label.strip('"') for label in value[1:-1].split(", ")))
        if name == "all":
            return "--all"
        if name == "lower_is_better":
            return "--higher-is-better" if value == "False" else "--lower-is-better"
        if name == "header":
            return "--no-header" if value == "False" else "--header"
        bare = value[1:-1] if re.fullmatch(r'"[\w.,/:-]+"', value) else value
        own = OPTIONS[name].flag if name in OPTIONS else ""
        return f"--{own or name.replace('_', '-')} {bare}".rstrip()

    text = _OPTION.sub(flag, text).replace("`cp.calibrate`", "calipers calibrate")
    return _CODE.sub(lambda call: call[0][1:-1], text)


def as_argument_of(method: str) -> Wording:
    """For Python, where `all` belongs to the method that shows a result, and `evaluate` would refuse it."""
    return lambda text: text.replace("`all=True`", f"`{method}(all=True)`")


def saying_when(options: Collection[str], when: str) -> Wording:
    """As flags, and each sentence that names one of these options ends by saying `when` to give it."""
    sentence = re.compile(rf"`(?:{'|'.join(options)})=[^`]*`(?:`[^`]*`|[^`])*?(?=\.(?:\s|$))")
    return lambda text: as_flags(sentence.sub(lambda found: f"{found[0]} {when}", text))


def split_options(text: str) -> Iterator[tuple[str, str]]:
    """Each stretch of a message, and the option or call that follows it without its backticks; the last has none."""
    text, done = printable(text), 0
    for option in _CODE.finditer(text):
        yield text[done : option.start()], option[0][1:-1]
        done = option.end()
    yield text[done:], ""
