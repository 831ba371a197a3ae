"""The documents that a user passes in, and the records that a reader yields."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Document:
    """Text, or a list of tokens, with a name and metadata, for ingesting from Python."""

    content: str | Sequence[str]
    name: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Record:
    """A document as read from a source, which is a file's path relative to the store, <stdin> or <python>.

    Exactly one of `text` and `tokens` is set. `text` is a string, or for a whole file an iterator over
    blocks of it, split at any character, which is exhausted before the next record is requested.

    `key` identifies the record within its source: "" for a whole file, the id of a row that has one, or
    None for a row, line or paragraph identified by its content. Records of <stdin> and <python> that have no
    id are appended.
    """

    source: str
    name: str
    key: str | None = None
    text: str | Iterable[str] | None = None
    tokens: Sequence[str] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    is_markup: bool = False  # `text` is wikitext, to be stripped where it is tokenised


STDIN_SOURCE = "<stdin>"
PYTHON_SOURCE = "<python>"
APPENDED_SOURCES = (STDIN_SOURCE, PYTHON_SOURCE)
# The sources of rows with ids. The source's id and ">" follow the prefix.
TABLE_SOURCE_PREFIXES = ("<stdin table ", "<python table ")


def is_anonymous_source(name: str) -> bool:
    """Return whether the source `name` is stdin or a Python object rather than a path."""
    return name in APPENDED_SOURCES or (name.startswith(TABLE_SOURCE_PREFIXES) and name.endswith(">"))
