"""Corrected, overwritten and emptied documents."""

import pickle

import pytest
from planning_helpers import assert_counts, get_change_counts, make_rows, make_texts, write_file, write_table

from lexstore import InputError


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("options", [{}, {"id_column": "ref"}, {"append": True}, {"sync": True}])
def test_corrected_metadata_relabels_without_recounting(store, options, caplog):
    texts = ["a b", "a b", "c d", "a b"]
    rows = make_rows(texts)
    write_table("t.csv", rows)
    store.ingest("t.csv", **options)
    rows[0]["year"] = rows[2]["year"] = 1950
    write_table("t.csv", rows)
    summary = store.ingest("t.csv", **options)
    assert get_change_counts(summary) == (0, 0, 4, 0)
    assert summary.relabelled == 2
    assert len(summary) == 8 and pickle.loads(pickle.dumps(summary)).relabelled == 2
    assert "relabelled 2 documents" in caplog.text
    years = store.sql("select id, json_extract(metadata, '$.year') from documents order by id")
    assert years == [(1, 1950), (2, 1850), (3, 1950), (4, 1850)]
    assert store.ingest("t.csv", **options).relabelled == 0
    assert_counts(store, texts)


def test_new_row_with_the_text_of_a_rotated_row_is_appended(store):
    days = [[*make_texts(5, seed=day), "good morning"] for day in range(2)]
    for day, texts in enumerate(days):
        write_table("today.csv", make_rows(texts, year=day))
        store.ingest("today.csv", append=True)
    assert_counts(store, days[0] + days[1])


@pytest.mark.parametrize("word_count", [4, 30, 3000])
@pytest.mark.parametrize("text", [True, False])
def test_append_keeps_an_overwritten_file_and_replaces_an_edited_one(store, word_count, text):
    monday, tuesday = make_texts(2, word_count=word_count)
    edited = "first " + tuesday.partition(" ")[2]
    for content, expected_texts in (
        (monday, [monday]),
        (tuesday, [monday, tuesday]),
        (edited, [monday, edited]),
        (edited, [monday, edited]),
        (monday, [monday, edited]),
    ):
        write_file("today.txt", content)
        store.ingest("today.txt", append=True, text=text)
        assert_counts(store, expected_texts)
    with pytest.raises(InputError, match="vanished"):
        store.ingest("today.txt")
    assert store.remove("today.txt").removed == 2


def test_append_does_not_keep_a_second_copy_of_a_rotated_file(store):
    monday, tuesday = make_texts(2)
    write_file("logs/today.txt", monday)
    store.ingest("logs")
    write_file("logs/yesterday.txt", monday), write_file("logs/today.txt", tuesday)
    store.ingest("logs", append=True)
    assert_counts(store, [monday, tuesday])


def test_append_keeps_overwritten_rows_but_not_renumbered_ones(store):
    texts = make_texts(5)
    for current_texts, stored_count in (
        (texts[:3], 3),
        ([texts[3], *texts[:3]], 4),
        ([texts[4], *texts[:3]], 5),
    ):
        write_table("t.csv", make_rows(current_texts))
        store.ingest("t.csv", id_column="ref", append=True)
        assert_counts(store, texts[:stored_count])


@pytest.mark.parametrize(
    ("name", "content", "emptied", "options"),
    [
        ("in/a.txt", "a b", "", {}),
        ("in/a", "a b", " \n", {}),
        ("in/a.txt", "a b", "", {"document": "line"}),
        ("in/a.txt", "a b", "\n", {"tokenizer": str.split}),
        ("in/t.csv", "ref,text\n1,a b\n", "", {"id_column": "ref"}),
        ("in/t.csv", "ref,text\n1,a b\n", "ref,text\n1,\n", {"id_column": "ref"}),
        ("in/t.jsonl", '{"ref": 1, "text": "a b"}', '{"ref": 1, "text": " "}', {"id_column": "ref"}),
    ],
)
def test_emptied_document_counts_as_missing(store, name, content, emptied, options):
    write_file(name, content)
    store.ingest("in", **options)
    write_file(name, emptied)
    with pytest.raises(InputError, match="vanished"):
        store.ingest("in", **options)
    store.ingest(name, append=True, **options)
    assert_counts(store, ["a b"])
    assert store.ingest("in", sync=True, **options).removed == 1
    assert_counts(store, [])


def test_append_adds_a_recurring_row_with_other_metadata(store):
    days = [["good morning", "fed the cat"], ["good morning", "went out"]]
    for day, texts in enumerate(days):
        write_table("today.csv", make_rows(texts, year=day))
        assert store.ingest("today.csv", append=True).relabelled == 0
    assert_counts(store, days[0] + days[1])


def test_append_reports_the_tokens_that_an_edit_deleted(store, caplog):
    [template] = make_texts(1, word_count=500)
    for entry in make_texts(2, seed=1, word_count=300):
        write_file("today.txt", f"{template} {entry}")
        store.ingest("today.txt", append=True)
    assert "deleted about 300 tokens of stored text that was edited out of today.txt" in caplog.text
    caplog.clear()
    write_file("today.txt", f"{template} {entry} more words")
    store.ingest("today.txt", append=True)
    assert "deleted" not in caplog.text
