"""Testing whether a model is wrong on a slice beyond its own doubt, from summaries alone.

It is the test of `inference/misfit.py`: a slice must depart, the same way, from what the model stated and from what
happens on the other rows. A slice's sorted scores hold all that this needs, so streams give the same result.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from calipers.analyses.slice_clusters import Sums, influences
from calipers.blocks import Array, dot, map_blocks, summed
from calipers.inference.differences import benjamini_hochberg
from calipers.inference.misfit import MATERIAL, Measure, Misfit, rate_and_loss
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.scored_rows import ScoredRows
from calipers.inference.usual import UsualRate
from calipers.summaries.losses import sigmoid
from calipers.summaries.moments import Moments
from calipers.summaries.ranking.bins import ScoreBins, cut
from calipers.summaries.ranking.scores import Ranking
from calipers.summaries.slicing.slices import Key
from calipers.summaries.summary import Summary

#: So many of the commonest classes, or labels, are tested each by itself.
_MOST_CLASSES, _MOST_LABELS = 10, 100
#: The errors' root mean square over their mean size is 1.25 if they are normal, and 1.7 if they are log-normal.
_HEAVIEST_TAIL = 2.0
#: Stands for the column of the predicted label's probability.
TOP = -1
_NEGATIVE_AND_POSITIVE = np.array([[0.0], [1.0]])


class Probe(NamedTuple):
    """A measure on one column of scores, or on one target."""

    measure: Measure
    column: int


@dataclass(frozen=True)
class SliceFault:
    column: str
    key: Key
    rows: int
    probe: Probe
    sign: int  #: 1 where the truth lies above the prediction, or the loss above the expected one
    p: float  #: adjusted across the measures; at last across the slices too
    #: The mean truth and the mean prediction. With raw scores, the latter is what such scores usually mean.
    observed: float
    expected: float


class _Evidence(NamedTuple):
    """One probe on the slices of a column."""

    excesses: Array  #: expectations x slices: the mean excess over each
    variances: Array  #: of those means
    effects: Array  #: in the units of `MATERIAL`
    df: Array
    observed: Array
    expected: Array


def probabilities(scores: Array, kind: str) -> Array:
    values = scores.astype(np.float64, copy=False)
    return sigmoid(values) if kind == "logits" else np.exp(values) if kind == "log" else values


def stated_total(ranking: Ranking, kind: str) -> float:
    """The weighted sum of a ranking's probabilities."""

    def add(block: slice) -> float:
        stated = probabilities(ranking.scores(block), kind)
        return summed(stated) if ranking.plain else dot(stated, ranking.weights(block))

    return sum(map_blocks(add, len(ranking.keys)))


@dataclass(frozen=True, eq=False)
class FaultTest:
    """What one model's slices are held to. It is small, and pickles."""

    model: str
    probes: Sequence[Probe]
    curves: Mapping[int, UsualRate]  #: by column; none for a regression

    @classmethod
    def of(cls, model: str, whole: ModelStatistics) -> "FaultTest":
        spec, summary = whole.spec, whole.summary
        if not spec.task.has_truth:
            return cls(model, [], {})
        if not spec.task.classifies:
            names = spec.targets if len(summary.moments) > 1 else [None]
            return cls(model, [Probe(Measure("bias", name), at) for at, name in enumerate(names)], {})
        probes, curves = [], {}
        if summary.top:
            probes, curves = [Probe(Measure("errors"), TOP)], {TOP: UsualRate.of(cut(summary.top[0]), "proba", True)}
        apart = spec.one_score or spec.task.label_sets
        if spec.kind and (apart or spec.probabilistic):
            kind = "log" if spec.kind == "logits" and not apart else spec.kind
            positives = np.array([bins.weight[1].sum() for bins in whole.bins])
            for at in (-positives).argsort(kind="stable")[: _MOST_LABELS if apart else _MOST_CLASSES].tolist():
                # A stated probability keeps a plain curve from blaming a sound slice. A raw score cannot.
                curves[at] = UsualRate.of(whole.bins[at], kind, spec.probabilistic)
                label = spec.positive if spec.one_score else spec.classes[at]
                probes += [Probe(Measure("rate", label), at), Probe(Measure("loss", label), at)][: 1 + apart]
        return cls(model, probes, curves)

    def _misfit(self, probe: Probe, both: tuple[Misfit, Misfit]) -> Misfit:
        rate, loss = both
        if probe.column == TOP:
            return Misfit(-rate.excess, -rate.stated, rate.variance)
        return loss if probe.measure.kind == "loss" else rate

    def tally(self, own: ModelStatistics) -> Array:
        """Of one slice: probes x sums."""
        if not self.curves:
            return np.array([_of_errors(own.summary.moments[probe.column]) for probe in self.probes])
        bins = {at: own.top_bins if own.top_bins and at == TOP else own.bins[at] for at in self.curves}
        both = {at: rate_and_loss(curve, bins[at].middle, _outcomes(bins[at])) for at, curve in self.curves.items()}
        sums = np.zeros((len(self.probes), 9))
        for at, probe in enumerate(self.probes):
            if probe.column == TOP or len(own.summary.rankings[probe.column].keys):  # a label may be unmeasured here
                sums[at] = _of_bins(bins[probe.column], self._misfit(probe, both[probe.column]), probe.column != TOP)
        return sums

    def suspects(self, column: str, slices: Mapping[Key, tuple[Summary, Array]]) -> Iterator["Suspect"]:
        """Each slice and probe whose effect is large enough to act on."""
        keys, tallies = list(slices), np.array([tally for _, tally in slices.values()])
        for index, probe in enumerate(self.probes if len(keys) > 1 else ()):
            found = (_against_curve if self.curves else _against_others)(tallies[:, index].T)
            signs = np.sign(found.effects[0]) if probe.measure.two_sided else np.ones(len(keys))
            for at in np.flatnonzero((found.effects * signs).min(axis=0) >= MATERIAL).tolist():
                rows, means = slices[keys[at]][0].rows, (float(found.observed[at]), float(found.expected[at]))
                fault = SliceFault(column, keys[at], rows, probe, int(signs[at]), 1.0, *means)
                yield Suspect(fault, found.excesses[:, at] * signs[at], found.variances[:, at], float(found.df[at]))

    def exactly(self, fault: SliceFault, summary: Summary) -> SliceFault:
        """With the mean of the probabilities themselves, where the test took the middles of bins."""
        measure, at = fault.probe
        if not self.curves or measure.kind == "loss" or self.curves[at].kind == "score":
            return fault
        ranking = summary.top[0] if at == TOP else summary.rankings[at]
        mean = stated_total(ranking, self.curves[at].kind) / (ranking.positives + ranking.negatives)
        return replace(fault, expected=1 - mean if at == TOP else mean)

    def __call__(self, rows: ScoredRows) -> Iterator[tuple[Hashable, Array]]:
        """For clusters: whether each row counts, its excess over what is usual, and that over what was stated."""
        block, ones = rows.block(self.model), np.ones(len(rows))
        for probe in self.probes:
            if self.curves:
                scored = block.top_label if probe.column == TOP else block.column(probe.column)
                excess, stated, _ = self._misfit(probe, rate_and_loss(self.curves[probe.column], *scored))
            else:
                excess = stated = -block.terms[probe.column]["error"]
            for index, values in enumerate((ones, excess, stated)):
                yield (self.model, probe, index), block.where_measured(probe.column, values)


def _against_curve(sums: Array) -> _Evidence:
    mass, square, observed, excess, stated, unit, null, squares, stated_squares = sums
    # The greater of the null and the sample variance is safe on both sides of a skewed count.
    own, share = np.maximum(null, squares), unit / unit.sum()
    # The slice helped to decide what is usual, so it is contrasted with the other rows.
    excess = excess - share * excess.sum()
    variance = (1 - share) ** 2 * own + share**2 * np.maximum(own.sum() - own, 0)
    return _Evidence(
        np.array([excess, stated]) / mass,
        np.array([variance, np.maximum(null, stated_squares)]) / mass**2,
        np.array([excess / (1 - share), stated]) / unit,
        mass**2 / square - 1,
        observed / mass,
        (observed - stated) / mass,
    )


def _outcomes(bins: ScoreBins) -> Array:
    """Both, unless each bin is one row and so has only its own."""
    return bins.rows[1] if bins.one_row_each else _NEGATIVE_AND_POSITIVE


def _of_bins(bins: ScoreBins, misfit: Misfit, label: int) -> tuple[float, ...]:
    """One probe's sums, of which the third is the weight of the rows with this label."""
    excess, stated, variance = misfit.excess.ravel(), misfit.stated.ravel(), misfit.variance
    mass, squared = bins.pooled_weight, bins.pooled_square
    weight, square = (mass, squared) if bins.one_row_each else (bins.weight.ravel(), bins.square.ravel())
    return (
        *(summed(mass), summed(squared), summed(bins.weight[int(label)])),
        *(dot(weight, excess), dot(weight, stated), dot(mass, variance)),
        *(dot(squared, variance), dot(square, excess * excess), dot(square, stated * stated)),
    )


def _of_errors(moments: Moments) -> list[float]:
    means = [moments.mean(name) for name in ("error", "absolute", "truth")]
    return [moments.total, moments.effective_rows, *means, moments.variance("error"), moments.ends("truth")[0]]


def _against_others(sums: Array) -> _Evidence:
    """The mean error against 0, against that of the other rows, and against the same percentage of the prediction."""
    mass, size, error, absolute, truth, variance, least = sums

    def others(values: Array) -> Array:
        return (mass @ values - mass * values) / (mass.sum() - mass)  # type: ignore[no-any-return]

    # A few skewed errors can look steady by luck, so their spread is at least what their size usually goes with.
    shape = np.fmin(np.sqrt(mass @ (variance + error**2) * mass.sum()) / (mass @ absolute), _HEAVIEST_TAIL)
    own, pred = np.maximum(variance * size / (size - 1), (shape * absolute) ** 2) / size, truth + error
    rest = np.maximum(others(mass * (variance + (error - mass @ error / mass.sum()) ** 2) / size), 0)
    growth = np.where((least.min() >= 0) & (pred > 0) & (others(pred) > 0), pred / others(pred), 1)
    factors = np.array([np.ones(len(mass)), growth, np.zeros(len(mass))])
    excesses, spread = factors * others(error) - error, np.maximum(np.sqrt(variance), 1e-6 * np.abs(truth))
    variances = own + factors**2 * rest / (mass.sum() - mass)
    return _Evidence(excesses, variances, excesses / spread, size - 1, truth, pred)


class Suspect(NamedTuple):
    fault: SliceFault
    excesses: Array  #: over each expectation, the stated one last; all positive
    variances: Array
    df: float

    @property
    def p(self) -> float:
        """The greatest of the t tests' p-values."""
        from scipy.special import stdtr

        p = float(stdtr(self.df, -self.excesses / np.sqrt(self.variances)).max())
        return min(p * (1 + self.fault.probe.measure.two_sided), 1.0) if self.df >= 1 and p >= 0 else 1.0

    def with_clusters(self, model: str, sums: Sums, position: int) -> "Suspect":
        mass, *amounts = (sums[self.fault.column, (model, self.fault.probe, index)][position] for index in range(3))
        parts, df = influences(np.array(amounts), mass)
        usual, stated = (parts**2).sum(axis=1)
        clustered = np.append(np.full(len(self.variances) - 1, usual), stated)
        return self._replace(variances=np.maximum(self.variances, clustered), df=min(self.df, float(df)))


def adjusted(suspects: Sequence[Suspect], probes: int, slices: int) -> list[SliceFault]:
    """Each slice's surest fault, adjusted by Bonferroni across probes and by Benjamini-Hochberg across slices."""
    surest: dict[tuple[str, Key], SliceFault] = {}
    for fault in sorted((replace(each.fault, p=min(each.p * probes, 1.0)) for each in suspects), key=lambda f: f.p):
        surest.setdefault((fault.column, fault.key), fault)
    p = np.array([fault.p for fault in surest.values()] + [1.0] * (slices - len(surest)))
    return [replace(fault, p=q) for fault, q in zip(surest.values(), benjamini_hochberg(p).tolist(), strict=False)]
