"""Text files of vectors: word2vec's and fastText's, which have a header, and GloVe's, which has none."""

import codecs
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count
from lexstore.common.limits import MAX_DIMENSION, MAX_RECORD_BYTES
from lexstore.common.system.memory import MB
from lexstore.formats.file_kinds import is_binary
from lexstore.formats.files import create_record_size_error, open_output_file
from lexstore.formats.vectors.cursor import ByteCursor
from lexstore.formats.vectors.source import (
    BLOCK_BYTES,
    VectorBlock,
    VectorSource,
    check_dimension,
    check_row_count,
    compute_block_rows,
    create_not_finite_error,
)
from lexstore.formats.vectors.spec import Layout, VectorExport, VectorFile, VectorFormat

_NUMBER = re.compile(rb"[-+]?(?:(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf|infinity)", re.IGNORECASE)
_VALUE = re.compile(rb"(?<!\S)-?\d*+\.\d{3,}+(?:[eE][-+]?\d++)?(?!\S)")  # unlike the 2.0 of "web 2.0"
_SPARSE_ENTRY = re.compile(rb"[^\s:\"]{1,100}:" + _NUMBER.pattern, re.IGNORECASE)
_QUOTED_PHRASE = re.compile(rb'"[^" ]++ [^"]++"')  # pandas quotes only the keys that contain the separator
_LINE = re.compile(rb"\S[^\r\n]*")
_HEADER = re.compile(rb"(\s*+)(\d{1,18})[ \t]+(\d{1,18})[ \t]*+(?:\r?\n|\r|\Z)")
_INVALID_KEY = re.compile(r"[\r\n]|\A\s|\s\Z", re.ASCII)
CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_SAMPLE_LINES = 50
_MIN_COMPILED_BYTES = 32 * MB  # Python parses this much text in the time that the compiled parser loads
_COMPILER_BYTES = 300 * MB  # for numba, which stays resident, and for building an index afterwards
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])  # all that float64 holds exactly


class Header(NamedTuple):
    """word2vec's header line, which spans the bytes from `start` to `end`."""

    row_count: int
    dimension: int
    start: int
    end: int
    line_number: int

    def create_layout(self, label: str) -> Layout:
        """Return the layout of the rows after this header, or raise `InputError` naming the file `label`."""
        dimension = check_dimension(self.dimension, f"{label}, line {self.line_number}")
        return Layout(dimension, self.row_count, self.end, self.line_number + 1)


def parse_header(head: bytes) -> Header | None:
    """Return the word2vec header at the start of `head`, or None. "0 1" is pandas' column numbers."""
    match = _HEADER.match(head, get_content_offset(head))
    if not match or match.group(2, 3) == (b"0", b"1"):
        return None
    indentation, row_count, dimension = match.groups()
    line_number = len((indentation + b".").splitlines())
    return Header(int(row_count), int(dimension), match.start(), match.end(), line_number)


def get_content_offset(head: bytes) -> int:
    """Return the offset in `head` that follows its UTF-8 byte order mark, or 0 if it has none."""
    return len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0


def get_complete_lines(head: bytes, start: int) -> bytes:
    """Return `head` from offset `start`, without a last line that continues past `head`."""
    end = max(head.rfind(b"\n"), head.rfind(b"\r")) if len(head) == BLOCK_BYTES else -1
    return head[start:end] if end > start else head[start:]


def detect_word2vec_layout(head: bytes, label: str) -> Layout | None:
    """Return the layout of the file `label` if `head` starts with a word2vec header."""
    if not (header := parse_header(head)):
        return None
    layout = header.create_layout(label)
    number_counts = count_numbers_by_line(get_complete_lines(head, header.end))
    if len(number_counts) > 1 and min(number_counts) > layout.dimension:  # only some keys end in a number
        raise InputError(
            f"{label}, line {header.line_number}: the header gives "
            f"{format_count(layout.dimension, 'dimension')}, but the rows have "
            f"{get_modal_count(number_counts):,} numbers: correct the header"
        )
    return layout


def detect_glove_layout(head: bytes, label: str) -> Layout | None:
    """Return the layout of the file `label` if most lines of `head` end in numbers."""
    start = get_content_offset(head)
    number_counts = count_numbers_by_line(get_complete_lines(head, start))
    dimension = get_modal_count([count for count in number_counts if count])
    if not dimension or number_counts.count(0) > len(number_counts) / 2:
        return None
    if are_values(_read_first_fields(head[start:])):
        raise create_missing_words_error(label)
    return Layout(check_dimension(dimension, label), start_offset=start)


def create_unknown_format_error(head: bytes, label: str) -> InputError:
    """Return the error for the file `label`, whose first bytes, `head`, match no format."""
    first_line = head[get_content_offset(head) :].lstrip()[:50].splitlines()[0].decode(errors="replace")
    if is_binary(head) or CONTROL_BYTE.search(first_line.encode()) or first_line.count("\ufffd") > 9:
        return InputError(
            f"{label} is a binary file with no word2vec or fastText header. GloVe's binary output has no "
            "words: import its text output, vectors.txt, which GloVe writes with -binary 0 or -binary 2"
        )
    return InputError(
        f"{label} is not a word2vec, GloVe or fastText file: line 1 is {first_line!r}. Each line must be a "
        "word and its numbers, separated by spaces, tabs, commas or semicolons"
    )


def reject_sparse_file(head: bytes, label: str) -> None:
    """Raise `InputError` if the file `label`, which starts with `head`, holds sparse vectors."""
    start = get_content_offset(head)
    if match := _HEADER.match(head, start):
        start = match.end()
    if _is_sparse(head[start:]):
        raise InputError(
            f"{label} is a sparse file, with index:value entries, and only dense vectors can be imported: "
            "write each line as a word and all its numbers, zeros included"
        )


def count_numbers_by_line(head: bytes) -> list[int]:
    """Return how many numbers end each of the first non-blank lines of `head`, after its first field."""
    lines = (match[0].rsplit(None, MAX_DIMENSION + 1) for match in _LINE.finditer(head))
    return [_count_trailing_numbers(fields[1:]) for fields in islice(lines, _SAMPLE_LINES)]


def get_modal_count(counts: list[int]) -> int:
    """Return the most frequent of `counts`. The largest wins a tie, so that a short row is an error."""
    return max(Counter(counts).items(), key=lambda item: item[::-1], default=(0, 0))[0]


def _read_first_fields(head: bytes) -> list[str]:
    """Return the first field of each of the first non-blank lines of `head`."""
    lines = islice(_LINE.finditer(head), _SAMPLE_LINES)
    return [line[0].split(None, 1)[0].decode(errors="replace") for line in lines]


def are_values(keys: Sequence[str]) -> bool:
    """Return whether `keys` are vector components: all numbers, and not all integers such as node ids."""
    numbers = [key.strip().replace(",", ".").encode(errors="replace") for key in keys]
    return all(map(_NUMBER.fullmatch, numbers)) and any(re.search(rb"[-.]|\de", number) for number in numbers)


def create_missing_words_error(label: str) -> InputError:
    """Return the error for the file `label`, whose rows have only numbers."""
    return InputError(
        f"{label} holds vectors without words: start each line with its word. If the numbers in the first "
        "column are the keys, add a header that names that column 'word'"
    )


def _is_sparse(head: bytes) -> bool:
    """Return whether most of the first lines of `head` end in `index:value` pairs, or it is Matrix Market."""
    lines = [line[0].split()[-2:] for line in islice(_LINE.finditer(head), _SAMPLE_LINES)]
    sparse_count = sum(len(fields) > 1 and bool(_SPARSE_ENTRY.fullmatch(fields[1])) for fields in lines)
    return sparse_count > len(lines) / 2 or bool(re.match(rb"%%MatrixMarket matrix coordinate", head))


def _count_trailing_numbers(fields: list[bytes]) -> int:
    return sum(1 for _ in takewhile(_NUMBER.fullmatch, reversed(fields)))


def read_vectors(file: VectorFile) -> VectorSource:
    """Return the vectors of `file`, which is in word2vec's format if it has a header, or else in GloVe's."""
    format_name = "glove" if file.layout.declared_rows is None else "word2vec"
    return VectorSource(format_name, file.layout.dimension, _read_blocks(file), has_unquoted_keys=True)


def _select_compile_offset(file: VectorFile) -> float:
    """Return the byte offset in `file` from which the compiled parser is worth its load time and memory."""
    if file.available_bytes < _COMPILER_BYTES:
        return math.inf
    return 0 if file.limit is None and (file.size or 0) > _MIN_COMPILED_BYTES else _MIN_COMPILED_BYTES


def _read_blocks(file: VectorFile) -> Iterator[VectorBlock]:
    """Yield the rows of `file`. In a large file, a compiled parser reads the plain rows."""
    cursor, key_decoder, dimension = file.cursor, file.key_decoder, file.layout.dimension
    line_number, compile_offset = file.layout.first_line_number, _select_compile_offset(file)
    row_count = 0
    for text, line_ends in _read_line_blocks(cursor, line_number, compute_block_rows(dimension)):
        matrix = np.empty((len(line_ends), dimension), np.float32)
        key_ends = np.full(len(line_ends), -1)
        if cursor.offset >= compile_offset:
            from lexstore.formats.vectors.numbers import parse_rows

            parse_rows(np.frombuffer(text, np.uint8), line_ends, matrix, key_ends)
        words: list[str] = []
        row_indices: list[int] = []
        start = 0
        try:
            for row, (key_end, end) in enumerate(zip(key_ends.tolist(), line_ends.tolist(), strict=True)):
                if key_end >= 0:
                    key = text[start:key_end]
                else:
                    key = _parse_row(
                        text[start:end], matrix[row], f"{cursor.label}, line {line_number + row:,}"
                    )
                if key:
                    words.append(key_decoder.decode_key(key, "line", line_number + row))
                    row_indices.append(row)
                start = end + 1
        except InputError:
            # A caller whose limit is within these rows stops before the error is raised.
            yield VectorBlock(words, matrix[row_indices])
            raise
        line_number += len(line_ends)
        row_count += len(words)
        yield VectorBlock(words, matrix if len(row_indices) == len(line_ends) else matrix[row_indices])
    check_row_count(cursor.label, file.layout.declared_rows, row_count, f"line {line_number - 1:,}")


def _read_line_blocks(
    cursor: ByteCursor, line_number: int, max_lines: int
) -> Iterator[tuple[bytes, np.ndarray]]:
    """Yield blocks of at most `max_lines` complete lines, with the offsets of their line feeds."""
    size = BLOCK_BYTES
    has_only_carriage_returns = b"\n" not in cursor.peek(size) and b"\r" in cursor.peek(size)
    while text := cursor.peek(size):
        peeked_bytes = len(text)
        if has_only_carriage_returns:
            text = text.replace(b"\r", b"\n")
        if peeked_bytes < size and not text.endswith(b"\n"):
            text += b"\n"
        line_ends = np.flatnonzero(np.frombuffer(text, np.uint8) == 10)
        if not len(line_ends):
            if size >= MAX_RECORD_BYTES:
                raise create_record_size_error(cursor.label, line_number)
            size *= 2
            continue
        cursor.skip_bytes(min(int(line_ends[-1]) + 1, peeked_bytes))
        start = 0
        for first_index in range(0, len(line_ends), max_lines):
            block_ends = line_ends[first_index : first_index + max_lines]
            yield text[start : block_ends[-1] + 1], block_ends - start
            start = block_ends[-1] + 1
        line_number += len(line_ends)


def _parse_row(line: bytes, vector: np.ndarray, location: str) -> bytes:
    """Fill `vector` from the last fields of `line`, and return the key before them, or b"" if it is blank."""
    fields = line.strip().rsplit(None, len(vector))
    if not fields:
        return b""
    if line[:1].isspace() and len(fields) == len(vector) and all(map(_NUMBER.fullmatch, fields)):
        raise InputError(f"{location}: the word is blank: give the vector a word, or remove that line")
    key, *values = fields
    try:
        if len(values) < len(vector) or b"_" in line[line.index(key) + len(key) :]:  # Python reads 1_0 as 10
            raise ValueError
        with np.errstate(over="ignore"):
            vector[:] = list(map(float, values))
    except ValueError:
        raise InputError(f"{location}: {_describe_invalid_row(values, len(vector))}") from None
    if b"\r" in key:
        raise InputError(f"{location}: a lone carriage return joins two rows: use one kind of line end")
    if _VALUE.search(key, 1):
        raise InputError(
            f"{location}: expected a word and {format_count(len(vector), 'number')}, but found more numbers: "
            "fix or remove that line"
        )
    if not np.isfinite(vector).all():
        raise create_not_finite_error(location)
    return key[1:-1] if _QUOTED_PHRASE.fullmatch(key) else key


def _describe_invalid_row(values: list[bytes], dimension: int) -> str:
    number_count = _count_trailing_numbers(values)
    expected = f"expected a word and {format_count(dimension, 'number')}"
    if number_count == len(values):
        return (
            f"{expected}, but found {format_count(number_count, 'number')}: "
            "get a complete copy, or remove that line"
        )
    value = values[-number_count - 1][:30].decode(errors="replace")
    hint = "write decimals with a point, and spaces between" if "," in value else "fix or remove that line"
    return f"{expected}, but {value!r} is not a number: {hint}"


def format_decimal_rows(matrix: np.ndarray, separator: bytes) -> Iterator[bytes]:
    """Return each row of the float32 `matrix` as decimals, joined by `separator`, that parse back exactly.

    Nine significant digits always suffice, and fewer are used where they do.
    """
    values = matrix.astype(np.float64)
    magnitude = np.floor(np.log10(np.abs(values), out=np.zeros_like(values), where=values != 0)).astype(int)
    shortest_values = values.copy()
    for digit_count in (8, 7, 6):
        scale = _POWERS_OF_TEN[np.clip(digit_count - 1 - magnitude, 0, len(_POWERS_OF_TEN) - 1)]
        rounded = np.rint(values * scale) / scale
        np.copyto(shortest_values, rounded, where=rounded.astype(np.float32) == matrix)
    template = separator.join([b"%.9g"] * matrix.shape[1])
    return (template % tuple(row) for row in shortest_values.tolist())


def write_rows(
    export: VectorExport, path: Path, encode_rows: Callable[[np.ndarray], Iterator[bytes]], has_header: bool
) -> None:
    """Write each word of `export` to `path` with a space, its row from `encode_rows`, and a line feed."""
    with open_output_file(path) as file:
        if has_header:
            file.write(b"%d %d\n" % (export.row_count, export.dimension))
        for block in export.blocks:
            rows = zip(block.words, encode_rows(block.matrix), strict=True)
            file.write(b"".join([b"%b %b\n" % (word.encode(), values) for word, values in rows]))


def write_vectors(export: VectorExport, paths: list[Path], has_header: bool) -> None:
    """Write `export` as text to the only one of `paths`, after word2vec's header if `has_header`."""
    write_rows(export, paths[0], partial(format_decimal_rows, separator=b" "), has_header)


WORD2VEC = VectorFormat(
    name="word2vec",
    detect_layout=detect_word2vec_layout,
    is_fallback=True,
    read_vectors=read_vectors,
    write_vectors=partial(write_vectors, has_header=True),
    is_compressible=True,
    invalid_key_pattern=_INVALID_KEY,
    needs_verification=True,
)
GLOVE = replace(
    WORD2VEC,
    name="glove",
    detect_layout=detect_glove_layout,
    write_vectors=partial(write_vectors, has_header=False),
)
