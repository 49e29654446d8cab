"""Whole reports and comparisons beside the peers' bare numbers.

python benchmarks/reports.py [whole|command|reading|sweep|scaling ...] [--largest ROWS]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import populations as pop
from pyarrow import csv
from scipy.special import logit
from sklearn import metrics as sk
from timing import SMOKE, best_time, capped, machine, milliseconds, peak_memory, print_table

import calipers as cp
from calipers.inputs.files import FileOptions, open_files
from calipers.inputs.raw import Request

RNG = np.random.default_rng()

PANDAS_SCRIPT = """
import sys, pandas
from sklearn import metrics
table = pandas.read_csv(sys.argv[1])
truth, proba = table["label"], table["proba"]
print(metrics.classification_report(truth, proba >= 0.5))
for metric in (metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss, metrics.brier_score_loss):
    print(metric(truth, proba))
"""
POLARS_SCRIPT = """
import sys, polars
from rapidstats import metrics
table = polars.read_csv(sys.argv[1])
truth, proba = table["label"].cast(polars.Boolean), table["proba"]
print(metrics.confusion_matrix(truth, proba >= 0.5))
for metric in (metrics.roc_auc, metrics.average_precision, metrics.brier_loss):
    print(metric(truth, proba))
print(table.select(-polars.when(truth).then(proba).otherwise(1 - proba).log().mean()))
"""


def seconds(call, rows):
    return best_time(call, 1 if rows >= 1_000_000 else 3, 0.3)


def binary(rows, **population):
    truth, proba = pop.binary(RNG, rows, **population).values()
    return truth.astype(np.int64), proba


def bare_binary(truth, proba, weight=None, positive=1, pred=None):
    """scikit-learn's five calls."""
    sk.classification_report(truth, np.asarray(proba) >= 0.5 if pred is None else pred, sample_weight=weight)
    sk.average_precision_score(truth, proba, sample_weight=weight, pos_label=positive)
    sk.brier_score_loss(truth, proba, sample_weight=weight, pos_label=positive)
    sk.log_loss(truth, proba, sample_weight=weight)
    return sk.roc_auc_score(truth, proba, sample_weight=weight)


def bare_multiclass(truth, proba):
    sk.classification_report(truth, proba.argmax(axis=1) if truth.ndim == 1 else proba >= 0.5)
    sk.average_precision_score(truth, proba)
    sk.log_loss(truth.ravel(), proba if truth.ndim == 1 else proba.ravel())
    return sk.roc_auc_score(truth, proba, multi_class="ovr")


def bare_labels(truth, pred):
    sk.classification_report(truth, pred)
    return sk.balanced_accuracy_score(truth, pred)


def bare_regression(truth, pred):
    for metric in (sk.mean_absolute_error, sk.mean_squared_error, sk.median_absolute_error, sk.max_error):
        metric(truth, pred)
    sk.explained_variance_score(truth, pred), sk.mean_absolute_percentage_error(truth, pred)
    return sk.r2_score(truth, pred)


def row(name, rows, ours, theirs, target):
    mine, other = best_time(ours, 3, 0.3), seconds(theirs, rows)
    return [name, f"{rows:,}", milliseconds(mine), milliseconds(other), f"{other / mine:.1f}x", target]


HEADINGS = ["", "Rows", "Calipers, ms", "Peer, ms", "Ratio", "Target"]


def whole(largest):
    import rapidstats

    lines = []
    for rows, target in ((1000, "4x"), (capped(100_000), ""), (largest, "10x")):
        truth, proba = binary(rows)
        ours = partial(cp.evaluate, truth, proba=proba)
        assert np.isclose(ours()["roc_auc"].value, sk.roc_auc_score(truth, proba))
        lines.append(row("Report; scikit-learn's five calls", rows, ours, partial(bare_binary, truth, proba), target))
    truth, proba = binary(capped(100_000))
    bootstrap = partial(rapidstats.Bootstrap(iterations=1000).roc_auc, truth.astype(bool), proba)
    lines.append(
        row(
            "Report; rapidstats' bootstrap of AUC", 100_000, partial(cp.evaluate, truth, proba=proba), bootstrap, "100x"
        )
    )
    given = pop.models(RNG, largest // 10)

    def both():
        return [bare_binary(given["truth"], proba) for proba in given["proba"].values()]

    lines.append(row("Comparison; the five calls twice", largest // 10, partial(cp.compare, **given), both, "2x"))
    for rows, target in ((capped(100_000), "1x"), (largest, "2x")):
        values = pop.regression(RNG, rows).values()
        calls = partial(cp.evaluate, *values), partial(bare_regression, *values)
        lines.append(row("Regression report; scikit-learn's seven calls", rows, *calls, target))
    truth, proba = binary(rows := largest // 10)
    for name, slices, columns in (("1,000 slices", 1000, 1), ("20 columns of 10 slices", 10, 20)):
        by = slice_columns(rows, min(slices, rows // 50), columns)
        calls = partial(sliced, truth, proba, by), partial(by_slice, truth, proba, by)
        lines.append(row(f"{name}; the five calls on each pandas group", rows, *calls, "10x"))
    print_table(HEADINGS, lines)


def command(largest):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is not compiled anew on every run
    lines, run = [], partial(subprocess.run, check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "preds.csv"
        ours = partial(run, [Path(sys.executable).with_name("calipers"), "report", path])
        for rows, targets in ((1000, ("3x", "")), (largest, ("7x", "1.2x"))):
            pl.DataFrame(dict(zip(("label", "proba"), binary(rows), strict=True))).write_csv(path)
            scripts = {"pandas and scikit-learn": PANDAS_SCRIPT, "Polars and rapidstats": POLARS_SCRIPT}
            for (name, script), target in zip(scripts.items(), targets, strict=True):
                lines.append(
                    row(f"Command; {name}", rows, ours, partial(run, [sys.executable, "-c", script, path]), target)
                )
    print_table(HEADINGS, lines)


def reading(largest):
    truth, proba = binary(largest)
    tables = {
        "label, probability": {"label": truth, "proba": proba},
        "text label, probability": {"label": pl.Series(["no", "yes"]).gather(truth), "proba": proba},
        "two whole numbers": {"label": RNG.integers(0, 10, largest), "pred": RNG.integers(0, 10, largest)},
        "two measurements": {"target": logit(proba), "pred": proba},
    }
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "preds.csv"
        for name, columns in tables.items():
            pl.DataFrame(columns).write_csv(path)
            ours = best_time(lambda: sum(1 for _ in open_files([path], Request(), FileOptions()).batches()))
            bare = best_time(partial(csv.read_csv, path))
            lines.append([name, milliseconds(ours), milliseconds(bare), f"{ours / bare:.2f}x"])
    print_table([f"CSV of {largest:,} rows", "Calipers, ms", "pyarrow, ms", "Time, at most 1.5x"], lines)


def streamed(truth, proba):
    running = cp.Evaluator()
    for start in range(0, len(truth), 4096):
        running.update(truth[start : start + 4096], proba=proba[start : start + 4096])
    return running.report()


def slice_columns(rows, slices, columns=1):
    """Named as ids, so that each number is a slice and none are put into ranges."""
    return {f"group{at}_id": RNG.integers(0, slices, rows) for at in range(columns)}


def sliced(truth, proba, by):
    report = cp.evaluate(truth, proba=proba, by=by)
    assert all(len(report.slices[name]) == column.max() + 1 for name, column in by.items())
    return report


def by_slice(truth, proba, by):
    table = pd.DataFrame({"truth": truth, "proba": proba})
    parts = (part for column in by.values() for _, part in table.groupby(column))
    return bare_binary(truth, proba), [
        bare_binary(part["truth"], part["proba"]) for part in parts if part["truth"].nunique() > 1
    ]


def inputs(rows):
    """Each kind of input: its name, our call, scikit-learn's calls, and the arrays that it consists of."""

    def one_score(name, truth, proba, ours=None, **theirs):
        ours = {"proba": proba} | (ours or {})
        arrays = [truth, *(value for value in ours.values() if hasattr(value, "nbytes"))]
        return name, partial(cp.evaluate, truth, **ours), partial(bare_binary, truth, proba, **theirs), arrays

    truth, proba = binary(rows)
    yield one_score("float64", truth, proba)
    yield one_score("float32, boolean truth", truth > 0, proba.astype(np.float32))
    yield one_score("logits", truth, proba, {"proba": None, "logits": logit(proba)})
    yield one_score("heavy ties", truth, proba.round(2))
    yield one_score("sorted", truth[proba.argsort()], np.sort(proba))
    yield one_score("rare positives", *binary(rows, prevalence=max(0.001, 20 / rows)))
    weight = RNG.uniform(0.5, 2, rows)
    yield one_score("weights", truth, proba, {"weight": weight}, weight=weight)
    yield one_score("tuned threshold", truth, proba, {"costs": {"fn": 5, "fp": 1}})
    yield one_score("strided", *(np.repeat(side, 2)[::2] for side in (truth, proba)))
    yield one_score("pandas", pd.Series(truth), pd.Series(proba))
    yield one_score("Polars", pl.Series(truth), pl.Series(proba))
    yield one_score("100,000 clusters", truth, proba, {"cluster": RNG.integers(0, min(100_000, rows // 2), rows)})
    yield "Evaluator", partial(streamed, truth, proba), partial(bare_binary, truth, proba), [truth, proba]
    given = pop.models(RNG, rows)
    pair = list(given["proba"].values())
    yield (
        "compare",
        partial(cp.compare, **given),
        lambda: [bare_binary(given["truth"], p) for p in pair],
        [given["truth"], *pair],
    )
    values = list(pop.regression(RNG, rows).values())
    yield "regression", partial(cp.evaluate, *values), partial(bare_regression, *values), values
    labels = [10**9 * RNG.integers(0, 10, rows) for _ in range(2)]
    yield "sparse class ids", partial(cp.evaluate, *labels), partial(bare_labels, *labels), labels
    labels = [RNG.integers(0, 1000, rows) for _ in range(2)]
    yield (
        "1,000 classes, labels",
        partial(cp.evaluate, *labels, task="multiclass"),
        partial(bare_labels, *labels),
        labels,
    )
    if rows > 1_000_000:
        return  # scikit-learn takes minutes for each of the rest
    words = np.array(["no", "yes"])
    for name, convert in (("text", np.asarray), ("categorical", partial(pd.Series, dtype="category"))):
        yield one_score(
            f"{name} labels", convert(words[truth]), proba, positive="yes", pred=words[proba.round().astype(int)]
        )
    yield one_score("lists", truth.tolist(), proba.tolist())
    for name, slices, columns in (("1,000 slices", 1000, 1), ("20 columns of 10 slices", 10, 20)):
        by = slice_columns(rows, min(slices, rows // 50), columns)
        yield name, partial(sliced, truth, proba, by), partial(by_slice, truth, proba, by), [truth, proba, *by.values()]
    matrices = {"5 classes": pop.multiclass(RNG, rows), "5 labels": pop.multilabel(RNG, rows)}
    if rows == 100_000:
        matrices["1,000 classes, probabilities of 20,000 rows"] = pop.multiclass(RNG, 20_000, [0.001] * 1000)
    for name, given in matrices.items():
        sides = [given["truth"], given["proba"]]
        yield name, partial(cp.evaluate, **given), partial(bare_multiclass, *sides), sides


def sweep(largest):
    found = []
    for rows in sorted({100, min(largest, 100_000), min(largest, 1_000_000), largest}):
        for name, ours, theirs, arrays in inputs(rows):
            mine, other = best_time(ours, 2, 0.1), seconds(theirs, rows)
            size = sum(getattr(array, "nbytes", 8 * rows) for array in arrays)
            memory = f"{peak_memory(ours) / size:.1f}x" if size >= 4_000_000 else ""
            found.append(
                (
                    other / mine,
                    [name, f"{rows:,}", milliseconds(mine), milliseconds(other), f"{other / mine:.1f}x", memory],
                )
            )
    print_table(
        [*HEADINGS[:3], "scikit-learn, ms", "Ratio", "Extra memory over inputs"], [line for _, line in sorted(found)]
    )


def scaling(largest):
    truth, proba = binary(largest // 10)
    rows = len(truth)

    def of_rows(size):
        truth, proba = binary(size)
        return partial(cp.evaluate, truth, proba=proba)

    calls = {
        "rows": (rows, of_rows),
        "classes, labels": (5000, lambda k: partial(cp.evaluate, *RNG.integers(0, k, (2, rows)), task="multiclass")),
        "classes, probabilities": (
            10 if SMOKE else 100,
            lambda k: partial(cp.evaluate, **pop.multiclass(RNG, min(rows, 20_000), [1 / k] * k)),
        ),
        "slices": (10 if SMOKE else 100, lambda k: partial(sliced, truth, proba, slice_columns(rows, k))),
        "clusters": (10_000, lambda k: partial(cp.evaluate, truth, proba=proba, cluster=RNG.integers(0, k, rows))),
    }
    lines = []
    for name, (size, make) in calls.items():
        few, many = (best_time(make(number), 3) for number in (size, 10 * size))
        lines.append([name, f"{size:,}", milliseconds(few), milliseconds(many), f"{many / few:.1f}x"])
    print_table(["Ten times the", "From", "Before, ms", "After, ms", "Time, at most about 12x"], lines)


PARTS = {part.__name__: part for part in (whole, command, reading, sweep, scaling)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--largest", type=int, default=10_000_000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine(), end="\n\n")
    for name in arguments.parts:
        PARTS[name](arguments.largest)
