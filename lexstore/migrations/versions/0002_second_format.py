"""Format 2: token offsets, sentence ends, kinds of metadata columns, and revisions of vectors."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """Add format 2's tables. No table of format 1 is rewritten."""
    op.create_table(
        "chunk_offsets",
        sa.Column("chunk_id", sa.Integer, primary_key=True),
        sa.Column("token_offsets", sa.LargeBinary),
        sa.Column("sentence_ends", sa.LargeBinary),
    )
    op.create_table(
        "vector_changes",
        sa.Column("embedding_id", sa.Integer, primary_key=True),
        sa.Column("row", sa.Integer, primary_key=True),
        sa.Column("revision", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("vector_changes_by_revision", "vector_changes", ["embedding_id", "revision"])
    _create_metadata_tables()
    op.execute("PRAGMA user_version = 2")


def _create_metadata_tables() -> None:
    """Create the tables that describe metadata. `refresh_columns` fills them before the commit."""
    op.create_table(
        "metadata_columns",
        sa.Column("heading", sa.Text, primary_key=True),
        sa.Column("form", sa.Text, primary_key=True),
        sa.Column("document_count", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "metadata_values",
        sa.Column("document_id", sa.Integer, primary_key=True),
        sa.Column("heading", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("alternative_value", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "metadata_changes",
        sa.Column("document_id", sa.Integer, primary_key=True),
        sa.Column("old_metadata", sa.Text, nullable=False),
    )
    # The triggers use no function, so they also log the updates that other programs make.
    op.execute(
        """CREATE TRIGGER log_metadata_change AFTER UPDATE OF metadata ON documents
           WHEN old.metadata != new.metadata BEGIN
               INSERT INTO metadata_changes SELECT old.id, old.metadata
               WHERE NOT EXISTS (SELECT 1 FROM metadata_changes WHERE document_id = old.id);
           END"""
    )
    op.execute(
        """CREATE TRIGGER log_name_change AFTER UPDATE OF name, source_id ON documents
           WHEN old.name != new.name OR old.source_id != new.source_id BEGIN
               INSERT INTO properties SELECT 'has_renamed_documents', 'true'
               WHERE NOT EXISTS (SELECT 1 FROM properties WHERE name = 'has_renamed_documents');
           END"""
    )
