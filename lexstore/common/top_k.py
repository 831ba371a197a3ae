"""Top-k selection: of one array of scores, and of a stream of score blocks."""

from collections.abc import Callable, Iterable, Sequence
from math import isnan
from typing import Any, NamedTuple

import numpy as np

# A sort key for each score, or a function from the candidates' indices to their sort keys.
TieBreaker = np.ndarray | Callable[[np.ndarray], Sequence[Any]]

_MAX_FULL_SORT_SIZE = 256  # sorting this many scores is faster than partitioning them first


class ScoreBlock(NamedTuple):
    """Some `rows` of a model, and their `scores` with shape (queries, rows)."""

    rows: np.ndarray
    scores: np.ndarray


class Hits(NamedTuple):
    """The result `rows` of one query and their `scores`, highest first."""

    rows: np.ndarray
    scores: np.ndarray


class _Candidates(NamedTuple):
    """Parallel arrays with an element for each (query, row) pair that may be a result."""

    queries: np.ndarray
    rows: np.ndarray
    scores: np.ndarray


def select_top(scores: np.ndarray, count: int | None, tie_breaker: TieBreaker | None = None) -> np.ndarray:
    """Return the indices of the `count` highest `scores`, highest first, or of all if `count` is None.

    Equal scores are ordered by ascending `tie_breaker` key, and then by index. A function is called once,
    with only the indices that can be among the results, so it may be slow. NaN comes last.
    """
    if scores.dtype.kind == "u":
        scores = scores.astype(np.int64)
    if count and count < len(scores) <= _MAX_FULL_SORT_SIZE and not callable(tie_breaker):
        indices = (-scores).argsort()[: count + 1]  # an unstable sort, which suffices without ties or NaN
        top_scores = scores[indices].tolist()
        if len(set(top_scores)) > count and not isnan(top_scores[-1]):
            return indices[:count]
    indices = _find_candidates(scores, count)
    if isinstance(tie_breaker, np.ndarray):
        indices = indices[tie_breaker[indices].argsort(kind="stable")]
    elif tie_breaker is not None:
        indices = indices[sorted(range(len(indices)), key=tie_breaker(indices).__getitem__)]
    return indices[(-scores[indices]).argsort(kind="stable")[:count]]


def merge_top(blocks: Iterable[ScoreBlock], query_count: int, count: int) -> list[Hits]:
    """Return the `count` highest scores in `blocks` for each of `query_count` queries, as float64.

    Of equal scores, the lower row comes first. Memory does not grow with the number of blocks.
    """
    thresholds = np.full(query_count, -np.inf)  # no lower score can be a result
    pending = [_Candidates(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    pending_count = 0
    for rows, scores in blocks:
        if pending_count > 4 * query_count * count:
            results = _select_per_query(pending, query_count, count)
            thresholds = np.array(
                [hits.scores[-1] if len(hits.rows) == count else -np.inf for hits in results]
            )
            queries = np.repeat(np.arange(query_count), [len(hits.rows) for hits in results])
            pending = [_Candidates(queries, *map(np.concatenate, zip(*results, strict=True)))]
            pending_count = len(queries)
        if len(rows) > count and thresholds.min() == -np.inf:
            thresholds = np.maximum(thresholds, _estimate_thresholds(scores, count))
        offsets = np.flatnonzero(scores >= thresholds.astype(scores.dtype)[:, None])
        queries, columns = np.divmod(offsets, max(len(rows), 1))
        pending.append(_Candidates(queries, rows[columns], scores[queries, columns]))
        pending_count += len(offsets)
    return _select_per_query(pending, query_count, count)


def compute_ranks(scores: np.ndarray) -> np.ndarray:
    """Return the rank of each of the signed `scores` along the first axis, from 0 for the highest.

    Equal scores are ranked by index. NaN is ranked last.
    """
    return np.argsort(np.argsort(-scores, axis=0, kind="stable"), axis=0)


def _find_candidates(scores: np.ndarray, count: int | None) -> np.ndarray:
    """Return the ascending indices of the `count` highest `scores`, and of any that tie with the last."""
    if count is None or len(scores) <= count:
        return np.arange(len(scores))
    if count == 0:
        return np.arange(0)
    negated = -scores  # so that NaN is partitioned after the lowest score
    negated.partition(count - 1)
    threshold = -negated[count - 1]
    return np.arange(len(scores)) if np.isnan(threshold) else np.flatnonzero(scores >= threshold)


def _select_per_query(parts: list[_Candidates], query_count: int, count: int) -> list[Hits]:
    """Return the `count` best candidates in `parts` for each of `query_count` queries."""
    queries, rows, scores = map(np.concatenate, zip(*parts, strict=True))
    order = queries.argsort(kind="stable")
    rows, scores = rows[order], scores[order]
    results, start = [], 0
    for stop in np.bincount(queries, minlength=query_count).cumsum().tolist():
        indices = select_top(scores[start:stop], count, rows[start:stop]) + start
        results.append(Hits(rows[indices], scores[indices]))
        start = stop
    return results


def _estimate_thresholds(scores: np.ndarray, count: int) -> np.ndarray:
    """Return, for each row of `scores`, a value that at least `count` of its scores reach.

    Partitioning the maxima of disjoint groups of columns is faster than partitioning all the columns.
    """
    group_count = max(1024, 16 * count)
    if (group_size := scores.shape[1] // group_count) > 1:
        scores = scores[:, : group_size * group_count].reshape(len(scores), group_size, group_count).max(1)
    return np.partition(scores, -count)[:, -count]
