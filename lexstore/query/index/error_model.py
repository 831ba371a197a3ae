"""An upper bound on the approximate distance that the index can report for a true neighbour.

All vectors here are centred on the mean unit vector. Write the reconstruction of a row y as `slope * y + n`,
with n orthogonal to y. For a query p at exact distance d from y, the approximate squared distance is

    |p|^2 + slope * (d^2 - |p|^2) + offset - 2 p.n,   where offset = reconstruction.(reconstruction - y).

`slope`, `offset` and |n| are measured for every row when the index is built, so they are not a sample that a
search selected. The rotation in `PQIndex` makes the direction of n independent of the query, so p.n has
mean 0 and variance |n|^2 / (dimension - 1) times the squared length of the part of p orthogonal to y.

Rows are grouped by reconstruction error and by length, and the bound is the maximum over the groups. A few
rows with unusually inaccurate codes therefore widen the search instead of disappearing into an average.
"""

from functools import cached_property
from math import sqrt
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from lexstore.query.index.pq_index import PQIndex

STANDARD_DEVIATIONS = 3.4  # a neighbour at exactly the kth distance exceeds the bound with probability 0.0003
ROUNDING_ERROR = 4e-6  # of a squared distance between float32 unit vectors

# Bin edges for squared reconstruction error and squared length, as multiples of the training sample's median.
_ERROR_EDGES = 2.0 ** (np.arange(-5, 22) - 0.25)
_LENGTH_EDGES = 2.0 ** (np.arange(-8, 42) / 2 - 0.25)
MAX_GROUP_COUNT = (len(_ERROR_EDGES) + 1) * (len(_LENGTH_EDGES) + 1)
_GROUP_FIELD_COUNT = 8
_LOOKUP_TABLE_LEVELS = 255  # FastScan rounds each query's distance table to 8 bits


class ErrorModel:
    """The error statistics of the rows in `codes`, in `group_count` groups.

    Each row of `groups` holds the minimum and maximum length, the mean slope and offset, the variance of
    the slope, the covariance, the variance of the offset, and the mean of |n|^2 / (dimension - 1).
    """

    def __init__(self, codes: "PQIndex", group_count: int) -> None:
        self._codes = codes
        self.centre = np.zeros(codes.dimension, np.float32)
        self.groups = np.zeros((group_count, _GROUP_FIELD_COUNT))

    def compute_query_lengths(self, rotated_queries: np.ndarray) -> list[float]:
        """Return the distance from each of `rotated_queries` to `centre`."""
        centred = rotated_queries - self.centre
        return list(map(sqrt, np.vecdot(centred, centred).tolist()))

    def compute_bound(self, query_length: float, squared_distance: float) -> float:
        """Return the largest approximate squared distance expected of a row within `squared_distance`.

        `query_length` is the query's value from `compute_query_lengths`.
        """
        groups, centroid_radius, table_variance_factor = self._constants
        query_square, squared_distance = query_length**2, squared_distance + ROUNDING_ERROR
        distance, excess = sqrt(squared_distance), squared_distance - query_square
        table_range = centroid_radius * (centroid_radius + 4 * query_length)
        table_variance, bound = table_variance_factor * table_range**2, 0.0
        tangent_length = sqrt(-excess) if excess < 0 else ROUNDING_ERROR  # minimises the query's projection
        for low, high, slope, offset, slope_variance, covariance, offset_variance, noise in groups:
            if low - distance <= query_length <= high + distance:  # the triangle inequality
                length = low if tangent_length < low else high if tangent_length > high else tangent_length
                projection = (length - excess / length) / 2
                orthogonal_square = query_square - projection * projection if projection > 0 else query_square
                row_variance = (slope_variance * excess + 2 * covariance) * excess + offset_variance
                variance = row_variance + (4 * noise * orthogonal_square if orthogonal_square > 0 else 0)
                deviation = sqrt(abs(variance) + table_variance)
                group_bound = query_square + slope * excess + offset + STANDARD_DEVIATIONS * deviation
                bound = group_bound if group_bound > bound else bound
        return bound + ROUNDING_ERROR

    @cached_property
    def _constants(self) -> tuple[list[list[float]], float, float]:
        """`groups` as lists, the largest centred centroid's length, and the variance of table rounding."""
        centroids = self._codes.get_centroids()
        centred = centroids - self.centre.reshape(len(centroids), 1, -1)
        radius = float(np.linalg.norm(centred, axis=2).max())
        return self.groups.tolist(), radius, len(centroids) / 12 / _LOOKUP_TABLE_LEVELS**2


class ErrorMeter:
    """An accumulator of the reconstruction errors of `codes`, in bins scaled to the rotated `sample`."""

    def __init__(self, codes: "PQIndex", sample: np.ndarray) -> None:
        self._codes, self._centre = codes, sample.mean(0)
        differences = (sample - codes.decode(codes.encode(sample)), sample - self._centre)
        error, length = (max(np.median(np.vecdot(part, part)), ROUNDING_ERROR) for part in differences)
        self._error_edges, self._length_edges = error * _ERROR_EDGES, length * _LENGTH_EDGES

    def compute_moments(self, rotated: np.ndarray, encoded: np.ndarray) -> np.ndarray:
        """Return each group's row count and sums for the vectors `rotated`, whose codes are `encoded`.

        The results for several blocks can be added. Any thread may call this.
        """
        centred, decoded = rotated - self._centre, self._codes.decode(encoded) - self._centre
        row_square, product, decoded_square = (
            np.vecdot(first, second).astype(np.float64)
            for first, second in ((centred, centred), (centred, decoded), (decoded, decoded))
        )
        slope, offset = product / np.maximum(row_square, 1e-30), decoded_square - product
        noise = np.maximum(decoded_square - slope * product, 0) / (self._codes.dimension - 1)
        error_bins = self._error_edges.searchsorted(row_square - 2 * product + decoded_square)
        groups = error_bins * (len(_LENGTH_EDGES) + 1) + self._length_edges.searchsorted(row_square)
        terms = (None, slope, offset, slope**2, slope * offset, offset**2, noise)
        return np.array([np.bincount(groups, weights, MAX_GROUP_COUNT) for weights in terms], np.float64)

    def fit_model(self, moments: np.ndarray) -> ErrorModel:
        """Return the model for `moments`, the sum of `compute_moments` over all rows."""
        groups = np.flatnonzero(moments[0])
        slope, offset, slope_square, product, offset_square, noise = moments[1:, groups] / moments[0, groups]
        lengths = np.sqrt([0, *self._length_edges, 4])  # two points in the unit ball are at most 2 apart
        length_bins = groups % (len(_LENGTH_EDGES) + 1)
        covariances = (slope_square - slope**2, product - slope * offset, offset_square - offset**2)
        model = ErrorModel(self._codes, len(groups))
        model.centre[:] = self._centre
        model.groups.T[:] = lengths[length_bins], lengths[length_bins + 1], slope, offset, *covariances, noise
        return model
