"""The registry of vector formats, and opening a file in the format that its first bytes indicate.

To add a format, define a `VectorFormat` in a module of this package and list it in `VECTOR_FORMATS`.
"""

import codecs
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZipFile

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_list
from lexstore.common.progress import track_progress
from lexstore.common.system.memory import MemoryBudget
from lexstore.formats import archives, file_kinds, files
from lexstore.formats.vectors import binary, facebook, faiss_index, npz, projector, table, text
from lexstore.formats.vectors.cursor import ByteCursor
from lexstore.formats.vectors.source import BLOCK_BYTES, KeyDecoder, VectorSource
from lexstore.formats.vectors.spec import Layout, VectorFile, VectorFormat

VECTOR_FORMATS = {
    vector_format.name: vector_format
    for vector_format in (
        text.WORD2VEC,
        binary.WORD2VEC_BINARY,
        text.GLOVE,
        npz.NUMPY,
        faiss_index.FAISS,
        projector.PROJECTOR,
        facebook.FASTTEXT,
        table.TABLE,
    )
}
DEFAULT_FORMAT = text.WORD2VEC

_BUFFER_BYTES = 28 * BLOCK_BYTES  # the blocks and the SQLite cache that coexist with a decompression window


def get_writable_formats() -> dict[str, VectorFormat]:
    """Return the formats that have a writer, by name."""
    return {name: entry for name, entry in VECTOR_FORMATS.items() if entry.write_vectors}


@contextmanager
def open_vectors(
    path: files.FileName,
    temp_directory: Path | None = None,
    limit: int | None = None,
    member: str | None = None,
    encoding: str | None = None,
    budget: MemoryBudget | None = None,
) -> Iterator[VectorSource]:
    """Open the vector file `path`, or its `member` if it is a zip archive. Keys are decoded from `encoding`.

    `limit` is the number of rows that the caller will consume. Spill files go in `temp_directory`.
    """
    label = files.get_display_name(path)
    codec = files.resolve_codec(encoding).removesuffix("-sig")
    if "a 1\n".encode(codec) != b"a 1\n":
        raise InputError(f"a vector file cannot be read as {encoding}: save it as UTF-8")
    with ExitStack() as stack:
        stream: IO[bytes] = stack.enter_context(files.open_bytes(path))
        window_bytes = files.measure_decompression_bytes(path)
        if budget and window_bytes:
            budget.require_bytes(window_bytes + _BUFFER_BYTES, f"the Zstandard window of {label}")
        size = os.path.getsize(path) if path != "-" and stream.seekable() else None
        if archives.is_zip(stream):
            archive = stack.enter_context(archives.open_zip(stream, label, "import the vector file"))
            for entry in VECTOR_FORMATS.values():
                if entry.read_archive and (source := entry.read_archive(archive, label, stack)):
                    yield source
                    return
            if member is None or member not in archive.namelist():
                member = _select_member(archive, archives.list_data_members(archive), label, member)
            stream, size = stack.enter_context(archive.open(member)), archive.getinfo(member).file_size
            label = f"{member} in {label}"
        elif member is not None:
            raise InputError(f"{label} is not a zip archive: leave out {format_argument('member')}")
        cursor = ByteCursor(stream, label, stack.enter_context(track_progress("Reading vectors", size, "B")))
        key_decoder = KeyDecoder(label, codec)
        vector_format, layout = _detect_format(cursor.peek(BLOCK_BYTES), label)
        cursor.skip_bytes(layout.start_offset)
        available_bytes = budget.get_available_bytes() - window_bytes if budget else math.inf
        assert vector_format.read_vectors, f"the format {vector_format.name} has a detector but no reader"
        yield vector_format.read_vectors(
            VectorFile(
                cursor, key_decoder, layout, stream, size, limit, available_bytes, temp_directory, stack
            )
        )
        key_decoder.report_escaped_keys()


def _detect_format(head: bytes, label: str) -> tuple[VectorFormat, Layout]:
    """Return the format and the layout of the file `label`, which starts with `head`."""
    for entry in VECTOR_FORMATS.values():
        if entry.has_signature and entry.has_signature(head):
            return entry, Layout()
    text.reject_sparse_file(head, label)
    if not text.parse_header(head):
        if kind := file_kinds.find_kind_by_signature(head, expects_vectors=True):
            raise InputError(f"{label} is {kind.description}")
        if not head.removeprefix(codecs.BOM_UTF8).strip():
            raise InputError(f"{label} is empty: give a file of word vectors")
    for entry in sorted(VECTOR_FORMATS.values(), key=lambda entry: entry.is_fallback):
        if entry.detect_layout and (layout := entry.detect_layout(head, label)):
            return entry, layout
    raise text.create_unknown_format_error(head, label)


def _select_member(archive: ZipFile, candidates: list[str], label: str, missing_member: str | None) -> str:
    """Return the only vector file among `candidates` in `archive`, or raise `InputError` with the choices.

    `missing_member` is a name that the user gave and that `archive` lacks, which is always an error.
    """
    layouts, errors = {}, []
    for name in candidates:
        with archive.open(name) as file:
            try:
                _, layouts[name] = _detect_format(file.read(BLOCK_BYTES), name)
            except InputError as error:
                errors.append(error)
    # One dimension without a header is a list of words and counts, unless the archive has no other file.
    names = [
        name for name, layout in layouts.items() if layout.dimension != 1 or layout.declared_rows is not None
    ]
    if not names and not errors:
        names = list(layouts)
    if missing_member is None and len(names) == 1:
        return names[0]
    if not names:
        members = format_list(archive.namelist(), max_items=20) or "none"
        cause = f"\n{errors[0]}" if len(errors) == 1 else ""
        raise InputError(f"{label} holds no vector file. Its files: {members}{cause}")
    cause = "holds several vector files" if missing_member is None else f"holds no {missing_member!r}"
    raise InputError(
        f"{label} {cause}: choose one of {format_list(names, max_items=20)} with {format_argument('member')}"
    )
