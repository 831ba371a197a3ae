"""Run lexstore and its peers in turn, and print each comparison beside its target as Markdown.

    python benchmarks/run.py CORPORA --data DATA [--glove BINARIES] [GROUP...]

CORPORA holds wiki16 and wiki66 as .tok, .txt and .jsonl (see docs/performance.md), and receives the stores
and vectors that it creates. DATA holds eval/, shakespeare/ and slang/. Run nothing else meanwhile.
"""

import argparse
import logging
import os
import platform
from importlib.metadata import version
from pathlib import Path

for _name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
    del os.environ[_name]  # before NumPy loads, for the comparisons made in this process

import building  # noqa: E402
import measure  # noqa: E402
import querying  # noqa: E402
import scaling  # noqa: E402

GROUPS = {
    "build": building.benchmark_build,
    "epochs": building.train_peer_vectors,
    "quality": building.benchmark_quality,
    "small": building.benchmark_small_corpora,
    "train": building.benchmark_neural_training,
    "ingest": scaling.benchmark_ingest,
    "memory": scaling.benchmark_memory_budget,
    "change": scaling.benchmark_updates,
    "scale": scaling.benchmark_corpus_sizes,
    "cluster": scaling.benchmark_cluster,
    "queries": querying.benchmark_queries,
    "import": querying.benchmark_import,
    "evidence": querying.benchmark_corpus_queries,
}


def main() -> None:
    """Run the groups named on the command line, or all of them."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("groups", nargs="*", help=", ".join(GROUPS))
    parser.add_argument("--data", type=Path, default=os.environ.get("LEXSTORE_DATA"), help="or LEXSTORE_DATA")
    parser.add_argument("--glove", type=Path, help="the directory of Stanford's vocab_count and cooccur")
    parser.add_argument("--once", action="store_true", help="one run of each process, not a median")
    options = parser.parse_intermixed_args()
    measure.max_run_count = 1 if options.once else 3
    if not options.data or not set(options.groups) <= set(GROUPS):
        parser.error(f"give --data, and groups from: {', '.join(GROUPS)}")
    options.data, options.glove = options.data.resolve(), options.glove and options.glove.resolve()
    os.chdir(options.corpora)
    logging.getLogger("lexstore").setLevel(logging.ERROR)
    packages = ("lexstore", "gensim", "duckdb", "hyperhyper", "numpy", "numba", "faiss-cpu")
    print(f"Python {platform.python_version()},", ", ".join(f"{name} {version(name)}" for name in packages))
    for group in options.groups or GROUPS:
        print(f"\n## {group}\n\n| Row | lexstore | Against | Figure | Target | |\n|---|---|---|---|---|---|")
        GROUPS[group](options)


if __name__ == "__main__":
    main()
