"""Nearest-neighbour search through an index, with a completeness check for each query."""

from bisect import bisect_right
from collections.abc import Callable
from math import inf, sqrt
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lexstore.common.top_k import Hits, ScoreBlock, select_top
from lexstore.query.index.error_model import ErrorModel

if TYPE_CHECKING:
    from lexstore.query.index.pq_index import PQIndex

RowScorer = Callable[[np.ndarray, np.ndarray], ScoreBlock]  # one unit query and rows to exact cosines

CALIBRATED_COUNT = 11  # `Index.fetch_count` is calibrated for a word and its ten neighbours
_NON_WORD_FETCH_FACTOR = 2
_MIN_CANDIDATES_PER_HIT = 8
_RETRIES_PER_SEARCH = 4  # they share one scan of the codes, and the largest of their candidate counts


class Index(NamedTuple):
    """The `codes` of an embedding's non-zero vectors, whose row numbers are `rows`.

    `sample_codes` holds evenly spaced codes, from which a search estimates how many lie within a distance.

    The last three fields are calibrated, and affect only speed. A top-ten search first fetches `fetch_count`
    candidates, and first scores those within `margin` of the last hit's approximate squared distance. Unit
    queries are multiplied by `query_scale`, which keeps the order of exact distances.
    """

    rows: np.ndarray
    codes: "PQIndex"
    sample_codes: "PQIndex"
    error_model: ErrorModel
    fetch_count: int
    margin: float
    query_scale: float

    def transform_queries(self, queries: np.ndarray) -> np.ndarray:
        """Return the unit `queries` scaled and rotated, for a search of `codes`."""
        return self.codes.rotate(queries * self.query_scale)

    def compute_bound(self, query_length: float, cosine: float) -> float:
        """Return the largest approximate squared distance expected of a row with at least this `cosine`."""
        scale = self.query_scale
        return self.error_model.compute_bound(query_length, (scale - 1) ** 2 + 2 * scale * (1 - cosine))

    def get_fetch_count(self, count: int, is_word_query: bool, max_fetch_count: int) -> int | None:
        """Return how many candidates to fetch for `count` hits, or None if `max_fetch_count` is too few.

        Without `is_word_query`, a query is usually far from every row, and needs more candidates.
        """
        extra_count = max(count - CALIBRATED_COUNT, 0)
        if self.fetch_count + _MIN_CANDIDATES_PER_HIT * extra_count > max_fetch_count:
            return None
        fetch_count = self.fetch_count + self.fetch_count * extra_count // CALIBRATED_COUNT
        return min(fetch_count * (1 if is_word_query else _NON_WORD_FETCH_FACTOR), max_fetch_count)

    def find_nearest(
        self,
        count: int,
        fetch_count: int,
        max_fetch_count: int,
        score_rows: RowScorer,
        queries: np.ndarray,
    ) -> list[Hits | None]:
        """Return the `count` nearest rows to each of the unit `queries`, or None if it needs an exact scan.

        A search of `fetch_count` candidates that is incomplete is repeated with up to `max_fetch_count`.
        """
        rotated = self.transform_queries(queries)
        rankings = self.rank_candidates(queries, rotated, count, fetch_count, score_rows)
        if incomplete := [index for index, ranking in enumerate(rankings) if not ranking.is_complete]:
            bounds = [rankings[index].bound for index in incomplete]
            estimates = self._estimate_counts(rotated[incomplete], bounds, max_fetch_count)
            retries = sorted(
                (estimate, index)
                for estimate, index in zip(estimates, incomplete, strict=True)
                if estimate <= max_fetch_count
            )
            for start in range(0, len(retries), _RETRIES_PER_SEARCH):
                retry_counts, indices = zip(*retries[start : start + _RETRIES_PER_SEARCH], strict=True)
                candidates = self.codes.search(rotated.take(indices, 0), max(*retry_counts, 2 * fetch_count))
                for index, distances, positions in zip(indices, *candidates, strict=True):
                    rankings[index].add_refetched_candidates(distances, positions)
        return [ranking.hits if ranking.is_complete else None for ranking in rankings]

    def rank_candidates(
        self,
        queries: np.ndarray,
        rotated: np.ndarray,
        count: int,
        fetch_count: int,
        score_rows: RowScorer,
    ) -> list["Ranking"]:
        """Fetch `fetch_count` candidates for each of the unit `queries`, and rank them by exact cosine.

        `rotated` is `transform_queries(queries)`.
        """
        distances, positions = self.codes.search(rotated, fetch_count)
        rankings = []
        for index, query_length in enumerate(self.error_model.compute_query_lengths(rotated)):
            ranking = Ranking(self, queries[index : index + 1], query_length, count, score_rows)
            ranking.add_first_candidates(distances[index], positions[index])
            rankings.append(ranking)
        return rankings

    def _estimate_counts(self, rotated: np.ndarray, bounds: list[float], max_count: int) -> list[int]:
        """Return a high estimate of the number of codes within `bounds` of each of the queries `rotated`.

        Counting stops once an estimate exceeds `max_count`.
        """
        rows_per_sample = len(self.rows) / self.sample_codes.count
        distances, _ = self.sample_codes.search(rotated, int(max_count / rows_per_sample) + 1)
        match_counts = (distances <= np.array(bounds, np.float32)[:, None]).sum(1).tolist()
        return [int((count + 2 * sqrt(count) + 3) * rows_per_sample) for count in match_counts]


class Ranking:
    """The `count` best `hits` so far for one unit `query`, which has shape (1, dimension).

    `bound` is the largest approximate distance that `index` is expected to report for a better row.
    `is_complete` is True if the last candidate lies beyond `bound`, and so every unfetched row does.

    It avoids `searchsorted` and `take`, which release the GIL even for short arrays and so slow a batch.
    """

    hits = Hits(np.zeros(0, np.int32), np.zeros(0, np.float32))
    bound = inf
    is_complete = False
    _scored_positions = np.zeros(0, np.int64)  # of an incomplete ranking

    def __init__(
        self, index: Index, query: np.ndarray, query_length: float, count: int, score_rows: RowScorer
    ) -> None:
        self._index, self._query, self._query_length = index, query, query_length
        self._count, self._score_rows = count, score_rows

    def add_first_candidates(self, distances: np.ndarray, positions: np.ndarray) -> None:
        """Score the `positions` whose ascending `distances` are within the margin, then within the bound."""
        if len(positions) < self._count or positions.item(-1) < 0:  # FAISS pads a short result with -1
            return
        stop = bisect_right(distances.data, distances.item(self._count - 1) + self._index.margin)
        self._merge_candidates(positions[:stop])
        if stop < len(positions) and distances.item(stop) <= self.bound:
            self._merge_candidates(positions[stop : bisect_right(distances.data, self.bound)])
        self._scored_positions = positions
        self.is_complete = distances.item(-1) > self.bound

    def add_refetched_candidates(self, distances: np.ndarray, positions: np.ndarray) -> None:
        """Score the new `positions` of a larger search whose ascending `distances` are within the bound."""
        if positions.item(-1) < 0:
            return
        is_scored = np.zeros(len(self._index.rows), bool)
        is_scored[self._scored_positions] = True
        positions = positions[: bisect_right(distances.data, self.bound)]
        if len(positions := positions[~is_scored[positions]]):
            self._merge_candidates(positions)
        self.is_complete = distances.item(-1) > self.bound

    def _merge_candidates(self, positions: np.ndarray) -> None:
        """Merge the codes at `positions` into `hits` by their exact cosines, which can only lower `bound`."""
        block = self._score_rows(self._query, self._index.rows[positions])
        rows, scores = block.rows, block.scores[0]
        if len(self.hits.rows):
            rows, scores = np.concatenate([self.hits.rows, rows]), np.concatenate([self.hits.scores, scores])
        indices = select_top(scores, self._count, rows)
        self.hits = Hits(rows[indices], scores[indices])
        if len(indices) == self._count:
            self.bound = self._index.compute_bound(self._query_length, self.hits.scores.item(-1))
