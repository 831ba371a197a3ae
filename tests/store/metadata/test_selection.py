"""Conditions select the documents that were meant, or are rejected."""

import operator
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from email.utils import format_datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lexstore
from lexstore import InputError

# Four rows of each column. A case below gives the indices of the rows that a condition selects.
COLUMNS = {
    "year": ["NA", "1850", "1851", "1950"],
    "month": ["01", "09", "10", "12"],
    "day": ["1849-03-01", "1850-01-01", "1850-12-31", "n/a"],
    "stamp": ["2021-03-01T09:30:00Z", "2021-03-31 23:59:59.5", "2021-04-01T00:30:00+02:00", "2021-04-02"],
    "tweeted": [
        f"{day} 09:30:00 +0000 {year}" for day in ("Wed Mar 14", "Mon Nov 5") for year in (2018, 2021)
    ],
    "sent": ["Tue, 1 Jan 2019 23:30:00 -0500", "2 Jan 2019 01:00 GMT", "Jan 3, 2019 at 2:05 PM", ""],
    "created": [1521019800, 1577836799, 1577836800, 1615800600],
    "millis": [-3786825600000, -86400000, 1577836800000, 1615800600000],
    "compact": [18490301, 18500101, 18501231, 18510101],
    "british": ["05/10/1800", "30/01/1850", "1/2/1850", "1.2.1950"],
    "american": ["05/10/1800", "01/30/1850", "1/2/1850 3:00 pm", "1/2/1950"],
    "unclear": ["05/10/1800", "03/04/1850", "1/2/1850", "1/1/1950"],
    "short": ["3/4/50", "3/14/50", "1/2/51", "1/1/99"],
    "partial": ["1849", "1850", "March 1851", "1851-06-30"],
    "mixed": ["1800", "c. 1850", "1950", "?"],
    "season": ["2019-20", "2010-11", "2011-12", "2018-19"],
    "hour": ["09:30", "10:00", "10:00:30", "23:00"],
    "foreign": ["14. März 1850", "1851-01-01", "1850-01-01", "unknown"],
    "decade": ["1840s", "1850s", "1860s", "1900s"],
    "price": ["$3.25", "$12.50", "$1,850.00", "-$4"],
    "cost": ["$3", "€4", "$20", "20 EUR"],
    "size": ["950", "1,850", "12,000", "1 200 000"],
    "german": ["3,5", "1,850", "1.200,50", "12"],
    "share": ["5%", "12%", "100 %", "0.5%"],
    "author": ["Mary\xa0Shelley", "Mary  Shelley", "Bronte\u0308", "NA"],
    "party": ["D", "R", "D", ""],
    "flag": ["TRUE", "false", True, False],
    "code": ["007", "7", "02134", "10001"],
    "serial": [10**37, 10**37 + 1, 5, 2**63],
    "tweet_id": ["999999999999999999", "1234567890123456789", "1234567890123456790", "20"],
    "end": [1849, 1849, 1851, 2000],
    "sheet_date": [44197, 43831, 44562, "NA"],
    "Visit Date": [44197.5, 43831.25, 44562.75, 44563.5],
    "pay_month": [202001, 201903, 202105, 202012],
    "answer": ["yes", "no", "yes", ""],
    "checked": ["true", "false", "maybe", "TRUE"],
    "ref": ["001-a", "002-b", "010-c", "120-d"],
    'odd "heading"': [1, 2, 3, 4],
}


def ingest_columns(store, columns):
    """Ingest a row for each index of the lists in `columns`, with the index as its second word."""
    rows = zip(*columns.values(), strict=True)
    store.ingest([{"text": f"fox {i}", **dict(zip(columns, row, strict=True))} for i, row in enumerate(rows)])


def select_indices(store, condition):
    """Return the indices of the rows that `condition` selects."""
    try:
        return [int(line.right) for line in store.concordance("fox", None, where=condition)]
    except InputError as error:
        if "no document meets" not in str(error):
            raise
        return []


@pytest.fixture(scope="module", params=["forward", "one row at a time in reverse"])
def table_store(request, tmp_path_factory):
    with lexstore.open(tmp_path_factory.mktemp("conditions") / "s.db", create=True) as store:
        if request.param == "forward":
            ingest_columns(store, COLUMNS)
        else:
            for index in (3, 2, 1, 0):
                store.ingest([{"text": f"fox {index}"} | {key: row[index] for key, row in COLUMNS.items()}])
        yield store


SELECTIONS = {
    "year > 1850": "23",
    "year < '1900'": "12",
    "year != '1850'": "23",
    "year is null": "0",
    "year = 'NA'": "0",
    "year is not 1850": "023",
    '1850 < YEAR and "year" < 1900': "2",
    "1800 < year < 1900": "12",
    "year / 10 * 10 = '1850'": "12",
    "floor(year / 10) = 185": "12",
    "year >= '1851-01-01'": "23",
    "year <= 1850-12-31": "1",
    "year > 1861-10": "3",
    "year in ('1850', 1950)": "13",
    "year like '185_'": "12",
    "coalesce(year, 0) < '1851'": "01",
    "metadata ->> 'year' > 1850": "23",
    "json_extract(metadata, '$.day') <= 1850": "012",
    "year in (select '1850')": "1",
    "exists (select 1 where Year = 1851 and metadata.party = 'D')": "2",
    "month < 10": "01",
    "month = '09'": "1",
    "day between 1849 and 1850": "012",
    "day not between 1850 and 1900": "0",
    "day = 1850": "12",
    "day != '1850'": "0",
    "not day < 1850": "12",
    "day > 1849": "12",
    "1850 >= day": "012",
    "day <= '1850-01'": "01",
    "day in (1849, '1850-12')": "02",
    "day not in (1849, '1850-12-31')": "1",
    "day >= 1850-06-30": "2",
    "day >= (1850/6/30)": "2",
    "day >= '01/01/1850'": "12",
    "day >= '30/06/1850'": "2",
    "day >= '03/04/1850'": "2",
    "day < 'June 30, 1850'": "01",
    "day < 18500630": "01",
    "day > date('1850-12-31', '-1 day')": "2",
    "day >= (select 1850)": "12",
    "day in (select 1849 union select '1850-12-31')": "02",
    "day = year": "1",
    "day < year": "2",
    "day <= end": "02",
    "substr(day, 1, 4) > 1849": "12",
    "substr(day, 1, 4) = '1849'": "0",
    "substr(day, 1, 7) between 1850 and '1850-06'": "1",
    "substr(day, 6, 2) = 3": "0",
    "cast(substr(day, 1, 4) as integer) > 1849": "12",
    "strftime('%m', day) in (3, 12)": "02",
    "case when day < 1850 then 1 else end = 2000 end": "03",
    "stamp between '2021-03-01' and '2021-03-31'": "01",
    "stamp = '2021-03-31'": "1",
    "stamp > '2021-03-31'": "23",
    "stamp < '2021-03-31T23:00:00Z'": "02",
    "stamp >= '2021-04-01 00:00'": "23",
    "stamp = '2021-03-01 10:30+01:00'": "0",
    "stamp < 1617228000": "0",
    "stamp > created": "0123",
    "tweeted >= '2020-01-01'": "13",
    "tweeted like '2018-%'": "02",
    "tweeted like '%Nov%'": "23",
    "tweeted not like '2018%'": "13",
    "strftime('%Y-%m', tweeted) = '2021-11'": "3",
    "date(tweeted) = '2018-03-14'": "0",
    "cast(tweeted as date) = '2018-03-14'": "0",
    "substr(tweeted, 1, 4) = '2018'": "02",
    "substr(tweeted, -4) = '2018'": "02",
    "sent = '2019-01-01'": "0",
    "sent > '2019-01-02T02:00Z'": "02",
    "sent = '2019-01-03 14:05'": "2",
    "created < '2020-01-01'": "01",
    "created >= 2020": "23",
    "created = '2019-12-31'": "1",
    "created > 1577836799": "23",
    "strftime('%Y', created) = '2018'": "0",
    "date(created, 'unixepoch') = 2021": "3",
    "millis < '1970-01-01'": "01",
    "millis = '1850-01-01'": "0",
    "millis >= created": "23",
    "compact = 1850": "12",
    "compact between '1850-01-01' and '1850-12-31'": "12",
    "compact > 18500101": "23",
    "british < '1850-02-01'": "01",
    "british = '01/02/1850'": "2",
    "british <> '05/10/1800'": "123",
    "substr(british, -4) > '1900'": "3",
    "american < '1850-01-15'": "02",
    "american < british": "023",
    "unclear = 1850": "12",
    "unclear = '03/04/1850'": "1",
    "short = '3/4/50'": "0",
    "partial >= '1850-01-01'": "123",
    "partial < '1851-04'": "012",
    "partial = 1851": "23",
    "strftime('%Y', partial) = '1850'": "1",
    "mixed = 'c. 1850'": "1",
    "mixed != '1800'": "12",
    "typeof(mixed) != 'text' and mixed > 1900": "2",
    "mixed not in ('c. 1850') and mixed < 1900": "0",
    "decade between 1850 and 1860": "12",
    "season >= '2011-12'": "023",
    "hour < '10:00'": "0",
    "foreign != 1851": "023",
    "day >= 1850 - 06 - 30": "2",
    "day > 1850/1": "2",
    "year\xa0> 1861 / 1": "3",
    "mixed != 'c. 1850' and coalesce(mixed, 0) > '1900'": "2",
    "coalesce(party, 'none') = 'none'": "3",
    "price < 10": "03",
    "price >= '$12.50'": "12",
    "price * 2 = 6.5": "0",
    "price like '$1%'": "12",
    "cost like '$%' and cost < '$10'": "0",
    "cost = '€20'": "3",
    "size > 1000": "123",
    "size = '1,850'": "1",
    "size < price": "",
    "german < 2": "1",
    "share > 10": "12",
    "share <= '5%'": "03",
    "author = 'Mary Shelley'": "01",
    "author in ('Mary\xa0Shelley', 'Bront\xeb')": "012",
    "author like 'mary s%'": "01",
    "lower(author) = 'mary shelley'": "01",
    "author = 'mary shelley' collate nocase": "01",
    "author = 'NA'": "3",
    "author < 'M'": "2",
    "party || author = 'RMary Shelley'": "1",
    "flag": "02",
    "flag = false": "13",
    "flag = 'true'": "02",
    "code = '007'": "0",
    "code > 2000": "23",
    f"serial = {10**37 + 1}": "1",
    f"serial in ('{10**37}', 5)": "02",
    f"serial < {10**37}": "23",
    "tweet_id = 1234567890123456789": "1",
    "tweet_id > '999999999999999999'": "12",
    '"odd ""heading""" > 2': "23",
    "tokens < '1,000' and name like '<python>%'": "0123",
    "party = 'D') or (party = 'R'": "012",
    "sheet_date >= 44197": "02",
    "pay_month between 202001 and 202012": "03",
    "not flag": "13",
    "flag is not true": "13",
    "answer != 'yes'": "1",
    "checked != 'maybe' and not checked": "1",
    "case answer when 'no' then party else answer end = 'R'": "1",
    "share > '0.1%'": "0123",
    "share > 0.001": "0123",
    "strftime('%m', stamp) = '04'": "23",
    "date(sent) = '2019-01-01'": "0",
    "time(sent) > '23:00'": "0",
    "datetime(stamp) = '2021-03-31 22:30'": "2",
    "strftime('%s', stamp) = 1617229800": "2",
    "id in (select id from documents d where d.metadata ->> 'stamp' >= '2021-04')": "23",
    "id in (select id from documents d where d.metadata ->> 'sent' like 'Tue%')": "0",
    "time(hour) < '10:00:30'": "01",
    "strftime('%H', hour) = 10": "12",
    "ref < '005'": "01",
    "ref between '002-b' and '100'": "12",
}
REJECTED_CONDITIONS = {
    "mixed > 1900": r"'c. 1850', which is not a number.*mixed NOT IN \('c. 1850'\)",
    'not 1900 <= "Mixed"': "c. 1850",
    "mixed / 10 = 185": "c. 1850",
    "coalesce(mixed, 0) > 1900": "c. 1850",
    "unclear < '1850-03-15'": "day first or month first",
    "strftime('%m', unclear) = '03'": "day first or month first",
    "day > '01/03/1849'": "day first or month first",
    "short < '1950-06-01'": "YYYY-MM-DD",
    "short < '3/5/50'": "YYYY-MM-DD",
    "foreign = 1850": "14. März 1850",
    "author > 5": "holds text",
    "author < year": "not a number",
    "day < '1850-13-45'": "holds dates",
    "day != '31 Feb 1850'": "holds dates",
    "day < 'yesterday'": "holds dates",
    "day / 10 = 185": "strftime",
    "day > 1850-06-30 + 1": "computes with a date",
    "year < 'recent'": "holds numbers",
    "year < '1850-06-30'": "whole years",
    "partial < '1851-03-15'": "March 1851",
    "strftime('%m', partial) = '03'": "whole years",
    "price < '2020-01-01'": "not a date",
    "price < '€10'": "unit",
    "cost < 10": "several units",
    "cost < '$10'": "another unit",
    "sheet_date >= 2021": "serial dates",
    "[visit date] >= 2021": "serial dates",
    "pay_month = '2020'": "YYYYMM",
    "answer": "neither true nor false",
    "not (answer)": "neither true nor false",
    "answer != true": "neither true nor false",
    "day != true": "holds dates",
    "iif(answer, 0, 1)": "neither true nor false",
    "case when answer then 0 else 1 end": "neither true nor false",
    "not checked": "'maybe', which is neither true nor false",
    "share > 0.1": "'0.1%' or '10%'",
    "share = 0.12": "percentages",
    "id in (select id from documents d where json_extract(d.metadata, '$.sent') >= '2019')": "outside the",
    "sent = (select max(metadata ->> 'sent') from documents)": "outside the subquery",
    "ref < '1000'": "does not start with 4 digits",
    "short < '005'": "does not start with 3 digits",
    "rowid = 1": "no such column: rowid",
    "year = 1850 or 1851": "IN",
    "yeer > 1850": "no such column: yeer",
    "[king's] = 'x'": "no such column",
    """/* it's */ "yeer" > 2 and name != ''""": "no such column: yeer",
    """-- it's\n "yeer" > 2 and name != ''""": "no such column: yeer",
    "party = D": "single quotes",
    "party = 'D": "not closed",
    "year > ": "syntax error",
    "name = '\udce9'": "fails",
    "(" * 200 + "1" + ")" * 200: "nested",
}


@pytest.mark.parametrize("condition", SELECTIONS)
def test_condition_selects_expected_rows(table_store, condition):
    assert sorted(select_indices(table_store, condition)) == [*map(int, SELECTIONS[condition])]


@pytest.mark.parametrize("condition", REJECTED_CONDITIONS, ids=lambda condition: ascii(condition[:40]))
def test_condition_is_rejected_with_its_cause(table_store, condition):
    with pytest.raises(InputError, match=REJECTED_CONDITIONS[condition]):
        table_store.concordance("fox", where=condition)


DATE_WRITERS = {
    "iso": datetime.isoformat,
    "email": format_datetime,
    "twitter": lambda value: value.strftime("%a %b %d %H:%M:%S %z %Y"),
    "local": lambda value: value.strftime("%d/%m/%Y %H:%M"),
    "epoch": lambda value: int(value.replace(tzinfo=timezone(timedelta())).timestamp()),
}
OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
}
TIMES = [
    datetime(2019, 12, 1, tzinfo=timezone(timedelta(hours=-5))) + timedelta(hours=31 * i) for i in range(80)
]


@pytest.fixture(scope="module")
def date_store(tmp_path_factory):
    with lexstore.open(tmp_path_factory.mktemp("dates") / "s.db", create=True) as store:
        ingest_columns(store, {name: list(map(write, TIMES)) for name, write in DATE_WRITERS.items()})
        yield store


@pytest.mark.parametrize("column", DATE_WRITERS)
@given(st.sampled_from(list(OPERATORS)), st.dates(date(2019, 11, 30), date(2020, 3, 20)), st.integers(1, 3))
def test_date_comparison_matches_python(date_store, column, symbol, day, part_count):
    period = day.timetuple()[:part_count]
    literal = "-".join(f"{part:02}" for part in period)
    expected = [i for i, time in enumerate(TIMES) if OPERATORS[symbol](time.timetuple()[:part_count], period)]
    assert select_indices(date_store, f"{column} {symbol} '{literal}'") == expected


def test_empty_selection_lists_values(table_store, date_store):
    with pytest.raises(InputError, match="The values of party are 'D', 'R'$"):
        table_store.concordance("fox", where="party = 'Democrat'")
    with pytest.raises(InputError, match="twitter run from '2019-12-01T.*' to '2020-03-12T"):
        date_store.concordance("fox", where="twitter < 1900")


def test_headings_that_differ_in_unicode_case_are_one_column(store):
    store.ingest([{"text": "fox 0", "Год": 1850}])
    store.ingest([{"text": "fox 1", "год": "1851"}, {"text": "fox 2", "год": 1950}])
    assert select_indices(store, "ГОД < 1900") == [0, 1]
    assert [line[-1] for line in store.concordance("fox", show=["год"])] == [1850, 1851, 1950]


def test_decimal_ids_remain_distinct(store):
    ids = pa.array([Decimal(10**37), Decimal(10**37 + 1), Decimal(2**53 + 1)], pa.decimal128(38, 0))
    store.ingest(pa.table({"ref": ids, "text": ["fox 0", "fox 1", "fox 2"]}))
    assert select_indices(store, f"ref in ({10**37 + 1}, {2**53 + 1})") == [1, 2]
    assert [int(line[-1]) for line in store.concordance("fox", show=["ref"])] == ids.to_pylist()


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("frequency > '1'", ["fox"]),
        ("length(word) > '3'", ["1850"]),
        ("word = 1850", ["1850"]),
        ("word glob '[0-9]*' and word between 900 and 1900", ["1850", "950"]),
    ],
)
def test_condition_on_words_converts_kinds(store, condition, expected):
    store.ingest(["fox 1850 fox 950"])
    assert sorted(word for word, _ in store.words(where=condition)) == expected
    with pytest.raises(InputError, match="'fox', which is not a number"):
        store.words(where="word > 1000")


def test_condition_handles_non_object_and_invalid_metadata(store):
    ingest_columns(store, {"year": [0, 1, 2, 3]})
    store.sql("update documents set metadata = '[1]' where id = 1", write=True)
    assert store.remove(where="year < 2").removed == 1
    store.sql("update documents set metadata = 'year=3' where id = 4", write=True)
    with pytest.raises(lexstore.StoreError, match="not JSON"):
        store.remove(where="year = 2")


def test_quoted_version_is_compared_as_text(store):
    versions = ["1.10", 1.1, "1.9"]
    store.ingest(
        [lexstore.Document(f"fox {i}", metadata={"app_version": cell}) for i, cell in enumerate(versions)]
    )
    assert select_indices(store, "app_version = '1.10'") == [0]
    assert select_indices(store, "app_version in ('1.1', '1.9')") == [1, 2]
