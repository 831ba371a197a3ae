"""Column kinds follow every change to the documents, and are the same in a store of format 1."""

import gzip
import json
import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from released import FIXTURES

import lexstore
from lexstore import InputError
from lexstore.store.conditions.cells import classify_cell

CELLS = [1850, 2.5, "NA", "c. 1850", "$3.25", "14/03/1850", "3/4/1850", "1850-03-04", None, ["a"]]


def run_external_sql(path, sql, *parameters):
    """Run `sql` on the store at `path` as another program would."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(sql, parameters)


def select_words(store, condition):
    return [line.right for line in store.concordance("fox", None, where=condition)]


def test_stored_counts_match_a_recount_after_random_changes(store):
    generator = random.Random(3)

    def create_metadata():
        return {heading: generator.choice(CELLS) for heading in generator.sample(["a", "A", "b", "é"], 2)}

    store.ingest([lexstore.Document(f"fox {i}", metadata=create_metadata()) for i in range(8)])
    for step in range(12):
        document_id = generator.choice(store.sql("select id from documents"))[0]
        update = (
            "update documents set metadata = ? where id = ?",
            [json.dumps(create_metadata()), document_id],
        )
        if step % 4 == 0:
            store.remove(where=f"id = {document_id}")
        elif step % 4 == 1:
            store.sql(*update, write=True)
        else:
            run_external_sql(store.path, update[0], *update[1])
            store.ingest([lexstore.Document(f"fox new{step}", metadata=create_metadata())])
        rows = [(id_, json.loads(text)) for id_, text in store.sql("select id, metadata from documents")]
        cells = [(id_, heading, cell) for id_, metadata in rows for heading, cell in metadata.items()]
        stored_counts = {
            (heading, form): n for heading, form, n in store.sql("select * from metadata_columns")
        }
        assert stored_counts == Counter((heading, classify_cell(cell)) for _, heading, cell in cells)
        values = {"$3.25": "3.25", "14/03/1850": "1850-03-14", "3/4/1850": "1850-04-03"}
        assert set(store.sql("select document_id, heading, value from metadata_values")) == {
            (id_, heading, values[str(cell)]) for id_, heading, cell in cells if str(cell) in values
        }
        assert not store.sql("select * from metadata_changes")


def test_kind_is_updated_after_removal_and_external_edits(store):
    store.ingest(
        [{"text": f"fox {i}", "date": cell} for i, cell in enumerate(["1/2/1850", "14/3/1850", "soon"])]
    )
    with pytest.raises(InputError, match="soon"):
        select_words(store, "date < '1850-03-01'")
    store.remove(where="date = 'soon'")
    assert select_words(store, "date = '1850-02'") == ["0"]
    run_external_sql(store.path, """update documents set metadata = '{"date": "4/14/1850"}' where id = 2""")
    assert select_words(store, "date in ('1850-01', '1850-04')") == ["0", "1"]
    store.remove(where="date = '1850-04-14'")
    with pytest.raises(InputError, match="day first or month first"):
        select_words(store, "date = '1850-02'")


def test_removed_headings_and_values_are_erased_from_file(store):
    rows = [{"text": f"fox {i}", "sent": f"{i % 28 + 1}.3.{1000 + i}"} for i in range(900)]
    rows[450] |= {"sent": "27.11.2987", "diagnosis": "rare"}
    store.ingest(rows)
    assert b"2987-11-27" in store.path.read_bytes()
    store.remove(where="diagnosis = 'rare'")
    assert not [text for text in (b"2987-11-27", b"11.2987", b"diagnosis") if text in store.path.read_bytes()]


@pytest.mark.parametrize("id_column", ["n", None])
def test_corrected_labels_change_only_the_embeddings_that_name_them(store, tmp_path, id_column):
    def ingest_years(*years):
        rows = [f"{n},{year},D,the cat sat the dog sat w{n}" for n, year in enumerate(years)]
        (tmp_path / "t.csv").write_text("\n".join(["n,year,party,text", *rows]))
        store.ingest(tmp_path / "t.csv", id_column=id_column)
        return get_states()

    def get_states():
        return [row.corpus for row in store.models() if row.name.startswith("by_")]

    ingest_years(1800, 1950)
    for name, where in {"by_year": "YEAR < 1900", "by_party": "party = 'D'", "by_nothing": None}.items():
        store.embed(name=name, where=where, dim=2, min_count=1)
    assert ingest_years(1800, 1950) == ["current", "current", "current"]
    assert ingest_years(1950, 1800) == ["changed", "current", "current"]
    store.embed(name="by_year", where="YEAR < 1900", dim=2, min_count=1)
    assert get_states() == ["current"] * 3
    store.sql("update documents set metadata = json_set(metadata, '$.party', 'R') where id = 1", write=True)
    assert get_states() == ["changed", "current", "current"]  # by_party is now the oldest


def test_format_1_store_selects_the_same_before_and_after_migration(tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((FIXTURES / "format-1.db.gz").read_bytes()))
    cells = {
        "date": "Wed Mar 14 09:30:00 +0000 2018",
        "Год": "NA",
        "by": "Mary\xa0Shelley",
        "ref": 10**30 + 1,
    }
    run_external_sql(path, "update documents set metadata = ?", json.dumps({"год": 1851, "ref": 10**30}))
    sql = "update documents set metadata = ?, name = ? where id = (select min(id) from documents)"
    run_external_sql(path, sql, json.dumps(cells, ensure_ascii=False), "cafe\u0301.txt")
    conditions = [
        "date = 2018",
        "год is null",
        "by = 'Mary Shelley'",
        f"ref > {10**30}",
        "name = 'caf\xe9.txt'",
    ]
    original_bytes = path.read_bytes()
    with lexstore.open(path) as store:
        [(first_id,)] = store.sql("select min(id) from documents")
        expected = [store.ngrams(1, where=f"id = {first_id}")] * len(conditions)
        assert [store.ngrams(1, where=condition) for condition in conditions] == expected
        assert path.read_bytes() == original_bytes
        store.sql("create table notes (note)", write=True)
        assert store.sql("select value from metadata_values") == [("2018-03-14T09:30:00+00:00",)]
        assert [store.ngrams(1, where=condition) for condition in conditions] == expected


@pytest.mark.parametrize("step", [1, -1])
def test_row_order_does_not_affect_what_is_stored(store, tmp_path, caplog, step):
    rows = [{"year": 1}, {"id": 1, "text": "fox", "year": "NA"}, {"id": 2, "text": "hen", "year": 1851}]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows[::step])))
    store.ingest(tmp_path / "t.jsonl", id_column="id")
    stored = store.sql("select key, json_extract(metadata, '$.year') from documents order by 1")
    assert stored == [("1", None), ("2", 1851)]
    assert "skipped 1 row with no text" in caplog.text


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["3/4/1850", "14/4/1850"], "is read day first"),
        (["3/4/1850", "1/1/1850"], "day first or month first"),
        (["1850", "c. 1850"], "text among its numbers"),
    ],
)
def test_ambiguous_column_is_reported_once(store, caplog, cells, message):
    for step in range(2):
        store.ingest([{"text": f"fox {step} {cell}", "x": cell} for cell in cells])
    assert caplog.text.count(message) == 1


def test_replaced_document_updates_the_column_index(store):
    store.ingest([{"text": f"fox {i}", "date": cell} for i, cell in enumerate(["14/3/1850", "15/3/1850"])])
    sql = """insert or replace into documents select id, source_id, key, name, hash, '{"date": "14/3/1950"}',
             tokens from documents where id = 1"""
    assert store.sql(sql, write=True) == [(1,)]
    assert select_words(store, "date > 1900") == ["0"]
