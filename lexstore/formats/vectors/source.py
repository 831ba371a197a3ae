"""The blocks of rows that vector readers and writers exchange, and the checks that they share."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count
from lexstore.common.limits import MAX_DIMENSION, MAX_TOKEN_BYTES
from lexstore.common.warning_log import log_warning

BLOCK_BYTES = 2 << 20


class VectorBlock(NamedTuple):
    """Consecutive rows: `matrix[i]` belongs to `words[i]`."""

    words: list[str]
    matrix: np.ndarray
    frequency: np.ndarray | None = None


@dataclass
class VectorSource:
    """A stream of vectors to import. `buckets`, the n-gram rows of a fastText model, precedes `blocks`.

    `ngrams` holds such a model's settings. With `needs_ngram_sum`, a block's rows still lack their words'
    n-grams. With `has_unquoted_keys`, surplus numbers on a line were read as part of its key.
    """

    format: str
    dimension: int
    blocks: Iterable[VectorBlock]
    ngrams: dict[str, Any] = field(default_factory=dict)
    buckets: Iterable[np.ndarray] = ()
    needs_ngram_sum: bool = False
    has_unquoted_keys: bool = False


def compute_block_rows(dimension: int) -> int:
    """Return the number of rows in one block of vectors with `dimension` values."""
    return min(BLOCK_BYTES // (4 * dimension), 16_384)


def check_dimension(dimension: int, location: str) -> int:
    """Return `dimension`, or raise `InputError` naming `location` if it is out of range."""
    if not 1 <= dimension <= MAX_DIMENSION:
        raise InputError(
            f"{location}: vectors must have from 1 to {MAX_DIMENSION:,} dimensions, not {dimension:,}"
        )
    return dimension


def check_finite(matrix: np.ndarray, location: str, first_row_number: int) -> np.ndarray:
    """Return `matrix` as float32, or raise `InputError` for its first row with NaN or infinity.

    The message names `location`, and numbers the rows from `first_row_number`.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = matrix.astype(np.float32, copy=False)
    is_finite = np.isfinite(matrix).all(axis=1)
    if not is_finite.all():
        raise create_not_finite_error(f"{location}, row {first_row_number + int(is_finite.argmin()):,}")
    return matrix


def create_not_finite_error(location: str) -> InputError:
    """Return the error for the row at `location`, which holds NaN or infinity."""
    return InputError(
        f"{location}: the vector holds NaN, infinity or a number too large for float32: "
        "remove the row, or train the vectors again"
    )


def describe_key_error(word: str) -> str | None:
    """Return the reason why `word` cannot be a key, or None if it is valid."""
    if not word:
        return "the vector has no word"
    if "\0" in word:
        return "the word holds a NUL character"
    if len(word) > MAX_TOKEN_BYTES:
        return f"the word is longer than the limit of {MAX_TOKEN_BYTES:,} characters"
    return None


class KeyDecoder:
    """A decoder of the keys of the file `label`. It escapes invalid bytes, so that keys stay distinct."""

    def __init__(self, label: str, encoding: str) -> None:
        self._label, self._encoding = label, encoding
        self._escaped_count, self._first_example = 0, ""

    def decode_key(self, key: bytes, unit: str, number: int) -> str:
        """Return `key` as text. A message locates it by `unit`, such as "line", and `number`."""
        try:
            word = key.decode(self._encoding)
        except UnicodeError:
            word = key.decode(self._encoding, "backslashreplace")
            self._escaped_count += 1
            self._first_example = self._first_example or f"{word[:40]} ({unit} {number:,})"
        if error_detail := describe_key_error(word):
            raise InputError(f"{self._label}, {unit} {number:,}: {error_detail}: fix or remove that {unit}")
        return word

    def report_escaped_keys(self) -> None:
        """Log a warning if any key was escaped."""
        if self._escaped_count:
            log_warning(
                f"{self._label}: escaped {format_count(self._escaped_count, 'word')} with bytes that are not "
                f"{self._encoding}, such as {self._first_example}. If the file has another encoding, "
                f"give {format_argument('encoding')}"
            )


def check_row_count(label: str, declared_rows: int | None, row_count: int, location: str) -> None:
    """Compare `row_count`, of a file that ended at `location`, with its header's `declared_rows`, if any."""
    if declared_rows is None:
        return
    if row_count < declared_rows:
        raise InputError(
            f"{label} ends at {location}, after {row_count:,} of the {declared_rows:,} rows that its header "
            "declares: get a complete copy, or correct the header"
        )
    if row_count > declared_rows:
        log_warning(
            f"{label}: its header declares {format_count(declared_rows, 'row')}, and all {row_count:,} "
            "were read"
        )


class Checksum:
    """A digest of rows that is independent of their division into blocks."""

    def __init__(self) -> None:
        self._words_crc = self._values_crc = 0

    def add_rows(self, words: list[str], matrix: np.ndarray) -> None:
        """Update the digest with `words` and their rows, `matrix`."""
        self._words_crc = zlib.crc32("\0".join([*words, ""]).encode(), self._words_crc)
        self._values_crc = zlib.crc32(matrix.astype("<f4", copy=False).tobytes(), self._values_crc)

    def __str__(self) -> str:
        return f"{self._words_crc:08x}{self._values_crc:08x}"
