"""Compare this version's speed with a previous release's, and print both as a Markdown table.

    python benchmarks/release.py PREVIOUS_PYTHON CORPUS [--rounds 3] [BUILD_OPTION...]

PREVIOUS_PYTHON is the interpreter of an environment that has the previous release. This version is the one
that this interpreter imports. The two alternate in each round, and each queries the stores that it built.
The stores go in a temporary directory in the current one. Run nothing else meanwhile.
"""

import argparse
import json
import logging
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from measure import ENVIRONMENT, delete_store, format_duration, time_call

import lexstore

COLUMN_COUNT = 30
QUERY_WORD_COUNT = 200
FILTER_WORD = "target"  # rare, so that selecting the documents dominates the time of a filtered query
CONDITION = "year < 1850 and genre = 'genre1'"
# The documents that `CONDITION` selects, by the query that a user would write without it.
PLAIN_SQL = (
    "select id from documents "
    "where json_extract(metadata, '$.year') < 1850 and json_extract(metadata, '$.genre') = 'genre1'"
)
_FILTER_LABEL, _PLAIN_SQL_LABEL = "contexts with where", "the same selection in plain SQL"
_WORKER_FLAG = "--time-queries"  # the script calls itself with this, under each version's interpreter


class Version(NamedTuple):
    """One installation of lexstore, and the directory for its stores."""

    python: str
    environment: dict[str, str]
    directory: Path

    def run_python(self, *arguments: object) -> str:
        """Run the interpreter with `arguments` in `directory`, and return its standard output."""
        command = [self.python, *map(str, arguments)]
        process = subprocess.run(
            command, cwd=self.directory, env=self.environment, capture_output=True, text=True
        )
        if process.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{process.stderr[-2000:]}")
        return process.stdout


def write_documents(path: Path, document_count: int) -> None:
    """Write `document_count` short documents to `path` as JSONL, with `COLUMN_COUNT` metadata columns."""
    generator = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for document_index in range(document_count):
            record = {"year": generator.randrange(1800, 2000), "genre": f"genre{generator.randrange(5)}"}
            for index in range(len(record), COLUMN_COUNT):
                value = generator.randrange(1000)
                record[f"column{index}"] = f"value{value}" if index % 2 else value
            record["text"] = " ".join(f"w{generator.randrange(2000)}" for _ in range(10))
            if document_index % 10_000 == 0:
                record |= {"year": 1800, "genre": "genre1", "text": f"{FILTER_WORD} {record['text']}"}
            file.write(json.dumps(record) + "\n")


def time_warm_median(function: Callable, argument_tuples: list[tuple]) -> float:
    """Return the median seconds of `function` over `argument_tuples`, in three passes after a warm-up."""
    for arguments in argument_tuples:
        function(*arguments)
    return statistics.median(time_call(function, *arguments) for arguments in argument_tuples * 3)


def time_queries() -> dict[str, float]:
    """Return the warm median seconds of each query on the stores in the current directory."""
    logging.getLogger("lexstore").setLevel(logging.ERROR)
    with lexstore.open("corpus.db") as store:
        model = store.model()
        model.load()
        # Sampled from the sorted vocabulary, so that both versions get the same words.
        words = random.Random(0).choices(sorted(list(model.words)[:20_000]), k=QUERY_WORD_COUNT)
        single_word_queries = [(word,) for word in words]
        seconds_by_label = {
            "most_similar": time_warm_median(model.most_similar, single_word_queries),
            f"most_similar_many, {len(words)} words": time_warm_median(
                model.most_similar_many, [(words,)] * 3
            ),
            "similarity": time_warm_median(model.similarity, list(zip(words, words[1:], strict=False))),
            "model[word]": time_warm_median(model.__getitem__, single_word_queries),
            "analogy": time_warm_median(model.analogy, list(zip(words, words[1:], words[2:], strict=False))),
            "contexts": time_warm_median(store.contexts, single_word_queries),
            "concordance": time_warm_median(store.concordance, single_word_queries),
        }
    with lexstore.open("documents.db") as store:
        seconds_by_label[_FILTER_LABEL] = time_warm_median(
            lambda: store.contexts(FILTER_WORD, where=CONDITION), [()]
        )
        # No cache can have the answer to a condition that has not been used.
        seconds_by_label[f"{_FILTER_LABEL}, new condition"] = statistics.median(
            time_call(
                lambda year: store.contexts(FILTER_WORD, where=CONDITION.replace("1850", str(year))), year
            )
            for year in range(1851, 1854)
        )
    with closing(sqlite3.connect("documents.db")) as connection:
        seconds_by_label[_PLAIN_SQL_LABEL] = time_warm_median(
            lambda: connection.execute(PLAIN_SQL).fetchall(), [()]
        )
    return seconds_by_label


def measure_version(version: Version, build_arguments: list[object]) -> dict[str, float]:
    """Return the seconds of one `build` with `build_arguments` under `version`, and of each warm query."""
    delete_store(version.directory / "corpus.db")
    build_seconds = time_call(version.run_python, "-m", "lexstore", "build", "corpus.db", *build_arguments)
    return {"build": build_seconds, **json.loads(version.run_python(Path(__file__).resolve(), _WORKER_FLAG))}


def prepare_version(version: Version, document_path: Path) -> None:
    """Ingest `document_path` under `version`, and train on it so that numba's cache is filled."""
    version.directory.mkdir()
    print(version.run_python("-c", "import lexstore; print(lexstore.__file__)"), end="", file=sys.stderr)
    version.run_python(
        "-m", "lexstore", "build", "documents.db", document_path, "--text-column", "text", "--dim", 8
    )


def print_comparison(previous_rounds: list[dict[str, float]], current_rounds: list[dict[str, float]]) -> None:
    """Print the median of each label over `previous_rounds` and over `current_rounds`, and their ratio."""
    previous, current = (
        {label: statistics.median(timings[label] for timings in rounds) for label in rounds[0]}
        for rounds in (previous_rounds, current_rounds)
    )
    print("| Median time | Previous | Current | Current over previous |\n|---|---|---|---|")
    for label in current:
        durations = f"{format_duration(previous[label])} | {format_duration(current[label])}"
        print(f"| {label} | {durations} | {current[label] / previous[label]:.2f} |")
    new_condition_label = f"{_FILTER_LABEL}, new condition"
    ratios = [
        f"{timings[new_condition_label] / timings[_PLAIN_SQL_LABEL]:.2f}" for timings in (previous, current)
    ]
    print(f"| a new condition, over plain SQL | {' | '.join(ratios)} | |")


def main() -> None:
    """Run both versions in alternation, and print the comparison."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("previous_python", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--documents", type=int, default=200_000, help="generated documents for the filter")
    options, build_options = parser.parse_known_args()
    build_arguments = [options.corpus.resolve(), *build_options]
    previous_environment = {name: value for name, value in ENVIRONMENT.items() if name != "PYTHONPATH"}
    current_environment = ENVIRONMENT | {"PYTHONPATH": str(Path(lexstore.__file__).resolve().parents[1])}
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as directory:
        versions = [
            # Not `resolve`, which would follow a virtual environment's link to the base interpreter.
            Version(
                os.path.abspath(options.previous_python), previous_environment, Path(directory, "previous")
            ),
            Version(sys.executable, current_environment, Path(directory, "current")),
        ]
        document_path = Path(directory, "documents.jsonl")
        write_documents(document_path, options.documents)
        for version in versions:
            prepare_version(version, document_path)
        rounds_by_directory = defaultdict(list)
        for _ in range(options.rounds):
            for version in versions:
                rounds_by_directory[version.directory].append(measure_version(version, build_arguments))
    print_comparison(*rounds_by_directory.values())


if __name__ == "__main__":
    if sys.argv[1:] == [_WORKER_FLAG]:
        print(json.dumps(time_queries()))
    else:
        main()
