"""The interface of a vector format: what it declares, and what its reader and writer receive."""

import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZipFile

from lexstore.formats.vectors.cursor import ByteCursor
from lexstore.formats.vectors.source import KeyDecoder, VectorBlock, VectorSource


class Layout(NamedTuple):
    """What the first bytes of a file reveal. `declared_rows` is the row count in its header, if any."""

    dimension: int = 0
    declared_rows: int | None = None
    start_offset: int = 0
    first_line_number: int = 1


class VectorFile(NamedTuple):
    """The input of a reader. `cursor` is at `layout.start_offset`; a reader that seeks uses `stream` instead.

    `size` is the length of `stream` if it is seekable, `limit` the number of rows that the caller will
    consume, and `available_bytes` the unused memory budget. `exit_stack` is closed after the last block.
    """

    cursor: ByteCursor
    key_decoder: KeyDecoder
    layout: Layout
    stream: IO[bytes]
    size: int | None
    limit: int | None
    available_bytes: float
    temp_directory: Path | None
    exit_stack: ExitStack


class VectorExport(NamedTuple):
    """The input of a writer: `row_count` vectors of `dimension` values, in non-empty `blocks`."""

    blocks: Iterable[VectorBlock]
    row_count: int
    dimension: int


@dataclass(frozen=True, kw_only=True)
class VectorFormat:
    """A vector format. `name` is its value of the `format` option. It may have a reader, a writer, or both.

    Import recognises a file by its content, never by its name:

    - `has_signature` tests the first bytes for a magic number. It takes precedence over `file_kinds`.
    - `detect_layout` receives the first bytes and the file's label, and returns None for another format.
      If `is_fallback`, it is tried after the others.
    - `read_vectors` reads a file that either of those accepted.
    - `read_archive` reads a format that is itself a zip archive, and returns None for any other archive.

    Export selects the format by `name`, or by one of `extensions`:

    - `write_vectors` receives the output path and, if there is a `word_list_suffix`, that of the word list.
    - `is_compressible` allows an extension such as `.gz`; the writer then uses `files.open_output_file`.
    - `invalid_key_pattern` finds the keys that the format cannot hold.
    - `needs_verification` has the file read back, because a format without quoting can be ambiguous.

    `--help` imports every format, so these functions import any slow library themselves.
    """

    name: str
    has_signature: Callable[[bytes], bool] | None = None
    detect_layout: Callable[[bytes, str], Layout | None] | None = None
    is_fallback: bool = False
    read_vectors: Callable[[VectorFile], VectorSource] | None = None
    read_archive: Callable[[ZipFile, str, ExitStack], VectorSource | None] | None = None
    write_vectors: Callable[[VectorExport, list[Path]], None] | None = None
    extensions: tuple[str, ...] = ()
    word_list_suffix: str | None = None
    is_compressible: bool = False
    invalid_key_pattern: re.Pattern[str] | None = None
    needs_verification: bool = False
