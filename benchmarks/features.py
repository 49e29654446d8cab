"""What each feature costs, beside a plain report of the same rows, and how that cost grows.

python benchmarks/features.py [python|command|scaling ...] [--sizes ROWS ...] [--only TEXT ...] [--cpu]

A time includes printing the result, since a report puts off some work until then. The plain report has the same task
and one model. Ten million rows are left out, and shown as such, where the size before predicts over `MOST_SECONDS`.
"""

import argparse
import gc
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter, process_time
from typing import NamedTuple

import feature_inputs as inputs
import numpy as np
import pyarrow.parquet as pq
from feature_inputs import Columns
from timing import SMOKE, machine, milliseconds, print_table

import calipers as cp

SIZES = (100, 10_000, 1_000_000, 10_000_000)
COMMAND_SIZES = (100, 1_000_000, 10_000_000)
MOST_SECONDS = 12
#: The plain reports, by task. Text in an option names a column of `Columns`, if there is such a one.
BINARY, REGRESSION = {"truth": "label", "proba": "model0"}, {"truth": "price", "pred": "estimate0"}
GRADES, VALUES = {"truth": "grade0", "pred": "grade1"}, {"values": "passed0"}


def numbered(kind, count):
    return [f"{kind}{number}" for number in range(count)]


LABELS = {"truth": numbered("tag", 4), "proba": numbered("chance", 4)}


class Case(NamedTuple):
    """Options for a table, which the command takes as flags."""

    plain: dict
    added: dict
    verb: str = "report"
    table: Callable | None = None  #: makes the table, if it is not of the columns that the options name

    @property
    def options(self):
        return self.added if self.table else self.plain | self.added

    def rows(self, columns):
        if self.table:
            return self.table(columns)
        return columns.table(dict.fromkeys(word for word in words(self.options) if word in columns))

    def call(self, columns):
        function = {"report": cp.evaluate, "compare": cp.compare, "calibrate": cp.calibrate}[self.verb]
        return partial(function, data=self.rows(columns), **self.options)

    def flags(self):
        for name, value in self.options.items():
            if name == "costs":
                yield from (f"--cost-{kind}={cost}" for kind, cost in value.items())
            elif isinstance(value, dict):
                yield f"--{name}=" + ",".join(f"{key}={each}" for key, each in value.items())
            elif name == "by":
                yield from (f"--by={'+'.join(words(each))}" for each in value)
            elif name == "metrics" or (self.verb == "compare" and isinstance(value, list)):
                yield from (f"--{name.removesuffix('s') if name == 'metrics' else name}={each}" for each in value)
            else:
                yield f"--{name}=" + (",".join(value) if isinstance(value, list) else str(value))


def words(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from words(each)


def compared(count=2, plain=BINARY, **options):
    role = list(plain)[-1]
    return Case(plain, {role: numbered(plain[role].removesuffix("0"), count), **options}, "compare")


def stacked(models, role="proba"):
    roles = {"truth": "label", "proba": "proba"} if role == "proba" else {"values": "passed"}
    table = partial(inputs.stacked, models=models, role=role)
    return Case(BINARY if role == "proba" else VALUES, roles | {"model": "run", "id": "task"}, "compare", table)


def metrics(plain, *names):
    return Case(plain, {"metrics": list(names)})


CASES = {
    "rmsle, pinball, deviances": metrics(
        REGRESSION, "rmsle", "pinball(0.9)", "gamma_deviance", "tweedie_deviance(1.5)"
    ),
    "pearson": metrics(REGRESSION, "pearson"),
    "jaccard, quadratic_kappa": metrics(GRADES, "jaccard_macro", "quadratic_kappa"),
    "partial_auc, points of the curve": metrics(
        BINARY, "partial_auc(0.1)", "recall_at_specificity(0.95)", "precision_at_top(0.05)"
    ),
    "net_benefit, oe_ratio, ici": metrics(BINARY, "net_benefit(0.2)", "oe_ratio", "ici"),
    "features=, 8 columns": Case(BINARY, {"features": numbered("x", 8)}),
    "features=, regression": Case(REGRESSION, {"features": numbered("x", 8)}),
    "features=, with a column of ids": Case(BINARY, {"features": ["x0", "x3", "order", "when"]}),
    "features=, 2 models": compared(features=numbered("x", 8)),
    "worst=20 with ids": Case(BINARY, {"worst": 20, "id": "order"}),
    "time=, 90 days": Case(BINARY, {"time": "when", "every": "day"}),
    "time= as text, regression": Case(REGRESSION, {"time": "stamp"}),
    "crossed slices, 12 x 4": Case(BINARY, {"by": [("country", "device")]}),
    "fold=, 5 folds": Case(BINARY, {"fold": "fold"}),
    "fold=, regression": Case(REGRESSION, {"fold": "fold"}),
    "fold= and repeat=, 2 models": compared(fold="fold", repeat="repeat"),
    "costs by row": Case(BINARY, {"costs": {"fn": "amount", "fp": 5}}),
    "a budget, top 5%": Case(BINARY, {"threshold": "top 5%"}),
    "a threshold for each of 2 models": compared(threshold={"model0": 0.3, "model1": 0.5}),
    "a threshold tuned for each of 4 labels": Case(LABELS, {"threshold": "f1"}),
    "tuned thresholds, 2 models": compared(threshold="f1"),
    "costs by row, 2 models": compared(costs={"fn": "amount", "fp": 5}),
    "prevalence=": Case(BINARY, {"prevalence": 0.02}),
    "calibrate, logistic": Case(BINARY, {}, "calibrate"),
    "calibrate, isotonic": Case(BINARY, {"method": "isotonic"}, "calibrate"),
    "values=, clusters of 4": Case(VALUES, {"cluster": "question"}),
    "values=, with text ids": Case(VALUES, {"id": "order"}),
    "values=, 5 models": compared(5, VALUES),
    "4 stacked models": stacked(4),
    "4 stacked models' values": stacked(4, "values"),
    "proxy=, values": Case(VALUES, {"values": "rated", "proxy": "judge"}),
    "proxy=, a classifier": Case(BINARY, {"truth": "checked", "proxy": "judge"}),
}
GATED = Case(BINARY, {"by": ["country"], "require": "recall[country=*]>=0.3"})
#: What only the command does, or does in another way.
COMMANDS = {"gates on every slice": GATED} | {
    f"-o {ending}": Case(BINARY, {"output": f"report.{ending}"}) for ending in ("json", "html", "csv")
}


def smape(truth, pred):
    return -np.mean(2 * np.abs(truth - pred) / (np.abs(truth) + np.abs(pred)))


def then(action, case=None):
    """Evaluate, and do something more with the result."""

    def prepare(columns):
        call = (case or Case(BINARY, {})).call(columns)
        return lambda: (action(result := call()), result)[1]

    return prepare


def applied(columns):
    fix, scores = cp.calibrate(data=Columns(2000).table(BINARY.values()), **BINARY), columns["model0"]
    return lambda: fix.apply(scores).shape


def cross_validated(columns):
    from sklearn.naive_bayes import GaussianNB

    features = np.column_stack([columns.risk, columns["x0"]])
    return partial(cp.cross_validate, GaussianNB(), features, columns["label"], cv=5, repeats=1)


def calibrated(columns, classes=5):
    truth, proba = inputs.class_probabilities(columns, classes)
    return partial(cp.calibrate, truth, proba=proba, task="multiclass")


def reports_compared(columns, count=2):
    reports = {name: Case(BINARY, {"proba": name}).call(columns)() for name in numbered("model", count)}
    return partial(cp.compare_reports, reports)


def of_tokens(columns, scored):
    return partial(cp.evaluate, **inputs.tokens(columns, scored), ignore=-100)


#: Each one's plain report, and a function of the columns that gives its call.
IN_PYTHON = {name: (case.plain, case.call) for name, case in CASES.items()} | {
    "spearman": (REGRESSION, metrics(REGRESSION, "spearman").call),
    "spearman, 2 models": (REGRESSION, compared(2, REGRESSION, metrics=["spearman"]).call),
    "a plain function": (REGRESSION, metrics(REGRESSION, smape).call),
    "tokens with ignore=, labels": (GRADES, partial(of_tokens, scored=False)),
    "tokens with ignore=, 9 logits": (LABELS, partial(of_tokens, scored=True)),
    "sparse multilabel, 1,000 labels": (LABELS, lambda columns: partial(cp.evaluate, *inputs.sparse_labels(columns))),
    "gates on every slice": (
        BINARY,
        then(lambda report: report.check(GATED.added["require"]), Case(BINARY, {"by": ["country"]})),
    ),
    "cross_validate, with 5 fits": (BINARY, cross_validated),
    "compare_reports alone": (BINARY, reports_compared),
    "calibrate, 5 classes": (LABELS, calibrated),
    "apply alone": (BINARY, applied),
    "thresholds()": (BINARY, then(cp.Report.thresholds)),
    "flat, to_pandas": (BINARY, then(lambda report: (report.flat(intervals=True), report.to_pandas()))),
    "to_json": (BINARY, then(cp.Report.to_json)),
    "to_html": (BINARY, then(cp.Report.to_html)),
}

ROWS = 2000 if SMOKE else 50_000


def of_models(plain=BINARY, **options):
    return lambda count: compared(count, plain, **options).call(Columns(ROWS))


def of_periods(days, rows=4 * ROWS):
    return Case(BINARY, {"time": "when", "every": "day"}).call(Columns(rows, days=days))


def of_labels(count):
    labels = {"truth": numbered("tag", count), "proba": numbered("chance", count)}
    return Case(labels, {"threshold": "f1"}).call(Columns(ROWS // 5))


def shown(prepare, action):
    return lambda count: partial(lambda result: len(action(result)), prepare(count)())


#: What grows, the smaller number of it, and a function of that number that gives the call.
SCALING = {
    "features": (20, lambda count: Case(BINARY, {"features": numbered("x", count)}).call(Columns(ROWS))),
    "periods": (30, of_periods),
    "periods, many": (100, of_periods),
    "folds": (10, lambda count: Case(BINARY, {"fold": "fold"}).call(Columns(ROWS, folds=count))),
    "folds, many": (100, lambda count: compared(fold="fold").call(Columns(ROWS, folds=count))),
    "folds, tuned threshold": (
        20,
        lambda n: Case(BINARY, {"fold": "fold", "threshold": "f1"}).call(Columns(ROWS, folds=n)),
    ),
    "repeats": (20, lambda n: Case(BINARY, {"fold": "fold", "repeat": "repeat"}).call(Columns(2000 * n, repeats=n))),
    "classes to calibrate": (20, lambda count: calibrated(Columns(ROWS // 5), count)),
    "models": (4, of_models()),
    "models, regression": (4, of_models(REGRESSION)),
    "models, tuned thresholds": (3, of_models(threshold="f1")),
    "models, clusters": (3, of_models(cluster="question")),
    "models, folds": (3, of_models(fold="fold")),
    "models, slices": (3, of_models(by=["country"])),
    "models' values": (10, of_models(VALUES)),
    "models' values, clusters": (10, of_models(VALUES, cluster="question")),
    "stacked models' values": (10, lambda count: stacked(count, "values").call(Columns(count * ROWS // 10))),
    "candidates of a search": (200, lambda count: partial(cp.compare_search, inputs.fitted_search(count))),
    "reports compared": (10, lambda count: reports_compared(Columns(1000), count)),
    "labels with tuned thresholds": (20, of_labels),
    "sparse labels": (2000, lambda count: partial(cp.evaluate, *inputs.sparse_labels(Columns(ROWS), count))),
    "worst rows": (1000, lambda count: Case(BINARY, {"worst": count, "id": "order"}).call(Columns(ROWS))),
    "models on the page": (3, shown(of_models(), cp.Comparison.to_html)),
    "periods in JSON": (30, shown(of_periods, cp.Report.to_json)),
}


def seconds(call, clock):
    """The best of as many calls as start within 0.3 seconds, and of two unless one takes over 5.

    A first call also pays for memory that the process has never touched, which smaller sizes have had for free.
    """
    gc.collect()
    gc.freeze()  # or a long call would pay for searching this script's own objects for cycles
    times = []
    while not times or (sum(times) < (5 if len(times) == 1 else 0.3) and len(times) < 10 and not SMOKE):
        start = clock()
        str(call())
        times.append(clock() - start)
    return min(times)


def command(case, columns, folder):
    pq.write_table(case.rows(columns), folder / "rows.parquet", use_dictionary=["run", "country", "device"])
    line = [sys.executable, "-m", "calipers", case.verb, "rows.parquet", *case.flags()]

    def run():
        done = subprocess.run(line, cwd=folder, capture_output=True, text=True)
        if done.returncode not in (0, 1, 3):  # a gate may fail
            raise RuntimeError(done.stderr)

    return run


def sweep(title, cases, plain_call, sizes, clock):
    """Prints each time as it is measured, then each case's times, with their ratios to the plain report."""
    found = defaultdict(dict)
    for before, rows in zip((None, *sizes), sizes, strict=False):
        columns, plain_times = Columns(rows), {}
        for name, (plain, prepare) in cases.items():
            if rows > 1_000_000 and before in found[name] and found[name][before][0] * rows / before > MOST_SECONDS:
                continue
            if str(plain) not in plain_times:
                plain_times[str(plain)] = seconds(plain_call(Case(plain, {}), columns), clock)
            own = seconds(prepare(columns), clock)
            found[name][rows] = own, own / plain_times[str(plain)]
            print(f"{name}, {rows:,} rows: {cell(found[name][rows])}", flush=True)
    lines = [
        [name, *(cell(own[rows]) if rows in own else "left out" for rows in sizes), growth(own)]
        for name, own in sorted(found.items(), key=lambda entry: -entry[1][max(entry[1])][1])
    ]
    print()
    print_table([f"{title}, ms (over a plain report)", *(f"{rows:,} rows" for rows in sizes), "Last step"], lines)


def cell(measured):
    return f"{milliseconds(measured[0])} ({measured[1]:.1f}x)"


def growth(measured):
    """The time's ratio at the two largest sizes, where one has ten times the rows."""
    largest = max(measured)
    return f"{measured[largest][0] / measured[largest // 10][0]:.1f}x" if largest // 10 in measured else ""


def in_python(chosen, sizes, clock):
    sweep("Python", chosen(IN_PYTHON), Case.call, sizes or SIZES, clock)


def through_the_command(chosen, sizes, _):
    with tempfile.TemporaryDirectory() as folder:
        cases = chosen(CASES | COMMANDS)
        calls = {name: (case.plain, partial(command, case, folder=Path(folder))) for name, case in cases.items()}
        sweep("The command", calls, partial(command, folder=Path(folder)), sizes or COMMAND_SIZES, perf_counter)


def scaling(chosen, _, clock):
    lines = []
    for name, (count, prepare) in chosen(SCALING).items():
        counts = (count, count + 1) if SMOKE else (count, 10 * count)
        few, many = (seconds(prepare(each), clock) for each in counts)
        lines.append((many / few, [name, f"{count:,}", milliseconds(few), milliseconds(many), f"{many / few:.1f}x"]))
        print(*lines[-1][1], sep="; ", flush=True)
    print()
    headings = ["Ten times the", "From", "Before, ms", "After, ms", "Time, at most about 12x"]
    print_table(headings, [line for _, line in sorted(lines, reverse=True)])


PARTS = {"python": in_python, "command": through_the_command, "scaling": scaling}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--sizes", type=int, nargs="+", metavar="ROWS")
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="the cases whose names hold one of these"
    )
    parser.add_argument("--cpu", action="store_true", help="measure Python's processor time, as on a busy machine")
    flags = parser.parse_args()

    def chosen(cases):
        return {name: case for name, case in cases.items() if any(text in name for text in flags.only)}

    warnings.simplefilter("ignore")
    print(machine(), end="\n\n")
    for name in flags.parts:
        PARTS[name](chosen, flags.sizes, process_time if flags.cpu else perf_counter)


if __name__ == "__main__":
    main()
