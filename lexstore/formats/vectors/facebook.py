"""fastText's own `.bin` models: settings, a dictionary, rows for words and n-grams, and an output layer."""

import struct
import tempfile
from collections.abc import Iterator

import numpy as np

from lexstore.common.errors import InputError
from lexstore.formats.vectors.source import (
    BLOCK_BYTES,
    VectorBlock,
    VectorSource,
    check_dimension,
    check_finite,
    compute_block_rows,
)
from lexstore.formats.vectors.spec import VectorFile, VectorFormat

_MAGIC = struct.pack("<i", 793712314)
_SETTINGS = struct.Struct("<12id")
_SUPERVISED = 3


def has_signature(head: bytes) -> bool:
    """Return whether `head` starts a fastText model. Early versions wrote no magic number."""
    if head.startswith(_MAGIC) or len(head) < _SETTINGS.size:
        return head.startswith(_MAGIC)
    dimension, window, _, _, _, _, loss, model_type, *_ = _SETTINGS.unpack_from(head)
    return 0 < dimension < 1 << 16 and 0 < window < 1 << 16 and 1 <= loss <= 4 and 1 <= model_type <= 3


def read_vectors(file: VectorFile) -> VectorSource:
    """Read `file` up to its n-gram rows. The words and their rows, which precede those, are spilled."""
    cursor, key_decoder = file.cursor, file.key_decoder
    spill_file = file.exit_stack.enter_context(tempfile.TemporaryFile(dir=file.temp_directory))  # noqa: SIM115

    def read_fields(struct_format: str, section: str) -> tuple:
        return struct.unpack(struct_format, cursor.read_exactly(struct.calcsize(struct_format), section))

    def require_valid(condition: bool, section: str) -> None:
        if not condition:
            raise InputError(
                f"{cursor.label} is corrupt before byte {cursor.offset:,}, in {section}: get a complete copy"
            )

    has_magic = cursor.peek(4) == _MAGIC
    if has_magic:
        cursor.read_exactly(8, "its header")
    dimension, *_, model_type, bucket_count, min_n, max_n, _, _ = read_fields(_SETTINGS.format, "its header")
    entry_count, word_count, label_count, _ = read_fields("<3iq", "its header")
    pruned_count = read_fields("<q", "its header")[0] if has_magic else -1
    if model_type == _SUPERVISED or label_count > 0 or pruned_count > 0:
        raise InputError(
            f"{cursor.label} is a supervised or quantised fastText model: import the .vec file made with it"
        )
    require_valid(entry_count == word_count > 0 and min(bucket_count, min_n, max_n) >= 0, "its header")
    check_dimension(dimension, cursor.label)

    for number in range(1, word_count + 1):
        section = f"word {number:,} of its dictionary"
        key = cursor.read_until(b"\0", section)
        count, _ = read_fields("<qb", section)
        spill_file.write(struct.pack("<Iq", len(key), count) + key)
    rows_offset = spill_file.tell()
    is_quantised = has_magic and read_fields("<?", "its vectors")[0]
    require_valid(
        not is_quantised and read_fields("<2q", "its vectors") == (word_count + bucket_count, dimension),
        "its vectors",
    )
    block_rows = compute_block_rows(dimension)

    def read_matrices(first_row: int, end_row: int) -> Iterator[np.ndarray]:
        for row in range(first_row, end_row, block_rows):
            data = cursor.read_exactly(4 * dimension * min(block_rows, end_row - row), "its vectors")
            yield check_finite(np.frombuffer(data, "<f4").reshape(-1, dimension), cursor.label, row + 1)

    for matrix in read_matrices(0, word_count):
        spill_file.write(matrix.tobytes())

    def read_ngram_rows() -> Iterator[np.ndarray]:
        yield from read_matrices(word_count, word_count + bucket_count)
        row_count, column_count = read_fields("<x2q" if has_magic else "<2q", "its output layer")
        require_valid(row_count >= 0 and column_count >= 0, "its output layer")
        layer_bytes = 4 * row_count * column_count  # unused, but a file that lacks them is truncated
        for skipped_bytes in range(0, layer_bytes, BLOCK_BYTES):
            cursor.read_exactly(min(BLOCK_BYTES, layer_bytes - skipped_bytes), "its output layer")

    def read_word_blocks() -> Iterator[VectorBlock]:
        first_row = entry_offset = 0
        while first_row < word_count:
            spill_file.seek(entry_offset)
            words: list[str] = []
            counts = []
            while (
                first_row + len(words) < word_count
                and len(words) < block_rows
                and spill_file.tell() < entry_offset + BLOCK_BYTES
            ):
                length, count = struct.unpack("<Iq", spill_file.read(12))
                words.append(
                    key_decoder.decode_key(spill_file.read(length), "word", first_row + len(words) + 1)
                )
                counts.append(count)
            entry_offset = spill_file.tell()
            spill_file.seek(rows_offset + 4 * dimension * first_row)
            matrix = np.frombuffer(spill_file.read(4 * dimension * len(words)), "<f4").reshape(-1, dimension)
            first_row += len(words)
            yield VectorBlock(words, matrix, np.array(counts))

    ngrams = {"min_n": min_n, "max_n": max_n, "buckets": bucket_count}
    if not has_magic:  # those versions of fastText gave "</s>" n-grams like any other word
        ngrams["eos_has_ngrams"] = True
    return VectorSource(
        "fasttext", dimension, read_word_blocks(), ngrams, read_ngram_rows(), needs_ngram_sum=True
    )


FASTTEXT = VectorFormat(name="fasttext", has_signature=has_signature, read_vectors=read_vectors)
