"""Python objects that have more than one reading."""

import pytest

from lexstore import InputError


def test_equally_long_token_lists_are_named_documents(store, caplog):
    store.ingest({"intro": ["a", "b", "c"], "body": ["d", "e", "f"], "end": ["g", "h", "i"]})
    assert store.sql("SELECT name FROM documents") == [("intro",), ("body",), ("end",)]
    assert store.totals.tokens == 9 and "give text_column" in caplog.text


def test_sentences_without_a_text_heading_require_text_column(store):
    table = {"headline": ["king is dead", "long live queen"], "author": ["Ann Lee", "Bo Chan"]}
    with pytest.raises(InputError, match="give text_column, one of 'headline', 'author'"):
        store.ingest(table)
    store.ingest(table, text_column="headline")
    assert store.totals.tokens == 6


def test_token_lists_may_contain_a_phrase(store):
    store.ingest({"first": ["new york", "is", "big"], "second": ["so", "is", "rome"]})
    assert store.totals.documents == 2


def test_short_list_of_single_words_logs_a_warning(store, caplog):
    store.ingest(["the", "quick", "brown", "fox"])
    assert store.totals.documents == 4 and "pass [words]" in caplog.text
