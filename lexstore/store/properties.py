"""The table `properties`: the settings, the totals and the default model of a store, as JSON values."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import Connection

from lexstore.common.arguments import format_method
from lexstore.common.errors import StoreError
from lexstore.common.settings import Settings
from lexstore.store import schema
from lexstore.store.bulk import fetch_rows, insert_rows


class Totals(NamedTuple):
    """The size of the corpus. `state` is the sum of its documents' hashes, so it changes with them."""

    documents: int = 0
    tokens: int = 0
    words: int = 0
    pairs: int = 0  # rows of `pairs`
    pair_total: int = 0  # the sum of their counts
    state: int = 0


def get_property(connection: Connection, name: str, default: Any = None) -> Any:
    """Return the decoded value of the property `name`, or `default` if it is not set."""
    rows = fetch_rows(connection, "SELECT value FROM properties WHERE name = ?", name)
    with _translate_decoding_errors(name):
        return json.loads(rows[0][0]) if rows else default


@contextmanager
def _translate_decoding_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, RecursionError) as error:
        raise StoreError(f"the store's property {name} is damaged: restore the store from a copy") from error


def set_property(connection: Connection, name: str, value: Any) -> None:
    """Set the property `name` to `value`, which must be serialisable as JSON."""
    conflict_clause = "ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    insert_rows(connection, schema.properties, [(name, json.dumps(value))], conflict_clause)


def get_settings(connection: Connection) -> Settings | None:
    """Return the settings that the corpus was ingested with, or None before the first ingest."""
    rows = fetch_rows(connection, "SELECT value FROM properties WHERE name = 'settings'")
    return _parse_settings(rows[0][0]) if rows else None


@lru_cache
def _parse_settings(encoded_settings: str) -> Settings:
    """Return the settings in the JSON `encoded_settings`. One query reads them several times."""
    with _translate_decoding_errors("settings"):
        return Settings(**json.loads(encoded_settings))


def set_settings(connection: Connection, settings: Settings) -> None:
    """Store `settings` as the settings of the corpus."""
    set_property(connection, "settings", asdict(settings))


def get_totals(connection: Connection) -> Totals:
    """Return the document, token, word and pair counts of the corpus that `connection` sees."""
    with _translate_decoding_errors("totals"):
        return Totals._make(map(int, Totals(**get_property(connection, "totals", {}))))


def reject_shared_copy(connection: Connection) -> None:
    """Raise `StoreError` if the store was exported for sharing, and so has counts but no token stream."""
    if get_property(connection, "shared", False):
        raise StoreError("this store was exported with counts and vectors only: use the store it came from")


def require_stream(connection: Connection) -> Settings:
    """Return the ingest settings, or raise `StoreError` if the store has no token stream."""
    reject_shared_copy(connection)
    settings = get_settings(connection)
    if settings is None:
        raise StoreError(f"this store has no corpus: add one with {format_method('ingest')}")
    return settings
