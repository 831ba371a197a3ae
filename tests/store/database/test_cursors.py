"""An exception that stays referenced, as in a notebook, holds no lock on the store."""

import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import lexstore
from lexstore.store.embeddings import catalog, vectors


@pytest.fixture
def large_store(store):
    store.import_vectors(np.ones((9000, 2)), "v", words=map(str, range(9000)))
    return store


def assert_unlocked(path):
    with closing(sqlite3.connect(path, timeout=0)) as connection:
        assert connection.execute("pragma journal_mode").fetchone() == ("delete",)
        connection.execute("begin exclusive")
    assert os.listdir(path.parent) == [path.name]


def test_failed_read_releases_its_lock(large_store):
    large_store.sql("update vectors set vector = x'00' where row = 0", write=True)
    with pytest.raises(lexstore.StoreError, match="damaged") as error_info:
        large_store.model().load()
    assert_unlocked(large_store.path)
    assert error_info.traceback


def test_interrupted_write_with_open_cursor_releases_its_lock(large_store):
    with pytest.raises(KeyboardInterrupt), large_store._database.write() as connection:
        block_iterator = vectors.iterate_vector_blocks(connection, catalog.get_embedding(connection, "v"))
        next(block_iterator)
        raise KeyboardInterrupt
    assert_unlocked(large_store.path)
