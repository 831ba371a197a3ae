"""Print the recall and the median warm time of each query class, beside gensim's time on the same vectors.

    python benchmarks/recall.py              # every synthetic distribution
    python benchmarks/recall.py wiki.db      # the default embedding of each store

The exit status is 1 if any recall is below 0.999.
"""

import argparse
import logging
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import lexstore

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from recall_cases import (
    DISTRIBUTIONS,
    Query,
    compute_recall,
    generate_queries,
    generate_vectors,
    normalise_rows,
)

MIN_RECALL = 0.999
GENSIM_QUERY_COUNT = 30


def time_queries(model: Any, words: list[str], queries: list[Query]) -> tuple[list[Any], float]:
    """Return the results of `model.most_similar` for `queries`, and the median time in seconds."""
    results, durations = [], []
    for query in queries:
        sides = [
            [words[term] if isinstance(term, int) else term for term in side]
            for side in (query.positive, query.negative)
        ]
        start_time = time.perf_counter()
        results.append(model.most_similar(*sides, topn=query.topn))
        durations.append(time.perf_counter() - start_time)
    return results, float(np.median(durations))


def generate_phrase_queries(store: Any, query_count: int) -> list[Query]:
    """Return queries for up to `query_count` phrases, each a word followed by a frequent context word."""
    model, queries = store.model(), []
    for word in model.words[100 : 100 + query_count]:
        for phrase in (f"{word} {context}" for context in ("of", "the", "and", "in")):
            try:
                queries.append(Query([model.get_vector(phrase)], []))
                break
            except lexstore.UnknownWordError:
                continue
    return queries


def measure_store(store: Any, query_count: int) -> Iterator[tuple[str, float, float, float]]:
    """Yield each query class with its recall, lexstore's time and gensim's time on `store`."""
    model = store.model()
    model.load()
    peer, words, row_by_word = model.to_gensim(), model.words, model.key_to_index
    unit_vectors = normalise_rows(model.vectors)
    queries_by_class = dict(generate_queries(model.vectors, query_count))
    if model.embedding.corpus_state is not None and (phrases := generate_phrase_queries(store, query_count)):
        queries_by_class["phrases"] = phrases
    peer_seconds = {}
    for name, queries in queries_by_class.items():
        results, seconds = time_queries(model, words, queries)
        with np.errstate(invalid="ignore"):  # gensim divides by the length of a zero row
            _, peer_seconds[name] = time_queries(peer, words, queries[:GENSIM_QUERY_COUNT])
        recall = compute_recall(
            unit_vectors, queries, [[row_by_word[hit.word] for hit in hits] for hits in results]
        )
        yield name, recall, seconds, peer_seconds[name]
    queries, start_time = queries_by_class["random words"], time.perf_counter()
    table = model.most_similar_many(words[query.positive[0]] for query in queries)
    seconds = (time.perf_counter() - start_time) / len(queries)
    results = np.reshape([row_by_word[hit.word] for hit in table], (len(queries), -1)).tolist()
    yield "batch", compute_recall(unit_vectors, queries, results), seconds, peer_seconds["random words"]


def create_store(path: Path, distribution: str, row_count: int, dimension: int) -> Any:
    """Return a new store at `path` that holds vectors from `distribution`."""
    store, words = lexstore.open(path, create=True), [f"w{row}" for row in range(row_count)]
    store.import_vectors(generate_vectors(distribution, row_count, dimension), "v", words=words)
    return store


def main() -> int:
    """Measure the stores named on the command line, or else the synthetic distributions."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stores", nargs="*", type=Path)
    parser.add_argument("--queries", type=int, default=300, help="queries in each class")
    parser.add_argument("--rows", type=int, default=60_000, help="vectors in each synthetic set")
    parser.add_argument("--dimension", type=int, default=128, help="dimension of the synthetic sets")
    logging.getLogger("lexstore").setLevel(logging.ERROR)  # each phrase query logs a warning
    options, lowest_recall = parser.parse_args(), 1.0
    print(f"{'vectors':20}{'queries':16}{'recall':>7}{'lexstore':>12}{'gensim':>12}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as directory:
        openers: dict[str, Callable[[], Any]] = {
            path.name: partial(lexstore.open, path) for path in options.stores
        } or {
            name: partial(create_store, Path(directory, name), name, options.rows, options.dimension)
            for name in DISTRIBUTIONS
        }
        for label, open_store in openers.items():
            with open_store() as store:
                for name, recall, seconds, peer_seconds in measure_store(store, options.queries):
                    times = (
                        f"{seconds * 1e3:9.2f} ms{peer_seconds * 1e3:9.2f} ms{peer_seconds / seconds:7.1f}x"
                    )
                    print(f"{label:20}{name:16}{recall:7.4f}{times}", flush=True)
                    lowest_recall = min(lowest_recall, recall)
    return int(lowest_recall < MIN_RECALL)


if __name__ == "__main__":
    sys.exit(main())
