"""word2vec's binary format: after the header, each word, a space and its float32 values."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lexstore.common.errors import InputError
from lexstore.formats.vectors import text
from lexstore.formats.vectors.cursor import ByteCursor
from lexstore.formats.vectors.source import (
    BLOCK_BYTES,
    VectorBlock,
    VectorSource,
    check_finite,
    check_row_count,
    compute_block_rows,
)
from lexstore.formats.vectors.spec import Layout, VectorExport, VectorFile, VectorFormat


def detect_layout(head: bytes, label: str) -> Layout | None:
    """Return the layout of the file `label` if `head` has a word2vec header followed by binary data."""
    if not (header := text.parse_header(head)):
        return None
    layout = header.create_layout(label)
    sample = head[header.end : header.end + 4096]
    if not text.CONTROL_BYTE.search(sample) and "\ufffd" not in sample.decode(errors="replace")[:4000]:
        return None
    number_counts = text.count_numbers_by_line(text.get_complete_lines(head, header.end))
    text_row_count = sum(count >= min(layout.dimension, 3) for count in number_counts)
    return layout if text_row_count <= len(number_counts) / 2 else None


def read_vectors(file: VectorFile) -> VectorSource:
    """Return the vectors of `file`."""
    return VectorSource("word2vec-binary", file.layout.dimension, _read_blocks(file))


def _read_blocks(file: VectorFile) -> Iterator[VectorBlock]:
    """Yield the rows of `file`. A block ends at row `file.limit`, so the rest may be truncated."""
    cursor, key_decoder, dimension, limit = file.cursor, file.key_decoder, file.layout.dimension, file.limit
    row_count, block_rows = 0, compute_block_rows(dimension)
    while _skip_line_ends(cursor):
        first_row_number, end_offset = row_count + 1, cursor.offset + 2 * BLOCK_BYTES
        words: list[str] = []
        values = []
        while len(words) < block_rows and cursor.offset < end_offset and _skip_line_ends(cursor):
            row_count += 1
            section = f"row {row_count:,}"
            key = cursor.read_until(b" ", section)
            if b"\n" in key or b"\0" in key:
                raise InputError(
                    f"{cursor.label}, {section}: no word precedes byte {cursor.offset:,}: the file is "
                    f"corrupt, or its vectors do not have the {dimension:,} dimensions that its header gives"
                )
            words.append(key_decoder.decode_key(key, "row", row_count))
            values.append(cursor.read_exactly(4 * dimension, section))
            if row_count == limit:
                break
        matrix = np.frombuffer(b"".join(values), "<f4").reshape(-1, dimension)
        yield VectorBlock(words, check_finite(matrix, cursor.label, first_row_number))
    check_row_count(cursor.label, file.layout.declared_rows, row_count, f"byte {cursor.offset:,}")


def _skip_line_ends(cursor: ByteCursor) -> bool:
    """Advance `cursor` past the line ends that some programs write between rows. Return False at the end."""
    while lookahead := cursor.peek(64):
        remainder = lookahead.lstrip(b"\r\n")
        cursor.skip_bytes(len(lookahead) - len(remainder))
        if remainder:
            return True
    return False


def write_vectors(export: VectorExport, paths: list[Path]) -> None:
    """Write `export` to the only one of `paths`."""
    text.write_rows(export, paths[0], lambda matrix: map(np.ndarray.tobytes, matrix), has_header=True)


WORD2VEC_BINARY = VectorFormat(
    name="word2vec-binary",
    detect_layout=detect_layout,
    read_vectors=read_vectors,
    write_vectors=write_vectors,
    extensions=(".bin",),
    is_compressible=True,
    invalid_key_pattern=re.compile(r"[ \r\n]"),
    needs_verification=True,
)
