"""The variance of a statistic of clustered rows, and its degrees of freedom.

The variance is Bell and McCaffrey's (2002) CR2: each cluster's squared summed influence, divided by 1 - its leverage.
The degrees of freedom are Imbens and Kolesár's (2016): Satterthwaite's, under a working model in which the rows of a
cluster share a random effect. They follow from the clusters' sizes, so a large cluster that happens to lie near the
mean still counts as one large cluster.

A statistic such as recall or ROC AUC is a mean within each true class. A cluster's leverage is then its share of that
class, so five ill patients among fifty give four degrees of freedom, not 49.
"""

from functools import cache
from typing import Any

import numpy as np

from calipers.blocks import BLOCK, Array, dot, dots
from calipers.inference.intervals import IntervalSettings, tail_df
from calipers.inference.variance import squared_distances

#: Where no cluster holds this share of any class, leverage changes nothing that is printed.
_NEGLIGIBLE_LEVERAGE = 1e-3
#: Exact degrees of freedom are interpolated among these, from so many of the largest clusters.
_CANDIDATE_DF, _LARGEST = np.geomspace(1, 30, 16), 48


class ClusterDesign:
    """How the weight of each true class is spread over the clusters. A cell is one class within one cluster."""

    def __init__(self, cluster: Array, label: Array, weight: Array, square: Array, classes: int) -> None:
        self.cluster, self.label, self.weight, self.square = cluster, label, weight, square
        self.cluster_weights = np.bincount(cluster, weight)
        self.class_weights, self.class_squares, self._alike = (
            np.bincount(label, mass, classes) for mass in (weight, square, weight * weight)
        )
        self.class_share = weight / self.class_weights[label]
        self.clusters = len(self.cluster_weights)
        self._one_cell_each = np.array_equal(cluster, np.arange(self.clusters))
        self._large = self.class_share.max() < _NEGLIGIBLE_LEVERAGE

    @property
    def effective_clusters(self) -> Array:
        """Kish's effective number of clusters in each class; 0 for a class with no rows."""
        return self.class_weights**2 / np.maximum(self._alike, 1e-300)

    @property
    def worst_design_effect(self) -> float:
        """The greatest of any class, if the rows of each cluster were all alike."""
        return float(np.nanmax(self._alike / self.class_squares))

    def class_df(self, own: Array) -> Array:
        """Welch's degrees of freedom for each class against the rest, given the class's own part of the variance.

        They are 0 where most of the variance lies in a class that has one cluster.
        """
        clusters = self.effective_clusters
        rest = np.minimum(clusters.sum() - clusters, self.clusters)
        df = 1 / (own**2 / np.maximum(clusters - 1, 1) + (1 - own) ** 2 / np.maximum(rest - 1, 1))
        return np.where(np.where(own > 0.5, clusters, rest) < 1 + 1e-9, 0, df)

    def unseen_share(self, settings: IntervalSettings) -> float:
        """How much of the weight could lie in a kind of cluster that the sample lacks, beyond what rows would leave.

        In each class this is Wilson's limit for a count of 0. The classes' parts add in quadrature.
        """
        squared, rows = settings.quantile() ** 2, self.class_weights**2 / np.maximum(self.class_squares, 1e-300)
        unseen = squared / (self.effective_clusters + squared) - squared / (rows + squared)
        return float(np.linalg.norm(unseen * self.class_weights) / self.class_weights.sum())

    def variance(
        self, sums: Array, class_sums: Array, class_variances: Array, exact: bool = False
    ) -> tuple[float, float]:
        """From the summed influence of each cluster and of each class, and each class's variance without clusters.

        The degrees of freedom are 0 where most of the variance lies in classes that have one cluster each. `exact` is
        for differences and counts, whose sums are symmetric or bounded. Skewed sums need Satterthwaite's caution.
        """
        squares, independent = sums * sums, class_variances.sum()
        observed_df = float(max(tail_df(squares.sum(), dot(squares, squares), self.clusters), 1))
        if self.clusters == 1 or self._large or not independent > 0:
            return float(squares.sum()) * (1 + 1 / observed_df), observed_df * (self.clusters > 1)
        variance, df = self._with_leverage(squares, class_sums, class_variances, exact)
        return float(variance), float(df)

    def _with_leverage(self, squares: Array, class_sums: Array, class_variances: Array, exact: bool) -> tuple[Any, Any]:
        """CR2 and its degrees of freedom. The arrays may have a row for each of many statistics."""
        centred = class_sums**2 <= 1e-16 * class_variances * self.class_weights**2 / self.class_squares
        in_class, share = centred.take(self.label, -1), self.cluster_weights / self.cluster_weights.sum()
        cell_leverage = np.where(in_class, self.class_share, share[self.cluster])
        per_row = (class_variances / self.class_squares).take(self.label, -1)
        apart, alike = per_row * self.square, per_row * self.weight**2
        left, spread = 1 - 2 * cell_leverage, in_class * cell_leverage**2

        def by_cluster(values: Array) -> Array:
            return values if self._one_cell_each else _sums_by(self.cluster, values, self.clusters)

        def expected_squares(cells: Array) -> Array:
            """Of each cluster's sum, given each cell's variance, once the mean has been taken off."""
            totals = _sums_by(self.label, cells, len(self.class_weights))
            own = by_cluster(cells * left + spread * totals.take(self.label, -1))
            return np.maximum(own + share**2 * (totals * ~centred).sum(-1, keepdims=True), 0)  # type: ignore[no-any-return]

        if_apart, if_alike, size = expected_squares(apart), expected_squares(alike), by_cluster(alike)
        correlation = np.asarray(_correlation(squares, if_apart, if_alike, size))[..., None]
        cells, expected = apart + correlation * (alike - apart), if_apart + correlation * (if_alike - if_apart)
        total = cells.sum(-1)
        alone = (cells * (cell_leverage > 1 - 1e-9)).sum(-1) > total / 2
        if alone.all():
            return squares.sum(-1), np.zeros_like(total)
        leverage = by_cluster(cells * cell_leverage) / np.maximum(by_cluster(cells), 1e-300)
        kept = np.maximum(1 - leverage, 1e-6)
        expected /= kept
        # CR2 is unbiased for independent rows; this factor makes it so under the working model.
        variance = (squares / kept).sum(-1) * total / expected.sum(-1)
        shared = dots(expected, expected)
        if centred.any():
            shared += _covariance_squares(self.label, self.class_share, cells * in_class, kept.take(self.cluster, -1))
        if not centred.all():
            shared += _covariance_squares(np.zeros(self.clusters, np.intp), share, by_cluster(cells * ~in_class), kept)
        df = expected.sum(-1) ** 2 / shared
        df = np.minimum(np.maximum(_matched_df(expected, df) if exact else df, 1), self.clusters - 1)
        return np.where(alone, squares.sum(-1), variance), np.where(alone, 0.0, df)

    def pair_variances(self, sums: Array, class_sums: Array, class_variances: Array) -> tuple[Array, Array]:
        """The exact `variance` of each two rows' difference, or NaN. The classes' arrays have a row for each pair."""
        olds, news = np.triu_indices(len(sums), 1)
        if self._large:
            second, squares = squared_distances(sums, olds, news, least=1e-2), sums * sums
            # (a - b)**4 = a**4 + b**4 + 6 a**2 b**2 - 4 (a**3 b + a b**3)
            even, odd = squares @ squares.T, (squares * sums) @ sums.T
            fourth = even[olds, olds] + even[news, news] + 6 * even[olds, news] - 4 * (odd + odd.T)[olds, news]
            df = np.maximum(tail_df(second, fourth, self.clusters), 1)
            return second * (1 + 1 / df), df
        found = np.full((2, len(olds)), np.nan)
        varied = np.flatnonzero((class_variances.sum(axis=1) > 0) & (self.clusters > 1))
        step = max(BLOCK // 4 // max(len(self.label), 128), 1)
        for start in range(0, len(varied), step):
            at = varied[start : start + step]
            squares = (sums[news[at]] - sums[olds[at]]) ** 2
            found[:, at] = self._with_leverage(squares, class_sums[at], class_variances[at], exact=True)
        return found[0], found[1]

    def class_design_effects(self, hits: Array) -> tuple[Array, Array]:
        """Of each class's recall, from the weight of each cell's right predictions: as observed, and as it is believed.

        Errors that fall in a few clusters cannot show that no cluster is wrong throughout. So on the log scale, the
        design effect of clusters whose rows are all alike counts as one more cluster beside those that show errors.
        """
        classes = len(self.class_weights)
        recall = np.bincount(self.label, hits, classes) / self.class_weights
        squares = (hits - recall[self.label] * self.weight) ** 2 / np.maximum(1 - self.class_share, 1e-6)
        second = np.bincount(self.label, squares, classes)
        independent, worst = recall * (1 - recall) * self.class_squares, np.fmax(self._alike / self.class_squares, 1)
        varies = (second > 1e-12 * independent) & (independent > 1e-12 * self.class_squares)
        observed = np.where(varies, second / independent, 1).clip(1, worst)
        right, wrong = (np.bincount(self.label, p > 1e-9 * self.weight, classes) for p in (hits, self.weight - hits))
        showing = np.minimum(right, wrong)
        return observed, observed * (worst / observed) ** (1 / (showing + 1))


def _matched_df(terms: Array, df: Any) -> Any:
    """The degrees of freedom whose t quantile is exact at 95%, given the variance's terms and Satterthwaite's `df`.

    One chi-square in place of a sum of unequal ones is near 0 too often, so it overstates the quantile where a few
    clusters are large. For Q = sum(m_g X_g), with each X_g a mean of 1 / k squared normals, Craig's (1991) formula
    gives P(|Z| > c sqrt(Q)) as the mean over angles of prod(1 + k m_g c**2 / sin**2) ** (-1 / 2k). The m_g are the
    terms' shares, and k gives Q the variance 2 / df. Equal terms then give `df` itself.
    """
    if (df >= _CANDIDATE_DF[-1]).all():
        return df
    terms = np.sort(terms / terms.sum(-1, keepdims=True))
    k = np.maximum(1 / (df * dots(terms, terms)), 1)[..., None, None]
    # The small terms hardly vary, so their sum counts as fixed.
    logs = np.log1p(k[..., None] * terms[..., -_LARGEST:, None, None] * _scaled_quantiles()).sum(axis=-3) / k
    chances = np.exp(-(logs + terms[..., :-_LARGEST].sum(-1)[..., None, None] * _scaled_quantiles()) / 2).mean(axis=-1)
    matched = [1 / np.interp(0.05, own, 1 / _CANDIDATE_DF) for own in chances.reshape(-1, len(_CANDIDATE_DF))]
    return np.fmax(df, np.reshape(matched, np.shape(df)))


@cache
def _scaled_quantiles() -> Array:
    """c**2 / sin**2, for each candidate's quantile and evenly spaced angles up to a right one."""
    angles = (np.arange(8) + 0.5) * np.pi / 16
    return (IntervalSettings(0.95, df=_CANDIDATE_DF).quantile()[:, None] / np.sin(angles)) ** 2  # type: ignore[no-any-return]


def _sums_by(group: Array, values: Array, size: int) -> Array:
    """`bincount` along the last axis."""
    if size == 1:
        return values.sum(-1, keepdims=True)  # type: ignore[no-any-return]
    if values.ndim == 1:
        return np.bincount(group, values, size)
    cells = group + size * np.arange(len(values))[:, None]
    return np.bincount(cells.ravel(), values.ravel(), size * len(values)).reshape(-1, size)


def _correlation(squares: Array, if_apart: Array, if_alike: Array, size: Array) -> Array:
    """The correlation within clusters by the method of moments, each cluster counting the same."""
    scale = (size > 0) / np.maximum(size, 1e-300)
    room = dots(if_alike - if_apart, scale)
    found = np.maximum(dots(squares - if_apart, scale), 0.0) / np.maximum(room, 1e-9)
    return np.where(room > 1e-9, np.minimum(found, 1.0), 1.0)


def _covariance_squares(group: Array, share: Array, variance: Array, kept: Array) -> Any:
    """The summed squared covariances between CR2's terms, which come from taking each group's mean off.

    They have the form x_g y_h + y_g x_h, so the sum over all pairs needs no matrix.
    """
    size = int(group.max()) + 1
    x, y = share, share * _sums_by(group, variance, size).take(group, -1) / 2 - variance
    xx, yy, xy = x * x / kept, y * y / kept, x * y / kept
    sums = [_sums_by(group, products, size) for products in (xx, yy, xy)]
    return np.maximum(2 * dots(sums[0], sums[1]) + 2 * dots(sums[2], sums[2]) - 4 * dots(xy, xy), 0.0)
