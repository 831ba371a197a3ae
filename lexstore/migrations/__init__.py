"""Alembic revisions of the store format."""
