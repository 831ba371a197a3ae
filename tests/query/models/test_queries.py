"""Dense models compared with gensim, and edge cases of word-vector queries."""

import copy
import csv
import io
import os

import numpy as np
import pytest
from gensim.models import KeyedVectors

import lexstore


def assert_same_neighbours(actual, expected):
    """Assert that the (word, score) lists `actual` and `expected` have equal words and close scores."""
    assert [word for word, _ in actual] == [word for word, _ in expected]
    assert [score for _, score in actual] == pytest.approx([score for _, score in expected], abs=2e-5)


@pytest.fixture(scope="module", params=["lee", "google news"])
def model_and_keyed_vectors(request, tmp_path_factory, gensim_data_directory):
    path = (
        gensim_data_directory / "lee_fasttext.vec"
        if request.param == "lee"
        else os.environ.get("LEXSTORE_GOOGLE_NEWS")
    )
    if not path:
        pytest.skip("LEXSTORE_GOOGLE_NEWS does not name the Google News sample")
    keyed_vectors = KeyedVectors.load_word2vec_format(path, limit=25_000)  # enough to have an index
    with lexstore.open(tmp_path_factory.mktemp("model_and_keyed_vectors") / "v.db", create=True) as store:
        store.import_vectors(keyed_vectors, "real")
        yield store.model(), keyed_vectors


@pytest.mark.filterwarnings("ignore:Call to deprecated")
def test_searches_match_gensim(model_and_keyed_vectors):
    model, keyed_vectors = model_and_keyed_vectors
    a, b, c, d = (keyed_vectors.index_to_key[row] for row in (40, 300, 700, 1200))
    for arguments in (
        {"positive": a},
        {"positive": [a, b], "negative": [c], "topn": 5},
        {"negative": d},
        {"positive": [(a, 2.0), (b, -0.5), keyed_vectors[c]]},
        {"positive": [300], "restrict_vocab": 500},
    ):
        assert_same_neighbours(model.most_similar(**arguments), keyed_vectors.most_similar(**arguments))
    assert_same_neighbours(
        model.most_similar_cosmul([a, b], [c]), keyed_vectors.most_similar_cosmul([a, b], [c])
    )
    assert_same_neighbours(model.analogy(c, a, b), keyed_vectors.most_similar([a, b], [c]))
    assert_same_neighbours(
        model.analogy(c, a, b, method="mul"), keyed_vectors.most_similar_cosmul([a, b], [c])
    )
    assert_same_neighbours(
        model.similar_by_vector(keyed_vectors[d]), keyed_vectors.similar_by_vector(keyed_vectors[d])
    )
    assert_same_neighbours(model.similar_by_word(d, 3), keyed_vectors.similar_by_word(d, 3))
    assert model.most_similar(a, topn=None) == pytest.approx(
        keyed_vectors.most_similar(a, topn=None), abs=1e-5
    )


def test_lookups_match_gensim(model_and_keyed_vectors):
    model, keyed_vectors = model_and_keyed_vectors
    words = [keyed_vectors.index_to_key[row] for row in (40, 300, 700, 1200)]
    assert model.similarity(*words[:2]) == pytest.approx(keyed_vectors.similarity(*words[:2]), abs=1e-6)
    assert model.distance(*words[:2]) == pytest.approx(keyed_vectors.distance(*words[:2]), abs=1e-6)
    word_lists = [*words[:2], words[0], "no-such-word"], words[2:]
    assert model.n_similarity(*word_lists) == pytest.approx(keyed_vectors.n_similarity(*word_lists), abs=1e-6)
    assert model.doesnt_match([*words, "no-such-word"]) == keyed_vectors.doesnt_match(words)
    assert model.get_mean_vector(word_lists[0]) == pytest.approx(
        keyed_vectors.get_mean_vector(word_lists[0]), abs=1e-6
    )
    assert np.array_equal(model[words], keyed_vectors[words])
    assert model.get_vector(words[0], norm=True) == pytest.approx(
        keyed_vectors.get_vector(words[0], norm=True), abs=1e-6
    )
    assert (
        model.index_to_key == keyed_vectors.index_to_key and model.key_to_index == keyed_vectors.key_to_index
    )
    assert (model.get_index(words[1]), model.word_at(300), len(model)) == (300, words[1], len(keyed_vectors))
    assert np.array_equal(model.vectors, keyed_vectors.vectors)
    assert_same_neighbours(model.to_gensim().most_similar(words[0]), keyed_vectors.most_similar(words[0]))


def test_batches_equal_single_queries(model_and_keyed_vectors, caplog):
    model, keyed_vectors = model_and_keyed_vectors
    words = keyed_vectors.index_to_key[100:250]
    batch_rows = model.most_similar_many(["no-such-word", *words], topn=3)
    assert [row.query for row in batch_rows] == [word for word in words for _ in range(3)]
    assert_same_neighbours(
        [(row.word, row.similarity) for row in batch_rows],
        [hit for word in words for hit in model.most_similar(word, topn=3)],
    )
    assert "no-such-word" in caplog.text
    questions = [words[:3], words[3:6]]
    for method in ("add", "mul"):
        single_results = [hit for question in questions for hit in model.analogy(*question, 2, method)]
        assert_same_neighbours(
            [(row.word, row.similarity) for row in model.analogy_many(questions, 2, method)], single_results
        )
    pairs = model.similarity_many([words[:2], (words[0], "no-such-word")])
    assert [row.similarity for row in pairs] == [pytest.approx(model.similarity(*words[:2])), None]


@pytest.fixture
def small_model(store):
    return store.import_vectors(
        {"a": [1, 0], "near": [0.9, 0.1], "big": [9, 9], "c": [-1, 0], "z": [0, 0]}, "v"
    )


def test_neighbours_are_ranked_by_cosine_and_exclude_zero_vectors(small_model):
    assert_same_neighbours(small_model.most_similar("a"), [("near", 0.993884), ("big", 0.707107), ("c", -1)])
    assert small_model.similarity("a", "big") == pytest.approx(0.707107)
    assert [hit.word for hit in small_model.analogy("a", "near", "big")] == ["c"]
    for run_query in (lambda: small_model.most_similar("z"), lambda: small_model.similarity("a", "z")):
        with pytest.raises(lexstore.InputError, match="'z'.* is zero"):
            run_query()


def test_cosines_are_correct_at_extreme_norms(store):
    model = store.import_vectors({"huge": [3e30, 4e30], "small": [3e-30, 4e-30], "x": [1, 0]}, "v")
    for _ in range(2):
        assert model.similarity("huge", "small") == pytest.approx(1)
        assert dict(model.most_similar("x")) == pytest.approx({"huge": 0.6, "small": 0.6})
        model.load()


def test_filters_apply_before_top_k_selection(small_model, news_store):
    assert_same_neighbours(small_model.most_similar("a", topn=1, among=["c", "unknown"]), [("c", -1)])
    assert small_model.most_similar("a", among=[]) == []
    with pytest.raises(lexstore.InputError, match="without frequencies"):
        small_model.most_similar("a", min_frequency=2)
    frequency = dict(news_store.words(None))
    for name in ("svd", "ppmi"):
        model = news_store.model(name)
        all_neighbours = model.most_similar("police", topn=len(model))
        expected = [
            hit for hit in all_neighbours if 20 <= frequency[hit.word] <= 40 and hit.word.startswith("s")
        ]
        assert_same_neighbours(
            model.most_similar("police", topn=5, min_frequency=20, max_frequency=40, where="word glob 's*'"),
            expected[:5],
        )
    with pytest.raises(lexstore.InputError, match="no such column"):
        news_store.model().most_similar("police", where='"frequncy" > 3')


def test_returned_values_cannot_change_the_model(small_model):
    for _ in range(2):
        small_model["a"][0] = 7
        assert small_model["a"].tolist() == [1, 0]
        with pytest.raises(ValueError):
            small_model.vectors[0, 0] = 7
    with pytest.raises(TypeError):
        small_model.words.sort()
    copy.copy(small_model.words).sort()
    assert small_model.words[:2] == ["a", "near"]


@pytest.mark.parametrize(
    "run_query",
    [
        lambda model: model.most_similar(),
        lambda model: model.most_similar("a", topn=-1),
        lambda model: model.most_similar("a", topn=2.5),
        lambda model: model.most_similar(["a"], ["a"]),
        lambda model: model.most_similar(2.5),
        lambda model: model.similar_by_vector([1, 2, 3]),
        lambda model: model.similar_by_vector([1, np.nan]),
        lambda model: model.similarity("a", None),
        lambda model: model.similarity("a", ["a"]),
        lambda model: model.word_at(5),
        lambda model: model.most_similar_many("a"),
        lambda model: model.similarity_many(["ab"]),
        lambda model: model.similarity_many([7]),
        lambda model: model.analogy("a", "big", "c", method="divide"),
    ],
)
def test_invalid_arguments_are_input_errors(small_model, run_query):
    with pytest.raises(lexstore.InputError):
        run_query(small_model)


@pytest.mark.parametrize(
    ("query", "expected_suggestion"),
    [
        ("oslo", "Oslo"),
        ("tea", "tea_NOUN"),
        ("cafe", "café"),
        ("enice", "venice"),
        ("venzie", "venice"),
        ("new york", "New_York"),
    ],
)
def test_imported_keys_match_exactly_and_errors_suggest(store, query, expected_suggestion):
    store.ingest(["a corpus that lower-cases its words"])
    keys = ["Oslo", "maße", "masse", "tea_NOUN", "café", "venice", "New_York"]
    model = store.import_vectors(np.eye(7), "v", words=keys)
    assert (model.get_index("maße"), query in model, "Venice" in model) == (1, False, False)
    with pytest.raises(KeyError, match=expected_suggestion) as error_info:
        model.most_similar(query)
    assert (error_info.value.word, error_info.value.suggestions[0]) == (query, expected_suggestion)


@pytest.mark.parametrize("word", ["", " ", "\udcff", "ʘ\x00ʘ", "x" * 100_000, "ʘʘʘʘ", "police zebra"])
def test_malformed_words_are_unknown_even_with_guess(news_store, word):
    for model in (news_store.model(guess=True), news_store.model("counts")):
        assert word not in model
        with pytest.raises(lexstore.UnknownWordError) as error_info:
            model.most_similar(word)
        assert len(str(error_info.value)) < 500


def test_a_nul_separates_words_in_a_query_as_in_a_corpus(store):
    store.ingest(["x a\0b y", "z a z"])
    assert store.contexts("a\0b") == store.contexts("a b") == [("x", 1, 1), ("y", 1, 1)]


def test_csv_output_quotes_carriage_return(news_store, run_cli):
    out = run_cli("sql", news_store.path, "select 'a' || char(13) || '=1+1' as cell", "--csv").out
    assert list(csv.reader(io.StringIO(out, newline=""))) == [["cell"], ["a\r=1+1"]]


def test_trained_model_normalises_queries_and_estimates_unknown_words(news_store):
    model = news_store.model()
    assert model.key("POLICE") == "police"
    [(rare_word, _)] = news_store.words(1, where="frequency = 1")
    with pytest.raises(KeyError, match="occurs once.*minimum count of 3"):
        model[rare_word]
    guessing_model = news_store.model(guess=True)
    assert "palestinianz" not in guessing_model
    assert guessing_model.most_similar("palestinianz")[0].word.startswith("palestin")
    assert np.isfinite(model.similarity("prime minister", "government"))


def test_fasttext_oov_neighbours_match_gensim(store, gensim_data_directory):
    from gensim.models.fasttext import load_facebook_vectors

    keyed_vectors = load_facebook_vectors(str(gensim_data_directory / "lee_fasttext.bin"))
    model = store.import_vectors(gensim_data_directory / "lee_fasttext.bin", "ft")
    assert "naïvest" not in model
    assert_same_neighbours(
        model.most_similar("naïvest", topn=3), keyed_vectors.most_similar("naïvest", topn=3)
    )
    with pytest.raises(KeyError):
        store.model(guess=False)["naïvest"]


def test_model_reflects_rename_replace_and_drop(store, small_model):
    assert small_model.similarity("a", "c") == -1
    store.rename_model("v", "w")
    assert small_model.most_similar("a").caption == "model: w"
    store.import_vectors({"a": [1, 0], "c": [0, 1]}, "w", replace=True)
    assert (small_model.similarity("a", "c"), len(small_model)) == (0, 2)
    store.drop_model("w")
    with pytest.raises(lexstore.InputError, match="no model named 'w'"):
        small_model.similarity("a", "c")


def test_changed_corpus_logs_one_warning(store, caplog):
    store.ingest(["the cat sat on the mat", "the dog sat on the log"])
    store.embed(dim=2, min_count=1)
    store.ingest(["more text"])
    store.model(), store.model()
    assert caplog.text.count("the corpus has changed since 'svd'") == 1


def test_corrupting_sql_edits_raise_store_error(store, small_model):
    store.sql(
        "update vectors set vector = ? where word = 'near'", [np.float32([np.nan, 1]).tobytes()], write=True
    )
    assert small_model.most_similar("a", topn=1)[0].word == "big"
    store.sql("update vectors set vector = x'00' where word = 'near'", write=True)
    with pytest.raises(lexstore.StoreError, match="damaged"):
        small_model.most_similar("a")
    store.sql("update embeddings set size = 1e15", write=True)
    with pytest.raises(lexstore.StoreError, match="damaged"):
        store.model().load()
    store.ingest(["x y z"])
    store.sql("delete from words where word = 'y'", write=True)
    with pytest.raises(lexstore.StoreError, match="check"):
        store.model("counts").most_similar("x")


@pytest.mark.parametrize(
    "edits",
    [
        ["update vectors set row = 1e12 where word = 'c'", "update embeddings set size = 1e12 + 1"],
        ["update vectors set vector = x''", "update embeddings set dimension = 0"],
        ["update embeddings set dimension = 1e12"],
        ["update vectors set vector = 5 where word = 'b'"],
    ],
)
def test_invalid_stored_shapes_are_rejected(store, tmp_path, edits):
    store.import_vectors({"a": [1, 0], "b": [1, 1], "c": [0, 1]}, "v")
    for edit in edits:
        store.sql(edit, write=True)
    for run_query in (lambda: store.model().most_similar("a"), lambda: store.export(tmp_path / "v.npz")):
        with pytest.raises(lexstore.StoreError, match="damaged"):
            run_query()


def test_an_unknown_phrase_is_explained_with_or_without_spaces(news_store):
    messages = set()
    for text in ("police the palestinian said", "police-the-palestinian-said"):
        with pytest.raises(lexstore.UnknownWordError) as error_info:
            news_store.model()[text]
        messages.add(str(error_info.value))
    assert len(messages) == 1 and "not in the model" not in messages.pop()


def test_getitem_accepts_300_000_keys(small_model):
    assert small_model[["a", "big", "c"] * 100_000].sum(0).tolist() == [900_000, 900_000]


def test_sentence_similarity_drops_unknown_words(store, caplog):
    vectors = {"the": [4, 0, 0], "cat": [0, 1, 0], "dog": [0, 1, 1], "U.S.": [0, 0, 2]}
    model = store.import_vectors(vectors, "v")
    [row] = model.sentence_similarity_many([("the cat, purring!", ["the", "dog", "dog"])])
    assert (row.similarity, row.dropped) == (pytest.approx(18 / np.sqrt(17 * 24)), ["purring"])
    assert model.sentence_similarity("U.S. cat woof", "dog") == pytest.approx(3 / np.sqrt(10))
    assert "woof" in caplog.text
    for empty in ("woof", "", []):
        with pytest.raises(lexstore.UnknownWordError, match="nothing is left"):
            model.sentence_similarity("cat", empty)
    assert model.sentence_similarity_many([("cat", "woof")])[0].similarity is None


def test_sif_weights_words_by_frequency(news_store):
    model = news_store.model()
    relative_frequency = dict(zip(model.words, model.frequencies / model.frequencies.sum(), strict=True))
    a, b = (
        sum(model[w] * 1e-3 / (1e-3 + relative_frequency[w]) for w in text.split())
        for text in ("the police", "the fire")
    )
    expected = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    assert model.sentence_similarity("The police.", "the fire", "sif") == pytest.approx(expected, abs=1e-5)
    assert expected < model.sentence_similarity("the police", "the fire") - 0.1


def test_sentence_similarities_match_reference_values(store, data_directory):
    model = store.import_vectors(data_directory / "glove-sample.txt.gz")
    other_sentences = ("a computer is in the store", "the cat sits on the mat")
    similarities = [model.sentence_similarity("the cat is on the mat", other) for other in other_sentences]
    assert similarities == pytest.approx([0.89722, 0.96408], abs=1e-5)


def test_query_commands_print_rows_and_report_errors(store, small_model, run_cli, tmp_path, monkeypatch):
    path, list_path = store.path, tmp_path / "list.txt"
    assert run_cli("similarity", path, "a", "c", "--json").rows == [{"a": "a", "b": "c", "similarity": -1}]
    assert run_cli("neighbors", path, "a").out.startswith("model: v\n")
    assert run_cli("analogy", path, "a", "near", "big", "--method", "mul", "--json").rows[0]["word"] == "c"
    assert run_cli("vector", path, "big", "--row", 0, "--json").rows == [
        {"row": 2, "word": "big", "vector": [9, 9]},
        {"row": 0, "word": "a", "vector": [1, 0]},
    ]
    assert "9.0" in run_cli("vector", path, "big", "--csv").out
    assert [row["word"] for row in run_cli("words", path, "--top", 2, "--json").rows] == ["a", "near"]
    assert {"name": "default model", "value": "v"} in run_cli("info", path, "--json").rows
    list_path.write_text("c\nbig\n")
    assert (
        run_cli("neighbours", path, "a", "--among", list_path, "--top", 1, "--json").rows[0]["word"] == "big"
    )
    assert [
        row["query"] for row in run_cli("neighbours", path, "--file", list_path, "--top", 1, "--json").rows
    ] == ["c", "big"]
    list_path.write_text("sentence1\tsentence2\na, near\tc gone\n")
    assert run_cli("sentences", path, "--file", list_path, "--json").rows[0]["dropped"] == ["gone"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a,c\r\na,gone\r\n")))
    assert [row["similarity"] for row in run_cli("similarity", path, "--file", "-", "--json").rows] == [
        -1,
        None,
    ]
    for command, *arguments in (
        ["similarity", "a"],
        ["neighbours", "neer"],
        ["sentences", "a", "gone"],
        ["neighbours", "a", "--model", "x"],
    ):
        outcome = run_cli(command, path, *arguments)
        assert outcome.status and not outcome.out and outcome.err.count("\n") == 1


def test_bootstrap_option_adds_intervals_and_stability(news_store, run_cli):
    [row] = run_cli(
        "similarity", news_store.path, "police", "people", "--bootstrap", 20, "--model", "ppmi", "--json"
    ).rows
    assert row["low"] < row["high"]
    rows = run_cli("neighbours", news_store.path, "police", "--bootstrap", 20, "--top", 2, "--json").rows
    assert len(rows) == 2 and "stability" in rows[0]


def test_output_escapes_markup_and_control_characters(store, run_cli):
    special_words = ["=1+1", "[bold]", "<b>", "$x$", "o'clock", "%", "\x1b[31m"]
    model = store.import_vectors(np.ones((8, 2)), "v", words=["a", *special_words])
    assert [row["word"] for row in run_cli("neighbours", store.path, "a", "--json").rows] == special_words
    output = run_cli("neighbours", store.path, "a").out
    assert "[bold]" in output and "\x1b" not in output
    assert list(csv.reader(io.StringIO(run_cli("neighbours", store.path, "a", "--csv").out)))[1][0] == "'=1+1"
    assert "<b>" not in model.most_similar("a")._repr_html_()
    assert store.sql("select similarity(?, ?)", ["o'clock", "%"])[0][0] == pytest.approx(1)
