"""The result that a trainer returns for storage."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np


@dataclass
class TrainingResult:
    """Trained vectors: `vectors[i]` belongs to `words[i]`, seen `frequency[i]` times, most frequent first."""

    words: list[str]
    frequency: np.ndarray
    vectors: np.ndarray
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # stored by name with the embedding
    buckets: Iterable[tuple[np.ndarray, np.ndarray]] = ()  # FastText: blocks of bucket ids and their rows
    # The key in `arrays` of the matrix that is applied last to a phrase's or an unknown word's vector.
    # A rotation of `vectors` is multiplied into it. A missing array represents the identity.
    output_transform: str | None = None
