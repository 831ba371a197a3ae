"""Format 1: documents, the token stream, counts and embeddings."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _create_table(
    name: str, primary_key: list[str], nullable_columns: list[str], columns: dict[str, Any], **options: Any
) -> None:
    unique_constraints = [sa.UniqueConstraint(column) for column in options.pop("unique", [])]
    definitions = [
        sa.Column(column, column_type, nullable=column in nullable_columns)
        for column, column_type in columns.items()
    ]
    op.create_table(name, *definitions, sa.PrimaryKeyConstraint(*primary_key), *unique_constraints, **options)


def upgrade() -> None:
    """Create every table, index and view."""
    integer, text, blob = sa.Integer, sa.Text, sa.LargeBinary
    _create_table("properties", ["name"], [], {"name": text, "value": text}, sqlite_with_rowid=False)
    _create_table("sources", ["id"], [], {"id": integer, "name": text}, unique=["name"])
    _create_table(
        "documents",
        ["id"],
        ["key"],
        {"id": integer, "source_id": integer, "key": text, "name": text}
        | {"hash": blob, "metadata": text, "tokens": integer},
        sqlite_autoincrement=True,
    )
    _create_table(
        "chunks",
        ["id"],
        ["text"],
        {"id": integer, "document_id": integer, "position": integer}
        | {"given": sa.Boolean, "tokens": blob, "text": blob},
    )
    _create_table(
        "postings",
        ["segment", "last_word_id"],
        [],
        {"segment": integer, "last_word_id": integer, "entries": blob},
    )
    _create_table(
        "words",
        ["id"],
        ["pair_total"],
        {"id": integer, "word": text, "frequency": integer, "pair_total": integer},
    )
    _create_table("absent_words", ["hash"], [], {"hash": blob}, sqlite_with_rowid=False)
    _create_table(
        "pairs",
        ["word_id", "context_id"],
        ["count"],
        {"word_id": integer, "context_id": integer, "count": integer},
        sqlite_with_rowid=False,
    )
    _create_table(
        "embeddings",
        ["id"],
        ["corpus_state", "last_document_id"],
        {"id": integer, "name": text, "method": text, "parameters": text, "dimension": integer}
        | {"size": integer, "identity": text, "corpus_state": integer, "last_document_id": integer}
        | {"created": text, "version": text},
        unique=["name"],
        sqlite_autoincrement=True,
    )
    _create_table(
        "vectors",
        ["embedding_id", "row"],
        ["frequency"],
        {"embedding_id": integer, "row": integer, "word": text, "frequency": integer, "vector": blob},
    )
    _create_table(
        "buckets",
        ["embedding_id", "bucket"],
        [],
        {"embedding_id": integer, "bucket": integer, "vector": blob},
    )
    _create_table(
        "arrays",
        ["embedding_id", "name", "first_row"],
        [],
        {"embedding_id": integer, "name": text, "first_row": integer}
        | {"dtype": text, "shape": text, "data": blob},
    )
    op.create_index("documents_by_key", "documents", ["source_id", "key"])
    op.create_index("documents_by_hash", "documents", ["hash"])
    op.create_index("chunks_by_document", "chunks", ["document_id"])
    op.create_index("words_by_word", "words", ["word"], unique=True)
    op.create_index("vectors_by_word", "vectors", ["embedding_id", "word"], unique=True)
    op.execute(
        "CREATE VIEW cooccurrences (word, context, count) AS SELECT w.word, c.word, p.count FROM pairs p "
        "JOIN words w ON w.id = p.word_id JOIN words c ON c.id = p.context_id"
    )
    op.execute("PRAGMA user_version = 1")
