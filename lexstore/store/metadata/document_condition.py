"""Conditions on documents: the names that they may use, and their error messages."""

from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from lexstore.common.errors import InputError, StoreError
from lexstore.common.formatting import format_list
from lexstore.store.bulk import fetch_rows, get_driver_connection, parse_integers
from lexstore.store.conditions import calls, syntax
from lexstore.store.conditions.cells import fold_heading
from lexstore.store.conditions.columns import format_heading
from lexstore.store.conditions.comparisons import ORDERINGS, compare_with_value
from lexstore.store.conditions.execution import SQL_ERRORS, Clauses, format_value, select_rows
from lexstore.store.conditions.functions import compose_text
from lexstore.store.conditions.operands import (
    Field,
    KindError,
    Translation,
    create_column_field,
    create_expression,
)
from lexstore.store.conditions.translator import Translator, find_json_key
from lexstore.store.metadata.column_index import ColumnIndex, load_columns
from lexstore.store.metadata.document_filter import (
    Comparison,
    DocumentFilter,
    split_qualifier,
)

_BUILT_IN_COLUMNS = {
    "id": calls.NUMBER_FORMS,
    "name": calls.TEXT_FORMS,
    "source": calls.TEXT_FORMS,
    "tokens": calls.NUMBER_FORMS,
    "metadata": calls.TEXT_FORMS,
}
_DOCUMENTS = """(SELECT id, name, tokens, metadata,
                        (SELECT s.name FROM sources s WHERE s.id = source_id) AS source
                 FROM documents) AS documents"""
_LISTED_VALUE_COUNT = 12
_ROWID_NAMES = ("rowid", "oid", "_rowid_")
_ORDERING_KEYWORDS = frozenset((*ORDERINGS, "BETWEEN", "MIN", "MAX", "ORDER"))


class DocumentCondition:
    """The evaluation of `document_filter` on the documents of `connection`."""

    def __init__(self, connection: Connection, document_filter: DocumentFilter) -> None:
        self._connection, self._condition = connection, str(document_filter)
        self._comparisons = document_filter.comparisons
        self._nodes = () if self._comparisons else syntax.parse_condition(self._condition)
        self._fields: dict[str, Field] = {}  # the metadata columns that the condition names

    @cached_property
    def _index(self) -> ColumnIndex:
        tokens = syntax.iterate_tokens(self._nodes)
        names = [find_json_key(token) or token.value for token in tokens]
        for comparison in self._comparisons:
            _, name = split_qualifier(comparison.column)
            names.append(name)
        return load_columns(self._connection, set(map(fold_heading, names)))

    def select_ids(self) -> np.ndarray:
        """Return the sorted ids of the documents that meet the condition."""
        try:
            [(ids,)] = select_rows(
                self._connection, self._condition, self._build_clauses, "group_concat(documents.id)"
            )
        except SQL_ERRORS as error:
            raise self._explain_error(error) from error
        return np.sort(parse_integers(ids))

    def describe_values(self) -> str:
        """Return a sentence on the values of each metadata column that `select_ids` has read."""
        return " ".join(map(self._describe_field, self._fields.values()))

    def _build_clauses(self, translation: Translation) -> Clauses:
        if self._comparisons:
            tests = [self._build_comparison(translation, comparison) for comparison in self._comparisons]
            return Clauses(_DOCUMENTS, f"({' AND '.join(tests)})")
        translator = Translator(translation, lambda table, name: self._resolve_name(translation, table, name))
        where_sql = translator.translate_expression(self._nodes)
        subquery_tokens = list(syntax.iterate_tokens(tuple(translator.subqueries)))
        self._reject_unconverted_dates(subquery_tokens)
        # SQLite resolves the names in a subquery, so each that may be a metadata column becomes a real one.
        names = {token.value for token in subquery_tokens if token.is_name}
        aliases = [
            f"{field.sql} AS {syntax.quote_name(name)}"
            for name in sorted(names)
            if (field := self._resolve_name(translation, "metadata", name))
        ]
        if not aliases:
            return Clauses(_DOCUMENTS, where_sql)
        join_sql = f"(SELECT id AS `of document`, {', '.join(aliases)} FROM documents) AS metadata"
        return Clauses(f"{_DOCUMENTS} CROSS JOIN {join_sql} ON `of document` = documents.id", where_sql)

    def _reject_unconverted_dates(self, subquery_tokens: list[syntax.Node]) -> None:
        """Raise `KindError` if `subquery_tokens` may order dates read from the JSON as non-ISO text."""
        if not any(token.keyword in _ORDERING_KEYWORDS for token in subquery_tokens):
            return
        for source, separator, path in zip(
            subquery_tokens, subquery_tokens[1:], subquery_tokens[2:], strict=False
        ):
            reads_json = source.keyword == "METADATA" and separator.keyword in (",", "->", "->>")
            key = find_json_key(path) if reads_json else None
            column = self._index.columns.get(fold_heading(key)) if key else None
            if column and column.has_form("date"):
                heading = format_heading(column.name)
                raise KindError(
                    f"a subquery reads the dates of {heading} as they are written, and that text is not in "
                    f"order of time: compare {heading} outside the subquery, or write its dates as YYYY-MM-DD"
                )

    def _build_comparison(self, translation: Translation, comparison: Comparison) -> str:
        field = self._resolve_name(translation, *split_qualifier(comparison.column))
        if field is None:
            raise self._create_unknown_column_error(comparison.column)
        return f"({compare_with_value(field, comparison.operator, comparison.value)})"

    def _create_unknown_column_error(self, name: str) -> InputError:
        return InputError(
            f"the condition {self._condition!r} fails: no such column: {format_heading(name)}. "
            f"The columns are {self._format_columns()}"
        )

    def _format_columns(self) -> str:
        headings = [format_heading(column.name) for column in self._index.columns.values()]
        return format_list([*_BUILT_IN_COLUMNS, *headings], max_items=25)

    def _resolve_name(self, translation: Translation, table: str | None, name: str) -> Field | None:
        key = fold_heading(name)
        is_built_in = key in _BUILT_IN_COLUMNS and table in (None, "documents")
        column = self._index.columns.get(key) if table in (None, "metadata") else None
        if is_built_in and column:
            raise InputError(
                f"the condition {self._condition!r} fails: ambiguous column name: {name}. "
                f"Write metadata.{name} for your table's column, or documents.{name} for the store's"
            )
        if is_built_in:
            sql = f"documents.{key}"
            if key in ("name", "source"):  # format 1 stored file names in NFD
                sql = f"iif(length({sql}) = length(CAST({sql} AS BLOB)), {sql}, lexstore_compose({sql}))"
            return create_expression(
                translation, key, sql, *_BUILT_IN_COLUMNS[key], normalise_literal=compose_text
            )
        if column is None:
            if key in _ROWID_NAMES and table in (
                None,
                "documents",
            ):  # SQLite would silently give NULL
                raise self._create_unknown_column_error(name)
            return None
        self._fields[key] = create_column_field(translation, column, name, self._index.has_current_values)
        if key in _BUILT_IN_COLUMNS:
            self._fields[key].label = f"metadata.{key}"
        return self._fields[key]

    def _describe_field(self, field: Field) -> str:
        column = field.column
        sql = f"""SELECT {field.sql} AS value, count(*) OVER () FROM {_DOCUMENTS} WHERE value IS NOT NULL
                  GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {_LISTED_VALUE_COUNT}"""
        rows = get_driver_connection(self._connection).execute(sql, field.translation.parameters).fetchall()
        if not rows:
            return f"{field.label} has no values."
        _, distinct_count = rows[0]
        if column.kind == "text" or column.has_large_numbers or distinct_count <= _LISTED_VALUE_COUNT:
            values = [format_value(value) for value, _ in (rows if column.kind == "text" else sorted(rows))]
            return (
                f"The values of {field.label} are {format_list(values, distinct_count, _LISTED_VALUE_COUNT)}."
            )
        sql = f"SELECT min({field.sql}), max({field.sql}) FROM {_DOCUMENTS}"
        [bounds] = get_driver_connection(self._connection).execute(sql, field.translation.parameters)
        return f"The values of {field.label} run from {' to '.join(map(format_value, bounds))}."

    def _explain_error(self, error: Exception) -> InputError | StoreError:
        if fetch_rows(self._connection, "SELECT 1 FROM documents WHERE NOT json_valid(metadata) LIMIT 1"):
            return StoreError(
                "a document's metadata is not JSON: "
                "correct the rows of documents where not json_valid(metadata)"
            )
        return InputError(
            f"the condition {self._condition!r} fails: {error}. Text goes in 'single quotes'. "
            f"The columns are {self._format_columns()}"
        )
