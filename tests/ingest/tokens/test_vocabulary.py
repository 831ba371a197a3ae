"""Numbering of distinct words."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest.tokens.vocabulary import Vocabulary


@given(st.lists(st.text("abé語", min_size=1, max_size=12), max_size=50), st.integers(0, 6000))
def test_vocabulary_numbers_words_in_insertion_order(words, extra_word_count):
    words = [*words, *(f"word-{number}" for number in range(extra_word_count)), *words]
    vocabulary, distinct_words = Vocabulary(), list(dict.fromkeys(words))
    numbers = vocabulary.assign_line_numbers("".join(word + "\n" for word in words).encode())
    assert vocabulary.get_words(np.arange(1, vocabulary.size)) == distinct_words
    assert [distinct_words[number - 1] for number in numbers[1:]] == words
