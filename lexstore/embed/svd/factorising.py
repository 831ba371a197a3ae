"""An out-of-core truncated SVD of the horizontally concatenated, scaled count matrices."""

from collections.abc import Callable

import numpy as np

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.system.threads import map_in_threads
from lexstore.common.vector_math import normalise_rows
from lexstore.embed.svd.blocks import map_blocks, sum_blocks
from lexstore.embed.svd.counting import CountMatrix
from lexstore.embed.svd.sampling import generate_start_basis
from lexstore.embed.svd.sparse import CsrBlock, QuantisedMatrix
from lexstore.embed.svd.weighting import (
    COLUMN_POWER,
    ROW_POWER,
    ContextView,
    apply_whitening,
    compute_scale_factors,
)

CORE_WORD_COUNT = 10_000  # the most frequent words, whose rows and columns determine the subspace
ITERATION_COUNT = 3
OVERSAMPLING_DIMENSIONS = 52
SINGULAR_VALUE_POWER = 0.5
WHITENING_POWER = 0.25  # 0.5 would give every direction the same variance
_RANK_TOLERANCE = 1e-12  # a squared singular value below this fraction of the largest is rounding error


class ScaledCountMatrix:
    """M = [D1 C1 E1 | D2 C2 E2 | ...], with each view's damped counts C and diagonal scalings D and E.

    The transpose of one view's counts is another view's counts, so M and M.T are both multiplied row by row.
    """

    def __init__(
        self, views: list[ContextView], counts: list[CountMatrix], column_count: int, workers: int
    ) -> None:
        self.views, self.column_count, self.workers = views, column_count, workers
        self._counts = counts
        self._row_scales = [compute_scale_factors(view_counts.totals, ROW_POWER) for view_counts in counts]
        self._column_scales = []
        for view, view_counts, row_scales in zip(views, counts, self._row_scales, strict=True):
            column_totals = counts[view.transpose_index].totals[:column_count]
            column_scales = compute_scale_factors(column_totals, COLUMN_POWER)
            # The squared Frobenius norm that the view would have if words and contexts were independent.
            squared_norm = (
                (view_counts.totals @ row_scales**2)
                * (column_totals @ column_scales**2)
                / max(column_totals.sum(), 1)
            )
            self._column_scales.append(column_scales * np.float32(view.weight / np.sqrt(squared_norm or 1)))

    def scale_contexts(self, contexts: np.ndarray) -> np.ndarray:
        """Return E @ `contexts` as float16, multiplied by a constant that fits it to that type's range."""
        scaled = contexts * np.array(self._column_scales)[:, :, None]
        scaled *= 1024 / max(scaled.max(), -scaled.min())
        return scaled.astype(np.float16)

    def multiply_rows(self, contexts: np.ndarray, row_count: int) -> np.ndarray:
        """Return the first `row_count` rows of M @ `contexts`, which has one matrix for each view."""
        product = np.zeros((row_count, contexts.shape[2]), np.float32)
        for index, view_contexts in enumerate(contexts):
            dense = QuantisedMatrix(view_contexts, self._column_scales[index][: len(view_contexts)])
            self._add_product(self._counts[index], dense, self._row_scales[index], product)
        return product

    def multiply_columns(self, basis: np.ndarray, column_count: int) -> np.ndarray:
        """Return M.T @ `basis` for each view's first `column_count` columns. `basis` spans M's top rows."""
        product = np.zeros((len(self.views), column_count, basis.shape[1]), np.float32)
        for index, view in enumerate(self.views):
            dense = QuantisedMatrix(basis, self._row_scales[index][: len(basis)])
            self._add_product(
                self._counts[view.transpose_index], dense, self._column_scales[index], product[index]
            )
        return product

    def _add_product(
        self, counts: CountMatrix, dense: QuantisedMatrix, factors: np.ndarray, out: np.ndarray
    ) -> None:
        """Add the first `len(out)` rows of `factors[:, None] * (counts @ dense)` to `out`."""

        def add_block(block: CsrBlock) -> None:
            start, end = block.start_row, min(block.end_row, len(out))
            dense.add_product(block.read_rows(start, end), factors[start:end], out[start:end])

        blocks = (block for block in counts.blocks if block.start_row < len(out))
        list(map_in_threads(add_block, blocks, self.workers))


def compute_context_vectors(
    matrix: ScaledCountMatrix, word_hashes: np.ndarray, dim: int, seed: int, advance: Callable[[float], None]
) -> np.ndarray:
    """Return each view's context vectors, of at most `dim` values, for `matrix.multiply_rows`.

    Subspace iteration on the core finds a basis for its rows. With M's core rows = U S V.T in that basis, the
    result is V S^(SINGULAR_VALUE_POWER - 1). Row i of the initial basis depends on `word_hashes[i]` and
    `seed`. The progress steps passed to `advance` add up to 1.
    """
    core_size = min(CORE_WORD_COUNT, matrix.column_count)
    basis = generate_start_basis(word_hashes[:core_size], min(dim + OVERSAMPLING_DIMENSIONS, core_size), seed)
    for iteration in range(ITERATION_COUNT):
        product = matrix.multiply_rows(matrix.multiply_columns(basis, core_size), core_size)
        if not product.any():
            raise InputError(
                "there are no contexts to learn from: the frequent words never co-occur. "
                f"Lower {format_argument('min_count')}, add text, "
                "or check that it has more than one word between boundaries"
            )
        if iteration > 0:  # a shift by half the smallest eigenvalue in the basis speeds up convergence
            product -= basis * (np.einsum("ij,ij->j", basis, product).min() / 2)
        basis = _compute_singular_vectors(product, 0, slice(None), matrix.workers)
        advance(1 / (ITERATION_COUNT + 1))
    contexts = matrix.multiply_columns(basis, matrix.column_count).reshape(-1, basis.shape[1])
    components = slice(1, dim + 1) if basis.shape[1] > 1 else slice(1)  # the first only measures frequency
    contexts = _compute_singular_vectors(contexts, SINGULAR_VALUE_POWER - 1, components, matrix.workers)
    advance(1 / (ITERATION_COUNT + 1))
    return contexts.reshape(len(matrix.views), matrix.column_count, -1)


def whiten_vectors(vectors: np.ndarray, size_ratio: float, workers: int) -> tuple[np.ndarray, np.ndarray]:
    """Centre and partly whiten `vectors` in place. Return the centre and the matrix of `apply_whitening`.

    Directions of low variance are amplified if `size_ratio` (the corpus size over the reference size) is 1,
    and attenuated as it nears 0, where they are mostly noise. `workers` is the number of threads.
    """

    def compute_moments(rows: slice) -> np.ndarray:
        block = normalise_rows(vectors[rows])
        return np.vstack([block.sum(axis=0), block.T @ block])

    def whiten_block(rows: slice) -> None:
        vectors[rows] = apply_whitening(vectors[rows], centre, whitening_matrix)

    # The divisor's extra 1 ensures that the centre equals no word's vector.
    moments = sum_blocks(compute_moments, len(vectors), workers) / (len(vectors) + 1)
    mean, second_moments = moments[0], moments[1:]
    variances, axes = np.linalg.eigh(second_moments - np.outer(mean, mean))
    factors = np.maximum(variances, 1e-4 * variances[-1]) ** (WHITENING_POWER * (1 - 2 * size_ratio))
    centre, whitening_matrix = mean.astype(np.float32), ((axes * factors) @ axes.T).astype(np.float32)
    map_blocks(whiten_block, len(vectors), workers)
    return centre, whitening_matrix


def _compute_singular_vectors(
    matrix: np.ndarray, power: float, components: slice, workers: int
) -> np.ndarray:
    """Return the columns `components` of U S^`power`, where the tall `matrix` = U S V.T.

    Columns are in descending order of singular value, and end at the numerical rank of `matrix`.
    """

    def compute_gram_matrix(rows: slice) -> np.ndarray:
        block = matrix[rows].astype(np.float64)
        return block.T @ block

    eigenvalues, axes = np.linalg.eigh(sum_blocks(compute_gram_matrix, len(matrix), workers))
    indices = np.flatnonzero(eigenvalues > _RANK_TOLERANCE * eigenvalues[-1])[::-1][components]
    transform = (axes[:, indices] * eigenvalues[indices] ** ((power - 1) / 2)).astype(np.float32)
    result = np.empty((len(matrix), len(indices)), np.float32)
    map_blocks(lambda rows: np.matmul(matrix[rows], transform, out=result[rows]), len(matrix), workers)
    return result
