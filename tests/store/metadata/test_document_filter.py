"""A `DocumentFilter` of comparisons selects what SQL does, and none of its input becomes SQL text."""

import dataclasses
import itertools

import pytest

import lexstore
from lexstore import InputError
from lexstore.store.database.connections import StoreConnection
from lexstore.store.database.transactions import Database
from lexstore.store.metadata.document_filter import OPERATORS, DocumentFilter
from lexstore.store.metadata.selection import find_matching_documents

SQL_FRAGMENT = 'x\') OR 1 OR ("marker" = `marker`); --'
COLUMNS = {
    "year": ["NA", "1850", "1851", "1950"],
    "day": ["1849-03-01", "30/01/1850", "1850-12-31", "n/a"],
    "cost": ["$3", "€4", "$20", "20 EUR"],
    "author": ["Mary\xa0Shelley", "O'Brien", SQL_FRAGMENT, "NA"],
    "tokens": [5, 6, 7, 8],
    SQL_FRAGMENT: [1, 2, 3, 4],
}


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    path = tmp_path_factory.mktemp("filters") / "s.db"
    with lexstore.open(path, create=True) as store:
        rows = zip(*COLUMNS.values(), strict=True)
        store.ingest([{"text": "red fox", **dict(zip(COLUMNS, row, strict=True))} for row in rows])
    database = Database(path)
    with database.read() as read_connection:
        yield read_connection
    database.close()


def select_ids(connection, *comparisons):
    """Return the ids of the documents that match all `comparisons`."""
    return find_matching_documents(connection, DocumentFilter.from_comparisons(comparisons)).tolist()


def select_ids_or_error(connection, document_filter):
    """Return the ids that `document_filter` selects, or the message of its `InputError`."""
    try:
        return find_matching_documents(connection, document_filter).tolist()
    except InputError as error:
        return str(error)


def test_filter_is_immutable_and_hashable():
    first, second = (DocumentFilter.from_comparisons([["year", "<", 1900]]) for _ in range(2))
    assert len({first, second, DocumentFilter.from_comparisons([("year", "<", 1900.0)])}) == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        first.text = "1"


def test_str_returns_condition_text():
    assert str(DocumentFilter.from_sql(" Year<1900 ")) == " Year<1900 "
    comparisons = [("metadata.first name", "=", "O'Brien"), ("year", ">=", 1850)]
    expected = "metadata.\"first name\" = 'O''Brien' AND year >= 1850"
    assert str(DocumentFilter.from_comparisons(comparisons)) == expected


@pytest.mark.parametrize(
    "column", ["YEAR", "day", "cost", "author", "id", "tokens", "metadata.tokens", "documents.tokens"]
)
def test_comparison_equals_its_sql_form(connection, column):
    values = [1850, "1850", "1850-06", "$4", "NA", "Mary Shelley", 2.5, -1, 7]
    for operator, value in itertools.product(OPERATORS, values):
        document_filter = DocumentFilter.from_comparisons([(column, operator, value)])
        expected = select_ids_or_error(connection, DocumentFilter.from_sql(str(document_filter)))
        assert select_ids_or_error(connection, document_filter) == expected


def test_all_comparisons_must_match(connection):
    assert select_ids(connection, ("year", ">", "1850"), ("day", "=", 1850)) == [3]


def test_columns_and_values_never_become_sql_text(connection, monkeypatch):
    statements, execute = [], StoreConnection.execute

    def record_statement(self, sql, parameters=()):
        statements.append(sql)
        return execute(self, sql, parameters)

    monkeypatch.setattr(StoreConnection, "execute", record_statement)
    assert select_ids(connection, ("author", "=", SQL_FRAGMENT)) == [3]
    assert select_ids(connection, ("name", "=", SQL_FRAGMENT)) == []
    assert select_ids(connection, (SQL_FRAGMENT, ">", 2)) == [3, 4]
    assert select_ids(connection, ("cost", "=", "$20")) == [3]
    for column in ("year OR marker", "documents.marker", "(SELECT marker)"):
        with pytest.raises(InputError, match="no such column"):
            select_ids(connection, (column, "=", 1))
    assert statements
    assert not [sql for sql in statements if "marker" in sql or "$" in sql]


@pytest.mark.parametrize(
    "comparisons",
    [
        [],
        ["a=1"],
        [("year", "=")],
        [(1, "=", 1)],
        [("year", "= 1 OR 1 =", 1)],
        [("year", "LIKE", "1%")],
        [("year", "=", None)],
        [("year", "=", [1])],
        [("year", "<", float("nan"))],
        [("year", "<", 10**100)],
    ],
)
def test_from_comparisons_rejects_invalid_input(comparisons):
    with pytest.raises(InputError):
        DocumentFilter.from_comparisons(comparisons)
