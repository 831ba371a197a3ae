"""Building the SQL of a comparison, with both sides converted to one kind and each value a parameter."""

import re
from collections import defaultdict
from collections.abc import Sequence

from lexstore.common.limits import validate_choice
from lexstore.store.bulk import encode_json_list
from lexstore.store.conditions import cells
from lexstore.store.conditions.literals import Value, convert_literal
from lexstore.store.conditions.operands import Constant, Field, KindError, Operand, Untyped

ORDERINGS = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}  # each with its mirror image


def build_comparison(left: Operand, operator: str, right: Operand) -> str:
    """Return SQL for `left` `operator` `right`, where `operator` is `=`, `!=` or one of `ORDERINGS`."""
    if not isinstance(left, Field):
        if not isinstance(right, Field):
            return f"{left.sql} {operator} {right.sql}"
        left, operator, right = right, ORDERINGS.get(operator, operator), left
    if isinstance(right, Constant):
        return compare_with_value(left, operator, _get_value(left, right))
    if isinstance(right, Field):
        return _compare_fields(left, operator, right)
    if left.column.kind == "date":
        return _compare_as_dates(left.require_date(), operator, convert_untyped_date(left, right))
    return f"{left.sql} {operator} {right.sql}"


def compare_with_value(field: Field, operator: str, value: Value) -> str:
    """Return SQL for `field` `operator` `value`, or raise `KindError` if `value` cannot be converted."""
    if validate_choice("operator", operator, ("=", "!=", *ORDERINGS)) not in ORDERINGS:
        return f"{'NOT ' if operator == '!=' else ''}({_match_values(field, [value])})"
    sql, converted = convert_literal(field, operator, value)
    return f"{sql} {operator} {field.translation.bind_value(converted)}"


def build_membership(left: Operand, items: Sequence[Operand]) -> str:
    """Return SQL for `left` IN `items`."""
    constants = [item for item in items if isinstance(item, Constant) and isinstance(left, Field)]
    tests = [
        build_comparison(left, "=", item) for item in items if not (constants and isinstance(item, Constant))
    ]
    if constants and isinstance(left, Field):
        tests.append(_match_values(left, [_get_value(left, constant) for constant in constants]))
    return " OR ".join(f"({test})" for test in tests) or "0"


def convert_untyped_date(field: Field, operand: Untyped) -> str:
    """Return SQL for `operand` as a date, read in the order of day and month that `field` has."""
    is_day_first = field.column.is_day_first
    if is_day_first is None:
        is_day_first = field.translation.assume_day_first(f"a date that is compared with {field.label}")
    return f"lexstore_date({operand.sql}, {is_day_first:d})"


def _get_value(field: Field, constant: Constant) -> Value:
    """Return the value of `constant`. Unquoted, 1900-10 is arithmetic unless `field` holds dates."""
    match = re.fullmatch(r"\(*([1-9]\d*)([-/])([1-9]\d*)\)*", constant.sql)
    if match is None or field.column.has_dates or field.column.has_numeric_dates:
        return constant.value
    return int(match[1]) - int(match[3]) if match[2] == "-" else int(match[1]) // int(match[3])


def _match_values(field: Field, values: Sequence[Value]) -> str:
    """Return SQL that tests whether `field` equals one of `values`, with one parameter for each kind."""
    values_by_sql, tests = defaultdict(list), []
    for value in values:
        if field.is_column and field.column.kind != "text" and cells.is_missing(value):
            tests.append(f"lexstore_is_missing({field.cell_sql})")
        else:
            sql, converted = convert_literal(field, "=", value)
            values_by_sql[sql].append(converted)
    bind_value = field.translation.bind_value
    for sql, items in values_by_sql.items():
        if len(items) == 1:
            tests.append(f"{sql} = {bind_value(items[0])}")
        else:
            tests.append(f"{sql} IN (SELECT value FROM json_each({bind_value(encode_json_list(items))}))")
    return " OR ".join(dict.fromkeys(tests))


def _compare_fields(left: Field, operator: str, right: Field) -> str:
    columns = left.column, right.column
    are_both_text = all(column.kind == "text" for column in columns)
    is_typed = (
        any(column.has_numbers or column.has_dates for column in columns) and left.is_column | right.is_column
    )
    if are_both_text and not (operator in ORDERINGS and is_typed):
        return f"{left.build_text_sql()} {operator} {right.build_text_sql()}"
    if all(column.has_only("iso:day") for column in columns):
        return f"{left.cell_sql} {operator} {right.cell_sql}"
    if any(column.has_dates for column in columns) or _have_different_date_encodings(left, right):
        return _compare_as_dates(left.require_date(), operator, right.require_date())
    if len(units := (left.column.units | right.column.units) - {""}) > 1:
        raise KindError(f"{left.label} and {right.label} have several units ({', '.join(sorted(units))})")
    as_key = any(column.has_large_numbers for column in columns)
    return f"{left.require_number(as_key)} {operator} {right.require_number(as_key)}"


def _have_different_date_encodings(left: Field, right: Field) -> bool:
    """Return whether `left` and `right` both encode dates as numbers, but in different encodings."""
    columns = left.column, right.column
    return (
        any(column.has_numeric_dates for column in columns)
        and all(column.has_numeric_dates or column.has_only("number:4", "missing") for column in columns)
        and len({(column.has_numeric_dates, column.epoch_scale) for column in columns}) > 1
    )


def _compare_as_dates(left_sql: str, operator: str, right_sql: str) -> str:
    return f"lexstore_compare_dates({left_sql}, {right_sql}) {operator} 0"
