"""What each command does with the flags that were given. Each returns the exit status."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calipers.api.evaluation import evaluate_counts
from calipers.api.pipeline import make_report, run_comparison, run_report
from calipers.api.results import Comparison, Report
from calipers.api.saved import is_saved_report, load
from calipers.api.shown import ending_of, write
from calipers.api.sources import (
    Models,
    column_names_of,
    engine_of,
    has_samples,
    models_of,
    options_of,
)
from calipers.cli.console import markdown_text, say, show, terminal_text
from calipers.errors import InputError, counted, listed, quoted, series
from calipers.execution.accumulator import Accumulator
from calipers.execution.engine import Engine, accumulate
from calipers.formulas import with_metrics
from calipers.inference import gates
from calipers.inputs.files import matches
from calipers.inputs.files.options import READING_OPTIONS
from calipers.inputs.named import NAMED_COLUMNS, PREDICTIONS
from calipers.inputs.options import OPTIONS, Options
from calipers.inputs.proxies import NEEDS_TWO_READINGS
from calipers.inputs.roles import without_fold_hint
from calipers.render.document import Document, Section, Text
from calipers.render.progress import progress_bar
from calipers.render.wording import as_flags, saying_when, split_options

if TYPE_CHECKING:
    from calipers.api.recalibration import Recalibration

Flags = Mapping[str, Any]

_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}
_SUMMARY_ENDING = ".calipers"
_COLUMN_FLAGS = ("truth", *PREDICTIONS, *NAMED_COLUMNS, *READING_OPTIONS)
_OF_A_SUMMARY = saying_when(
    [*_COLUMN_FLAGS, *(name for name, option in OPTIONS.items() if not option.late)], "when you summarize the rows"
)
#: Each example's reference model, its challenger, the kind of prediction, and its other flags.
_DEMOS: dict[str, tuple[str, str, str, Flags]] = {
    "cancer": ("naive_bayes", "logistic", "proba", {"positive": "malignant"}),
    "digits": ("forest_*", "logistic_*", "proba", {}),
    "diabetes": ("neighbours", "ridge", "pred", {}),
}


def report(flags: Flags) -> int:
    flags = _with_summaries_expanded(flags)
    _check_early(flags)
    files = flags.get("files", [])
    if len(files) == 1 and is_saved_report(files[0]):
        _refuse(flags, (*_COLUMN_FLAGS, *_settings(flags)), "report")
        return _deliver(load(files[0]), flags, saved="report")
    if any(name.endswith(_SUMMARY_ENDING) for name in files):
        merged = _merged_summaries(flags)
        return _deliver(
            replace(make_report(merged.finish(), merged.options), files=list(files)), flags, saved="summary"
        )
    return _deliver(_evaluated(flags), flags)


def _evaluated(flags: Flags) -> Report:
    options = _options(flags)
    with _engine(flags, _one_model(flags), options) as engine:
        _refuse_overwriting(flags, getattr(engine, "files", ()))
        return run_report(engine, options)


def compare(flags: Flags) -> int:
    _check_early(flags)
    if any(saved := [is_saved_report(path) for path in flags.get("files", ())]):
        if saved == [True] and isinstance(stored := load(flags["files"][0]), Comparison):
            _refuse(flags, (*_COLUMN_FLAGS, *_settings(flags)), "comparison")
            return _deliver(stored, flags, saved="report")
        if all(saved):
            _refuse(flags, (*_COLUMN_FLAGS, *_settings(flags).keys() - {"primary"}), "report")
        from calipers.cli.stored import compare_with_saved

        return _deliver(compare_with_saved(flags, _evaluated), flags, saved="report" * all(saved))
    options = _options(flags)
    roles = {role: flags[role] for role in PREDICTIONS if role in flags}
    models = _one_model(flags) if "model" in flags else models_of(roles, flags.get("files", []))
    with _engine(flags, models, options, split="" in models) as engine:
        _refuse_overwriting(flags, getattr(engine, "files", ()))
        result = run_comparison(engine, options)
    return _deliver(result, flags)


def calibrate(flags: Flags) -> int:
    from calipers.api.calibration import run_calibration
    from calipers.cli.applying import apply_map

    if "apply" in flags:
        apply_map(flags)
        return 0
    _check_early(flags)
    options = _options(flags)
    with _engine(flags, _one_model(flags), options) as engine:
        _refuse_overwriting(flags, getattr(engine, "files", ()))
        result = run_calibration(engine, options, flags.get("method", "logistic"))
    return _deliver(result, flags)


def counts(flags: Flags) -> int:
    _check_early(flags)
    matrix = [[flags["tn"], flags["fp"]], [flags["fn"], flags["tp"]]]
    settings: Flags = _settings(flags) | {"metrics": options_of(_settings(flags), _gated(flags)).metrics}
    return _deliver(evaluate_counts(matrix, classes=["negative", "positive"], **settings), flags)


def summarize(flags: Flags) -> int:
    from calipers.execution.storage import save

    flags = _with_summaries_expanded(flags)
    if flags["output"].suffix != _SUMMARY_ENDING:
        raise InputError(f"End the summary's name in {_SUMMARY_ENDING}, so that calipers report knows it for one.")
    if any(name.endswith(_SUMMARY_ENDING) for name in flags.get("files", [])):
        accumulator = _merged_summaries(flags)
    elif "proxy" in flags:
        raise InputError(NEEDS_TWO_READINGS)
    elif has_samples(flags):
        raise InputError(
            "With `values=`, rows that repeat an `id=` are clustered, which a saved summary does not allow. Leave out "
            "`id=` if no id repeats, or else report on all the files at once."
        )
    else:
        options = _options(flags)
        with _engine(flags, _one_model(flags), options) as engine:
            accumulator = accumulate(engine, options)
            accumulator.columns = column_names_of(flags)
            for note in without_fold_hint(engine.notes):
                say(as_flags(note))
    save(accumulator, flags["output"])
    rows = accumulator.profile.rows if accumulator.profile else 0
    say(f"Wrote {flags['output']}, a summary of {counted(rows, 'row')}.")
    return 0


def explain(flags: Flags) -> int:
    from calipers.render.explain import explanation, guide

    show(terminal_text(explanation(flags["name"]) if "name" in flags else guide()))
    return 0


def demo(flags: Flags) -> int:
    if flags["example"] not in _DEMOS:
        raise InputError(f"There is no example {quoted(flags['example'])}. Choose from {listed(_DEMOS)}.")
    old, new, role, more = _DEMOS[flags["example"]]
    package = Path(__file__).parent.parent
    path = package / "demo" / f"{flags['example']}.csv"
    say(f"Out-of-fold predictions on public data, from {path}")
    manual = package / "docs" if (package / "docs").is_dir() else package.parent.parent / "docs"  # a wheel, or a clone
    say(f"The tutorial explains each number: {manual / 'tutorial.md'}")
    say("Try --compare for two models, and -o demo.html for a page with figures.")
    say("")
    if "compare" in flags:
        return compare({**flags, **more, "files": [str(path)], role: {name.rstrip("_*"): name for name in (old, new)}})
    return report({**flags, **more, "files": [str(path)], role: [new]})


def _with_summaries_expanded(flags: Flags) -> Flags:
    """Patterns for saved results as their files. The reader of predictions expands its own."""
    paths = [path for name in flags.get("files", ()) for path in matches(name)]
    saved = any(path.endswith(_SUMMARY_ENDING) for path in paths) or (len(paths) == 1 and is_saved_report(paths[0]))
    return {**flags, "files": paths} if saved else flags


def _settings(flags: Flags) -> dict[str, Any]:
    """The flags that are arguments of `Options.parse`."""
    settings = {name: flags[name] for name in OPTIONS if name in flags}
    if costs := {kind: flags[f"{kind}_cost"] for kind in ("fn", "fp") if f"{kind}_cost" in flags}:
        settings["costs"] = costs
    return settings


def _options(flags: Flags) -> Options:
    return options_of(_settings(flags) | {"values": flags.get("values")}, _gated(flags))


def _gated(flags: Flags) -> list[str]:
    """The metrics that the gates name, which asks for them."""
    required = [gates.parse_rule(rule).name for rule in flags.get("require", ())]
    return required + [gates.split_place(name)[0] for name, _ in _margins(flags)]


def _one_model(flags: Flags) -> Models:
    for role in PREDICTIONS:
        if len(flags.get(role, ())) > 1:
            raise InputError(
                f"`{role}=` is given more than once. Use calipers compare for several models, or a,b,c for one "
                "model's several columns."
            )
    return {"": {role: flags[role][0] for role in PREDICTIONS if role in flags}}


@contextmanager
def _engine(flags: Flags, models: Models, options: Options, split: bool = False) -> Iterator[Engine]:
    if "files" not in flags and not flags.get("truth", "").endswith(".npy"):
        raise InputError("Name a file of predictions, or - for standard input. To see an example, run calipers demo.")
    flags = {**flags, **_settings(flags)}
    with progress_bar("Reading") as progress:
        yield engine_of(flags.get("files", []), flags.get("truth"), models, flags, options, split, progress)[0]


def _refuse(flags: Flags, names: tuple[str, ...], saved: str) -> None:
    for name in names:
        if name in flags or name == "costs":
            raise InputError(f"`{name}=` cannot change a saved {saved}. Pass it when reading the predictions.")


def _merged_summaries(flags: Flags) -> Accumulator:
    from calipers.execution import storage

    settings = _settings(flags)
    late = {name: settings.pop(name) for name, option in OPTIONS.items() if option.late and name in settings}
    _refuse(flags, (*_COLUMN_FLAGS, *settings), "summary")
    if len({Path(name).resolve() for name in flags["files"]}) < len(flags["files"]):
        raise InputError("A summary is named twice, which would count its rows twice. Name each once.")

    def add(total: Accumulator, name: str) -> Accumulator:
        part = storage.load(name)
        try:
            return total.merge(part)
        except InputError as error:
            raise InputError(f"{quoted(name, 200)} does not fit the summaries before it. {error}") from None

    merged = reduce(add, flags["files"][1:], storage.load(flags["files"][0]))
    metrics, parsed = late.pop("metrics", None), Options.parse(**late)
    options = replace(merged.options, **{name: getattr(parsed, name) for name in late})
    return replace(merged, options=with_metrics(options, metrics, _gated(flags)))


def _margins(flags: Flags) -> list[tuple[str, float]]:
    margins = []
    for text in flags.get("margin", ()):
        name, _, gap = text.rpartition("=")
        try:
            number = float(gap)
        except ValueError:
            raise InputError(f"Cannot read the margin {quoted(text)}. Write it like roc_auc=0.01.") from None
        margins.append((name.strip(), number))
    return margins


def _check_early(flags: Flags) -> None:
    """Refuse a mistyped flag before the files are read, and never write over one of them."""
    _margins(flags)
    for rule in flags.get("require", ()):
        gates.parse_rule(rule)
    _refuse_unused(flags, {ending_of(path) for path in flags.get("output", ())})
    _refuse_overwriting(flags, [*flags.get("files", ()), flags.get("truth_file", "")])


def _refuse_unused(flags: Flags, endings: set[str]) -> None:
    """Flags of the output that none of the outputs would follow. JSON has everything, so --all holds for it."""
    if "plot_format" in flags and "plots" not in flags:
        raise InputError("--plot-format is for the figures that --plots DIR writes. Add that, or leave it out.")
    for name in ("thresholds", "methods"):
        if name in flags and flags["format"] == "json" and endings.isdisjoint((".txt", ".md", ".html")):
            raise InputError(f"--{name} adds to text and Markdown, not to JSON. Add -o report.txt, or leave it out.")


def _refuse_overwriting(flags: Flags, inputs: Sequence[str]) -> None:
    for path in flags.get("output", ()):
        if path.expanduser().resolve() in {Path(name).expanduser().resolve() for name in inputs}:
            raise InputError(
                f"{quoted(str(path), 200)} is both an input and an output. Choose another name to save to."
            )


def _options_advised(document: Document) -> list[str]:
    """Those that it names and that a saved report cannot take."""
    named = (option.partition("=")[0] for text in document.prose for _, option in split_options(text) if "=" in option)
    return [f"`{name}=`" for name in dict.fromkeys(named) if name != "all"]


def _deliver(shown: "Report | Comparison | Recalibration", flags: Flags, saved: str = "") -> int:
    result = shown if isinstance(shown, Report | Comparison) else shown.comparison
    rules = flags.get("require", ())
    if isinstance(result, Report):
        checks = [gates.require(result, rule) for rule in rules]
    else:
        checks = [result.check(rule, model=model) for model in result.differences for rule in rules]
        checks += [result.check(*margin, model) for model in result.differences for margin in _margins(flags)]
    result.checks = checks or result.checks
    if isinstance(result, Report):
        document = result.document(flags["all"], flags.get("thresholds", False))
    elif "thresholds" in flags:
        raise InputError("--thresholds lists one model's thresholds, and this compares several. Leave it out.")
    else:
        document = shown.document(flags["all"])
    if "methods" in flags:
        document = replace(document, sections=[*document.sections, Section("paper", "", [Text(shown.methods())])])
    wording = _OF_A_SUMMARY if saved == "summary" else as_flags
    for path in flags.get("output", ()):
        write(shown, path, document, wording)
        say(f"Wrote {path}")
    if "plots" in flags:
        from calipers.render.plots import save_plots

        written = save_plots(result, flags["plots"], flags.get("plot_format", "png"))
        say(f"Wrote {counted(len(written), 'figure')} to {flags['plots']}")
    writers = {
        "json": lambda: shown.to_json() + "\n",
        "markdown": lambda: markdown_text(document, wording),
        "text": lambda: terminal_text(document, wording),
    }
    show(writers[flags["format"]]())
    # A saved report reads as it did when it was made, so that it can be posted later.
    if saved == "report" and flags["format"] != "json" and (fixed := _options_advised(document)):
        say(as_flags(f"To give {series(fixed)}, evaluate the predictions again: a saved report cannot change."))
    return _STATUS[gates.worst(result.checks).outcome] if result.checks else 0
