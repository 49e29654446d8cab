"""The judge's own figures and worth, and whether the labelled rows look like a random sample of all."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from calipers.analyses.analysis import Analysis
from calipers.analyses.evaluation import Evaluation
from calipers.analyses.first_pass import FirstPass
from calipers.analyses.unlabelled_slices import LabelledShares, Tallies
from calipers.blocks import Array
from calipers.errors import quoted
from calipers.inference.intervals import two_sided_p
from calipers.inference.model_statistics import ModelStatistics
from calipers.inference.powered import Powered, mean_results
from calipers.inference.proxy_sums import Sample
from calipers.inference.row_pass import Steps, state_of
from calipers.inference.variance import Track
from calipers.inputs.labels import Label
from calipers.results.estimates import ByMetric, Estimate
from calipers.results.proxy import Proxy
from calipers.summaries.confusion import WEIGHT
from calipers.summaries.slicing.slices import Slices

#: The shares of this many of the commonest classes are compared.
_CLASSES = 20


class Imbalance(NamedTuple):
    """Something that is known on every row, and whose mean over the labelled rows is furthest from that over all."""

    measure: str  #: "proxy", "prediction", "agreement", or a column of `by`
    label: Label | None  #: the class whose share it is, if any
    labelled: float
    overall: float
    p_adjusted: float


def judge_proxy(first: FirstPass) -> Steps[Analysis]:
    # Ranges, periods and crossings are cut to fit the labelled rows, so only plain values can test them.
    slices = {column: sliced.final for column, sliced in first.summarised.partition.by.items()}
    plain = [column for column, own in slices.items() if type(own) is Slices and own.edges is None]
    return _Judged((yield from state_of(LabelledShares(plain) if plain else None)) or {})


@dataclass(frozen=True, eq=False)
class _Judged(Analysis):
    tallies: Tallies

    def for_report(self, evaluation: Evaluation, model: str) -> Mapping[str, Any]:
        whole = evaluation.whole
        variance, own, found = whole.variance, whole.models[model], whole.estimates[model]
        assert isinstance(variance, Powered)
        sample, alone = variance.samples[model], variance.rows.estimates(model, own)
        names, rows = [name for name in found if Track(model, name) in variance.tracks], int(sample.sums.mass[0])
        figures = _figures(own, sample)

        def bias(name: str) -> Estimate:
            figure, estimate = figures[name], found[name]
            if not math.isfinite(figure):
                return Estimate(math.nan, reason="the judge's own figure is not a finite number")
            ends = figure - estimate.high, figure - estimate.low
            return Estimate(figure - estimate.value, *ends, method=estimate.method, reason=estimate.reason)

        def worth(name: str) -> float:
            before, after = (e.settings(Track(model, name), own.statistics[name]) for e in (variance.rows, variance))
            return float(round(min(whole.rows * before.design_effect / after.design_effect, rows), 0))

        judge = {name: Estimate(figures[name], reason="the judge's bias is not in it") for name in names}
        columns = ({name: of(name) for name in names} for of in (judge.get, bias, alone.get, worth))
        return {"proxy": Proxy(rows, *map(ByMetric, columns))}  # type: ignore[arg-type]

    def for_findings(self, evaluation: Evaluation, model: str) -> Mapping[str, Any]:
        variance = evaluation.whole.variance
        assert isinstance(variance, Powered)
        tests = [_tested(variance.samples[model], *measure) for measure in _measures(variance.samples[model])]
        tests += _tested_slices(variance.samples[model], self.tallies)
        furthest = min(tests, key=lambda test: test.p_adjusted)
        return {"imbalance": furthest._replace(p_adjusted=min(furthest.p_adjusted * len(tests), 1.0))}


def _figures(own: ModelStatistics, sample: Sample) -> dict[str, float]:
    """Each metric with the proxy for the truth."""
    found = {
        name: result.then(sample.covariate(("term", result.term))[1]) for name, result in mean_results(own).items()
    }
    if own.counts is not None and (judged := sample.own.judged) is not None:
        classes = (*own.spec.classes, *(f" {code}" for code in range(len(own.spec.classes), judged.classes)))
        spec = replace(own.spec, classes=classes)
        counted = (
            ModelStatistics(replace(own.summary, counts=judged), spec, own.options, own.threshold)
            if (len(classes) > len(own.spec.classes))
            else own
        )
        found |= {name: statistic.value for name, statistic in counted.count_statistics(judged)[0].items()}
    return {name: found.get(name, math.nan) for name in own.statistics}


def _measures(sample: Sample) -> Iterator[tuple[str, Label | None, Array, float, float]]:
    """Each with its values on the labelled rows, and its mean and variance over all the rows."""
    if (judged := sample.own.judged) is None:
        named = ("proxy", "prediction") if sample.spec.task.has_truth else (("term", "value"),)
        yield from ((name if isinstance(name, str) else "proxy", None, *sample.covariate(name)) for name in named)
        return
    (proxy, pred), shares = np.divmod(sample.cells, judged.classes), judged.mass[WEIGHT] / judged.mass[WEIGHT].sum()
    sides = [("proxy", proxy, judged.truth)]
    if sample.block.pred is not None:
        sides.append(("prediction", pred, judged.pred))
        share = float(shares[judged.truth == judged.pred].sum())
        yield "agreement", None, proxy == pred, share, share * (1 - share)
    classes = sample.spec.classes
    for measure, labelled, overall in sides:
        totals = np.bincount(overall, shares, judged.classes)[: len(classes)]
        for code in [1] if judged.classes == 2 else (-totals).argsort()[:_CLASSES].tolist():
            yield measure, classes[code], labelled == code, totals[code], totals[code] * (1 - totals[code])


def _tested_slices(sample: Sample, tallies: Tallies) -> list[Imbalance]:
    """Exact binomial tests of each slice's share of the labelled rows, with each cluster's rows taken to be alike."""
    if not tallies:
        return []
    from scipy.special import betainc

    labelled = trials = float(sample.counts.sum())
    if sample.clusters is not None:
        trials = labelled**2 / float(np.square(np.bincount(sample.clusters, sample.counts)).sum())
    names = sorted(tallies, key=repr)
    overall, seen = (np.array([tallies[name] for name in names]) / [sample.sums.mass[0], labelled]).T
    tails = [
        np.where(share > 0, betainc(np.maximum(trials * share, 1e-9), trials * (1 - share) + 1, chance), 1.0)
        for share, chance in ((seen, overall), (1 - seen, 1 - overall))
    ]
    found = zip(names, seen.tolist(), overall.tolist(), (2 * np.minimum(*tails)).tolist(), strict=True)
    return [Imbalance(f"column {quoted(column)}", label, *numbers) for (column, label), *numbers in found]


def _tested(sample: Sample, measure: str, label: Label | None, values: Array, mean: float, spread: float) -> Imbalance:
    """A z test with the larger of two variances, so that skew on neither side raises a false alarm.

    One is that of all the rows, with each cluster's rows taken to be alike. The other is the sample's about their mean.
    """
    gap = sample.mean(values) - mean
    variance = max(spread * sample.variance_of_sum(np.ones(len(values))), sample.variance_of_sum(values - mean))
    differs = variance > 0 and abs(gap) > 1e-9 * abs(mean)
    p = two_sided_p(gap * sample.total / math.sqrt(variance), math.inf) if differs else 1.0
    return Imbalance(measure, label, mean + gap, float(mean), p)
