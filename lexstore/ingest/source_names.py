"""Source names: the paths, relative to the store's directory, by which a store identifies its input files."""

import os
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from lexstore.common.tokeniser import normalise_unicode
from lexstore.formats.corpus.document import is_anonymous_source
from lexstore.store.corpus import documents, sources


def get_source_name(path: Path, store_path: Path) -> str:
    """Return the absolute `path` as a POSIX path, relative to the directory of `store_path` if possible.

    The name is in NFC, however the file system normalises it, unless that form names another file.
    """
    is_same_drive = path.drive == store_path.drive
    relative_path = Path(os.path.relpath(path, store_path.parent)) if is_same_drive else path
    name = os.fsencode(relative_path.as_posix()).decode(errors="backslashreplace")
    composed_name = normalise_unicode("NFC", name)
    if composed_name != name:
        with suppress(OSError):
            if not path.samefile(store_path.parent / composed_name):
                return name
    return composed_name


def is_missing_file(name: str, store_directory: Path) -> bool:
    """Return whether the source `name` is a path, relative to `store_directory`, that no longer exists."""
    return not is_anonymous_source(name) and not os.path.lexists(store_directory / name)


def normalise_stored_names(connection: Connection, store_path: Path) -> None:
    """Rename each source of the store at `store_path` that is not in NFC to its `get_source_name`."""
    for source_id, name in sources.list_non_ascii_names(connection):
        if normalise_unicode("NFC", name) != name:
            composed_name = get_source_name(store_path.parent / name, store_path)
            if documents.find_source(connection, composed_name) is None:
                sources.rename_source(connection, source_id, name, composed_name)
