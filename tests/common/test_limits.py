"""Past a stated limit, a reader stops: it does not read on to the end of its input."""

import io
import sys
from pathlib import Path

import pytest

from lexstore import InputError
from lexstore.formats.vectors.registry import open_vectors
from lexstore.formats.word_lists import read_word_list
from lexstore.ingest.corpus_reader import CorpusReader
from lexstore.ingest.options import IngestOptions


class InfiniteStream(io.RawIOBase):
    def __init__(self, prefix, repeated):
        self.pending_bytes, self.repeated_bytes, self.byte_count = prefix, repeated * 4096, 0

    def readable(self):
        return True

    def readinto(self, buffer):
        assert self.byte_count < 72 << 20, "still reading, at twice the limit for a record"
        block = self.pending_bytes or self.repeated_bytes
        size = min(len(block), len(buffer))
        buffer[:size], self.pending_bytes = block[:size], block[size:]
        self.byte_count += size
        return size


def create_corpus_reader(format):
    return lambda: list(CorpusReader(["-"], Path("s.db").resolve(), IngestOptions(format=format)))


def read_vectors():
    with open_vectors("-") as source:
        list(source.blocks)


@pytest.mark.parametrize(
    ("read_input", "prefix", "repeated", "message"),
    [
        (create_corpus_reader("csv"), b"text,year\n", b"a ", "line 2: .* 32 MB"),
        (create_corpus_reader("csv"), b'text,year\n"', b"a" * 99 + b"\n", "line 2: .* 32 MB"),
        (create_corpus_reader("csv"), b"ab," * 400_000 + b"\n", b"a\n", "line 1: the header .* 1 MB"),
        (create_corpus_reader("jsonl"), b'{"text": "', b"a ", "line 1: .* 32 MB"),
        (create_corpus_reader("jsonl"), b"[\n", b'"' + b"a" * 99 + b'",\n', "32 MB"),
        (create_corpus_reader("wikipedia"), b"<mediawiki><page><text>", b"a ", "page 1 .* 32 MB"),
        (create_corpus_reader("wikipedia"), b"<mediawiki><page>", b"<a>", "page 1 .* 200,000 tags"),
        (read_vectors, b"a", b" 1", "16,384 dimensions"),
        (read_vectors, b"a 1\nb 1\nc", b" 1", "line 3: .* 32 MB"),
        (read_vectors, b"9 2\n", b"\1", "a word has no end"),
        (lambda: read_word_list("-"), b"", b"a\n", "5,000,000 lines"),
    ],
    ids=range(11),
)
def test_infinite_input_is_rejected(monkeypatch, read_input, prefix, repeated, message):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(InfiniteStream(prefix, repeated))))
    with pytest.raises(InputError, match=message):
        read_input()
