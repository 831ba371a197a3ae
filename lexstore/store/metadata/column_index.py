"""Keeping `metadata_columns` and `metadata_values` equal to what the documents' metadata implies.

The property `indexed_documents` holds the last id and the number of the documents that the two tables cover.
Later documents, and the updates logged in `metadata_changes`, are pending: `load_columns` applies them in
memory, and `refresh_columns` stores them.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.store import properties, schema, scrubbing
from lexstore.store.bulk import encode_json_list, fetch_rows, get_driver_connection, insert_rows
from lexstore.store.conditions.cells import (
    STORED_FORMS,
    convert_to_stored_values,
    count_forms,
    fold_heading,
    parse_metadata,
)
from lexstore.store.conditions.columns import Column
from lexstore.store.metadata import stale_selections

_BATCH_CHARACTERS = 1 << 20
_METADATA = "SELECT id, metadata FROM documents"
_OLD_METADATA = "SELECT document_id, old_metadata FROM metadata_changes WHERE document_id <= ?"
_IS_UPDATED = "IN (SELECT document_id FROM metadata_changes)"

FormCounts = Counter[tuple[str, str]]  # by heading and form
Batch = list[tuple[int, dict[str, Any]]]


class ColumnIndex(NamedTuple):
    """The `columns` by folded heading. `has_current_values` says whether `metadata_values` may be used."""

    columns: dict[str, Column]
    has_current_values: bool


class _PendingChanges(NamedTuple):
    last_indexed_id: int  # 0 if nothing that is stored can be used
    has_additions: bool
    has_updates: bool


def load_columns(connection: Connection, keys: Container[str] | None = None) -> ColumnIndex:
    """Return the columns of the documents that `connection` sees, without writing.

    If `keys` gives folded headings, the form counts of other columns may be incomplete.
    """
    pending = _find_pending_changes(connection)
    counts = _count_current_forms(connection, pending, keys)
    return ColumnIndex(_group_columns(counts), pending.last_indexed_id > 0 and not pending.has_updates)


def refresh_columns(connection: Connection) -> None:
    """Store the pending changes, and mark the embeddings whose conditions name a changed column."""
    pending = _find_pending_changes(connection)
    stale_selections.mark_stale_selections(connection, _iterate_changed_headings(connection))
    if not pending.last_indexed_id:
        connection.execute(schema.metadata_values.delete())
    elif pending.has_updates:
        _delete_values(connection, _IS_UPDATED)
    elif not pending.has_additions:
        return
    _store_counts(connection, _count_current_forms(connection, pending, store_values=True))
    connection.execute(schema.metadata_changes.delete())
    [coverage] = fetch_rows(
        connection, "SELECT (SELECT coalesce(max(id), 0) FROM documents), count(*) FROM documents"
    )
    properties.set_property(connection, "indexed_documents", coverage)


def remove_from_columns(connection: Connection, document_ids: np.ndarray) -> None:
    """Subtract the cells of `document_ids`, which the caller deletes next, and leave no trace of them."""
    refresh_columns(connection)
    is_listed, id_list = "IN (SELECT value FROM json_each(?))", encode_json_list(document_ids)
    counts = _load_counts(connection)
    for batch in _iterate_batches(connection, f"{_METADATA} WHERE id {is_listed}", id_list):
        removed_counts, _ = _count_batch(batch)
        counts.subtract(removed_counts)
    _store_counts(connection, counts)
    _delete_values(connection, is_listed, id_list)
    last_id, document_count = properties.get_property(connection, "indexed_documents")
    properties.set_property(connection, "indexed_documents", [last_id, document_count - len(document_ids)])


def _find_pending_changes(connection: Connection) -> _PendingChanges:
    coverage = properties.get_property(connection, "indexed_documents")
    is_valid = isinstance(coverage, list) and list(map(type, coverage)) == [int, int]
    last_id, indexed_count = coverage if is_valid else (0, 0)
    sql = """SELECT (SELECT count(*) FROM documents), (SELECT count(*) FROM documents WHERE id > ?),
                    EXISTS (SELECT 1 FROM metadata_changes)"""
    [(document_count, added_count, has_updates)] = fetch_rows(connection, sql, last_id)
    is_usable = document_count - added_count == indexed_count  # SQL may have deleted rows
    return _PendingChanges(last_id if is_usable else 0, added_count > 0, bool(has_updates))


def _count_current_forms(
    connection: Connection,
    pending: _PendingChanges,
    keys: Container[str] | None = None,
    store_values: bool = False,
) -> FormCounts:
    last_id = pending.last_indexed_id
    counts: FormCounts = _load_counts(connection) if last_id else Counter()
    for batch in _iterate_batches(connection, _OLD_METADATA, last_id):
        old_counts, _ = _count_batch(batch, keys)
        counts.subtract(old_counts)
    sql = f"{_METADATA} WHERE id <= ? AND id {_IS_UPDATED} UNION ALL {_METADATA} WHERE id > ?"
    for batch in _iterate_batches(connection, sql, last_id, last_id):
        batch_counts, parsed_cells = _count_batch(batch, keys)
        counts.update(batch_counts)
        if store_values:
            insert_rows(connection, schema.metadata_values, _iterate_value_rows(batch, parsed_cells))
    return +counts


def _iterate_batches(connection: Connection, sql: str, *parameters: Any) -> Iterator[Batch]:
    """Yield the ids and parsed metadata that `sql` selects, about `_BATCH_CHARACTERS` of JSON at a time."""
    batch: Batch = []
    character_count = 0
    for document_id, text in get_driver_connection(connection).execute(sql, parameters):
        if text != "{}" and (cells := parse_metadata(text)):
            batch.append((document_id, cells))
            character_count += len(text)
        if character_count > _BATCH_CHARACTERS:
            yield batch
            batch, character_count = [], 0
    yield batch


def _count_batch(
    batch: Batch, keys: Container[str] | None = None
) -> tuple[FormCounts, dict[str, dict[str, str]]]:
    """Return the counts of forms in `batch`, and by heading the form of each cell of `STORED_FORMS`."""
    rows_by_layout = defaultdict(list)
    for _, cells in batch:
        rows_by_layout[tuple(cells)].append(cells.values())
    values_by_heading: dict[str, list[Any]] = defaultdict(list)
    for headings, rows in rows_by_layout.items():
        for heading, values in zip(headings, zip(*rows, strict=True), strict=True):
            values_by_heading[heading.encode(errors="replace").decode()] += values
    counts: FormCounts = Counter()
    parsed_cells: dict[str, dict[str, str]] = {}
    for heading, cell_values in values_by_heading.items():
        if keys is not None and fold_heading(heading) not in keys:
            counts[heading, "null"] += len(cell_values)
            continue
        form_counts, form_by_text = count_forms(cell_values)
        counts.update({(heading, form): count for form, count in form_counts.items()})
        if stored_forms := set(filter(STORED_FORMS.match, form_counts)):
            parsed_cells[heading] = {
                text: form for text, form in form_by_text.items() if form in stored_forms
            }
    return counts, parsed_cells


def _iterate_value_rows(batch: Batch, parsed_cells: dict[str, dict[str, str]]) -> Iterator[tuple[Any, ...]]:
    values_by_heading = {
        heading: {text: convert_to_stored_values(text, form) for text, form in forms.items()}
        for heading, forms in parsed_cells.items()
    }
    for document_id, cells in batch if parsed_cells else ():
        for heading in cells.keys() & values_by_heading.keys():
            if isinstance(cell := cells[heading], str) and cell in values_by_heading[heading]:
                yield document_id, heading, *values_by_heading[heading][cell]


def _iterate_changed_headings(connection: Connection) -> Iterator[str]:
    sql = "SELECT old_metadata, metadata FROM metadata_changes CROSS JOIN documents ON id = document_id"
    for texts in get_driver_connection(connection).execute(sql):
        old_cells, new_cells = map(parse_metadata, texts)
        yield from (key for key in old_cells | new_cells if old_cells.get(key) != new_cells.get(key))


def _load_counts(connection: Connection) -> FormCounts:
    sql = (
        "SELECT CAST(heading AS TEXT), CAST(form AS TEXT), CAST(document_count AS INT) FROM metadata_columns"
    )
    return Counter({(heading, form): count for heading, form, count in fetch_rows(connection, sql)})


def _store_counts(connection: Connection, counts: FormCounts) -> None:
    """Replace all rows with `counts`, so that no database page retains a deleted heading."""
    connection.execute(schema.metadata_columns.delete())
    insert_rows(connection, schema.metadata_columns, ((*key, count) for key, count in (+counts).items()))


def _delete_values(connection: Connection, id_test: str, *parameters: Any) -> None:
    sql = f"DELETE FROM metadata_values WHERE document_id {id_test}"
    if get_driver_connection(connection).execute(sql, parameters).rowcount:
        scrubbing.rewrite_table(connection, schema.metadata_values)


def _group_columns(counts: FormCounts) -> dict[str, Column]:
    columns: dict[str, Column] = defaultdict(Column)
    for (heading, form), count in sorted(counts.items()):
        column = columns[fold_heading(heading)]
        if heading not in column.headings[-1:]:
            column.headings.append(heading)
        if form != "null":
            column.form_counts[form] += count
    return dict(columns)
