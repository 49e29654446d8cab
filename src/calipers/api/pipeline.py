"""The flow from rows to a result, the same for every entry point: summaries, later passes, numbers, advice."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from calipers.advice import FindingContext, choose_primary, collect, comparison_verdict, is_negligible, report_verdict
from calipers.analyses.analysis import Analysis
from calipers.analyses.bands import analyse_bands
from calipers.analyses.evaluation import Evaluation, tests_every_pair
from calipers.analyses.first_pass import FirstPass
from calipers.analyses.leaderboard import Test, comparison_numbers
from calipers.analyses.optional import analyse_periods, analyse_proxy, analyse_segments, analyse_slices
from calipers.analyses.report import report_numbers
from calipers.analyses.settling import summarised_as_operated
from calipers.analyses.worst_rows import analyse_worst
from calipers.api.results import Comparison, Report
from calipers.blocks import Array
from calipers.errors import InputError
from calipers.execution.accumulator import Summarised
from calipers.execution.engine import Engine
from calipers.execution.passes import READ_ONCE, reader_of, run_steps
from calipers.execution.rereading import Unwatched
from calipers.inference.row_pass import Steps, together
from calipers.inputs.options import Options
from calipers.inputs.roles import without_fold_hint
from calipers.results.comparison import Design

if TYPE_CHECKING:
    from calipers.analyses.fold_scores import Splitting

#: Each adds its fields to the result. All of them share the readings of the rows.
ANALYSES: list[Callable[[FirstPass], Steps[Analysis]]] = [
    analyse_bands,
    analyse_proxy,
    analyse_slices,
    analyse_segments,
    analyse_periods,
    analyse_worst,
]


class Fits(NamedTuple):
    """What `cross_validate` knows beyond the out-of-fold predictions."""

    splitting: "Splitting | None" = None
    analyses: Sequence[Callable[[FirstPass], Analysis]] = ()


_NO_FITS = Fits()


class _Analysed(NamedTuple):
    evaluation: Evaluation
    analyses: Sequence[Analysis]


# Undefined is a result here, so dividing by zero is no cause for a warning.
@np.errstate(all="ignore")
def run_report(engine: Engine, options: Options, exact: bool = False, fits: Fits = _NO_FITS) -> Report:
    analysed = _read(engine, options, exact, fits)
    return _report(analysed, analysed.evaluation.first.reference, engine.notes, engine)[0]


@np.errstate(all="ignore")
def make_report(summarised: Summarised, options: Options, notes: Sequence[str] = ()) -> Report:
    """From summaries. Later passes see the rows only if they are still held."""
    analysed = _analyse(summarised, options, None)
    return _report(analysed, analysed.evaluation.first.reference, notes, None)[0]


@np.errstate(all="ignore")
def run_comparison(engine: Engine, options: Options, exact: bool = False, fits: Fits = _NO_FITS) -> Comparison:
    evaluation, analyses = analysed = _read(engine, options, exact, fits)
    reports, contexts = {}, {}
    for model in evaluation.whole.models:
        reports[model], contexts[model] = _report(analysed, model, engine.notes, engine)
    added = _joined([analysis.for_comparison(evaluation) for analysis in analyses])
    every_pair = tests_every_pair(evaluation.first)
    p_values = evaluation.p_values() if every_pair else None
    return make_comparison(reports, evaluation.difference, contexts, every_pair, p_values=p_values, **added)


@np.errstate(all="ignore")
def make_comparison(
    reports: Mapping[str, Report],
    test: Test,
    contexts: Mapping[str, FindingContext] | None = None,
    every_pair: bool = True,
    design: Design = "paired",
    p_values: Array | None = None,
    **added: Any,
) -> Comparison:
    """From finished reports with one primary metric, and any test of their differences. `added` are further fields."""
    numbers, gap = comparison_numbers(reports, test, every_pair, design, p_values)
    comparison = Comparison(**{entry.name: getattr(numbers, entry.name) for entry in fields(numbers)} | added)
    comparison.findings = collect(comparison, about_comparisons=True)
    if is_negligible(comparison, gap):
        comparison.rows_needed = None
    comparison.headline, grounds = comparison_verdict(comparison, gap, contexts or {})
    comparison.verdict = f"{comparison.headline} {grounds}"
    return comparison


def _read(engine: Engine, options: Options, exact: bool, fits: Fits) -> _Analysed:
    with suppress(Unwatched):  # the engine keeps checksums the second time
        return _analyse(summarised_as_operated(engine, options, exact), options, engine, exact, fits)
    return _analyse(summarised_as_operated(engine, options, exact), options, engine, exact, fits)


def _first_pass(summarised: Summarised, options: Options, engine: Engine | None) -> FirstPass:
    rereadable = summarised.batches is not None or (engine is not None and engine.repeatable)
    first = FirstPass.of(summarised, options, choose_primary, rereadable)
    if engine is not None and first.clustered and not rereadable:  # only summaries settle for withheld intervals
        raise InputError(READ_ONCE)
    return first


def _analyse(
    summarised: Summarised, options: Options, engine: Engine | None, exact: bool = False, fits: Fits = _NO_FITS
) -> _Analysed:
    def read_again(options: Options) -> FirstPass:
        assert engine is not None
        return _first_pass(summarised_as_operated(engine, options, exact), options, engine)

    if summarised.proxied:
        from calipers.execution.all_rows import ProxyReader, require_served

        require_served(summarised, options, engine)
    first = _first_pass(summarised, options, engine)
    if {"fold", "repeat"}.intersection(summarised.profile.extras):
        from calipers.analyses.folds import with_folds

        first = with_folds(first, engine, fits.splitting, read_again)
    read = reader_of(first.summarised.batches, engine, first.options)
    if summarised.proxied and engine is not None:
        read = ProxyReader(read, engine, first.options)
    steps: dict[int, Steps[Any]] = dict(enumerate([Evaluation.of(first), *(analyse(first) for analyse in ANALYSES)]))
    evaluation, *analyses = run_steps(together(steps), lambda row_pass: read(first.scorings, row_pass)).values()
    return _Analysed(evaluation, [*analyses, *(analyse(first) for analyse in fits.analyses)])


def _report(
    analysed: _Analysed, model: str, notes: Sequence[str], engine: Engine | None
) -> tuple[Report, FindingContext]:
    evaluation, analyses = analysed
    own, numbers = evaluation.whole.models[model], report_numbers(evaluation, model)
    added = _joined([analysis.for_report(evaluation, model) for analysis in analyses])
    if engine is None or evaluation.first.summarised.proxied:
        notes = without_fold_hint(notes)
    numbers.notes, numbers.files = [*notes, *numbers.notes], list(getattr(engine, "files", ()))
    for name, value in added.items():
        setattr(numbers, name, value)
    report = Report.of(numbers, own.summary.rankings[0] if own.spec.one_score else None)
    report._amounts = own.summary.amounts
    evidence = _joined([analysis.for_findings(evaluation, model) for analysis in analyses])
    clusters = evaluation.whole.variance.effective_clusters(model, own)
    if engine is not None:
        evidence |= {"rereadable": engine.repeatable, "scattered": engine.scattered}
    context = FindingContext(report, own, effective_clusters=clusters, **evidence)
    report.findings = collect(context, about_comparisons=False)
    report.headline, grounds = report_verdict(context)
    report.verdict = f"{report.headline} {grounds}"
    return report, context


def _joined(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {name: value for part in parts for name, value in part.items()}
