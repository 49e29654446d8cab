"""Each challenger minus the reference, on the same rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from calipers.errors import counted, series
from calipers.render.cells import FEW_ROWS, difference_columns, key_metrics, remarks, row_term, shows_threshold, term
from calipers.render.document import (
    Cell,
    Column,
    Comparison,
    Detail,
    Element,
    EntryTable,
    Figures,
    Section,
    Text,
    Verbatim,
    Words,
)
from calipers.render.worst import PANELS
from calipers.results.estimates import Difference, Estimate
from calipers.results.report import ReportData


def challengers(comparison: Comparison, detail: Detail) -> list[str]:
    """Those that get tables of their own, best first."""
    ranked = [entry.model for entry in comparison.leaderboard if entry.model != comparison.reference]
    return ranked[: detail.most(PANELS, PANELS)]


def contenders(comparison: Comparison) -> list[str]:
    """Of several challengers, one that is worse overall will not be chosen, so where it is worse decides nothing."""
    ranked, name = challengers(comparison, Detail.ALL), comparison.primary
    return [m for m in ranked if len(ranked) == 1 or comparison.fair_differences(m)[name].verdict != "worse"]


def nowhere_worse(comparison: Comparison, places: str) -> Words:
    """The sentence for slices or periods in which none of the `contenders` is worse."""
    reference, left = Verbatim(comparison.reference), len(contenders(comparison))
    if not left:
        return "Every challenger is worse than ", reference, " overall."
    who = "a challenger" if len(comparison.differences) > 1 else Verbatim(next(iter(comparison.differences)))
    others = ", apart from those that are worse overall" * (left < len(comparison.differences))
    return f"In {places} is ", who, " clearly worse than ", reference, f"{others}."


def unjudged(result: ReportData | Comparison, found: Sequence[Estimate | Difference], noun: str) -> str:
    """That no slice or period stands out says little of those without an interval, as when each is one cluster."""
    lacking = sum(math.isnan(each.low) for each in found)
    if not lacking:
        return ""
    which = f"any {noun}" if lacking == len(found) else counted(lacking, noun)
    return f" But {result.describe(result.primary).phrase} has no interval in {which}, so a fault there can go unseen."


def challengers_left_out(comparison: Comparison, detail: Detail) -> Text:
    shown, total = len(challengers(comparison, detail)), len(comparison.differences)
    return Text(f"The tables show the best {shown} of {total} challengers." * (shown < total))


def of_comparison(comparison: Comparison, detail: Detail) -> Section:
    if detail is Detail.DEFAULT and len(comparison.differences) > 1:
        return Section("differences", "Differences", list(_side_by_side(comparison)))
    models = challengers(comparison, detail)
    tables = [
        table
        for model in models
        for fair in ((False, True) if comparison.cross_fitted else (False,))
        for table in _tables(comparison, model, fair, detail, explained=model == models[0] and not fair)
    ]
    paired = "Each is measured on the same rows, so it can be clear even where the models' own intervals overlap."
    lead = [
        Text(paired * (comparison.design == "paired"), detail=Detail.PAGE),
        challengers_left_out(comparison, detail),
    ]
    return Section("differences", "Differences", [Figures(comparison), *tables], lead)


def _key_metrics(comparison: Comparison, model: str, detail: Detail) -> list[str]:
    reports = comparison.models[model], comparison.models[comparison.reference]
    return key_metrics(reports[0], any(shows_threshold(report, detail) for report in reports))


def _lacking(report: ReportData, lacking: Mapping[str, str]) -> list[Text]:
    return [Text((term(report, name), f": undefined, since {reason}.")) for name, reason in lacking.items()]


def _side_by_side(comparison: Comparison) -> Iterator[EntryTable[str]]:
    """A row for each of several challengers: on the primary metric, and on each that was asked for."""
    reference, ranked = comparison.models[comparison.reference], challengers(comparison, Detail.ALL)
    shown = ranked[:FEW_ROWS]
    gaps = {model: comparison.fair_differences(model) for model in shown}
    cut = f"the best {len(shown)} of {len(ranked):,}" * (len(shown) < len(ranked))

    def heading(name: str, model: str) -> Cell:
        own, said = gaps[model], remarks(gaps[model][name])
        if name == comparison.primary and own[name].verdict != "worse":
            others = [other for other in _key_metrics(comparison, model, Detail.DEFAULT) if other in own]
            if worse := [other for other in others if own[other].verdict == "worse"]:
                said.append(f"worse on {series(worse)}")
        return Cell(Verbatim(model), remarks=said)

    def table(name: str) -> EntryTable[str]:
        models = [model for model in shown if name in gaps[model]]
        fair = any(name in comparison.cross_fitted.get(model, ()) for model in models)
        title = term(reference, name), " of each challenger minus ", Verbatim(comparison.reference)
        columns: list[Column[str]] = [Column("model", partial(heading, name), "words")]
        columns += difference_columns(lambda model: gaps[model][name])
        return EntryTable((title, ", cross-fitted" * fair), models, columns, cut=cut)

    asked = [name for name in reference.requested if any(name in own for own in gaps.values())]
    *tables, last = map(table, dict.fromkeys([comparison.primary, *asked]))
    lacking = {name: why for report in comparison.models.values() for name, why in report.lacking.items()}
    yield from tables
    yield replace(last, notes=[*_lacking(reference, lacking), Text("`all=True` has the other metrics.")])


def _tables(comparison: Comparison, model: str, fair: bool, detail: Detail, explained: bool) -> Iterator[Element]:
    """The key metrics, and the others."""
    report, gaps = comparison.models[model], (comparison.cross_fitted if fair else comparison.differences)[model]

    def heading(name: str) -> Cell:
        meaning = report.describe(name).meaning * explained
        return Cell(row_term(report, name), remarks=remarks(gaps[name]), aside=meaning)

    def own(model: str) -> Mapping[str, Estimate]:
        each = comparison.models[model]
        return {**each.metrics, **(each.cross_fitted if fair else {})}

    sides = {each: own(each) for each in (comparison.reference, model)}

    def value(model: str, name: str) -> Cell:
        return Cell(number=sides[model].get(name), among=[side[name] for side in sides.values() if name in side])

    key = [name for name in _key_metrics(comparison, model, detail) if name in gaps]
    if not (detail or fair):  # where there is a cross-fitted difference, that is the one to decide by
        key = [name for name in key if name not in comparison.cross_fitted.get(model, ())]
    same = [name for name in key if gaps[name].value == 0 and not detail]
    same = same if len(same) > 1 else []
    key = [name for name in key if name not in same or name == comparison.primary]
    title = Verbatim(model), " minus ", Verbatim(comparison.reference), ", cross-fitted" * fair
    columns = [Column("metric", heading, "words"), *difference_columns(gaps.__getitem__)]
    columns += [Column(Verbatim(each), partial(value, each), detail=Detail.PAGE) for each in sides]
    note = "Each row is judged at a threshold chosen without it, so expect these on new rows." * fair
    table = EntryTable(title, key, columns, strong=lambda name: name == comparison.primary, style="fixed")
    lacking = {} if fair else {**comparison.models[comparison.reference].lacking, **report.lacking}
    notes = _lacking(report, lacking)
    if equal := [name for name in same if name not in key]:
        notes.insert(0, Text(f"The two have the same {'cross-fitted ' * fair}{series(equal)}."))
    if key:
        yield replace(table, notes=[Text(note, detail=Detail.PAGE), *notes])
    else:
        yield from notes
    if others := [name for name in gaps if name not in key]:
        more = title, f": {counted(len(others), 'more metric')}"
        yield replace(table, title=more, entries=others, detail=Detail.ALL, folded=True)
