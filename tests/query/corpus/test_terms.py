"""One table of typed terms through every command, method and SQL function, and the resolver's other rules."""

import random

import numpy as np
import pytest

import lexstore
from lexstore.embed.fasttext import compute_oov_vector
from lexstore.query.corpus.terms import TermError

SENTENCES = [
    "The king, and the queen, rule a great nation.",
    "To be, or not to be: who's there?",
    "Give us liberty, freedom and peace in war.",
    "Rich men and poor women pay $5 or 50% to @user for C++ #snp lessons.",
    "A well-known café sells tea.",
]


def make_documents():
    """Return 60 documents of `SENTENCES`, each followed by their words in a seeded random order."""
    generator = random.Random(0)
    words = [f"w{index}" for index in range(40)] + "king queen men women rich poor peace war".split()
    return [
        lexstore.Document(
            "\n\n".join([*SENTENCES, " ".join(generator.choices(words, k=60))]), f"d{index}", {"n": index}
        )
        for index in range(60)
    ]


@pytest.fixture(scope="module")
def corpus_store(tmp_path_factory):
    with lexstore.open(tmp_path_factory.mktemp("terms") / "terms.db", create=True) as store:
        store.ingest(make_documents())
        store.embed(dim=10, min_count=1)
        store.embed(name="second", dim=8, min_count=1)
        yield store


def select_value(store, expression, *parameters):
    return store.sql(f"select {expression}", parameters)[0][0]


def list_model_queries(model):
    """Return, by name, a function from a term to the answer of each method of `model`."""
    return {
        "getitem": lambda term: model[term].tolist(),
        "get_vector": lambda term: model.get_vector(term, norm=True).tolist(),
        "get_mean_vector": lambda term: model.get_mean_vector([term]).tolist(),
        "entries": lambda term: model.entries([term])[0].vector,
        "similarity": lambda term: round(model.similarity(term, "queen"), 4),
        "distance": lambda term: round(model.distance("queen", term), 4),
        "n_similarity": lambda term: round(model.n_similarity([term], ["queen"]), 4),
        "similarity_many": lambda term: round(model.similarity_many([(term, "war")], strict=True)[0][2], 4),
        "most_similar": lambda term: model.most_similar(term),
        "most_similar_cosmul": lambda term: model.most_similar_cosmul([term, "men"], ["women"]),
        "analogy": lambda term: model.analogy("men", term, "women"),
    }


def list_store_queries(store):
    """Return, by name, a function from a term to the answer of each method of `store` and of its models."""
    queries = {
        "contexts": store.contexts,
        "concordance": store.concordance,
        "near": lambda term: store.concordance("the", near=term, window=20),
        "explain": lambda term: store.explain(term, "queen"),
        "explain ppmi": lambda term: store.explain("queen", term, model="ppmi"),
        "bootstrap_similarity": lambda term: round(store.bootstrap_similarity(term, "queen", 40)[0].low, 4),
        "bootstrap_neighbours": lambda term: store.bootstrap_neighbours(term, 2, 1, among=["queen"]),
    }
    for name in ("svd", "counts"):
        queries |= {f"{name} {key}": query for key, query in list_model_queries(store.model(name)).items()}
    return queries


COMMANDS = [
    "vector TERM",
    "similarity TERM queen",
    "similarity TERM queen --bootstrap 40",
    "neighbours TERM",
    "neighbours TERM --model ppmi",
    "analogy men TERM women",
    "contexts TERM",
    "concordance TERM",
    "explain TERM queen",
]
SQL_EXPRESSIONS = [
    "round(similarity(?, 'queen'), 4)",
    "round(similarity('queen', ?, 'counts'), 4)",
    "neighbours(?, 3)",
    "analogy('men', ?, 'women', 3)",
]


def run_query_command(run_cli, template, store, term):
    name, *arguments = (term if part == "TERM" else part for part in template.split())
    return run_cli(name, store.path, *arguments, "--json")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("King", "king"),
        ("king,", "king"),
        (" “King!” ", "king"),
        ("(king).", "king"),
        ("cafe\u0301", "café"),
        ("who’s", "who's"),
        ("To be, or not to be", "to be or not to be"),
        ("who's there?", "who's there"),
        ("well-known", "well known"),
        ("great... nation ...", "great nation"),
    ],
)
def test_every_interface_resolves_term_identically(corpus_store, run_cli, typed, expected):
    for name, query in list_store_queries(corpus_store).items():
        assert query(typed) == query(expected), name
    for expression in SQL_EXPRESSIONS:
        value = select_value(corpus_store, expression, typed)
        assert value is not None and value == select_value(corpus_store, expression, expected), expression
    for template in COMMANDS:
        actual_rows, expected_rows = (
            run_query_command(run_cli, template, corpus_store, term).rows for term in (typed, expected)
        )
        for actual_row, expected_row in zip(actual_rows, expected_rows, strict=True):
            for column, value in expected_row.items():
                if value != expected:  # some columns repeat the term as typed
                    close_value = pytest.approx(value, abs=1e-5) if isinstance(value, float) else value
                    assert actual_row[column] == close_value, template


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("a * nation", "separately"),
        ("a ? nation", "separately"),
        ("a [] nation", "separately"),
        ("a ... nation", "separately"),
        ("a…nation", "query 'a nation'"),
        ("king/queen", "query 'king queen'"),
        ("king / queen", "separately"),
        ("war|peace", "word glob 'war' or word glob 'peace'"),
        ("king?", "remove the '?'"),
        ("wom?n", "word glob 'wom?n'"),
        ("the kin?", "word glob 'kin?'"),
        ("King*", "word glob 'king*'"),
        ("C++", "query 'c'"),
        ("for C++", "query 'for c'"),
        ("#snp", "query 'snp'"),
        ("@user", "query 'user'"),
        ("$5", "query '5'"),
        ("50%", "query '50'"),
        (".5", "drops '.'"),
        ("well-", "drops '-'"),
        ("king & queen", "query 'king queen'"),
        ("well_known", "query 'well known'"),
        ("tea🍵", "query 'tea'"),
    ],
)
def test_every_interface_rejects_dropping_a_mark(corpus_store, run_cli, tmp_path, typed, hint):
    plot_path = tmp_path / "plot.svg"
    queries = list_store_queries(corpus_store) | {
        "compare": lambda term: corpus_store.compare("svd", "second", term),
        "plot_neighbours": lambda term: corpus_store.plot_neighbours(term, plot_path),
        "plot_axis": lambda term: corpus_store.plot_axis(term, "queen", plot_path),
        "guess": corpus_store.model(guess=True).most_similar,
    }
    for name, query in queries.items():
        with pytest.raises(lexstore.UnknownWordError) as error_info:
            query(typed)
        assert hint in str(error_info.value) or name.endswith(("mean_vector", "n_similarity")), name
    assert corpus_store.model().most_similar_many([typed]) == []
    assert corpus_store.model().analogy_many([("men", typed, "women")]) == []
    for expression in SQL_EXPRESSIONS:
        assert select_value(corpus_store, expression, typed) is None, expression
    for template in COMMANDS:
        outcome = run_query_command(run_cli, template, corpus_store, typed)
        assert outcome.status == 1 and hint in outcome.err, template


@pytest.mark.parametrize(
    ("typed", "plain_query"),
    [("Women pay $5 or 50% to", "women pay 5 or 50 to"), ("rich & men", "rich men"), ("King?", "king")],
)
def test_a_rejection_names_the_query_without_marks(corpus_store, typed, plain_query):
    with pytest.raises(TermError, match=f"query '{plain_query}'"):
        corpus_store.concordance(typed)
    assert corpus_store.concordance(plain_query).total >= 60


def test_compare_and_plots_ignore_sentence_punctuation(corpus_store, tmp_path):
    assert corpus_store.compare("svd", "second", "King,") == corpus_store.compare("svd", "second", "king")
    points = corpus_store.plot_neighbours(["King,", "king"], tmp_path / "plot.svg", topn=2)
    assert [point.word for point in points] == [
        "king",
        *dict(corpus_store.model().most_similar("king", topn=2)),
    ]


def test_a_stored_token_keeps_its_marks(store):
    store.ingest(["learn C++ or c #snp now? a|b lov* love"], split="whitespace")
    for token in ("C++", "#snp", "now?", "a|b", "lov*"):
        assert [line.match for line in store.concordance(token)] == [token]
        assert store.model().key(token) == token.lower()
    assert store.concordance("learn c++").total == 1
    assert store.model().sentence_similarity_many([("C++ #snp", "c")])[0].dropped == []
    with pytest.raises(TermError, match="wildcards"):
        store.model().most_similar("lear*")


def test_a_sentence_lists_its_dropped_symbols(corpus_store):
    [row] = corpus_store.model().sentence_similarity_many([("Who's there? C++, Zebra!", "pay $5 or -5")])
    assert row.dropped == ["zebra", "++", "$", "-"]


@pytest.mark.parametrize("model_name", ["svd", "ppmi"])
def test_phrase_caption_includes_occurrence_count(corpus_store, run_cli, caplog, model_name):
    expected = "'great nation' (60 occurrences)"
    for arguments in (["neighbours"], ["vector"], ["similarity", "king"], ["explain", "king"]):
        query = (arguments[0], corpus_store.path, "great nation", *arguments[1:], "--model", model_name)
        assert expected in run_cli(*query).out.splitlines()[0]
        assert run_cli(*query, "--csv").err.count(expected) == 1
    caplog.clear()
    corpus_store.model(model_name).similarity("great nation", "king")
    select_value(corpus_store, "similarity('great nation', word, ?) from words", model_name)
    assert caplog.text.count(expected) == 2
    assert "(7 occurrences)" in corpus_store.contexts("great nation", where="n < 7").caption


def test_a_list_is_averaged_although_it_occurs_as_a_phrase(corpus_store, run_cli, tmp_path):
    model = corpus_store.model()
    expected = dict(model.to_gensim().most_similar(["liberty", "freedom"]))
    for typed in ("liberty, freedom", "Liberty,freedom,"):
        assert dict(model.most_similar(typed)) == pytest.approx(expected, abs=1e-5)
    assert "list" in run_cli("neighbours", corpus_store.path, "liberty, freedom").out.splitlines()[0]
    assert "list" in model.most_similar("great nation, queen").caption
    assert [entry.word for entry in model.entries(["liberty, freedom"])] == ["liberty", "freedom"]
    with pytest.raises(lexstore.UnknownWordError, match="'fredom' is not in"):
        model.most_similar("liberty, fredom")
    with pytest.raises(TermError, match="is a list"):
        corpus_store.explain("liberty, freedom", "king")
    with pytest.raises(TermError, match="is a list"):
        corpus_store.bootstrap_neighbours("liberty, freedom")

    arguments = ["king, queen", "--axis", "rich, poor", "men, women", "-o", tmp_path / "axis.svg", "--json"]
    rows = run_cli("plot", corpus_store.path, *arguments).rows
    assert {row["word"] for row in rows} == {"king", "queen"}
    for row in rows:
        for column, pole in (("to_left", ["rich", "poor"]), ("to_right", ["men", "women"])):
            mean = sum(model[word] / np.linalg.norm(model[word]) for word in pole)
            cosine = mean @ model[row["word"]] / np.linalg.norm(mean) / np.linalg.norm(model[row["word"]])
            assert row[column] == pytest.approx(cosine, abs=1e-5)


LOWERCASE_KEYS = ["i", "love", "paris", "london", "france", "england", "école", "<UNK>"]


@pytest.fixture
def lowercase_model(store):
    matrix = np.random.default_rng(0).normal(size=(len(LOWERCASE_KEYS), 6))
    return store.import_vectors(matrix, "glove", words=LOWERCASE_KEYS)


def test_a_model_without_capitals_lowercases_the_query(store, lowercase_model, run_cli, tmp_path, caplog):
    reference = lowercase_model.to_gensim()
    outcome = run_cli("sentences", store.path, "I love Paris.", "I love London", "--json")
    expected = reference.n_similarity(["i", "love", "paris"], ["i", "love", "london"])
    assert outcome.rows[0]["similarity"] == pytest.approx(expected, abs=1e-6)
    assert outcome.rows[0]["dropped"] == [] and "lower-cased" in outcome.err
    questions = tmp_path / "questions.txt"
    questions.write_text(": capitals\nParis France London England\n")
    [row] = run_cli("analogy", store.path, "--file", questions, "--top", 1, "--json").rows
    assert row["word"] == reference.most_similar(["france", "london"], ["paris"])[0][0]
    for arguments in (["neighbours", "ÉCOLE"], ["similarity", "Paris", "i"], ["vector", "Paris"]):
        assert "lower-cased" in run_cli(arguments[0], store.path, *arguments[1:]).out.splitlines()[0]
    assert [hit.word for hit in lowercase_model.analogy("i", "love", "paris", among=["London"])] == ["london"]
    for _ in range(2):  # from the store, then from memory
        caplog.clear()
        rows = store.sql("select similarity(word, 'Paris') from vectors order by row")
        expected = [reference.similarity(word, "paris") for word in LOWERCASE_KEYS]
        assert [value for (value,) in rows] == pytest.approx(expected, abs=1e-6)
        assert caplog.text.count("lower-cased") == 1
        lowercase_model.load()


@pytest.mark.filterwarnings("ignore:Call to deprecated")
def test_gensim_methods_require_exact_keys(store, lowercase_model):
    reference = lowercase_model.to_gensim()
    assert select_value(store, "similarity('Paris', 'london')") is not None
    for model in (lowercase_model, reference):
        assert "Paris" not in model
        for method in (model.__getitem__, model.get_index, model.most_similar, model.most_similar_cosmul):
            for term in ("Paris", "paris, london"):
                with pytest.raises(KeyError):
                    method(term)
        with pytest.raises(KeyError):
            model.similarity("Paris", "london")
    sides = ["love", "Paris"], ["london"]
    assert lowercase_model.n_similarity(*sides) == pytest.approx(reference.n_similarity(*sides), abs=1e-6)
    assert store.model(exact_keys=False)["Paris"].tolist() == reference["paris"].tolist()


@pytest.mark.parametrize("cased_key", ["Oslo", "iPhone", "Москва", "#Tag", "@Me", "tea_NOUN"])
def test_one_capital_makes_a_model_case_sensitive(store, run_cli, cased_key):
    store.import_vectors(np.eye(3), "v", words=["paris", "zebra", cased_key])
    outcome = run_cli("vector", store.path, "Paris")
    assert outcome.status == 1 and "Close spellings: paris" in outcome.err


def test_a_pretokenised_corpus_without_capitals_lowercases_the_query(store, run_cli):
    store.ingest(["we love new york , and paris"], preset="tokenized")
    assert "lower-cased" in store.concordance("New York").caption
    assert store.concordance("york , and").total == 1
    assert "'york , and' (1 occurrence)" in run_cli("neighbours", store.path, "York , and").out
    store.ingest(["Rome"])
    with pytest.raises(lexstore.UnknownWordError, match="'Paris' is not in"):
        store.concordance("Paris")


def test_a_store_with_a_tokenizer_splits_no_query(store):
    def split_pairs(line):
        return [line[index : index + 2] for index in range(0, len(line), 2)]

    store.ingest(["北京大学很好", "a-b-c-"], tokenizer=split_pairs)
    model = store.model()
    assert [store.concordance(term).total for term in ("北京", "A-", "北京 大学")] == [1, 1, 1]
    assert model.sentence_similarity("北京 大学", ["北京", "大学"]) == pytest.approx(1)
    for query in (
        store.concordance,
        model.most_similar,
        lambda text: model.sentence_similarity(text, "很好"),
    ):
        for term in ("北京大学", "北京,", "北京-大学", "很好 北京,"):
            with pytest.raises(lexstore.UnknownWordError, match="tokenizer=.*split_pairs.*spaces between"):
                query(term)
    for query in (store.concordance, model.most_similar):
        with pytest.raises(lexstore.UnknownWordError, match="tokenizer=.*split_pairs.*spaces between"):
            query("很好 北京大学")


def test_a_store_with_a_tokenizer_drops_an_unknown_word_of_a_sentence(store):
    store.ingest(["the king is dead", "long live the queen"], tokenizer=str.split)
    model, pair = store.model(), ("the king is old", "the queen")
    expected = pytest.approx(0.7926, abs=1e-4)
    assert model.sentence_similarity(*pair) == expected
    assert select_value(store, "sentence_similarity(?, ?)", *pair) == expected
    [row] = model.sentence_similarity_many([pair])
    assert row.similarity == expected and row.dropped == ["old"]


def test_a_blob_is_a_vector_in_every_sql_function(store, lowercase_model):
    paris, london, france = (lowercase_model[word].tobytes() for word in ("paris", "london", "france"))
    reference = lowercase_model.to_gensim()
    expected = pytest.approx(reference.similarity("paris", "london"), abs=1e-6)
    for function in ("similarity", "sentence_similarity"):
        for arguments in ((paris, london), ("paris", london), (paris, "london")):
            assert select_value(store, f"{function}(?, ?)", *arguments) == expected
    cosines = [
        value for (value,) in store.sql("select similarity(a.vector, b.vector) from vectors a, vectors b")
    ]
    assert len(cosines) == 64 and -1 <= min(cosines) < 0 and max(cosines) == 1

    def select_words(expression, *parameters):
        query = f"select json_extract(value, '$.word') from json_each({expression})"
        return [word for (word,) in store.sql(query, parameters)]

    assert select_words("neighbours(?, 3)", paris) == list(
        dict(reference.most_similar([reference["paris"]], topn=3))
    )
    a, b, c = (reference.get_vector(word, norm=True) for word in ("paris", "france", "london"))
    expected_words = list(dict(reference.similar_by_vector(b - a + c, topn=8)))
    assert select_words("analogy(?, ?, ?, 8)", paris, france, london) == expected_words
    assert select_value(store, "similarity(zeroblob(24), 'paris')") is None
    for expression in (
        "similarity('emu', ?)",
        "sentence_similarity(?, 'i')",
        "neighbours(?, 1)",
        "analogy('i', ?, 'i', 1)",
    ):
        for blob in (b"", paris[:-1], lowercase_model["paris"].astype(float).tobytes()):
            with pytest.raises(lexstore.InputError, match=f"24 bytes.*not {len(blob)} bytes"):
                select_value(store, expression, blob)
    with pytest.raises(lexstore.InputError, match="NaN"):
        select_value(store, "similarity(?, 'i')", np.full(6, np.nan, "<f4").tobytes())


def test_a_sparse_vector_lists_its_contexts(store, run_cli):
    store.ingest(["of venice of", "in venice", "far away"], window=1)
    [row] = run_cli("vector", store.path, "venice", "--model", "counts", "--json").rows
    assert row["vector"] == [["of", 2], ["in", 1]]
    assert "of 2 in 1" in run_cli("vector", store.path, "venice", "--model", "counts").out
    [entry] = store.model("ppmi").entries(["venice"])
    assert dict(entry.vector) == pytest.approx({"of": np.log(8 / 3), "in": np.log(8 / 3)})


def test_an_estimated_vector_is_named_in_the_caption(store, gensim_data_directory, run_cli, caplog):
    model = store.import_vectors(gensim_data_directory / "lee_fasttext.bin", "ft")
    for arguments in (["neighbours"], ["vector"], ["similarity", "the"], ["sentences", "the"]):
        caption = run_cli(arguments[0], store.path, "gonna", *arguments[1:]).out.splitlines()[0]
        assert "estimated from subwords: 'gonna'" in caption
    assert model.most_similar("the").caption == "model: ft"
    assert run_cli("neighbours", store.path, "gonn*").status == 1
    caplog.clear()
    assert model["gonna"].any() and not caplog.text


@pytest.mark.parametrize(
    "arguments",
    [
        "words",
        "vector king",
        "similarity a b",
        "neighbours a",
        "analogy a b c",
        "sentences a b",
        "explain a b",
    ],
)
def test_two_models_are_rejected(corpus_store, run_cli, arguments):
    name, *terms = arguments.split()
    outcome = run_cli(name, corpus_store.path, *terms, "--model", "svd", "--model", "ppmi")
    assert outcome.status == 2 and "one --model, not svd and ppmi" in outcome.err


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("tea", "/c/en/tea"), ("Tea", "/c/en/tea"), ("milk", "milk_NOUN"), ("lait", "fr_lait")],
)
def test_a_prefixed_or_tagged_key_is_suggested(store, typed, expected):
    model = store.import_vectors(np.eye(3), "v", words=["/c/en/tea", "milk_NOUN", "fr_lait"])
    with pytest.raises(lexstore.UnknownWordError) as error_info:
        model[typed]
    assert error_info.value.suggestions == [expected]


def test_cosines_remain_within_their_range(store, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(30, 7))
    words = [f"{prefix}{index}" for prefix in "abn" for index in range(30)]
    model = store.import_vectors(np.vstack([vectors, vectors, -vectors]), "v", words=words)
    for index in range(30):
        for other in (f"b{index}", f"n{index}"):
            assert 0 <= model.distance(f"a{index}", other) <= 2
            assert abs(model.similarity(index, other)) <= 1
            assert abs(model.sentence_similarity(f"a{index}", other)) <= 1
    assert max(point.similarity for point in store.plot_neighbours(words[:30], tmp_path / "a.svg", 1)) <= 1


def test_counts_above_limits_are_rejected(corpus_store, run_cli):
    for arguments, limit in (
        (["evaluate", "wordsim353", "--bootstrap", 10**9], "100,000"),
        (["similarity", "king", "queen", "--bootstrap", 10**9], "10,000"),
        (["neighbours", "king", "--bootstrap", 50, "--top", 10**9], "1,000"),
    ):
        outcome = run_cli(arguments[0], corpus_store.path, *arguments[1:])
        assert outcome.status == 1 and f"to {limit}," in outcome.err


@pytest.mark.parametrize("model_name", ["svd", "ppmi"])
def test_a_long_candidate_list_is_looked_up_in_bulk(corpus_store, monkeypatch, model_name):
    model = corpus_store.model(model_name)
    expected = model.most_similar("king", among=["queen", "war"])
    with model.reading() as space:
        looked_up_keys, find_exact_row = [], space.find_exact_row
        monkeypatch.setattr(
            space, "find_exact_row", lambda key: looked_up_keys.append(key) or find_exact_row(key)
        )
    among = ["Queen", "war", *(f"absent{index}" for index in range(5000))]
    assert model.most_similar("king", among=among) == expected and looked_up_keys == ["king"]


def test_a_long_run_of_combining_marks_is_an_unknown_word(corpus_store):
    term = "a" + "\u0301\u0316" * 100_000
    for query in (corpus_store.concordance, corpus_store.model().most_similar):
        with pytest.raises(lexstore.UnknownWordError) as error_info:
            query(term)
        assert len(str(error_info.value)) < 500


def test_gensim_methods_estimate_a_fasttext_token_with_marks(store):
    store.ingest(make_documents())
    model = store.embed("fasttext", dim=8, min_count=1, buckets=1000, epochs=1)
    for token in ("#w7", "c++", "lov*", "king,", "king/queen", "war,peace"):
        expected = compute_subword_vector(store, model, token)
        assert model[token] == pytest.approx(expected, abs=1e-6)
        assert len(model.most_similar(token, topn=2)) == 2
    for rejecting_model in (store.model("fasttext", exact_keys=False), store.model("fasttext", guess=False)):
        with pytest.raises(TermError):
            rejecting_model["#w7"]


def compute_subword_vector(store, model, token):
    """Return the mean of the subword vectors of `token` in the FastText `model` of `store`."""
    with store._database.read() as connection:
        return compute_oov_vector(connection, model.embedding, token)


def test_batch_warning_reports_term_error_cause(corpus_store, caplog):
    rows = corpus_store.model().most_similar_many(["C++", "lov*", "zebra", "king"], topn=1)
    assert [row.query for row in rows] == ["king"]
    [term_error] = [message for message in caplog.messages if "refused" in message]
    [unknown] = [message for message in caplog.messages if "no vector" in message]
    assert "'C++', 'lov*'" in term_error and "query 'c'" in term_error
    assert "zebra" in unknown and "C++" not in unknown


def test_sentence_batch_warning_reports_term_error_cause(store, caplog):
    store.ingest(["the king is dead", "long live the queen"], tokenizer=str.split)
    [row] = store.model().sentence_similarity_many([("the king, dead", "the queen")])
    assert row.similarity is None
    assert "refused: 'king,'" in caplog.text and "no known word" not in caplog.text
