"""The scripts in examples/ run and print the expected figures."""

import math
import os
import re
import runpy
import sys
from collections import Counter
from pathlib import Path

import pytest

import lexstore

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"
GOOGLE_NEWS_PATH = os.path.abspath(os.environ.get("LEXSTORE_GOOGLE_NEWS", ""))


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """A function that runs an example script in `tmp_path` and returns its stdout."""

    def run_script(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES_DIRECTORY / name), run_name="__main__")
        return capsys.readouterr().out

    return run_script


def test_shakespeare_example_matches_naive_counts(run_example, data_directory):
    output = run_example("shakespeare.py", data_directory / "shakespeare")
    assert run_example("shakespeare.py", "the directory is no longer needed") == output
    assert "contexts of venice: of 29, the 26, in 20\n  shylock and bassanio: 0.846293" in output

    context_counts = {"shylock": Counter(), "bassanio": Counter()}
    for play in (data_directory / "shakespeare").iterdir():
        tokens = re.findall(r"""[^\s`'"{}\[\].;,!]+""", play.read_text(encoding="utf-8").lower())
        for index, token in enumerate(tokens):
            if token in context_counts:
                context_counts[token].update(
                    tokens[max(index - 100, 0) : index] + tokens[index + 1 : index + 101]
                )
    a, b = context_counts.values()
    cosine = sum(a[word] * b[word] for word in a) / math.hypot(*a.values()) / math.hypot(*b.values())
    assert f"shylock and bassanio: {cosine:.6f}" in output

    weights = {
        word: (int(count), float(ppmi))
        for word, count, ppmi in re.findall(r"(\w+): count (\d+), PPMI (.*)", output)
    }
    (of_count, of_ppmi), (jew_count, jew_ppmi) = weights["of"], weights["jew"]
    assert of_count > jew_count and of_ppmi < jew_ppmi


def test_slang_example_prints_expected_figures(run_example, data_directory, tmp_path):
    output = run_example("slang.py", data_directory / "slang", data_directory / "glove-sample.txt.gz")
    assert "gonna 407, yeah 182, shit 117, wanna 105, ain't 76" in output
    assert "668,918 tokens of 22,356 words" in output
    assert re.search(r"word2vec, 6,232 words\n  yeah: .*\n  gonna is unknown", output)
    assert re.search(r"fasttext, 6,232 words\n  yeah: .*\n  gonna: .*\bgon\b", output)
    assert len(re.findall(r"(word2vec|fasttext): -?0\.\d+ on", output)) == 6
    unrelated, related, opposite, paraphrase = map(float, re.findall(r"([\d.]+)  .* \| ", output))
    assert (unrelated, related) == (0.89722, 0.96408)
    assert paraphrase < unrelated < opposite
    assert (tmp_path / "slang.db").stat().st_size < 400e6


@pytest.mark.skipif(
    not os.path.isfile(GOOGLE_NEWS_PATH), reason="LEXSTORE_GOOGLE_NEWS does not name the sample"
)
def test_analogies_example_scores_google_news_vectors(run_example):
    output = run_example("analogies.py", GOOGLE_NEWS_PATH)
    assert re.search(r"king is row (\d+), and row \1 is king", output)
    assert "man : king = woman : ?\n  queen 0.712" in output
    assert "total: 7,394 of 11,312 covered" in output


def test_analogies_example_matches_gensim(run_example, data_directory, gensim_data_directory):
    from gensim.models import KeyedVectors

    path = data_directory / "glove-sample.txt.gz"
    output = run_example("analogies.py", path, "--limit", 3000)
    vectors = KeyedVectors.load_word2vec_format(str(path), no_header=True, limit=3000)
    _, sections = vectors.evaluate_word_analogies(str(gensim_data_directory / "questions-words.txt"))
    total = sections[-1]
    correct_count, incorrect_count = len(total["correct"]), len(total["incorrect"])
    assert f"king is row {vectors.key_to_index['king']}," in output
    assert f"total: {correct_count:,} of {correct_count + incorrect_count:,} covered" in output


def test_analogies_example_reruns_with_higher_limit(run_example, data_directory, capsys):
    with pytest.raises(SystemExit):
        run_example("analogies.py", data_directory / "glove-sample.txt.gz", "--limit", 100)
    assert "lack king, man, woman: raise --limit" in capsys.readouterr().err
    assert "3,000 words" in run_example(
        "analogies.py", data_directory / "glove-sample.txt.gz", "--limit", 3000
    )


def test_shakespeare_example_rejects_store_with_other_settings(run_example, capsys, tmp_path):
    with lexstore.open(tmp_path / "plays.db", create=True) as store:
        store.ingest(["shylock and bassanio of venice"])
    with pytest.raises(SystemExit):
        run_example("shakespeare.py", "shakespeare", "plays.db")
    assert "other settings" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [("analogies.py", "typo.bin"), ("slang.py", "typo", "glove.txt")])
def test_missing_input_is_reported_before_store_is_created(run_example, capsys, tmp_path, arguments):
    with pytest.raises(SystemExit):
        run_example(*arguments)
    assert "there is no file typo" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
