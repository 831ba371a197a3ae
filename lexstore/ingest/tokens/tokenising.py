"""Tokenisation of one batch of text. Batches are independent, so any thread or machine can run one."""

import hashlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import regex
from backports import zstd

from lexstore.common.settings import Settings
from lexstore.common.system.jit import compile_kernel
from lexstore.common.tokeniser import TOKEN_SEPARATOR, Tokeniser
from lexstore.common.version import __version__
from lexstore.ingest.tokens.chunking import WIDE_SPACES, classify_bytes, split_chunks
from lexstore.ingest.tokens.vocabulary import Vocabulary, split_spans

_NEWLINES_PER_BOUNDARY = {"line": 1, "paragraph": 2, "document": -1}
_COMPRESSION_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


@dataclass
class TextBatch:
    """The chunks of consecutive documents. `closes[i]` is true if `texts[i]` ends its document.

    `form` is "text", "tokens" (pretokenised, joined by TOKEN_SEPARATOR) or "markup" (whole wiki pages).
    """

    settings: Settings
    form: str
    texts: list[bytes] = field(default_factory=list)
    is_document_end: list[bool] = field(default_factory=list)

    def compute_fingerprint(self) -> str:
        """Return a hex digest of the batch's contents, its settings and the version of lexstore."""
        digest = hashlib.sha256(repr((__version__, self.settings, self.form)).encode())
        digest.update(np.array([list(map(len, self.texts)), self.is_document_end], np.int64).tobytes())
        digest.update(b"".join(self.texts))
        return digest.hexdigest()[:32]


class TokenisedBatch(NamedTuple):
    """The tokens and compressed texts of a batch. Token i > 0 is line i of `words`, and 0 is a boundary."""

    words: np.ndarray
    frequency: np.ndarray
    tokens: np.ndarray
    ends: np.ndarray  # the end offset of each chunk in `tokens`
    is_document_end: np.ndarray
    frames: np.ndarray  # the chunks' compressed texts, concatenated
    frame_ends: np.ndarray

    def save(self, path: Path) -> None:
        """Write the arrays to the spill file at `path`."""
        np.savez(path, **self._asdict())

    @classmethod
    def load(cls, path: Path) -> "TokenisedBatch":
        """Read the spill file at `path`."""
        with np.load(path) as arrays:
            return cls(**arrays)

    @classmethod
    def load_if_intact(cls, path: Path) -> "TokenisedBatch | None":
        """Read the spill file that an interrupted ingest left at `path`, or return None if it is corrupt."""
        try:
            return cls.load(path)
        except (OSError, EOFError, BadZipFile, ValueError, TypeError):
            return None


def tokenise_batch(batch: TextBatch) -> TokenisedBatch:
    """Tokenise `batch`: split it at ASCII separators in a kernel, then tokenise each distinct span once."""
    settings, is_pretokenised = batch.settings, batch.form == "tokens"
    texts, end_flags = _strip_pages(batch) if batch.form == "markup" else (batch.texts, batch.is_document_end)
    data, is_document_end = b"".join(texts), np.array(end_flags, bool)
    if not is_pretokenised and settings.boundary == "paragraph":
        data = _replace_wide_spaces(data)
    byte_classes, newlines_per_boundary = (
        classify_bytes(None if is_pretokenised else settings),
        _NEWLINES_PER_BOUNDARY[settings.boundary],
    )
    starts, lengths, ends = split_spans(
        data, byte_classes, newlines_per_boundary, _compute_end_offsets(texts), is_document_end
    )
    spans = Vocabulary()
    span_numbers = spans.assign_numbers(data, starts, lengths)

    data, line_indices = _tokenise_spans(spans.spellings, settings, is_pretokenised)
    starts, lengths, _ = split_spans(
        data, classify_bytes(None), 1, _compute_end_offsets([data]), np.zeros(1, bool)
    )
    words = Vocabulary()
    expansions = words.assign_numbers(data, starts, lengths)  # line by line, each ended by a 0
    line_ends = np.flatnonzero(expansions == 0)
    expansion_starts = np.append(0, line_ends[:-1] + 1)[line_indices]
    expansion_sizes = line_ends[line_indices] - expansion_starts
    expansion_sizes[0] = 1  # a boundary expands to the 0 that ends the first line, which is empty
    tokens = np.empty(
        int(expansion_sizes @ np.bincount(span_numbers, minlength=len(expansion_sizes))), np.uint32
    )
    _expand_spans(span_numbers, expansions, expansion_starts, expansion_sizes, tokens, ends)

    compressor = zstd.ZstdCompressor(options=_COMPRESSION_OPTIONS)
    frames = [compressor.compress(text, compressor.FLUSH_FRAME) for text in texts] if settings.text else []
    frequency = np.bincount(tokens, minlength=words.size)
    frame_bytes = np.frombuffer(b"".join(frames), np.uint8)
    return TokenisedBatch(
        words.spellings, frequency, tokens, ends, is_document_end, frame_bytes, _compute_end_offsets(frames)
    )


@compile_kernel
def _expand_spans(
    spans: np.ndarray,
    expansions: np.ndarray,
    expansion_starts: np.ndarray,
    expansion_sizes: np.ndarray,
    tokens: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Fill `tokens` with the `expansions` of `spans`, and convert `ends` from span to token offsets."""
    start = token_count = 0
    for chunk in range(len(ends)):
        for span_index in range(start, ends[chunk]):
            for index in range(
                expansion_starts[spans[span_index]],
                expansion_starts[spans[span_index]] + expansion_sizes[spans[span_index]],
            ):
                tokens[token_count] = expansions[index]
                token_count += 1
        start, ends[chunk] = ends[chunk], token_count


def _tokenise_spans(spans: np.ndarray, settings: Settings, is_pretokenised: bool) -> tuple[bytes, np.ndarray]:
    """Return lines of normalised tokens, and the line index of each of the newline-terminated `spans`.

    A plain ASCII span is one token already, as is any span if `is_pretokenised`. Only the others go through
    the token pattern of `settings`.
    """
    normalise, is_newline = Tokeniser(settings).normalise, spans == ord("\n")
    line_indices = np.arange(np.count_nonzero(is_newline) + 1)
    if is_pretokenised:
        return b"\n" + normalise(spans.tobytes().decode()).encode(), line_indices
    pattern, needs_pattern = _compile_line_pattern(settings)
    span_indices = np.cumsum(is_newline, dtype=np.int32) - is_newline + 1
    is_complex = np.zeros(len(line_indices), bool)
    is_complex[span_indices[needs_pattern[spans]]] = True
    is_complex_byte = is_complex[span_indices]
    line_indices[~is_complex] = np.arange(np.count_nonzero(~is_complex))
    line_indices[is_complex] = np.arange(np.count_nonzero(~is_complex), len(is_complex))
    simple_lines = spans[~is_complex_byte].tobytes().decode()
    complex_lines = TOKEN_SEPARATOR.join(pattern.findall(spans[is_complex_byte].tobytes().decode()))
    return b"\n" + normalise(simple_lines).encode() + normalise(complex_lines).encode(), line_indices


@cache
def _compile_line_pattern(settings: Settings) -> tuple[Any, np.ndarray]:
    """Return a pattern for a token under `settings` or a newline, and a mask of the other byte values.

    The mask is true for each byte that is not ASCII or does not match the pattern by itself.
    """
    token_pattern = Tokeniser(settings).pattern
    pattern = regex.compile(f"{token_pattern.pattern}|\n", token_pattern.flags)
    return pattern, np.array([code > 127 or not pattern.match(chr(code)) for code in range(256)])


def _replace_wide_spaces(data: bytes) -> bytes:
    """Return `data` with spaces instead of WIDE_SPACES, so that the kernel detects blank lines."""
    codes = np.frombuffer(data, np.uint8).copy()
    for space in WIDE_SPACES:
        offsets = np.flatnonzero(codes == space[0])
        for offset in range(1, len(space)):
            offsets = offsets[codes[offsets + offset] == space[offset]]
        codes[offsets[:, None] + np.arange(len(space))] = ord(" ")
    return codes.tobytes()


def _strip_pages(batch: TextBatch) -> tuple[list[bytes], list[bool]]:
    """Return the chunks of the pages in `batch` without markup, and whether each ends its page."""
    from lexstore.formats.corpus.wikitext import strip_markup

    pages = (strip_markup(text.decode()).encode() for text in batch.texts)
    chunks = [
        chunk for page in pages for chunk in split_chunks([page], batch.settings, f"the page {page[:40]!r}")
    ]
    return [text for text, _ in chunks], [is_last for _, is_last in chunks]


def _compute_end_offsets(parts: list[bytes]) -> np.ndarray:
    return np.cumsum([len(part) for part in parts], dtype=np.int64)
