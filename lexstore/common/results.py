"""The table that queries return."""

import html
from collections import namedtuple
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from lexstore.common.errors import import_extra

Row = TypeVar("Row", bound=tuple)


class Table(list[Row]):
    """A list of named tuples that knows its columns, shows in a notebook and converts to pandas.

    `caption` says what the rows were computed on, such as the name of the model. `warnings` holds
    the warnings of the call that returned it.
    """

    def __init__(self, columns: Sequence[str], rows: Iterable[Row] = (), caption: str = "") -> None:
        super().__init__(rows)
        self.columns = tuple(columns)
        self.caption = caption
        self.warnings: list[str] = []

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return a dictionary for each row. A repeated column name gets a suffix, so no value is lost."""
        keys: list[str] = []
        for column in self.columns:
            key, suffix = column, 1
            while key in keys:
                suffix += 1
                key = f"{column}_{suffix}"
            keys.append(key)
        return [dict(zip(keys, row, strict=True)) for row in self]

    def to_pandas(self) -> Any:
        """Return the rows as a `pandas.DataFrame`."""
        return import_extra("pandas", "pandas").DataFrame(list(self), columns=list(self.columns))

    def _repr_html_(self) -> str:
        def format_row(tag: str, cells: Iterable[Any]) -> str:
            return (
                "<tr>"
                + "".join(f"<{tag}>{html.escape(format_cell(cell))}</{tag}>" for cell in cells)
                + "</tr>"
            )

        displayed_rows = self[:200]
        truncation_note = (
            f"(first {len(displayed_rows)} of {len(self):,} rows)" if len(self) > len(displayed_rows) else ""
        )
        caption = html.escape(f"{self.caption} {truncation_note}".strip())
        # The two classes keep a notebook's MathJax from typesetting a word such as $x$.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{caption}</caption>'
            f"<thead>{format_row('th', self.columns)}</thead>"
            f"<tbody>{''.join(format_row('td', row) for row in displayed_rows)}</tbody></table>"
        )


def create_table(columns: Sequence[str], rows: Iterable[Iterable[Any]], caption: str = "") -> Table[Any]:
    """Return a picklable table of `rows` with `caption`, whose `columns` are known only at run time."""
    return Table(columns, map(_create_row_type(tuple(columns))._make, rows), caption)


@lru_cache
def _create_row_type(columns: tuple[str, ...]) -> Any:
    class Row(namedtuple("Row", columns, rename=True)):  # type: ignore[misc]
        __slots__ = ()

        def __reduce__(self) -> tuple[Any, ...]:
            return _restore_row, (columns, *self)

    return Row


def _restore_row(columns: tuple[str, ...], *cells: Any) -> Any:
    return _create_row_type(columns)(*cells)


def format_cell(value: Any) -> str:
    """Return `value` as the text of a table cell."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.6f}" if value == 0 or abs(value) >= 1e-4 else f"{value:.3e}"
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, list | tuple):
        return " ".join(map(format_cell, value))
    return escape_control_characters(str(value))


def escape_control_characters(text: str) -> str:
    """Return `text` with its control characters escaped, so that a terminal does not interpret them."""
    return text if text.isprintable() else text.translate(_CONTROL_ESCAPES)


_CONTROL_ESCAPES = {
    code: repr(chr(code))[1:-1]
    for code in [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0xD800, 0xE000)]
}


def escape_formula(value: Any) -> Any:
    """Return `value` for a CSV file, with an apostrophe in front if a spreadsheet would evaluate it."""
    if isinstance(value, str) and len(value) > 1 and value[0] in "=+-@\t\r":
        return "'" + value
    return value
