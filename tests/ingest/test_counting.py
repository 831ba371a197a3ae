"""Word and pair counts, compared with a naive counter and with known totals."""

import re
import shutil
import subprocess
import unicodedata
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from naive import count_cooccurrences, count_lines, read_stored_counts

import lexstore
from lexstore.ingest import cooccurrence
from lexstore.ingest.tokens import chunking, staging
from lexstore.store.corpus import pair_writes, varint

TEXT_FRAGMENTS = [
    *"abAB é'’.,-[1語",
    "e\u0301",
    "\n",
    "\n\n",
    "\n \n",
    "\xa0",
    "\t",
    "longerword",
    "\u2003",
    "İ",
]


def convert_to_lowercase(text):
    return text.lower().replace("i\u0307", "i")


def split_prose_words(text):
    """Return the tokens of `text` under the preset prose, by a loop over characters."""
    words, word = [], ""
    for index, character in enumerate(text):
        category = unicodedata.category(character)[0]
        is_inner_apostrophe = character in "'’" and word and text[index + 1 : index + 2].isalnum()
        if category in "LN" or (word and category == "M") or is_inner_apostrophe:
            word += character
        else:
            words, word = [*words, word], ""
    return [convert_to_lowercase(word).replace("’", "'") for word in [*words, word] if word]


def split_window_units(text, preset):
    if preset == "prose":
        units = [split_prose_words(paragraph) for paragraph in re.split(r"\n[ \t\xa0]*\n", text)]
    elif preset == "lab":
        units = [convert_to_lowercase(re.sub(r"""[`'"{}\[\].;,!]""", " ", text)).split()]
    else:
        units = [line.split() for line in text.split("\n")]
    return [[unicodedata.normalize("NFC", token) for token in unit] for unit in units]


@settings(max_examples=120)
@given(
    texts=st.lists(
        st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=80).map("".join), min_size=1, max_size=4
    ),
    preset=st.sampled_from(["prose", "tokenized", "lab"]),
    window=st.integers(1, 12),
    chunk_bytes=st.integers(1, 60),
    batch_bytes=st.integers(1, 200),
    block_size=st.integers(1, 30),
)
@example(texts=["a\n\xa0\nb\n-\nc"], preset="prose", window=2, chunk_bytes=1, batch_bytes=1, block_size=1)
def test_counts_equal_naive_counts(
    tmp_path_factory, texts, preset, window, chunk_bytes, batch_bytes, block_size
):
    path = tmp_path_factory.mktemp("counts") / "s.db"
    with (
        mock.patch.object(chunking, "CHUNK_BYTES", chunk_bytes),
        mock.patch.object(staging, "BATCH_BYTES", batch_bytes),
        mock.patch.multiple(
            cooccurrence, ROWS_PER_BATCH=block_size, BLOCK_TOKENS=block_size, MIN_PASS_BYTES=64 * block_size
        ),
        lexstore.open(path, create=True) as store,
    ):
        store.ingest(iter(texts), preset=preset, window=window)
        assert all(check_result.ok for check_result in store.check())
    assert read_stored_counts(path) == count_cooccurrences(
        [unit for text in texts for unit in split_window_units(text, preset)], window
    )


def test_pair_is_counted_for_each_context_occurrence(store):
    store.ingest(["a b a"], window=2)
    assert read_stored_counts(store.path)[1] == {("a", "a"): 2, ("a", "b"): 2, ("b", "a"): 2}


def test_counts_of_real_text_are_exact_for_window_100(store, gensim_data_directory):
    text = (gensim_data_directory / "lee.cor").read_text(encoding="latin-1")
    store.ingest([text], preset="tokenized", window=100)
    assert read_stored_counts(store.path) == count_lines([text], 100)


def test_shakespeare_has_expected_totals_and_contexts(shakespeare_store):
    totals = shakespeare_store.totals
    assert (totals.documents, totals.tokens, totals.words, totals.pairs) == (43, 944_114, 35_111, 2_765_447)
    assert [(row.context, row.count) for row in shakespeare_store.contexts("venice", topn=3)] == [
        ("of", 29),
        ("the", 26),
        ("in", 20),
    ]


def test_slang_corpus_has_expected_totals(store, data_directory):
    store.ingest(data_directory / "slang" / "slang_corpus.txt", preset="tokenized")
    assert (store.totals.tokens, store.totals.words) == (668_918, 22_356)
    assert store.sql("select count(*) from words where frequency >= 5")[0][0] == 6_232


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs the sqlite3 shell")
def test_sqlite_shell_reads_cooccurrences_view(store):
    store.ingest(["a b a"], window=2)
    query = "select context, count from cooccurrences where word = 'b'"
    assert subprocess.check_output(["sqlite3", store.path, query], text=True) == "a|2\n"


@given(st.lists(st.lists(st.integers(0, 2**62), max_size=20), min_size=1, max_size=5))
def test_varints_round_trip(sequences):
    values, ends = (
        np.array(sum(sequences, []), np.int64),
        np.cumsum([len(sequence) for sequence in sequences]),
    )
    decoded, decoded_ends = varint.decode_varints(varint.encode_varints(values, ends), np.int64)
    assert (decoded.tolist(), decoded_ends.tolist()) == (values.tolist(), ends.tolist())
    assert varint.encode_varints(np.array([300, 1]), np.array([2])) == [b"\xac\x02\x01"]


@example({(word, context): context % 7 + 1 for word in (5, 6) for context in range(1, 400)})  # long rows
@given(st.dictionaries(st.tuples(st.integers(1, 2**27), st.integers(1, 2**27)), st.integers(1, 2**35)))
def test_packed_pairs_round_trip_large_ids_and_counts(tmp_path_factory, counts):
    rows = sorted((*key, number) for key, number in counts.items())
    with lexstore.open(tmp_path_factory.mktemp("packed") / "s.db", create=True) as store:
        with store._database.write() as connection:
            writer = pair_writes.PairWriter(connection, 1)
            for packed in pair_writes.pack_pairs(*np.array(rows, np.int64).reshape(-1, 3).T):
                writer.write(packed)
                assert pair_writes.matches_stored_pairs(connection, packed)
        assert [tuple(row) for row in store.sql("select * from pairs")] == rows
