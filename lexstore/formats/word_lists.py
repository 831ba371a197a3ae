"""Word lists: one word or phrase on each line, several on a line, or one column of a table."""

import re
from collections.abc import Iterable
from itertools import pairwise

from lexstore.common.errors import InputError
from lexstore.common.warning_log import log_warning
from lexstore.formats import files
from lexstore.formats.quoting import NO_SEPARATOR, WHITESPACE, Line, split_rows
from lexstore.formats.tables import SEPARATORS, Table, TableSpec, get_filled_cells, read_table, report_title

WORD_HEADING = re.compile(
    r"\s*(?:(?:stop[ _-]?)?words?|terms?|tokens?|context|lemmas?|keywords?)\s*", re.IGNORECASE
)
_COMMENT = re.compile(r"^# .*|(?:^|\s)\|\s.*")  # the second is the form of Snowball's stop lists
_INLINE_COMMENT = re.compile(r"[ \t]# +[^\W\d].*")  # in "1 # 900", the sign is a word with its count
_NUMBER = re.compile(r"\s*[-+−]?\.?\d[\d.,'\xa0\u202f ]*+(?:[eE][-+]?\d+)? ?%?")
_INLINE_SEPARATOR = re.compile(r"\t|(?<=\S), ")
_QUOTED_LINES = re.compile(r'(?:"(?!\n)(?:[^"]++|"")++"(?:\n|\Z))++')
_SAMPLE_LINES = 100


def read_word_list(path: files.FileName) -> list[str]:
    """Return the words or phrases in the file `path`."""
    label = files.get_display_name(path)
    lines = [
        (line_number, text)
        for line_number, line in files.read_lines(path)
        if (text := (_strip_comment(line) if "#" in line or "|" in line else line).strip(" "))
    ]
    if re.match(r"""\[\s*["']\w""", "\n".join(text for _, text in lines[:2])):
        raise InputError(f"{label} is a list in brackets: write one word on each line, with no quotes")
    cells = _read_cells(lines, label, is_spreadsheet=files.get_extension(path) in (".csv", ".tsv"))
    words = [word for cell in cells if (word := cell.replace("\n", " ").strip(" "))]
    if not words:
        log_warning(f"{label}: the word list is empty")
    return words


def encode_word_lines(words: Iterable[str]) -> bytes:
    """Return `words` as UTF-8, one on each line."""
    return "".join([f"{word}\n" for word in words]).encode()


def _strip_comment(line: str) -> str:
    line = _COMMENT.sub("", line)
    return line if '"' in line else _INLINE_COMMENT.sub("", line)


def _read_cells(lines: list[Line], label: str, is_spreadsheet: bool) -> list[str]:
    """Return the cells of `lines` that are words: one column of a table, or else all of them."""

    def is_header(cells: list[str], next_cells: list[str]) -> bool:
        if any(map(WORD_HEADING.fullmatch, cells)):
            return is_spreadsheet or 1 < len(cells) == len(next_cells)
        return _is_header_of_numbers(cells, next_cells)

    separators = ("\t,;|" if label.lower().endswith(".tsv") else ",;\t|") if is_spreadsheet else SEPARATORS
    if not is_spreadsheet and _is_space_separated(lines[:_SAMPLE_LINES], label):
        separators = WHITESPACE
    table = read_table(lines, label, TableSpec(separators, is_header, _is_record))
    record_count = sum(_is_record(cells) for _, cells in table.sample)
    if is_spreadsheet or table.header or record_count > (len(table.sample) + len(table.title_rows) // 2) / 2:
        return _select_column(table, label, is_spreadsheet)
    if _QUOTED_LINES.fullmatch("\n".join(text for _, text in lines)):
        return [cells[0] for _, cells in split_rows(lines, label, NO_SEPARATOR)]
    return [
        cell
        for _, text in lines
        for cell in (_INLINE_SEPARATOR.split(text) if "\t" in text or ", " in text else (text,))
    ]


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_record(cells: list[str]) -> bool:
    """Return whether `cells` has several values, unlike "1,000" or ";)" split at its punctuation."""
    filled_cells = get_filled_cells(cells)
    return len(filled_cells) > 1 and not all(map(_is_number, filled_cells))


def _is_header_of_numbers(cells: list[str], next_cells: list[str]) -> bool:
    """Return whether `cells` has a heading, or the blank above an index, over each number in `next_cells`."""
    number_indices = [index for index, cell in enumerate(next_cells) if _is_number(cell)]
    if not number_indices or not _is_record(next_cells):
        return False
    if cells == ["x"] and number_indices == [0]:  # R's write.table of a vector
        return True
    return len(cells) == len(next_cells) and all(
        not _is_number(cells[index]) and (cells[index].strip() or index == 0) for index in number_indices
    )


def _is_space_separated(lines: list[Line], label: str) -> bool:
    """Return whether `lines` are distinct words with numbers, as in GloVe's vocab.txt or `uniq -c` output.

    Phrases such as "apollo 11" look the same, so in a short list the numbers after the words must descend.
    """
    if any(separator in text for _, text in lines[:2] for separator in "\t;"):
        return False
    rows = [cells for _, cells in split_rows(lines, label, WHITESPACE)]
    rows = rows[1:] if rows and not any(map(_is_number, rows[0])) else rows
    records = [cells for cells in rows if len(cells) > 1 and sum(map(_is_number, cells)) == len(cells) - 1]
    words = {cell for cells in records for cell in cells if not _is_number(cell)}
    if len(words) < max(2, 0.8 * len(rows)) or any(word.endswith(",") for word in words if word != ","):
        return False
    if len(records) >= 10 or all(cells[0].rstrip(".").isdecimal() for cells in records):
        return True
    counts = [float(cells[-1]) for cells in records if cells[-1].replace(".", "", 1).isdecimal()]
    return len(counts) == len(records) and all(left >= right for left, right in pairwise(counts))


def _select_column(table: Table, label: str, is_spreadsheet: bool) -> list[str]:
    """Return the word column of `table`, or all cells if it is merely a list with several words on a line."""
    rows = [cells for _, _, cells in table.rows]
    header = table.header or []
    sample = [cells for _, cells in table.sample if len(cells) > 1]
    column_count = max(map(len, sample), default=0)
    number_indices = [index for index in range(min(column_count, 100)) if _is_number_column(sample, index)]
    named_indices = [index for index, cell in enumerate(header) if WORD_HEADING.fullmatch(cell)]
    if len(sample) < 2 and not is_spreadsheet:  # one number is no evidence of a column
        number_indices = []
    title_rows = table.title_rows
    if not header and not (number_indices and all(" " in "".join(cells).strip() for _, cells in title_rows)):
        rows, title_rows = [cells for _, cells in title_rows] + rows, []
    is_wide = any(len(get_filled_cells(cells)) > 1 for cells in rows)
    is_uniform = len(set(map(len, rows))) == 1
    if named_indices and (is_spreadsheet or is_uniform or number_indices):
        index = named_indices[0]
        log_warning(f"{label}: read the column under {header[index].strip()!r}")
    elif is_wide and len(rows) + bool(header) > 1 and (is_spreadsheet or number_indices):
        text_indices = (index for index in range(column_count) if index not in number_indices)
        index = next((i for i in text_indices if any(i < len(cells) and cells[i] for cells in sample)), 0)
        header_note = f", below the header on line {table.header_line_number:,}" if header else ""
        log_warning(f"{label}: read only column {index + 1}{header_note}: to choose another, head it 'word'")
    else:
        return [cell for cells in (*(row[1] for row in title_rows), header, *rows) for cell in cells]
    report_title(label, title_rows)
    if table.separator == WHITESPACE:  # a phrase spans several cells
        trailing_count = sum(number_index > index for number_index in number_indices)
        return [" ".join(cells[index : max(index + 1, len(cells) - trailing_count)]) for cells in rows]
    return [cells[index] for cells in rows if index < len(cells)]


def _is_number_column(rows: list[list[str]], index: int) -> bool:
    """Return whether over 80% of `rows` have a number in column `index`."""
    return sum(index < len(cells) and _is_number(cells[index]) for cells in rows) > 0.8 * len(rows)
