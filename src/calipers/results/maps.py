"""Maps from a model's scores to better probabilities, as plain data that JSON stores whole."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from calipers.blocks import Array, extremes, fill
from calipers.inputs.labels import Label
from calipers.results.plain import Stored, to_plain
from calipers.summaries.losses import EPSILON, WORST_LOG_LOSS, log_softmax, sigmoid

_LETTERS = {"proba": "p", "logits": "z", "score": "s"}


def finite(scores: Array) -> Array:
    """An infinite logit stands for a probability that is as near 0 or 1 as float64 can tell."""
    if not scores.size or max(map(abs, map(float, extremes(scores)))) < 1e299:
        return scores
    return np.where(np.abs(scores) >= 1e299, np.sign(scores) * WORST_LOG_LOSS, scores)


def log_odds(scores: Array, kind: str, floor: float) -> Array:
    if kind != "proba":
        return finite(scores)
    clipped = scores.clip(floor, 1 - floor)
    return np.log(clipped) - np.log1p(-clipped)  # type: ignore[no-any-return]


def class_logits(scores: Array, kind: str, floor: float) -> Array:
    if kind == "proba":
        return np.log(scores.clip(floor))  # type: ignore[no-any-return]
    logits = log_softmax(scores)
    return np.where(logits < -1e299, -WORST_LOG_LOSS, logits)


@dataclass(frozen=True)
class Logistic:
    intercept: float
    slope: float
    floor: float = EPSILON  #: probabilities are first kept this far from 0 and 1

    def apply(self, scores: Array, kind: str) -> Array:
        return sigmoid(self.intercept + self.slope * log_odds(scores, kind, self.floor))

    def formula(self, kind: str) -> str:
        x = "log(p / (1 - p))" if kind == "proba" else _LETTERS[kind]
        line = f"{self.intercept:.6g} {'-' if self.slope < 0 else '+'} {abs(self.slope):.6g} * {x}"
        return f"1 / (1 + exp(-({line})))" + _kept(self.floor, "from 0 and 1")


@dataclass(frozen=True)
class Temperature:
    """Of a row of scores, one for each class."""

    temperature: float
    floor: float = EPSILON

    def apply(self, scores: Array, kind: str) -> Array:
        return np.exp(log_softmax(class_logits(scores, kind, self.floor) / self.temperature))

    def formula(self, kind: str) -> str:
        x = "log(p)" if kind == "proba" else _LETTERS[kind]
        return f"softmax({x} / {self.temperature:.6g})" + _kept(self.floor, "from 0")


def _kept(floor: float, where: str) -> str:
    return f", with p kept {floor:.6g} {where}" * (floor > EPSILON)


@dataclass(frozen=True)
class Isotonic:
    x: Sequence[float]  #: ascending scores
    y: Sequence[float]  #: their new probabilities

    def apply(self, scores: Array, kind: str) -> Array:
        return np.interp(finite(scores), self.x, self.y)

    def formula(self, kind: str) -> str:
        return f"interp({_LETTERS[kind]}, x, y), straight between {len(self.x):,} saved points and flat beyond them"


Curve = Logistic | Temperature | Isotonic


@dataclass(frozen=True, eq=False)
class ScoreMap(Stored):
    method: str
    kind: str  #: what it takes: "proba", "logits" or "score"
    task: str
    classes: Sequence[Label]
    positive: Label | None
    #: One for the positive class, a temperature for all the classes, or one for each class or label.
    curves: Sequence[Curve]
    columns: Sequence[str] | None = None  #: the names of the score columns that it was fitted on
    #: Where there were several: the position of each class's, or -1 for the rest of one class against the others.
    positions: Sequence[int] | None = None
    width: int = 1  #: how many there were

    def apply(self, scores: Array) -> Array:
        """To the positive class's scores, or to rows x classes in the order of `classes`."""
        return fill(np.empty(scores.shape), lambda block: self._of_block(scores[block]))

    def _of_block(self, scores: Array) -> Array:
        if self.positive is not None or isinstance(self.curves[0], Temperature):
            return self.curves[0].apply(scores, self.kind)
        kind = self.kind
        if kind == "logits" and self.task != "multilabel":
            scores, kind = np.exp(log_softmax(scores)), "proba"
        mapped = np.column_stack([curve.apply(own, kind) for curve, own in zip(self.curves, scores.T, strict=True)])
        return mapped if self.task == "multilabel" else mapped / mapped.sum(axis=1, keepdims=True)

    @property
    def formula(self) -> str:
        if self.positive is not None or isinstance(self.curves[0], Temperature):
            return self.curves[0].formula(self.kind)
        x = "softmax(z)" if self.kind == "logits" and self.task != "multilabel" else _LETTERS[self.kind]
        if self.method == "isotonic":
            each = f"interp({x}, x, y), straight between its saved points and flat beyond them"
        else:
            x = "log(p / (1 - p))" if self.kind == "proba" else x
            each = f"1 / (1 + exp(-(intercept + slope * {x}))), with its saved intercept and slope"
        return (
            f"for each label, {each}"
            if self.task == "multilabel"
            else f"for each class, {each}; then divided by their sum"
        )

    def to_dict(self) -> dict[str, Any]:
        return {"formula": self.formula, **to_plain(asdict(self))}

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> "ScoreMap":
        own = {name: value for name, value in plain.items() if name not in ("formula", "curves")}
        found = cls(**own, curves=[_curve(entry) for entry in plain["curves"]])
        single = found.positive is not None or (found.curves and isinstance(found.curves[0], Temperature))
        if found.kind not in _LETTERS or len(found.curves) != (1 if single else len(found.classes)):
            raise ValueError("the curves do not fit the classes or the kind of score")
        return found


def _curve(plain: Mapping[str, Any]) -> Curve:
    if "x" in plain:
        x, y = np.array([plain["x"], plain["y"]], np.float64)
        if not (len(x) and np.isfinite(x).all() and (np.diff(x) >= 0).all() and ((y >= 0) & (y <= 1)).all()):
            raise ValueError("x must rise, and y must hold probabilities")
        return Isotonic(x.tolist(), y.tolist())
    if not all(map(math.isfinite, plain.values())) or plain.get("temperature", 1) <= 0 or not 0 < plain["floor"] < 0.5:
        raise ValueError("a coefficient is out of range")
    return Temperature(**plain) if "temperature" in plain else Logistic(**plain)
