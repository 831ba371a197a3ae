"""The word2vec and fasttext trainers, compared with gensim."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors, Word2Vec
from gensim.models.fasttext import ft_ngram_hashes
from hypothesis import given
from hypothesis import strategies as st
from svd_corpus import create_corpus, run_trainer

import lexstore
from lexstore import InputError, UnknownWordError
from lexstore.common.stream import TokenStream, TrainingCorpus
from lexstore.embed import neural
from lexstore.embed.fasttext import NgramSettings
from lexstore.embed.sentences import iterate_sentences


@pytest.fixture(scope="module")
def sentences(gensim_data_directory):
    stories = (gensim_data_directory / "lee_background.cor").read_text(encoding="utf-8").splitlines()
    return [story.split() for story in stories[:80]] + [["naïve", "café"] * 5]


@pytest.fixture(scope="module")
def ingested_store(tmp_path_factory, sentences):
    with lexstore.open(tmp_path_factory.mktemp("neural") / "lee.db", create=True) as store:
        store.ingest(map(" ".join, sentences), preset="tokenized")
        yield store


def create_corpus_from_ids(path, ids):
    """Return a corpus at `path` with the token stream `ids`, in which id 7 is the word "w7"."""
    stream = TokenStream.create_empty(path, max(ids) + 1)
    stream.append(np.array(ids, np.uint32))
    return TrainingCorpus(stream, lambda word_ids: [f"w{word_id}" for word_id in word_ids])


@pytest.mark.parametrize("skip_gram", [False, True])
def test_word2vec_equals_gensim(ingested_store, sentences, skip_gram):
    options = {
        "window": 3,
        "min_count": 3,
        "epochs": 2,
        "negative": 4,
        "sample": 0.01,
        "seed": 7,
        "workers": 1,
    }
    expected = Word2Vec(sentences, vector_size=12, sg=skip_gram, **options).wv
    model = ingested_store.embed(
        "word2vec", dim=12, skip_gram=skip_gram, replace=True, align=False, **options
    )
    assert list(model.words) == expected.index_to_key
    assert model.frequencies.tolist() == expected.expandos["count"].tolist()
    assert (model.vectors == expected.vectors).all()


@pytest.mark.parametrize(("dim", "min_n"), [(8, 3), (7, 1)])
def test_fasttext_equals_gensim_after_reopening(ingested_store, sentences, dim, min_n):
    options = {"min_n": min_n, "max_n": 5, "epochs": 1, "seed": 3, "workers": 1}
    expected = FastText(sentences, vector_size=dim, bucket=200_000, **options)
    ingested_store.embed("fasttext", dim=dim, buckets=200_000, replace=True, align=False, **options)
    ingested_store.import_vectors(expected, "object", replace=True)
    with lexstore.open(ingested_store.path) as reopened:
        for model in (reopened.model("fasttext"), reopened.model("object")):
            assert (model.vectors == expected.wv.vectors).all()
            for word in ["governments", "naïveté", "qqqqqqq", "語"]:
                assert word not in model
                assert (model[word] == expected.wv[word]).all()
            with pytest.raises(UnknownWordError):
                model[""]
        [(bucket_count,)] = reopened.sql("select count(*) from buckets")
    assert bucket_count <= 2 * len(np.unique(np.concatenate(expected.wv.buckets_word)))


def test_fasttext_without_subwords_rejects_unknown_word(ingested_store):
    model = ingested_store.embed("fasttext", name="plain", dim=4, epochs=1, subwords=False)
    assert model["the"].any()
    with pytest.raises(UnknownWordError):
        model["governmentss"]


@given(st.text(max_size=12), st.integers(0, 4), st.integers(0, 7), st.integers(1, 2_000_000))
def test_ngram_buckets_equal_gensim_hashes(word, min_n, max_n, buckets):
    assert list(NgramSettings(min_n, max_n, buckets, 1).iterate_buckets(word)) == ft_ngram_hashes(
        word, min_n, max_n, buckets
    )


@given(st.lists(st.sampled_from([0, 1, 7, 9_999, 10_000, 10_001, 45_535, 70_000]), min_size=1, max_size=5))
def test_iterate_sentences_splits_long_lines_without_losing_tokens(tmp_path_factory, lengths):
    lines = [[1 + index % 9 for index in range(length)] for length in lengths]
    ids = [word_id for line in lines for word_id in [*line, 0]]
    stream = create_corpus_from_ids(tmp_path_factory.mktemp("stream") / "ids", ids).stream
    actual = [
        block[start:end].tolist()
        for block, starts, ends in iterate_sentences(stream)
        for start, end in zip(starts, ends, strict=True)
    ]
    assert actual == [line[start : start + 10_000] for line in lines for start in range(0, len(line), 10_000)]


def test_tokens_beyond_max_sentence_length_are_trained(store):
    store.ingest([" ".join([f"w{index % 50}" for index in range(10_000)] + ["last", "words"])])
    options = {"dim": 4, "min_count": 1, "sample": 0, "workers": 1}
    one_epoch, two_epochs = (
        store.embed("word2vec", name=str(epochs), epochs=epochs, **options)["last"] for epochs in (1, 2)
    )
    assert (one_epoch != two_epochs).all()


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("word2vec", {"epochs": 0}, "epochs"),
        ("word2vec", {"window": 0}, "window"),
        ("fasttext", {"workers": 0}, "workers"),
        ("word2vec", {"negative": 0}, "negative"),
        ("word2vec", {"sample": float("nan")}, "sample"),
        ("word2vec", {"min_n": 2}, "min_n does not apply"),
        ("word2vec", {"subwords": True}, "no subwords"),
        ("fasttext", {"min_n": 7}, "more than max_n"),
        ("fasttext", {"min_count": 10**6}, "min_count"),
    ],
)
def test_invalid_option_error_names_the_option(ingested_store, method, options, message):
    with pytest.raises(InputError, match=message):
        ingested_store.embed(method, name="bad", **options)
    assert "bad" not in [row.name for row in ingested_store.models()]


@pytest.mark.parametrize("method", ["svd", "word2vec", "fasttext"])
def test_foreign_option_error_names_lexstore_argument(ingested_store, method):
    with pytest.raises(InputError, match=r"vector_size: use dim\. sg: use skip_gram=True"):
        ingested_store.embed(method, vector_size=50, sg=1)
    with pytest.raises(InputError, match=r"ws: use window\. minCount: use min_count\. lr: there is no"):
        ingested_store.build(["text"], method=method, ws=3, minCount=1, lr=0.1)


@pytest.mark.parametrize(
    ("arguments", "expected"), [(["--vector-size", 50], "--dim"), (["--sg"], "--skip-gram")]
)
def test_foreign_flag_error_names_lexstore_flag(ingested_store, run_cli, arguments, expected):
    result = run_cli("embed", ingested_store.path, *arguments)
    assert result.status != 0 and expected in result.err


@pytest.mark.parametrize("workers", [1, 2])
def test_multiple_workers_log_nondeterminism_warning(ingested_store, caplog, workers):
    ingested_store.embed("word2vec", name="threads", dim=4, epochs=1, workers=workers, replace=True)
    assert ("differ from run to run" in caplog.text) == (workers > 1)


@pytest.mark.parametrize("method", ["word2vec", "fasttext"])
@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["cat", "dog"] * 9, "is a single word"),
        ([f"cat rare{number}" for number in range(9)], "no two words seen 5 times or more share a sentence"),
    ],
)
def test_train_rejects_corpus_without_word_pairs(tmp_path, method, lines, message):
    corpus = create_corpus([line.split() for line in lines], tmp_path)
    with pytest.raises(InputError, match=message):
        run_trainer(method, corpus)


def test_warning_lists_words_without_context(tmp_path, caplog):
    corpus = create_corpus_from_ids(tmp_path / "ids", [1, 9, 2, 0] + [1, 2, 0, 3, 0] * 200)
    run_trainer("word2vec", corpus, dim=4, sample=0)
    assert "no context to train 1 word on" in caplog.text and caplog.text.rstrip().count("'w3'") == 1


def test_subsampling_that_drops_all_pairs_retries_or_raises(tmp_path, caplog):
    corpus = create_corpus_from_ids(tmp_path / "ids", [1, 2, 0] * 5)
    options = {"dim": 4, "workers": 1}
    expected = Word2Vec([["w1", "w2"]] * 5, vector_size=4, workers=1, sample=0).wv.vectors
    assert (run_trainer("word2vec", corpus, **options).vectors == expected).all()
    assert "without subsampling" in caplog.text
    with pytest.raises(InputError, match="pass sample=0"):
        run_trainer("word2vec", corpus, sample=1e-9, **options)


def test_end_of_sentence_token_in_bin_file_has_no_ngrams(store, gensim_data_directory):
    model = store.import_vectors(gensim_data_directory / "crime-and-punishment.bin", name="imported")
    # fastText's own program wrote both files.
    expected = KeyedVectors.load_word2vec_format(gensim_data_directory / "crime-and-punishment.vec")
    for word in ["</s>", *expected.index_to_key[:20]]:
        np.testing.assert_allclose(model[word], expected[word], atol=1e-4)


def test_nan_result_preserves_existing_embedding(ingested_store, monkeypatch):
    expected = ingested_store.embed("word2vec", name="existing", dim=4, epochs=1).vectors
    monkeypatch.setattr(Word2Vec, "train", lambda model, *_, **__: model.wv.vectors.fill(np.nan))
    with pytest.raises(InputError, match="NaN"):
        ingested_store.embed("word2vec", name="existing", dim=5, replace=True)
    assert (ingested_store.model("existing").vectors == expected).all()


@pytest.mark.parametrize("error_type", [OSError, KeyboardInterrupt])
def test_read_error_or_interrupt_stops_training_threads(tmp_path, error_type):
    corpus = create_corpus_from_ids(tmp_path / "ids", [1, 2, 3, 0] * 100)
    iterate_blocks, passes, initial_threads = corpus.stream.iterate_blocks, [], set(threading.enumerate())

    def iterate_blocks_or_fail(size):
        passes.append(size)
        if len(passes) == 3:
            if error_type is OSError:
                raise OSError("the disk failed")
            os.kill(os.getpid(), signal.SIGINT)
        return iterate_blocks(size)

    corpus.stream.iterate_blocks = iterate_blocks_or_fail
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(error_type):
            run_trainer("word2vec", corpus, epochs=100_000)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert len(passes) < 100_000
    for thread in set(threading.enumerate()) - initial_threads:
        thread.join(10)
        assert not thread.is_alive()


def test_stderr_filter_drops_spurious_gensim_message(capsys):
    stderr_filter = neural._StderrFilter(sys.stderr)
    for fragment in [
        "Exception ignored in: ",
        "'gensim.models.word2vec_inner.our_dot_float'",
        "\n",
        "real\n",
    ]:
        stderr_filter.write(fragment)
    assert capsys.readouterr().err == "real\n"


def test_subprocess_reproduces_vectors_and_queries_without_gensim(ingested_store):
    expected = ingested_store.embed("fasttext", name="parent", dim=4, epochs=1, workers=1).vectors
    script = """if True:
        import sys, lexstore
        with lexstore.open(sys.argv[1]) as store:
            assert store.model("parent")["unknownword"].any() and "gensim" not in sys.modules
            store.embed("fasttext", name="child", dim=4, epochs=1, workers=1)"""
    subprocess.run(
        [sys.executable, "-c", script, ingested_store.path],
        env=os.environ | {"PYTHONHASHSEED": "5"},
        check=True,
    )
    assert (ingested_store.model("child").vectors == expected).all()
