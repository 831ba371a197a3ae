"""Adding, replacing, removing and recounting documents, and checking the result."""

import random
import re
import sqlite3
from contextlib import closing

import pytest
from backports import zstd
from hypothesis import given
from hypothesis import strategies as st
from naive import count_lines, read_stored_counts

import lexstore
from lexstore import Document, InputError

NAMES = st.sampled_from(["a/1.txt", "b/1.txt", "2.txt", "3.txt"])
TEXTS = st.lists(st.sampled_from([*"aabbcdefg", "\n"]), max_size=25).map(" ".join)
STEPS = st.one_of(
    st.tuples(st.just("write"), NAMES, TEXTS.map("a {}".format)),
    st.tuples(st.just("delete"), NAMES, st.sampled_from(["sync", "append"])),
    st.tuples(st.just("remove"), NAMES, st.booleans()),
    st.tuples(st.just("recount"), st.integers(1, 4), st.integers(1, 3)),
)


def select_paired_words(texts, prune):
    """Return the words that occur at least `prune` times in `texts`, or None if nothing is pruned."""
    if prune == 1:
        return None
    frequencies, _ = count_lines(texts, 1)
    return {word for word, frequency in frequencies.items() if frequency >= prune}


@given(
    initial_texts=st.lists(TEXTS, min_size=1, max_size=3),
    prune=st.integers(1, 3),
    steps=st.lists(STEPS, max_size=8),
)
def test_any_sequence_of_changes_equals_a_fresh_count(tmp_path_factory, initial_texts, prune, steps):
    root = tmp_path_factory.mktemp("changes")
    for directory_name in ("a", "b"):
        (root / "in" / directory_name).mkdir(parents=True)
    anonymous_texts = dict(enumerate(["x x x", *initial_texts]))
    stored_texts, file_texts, window = dict(anonymous_texts), {}, 2

    with lexstore.open(root / "s.db", create=True) as store:
        store.ingest(iter(stored_texts.values()), preset="tokenized", window=window, prune=prune)
        paired_words = select_paired_words(stored_texts.values(), prune)
        for action, name, value in steps:
            if action == "write":
                (root / "in" / name).write_text(value)
                store.ingest(root / "in", sync=True, keep_duplicates=True)
                file_texts[name] = value
                stored_texts = anonymous_texts | file_texts
            elif action == "delete" and name in file_texts:
                (root / "in" / name).unlink()
                del file_texts[name]
                store.ingest(root / "in", keep_duplicates=True, **{value: True})
                stored_texts = (stored_texts if value == "append" else anonymous_texts) | file_texts
            elif action == "remove" and name in stored_texts:
                store.remove(f"in/{name}") if value else store.remove(where=f"name = 'in/{name}'")
                del stored_texts[name]
            elif action == "recount":
                window, prune = name, value
                store.recount(window=window, prune=prune)
                paired_words = select_paired_words(stored_texts.values(), prune)
            assert read_stored_counts(store.path) == count_lines(stored_texts.values(), window, paired_words)
        assert store.totals.documents == len(stored_texts)
        assert [row for row in store.check() if not row.ok] == []


def get_change_counts(summary):
    """Return the numbers of added, replaced, unchanged and removed documents in `summary`."""
    return summary.added, summary.replaced, summary.unchanged, summary.removed


@pytest.fixture
def corpus_directory(tmp_path):
    """A directory of two text files."""
    (tmp_path / "in").mkdir()
    for name, text in (("1.txt", "a b"), ("2.txt", "b c")):
        (tmp_path / "in" / name).write_text(text)
    return tmp_path / "in"


def test_repeated_ingest_adds_replaces_and_skips(store, corpus_directory):
    assert get_change_counts(store.ingest(corpus_directory / "1.txt", corpus_directory / "1.txt")) == (
        1,
        0,
        0,
        0,
    )
    assert get_change_counts(store.ingest(corpus_directory)) == (1, 0, 1, 0)
    (corpus_directory / "2.txt").write_text("d e")
    assert get_change_counts(store.ingest(corpus_directory)) == (0, 1, 1, 0)
    assert read_stored_counts(store.path) == count_lines(["a b", "d e"], 5)


def test_ingest_rejects_missing_document(store, corpus_directory):
    store.ingest(corpus_directory)
    (corpus_directory / "1.txt").rename(corpus_directory / "3.txt")
    with pytest.raises(InputError, match=r"(?s)in/1.txt.*sync=True.*append=True"):
        store.ingest(corpus_directory)
    assert read_stored_counts(store.path) == count_lines(["a b", "b c"], 5)


def test_sync_is_limited_to_the_source_directory(store, corpus_directory, tmp_path):
    (tmp_path / "input.txt").write_text("x y")
    store.ingest(corpus_directory, tmp_path / "input.txt", ["p q"])
    (corpus_directory / "1.txt").unlink()
    assert store.ingest(corpus_directory, sync=True).removed == 1
    assert store.ingest(tmp_path, sync=True).removed == 0
    assert read_stored_counts(store.path) == count_lines(["b c", "x y", "p q"], 5)


@pytest.mark.parametrize("options", [{}, {"id_column": "n"}])
def test_inserted_table_row_adds_one_document(store, tmp_path, options):
    table = tmp_path / "t.csv"
    table.write_text("n,text\n1,a b\n2,a b\n")
    store.ingest(table, **options)
    table.write_text("n,text\n3,c d\n1,a b\n2,a b\n")
    assert get_change_counts(store.ingest(table, **options)) == (1, 0, 2, 0)
    assert len({name for (name,) in store.sql("select name from documents")}) == 3


def test_ingest_updates_metadata_of_unchanged_row(store, tmp_path):
    for year in (1850, 1851):
        (tmp_path / "t.csv").write_text(f"n,text,year\n1,a b,{year}\n2,c d,1900\n")
        store.ingest(tmp_path / "t.csv", id_column="n")
    assert store.remove(where="Year = 1851").removed == 1
    assert read_stored_counts(store.path) == count_lines(["c d"], 5)


def test_remove_rejects_ambiguous_column_name(store, tmp_path):
    (tmp_path / "t.csv").write_text("id,text\n2,a b\n1,c d\n")
    store.ingest(tmp_path / "t.csv")
    with pytest.raises(InputError, match="metadata.id .* documents.id"):
        store.remove(where="id = 1")
    store.remove(where="metadata.id = 1")
    assert read_stored_counts(store.path) == count_lines(["a b"], 5)


def test_sync_includes_explicit_file_in_skipped_directory(store, corpus_directory):
    (corpus_directory / ".hidden").mkdir()
    for text in ("p q", "r s"):
        (corpus_directory / ".hidden" / "t.csv").write_text(f"text\n{text}\n")
        store.ingest(corpus_directory, corpus_directory / ".hidden" / "t.csv", sync=True)
    assert read_stored_counts(store.path) == count_lines(["a b", "b c", "r s"], 5)


def test_remove_rejects_name_that_is_another_documents_path(store, corpus_directory, monkeypatch):
    store.ingest(corpus_directory, [Document("x y", "1.txt")])
    monkeypatch.chdir(corpus_directory)
    with pytest.raises(InputError, match="whole path"):
        store.remove("1.txt")


def test_replacement_warns_about_stale_embeddings(store, corpus_directory, caplog):
    store.build(corpus_directory, dim=2, min_count=1)
    store.embed(dim=2, min_count=1, name="second", where="name = 'in/2.txt'")
    (corpus_directory / "1.txt").write_text("a b b")
    caplog.clear()
    store.ingest(corpus_directory)
    assert re.search(r"stale embeddings.*: svd\. ", caplog.text)


def test_remove_warns_about_embedding_trained_on_earlier_version(store, corpus_directory, caplog):
    store.build(corpus_directory, dim=2, min_count=1)
    (corpus_directory / "1.txt").write_text("b d")
    store.ingest(corpus_directory)
    caplog.clear()
    store.remove("in/1.txt")
    assert "svd" in caplog.text


def test_retraining_erases_words_of_removed_text(store, gensim_data_directory):
    secrets = " ".join(f"{number * 7919 % 1000}qqsecret" for number in range(1000))
    store.ingest(
        (gensim_data_directory / "lee.cor").read_text("latin-1").splitlines(), [Document(secrets, "private")]
    )
    store.embed(dim=4, min_count=1)
    store.embed(dim=4, min_count=1, name="public", where="name != 'private'")
    store.remove("private")
    store.embed(dim=4, min_count=1)
    assert store.path.read_bytes().count(b"qqsecret") == 0


def test_embed_skips_only_up_to_date_embedding(store, corpus_directory):
    first_id = store.build(corpus_directory, dim=2, min_count=1).embedding.id
    assert store.embed(dim=2, min_count=1).embedding.id == first_id
    (corpus_directory / "1.txt").rename(corpus_directory / "3.txt")
    assert store.build(corpus_directory, sync=True, dim=2, min_count=1).embedding.id > first_id
    with pytest.raises(InputError, match="replace=True"):
        store.embed(dim=1, min_count=1)


def test_omitted_id_column_does_not_duplicate_table(store, tmp_path):
    (tmp_path / "t.csv").write_text("n,text\n1,a b\n")
    store.ingest(tmp_path / "t.csv", id_column="n")
    with pytest.raises(InputError, match="with id_column"):
        store.ingest(tmp_path / "t.csv", append=True)
    assert store.ingest(tmp_path / "t.csv", sync=True).documents == 1


def test_ingest_rejects_duplicate_id(store, tmp_path):
    (tmp_path / "t.csv").write_text("n,text\n7,a b\n7,c d\n")
    with pytest.raises(InputError, match="t.csv.*'7'"):
        store.ingest(tmp_path / "t.csv", id_column="n")


def test_identical_files_are_counted_unless_skip_duplicates(store, corpus_directory, caplog):
    (corpus_directory / "copy.txt").write_text("a b")
    assert store.ingest(corpus_directory).documents == 3
    assert "in/copy.txt" in caplog.text
    with pytest.raises(InputError, match="duplicate"):
        store.ingest(corpus_directory, skip_duplicates=True)
    assert (
        store.ingest(corpus_directory, ["b c", "e f", "e f"], skip_duplicates=True, sync=True).documents == 3
    )
    assert read_stored_counts(store.path) == count_lines(["a b", "b c", "e f"], 5)


def test_skip_duplicates_keeps_renamed_file(store, corpus_directory):
    store.ingest(corpus_directory)
    (corpus_directory / "1.txt").rename(corpus_directory / "0.txt")
    store.ingest(corpus_directory, sync=True, skip_duplicates=True)
    assert read_stored_counts(store.path) == count_lines(["a b", "b c"], 5)


def test_remove_accepts_paths_and_rejects_unmatched_arguments(store, corpus_directory, run_cli, monkeypatch):
    store.ingest(corpus_directory)
    monkeypatch.chdir(corpus_directory)
    for arguments, expected_message in (
        (["1.txt", "2"], "in/2.txt"),
        (["--where", "tokens > 9"], "nothing was removed"),
        (["--where", "yeer > 9"], "yeer"),
        (["--where", '"yeer" > 9'], "yeer"),
        ([], "--where"),
    ):
        result = run_cli("remove", store.path, *arguments)
        assert result.status == 1 and expected_message in result.err
    assert run_cli("remove", store.path, "1.txt", "--json").rows[0]["documents"] == 1


@pytest.mark.parametrize("seed", range(3))
def test_remove_erases_text_from_the_file(store, gensim_data_directory, seed):
    generator = random.Random(seed)
    lines = (gensim_data_directory / "lee_background.cor").read_text(encoding="utf-8").splitlines()
    secrets = [
        "".join(generator.choices("abcdefghijklmnopqrstuvwxyz", k=5)) + "qqsecret" for _ in range(2000)
    ]
    store.ingest(lines[:50], [Document(" ".join(secrets), "qqsecret.txt", {"by": "qqsecret"})], lines[50:100])
    store.ingest(lines[100:])
    with closing(sqlite3.connect(store.path)) as connection:
        frames = connection.execute("select text from chunks where document_id = 51").fetchall()
    assert b"qqsecret" in zstd.decompress(frames[0][0]) and frames[0][0][-40:-20] in store.path.read_bytes()
    store.remove("qqsecret.txt")
    file_bytes = b"".join(path.read_bytes() for path in store.path.parent.rglob("*") if path.is_file())
    assert file_bytes.count(b"qqsecret") == 0
    assert not any(frame[-40:-20] in file_bytes for (frame,) in frames)


def test_repeated_removals_erase_short_texts(store):
    generator = random.Random(0)
    markers = [f"{generator.getrandbits(64):016x}" for _ in range(3000)]
    store.ingest(
        Document(f"{marker} a b", f"{marker[::-1]}", {"group_number": generator.randrange(20)})
        for marker in markers
    )
    for group_number in range(16):
        store.remove(where=f"group_number = {group_number}")
        stored_markers = {word for (word,) in store.sql("select word from words where frequency = 1")}
        markers_in_file = {
            match.decode() for match in re.findall(rb"(?=([0-9a-f]{16}))", store.path.read_bytes())
        }
        assert {
            marker for marker in markers if marker in markers_in_file or marker[::-1] in markers_in_file
        } == stored_markers
    assert store.sql("select count(*) from chunks")[0][0] < 2 * len(stored_markers)


def test_remove_warns_only_about_embeddings_trained_on_the_text(store, caplog):
    store.ingest([Document("a b c a b c", "one"), Document("a c b a c b", "two")])
    for name, where in (("whole", None), ("second", "name = 'two'")):
        store.embed(name=name, where=where, dim=2, min_count=1)
    store.ingest([Document("c a", "late")])
    caplog.clear()
    store.remove("late")
    assert not caplog.text
    store.remove("one")
    assert "whole" in caplog.text and "second" not in caplog.text
    store.model("whole").similarity("a", "b")
    assert "changed" in caplog.text


def test_text_false_stores_null_text(store):
    store.ingest(["Some Words"], text=False)
    store.ingest(["More Words"])
    assert [row[0] for row in store.sql("select text from chunks")] == [None, None]


@pytest.mark.parametrize(
    ("corrupting_statement", "part"),
    [
        ("update pairs set count = count + 1 where word_id = 1", "pairs"),
        ("insert into pairs values (9, 9, 1)", "pairs"),
        ("insert into pairs values (1, 99, 1)", "pairs"),
        ("update pairs set word_id = 2, context_id = -1 where word_id = 1 and context_id = 3", "pairs"),
        ("delete from pairs where word_id = 2 and context_id = 2", "pairs"),
        ("update pairs set count = cast(count as blob) where word_id = 2", "pairs"),
        ("update pairs set count = null where word_id = 3 and context_id = 3", "pairs"),
        ("update words set frequency = 7 where id = 1", "words"),
        ("delete from postings", "stream"),
        ("update chunks set text = x'00'", "stream"),
        ("update chunks set tokens = x'7f00'", "stream"),
        ("update documents set tokens = 1", "stream"),
        ("delete from vectors where row = 1", "embedding svd"),
    ],
)
def test_check_detects_corruption(store, run_cli, corrupting_statement, part):
    store.build(["a b c a b c"], dim=2, min_count=1)
    assert run_cli("check", store.path).status == 0
    with closing(sqlite3.connect(store.path)) as connection, connection:
        connection.execute(corrupting_statement)
    result = run_cli("check", store.path, "--csv")
    assert result.status == 1 and f"{part},False" in result.out
