"""Evaluation against gensim's evaluators and SciPy, and test sets in several file layouts."""

import os

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

import lexstore
from lexstore.formats import test_sets
from lexstore.query.analysis import evaluation


@pytest.fixture
def mixed_case_model(store, gensim_data_directory):
    """Return a model of noisy vectors that satisfy part of Google's analogies, with case variants."""
    generator, vectors = np.random.default_rng(0), {}
    for line in (gensim_data_directory / "questions-words.txt").read_text().splitlines():
        if line.startswith(":"):
            offset = generator.normal(size=12)
            continue
        for first, second in (line.split()[:2], line.split()[2:]):
            vectors.setdefault(
                second,
                vectors.setdefault(first, generator.normal(size=12)) + offset + generator.normal(size=12) / 2,
            )
    vectors = dict(list(vectors.items())[:120] + list(vectors.items())[-200:])
    vectors |= {
        word.swapcase(): vector + generator.normal(size=12) / 9 for word, vector in list(vectors.items())[::3]
    }
    return store.import_vectors(vectors, "v")


def test_analogies_agree_with_gensim(store, mixed_case_model, gensim_data_directory):
    sections = mixed_case_model.to_gensim().evaluate_word_analogies(
        gensim_data_directory / "questions-words.txt"
    )[1]
    actual = store.evaluate("google")
    assert (actual[-1].section, actual[-1].total) == ("total", 19544) and 0.2 < actual[-1].score < 0.9
    assert [(round((row.score or 0) * row.covered), row.covered) for row in actual] == [
        (len(section["correct"]), len(section["correct"]) + len(section["incorrect"])) for section in sections
    ]


def test_pairs_agree_with_gensim(store, gensim_data_directory):
    reference = KeyedVectors.load_word2vec_format(gensim_data_directory / "lee_fasttext.vec")
    store.import_vectors(reference, "v")
    for name, file_name in (("wordsim353", "wordsim353.tsv"), ("simlex999", "simlex999.txt")):
        _, spearman, oov_percentage = reference.evaluate_word_pairs(gensim_data_directory / file_name)
        [row] = store.evaluate(name)
        assert (row.score, 100 - 100 * row.covered / row.total) == pytest.approx(
            (spearman[0], oov_percentage), abs=1e-4
        )


def test_google_news_accuracy_matches_reference(store):
    if not (path := os.environ.get("LEXSTORE_GOOGLE_NEWS")):
        pytest.skip("LEXSTORE_GOOGLE_NEWS does not name the Google News sample")
    store.import_vectors(path)
    total = store.evaluate("google")[-1]
    assert (round(total.score * total.covered), total.covered) == (7394, 11312)


def test_sparse_model_score_agrees_with_analogy(news_store, tmp_path):
    model, dataset_path = news_store.model("ppmi"), tmp_path / "set.txt"
    questions = [model.words[row : row + 3] for row in range(50, 80, 3)]
    answers = [model.analogy(*question, 2)[index % 2].word for index, question in enumerate(questions)]
    dataset_path.write_text(
        "".join(
            f"{' '.join(question)} {answer}\n" for question, answer in zip(questions, answers, strict=True)
        )
    )
    assert news_store.evaluate(dataset_path, model="ppmi") == [("set.txt", "total", 0.5, 10, 10)]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 3)), max_size=20))
def test_weighted_spearman_equals_spearman_of_repeated_items(rows):
    gold_scores, model, multiplicities = np.array([(0, 1, 1), (1, 2, 1), *rows], float).T
    dataset = test_sets.Dataset("x", [], gold_scores.tolist(), [])
    [actual] = evaluation._compute_weighted_scores(
        dataset, np.arange(len(gold_scores)), model, multiplicities[None]
    )
    assert actual == pytest.approx(
        spearmanr(*(np.repeat(side, multiplicities.astype(int)) for side in (gold_scores, model)))[0]
    )


def test_models_are_compared_on_common_items(store, tmp_path, run_cli):
    generator, words = np.random.default_rng(0), [f"w{row}" for row in range(400)]
    matrix = generator.normal(size=(400, 5))
    model = store.import_vectors(matrix, "good", words=words)
    store.import_vectors((matrix + generator.normal(size=matrix.shape))[:300], "noisy", words=words[:300])
    store.import_vectors(matrix + generator.normal(size=matrix.shape) / 100, "near_copy", words=words)
    pairs = list(zip(words[::2], words[1::2], strict=True))
    gold_scores = [model.similarity(*pair) + generator.normal() / 4 for pair in pairs]
    dataset_path = tmp_path / "set.tsv"
    dataset_path.write_text(
        "".join(f"{a}\t{b}\t{score}\n" for (a, b), score in zip(pairs, gold_scores, strict=True))
    )
    first, noisy, near_copy = table = store.evaluate(dataset_path, model=["good", "noisy", "near_copy"])
    assert [(row.common, row.covered, row.total) for row in table] == [
        (150, 200, 200),
        (150, 150, 200),
        (150, 200, 200),
    ]
    assert first.score == pytest.approx(
        spearmanr(gold_scores[:150], [model.similarity(*pair) for pair in pairs[:150]])[0]
    )
    assert first.low < first.score < first.high and first.difference is None
    assert noisy.difference == pytest.approx(noisy.score - first.score) and noisy.difference_high < 0
    assert (
        near_copy.difference_low < 0 < near_copy.difference_high < (first.high - first.low) / 5
    )  # it is paired
    rows = run_cli("evaluate", store.path, dataset_path, "--model", "good", "--model", "noisy", "--json").rows
    assert rows == table.to_dicts()[:2]


@pytest.fixture
def toy_store(store):
    store.import_vectors({"cat": [1, 0], "dog": [3, 1], "car": [1, 1], "sky": [0, 1]}, "v")
    return store


@pytest.mark.parametrize(
    "text",
    [
        "cat dog 9.5\ncat car 2\ncat sky 3\ncat emu 1",
        "# comment\r\nCAT\tDog\t9.5\r\n\r\ncat\tcar\t2\r\ncat\tsky\t3\r\ncat\temu\t1\r\n",
        "\ufeffWord 1,Word 2,Human (mean)\ncat,dog,9.5\ncat,car,2\n,,\ncat,sky,3\ncat,emu,1\n",
        'My set\nw1;w2;s\n"cat";"dog";9,5\ncat;car;2\ncat;sky;3\ncat;emu;1\n',
    ],
)
def test_pair_dataset_is_read_in_each_layout(toy_store, tmp_path, text):
    (tmp_path / "set").write_bytes(text.encode())
    assert toy_store.evaluate(tmp_path / "set") == [("set", "total", pytest.approx(0.5), 3, 4)]


@pytest.mark.parametrize(
    "text", [": one\ncat dog car sky\ncat dog emu sky\n", "a,b,c,answer\ncat,dog,car,sky\n\ncat,dog,emu,sky"]
)
def test_analogy_dataset_is_read_in_each_layout(toy_store, tmp_path, text):
    (tmp_path / "set").write_text(text)
    assert toy_store.evaluate(tmp_path / "set")[-1] == ("set", "total", 1, 1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cat dog 1\ncat car high\n", "line 2"),
        ("cat dog 1\ncat car nan\n", "line 2"),
        ("a b c d\ne f g h\ni j k l\nm n o\n", "line 4"),
        ("1,cat,dog,9\n2,cat,car,3\n", "two words and a score alone"),
        ("word1,word2,score\ncat,dog,n/a\ncat,car,3\n", "line 2"),
        ("", "no word pairs"),
    ],
)
def test_malformed_dataset_error_names_cause(toy_store, tmp_path, text, message):
    (tmp_path / "set").write_text(text)
    with pytest.raises(lexstore.InputError, match=message):
        toy_store.evaluate(tmp_path / "set")


def test_zero_coverage_returns_no_score(toy_store, caplog):
    assert toy_store.evaluate("google")[-1] == ("google", "total", None, 0, 19544)
    assert "0 of 19,544" in caplog.text
    assert toy_store.evaluate("google", samples=10)[-1].low is None
    with pytest.raises(lexstore.InputError, match="google, wordsim353, simlex999 or a file"):
        toy_store.evaluate("gogle")


def test_words_past_row_300_000_are_covered(store, tmp_path, monkeypatch):
    monkeypatch.setattr("lexstore.query.index.embedding_index.MIN_INDEXED_ROWS", 10**6)
    matrix = np.vstack([np.full((300_000, 2), -1), [[1, 0], [3, 1], [1, 1], [0, 1]]])
    store.import_vectors(matrix, "v", words=[*map(str, range(300_000)), "cat", "dog", "car", "sky"])
    (tmp_path / "set").write_text("cat dog car sky\n")
    assert store.evaluate(tmp_path / "set") == [("set", "total", 1, 1, 1)]
