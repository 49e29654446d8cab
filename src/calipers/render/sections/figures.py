"""The figures that belong to no other section."""

from calipers.render.document import Comparison, Detail, Figures, Section, Text
from calipers.render.worst import PANELS, of_all
from calipers.results.cutoffs import has_both_classes, share_a_scale
from calipers.results.report import ReportData


def of_report(report: ReportData, detail: Detail) -> Section:
    # The explorer shows the scores, and the confusion matrix too unless a judge or given labels change it.
    explored = ["scores", *["confusion"] * (report.threshold is not None and not report.proxy)]
    explored *= detail == Detail.PAGE and has_both_classes(report)
    cut = of_all(PANELS, len(report.targets), "targets")
    return Section("figures", "Figures", [Figures(report, explored)], [Text(cut and f"These are {cut}, by R².")])


def of_comparison(comparison: Comparison, detail: Detail) -> Section:
    drawn = detail == Detail.PAGE and comparison.design == "paired"
    explored = ["scores"] * (drawn and share_a_scale(comparison.models.values()))
    return Section("figures", "Figures", [Figures(comparison, explored)])


def of_each_model(comparison: Comparison, detail: Detail) -> Section:
    cut = f"The best {PANELS} of {len(comparison.models)} models." * (len(comparison.models) > PANELS)
    return Section("models", "Model by model", [Figures(comparison)], [Text(cut)])
