"""Table layout with rich, which measures text, divides a terminal's width among columns and wraps cells.

Only the rule under the header is rendered by `rich.table.Table`, which fixes the column widths. The rows are
then padded to those widths, because rendering every row takes 50 times as long. rich is imported only for
text that is not ASCII, or a table that does not fit.
"""

import functools
import textwrap
from collections.abc import Iterator, Sequence
from itertools import takewhile, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from lexstore.common.results import Table, format_cell

if TYPE_CHECKING:
    from rich.console import Console

_COLUMN_GAP = "  "
_MIN_TEXT_WIDTH = 14  # no text column is narrowed below this
_MAX_KEY_COLUMNS = 3
_TYPE_SAMPLE_ROWS = 100
_MAX_CHARACTERS_PER_CELL = 4  # combining marks have no width
# Text in these columns is truncated with an ellipsis. Any other text is wrapped.
_TRUNCATED_AT_START = ("left", "document")
_TRUNCATED_AT_END = ("right",)


class _Column(NamedTuple):
    """One column as text: `width` is that of the widest of `heading` and `cells`."""

    heading: str
    cells: list[str]
    width: int
    is_numeric: bool

    @property
    def min_width(self) -> int:
        """The width below which the column is not narrowed. A number is never truncated."""
        return self.width if self.is_numeric else min(self.width, _MIN_TEXT_WIDTH)


def format_table(table: Table, max_width: int | None) -> Iterator[str]:
    """Yield the header, the rule and each row of `table`, within `max_width` terminal cells if that is set.

    Numbers and a concordance's left side are right-aligned. A wrapped row contains newlines. Columns that do
    not fit follow in further blocks, each after an empty line.
    """
    columns = [_format_column(table, index) for index in range(len(table.columns))]
    for block_index, block in enumerate(_split_into_blocks(columns, max_width) if columns else ()):
        if block_index:
            yield ""
        yield from _format_block(block, max_width)


def wrap_text(text: str, max_width: int | None) -> list[str]:
    """Return `text` as lines of at most `max_width` terminal cells, broken at spaces where possible."""
    if max_width is None or _measure_width(text) <= max_width:
        return [text]
    if text.isascii():  # faster than rich, which is needed for wide and combining characters
        return textwrap.wrap(text, max(max_width, 2), break_on_hyphens=False)
    from rich.text import Text

    lines = Text(text).wrap(_get_console(), max(max_width, 2), overflow="fold")  # `Text` parses no markup
    return [line.plain.rstrip(" ") for line in lines]


def _format_column(table: Table, index: int) -> _Column:
    heading = format_cell(table.columns[index])
    cells = [format_cell(row[index]) for row in table]
    is_numeric = any(isinstance(row[index], int | float) for row in table[:_TYPE_SAMPLE_ROWS])
    return _Column(heading, cells, max(map(_measure_width, [heading, *cells])), is_numeric)


def _split_into_blocks(columns: list[_Column], max_width: int | None) -> Iterator[list[_Column]]:
    """Yield groups of `columns` that fit in `max_width`. Each repeats the columns that identify a row."""
    key_columns = list(takewhile(lambda column: not column.is_numeric, columns[:_MAX_KEY_COLUMNS]))
    key_columns = key_columns or columns[:1]
    block = list(key_columns)
    for column in columns[len(key_columns) :]:
        has_value_column = len(block) > len(key_columns)
        required_width = _sum_widths([member.min_width for member in (*block, column)])
        if max_width and has_value_column and required_width > max_width:
            yield block
            block = list(key_columns)
        block.append(column)
    yield block


def _format_block(columns: list[_Column], max_width: int | None) -> Iterator[str]:
    """Yield the header, the rule and each row of `columns`, narrowed if they exceed `max_width`."""
    widths = [column.width for column in columns]
    needs_fitting = False
    if max_width and _sum_widths(widths) > max_width:
        widths, needs_fitting = _compute_fitted_widths(columns, max_width), True
    headings = [column.heading for column in columns]
    right_aligned = [column.is_numeric or column.heading == "left" for column in columns]
    rule = ["-" * width for width in widths]
    for row in (headings, rule, *zip(*(column.cells for column in columns), strict=True)):
        if needs_fitting:
            lines = zip_longest(*map(_fit_cell, row, widths, headings), fillvalue="")
            yield "\n".join(_pad_cells(line, widths, right_aligned) for line in lines)
        else:
            yield _pad_cells(row, widths, right_aligned)


def _compute_fitted_widths(columns: list[_Column], max_width: int) -> list[int]:
    """Return the width that rich gives each of `columns` in a table `max_width` cells wide."""
    from rich.table import Table as RichTable
    from rich.text import Text

    gap_width = len(_COLUMN_GAP)
    rule_table = RichTable(box=None, show_header=False, padding=(0, gap_width, 0, 0))
    for column in columns:
        rule_table.add_column(no_wrap=column.is_numeric)  # rich narrows the other columns, widest first
    rule_table.add_row(*(Text("-" * max(column.width, 1), overflow="crop") for column in columns))
    table_width = max(max_width, _sum_widths([max(column.min_width, 1) for column in columns]))
    console = _get_console()
    options = console.options.update_width(table_width + gap_width)  # the last column is padded too
    [segments] = console.render_lines(rule_table, options)
    return [len(dashes) for dashes in "".join(segment.text for segment in segments).split()]


def _fit_cell(text: str, width: int, heading: str) -> list[str]:
    """Return `text` as lines of at most `width` cells, truncated or wrapped according to `heading`."""
    if heading not in _TRUNCATED_AT_START + _TRUNCATED_AT_END or _measure_width(text) <= width:
        return wrap_text(text, width)
    step = -1 if heading in _TRUNCATED_AT_START else 1  # rich truncates only at the end
    visible_text = text[::step][: width - 1 if text.isascii() else _MAX_CHARACTERS_PER_CELL * width]
    while _measure_width(visible_text[::step]) >= width:
        visible_text = visible_text[:-1]
    return [(visible_text + "…")[::step]]


def _pad_cells(cells: Sequence[str], widths: Sequence[int], right_aligned: Sequence[bool]) -> str:
    padded_cells = []
    for text, width, is_right_aligned in zip(cells, widths, right_aligned, strict=True):
        padding = " " * (width - _measure_width(text))
        padded_cells.append(padding + text if is_right_aligned else text + padding)
    return _COLUMN_GAP.join(padded_cells).rstrip()


def _sum_widths(widths: list[int]) -> int:
    """Return the width of a table whose columns have these `widths`, gaps included."""
    return sum(widths) + len(_COLUMN_GAP) * (len(widths) - 1)


def _measure_width(text: str) -> int:
    """Return the number of terminal cells that `text` occupies."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


@functools.cache
def _get_console() -> "Console":
    """Return the console that rich needs for measuring. Nothing is printed through it."""
    from rich.console import Console

    return Console(color_system=None)
