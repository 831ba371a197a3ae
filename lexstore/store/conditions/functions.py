"""The SQL functions that translated conditions call, for cells that SQLite cannot convert itself."""

from collections.abc import Callable
from datetime import datetime
from decimal import Context, Decimal
from functools import lru_cache
from typing import Any, NoReturn

from sqlalchemy import Connection

from lexstore.common.tokeniser import normalise_unicode
from lexstore.common.values.quantities import INTEGER_RANGE, MAX_NUMBER_LENGTH
from lexstore.store.bulk import get_driver_connection
from lexstore.store.conditions import cells

_CACHE_SIZE = 1 << 14
_KEY_CONTEXT = Context(prec=2 * MAX_NUMBER_LENGTH)


def register_functions(connection: Connection) -> None:
    """Define the functions on `connection`, once: SQLite cannot redefine one while a statement is active."""
    if connection.info.get("has_condition_functions"):
        return
    cached = lru_cache(_CACHE_SIZE)
    functions: dict[str, Callable[..., Any]] = {
        "cell": _extract_cell,
        "compare_dates": _compare_dates,
        "compose": compose_text,
        "date": cached(cells.convert_to_date),
        "is_missing": cached(cells.is_missing),
        "number": cached(_convert_to_sql_number),
        "number_key": format_number_key,
        "refuse": _reject_row,
        "text": _normalise_cell,
        "unit": cached(_get_unit),
    }
    for name, function in functions.items():
        get_driver_connection(connection).create_function(f"lexstore_{name}", -1, function)
    connection.info["has_condition_functions"] = True


def compose_text(text: str) -> str:
    """Return `text` in NFC."""
    return normalise_unicode("NFC", text)


def format_number_key(value: Any, has_decimal_comma: bool = False) -> str | None:
    """Return text that sorts as the number `value` does, and is exact for integers beyond 64 bits."""
    number = cells.convert_to_number(value, has_decimal_comma)
    if number is None:
        return None
    shifted = _KEY_CONTEXT.add(Decimal(number), 10**MAX_NUMBER_LENGTH)
    return f"{shifted:0{MAX_NUMBER_LENGTH + 22}.20f}"


def _convert_to_sql_number(value: Any, has_decimal_comma: bool) -> int | float | None:
    number = cells.convert_to_number(value, has_decimal_comma)
    return float(number) if isinstance(number, int) and number not in INTEGER_RANGE else number


def _extract_cell(metadata: str, heading: str) -> Any:
    return cells.convert_to_sql(cells.parse_metadata(metadata).get(heading))


def _normalise_cell(value: Any) -> Any:
    return cells.normalise_text(value) if isinstance(value, str) else value


def _get_unit(value: Any) -> str:
    quantity = cells.read_quantity(value) if isinstance(value, str) else None
    return quantity.unit if quantity else ""


def _compare_dates(left: str | None, right: str | None) -> int | None:
    """Return the sign of `left` minus `right`, at the coarser precision of the two ISO 8601 values."""
    if left is None or right is None:
        return None
    length = min(len(left), len(right))
    if length <= len("YYYY-MM-DD"):
        return (left[:length] > right[:length]) - (left[:length] < right[:length])
    first, second = datetime.fromisoformat(left), datetime.fromisoformat(right)
    if first.tzinfo is None or second.tzinfo is None:
        first, second = first.replace(tzinfo=None), second.replace(tzinfo=None)
    return (first > second) - (first < second)


def _reject_row() -> NoReturn:
    raise ValueError("the condition is undecidable for this row")
