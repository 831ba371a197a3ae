"""The registry of corpus formats, and the detection of a file's format.

To add a format, define a `CorpusFormat` in a module of this package and list it in `CORPUS_FORMATS`.
"""

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.formats import file_kinds, files
from lexstore.formats.corpus import delimited, json_lines, parquet, plain_text, wikipedia
from lexstore.formats.corpus.spec import CorpusFormat

CORPUS_FORMATS = {
    corpus_format.name: corpus_format
    for corpus_format in (
        plain_text.TEXT,
        delimited.CSV,
        delimited.TSV,
        json_lines.JSON_LINES,
        parquet.PARQUET,
        wikipedia.WIKIPEDIA,
    )
}
DEFAULT_FORMAT = plain_text.TEXT


class UnsupportedFileError(InputError):
    """A file holds no corpus in any registered format. In a directory, such a file is skipped."""


def find_format_by_extension(path: str) -> CorpusFormat | None:
    """Return the format that declares the extension of `path`, or None."""
    extension = files.get_extension(path)
    return next((entry for entry in CORPUS_FORMATS.values() if extension in entry.extensions), None)


def detect_format(path: str, explicit_format: CorpusFormat | None, encoding: str | None) -> CorpusFormat:
    """Return the format in which to read the file `path`: `explicit_format` if the user gave one.

    Raises `UnsupportedFileError` if its extension, or its first bytes in `encoding`, rule out a corpus.
    """
    if extension_format := find_format_by_extension(path):
        return explicit_format or extension_format
    if kind := file_kinds.find_kind_by_extension(files.get_extension(path)):
        raise UnsupportedFileError(f"{path} is {kind.description}")
    if explicit_format and explicit_format.is_binary:
        return explicit_format
    with files.open_bytes(path) as file:
        head = file.read(file_kinds.HEAD_BYTES)
    matches = (
        entry for entry in CORPUS_FORMATS.values() if entry.has_signature and entry.has_signature(head)
    )
    corpus_format = explicit_format or next(matches, DEFAULT_FORMAT)
    if not corpus_format.is_binary:
        _require_text(path, head, encoding)
    return corpus_format


def _require_text(path: str, head: bytes, encoding: str | None) -> None:
    """Raise `UnsupportedFileError` unless the file `path`, which starts with `head`, may be text."""
    if kind := file_kinds.find_kind_by_signature(head):
        raise UnsupportedFileError(f"{path} is {kind.description}")
    if file_kinds.is_binary(head) and not _may_be_utf16(head, encoding):
        raise UnsupportedFileError(
            f"{path} is not text: give text, a table or a Wikipedia dump; if it is UTF-16, give "
            f"{format_argument('encoding', 'utf-16')}"
        )


def _may_be_utf16(head: bytes, encoding: str | None) -> bool:
    """Return whether `head` may be UTF-16 or UTF-32: such a file is read or raises, and is never skipped."""
    codec = files.resolve_codec(encoding)
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return True
    return codec.startswith(("utf-16", "utf-32")) and "\0" not in head.decode(codec, "replace")
