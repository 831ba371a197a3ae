"""FAISS's 4-bit product codes, stored in arrays that can be saved and filled again.

Codes are compared by Euclidean distance between unit vectors. That orders words as the cosine does, and its
quantisation error shrinks as words get closer, which an inner product's does not.

Vectors are randomly rotated before they are encoded. Every code then sees a similar distribution, whether the
data is sparse, heavy-tailed or has dominant dimensions, and quantisation errors have no preferred direction.

FAISS has no public call that adopts packed codes, and repacking takes 17 ms on every load. So this module
sets the attributes `is_trained`, `qbs`, `ntotal`, `ntotal2`, `codes` and `pq.centroids` of `IndexPQFastScan`.
pyproject.toml caps the version of FAISS, and test_faiss_assumptions.py tests each assumption.
"""

import zlib
from collections.abc import Callable
from functools import cached_property
from typing import Any

import faiss
import numpy as np

_PACKED_BLOCK_SIZE = 32  # the codes of this many vectors are packed together
_ROTATION_ROUNDS = 2  # one round maps a one-hot vector to a regular wave, not to noise
_MAX_MATRIX_DIMENSION = 512


class PQIndex:
    """Storage for the codes of `count` unit vectors of `dimension` components.

    Call `train`, `add_codes` and `finish_packing`, or fill the arrays from `get_arrays`.
    """

    layout = zlib.crc32(faiss.__version__.encode())  # the packing of codes may change between versions

    def __init__(self, dimension: int, count: int) -> None:
        dimensions_per_code, self._input_dimension = _get_dimensions_per_code(dimension), dimension
        self.dimension = dimension + -dimension % (
            2 * dimensions_per_code
        )  # after padding: two codes share a byte
        self._bytes_per_vector = self.dimension // (2 * dimensions_per_code)
        self._index: Any = faiss.IndexPQFastScan(
            self.dimension, 2 * self._bytes_per_vector, 4, faiss.METRIC_L2
        )
        self._index.is_trained = True
        self._index.qbs = 0x222  # a batch goes two queries at a time: FAISS's three spill AVX2's registers
        self._resize_storage(count)
        self._phases = np.ones((_ROTATION_ROUNDS, self.dimension // 2), np.complex64)
        self._pending_codes = np.zeros((0, self._bytes_per_vector), np.uint8)
        self._packed_count = 0

    def get_arrays(self) -> list[np.ndarray]:
        """Return writable views of the centroids, packed codes and phases, valid while this object lives."""
        centroids, codes = _view_buffer(self._index.pq.centroids), _view_buffer(self._index.codes)
        return [centroids, codes, self._phases.view(np.float32)]

    def get_centroids(self) -> np.ndarray:
        """Return a view of the centroids with shape (codes per vector, 16, dimensions per code)."""
        return _view_buffer(self._index.pq.centroids).reshape(2 * self._bytes_per_vector, 16, -1)

    def train(self, sample: np.ndarray) -> None:
        """Draw the rotation, then find 16 centroids for each code from the unit vectors in `sample`."""
        self._phases[:] = np.exp(2j * np.pi * np.random.default_rng(0).random(self._phases.shape))
        quantiser = self._index.pq
        quantiser.cp.niter, quantiser.cp.min_points_per_centroid = 8, 1
        _call_on_one_thread(
            quantiser.train, self.rotate(np.resize(sample, (max(len(sample), 16), sample.shape[1])))
        )

    def rotate(self, units: np.ndarray) -> np.ndarray:
        """Return `units` padded to `dimension` and rotated, as `encode` and `search` require."""
        if len(units) == 1 and self.dimension <= _MAX_MATRIX_DIMENSION:
            return units.dot(self._rotation_matrix)
        return self._rotate_by_fft(units)

    @cached_property
    def _rotation_matrix(self) -> np.ndarray:
        """The rotation as a matrix. For one short vector, its product is quicker than calling the FFT."""
        return self._rotate_by_fft(np.eye(self._input_dimension, dtype=np.float32))

    def _rotate_by_fft(self, units: np.ndarray) -> np.ndarray:
        """Apply random phases and a unitary FFT to `units`: an orthogonal map that needs no large matrix."""
        padded = np.zeros((len(units), self.dimension), np.float32)
        padded[:, : units.shape[1]] = units
        pairs: Any = padded.view(np.complex64)  # NumPy's stubs allow only complex128 as `out`
        for phases in self._phases:
            np.fft.fft(pairs * phases, norm="ortho", out=pairs)
        return padded

    def encode(self, rotated: np.ndarray) -> np.ndarray:
        """Return the codes of the vectors `rotated`, for `add_codes`. Any thread may call this."""
        return _call_on_one_thread(self._index.pq.compute_codes, rotated)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Return the rotated vectors reconstructed from the codes `encoded`. Any thread may call this."""
        return _call_on_one_thread(self._index.pq.decode, encoded)

    def copy_with_codes(self, encoded: np.ndarray) -> "PQIndex":
        """Return a searchable index with these centroids that holds only the codes `encoded`."""
        copy = PQIndex(self._input_dimension, len(encoded))
        copy.get_centroids()[:], copy._phases[:] = self.get_centroids(), self._phases
        copy.add_codes(encoded)
        copy.finish_packing()
        return copy

    def add_codes(self, encoded: np.ndarray) -> None:
        """Append the codes `encoded`, and pack every complete block."""
        self._pending_codes = np.concatenate([self._pending_codes, encoded])
        self._pack_codes(len(self._pending_codes) // _PACKED_BLOCK_SIZE * _PACKED_BLOCK_SIZE)

    def finish_packing(self) -> None:
        """Pack the remaining codes, and release the unused capacity."""
        self._pack_codes(len(self._pending_codes))
        self._resize_storage(self._packed_count)

    def search(self, rotated: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the approximate squared distances and positions of the `count` codes nearest each query."""
        return _call_on_one_thread(self._index.search, rotated, count)

    def _resize_storage(self, count: int) -> None:
        """Allocate packed storage for `count` vectors, rounded up to whole blocks."""
        self.count = count
        self._index.ntotal, self._index.ntotal2 = count, -(-count // _PACKED_BLOCK_SIZE) * _PACKED_BLOCK_SIZE
        self._index.codes.resize(self._index.ntotal2 * self._bytes_per_vector)

    def _pack_codes(self, count: int) -> None:
        """Move the first `count` pending codes into FAISS's packed layout."""
        if not count:
            return
        unpacked_index: Any = faiss.IndexPQ(self.dimension, 2 * self._bytes_per_vector, 4)
        unpacked_index.is_trained = True
        unpacked_index.add_sa_codes(self._pending_codes[:count])
        packed_index: Any = faiss.IndexPQFastScan(unpacked_index)
        start, packed_bytes = self._packed_count * self._bytes_per_vector, _view_buffer(packed_index.codes)
        _view_buffer(self._index.codes)[start : start + len(packed_bytes)] = packed_bytes
        self._pending_codes, self._packed_count = self._pending_codes[count:], self._packed_count + count


def _view_buffer(buffer: Any) -> np.ndarray:
    """Return a writable view of the C++ vector `buffer`, valid until that is resized or freed."""
    return faiss.rev_swig_ptr(buffer.data(), buffer.size())


def _get_dimensions_per_code(dimension: int) -> int:
    """Return how many of `dimension` components share a code. Long vectors use more, to scan faster."""
    return 2 if dimension < 240 else 3


def _call_on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)` with FAISS on this thread only, as OpenMP's pool hangs after a fork."""
    thread_count = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        return function(*arguments)
    finally:
        faiss.omp_set_num_threads(thread_count)
