"""The interface of a corpus format: what it declares, and what its reader receives."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from lexstore.common.errors import InputError
from lexstore.common.system.memory import MemoryBudget
from lexstore.formats import files
from lexstore.formats.corpus import partitions
from lexstore.formats.corpus.document import STDIN_SOURCE, Record
from lexstore.formats.corpus.rows import ColumnSelection, RecordBuilder


@dataclass
class ReadContext:
    """The settings and the state that all the files of one ingest share."""

    encoding: str | None
    columns: ColumnSelection
    is_format_explicit: bool
    budget: MemoryBudget | None
    temp_directory: Path
    bytes_read: int = 0  # before decompression
    logged_warnings: set[str] = field(default_factory=set)  # keys of the warnings that are logged only once


@dataclass(frozen=True)
class CorpusFile:
    """One input of a reader: a `path`, or a text `stream` that the user opened.

    `source` is its name in the store, `label` its name in messages, and `size` its bytes on disk, if known.
    """

    format: "CorpusFormat"
    source: str
    label: str
    context: ReadContext
    path: str | None = None
    stream: TextIO | None = None
    size: int | None = None

    def require_path(self) -> str:
        """Return `path`, or raise `InputError` if the input is an open text stream."""
        if self.path is None:
            raise InputError(
                f"{self.label} cannot be read as {self.format.name} from an open file: give its path"
            )
        return self.path

    def open_bytes(self) -> AbstractContextManager[BinaryIO]:
        """Open the decompressed content as a non-seekable stream that reports progress."""
        return files.open_bytes(self.require_path(), self._count_bytes)

    def read_text_blocks(self) -> Iterator[str]:
        """Yield the decoded content in blocks of about 1 MB, with "\\n" for every line end."""
        if self.stream is None:
            with files.open_text(self.require_path(), self.context.encoding, self._count_bytes) as stream:
                yield from files.read_text_blocks(stream)
            return
        newline_decoder = io.IncrementalNewlineDecoder(None, translate=True)
        try:
            yield from map(newline_decoder.decode, files.read_text_blocks(self.stream))
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot read {self.label} ({error}): open it for reading, in its own encoding"
            ) from error

    def read_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the line number and the text of each line."""
        return files.split_lines(self.read_text_blocks(), self.label)

    def build_records(self, numbered_rows: Iterable[tuple[int, Any]], unit: str = "row") -> Iterator[Record]:
        """Yield a record for each of `numbered_rows` that has text. Messages call a row a `unit`."""
        if self.source != STDIN_SOURCE:
            numbered_rows = partitions.add_columns(numbered_rows, self.label)
        builder = RecordBuilder(self.source, self.label, self.context.columns, unit)
        return builder.build_records(numbered_rows)

    def _count_bytes(self, block: bytes) -> None:
        self.context.bytes_read += len(block)


@dataclass(frozen=True)
class CorpusFormat:
    """A corpus format. `name` is its value of the `format` option.

    A file is in this format if it has one of `extensions` or, with an extension that no format declares, if
    `has_signature` accepts its first bytes. `is_binary` exempts it from the checks that a file holds text.
    `has_columns` marks a table, to which `text_column` and `id_column` apply.

    `--help` imports every format, so `read_records` imports any slow library itself.
    """

    name: str
    read_records: Callable[[CorpusFile], Iterator[Record]]
    extensions: tuple[str, ...] = ()
    has_signature: Callable[[bytes], bool] | None = None
    is_binary: bool = False
    has_columns: bool = False
