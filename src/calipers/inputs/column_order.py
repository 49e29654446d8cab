"""Whether the rows contradict the class that a score column was assumed to be for.

A model with no skill must not be refused for its luck, so each test has a level of about 1 in 100,000 and also asks
for an effect of some size. Rows in clusters are less evidence than their number says, and need a larger effect.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from calipers.blocks import Array, cached
from calipers.errors import InputError, listed, quoted
from calipers.inputs.columns import only_numbered
from calipers.inputs.labels import Label
from calipers.inputs.profile import ColumnProfile
from calipers.inputs.spec import Spec

#: The normal quantile of 1e-5; and -ln(1e-4), for a tail bound that overstates the tail over tenfold.
_QUANTILE, _LOG_ODDS = 4.265, 9.21
#: The least kappa, or distance of a ROC AUC from 0.5: for independent rows, and for clustered ones.
_LEAST_EFFECT = {False: 0.05, True: 0.25}
_MOST_LISTED = 30


@dataclass(frozen=True, eq=False)
class Votes:
    """How many rows of each class give a column their top score: the occupied cells, numbered as the classes are."""

    size: int
    label: Array
    column: Array
    rows: Array

    @cached
    def total(self) -> float:
        return float(self.rows.sum())

    @cached
    def shares(self) -> tuple[Array, Array]:
        """Of each class, and of each column."""
        label, column = (np.bincount(side, self.rows, self.size) / self.total for side in (self.label, self.column))
        return label, column

    @cached
    def residuals(self) -> Array:
        """Each cell's rows beyond chance, in standard deviations (Haberman's adjusted residuals)."""
        label, column = self.shares[0][self.label], self.shares[1][self.column]
        expected = self.total * label * column
        return (self.rows - expected) / np.sqrt(expected * (1 - label) * (1 - column) + 0.25)  # type: ignore[no-any-return]

    def excess(self, reading: Array, among: Array) -> float:
        """The hits beyond chance in some classes, if class `k` has column `reading[k]`."""
        hits = self.rows[among[self.label] & (reading[self.label] == self.column)].sum()
        return float(hits - self.total * (self.shares[0] * self.shares[1][reading])[among].sum())

    def best_reading(self) -> Array:
        """A column for each class, giving out the cells that stand out most first."""
        columns: dict[int, int] = {}
        free = dict.fromkeys(range(self.size))
        order = (-self.residuals).argsort(kind="stable")[: min(4 * self.size, np.count_nonzero(self.residuals > 0))]
        pairs = zip(self.label[order].tolist(), self.column[order].tolist(), strict=True)
        for label, column in (*pairs, *((own, own) for own in range(self.size))):
            if label not in columns and column in free:
                columns[label] = column
                del free[column]
        rest = iter(free)
        return np.array([columns[label] if label in columns else next(rest) for label in range(self.size)])

    def favours(self, reading: Array, log_tried: float, clustered: bool) -> bool:
        """Whether this reading, one of exp(`log_tried`), fits clearly better than each class's own column does."""
        own = np.arange(self.size)
        moved = reading != own
        rival, assumed = self.excess(reading, moved), self.excess(own, moved)
        # Scores that point the wrong way, such as distances, avoid their own column more than they seek any other.
        gain = rival - 2 * max(assumed, 0)
        if gain <= 0 or rival < -0.75 * assumed:
            return False
        label, column = self.shares[0][moved], self.shares[1][reading][moved]
        chance = label * column
        kappa = rival / (self.total * ((label + column) / 2 - chance).sum())
        # The variance of the hits when rows are shuffled (Fleiss, Cohen and Everitt 1969), in Bennett's inequality.
        # Taking a row from a class that fills most of the table moves the hits by up to 2.
        variance = self.total * max(chance.sum() + chance.sum() ** 2 - chance @ (label + column), 1e-12)
        step = 1 + chance.max()
        reach = step * gain / variance
        exponent = variance / step**2 * ((1 + reach) * math.log1p(reach) - reach)
        return bool(kappa >= _LEAST_EFFECT[clustered] and exponent > _LOG_ODDS + log_tried)


def confirm_order(votes: Votes, spec: Spec, scores: ColumnProfile, clustered: bool) -> None:
    """Refuse several columns whose rows fit another order of the classes."""
    assert spec.score_columns is not None
    best = votes.best_reading()
    moved = int(np.count_nonzero(best != np.arange(votes.size)))
    if not moved:
        return
    found = None
    class_at = np.argsort(spec.score_columns)
    for order in _usual_orders(spec.classes):
        reading = class_at[np.argsort(order)]
        if votes.favours(reading, 0, clustered):
            found = reading
            break
    # One class that the model takes for another is a weakness. Columns out of order displace at least two.
    links = (best[votes.label] == votes.column) & (votes.label != votes.column) & (votes.residuals > 2)
    tried = min(moved * math.log(votes.size), math.lgamma(votes.size + 1))
    if links.sum() > 1 and votes.favours(best, tried, clustered):
        everyone = np.ones(votes.size, bool)
        if found is None or votes.excess(best, everyone) > 1.1 * votes.excess(found, everyone):
            found = best
    if found is not None:
        raise _other_order(spec, scores, found)


def confirm_sorting(tables: Iterable[Votes], spec: Spec, truth: ColumnProfile, scores: ColumnProfile) -> None:
    """Some labels have two natural orders. Then the rows must show that unnamed columns are in the assumed one."""
    assert spec.score_columns is not None
    if scores.width != len(spec.classes) or (scores.names and not only_numbered(scores.names)):
        return
    codes = {label: code for code, label in enumerate(spec.classes)}
    if set(truth.order or ()) >= set(codes):
        order = [codes[label] for label in dict.fromkeys(truth.order or ()) if label in codes]
        cause, when = "an ordered categorical", "the order of its categories"
    elif truth.text and not any(isinstance(label, str) for label in codes):
        order = next(_usual_orders(spec.classes))
        cause, when = "numbers written as text", "the order of text, as from predict_proba"
    else:
        return
    own, reading = np.arange(len(order)), np.argsort(spec.score_columns)[np.argsort(order)]
    if (reading == own).all():
        return
    for votes in tables:
        moved = reading[votes.label] != votes.label
        hits, rival = (votes.rows[moved & (column[votes.label] == votes.column)].sum() for column in (own, reading))
        if hits - rival > 2 * math.sqrt(hits + rival) or hits > rival == 0:  # the sign test
            return
    assumed, other = _orders(spec, reading)
    raise InputError(
        f"{truth.title} holds {cause}, which can be sorted in two ways, and the rows do not show which the columns of "
        f"{scores.title} follow.\nFor {when}, pass {_argument(other)}. Otherwise pass {_argument(assumed)}."
    )


def _usual_orders(classes: Sequence[Label]) -> Iterator[list[int]]:
    """The classes' positions as programs sort them: as text, in any letter case, and by the numbers within them."""
    texts = [str(label) for label in classes]
    natural = [[int(s) if k % 2 else s for k, s in enumerate(re.split(r"(\d{1,30})", text))] for text in texts]
    for keys in (texts, [text.casefold() for text in texts], natural):
        yield sorted(range(len(texts)), key=keys.__getitem__)


def _orders(spec: Spec, reading: Array) -> list[list[Label]]:
    """The class of each column: as assumed, and under another reading."""
    columns = np.array(spec.score_columns)
    return [[spec.classes[code] for code in np.argsort(order)] for order in (columns, columns[reading])]


def _other_order(spec: Spec, scores: ColumnProfile, reading: Array) -> InputError:
    assumed, fitting = _orders(spec, reading)
    title = scores.title if scores.title.startswith("columns ") else f"columns of {scores.title}"
    if spec.assumed == "numbered":
        fix = "Name each column after its class. If they are named rightly, say so with"
    elif len(fitting) <= _MOST_LISTED:
        fix = f"If that is their order, pass {_argument(fitting)}. If the model really is that wrong, pass"
    else:
        fix = "Pass the model's own list of classes, such as scikit-learn's classes_, as"
    return InputError(
        f"The {title} were taken to be for the classes {listed(assumed, 12)}, but the rows fit "
        f"{listed(fitting, 12)} far better.\n{fix} {_argument(assumed)}."
    )


def _argument(classes: Sequence[Label]) -> str:
    whole = len(classes) <= _MOST_LISTED
    return f"`classes=[{', '.join(quoted(label, 200) for label in classes)}]`" if whole else "`classes=`"


def confirm_direction(rows: Array, spec: Spec, scores: ColumnProfile, clustered: bool) -> None:
    """Refuse scores that are the other class's. `rows` counts the two classes in each bin of ascending scores."""
    first, second = rows.astype(np.float64)
    pairs = first.sum() * second.sum()
    area = float(second @ (first.cumsum() - first / 2) / pairs) if pairs else 0.5
    # Mann and Whitney's test, without the correction for ties, which would only make it bolder.
    margin = max(_QUANTILE * math.sqrt((rows.sum() + 1) / (12 * max(pairs, 1))), _LEAST_EFFECT[clustered])
    other, own = spec.classes
    if spec.assumed == "index" and area <= 0.5 + margin:
        raise InputError(
            f"Cannot tell which class is the positive one for {scores.title}: its name may be the class {quoted(own)}, "
            "or only the number that a table's first column gets."
            f"\nPass `positive={quoted(other)}` or `positive={quoted(own)}`."
        )
    if area >= 0.5 - margin:
        return
    if scores.width == 2:
        raise _other_order(spec, scores, np.array([1, 0]))
    if scores.width > 2:
        raise _other_column(spec, scores, "score it lowest")
    raise InputError(
        f"By its name, {scores.title} was taken to score the class {quoted(own)}, but it is clearly higher for "
        f"{quoted(other)}.\nIf it scores that class, pass `positive={quoted(other)}`"
        f"{' and rename it' * (spec.assumed == 'numbered')}. If the model really is that wrong, pass "
        f"`positive={quoted(own)}`."
    )


def confirm_column(tops: Sequence[int], spec: Spec, scores: ColumnProfile, clustered: bool) -> None:
    """For one class against the rest. `tops` counts each column's top scores among the rest, then among that class."""
    assert spec.score_columns is not None
    size, own = scores.width, spec.score_columns[1]
    columns = np.tile(np.arange(size), 2)
    votes = Votes(size, np.repeat([(own + 1) % size, own], size), columns, np.array(tops, np.float64))
    reading = np.arange(size)
    reading[own] = votes.residuals[size:].argmax()
    if votes.favours(reading, math.log(size), clustered):
        raise _other_column(spec, scores, f"favour column {reading[own]}")


def _other_column(spec: Spec, scores: ColumnProfile, cause: str) -> InputError:
    assert spec.score_columns is not None
    return InputError(
        f"Column {spec.score_columns[1]} of {scores.title} (counting from 0) was taken to be for the class "
        f"{quoted(spec.positive)}, but that class's rows {cause}.\nList every class in the order of the columns, as "
        "`classes=`."
    )
