"""What only the fits of a cross-validation can show: training scores, the learning curve, and failures."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from calipers.analyses.analysis import Analysis
from calipers.analyses.evaluation import Evaluation
from calipers.analyses.first_pass import FirstPass
from calipers.inference.held_rows import Held
from calipers.inference.scored_rows import ScoredRows
from calipers.inference.values_only import values_of
from calipers.inputs.checking import check
from calipers.inputs.raw import RawBatch
from calipers.results.estimates import ByLabel, ByMetric, Estimate, Part
from calipers.results.plain import Columns
from calipers.sorting import groups
from calipers.summaries.building import summarise
from calipers.summaries.summary import Summary

_NO_INTERVAL = "no interval, since the model was fitted to these rows"


def _folds(rows: ScoredRows) -> Any:
    return groups(rows.aligned(rows.batch.columns["fold"].labels.codes))


def _checked(first: FirstPass, raw: RawBatch) -> ScoredRows:
    """Further predictions of some of the models, read as the first pass read their held-out ones."""
    batch = check(raw, replace(first.options, only_repeat=None))
    return ScoredRows.of(batch, {model: first.scorings[model] for model in raw.models})


def summary_of(first: FirstPass, raw: RawBatch) -> Summary:
    """Of the one model in `raw`."""
    ((model, rows),) = _checked(first, raw).models.items()
    return summarise(rows, first.scorings[model].spec, {}, False)


def training_scores(first: FirstPass, raw: RawBatch) -> dict[str, ByMetric[Estimate]]:
    """Each model's metrics on its own training rows, as means over the fits. `raw` tells the fits apart by `fold`."""
    rows = _checked(first, raw)
    held, folds, found = Held([rows.batch], rows.scorings, _folds), _folds(rows), {}
    for model, (spec, threshold, _) in rows.scorings.items():
        own = rows.models[model]
        pieces = [
            (summarise(own[at], spec, {}, False), threshold, partial(held.rows, model, fold)) for fold, at in folds
        ]
        fits = [each.statistics for each in values_of(pieces, spec, first.options)]
        found[model] = ByMetric({name: _mean([fit[name] for fit in fits if name in fit]) for name in fits[0]})
    return found


def _mean(statistics: Any) -> Estimate:
    known = [(each.value, each.baseline) for each in statistics if not math.isnan(each.value)]
    if not known:
        return Estimate(np.nan, reason=statistics[0].reason or "no fit gives it a value")
    value, baseline = (sum(column) / len(known) for column in zip(*known, strict=True))
    return Estimate(float(value), baseline=float(baseline), reason=_NO_INTERVAL)


@dataclass(frozen=True, eq=False)
class Training(Analysis):
    train: Mapping[str, ByMetric[Estimate]]
    scored_rows: int  #: behind `train`, in all the fits together
    #: Each model's held-out metrics by its training rows, and the table of its curve.
    learning: Mapping[str, tuple[ByLabel[Part], Columns]]
    failures: Mapping[str, Mapping[str, str]]  #: of each model: the sizes that were left out, and the error

    def for_report(self, evaluation: Evaluation, model: str) -> Mapping[str, Any]:
        found: dict[str, Any] = {"train": self.train[model]} if model in self.train else {}
        if model in self.learning:
            found["learning"], found["learning_curve"] = self.learning[model]
        return found

    def for_findings(self, evaluation: Evaluation, model: str) -> Mapping[str, Any]:
        return {"failures": self.failures.get(model, {}), "training_rows": self.scored_rows, "own_fits": True}
