"""The fields of a test set or a batch file, selected by a header or by position."""

import re
from collections.abc import Callable, Collection, Iterator

from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count
from lexstore.common.warning_log import log_warning
from lexstore.formats import files
from lexstore.formats.quoting import WHITESPACE, Line, Row, split_rows
from lexstore.formats.tables import SEPARATORS, Table, TableSpec, get_filled_cells, read_table, report_title

_MAX_UNHEADED_TITLE_ROWS = 3  # without a header, more than this is probably malformed data
_SECTION_HEADING = re.compile(r":(?: |\w)")
_COMMENT = re.compile(r' *+(?:#|"#(?!\S*?"))')  # a spreadsheet quotes a comment; "#tag" in quotes is a word


def read_fields(
    path: files.FileName,
    field_counts: Collection[int],
    select_columns: Callable[[list[str]], list[int] | None],
    has_sections: bool = False,
) -> Iterator[Row]:
    """Yield the line number and fields of each row of `path`, which has one of `field_counts` fields.

    If `select_columns` returns column indices for one of the first rows, that row is the header and those
    columns are the fields. With `has_sections`, a line such as ": family" is yielded as one field.
    """
    label = files.get_display_name(path)
    lines = [
        (number, _replace_no_break_spaces(text, field_counts)) for number, text in files.read_lines(path)
    ]
    spec = TableSpec(
        SEPARATORS + WHITESPACE,
        is_header=lambda cells, _: select_columns(_strip_cells(cells)),
        is_record=lambda cells: len(get_filled_cells(cells)) in field_counts,
        is_comment=_COMMENT.match,
    )
    table = read_table(lines, label, spec)
    header = _strip_cells(table.header or [])
    columns = select_columns(header) if header else None
    _report_hashtags(label, lines, table.separator, [len(header)] if header else field_counts)
    title_rows = [row for row in table.title_rows if not (has_sections and _get_section(row[1], table))]
    if columns is None and len(title_rows) > _MAX_UNHEADED_TITLE_ROWS:
        raise _create_count_error(label, title_rows[0], table, field_counts)
    report_title(label, title_rows)
    if columns:
        names = ", ".join(header[index] for index in columns)
        log_warning(
            f"{label}: took line {table.header_line_number} for a header, and read the columns {names}"
        )
    yield from ((row[0], [_get_section(row[1], table)]) for row in table.title_rows if row not in title_rows)
    for line_number, _, cells in table.rows:
        if has_sections and (section := _get_section(cells, table)):
            yield line_number, [section]
        elif columns:
            cells = _strip_cells(cells)
            if any(cells[len(header) :]) or not all(index < len(cells) and cells[index] for index in columns):
                raise InputError(
                    f"{label}, line {line_number:,}: expected one cell each under {names}, not "
                    f"{table.separator.join(cells)!r:.80}: correct or remove that line"
                )
            yield line_number, [cells[index] for index in columns]
        elif len(fields := get_filled_cells(cells)) in field_counts:
            yield line_number, fields
        else:
            raise _create_count_error(label, (line_number, cells), table, field_counts)


def _strip_cells(cells: list[str]) -> list[str]:
    return [cell.strip(" \n") for cell in cells]


def _get_section(cells: list[str], table: Table) -> str:
    """Return the text of `cells` if it is a section heading, or else an empty string."""
    if not cells[0].lstrip(" ").startswith(":"):
        return ""
    text = table.separator.join(cells).strip(" ")
    return text if _SECTION_HEADING.match(text) else ""


def _replace_no_break_spaces(text: str, field_counts: Collection[int]) -> str:
    """Return `text` with spaces for its no-break spaces, if those separate its fields, as on a web page."""
    if "\xa0" not in text or any(separator in text for separator in SEPARATORS):
        return text
    return text if len(get_filled_cells(text.split(" "))) in field_counts else text.replace("\xa0", " ")


def _create_count_error(label: str, row: Row, table: Table, field_counts: Collection[int]) -> InputError:
    return InputError(
        f"{label}, line {row[0]:,}: expected {' or '.join(map(str, field_counts))} fields, not "
        f"{table.separator.join(row[1])!r:.80}: separate them with tabs, commas or spaces, or name the "
        "columns in a header, as in word1,word2,score"
    )


def _report_hashtags(label: str, lines: list[Line], separator: str, field_counts: Collection[int]) -> None:
    """Log a warning if some comments in `lines` have as many fields as a data row."""
    comments = [line for line in lines if re.match(" *#[^# ]", line[1])]
    rows = split_rows(comments, label, separator)
    if line_numbers := [number for number, cells in rows if len(get_filled_cells(cells)) in field_counts]:
        log_warning(
            f"{label}: skipped {format_count(len(line_numbers), 'comment')} that may be data, the first "
            f"at line {line_numbers[0]:,}: put a word that starts with # in double quotes"
        )
