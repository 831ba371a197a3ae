"""Affix pairs, and the smoothing of vectors within word families."""

from collections import Counter, defaultdict
from itertools import combinations, product
from os.path import commonprefix

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.common.vector_math import normalise_rows
from lexstore.embed.svd import affixes, families


def find_rules_naively(words):
    """Return the sets of pairs of `words` that swap the same two affixes, found by brute force."""
    rules = defaultdict(set)
    for (a, b), step in product(combinations(words, 2), (1, -1)):
        stem_length = len(commonprefix([a[::step], b[::step]]))
        affix_pair = a[::step][stem_length:], b[::step][stem_length:]
        if stem_length >= affixes.MIN_STEM_LENGTH and max(map(len, affix_pair)) <= affixes.MAX_AFFIX_LENGTH:
            rules[step, frozenset(affix_pair)].add(frozenset((a, b)))
    return Counter(map(frozenset, rules.values()))


@given(st.lists(st.text("aя語", min_size=2, max_size=8), min_size=1, max_size=30, unique=True))
def test_find_pairs_equals_naive_search(monkeypatch, words):
    limits = {"MIN_PAIRS_PER_RULE": 1, "MAX_PAIRS_PER_AFFIX_SIDE": 60, "MAX_MEAN_PAIRS_PER_WORD": 60}
    for name, value in limits.items():
        monkeypatch.setattr(affixes, name, value)
    pairs_by_rule = defaultdict(set)
    for first, second, rule in zip(*affixes.find_pairs(words), strict=True):
        pairs_by_rule[rule].add(frozenset((words[first], words[second])))
    assert Counter(map(frozenset, pairs_by_rule.values())) == find_rules_naively(words)


def test_find_pairs_ignores_numbers():
    assert not len(affixes.find_pairs([str(year) for year in range(1800, 2000)]).rule)


def test_pair_count_is_linear_in_vocabulary_size():
    words = ["".join(letters) for letters in product("abcdefghij", repeat=4)]
    assert len(words) < len(affixes.find_pairs(words).rule) <= affixes.MAX_MEAN_PAIRS_PER_WORD * len(words)


@pytest.mark.parametrize("form", ["{}ами", "ki{}"])
def test_smoothing_denoises_inflections_and_ignores_unrelated_spellings(form):
    generator = np.random.default_rng(0)
    stems = ["".join(letters) for letters in generator.choice(list("bcdfghlmnprstvw"), (200, 7))]
    words = [pattern.format(stem) for pattern in ("{}", form, "{}o") for stem in stems]
    true_vectors, noise, other_noise, unrelated = normalise_rows(
        generator.standard_normal((4, 200, 100), np.float32)
    )
    offset = normalise_rows(generator.standard_normal(100, np.float32)) / 2
    original = normalise_rows(
        np.vstack([true_vectors + noise, true_vectors + offset + other_noise, unrelated])
    )
    smoothed = families.smooth_family_vectors(original, np.full(600, 20), affixes.find_pairs(words), 1, 2)

    def compute_mean_cosine(a, b):
        return np.einsum("ij,ij->i", a, b).mean()

    assert (
        compute_mean_cosine(smoothed[:200], true_vectors)
        > compute_mean_cosine(original[:200], true_vectors) + 0.04
    )
    assert (smoothed[200:400] - smoothed[:200]).mean(axis=0) @ offset > 0.1
    assert compute_mean_cosine(smoothed[:200], smoothed[400:]) < 0.03
    assert ((original @ smoothed.T).argmax(axis=1) == np.arange(600)).all()
