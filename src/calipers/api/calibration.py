"""`calibrate`."""

from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np

from calipers.advice.about_predictions import RECALIBRATE
from calipers.analyses.recalibration import METHODS, at_prevalence, cross_fitted, fitted, folds_of, require_outcomes
from calipers.api.pipeline import run_comparison
from calipers.api.recalibration import Recalibration
from calipers.api.signatures import CalibrateArguments, refuse_unknown, spelt_out
from calipers.api.sources import Models, engine_of, options_of, predictions_of
from calipers.errors import InputError, listed, quoted
from calipers.execution.engine import Engine, Local, accumulate
from calipers.inference.held_rows import label_array
from calipers.inference.scored_rows import cluster_hashes
from calipers.inputs.arguments import ColumnLike, DataLike
from calipers.inputs.memory import InMemory, from_arrays
from calipers.inputs.named import SCORE_ROLES
from calipers.inputs.options import Options
from calipers.inputs.roles import without_fold_hint
from calipers.inputs.rows import rows_of_all
from calipers.inputs.spec import Spec
from calipers.results.maps import ScoreMap


@spelt_out
def calibrate(
    truth: ColumnLike | None = None,
    *,
    method: Literal["logistic", "temperature", "isotonic"] = "logistic",
    data: DataLike | None = None,
    **arguments: Unpack[CalibrateArguments],
) -> Recalibration:
    """Fit a map that corrects a model's probabilities, and test it on held-out folds. The rows are held in memory.

    Args:
        truth: The true labels, of rows that the model was not trained on.
        method: "logistic" fits an intercept and a slope to the log odds, or a temperature for over two classes.
            "temperature" fits no intercept. "isotonic" fits any rising curve, and needs more rows.
        data: A data frame, table or paths, as for `evaluate`. The other arguments then name its columns.
        **arguments: Scores, other columns, options and how to read files. `help(calibrate)` describes each.

    Returns:
        The map, fitted on all the rows, with the comparison of "before" and "after" and whether it is worth using.

    Raises:
        InputError: With the place and the fix.

    Examples:
        >>> import calipers as cp
        >>> fix = cp.calibrate([1, 1, 1, 0, 1, 0, 0, 0] * 50, proba=([0.99] * 4 + [0.01] * 4) * 50)
        >>> fix.worthwhile, fix.apply([0.99, 0.01]).round(2).tolist()
        (True, [0.75, 0.25])
    """
    refuse_unknown(calibrate, arguments)
    options = options_of(arguments)
    engine, _ = engine_of(data, truth, {"": predictions_of(None, arguments)}, arguments, options)
    return run_calibration(engine, options, method)


@np.errstate(all="ignore")
def run_calibration(engine: Engine, options: Options, method: str) -> Recalibration:
    if method not in METHODS:
        raise InputError(f"There is no method {quoted(method)}. Choose `method=` from {listed(METHODS)}.")
    if engine.scattered:
        raise InputError("Recalibrating needs the rows in memory. Collect a sample of the Dask or Spark frame first.")
    summarised = accumulate(engine, replace(options, prevalence=None), exact=True).finish()
    spec, batches = summarised.specs[""], summarised.batches
    assert batches is not None
    if spec.scores_from not in (*SCORE_ROLES, "pred") or not (spec.kind and spec.task.classifies):
        raise InputError("Recalibrating needs a classifier's scores. Pass them as `proba=`, `logits=` or `score=`.")
    rows, given = rows_of_all(batches, "", spec), batches[0].models[""][spec.scores_from]
    if rows.measured is not None:
        raise InputError("Some labels were not measured on every row. Recalibrate each label on its own rows.")
    if options.prevalence is not None and spec.positive is None:
        raise InputError("`prevalence=` needs two classes, and a positive one. With more, pass `weight=`.")
    if method == "logistic" and spec.single_label and len(spec.classes) > 2:
        method = "temperature"
    names = given.names and [str(name) for name in given.names]
    positions = spec.score_columns and list(spec.score_columns)
    blank = ScoreMap(
        method,
        spec.kind,
        spec.task.name,
        list(spec.classes),
        spec.positive,
        [],
        names or None,
        positions or None,
        given.width,
    )
    require_outcomes(blank, rows)
    hashes = [cluster_hashes(batch.cluster) for batch in batches if batch.cluster is not None]
    clusters = np.concatenate(hashes) if hashes else None
    at, folds, counts = folds_of(rows, clusters)
    dealt = replace(rows[at], count=counts)
    named = {
        "weight": dealt.weight,
        "count": counts,
        "cluster": None if clusters is None else np.unique(clusters, return_inverse=True)[1],
    }
    models: Models = {
        "before": {spec.kind: dealt.score},
        "after": {"proba": cross_fitted(blank, at_prevalence(dealt, options.prevalence), folds)},
    }
    truth = dealt.truth if spec.task.label_sets else label_array(spec.classes)[dealt.truth.astype(np.intp)]
    raw = from_arrays(truth, models, {role: column for role, column in named.items() if column is not None})
    comparison = run_comparison(Local(InMemory(raw)), _as_read(options, spec), exact=True)
    notes = [note for note in spec.notes if "`threshold=`" not in note]  # a recalibration takes none
    notes = without_fold_hint([*engine.notes, *notes])
    for report in comparison.models.values():  # how the user's rows were read, and not these copies of them
        report.notes, report.files = list(notes), list(getattr(engine, "files", ()))
        report.findings = [replace(found, message=found.message.partition(RECALIBRATE)[0]) for found in report.findings]
        report.left_out = dict(summarised.left_out)
        if report.primary == "log_loss":
            report.primary_reason = "it is what the map was fitted to lower"
    return Recalibration(
        fitted(blank, at_prevalence(rows, options.prevalence)), comparison, int(np.count_nonzero(np.bincount(folds)))
    )


def _as_read(options: Options, spec: Spec) -> Options:
    """For rows whose columns are already in the order of the classes."""
    settled: dict[str, Any] = {"classes": spec.classes, "positive": spec.positive, "task": spec.task.name}
    primary = None if spec.kind == "score" else "log_loss"
    return replace(
        Options.parse(**settled, level=options.level, primary=primary),
        metrics=options.metrics,
        prevalence=options.prevalence,
    )
