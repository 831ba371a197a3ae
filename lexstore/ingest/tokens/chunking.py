"""Splitting of a document's text into chunks, never inside a token or a sequence of separators."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from lexstore.common.errors import InputError
from lexstore.common.limits import MAX_TOKEN_BYTES
from lexstore.common.settings import Settings
from lexstore.common.tokeniser import TOKEN_SEPARATOR, Tokeniser
from lexstore.ingest.tokens.vocabulary import NEWLINE, PUNCTUATION, SPACE, TOKEN_BYTE

CHUNK_BYTES = 16 << 10
WIDE_SPACES = ("\xa0".encode(), "\u3000".encode())  # the two that are common on otherwise blank lines
_MAX_GAP_SEPARATORS = 4096


@cache
def classify_bytes(settings: Settings | None) -> np.ndarray:
    """Return the class of each byte value under the token pattern of `settings`.

    A byte is a separator only if it never occurs in a token. `settings` is None for pretokenised text.
    """
    byte_classes = np.full(256, TOKEN_BYTE, np.uint8)
    if settings is None:
        byte_classes[ord(TOKEN_SEPARATOR)] = SPACE
    else:
        pattern = Tokeniser(settings).pattern
        for character in map(chr, range(128)):
            if not any(character in token for token in pattern.findall(f"é{character}é")):
                byte_classes[ord(character)] = SPACE if character.isspace() else PUNCTUATION
    byte_classes[ord("\n")] = NEWLINE
    return byte_classes


@cache
def _compile_gap_pattern(settings: Settings | None) -> re.Pattern[bytes]:
    """Return a pattern that matches consecutive separators under `settings`."""
    separators = b"[" + re.escape(bytes(np.flatnonzero(classify_bytes(settings)).tolist())) + b"]"
    return re.compile(
        b"(?:%b){1,%d}" % (b"|".join([separators, *(WIDE_SPACES if settings else ())]), _MAX_GAP_SEPARATORS)
    )


def split_chunks(
    blocks: Iterable[bytes], settings: Settings | None, name: str
) -> Iterator[tuple[bytes, bool]]:
    """Yield each chunk of the concatenated `blocks`, and whether it is the last.

    `settings` is None for pretokenised text. `name` is the document's name, for the InputError that a token
    of over MAX_TOKEN_BYTES raises.
    """
    buffer, offset = b"", 0
    for block in blocks:
        buffer, start = buffer + block, 0
        while len(buffer) - start > CHUNK_BYTES:
            gap = _compile_gap_pattern(settings).search(buffer, start + CHUNK_BYTES)
            if (gap.start() if gap else len(buffer)) - start - CHUNK_BYTES > MAX_TOKEN_BYTES:
                raise InputError(
                    f"{name}, near byte {offset + start + CHUNK_BYTES:,}: more than {MAX_TOKEN_BYTES:,} "
                    "bytes with no space, which is the limit for a token: remove or segment that text"
                )
            if gap is None or gap.end() + 3 > len(buffer):  # the next block may make the gap longer
                break
            yield buffer[start : gap.end()], False
            start = gap.end()
        buffer, offset = buffer[start:], offset + start
    yield buffer, True
