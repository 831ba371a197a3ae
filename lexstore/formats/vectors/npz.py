"""NumPy's `.npz` format, with the arrays `words` and `vectors`."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tokenize import TokenError
from typing import IO
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_list
from lexstore.common.limits import MAX_TOKEN_BYTES
from lexstore.formats.vectors import objects
from lexstore.formats.vectors.source import BLOCK_BYTES, VectorBlock, VectorSource, compute_block_rows
from lexstore.formats.vectors.spec import VectorExport, VectorFormat

_MAX_WORD_ARRAY_BYTES = 4 << 30


def read_archive(archive: ZipFile, label: str, exit_stack: ExitStack) -> VectorSource | None:
    """Return the vectors in `archive`, or None if NumPy did not write it. `exit_stack` closes its members."""
    names = archive.namelist()
    if not names or not all(name.endswith(".npy") for name in names):
        return None
    if not {"words.npy", "vectors.npy"} <= set(names):
        arrays = format_list([name.removesuffix(".npy") for name in names])
        raise InputError(f"{label} holds the arrays {arrays}: save it with the arrays 'words' and 'vectors'")
    words_file = exit_stack.enter_context(archive.open("words.npy"))
    vectors_file = exit_stack.enter_context(archive.open("vectors.npy"))
    words_shape, word_type = _read_array_header(words_file, label)
    vectors_shape, number_type = _read_array_header(vectors_file, label)
    if len(words_shape) != 1 or word_type.kind != "U" or not 0 < word_type.itemsize <= 4 * MAX_TOKEN_BYTES:
        raise InputError(f"{label}: 'words' must be a list of strings: save np.array(words, dtype=str)")
    [word_count] = words_shape
    dimension = objects.check_shape(label, vectors_shape, number_type, word_count)

    def read_blocks() -> Iterator[VectorBlock]:
        block_rows = max(1, min(compute_block_rows(dimension), BLOCK_BYTES // word_type.itemsize))
        for first_row in range(0, word_count, block_rows):
            row_count = min(block_rows, word_count - first_row)
            words = _read_values(words_file, word_type, row_count)
            if words.view(word_type.str[0] + "u4").max() > 0x10FFFF:
                raise BadZipFile("'words' is not text")
            matrix = _read_values(vectors_file, number_type, row_count * dimension).reshape(-1, dimension)
            yield objects.create_block(label, first_row, words.tolist(), matrix)

    return VectorSource("numpy", dimension, read_blocks())


def _read_array_header(file: IO[bytes], label: str) -> tuple[tuple[int, ...], np.dtype]:
    """Return the shape and dtype of the `.npy` member `file`."""
    try:
        if npy.read_magic(file) != (1, 0):  # later versions are for structured arrays
            raise ValueError("unsupported .npy version")
        shape, is_fortran_order, dtype = npy.read_array_header_1_0(file)
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise BadZipFile(str(error)[:80]) from error
    if is_fortran_order:
        raise InputError(f"{label} holds its matrix by column: save np.ascontiguousarray(vectors)")
    return shape, dtype


def _read_values(file: IO[bytes], dtype: np.dtype, count: int) -> np.ndarray:
    expected_bytes = count * dtype.itemsize
    data = file.read(expected_bytes)
    if len(data) < expected_bytes:
        raise EOFError(f"array {file.name!r}: expected {expected_bytes:,} more bytes, read {len(data):,}")
    return np.frombuffer(data, dtype)


def write_vectors(export: VectorExport, paths: list[Path]) -> None:
    """Write `export` as an uncompressed `.npz` file to the only one of `paths`."""
    words: list[str] = []
    matrix = np.empty((export.row_count, export.dimension), np.float32)
    for block in export.blocks:
        matrix[len(words) : len(words) + len(block.words)] = block.matrix
        words += block.words
    max_length = max(map(len, words))
    if 4 * max_length * len(words) > _MAX_WORD_ARRAY_BYTES:
        raise InputError(
            f"NumPy would pad every key to the longest, of {max_length:,} characters: "
            f"use {format_argument('format', 'store')}"
        )
    with paths[0].open("wb") as file:
        np.savez(file, words=np.array(words), vectors=matrix)


NUMPY = VectorFormat(
    name="numpy", read_archive=read_archive, write_vectors=write_vectors, extensions=(".npz",)
)
