"""File access. A read failure becomes an `InputError` with the file, the location and the fix."""

import codecs
import importlib
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import Any, BinaryIO, TextIO, cast

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.limits import MAX_LIST_BYTES, MAX_LIST_LINES, MAX_RECORD_BYTES
from lexstore.formats.file_kinds import COMPRESSION_MODULES, HEAD_BYTES, find_kind_by_signature, is_binary
from lexstore.formats.zstd_frames import MAX_WINDOW_LOG, measure_window_bytes

FileName = str | os.PathLike[str]
ReadCallback = Callable[[bytes], object]


def get_display_name(path: FileName) -> str:
    """Return the name of `path` for a message."""
    return "<stdin>" if path == "-" else os.fspath(path)


def get_extension(path: FileName) -> str:
    """Return the lower-case extension of `path`, ignoring compression: ".csv" for "A.CSV.gz"."""
    name = PurePath(os.fspath(path).lower())
    return PurePath(name.stem).suffix if name.suffix in COMPRESSION_MODULES else name.suffix


def resolve_codec(encoding: str | None) -> str:
    """Return the codec name for `encoding`. UTF-8, the default, may start with a byte order mark."""
    try:
        "".encode(encoding or "utf-8")  # unlike codecs.lookup, this rejects codecs such as base64
        name = codecs.lookup(encoding or "utf-8").name
    except (LookupError, TypeError, ValueError):
        raise InputError(f"unknown encoding {encoding!r}: use one such as utf-8, cp1252 or utf-16") from None
    return "utf-8-sig" if name == "utf-8" else name


class _MonitoredStream(io.RawIOBase):
    """A wrapper that passes each block of `stream` to `on_read`, and converts failures to `InputError`."""

    def __init__(self, stream: Any, path: FileName, on_read: ReadCallback | None = None) -> None:
        self._stream, self._path, self._on_read, self._offset = stream, path, on_read, 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        try:
            block = self._stream.read(size)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # each decompressor has exceptions of its own
            raise InputError(
                f"{get_display_name(self._path)} is truncated, corrupt or misnamed, after byte "
                f"{self._offset:,} ({error}): get a complete copy, or correct its extension"
            ) from error
        self._offset += len(block)
        if self._on_read:
            self._on_read(block)
        return block

    def readinto(self, buffer: Any) -> int:
        block = self.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)


@contextmanager
def open_bytes(path: FileName, on_read: ReadCallback | None = None) -> Iterator[BinaryIO]:
    """Open the local file `path`, or stdin for "-", decompressed according to its extension.

    `on_read` receives each block before decompression. Without it, a plain file is seekable.
    """
    with ExitStack() as stack:
        try:
            stream: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        except (OSError, ValueError) as error:
            raise create_unreadable_error(path, error) from error
        if on_read:
            stream = io.BufferedReader(_MonitoredStream(stream, path, on_read), 1 << 16)
        if module_name := COMPRESSION_MODULES.get(PurePath(path).suffix.lower()):
            module = importlib.import_module(module_name)
            arguments = {}
            if module_name == COMPRESSION_MODULES[".zst"]:
                arguments["options"] = {module.DecompressionParameter.window_log_max: MAX_WINDOW_LOG}
            decompressed = stack.enter_context(module.open(stream, **arguments))
            stream = io.BufferedReader(_MonitoredStream(decompressed, path), 1 << 16)
        yield stream


def open_output_file(path: Path) -> BinaryIO:
    """Open `path` for writing, compressed according to its extension."""
    module_name = COMPRESSION_MODULES.get(path.suffix.lower())
    return importlib.import_module(module_name).open(path, "wb") if module_name else path.open("wb")


def measure_decompression_bytes(path: FileName) -> int:
    """Return the memory that the Zstandard window takes while `path` is read, or 0 for any other file."""
    if PurePath(path).suffix.lower() != ".zst":
        return 0
    if not os.path.isfile(path):  # the headers in a named pipe cannot be read in advance
        return 1 << MAX_WINDOW_LOG
    try:
        with open(path, "rb", buffering=0) as file:
            return measure_window_bytes(file)
    except OSError as error:
        raise create_unreadable_error(path, error) from error


def create_unreadable_error(path: FileName, error: Exception) -> InputError:
    """Return the `InputError` for `path`, which could not be opened because of `error`."""
    hint = (
        "download it first"
        if re.match(r"\w+://", get_display_name(path))
        else "check the path and its permissions"
    )
    return InputError(
        f"cannot read {get_display_name(path)[:200]}: {getattr(error, 'strerror', error)}: {hint}"
    )


@contextmanager
def open_text(
    path: FileName,
    encoding: str | None = None,
    on_read: ReadCallback | None = None,
    hint: str | None = None,
) -> Iterator[TextIO]:
    """Open `path` as `open_bytes` does, decoded from `encoding`, with "\\n" for every line end.

    `hint` replaces the default advice in the error for a file that is not in that encoding.
    """
    codec = resolve_codec(encoding)
    hint = hint or (
        "save it as UTF-8 text, or ingest it apart from UTF-8 files with its encoding, as in "
        f"{format_argument('encoding', 'cp1252')} or {format_argument('encoding', 'utf-16')}"
    )
    line_number = 0

    def inspect_block(block: bytes) -> None:
        nonlocal line_number
        if not line_number and (kind := find_kind_by_signature(block)):
            raise InputError(f"{get_display_name(path)} is {kind.description}")
        if not line_number and not codec.startswith(("utf-16", "utf-32")) and is_binary(block[:HEAD_BYTES]):
            raise InputError(f"{get_display_name(path)} is UTF-16 or not text at all: {hint}")
        line_number = max(line_number, 1) + block.count(b"\n")

    with open_bytes(path, on_read) as stream:
        try:
            yield io.TextIOWrapper(cast(BinaryIO, _MonitoredStream(stream, path, inspect_block)), codec)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line_number -= error.object.count(b"\n", error.start)
            raise InputError(
                f"{get_display_name(path)}, line {line_number:,}, is not {encoding or 'UTF-8'}: {hint}"
            ) from error


def create_record_size_error(path: FileName, line_number: int) -> InputError:
    """Return the error for a record at `line_number` of `path` that exceeds `MAX_RECORD_BYTES`."""
    return InputError(
        f"{get_display_name(path)}, line {line_number:,}: a line, row or paragraph is longer than the "
        f"limit of {MAX_RECORD_BYTES >> 20} MB: check the file's format, or split it"
    )


def read_text_blocks(file: TextIO) -> Iterator[str]:
    """Yield the text of `file` in blocks of about 1 MB, split at any character."""
    return iter(lambda: file.read(1 << 20), "")


def split_lines(blocks: Iterable[str], path: FileName) -> Iterator[tuple[int, str]]:
    """Yield the number, from 1, and the text without its line end of each line in `blocks`.

    No reference to a line that spans blocks remains once it is yielded, so the caller can free it.
    """
    line_number, pending_size = 1, 0
    pending_parts: list[str] = []
    for block in blocks:
        first_part, *lines = block.split("\n")
        pending_parts.append(first_part)
        pending_size += len(first_part)
        if pending_size > MAX_RECORD_BYTES:
            raise create_record_size_error(path, line_number)
        if not lines:
            continue
        yield line_number, _drain_parts(pending_parts)
        pending_parts.append(lines.pop())
        pending_size = len(pending_parts[0])
        if "\ufeff" in block:  # concatenated files keep their byte order marks
            lines = [line.removeprefix("\ufeff") for line in lines]
        yield from enumerate(lines, line_number + 1)
        line_number += len(lines) + 1
    if pending_size:
        yield line_number, _drain_parts(pending_parts)


def _drain_parts(parts: list[str]) -> str:
    """Return `parts` joined, without a leading byte order mark, and empty the list."""
    line = "".join(parts)
    parts.clear()
    return line.removeprefix("\ufeff")


def read_lines(path: FileName) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines of `path`, a UTF-8 file such as a word list, within the limits on lists."""
    blocks = []
    size = line_count = 0
    with open_text(path, hint="save it as UTF-8 text (in Excel, as CSV UTF-8)") as file:
        for block in read_text_blocks(file):
            blocks.append(block)
            size, line_count = size + len(block), line_count + block.count("\n")
            if size > MAX_LIST_BYTES or line_count > MAX_LIST_LINES:
                raise InputError(
                    f"{get_display_name(path)} is past the limit of {MAX_LIST_BYTES >> 20} MB or "
                    f"{MAX_LIST_LINES:,} lines: check that it is the file you meant, or split it"
                )
    yield from split_lines(blocks, path)
