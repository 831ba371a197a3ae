"""Tables of vectors, as R, pandas and spreadsheets write them: quoted, with a header or an index column."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count, format_list
from lexstore.common.warning_log import log_warning
from lexstore.formats import files
from lexstore.formats.quoting import WHITESPACE, Line
from lexstore.formats.tables import SEPARATORS, Table, TableSpec, get_filled_cells, read_table, report_title
from lexstore.formats.vectors import text
from lexstore.formats.vectors.source import (
    BLOCK_BYTES,
    KeyDecoder,
    VectorBlock,
    VectorSource,
    check_dimension,
    check_row_count,
    compute_block_rows,
    create_not_finite_error,
)
from lexstore.formats.vectors.spec import Layout, VectorFile, VectorFormat
from lexstore.formats.word_lists import WORD_HEADING

_NUMBER = re.compile(r"\s*[-+−]?(?:(?:\d++[.,]?+\d*+|[.,]\d++)(?:e[-+−]?\d++)?|nan?|inf|infinity)\s*", re.I)
_COUNTED_CELLS = 8  # the cells at the end of a row that identify it as a vector
_INTEGER = re.compile(r"\s*\d{1,18}\s*")
_KEY_HEADING = re.compile(rf"{WORD_HEADING.pattern}|\s*(?:key|name|label|node|entity|vocab)\s*", re.I)
_METADATA_HEADING = re.compile(r"\s*(?:|unnamed: \d+|id|index|row|rank|count|freq|frequency)\s*", re.I)
_NUMBERED_HEADING = re.compile(r"\s*(\D*)(\d{1,9})\W*")
_TOTAL_KEY = re.compile(r"\s*(?:(?:grand )?totals?|sum):?\s*", re.I)


class _Columns(NamedTuple):
    key_index: int
    value_indices: list[int]
    column_count: int
    unnumbered_headings: list[str]  # those of the value columns, unless they are a numbered series


def detect_layout(head: bytes, label: str) -> Layout | None:
    """Return the layout of the file `label` if `head` starts a table of vectors."""
    if header := text.parse_header(head):  # R's write.table may have appended its rows to a word2vec header
        is_quoted = head.startswith(b'"', header.end)
        if is_quoted and _detect_dimension(text.get_complete_lines(head, header.end), label):
            return Layout(header.dimension, start_offset=header.start)
        return None
    start = text.get_content_offset(head)
    dimension = _detect_dimension(text.get_complete_lines(head, start), label)
    return Layout(dimension, start_offset=start) if dimension else None


def _detect_dimension(head: bytes, label: str) -> int | None:
    """Return the dimension of the table that starts with `head`.

    Returns None for a file that holds no table of vectors, or plain GloVe rows, which have a faster reader.
    """
    lines = list(islice(_decode_lines([head], label), 1000))
    table = _read_vector_table(lines, label)
    rows = [cells for _, cells in table.sample]
    if sum(map(_is_record, rows)) <= len(rows) / 2:
        return None
    texts = dict(lines)
    header = table.header or []
    # Among rows of integers, "a 1 2 3 4 5" is a vector and not a header of column numbers.
    is_header_a_row = all(map(_INTEGER.fullmatch, header[1:] + rows[0][1:])) and (
        len(get_filled_cells(header)) == len(rows[0])
    )
    is_plain = (
        table.separator in ("\t", WHITESPACE)
        and (not header or is_header_a_row)
        and all(_count_numbers(cells) >= _count_numbers(rows[0]) for _, cells in table.title_rows[:1])
        and not all(re.match(r'\s*"[^\t]+"\s', texts[line_number]) for line_number, _ in table.sample)
        and not _has_index_column(rows)
        and not any(
            re.search(r"[,\]−]", cell) for cells in rows[:5] for cell in cells[1:][-3:] if _is_value(cell)
        )
    )
    return None if is_plain else len(_infer_columns(table, label).value_indices)


def read_vectors(file: VectorFile) -> VectorSource:
    """Return the vectors of the table `file`."""
    cursor, key_decoder, label = file.cursor, file.key_decoder, file.cursor.label
    table = _read_vector_table(_decode_lines(cursor.read_blocks(), label), label)
    columns = _infer_columns(table, label)
    for line_number, cells in table.title_rows:
        if not table.header and _count_numbers(cells) and len(cells) == columns.column_count:  # no title
            vector = np.empty(len(columns.value_indices), np.float32)
            _parse_values(cells, columns, vector, f"{label}, line {line_number:,}")
    report_title(label, table.title_rows)
    if table.header:
        log_warning(f"{label}: took line {table.header_line_number:,} for a header")
    if columns.unnumbered_headings:
        headings = format_list([repr(heading[:40]) for heading in columns.unnumbered_headings], max_items=12)
        log_warning(f"{label}: read the columns {headings} as dimensions: delete any that is not one")
    used_indices = {columns.key_index, *columns.value_indices}
    if skipped_columns := [
        str(index + 1) for index in range(columns.column_count) if index not in used_indices
    ]:
        log_warning(
            f"{label}: read the words from column {columns.key_index + 1}; "
            f"skipped column {format_list(skipped_columns)}"
        )
    return VectorSource("table", len(columns.value_indices), _read_blocks(table, columns, key_decoder, label))


def _decode_lines(blocks: Iterable[bytes], label: str) -> Iterator[Line]:
    """Return the lines of `blocks`. Bytes outside UTF-8 are preserved, for `KeyDecoder`."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("surrogateescape"), True)
    return files.split_lines((decoder.decode(block, not block) for block in chain(blocks, [b""])), label)


def _read_vector_table(lines: Iterable[Line], label: str) -> Table:
    return read_table(lines, label, TableSpec(SEPARATORS + WHITESPACE, _is_header, _is_record))


def _is_value(cell: str) -> bool:
    return all(map(_NUMBER.fullmatch, _expand_cells(["", cell])[1:]))


def _expand_cells(cells: list[str]) -> list[str]:
    """Return `cells` without trailing empty ones, and with a whole vector in the last one split up."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    if 1 < end <= 4 and not _NUMBER.fullmatch(last_cell := cells[end - 1].strip()):
        values = last_cell.strip("[] ").replace(",", " ").split()
        if values and (last_cell[0] == "[" or "." in last_cell) and all(map(_NUMBER.fullmatch, values)):
            return cells[: end - 1] + values
    return cells[:end]


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in _expand_cells(cells)[-_COUNTED_CELLS:])


def _is_record(cells: list[str]) -> bool:
    """Return whether `cells` has several values, of which at least half are numbers."""
    filled_count = len(get_filled_cells(_expand_cells(cells)[-_COUNTED_CELLS:]))
    return len(cells) > 1 and 2 * _count_numbers(cells) >= max(2, filled_count)


def _is_header(cells: list[str], next_cells: list[str]) -> bool:
    """Return whether `cells` are names, or pandas' column numbers, above the vector in `next_cells`."""
    names = get_filled_cells(cells)
    if not 0 <= len(next_cells) - len(cells) <= 1 or not _is_record(next_cells):
        return False
    if not _count_numbers(cells):
        return len(names) >= len(get_filled_cells(next_cells)) - 1 and bool(
            next_cells[0].strip() or not cells[0].strip()
        )
    numbers = [name for name in names if _NUMBER.fullmatch(name)]
    if numbers[:1] not in (["0"], ["1"]) or numbers != [
        str(number) for number, _ in enumerate(numbers, int(numbers[0]))
    ]:
        return False
    if not cells[0].strip() or len(numbers) >= 5:
        return True
    if len(numbers) == len(names):
        return numbers[0] == "0" and (len(cells) < len(next_cells) or not _INTEGER.fullmatch(next_cells[0]))
    has_fractions = any(_NUMBER.fullmatch(cell) and not _INTEGER.fullmatch(cell) for cell in next_cells)
    return any(map(_KEY_HEADING.fullmatch, names)) and (
        has_fractions or len(numbers) > 1 and numbers[0] == "0"
    )


def _has_index_column(rows: list[list[str]]) -> bool:
    """Return whether `rows` start with consecutive row numbers, followed by words."""
    return (
        len(rows) > 1
        and rows[0][0] in ("0", "1")
        and all(cells[0] == str(number) for number, cells in enumerate(rows, int(rows[0][0])))
        and 2 * sum(not _is_value(cells[1]) for cells in rows if len(cells) > 1) > len(rows)
    )


def _infer_columns(table: Table, label: str) -> _Columns:
    """Return the key column and the value columns of `table`, inferred from its header and first rows."""
    rows = [_expand_cells(cells) for _, cells in table.sample]
    column_count = text.get_modal_count([len(cells) for cells in rows])
    check_dimension(max(1, column_count - 4), label)
    columns = list(zip(*(cells for cells in rows if len(cells) == column_count), strict=True))
    header = _expand_cells(table.header or [])
    if header and len(header) == len(table.sample[0][1]) - 1 and table.sample[0][1][-1].strip():
        header = ["", *header]  # R's write.table has no heading over the row names
    filled_indices = [index for index, column in enumerate(columns) if any(map(str.strip, column))]
    text_indices = [
        index
        for index in filled_indices
        if 2 * sum(bool(cell.strip()) and not _NUMBER.fullmatch(cell) for cell in columns[index][:20])
        >= len(columns[index][:20])
    ]
    named_indices = [
        index for index, name in enumerate(header[:column_count]) if _KEY_HEADING.fullmatch(name)
    ]
    named_indices.sort(key=lambda index: not WORD_HEADING.fullmatch(header[index]))
    key_index = (named_indices + text_indices + filled_indices)[0]
    if not named_indices and text_indices[:1] > [1] and not header:  # text after the values may be an error
        key_index = text_indices[0] if text_indices == [column_count - 1] else filled_indices[0]
    if key_index not in named_indices and text.are_values(columns[key_index]):
        raise text.create_missing_words_error(label)

    def is_metadata(index: int) -> bool:
        if index < len(header) and (index in text_indices or _METADATA_HEADING.fullmatch(header[index])):
            return index in text_indices or bool(header[index].strip()) or index < key_index
        return index < key_index < column_count - 1 and all(map(_INTEGER.fullmatch, columns[index]))

    value_indices = [
        index
        for index in range(filled_indices[0], column_count)
        if index != key_index and not is_metadata(index)
    ]
    unnumbered_headings = []
    if len(header) == column_count and len(_expand_cells(table.sample[0][1])) <= len(table.sample[0][1]):
        headings = {index: header[index].strip() for index in value_indices}
        if series_indices := _find_numbered_series(headings):
            value_indices = series_indices
        elif len(headings) > 1:
            unnumbered_headings = list(headings.values())
    check_dimension(len(value_indices), label)
    return _Columns(key_index, value_indices, column_count, unnumbered_headings)


def _find_numbered_series(headings: dict[int, str]) -> list[int]:
    """Return the column indices of `headings` that share a prefix before a number, as V1 and V2 do."""
    prefixes = {
        index: match[1].lower()
        for index, heading in headings.items()
        if (match := _NUMBERED_HEADING.fullmatch(heading))
    }
    prefix_counts = Counter(prefixes.values())
    return [index for index, prefix in prefixes.items() if prefix_counts[prefix] > 1]


def _read_blocks(
    table: Table, columns: _Columns, key_decoder: KeyDecoder, label: str
) -> Iterator[VectorBlock]:
    """Yield the rows of `table` in blocks. The rows before an invalid one are yielded before the error."""
    dimension = len(columns.value_indices)
    matrix = np.empty((compute_block_rows(dimension), dimension), np.float32)
    words: list[str] = []
    yielded_totals = np.zeros(dimension)
    declared_count, row_count, line_number, key_size = None, 0, 0, 0
    try:
        for line_number, _, raw_cells in table.rows:
            cells = _expand_cells(raw_cells)
            if (
                not row_count
                and len(cells) == 2
                and _INTEGER.fullmatch(cells[0])
                and cells[1] == str(dimension) != "1"
            ):
                declared_count = int(cells[0])  # word2vec's header, saved by a spreadsheet
                continue
            _parse_values(cells, columns, matrix[len(words)], f"{label}, line {line_number:,}")
            key = cells[columns.key_index]
            if row_count > 1 and _TOTAL_KEY.fullmatch(key):
                totals = yielded_totals + matrix[: len(words)].sum(axis=0, dtype=np.float64)
                if np.allclose(matrix[len(words)], totals, rtol=1e-3, atol=1e-6):
                    log_warning(f"{label}: skipped line {line_number:,}, the sum of the rows above it")
                    continue
            key_bytes = (key.strip(" ") or key).encode(errors="surrogateescape")
            words.append(key_decoder.decode_key(key_bytes, "line", line_number))
            row_count, key_size = row_count + 1, key_size + len(key_bytes)
            if len(words) == len(matrix) or key_size > BLOCK_BYTES:
                yield VectorBlock(words, matrix[: len(words)].copy())
                yielded_totals += matrix[: len(words)].sum(axis=0, dtype=np.float64)
                words, key_size = [], 0
    except InputError:
        yield VectorBlock(words, matrix[: len(words)])
        raise
    yield VectorBlock(words, matrix[: len(words)])
    check_row_count(label, declared_count, row_count, f"line {line_number:,}")


def _parse_values(cells: list[str], columns: _Columns, vector: np.ndarray, location: str) -> None:
    """Fill `vector` from the value columns of `cells`, which may have decimal commas."""
    if len(cells) != columns.column_count:
        raise InputError(
            f"{location}: expected {format_count(columns.column_count, 'cell')}, but found {len(cells):,}: "
            "correct or remove that line, and put a word that contains the separator in double quotes"
        )
    values = [cells[index] for index in columns.value_indices]
    joined = "\0".join(values).replace(",", ".").replace("−", "-").replace("_", "?")  # float() accepts 1_0
    try:
        with np.errstate(over="ignore"):
            vector[:] = list(map(float, joined.split("\0")))
    except ValueError:
        invalid_value = next((value for value in values if not _NUMBER.fullmatch(value)), "NA")
        raise InputError(
            f"{location}: {invalid_value!r:.40} is not a number: correct or remove that line"
        ) from None
    if not np.isfinite(vector).all():
        raise create_not_finite_error(location)


TABLE = VectorFormat(name="table", detect_layout=detect_layout, read_vectors=read_vectors)
