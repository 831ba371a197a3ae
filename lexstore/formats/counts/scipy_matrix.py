"""Counts as a SciPy sparse matrix, with a list of its words."""

from pathlib import Path
from typing import Any

import numpy as np

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.formats.counts.spec import CountExport, CountFormat
from lexstore.formats.word_lists import encode_word_lines


def build_sparse_array(export: CountExport) -> Any:
    """Return the counts of `export` as a square `csr_array`, with a row and a column for each word."""
    from scipy import sparse

    word_count = len(export.words)
    row_lengths = np.zeros(word_count + 1, np.int64)
    columns, values = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    for word_indices, context_indices, counts in export.blocks:
        np.add.at(row_lengths, word_indices + 1, 1)
        columns.append(context_indices.astype(np.int32))
        values.append(counts)
    csr_arrays = (np.concatenate(values), np.concatenate(columns), row_lengths.cumsum())
    return sparse.csr_array(csr_arrays, shape=(word_count, word_count))


def write_counts(export: CountExport, paths: list[Path]) -> None:
    """Write the matrix of `export` to the first of `paths`, and its words to the second."""
    from scipy import sparse

    matrix_path, words_path = paths
    if multiline_word := next((word for word in export.words if "\n" in word or "\r" in word), None):
        raise InputError(
            f"a list of words cannot hold {multiline_word[:60]!r}: use {format_argument('format', 'parquet')}"
        )
    words_path.write_bytes(encode_word_lines(export.words))
    with matrix_path.open("wb") as file:
        sparse.save_npz(file, build_sparse_array(export), compressed=False)


SCIPY = CountFormat(name="scipy", write_counts=write_counts, word_list_suffix=".words.txt")
