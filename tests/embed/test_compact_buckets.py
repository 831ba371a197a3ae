"""The assumptions that lexstore makes about gensim's internals."""

import numpy as np
from gensim.models import FastText, Word2Vec

from lexstore.embed.compact_buckets import CompactKeyedVectors
from lexstore.embed.fasttext import NgramSettings
from lexstore.embed.sentences import MAX_SENTENCE_LENGTH

SENTENCES = [["walked", "talked", "walking", "naïve"]] * 30
SETTINGS = NgramSettings(min_n=3, max_n=5, buckets=5000, seed=3)
DIMENSION = 7


def create_model(is_compact):
    """Return an untrained FastText model of `SENTENCES`, with `CompactKeyedVectors` if `is_compact`."""
    model = FastText(
        vector_size=DIMENSION,
        min_n=SETTINGS.min_n,
        max_n=SETTINGS.max_n,
        bucket=SETTINGS.buckets,
        seed=SETTINGS.seed,
        sample=0,
        workers=1,
    )
    if is_compact:
        model.wv = CompactKeyedVectors(DIMENSION, SETTINGS)
    model.build_vocab_from_freq(dict.fromkeys(SENTENCES[0], len(SENTENCES)))
    return model


def test_build_vocab_allocates_only_used_buckets_with_gensim_initial_values():
    expected, actual = create_model(is_compact=False).wv, create_model(is_compact=True).wv
    [(bucket_ids, rows)] = actual.iterate_bucket_blocks()
    assert bucket_ids.tolist() == np.unique(np.concatenate(expected.buckets_word)).tolist()
    assert np.array_equal(rows, expected.vectors_ngrams[bucket_ids])
    assert np.array_equal(actual.vectors_vocab, expected.vectors_vocab)


def test_training_updates_only_the_rows_in_buckets_word():
    expected, actual = create_model(is_compact=False), create_model(is_compact=True)
    initial_rows = expected.wv.vectors_ngrams.copy()
    for model in (expected, actual):
        model.train(SENTENCES, total_examples=len(SENTENCES), epochs=2)
    [(bucket_ids, rows)] = actual.wv.iterate_bucket_blocks()
    updated_ids = np.flatnonzero((expected.wv.vectors_ngrams != initial_rows).any(axis=1))
    assert updated_ids.tolist() == bucket_ids.tolist()
    assert np.array_equal(rows, expected.wv.vectors_ngrams[bucket_ids])
    assert np.array_equal(actual.wv.vectors, expected.wv.vectors)


def test_gensim_default_lock_factors_have_one_element():
    expected, actual = create_model(is_compact=False).wv, create_model(is_compact=True).wv
    for name in ("vectors_vocab_lockf", "vectors_ngrams_lockf"):
        assert getattr(actual, name).tolist() == getattr(expected, name).tolist() == [1]


def test_gensim_truncates_a_sentence_at_max_sentence_length():
    sentence = ["padding"] * (MAX_SENTENCE_LENGTH - 1) + ["last", "ignored"]
    model = Word2Vec(vector_size=4, min_count=1, sample=0, workers=1)
    model.build_vocab([sentence])
    trained_word_count, _ = model.train([sentence], total_examples=1, epochs=1)
    assert trained_word_count == MAX_SENTENCE_LENGTH


def test_output_weights_remain_zero_without_a_word_pair():
    assert not Word2Vec([["word"]] * 9, vector_size=4, sample=0, workers=1).syn1neg.any()
    assert Word2Vec([["word", "pair"]] * 9, vector_size=4, sample=0, workers=1).syn1neg.any()
