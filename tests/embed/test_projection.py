"""Vectors for keys outside the vocabulary: context projection and the n-gram estimator."""

import subprocess
import sys

import numpy as np
import pytest
from svd_corpus import collect_context_rows, read_news_lines, train_svd

from lexstore.common.errors import StoreError
from lexstore.common.vector_math import normalise_rows
from lexstore.embed.oov import OovEstimator, extract_ngrams
from lexstore.embed.svd import weighting
from lexstore.embed.svd.projection import PAST_BOUNDARY_ROW, UNKNOWN_ROW, ContextProjector


@pytest.fixture(scope="module")
def news_lines(gensim_data_directory):
    return read_news_lines(gensim_data_directory)


@pytest.fixture(scope="module")
def svd_result(news_lines, tmp_path_factory):
    return train_svd(news_lines, tmp_path_factory.mktemp("svd"), dim=100)


def test_projection_of_word_contexts_is_nearest_to_that_word(news_lines, svd_result):
    projector = ContextProjector(svd_result.arrays.get)
    rows = list(range(0, len(svd_result.words), 15))
    projected = [
        projector.project_contexts(
            *collect_context_rows(news_lines, svd_result.words[row], svd_result.words, projector.margin)
        )
        for row in rows
    ]
    cosines = projected @ svd_result.vectors.T
    ranks = (cosines > cosines[range(len(rows)), rows, None]).sum(axis=1)
    assert (ranks == 0).mean() > 0.97 and ranks.max() <= 2  # the corpus has only 60,000 tokens


def test_projection_equals_training_without_subsampling_or_subwords(news_lines, tmp_path, monkeypatch):
    monkeypatch.setattr(weighting, "SUBSAMPLING_THRESHOLD", 1)
    svd_result = train_svd(news_lines, tmp_path, dim=30, subwords=False)
    projector = ContextProjector(svd_result.arrays.get)
    for row in (0, 50, 900):
        projected = projector.project_contexts(
            *collect_context_rows(news_lines, svd_result.words[row], svd_result.words, projector.margin)
        )
        np.testing.assert_allclose(projected, svd_result.vectors[row], atol=2e-3)


def test_weights_equal_repeated_occurrences(news_lines, svd_result):
    arrays = svd_result.arrays | {"survival": np.ones_like(svd_result.arrays["survival"])}
    projector = ContextProjector(arrays.get)
    left, right = collect_context_rows(news_lines, "police", svd_result.words, projector.margin)
    weights = np.random.default_rng(0).poisson(1, (3, len(left)))
    for sample_weights, actual in zip(weights, projector.project_contexts(left, right, weights), strict=True):
        repeated = projector.project_contexts(
            left.repeat(sample_weights, axis=0), right.repeat(sample_weights, axis=0)
        )
        np.testing.assert_allclose(actual, repeated, atol=1e-5)
        np.testing.assert_allclose(actual, projector.project_contexts(left, right, sample_weights), atol=1e-5)


@pytest.mark.parametrize(("occurrence_count", "row"), [(0, 1), (2, UNKNOWN_ROW), (2, PAST_BOUNDARY_ROW)])
def test_projection_without_known_context_returns_zeros(svd_result, occurrence_count, row):
    projector = ContextProjector(svd_result.arrays.get)
    context_rows = np.full((occurrence_count, projector.margin), row)
    assert projector.project_contexts(context_rows, context_rows).tolist() == [0] * 100


@pytest.mark.parametrize("name", ["contexts", "survival", "centre", "stretch", "window"])
def test_projector_rejects_missing_array_or_wrong_shape(svd_result, name):
    for array in (None, svd_result.arrays[name][1:]):
        with pytest.raises(StoreError, match="build it again"):
            ContextProjector((svd_result.arrays | {name: array}).get)


def test_oov_estimate_equals_ridge_regression_on_ngrams():
    words, frequency = ["walking", "walked", "talking", "stalk"], np.array([500, 100, 50, 10])
    vectors = normalise_rows(np.random.default_rng(0).standard_normal((4, 8), np.float32))
    ngrams = sorted(set().union(*map(extract_ngrams, [*words, "talked"])))
    features = normalise_rows(
        np.array([[ngram in extract_ngrams(word) for ngram in ngrams] for word in [*words, "talked"]], float)
    )
    weighted = features[:4].T * np.minimum(frequency / 100, 1)
    expected = features[4] @ np.linalg.solve(
        weighted @ features[:4] + np.eye(len(ngrams)), weighted @ vectors
    )
    estimate = OovEstimator(words, frequency, vectors).estimate_vector("talked")
    np.testing.assert_allclose(estimate, normalise_rows(expected), atol=1e-5)


def test_oov_estimate_is_near_similar_spelling_or_none(svd_result):
    estimator = OovEstimator(svd_result.words, svd_result.frequency, svd_result.vectors)
    for word, expected_word in {"palestinean": "palestinian", "firefighter": "firefighters"}.items():
        nearest_rows = np.argsort(-svd_result.vectors @ estimator.estimate_vector(word))[:3]
        assert expected_word in [svd_result.words[row] for row in nearest_rows]
    assert [estimator.estimate_vector(word) for word in ("", "qxzqj", "語", ".*", "ж" * 2**20)] == [None] * 5


def test_projection_and_oov_import_no_slow_module():
    code = "import sys, lexstore.embed.svd.projection, lexstore.embed.oov; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "scipy"} & set(output.split())
