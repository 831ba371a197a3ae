"""Random corpora stored in very small chunks, and naive reference implementations of queries on them."""

import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from hypothesis import strategies as st

import lexstore
from lexstore.ingest.tokens import chunking

WORDS = ["a", "b", "ab", "c", "é", "don't"]
# 300 words that get the lowest ids, so that the ids of `WORDS` need more than one byte.
FILLER = [[f"w{number}" for number in range(300)]]

words = st.sampled_from(WORDS)
corpora = st.lists(
    st.lists(st.lists(words, min_size=1, max_size=25), min_size=1, max_size=3), min_size=1, max_size=4
)
chunk_sizes = st.sampled_from([1, 7, 30, 16384])


@contextmanager
def open_temporary_store(texts, chunk_bytes=16384, **settings):
    """Yield a store of `texts`, named 0, 1, ..., whose metadata `part` is the index modulo 2."""
    documents = [lexstore.Document(text, str(index), {"part": index % 2}) for index, text in enumerate(texts)]
    with (
        tempfile.TemporaryDirectory() as directory,
        lexstore.open(Path(directory, "s.db"), create=True) as store,
    ):
        with mock.patch.object(chunking, "CHUNK_BYTES", chunk_bytes):
            store.ingest(documents, **settings)
        yield store


def format_documents(corpus):
    """Return the text of each document of `corpus`, a list of paragraphs of tokens."""
    return ["\n\n".join(map(" ".join, paragraphs)) for paragraphs in corpus]


def find_matches(corpus, phrase):
    """Yield (document index, position, left tokens, right tokens) for each match of `phrase` in `corpus`."""
    for document_index, paragraphs in enumerate(corpus):
        position = 0
        for tokens in paragraphs:
            for offset in range(len(tokens)):
                if tokens[offset : offset + len(phrase)] == phrase:
                    yield document_index, position + offset, tokens[:offset], tokens[offset + len(phrase) :]
            position += len(tokens)


def count_contexts(corpus, phrase, window, side="both"):
    """Count the words within `window` tokens of `phrase` in `corpus`, on `side`."""
    counts = Counter()
    for _, _, left_tokens, right_tokens in find_matches(corpus, phrase):
        counts.update(left_tokens[-window:] if side != "right" else [])
        counts.update(right_tokens[:window] if side != "left" else [])
    return counts


def count_context_totals(corpus, window, side="both"):
    """Count how often each word of `corpus` is a context, within `window` tokens on `side`."""
    vocabulary = {token for paragraphs in corpus for tokens in paragraphs for token in tokens}
    return sum((count_contexts(corpus, [word], window, side) for word in vocabulary), Counter())


def draw_phrase(data, corpus, max_length=4):
    """Draw from `data` a phrase of up to `max_length` words that occurs in `corpus`."""
    tokens = data.draw(st.sampled_from([tokens for paragraphs in corpus for tokens in paragraphs]))
    start = data.draw(st.integers(0, len(tokens) - 1))
    return tokens[start : start + data.draw(st.integers(1, max_length))]
