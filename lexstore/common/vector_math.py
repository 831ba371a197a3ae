"""Norms, normalisation and cosines."""

from math import inf

import numpy as np

from lexstore.common.top_k import ScoreBlock

# The squares and products of vectors with norms outside this range can leave the range of float32.
MIN_SAFE_NORM, MAX_SAFE_NORM = 1e-15, 1e15
_MIN_THREADED_DOT_SIZE = 4096  # BLAS wakes its threads for a longer product, which costs more than it saves


def compute_norms(matrix: np.ndarray) -> np.ndarray:
    """Return the Euclidean norm of each row of `matrix`. A norm that is not finite is returned as zero."""
    norms = _compute_unchecked_norms(matrix)
    is_safe = (norms > MIN_SAFE_NORM) & (norms < MAX_SAFE_NORM)
    if not is_safe.all():
        float64_norms = np.linalg.norm(matrix[~is_safe].astype(np.float64), axis=1)
        norms[~is_safe] = np.where(float64_norms < np.finfo(norms.dtype).max, float64_norms, 0)
    return norms


def normalise_rows(vectors: np.ndarray, norms: np.ndarray | None = None) -> np.ndarray:
    """Scale `vectors` in place to unit length along the last axis, and return it. Zero rows stay zero.

    By default the norms are computed in the dtype of `vectors`. For values of any magnitude, such as imported
    ones, pass `compute_norms(vectors)` as `norms`.
    """
    norms = (_compute_unchecked_norms(vectors) if norms is None else norms)[..., None]
    vectors /= np.where(norms > 0, norms, 1)
    return vectors


def normalise_vector(vector: np.ndarray) -> np.ndarray | None:
    """Return a unit-length copy of one query `vector`, or None if its float64 norm is zero or not finite."""
    float64_vector = vector.astype(np.float64, copy=False)
    norm = compute_dot(float64_vector, float64_vector) ** 0.5
    return vector / norm if 0 < norm < inf else None


def compute_dot(first: np.ndarray, second: np.ndarray) -> float:
    """Return the inner product of the vectors `first` and `second`, computed on this thread."""
    return float(
        first.dot(second) if len(first) < _MIN_THREADED_DOT_SIZE else np.einsum("i,i", first, second)
    )


def compute_row_dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the inner product of each row of `first` with that row of `second`: the cosine of unit rows."""
    return np.einsum("ij,ij->i", first, second)


def compute_cosine(first: np.ndarray, second: np.ndarray, norm_product: float | None = None) -> float:
    """Return the cosine of `first` and `second`, within [-1, 1].

    They are unit vectors, unless `norm_product` is the product of their norms.
    """
    cosine = compute_dot(first, second) if norm_product is None else float(first.dot(second)) / norm_product
    return cosine if -1.0 <= cosine <= 1.0 else clip_cosine(cosine)


def compute_cosine_block(
    queries: np.ndarray, rows: np.ndarray, matrix: np.ndarray, norms: np.ndarray
) -> ScoreBlock:
    """Return the cosines of the unit `queries` with `matrix`, whose vectors have these `rows` and `norms`."""
    return convert_to_cosines(rows, queries @ matrix.T, norms)


def convert_to_cosines(rows: np.ndarray, products: np.ndarray, norms: np.ndarray) -> ScoreBlock:
    """Divide `products` of unit queries with `rows` by their `norms`, in place. Omit rows with zero norm."""
    if np.count_nonzero(norms == 0):  # faster than `all` for short arrays
        indices = np.flatnonzero(norms)
        rows, products, norms = rows[indices], products.take(indices, 1), norms[indices]
    products /= norms
    return ScoreBlock(rows, clip_cosines(products))


def clip_cosine(cosine: float) -> float:
    """Return `cosine` limited to [-1, 1], which floating-point rounding can exceed."""
    return 1.0 if cosine > 1.0 else -1.0 if cosine < -1.0 else cosine


def clip_cosines(cosines: np.ndarray) -> np.ndarray:
    """Limit `cosines` to [-1, 1] in place and return the array. NaN stays NaN."""
    return cosines.clip(-1.0, 1.0, out=cosines)


def _compute_unchecked_norms(vectors: np.ndarray) -> np.ndarray:
    """Return the norms along the last axis of `vectors`, in its dtype, which may overflow or underflow."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
