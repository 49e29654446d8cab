"""Streams, folders, error bounds and engines. Run all parts, or name some: python benchmarks/large.py bounds bytes"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from timing import best_time, machine, megabytes, print_table, timed

import calipers as cp

BATCH = 1_000_000
BOUNDED = ("roc_auc", "average_precision", "ks", "ece", "median_absolute_error")


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def calibrated(rng, rows, centre=-2.0, spread=1.5):
    proba = sigmoid(rng.normal(centre, spread, rows))
    return {"truth": rng.random(rows) < proba, "proba": proba}


def logits(rng, rows):
    margin = rng.normal(-2, 3, rows)
    return {"truth": rng.random(rows) < sigmoid(margin), "logits": margin}


def heavily_tied(rng, rows):
    batch = calibrated(rng, rows)
    return batch | {"proba": np.where(rng.random(rows) < 0.5, batch["proba"].round(2), batch["proba"])}


def ten_classes(rng, rows):
    truth = rng.integers(10, size=rows)
    chances = np.exp(2 * np.eye(10)[truth] + rng.normal(size=(rows, 10)))
    return {"truth": truth, "proba": chances / chances.sum(axis=1, keepdims=True)}


def regression(rng, rows):
    truth = rng.normal(100, 20, rows)
    return {"truth": truth, "pred": truth + rng.standard_t(4, rows)}


def batches(make, rows):
    rng = np.random.default_rng(0)
    return (make(rng, stop - start) for start, stop in pairwise([*range(0, rows, BATCH), rows]))


def in_child(*arguments):
    """Run Python afresh. Gives its seconds, its peak resident bytes, and the JSON that it prints."""

    def run():
        with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as child:
            printed = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"{arguments} failed")
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), json.loads(printed)

    seconds, (peak, printed) = timed(run)
    return seconds, peak, printed


def print_scaling(runs):
    print_table(
        ("rows", "seconds", "ns per row", "peak MB", "ROC AUC", "bound"),
        (
            (
                f"{rows:,}",
                f"{seconds:.1f}",
                f"{seconds / rows * 1e9:.0f}",
                megabytes(peak),
                f"{auc['value']:.6f}",
                f"{auc['bound']:.1e}",
            )
            for rows, seconds, peak, auc in runs
        ),
    )


def feed_evaluator(rows):
    running = cp.Evaluator()
    seconds = sum(timed(lambda b=batch: running.update(**b))[0] for batch in batches(calibrated, int(rows)))
    reporting, report = timed(running.report)
    return seconds + reporting, report["roc_auc"].to_dict()


def stream(scale):
    """Generated probabilities through an Evaluator, a million at a time. Generating them is not timed."""
    runs = []
    for rows in (int(1e8 * scale), int(1e9 * scale)):
        _, peak, (seconds, auc) = in_child(__file__, "--call", "feed_evaluator", rows)
        runs.append((rows, seconds, peak, auc))
    print_scaling(runs)


def write_shards(folder, rows, shards):
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = np.random.default_rng(0)
    for number in range(int(shards)):
        batch = calibrated(rng, int(rows) // int(shards))
        table = pa.table({"label": batch["truth"].astype(np.int64), "proba": batch["proba"]})
        pq.write_table(table, Path(folder, f"{number:03}.parquet"), use_dictionary=["label"])


def folder(scale):
    """A Parquet folder through `calipers report`, from start-up to the printed report."""
    runs, rows = [], int(2e8 * scale)
    with tempfile.TemporaryDirectory() as place:
        in_child(__file__, "--call", "write_shards", place, rows, 40)
        for share, paths in ((rows // 10, sorted(Path(place).iterdir())[:4]), (rows, [place])):
            seconds, peak, report = in_child("-m", "calipers", "report", *paths, "--format", "json")
            runs.append((share, seconds, peak, report["metrics"]["roc_auc"]))
    print_scaling(runs)


def near_budget(rng, rows, steps):
    """Weighted rows in 10 slices, whose probabilities take `steps` values."""
    proba = rng.integers(steps, size=rows) / steps
    return {
        "label": rng.random(rows) < proba,
        "proba": proba,
        "weight": 0.5 + rng.random(rows),
        "group": rng.integers(10, size=rows),
    }


def feed_near_budget(rows, steps, path):
    running = cp.Evaluator(weight="weight", by="group")
    for batch in batches(partial(near_budget, steps=int(steps)), int(rows)):
        running.update("label", proba="proba", data=batch)
    report = running.report()
    running.save(path)
    return json.loads(report.to_json())


def write_near_budget(rows, steps, folder):
    import pyarrow as pa
    import pyarrow.parquet as pq

    for number, batch in enumerate(batches(partial(near_budget, steps=int(steps)), int(rows))):
        pq.write_table(pa.table(batch), Path(folder, f"{number:03}.parquet"), use_dictionary=["group"])


def budget(scale):
    """The worst place for memory: weights, 10 slices, and scores just inside the exact budget or just past it."""
    lines, rows = [], int(6e7 * scale)
    for steps in (int(10.4e6 * scale), int(10.6e6 * scale)):
        with tempfile.TemporaryDirectory() as shards, tempfile.TemporaryDirectory() as place:
            in_child(__file__, "--call", "write_near_budget", rows, steps, shards)
            saved, command = Path(place, "all.calipers"), ("-m", "calipers", "report", "--format", "json")
            for title, arguments in {
                "Evaluator, report and save": (__file__, "--call", "feed_near_budget", rows, steps, saved),
                "The command, on Parquet": (*command, shards, "--weight", "weight", "--by", "group"),
                "The command, on the saved summary": (*command, saved),
            }.items():
                seconds, peak, report = in_child(*arguments)
                auc = report["metrics"]["roc_auc"]
                figures = f"{seconds:.1f}", megabytes(peak), f"{auc['value']:.9f}", f"{auc['bound']:.1e}"
                lines.append((title, f"{steps:,}", *figures))
    print_table((f"{rows:,} rows through", "possible scores", "seconds", "peak MB", "ROC AUC", "bound"), lines)


def bounds(scale):
    """A stream past the budget against the exact value from all its rows in memory. Cells are error / bound."""
    inputs = {
        "smooth": (calibrated, 24),
        "rare events": (lambda rng, rows: calibrated(rng, rows, -11, 2), 24),
        "saturated": (lambda rng, rows: calibrated(rng, rows, 0, 20), 24),
        "logits": (logits, 24),
        "heavily tied": (heavily_tied, 24),
        "10 classes": (ten_classes, 3),
        "regression": (regression, 24),
    }
    names, lines = BOUNDED, []
    for title, (make, millions) in inputs.items():
        parts = list(batches(make, int(millions * 1e6 * scale)))
        running = cp.Evaluator()
        for part in parts:
            running.update(**part)
        rounded = running.report()
        exact = cp.evaluate(**{role: np.concatenate([part[role] for part in parts]) for role in parts[0]})
        cells = dict.fromkeys(names, "")
        for name in filter(exact.__contains__, names):
            error, bound = abs(rounded[name].value - exact[name].value), rounded[name].bound
            cells[name] = f"{error:.1e} / {bound:.1e}{'' if error <= bound + 1e-13 else ' OUTSIDE'}"
        lines.append((title, f"{exact.rows:,}", *cells.values()))
    print_table(("scores", "rows", *names), lines)


def sent_megabytes(make, sizes):
    """The size of the state that a worker sends for a partition of each size: what an Evaluator of its rows holds."""
    rng, running = np.random.default_rng(0), cp.Evaluator()
    for start, stop in pairwise(sorted({*range(0, max(sizes), BATCH), *sizes})):
        running.update(**make(rng, stop - start))
        if stop in sizes:
            state = pickle.dumps(running._accumulator.flushed(into_one=True), pickle.HIGHEST_PROTOCOL)
            yield f"{len(state) / 1e6:.3g}"


def sent(scale):
    """Megabytes that one partition sends, by its rows."""

    def changed(change):
        return lambda rng, rows: (batch := calibrated(rng, rows)) | change(rng, batch["proba"])

    inputs = {
        "labels": changed(lambda rng, p: {"proba": None, "pred": p > 0.5}),
        "probabilities to 3 decimals": changed(lambda rng, p: {"proba": p.round(3)}),
        "float32 probabilities": changed(lambda rng, p: {"proba": p.astype(np.float32)}),
        "float64 probabilities": calibrated,
        "with weights": changed(lambda rng, p: {"weight": 1 + rng.random(len(p))}),
        "with 100 slices": changed(lambda rng, p: {"by": {"group_id": rng.integers(100, size=len(p))}}),
        "10 classes": ten_classes,
        "regression": regression,
    }
    sizes = [int(rows * scale) for rows in (1e5, 1e6, 1e7, 2e7)]
    print_table(
        ("input", *(f"{rows:,} rows" for rows in sizes)),
        ((title, *sent_megabytes(make, sizes)) for title, make in inputs.items()),
    )


def spark(scale):
    """The whole report against Spark ML's two areas, on one cached frame in local[2]. Each is warmed up first."""
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    from pyspark.ml.evaluation import BinaryClassificationEvaluator
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql import SparkSession
    from pyspark.sql import functions as f

    settings = {"spark.driver.memory": "6g", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        session.sparkContext.setLogLevel("ERROR")
        rows = session.range(int(2e7 * scale), numPartitions=8).select(
            (1 / (1 + f.exp(2 - 1.5 * f.randn(1)))).alias("p")
        )
        label, vector = (f.rand(1000) < f.col("p")).cast("double"), array_to_vector(f.array(1 - f.col("p"), "p"))
        frame = rows.select(label.alias("label"), "p", vector.alias("probability")).cache()
        frame.count()

        def areas(data):
            evaluator = BinaryClassificationEvaluator(rawPredictionCol="p")
            evaluator.setMetricName("areaUnderPR").evaluate(data)
            return evaluator.setMetricName("areaUnderROC").evaluate(data)

        def report(column):
            return lambda data: cp.evaluate("label", proba=column, data=data)["roc_auc"].value

        runs = {}
        for title, run in {
            "Spark ML: ROC and PR areas": areas,
            "Calipers: whole report": report("p"),
            "Calipers: whole report from the vector column": report("probability"),
        }.items():
            run(frame.sample(0.002, seed=0))
            runs[title] = timed(lambda run=run: run(frame))
    peer = next(iter(runs.values()))[0]
    print_table(
        (f"{int(2e7 * scale):,} rows", "seconds", "speed-up", "ROC AUC"),
        ((title, f"{seconds:.1f}", f"{peer / seconds:.1f}x", f"{auc:.6f}") for title, (seconds, auc) in runs.items()),
    )


def update(scale):
    """Updates of 256 rows as tensors, against a torchmetrics collection of accuracy, F1 and AUROC."""
    import torch
    from torchmetrics import MetricCollection
    from torchmetrics.classification import BinaryAccuracy, BinaryAUROC, BinaryF1Score

    rows = calibrated(np.random.default_rng(0), 256 * 4096)
    truths, probas = torch.tensor(rows["truth"]).long().split(256), torch.tensor(rows["proba"]).float().split(256)

    def ours(updates):
        running = cp.Evaluator()
        for step in range(updates):
            running.update(truths[step % 4096], proba=probas[step % 4096])
        return running.report

    def theirs(updates):
        collection = MetricCollection([BinaryAccuracy(), BinaryF1Score(), BinaryAUROC()])
        for step in range(updates):
            collection.update(probas[step % 4096], truths[step % 4096])
        return collection.compute

    lines = []
    for updates in (max(int(count * scale), 10) for count in (1e3, 1e4, 1e5)):
        runs = [ours] if updates > 10_000 else [ours, theirs]
        repeats = 3 if updates <= 1000 else 1
        alone = [best_time(lambda run=run, n=updates: run(n), repeats) / updates * 1e6 for run in runs]
        whole = best_time(lambda n=updates: ours(n)(), repeats) / updates * 1e6
        peer = (f"{alone[1]:.0f}", f"{alone[0] / alone[1]:.2f}") if len(alone) > 1 else ("", "")
        lines.append((f"{updates:,}", f"{alone[0]:.0f}", f"{whole:.0f}", *peer))
    print_table(("updates", "Calipers, µs each", "with the report", "torchmetrics, µs each", "ratio"), lines)


# Those that measure memory come first: a child's peak starts from its parent's.
PARTS = {
    "stream": stream,
    "folder": folder,
    "budget": budget,
    "update": update,
    "bounds": bounds,
    "bytes": sent,
    "spark": spark,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every number of rows")
    parser.add_argument("--call", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.call:
        print(json.dumps(globals()[arguments.call[0]](*arguments.call[1:])))
        return
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts {sorted(unknown)}; choose from {', '.join(PARTS)}")
    print(f"{machine()}\n")
    for name, part in PARTS.items():
        if name in (arguments.parts or PARTS):
            print(f"## {name}\n\n{part.__doc__}\n", flush=True)
            part(arguments.scale)


if __name__ == "__main__":
    main()
