"""Recording the `tokenizer` function of a store, and rejecting another."""

import re
from functools import partial

import pytest
from naive import read_stored_counts

from lexstore import InputError
from lexstore.ingest.tokens.tokenizers import describe_tokenizer


def test_store_rejects_different_tokenizer(store):
    store.ingest(["a-b c"], tokenizer=lambda line: line.split("-"))
    store.ingest(["d-e"], tokenizer=lambda text: text.split("-"))
    store.ingest([["f", "g"]])
    for tokenizer in (None, str.split, lambda line: line.split(",")):
        with pytest.raises(InputError, match="made with tokenizer=<lambda"):
            store.ingest(["h-i"], tokenizer=tokenizer)
    store.recount(window=2)
    assert store.settings.tokenizer is not None
    assert set(read_stored_counts(store.path)[0]) == {"a", "b c", "d", "e", "f", "g"}


def test_tokenizer_is_accepted_after_pretokenised_documents(store):
    store.ingest([["a", "b"]])
    store.ingest(["c d"], tokenizer=str.split)
    assert store.settings.tokenizer == "builtins:str.split"


def test_store_with_built_in_tokeniser_rejects_tokenizer(store):
    store.ingest(["a b"])
    with pytest.raises(InputError, match="built-in"):
        store.ingest(["c d"], tokenizer=list)


def make_length_filters(min_length):
    def split_line(line):
        return [word for word in line.split() if len(word) > min_length]

    return split_line, lambda line: [word for word in line.split() if len(word) > min_length]


class Segmenter:
    def split_line(self, line):
        return line.split()

    __call__ = split_line


def test_tokenizer_descriptions_are_stable_and_distinct():
    def make_tokenizers():
        return [
            list,
            str.split,
            Segmenter(),
            Segmenter().split_line,
            re.compile(r"\w+").findall,
            re.compile(r"\S+").findall,
            partial(re.split, ","),
            partial(re.split, ";"),
            lambda line: [word.upper() for word in line.split()],
            lambda line: line.split(),
            lambda line: line.split()[1:],
            lambda line: [word for word in line.split() if len(word) > 1],
            lambda line: [word for word in line.split() if len(word) > 3],
            lambda line: [word for word in line.split() if len(word) < 3],
            *make_length_filters(2),
            *make_length_filters(3),
        ]

    first, second = ([*map(describe_tokenizer, make_tokenizers())] for _ in range(2))
    assert first == second and len(set(first)) == len(first)
