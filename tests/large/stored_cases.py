"""What the files in stored/ hold. scripts/make_stored_fixtures.py writes them."""

from pathlib import Path

import calipers as cp

STORED = Path(__file__).parent / "stored"
EXTRAS = {"weight": "w", "count": "n", "by": "country"}
#: Each file's name and its case.
SUMMARIES = {
    "binary": "text labels",
    "multiclass": "class probabilities",
    "multilabel": "label lists",
    "regression": "two targets",
}


def report(rows):
    return cp.evaluate("fraud", proba="p", positive="fraud", costs={"fn": 5}, data=rows, **EXTRAS)


def comparison(rows):
    return cp.compare("y", proba=["p", "rival"], by="member", cluster="customer", data=rows)
