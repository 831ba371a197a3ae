"""A user's own tables, indexes, views, triggers and migrations in the file of a store."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import lexstore

TEXTS = ["the cat sat on the mat the cat ran", "a dog sat on a log and the dog ran", "the cat and the dog"]


@pytest.fixture
def corpus_store(store):
    store.ingest(lexstore.Document(text, f"d{n}", {"year": 1850 + n}) for n, text in enumerate(TEXTS))
    return store


def execute_script(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def collect_query_results(path):
    with lexstore.open(path) as store:
        models = [store.model(name) for name in ("counts", "ppmi")]
        return (
            [(model.similarity("cat", "dog"), model.most_similar("cat")) for model in models],
            [store.contexts("cat", by="llr"), store.explain("cat", "dog"), store.concordance("the")],
            [store.check(), store.words(None), store.count_matrix()[0].toarray().tolist()],
        )


@pytest.mark.parametrize(
    "target",
    [
        "pairs (word_id, count desc)",
        "pairs (word_id, context_id desc, count)",
        "pairs (count)",
        "words (pair_total desc, frequency, word)",
        "chunks (document_id desc, position desc, tokens)",
        "documents (json_extract(metadata, '$.year') desc)",
    ],
)
def test_user_index_does_not_change_results(corpus_store, target):
    expected = collect_query_results(corpus_store.path)
    execute_script(corpus_store.path, f"create index user_index on {target}; analyze")
    assert collect_query_results(corpus_store.path) == expected
    corpus_store.ingest(["one more cat"])
    corpus_store.remove(where="year = 1850")
    assert all(check_result.ok for check_result in corpus_store.check())


def test_a_view_may_use_json_functions(corpus_store):
    corpus_store.sql(
        "create view years as select json_extract(metadata, '$.year') from documents", write=True
    )
    expected = [(1850,), (1851,), (1852,)]
    assert corpus_store.sql("select * from years") == expected
    with closing(sqlite3.connect(corpus_store.path)) as connection:
        lexstore.register_functions(connection)
        assert connection.execute("select * from years").fetchall() == expected


def test_fts5_trigger_works_with_registered_functions(corpus_store):
    with closing(sqlite3.connect(corpus_store.path)) as connection:
        lexstore.register_functions(connection)
        connection.executescript(
            """create table notes (note); create virtual table note_search using fts5 (note);
               create trigger indexed after insert on notes
               begin insert into note_search values (new.note); end;
               insert into notes select 'first' where similarity('cat', 'dog') > 0"""
        )
    corpus_store.sql("insert into notes values ('second')", write=True)
    assert corpus_store.sql("select note from note_search('first OR second')") == [("first",), ("second",)]


def test_a_table_or_column_named_like_a_function_is_not_a_call(corpus_store):
    for statement in (
        "create table neighbours as select word, similarity(word, 'cat') from words",
        "create index by_word on neighbours (word)",
        "create view years as select json_extract(metadata, '$.year') /* similarity(a, b) */ from documents",
    ):
        corpus_store.sql(statement, write=True)
    assert len(corpus_store.sql("select * from years")) == 3


@pytest.mark.parametrize("call", ['"similarity"/**/(', "[SIMILARITY] --\n(", "'it''s' || similarity ("])
def test_a_view_cannot_call_a_function_under_another_spelling(corpus_store, call):
    execute_script(corpus_store.path, f"create view unsafe_view as select {call}'cat', 'dog')")
    with pytest.raises(lexstore.InputError, match="unsafe use"):
        corpus_store.sql("select * from unsafe_view")


def test_a_large_write_may_call_the_functions(corpus_store):
    with closing(sqlite3.connect(corpus_store.path)) as connection:
        lexstore.register_functions(connection)
        connection.execute(
            """create table scores as select zeroblob(1000000), similarity(word, 'cat') as score from words"""
        )
        [(score,)] = connection.execute("select max(score) from scores")
    assert score == pytest.approx(1)


def test_floor_matches_sqlite_builtin(corpus_store):
    query = "select floor(2.5) / 4, floor(null), floor(-7 / 2.0)"
    with closing(sqlite3.connect(":memory:")) as plain_connection:
        assert corpus_store.sql(query) == plain_connection.execute(query).fetchall() == [(0.5, None, -4.0)]
    corpus_store.ingest([lexstore.Document("an undated cat", "undated")])
    assert corpus_store.concordance("cat", where="floor(year / 10) = 185").total == 3


def test_autogenerate_with_the_filter_reads_only_the_applications_tables(corpus_store):
    execute_script(
        corpus_store.path, "create table obsolete (x); create index user_index on words (frequency)"
    )
    application = sqlalchemy.MetaData()
    sqlalchemy.Table("products", application, sqlalchemy.Column("id", sqlalchemy.Integer, primary_key=True))
    engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(corpus_store.path)))
    options = {"version_table": "application_version", "include_name": lexstore.include_name}
    with engine.connect() as connection:
        changes = compare_metadata(MigrationContext.configure(connection, opts=options), application)
    engine.dispose()
    assert [(action, table.name) for action, table in changes] == [
        ("add_table", "products"),
        ("remove_table", "obsolete"),
    ]
