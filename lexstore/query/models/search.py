"""Nearest-neighbour searches: building them from terms, and running any number of them together."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from lexstore.common import vector_math
from lexstore.common.errors import InputError
from lexstore.common.top_k import ScoreBlock, merge_top
from lexstore.query.models.space import Space
from lexstore.query.models.term_vectors import ModelResolver

_MAX_BATCH_VALUES = 1 << 25
_MAX_BATCH_SIZE = 2048
_COSMUL_EPSILON = 1e-6  # gensim's value


class Neighbour(NamedTuple):
    """One result of a search."""

    word: str
    similarity: float


class SearchQuery(NamedTuple):
    """A search for the words nearest to `vectors[0]`, other than those in `input_rows`.

    With `signs`, it is a search for the highest product of cosines to all the `vectors` (3CosMul).
    """

    vectors: list[np.ndarray]
    input_rows: list[int]
    signs: list[float] | None = None


class SearchResult(NamedTuple):
    """The neighbours of one query, nearest first, as parallel lists."""

    words: list[str]
    similarities: list[float]


def build_key_search(space: Space, key: object) -> SearchQuery | None:
    """Return the search for the neighbours of `key`, or None unless it is a key with a non-zero vector."""
    if not isinstance(key, str) or (row := space.find_exact_row(key)) is None:
        return None
    unit = vector_math.normalise_vector(space.get_vector(row))
    return None if unit is None else SearchQuery([unit], [row])


def build_search(resolver: ModelResolver, positive: Any, negative: Any, method: str) -> SearchQuery:
    """Return the search for `positive` and `negative` by `method`, "add" (3CosAdd) or "mul" (3CosMul).

    As in gensim, a word contributes its unit vector, and an array is used as it is.
    """
    vectors, weights = [], []
    input_rows: list[int] = []
    for terms, sign in ((positive, 1.0), (negative, -1.0)):
        for item in _list_terms(terms):
            is_weighted = isinstance(item, (tuple, list)) and len(item) == 2 and isinstance(item[1], Real)
            term, weight = item if is_weighted else (item, sign)
            resolved = resolver.resolve(term)
            is_array = isinstance(term, np.ndarray)
            vectors.append(resolved.vector if is_array else resolver.scale_to_unit(resolved.vector, term))
            input_rows += resolved.input_rows
            weights.append(float(weight))
    if not vectors or (method == "mul" and max(weights) <= 0):
        raise InputError("there is nothing to search for: give at least one positive word or vector")
    if method == "mul":
        return SearchQuery(vectors, input_rows, weights)
    if weights == [1.0] and input_rows:
        return SearchQuery(vectors, input_rows)
    vector_sum = sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))
    return SearchQuery([resolver.scale_to_unit(np.asarray(vector_sum), None)], input_rows)


def run_searches(
    space: Space, queries: Iterable[SearchQuery], topn: int, candidate_rows: np.ndarray | None, exact: bool
) -> Iterator[SearchResult]:
    """Yield the results of `run_batch` for any number of `queries`, in batches of bounded memory."""
    values_per_query = max(space.dimension, 8 * min(topn, space.size), 1)
    batch_size = max(1, min(_MAX_BATCH_SIZE, _MAX_BATCH_VALUES // values_per_query))
    remaining_queries = iter(queries)
    while batch := list(islice(remaining_queries, batch_size)):
        yield from run_batch(space, batch, topn, candidate_rows, exact)


def run_batch(
    space: Space, queries: list[SearchQuery], topn: int, candidate_rows: np.ndarray | None, exact: bool
) -> list[SearchResult]:
    """Return the `topn` neighbours in `space` of each of `queries`, which all use the same method.

    `candidate_rows` limits the search unless it is None. With `exact`, the index is not used.
    """
    input_counts = {len(query.input_rows) for query in queries}
    count = max(1, min(topn + max(input_counts), space.size))
    if queries[0].signs is None:
        units = [query.vectors[0] for query in queries]
        all_hits = space.find_nearest(units, count, candidate_rows, exact, input_counts == {1})
    else:
        all_hits = merge_top(_iterate_scores(space, queries, candidate_rows), len(queries), count)
    results = []
    for query, hits in zip(queries, all_hits, strict=True):
        rows, similarities = hits.rows.tolist(), hits.scores.tolist()
        for input_row in query.input_rows:
            if input_row in rows:
                index = rows.index(input_row)
                del rows[index], similarities[index]
        results.append(SearchResult(space.get_words_by_row(rows[:topn]), similarities[:topn]))
    return results


def score_all_rows(space: Space, query: SearchQuery, candidate_rows: np.ndarray | None) -> np.ndarray:
    """Return the score for `query` of `candidate_rows`, or of every row if None. A zero vector's is NaN."""
    scores: np.ndarray = np.full(space.size, np.nan, space.dtype)
    for block in _iterate_scores(space, [query], candidate_rows):
        scores[block.rows] = block.scores[0]
    return scores if candidate_rows is None else scores[candidate_rows]


def _list_terms(terms: Any) -> Iterable[Any]:
    """Return `terms`, which may be None, one term or an iterable of terms, as an iterable."""
    if terms is None or type(terms) is list:
        return terms or ()
    is_vector = isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind == "f"
    return [terms] if is_vector or isinstance(terms, (str, Real)) else terms


def _iterate_scores(
    space: Space, queries: Sequence[SearchQuery], candidate_rows: np.ndarray | None
) -> Iterator[ScoreBlock]:
    """Yield blocks of the exact scores of `candidate_rows` for `queries`: cosines, or 3CosMul's ratios."""
    signs = queries[0].signs
    units = (vector for query in queries for vector in query.vectors)
    for block in space.iterate_cosines(units, candidate_rows):
        if signs is None:
            yield block
            continue
        # Levy and Goldberg (2014), equation 4, with cosines mapped to [0, 1].
        factors = (1 + block.scores.reshape(len(queries), len(signs), len(block.rows))) / 2
        is_positive = np.array(signs) > 0
        numerators, denominators = factors[:, is_positive].prod(1), factors[:, ~is_positive].prod(1)
        yield ScoreBlock(block.rows, numerators / (denominators + _COSMUL_EPSILON))
