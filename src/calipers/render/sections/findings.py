"""What a reader should know before trusting the numbers."""

from collections.abc import Sequence

from calipers.errors import counted
from calipers.render.cells import FEW_ROWS, shows_threshold
from calipers.render.document import Comparison, Detail, Element, Item, Section, Text, Verbatim, joined
from calipers.render.sections.differences import challengers, contenders
from calipers.results.estimates import Finding, Severity
from calipers.results.report import ReportData

#: Notes that answer what `sizes=` asks.
_ASKED_FOR = ("more-data-helps", "learning-plateau")


def of_report(report: ReportData, detail: Detail) -> Section:
    return _section([Item(found.severity, found.code, found.message) for found in _findings(report, detail)])


def of_comparison(comparison: Comparison, detail: Detail) -> Section:
    """Its own findings, those that every model has, and then the leading models' warnings. `all` adds the rest."""
    having: dict[tuple[Severity, str, str], list[str]] = {}
    for model in (comparison.reference, *challengers(comparison, Detail.ALL)):
        for found in _findings(comparison.models[model], detail):
            having.setdefault((found.severity, found.code, found.message), []).append(model)
    leading = {comparison.reference, *challengers(comparison, detail)}
    leading |= {entry.model for entry in comparison.leaderboard[:FEW_ROWS] if entry.tied_with_best}
    shared, own = [], []
    for (severity, code, message), models in having.items():
        if len(models) == len(comparison.models):
            shared.append(Item(severity, code, message))
        elif (severity == "warning" or code in _ASKED_FOR or detail is Detail.ALL) and (
            names := [m for m in models if m in leading]
        ):
            own.append(Item(severity, code, (joined([Verbatim(name) for name in names], ", "), ": ", message)))
    in_the_running = set(contenders(comparison))

    def is_shown(found: Finding) -> bool:
        model = found.evidence.get("model", comparison.reference)
        matters = model in leading and (model in in_the_running or found.code not in ("weak-slice", "weak-segment"))
        return bool(detail) or comparison.design != "paired" or matters

    general = filter(is_shown, comparison.findings)
    items = [*(Item(found.severity, found.code, found.message) for found in general), *shared, *own]
    hidden = sum(found.severity == "warning" and not is_shown(found) for found in comparison.findings)
    hidden += sum(key[0] == "warning" and leading.isdisjoint(models) for key, models in having.items())
    more = Text(f"`all=True` has {counted(hidden, 'warning')} about models further down.", "quiet", on_page=False)
    return _section([*sorted(items, key=lambda item: item.tone != "warning"), *[more] * bool(hidden and not detail)])


def _findings(report: ReportData, detail: Detail) -> Sequence[Finding]:
    """Where accuracy is not shown, it misleads nobody."""
    if shows_threshold(report, detail):
        return report.findings
    return [found for found in report.findings if (found.code, found.severity) != ("accuracy-misleading", "note")]


def _section(items: Sequence[Element]) -> Section:
    none: Element = Text("None: no check found a reason to distrust these numbers.", detail=Detail.PAGE)
    return Section("findings", "Findings", items or [none])
