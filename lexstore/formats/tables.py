"""The one reader of delimited text: it detects the separator, title rows and header, and skips empty rows.

Corpora, word lists, test sets and tables of vectors differ only in their `TableSpec`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count
from lexstore.common.limits import MAX_HEADER_BYTES
from lexstore.common.warning_log import log_warning
from lexstore.formats.quoting import NO_SEPARATOR, WHITESPACE, Line, Row, split_rows

SEPARATORS = "\t;,|"
MAX_TITLE_ROWS = 20  # the header or the first record is among this many rows
_SAMPLE_LINES = 100
_SEPARATOR_DIRECTIVE = re.compile(r'"?sep=([^"])"?[,;\t]*')  # a first line that Excel reads


@dataclass(frozen=True)
class TableSpec:
    """The layout that one kind of input requires of a table.

    `separators` are the candidates, in order of preference. `is_header` receives a row's cells and those of
    the next row. `is_record` recognises a data row; without it, the table needs a header and strict quoting.
    With `is_header_explicit`, the user named a column, so no row above can disqualify the header.
    """

    separators: str
    is_header: Callable[[list[str], list[str]], object]
    is_record: Callable[[list[str]], object] | None = None
    is_comment: Callable[[str], object] | None = None
    is_header_explicit: bool = False


class Table(NamedTuple):
    """A detected table. `sample` has the first of `rows`, for inferring the columns.

    Each of `rows` is its line number, its row number as a spreadsheet shows it, and its cells.
    """

    separator: str
    title_rows: list[Row]
    header: list[str] | None
    header_line_number: int
    sample: list[Row]
    rows: Iterator[tuple[int, int, list[str]]]


def read_table(lines: Iterable[Line], label: str, spec: TableSpec) -> Table:
    """Detect the layout from the first of `lines`, and return a `Table` that streams the rest."""
    lines = iter(lines)
    head = _read_head(lines, spec)
    separators = spec.separators
    if head and (directive := _SEPARATOR_DIRECTIVE.fullmatch(head[0][1])):
        separators, head = directive[1], head[1:]
    sample_lines = [line for line in head if len(line[1]) <= MAX_HEADER_BYTES]  # only the last can be longer
    if head and not sample_lines and not spec.is_record:
        raise InputError(
            f"{label}, line {head[0][0]:,}: the header is longer than the limit of "
            f"{MAX_HEADER_BYTES >> 20} MB: start the table with a line that names its columns"
        )
    samples = {separator: _split_sample(sample_lines, label, separator, spec) for separator in separators}
    header, header_line_number = None, 0
    if location := _find_header(samples, spec):
        separator, title_count = location
        header_line_number, header = samples[separator][title_count]
        sample = samples[separator][title_count + 1 :]
        first_line_number = header_line_number + 1 + "".join(header).count("\n")
    else:
        separator = max(separators, key=lambda candidate: _score_separator(samples[candidate], spec))
        title_count = _count_title_rows(samples[separator], spec)
        sample = samples[separator][title_count:]
        first_line_number = sample[0][0] if title_count else 0
    title_rows = samples[separator][:title_count]
    body = [line for line in head if line[0] >= first_line_number]
    repeated_header = header
    if header and _has_row_names(header, sample, head):
        header = ["", *header]
    elif header and len(header) == 1 and (not spec.is_record or not _is_multi_column(sample)):
        separator = NO_SEPARATOR  # separators in a single column often go unquoted
        sample = _split_sample(body[: len(sample)], label, separator, spec)
    rows = split_rows(
        chain(body, lines), label, separator, is_lenient=bool(spec.is_record), is_comment=spec.is_comment
    )
    data_rows = (
        (line_number, row_number, cells)
        for row_number, (line_number, cells) in enumerate(rows, header_line_number + 1)
        if _has_content(cells) and cells != repeated_header  # concatenated files repeat their header
    )
    return Table(separator, title_rows, header, header_line_number, sample, data_rows)


def report_title(label: str, title_rows: list[Row]) -> None:
    """Log a warning that `title_rows` of the file `label` were skipped."""
    if title_rows:
        title = " ".join(get_filled_cells(title_rows[0][1]))
        log_warning(f"{label}: skipped {format_count(len(title_rows), 'line')} as a title: {title!r:.60}")


def get_filled_cells(cells: list[str]) -> list[str]:
    """Return the non-empty `cells`, without surrounding spaces."""
    return [stripped for cell in cells if (stripped := cell.strip(" \t\n"))]


def count_aligned_rows(rows: Iterable[list[str]]) -> int:
    """Return how many of `rows` have the most common cell count above one."""
    return max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=0)


def _has_content(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _is_multi_column(rows: list[Row]) -> bool:
    return count_aligned_rows(cells for _, cells in rows) > len(rows) / 2


def _read_head(lines: Iterator[Line], spec: TableSpec) -> list[Line]:
    """Consume and return the first of `lines`, starting at the first one that is no empty row."""
    head: list[Line] = []
    size = 0
    remaining_count = _SAMPLE_LINES if spec.is_record else MAX_TITLE_ROWS
    for line in lines:
        is_comment = spec.is_comment and spec.is_comment(line[1])
        if head or not is_comment and line[1].strip(' \t,;"'):
            head.append(line)
            size += len(line[1]) + 1
            remaining_count -= not is_comment
        if not remaining_count or size > MAX_HEADER_BYTES:
            break
    return head


def _split_sample(lines: list[Line], label: str, separator: str, spec: TableSpec) -> list[Row]:
    return [
        row for row in split_rows(lines, label, separator, is_comment=spec.is_comment) if _has_content(row[1])
    ]


def _find_header(samples: dict[str, list[Row]], spec: TableSpec) -> tuple[str, int] | None:
    """Return the separator and row index of the earliest header that matches `spec`, or None.

    `samples` maps each separator to the first rows as it splits them. Of the separators that find a header on
    the same line, the one that produces the most cells is preferred.
    """
    candidates = []
    delimited_lines = {
        line_number
        for separator, rows in samples.items()
        for line_number, cells in rows
        if separator != WHITESPACE and len(cells) > 1
    }
    for preference, (separator, rows) in enumerate(samples.items()):
        for index, (line_number, cells) in enumerate(islice(rows, MAX_TITLE_ROWS)):
            if separator == WHITESPACE and line_number in delimited_lines:
                continue
            next_cells = rows[index + 1][1] if index + 1 < len(rows) else []
            if spec.is_header(cells, next_cells) and not _has_data_rows_above(cells, rows[:index], spec):
                rank = (line_number, -len(get_filled_cells(cells)), -len(cells))
                candidates.append((rank, -_score_separator(rows, spec)[0], preference, separator, index))
                break
    return min(candidates)[-2:] if candidates else None


def _has_data_rows_above(cells: list[str], rows_above: list[Row], spec: TableSpec) -> bool:
    """Return whether `rows_above` belong to the table, so that `cells` is a data row and not its header."""
    if spec.is_header_explicit or not rows_above:
        return False
    width = len(get_filled_cells(cells))
    filled_rows = [get_filled_cells(above) for _, above in rows_above]
    if not spec.is_record:
        return next((len(above) for above in filled_rows if len(above) > 1), 1) >= width
    return any(
        (len(above) == width and (width > 1 or " " not in above[0]))
        or (len(above) > width and spec.is_record(above))
        for above in filled_rows
    )


def _score_separator(rows: list[Row], spec: TableSpec) -> tuple[int, int]:
    """Return the record count of `rows` and, if there is no record, the count of rows of equal width."""
    record_count = sum(bool(spec.is_record(cells)) for _, cells in rows) if spec.is_record else 0
    if record_count or (spec.is_record and not _is_multi_column(rows)):
        return record_count, 0
    return 0, count_aligned_rows(cells for _, cells in rows)


def _count_title_rows(rows: list[Row], spec: TableSpec) -> int:
    """Return how many of `rows` precede the first record, or 0 if no record is near the top."""
    is_record = spec.is_record or (lambda cells: len(get_filled_cells(cells)) > 1)
    return next((index for index, row in enumerate(rows[:MAX_TITLE_ROWS]) if is_record(row[1])), 0)


def _has_row_names(header: list[str], sample: list[Row], lines: list[Line]) -> bool:
    """Return whether `sample` starts with quoted row numbers that `header` omits, as in R's write.table."""
    texts = dict(lines)
    rows = sample[: max(1, len(sample) - 1)]  # the last one may be truncated
    return bool(rows) and all(
        len(cells) == len(header) + 1 and cells[0].isdecimal() and texts[line_number].startswith('"')
        for line_number, cells in rows
    )
