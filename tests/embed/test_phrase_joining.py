"""Joining frequent phrases into single tokens before training."""

from unittest import mock

import numpy as np
import pytest

from lexstore.common.stream import TokenStream, TrainingCorpus
from lexstore.common.system.memory import MemoryBudget
from lexstore.embed import phrases as phrase_joining


def join_words(tmp_path, words, block_size):
    vocabulary = ["", *sorted(set(words) - {""})]
    stream = TokenStream.create_empty(tmp_path / "stream", len(vocabulary))
    stream.append(np.array([vocabulary.index(word) for word in words]))
    with mock.patch.object(phrase_joining, "_BLOCK_TOKENS", block_size):
        corpus = phrase_joining.join_phrases(
            TrainingCorpus(stream, lambda ids: [vocabulary[i] for i in ids]), MemoryBudget(), 5
        )
    [ids] = corpus.stream.iterate_blocks()
    assert len(set(ids.tolist())) == len(set(corpus.get_words_by_id(ids)))
    return corpus.get_words_by_id(ids)


@pytest.mark.parametrize("block_size", [8, 9, 1 << 18])
def test_only_high_npmi_phrases_are_joined(tmp_path, block_size):
    random, expected = np.random.default_rng(1), []
    for _ in range(40):
        for inserted_tokens in (["new york"], ["rio de janeiro"], ["in", "in"], ["new", "", "york"]):
            expected += [f"w{number}" for number in random.integers(30, size=9)] + inserted_tokens
    expected = [token if token != "in" else f"w{random.integers(30)}" for token in expected]
    words = [word for token in expected for word in token.split(" ")]
    assert join_words(tmp_path, words, block_size) == expected


def test_a_joined_phrase_and_a_token_with_spaces_are_one_key(tmp_path):
    words = ["new", "york", "", "new york", ""] * 6
    assert join_words(tmp_path, words, 1 << 18) == ["new york", ""] * 12


def test_embed_stores_phrases_as_keys(store, gensim_data_directory, run_cli):
    store.ingest((gensim_data_directory / "lee_background.cor").read_text(encoding="utf-8").splitlines())
    assert run_cli("embed", store.path, "--phrases", "--dim", 20).status == 0
    model = store.model()
    assert "new york" in model and "new south wales" in model and "of the" not in model
    assert sum(row.share for row in store.explain("new york", "sydney")) > 0
