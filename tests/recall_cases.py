"""Vector distributions and query classes for recall measurements, shared with `benchmarks/recall.py`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

DISTRIBUTIONS = (
    "topics",
    "tight clusters",
    "tight group",
    "common mean",
    "duplicates",
    "few dimensions",
    "heavy tails",
    "outlier dimensions",
    "sparse",
    "zero rows",
    "badly coded rows",
)
TIE_TOLERANCE = 2e-6  # float32 cannot order cosines that are closer than this


class Query(NamedTuple):
    """The arguments of `most_similar`. `positive` and `negative` hold row numbers or vectors."""

    positive: list
    negative: list
    topn: int = 10


def generate_vectors(distribution: str, row_count: int, dimension: int, seed: int = 0) -> np.ndarray:
    """Return a float32 matrix of `row_count` vectors drawn from one of `DISTRIBUTIONS`."""
    random = np.random.default_rng(seed)
    noise = random.standard_normal((row_count, dimension), np.float32)

    def draw_centres(centre_count: int) -> np.ndarray:
        centres = random.standard_normal((centre_count, dimension), np.float32)
        return centres[random.integers(centre_count, size=row_count)]

    matrix = draw_centres(row_count // 30) + 0.8 * noise
    match distribution:
        case "tight clusters":
            matrix = draw_centres(200) + 0.1 * noise
        case "tight group":
            matrix[:150] = matrix[0] + 0.05 * noise[:150]
        case "common mean":
            matrix += 5 * draw_centres(1)
        case "duplicates":  # exact in the odd rows, near in the even ones
            matrix = draw_centres(row_count // 100)
            matrix[::2] += 1e-3 * noise[::2]
        case "few dimensions":
            matrix = noise[:, :5]
        case "heavy tails":
            matrix = random.standard_t(1.5, noise.shape)
        case "outlier dimensions":
            matrix[:, :3] *= 15
        case "sparse":
            matrix = np.abs(noise) * (random.random(noise.shape) < 4 / dimension)
        case "zero rows":
            matrix[random.random(row_count) < 0.3] = 0
        case "badly coded rows":  # the centroids fit a narrow cone, and the first 20 rows lie far outside it
            matrix += 6 * draw_centres(1)
            matrix[:20] = matrix[20:40] + 4 * noise[:20]
    return matrix.astype(np.float32)


def generate_queries(matrix: np.ndarray, query_count: int) -> Iterator[tuple[str, list[Query]]]:
    """Yield the name of each query class with `query_count` queries on the non-zero rows of `matrix`."""
    random, rows = np.random.default_rng(1), np.flatnonzero(matrix.any(1))
    triples = random.choice(rows, (query_count, 3), replace=False).tolist()
    raw_vectors = random.standard_normal((query_count, matrix.shape[1]), np.float32)
    yield "first words", [Query([row], []) for row in rows[: min(query_count, 100)].tolist()]
    yield "random words", [Query([a], []) for a, _, _ in triples]
    yield "analogies", [Query([b, c], [a]) for a, b, c in triples]
    yield "sums", [Query([a, b], []) for a, b, _ in triples]
    yield "negated words", [Query([], [a]) for a, _, _ in triples]
    yield "stored vectors", [Query([matrix[b]], []) for _, b, _ in triples]
    yield "random vectors", [Query([vector], []) for vector in raw_vectors]
    yield "top 100", [Query([c], [], 100) for _, _, c in triples[: query_count // 4]]


def normalise_rows(matrix: np.ndarray) -> np.ndarray:
    """Return the rows of `matrix` at unit length in float64. Zero rows become NaN."""
    norms = np.linalg.norm(matrix.astype(np.float64), axis=1, keepdims=True)
    return matrix / np.where(norms > 0, norms, np.nan)


def compute_recall(units: np.ndarray, queries: list[Query], results: list[list[int]]) -> float:
    """Return the share of the true neighbours of `queries` among the rows in `results`, counting ties."""

    def sum_terms(terms: list) -> np.ndarray:
        return sum(units[term] if isinstance(term, int) else term.astype(np.float64) for term in terms)

    targets = normalise_rows(np.array([sum_terms(q.positive) - sum_terms(q.negative) for q in queries]))
    hit_count = 0
    for query, rows, cosines in zip(queries, results, targets @ units.T, strict=True):
        cosines[[term for term in query.positive + query.negative if isinstance(term, int)]] = np.nan
        threshold = -np.partition(-cosines, query.topn - 1)[query.topn - 1]
        hit_count += np.count_nonzero(cosines[list(set(rows))] >= threshold - TIE_TOLERANCE)
    return hit_count / sum(query.topn for query in queries)
