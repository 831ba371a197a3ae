"""A naive co-occurrence counter as a test oracle, and a reader of a store's counts in the same form."""

import sqlite3
from collections import Counter
from contextlib import closing


def count_cooccurrences(units, window, paired_words=None):
    """Return the word frequencies and pair counts of the token lists `units`, each counted separately.

    `window` is the number of contexts on each side. If `paired_words` is given, only those form pairs.
    """
    words, pairs = Counter(), Counter()
    for tokens in units:
        words.update(tokens)
        for index, word in enumerate(tokens):
            for context in tokens[max(0, index - window) : index] + tokens[index + 1 : index + 1 + window]:
                if paired_words is None or (word in paired_words and context in paired_words):
                    pairs[word, context] += 1
    return dict(words), dict(pairs)


def count_lines(texts, window, paired_words=None):
    """Return `count_cooccurrences` of `texts`, split into lines and tokens as by the preset tokenized."""
    return count_cooccurrences(
        [line.split() for text in texts for line in text.split("\n")], window, paired_words
    )


def read_stored_counts(path):
    """Return the word frequencies and pair counts of the store at `path`, read with sqlite3 alone."""
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("begin")
        words = dict(connection.execute("select word, frequency from words"))
        rows = connection.execute("select * from cooccurrences")
        pairs = {(word, context): pair_count for word, context, pair_count in rows}
    return words, pairs
