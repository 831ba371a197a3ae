"""Records as encoded and hashed candidates for storing, and the spool file that holds deferred ones."""

import hashlib
import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from lexstore.common.tokeniser import TOKEN_SEPARATOR
from lexstore.formats.corpus.document import Record

CONTENT_KEY_PREFIX = "\x1f"  # starts the key of a document that is identified by its content
RETAINED_KEY_PREFIX = "\x1e"  # precedes the former key of an overwritten document that append retained
_BLOCK_SIZE = 1 << 20
_HASH_BYTES = 16
_encode_json = json.JSONEncoder(ensure_ascii=False).encode
_BLANK_BYTES = f" \t\n\r\f{TOKEN_SEPARATOR}".encode()


class Policy(NamedTuple):
    """The options of `ingest` on stored documents. `missing_document_action` is "sync", "append" or None."""

    missing_document_action: str | None
    renamed: bool
    skip_duplicates: bool
    keep_duplicates: bool


@dataclass(slots=True)
class Input:
    """One file, or one iterable or pipe, of an ingest, with its counts so far."""

    index: int
    name: str
    source_id: int
    is_stored: bool  # the store has documents of this source to look up by key
    is_anonymous: bool  # it has no path: stdin or a Python object
    has_keys: bool  # False for anonymous documents without ids, which are only appended
    is_deferred: bool  # every document that its key does not find is deferred
    added_count: int = 0
    deferred_count: int = 0
    unchanged_bytes: int = 0
    origin_ids: list[int] = field(default_factory=list)  # sources that deferred documents may match by key
    text_origin_ids: list[int] = field(default_factory=list)  # sources that they may match by text


@dataclass(slots=True)
class _FileRange:
    """A repeatable iterable over `size` bytes of `file` from `offset`."""

    file: IO[bytes]
    offset: int
    size: int

    def __iter__(self) -> Iterator[bytes]:
        for start in range(0, self.size, _BLOCK_SIZE):
            self.file.seek(self.offset + start)
            yield self.file.read(min(_BLOCK_SIZE, self.size - start))


class Candidate:
    """A document to compare with the store, whose `text` is one short block or an iterable of blocks.

    `hash`, `size` and `is_blank` are final at once for one block, and else when `blocks` is exhausted.
    """

    def __init__(
        self, input: Input, name: str, form: str, metadata: str, text: bytes | Iterable[bytes]
    ) -> None:
        self.input, self.name, self.form, self.metadata = input, name, form, metadata
        self.key: str | None = None
        self.blocks: Iterable[bytes]
        if isinstance(text, bytes):
            self.blocks, self.size, self.is_blank = (text,), len(text), not text.strip(_BLANK_BYTES)
            self._full_hash = hashlib.sha256(form.encode() + text).digest()
            self.hash = self._full_hash[:_HASH_BYTES]
        else:
            self.blocks, self.size, self.is_blank, self.hash = self._hash_blocks(text), 0, True, b""

    @classmethod
    def from_record(cls, record: Record, input: Input) -> "Candidate":
        """Return `record` with its text encoded as UTF-8 and its metadata as JSON."""
        form = "tokens" if record.tokens is not None else "markup" if record.is_markup else "text"
        metadata = _encode_json(record.metadata) if record.metadata else "{}"
        return cls(input, record.name, form, metadata, _encode_text(record))

    def compute_content_key(self) -> str:
        """Return a digest of the text and the metadata, which identifies a row that has no id."""
        return hashlib.sha256(self._full_hash + self.metadata.encode()).hexdigest()[:20]

    def precompute_hash(self, buffer_file: IO[bytes]) -> None:
        """Compute the hash now, copying streamed `blocks` to `buffer_file` to make them repeatable."""
        if not self.hash:
            buffer_file.seek(0)
            for block in self.blocks:
                buffer_file.write(block)
            self.blocks = _FileRange(buffer_file, 0, self.size)

    def _hash_blocks(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        digest = hashlib.sha256(self.form.encode())
        for block in blocks:
            if block:
                digest.update(block)
                self.size += len(block)
                self.is_blank = self.is_blank and not block.strip(_BLANK_BYTES)
                yield block
        self._full_hash = digest.digest()
        self.hash = self._full_hash[:_HASH_BYTES]


class CandidateSpool:
    """Deferred candidates in the temporary `file`. `inputs` is the ingest's list of inputs."""

    def __init__(self, file: IO[bytes], inputs: list[Input]) -> None:
        self._file, self._inputs = file, inputs
        self._end_offset = 0

    def write_candidate(self, candidate: Candidate) -> int:
        """Append `candidate`, whose blocks have been read ahead, and return its offset."""
        offset = self._end_offset
        header = [candidate.input.index, candidate.name, candidate.form, candidate.metadata, candidate.key]
        self._end_offset += self._file.write(json.dumps([*header, candidate.size]).encode() + b"\n")
        self._end_offset += sum(map(self._file.write, candidate.blocks))
        return offset

    def read_candidate(self, offset: int) -> tuple[Candidate, int]:
        """Return the candidate at `offset`, with repeatable blocks, and the offset of the next one."""
        self._file.seek(offset)
        header = self._file.readline()
        input_index, name, form, metadata, key, size = json.loads(header)
        blocks = _FileRange(self._file, offset + len(header), size)
        candidate = Candidate(self._inputs[input_index], name, form, metadata, blocks)
        deque(candidate.blocks, maxlen=0)  # computes the hash
        candidate.key, candidate.blocks = key, blocks
        return candidate, blocks.offset + size

    def __iter__(self) -> Iterator[Candidate]:
        offset = 0
        while offset < self._end_offset:
            candidate, offset = self.read_candidate(offset)
            yield candidate


def _encode_text(record: Record) -> bytes | Iterator[bytes]:
    texts = record.text
    if record.tokens is not None:
        texts = TOKEN_SEPARATOR.join(record.tokens).replace("\0", " ")
        if "\n" in texts or texts.count(TOKEN_SEPARATOR) >= len(record.tokens):
            spaced = {ord("\n"): " ", ord(TOKEN_SEPARATOR): " ", 0: " "}
            texts = TOKEN_SEPARATOR.join(t if t == "\n" else t.translate(spaced) for t in record.tokens)
    elif isinstance(texts, str) and "\r" in texts:
        texts = texts.replace("\r\n", "\n").replace("\r", "\n")
    # errors="replace": a lone surrogate, as in a truncated post, is no word
    if isinstance(texts, str):
        full_text = texts
        if len(full_text) <= _BLOCK_SIZE:
            return full_text.encode(errors="replace")
        texts = (full_text[start : start + _BLOCK_SIZE] for start in range(0, len(full_text), _BLOCK_SIZE))
    return (text.encode(errors="replace") for text in texts or ())
