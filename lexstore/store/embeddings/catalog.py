"""The list of a store's embeddings, and which is the default."""

import json
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, update

from lexstore.common.arguments import format_argument, format_method
from lexstore.common.errors import InputError, StoreError
from lexstore.common.version import __version__
from lexstore.store import properties, schema, scrubbing
from lexstore.store.bulk import fetch_rows, fetch_scalar
from lexstore.store.metadata.stale_selections import has_stale_selection

SPARSE_MODELS = ("counts", "ppmi")
_OUTDATED_STATE = 2**62  # no corpus has this state, because states are reduced modulo 2**62
_TYPE_BY_FIELD = {
    "id": int,
    "name": str,
    "method": str,
    "parameters": dict,
    "dimension": int,
    "size": int,
    "identity": str,
}


class Embedding(NamedTuple):
    """A row of `embeddings`. `corpus_state` is None for imported vectors."""

    id: int
    name: str
    method: str
    parameters: dict[str, Any]
    dimension: int
    size: int
    identity: str
    corpus_state: int | None
    last_document_id: int | None
    created: str
    version: str


class CorpusVersion(NamedTuple):
    """The values of `corpus_state` and `last_document_id` for an embedding trained on one snapshot."""

    corpus_state: int
    last_document_id: int


def list_embeddings(connection: Connection) -> list[Embedding]:
    """Return every embedding of the store, oldest first."""
    return [
        _parse_embedding_row(row) for row in fetch_rows(connection, "SELECT * FROM embeddings ORDER BY id")
    ]


def _parse_embedding_row(row: tuple[Any, ...]) -> Embedding:
    """Decode `row` of `embeddings` and validate its types, because SQLite allows any type in any column."""
    embedding_id, *_ = row
    with suppress(ValueError, TypeError, RecursionError):
        stored = Embedding._make(row)
        embedding = stored._replace(parameters=json.loads(stored.parameters))  # type: ignore[arg-type]
        has_valid_types = all(type(getattr(embedding, name)) is kind for name, kind in _TYPE_BY_FIELD.items())
        if has_valid_types and isinstance(embedding.parameters.get("where", ""), str):
            return embedding
    raise StoreError(f"row {embedding_id} of the table embeddings is damaged: restore the store from a copy")


def find_embedding(connection: Connection, name: str) -> Embedding | None:
    """Return the embedding called `name`, or None."""
    return next((embedding for embedding in list_embeddings(connection) if embedding.name == name), None)


def get_embedding(connection: Connection, name: str) -> Embedding:
    """Return the embedding called `name`, or raise an `InputError` that lists the stored names."""
    if embedding := find_embedding(connection, name):
        return embedding
    names = (
        ", ".join(embedding.name for embedding in list_embeddings(connection))
        or f"none; make one with {format_method('embed')}"
    )
    raise InputError(f"the store has no embedding named {name!r}. Its embeddings: {names}")


def get_default_name(connection: Connection) -> str:
    """Return the name that `set_default_model` stored, else the oldest embedding's, else `counts`."""
    names = [embedding.name for embedding in list_embeddings(connection)]
    stored_name = properties.get_property(connection, "default_model")
    return stored_name if stored_name in (*names, *SPARSE_MODELS) else next(iter(names), "counts")


def validate_name(name: str) -> str:
    """Return `name` if it is a valid name for an embedding, or raise `InputError`."""
    if not isinstance(name, str) or not name.strip() or not name.isprintable() or name in SPARSE_MODELS:
        raise InputError(
            f"an embedding cannot be named {name!r}: choose another with {format_argument('name')}"
        )
    return name


def create_name_conflict_error(name: str) -> InputError:
    """Return the error for creating an embedding under `name`, which a different one has."""
    return InputError(
        f"the store already has a different embedding named {name!r}: "
        f"choose another with {format_argument('name')}, or add {format_argument('replace', True)}"
    )


def has_corpus_changed(connection: Connection, embedding: Embedding) -> bool:
    """Return whether the corpus, or the documents that its condition selects, changed since `embedding`."""
    if embedding.corpus_state not in (None, properties.get_totals(connection).state):
        return True
    return "where" in embedding.parameters and has_stale_selection(
        connection, embedding.id, embedding.last_document_id
    )


def is_up_to_date(connection: Connection, embedding: Embedding) -> bool:
    """Return whether `embedding` was trained on exactly the current documents, ids included."""
    return embedding.last_document_id == _get_last_document_id(connection) and not has_corpus_changed(
        connection, embedding
    )


def get_corpus_version(connection: Connection) -> CorpusVersion:
    """Return the version of the corpus that `connection` sees."""
    return CorpusVersion(properties.get_totals(connection).state, _get_last_document_id(connection))


def set_corpus_version(connection: Connection, embedding_id: int, version: CorpusVersion) -> None:
    """Record that embedding `embedding_id` was trained on the corpus at `version`."""
    _update_embedding(connection, embedding_id, **version._asdict())


def record_deleted_rows(connection: Connection, embedding_id: int, size: int) -> None:
    """Record that the trained embedding `embedding_id` has only `size` rows left.

    The new identity invalidates open models and caches. The embedding stays outdated even if the removed
    documents are ingested again.
    """
    _update_embedding(
        connection, embedding_id, size=size, identity=uuid.uuid4().hex, corpus_state=_OUTDATED_STATE
    )


def _get_last_document_id(connection: Connection) -> int:
    return fetch_scalar(connection, "SELECT coalesce(max(id), 0) FROM documents")


def create_embedding(
    connection: Connection, name: str, method: str, parameters: dict[str, Any], from_corpus: bool
) -> int:
    """Insert an empty embedding, replacing any called `name`, and return its id for `finish_embedding`.

    `method` and `parameters` record how it is made. With `from_corpus`, the current corpus version is
    recorded too.
    """
    default_name = get_default_name(connection)
    if old_embedding := find_embedding(connection, validate_name(name)):
        drop_embedding(connection, old_embedding)
        properties.set_property(connection, "default_model", default_name)
    statement = insert(schema.embeddings).values(
        name=name,
        method=method,
        parameters=json.dumps(parameters),
        dimension=0,
        size=0,
        identity=uuid.uuid4().hex,
        corpus_state=properties.get_totals(connection).state if from_corpus else None,
        last_document_id=_get_last_document_id(connection) if from_corpus else None,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        version=__version__,
    )
    return connection.execute(statement).lastrowid


def finish_embedding(
    connection: Connection,
    embedding_id: int,
    size: int,
    dimension: int,
    parameters: dict[str, Any] | None = None,
) -> None:
    """Record the final `size` and `dimension` of embedding `embedding_id`, and any new `parameters`."""
    _update_embedding(connection, embedding_id, size=size, dimension=dimension)
    if parameters is not None:
        _update_embedding(connection, embedding_id, parameters=json.dumps(parameters))


def rename_embedding(connection: Connection, name: str, new_name: str) -> None:
    """Rename the embedding `name` to the unused `new_name`. If it is the default, it remains so."""
    embedding = get_embedding(connection, name)
    if validate_name(new_name) != name and find_embedding(connection, new_name):
        raise InputError(f"the store already has an embedding named {new_name!r}: drop that one first")
    _update_embedding(connection, embedding.id, name=new_name)
    if properties.get_property(connection, "default_model") == name:
        properties.set_property(connection, "default_model", new_name)


def set_default_model(connection: Connection, name: str) -> None:
    """Make the dense or sparse model `name` the default for queries."""
    properties.set_property(
        connection, "default_model", name if name in SPARSE_MODELS else get_embedding(connection, name).name
    )


def _update_embedding(connection: Connection, embedding_id: int, **values: Any) -> None:
    connection.execute(update(schema.embeddings).where(schema.embeddings.c.id == embedding_id).values(values))


def drop_embedding(connection: Connection, embedding: Embedding) -> None:
    """Delete `embedding`, and unset the default model if it was that."""
    delete_embedding(connection, embedding)
    if properties.get_property(connection, "default_model") == embedding.name:
        properties.set_property(connection, "default_model", None)


def delete_embedding(connection: Connection, embedding: Embedding) -> None:
    """Delete `embedding` and its rows in every table, leaving none of its keys in the file."""
    for table in (schema.vectors, schema.buckets, schema.arrays, schema.vector_changes):
        connection.execute(delete(table).where(table.c.embedding_id == embedding.id))
    connection.execute(delete(schema.embeddings).where(schema.embeddings.c.id == embedding.id))
    # A later removal cannot find the keys that remain in the unused parts of these tables' pages.
    scrubbing.rewrite_table(connection, schema.vectors)
    scrubbing.rewrite_table(connection, schema.embeddings)
