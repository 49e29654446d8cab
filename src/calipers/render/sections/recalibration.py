"""A recalibration: the map, and the metrics before and after it."""

from dataclasses import replace

from calipers.render.cells import remarks, term
from calipers.render.document import Cell, Column, Comparison, Detail, Document, EntryTable, Section, Text, Verbatim
from calipers.render.sections import document_of
from calipers.results.maps import ScoreMap

_SHOWN = ("log_loss", "brier", "calibration_slope", "calibration_intercept", "ece")
_FITS = {
    "logistic": "a logistic regression on the {}",
    "temperature": "a temperature that divides the {}",
    "isotonic": "isotonic regression",
}
_INPUTS = {"proba": "probability p", "logits": "logit z", "score": "score s"}


def recalibration_document(
    comparison: Comparison, fix: ScoreMap, folds: int, verdict: tuple[str, str], detail: Detail
) -> Document:
    """The comparison's own document, with this in front. By default, only this and how the input was read."""
    before, after = comparison.models["before"], comparison.models["after"]
    names = [name for name in dict.fromkeys([*_SHOWN, *after.requested]) if name in after]
    columns: list[Column[str]] = [
        Column("metric", lambda name: Cell(term(after, name), remarks=remarks(after[name])), "words"),
        Column("before", lambda name: Cell(number=before.metrics.get(name))),
        Column("after", lambda name: Cell(number=after[name])),
    ]
    held_out = f"each of {folds} folds was mapped by a fit on the others"
    held_out += ", with clusters kept whole" * bool(after.clusters)
    pooled = " The folds' maps differ a little, which can move ranking metrics." * bool(detail)
    table = EntryTable(
        "Before and after",
        names,
        columns[:: 2 if fix.kind == "score" else 1],
        notes=[Text(f"After: {held_out}.{pooled}")],
        style="fixed",
    )
    lead = Text(f"The map, fitted on all the rows, takes the model's {_INPUTS[fix.kind]} to:")
    fit = _FITS[fix.method].format("scores" if fix.kind == "score" else "logits")
    own = Section(
        "recalibration",
        "Recalibration",
        [table, lead, Text(Verbatim(fix.formula))],
        methods=[f'The model "after" was recalibrated by {fit}; {held_out}.'],
    )
    whole = document_of(comparison, detail, [own])
    others = [
        s for s in whole.sections if s.name != own.name and s.name != "leaderboard" and (detail or s.name == "methods")
    ]
    return replace(whole, headline=verdict[0], grounds=f" {verdict[1]}", sections=[own, *others], title="Recalibration")
