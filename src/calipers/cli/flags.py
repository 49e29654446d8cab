"""The commands and their flags. Each flag has the name of the Python argument that it stands for."""

import textwrap
from argparse import SUPPRESS, Action, ArgumentError, ArgumentParser, HelpFormatter, Namespace
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import calipers
from calipers.inputs.arguments import Argument, comma_separated
from calipers.inputs.files.options import READING_OPTIONS
from calipers.inputs.named import NAMED_COLUMNS, PREDICTIONS, NamedColumn
from calipers.inputs.options import COUNT_OPTIONS, OPTIONS

Flags = dict[str, dict[str, Any]]


def _flag(metavar: str, text: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": text, **more}


_repeated = partial(_flag, action="append")
_cost = partial(_flag, "COST")


class _Once(Action):
    """A flag with one value. By default argparse would drop all but the last without a word."""

    given: object = None

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None) -> None:
        if flag and self.given not in (None, values):
            raise ArgumentError(self, "takes one value, and is given twice with different ones")
        self.given = values
        setattr(namespace, self.dest, values)


def _flags_of(arguments: Mapping[str, Argument]) -> Flags:
    flags = {}
    for name, argument in arguments.items():
        text = argument.brief or argument.help[0].lower() + argument.help[1:].removesuffix(".").replace("`", "")
        text += f" (default {argument.default})" if argument.default else ""
        flag = _flag(argument.metavar, text.replace("%", "%%"), type=argument.from_text)
        if argument.repeats or (isinstance(argument, NamedColumn) and argument.several):
            flag["action"] = "extend" if argument.from_text is comma_separated else "append"
        if argument.switch:
            flag = {"action": "store_true", "help": flag["help"]}
        if argument.metavar or argument.switch:
            flags[f"--{argument.flag or name.replace('_', '-')}"] = flag | {"dest": name}
    return flags


_COST_FLAGS = {
    "--cost-fn": _cost(
        "the cost of a miss. With files it may be a column, and scores get the cheapest threshold", dest="fn_cost"
    ),
    "--cost-fp": _cost("the same for a false alarm; a cost that is left out is 1", dest="fp_cost"),
}
_HIGHER_FLAG: Flags = {
    "--higher-is-better": {
        "action": "store_false",
        "dest": "lower_is_better",
        "help": "the values are merits, though their name suggests a loss",
    }
}
_GROUPS: dict[str, Flags] = {
    "columns (those with usual names, such as label and proba, need no flag)": {
        "--truth": _flag("COLS", "the true labels or values; a,b,c for one-hot or multilabel"),
        **_flags_of({**PREDICTIONS, **NAMED_COLUMNS}),
    },
    "evaluation": _flags_of(OPTIONS) | _HIGHER_FLAG | _COST_FLAGS,
    "gates (may repeat; the whole interval must meet the bar)": {
        "--require": _repeated("RULE", "a bar for a metric, such as 'recall>=0.9' or 'recall[country=*]>=0.8'"),
        "--margin": _repeated("METRIC=GAP", "challengers are worse by no more than this, such as roc_auc=0.01"),
    },
    "reading files": {
        **_flags_of(READING_OPTIONS),
        "--no-header": {"action": "store_false", "dest": "header", "help": "the columns are called 1, 2, 3"},
        "--header": {"action": "store_true", "help": "the first row names the columns, though it looks like data"},
    },
    "output": {
        "--format": {
            "choices": ["text", "json", "markdown"],
            "default": "text",
            "help": "what to print (default text)",
        },
        "-o --output": _repeated(
            "FILE",
            "also save as .html, .json, .md, .txt, .csv (the table) or .pdf (the figures); may repeat",
            type=Path,
        ),
        "--all": {"action": "store_true", "default": False, "help": "show every metric, class and slice"},
        "--thresholds": {"action": "store_true", "help": "show a table of thresholds"},
        "--methods": {"action": "store_true", "help": "add a methods paragraph for a paper"},
        "--plots": _flag("DIR", "write each figure into this folder", type=Path),
        "--plot-format": {"choices": ["png", "svg", "pdf"], "help": "the format of those figures (default png)"},
    },
}
_EVERY = {name for flags in _GROUPS.values() for name in flags}
_SHOWING = set(_GROUPS["output"]) - {"--thresholds"}
_ROW_PASS_FLAGS = _flags_of({name: own for name, own in (NAMED_COLUMNS | OPTIONS).items() if not own.summarised})
del _ROW_PASS_FLAGS["--id"]  # which also joins files
_FILES = {
    "files": _flag(
        "FILE", "CSV, TSV, Parquet, Arrow, JSON or xlsx files, folders of them, or - for standard input", nargs="*"
    )
}
_CELLS = {
    "tp": "true positives",
    "fp": "false positives (type I)",
    "fn": "false negatives (type II)",
    "tn": "true negatives",
}

#: Each command's purpose, its own arguments, and which of the flags above it takes.
COMMANDS: dict[str, tuple[str, Flags, set[str]]] = {
    "report": (
        "How good is this model? Reads predictions, saved summaries (.calipers) or a saved report (.json).",
        _FILES,
        _EVERY - {"--margin"},
    ),
    "compare": (
        "Which model is better? Give a file for each, or repeat --proba or --pred. The first is the reference. "
        "Saved reports (.json) are compared without pairing.",
        _FILES,
        _EVERY - {"--thresholds"},
    ),
    "calibrate": (
        "Fit a map that corrects a model's probabilities, and save it with -o fix.json. Or --apply a saved one.",
        _FILES
        | {
            "--method": {
                "choices": ["logistic", "temperature", "isotonic"],
                "help": "the kind of map (default logistic)",
            },
            "--apply": _flag("MAP", "correct the scores in the files with this saved map, and write CSV", type=Path),
        },
        _SHOWING
        | {*_GROUPS["reading files"], "--truth", "--proba", "--logits", "--score", "--weight", "--count", "--cluster"}
        | {"--id", "--positive", "--classes", "--task", "--prevalence", "--level", "--metric", "--missing", "--ignore"},
    ),
    "counts": (
        "Evaluate the four counts of a confusion matrix.",
        {f"--{cell}": _flag("N", text, type=int, required=True) for cell, text in _CELLS.items()},
        _SHOWING | {*_flags_of(COUNT_OPTIONS), *_COST_FLAGS, "--require"} - {"--positive", "--classes"},
    ),
    "summarize": (
        "Save a summary of one shard of predictions. calipers report merges any number of them.",
        _FILES | {"-o --output": _flag("FILE", "where to save it, such as shard.calipers", type=Path, required=True)},
        _EVERY - set(_GROUPS["output"]) - {*_ROW_PASS_FLAGS, "--require", "--margin"},
    ),
    "explain": (
        "What a metric or a finding means and when to use it. With no name, how to choose a metric.",
        {"name": _flag("NAME", "a metric, or a finding's code", nargs="?")},
        set(),
    ),
    "demo": (
        "A full report on real out-of-fold predictions that come with Calipers.",
        {
            "example": _flag(
                "EXAMPLE", "cancer (binary), digits (multiclass) or diabetes (regression)", nargs="?", default="cancer"
            ),
            "--compare": {"action": "store_true", "help": "compare the example's two models"},
        },
        _SHOWING | {"--thresholds", "--require"},
    ),
}

#: Shown under each command's purpose, ahead of its many flags.
EXAMPLES = {
    "report": [
        "preds.csv --truth label --proba p  # a classifier",
        "sales.csv --truth sold --pred forecast  # a regression",
        "preds.csv --cost-fn 10 --cost-fp 1  # choose a threshold",
        "preds.csv --features auto --worst 10  # where it fails",
        "preds.csv --require 'roc_auc>=0.7'  # may it ship?",
        "preds.csv -o report.html  # a page with figures",
    ],
    "compare": [
        "preds.csv --proba old --proba new  # a column for each model",
        "old.csv new.csv --id id  # a file for each model",
        "old.csv new.csv --margin roc_auc=0.01  # a gate",
    ],
    "calibrate": ["preds.csv -o fix.json", "new.csv --apply fix.json --id id -o corrected.csv"],
    "counts": ["--tp 40 --fp 25 --fn 10 --tn 925"],
    "summarize": ["preds.csv -o monday.calipers"],
    "explain": ["roc_auc", "miscalibrated"],
    "demo": ["diabetes  # a regression", "--compare -o demo.html  # two models, and the page"],
}


class _Formatter(HelpFormatter):
    """Wraps each line of a description by itself, so that examples keep theirs."""

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return "\n".join(line if line.startswith(" ") else textwrap.fill(line, width) for line in text.split("\n"))


_STATUSES = "Exit status: 0 done or passed, 1 a gate failed, 2 bad input or usage, 3 a gate is inconclusive."
_parser = partial(
    ArgumentParser,
    epilog=_STATUSES,
    formatter_class=partial(_Formatter, max_help_position=26),
    argument_default=SUPPRESS,
    allow_abbrev=False,
)


def overview() -> ArgumentParser:
    """Answers all but a command: help, the version, or an error."""
    about = (
        "Evaluate machine-learning models from their predictions.\n\n"
        "  calipers demo                # a first report, and where the tutorial is\n"
        "  calipers report preds.csv    # yours: a row for each example\n"
        "  calipers report --help       # a command's examples and flags"
    )
    parser = _parser("calipers", description=about)
    parser.add_argument("--version", action="version", version=f"calipers {calipers.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (purpose, _, _) in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    return parser


def parser_of(command: str) -> ArgumentParser:
    purpose, own, shared = COMMANDS[command]
    usage = f"%(prog)s {'FILE... ' * ('files' in own)}[options]" if len(shared) > 20 else None
    examples = "".join(f"\n  calipers {command} {example}" for example in EXAMPLES[command])
    parser = _parser(f"calipers {command}", usage, f"{purpose}\n\nexamples:{examples}")
    parser.register("action", None, _Once)
    for names, settings in own.items():
        parser.add_argument(*names.split(), **settings)
    for title, flags in _GROUPS.items():
        group = parser.add_argument_group(title)
        for names in filter(shared.__contains__, flags):
            group.add_argument(*names.split(), **flags[names])
    return parser
