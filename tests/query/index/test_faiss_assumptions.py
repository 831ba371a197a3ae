"""What `PQIndex` assumes of FAISS beyond its public calls. Run this before raising the version cap."""

import faiss
import numpy as np
import pytest

from lexstore.common.vector_math import normalise_rows
from lexstore.query.index.pq_index import PQIndex

DIMENSION, CODES_PER_VECTOR = 24, 12


def build_indexes(row_count):
    """Return a `PQIndex` of `row_count` vectors, the equivalent built by public calls, and some queries."""
    units = normalise_rows(np.random.default_rng(0).standard_normal((row_count, DIMENSION), np.float32))
    index = PQIndex(DIMENSION, row_count + 100)
    index.train(units)
    rotated = index.rotate(units)
    for block in np.array_split(rotated, 3):
        index.add_codes(index.encode(block))
    index.finish_packing()
    unpacked_index = faiss.IndexPQ(DIMENSION, CODES_PER_VECTOR, 4)
    faiss.copy_array_to_vector(index.get_centroids().ravel(), unpacked_index.pq.centroids)
    unpacked_index.is_trained = True
    unpacked_index.add(rotated)
    return index, faiss.IndexPQFastScan(unpacked_index), rotated[:7]


@pytest.mark.parametrize("row_count", [31, 64, 1001])
def test_incremental_packing_matches_public_constructor(row_count):
    index, reference, _ = build_indexes(row_count)
    _, packed_codes, _ = index.get_arrays()
    assert reference.bbs == 32
    assert (index._index.ntotal, index._index.ntotal2) == (reference.ntotal, reference.ntotal2)
    assert np.array_equal(packed_codes, faiss.rev_swig_ptr(reference.codes.data(), reference.codes.size()))


@pytest.mark.parametrize("count", [5, 200])
def test_index_filled_through_array_views_matches_public_search(count):
    index, reference, queries = build_indexes(1001)
    restored_index = PQIndex(DIMENSION, index.count)
    for target, source in zip(restored_index.get_arrays(), index.get_arrays(), strict=True):
        target[:] = source
    distances, positions = restored_index.search(queries, count)
    expected_distances, expected_positions = reference.search(queries, count)
    assert np.array_equal(distances, expected_distances) and np.array_equal(positions, expected_positions)
    assert (np.diff(distances) >= 0).all()


def test_centroid_layout_is_code_by_centroid_by_dimension():
    index, _, _ = build_indexes(64)
    encoded = np.full((1, CODES_PER_VECTOR // 2), 0x33, np.uint8)
    assert np.array_equal(index.decode(encoded)[0], index.get_centroids()[:, 3].ravel())


def test_short_result_is_padded_with_minus_one():
    index, _, queries = build_indexes(31)
    _, positions = index.search(queries, 40)
    assert sorted(positions[0, :31]) == list(range(31)) and (positions[:, 31:] == -1).all()
