"""The paths of a corpus: pipes, directory trees, and lists of strings that name files."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from lexstore.common.errors import InputError
from lexstore.formats import files
from lexstore.formats.corpus.partitions import is_marker
from lexstore.formats.corpus.registry import find_format_by_extension


def is_pipe(path: str) -> bool:
    """Return whether `path` can be read only once, or names a different file in each process."""
    is_special_file = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return is_special_file or path in ("-", "/dev/stdin") or path.startswith(("/dev/fd/", "/proc/self/fd/"))


def require_existing_path(path: str) -> None:
    """Raise `InputError` if `path` is inaccessible, with a specific message if it resembles a document."""
    try:
        os.stat(path)
    except (OSError, ValueError) as error:
        is_sentence = path.count(" ") > 3 and not files.get_extension(path)
        if "\n" in path or is_sentence:
            raise InputError(f"no file is named {path[:60]!r}: to ingest text, put it in a list") from error
        raise files.create_unreadable_error(path, error) from error


def walk_directory(
    directory: Path, is_excluded: Callable[[Path], bool], ancestors: frozenset[Path] = frozenset()
) -> Iterator[tuple[Path, bool]]:
    """Yield each path under `directory` in order of name, and whether it may be part of a corpus.

    Hidden files, backups and paths that satisfy `is_excluded` may not. `ancestors` has the resolved
    directories that are being walked, so that a symbolic link cannot cause a cycle.
    """
    ancestors |= {directory.resolve()}
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    except OSError as error:
        raise files.create_unreadable_error(directory, error) from error
    for entry in entries:
        if is_marker(entry.name):
            continue
        path = directory / entry.name
        is_hidden = entry.name.startswith((".", "~$")) or entry.name in ("__MACOSX", "desktop.ini")
        is_backup = entry.name.lower().endswith(("~", ".bak"))  # its text would be counted twice
        if is_hidden or is_backup or is_excluded(path):
            yield path, False
        elif not os.path.isdir(path):
            yield path, os.path.isfile(path)
        elif path.resolve() not in ancestors:
            yield from walk_directory(path, is_excluded, ancestors)


def are_paths(strings: list[str]) -> bool:
    """Return whether `strings` are file names, as from `glob.glob`, rather than documents."""
    if not strings or not all(len(text) < 4096 and re.search(r"\w[./\\]\w", text) for text in strings):
        return False
    if all(map(find_format_by_extension, strings)):
        return any(map(os.path.isfile, strings))
    if all(map(os.path.exists, strings)):
        raise InputError(
            f"strings such as {strings[0]!r} may be paths or documents: "
            "wrap each in pathlib.Path to read it, or in lexstore.Document to store it as text"
        )
    return False
