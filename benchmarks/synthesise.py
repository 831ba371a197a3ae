"""Extend a tokenised corpus with synthetic text, whose vocabulary and pairs grow as a real corpus's do.

    python benchmarks/synthesise.py wiki66.tok wiki170.tok 170000000

The new text is a random walk over the real text, which every few tokens jumps to another occurrence of the
current word. So adjacent words stay natural while more distant pairs are new. Words that occur once get new
spellings.
"""

import shutil
import sys
from array import array
from collections import defaultdict
from itertools import count
from pathlib import Path

import numpy as np

JUMP_PROBABILITY = 0.55  # at each token

_WALK_COUNT, _WALK_LENGTH = 4096, 1024


def synthesise_corpus(input_path: Path, output_path: Path, token_count: int) -> None:
    """Write to `output_path` the text of `input_path` and synthetic text, about `token_count` tokens."""
    id_by_word: dict[str, int] = defaultdict(count().__next__)
    newline_id, word_ids = id_by_word["\n"], array("I")
    with input_path.open(encoding="utf-8") as file:
        for line in file:
            word_ids.extend(map(id_by_word.__getitem__, [*line.split(), "\n"]))
    stream, word_by_id = np.array(word_ids), np.array(list(id_by_word), object)
    frequency, postings = np.bincount(stream), np.argsort(stream).astype(np.uint32)
    posting_starts, generator = np.cumsum(frequency) - frequency, np.random.default_rng(0)
    written_count = len(stream) - frequency[newline_id]
    shutil.copy(input_path, output_path)
    with output_path.open("a", encoding="utf-8") as file:
        while written_count < token_count:
            positions = generator.integers(len(stream), size=_WALK_COUNT)
            walks = np.empty((_WALK_LENGTH, _WALK_COUNT), np.uint32)
            for step in range(_WALK_LENGTH):
                walks[step] = stream[positions]
                jump_indices = np.flatnonzero(generator.random(_WALK_COUNT) < JUMP_PROBABILITY)
                jump_ids = walks[step, jump_indices]
                positions[jump_indices] = postings[
                    posting_starts[jump_ids] + generator.integers(frequency[jump_ids])
                ]
                positions = (positions + 1) % len(stream)
            new_ids = walks.T.ravel()[: int((token_count - written_count) * 1.02) + 1]
            words = word_by_id[new_ids]
            hapax_indices = np.flatnonzero(frequency[new_ids] == 1)
            suffixes = [f"{number:x}" for number in generator.integers(4096, size=len(hapax_indices))]
            words[hapax_indices] += np.array(suffixes, object)
            file.write(" ".join(words).replace(" \n ", "\n") + "\n")
            written_count += np.count_nonzero(new_ids != newline_id)


if __name__ == "__main__":
    synthesise_corpus(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
