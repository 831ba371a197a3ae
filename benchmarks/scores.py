"""Vector quality, measured on exported vectors."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gensim.models import KeyedVectors

import lexstore
from lexstore.common.top_k import select_top

PAIR_SETS = ("wordsim353", "men", "rare-words", "simlex999")
COLUMNS = ("WordSim", "MEN", "Rare words", "SimLex", "Google semantic", "Google syntactic", "MSR")
_SEMANTIC_SECTION_COUNT = 5  # Google's other sections are syntactic
_NEIGHBOUR_COUNT = 10


class Quality(NamedTuple):
    """The quality measures of one embedding."""

    scores: list[float]  # in the order of `COLUMNS`
    mean_score: float
    similar_spelling_rate: float


def load_vectors(path: Path) -> KeyedVectors:
    """Load the word2vec binary file at `path`."""
    return KeyedVectors.load_word2vec_format(str(path), binary=True)


def measure_quality(vector_path: Path, dataset_directory: Path) -> Quality:
    """Return the quality of `vector_path`, by `Store.evaluate` on the test sets in `dataset_directory`."""
    vectors = load_vectors(vector_path)
    with (
        tempfile.TemporaryDirectory() as directory,
        lexstore.open(Path(directory, "s.db"), create=True) as store,
    ):
        store.import_vectors(vectors, name="scored")
        scores = [score_dataset(store, lines) for lines in read_datasets(dataset_directory)]
    return Quality(scores, float(np.mean(scores)), compute_similar_spelling_rate(vectors))


def read_datasets(dataset_directory: Path) -> list[list[str]]:
    """Return the lines of the seven test sets in `dataset_directory`, in the order of `COLUMNS`."""
    _, *google_sections = re.split(r"(?m)^:.*\n", (dataset_directory / "google.txt").read_text())
    texts = [
        *((dataset_directory / f"{name}.txt").read_text() for name in PAIR_SETS),
        "".join(google_sections[:_SEMANTIC_SECTION_COUNT]),
        "".join(google_sections[_SEMANTIC_SECTION_COUNT:]),
        (dataset_directory / "msr.txt").read_text(),
    ]
    return [[line for line in text.splitlines() if line.strip() and line[0] != "#"] for text in texts]


def score_dataset(store: lexstore.Store, lines: list[str], model: str | None = None) -> float:
    """Return the score of `model` in `store` on the test set made of `lines`."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "set.txt")
        path.write_text("".join(line + "\n" for line in lines))
        return next(row.score for row in store.evaluate(path, model=model) if row.section == "total") or 0.0


def score_with_gensim(vectors: KeyedVectors, dataset_directory: Path) -> list[float]:
    """Return the scores of `vectors` on `dataset_directory` by gensim's evaluators, which take minutes."""
    scores = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "set.txt")
        for index, lines in enumerate(read_datasets(dataset_directory)):
            text = "".join("\t".join(line.split()) + "\n" for line in lines)
            if index < len(PAIR_SETS):
                path.write_text(text)
                _, spearman, _ = vectors.evaluate_word_pairs(str(path))
                scores.append(float(spearman.statistic))
            else:
                path.write_text(": all\n" + text)
                accuracy, _ = vectors.evaluate_word_analogies(str(path))
                scores.append(accuracy)
    return scores


def sample_neighbours(vectors: KeyedVectors) -> dict[str, list[str]]:
    """Return the ten nearest neighbours in `vectors` of 1,000 of its 20,000 most frequent words."""
    words, unit_vectors = vectors.index_to_key, vectors.get_normed_vectors()
    rows = np.random.default_rng(0).permutation(min(20_000, len(words)))[:1000]
    cosines = np.nan_to_num(unit_vectors[rows] @ unit_vectors.T, nan=-2)
    cosines[np.arange(len(rows)), rows] = -2
    return {
        words[row]: [words[neighbour_row] for neighbour_row in select_top(row_cosines, _NEIGHBOUR_COUNT)]
        for row, row_cosines in zip(rows, cosines, strict=True)
    }


def compute_similar_spelling_rate(vectors: KeyedVectors) -> float:
    """Return the fraction of neighbour pairs in `vectors` that share 40% of the shorter word's 4-grams."""

    def extract_ngrams(word: str) -> set[str]:
        return {f"<{word}>"[start : start + 4] for start in range(max(1, len(word) - 1))}

    pairs = [
        (extract_ngrams(word), extract_ngrams(neighbour))
        for word, neighbours in sample_neighbours(vectors).items()
        for neighbour in neighbours
    ]
    return float(np.mean([len(a & b) >= 0.4 * min(len(a), len(b)) for a, b in pairs]))


def compute_neighbour_overlap(first: KeyedVectors, second: KeyedVectors) -> float:
    """Return the fraction of top-ten neighbours common to `first` and `second`, which have one vocabulary."""
    second_neighbours = sample_neighbours(second)
    shared_counts = [
        len(set(neighbours) & set(second_neighbours[word]))
        for word, neighbours in sample_neighbours(first).items()
    ]
    return float(np.mean(shared_counts)) / _NEIGHBOUR_COUNT
