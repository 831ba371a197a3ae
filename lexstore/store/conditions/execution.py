"""Running a translated condition, and rejecting it if its result depends on a guess."""

import sqlite3
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

from sqlalchemy import Connection

from lexstore.common.errors import InputError
from lexstore.store.bulk import get_driver_connection
from lexstore.store.conditions.functions import register_functions
from lexstore.store.conditions.operands import KindError, Translation

SQL_ERRORS = (sqlite3.OperationalError, sqlite3.ProgrammingError, UnicodeError)
_LISTED_CELL_COUNT = 5


class Clauses(NamedTuple):
    """The FROM and WHERE clauses of a query, without their keywords."""

    from_sql: str
    where_sql: str


def select_rows(
    connection: Connection,
    condition: str,
    build_clauses: Callable[[Translation], Clauses],
    columns_sql: str,
    tail_sql: str = "",
) -> list[Any]:
    """Return `columns_sql` of the rows that `build_clauses` selects. Messages quote `condition`.

    An ambiguous date or number is tried in each reading, and accepted if all select the same rows.
    """

    def run_query(translation: Translation) -> list[Any]:
        from_sql, where_sql = build_clauses(translation)
        checks = dict.fromkeys(check.test_sql for check in translation.checks)
        guard_sql = f"CASE WHEN {' OR '.join(checks)} THEN lexstore_refuse() END"
        filter_sql = f"coalesce({where_sql}, {guard_sql})" if checks else where_sql
        try:
            sql = f"SELECT {columns_sql} FROM {from_sql} WHERE {filter_sql} {tail_sql}"
            return get_driver_connection(connection).execute(sql, translation.parameters).fetchall()
        except sqlite3.OperationalError as error:
            if "user-defined function" in str(error):
                _raise_failed_check(connection, translation, Clauses(from_sql, where_sql))
            raise

    register_functions(connection)
    try:
        rows = run_query(translation := Translation())
        ambiguities = translation.ambiguities
        for choices in product((False, True), repeat=len(ambiguities)):
            if any(choices) and run_query(Translation(dict(zip(ambiguities, choices, strict=True)))) != rows:
                messages = (
                    message for message, choice in zip(ambiguities.values(), choices, strict=True) if choice
                )
                raise KindError("; ".join(messages))
    except KindError as error:
        raise InputError(f"the condition {condition!r} is refused: {error}") from None
    return rows


def format_value(value: Any) -> str:
    """Return the cell `value` as an SQL literal, shortened for a message."""
    if not isinstance(value, str):
        return str(value)
    text = value if value.isprintable() else " ".join(repr(value)[1:-1].split())
    return "'" + text[:60].replace("'", "''") + ("...'" if len(text) > 60 else "'")


def _raise_failed_check(connection: Connection, translation: Translation, clauses: Clauses) -> None:
    for check in dict.fromkeys(translation.checks):
        sql = f"""SELECT DISTINCT {check.cell_sql} FROM {clauses.from_sql}
                  WHERE {check.test_sql} AND ({clauses.where_sql}) IS NULL LIMIT {_LISTED_CELL_COUNT}"""
        if values := [
            format_value(cell)
            for (cell,) in get_driver_connection(connection).execute(sql, translation.parameters)
        ]:
            error_detail = check.error_detail.replace("{cells}", ", ".join(values))
            raise KindError(f"{check.label} holds {values[0]}, which is {error_detail}")
