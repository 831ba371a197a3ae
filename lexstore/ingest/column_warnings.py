"""Warnings about metadata columns whose cells do not show one obvious reading."""

from sqlalchemy import Connection

from lexstore.store.conditions.columns import Column
from lexstore.store.metadata.column_index import load_columns


def describe_columns(connection: Connection) -> list[str]:
    """Return a warning for each column of the store on `connection` that needs one."""
    columns = load_columns(connection).columns.values()
    return [f"column {column.name!r} {text}" for column in columns if (text := _describe_column(column))]


def _describe_column(column: Column) -> str | None:
    if column.has_form("date:either"):
        if column.is_day_first is None:
            return "has dates such as 3/4/1850 that can be day first or month first: write them as YYYY-MM-DD"
        return f"is read {'day' if column.is_day_first else 'month'} first, as its unambiguous dates are"
    text_count = sum(count for form, count in column.form_counts.items() if form.startswith("text"))
    if 0 < 2 * text_count <= column.form_counts.total() - column.form_counts["missing"]:
        kind = "dates" if column.has_dates else "numbers"
        return f"has text among its {kind}: a condition with < or > must leave those cells out"
    return None
