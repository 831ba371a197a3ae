"""A store of each released format gives its recorded results, before and after migration."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest
from released import FIXTURES, RELEASED_FORMATS, collect_query_results

import lexstore
from lexstore.store.schema import FORMAT_VERSION


@pytest.fixture(params=RELEASED_FORMATS)
def format_version(request):
    return request.param


@pytest.fixture
def released_path(tmp_path, format_version):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((FIXTURES / f"format-{format_version}.db.gz").read_bytes()))
    return path


def flatten_lists(value):
    return [leaf for item in value for leaf in flatten_lists(item)] if isinstance(value, list) else [value]


def assert_recorded_results(store, format_version):
    actual = collect_query_results(store)
    for query_name, expected in json.loads((FIXTURES / f"format-{format_version}.json").read_text()).items():
        assert flatten_lists(actual[query_name]) == pytest.approx(flatten_lists(expected), abs=1e-4), (
            query_name
        )
    assert all(check_result.ok for check_result in store.check())


def read_schema(path):
    with closing(sqlite3.connect(path)) as connection:
        return sorted(connection.execute("select name, sql from sqlite_master"))


def test_reading_a_released_store_leaves_its_file_unchanged(released_path, format_version):
    original_bytes = released_path.read_bytes()
    with lexstore.open(released_path) as store:
        assert_recorded_results(store, format_version)
    assert released_path.read_bytes() == original_bytes


def test_the_first_write_migrates_a_released_store(released_path, format_version, store):
    with lexstore.open(released_path) as reader, lexstore.open(released_path) as writer:
        assert_recorded_results(reader, format_version)
        writer.set_default_model(writer.model().name)
        assert reader.sql("pragma user_version") == [(FORMAT_VERSION,)]
        assert reader.sql("select name from sqlite_temp_master") == []
        assert_recorded_results(reader, format_version)
        store.ingest(["a new store"])
        assert read_schema(released_path) == read_schema(store.path)
        writer.ingest(["The fox runs to a new barn."])
        writer.remove("tale 4")
        assert all(check_result.ok for check_result in reader.check())


def test_a_failed_write_does_not_migrate(released_path, format_version):
    with lexstore.open(released_path) as store:
        with pytest.raises(lexstore.InputError):
            store.remove("no such tale")
        assert store.sql("pragma user_version") == [(format_version,)]


def test_migration_preserves_user_table_with_conflicting_name(released_path):
    with closing(sqlite3.connect(released_path)) as connection:
        connection.execute("create table vector_changes as select 'mine' as note")
    with lexstore.open(released_path) as store:
        with pytest.raises(lexstore.StoreError, match="vector_changes.*rename yours"):
            store.ingest(["more text"])
        assert store.sql("select note from main.vector_changes") == [("mine",)]
