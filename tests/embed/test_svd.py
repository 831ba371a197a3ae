"""The svd trainer: counting, subsampling, factorisation, options and the memory budget."""

import os
import re
import subprocess
import sys
from collections import Counter
from tempfile import TemporaryFile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from measure import run_command
from svd_corpus import create_corpus, read_news_lines, run_trainer, train_svd

import lexstore
from lexstore.common.errors import BudgetError, InputError
from lexstore.embed.svd import counting, factorising, sampling, trainer, weighting
from lexstore.embed.svd.sparse import ArrayFile

token_lists = st.lists(st.lists(st.sampled_from("abcdefgh"), max_size=25), max_size=6).filter(any)


def count_contexts_naively(lines, words, view, column_count):
    """Return the first `column_count` columns of the counts of `words` in `lines` under `view`."""
    counts = np.zeros((len(words), len(words)))
    for line in lines:
        rows = [words.index(word) for word in line if word in words]
        for index, row in enumerate(rows):
            for weights, context_rows in ((view.left, rows[:index][::-1]), (view.right, rows[index + 1 :])):
                for weight, column in zip(weights, context_rows, strict=False):
                    counts[row, column] += weight
    return counts[:, :column_count]


def count_views(lines, words, views, column_count, directory, file):
    """Return a `CountMatrix` in `file` for each of `views`, of `words` in `lines`, without subsampling."""
    corpus = create_corpus(lines, directory)
    used_ids = np.flatnonzero(corpus.stream.frequency)
    ids = used_ids[[corpus.get_words_by_id(used_ids).index(word) for word in words]]
    subsampler = sampling.Subsampler(sampling.hash_words(words), np.ones(len(ids)))
    token_files = counting.write_token_files(corpus.stream, ids, subsampler, directory)
    shape, spill_file = counting.MatrixShape(len(ids), column_count), ArrayFile(file)
    return [
        counting.count_contexts(token_files.get_file(view), view, shape, spill_file, 2, lambda step: None)
        for view in views
    ]


@given(
    token_lists, st.integers(1, 7), st.integers(1, 8), st.integers(3, 60), st.sampled_from([5, 200, 10_000])
)
def test_count_contexts_equals_naive_count(
    tmp_path, monkeypatch, lines, window, column_count, segment_size, block_entries
):
    monkeypatch.setattr(counting, "compute_segment_size", lambda word_count: segment_size)
    monkeypatch.setattr(counting, "BLOCK_ENTRIES", block_entries)
    words = [word for word, _ in Counter(sum(lines, [])).most_common(6)]
    views, column_count = weighting.create_views(window), min(column_count, len(words))
    with TemporaryFile() as file:
        for view, counts in zip(
            views, count_views(lines, words, views, column_count, tmp_path, file), strict=True
        ):
            actual = np.zeros((len(words), column_count))
            for block in counts.blocks:
                starts, columns, values = block.read_rows(block.start_row, block.end_row)
                np.add.at(
                    actual,
                    (np.repeat(range(block.start_row, block.end_row), np.diff(starts)), columns),
                    values,
                )
            expected = count_contexts_naively(lines, words, view, column_count)
            np.testing.assert_allclose(actual**2, expected, rtol=1e-4)
            np.testing.assert_allclose(counts.totals, expected.sum(axis=1), rtol=1e-4)


def test_subsampling_follows_keep_probabilities_and_keeps_boundaries(tmp_path):
    corpus = create_corpus([["a", "b", "rare"] * 50] * 100, tmp_path)
    ids = np.flatnonzero(corpus.stream.frequency)[:2]
    subsampler = sampling.Subsampler(sampling.hash_words(["a", "b"]), np.array([0.2, 1]))
    subsampled = counting.write_token_files(corpus.stream, ids, subsampler, tmp_path).subsampled
    boundary_count, first_count, second_count = np.bincount(np.fromfile(subsampled.path, np.uint32))
    assert boundary_count >= 100 and 900 < first_count < 1100 and second_count == 5000


def test_subsampling_is_stable_under_block_splits_and_inserted_text():
    tokens = np.random.default_rng(0).integers(51, size=20_000, dtype=np.uint32)
    word_hashes = sampling.hash_words([f"w{number}" for number in range(50)])

    def subsample_blocks(*blocks):
        subsampler = sampling.Subsampler(word_hashes, np.full(50, 0.3))
        return np.concatenate([subsampler.filter_tokens(block) for block in blocks])

    expected = subsample_blocks(tokens)
    assert np.count_nonzero(expected) / np.count_nonzero(tokens) == pytest.approx(0.3, abs=0.01)
    assert np.array_equal(subsample_blocks(tokens[:777], tokens[777:]), expected)
    assert np.array_equal(subsample_blocks(np.arange(9, dtype=np.uint32), tokens)[-6000:], expected[-6000:])


def test_adding_short_document_preserves_most_neighbours(tmp_path, gensim_data_directory):
    def find_neighbours(lines):
        result = train_svd(lines, tmp_path, dim=50)
        ranked_rows = np.argsort(-result.vectors @ result.vectors.T)[:, 1:11]
        return {
            (word, result.words[row])
            for word, rows in zip(result.words, ranked_rows, strict=True)
            for row in rows
        }

    lines = read_news_lines(gensim_data_directory)
    before, after = find_neighbours(lines), find_neighbours([["the", "zebra", "said"] * 5, *lines])
    assert len(before & after) > 0.9 * len(before)


def test_factorisation_matches_exact_svd(tmp_path, gensim_data_directory, monkeypatch):
    monkeypatch.setattr(factorising, "ITERATION_COUNT", 8)
    monkeypatch.setattr(counting, "BLOCK_ENTRIES", 5000)
    lines, views = read_news_lines(gensim_data_directory)[:100], weighting.create_views(3)
    words = [word for word, _ in Counter(sum(lines, [])).most_common(300)]
    blocks = []
    for view in views:
        counts = count_contexts_naively(lines, words, view, 300)
        rows, columns = counts.sum(axis=1, keepdims=True), counts.sum(axis=0)
        scales = rows**-weighting.ROW_POWER * columns**-weighting.COLUMN_POWER
        independence_norm = np.linalg.norm(np.sqrt(rows * columns / counts.sum()) * scales)
        blocks.append(view.weight * np.sqrt(counts) * scales / independence_norm)
    left, values, _ = np.linalg.svd(np.hstack(blocks), full_matrices=False)
    exact = (left * values**factorising.SINGULAR_VALUE_POWER)[:, 1:11]
    with TemporaryFile() as file:
        matrix = factorising.ScaledCountMatrix(
            views, count_views(lines, words, views, 300, tmp_path, file), 300, 2
        )
        contexts = factorising.compute_context_vectors(
            matrix, sampling.hash_words(words), 10, 1, lambda step: None
        )
        actual = matrix.multiply_rows(contexts, 300)
    np.testing.assert_allclose(abs(actual), abs(exact), atol=0.002 * abs(exact).max())


def test_words_outside_core_and_context_columns_cluster_by_topic(tmp_path, monkeypatch):
    monkeypatch.setattr(factorising, "CORE_WORD_COUNT", 30)
    monkeypatch.setattr(trainer, "MAX_CONTEXT_WORDS", 60)
    generator = np.random.default_rng(0)
    lines = [[f"{topic}{n % 40}" for n in generator.zipf(1.2, 30)] for topic in "xyz" * 300]
    result = train_svd(lines, tmp_path, dim=4)
    cosines = result.vectors @ result.vectors.T - 2 * np.eye(120)
    assert [result.words[row][0] for row in cosines.argmax(axis=1)] == [word[0] for word in result.words]


def test_vectors_depend_only_on_text_and_seed(tmp_path, gensim_data_directory):
    lines = read_news_lines(gensim_data_directory)
    baseline = train_svd(lines, tmp_path, dim=20, min_count=2, workers=1)
    permuted = train_svd([[], *lines], tmp_path, id_seed=1, dim=20, min_count=2, workers=3)
    assert baseline.words == permuted.words and np.array_equal(baseline.vectors, permuted.vectors)
    assert not np.array_equal(
        baseline.vectors, train_svd(lines, tmp_path, dim=20, min_count=2, seed=2).vectors
    )
    assert dict(zip(baseline.words, baseline.frequency, strict=True)) == {
        word: count for word, count in Counter(word for line in lines for word in line).items() if count >= 2
    }
    assert (np.diff(baseline.frequency) <= 0).all() and os.listdir(tmp_path) == ["tokens"]


def test_vectors_do_not_depend_on_python_hash_seed(tmp_path, gensim_data_directory):
    matrices = []
    for seed in "12":
        path, text = tmp_path / f"{seed}.db", gensim_data_directory / "lee_background.cor"
        command = [sys.executable, "-m", "lexstore", "build", path, text, "--dim", "20"]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONHASHSEED": seed})
        with lexstore.open(path) as store:
            model = store.model()
            matrices.append([model[word] for word in model.words])
    assert np.array_equal(*matrices)


@given(token_lists, st.integers(1, 12), st.integers(1, 4))
def test_small_corpus_yields_unit_vectors(tmp_path, lines, dim, window):
    if max(map(len, lines)) < 2:
        with pytest.raises(InputError, match="no contexts"):
            train_svd(lines, tmp_path, min_count=1)
        return
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        result = train_svd(lines, tmp_path, dim=dim, window=window, min_count=1)
    norms = np.linalg.norm(result.vectors, axis=1)
    assert 1 <= result.vectors.shape[1] <= dim and norms.any()
    assert np.allclose(norms, 1) and len(norms) == len(result.words)
    assert all(np.isfinite(array).all() for array in result.arrays.values())


@pytest.mark.parametrize(("text", "dim"), [("a b c", 2), ("a b", 1), ("a a a", 1)])
def test_tiny_corpus_reduces_dimension_with_warning(tmp_path, caplog, text, dim):
    vectors = train_svd([text.split()], tmp_path, min_count=1).vectors
    assert vectors.shape[1] == dim and vectors.any(axis=1).all()
    assert f"too small for 300 dimensions: the vectors have {dim}" in caplog.text


def test_train_rejects_min_count_above_all_frequencies(tmp_path):
    with pytest.raises(InputError, match="5 times.*min_count"):
        train_svd([["a", "b", "c"]], tmp_path)


def test_word_without_context_is_dropped_with_warning(tmp_path, gensim_data_directory, caplog):
    baseline = train_svd(read_news_lines(gensim_data_directory), tmp_path, dim=20)
    with_isolated_word = train_svd(read_news_lines(gensim_data_directory) + [["zzz"]] * 90, tmp_path, dim=20)
    assert "1 word never seen beside a common word: 'zzz'" in caplog.text
    assert (
        with_isolated_word.words == baseline.words
        and with_isolated_word.arrays["contexts"].shape == baseline.arrays["contexts"].shape
    )
    cosines = [
        (result.vectors[::9] @ result.vectors[::7].T).ravel() for result in (with_isolated_word, baseline)
    ]
    assert np.corrcoef(*cosines)[0, 1] > 0.9


def test_megabyte_token_gets_a_vector(tmp_path, gensim_data_directory):
    long_token = "x" * 2**20
    lines = [
        [long_token if word == "police" else word for word in line]
        for line in read_news_lines(gensim_data_directory)
    ]
    result = train_svd(lines, tmp_path, dim=20)
    assert result.vectors[result.words.index(long_token)].any()


@pytest.mark.parametrize(
    "option",
    [
        {"dim": 0},
        {"window": 0},
        {"window": 1001},
        {"workers": 0},
        {"seed": -1},
        {"epochs": 5},
        {"subwords": "no"},
    ],
)
def test_invalid_option_error_names_the_option(option):
    with pytest.raises(InputError, match=next(iter(option))):
        trainer.SVD.resolve_parameters(option)


def test_insufficient_budget_raises_before_reading_words(tmp_path):
    corpus = create_corpus([["a", "b"] * 5], tmp_path)
    corpus.get_words_by_id = None
    with pytest.raises(BudgetError, match="2 words in 300 dimensions: use .*memory"):
        run_trainer("svd", corpus, memory="20MB")


@pytest.mark.skipif(os.name != "posix", reason="reads a child's peak memory")
def test_peak_memory_remains_within_recommended_budget(tmp_path):
    generator = np.random.default_rng(0)
    vocabulary = np.array(["".join(letters) for letters in generator.choice(list("abcdefgh"), (60_000, 6))])
    with lexstore.open(tmp_path / "s.db", create=True) as store:
        store.ingest([" ".join(vocabulary[generator.zipf(1.05, 200_000) % 60_000])], window=1)
    options = ["--min-count", "1", "--window", "100"]
    command = [sys.executable, "-m", "lexstore", "embed", tmp_path / "s.db", *options]
    failed_process = subprocess.run(
        [*command, "--dim", "100", "--memory", "50MB"], capture_output=True, text=True
    )
    budget_megabytes = int(re.search(r"--memory (\d+)MB", failed_process.stderr)[1])
    assert (
        run_command(
            *command, "--dim", "100", "--workers", "8", "--memory", f"{budget_megabytes}MB"
        ).peak_megabytes
        <= budget_megabytes
    )


def test_shakespeare_neighbours_are_semantically_related(shakespeare_store):
    model = shakespeare_store.model("svd")
    for word, expected in {"sword": "blade", "gold": "silver", "father": "mother", "wine": "sack"}.items():
        assert expected in [neighbour.word for neighbour in model.most_similar(word, topn=30)]
    assert model.similarity("his", "hiss") < 0.5 < model.similarity("horse", "horses")
