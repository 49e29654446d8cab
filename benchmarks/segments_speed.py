"""A whole report with the search for segments, beside tools that only search: python benchmarks/segments_speed.py

pysubgroup asks for NumPy 1, but runs on 2: pip install --no-deps pysubgroup && pip install statsmodels
--quick leaves it out at a million rows.
--cpu counts CPU time, for a busy machine.
"""

import sys
from importlib.util import find_spec
from time import perf_counter, process_time

import numpy as np
import pandas as pd
from scipy.special import expit
from segments import plain
from sklearn.tree import DecisionTreeRegressor
from timing import SMOKE, machine, milliseconds, print_table

import calipers as cp

CLOCK = process_time if "--cpu" in sys.argv else perf_counter
SIZES = (5000,) if SMOKE else (100_000, 1_000_000)


def seconds(call, repeats=1):
    times = []
    for _ in range(repeats):
        start = CLOCK()
        call()
        times.append(CLOCK() - start)
    return min(times)


def peers(features, loss):
    """Each peer's call. Its input is prepared outside the timing."""
    text = features.select_dtypes(exclude="number")
    coded = features.assign(**{name: pd.factorize(column)[0] for name, column in text.items()})
    matrix = coded.to_numpy(np.float32)
    yield "scikit-learn's tree of depth 3", lambda: DecisionTreeRegressor(max_depth=3).fit(matrix, loss)
    if len(loss) > 100_000 and "--quick" in sys.argv:
        return
    if find_spec("pysubgroup"):
        import pysubgroup as ps

        table = features.astype(dict.fromkeys(text, object)).assign(loss=loss)

        def subgroups():
            space = ps.create_selectors(table, ignore=["loss"])
            task = ps.SubgroupDiscoveryTask(table, ps.NumericTarget("loss"), space, ps.StandardQFNumeric(0.5), 5, 2)
            return ps.BeamSearch().execute(task)

        yield "pysubgroup, pairs", subgroups
    if find_spec("sliceline") and len(loss) <= 100_000:  # a million rows need more memory than most machines have
        from sliceline.slicefinder import Slicefinder

        binned = coded.apply(lambda column: column if column.name in text else pd.qcut(column, 8, labels=False))
        yield "sliceline, pairs", lambda: Slicefinder(k=5, max_l=2, min_sup=100, verbose=False).fit(binned, loss)


def measure(rows):
    rng = np.random.default_rng(0)
    table, signal, inside = plain(rng, rows)
    features, proba, truth = pd.DataFrame(table), expit(signal - 1), rng.random(rows) < expit(signal - 1 + 2.5 * inside)
    frame = features.assign(label=truth, proba=proba)
    assert cp.evaluate(data=frame, features="auto").segments
    own = seconds(lambda: cp.evaluate(data=frame, features="auto"), 5)
    for name, call in peers(features, -np.log(np.where(truth, proba, 1 - proba))):
        theirs = seconds(call)
        yield f"{rows:,}", name, milliseconds(theirs), milliseconds(own), f"{theirs / own:.1f}x"


if __name__ == "__main__":
    print(machine(), end="\n\n")
    print_table(["Rows", "Peer", "Its ms", "Calipers ms", "Ratio"], [row for rows in SIZES for row in measure(rows)])
