"""Writing vectors in a registered format, with the checks that the format declares."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count
from lexstore.common.warning_log import log_warning
from lexstore.formats.vectors.npz import NUMPY
from lexstore.formats.vectors.registry import open_vectors
from lexstore.formats.vectors.source import Checksum, VectorBlock
from lexstore.formats.vectors.spec import VectorExport, VectorFormat
from lexstore.formats.vectors.text import GLOVE, WORD2VEC


def write_vector_files(vector_format: VectorFormat, export: VectorExport, paths: list[Path]) -> None:
    """Write `export` to `paths` in `vector_format`. Raise `InputError` if it cannot hold a key."""
    assert vector_format.write_vectors, f"the format {vector_format.name} has no writer"
    export = export._replace(blocks=_validate_keys(export.blocks, vector_format))
    if not vector_format.needs_verification:
        vector_format.write_vectors(export, paths)
        return
    checksum, spaced_key_count = Checksum(), 0

    def record_block(block: VectorBlock) -> VectorBlock:
        nonlocal spaced_key_count
        checksum.add_rows(block.words, block.matrix)
        spaced_key_count += sum(" " in word for word in block.words)
        return block

    vector_format.write_vectors(export._replace(blocks=map(record_block, export.blocks)), paths)
    if _compute_file_checksum(paths[0]) != str(checksum):
        raise InputError(
            f"in the format {vector_format.name}, these keys would read back as others: "
            f"use {_format_alternatives(include_word2vec=vector_format is GLOVE)}"
        )
    if spaced_key_count:
        log_warning(
            f"spaces in {format_count(spaced_key_count, 'key')}: lexstore reads this file back, but gensim "
            "does not"
        )


def _validate_keys(blocks: Iterable[VectorBlock], vector_format: VectorFormat) -> Iterator[VectorBlock]:
    """Yield `blocks`, and raise `InputError` at the first key that `vector_format` cannot hold."""
    for block in blocks:
        if key := _find_invalid_key(block.words, vector_format):
            raise InputError(
                f"the format {vector_format.name} cannot hold the key {key[:60]!r}: "
                f"use {_format_alternatives(include_word2vec=not _find_invalid_key([key], WORD2VEC))}"
            )
        yield block


def _find_invalid_key(keys: list[str], vector_format: VectorFormat) -> str | None:
    pattern = vector_format.invalid_key_pattern
    return next(filter(pattern.search, keys), None) if pattern else None


def _format_alternatives(include_word2vec: bool) -> str:
    alternatives = (WORD2VEC, NUMPY) if include_word2vec else (NUMPY,)
    return " or ".join(format_argument("format", alternative.name) for alternative in alternatives)


def _compute_file_checksum(path: Path) -> str | None:
    """Return the checksum of the rows that importing `path` gives, or None if it is unreadable."""
    checksum = Checksum()
    try:
        with open_vectors(path) as source:
            for block in source.blocks:
                checksum.add_rows(block.words, block.matrix)
    except InputError:
        return None
    return str(checksum)
