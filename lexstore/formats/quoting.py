"""Splitting lines into rows of cells for a known separator, with CSV quoting."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from lexstore.common.errors import InputError
from lexstore.common.limits import MAX_HEADER_BYTES, MAX_RECORD_BYTES
from lexstore.formats import files

Line = tuple[int, str]  # the line number, and the text without its line end
Row = tuple[int, list[str]]  # the number of the row's first line, and its cells

WHITESPACE = " "  # as a separator: any run of spaces and tabs
NO_SEPARATOR = "\0"  # for a table of one column
_LINE_OVERHEAD_BYTES = 64
_MAX_CELLS = MAX_HEADER_BYTES  # more than any header has


def split_rows(
    lines: Iterable[Line],
    label: str,
    separator: str,
    *,
    is_lenient: bool = True,
    is_comment: Callable[[str], object] | None = None,
) -> Iterator[Row]:
    """Yield the rows of `lines`. A quoted cell may span lines.

    Invalid quoting is literal text if `is_lenient`, and in TSV and one-column files, which often quote
    nothing. Otherwise it raises `InputError`. `is_comment` selects lines to skip between rows.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    dialect = csv.reader((), delimiter=separator, strict=True, skipinitialspace=True).dialect
    allows_literal_quotes = is_lenient or separator in ("\t", NO_SEPARATOR)
    if separator == WHITESPACE:
        lines = ((line_number, text.replace("\t", " ").strip(" ")) for line_number, text in lines)
    lines = iter(lines)
    pending: deque[Line] = deque()  # the lines that a rejected multi-line row consumed
    while line := pending.popleft() if pending else next(lines, None):
        line_number, text = line
        if is_comment and is_comment(text):
            continue
        if '"' not in text:
            yield line_number, _split_literally(text, separator)
            continue
        row_lines = [line]
        # Only the last pending line may start another multi-line row, which keeps the time linear.
        source = (text,) if pending else _extend_row(row_lines, lines, label)
        try:
            cells = next(csv.reader(source, dialect))
        except csv.Error as error:
            if not allows_literal_quotes:
                raise InputError(
                    f"{label}, line {line_number:,}: a quoted cell does not end where it should ({error}): "
                    'close it, and write "" for a quotation mark inside it'
                ) from error
            cells = _split_nonstandard(text, separator) if is_lenient else _split_literally(text, separator)
            pending.extend(row_lines[1:])
        else:
            if len(row_lines) > 1 and allows_literal_quotes and _are_complete_rows(row_lines, separator):
                cells = _split_literally(text, separator)
                pending.extend(row_lines[1:])
        yield line_number, cells


def _extend_row(row_lines: list[Line], lines: Iterator[Line], label: str) -> Iterator[str]:
    """Yield the text of `row_lines[0]`, then on demand that of further `lines`, appending each."""
    size = len(row_lines[0][1])
    yield row_lines[0][1] + "\n"
    for line in lines:
        row_lines.append(line)
        size += len(line[1]) + _LINE_OVERHEAD_BYTES
        if size > MAX_RECORD_BYTES:
            raise files.create_record_size_error(label, row_lines[0][0])
        yield line[1] + "\n"


def _are_complete_rows(row_lines: list[Line], separator: str) -> bool:
    """Return whether `row_lines` are separate rows whose literal quotation marks happen to pair up."""
    rows = [_split_literally(text, separator) for _, text in row_lines]
    if len({len(cells) for cells in rows}) > 1 or len(rows[0]) == 1:
        return False
    return separator == "\t" or any(cell == '"' for cell in rows[0])


def _split_literally(text: str, separator: str) -> list[str]:
    cells = text.split(separator, _MAX_CELLS)
    return list(filter(None, cells)) if separator == WHITESPACE else cells


def _split_nonstandard(text: str, separator: str) -> list[str]:
    """Split `text`, accepting spaces after a closing quote and the \\" of R's write.table."""
    unpadded = re.sub(rf'" ++(?={re.escape(separator)}|$)', '"', text)
    for candidate in (unpadded, unpadded.replace('\\"', '""')):
        with suppress(csv.Error):
            return next(csv.reader([candidate], delimiter=separator, strict=True, skipinitialspace=True))
    return _split_literally(text, separator)
