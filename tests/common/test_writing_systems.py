"""Tokenisation of non-Latin scripts, ligatures, combining marks and legacy encodings."""

import random
import unicodedata

import pytest
from naive import count_cooccurrences, read_stored_counts

from lexstore.common.tokeniser import normalise_unicode


@pytest.mark.parametrize(
    ("typeset_form", "plain_form"), [("كتـــاب", "كتاب"), ("Oﬃce", "office"), ("ﬁn\xadest", "finest")]
)
def test_typographic_variants_are_counted_as_one_word(store, typeset_form, plain_form):
    store.ingest([f"{typeset_form} x {plain_form}"])
    assert read_stored_counts(store.path) == count_cooccurrences([[plain_form, "x", plain_form]], 5)
    for spelling in (typeset_form, plain_form):
        assert [line.match for line in store.concordance(spelling)] == [typeset_form, plain_form]


@pytest.mark.parametrize("document", ["a ـــ b", ["a", "ـــ", "b"]])
def test_standalone_tatweel_is_a_token(store, document):
    store.ingest([document])
    assert read_stored_counts(store.path) == count_cooccurrences([["a", "ـ", "b"]], 5)
    assert [line.left for line in store.concordance("b")] == ["a ـــ"]


@pytest.mark.parametrize("text", ["今日は天気がとても良いので散歩します。", "วันนี้อากาศดีมากเราจึงไปเดินเล่น"])
def test_unsegmented_japanese_and_thai_log_a_warning(store, caplog, text):
    store.ingest([text])
    assert "segment it first" in caplog.text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_ingest_command_requires_encoding_for_non_utf8_input(tmp_path, run_cli, encoding):
    (tmp_path / "a.txt").write_bytes("Café don’t".encode(encoding))
    outcome = run_cli("ingest", tmp_path / "s.db", tmp_path / "a.txt")
    assert outcome.status == 1 and "a.txt" in outcome.err and "--encoding" in outcome.err
    assert run_cli("ingest", tmp_path / "s.db", tmp_path / "a.txt", "--encoding", encoding).status == 0
    assert read_stored_counts(tmp_path / "s.db") == count_cooccurrences([["café", "don't"]], 5)


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_normalise_unicode_matches_unicodedata(form):
    generator = random.Random(0)
    marks = "\u0301\u0316\u0323\u0307\u0344\u0345\u034f\u0f73\u3099\uff9e\U0001d165"
    other_characters = "a \u1e69\u304b\u2260\u1100\u1161\U0001d15e\ud800"
    for _ in range(200):
        weights = [generator.choice([1, 100])] * len(marks) + [1] * len(other_characters)
        text = "".join(generator.choices(marks + other_characters, weights, k=600))
        assert normalise_unicode(form, text) == unicodedata.normalize(form, text)


def test_long_run_of_combining_marks_is_ingested_in_canonical_order(store):
    store.ingest(["x a" + "\u0301\u0316" * 100_000 + " y"])
    expected_token = "\xe1" + "\u0316" * 100_000 + "\u0301" * 99_999
    assert read_stored_counts(store.path) == count_cooccurrences([["x", expected_token, "y"]], 5)
