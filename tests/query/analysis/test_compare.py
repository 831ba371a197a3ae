"""Comparison of embeddings and sub-corpora, on synthetic changes and against SciPy."""

import random
import re
from collections import Counter

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.stats import ortho_group

import lexstore
from lexstore import Document, InputError, UnknownWordError
from lexstore.query.analysis import change_scores, operands
from lexstore.query.corpus import subcorpora
from lexstore.store.corpus import chunks

HALVES = ("half = 0", "half = 1")


def create_split_store(path, texts, swapped_words=()):
    """Create a store at `path` with two random halves of `texts`, exchanging `swapped_words` in one."""
    texts = random.Random(1).sample(texts, len(texts))
    replacements = dict(zip(swapped_words, reversed(swapped_words), strict=True))
    for index in range(1, len(texts), 2):
        texts[index] = re.sub(
            r"\w+", lambda match: replacements.get(match[0], match[0]), texts[index].lower()
        )
    store = lexstore.open(path, create=True)
    store.ingest(Document(text, metadata={"half": index % 2}) for index, text in enumerate(texts))
    return store


@pytest.fixture(scope="module")
def articles(gensim_data_directory):
    return (gensim_data_directory / "head500.noblanks.cor").read_text(encoding="utf-8").splitlines()


@pytest.fixture(scope="module")
def swapped_store(tmp_path_factory, articles):
    with create_split_store(tmp_path_factory.mktemp("swapped") / "s.db", articles, ("war", "water")) as store:
        store.embed(name="first", where=HALVES[0], dim=60)
        store.embed(name="second", where=HALVES[1], dim=40)
        yield store


@pytest.mark.parametrize("operand_names", [HALVES, ("first", "second")])
def test_swapped_words_rank_first(swapped_store, operand_names):
    table = swapped_store.compare(*operand_names)
    assert {row.word for row in table[:2]} == {"war", "water"}
    assert [row.significant for row in table[:4]] == [True, True, False, False]


def test_random_halves_have_at_most_one_significant_word(tmp_path, articles):
    with create_split_store(tmp_path / "s.db", articles) as store:
        table = store.compare(*HALVES, topn=None)
    assert len(table) > 300 and sum(row.significant for row in table) <= 1
    frequency = np.log([row.frequency_a for row in table])
    assert np.corrcoef(frequency, [row.distance for row in table])[0, 1] < -0.1
    assert abs(np.corrcoef(frequency, [row.score for row in table])[0, 1]) < 0.05


@pytest.mark.parametrize("swapped_words", [(), ("sword", "mother")])
def test_swapped_words_are_significant_in_shakespeare(tmp_path, data_directory, swapped_words):
    texts = [path.read_text(encoding="utf-8") for path in sorted((data_directory / "shakespeare").iterdir())]
    with create_split_store(tmp_path / "s.db", texts, swapped_words) as store:
        table = store.compare(*HALVES)
    significant_words = {row.word for row in table if row.significant}
    assert set(swapped_words) <= significant_words and len(significant_words - set(swapped_words)) <= 2


def test_ranking_ignores_subword_smoothing(swapped_store):
    for name, where, dim in (("plain1", HALVES[0], 60), ("plain2", HALVES[1], 40)):
        swapped_store.embed(name=name, where=where, dim=dim, subwords=False)
    subword_table, baseline_table = (
        swapped_store.compare("first", "second"),
        swapped_store.compare("plain1", "plain2"),
    )
    assert [(row.word, row.score, row.significant, row.distance) for row in subword_table] == [
        (row.word, row.score, row.significant, row.distance) for row in baseline_table
    ]


def test_the_table_agrees_with_the_models(swapped_store, run_cli):
    a, b = swapped_store.model("first"), swapped_store.model("second")
    [row] = run_cli("compare", swapped_store.path, "first", "second", "--top", 1, "--json").rows
    assert row["frequency_b"] == b.frequencies[b.get_index(row["word"])]
    assert row["neighbours_a"] == [word for word, _ in a.most_similar(row["word"], topn=3)]
    rows = run_cli("compare", swapped_store.path, "first", "second", "Music", "--json").rows
    for side, model in (("a", a), ("b", b)):
        words, cosines = zip(*model.most_similar("music"), strict=True)
        assert tuple(row[f"word_{side}"] for row in rows) == words
        assert [row[f"similarity_{side}"] for row in rows] == pytest.approx(cosines, abs=1e-5)


def test_distances_match_scipy_procrustes(monkeypatch):
    monkeypatch.setattr(change_scores, "_SINGULAR_VALUE_POWER", 0)
    generator = np.random.default_rng(0)
    a = generator.normal(size=(100, 6))
    b = a @ ortho_group.rvs(6, random_state=0) + generator.normal(size=a.shape) * 0.3
    actual = change_scores.compute_aligned_distances(a, b, np.full(100, 50.0))

    def normalise_rows(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    a, b = (normalise_rows(normalise_rows(rows) - normalise_rows(rows).mean(axis=0)) for rows in (a, b))
    for row in range(100):
        is_other_fold = np.arange(100) % 5 != row % 5
        rotation = orthogonal_procrustes(a[is_other_fold], b[is_other_fold])[0]
        assert actual[row] == pytest.approx(np.linalg.norm(a[row] @ rotation - b[row]) / 2**0.5, abs=1e-4)


def test_scores_remove_frequency_trend():
    generator = np.random.default_rng(0)
    frequency, dispersion = np.exp(generator.uniform(3, 9, 5000)), generator.uniform(0.1, 1, 5000)
    noise = generator.normal(size=5000)
    noise[:50] = 12
    distance = (1.5 - 0.05 * np.log(frequency * dispersion) + noise * 0.2 * frequency**-0.25) ** 2
    actual = change_scores.compute_change_scores(distance, frequency, dispersion)
    assert np.abs(actual - noise)[50:].mean() < 0.1
    assert np.flatnonzero(actual > change_scores.compute_score_threshold(5000)).tolist() == list(range(50))


def test_rotated_vectors_without_frequencies_have_zero_distance(store):
    matrix = np.random.default_rng(0).normal(size=(400, 8))
    matrix[9] = 0
    names, rotated_matrix = [f"w{index}" for index in range(400)], matrix @ ortho_group.rvs(8, random_state=0)
    store.import_vectors(matrix, "plain", words=names)
    store.import_vectors(rotated_matrix, "rotated", words=names)
    table = store.compare("plain", "rotated", topn=None)
    assert len(table) == 399 and max(row.distance for row in table) < 1e-4
    assert not any(row.significant or row.frequency_a for row in table)


def test_effective_document_count_is_exact_across_blocks(store, monkeypatch):
    generator = random.Random(0)
    documents = [generator.choices("abc", [9, 3, 1], k=size) for size in (5, 30_000, 7, 12_000, 2)]
    store.ingest(documents)
    scan_chunks = chunks.scan_chunks
    monkeypatch.setattr(chunks, "scan_chunks", lambda connection, ids: scan_chunks(connection, ids, 100))
    counts = np.array([[Counter(document)[word] for word in "abc"] for document in documents])
    with store._database.read() as connection:
        actual = operands.count_effective_documents(
            connection, subcorpora.get_training_document_ids(connection, None), list("abcz")
        )
    assert actual[:3] == pytest.approx(counts.sum(0) ** 2 / (counts**2).sum(0)) and np.isnan(actual[3])


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (("first", "secnd"), {}, InputError, "no model named 'secnd'"),
        (("1800-1899", "second"), {}, InputError, "year between"),
        (("first", "second", "world war"), {}, UnknownWordError, "is a phrase.*phrases=True"),
        (("first", "ppmi"), {}, InputError, "cannot be compared"),
        (("first", "half = 2"), {}, InputError, "no document meets"),
        (("first", "year < 5"), {}, InputError, "no such column"),
        (("first", "second"), {"min_count": 5000}, InputError, "lower min_count"),
        (("first", "second", "musik"), {}, UnknownWordError, "music"),
        (("first", "second", "godwin"), {}, UnknownWordError, "too rare on the side 'second'"),
    ],
)
def test_compare_rejects_invalid_arguments(swapped_store, arguments, options, error, message):
    with pytest.raises(error, match=message):
        swapped_store.compare(*arguments, **options)


def test_overlapping_operands_log_warning_and_leave_store_unchanged(swapped_store, caplog):
    initial_state = swapped_store.path.read_bytes(), sorted(swapped_store.path.parent.iterdir())
    caption = swapped_store.compare("first", "half >= 0").caption
    assert caption.startswith("a: first (125 documents); b: half >= 0 (250 documents)")
    assert "125 documents in common" in caplog.text
    assert (swapped_store.path.read_bytes(), sorted(swapped_store.path.parent.iterdir())) == initial_state
