"""The table of file kinds: how to recognise a file that no reader accepts as it is, and the fix.

A format in `corpus.registry` or `vectors.registry` declares its own extensions and signature, which take
precedence over this table.
"""

import re
from typing import NamedTuple

HEAD_BYTES = 8192  # how much of a file is inspected


class FileKind(NamedTuple):
    """A kind of file, recognised by one of `extensions` or by `signature`, a pattern for its first bytes.

    `description` completes "the file is ...", and ends with the fix. `compression_module` names the module
    whose `open` decompresses it. A kind that `may_be_corpus` is rejected only as a file of vectors.
    """

    description: str
    extensions: tuple[str, ...] = ()
    signature: bytes | None = None
    compression_module: str | None = None
    may_be_corpus: bool = False


def _create_compressed_kind(
    name: str, extensions: tuple[str, ...], signature: bytes, module: str
) -> FileKind:
    description = f"compressed with {name}: unpack it, or end its name with {extensions[0]}"
    return FileKind(description, extensions, signature, module)


# The first matching row applies.
FILE_KINDS = (
    FileKind(
        "a pickle, which can run code and is never opened: if you trust it, load it with gensim and pass the "
        "object to Store.import_vectors",
        signature=rb"\x80[\x02-\x05]",
        may_be_corpus=True,
    ),
    FileKind(
        "UTF-16 text: save it as UTF-8", signature=rb"\xff\xfe|\xfe\xff|(?:[^\0]\0){8}", may_be_corpus=True
    ),
    FileKind(
        "a NumPy array without words: pass it to Store.import_vectors with words=[...]",
        signature=rb"\x93NUMPY",
        may_be_corpus=True,
    ),
    FileKind(
        "an HTML or XML page, as a failed download leaves: download the file again",
        signature=rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:!doctype\s+html|\?xml\s+version|html\s+[a-z]|html>\s*<))",
        may_be_corpus=True,
    ),
    _create_compressed_kind("gzip", (".gz",), rb"\x1f\x8b", "gzip"),
    _create_compressed_kind("bzip2", (".bz2",), rb"BZh\d1AY", "bz2"),
    _create_compressed_kind("xz", (".xz", ".lzma"), rb"\xfd7zXZ", "lzma"),
    _create_compressed_kind("Zstandard", (".zst",), rb"\x28\xb5\x2f\xfd", "backports.zstd"),
    FileKind("a spreadsheet: save it as CSV in UTF-8", (".xlsx", ".xls", ".ods")),
    FileKind("not plain text: save it as such", (".pdf", ".doc", ".docx", ".odt", ".rtf", ".epub")),
    FileKind(
        "a spreadsheet or an office document: save it as CSV or plain text, in UTF-8",
        signature=rb"PK\x03\x04.{26}(?:\[Content_Types]|_rels/|docProps/|xl/|word/|mimetype)"
        rb"|\xd0\xcf\x11\xe0\xa1",
    ),
    FileKind("a PDF or rich text: save it as plain text", signature=rb"%PDF-|\{\\rtf1"),
    FileKind(
        "an archive: unpack it first",
        (".zip", ".tar", ".tgz", ".7z", ".rar"),
        rb".{257}ustar(?:\x0000|  \0)|7z\xbc\xaf|Rar!\x1a|PK\x03\x04",
    ),
    FileKind("a picture: give text", (".jpg", ".jpeg", ".png", ".gif")),
    FileKind(
        "a Parquet file: for a corpus, end its name with .parquet; else write it as text",
        signature=rb"PAR1\x15",
    ),
    FileKind("a database: give the store first, then the files to read", signature=rb"SQLite format 3\0"),
    FileKind(
        "a Git LFS pointer: fetch the file itself with 'git lfs pull'", signature=rb"version https://git-lfs"
    ),
)
COMPRESSION_MODULES = {
    extension: kind.compression_module
    for kind in FILE_KINDS
    if kind.compression_module
    for extension in kind.extensions
}
# Files with these extensions are read as plain text, with a warning.
MARKUP_EXTENSIONS = (".xml", ".html", ".htm", ".xhtml", ".sgml", ".tei", ".srt", ".vtt")

_CONTROL_BYTES = bytes([*range(1, 8), *range(14, 26)])  # 7% of compressed data, and very rare in text


def find_kind_by_extension(extension: str) -> FileKind | None:
    """Return the unreadable kind that has `extension`, or None. A compressed file is readable."""
    matches = (kind for kind in FILE_KINDS if extension in kind.extensions and not kind.compression_module)
    return next(matches, None)


def find_kind_by_signature(head: bytes, expects_vectors: bool = False) -> FileKind | None:
    """Return the kind of the file that starts with `head`, or None if the table has no such signature.

    The kinds that may be a corpus are considered only if `expects_vectors`.
    """
    for kind in FILE_KINDS:
        is_applicable = expects_vectors or not kind.may_be_corpus
        if is_applicable and kind.signature and re.match(kind.signature, head, re.DOTALL):
            return kind
    return None


def is_binary(head: bytes) -> bool:
    """Return whether the file that starts with `head` cannot be text in UTF-8 or a one-byte encoding."""
    control_count = len(head) - len(head.translate(None, _CONTROL_BYTES))
    return head.count(0) > len(head) // 100 or control_count > 1 + len(head) // 25
