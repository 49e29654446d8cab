"""What `calibrate` returns: a map of scores, and how it did on held-out rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from calipers.advice.recalibration import is_worthwhile, recalibration_verdict
from calipers.api.results import Comparison
from calipers.api.shown import Shown
from calipers.blocks import Array
from calipers.inputs.arguments import ArrayLike
from calipers.inputs.new_scores import new_scores
from calipers.inputs.places import Place
from calipers.inputs.raw import InputColumn, row_number
from calipers.inputs.rows import positive_column
from calipers.render.document import Detail, Document
from calipers.render.sections.recalibration import recalibration_document
from calipers.results.maps import ScoreMap
from calipers.results.plain import Stored
from calipers.results.report import FORMAT

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(eq=False, repr=False)
class Recalibration(Shown, Stored):
    """A map that corrects a model's probabilities. Its tables, figures and page are those of its `comparison`.

    Attributes:
        map: The map, fitted on all the rows. Its `curves` hold the coefficients or the points.
        comparison: Of the models "before" and "after". In the second, each row was mapped by a fit on the other folds.
        folds: How many there were.

    Examples:
        >>> import calipers as cp
        >>> fix = cp.calibrate([1, 1, 1, 0, 1, 0, 0, 0] * 50, proba=([0.99] * 4 + [0.01] * 4) * 50)
        >>> fix.comparison.differences["after"]["log_loss"].verdict
        'better'
        >>> fix.save("fix.json")
        >>> cp.load("fix.json") == fix
        True
    """

    map: ScoreMap
    comparison: Comparison
    folds: int

    @property
    def _data(self) -> Comparison:
        return self.comparison

    @property
    def formula(self) -> str:
        """The new probability, from the model's probability p, logit z or score s, to six digits."""
        return self.map.formula

    @property
    def worthwhile(self) -> bool:
        """Whether the map clearly lowers the held-out log loss, and by at least 0.5%."""
        return is_worthwhile(self.comparison)

    @property
    def verdict(self) -> str:
        """That in one plain sentence, with the numbers."""
        return " ".join(recalibration_verdict(self.comparison, self.map.method))

    def apply(self, scores: ArrayLike) -> Array:
        """Correct new scores of the same model.

        Args:
            scores: Of the kind and shape that the map was fitted on. A frame's columns are matched by name.

        Returns:
            The positive class's probabilities for one score a row, and otherwise a column for each column given.

        Raises:
            InputError: If scores are missing, or are not what the map was fitted on.

        Examples:
            >>> import calipers as cp
            >>> fix = cp.calibrate([1, 1, 1, 0, 1, 0, 0, 0] * 50, logits=([4] * 4 + [-4] * 4) * 50)
            >>> fix.apply([4, 0]).round(2).tolist()
            [0.75, 0.5]
        """
        return self._apply(InputColumn(scores, "scores"), row_number)

    def _apply(self, column: InputColumn, place: Place) -> Array:
        own = self.map
        # The positive class's probability means the same alone as beside the others'.
        lone = own.positive is not None and (own.kind == "proba" or own.width == 1)
        scores, order = new_scores(column, own.kind, own.width, own.columns, lone, own.task != "multilabel", place)
        if scores.ndim == 1:
            return own.apply(scores)
        positions = list(own.positions or range(own.width))
        mapped = np.empty(scores.shape)
        if own.positive is None:
            mapped[:, positions] = own.apply(scores[:, positions])
        else:
            chance = own.apply(positive_column(scores, own.kind, positions)[0])
            if positions[0] < 0:  # one class against the rest
                return chance
            mapped[:, positions] = np.column_stack([1 - chance, chance])
        return mapped[:, np.argsort(order)]

    def to_table(self) -> "pa.Table":
        """The table of its `comparison`.

        Returns:
            An Arrow table with a row for each metric: "after" minus "before", and both values.

        Examples:
            >>> import calipers as cp
            >>> cp.calibrate([1, 0, 1, 0] * 9, proba=[0.9, 0.8, 0.3, 0.1] * 9).to_table()["reference"][0].as_py()
            'before'
        """
        return self.comparison.to_table()

    def _document(self, detail: Detail) -> Document:
        verdict = recalibration_verdict(self.comparison, self.map.method)
        return recalibration_document(self.comparison, self.map, self.folds, verdict, detail)

    def to_dict(self) -> dict[str, Any]:
        """The map with its formula, then the comparison, as `to_json` writes them.

        Returns:
            Plain dicts, lists, numbers and text.

        Examples:
            >>> import calipers as cp
            >>> list(cp.calibrate([1, 0, 1, 0] * 9, proba=[0.9, 0.8, 0.3, 0.1] * 9).to_dict()["map"]["curves"][0])
            ['intercept', 'slope', 'floor']
        """
        own = {"format": FORMAT, "map": self.map.to_dict(), "worthwhile": self.worthwhile, "verdict": self.verdict}
        return own | {"folds": self.folds, "comparison": self.comparison.to_dict()}

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> "Recalibration":
        return cls(ScoreMap.from_dict(plain["map"]), Comparison.from_dict(plain["comparison"]), plain["folds"])
