"""The speed of `build`, and the quality of its vectors."""

import re
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import scores
from measure import (
    LEXSTORE,
    Measurement,
    delete_store,
    report_figure,
    report_slowdown,
    report_speedup,
    report_upper_bound,
    run_command,
    time_command,
    time_new_store,
    time_peer,
)

TOKENIZED_PRESET = ("--preset", "tokenized")
GENSIM_MODELS = ("cbow", "skip-gram", "fasttext")


def benchmark_build(options: Namespace) -> None:
    """Time `build` on wiki16 against each peer, on its other file formats, and with an empty numba cache."""
    store_path = Path("wiki16.db")
    tokenized_build = time_new_store("build", store_path, "wiki16.tok", *TOKENIZED_PRESET)
    for extension in ("txt", "jsonl"):
        text_build = time_new_store("build", store_path, f"wiki16.{extension}")
        report_slowdown(f"build from .{extension}, over .tok", text_build, tokenized_build, 1.25)
    delete_store(store_path)
    with tempfile.TemporaryDirectory() as cache_directory:
        cold_build = run_command(
            LEXSTORE, "build", store_path, "wiki16.tok", *TOKENIZED_PRESET, NUMBA_CACHE_DIR=cache_directory
        )
    report_slowdown("first run, over a later one", cold_build, tokenized_build, 2)
    for model, min_speedup in zip(GENSIM_MODELS, (3, 10, 15), strict=True):
        peer_build = time_peer("gensim", model, 5, "wiki16.tok", f"{model}-5.bin")
        report_speedup(f"gensim {model}", tokenized_build, peer_build, min_speedup)
    report_speedup("hyperhyper", tokenized_build, time_peer("hyperhyper", "wiki16.tok", "hyperhyper.bin"), 5)


def train_peer_vectors(options: Namespace) -> None:
    """Train gensim's 20-epoch vectors for `benchmark_quality`, unless they exist: they take an hour."""
    for model in GENSIM_MODELS:
        if not Path(f"{model}-20.bin").exists():
            measurement = time_peer("gensim", model, 20, "wiki16.tok", f"{model}-20.bin")
            print(f"| gensim {model} | | {measurement} | | | |")


def benchmark_quality(options: Namespace) -> None:
    """Score wiki16's vectors on the test sets in `options.data`, against the peers' saved vectors."""
    store_path = Path("wiki16.db")
    time_new_store("build", store_path, "wiki16.tok", *TOKENIZED_PRESET, "--seed", 2, run_count=1)
    second_seed_vectors = scores.load_vectors(_export_vectors(store_path))
    time_new_store("build", store_path, "wiki16.tok", *TOKENIZED_PRESET, run_count=1)
    gensim_paths = [Path(f"{model}-{epochs}.bin") for epochs in (5, 20) for model in GENSIM_MODELS]
    peer_paths = [path for path in (Path("hyperhyper.bin"), *gensim_paths) if path.exists()]
    if not peer_paths:
        sys.exit("there are no peers' vectors to compare with: run the group build first")
    vector_path = _export_vectors(store_path)
    quality, *peer_qualities = _print_score_table([vector_path, *peer_paths], options, {})
    for index, (column, score) in enumerate(zip(scores.COLUMNS, quality.scores, strict=True)):
        _report_score_margin(column, score, max(peer.scores[index] for peer in peer_qualities))
    vectors = scores.load_vectors(vector_path)
    gensim_scores = scores.score_with_gensim(vectors, options.data / "eval")
    max_difference = max(abs(a - b) for a, b in zip(quality.scores, gensim_scores, strict=True))
    report_upper_bound("largest gap from gensim's evaluators", max_difference, 0.001)
    report_figure("mean score", "", "", quality.mean_score, 0.6)
    report_upper_bound("look-alikes", quality.similar_spelling_rate, 0.25)
    overlap = scores.compute_neighbour_overlap(vectors, second_seed_vectors)
    report_figure("neighbours two seeds share", "", "", overlap, 0.85)


def benchmark_small_corpora(options: Namespace) -> None:
    """Score the default vectors of two small corpora in `options.data`, against 30 epochs of gensim."""
    plays = (path.read_text(encoding="utf-8-sig") for path in sorted(options.data.glob("shakespeare/*")))
    paragraphs = (re.findall(r"[^\W_]+", text.lower()) for play in plays for text in play.split("\n\n"))
    Path("shakespeare.tok").write_text("".join(" ".join(words) + "\n" for words in paragraphs if words))
    corpus_by_name = {"shakespeare": "shakespeare.tok", "slang": options.data / "slang/slang_corpus.txt"}
    for name, corpus in corpus_by_name.items():
        measurement = time_new_store("build", Path(f"{name}.db"), corpus, *TOKENIZED_PRESET)
        measurement_by_path = {_export_vectors(Path(f"{name}.db")): measurement}
        for model in GENSIM_MODELS:
            vector_path = Path(f"{name}-{model}.bin")
            measurement_by_path[vector_path] = time_peer(
                "gensim", model, 30, corpus, vector_path, run_count=1
            )
        quality, *peer_qualities = _print_score_table(list(measurement_by_path), options, measurement_by_path)
        _report_score_margin(
            f"{name}: mean", quality.mean_score, max(peer.mean_score for peer in peer_qualities)
        )
        report_upper_bound(f"{name}: look-alikes", quality.similar_spelling_rate, 0.25)


def benchmark_neural_training(options: Namespace) -> None:
    """Time gensim trained from a store against gensim on a LineSentence file, on wiki16's first quarter."""
    lines = Path("wiki16.tok").read_bytes().splitlines(keepends=True)
    Path("wiki4.tok").write_bytes(b"".join(lines[: len(lines) // 4]))
    store_path = Path("wiki4.db")
    for method in ("word2vec", "fasttext"):
        measurement = time_command(
            *(LEXSTORE, "embed", store_path, "--method", method, "--dim", 300),
            setup=lambda: time_new_store("ingest", store_path, "wiki4.tok", *TOKENIZED_PRESET, run_count=1),
        )
        report_slowdown(
            f"{method}, over gensim", measurement, time_peer("line_sentence", method, "wiki4.tok"), 1.15
        )
    delete_store(store_path)


def _export_vectors(store_path: Path) -> Path:
    """Export the default embedding of `store_path` as a word2vec binary file, and return its path."""
    vector_path = store_path.with_suffix(".bin")
    run_command(LEXSTORE, "export", store_path, vector_path, "--format", "word2vec-binary", "--replace")
    return vector_path


def _print_score_table(
    vector_paths: list[Path], options: Namespace, measurement_by_path: dict[Path, Measurement]
) -> list[scores.Quality]:
    """Print and return the quality of each of `vector_paths`, with its entry in `measurement_by_path`."""
    print(f"\n| Vectors | {' | '.join(scores.COLUMNS)} | Mean | Look-alikes | Took |\n{'|---' * 11}|")
    qualities = [scores.measure_quality(path, options.data / "eval") for path in vector_paths]
    for path, quality in zip(vector_paths, qualities, strict=True):
        score_cells = [f"{score:.3f}" for score in (*quality.scores, quality.mean_score)]
        rate_cell = f"{quality.similar_spelling_rate:.1%}"
        print("", path.stem, *score_cells, rate_cell, measurement_by_path.get(path, ""), "", sep=" | ")
    print(flush=True)
    return qualities


def _report_score_margin(label: str, score: float, best_peer_score: float) -> None:
    margin = score - best_peer_score
    report_figure(f"{label}, less the best peer", f"{score:.3f}", f"{best_peer_score:.3f}", margin, 0)
