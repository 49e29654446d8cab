"""The inputs of features.py: the columns of a shop's predictions, each drawn when it is first needed."""

from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import scipy.sparse
from scipy.special import expit, softmax

START = np.datetime64("2025-01-01T00:00:00")


class Columns:
    """`columns[name]` is one column. Names such as `x3` or `model12` stand for any number of their kind."""

    def __init__(self, rows, days=90, folds=5, repeats=3):
        self.rows, self.days, self.folds, self.repeats = rows, days, folds, repeats
        self.rng, self.drawn = np.random.default_rng(rows), {}

    def __getitem__(self, name):
        if name not in self.drawn:
            kind = name.rstrip("0123456789")
            self.drawn[name] = getattr(self, f"_{kind}")(*map(int, filter(None, [name[len(kind) :]])))
        return self.drawn[name]

    def __contains__(self, name):
        return hasattr(self, f"_{name.rstrip('0123456789')}")

    def table(self, names):
        return pa.table({name: self[name] for name in names})

    def noise(self, spread=1.0):
        return self.rng.normal(0, spread, self.rows)

    def words(self, prefix, count):
        """Text with a long tail."""
        codes = (count * self.rng.random(self.rows) ** 2).astype(np.int32)
        return pa.array([f"{prefix}{code}" for code in range(count)]).take(codes)

    @cached_property
    def risk(self):
        return self.rng.logistic(-1.3, 0.8, self.rows)

    def _label(self):
        """The models miss a risk in one region of the first feature."""
        return (self.rng.random(self.rows) < expit(self.risk + 1.5 * (self["x0"] > 1.4))).astype(np.int64)

    def _model(self, number):
        return expit(1.2 * self.risk + self.noise(0.5 + 0.02 * (number % 7)))

    def _price(self):
        return np.exp(3 + self.risk / 3 + self.noise(0.3))

    def _estimate(self, _):
        return np.exp(3 + self.risk / 3 + self.noise(0.1))

    def _grade(self, number):
        """The first is the truth."""
        return np.digitize(self.risk + self.noise(0.6 * bool(number)), [-3, -2, -1, 0])

    def _tag(self, _):
        return (self.risk + self.noise() > 0).astype(np.int64)

    def _chance(self, number):
        return expit(2 * self[f"tag{number}"] - 1.5 + self.noise(1.2))

    def _passed(self, number):
        return (self.risk + self.noise() < 0.02 * (number % 7)).astype(np.float64)

    def _checked(self):
        """A person looked at a tenth of the rows, and at 40 at least."""
        return pa.array(self["label"], mask=self.rng.random(self.rows) > max(0.1, 40 / self.rows))

    def _rated(self):
        return self["checked"].cast(pa.float64())

    def _judge(self):
        return self["label"] ^ (self.rng.random(self.rows) < 0.1)

    def _x(self, number):
        """Measurements, amounts, counts and text, in turn."""
        if number % 4 == 3:
            return self.words("kind", 3 + number % 40)
        normal = self.noise()
        return (normal, np.exp(normal), np.exp(normal + 1).astype(np.int64))[number % 4]

    def _amount(self):
        return np.exp(3 + self.noise()).round(2)

    def _country(self):
        return self.words("country", 12)

    def _device(self):
        return self.words("device", 4)

    def _when(self):
        return START + self.rng.integers(0, self.days * 86_400, self.rows).astype("m8[s]")

    def _stamp(self):
        return pa.array(self["when"]).cast(pa.string())

    def _order(self):
        return pa.array(self.rng.permutation(self.rows)).cast(pa.string())

    def _question(self):
        return self.rng.integers(0, self.rows // 4, self.rows)

    def _fold(self):
        return self.rng.permutation(self.rows) % self.folds

    def _repeat(self):
        return np.arange(self.rows) * self.repeats // self.rows


def stacked(columns, models, role):
    """A table of so many rows, with each model's in a block, in an order of its own."""
    examples = Columns(columns.rows // models)
    names = {"label": "label", "proba": "model{}"} if role == "proba" else {"passed": "passed{}"}
    blocks = []
    for number in range(models):
        block = {name: examples[column.format(number)] for name, column in names.items()}
        block |= {"task": examples["order"], "run": pa.repeat(f"run {number}", examples.rows)}
        blocks.append(pa.table(block).take(columns.rng.permutation(examples.rows)))
    return pa.concat_tables(blocks).combine_chunks()


def tokens(columns, scored, classes=9, length=50):
    """Padded sequences with so many positions in all."""
    rng, shape = columns.rng, (columns.rows // length, length)
    truth = (classes * rng.random(shape) ** 3).astype(np.int64)
    if scored:
        logits = rng.standard_normal((*shape, classes), np.float32) + 2 * np.eye(classes, dtype=np.float32)[truth]
        given = {"logits": logits}
    else:
        given = {"pred": np.where(rng.random(shape) < 0.8, truth, rng.integers(0, classes, shape))}
    padded = np.arange(length) >= rng.integers(length // 2, length + 1, (len(truth), 1))
    return given | {"truth": np.where(padded, -100, truth)}


def sparse_labels(columns, labels=1000, each=3):
    rng, rows = columns.rng, np.repeat(np.arange(columns.rows), each)
    truth, other = (labels * rng.random((2, len(rows))) ** 3).astype(np.int64)
    return [
        scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, at)), (columns.rows, labels))
        for at in (truth, np.where(rng.random(len(rows)) < 0.7, truth, other))
    ]


def class_probabilities(columns, classes=5):
    logits = columns.rng.normal(0, 1.5, (columns.rows, classes))
    return (logits + columns.rng.gumbel(size=logits.shape)).argmax(axis=1), softmax(1.5 * logits, axis=1)


def fitted_search(candidates, splits=5):
    """What `compare_search` reads of a grid search."""
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(candidates)
    merit = rng.normal(0.7, 0.03, candidates)
    results = {f"split{at}_test_score": merit + rng.normal(0, 0.01, candidates) for at in range(splits)}
    results["params"] = [{"alpha": 0.1 * (1 + at // 5), "max_iter": 100 * (1 + at % 5)} for at in range(candidates)]
    results["mean_fit_time"] = rng.random(candidates)
    return SimpleNamespace(
        cv_results_=results,
        n_splits_=splits,
        cv=splits,
        estimator=Ridge(),
        scoring="r2",
        multimetric_=False,
        refit=True,
    )
