"""Passages: the token sequences between two boundaries, which no window or phrase crosses."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from lexstore.common.stream import BOUNDARY
from lexstore.store.corpus import chunks


def scan_passages(connection: Connection) -> Iterator[np.ndarray]:
    """Yield the token stream as arrays of word ids, each of which ends with a boundary."""
    pending: list[np.ndarray] = []
    for batch in chunks.scan_chunks(connection):
        boundaries = np.flatnonzero(batch.tokens == BOUNDARY)
        end = boundaries[-1] + 1 if len(boundaries) else 0
        if end:
            yield np.concatenate([*pending, batch.tokens[:end]])
            pending = []
        pending.append(batch.tokens[end:])
