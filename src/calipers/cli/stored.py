"""`calipers compare` where some of the files are saved reports."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from calipers.api.reports import compare_reports
from calipers.api.results import Comparison, Report
from calipers.api.saved import is_saved_report, load
from calipers.errors import InputError, quoted
from calipers.formulas import lookup

Flags = Mapping[str, Any]

_USUAL_THRESHOLDS = {"proba": 0.5, "logits": 0.0}


def compare_with_saved(flags: Flags, evaluate: Callable[[Flags], Report]) -> Comparison:
    """Each file of predictions is evaluated as the first saved report was, where no flag says otherwise."""
    files = flags["files"]
    names = [Path(path).stem for path in files]
    names = names if len(set(names)) == len(names) else files
    if len(set(files)) < max(len(files), 2):
        raise InputError("Name two or more different files to compare. To show one saved report, use calipers report.")
    saved = {path: _load(path) for path in files if is_saved_report(path)}
    first, model = next(iter(saved.items()))
    reports = {}
    for name, path in zip(names, files, strict=True):
        reports[name] = report = saved.get(path) or evaluate({**_settings_of(model, flags), **flags, "files": [path]})
        if path not in saved:
            _require_like(report, model, flags, quoted(first, 200), quoted(path, 200))
    return compare_reports(reports, primary=flags.get("primary"))


def _load(path: str) -> Report:
    report = load(path)
    if not isinstance(report, Report):
        raise InputError(f"{quoted(path, 200)} is a comparison or a map. Save one model's report with calipers report.")
    return report


def _own_threshold(report: Report) -> Any:
    usual = report.threshold is None or report.threshold == _USUAL_THRESHOLDS.get(report.kind or "")
    by_label = dict(zip(report.classes.labels, report.label_thresholds, strict=False))
    return report.threshold_rule or by_label or (None if usual else report.threshold)


def _settings_of(report: Report, flags: Flags) -> dict[str, Any]:
    settings = {name: getattr(report, name) for name in ("task", "positive", "level", "beta", "prevalence")}
    settings |= {"threshold": _own_threshold(report), "ignore": report.ignore or None}
    settings |= {f"{kind}_cost": report.cost_columns.get(kind) or cost for kind, cost in (report.costs or {}).items()}
    if report.task == "values":
        settings["lower_is_better"] = report.describe("mean").direction < 0
    settings["metrics"] = [name for name in report.requested if lookup(name)] or None
    return {name: value for name, value in settings.items() if value is not None}


def _require_like(report: Report, saved: Report, flags: Flags, saved_name: str, name: str) -> None:
    for role, used in (
        ("cluster", saved.clusters and not report.clusters),
        ("weight", saved.weighted > report.weighted),
    ):
        if used:
            raise InputError(f"{saved_name} was evaluated with {role}s. Name their column in {name} with `{role}=`.")
    if saved.folds and not report.folds:
        raise InputError(
            f"{saved_name} is of a cross-validation. Name the folds in {name} with `fold=`"
            f"{' and its repeats with `repeat=`' * (saved.folds.repeats > 1)}. If it is one test set, save its report "
            "and compare the two reports."
        )
    if unnamed := saved.cost_columns.keys() - report.cost_columns.keys():
        raise InputError(f"{saved_name} has a cost for each row. Name its column in {name} with --cost-{min(unnamed)}.")
    if isinstance(_own_threshold(saved), float | dict) and "threshold" not in flags and report.kind != saved.kind:
        raise InputError(
            f"The threshold of {saved_name} is for another kind of score than {name} has. Pass `threshold=`."
        )
