"""The memory that a Zstandard file needs for decompression, computed from its headers (RFC 8878)."""

import os
from typing import BinaryIO

MAX_WINDOW_LOG = 31  # the largest value of `zstd --long`
_FRAME_MAGIC = 0xFD2FB528
_SKIPPABLE_MAGIC = 0x184D2A50  # the low four bits are arbitrary
_MAX_BLOCK_BYTES = 128 << 10
_RLE_BLOCK = 1


def measure_window_bytes(file: BinaryIO) -> int:
    """Return the largest resident decompression window over the frames of the seekable `file`.

    The decompressor touches no more of a window than the frame's content fills, so a small file written
    with `--long=31` needs little memory. Invalid data ends the scan; the decompressor reports it.
    """
    window_bytes = 0
    while magic := _read_integer(file, 4):
        if magic & ~0xF == _SKIPPABLE_MAGIC:
            file.seek(_read_integer(file, 4), os.SEEK_CUR)
        elif magic == _FRAME_MAGIC:
            window_bytes = max(window_bytes, _measure_frame(file))
        else:
            break
    return min(window_bytes, 1 << MAX_WINDOW_LOG)


def _measure_frame(file: BinaryIO) -> int:
    """Advance `file` past one frame, and return the lesser of its window size and its content size."""
    flags = _read_integer(file, 1)
    is_single_segment = bool(flags & 0x20)  # the window is the whole content
    exponent, mantissa = (MAX_WINDOW_LOG, 0) if is_single_segment else divmod(_read_integer(file, 1), 8)
    dictionary_id_bytes = (0, 1, 2, 4)[flags & 3]
    content_size_bytes = (int(is_single_segment), 2, 4, 8)[flags >> 6]
    file.seek(dictionary_id_bytes + content_size_bytes, os.SEEK_CUR)
    block_count = 0
    while len(header := file.read(3)) == 3:
        block_count += 1
        size, block_flags = divmod(int.from_bytes(header, "little"), 8)
        file.seek(1 if block_flags >> 1 == _RLE_BLOCK else size, os.SEEK_CUR)
        if block_flags & 1:  # the last block
            break
    file.seek(flags & 4, os.SEEK_CUR)  # the checksum has four bytes
    return min((8 + mantissa) << (exponent + 7), block_count * _MAX_BLOCK_BYTES)


def _read_integer(file: BinaryIO, size: int) -> int:
    return int.from_bytes(file.read(size), "little")
