"""The interface of a format for co-occurrence counts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

COLUMNS = ("word", "context", "count")


class CountExport(NamedTuple):
    """The input of a writer: `words`, most frequent first, and the pairs in order of word and context.

    Each of `blocks` has three arrays: the indices in `words` of the words and contexts, and the counts.
    """

    words: list[str]
    blocks: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]


@dataclass(frozen=True, kw_only=True)
class CountFormat:
    """A format for counts, selected by `name` or by one of `extensions`.

    `write_counts` receives the output path and, if there is a `word_list_suffix`, that of the word list.
    It imports any slow library itself. `is_compressible` allows an extension such as `.gz`.
    """

    name: str
    write_counts: Callable[[CountExport, list[Path]], None]
    extensions: tuple[str, ...] = ()
    word_list_suffix: str | None = None
    is_compressible: bool = False
