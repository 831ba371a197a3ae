"""Score each embedding of a store on two fixed halves of each test set.

    python benchmarks/tuning.py wiki16.db "$LEXSTORE_DATA/eval"

Choose constants by the first half alone. Report the second, on a store built from other text. Import
peers' vectors into that store to compare them.
"""

import sys
from pathlib import Path
from statistics import mean

import numpy as np
from scores import COLUMNS, read_datasets, score_dataset

import lexstore


def score_half(store: lexstore.Store, model: str, lines: list[str], half_index: int) -> float:
    """Return the score of `model` in `store` on half `half_index` (0 or 1) of a test set's `lines`."""
    line_indices = np.random.default_rng(0).permutation(len(lines))[half_index::2]
    return score_dataset(store, [lines[index] for index in line_indices], model)


def print_scores(store_path: str, dataset_directory: Path) -> None:
    """Print a Markdown row for each embedding in `store_path` and each half of `dataset_directory`'s sets."""
    datasets = read_datasets(dataset_directory)
    print(f"| Half | Model | {' | '.join(COLUMNS)} | Mean |\n{'|---' * 10}|")
    with lexstore.open(store_path) as store:
        for half_index, title in enumerate(("tuning", "held out")):
            for (name,) in store.sql("select name from embeddings"):
                scores = [score_half(store, name, lines, half_index) for lines in datasets]
                cells = [title, name, *(f"{score:.3f}" for score in (*scores, mean(scores)))]
                print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print_scores(sys.argv[1], Path(sys.argv[2]))
