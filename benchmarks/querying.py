"""Look-ups, import and corpus queries, against gensim's KeyedVectors on the same vectors and against grep."""

import shlex
import sys
import time
from argparse import Namespace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from measure import (
    LEXSTORE,
    delete_store,
    format_duration,
    report_figure,
    report_speedup,
    report_upper_bound,
    run_command,
    time_call,
    time_command,
    time_new_store,
    time_peer,
    time_warm_calls,
)

import lexstore

LARGE_STORE_PATH, SMALL_STORE_PATH = Path("large.db"), Path("small.db")
_SMALL_STORE_COMMANDS = (
    "info",
    "words",
    "contexts venice",
    "similarity shylock bassanio",
    "similarity shylock bassanio --model counts",
    "neighbours venice",
    "neighbours venice --model counts",
    "neighbours venice --model ppmi",
    "analogy man king woman",
    "analogy man king woman --model ppmi",
    "sentences king queen",
    "evaluate google",
    "concordance venice",
    "explain shylock bassanio",
    """sql "select max(similarity(word, 'sword')) from words" """,
    "evaluate google --model ppmi",
)


def build_missing_stores(options: Namespace) -> None:
    """Build the large store from wiki66 and the small one from `options.data`, unless they exist."""
    if not LARGE_STORE_PATH.exists():
        run_command(
            LEXSTORE, "build", LARGE_STORE_PATH, "wiki66.jsonl", "--id-column", "id", "--min-count", 3
        )
    if not SMALL_STORE_PATH.exists():
        run_command(LEXSTORE, "build", SMALL_STORE_PATH, options.data / "shakespeare")


def benchmark_queries(options: Namespace) -> None:
    """Time neighbours, similarities and the analogies in `options.data`, warm and in a new process."""
    build_missing_stores(options)
    with lexstore.open(LARGE_STORE_PATH) as store:
        model = store.model()
        model.load()
        peer = model.to_gensim()
        peer.save("large.kv")
        words = [model.words[row] for row in np.random.default_rng(7).permutation(len(model))[:1000]]
        _benchmark_neighbours(model, peer, words)
        _benchmark_similarity(store, model, peer, words)
        analogy_path = str(options.data / "eval" / "google.txt")
        seconds = time_warm_calls(store.evaluate, [analogy_path])
        report_speedup(
            "Google's analogies", seconds, time_call(peer.evaluate_word_analogies, analogy_path), 10
        )

    cold_query = time_command(LEXSTORE, "neighbours", LARGE_STORE_PATH, "venice")
    peer_cold_query = time_peer("one_query", "large.kv", "venice")
    report_speedup("a new process, one query", cold_query, peer_cold_query, 2)
    report_upper_bound(
        "its memory, over gensim's", cold_query.peak_megabytes / peer_cold_query.peak_megabytes, 0.5
    )

    gensim_import = time_command(sys.executable, "-c", "import gensim")
    for command in _SMALL_STORE_COMMANDS:
        subcommand, *arguments = shlex.split(command)
        measurement = time_command(LEXSTORE, subcommand, SMALL_STORE_PATH, *arguments)
        report_speedup(f"`{command}`, against importing gensim", measurement, gensim_import, 1)


def _benchmark_neighbours(model: lexstore.Model, peer, words: list[str]) -> None:
    """Report the speed and recall of `model` on the neighbours of `words`, against gensim's `peer`."""
    peer_seconds = time_warm_calls(peer.most_similar, words[:200])
    report_speedup(
        f"top ten among {len(model):,}, warm", time_warm_calls(model.most_similar, words), peer_seconds, 10
    )
    start_time = time.perf_counter()
    expected_pairs = {(word, neighbour) for word in words for neighbour, _ in peer.most_similar(word)}
    peer_loop_seconds = time.perf_counter() - start_time
    report_speedup(
        "1,000 words at once", time_warm_calls(model.most_similar_many, [words]), peer_loop_seconds, 25
    )
    single_pairs = {(word, neighbour) for word in words for neighbour, _ in model.most_similar(word)}
    batch_pairs = {(word, neighbour) for word, neighbour, *_ in model.most_similar_many(words)}
    for label, pairs in (("one by one", single_pairs), ("at once", batch_pairs)):
        report_figure(f"recall, {label}", "", "", len(pairs & expected_pairs) / len(expected_pairs), 0.999)


def _benchmark_similarity(store: lexstore.Store, model: lexstore.Model, peer, words: list[str]) -> None:
    """Report the speed of `model.similarity` on pairs of `words`, against `peer` and SQL in `store`."""
    pairs = list(pairwise(words))
    seconds = time_warm_calls(lambda pair: model.similarity(*pair), pairs)
    report_speedup(
        "a pair's similarity", seconds, time_warm_calls(lambda pair: peer.similarity(*pair), pairs), 1
    )
    sql = "select sum(similarity(word, 'venice')) from words where id <= 20000"
    sql_seconds = time_warm_calls(store.sql, [sql]) / 20_000
    durations = format_duration(sql_seconds), format_duration(seconds)
    report_figure(
        "as an SQL function, over Python", *durations, sql_seconds / seconds, 2, is_upper_bound=True
    )


def benchmark_import(options: Namespace) -> None:
    """Time importing and indexing a text vector file, and compare its peak memory with a quarter's."""
    build_missing_stores(options)
    run_command(LEXSTORE, "export", LARGE_STORE_PATH, "large.txt", "--format", "word2vec", "--replace")
    store_path = Path("imported.db")
    full_import = time_new_store("import", store_path, "large.txt")
    report_speedup("import of a text file", full_import, time_peer("load_text", "large.txt"), 3)
    quarter_import = time_new_store("import", store_path, "large.txt", "--limit", 54_000)
    memory_ratio = full_import.peak_megabytes / quarter_import.peak_megabytes
    report_figure(
        "its memory, over that for a quarter",
        full_import,
        quarter_import,
        memory_ratio,
        1.25,
        is_upper_bound=True,
    )
    delete_store(store_path)


def benchmark_corpus_queries(options: Namespace) -> None:
    """Time `contexts`, `concordance` and `explain`, each against one grep of the corpus for the same term."""
    build_missing_stores(options)
    with lexstore.open(LARGE_STORE_PATH) as store:
        for word in ("the", "river", "Venice", "gondola", "1984"):
            grep_seconds = time_command("grep", "-cw", word, "wiki66.txt").seconds
            for label, run_query, min_speedup in (
                (f"collocates of {word}", partial(store.contexts, by="logdice"), 10),
                (f"50 lines of {word}", partial(store.concordance, topn=50), 10),
                (f"explain {word} and city", lambda term: store.explain(term, "city"), 1),
            ):
                report_speedup(label, time_warm_calls(run_query, [word]), grep_seconds, min_speedup)
        for phrase in ("to be or not to be", "at the end of the war", "one of the most important of"):
            grep_seconds = time_command("sh", "-c", 'grep -cw "$0" wiki66.txt; test $? -lt 2', phrase).seconds
            report_speedup(
                f"contexts of '{phrase}'", time_warm_calls(store.contexts, [phrase]), grep_seconds, 1
            )
