"""The TensorFlow Embedding Projector's format: a TSV file of vectors, and a file of their labels."""

import re
from pathlib import Path

from lexstore.formats.files import open_output_file
from lexstore.formats.vectors.spec import VectorExport, VectorFormat
from lexstore.formats.vectors.text import format_decimal_rows
from lexstore.formats.word_lists import encode_word_lines


def write_vectors(export: VectorExport, paths: list[Path]) -> None:
    """Write the vectors of `export` to the first of `paths`, and its words to the second."""
    vectors_path, labels_path = paths
    with open_output_file(vectors_path) as vectors_file, open_output_file(labels_path) as labels_file:
        for block in export.blocks:
            vectors_file.write(b"\n".join([*format_decimal_rows(block.matrix, b"\t"), b""]))
            labels_file.write(encode_word_lines(block.words))


PROJECTOR = VectorFormat(
    name="projector",
    write_vectors=write_vectors,
    extensions=(".tsv",),
    word_list_suffix=".metadata.tsv",
    invalid_key_pattern=re.compile(r"[\t\r\n]|\A\s+\Z"),
)
