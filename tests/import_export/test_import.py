import bz2
import gzip
import io
import lzma
import pickle
import struct
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lexstore
from lexstore import BudgetError, InputError, LexstoreError
from lexstore.formats.vectors import text as text_format
from lexstore.formats.vectors.numbers import parse_rows
from lexstore.formats.vectors.registry import open_vectors

UNIT_VECTORS = {"a": [1, 0], "b": [0, 1]}


def pack_floats(*values):
    return np.array(values, "<f4").tobytes()


def get_vectors_by_word(model):
    return dict(zip(model.words, model.vectors.tolist(), strict=True))


def create_zip(method=zipfile.ZIP_DEFLATED, **members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def create_npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


@pytest.fixture
def file_writer(tmp_path):
    def write_file(content, name="v.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write_file


def read_vectors(path, **options):
    with open_vectors(path, **options) as source:
        list(source.buckets)
        return {
            word: row
            for words, matrix, _ in source.blocks
            for word, row in zip(words, matrix.tolist(), strict=True)
        }


TEXT_VARIANTS = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "aligned": lambda text: "  " + text.replace(" ", "   "),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n\n"),
    "no last line end": lambda text: text[:-1],
}


@pytest.mark.parametrize("header", ["", "2 2\n"])
@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_whitespace_variants_yield_the_same_vectors(file_writer, header, variant):
    assert read_vectors(file_writer(TEXT_VARIANTS[variant](header + "a 1 0\nb 0 1\n"))) == UNIT_VECTORS


@pytest.mark.parametrize(
    ("name", "compress"), [("v.txt.gz", gzip.compress), ("v.vec.BZ2", bz2.compress), ("v.xz", lzma.compress)]
)
def test_compressed_files_are_named_by_their_stem(store, file_writer, name, compress):
    model = store.import_vectors(file_writer(compress(b"a 1 0\nb 0 1\n"), name))
    assert (model.name, get_vectors_by_word(model)) == ("v", UNIT_VECTORS)


@pytest.mark.parametrize("header", ["", "3 2\n"])
def test_surplus_fields_are_part_of_the_key(store, file_writer, header, caplog):
    vectors_by_word = get_vectors_by_word(
        store.import_vectors(file_writer(header + "route 66 0 1\nred fox 1 0\n1999 1 1\n"))
    )
    assert "part of the word, as in 'route 66'" in caplog.text
    assert vectors_by_word == {"route 66": [0, 1], "red fox": [1, 0], "1999": [1, 1]}


@pytest.mark.parametrize("space", ["\xa0", "\x85", "\u2028", "\x1c"])
def test_keys_are_never_trimmed_or_folded(store, file_writer, space):
    model = store.import_vectors(file_writer(f"4 2\n{space} 1 0\nx{space}y 0 1\nx 1 1\nX 2 1\n"))
    assert get_vectors_by_word(model) == {space: [1, 0], f"x{space}y": [0, 1], "x": [1, 1], "X": [2, 1]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("3 2\na 1 0\n", "ends at line 2, after 1 of the 3 rows"),
        ("2 2\na 1 0\nb 7", "line 3: expected a word and 2 numbers, but found 1"),
        ("a 1 0\nb 7", "line 2: expected"),
        ("2 2\na 1 0 3\nb 0 1 4\n", "header gives 2 dimensions, but the rows have 3"),
        ("2 3\na 1 0\nb 0 1\n", "line 2: expected a word and 3 numbers"),
        ("a 0.125 0.25\nb 0.375 0.5 0.75\nc 1 1\n", "line 2: .*found more numbers"),
        ("a 1 1\nb 0.375 0.5 c 0.75 0.1\n", "line 2: .*found more numbers"),
        ("0.125\t0.25\t1\n-0.375\t0.5\t1\n", "vectors without words"),
        ("a -nan 1\n", "line 1: the vector holds NaN"),
        ("a 1 0\n\nb 1e39 1\n", "line 3: the vector holds NaN, infinity"),
        ("a 1 0\nb 1 0\nc 1_0 1\n", "line 3: .*'1_0' is not a number"),
        ("2 2\na 0,5 1\nb 1 0\n", "line 2: .*with a point"),
        ("Some prose.\nMore prose.\n", "not a word2vec, GloVe or fastText file: line 1"),
        ("0.5\t0.25\t0.125\n0.25\t0.5\t0.375\n", "vectors without words"),
        ("1 0.5 0\n0.5 1 0\n", "vectors without words"),
        ("0,1,2\n0.5,0.25,1\n-1,0.5,1\n", "vectors without words"),
        ('"V1";"V2"\n0,5;0,25\n1;0,5\n', "vectors without words"),
        ("a 1 0\n  0 1\nb 1 1\n", "line 2: the word is blank"),
        ("a,1,0\n,0,1\nb,1,1\n", "line 2: the vector has no word"),
        ("a,1,0\nb,1\nc,1,1\n", "line 2: expected 3 cells, but found 2"),
        ("a,1\nb,1,0\nc,1,1\n", "line 1: expected 3 cells, but found 2"),
        ("a,NA,NA\nb,1,0\nc,1,1\n", "line 1: 'NA' is not a number"),
        ("a,1,0\nb,1_0,0\nc,1,1\n", "line 2: '1_0' is not a number"),
        ("a,1,0\nb,1e39,0\n", "line 2: the vector holds NaN"),
        ("a,1,(1.5)\nb,1,2\nc,1,2\n", "line 1: '.1.5.' is not a number"),
        ("3,2,\na,1,0\nb,0,1\n", "after 2 of the 3 rows"),
        ("2 5\na 0:1 3:2\nb 1:1\n", "is a sparse file"),
        ("a\tx:0.5\ty:2\nb\tz:1e-3\n", "is a sparse file"),
        (np.random.default_rng(0).normal(size=400).tobytes(), "binary file .* vectors.txt"),
        (np.array([0.1, -0.2, 0.3, 0.5]).tobytes(), "binary file .* vectors.txt"),
        (create_zip(README="Hello", meta='{"a": 1}'), "holds no vector file. Its files: README, meta"),
        ("a 1 0\nb 0 1\rc 1 1\n", "line 2: a lone carriage return"),
        ("a 1 0\nb\0c 1 0\n", "line 2: .*NUL"),
        ("1 99999999\na 1\n", "from 1 to 16,384 dimensions"),
        ("a" + " 1" * 20_000, "from 1 to 16,384 dimensions"),
        ("0 2\n", "no rows"),
        ("", "is empty"),
        (b"2 2\na " + pack_floats(1, 0) + b"\nb " + pack_floats(np.inf, 1), "row 2: the vector holds NaN"),
        (b"2 1\na " + pack_floats(1, 0) + b"\nb " + pack_floats(0, 1), "row 2: .*do not have the 1 dim"),
        ("a 1 0\n".encode("utf-16"), "UTF-16"),
        (gzip.compress(b"a 1 0\n"), "gzip"),
        ("<!DOCTYPE html>\n<html>Not found 404\n", "HTML"),
        (create_npz(matrix=np.eye(2)), "'words' and 'vectors'"),
        (create_npz(words=np.array(["a"], object), vectors=np.eye(1)), "list of strings"),
        (create_zip(zipfile.ZIP_BZIP2, v="a 1 0"), "unpack it"),
        (create_zip(README="Hello"), "holds no vector file"),
        (create_zip(v="a 1 0\n" * 99)[:60], "truncated or corrupt"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_invalid_file_is_rejected_without_creating_a_store(tmp_path, store, file_writer, content, message):
    with pytest.raises(InputError, match=message) as error:
        store.import_vectors(file_writer(content, "v.bin"))
    assert "v.bin" in str(error.value)
    assert [path.name for path in tmp_path.iterdir()] == ["v.bin"]


def test_pickle_is_rejected_without_loading(tmp_path, store, file_writer):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "opened"), "w")

    with pytest.raises(InputError, match="is a pickle"):
        store.import_vectors(file_writer(pickle.dumps(Marker()), "v.bin"))
    assert not (tmp_path / "opened").exists()


def test_truncated_binary_file_is_rejected(file_writer):
    content = b"2 2\nalpha " + pack_floats(0.3, -1) + b"\nbeta " + pack_floats(0.7, 2)
    assert list(read_vectors(file_writer(content))) == ["alpha", "beta"]
    for end in range(len(content)):
        with pytest.raises(InputError, match=r"line \d|byte \d|empty"):
            read_vectors(file_writer(content[:end]))


@pytest.mark.parametrize("name", ["toy-model.bin", "lee_fasttext.bin"])
def test_truncated_fasttext_model_is_rejected(file_writer, gensim_data_directory, name):
    content = (gensim_data_directory / name).read_bytes()
    for end in [*range(56, 130), *range(130, len(content), len(content) // 40), len(content) - 1]:
        with pytest.raises(InputError, match=f"truncated at byte {end:,}"):
            read_vectors(file_writer(content[:end]))


def test_understated_row_count_logs_a_warning(store, file_writer, caplog):
    assert get_vectors_by_word(store.import_vectors(file_writer("1 2\na 1 0\nb 0 1\n"))) == UNIT_VECTORS
    assert "declares 1 row, and all 2 were read" in caplog.text


def test_duplicate_key_keeps_its_first_vector(store, file_writer, caplog):
    assert get_vectors_by_word(store.import_vectors(file_writer("a 1 0\na 0 1\nb 1 1\nnan 2 2\n"))) == {
        "a": [1, 0],
        "b": [1, 1],
        "nan": [2, 2],
    }
    assert "1 duplicate," in caplog.text


@pytest.mark.parametrize("row_separator", [b"", b"\n", b"\r\n"])
def test_binary_keys_that_are_not_utf8_remain_distinct(file_writer, row_separator, caplog):
    path = file_writer(
        b"2 1\na\xd0 " + pack_floats(1) + row_separator + b"a\xd1 " + pack_floats(2) + row_separator
    )
    assert read_vectors(path) == {"a\\xd0": [1], "a\\xd1": [2]}
    assert "give encoding" in caplog.text
    assert read_vectors(path, encoding="cp1252") == {"aÐ": [1], "aÑ": [2]}


def test_zero_vector_is_excluded_from_neighbours(store, file_writer):
    model = store.import_vectors(file_writer("z 0 0\na 1 0\nb -1 0\n"))
    assert model.most_similar("a") == [("b", -1)]
    with pytest.raises(LexstoreError, match="zero"):
        model.most_similar("z")


def test_import_accepts_3000_dimensions(store, file_writer):
    matrix = np.random.default_rng(0).integers(-9, 9, (3, 3000))
    path = file_writer("".join(f"w{index} {' '.join(map(str, row))}\n" for index, row in enumerate(matrix)))
    assert (store.import_vectors(path).vectors == matrix).all()


def test_zip_member_is_detected_or_selected(store, file_writer):
    other_members = {
        "README": "Version 2\n",
        "about.txt": "Trained on news.\n",
        "__MACOSX/._v": b"\0\5",
        "n": "a 9\n",
    }
    assert (
        get_vectors_by_word(
            store.import_vectors(file_writer(create_zip(**other_members, v="a 1 0\nb 0 1\n"), "one.zip"))
        )
        == UNIT_VECTORS
    )
    archive_path = file_writer(create_zip(**other_members, first="a 1 0\n", second="c 1 2 3\n"), "two.zip")
    with pytest.raises(InputError, match="first, second with member"):
        store.import_vectors(archive_path)
    assert get_vectors_by_word(store.import_vectors(archive_path, member="second")) == {"c": [1, 2, 3]}


def test_limit_stops_before_a_truncated_row(store, file_writer):
    for name, content in {
        "text": "9 2\na 1 0\n\nb 0 1\nc 7",
        "binary": b"9 2\na " + pack_floats(1, 0) + b"b " + pack_floats(0, 1) + b"c ",
    }.items():
        assert get_vectors_by_word(store.import_vectors(file_writer(content), name, limit=2)) == UNIT_VECTORS


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("lee_fasttext.vec", {}),
        ("euclidean_vectors.bin", {"binary": True}),
        ("test_glove.txt", {"no_header": True}),
    ],
)
def test_real_files_match_gensim_loader(store, gensim_data_directory, name, options):
    from gensim.models import KeyedVectors

    expected = KeyedVectors.load_word2vec_format(gensim_data_directory / name, **options)
    for model in (store.import_vectors(gensim_data_directory / name), store.import_vectors(expected)):
        assert list(model.words) == expected.index_to_key
        assert (model.vectors == expected.vectors).all()


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("non_ascii_fasttext.bin", "utf-8"), ("cp852_fasttext.bin", "cp852"), ("lee_fasttext_new.bin", "utf-8")],
)
def test_fasttext_oov_vectors_match_gensim(store, file_writer, gensim_data_directory, name, encoding):
    from gensim.models.fasttext import load_facebook_vectors

    expected = load_facebook_vectors(str(gensim_data_directory / name), encoding)
    store.import_vectors(
        file_writer(gzip.compress((gensim_data_directory / name).read_bytes(), 1), "v.bin.gz"),
        encoding=encoding,
    )
    store.import_vectors(expected, "object")
    with lexstore.open(store.path) as reopened:
        for model in (reopened.model("v"), reopened.model("object")):
            assert list(model.words) == expected.index_to_key
            is_word = np.array(expected.index_to_key) != "</s>"  # gensim adds n-grams to it, unlike fastText
            assert (model.vectors == expected.vectors)[is_word].all()
            for word in ["kteréhokoliv", "žluťoučký", "語", "x" * 300]:
                assert word not in model
                np.testing.assert_allclose(model[word], expected[word], rtol=0, atol=0)


@pytest.mark.parametrize("stem", ["lee_fasttext", "crime-and-punishment"])
def test_end_of_sentence_vector_equals_fasttext_output(store, gensim_data_directory, stem):
    model = store.import_vectors(gensim_data_directory / f"{stem}.bin")
    np.testing.assert_allclose(
        model["</s>"], read_vectors(gensim_data_directory / f"{stem}.vec")["</s>"], atol=1e-4
    )


@pytest.mark.parametrize("min_compiled_bytes", [0, 1 << 30])
def test_multi_block_file_is_imported_atomically(store, file_writer, caplog, monkeypatch, min_compiled_bytes):
    monkeypatch.setattr(text_format, "_MIN_COMPILED_BYTES", min_compiled_bytes)
    matrix = np.random.default_rng(0).normal(size=(5000, 40)).astype(np.float32)
    lines = [f"w{index} " + " ".join(map(repr, row)) for index, row in enumerate(matrix.tolist())]
    lines[4000] = "two words" + lines[4000][5:]
    model = store.import_vectors(file_writer("\r\n".join([*lines, "", lines[0]])))
    assert (model.vectors == matrix).all()
    assert (model.words[4000], model.words[4999]) == ("two words", "w4999")
    assert "1 duplicate," in caplog.text
    with pytest.raises(InputError, match="line 5,001"):
        store.import_vectors(file_writer("\n".join([*lines, "cut 1 2"])), replace=True)
    assert (store.model("v").vectors == matrix).all()


NUMBERS = st.one_of(
    st.floats(width=32).map(repr),
    st.builds(format, st.floats(-1e6, 1e6), st.sampled_from([".5f", ".18e", "G", ".25f"])),
    st.text("0123456789.-+e ", max_size=6),
)


@given(st.lists(st.lists(NUMBERS, min_size=1, max_size=3), min_size=10, max_size=30))
def test_compiled_parser_matches_python(rows):
    lines = [" ".join(["w", *row]).encode() for row in [*rows, ["-0.25", "1e-3"]]]
    text = np.frombuffer(b"\n".join([*lines, b""]), np.uint8)
    matrix, key_ends = np.zeros((len(lines), 2), np.float32), np.zeros(len(lines), int)
    parse_rows(text, np.flatnonzero(text == 10), matrix, key_ends)
    assert key_ends[-1] > 0
    for row in np.flatnonzero(key_ends >= 0):
        assert matrix[row].tolist() == [np.float32(field) for field in lines[row].split()[1:]]


def test_oversized_line_is_rejected(file_writer, monkeypatch):
    monkeypatch.setattr(text_format, "MAX_RECORD_BYTES", 4 << 20)
    with pytest.raises(InputError, match=r"line 3: .* longer than the limit"):
        read_vectors(file_writer("a 1 0\nb 0 1\n" + "x" * (5 << 20)))


def test_arrays_and_mappings_are_validated_and_imported(store):
    assert (
        get_vectors_by_word(store.import_vectors(np.eye(2), "array", words=np.array(["a", "b"])))
        == UNIT_VECTORS
    )
    assert get_vectors_by_word(store.import_vectors(UNIT_VECTORS)) == UNIT_VECTORS
    for vectors, words, message in [
        (np.eye(2), None, "words="),
        (np.eye(2), ["a"], r"each of 1 words, not shape \(2, 2\)"),
        (np.eye(2), ["a", 7], "row 1: the word 7"),
        (np.eye(2), ["a", "\ud800"], "row 1"),
        (np.eye(2), ["", "b"], "row 0"),
        ([[1, 2], [1e300, 0]], ["a", "b"], "row 1: the vector holds NaN"),
        ([[1, 2], [1]], ["a", "b"], "differ in length"),
    ]:
        with pytest.raises(InputError, match=message):
            store.import_vectors(vectors, "bad", words=words)
    assert [row.name for row in store.models()] == ["array", "imported"]


def test_existing_name_requires_replace_unless_vectors_are_identical(store, file_writer):
    store.import_vectors(file_writer("a 1 0\nb 0 1\n"))
    store.import_vectors(file_writer("a 1 0\nb 0 1\n"))
    for other in (file_writer("a 1 0\nb 0 2\n"), {"c": [1]}):
        with pytest.raises(InputError, match="replace"):
            store.import_vectors(other, "v")
    assert get_vectors_by_word(store.model("v")) == UNIT_VECTORS
    assert get_vectors_by_word(store.import_vectors({"c": [1]}, "v", replace=True)) == {"c": [1]}


def test_insufficient_memory_budget_is_rejected(store):
    with pytest.raises(BudgetError, match="use (--)?memory"):
        store.import_vectors(UNIT_VECTORS, memory="10MB")
    assert not store.path.exists()


def test_the_command_creates_the_store_and_reads_stdin(tmp_path, run_cli, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"a 1 0\nb 1 1\nc 0 1\n")))
    )
    [row] = run_cli("import", tmp_path / "new.db", "-", "--name", "piped", "--limit", 2, "--json").rows
    assert row == {"name": "piped", "method": "imported", "words": 2, "dimension": 2, "default": True}
    with lexstore.open(tmp_path / "new.db") as new_store:
        assert get_vectors_by_word(new_store.model("piped")) == {"a": [1, 0], "b": [1, 1]}


def test_fasttext_header_with_excessive_max_n_is_rejected(store, file_writer, gensim_data_directory):
    model = bytearray((gensim_data_directory / "toy-model.bin").read_bytes())
    struct.pack_into("<i", model, 48, 2**31 - 1)
    with pytest.raises(InputError, match="max_n"):
        store.import_vectors(file_writer(bytes(model)))
