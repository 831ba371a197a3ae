import bz2
import gzip
import io
import lzma
import sys
import zipfile

import pytest
from backports import zstd
from hypothesis import given
from hypothesis import strategies as st

from lexstore import InputError
from lexstore.formats import files
from lexstore.formats.config import read_config
from lexstore.formats.word_lists import read_word_list

COMPRESSORS = {"gz": gzip, "GZ": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}


@pytest.fixture
def file_writer(tmp_path):
    def write_file(content, name="a.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write_file


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_file_is_read_completely_or_rejected(file_writer, suffix):
    text = b"".join(b"line %d\n" % number for number in range(3000))
    compressed = COMPRESSORS[suffix].compress(text)
    with files.open_bytes(file_writer(compressed + compressed, f"a.{suffix}")) as file:
        assert file.read() == text + text
    for corrupt_content in (compressed[:-9], compressed[: len(compressed) // 2], text):
        with pytest.raises(InputError, match=f"a.{suffix} is truncated"):
            list(files.read_lines(file_writer(corrupt_content, f"a.{suffix}")))


def test_missing_file_and_url_are_rejected(tmp_path):
    with pytest.raises(InputError, match="nothing.txt: No such file"):
        list(files.read_lines(tmp_path / "nothing.txt"))
    with pytest.raises(InputError, match="download it first"):
        list(files.read_lines("https://example.invalid/a.txt"))


def test_stdin_is_read_and_left_open(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\xef\xbb\xbfa\r\nb\rc")))
    assert list(files.read_lines("-")) == [(1, "a"), (2, "b"), (3, "c")]
    assert not sys.stdin.closed


def read_text(path, encoding=None):
    with files.open_text(path, encoding) as file:
        return "".join(files.read_text_blocks(file))


def test_decoding_error_names_line_and_encoding_option(file_writer):
    path = file_writer(b"fine\n" * 300_000 + b"caf\xe9\n" + b"more\n" * 10)
    with pytest.raises(InputError, match="line 300,001.*encoding="):
        read_text(path)
    assert read_text(path, "cp1252").split()[300_000] == "café"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_utf16_and_utf32_require_encoding_option(file_writer, encoding):
    path = file_writer("вода и хлеб".encode(encoding))
    with pytest.raises(InputError, match="a.txt.*encoding="):
        read_text(path)
    assert read_text(path, encoding) == "вода и хлеб"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_word_list_error_omits_encoding_option(file_writer, encoding):
    with pytest.raises(InputError, match="save it as UTF-8") as error:
        read_word_list(file_writer("café\n".encode(encoding)))
    assert "encoding=" not in str(error.value)


@pytest.mark.parametrize("encoding", ["klingon", "base64", 5])
def test_unknown_encoding_is_rejected(encoding):
    with pytest.raises(InputError, match="unknown encoding"):
        files.resolve_codec(encoding)


def test_oversized_line_is_rejected(file_writer, monkeypatch):
    monkeypatch.setattr(files, "MAX_RECORD_BYTES", 3 << 20)
    with pytest.raises(InputError, match="line 2: .*limit"):
        list(files.read_lines(file_writer(b"a\n" + b"x" * (5 << 20))))


@given(st.lists(st.text("ab\n\x85\u2028", max_size=6)))
def test_lines_are_independent_of_block_boundaries(blocks):
    expected = [line.removesuffix("\n") for line in io.StringIO("".join(blocks))]
    assert list(files.split_lines(blocks, "a")) == list(enumerate(expected, 1))


def test_word_list_skips_comments_and_splits_lines(file_writer):
    path = file_writer("\ufeff# stop words\r\nthe \r\n\r\nnew york\n#tag\n,\n1,000\nof, to\tin")
    assert read_word_list(path) == ["the", "new york", "#tag", ",", "1,000", "of", "to", "in"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '"word"\r\n"the"\r\n"new york"\r\n"of"\r\n'),
        ("a.csv", "sep=;\nthe;\nnew york;\n;\nof;\n"),
        ("a.csv", "rank,Word,frequency\n1,the,90\n2,new york,8\n3,of,7\n"),
        ("a.csv", 'the,"common, dull"\nnew york,\nof,common\n'),
        ("a.csv", "the,new york,of"),
        ("a.csv", "My stop list,\n,\nn,word\n1,the\n2,new york\n3,of"),
        ("a.txt", "the\t1,200\nnew york\t8\nof\t7\n"),
        ("a.txt", "word,similarity\nthe,0.9\nnew york,0.8\nof,0.1\n"),
        ("a.txt", "the,new york,of,\n"),
        ("a.txt", "the;new york;of"),
        ("a.txt", " | A stop list\nthe      | an article\nnew york\nof | a preposition\n"),
        ("a.txt", "\ufeffthe\n\ufeffnew york\nof\n"),
    ],
    ids=range(12),
)
def test_word_list_dialects_yield_the_same_words(file_writer, name, content):
    assert read_word_list(file_writer(content, name)) == ["the", "new york", "of"]


@pytest.mark.parametrize(
    "words", [["word", "term"], ["1,000"], [";)", "&amp;", ","], ['"', '"a"', "|", "[", "]"]]
)
def test_one_word_per_line_is_read_verbatim(file_writer, words):
    assert read_word_list(file_writer("\n".join(words))) == words


@pytest.mark.parametrize("content", ['["the", "of"]', '[\n  "the",\n  "of"\n]', "['the', 'of']"])
def test_bracketed_word_list_is_rejected(file_writer, content):
    with pytest.raises(InputError, match="one word on each line"):
        read_word_list(file_writer(content))


def create_zip(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, "words")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (create_zip("[Content_Types].xml"), "a spreadsheet"),
        (create_zip("hamlet.txt"), "an archive"),
        (gzip.compress(b"words"), "compressed with gzip"),
        (rb"{\rtf1\ansi words}", "a PDF or rich text"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        ("водаихлеб".encode("utf-16-le"), "UTF-16"),
    ],
    ids=range(6),
)
def test_misnamed_file_is_identified_by_signature(file_writer, content, kind):
    with pytest.raises(InputError, match=f"a.txt is {kind}"):
        read_text(file_writer(content), "latin-1")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.toml", 'min_count = "5"\nseparators = "#;"\n[corpus]\npath = "plays"\n[db]\npath = "out/p.db"'),
        ("a.properties", "corpus=plays\nstore=out/p.db\nmin-count=5\nseparators=#;"),
        (
            "a.ini",
            '[job]\r\n! c\r\nCorpus.Path : plays \r\nDB = "out/p.db" # c\nminCount=5 # c\r\nseparators=#;',
        ),
        ("a.TOML", 'sources = ["plays"]\nStore = "out/p.db"\n[embed]\nMIN_COUNT = "5"\nseparators = "#;"'),
    ],
)
def test_config_formats_yield_the_same_settings(file_writer, tmp_path, name, content):
    expected_paths = {"sources": [str(tmp_path / "plays")], "store": str(tmp_path / "out/p.db")}
    assert read_config(file_writer(content, name)) == expected_paths | {"min_count": "5", "separators": "#;"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.properties", "window=5\nnonsense", "line 2: expected a setting"),
        ("a.properties", "window=5\nWindow=6", "sets window twice"),
        ("a.properties", "corpus=", "must be a path"),
        ("a.toml", "store = 5", "must be a path"),
        ("a.toml", "preset = lab", "not TOML.*line 1"),
        ("a.toml", "a = " + "[" * 5000, "not TOML"),
        ("a.toml", r'corpus = "C:\new\texts"', "with / in place of"),
    ],
    ids=range(7),
)
def test_invalid_config_file_is_rejected(file_writer, name, content, message):
    with pytest.raises(InputError, match=message):
        read_config(file_writer(content, name))


@pytest.mark.parametrize(
    ("line", "message"), [('separators = [",", ";"]', "takes one value"), ('path = "x"', "corpus or store")]
)
def test_ambiguous_config_setting_is_rejected(file_writer, tmp_path, run_cli, line, message):
    outcome = run_cli(
        "ingest", tmp_path / "s.db", file_writer("a b"), "--config", file_writer(line, "c.toml")
    )
    assert outcome.status == 1 and message in outcome.err
