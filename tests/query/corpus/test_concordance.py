"""Concordance lines, compared with a naive search."""

import csv
import io
import json
import unicodedata
from collections import Counter
from unittest import mock

import evidence_corpus as naive
import pytest
from evidence_corpus import FILLER, chunk_sizes, corpora, format_documents, open_temporary_store
from hypothesis import given
from hypothesis import strategies as st

import lexstore
from lexstore.query.corpus import concordance
from lexstore.store.corpus import search


def list_expected_lines(corpus, phrase, width):
    """Return the concordance lines of `phrase` in `corpus`, with `width` words on each side."""
    return [
        concordance.Line(
            str(document_index),
            position,
            " ".join(left_tokens[-width:]),
            " ".join(phrase),
            " ".join(right_tokens[:width]),
        )
        for document_index, position, left_tokens, right_tokens in naive.find_matches(corpus, phrase)
    ]


@given(corpora, chunk_sizes, st.sampled_from(["text", "no text", "tokens"]), st.data())
def test_lines_equal_naive_search_across_chunk_boundaries(corpus, chunk_bytes, storage_mode, data):
    if storage_mode == "tokens":
        corpus = [paragraphs[:1] for paragraphs in corpus]
    full_corpus = [FILLER * 2, *corpus]
    texts = (
        [sum(paragraphs, []) for paragraphs in full_corpus]
        if storage_mode == "tokens"
        else format_documents(full_corpus)
    )
    with (
        open_temporary_store(texts, chunk_bytes, text=storage_mode != "no text") as store,
        mock.patch.multiple(search, _MIN_BATCH_CHUNKS=1, _MAX_BATCH_CHUNKS=3, _MAX_BLOCK_CONTEXT_IDS=40),
    ):
        for _ in range(4):
            phrase, width = naive.draw_phrase(data, corpus, 8), data.draw(st.sampled_from([1, 3, 30]))
            expected = list_expected_lines(full_corpus, phrase, width)
            assert store.concordance(" ".join(phrase), None, width=width) == expected
            first_lines = store.concordance(" ".join(phrase), 2, width=width)
            assert (first_lines, first_lines.total) == (expected[:2], len(expected))
            odd_lines = store.concordance(" ".join(phrase), None, width=width, where="part = 1")
            assert odd_lines == [line for line in expected if int(line.document) % 2]


@given(corpora, chunk_sizes, st.randoms(use_true_random=True), st.data())
def test_lines_preserve_spelling_and_punctuation(corpus, chunk_bytes, random, data):
    def add_case_and_punctuation(token):
        spellings = [token, token.upper(), unicodedata.normalize("NFD", token), token.replace("'", "’")]
        return (
            random.choice(["", "", "(", "“"]) + random.choice(spellings) + random.choice(["", "", ",", ".”"])
        )

    punctuated_corpus = [
        [list(map(add_case_and_punctuation, tokens)) for tokens in paragraphs] for paragraphs in corpus
    ]
    phrase = naive.draw_phrase(data, corpus)
    with open_temporary_store(format_documents(punctuated_corpus), chunk_bytes) as store:
        actual_lines = store.concordance(" ".join(phrase), None, width=2)
    for line, (document_index, position, left_tokens, right_tokens) in zip(
        actual_lines, naive.find_matches(corpus, phrase), strict=True
    ):
        raw_tokens = sum(punctuated_corpus[document_index], [])
        stop = position + len(phrase)
        assert line.match == " ".join(raw_tokens[position:stop]).strip("(“,.”")
        quoted = raw_tokens[position - len(left_tokens[-2:]) : stop + len(right_tokens[:2])]
        assert (line.left + line.match + line.right).replace(" ", "") == "".join(quoted)


@given(corpora, chunk_sizes, st.integers(1, 4), st.sampled_from(["left", "right"]), st.data())
def test_near_and_sort_apply_to_all_matches(corpus, chunk_bytes, window, side, data):
    phrase, near_phrase = naive.draw_phrase(data, corpus, 2), naive.draw_phrase(data, corpus, 2)

    def is_near(left_tokens, right_tokens):
        return any(
            right_tokens[offset:][: len(near_phrase)] == near_phrase
            or left_tokens[::-1][offset:][: len(near_phrase)] == near_phrase[::-1]
            for offset in range(window)
        )

    all_lines = list_expected_lines(corpus, phrase, 7)
    near_lines = [
        line
        for line, (*_, left_tokens, right_tokens) in zip(
            all_lines, naive.find_matches(corpus, phrase), strict=True
        )
        if is_near(left_tokens, right_tokens)
    ]
    key = {"left": lambda line: line.left.split()[::-1], "right": lambda line: line.right.split()}[side]
    with (
        open_temporary_store(format_documents(corpus), chunk_bytes) as store,
        mock.patch.multiple(search, _MIN_BATCH_CHUNKS=1, _MAX_BATCH_CHUNKS=1),
        mock.patch.object(concordance, "_MAX_BUFFERED_IDS", 1),
    ):
        assert (
            store.concordance(" ".join(phrase), None, near=" ".join(near_phrase), window=window) == near_lines
        )
        for topn in (None, 1, 3):
            assert store.concordance(" ".join(phrase), topn, sort=side) == sorted(all_lines, key=key)[:topn]


def test_a_sample_is_seeded_uniform_and_in_order():
    with (
        open_temporary_store(["x y " * 10] * 2, chunk_bytes=3) as store,
        mock.patch.multiple(search, _MIN_BATCH_CHUNKS=1, _MAX_BATCH_CHUNKS=1),
    ):
        all_lines = store.concordance("x")
        samples = [store.concordance("x", sample=4, seed=seed) for seed in range(100)]
        assert store.concordance("x", sample=4, seed=7) == samples[7]
        assert store.concordance("x", sample=99) == all_lines
    assert all(len(set(sample)) == 4 and sample == sorted(sample) for sample in samples)
    line_counts = Counter(line for sample in samples for line in sample)
    assert (
        set(line_counts) == set(all_lines)
        and 8 <= min(line_counts.values()) <= max(line_counts.values()) <= 34
    )  # 20 each


def test_match_respects_token_boundaries_and_case_folding(store):
    store.ingest(["İİ cat's scat CAT-flap\u00a0cat,cat", "the c\xadat and the Cat"])
    assert [
        (line.position, line.left, line.match, line.right) for line in store.concordance("cat", width=1)
    ] == [
        (3, "scat", "CAT", "-flap"),
        (5, "flap", "cat", ",cat"),
        (6, "cat,", "cat", ""),
        (1, "the", "c\xadat", "and"),
        (4, "the", "Cat", ""),
    ]


def test_removed_documents_are_not_quoted():
    with open_temporary_store(["a b c", "x b y", "d b e"], chunk_bytes=1) as store:
        store.remove("1")
        store.ingest([lexstore.Document("f b g", "3")])
        assert [line.left + line.right for line in store.concordance("b")] == ["ac", "de", "fg"]


def test_concordance_finds_phrase_in_shakespeare(shakespeare_store, run_cli):
    [row] = run_cli("concordance", shakespeare_store.path, "to be or not to be", "--json").rows
    assert "hamlet" in row["document"]
    assert row["match"] == "To be, or not to be" and "that is the question" in row["right"]


def test_command_warns_when_lines_are_truncated(news_store, run_cli):
    [(total,)] = news_store.sql("select frequency from words where word = 'said'")
    outcome = run_cli("concordance", news_store.path, "said", "--json")
    assert len(outcome.rows) == 50 and f"50 of {total} lines" in outcome.err
    outcome = run_cli("concordance", news_store.path, "said", "--all", "--json")
    assert (len(outcome.rows), outcome.err) == (total, "")
    assert run_cli("concordance", news_store.path, "said the the", "--json").rows == []
    assert "--near" in run_cli("concordance", news_store.path, "said", "--window", 3).err


def test_output_formats_escape_quoted_text(store, run_cli):
    store.ingest(["=1+1 \x1b[31m word [bold] <b>"], preset="tokenized")
    [row] = csv.DictReader(io.StringIO(run_cli("concordance", store.path, "word", "--csv").out))
    assert row["left"].startswith("'=1+1")
    table = run_cli("concordance", store.path, "word").out
    assert "[bold] <b>" in table and "\x1b" not in table
    assert "<b>" not in store.concordance("word")._repr_html_()


@pytest.mark.parametrize(
    "option", [{"sort": "up"}, {"sample": 0}, {"seed": -1}, {"width": 1001}, {"topn": 0}]
)
def test_invalid_option_is_named_in_error(news_store, option):
    with pytest.raises(lexstore.InputError, match=next(iter(option))):
        news_store.concordance("said", **option)


def test_show_adds_metadata_columns(store, run_cli, tmp_path):
    (tmp_path / "t.csv").write_text("Year,First Name,text\n1850,Ann,b engine\n,Bo,no\n,Cy,a engine\n")
    store.ingest(tmp_path / "t.csv")
    options = ("--show", "year", "--show", "First Name", "--sort", "left", "--json")
    rows = run_cli("concordance", store.path, "engine", *options).rows
    assert [(row["left"], row["year"], row["First Name"]) for row in rows] == [
        ("a", None, "Cy"),
        ("b", 1850, "Ann"),
    ]
    assert store.concordance("no", show="year")[0].year is None
    assert (
        "no column 'yeer'. Their columns are First Name, Year"
        in run_cli("concordance", store.path, "no", "--show", "yeer").err
    )


@pytest.mark.parametrize("name", ["concordance", "contexts"])
def test_wildcard_is_rejected(news_store, run_cli, name):
    outcome = run_cli(name, news_store.path, "Fire*")
    assert outcome.status == 1 and "word glob 'fire*'" in outcome.err


def test_token_containing_asterisk_is_found(store):
    store.ingest(["a* is not a"], preset="tokenized")
    assert [line.position for line in store.concordance("a*")] == [0]


def test_stop_list_without_corpus_words_logs_warning(news_store, caplog):
    news_store.contexts("police", stop=["the", "der"])
    assert "stop list" not in caplog.text
    news_store.contexts("police", stop=["the of and"])
    assert "no word of the stop list" in caplog.text


def test_sql_and_python_agree_on_a_loaded_model(store):
    store.ingest(["The king flew o'er the red sea", "a queen went o'er the red hill"])
    model = store.embed(min_count=1, dim=4)
    query_terms = [*model.words, "King", "red sea", "nonesuch"]
    expected = [model.similarity(word, "o'er") for word in query_terms[:-1]]
    model.load()
    rows = store.sql("select similarity(value, 'o''er') from json_each(?)", [json.dumps(query_terms)])
    assert [value for (value,) in rows] == pytest.approx([*expected, None], abs=1e-6)


def test_near_finds_match_beside_rare_word(store):
    store.ingest(["a a a a a a", "x a rare y y y a", "a a a a"])
    assert [line.left.strip() for line in store.concordance("a", near="rare", window=2)] == ["x"]
