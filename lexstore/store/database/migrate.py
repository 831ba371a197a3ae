"""Validating a store's format, and migrating it to the current one with Alembic."""

import threading

from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from lexstore.common.errors import StoreError
from lexstore.store import schema
from lexstore.store.bulk import fetch_rows, fetch_scalar

_lock = threading.Lock()  # Alembic's migration context is global to the process


def get_format_version(connection: Connection) -> int:
    """Return the format version in the header of the database that `connection` has open."""
    return fetch_scalar(connection, "PRAGMA user_version")


def validate_format(connection: Connection, label: str) -> int:
    """Return the store's format version, or raise `StoreError` about `label` if it cannot be read."""
    version = get_format_version(connection)
    if fetch_rows(connection, "PRAGMA application_id") != [(schema.APPLICATION_ID,)] or version < 1:
        raise StoreError(f"{label} is a database, but not a lexstore store: use another path")
    if version > schema.FORMAT_VERSION:
        raise StoreError(
            f"{label} has format {version}, and this lexstore reads formats up to "
            f"{schema.FORMAT_VERSION}: upgrade lexstore"
        )
    return version


def validate_tables(connection: Connection, label: str) -> None:
    """Raise `StoreError` about `label` if a table has neither a definition nor a temporary substitute."""
    sql = "SELECT name FROM sqlite_master UNION ALL SELECT name FROM sqlite_temp_master"
    if missing := set(schema.metadata.tables) - {name for (name,) in fetch_rows(connection, sql)}:
        raise StoreError(f"{label} has lost its table {min(missing)}: restore it from a copy")


def upgrade_format(connection: Connection) -> None:
    """Apply every revision that the database lacks, in the transaction of `connection`."""
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "lexstore:migrations")
    config.attributes["connection"] = connection
    if not connection.in_transaction():
        connection.begin()  # Alembic commits after each revision unless SQLAlchemy knows of a transaction
    with _lock:
        try:
            command.upgrade(config, "head")
        except OperationalError as error:
            if "already" not in str(error.orig):
                raise
            raise StoreError(
                f"format {schema.FORMAT_VERSION} needs a name that one of your own tables has "
                f"({error.orig}): rename yours in the sqlite3 shell"
            ) from error
