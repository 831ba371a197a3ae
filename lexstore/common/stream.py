"""A token stream in a spill file, read in blocks so that it never has to fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

BOUNDARY = 0  # the id that ends a line, paragraph or document; word ids start at 1


@dataclass
class TokenStream:
    """Word ids as uint32 in the file at `path`. `frequency[i]` counts id i, and is 0 for `BOUNDARY`."""

    path: Path
    length: int
    frequency: np.ndarray

    @classmethod
    def create_empty(cls, path: Path, id_limit: int) -> "TokenStream":
        """Create an empty stream at `path` whose ids will all be below `id_limit`."""
        path.write_bytes(b"")
        return cls(path, 0, np.zeros(id_limit, np.int64))

    def append(self, ids: np.ndarray) -> None:
        """Append `ids` to the file, and add them to `frequency`."""
        with self.path.open("ab") as file:
            file.write(np.ascontiguousarray(ids, np.uint32).data)
        np.add.at(self.frequency, ids, 1)
        self.frequency[BOUNDARY] = 0
        self.length += len(ids)

    def iterate_blocks(self, size: int = 1 << 20, margin: int = 0) -> Iterator[np.ndarray]:
        """Yield the stream `size` ids at a time, with `margin` more on either side, as `read_blocks` does."""
        return read_blocks(self.path, self.length, size, margin)


def read_blocks(path: Path, length: int, size: int, margin: int) -> Iterator[np.ndarray]:
    """Yield the `length` ids at `path`, `size` at a time, with `margin` more ids on either side.

    Margins past the ends of the stream are boundaries.
    """
    with path.open("rb") as file:
        for start in range(0, length, size):
            block_start, block_stop = start - margin, min(start + size, length) + margin
            block = np.zeros(block_stop - block_start, np.uint32)
            file.seek(4 * max(block_start, 0))
            file.readinto(block[max(-block_start, 0) :].data)
            yield block


@dataclass
class TrainingCorpus:
    """The input of a trainer: a token `stream`, and a function from an array of its ids to their words."""

    stream: TokenStream
    get_words_by_id: Callable[[np.ndarray], list[str]]
