"""Building, caching and verifying an embedding's index. `index_search` searches it."""

import hashlib
import sys
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common import vector_math
from lexstore.common.progress import track_progress
from lexstore.common.system.memory import MB, MemoryBudget
from lexstore.common.system.threads import get_cpu_count, map_in_threads
from lexstore.common.top_k import ScoreBlock
from lexstore.query.index import cache
from lexstore.query.index.error_model import MAX_GROUP_COUNT, ErrorMeter, ErrorModel
from lexstore.query.index.index_search import CALIBRATED_COUNT, Index
from lexstore.store.database.transactions import Database
from lexstore.store.embeddings import vectors
from lexstore.store.embeddings.catalog import Embedding

MIN_INDEXED_ROWS = 20_000  # smaller vocabularies have no index

_PROBE_COUNT = 64
_PROBES_PER_SEARCH = 8
_SAMPLE_CODE_COUNT = 2048
_MIN_FETCH_COUNT = 64
_MAX_QUERY_SCALE = 3
_FIXED_POINT = 1 << 24  # the cache header holds `margin` and `query_scale` multiplied by this
_BLOCK_VALUES = 600_000
_WORKER_BYTES = 28 * MB


class _CacheHeader(NamedTuple):
    """The integers at the start of an index's cache file."""

    layout: int
    row_count: int
    sample_count: int
    group_count: int
    fetch_count: int
    fixed_point_margin: int
    fixed_point_query_scale: int


def needs_index(embedding: Embedding) -> bool:
    """Return whether `embedding` has enough rows for an index to be faster than an exact scan."""
    return embedding.size >= MIN_INDEXED_ROWS


def require_index_memory(budget: MemoryBudget, embedding: Embedding) -> None:
    """Raise an error if the index of `embedding` could not be built within `budget`."""
    if needs_index(embedding):
        budget.require_bytes(
            _estimate_index_bytes(embedding) + 2 * _WORKER_BYTES, f"the index of {embedding.name!r}"
        )


def get_cache_key(embedding: Embedding) -> tuple[object, ...]:
    """Return the key of the cache for `embedding`. Its first item names the file format."""
    shape = (embedding.size, embedding.dimension)
    return ("checked codes", sys.byteorder, embedding.id, embedding.identity, *shape)


def serialise_index(index: Index) -> tuple[_CacheHeader, list[np.ndarray]]:
    """Return the header integers and the writable arrays that a cache file holds for `index`."""
    codes, model = index.codes, index.error_model
    header = _CacheHeader(
        layout=codes.layout,
        row_count=len(index.rows),
        sample_count=index.sample_codes.count,
        group_count=len(model.groups),
        fetch_count=index.fetch_count,
        fixed_point_margin=round(index.margin * _FIXED_POINT),
        fixed_point_query_scale=round(index.query_scale * _FIXED_POINT),
    )
    arrays = [index.rows, *codes.get_arrays(), *index.sample_codes.get_arrays(), model.centre, model.groups]
    return header, arrays


def load_index(database: Database, embedding: Embedding) -> Index | None:
    """Return the cached index of `embedding`, or None if the cache is missing, stale or corrupt."""
    from lexstore.query.index.pq_index import PQIndex  # importing FAISS is slow

    allocated: list[Index] = []

    def allocate_arrays(*header_values: int) -> list[np.ndarray] | None:
        header = _CacheHeader(*header_values)
        margin, scale = (
            header.fixed_point_margin / _FIXED_POINT,
            header.fixed_point_query_scale / _FIXED_POINT,
        )
        if not (
            header.layout == PQIndex.layout
            and 0 < header.sample_count <= header.row_count <= embedding.size
            and 0 < header.group_count <= MAX_GROUP_COUNT
            and header.fetch_count >= _MIN_FETCH_COUNT
            and margin >= 0
            and 1 <= scale <= _MAX_QUERY_SCALE
        ):
            return None
        codes = PQIndex(embedding.dimension, header.row_count)
        sample_codes = PQIndex(embedding.dimension, header.sample_count)
        rows, model = np.zeros(header.row_count, np.int32), ErrorModel(codes, header.group_count)
        allocated.append(Index(rows, codes, sample_codes, model, header.fetch_count, margin, scale))
        _, arrays = serialise_index(allocated[0])
        return arrays

    if not cache.read_cache(
        database.path, get_cache_key(embedding), len(_CacheHeader._fields), allocate_arrays
    ):
        return None
    [index] = allocated
    rows, (_, arrays) = index.rows, serialise_index(index)
    has_valid_rows = rows[0] >= 0 and rows[-1] < embedding.size and (rows[1:] > rows[:-1]).all()
    has_valid_floats = all((np.abs(array) <= 2).all() for array in arrays if array.dtype == np.float32)
    has_finite_groups = np.isfinite(index.error_model.groups).all()
    return index if has_valid_rows and has_valid_floats and has_finite_groups else None


def build_index(database: Database, embedding: Embedding, budget: MemoryBudget | None = None) -> Index:
    """Build the index of `embedding` in one pass over its vectors, and cache it if the store is writable."""
    from lexstore.query.index.pq_index import PQIndex

    worker_count, block_size = (
        min(get_cpu_count(), 8),
        max(32, min(2048, _BLOCK_VALUES // embedding.dimension)),
    )
    if budget is not None:  # `require_index_memory` ran before the commit, so this never raises
        available_bytes = budget.get_available_bytes() - _estimate_index_bytes(embedding)
        worker_count = max(1, min(worker_count, available_bytes // _WORKER_BYTES - 1))
    codes, rows = PQIndex(embedding.dimension, embedding.size), np.zeros(embedding.size, np.int32)

    def encode_block(block: tuple[list[str], np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        _, matrix = block
        offsets, units = _normalise_nonzero_rows(matrix)
        rotated = codes.rotate(units)
        encoded = codes.encode(rotated)
        return offsets, encoded, meter.compute_moments(rotated, encoded)

    with (
        database.read() as connection,
        track_progress("indexing", embedding.size, "words") as advance_progress,
    ):
        sample_rows = np.random.default_rng(0).integers(embedding.size, size=block_size)
        sample = _read_unit_vectors(connection, embedding, sample_rows)
        codes.train(sample)
        meter = ErrorMeter(codes, codes.rotate(sample))
        row_count, stride, sampled_codes = 0, max(1, embedding.size // _SAMPLE_CODE_COUNT), []
        moments: np.ndarray = np.zeros(())
        blocks = map_in_threads(
            encode_block, vectors.iterate_vector_blocks(connection, embedding, block_size), worker_count
        )
        for block_index, (offsets, encoded, block_moments) in enumerate(blocks):
            rows[row_count : row_count + len(offsets)] = offsets + block_index * block_size
            codes.add_codes(encoded)
            sampled_codes.append(encoded[-row_count % stride :: stride].copy())
            row_count, moments = row_count + len(offsets), moments + block_moments
            advance_progress(block_size)
        if not row_count:  # FAISS cannot be empty: row 0 is a placeholder, too few rows to be searched
            _, encoded, moments = encode_block(([], sample))
            codes.add_codes(encoded)
            row_count, sampled_codes = 1, [encoded]
        codes.finish_packing()
        sample_codes = codes.copy_with_codes(np.concatenate(sampled_codes))
        index = Index(
            rows[:row_count], codes, sample_codes, meter.fit_model(moments), _MIN_FETCH_COUNT, 0.0, 1.0
        )
        index = _calibrate_index(connection, embedding, index, sample[:_PROBE_COUNT])
    cache.write_cache(database.path, get_cache_key(embedding), *serialise_index(index))
    return index


def verify_index(database: Database, embedding: Embedding, budget: MemoryBudget | None = None) -> str:
    """Rebuild the index of `embedding` within `budget`, and return the status of its previous cache.

    A checksum cannot show that a cache was built from these vectors. A deterministic rebuild can.
    """
    if not needs_index(embedding):
        return "searched exactly, with no index"
    cache_path = cache.get_cache_path(database.path, get_cache_key(embedding))
    cached_digest = _compute_digest(load_index(database, embedding))
    if cached_digest:
        status = "not the one that its vectors give here"
    else:
        status = "damaged" if cache_path.exists() else "missing"
    if not cached_digest and not cache.can_write(database.path):
        return f"{status}; the store is read-only, so queries do without it"
    rebuilt_digest = _compute_digest(build_index(database, embedding, budget))
    if rebuilt_digest == cached_digest:
        return "ok"
    if rebuilt_digest == _compute_digest(load_index(database, embedding)):
        return f"{status}; rebuilt"
    return f"{status}; it could not be written" + (
        f", so delete {cache_path.parent}" if cached_digest else ""
    )


def _compute_digest(index: Index | None) -> bytes | None:
    """Return the SHA-256 digest of the serialised `index`, or None if it is None."""
    if index is None:
        return None
    header, arrays = serialise_index(index)
    digest = hashlib.sha256(repr(header).encode())
    for array in arrays:
        digest.update(array.data)
    return digest.digest()


def _calibrate_index(connection: Connection, embedding: Embedding, index: Index, probes: np.ndarray) -> Index:
    """Return `index` with the `fetch_count`, `margin` and `query_scale` for the unit vectors `probes`."""

    def score_rows(query: np.ndarray, rows: np.ndarray) -> ScoreBlock:
        _, matrix = vectors.read_vectors(connection, embedding, rows)
        return vector_math.compute_cosine_block(query, rows, matrix, vector_math.compute_norms(matrix))

    rankings = index.rank_candidates(
        probes, index.transform_queries(probes), CALIBRATED_COUNT, _MIN_FETCH_COUNT, score_rows
    )
    cosines = [float(ranked.hits.scores.min(initial=1)) for ranked in rankings]
    # An overlong reconstruction inflates both its product with the query and its squared length. At a scale
    # of 1 / cosine, those two errors cancel in the distance.
    scale = round(16 / max(float(np.percentile(cosines, 25)), 1 / _MAX_QUERY_SCALE)) / 16
    index = index._replace(query_scale=scale)
    rotated, counts, margins = index.transform_queries(probes), [], []
    lengths = index.error_model.compute_query_lengths(rotated)
    bounds = np.array(list(map(index.compute_bound, lengths, cosines)))
    for start in range(0, len(probes), _PROBES_PER_SEARCH):
        span = slice(start, start + _PROBES_PER_SEARCH)
        distances, _ = index.codes.search(rotated[span], max(len(index.rows) // 16, CALIBRATED_COUNT))
        counts += (distances <= bounds[span, None]).sum(1).tolist()
        margins += np.maximum(bounds[span] - distances[:, CALIBRATED_COUNT - 1], 0).tolist()
    median_count, high_count = np.percentile(counts, [50, 90])
    fetch_count = max(_MIN_FETCH_COUNT, int(min(4 * median_count, 1.25 * high_count)))
    return index._replace(fetch_count=fetch_count, margin=float(np.percentile(margins, 90)))


def _read_unit_vectors(connection: Connection, embedding: Embedding, rows: np.ndarray) -> np.ndarray:
    """Return the non-zero vectors in `rows` at unit length, or one basis vector if all are zero."""
    _, matrix = vectors.read_vectors(connection, embedding, rows)
    _, units = _normalise_nonzero_rows(matrix)
    return units if len(units) else np.eye(1, embedding.dimension, dtype=np.float32)


def _normalise_nonzero_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets of the non-zero rows of `matrix`, and copies of those rows at unit length."""
    norms = vector_math.compute_norms(matrix)
    offsets = np.flatnonzero(norms)
    return offsets, vector_math.normalise_rows(matrix[offsets], norms[offsets])


def _estimate_index_bytes(embedding: Embedding) -> int:
    """Return an upper bound on the memory of the codes and row numbers of `embedding`."""
    return embedding.size * (embedding.dimension // 4 + 5)
