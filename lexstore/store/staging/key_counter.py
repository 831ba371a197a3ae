"""Counting the occurrences of keys in bounded memory."""

import sqlite3
from pathlib import Path

_MAX_KEYS_IN_MEMORY = 1 << 16
_MAX_KEY_LENGTH_IN_MEMORY = 64


class KeyCounter:
    """A counter that keeps the first keys in a dict, and the others in a temporary database at `path`."""

    def __init__(self, path: Path) -> None:
        self._counts: dict[str | bytes, int] = {}
        self._connection = sqlite3.connect(path, isolation_level=None)
        self._connection.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -8192; BEGIN;"
            "CREATE TABLE counts (key PRIMARY KEY, count) WITHOUT ROWID"
        )
        self._execute = self._connection.cursor().execute

    def increment_count(self, key: str | bytes) -> int:
        """Increment the count of `key` and return the new count."""
        counts = self._counts
        if key in counts or (len(counts) < _MAX_KEYS_IN_MEMORY and len(key) <= _MAX_KEY_LENGTH_IN_MEMORY):
            counts[key] = counts.get(key, 0) + 1
            return counts[key]
        if self._execute("INSERT OR IGNORE INTO counts VALUES (?, 1)", (key,)).rowcount:
            return 1
        self._execute("UPDATE counts SET count = count + 1 WHERE key = ?", (key,))
        return self._execute("SELECT count FROM counts WHERE key = ?", (key,)).fetchall()[0][0]

    def close(self) -> None:
        """Commit and close the SQLite connection."""
        self._counts.clear()
        self._connection.commit()
        self._connection.close()
