"""Time `calipers.metrics` beside its peers, with the answers checked to agree.

    python benchmarks/metrics.py peers    six calls against five libraries
    python benchmarks/metrics.py sweep    every function on every kind of input against scikit-learn
    python benchmarks/metrics.py threads  weighted R² against scikit-learn, and two threads against one

`--quick` stops at 100,000 rows, or 300,000 for threads, and runs only the main cases of the sweep.
`--only TEXT` keeps the cases whose name holds the text.
"""

import argparse
import os
import warnings
from functools import cache, partial
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
from sklearn import metrics as sklearn_metrics
from timing import SMOKE, best_time, machine, megabytes, milliseconds, peak_memory, print_table, timed

from calipers import evaluate, metrics

PEER_SIZES = (1_000, 100_000, 10_000_000)
THREAD_SIZES = (300_000, 500_000, 1_000_000, 3_000_000)
#: The least speed-up at each size: against scikit-learn at the first, and against the fastest peer at the others.
TARGETS = {
    "roc_auc_score": (20, 2, 6),
    "average_precision_score": (20, 2, 4),
    "f1_score": (20, 3, 3),
    "confusion_matrix": (20, 3, 3),
    "log_loss": (20, 2, 3),
    "mean_squared_error": (20, 0.7, 2),
}
#: A size is skipped if scikit-learn would need more seconds than this on plain input, or a tenth of it on other kinds.
MOST_SECONDS = 8


def labels(rng, rows, classes=2):
    truth = rng.integers(0, classes, rows)
    return truth, np.where(rng.random(rows) < 0.7, truth, rng.integers(0, classes, rows))


def scores(rng, rows, prevalence=0.4):
    truth = (rng.random(rows) < prevalence).astype(np.int64)
    return truth, 1 / (1 + np.exp(0.5 - truth - rng.normal(size=rows)))


def class_scores(rng, rows, classes=10):
    proba = rng.random((rows, classes))
    proba /= proba.sum(axis=1, keepdims=True)
    return rng.permutation(rows) % classes, proba


def label_scores(rng, rows, width=10, share=0.3):
    proba = rng.random((rows, width))
    return (rng.random((rows, width)) < 2 * share * proba).astype(np.int64), proba


def label_matrices(rng, rows, width=10, share=0.3):
    truth, proba = label_scores(rng, rows, width, share)
    return truth, (proba > 1 - share).astype(np.int64)


def values(rng, rows, *outputs):
    truth = rng.lognormal(size=(rows, *outputs))
    return truth, truth * rng.lognormal(0, 0.3, truth.shape)


def peer_calls(name, rows):
    """Each library's call, on its own kind of container built beforehand."""
    import polars_ds as pds
    import rapidstats.metrics as rapid
    import scors
    import torch
    from torchmetrics import functional as torch_metrics
    from torchmetrics.functional import classification as torch_classes

    draw = {"f1_score": labels, "confusion_matrix": partial(labels, classes=10), "mean_squared_error": values}
    y, p = draw.get(name, scores)(np.random.default_rng(rows), rows)
    frame, ty, tp, octets = pl.DataFrame({"y": y, "p": p}), torch.from_numpy(y), torch.from_numpy(p), y.astype(np.uint8)
    sy, sp = frame["y"], frame["p"]
    peers = {
        "roc_auc_score": {
            "torchmetrics": lambda: torch_classes.binary_auroc(tp, ty),
            "rapidstats": lambda: rapid.roc_auc(sy, sp),
            "polars-ds": lambda: frame.select(pds.query_roc_auc("y", "p")).item(),
            "scors": lambda: scors.roc_auc(octets, p),
        },
        "average_precision_score": {
            "torchmetrics": lambda: torch_classes.binary_average_precision(tp, ty),
            "rapidstats": lambda: rapid.average_precision(sy, sp),
            "polars-ds": lambda: frame.select(pds.query_binary_metrics("y", "p")).item()["avg_precision"],
            "scors": lambda: scors.average_precision(octets, p),
        },
        "f1_score": {
            "torchmetrics": lambda: torch_classes.binary_f1_score(tp, ty),
            "rapidstats": lambda: rapid.confusion_matrix(sy, sp).fbeta,
            "polars-ds": lambda: frame.select(pds.query_confusion_matrix("y", "p", all_metrics=True)).item()["f1"],
        },
        "confusion_matrix": {"torchmetrics": lambda: torch_classes.multiclass_confusion_matrix(tp, ty, 10)},
        "log_loss": {"polars-ds": lambda: frame.select(pds.query_log_loss("y", "p")).item()},
        "mean_squared_error": {
            "torchmetrics": lambda: torch_metrics.mean_squared_error(tp, ty),
            "rapidstats": lambda: rapid.mean_squared_error(sy, sp),
            "polars-ds": lambda: frame.select(pds.query_l2("y", "p")).item(),
        },
    }[name]
    return partial(getattr(metrics, name), y, p), {
        "scikit-learn": partial(getattr(sklearn_metrics, name), y, p),
        **peers,
    }


def check_agreement(ours, theirs, case):
    """The tolerance allows for peers that sum in float32."""
    if isinstance(ours, tuple):
        for mine, other in zip(ours, theirs, strict=True):
            check_agreement(mine, other, case)
    elif ours is None or isinstance(ours, str):
        np.testing.assert_equal(ours, theirs, err_msg=case)
    else:
        np.testing.assert_allclose(ours, np.asarray(theirs), rtol=1e-3, atol=1e-7, err_msg=case)


def time_peer(call, answer, case, budget):
    """The best time of a call that must give `answer`. One that takes seconds is timed once."""
    seconds, theirs = timed(call)
    check_agreement(answer, theirs, case)
    return seconds if seconds > 10 * budget else min(seconds, best_time(call, 1, budget))


def run_peers(quick, only):
    libraries, table = ("scikit-learn", "torchmetrics", "rapidstats", "polars-ds", "scors"), []
    for name in (name for name in TARGETS if only in name):
        for rows, target in zip(PEER_SIZES[: 1 if SMOKE else 2 if quick else 3], TARGETS[name], strict=False):
            call, peers = peer_calls(name, rows)
            ours = best_time(call, budget=0.3)
            times = {peer: time_peer(theirs, call(), f"{name}, {peer}", 0.3) for peer, theirs in peers.items()}
            rival = "scikit-learn" if rows == PEER_SIZES[0] else min(times, key=times.get)
            cells = [milliseconds(times[peer]) if peer in times else "" for peer in libraries]
            verdict = f"{target}x" if times[rival] / ours >= target else f"{target}x, missed"
            table.append(
                [name, f"{rows:,}", milliseconds(ours), *cells, f"{times[rival] / ours:.1f}x {rival}", verdict]
            )
    print_table(["ms", "rows", "calipers", *libraries, "speed-up", "target"], table)


def as_text(codes):
    return np.array([f"class number {code}" for code in range(codes.max() + 1)])[codes]


def strided(array):
    return np.repeat(array, 2, axis=0)[::2]


def changed(draw, truth=np.asarray, pred=np.asarray):
    def redraw(rng, rows):
        first, second = draw(rng, rows)
        return truth(first), pred(second)

    return redraw


def both(draw, change):
    return changed(draw, change, change)


def in_order(draw):
    def redraw(rng, rows):
        truth, pred = draw(rng, rows)
        order = pred.argsort()
        return truth[order], pred[order]

    return redraw


def containers(draw):
    """The same values held in other ways. The kind "weights" also gets a `sample_weight`."""
    return {
        "plain": draw,
        "weights": draw,
        "float32": both(draw, np.float32),
        "strided": both(draw, strided),
        "lists": both(draw, np.ndarray.tolist),
        "pandas": both(draw, lambda array: (pd.DataFrame if array.ndim == 2 else pd.Series)(array)),
        "Polars": both(draw, lambda array: (pl.DataFrame if array.ndim == 2 else pl.Series)(array)),
    }


def families():
    """Each family's name, calls and kinds of input. A call is a function's name, or that with its options."""
    ten, macro = partial(labels, classes=10), {"average": "macro"}
    averaged = ("f1_score", "precision_score", "recall_score", "jaccard_score", "precision_recall_fscore_support")
    of_any_labels = [*((name, macro) for name in averaged), ("fbeta_score", {"beta": 2, **macro})]
    of_any_labels += ["accuracy_score", "zero_one_loss", "hamming_loss", "multilabel_confusion_matrix"]
    of_any_labels += ["classification_report"]
    of_classes = ["confusion_matrix", "balanced_accuracy_score", "matthews_corrcoef", "cohen_kappa_score"]
    yield "binary", ["f1_score", "class_likelihood_ratios"], {**containers(labels), "booleans": both(labels, np.bool_)}
    yield (
        "10 classes",
        of_any_labels + of_classes,
        {
            **containers(ten),
            "text": both(ten, as_text),
            "text lists": both(ten, lambda codes: as_text(codes).tolist()),
            "pandas text": both(ten, lambda codes: pd.Series(as_text(codes))),
            "Polars text": both(ten, lambda codes: pl.Series(as_text(codes))),
            "categorical": both(ten, lambda codes: pd.Series(as_text(codes), dtype="category")),
            "sparse ids": both(ten, lambda codes: codes * 1_000_000_007),
            "1,000 classes": partial(labels, classes=1000),
        },
    )
    yield (
        "multilabel",
        [*of_any_labels, ("f1_score", {"average": "samples"})],
        {
            **containers(label_matrices),
            "sparse matrices": both(partial(label_matrices, width=100, share=0.03), scipy.sparse.csr_array),
        },
    )
    curves = ["roc_curve", "precision_recall_curve", "det_curve", "confusion_matrix_at_thresholds"]
    ranking = ["roc_auc_score", "average_precision_score", *curves, "hinge_loss", ("roc_auc_score", {"max_fpr": 0.1})]
    of_proba = ["log_loss", "brier_score_loss", "d2_log_loss_score", "d2_brier_score"]
    shapes = {
        "heavy ties": changed(scores, pred=lambda p: p.round(2).clip(0.01, 0.99)),
        "sorted": in_order(scores),
        "rare positives": lambda rng, rows: scores(rng, rows, max(0.001, 10 / rows)),
    }
    logits = changed(scores, pred=lambda p: np.log(p / (1 - p)))
    yield "scores", ranking, {**containers(scores), **shapes, "logits": logits}
    yield "probabilities", of_proba, {**containers(scores), **shapes}
    yield "10 thresholds", ["metric_at_thresholds"], {"plain": changed(scores, pred=lambda p: p.round(1))}
    yield "points", ["auc"], {"plain": changed(values, np.sort)}
    by_class = [("roc_auc_score", {"multi_class": kind}) for kind in ("ovr", "ovo")]
    by_class += ["average_precision_score", "top_k_accuracy_score", "hinge_loss"]
    yield (
        "class scores",
        of_proba + by_class,
        {
            **containers(class_scores),
            "text": changed(class_scores, as_text),
            "1,000 classes": lambda rng, rows: class_scores(rng, rows, min(rows, 1000)),
        },
    )
    by_row = [
        "coverage_error",
        "label_ranking_loss",
        "label_ranking_average_precision_score",
        "dcg_score",
        "ndcg_score",
    ]
    yield (
        "label scores",
        [
            "roc_auc_score",
            ("average_precision_score", {"average": "micro"}),
            *by_row,
            ("ndcg_score", {"ignore_ties": True}),
        ],
        {**containers(label_scores), "heavy ties": changed(label_scores, pred=lambda p: p.round(1))},
    )
    errors = ["mean_squared_error", "mean_absolute_error", "root_mean_squared_error", "mean_squared_log_error"]
    errors += ["root_mean_squared_log_error", "mean_absolute_percentage_error", "mean_pinball_loss"]
    errors += ["median_absolute_error", "r2_score", "explained_variance_score", "d2_pinball_score"]
    errors += ["d2_absolute_error_score"]
    deviances = ["mean_poisson_deviance", "mean_gamma_deviance"]
    deviances += [(name, {"power": 1.5}) for name in ("mean_tweedie_deviance", "d2_tweedie_score")]
    whole = both(values, lambda array: (100 * array).astype(np.int64) + 1)
    yield (
        "values",
        [*errors, *deviances, "max_error"],
        {**containers(values), "sorted": in_order(values), "integers": whole},
    )
    yield "3 outputs", errors, dict.fromkeys(("plain", "weights"), lambda rng, rows: values(rng, rows, 3))


def measure(case, name, options, inputs, weighted):
    """The seconds and peak bytes of both libraries; None where scikit-learn cannot take the input."""
    if name == "average_precision_score" and case.endswith("class scores, lists"):
        return None
    if options.get("multi_class") == "ovo" and case.endswith("1,000 classes"):
        return None  # half a million pairs take it a quarter of an hour
    if weighted and (name == "max_error" or options.get("multi_class") == "ovo"):
        return None
    if weighted:
        options = {**options, "sample_weight": np.random.default_rng().integers(1, 64, len(inputs[0])) / 8}
    ours, theirs = (
        partial(getattr(module, name), *inputs, *[module.f1_score][: name == "metric_at_thresholds"], **options)
        for module in (metrics, sklearn_metrics)
    )
    slow = time_peer(theirs, ours(), case, 0.005)
    # Tracing slows Python loops severalfold, so scikit-learn's longer calls go without.
    return best_time(ours, 3, 0.01), slow, peak_memory(ours), peak_memory(theirs) if slow < 0.03 else None


def sweep_kind(family, calls, kind, draw, quick, only):
    """Main cases are those on plain input or of a family's first function. Only they go beyond 100,000 rows."""
    inputs_of = cache(lambda rows: draw(np.random.default_rng(), rows))
    for index, call in enumerate(calls):
        name, options = (call, {}) if isinstance(call, str) else call
        case = " ".join([name, *(f"{key}={value}" for key, value in options.items())]), f"{family}, {kind}"
        is_main = kind == "plain" or index == 0
        if only not in " ".join(case) or (quick and not is_main):
            continue
        allowed = MOST_SECONDS if kind == "plain" and not quick else MOST_SECONDS / 10
        rows = 100
        while rows and (found := measure(" on ".join(case), name, options, inputs_of(rows), kind == "weights")):
            yield *case, rows, *found
            following = [] if SMOKE else {100: [1_000], 1_000: [100_000, 10_000]}.get(rows, [])
            if rows == 100_000 and is_main and not quick:
                width = np.prod(np.shape(inputs_of(rows)[1][:1]))
                following = [size for size in (10_000_000, 1_000_000) if size * width <= 10_000_000]
            rows = next((size for size in following if found[1] * size / rows <= allowed), None)


def run_sweep(quick, only):
    results = [
        result
        for family, calls, kinds in families()
        for kind, draw in kinds.items()
        for result in sweep_kind(family, calls, kind, draw, quick, only)
    ]
    results.sort(key=lambda result: result[4] / result[3])
    headings = [
        "function",
        "input",
        "rows",
        "speed-up",
        "calipers ms",
        "scikit-learn ms",
        "calipers MB",
        "scikit-learn MB",
    ]
    print_table(
        headings,
        (
            [call, kind, f"{rows:,}", f"{theirs / ours:.1f}x", *map(milliseconds, (ours, theirs))]
            + ["" if peak is None else megabytes(peak) for peak in peaks]
            for call, kind, rows, ours, theirs, *peaks in results
        ),
    )
    ratios = [(rows, theirs / ours) for _, _, rows, ours, theirs, *_ in results]
    functions = {call.split()[0] for call, *_ in results}
    print(f"{len(ratios):,} cases of {len(functions)} functions")
    print(f"geometric mean: {geometric_mean(ratio for _, ratio in ratios):.1f}x (target 15x)")
    print(f"slower than scikit-learn: {sum(ratio < 1 for _, ratio in ratios)} (target 0)")
    print(f"under 3x from 100,000 rows up: {sum(ratio < 3 for rows, ratio in ratios if rows >= 100_000)} (target 0)")


def threaded_calls(rng, rows):
    """Cheap and dear work on blocks, sorts, and whole reports."""
    (truth, pred), (happened, proba) = labels(rng, rows, 10), scores(rng, rows)
    values, weight = rng.normal(20, 3, rows), rng.exponential(size=rows)
    amounts = values, values + rng.normal(size=rows)
    return {
        "weighted r2_score": partial(metrics.r2_score, *amounts, sample_weight=weight),
        "mean_squared_error": partial(metrics.mean_squared_error, *amounts),
        "mean_squared_log_error": partial(metrics.mean_squared_log_error, *amounts),
        "median_absolute_error": partial(metrics.median_absolute_error, *amounts),
        "f1_score": partial(metrics.f1_score, happened, proba > 0.5),
        "confusion_matrix": partial(metrics.confusion_matrix, truth, pred),
        "log_loss": partial(metrics.log_loss, happened, proba),
        "roc_auc_score": partial(metrics.roc_auc_score, happened, proba),
        "weighted roc_auc_score": partial(metrics.roc_auc_score, happened, proba, sample_weight=weight),
        "roc_curve": partial(metrics.roc_curve, happened, proba),
        "binary report": partial(evaluate, happened, proba),
        "report of labels": partial(evaluate, truth, pred),
        "regression report": partial(evaluate, *amounts),
    }


def gain_of_second_thread(call, turns):
    """The two take turns, so that a busy spell slows them alike."""
    times = {"1": [], "2": []}
    for threads in list(times) * turns:
        with patch.dict(os.environ, CALIPERS_THREADS=threads):
            times[threads].append(timed(call)[0])
    return min(times["1"]) / min(times["2"])


def run_threads(quick, only):
    sizes, against, gains = THREAD_SIZES[:1] if quick else THREAD_SIZES, [], {}
    for rows in sizes:
        calls = threaded_calls(np.random.default_rng(rows), rows)
        ours = calls["weighted r2_score"]
        theirs = partial(sklearn_metrics.r2_score, *ours.args, **ours.keywords)
        assert np.isclose(ours(), theirs(), rtol=1e-12)
        mine, other = best_time(ours, 9), best_time(theirs, 9)
        against.append([f"{rows:,}", milliseconds(mine), milliseconds(other), f"{other / mine:.1f}x"])
        for name, call in calls.items():
            if only in name:
                gains.setdefault(name, []).append(f"{gain_of_second_thread(call, 2 if quick else 7):.2f}x")
    print_table(["Weighted r2_score, rows", "Calipers, ms", "scikit-learn, ms", "Ratio, at least 2x"], against)
    headings = ["Two threads over one, at least 1x", *(f"{rows:,}" for rows in sizes)]
    print_table(headings, [[name, *each] for name, each in gains.items()])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("peers", "sweep", "threads"), nargs="?", help="all, if left out")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", default="", metavar="TEXT")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine(), end="\n\n")
    for part, run in (("peers", run_peers), ("sweep", run_sweep), ("threads", run_threads)):
        if arguments.part in (part, None):
            run(arguments.quick, arguments.only)


if __name__ == "__main__":
    main()
