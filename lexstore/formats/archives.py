"""Opening zip archives in bounded memory."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from lexstore.common.errors import InputError

# zipfile decompresses the other methods with no bound on memory.
_SUPPORTED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_IGNORED_PREFIXES = ("readme", "read_me", "licen", "copying", "notice", "citation", "changelog", ".")


def is_zip(stream: IO[bytes]) -> bool:
    """Return whether the buffered `stream` starts with a zip signature, without consuming it."""
    return stream.peek(4)[:4] in (b"PK\x03\x04", b"PK\x05\x06")  # type: ignore[attr-defined]


@contextmanager
def open_zip(stream: IO[bytes], label: str, hint: str) -> Iterator[zipfile.ZipFile]:
    """Open the archive `stream`, named `label`, and convert corruption in the block to `InputError`.

    `hint` says what to do after unpacking an archive that is unsupported.
    """
    if not stream.seekable():
        raise InputError(f"{label} is a zip archive, which cannot be read as a stream: give the .zip file")
    try:
        try:
            archive = zipfile.ZipFile(stream)
        except (OSError, ValueError) as error:
            raise zipfile.BadZipFile(error) from error
        with archive:
            entries = archive.infolist()
            if any(entry.flag_bits & 1 or entry.compress_type not in _SUPPORTED_METHODS for entry in entries):
                raise NotImplementedError("it is encrypted, or its compression method is unsupported")
            if any(not 0 <= entry.header_offset < archive.start_dir for entry in entries):
                raise zipfile.BadZipFile("a member's offset is outside the archive")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError) as error:
        raise InputError(f"{label} is truncated or corrupt ({error}): get a complete copy") from error
    except NotImplementedError as error:
        raise InputError(f"{label}: {error}: unpack it, and {hint}") from error


def list_data_members(archive: zipfile.ZipFile) -> list[str]:
    """Return the file names in `archive`, except hidden files and documentation such as a README."""
    names = [name for name in archive.namelist() if not name.endswith("/")]
    return [name for name in names if not PurePosixPath(name).name.lower().startswith(_IGNORED_PREFIXES)]
