"""Reading files, directories, pipes and Python objects as records."""

import gzip
import io
import os
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore import Document, InputError
from lexstore.ingest.corpus_reader import CorpusReader
from lexstore.ingest.options import IngestOptions
from lexstore.ingest.tokens import record_parts

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes, links and resource limits")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def create_reader(*sources, **options):
    return CorpusReader(sources, Path("s.db").resolve(), IngestOptions(**options))


def read_documents(*sources, **options):
    return [
        (record.name, "".join(record.text) if record.tokens is None else record.tokens)
        for record in create_reader(*sources, **options)
    ]


def test_directory_files_are_read_once_in_sorted_order():
    for name in ("c/b/1.txt", "c/a/1.txt", "c/FILE.TXT"):
        write_file(name, name)
    write_file("c/z.txt.gz", gzip.compress(b"\xef\xbb\xbfa\r\nb"))
    sources = ("c", "./c/a/../a/1.txt", Path("c/b").resolve())
    names = ["c/FILE.TXT", "c/a/1.txt", "c/b/1.txt"]
    assert read_documents(*sources) == [*zip(names, names, strict=True), ("c/z.txt.gz", "a\nb")]
    reader = create_reader(*sources)
    assert reader.scopes == ["c", "c/a/1.txt", "c/b"]
    assert [record.key for record in reader if "".join(record.text)] == [""] * 4
    assert (
        reader.bytes_read == reader.total_bytes == sum(path.stat().st_size for path in Path("c").rglob("*.*"))
    )


def test_non_corpus_files_are_skipped_and_listed(caplog):
    skipped_names = [
        ".DS_Store",
        "paper.pdf",
        "s.db",
        "s.db-wal",
        "s.db.lock",
        "s.db.work/holder",
        ".git/HEAD",
    ]
    skipped_names += ["a.txt~", "a.BAK"]
    for name in [*skipped_names, "a.txt", "s.db.txt"]:
        write_file(name, "words")
    write_file("program", bytes(range(20)) * 9)
    write_file("song.mp3", np.random.default_rng(0).bytes(9000))
    write_file("other.db", b"SQLite format 3\0")
    reader = create_reader(".")
    assert reader.skipped_sources == {name.split("/")[0] for name in skipped_names} | {
        "program",
        "song.mp3",
        "other.db",
    }
    assert reader.scopes == ["."]
    assert [record.source for record in reader] == ["a.txt", "s.db.txt"]
    assert "paper.pdf" in caplog.text and ".DS_Store" in caplog.text


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.txt", "cp1252"), ("a.txt", "utf-16-le"), ("a", "utf-16"), ("a", "cp1252")]
)
def test_undecodable_file_in_directory_raises_input_error(name, encoding):
    write_file(f"c/{name}", "café au lait".encode(encoding))
    with pytest.raises(InputError, match=f"{name}.*encoding="):
        read_documents("c")
    write_file("c/program", bytes(64))
    assert read_documents("c", encoding=encoding) == [(f"c/{name}", "café au lait")]


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        (["a.txt", "missing.txt"], {}, "missing.txt: No such file"),
        (["the cat sat on the mat"], {}, "put it in a list"),
        (["a.xlsx"], {}, "save it as CSV"),
        (["a.bin"], {}, "a.bin is not text"),
        (["a.txt"], {"text_column": "text"}, "give format"),
        (["a.txt"], {"document": "page"}, "file, paragraph, line"),
        (["a.txt"], {"format": "doc"}, "format must be"),
        (["a.txt"], {"tokenizer": "spacy"}, "must be a function"),
        ([io.BytesIO(b"a")], {}, "text mode"),
        ([5], {}, "not 5"),
        ([["./a.bin"]], {}, "may be paths or documents"),
        ([["a.txt", "typo.txt"]], {}, "typo.txt: No such file"),
        ([], {}, "nothing to read"),
    ],
)
def test_invalid_arguments_are_rejected_before_reading(sources, options, message):
    write_file("a.txt", "a"), write_file("a.xlsx", "a"), write_file("a.bin", bytes(9))
    with pytest.raises(InputError, match=message):
        create_reader(*sources, **options)


def test_large_file_is_streamed_in_bounded_blocks():
    write_file("a.txt", "word " * 1_000_000)
    [sizes] = [list(map(len, record.text)) for record in create_reader("a.txt")]
    assert sum(sizes) == 5_000_000 and max(sizes) <= 1 << 20


@given(st.text("ab \n", max_size=40))
def test_lines_and_paragraphs_equal_naive_split(text):
    assert [part for _, part in read_documents([text], document="line")] == [
        part for part in text.split("\n") if part.strip()
    ]
    expected = [part.strip("\n") for part in re.split(r"\n *(?=\n)", f"\n{text}\n") if part.strip()]
    assert [part for _, part in read_documents([text], document="paragraph")] == expected


def test_parts_are_named_by_line_and_keep_their_metadata(monkeypatch):
    write_file("a.txt", "\na\r\nb\r\n \r\nc")
    assert read_documents("a.txt", document="paragraph") == [("a.txt:2", "a\nb"), ("a.txt:5", "c")]
    records = create_reader([Document("a\n\nb", "d", {"year": 1})], document="paragraph")
    assert [(record.name, record.key, record.metadata["year"]) for record in records] == [
        ("d:1", None, 1),
        ("d:3", None, 1),
    ]
    monkeypatch.setattr(record_parts, "MAX_RECORD_BYTES", 3)
    with pytest.raises(InputError, match="a.txt, line 2: .*limit"):
        read_documents("a.txt", document="paragraph")


def test_tokenizer_is_called_for_each_line():
    write_file("a.txt", "我爱 你\n\n好")
    assert read_documents("a.txt", [["as is"]], tokenizer=list) == [
        ("a.txt", ["我", "爱", "你", "\n", "\n", "好"]),
        ("<python>:1", ["as is"]),
    ]
    with pytest.raises(InputError, match="list of tokens"):
        read_documents("a.txt", tokenizer=str.lower)


@pytest.mark.parametrize("convert", [list, tuple, iter, pd.Series, lambda items: np.array(items, object)])
def test_missing_documents_are_skipped_and_reported(convert, caplog):
    assert read_documents(convert(["a b", float("nan"), None, pd.NA])) == [("<python>:1", "a b")]
    assert "skipped 3 items with no text (item 2, 3, 4)" in caplog.text


def test_python_objects_are_read_as_paths_or_documents():
    write_file("a.txt", "x\r\ny"), write_file("t.csv", "text\nz")
    assert read_documents({"first": "a", "second": ("b", "c")}) == [("first", "a"), ("second", ["b", "c"])]
    assert read_documents(Path().glob("*.txt")) == read_documents(["a.txt"]) == [("a.txt", "x\ny")]
    assert read_documents(["a.txt", "is a file"]) == [("<python>:1", "a.txt"), ("<python>:2", "is a file")]
    with open("a.txt", newline="") as text, open("t.csv") as table:
        assert read_documents(text, table) == [("<python>", "x\ny"), ("<python>:2", "z")]
    for item in (5, b"a", ["a", 1]):
        with pytest.raises(InputError, match="item 2: a document is a string or a list of strings"):
            read_documents(["fine", item])


def test_metadata_is_converted_to_json():
    metadata = {"day": date(1850, 1, 2), "n": np.int64(3), "x": float("nan"), "code": "12", 4: ("\ud800",)}
    [record] = create_reader(Document("a", metadata=metadata))
    assert record.metadata == {"day": "1850-01-02", "n": 3, "x": None, "code": "12", "4": ["?"]}
    metadata["loop"] = metadata
    with pytest.raises(InputError, match="nested more than 100"):
        read_documents(Document("a", metadata=metadata))


def test_data_frame_is_read_as_table():
    frame = pd.DataFrame({"Text": ["a", None, "c"], "year": [1850, 1900, None], "key": list("xyz")})
    records = create_reader(frame.set_index("key"), id_column="key")
    assert [(record.name, record.text, record.metadata) for record in records] == [
        ("<python>#x", "a", {"key": "x", "year": 1850}),
        ("<python>#z", "c", {"key": "z"}),
    ]


@requires_posix
def test_pipe_is_read_as_stdin():
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, b"text,year\na,1\n")
    os.close(write_descriptor)
    assert read_documents(f"/dev/fd/{read_descriptor}", format="csv") == [("<stdin>:2", "a")]
    os.close(read_descriptor)


@requires_posix
def test_symlinks_are_followed_once_and_special_files_skipped():
    write_file("c/a.txt", "a"), write_file("elsewhere/b.txt", "b")
    for name, target in (("again.txt", "a.txt"), ("up", "."), ("more", "../elsewhere"), ("gone", "no")):
        os.symlink(target, f"c/{name}")
    os.mkfifo("c/pipe")
    assert read_documents("c") == [("c/a.txt", "a"), ("c/more/b.txt", "b")]


@requires_posix
def test_reading_many_files_remains_within_descriptor_limit():
    for number in range(300):
        write_file(f"c/{number % 7}/{number}.txt", "a b")
    program = (
        "import resource, pathlib; resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16));"
        "from lexstore.ingest.corpus_reader import CorpusReader;"
        "from lexstore.ingest.options import IngestOptions;"
        "print(sum(len(''.join(r.text)) for r in CorpusReader(['c'], pathlib.Path('s.db'), IngestOptions())))"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"900"
