"""Tables with ids from Python or stdin, which are recognised by their rows."""

import io
import sys

import pandas as pd
import pytest
from planning_helpers import (
    COPY_MESSAGE,
    assert_counts,
    format_table,
    get_change_counts,
    make_rows,
    make_texts,
    write_table,
)

from lexstore import Document, InputError


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("convert", [list, iter, pd.DataFrame])
def test_ids_and_sync_work_for_a_python_table(store, convert):
    texts = make_texts(6)
    rows = make_rows(texts[:5])
    store.ingest(convert(rows), id_column="ref", sync=True)
    assert get_change_counts(store.ingest(convert(rows), id_column="ref", sync=True)) == (0, 0, 5, 0)
    rows = [*rows[2:], {**rows[1], "text": "x y"}, *make_rows(texts[5:], first_ref=9)]
    with pytest.raises(InputError, match=COPY_MESSAGE):
        store.ingest(convert(rows), id_column="ref")
    with pytest.raises(InputError, match="vanished"):
        store.ingest(convert(rows), id_column="ref", renamed=True)
    assert get_change_counts(store.ingest(convert(rows), id_column="ref", sync=True)) == (1, 1, 3, 1)
    assert_counts(store, [row["text"] for row in rows])


def test_ids_and_sync_work_for_a_table_on_stdin(store, run_cli, monkeypatch):
    texts = make_texts(4)
    for row_count, removed_count in ((4, 0), (4, 0), (3, 1)):
        table = format_table(make_rows(texts[:row_count]))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(table.encode())))
        outcome = run_cli(
            "ingest", store.path, "-", "--format", "csv", "--id-column", "ref", "--sync", "--json"
        )
        assert outcome.rows[0]["removed"] == removed_count
        assert_counts(store, texts[:row_count])


@pytest.mark.parametrize("first_ref", [0, 100])
def test_sync_preserves_unrelated_python_sources(store, first_ref):
    first, second = make_texts(5), make_texts(4, seed=1)
    store.ingest(["p q", Document("r s", "note")])
    store.ingest(make_rows(first), id_column="ref", sync=True)
    store.ingest(make_rows(second, first_ref), id_column="ref", sync=True)
    assert get_change_counts(store.ingest(make_rows(first[:4]), id_column="ref", sync=True)) == (0, 0, 4, 1)
    assert get_change_counts(store.ingest(make_rows(second[:3], first_ref), id_column="ref", sync=True)) == (
        0,
        0,
        3,
        1,
    )
    assert_counts(store, ["p q", "r s", *first[:4], *second[:3]])


@pytest.mark.parametrize(("shared_text", "column"), [("ok", "year"), (make_texts(1, seed=2)[0], "author")])
def test_one_shared_row_does_not_join_unrelated_python_tables(store, shared_text, column):
    first, second = ([shared_text, *make_texts(2, seed=seed)] for seed in range(2))
    store.ingest(make_rows(first), id_column="ref", sync=True)
    store.ingest({"ref": range(3), column: [1, 2, 3], "text": second}, id_column="ref", sync=True)
    assert_counts(store, first + second)


def test_identical_short_tables_among_many_are_counted(store):
    tables = [make_texts(2, seed=seed) for seed in range(5)] + [["hi there", "bye now"]] * 2
    for index, texts in enumerate(tables):
        write_table(f"chats/{index}.csv", make_rows(texts))
    store.ingest("chats")
    assert_counts(store, [text for texts in tables for text in texts])


def test_python_table_whose_rows_were_all_edited_needs_an_option(store):
    store.ingest(make_rows(make_texts(3)), id_column="ref")
    edited_texts = [f"{text} end" for text in make_texts(3)]
    with pytest.raises(InputError, match=COPY_MESSAGE):
        store.ingest(make_rows(edited_texts), id_column="ref", sync=True)
    assert get_change_counts(store.ingest(make_rows(edited_texts), id_column="ref", renamed=True)) == (
        0,
        3,
        0,
        0,
    )
    assert_counts(store, edited_texts)


@pytest.mark.parametrize("years", [(1850, 1850), (1850, 1900)])
@pytest.mark.parametrize("answer_length", [2, 60])
@pytest.mark.parametrize("options", [{}, {"sync": True}, {"append": True}])
def test_tables_with_the_same_questions_never_overwrite_answers(store, options, answer_length, years):
    first, second = (make_texts(10) + make_texts(10, seed, answer_length) for seed in (1, 2))
    store.ingest(make_rows(first, year=years[0]), id_column="ref", **options)
    try:
        store.ingest(make_rows(second, year=years[1]), id_column="ref", **options)
    except InputError as error:
        assert "keep_duplicates=True" in str(error)
        assert options or answer_length == 2
        store.ingest(make_rows(second, year=years[1]), id_column="ref", keep_duplicates=True, **options)
    assert_counts(store, first + second)


def test_edited_rows_of_a_python_table_replace_the_stored_ones(store):
    texts = make_texts(10)
    store.ingest(make_rows(texts), id_column="ref")
    texts[2:] = [f"{text} end" for text in texts[2:]]
    assert store.ingest(make_rows(texts), id_column="ref").replaced == 8
    assert_counts(store, texts)


@pytest.mark.parametrize("source", [{"first": "a b", "second": "c d"}, [Document("a b", "first")]])
def test_sync_is_rejected_for_named_documents(store, source):
    with pytest.raises(InputError, match="sync=True.*'first'.*id_column"):
        store.ingest(source, sync=True)
    assert store.totals.documents == 0


def test_edited_short_row_needs_an_option(store):
    store.ingest(make_rows(["my name is zed"]), id_column="ref", sync=True)
    with pytest.raises(InputError, match=COPY_MESSAGE):
        store.ingest(make_rows(["my name is redacted"]), id_column="ref", sync=True)
