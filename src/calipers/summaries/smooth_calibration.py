"""The smooth calibration curve: a loess regression of the outcome on the probability (Austin and Steyerberg 2014).

As in R's `loess` by default, each fit is a quadratic with tricube weights over the nearest three quarters of the weight
(Cleveland and Devlin 1988). It is made at some of the probabilities, the vertices, and interpolated between them.
"""

from dataclasses import dataclass

import numpy as np

from calipers.blocks import Array, cached
from calipers.summaries.ranking.bins import ScoreBins

SPAN = 0.75
MOST_VERTICES = 80
#: Vertices times bins that are worked on together, and fit in the cache.
_CELLS_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class SmoothCalibration:
    bins: ScoreBins
    probabilities: Array  #: each bin's mean
    vertices: Array  #: ascending probabilities, from the least to the greatest
    radii: Array  #: how far each vertex's fit reaches
    #: Vertices x bins: how far a unit of weight with a residual of 1 moves the curve, or the equivalent kernel.
    kernel: Array
    #: Vertices x 3: of each vertex's quadratic for the residuals, in the distance from it over its radius.
    coefficients: Array
    #: At each vertex, the smoothed frequency less the probability. As with any loess, the sum can leave [0, 1].
    gaps: Array

    @classmethod
    def fit(cls, bins: ScoreBins) -> "SmoothCalibration":
        """From bins whose `value` sums the probabilities."""
        weights = bins.weight.sum(axis=0)
        probabilities = np.maximum.accumulate(bins.value / weights)  # rounding in a mean must not undo the order
        vertices = _vertices(probabilities, weights)
        # A quadratic fits the diagonal exactly, so smoothing the residuals is the same and loses fewer digits.
        residuals = bins.weight[1] - bins.value
        radii, amounts = _radii(probabilities, weights, vertices), np.array([weights, residuals])
        kernel = np.zeros((len(vertices), len(weights)))
        # One more bin on each side, lest rounding leave out one that is just within reach.
        firsts = np.maximum(probabilities.searchsorted(vertices - radii) - 1, 0)
        stops = probabilities.searchsorted(vertices + radii, "right") + 1
        step, moments = max(_CELLS_AT_ONCE // len(weights), 1), np.empty((len(vertices), 5, 2))
        pieces = [slice(start, start + step) for start in range(0, len(vertices), step)]
        reaches = [slice(firsts[own].min(), stops[own].max()) for own in pieces]
        # The kernel holds the tricube weights until all the normal equations are solved together.
        for own, reach in zip(pieces, reaches, strict=True):
            offsets = _offsets(probabilities[reach], vertices[own], radii[own])
            nearness, terms = 1 - np.abs(offsets * offsets * offsets), np.empty((5, *offsets.shape))
            kernel[own, reach] = np.multiply(nearness * nearness, nearness, out=terms[0])
            for degree in range(1, 5):
                np.multiply(terms[degree - 1], offsets, out=terms[degree])
            sums = [terms.reshape(-1, offsets.shape[1]) @ amount[reach] for amount in amounts]
            moments[own] = np.reshape(sums, (2, 5, -1)).T
        # With under three distinct probabilities in reach, only the intercept is determined, which is enough.
        inverses = np.linalg.pinv(moments[:, np.add.outer(range(3), range(3)), 0], 1e-12, hermitian=True)
        for own, reach in zip(pieces, reaches, strict=True):
            kernel[own, reach] *= _quadratic(
                inverses[own, 0], _offsets(probabilities[reach], vertices[own], radii[own])
            )
        coefficients = np.einsum("vij,vj->vi", inverses, moments[:, :3, 1])
        return cls(bins, probabilities, vertices, radii, kernel, coefficients, kernel @ residuals)

    def local_fits(self, at: slice | Array = slice(None)) -> Array:
        """Vertices x bins: each vertex's own quadratic."""
        offsets = _offsets(self.probabilities, self.vertices[at], self.radii[at])
        return self.probabilities + _quadratic(self.coefficients[at], offsets)

    def gaps_at(self, probabilities: Array) -> Array:
        return np.interp(probabilities, self.vertices, self.gaps)

    def at_vertices(self, amounts: Array) -> Array:
        """Each bin's amount, shared between the vertices on either side of it as the interpolation shares it."""
        size = len(self.vertices)
        lower, beyond = np.divmod(np.interp(self.probabilities, self.vertices, np.arange(size)), 1)
        lower = lower.astype(np.intp)
        both = np.bincount(np.append(lower, lower + 1), np.append(amounts * (1 - beyond), amounts * beyond), size + 1)
        return both[:size]

    def covariance(self) -> Array:
        """Of the curve at the vertices, from each row's binomial variance."""
        return (self.kernel * self._noise(self.gaps)) @ self.kernel.T  # type: ignore[no-any-return]

    def errors(self, gaps: Array | None = None) -> Array:
        """The curve's standard errors at the vertices, as for a band; or what they would be with these true gaps."""
        return np.sqrt(self._by_squared_kernel(self._noise(self.gaps if gaps is None else gaps)))

    def _by_squared_kernel(self, amounts: Array) -> Array:
        step = max(_CELLS_AT_ONCE // len(amounts), 1)
        return np.concatenate([self.kernel[at : at + step] ** 2 @ amounts for at in range(0, len(self.kernel), step)])

    @cached
    def _rows_in_reach(self) -> Array:
        """For each bin, the number of rows whose plain mean would be as precise as the curve there."""
        rows = 1 / self._by_squared_kernel(self.bins.square.sum(axis=0))
        return np.interp(self.probabilities, self.vertices, rows)

    def _noise(self, gaps: Array) -> Array:
        """The variance of each bin's weight of positives.

        The curve is first drawn towards the probabilities by one row, and towards one half by another (after Agresti
        and Coull 1998), so that a stretch without positives still leaves doubt.
        """
        rows, (negative, positive) = self._rows_in_reach, self.bins.typical_weight
        curve = (self.probabilities + np.interp(self.probabilities, self.vertices, gaps)).clip(0, 1)
        chance = (rows * curve + self.probabilities + 0.5) / (rows + 2)
        # A row's weight may depend on its outcome, as in a case-control study.
        typical = chance * negative + (1 - chance) * positive
        return self.bins.weight.sum(axis=0) * chance * (1 - chance) * typical  # type: ignore[no-any-return]


def _quadratic(coefficients: Array, x: Array) -> Array:
    """With a row of coefficients for each row of `x`."""
    values: Array = coefficients[:, 2:] * x
    values += coefficients[:, 1:2]
    values *= x
    values += coefficients[:, :1]
    return values


@np.errstate(over="ignore")
def _offsets(probabilities: Array, vertices: Array, radii: Array) -> Array:
    """Vertices x bins: the signed distance as a share of the radius, and at most 1."""
    away: Array = probabilities - vertices[:, None]
    away /= np.where(radii > 0, radii, 1)[:, None]
    if not radii.all():
        away[radii == 0] = away[radii == 0] != 0
    return away.clip(-1, 1, out=away)


def _radii(probabilities: Array, weights: Array, vertices: Array) -> Array:
    """How far from each vertex the nearest SPAN of the weight reaches: to an end of the best run of bins with it."""
    reached = weights.cumsum()
    lasts = reached.searchsorted(reached - weights + SPAN * reached[-1] * (1 - 1e-11))
    high = probabilities.take(lasts[lasts < len(weights)])
    low = probabilities[: len(high)]
    # The best run is centred next to the vertex. Its neighbours are tried too, since the centres are rounded.
    runs = ((low + high).searchsorted(2 * vertices) + np.arange(-2, 2)[:, None]).clip(0, len(low) - 1)
    return np.maximum(vertices - low[runs], high[runs] - vertices).min(axis=0)  # type: ignore[no-any-return]


def _vertices(probabilities: Array, weights: Array) -> Array:
    """Every distinct probability if they are few. Else some, half spread along the weight and half along the range."""
    distinct = np.unique(probabilities)
    if len(distinct) <= MOST_VERTICES:
        return distinct
    even = np.linspace(0, 1, MOST_VERTICES // 2 - 1) * (1 - 1e-11)
    along_weight = weights.cumsum().searchsorted(even * weights.sum())
    along_range = probabilities.searchsorted(distinct[0] + even * (distinct[-1] - distinct[0]))
    return np.unique(np.append(probabilities.take(np.append(along_weight, along_range), mode="clip"), distinct[-1]))
