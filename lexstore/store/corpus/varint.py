"""Variable-length integers (LEB128): seven bits a byte, low bits first, the top bit clear on the last."""

import numpy as np


def encode_varints(values: np.ndarray, ends: np.ndarray) -> list[bytes]:
    """Encode the non-negative integers `values` as BLOBs, of which number i ends before `values[ends[i]]`."""
    byte_counts = np.ones(len(values), np.uint8)
    for bits in range(7, int(values.max(initial=0)).bit_length(), 7):
        byte_counts += values >= 1 << bits
    offsets = np.zeros(len(values) + 1, np.int64)
    np.cumsum(byte_counts, out=offsets[1:])
    encoded = np.empty(offsets[-1], np.uint8)
    byte_offsets = offsets[:-1]
    while len(values):
        has_more_bytes = values > 127
        encoded[byte_offsets] = values.astype(np.uint8) | (has_more_bytes.view(np.uint8) << 7)
        continuing_indices = np.flatnonzero(has_more_bytes)
        values, byte_offsets = values[continuing_indices] >> 7, byte_offsets[continuing_indices] + 1
    data = encoded.tobytes()
    stops = offsets[ends].tolist()
    return [data[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]


def decode_varints(blobs: list[bytes], dtype: type = np.uint32) -> tuple[np.ndarray, np.ndarray]:
    """Decode `blobs` into one array of `dtype`, and return it with the end index of each BLOB's values."""
    data = np.frombuffer(b"\0" + b"".join(blobs), np.uint8)  # the zero precedes the first value
    last_byte_offsets = np.flatnonzero(data < 128)[1:]
    values: np.ndarray = data[last_byte_offsets].astype(dtype)
    continuing_indices = np.flatnonzero(data[last_byte_offsets - 1] > 127)
    byte_offsets = last_byte_offsets[continuing_indices] - 1
    while len(continuing_indices):
        values[continuing_indices] = values[continuing_indices] << 7 | data[byte_offsets] & 127
        remaining_indices = np.flatnonzero(data[byte_offsets - 1] > 127)
        continuing_indices, byte_offsets = (
            continuing_indices[remaining_indices],
            byte_offsets[remaining_indices] - 1,
        )
    return values, np.searchsorted(last_byte_offsets, np.cumsum([len(blob) for blob in blobs]), side="right")
