"""A model's metrics, each against the best constant prediction."""

import math
from collections.abc import Mapping
from dataclasses import replace

from calipers.errors import counted
from calipers.inputs.tasks import task_named
from calipers.render.cells import gauge, judge_by, key_metrics, level_text, remarks, row_term, shows_threshold, term
from calipers.render.document import Cell, Column, Detail, EntryTable, Section, Term, Text, Verbatim
from calipers.results.digits import beside, brief, with_interval
from calipers.results.estimates import Estimate
from calipers.results.report import ReportData


def of_report(report: ReportData, detail: Detail) -> Section:
    usual = key_metrics(report, shows_threshold(report, detail))
    key = [*usual, *(name for name in report.requested if name not in report.metrics)]
    others = [name for name in report.metrics if name not in key]
    tables = [_table(report, "Key metrics", key, report)]
    if others:
        more = _table(report, counted(len(others), "more metric"), others, report)
        tables.append(replace(more, detail=Detail.ALL, folded=True))
    lead = [judge_by(report)]
    if report.averages_two_classes:
        lead.append(_both_classes(report))
    if report.targets:
        lead.append(Text(f"Each value is the mean over {len(report.targets):,} targets."))
    if report.folds and report.folds.scores:
        lead.append(Text(f"Values are means over the folds{', except for calibration' * ('ece' in report)}."))
    if report.folds and report.folds.first_repeat_only:
        lead.append(Text("Counts, curves and slices take each row's first prediction."))
    if report.folds and report.cross_fitted:
        lead.append(Text("Each fold is judged at a threshold tuned without it."))
    # Text is too narrow for the page's column of cross-fitted values.
    if fair := [name for name in (key + others if detail else key) if name in report.cross_fitted and not report.folds]:
        title = "Cross-fitted: each row judged at a threshold chosen without it"
        tables.append(replace(_table(report, title, fair, report.cross_fitted), on_page=False))
        words = "Cross-fitted values judge each row at a threshold chosen without it, so expect those on new rows."
        lead.append(Text(words, detail=Detail.PAGE))
    return Section("metrics", "Key metrics", tables, [*lead, Text(_gain(report))])


def _both_classes(report: ReportData) -> Text:
    """Of two classes, a reader takes average precision for the rarer one's, which can be far below the mean."""
    parts: list[str | Term | Verbatim] = ["Both classes count alike"]
    rarer = min(report.classes.values(), key=lambda entry: entry.support)
    if "average_precision" in report.classes.metrics and not math.isnan((own := rarer["average_precision"]).value):
        parts += [", so ", term(report, "average_precision"), " is their mean; that of ", Verbatim(rarer.label)]
        parts.append(f" alone is {with_interval(own)}")
    return Text((*parts, ". For the recall and precision of one, name it with `positive=`."))


def _gain(report: ReportData) -> str:
    """The paired test that the verdict rests on. Empty if there is none."""
    gain = report.gain
    if gain is None or math.isnan(gain.low):
        return ""
    name = f"{'cross-fitted ' * (report.primary in report.cross_fitted)}{report.describe(report.primary).phrase}"
    return f"The model minus the best constant, paired on {name}: {with_interval(gain, signed=True)}, {gain.verdict}."


def _table(
    report: ReportData, title: str, names: list[str], found: Mapping[str, Estimate] | ReportData
) -> EntryTable[str]:
    def heading(name: str) -> Cell:
        meaning, badge = report.describe(name).meaning, ("primary", None) if name == report.primary else None
        return Cell(row_term(report, name), remarks=remarks(found[name]), aside=meaning, badge=badge)

    def track(name: str) -> Cell:
        metric = report.describe(name)
        better = {1: "higher is better", -1: "lower is better", 0: f"{brief(metric.best)} is best"}[metric.direction]
        span = [0.0, metric.best, 1.0 if metric.range == (0, 1) and metric.direction > 0 else math.nan]
        drawn = gauge(found[name], found[name].baseline, span)
        return Cell(gauge=drawn, aside=better if drawn else "")

    def baseline(name: str) -> Cell:
        return Cell("" if math.isnan(found[name].baseline) else beside(found[name].baseline, found[name]))

    level = level_text(report.level)
    columns: list[Column[str]] = [
        Column("metric", heading, "words"),
        Column("value", lambda name: Cell(number=found[name]), "estimate", hook="value", aside=level),
    ]
    if task_named(report.task).has_truth:  # plain values have no scale, and would always fill their track
        columns.append(Column("", track, "gauge", Detail.PAGE))
        columns.append(Column("baseline", baseline, hook="baseline", aside="best constant"))
    if any(name in report.cross_fitted for name in names) and not report.folds:
        fair = report.cross_fitted
        columns.insert(
            2, Column("cross-fitted", lambda n: Cell(number=fair.get(n)), "estimate", Detail.PAGE, "fair", level)
        )
    return EntryTable(title, names, columns, strong=lambda name: name == report.primary, style="metrics")
