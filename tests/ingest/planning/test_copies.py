"""Renamed sources and copies of stored text."""

import io
import random
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from naive import read_stored_counts
from planning_helpers import (
    COPY_MESSAGE,
    assert_counts,
    format_table,
    get_change_counts,
    get_document_ids,
    make_rows,
    make_texts,
    write_directory,
    write_file,
    write_table,
)

import lexstore
from lexstore import InputError
from lexstore.ingest.planning import fingerprints


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("id_column", [None, "ref"])
@pytest.mark.parametrize(("name", "year"), [("new.csv", 1850), ("old.csv.gz", 1850), ("sub/new.tsv", 1900)])
def test_renamed_table_is_rejected_unless_renamed_is_passed(store, name, year, id_column):
    texts = make_texts(11)
    write_table("old.csv", make_rows(texts[:10]))
    store.ingest("old.csv", id_column=id_column)
    document_ids = get_document_ids(store)
    write_table(name, make_rows(texts, year=year))
    with pytest.raises(InputError, match=f"{name}.*old.csv") as error:
        store.ingest(name, id_column=id_column)
    error.match(COPY_MESSAGE)
    assert_counts(store, texts[:10])
    summary = store.ingest(name, id_column=id_column, renamed=True)
    assert get_change_counts(summary) == (1, 0, 10, 0)
    assert summary.relabelled == (0 if year == 1850 else 10)
    assert document_ids < get_document_ids(store)
    assert store.sql("select name from sources") == [(name,)]
    assert get_change_counts(store.ingest(name, id_column=id_column)) == (0, 0, 11, 0)
    assert_counts(store, texts)


def test_keep_duplicates_counts_a_copy_again(store, run_cli):
    texts = ["a b", "a b", "c d"]
    for name in ("t.csv", "copy.csv"):
        write_table(name, make_rows(texts))
    assert run_cli("ingest", store.path, "t.csv").status == 0
    assert "--keep-duplicates" in run_cli("ingest", store.path, "copy.csv").err
    assert run_cli("ingest", store.path, "copy.csv", "--keep-duplicates").status == 0
    assert run_cli("ingest", store.path, "copy.csv", "--json").rows[0]["unchanged"] == 3
    assert_counts(store, texts * 2)


def test_skip_duplicates_adds_only_the_new_rows_of_a_copy(store):
    texts = make_texts(6)
    write_table("t.csv", make_rows(texts[:5]))
    write_table("copy.csv", make_rows(texts))
    store.ingest("t.csv")
    store.ingest("copy.csv", skip_duplicates=True)
    with pytest.raises(InputError, match="already stored"):
        store.ingest("copy.csv")
    assert_counts(store, texts)


def test_renamed_directory_distinguishes_edited_and_missing_files(store):
    texts = make_texts(12) + ["ok"] * 12
    write_directory("old", texts)
    store.ingest("old")
    Path("old").rename("new")
    texts[0] = make_texts(1, seed=1)[0]
    write_file("new/0/0.txt", texts[0])
    Path("new/1/1.txt").unlink()
    write_file("new/added.txt", "x y")
    for options in ({}, {"sync": True}, {"append": True}):
        with pytest.raises(InputError, match=COPY_MESSAGE):
            store.ingest("new", **options)
    with pytest.raises(InputError, match=r"vanished.*old/1/1.txt"):
        store.ingest("new", renamed=True)
    assert get_change_counts(store.ingest("new", renamed=True, sync=True)) == (1, 1, 22, 1)
    assert_counts(store, [texts[0], *texts[2:], "x y"])


def test_moved_store_matches_its_sources_with_renamed(store):
    texts = make_texts(7)
    write_directory("corpus", texts[:6])
    store.ingest("corpus")
    store.close()
    Path("elsewhere").mkdir()
    write_directory("corpus", texts)
    with lexstore.open(shutil.move(store.path, "elsewhere")) as moved_store:
        with pytest.raises(InputError, match=COPY_MESSAGE):
            moved_store.ingest("corpus")
        assert get_change_counts(moved_store.ingest("corpus", renamed=True)) == (1, 0, 6, 0)
        assert_counts(moved_store, texts)


@pytest.mark.parametrize("ending", ["", "\n", "\r\n", "\none more line\n"])
def test_renamed_text_file_is_recognised_after_resaving_or_appending(store, ending):
    text = "\n".join(make_texts(5))
    write_file("a.txt", text)
    write_file("other.txt", "p q")
    store.ingest("a.txt", "other.txt", preset="tokenized")
    write_file("archive/b.txt.gz", text + ending)
    Path("a.txt").unlink(), Path("other.txt").unlink()
    with pytest.raises(InputError, match=COPY_MESSAGE):
        store.ingest("archive")
    store.ingest("archive", renamed=True, sync=True)
    assert_counts(store, [text + ending, "p q"])


@pytest.mark.parametrize("line_count", [5, 3000])
def test_renamed_text_file_is_recognised_after_an_edit_at_its_start(store, line_count):
    lines = make_texts(line_count)
    unrelated_text = "\n".join(make_texts(line_count, seed=1))
    write_file("a.txt", "\n".join(lines))
    store.ingest("a.txt", preset="tokenized")
    Path("a.txt").unlink()
    write_file("unrelated.txt", unrelated_text)
    store.ingest("unrelated.txt")
    edited_text = " \n".join(["a new title", *lines])
    write_file("b.txt", edited_text)
    with pytest.raises(InputError, match="b.txt is already stored from a.txt"):
        store.ingest("b.txt")
    assert get_change_counts(store.ingest("b.txt", renamed=True)) == (0, 1, 0, 0)
    assert_counts(store, [edited_text, unrelated_text])


def test_rename_inside_a_directory_needs_sync_or_renamed(store):
    texts = make_texts(3)
    write_directory("corpus", texts)
    store.ingest("corpus")
    Path("corpus/0/0.txt").rename("corpus/a.txt")
    with pytest.raises(InputError, match=COPY_MESSAGE):
        store.ingest("corpus", append=True)
    assert get_change_counts(store.ingest("corpus", sync=True)) == (1, 0, 2, 1)
    Path("corpus/a.txt").rename("corpus/b.txt")
    assert get_change_counts(store.ingest("corpus", renamed=True)) == (0, 0, 3, 0)
    assert_counts(store, texts)


def test_concatenated_tables_are_recognised(store):
    texts = make_texts(30)
    for start in (0, 10, 20):
        write_table(f"parts/{start}.csv", make_rows(texts[start : start + 10]))
    write_table("all.csv", make_rows(texts))
    store.ingest("parts")
    with pytest.raises(InputError, match=COPY_MESSAGE):
        store.ingest("all.csv")
    assert get_change_counts(store.ingest("all.csv", renamed=True)) == (0, 0, 30, 0)
    assert_counts(store, texts)


@pytest.mark.parametrize(
    "arguments", [["t.csv", "copy.csv"], ["tables"], ["both"], ["both/a", "both/b"], ["packed"]]
)
def test_two_copies_in_one_command_are_rejected(store, arguments):
    texts = make_texts(6)
    for name in ("t.csv", "copy.csv", "tables/t.csv", "tables/t.csv.gz"):
        write_table(name, make_rows(texts))
    for name in ("both/a", "both/b", "packed"):
        write_directory(name, texts)
    write_file("packed/0/0.txt.gz", texts[0])
    with pytest.raises(InputError, match=r"(?s)also in.*skip_duplicates.*keep_duplicates"):
        store.ingest(*arguments)
    store.ingest(*arguments, skip_duplicates=True)
    assert_counts(store, texts)


@pytest.mark.parametrize("unique_count", [0, 5])
@pytest.mark.parametrize("kind", ["table", "list", "directory"])
def test_corpora_of_repeated_short_rows_are_not_copies(store, kind, unique_count):
    generator, all_texts = random.Random(1), []
    for day in range(4):
        texts = generator.choices(["ok then", "thank you", "see you", "me too", "no way"], k=60)
        texts += make_texts(unique_count, seed=day)
        write_table(f"{day}.csv", make_rows(texts, year=day))
        write_directory(f"day{day}", texts)
        store.ingest({"table": f"{day}.csv", "list": texts, "directory": f"day{day}"}[kind])
        all_texts += texts
    assert_counts(store, all_texts)


def test_table_with_minority_of_shared_rows_logs_warning(store, caplog):
    texts = make_texts(20)
    store.ingest(texts[:10])
    write_table("t.csv", make_rows(texts[8:]))
    store.ingest("t.csv")
    assert "2 duplicate documents" in caplog.text
    assert_counts(store, texts[:10] + texts[8:])


def test_repeated_iterable_or_pipe_is_rejected(store, run_cli, monkeypatch):
    texts = make_texts(7)
    store.ingest(texts[:5])
    with pytest.raises(InputError, match=COPY_MESSAGE):
        store.ingest(iter(texts[:6]))
    assert get_change_counts(store.ingest(iter(texts[:6]), renamed=True)) == (1, 0, 5, 0)
    for options, expected_status in (([], 1), (["--renamed"], 0)):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(format_table(make_rows(texts)).encode()))
        )
        assert run_cli("ingest", store.path, "-", "--format", "csv", *options).status == expected_status
    store.ingest(texts[:1])  # one repeated message is appended
    assert_counts(store, texts + texts[:1])


@pytest.fixture(params=["scanned", "probed"])
def search_mode(request, monkeypatch):
    """Both ways of finding the stored segments to compare with."""
    if request.param == "probed":
        monkeypatch.setattr(fingerprints, "_FULL_SCAN_TOKENS", -(10**9))


PARAGRAPHS = make_texts(30, word_count=40)
BOOK = "\n\n".join(PARAGRAPHS)
CHAPTERS = {f"{index}.txt": text for index, text in enumerate(PARAGRAPHS)}


def write_files(directory, texts_by_name):
    for name, text in texts_by_name.items():
        write_file(f"{directory}/{name}", text)


@pytest.mark.parametrize(
    ("old_files", "new_files", "options"),
    [
        ({"a.txt": BOOK}, {"b.txt": BOOK}, {"document": "paragraph"}),
        ({"a.txt": BOOK}, {"b.txt": f"Title\n\n{BOOK}"}, {}),
        ({"a.txt": BOOK}, {"b.txt": textwrap.fill(BOOK)}, {}),
        ({"a.txt": BOOK}, CHAPTERS, {}),
        (CHAPTERS, {"all.txt": BOOK}, {}),
        ({"a.txt": BOOK}, {"b.txt": "\n\n".join([BOOK, *make_texts(60, 1, 40)])}, {}),
        (
            {"a.csv": format_table(make_rows(PARAGRAPHS))},
            {"b.csv": format_table(make_rows(f"{text.upper()} " for text in PARAGRAPHS))},
            {},
        ),
    ],
    ids=["unit", "title", "rewrapped", "split", "concatenated", "grown", "case"],
)
def test_copy_is_recognised_by_its_tokens(store, search_mode, old_files, new_files, options):
    write_files("old", old_files)
    write_files("new", new_files)
    with lexstore.open("fresh.db", create=True) as new_store:
        with pytest.raises(InputError, match="also in"):
            new_store.ingest("old", "new", **options)
        new_store.ingest("new", **options)
    store.ingest("old")
    with pytest.raises(InputError, match=COPY_MESSAGE):
        store.ingest("new", **options)
    store.ingest("new", renamed=True, sync=True, **options)
    assert read_stored_counts(store.path) == read_stored_counts("fresh.db")


def test_renamed_needs_sync_to_replace_rows_with_other_documents(store):
    write_table("a.csv", make_rows(PARAGRAPHS))
    store.ingest("a.csv")
    write_file("b.txt", BOOK)
    with pytest.raises(InputError, match="sync=True"):
        store.ingest("b.txt", renamed=True)
    assert_counts(store, PARAGRAPHS)


@pytest.mark.parametrize("kind", ["table", "directory"])
def test_stored_source_inside_a_larger_one_is_rejected(store, search_mode, kind):
    texts = make_texts(50, word_count=40)
    for name, row_count in (("january", 15), ("february", 50)):
        write_table(f"{name}.csv", make_rows(texts[:row_count]))
        write_directory(name, texts[:row_count])
    suffix = ".csv" if kind == "table" else ""
    store.ingest(f"january{suffix}")
    with pytest.raises(InputError, match=COPY_MESSAGE):
        store.ingest(f"february{suffix}")
    assert get_change_counts(store.ingest(f"february{suffix}", renamed=True)) == (35, 0, 15, 0)
    assert_counts(store, texts)


def test_shared_templates_and_quotations_are_not_copies(store, search_mode):
    [template] = make_texts(1, word_count=300)
    texts = [f"{template} {text}" for text in make_texts(3, seed=1, word_count=100)]
    for index, text in enumerate(texts):
        write_file(f"{index}.txt", text)
        store.ingest(f"{index}.txt")
    letters = [f"{template} {text}" for text in make_texts(20, seed=2, word_count=5)]
    write_directory("letters", letters)
    store.ingest("letters")
    assert_counts(store, texts + letters)


@pytest.mark.parametrize("name", ["LICENSE.txt", "hamlet.txt"])
def test_shared_file_is_rejected_unless_it_is_a_licence(store, name):
    for seed, directory in enumerate("ab", 1):
        write_directory(directory, make_texts(5, seed, word_count=1000))
        write_file(f"{directory}/{name}", make_texts(1, word_count=3000)[0])
    store.ingest("a")
    if name == "LICENSE.txt":
        assert store.ingest("b", renamed=True).added == 6
    else:
        with pytest.raises(InputError, match="skip_duplicates=True"):
            store.ingest("b")
        assert store.ingest("b", skip_duplicates=True).added == 5
    assert store.ingest("a").unchanged == 6


def test_directory_with_a_file_and_its_extended_copy_is_rejected(store):
    write_files("corpus", {"a.txt": BOOK, "b.txt": f"{BOOK}\none more line"})
    with pytest.raises(InputError, match="a.txt is also in corpus/b.txt"):
        store.ingest("corpus")
