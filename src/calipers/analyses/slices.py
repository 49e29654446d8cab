"""The estimates within each slice of the `by` columns, and the differences between models there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from calipers.analyses.analysis import Analysis
from calipers.analyses.evaluation import Evaluation
from calipers.analyses.first_pass import FirstPass
from calipers.analyses.slice_clusters import Amounts, SliceClusterSums, Sums
from calipers.analyses.slice_faults import FaultTest, SliceFault, Suspect, adjusted
from calipers.analyses.slice_gaps import GapRatio, Gaps
from calipers.analyses.slice_tests import SliceEvidence, compare_slices, slice_evidence
from calipers.analyses.subsets import Subset, subsets
from calipers.analyses.unlabelled_slices import UnlabelledSlices
from calipers.blocks import Array
from calipers.inference.intervals import IntervalSettings
from calipers.inference.row_pass import Steps, state_of, together
from calipers.inference.scored_rows import ScoredRows
from calipers.inference.variance import Track
from calipers.inputs.proxies import has_proxy
from calipers.results.estimates import ByLabel, ByMetric, Estimate, Part
from calipers.sorting import groups
from calipers.summaries.slicing.slices import Key, Slices, slice_name

#: A column and one of its slices.
SliceName = tuple[str, Key]
#: A slice may be at fault, or only do worse. The two kinds of test share the level.
_FAMILIES = 2


def find_slices(first: FirstPass) -> Steps[Analysis]:
    by = first.summarised.partition.by
    slices = {column: sliced.final for column, sliced in by.items() if sliced.final}
    if not slices:
        return Analysis()
    summaries = {(c, key): by[c].groups[key] for c in slices for key in slices[c].names if key in by[c].groups}
    tests = {model: FaultTest.of(model, whole) for model, whole in first.models.items()}
    gaps = {model: Gaps.of(model, whole) for model, whole in first.models.items()}
    steps: dict[int, Steps[Any]] = {
        0: subsets(first, partial(_slices_of, slices), summaries, partial(_Slice.of, tests, gaps), with_proxy=True),
        1: state_of(UnlabelledSlices(slices) if first.summarised.proxied else None),
    }
    found, unlabelled = (yield from together(steps)).values()
    columns, alpha = _by_column(found), (1 - first.options.level) / _FAMILIES
    suspects: dict[str, list[Suspect]] = {model: [] for model in tests}
    for model, test in tests.items():
        for column, own in columns.items():
            tallies = {key: (summaries[column, key][model], each.tallies[model]) for key, each in own.items()}
            suspects[model] += (each for each in test.suspects(column, tallies) if each.p * len(test.probes) < alpha)
    sums = None
    if first.clustered and first.rereadable:  # clusters only widen a test, so the others need no second look
        again: list[Amounts] = [
            replace(test, probes=list({each.fault.probe: None for each in suspects[model]}))
            for model, test in tests.items()
        ]
        sums = yield SliceClusterSums(slices, [*again, *gaps.values()])
    faults = {}
    for model, test in tests.items():
        if first.clustered:
            suspects[model] = [
                each.with_clusters(model, sums, slices[each.fault.column].names.index(each.fault.key))
                for each in suspects[model]
                if sums is not None
            ]
        faults[model] = [
            test.exactly(replace(fault, p=fault.p * _FAMILIES), summaries[fault.column, fault.key][model])
            for fault in adjusted(suspects[model], len(test.probes), len(found))
            if fault.p < alpha
        ]
    between = {model: _gaps(own, slices, columns, sums) for model, own in gaps.items()}
    families = {model: _FAMILIES if test.probes else 1 for model, test in tests.items()}
    return _Sliced(found, faults, between, families, sorted(unlabelled or (), key=repr))


def _gaps(
    gaps: Gaps, slices: Mapping[str, Slices], columns: Mapping[str, Mapping[Key, "_Slice"]], sums: Sums | None
) -> dict[str, ByLabel[Part]]:
    parts, model = {}, gaps.model
    for column, own in columns.items():
        positions = {key: at for at, key in enumerate(slices[column].names)}
        found = gaps.between(
            [each.ratios[model] for each in own.values()],
            [each.of_labelled_rows[model] for each in own.values()],
            next(iter(own.values())).evidence[model][1],
            None if sums is None else (sums, column, [positions[key] for key in own]),
        )
        for (key, each), estimates in zip(own.items(), found, strict=True):
            parts[column, key] = Part(slice_name(key), each.rows, estimates)
    return _by_label(parts)


def _slices_of(slices: Mapping[str, Slices], rows: ScoredRows) -> Iterator[tuple[SliceName, Array]]:
    for column, own in slices.items():
        codes = own.codes(rows.batch.by[column])
        if has_proxy(rows.batch):
            codes = codes.astype(np.intp)
            for at in own.strangers(rows.batch.by[column]).values():
                codes[at] = len(own.names)
        for code, at in groups(rows.aligned(codes)):
            if code < len(own.names):
                yield (column, own.names[code]), at


class _Slice(NamedTuple):
    rows: int
    estimates: Mapping[str, ByMetric[Estimate]]
    of_labelled_rows: Mapping[str, ByMetric[Estimate]]  #: the same, unless there is a proxy
    evidence: Mapping[str, tuple[SliceEvidence, IntervalSettings]]
    tallies: Mapping[str, Array]
    ratios: Mapping[str, Sequence[GapRatio]]
    subset: Subset | None  #: kept only for a comparison's paired tests

    @classmethod
    def of(cls, tests: Mapping[str, FaultTest], gaps: Mapping[str, Gaps], subset: Subset) -> "_Slice":
        evidence, variance = {}, subset.variance.of_labelled_rows
        plain = subset if variance is subset.variance else Subset(subset.models, variance)
        for model, own in subset.models.items():
            found = slice_evidence(own)
            # Mean recall has no statistic of its own, so the task names one with the same design effect.
            name = own.spec.task.slice_test_metric if found.measure == "recall" else found.measure
            evidence[model] = found, variance.settings(Track(model, name), own.statistics[name])
        tallies = {model: tests[model].tally(own) for model, own in subset.models.items()}
        ratios = {model: gaps[model].ratios(own) for model, own in subset.models.items()}
        return cls(
            subset.rows,
            subset.estimates,
            plain.estimates,
            evidence,
            tallies,
            ratios,
            subset if len(evidence) > 1 else None,
        )


@dataclass(frozen=True, eq=False)
class _Sliced(Analysis):
    slices: Mapping[SliceName, _Slice]
    # The rest is by model.
    faults: Mapping[str, Sequence[SliceFault]]
    gaps: Mapping[str, Mapping[str, ByLabel[Part]]]
    families: Mapping[str, int]
    unlabelled: Sequence[SliceName]  #: those that have only proxy labels

    def for_report(self, evaluation: Evaluation, model: str) -> Mapping[str, Any]:
        parts = {name: Part(slice_name(name[1]), own.rows, own.estimates[model]) for name, own in self.slices.items()}
        gaps, unknown = self.gaps[model], Estimate(np.nan, reason="no row has a true label")
        if self.unlabelled:
            known: dict[SliceName, Part] = {(c, key): part for c, own in gaps.items() for key, part in own.items()}
            for column, key in self.unlabelled:
                for table, names in ((parts, evaluation.whole.estimates[model]), (known, next(iter(known.values())))):
                    table[column, key] = Part(slice_name(key), 0, dict.fromkeys(names, unknown))
            gaps = _by_label(known)
        return {"slices": _by_label(parts), "slice_gaps": gaps}

    def for_findings(self, evaluation: Evaluation, model: str) -> Mapping[str, Any]:
        evidence = _by_column({name: own.evidence[model] for name, own in self.slices.items()})
        tests = compare_slices(evidence, evaluation.whole.models[model], self.families[model])
        return {"slice_tests": tests, "slice_faults": self.faults[model]}

    def for_comparison(self, evaluation: Evaluation) -> Mapping[str, Any]:
        """Each challenger's and metric's differences, adjusted across all the slices."""
        tables = evaluation.differences_within([own.subset for own in self.slices.values() if own.subset])
        return {"slices": _by_label(dict(zip(self.slices, tables, strict=True)))}


def _by_column(values: Mapping[SliceName, Any]) -> dict[str, dict[Key, Any]]:
    found: dict[str, dict[Key, Any]] = {}
    for (column, key), value in values.items():
        found.setdefault(column, {})[key] = value
    return found


def _by_label(values: Mapping[SliceName, Any]) -> dict[str, ByLabel[Any]]:
    return {c: ByLabel({slice_name(key): value for key, value in own.items()}) for c, own in _by_column(values).items()}
