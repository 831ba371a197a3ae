"""Converting a literal, and the field that it is compared with, to one kind."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

from lexstore.common.values.dates import parse_date
from lexstore.common.values.label_headings import is_label_heading
from lexstore.common.values.quantities import INTEGER_RANGE
from lexstore.store.conditions import cells
from lexstore.store.conditions.columns import Column
from lexstore.store.conditions.functions import format_number_key
from lexstore.store.conditions.operands import Field, KindError

YEAR_LENGTH, MONTH_LENGTH, DAY_LENGTH = len("YYYY"), len("YYYY-MM"), len("YYYY-MM-DD")
LOCAL_TIME_LENGTH = len("YYYY-MM-DDTHH:MM:SS")
TOO_COARSE = "not precise enough for this comparison. Compare whole years or months"

_AFTER_PERIOD = "~"  # sorts after every character of a date

Value = str | int | float


class Conversion(NamedTuple):
    """One side as `sql` and the other as `value`, in the same kind."""

    sql: str
    value: Any


def convert_literal(field: Field, operator: str, value: Value) -> Conversion:
    """Return both sides of `field` `operator` `value` in one kind, or raise `KindError`."""
    column, is_text = field.column, isinstance(value, str)
    text = field.normalise_literal(str(value))
    text = text.strip() if field.is_column else text
    if not field.is_column and column.kind == "text":
        if is_text or (operator == "=" and field.label.isidentifier()):  # `word = 7` is not '007'
            return Conversion(field.cell_sql, text)
        return _convert_number(field, operator, value)
    if operator == "=" and is_text and text.isdigit() and column.has_form("numeral:padded"):
        return Conversion(field.build_text_sql(), text)  # '007' and '7' are different codes
    is_quoted_decimal = is_text and re.fullmatch(r"[0-9]+\.[0-9]+", text)
    if operator == "=" and is_quoted_decimal and field.is_column and is_label_heading(column.name):
        return Conversion(field.build_text_sql(), text)  # '1.10' and '1.1' are different versions
    if operator != "=" and _is_sortable_text(column, text):
        return Conversion(field.build_text_sql(), text + _AFTER_PERIOD * (operator in ("<=", ">")))

    is_number = not is_text or cells.read_quantity(text) is not None
    may_be_date = column.has_dates or (column.has_numbers and _is_date_among_numbers(field, text, is_number))
    if may_be_date and (iso_value := _read_date(field, text if is_text else value)):
        return _convert_date(field, operator, iso_value)
    if column.has_numbers and column.may_have_serial_dates and re.fullmatch(r"[12]\d{3}", text):
        raise KindError(
            f"{field.label} holds numbers that may be spreadsheet serial dates or YYYYMM, and {text} is a "
            "year: write its dates as YYYY-MM-DD or YYYY-MM, or give the value in the column's own form"
        )
    if is_number and column.has_numbers and (column.kind != "date" or operator == "="):
        return _convert_number(field, operator, text if is_text else value)
    return _convert_text(field, operator, value, text)


def _is_sortable_text(column: Column, text: str) -> bool:
    """Return whether `text` and all cells start with a year (1850s, 2020Q1, 2019-20), or all with HH:MM."""
    if column.has_form("text:year_first") and column.has_only("text:year_first", "iso"):
        return bool(re.match(r"\d{4}(?![\d/.])", text))
    return column.has_only("text:clock") and bool(re.match(r"\d\d:", text))


def _is_date_among_numbers(field: Field, text: str, is_number: bool) -> bool:
    if not is_number:
        return True
    return field.column.has_numeric_dates and bool(re.fullmatch(r"[12]\d{3}(?:[01]\d[0-3]\d)?", text))


def _convert_text(field: Field, operator: str, value: Value, text: str) -> Conversion:
    """Return a comparison of text, unless `value` or the column shows that another was meant."""
    column = field.column
    if operator == "=":
        if column.kind == "text":
            is_marker = cells.is_missing(text) and column.can_be_missing
            return Conversion(
                f"lexstore_text({field.cell_sql})" if is_marker else field.build_text_sql(), text
            )
        if not re.search(r"\d", text):
            return Conversion(field.build_text_sql(), text)
    elif not text or (column.kind == "text" and not (re.match(r"\W?\d", text) or any(parse_date(text)))):
        return Conversion(field.build_text_sql(), text)
    if column.kind == "text":
        hint = (
            "Write its numbers as 1850.5 and its dates as YYYY-MM-DD, "
            f"or compare it as text: CAST({field.label} AS TEXT) {operator} '...'"
        )
        digits = re.match("[0-9]{3,}", text) if isinstance(value, str) else None
        if digits is None or parse_date(text)[0]:
            raise KindError(f"{field.label} holds text, which has no order as numbers or dates. {hint}")
        # Codes that start with equally many digits, such as 001-a, have one order as text and as numbers.
        text_sql, pattern = field.build_text_sql(), "[0-9]" * len(digits[0]) + "[^0-9]*"
        sql = f"CASE WHEN {text_sql} GLOB {field.translation.bind_value(pattern)} THEN {text_sql} END"
        error_detail = f"text that does not start with {len(digits[0])} digits. {hint}"
        return Conversion(field.require_value(sql, error_detail), text)
    example = "'1850-06-30', '1850-06' or 1850" if column.kind == "date" else "1850 or 2.5"
    raise KindError(f"{field.label} holds {column.kind}s, and {value!r} is not one: write it as {example}")


def _convert_number(field: Field, operator: str, value: Value) -> Conversion:
    column, translation, unit = field.column, field.translation, ""
    number = cells.convert_to_number(value, False)
    if isinstance(value, str) and (quantity := cells.read_quantity(value)):
        unit, has_comma = quantity.unit, column.has_decimal_comma
        if number != (comma_number := cells.convert_to_number(value, True)):
            has_comma = translation.assume_decimal_comma(repr(value)) if has_comma is None else has_comma
            number = comma_number if has_comma else number
    units = ", ".join(sorted(unit or "no unit" for unit in column.units))
    if unit and unit not in column.units and (column.units != {""} or unit in "%‰"):
        raise KindError(f"{value!r} is in {unit}, but {field.label} has {units}: use the column's unit")
    may_be_fraction = column.units == {"%"} and not unit and number is not None and 0 < abs(number) < 1
    if may_be_fraction and number and translation.assume_fraction(number, field.label):
        number = round(number * 100, 12)
    as_key = column.has_large_numbers
    sql = field.build_number_sql(as_key) if operator == "=" else field.require_number(as_key)
    if column.has_mixed_units:
        if not unit and "" not in column.units:
            raise KindError(
                f"{field.label} has several units ({units}): give the unit, as in '10 {max(column.units)}'"
            )
        sql = f"CASE WHEN lexstore_unit({field.cell_sql}) = {translation.bind_unit(unit)} THEN {sql} END"
        error_detail = (
            f"in another unit. Convert such cells, or leave them out with: {field.label} NOT LIKE '%...%'"
        )
        sql = sql if operator == "=" else field.require_value(sql, error_detail)
    if as_key:
        return Conversion(_build_null_safe_operand(field, operator, sql), format_number_key(number))
    is_exact = not isinstance(number, int) or number in INTEGER_RANGE
    return Conversion(
        _build_null_safe_operand(field, operator, sql), number if is_exact else float(str(number))
    )


def _build_null_safe_operand(field: Field, operator: str, sql: str) -> str:
    """Return `sql`, such that a cell of another kind differs from any value instead of being NULL."""
    if operator != "=" or not (field.column.kind == "text" or field.column.has_mixed_units):
        return sql
    return f"coalesce({sql}, '!' || {field.build_text_sql()})"


def _read_date(field: Field, value: Value) -> str | None:
    day_first, month_first = cells.convert_to_date(value, True), cells.convert_to_date(value, False)
    is_day_first = field.column.is_day_first
    if day_first != month_first and is_day_first is None:
        is_day_first = field.translation.assume_day_first(repr(value))
    return day_first if is_day_first else month_first


def _convert_date(field: Field, operator: str, iso_value: str) -> Conversion:
    """Return a comparison with `iso_value`. A year, a month or a day represents all the times within it."""
    sql = field.require_date()
    if len(iso_value) > DAY_LENGTH:
        sql, value = _convert_instant(field, sql, iso_value)
    elif operator == "=":
        sql, value = f"substr({sql}, 1, {len(iso_value)})", iso_value
        if field.column.has_coarse_dates and not field.column.has_dates:  # a year is not equal to a day
            sql = field.require_value(f"CASE WHEN length({sql}) = {len(value)} THEN {sql} END", TOO_COARSE)
    else:
        sql, value = _convert_period(field, sql, operator, iso_value)
    if operator == "=" and field.column.kind == "text":  # text that lacks the year is simply unequal
        year = iso_value[:YEAR_LENGTH]
        sql = f"coalesce({sql}, CASE WHEN NOT instr({field.build_text_sql()}, '{int(year)}') THEN '' END)"
    return Conversion(sql, value)


def _convert_period(field: Field, sql: str, operator: str, iso_value: str) -> Conversion:
    """Return the comparison of `sql`, the date of `field`, with a boundary of the period `iso_value`.

    The boundary is the start of the period if `operator` is < or >=, and otherwise its end. A cell that spans
    that boundary is undecidable.
    """
    if operator in ("<", ">="):
        value = boundary = _shorten_boundary(iso_value)
    else:
        value, boundary = iso_value + _AFTER_PERIOD, _shorten_boundary(_get_next_period(iso_value))
    if field.column.has_coarse_dates and len(boundary) > YEAR_LENGTH:
        for prefix in sorted({boundary[:YEAR_LENGTH], boundary[:MONTH_LENGTH]} - {boundary}):
            sql = f"nullif({sql}, {field.translation.bind_value(prefix)})"
        field.require_value(sql, TOO_COARSE)
    return Conversion(sql, value)


def _convert_instant(field: Field, sql: str, iso_value: str) -> Conversion:
    """Compare in UTC if `iso_value` has an offset, and otherwise by the local time of each cell."""
    instant = datetime.fromisoformat(iso_value)
    if field.column.has_coarse_dates:
        sql = field.require_value(f"CASE WHEN length({sql}) >= {DAY_LENGTH} THEN {sql} END", TOO_COARSE)
    if instant.tzinfo and 1 < instant.year < 9999:
        instant = instant.astimezone(UTC)
    elif field.column.has_form("iso:offset", "date"):
        sql, instant = f"substr({sql}, 1, {LOCAL_TIME_LENGTH})", instant.replace(microsecond=0)
    milliseconds = min(999, (instant.microsecond + 500) // 1000)  # as SQLite rounds them
    value = f"{instant.replace(tzinfo=None).isoformat(timespec='seconds')}.{milliseconds:03}"
    return Conversion(f"strftime('%Y-%m-%dT%H:%M:%f', {sql})", value)


def _shorten_boundary(period: str) -> str:
    """Return the coarsest period that starts when `period` does, which sorts before all others that do."""
    return re.sub("(?:-01)+$", "", period)


def _get_next_period(period: str) -> str:
    if len(period) == YEAR_LENGTH or period.startswith("9999"):
        return f"{int(period[:YEAR_LENGTH]) + 1:04}"[:YEAR_LENGTH]
    if len(period) == MONTH_LENGTH:
        return (date.fromisoformat(f"{period}-01") + timedelta(days=31)).isoformat()[:MONTH_LENGTH]
    return (date.fromisoformat(period) + timedelta(days=1)).isoformat()
