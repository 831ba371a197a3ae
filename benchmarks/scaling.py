"""Ingest: against its peers, within a memory budget, by corpus size, incrementally and on a cluster."""

import bz2
import re
import statistics
import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

from building import TOKENIZED_PRESET
from measure import (
    BENCHMARK_DIRECTORY,
    LEXSTORE,
    Measurement,
    delete_store,
    format_duration,
    parse_first_row,
    report_figure,
    report_slowdown,
    report_speedup,
    report_upper_bound,
    run_command,
    time_call,
    time_command,
    time_new_store,
    time_peer,
)

import lexstore
from lexstore.formats.test_sets import find_gensim_sample

STORE_PATH = Path("scratch.db")
_GLOVE_RECORD_BYTES = 16


def benchmark_ingest(options: Namespace) -> None:
    """Time counting wiki16's pairs into an indexed table, against DuckDB and, with `options.glove`, GloVe."""
    measurement = time_new_store(
        "ingest", STORE_PATH, "wiki16.tok", *TOKENIZED_PRESET, "--memory", "512MB", "--json"
    )
    pair_count = parse_first_row(measurement)["pairs"]
    for query in ("plain", "tuned"):
        duckdb_measurement = time_peer("duckdb", query, "wiki16.tok")
        assert int(duckdb_measurement.output.split()[-1]) == pair_count
        report_speedup(f"DuckDB, {query} query", measurement, duckdb_measurement, 2)
    if options.glove:
        script = (
            '"$0"/vocab_count -min-count 1 < wiki16.tok > glove.words && "$0"/cooccur '
            "-vocab-file glove.words -window-size 5 -distance-weighting 0 < wiki16.tok > glove.pairs"
        )
        glove_measurement = time_command("sh", "-c", script, options.glove)
        assert Path("glove.pairs").stat().st_size == _GLOVE_RECORD_BYTES * pair_count
        report_speedup("GloVe's vocab_count and cooccur", measurement, glove_measurement, 1)
    delete_store(STORE_PATH)


def benchmark_memory_budget(options: Namespace) -> None:
    """Time `ingest` and `embed` of wiki66 with a memory budget, against the same with none."""

    def report_stage(stage: str, bounded: Measurement, unbounded: Measurement, budget_megabytes: int) -> None:
        report_upper_bound(f"{stage}: peak MB", bounded.peak_megabytes, budget_megabytes)
        report_slowdown(f"{stage}: time over unbounded", bounded, unbounded, 1.5)

    def drop_embedding() -> None:
        run_command(LEXSTORE, "models", STORE_PATH, "--drop", "svd")

    unbounded = time_new_store("ingest", STORE_PATH, "wiki66.tok", *TOKENIZED_PRESET)
    bounded = time_new_store("ingest", STORE_PATH, "wiki66.tok", *TOKENIZED_PRESET, "--memory", "512MB")
    report_stage("ingest", bounded, unbounded, 512)
    run_command(LEXSTORE, "embed", STORE_PATH)
    unbounded = time_command(LEXSTORE, "embed", STORE_PATH, setup=drop_embedding)
    bounded = time_command(LEXSTORE, "embed", STORE_PATH, "--memory", "1.5GB", setup=drop_embedding)
    report_stage("embed", bounded, unbounded, 1536)
    delete_store(STORE_PATH)


def benchmark_updates(options: Namespace) -> None:
    """Time removing articles from wiki66 and adding them again, against ingesting all of it."""
    full_ingest = time_new_store("ingest", STORE_PATH, "wiki66.jsonl", "--id-column", "id")
    articles = Path("wiki66.jsonl").read_bytes().splitlines(keepends=True)
    median_article = sorted(articles, key=len)[len(articles) // 2]
    for label, lines, min_speedup in (
        ("one article", [median_article], 50),
        ("1% of the articles", articles[::100], 10),
    ):
        Path("change.jsonl").write_bytes(b"".join(lines))
        article_ids = b",".join(re.match(rb'{"id": (\d+)', line)[1] for line in lines).decode()
        removals, additions = [], []
        for _ in range(3):
            removals.append(
                run_command(LEXSTORE, "remove", STORE_PATH, "--where", f"metadata.id IN ({article_ids})")
            )
            additions.append(run_command(LEXSTORE, "ingest", STORE_PATH, "change.jsonl", "--append"))
        for operation, measurements in (("add", additions), ("remove", removals)):
            median = statistics.median_high(measurements)
            report_speedup(f"{operation} {label}, by command", median, full_ingest, min_speedup)
        removal_seconds, addition_seconds = [], []
        with lexstore.open(STORE_PATH) as store:
            for _ in range(4):
                removal_seconds.append(time_call(store.remove, "change.jsonl"))
                addition_seconds.append(time_call(partial(store.ingest, append=True), "change.jsonl"))
        for operation, (_, *warm_seconds) in (("add", addition_seconds), ("remove", removal_seconds)):
            median_seconds = statistics.median(warm_seconds)
            report_speedup(
                f"{operation} {label}, from Python", median_seconds, full_ingest.seconds, min_speedup
            )
    delete_store(STORE_PATH)


def benchmark_corpus_sizes(options: Namespace) -> None:
    """Time `build` within 4 GB on corpora of three sizes."""
    if not Path("wiki170.tok").exists():
        run_command(
            sys.executable, BENCHMARK_DIRECTORY / "synthesise.py", "wiki66.tok", "wiki170.tok", 170_000_000
        )
    seconds_per_token = {}
    for corpus in ("wiki16", "wiki66", "wiki170"):
        measurement = time_new_store(
            "build", STORE_PATH, f"{corpus}.tok", *TOKENIZED_PRESET, "--memory", "4GB", "--json"
        )
        totals = parse_first_row(measurement)
        seconds_per_token[corpus] = measurement.seconds / totals["tokens"]
        counts_text = ", ".join(f"{totals[key]:,} {key}" for key in ("tokens", "words", "pairs", "vectors"))
        description = f"{counts_text}, store {STORE_PATH.stat().st_size >> 20:,} MB"
        report_figure(
            f"{corpus}: peak MB",
            measurement,
            description,
            measurement.peak_megabytes,
            4096,
            is_upper_bound=True,
        )
    largest, smallest = seconds_per_token["wiki170"], seconds_per_token["wiki16"]
    durations = format_duration(largest), format_duration(smallest)
    report_figure("time per token", *durations, largest / smallest, 1.3, is_upper_bound=True)
    delete_store(STORE_PATH)


def benchmark_cluster(options: Namespace) -> None:
    """Time ingesting ten copies of gensim's Wikipedia sample on a local Dask cluster, against threads."""
    from distributed import LocalCluster

    sample_name = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
    header, pages = bz2.decompress(find_gensim_sample(sample_name).read_bytes()).split(b"</siteinfo>")
    pages = pages[: pages.rindex(b"</page>")] + b"</page>"
    copies = b"".join(pages.replace(b"<id>", b"<id>%d0000" % copy_number) for copy_number in range(1, 11))
    Path("pages.xml").write_bytes(header + b"</siteinfo>" + copies + b"</mediawiki>")
    threaded = time_new_store("ingest", STORE_PATH, "pages.xml", "--json")
    with LocalCluster(threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        distributed = time_new_store(
            "ingest", STORE_PATH, "pages.xml", "--json", "--scheduler", cluster.scheduler_address
        )
    assert parse_first_row(distributed) == parse_first_row(threaded)
    report_speedup(f"Dask over threads, {len(copies) >> 20} MB of XML", distributed, threaded, 1)
    delete_store(STORE_PATH)
