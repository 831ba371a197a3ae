"""Tokenisation, settings, rejected input and configuration files of `ingest`."""

import io
import os
import sys

import pytest
from naive import count_cooccurrences, count_lines, read_stored_counts

import lexstore
from lexstore import Document, InputError
from lexstore.common.limits import MAX_TOKEN_BYTES


def ingest_and_read_counts(tmp_path, *sources, **options):
    """Ingest `sources` with `options` into a new store in `tmp_path`, and return its stored counts."""
    path = tmp_path / f"{len(os.listdir(tmp_path))}.db"
    with lexstore.open(path, create=True) as store:
        store.ingest(*sources, **options)
    return read_stored_counts(path)


@pytest.mark.parametrize("preset", ["prose", "tokenized", "lab"])
@pytest.mark.parametrize(
    "file_text",
    [
        "café b\n\nc d",
        "\ufeffcafé b\n\nc d\n",
        "café b\r\n\r\nc d\r\n",
        "café b\r\rc d\r",
        "cafe\u0301 b\n\nc d\n",
        "café\xa0b\n\xa0\nc\u202fd\n",
    ],
)
def test_counts_ignore_bom_newline_style_and_unicode_form(tmp_path, preset, file_text):
    (tmp_path / "FILE.TXT").write_bytes(file_text.encode())
    units = [["café", "b", "c", "d"]] if preset == "lab" else [["café", "b"], ["c", "d"]]
    assert ingest_and_read_counts(tmp_path, tmp_path / "FILE.TXT", preset=preset) == count_cooccurrences(
        units, 5
    )


def test_hard_wrapping_does_not_change_counts(tmp_path):
    assert ingest_and_read_counts(tmp_path, ["one two\nthree.\n\nfour\nfive"]) == count_cooccurrences(
        [["one", "two", "three"], ["four", "five"]], 5
    )


def test_tokeniser_does_not_split_at_marks_or_apostrophes(tmp_path):
    words, _ = ingest_and_read_counts(tmp_path, ["हिन्दी भाषा, كَتَبَ. Don’t don't 'tis ΟΔΟΣ co\xadoperate"])
    assert words == {"हिन्दी": 1, "भाषा": 1, "كَتَبَ": 1, "don't": 2, "tis": 1, "οδος": 1, "cooperate": 1}


def test_special_tokens_are_counted_as_words(tmp_path):
    assert ingest_and_read_counts(tmp_path, ["<unk> </s> a"], preset="tokenized") == count_cooccurrences(
        [["<unk>", "</s>", "a"]], 5
    )


def test_settings_override_a_preset(tmp_path):
    options = {"preset": "prose", "lowercase": False, "boundary": "line", "separators": "'x", "window": 1}
    assert ingest_and_read_counts(tmp_path, ["L'eau axb\nC"], **options) == count_cooccurrences(
        [["L", "eau", "a", "b"], ["C"]], 1
    )


def test_unsegmented_text_logs_warning_and_accepts_tokenizer(tmp_path, caplog):
    text = "我们今天去公园散步，天气非常好。"
    ingest_and_read_counts(tmp_path, [text])
    assert "segment" in caplog.text
    assert ingest_and_read_counts(tmp_path, [text], tokenizer=list) == count_cooccurrences([list(text)], 5)


def test_many_lines_without_blank_line_log_warning(tmp_path, caplog):
    ingest_and_read_counts(tmp_path, ["a b\n" * 200 + "\nc"])
    assert not caplog.text
    ingest_and_read_counts(tmp_path, ["a b\n" * 200])
    assert "boundary='line'" in caplog.text


def test_token_lists_are_not_retokenised(tmp_path, caplog):
    assert ingest_and_read_counts(tmp_path, [["red fox", "runs!", "a\nb"], []]) == count_cooccurrences(
        [["red fox", "runs!", "a b"]], 5
    )
    assert "hold spaces" in caplog.text


def test_missing_values_are_skipped(store, caplog):
    assert store.ingest(["a b", float("nan"), None]).documents == 1
    assert read_stored_counts(store.path)[0] == {"a": 1, "b": 1}
    assert "2" in caplog.text


def test_stdin_and_generators_append(tmp_path, run_cli, monkeypatch):
    path = tmp_path / "s.db"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a b c\n")))
    assert run_cli("ingest", path, "-").status == 0
    with lexstore.open(path) as store:
        store.ingest(text for text in ["a b c"])
        store.ingest([Document("a b c", "third", {"year": 1850})])
    assert read_stored_counts(path) == count_lines(["a b c"] * 3, 5)


def test_empty_file_logs_warning(tmp_path, run_cli):
    (tmp_path / "empty.txt").touch()
    result = run_cli("ingest", tmp_path / "s.db", tmp_path / "empty.txt", "--json")
    assert result.rows[0]["tokens"] == 0
    assert "empty.txt" in result.err


def test_ingest_rejects_oversized_token(store):
    with pytest.raises(InputError, match="limit for a token"):
        store.ingest(["a " + "x" * (2 * MAX_TOKEN_BYTES)])
    assert not list(store.path.parent.iterdir())


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["missing.txt"], "missing.txt"),
        (["good.txt", "latin.txt"], "--encoding"),
        (["good.txt", "--window", "0"], "window"),
        (["good.txt", "--window", "5000"], "1,000"),
        (["good.txt", "--workers", "0"], "workers"),
        (["good.txt", "--memory", "lots"], "512MB"),
        (["good.txt", "--memory", "10MB"], "--memory"),
        (["good.txt", "--sync", "--append"], "only one"),
        (["good.txt", "--min-count", "9"], "count"),
        (["good.txt", "--method", "word2vec", "--epochs", "0"], "epochs"),
    ],
)
def test_failed_first_build_creates_no_file(tmp_path, run_cli, monkeypatch, arguments, expected_message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good.txt").write_text("a b c")
    (tmp_path / "latin.txt").write_bytes("café au lait".encode("cp1252"))
    result = run_cli("build", "s.db", *arguments)
    assert result.status != 0 and expected_message in result.err and len(result.err.splitlines()) <= 2
    assert sorted(os.listdir()) == ["good.txt", "latin.txt"]


def test_ingest_rejects_settings_that_conflict_with_the_store(store):
    store.ingest(["A b"], preset="tokenized", window=2)
    for options, expected_message in (({"window": 3}, "recount"), ({"preset": "prose"}, "lowercase=False")):
        with pytest.raises(InputError, match=expected_message):
            store.ingest(["c d"], **options)
    store.ingest(["A c"], preset="tokenized")
    assert read_stored_counts(store.path) == count_lines(["A b", "A c"], 2)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "c.properties",
            "# plays\ncorpus=in.txt\nstore = out.db\npreset=lab\nWindow=1\nkeep-case=yes\ndim=2\n",
        ),
        ("c.toml", 'corpus = ["in.txt"]\nstore = "out.db"\npreset = "lab"\nwindow = 1\nlowercase = false\n'),
    ],
)
def test_config_file_supplies_corpus_and_store(tmp_path, run_cli, name, text):
    (tmp_path / name).write_text(text)
    (tmp_path / "in.txt").write_text("A,b c")
    assert run_cli("ingest", "--config", tmp_path / name).status == 0
    assert read_stored_counts(tmp_path / "out.db") == count_cooccurrences([["A", "b", "c"]], 1)
    assert run_cli("ingest", tmp_path / "other.db", "--config", tmp_path / name, "--window", "2").status == 0
    assert read_stored_counts(tmp_path / "other.db") == count_cooccurrences([["A", "b", "c"]], 2)


@pytest.mark.parametrize(
    ("line", "expected_message"), [("windw=3", "did you mean window"), ("window=wide", "wide")]
)
def test_invalid_config_error_names_file_and_key(tmp_path, run_cli, line, expected_message):
    (tmp_path / "c.properties").write_text(line)
    result = run_cli("ingest", "s.db", "in.txt", "--config", tmp_path / "c.properties")
    assert result.status == 1 and "c.properties" in result.err and expected_message in result.err
