"""Conditions on words, which may name `word` and `frequency`."""

from typing import Any

from sqlalchemy import Connection

from lexstore.common.arguments import format_argument, format_method
from lexstore.common.errors import InputError
from lexstore.store.conditions import calls, syntax
from lexstore.store.conditions.execution import SQL_ERRORS, Clauses, select_rows
from lexstore.store.conditions.operands import Field, Translation, create_expression
from lexstore.store.conditions.translator import Translator

_COLUMN_FORMS = {"id": calls.NUMBER_FORMS, "word": calls.TEXT_FORMS, "frequency": calls.NUMBER_FORMS}


def select_keys(
    connection: Connection, from_sql: str, condition: str, columns_sql: str, tail_sql: str = ""
) -> list[Any]:
    """Return `columns_sql` of the rows of `from_sql` that meet `condition`."""

    def build_clauses(translation: Translation) -> Clauses:
        def resolve_name(table: str | None, name: str) -> Field | None:
            if table or (key := name.lower()) not in _COLUMN_FORMS:
                return None
            return create_expression(translation, key, key, *_COLUMN_FORMS[key], normalise_literal=str)

        where_sql = Translator(translation, resolve_name).translate_expression(
            syntax.parse_condition(condition)
        )
        return Clauses(from_sql, where_sql)

    try:
        return select_rows(connection, condition, build_clauses, columns_sql, tail_sql)
    except SQL_ERRORS as error:
        raise InputError(
            f"the condition {condition!r} fails: {error}. Its columns are word and frequency. "
            f"To choose documents, use {format_argument('where')} with {format_method('embed')} or "
            f"{format_method('contexts')}, or with {format_method('ngrams', n=1)} for a word list"
        ) from error
