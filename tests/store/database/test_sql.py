"""SQL: the functions, the read-only default, and connections of the user's own."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy

import lexstore
from lexstore.store import schema


@pytest.fixture
def small_store(store):
    store.ingest(["the cat sat", "the dog sat"])
    store.import_vectors({"cat": [1, 0], "dog": [3, 4], "1984": [0, 1], "zero": [0, 0]}, "v")
    return store


def evaluate_expression(store, expression):
    return store.sql(f"select {expression}")[0][0]


def test_sql_functions_match_python_methods(news_store):
    for name in ("svd", "counts"):
        model = news_store.model(name)
        assert evaluate_expression(news_store, f"similarity('Police', 'fire', '{name}')") == model.similarity(
            "police", "fire"
        )
        assert (
            json.loads(evaluate_expression(news_store, f"neighbours('police', 3, '{name}')"))
            == model.most_similar("police", topn=3).to_dicts()
        )
    model = news_store.model()
    assert (
        json.loads(evaluate_expression(news_store, "analogy('he', 'his', 'she', 2)"))
        == model.analogy("he", "his", "she", 2).to_dicts()
    )
    assert evaluate_expression(
        news_store, "sentence_similarity('The fire.', 'a zzz wind')"
    ) == model.sentence_similarity("the fire", "a wind")
    joined_rows = news_store.sql(
        "select json_extract(value, '$.word') as word from json_each(neighbours(:w, :k))",
        {"w": "fire", "k": np.int64(2)},
    )
    assert [row.word for row in joined_rows] == [
        neighbour.word for neighbour in model.most_similar("fire", topn=2)
    ]


@pytest.mark.parametrize(
    "expression",
    [
        "similarity('cat', 'emu')",
        "similarity('cat', null)",
        "similarity('cat', 'zero')",
        "sentence_similarity('cat', 'an emu')",
        "neighbours('emu', 3)",
        "neighbours('cat', null)",
        "analogy('cat', 'dog', 'emu', 1)",
    ],
)
def test_undefined_result_is_null(small_store, expression):
    assert small_store.sql(f"select similarity('cat', 'cat'), {expression}") == [(1, None)]


def test_integer_argument_is_read_as_word(small_store):
    assert evaluate_expression(small_store, "similarity(1984, 'dog')") == pytest.approx(0.8)
    assert evaluate_expression(small_store, "similarity(0, 'dog')") is None


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select similarity('cat', 'dog', 'nope')", "no model named 'nope'"),
        ("select neighbours('cat', 'many')", "whole number|integer"),
        ("selec 1", "syntax error"),
        ("select * from word", "A store has cooccurrences"),
        ("select 1; select 2", "one statement"),
        ("select ?", "bindings"),
        ("select '\udcff'", "fails"),
    ],
)
def test_invalid_statement_raises_input_error(small_store, query, message):
    with pytest.raises(lexstore.InputError, match=message):
        small_store.sql(query)


@pytest.mark.parametrize("write", [False, True])
@pytest.mark.parametrize(
    "query",
    [
        "attach '{}' as other",
        "vacuum into '{}'",
        "pragma query_only = off",
        "pragma trusted_schema(1)",
        "pragma journal_mode = off",
        "pragma user_version = 9",
        "pragma writable_schema = on",
        "commit",
        "drop table words",
        "drop table alembic_version",
        "drop index chunks_by_document",
        "drop view cooccurrences",
        "alter table pairs rename to p",
    ],
)
def test_authoriser_denies_unsafe_statements(small_store, tmp_path, query, write):
    with pytest.raises(lexstore.InputError):
        small_store.sql(query.format(tmp_path / "other.db"), write=write)
    assert not (tmp_path / "other.db").exists()
    with pytest.raises(lexstore.InputError, match="write=True"):
        small_store.sql("with x as (select 1) delete from words")
    assert (
        len(small_store.sql("select * from words")) == len(small_store.sql("pragma table_info(words)")) == 4
    )


def test_modifying_statement_requires_write_option(small_store, run_cli):
    create_sql = "create table scores as select word, similarity(word, :w) s from words where s is not null"
    assert run_cli("sql", small_store.path, create_sql, "-p", "w", "cat").status == 1
    assert run_cli("sql", small_store.path, create_sql, "-p", "w", "cat", "--write").status == 0
    assert small_store.sql("delete from scores where word = 'cat'", write=True) == [(1,)]
    assert run_cli("sql", small_store.path, "select * from scores", "--json").rows == [
        {"word": "dog", "s": pytest.approx(0.6)}
    ]


def test_sql_update_invalidates_cached_vectors_and_counts(small_store):
    dense, counts = small_store.model(), small_store.model("counts")
    assert (dense.similarity("cat", "1984"), counts.similarity("cat", "dog")) == (0, pytest.approx(1))
    small_store.sql(
        "update vectors set vector = ? where word = 'cat'", [np.array([0, 2], "<f4").tobytes()], write=True
    )
    small_store.sql(
        "update pairs set count = 9 * context_id where word_id = (select id from words where word = 'cat')",
        write=True,
    )
    assert dense.similarity("cat", "1984") == 1 and counts.similarity("cat", "dog") < 0.99


def test_stored_views_and_triggers_cannot_call_functions(small_store):
    with closing(sqlite3.connect(small_store.path)) as external_connection:
        external_connection.executescript(
            """create view unsafe_object as select similarity('cat', 'dog'); create table notes (note);
               create trigger unsafe_trigger after insert on notes begin select neighbours('cat', 1); end"""
        )
        lexstore.register_functions(external_connection)
        for query in ("select * from unsafe_object", "insert into notes values (1)"):
            with pytest.raises(lexstore.InputError, match="unsafe use"):
                small_store.sql(query, write=True)
            with pytest.raises(sqlite3.OperationalError, match="unsafe use"):
                external_connection.execute(query)


@pytest.mark.parametrize(
    "definition",
    [
        "create table notes (note check (similarity(note, 'dog')))",
        "create table notes (note, unsafe_object as (similarity(note, 'dog')))",
        "create table notes (note); create index unsafe_object on notes (similarity(note, 'dog'))",
    ],
)
def test_stored_constraints_columns_and_indexes_cannot_call_functions(small_store, definition):
    with pytest.raises(lexstore.LexstoreError, match="unsafe use"):
        for statement in definition.split(";"):
            small_store.sql(statement, write=True)
    small_store.sql("drop table if exists notes", write=True)
    with closing(sqlite3.connect(small_store.path)) as external_connection:
        external_connection.create_function("similarity", 2, max, deterministic=True)
        external_connection.executescript(definition)
    query = "insert into notes (note) values ('cat')"
    with pytest.raises(lexstore.StoreError, match="unsafe use"):
        small_store.sql(query, write=True)
    with closing(sqlite3.connect(small_store.path)) as registered_connection:
        lexstore.register_functions(registered_connection)
        with pytest.raises(sqlite3.DatabaseError, match="unsafe use"):
            registered_connection.execute(query)


def test_register_functions_accepts_connection_and_engine(small_store, caplog):
    query = "select similarity('cat', 'dog')"
    with closing(sqlite3.connect(":memory:")) as connection:
        with pytest.raises(lexstore.InputError, match="not a store"):
            lexstore.register_functions(connection)
        lexstore.register_functions(connection, small_store)
        assert connection.execute(query).fetchone()[0] == pytest.approx(0.6)
        with pytest.raises(sqlite3.OperationalError):
            connection.execute("select similarity('cat', 'dog', 'nope')")
        assert "no model named 'nope'" in caplog.text
    engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(small_store.path)))
    lexstore.register_functions(engine)
    with engine.connect() as first, engine.connect() as second:
        assert [
            connection.exec_driver_sql(query).scalar() for connection in (first, second)
        ] == pytest.approx([0.6, 0.6])
    engine.dispose()


def test_datasette_plugin_registers_functions(small_store, tmp_path):
    pytest.importorskip("datasette")
    import asyncio

    from datasette.app import Datasette

    with closing(sqlite3.connect(tmp_path / "plain.db")) as connection:
        connection.execute("create table t (x)")
    datasette = Datasette([small_store.path, tmp_path / "plain.db"])

    async def query_databases():
        result = await datasette.get_database("test").execute("select similarity('cat', 'dog')")
        return result.single_value(), len(await datasette.get_database("plain").execute("select * from t"))

    assert asyncio.run(query_databases()) == (pytest.approx(0.6), 0)


def test_sql_manual_examples_run_and_list_every_table(news_store):
    page = (Path(__file__).parents[3] / "docs" / "sql.md").read_text(encoding="utf-8")
    neighbours, blob_similarity, years, pmi = (
        news_store.sql(sql.replace("venice", "police")) for sql in re.findall(r"(?s)```sql(.*?)```", page)
    )
    assert neighbours == news_store.model().most_similar("police", topn=5)
    assert blob_similarity[0][0] == pytest.approx(news_store.model().similarity("police", "man"), abs=1e-6)
    assert years == [(None, news_store.totals.tokens)]
    assert pmi[0].pmi == pytest.approx(news_store.contexts("police", by="ppmi", min_count=5)[0].score)
    assert [table for table in schema.metadata.tables if f"| `{table}` |" not in page] == []
