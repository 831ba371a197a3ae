import csv
import io
import json
from collections import Counter
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from lexstore import InputError
from lexstore.formats import json_rows, parquet_rows, quoting
from lexstore.ingest.corpus_reader import CorpusReader
from lexstore.ingest.options import IngestOptions

ROWS = [{"id": "a", "text": "one, two\nthree", "year": 1850}, {"id": "b", "text": 'say "hi"', "year": 1950}]
EXPECTED_RECORDS = [(row["id"], row["text"], {"id": row["id"], "year": row["year"]}) for row in ROWS]


@pytest.fixture
def table_reader(tmp_path):
    def read_records(name, content=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode())
        reader = CorpusReader([tmp_path / name], tmp_path / "s.db", IngestOptions(**options))
        return [
            (
                record.key,
                record.tokens or record.text,
                {name.lower(): value for name, value in record.metadata.items()},
            )
            for record in reader
        ]

    return read_records


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", 'id,text,year\na,"one, two\nthree",1850\nb,"say ""hi""",1950\n'),
        ("T.CSV", '\ufeffID;Text;YEAR\r\na;"one, two\r\nthree";1850\r\n;;\r\n\r\nb;say "hi";1950'),
        ("t.csv", 'sep=,\nLetters,,\n\nid, text ,year,\na, "one, two\nthree", 1850,\nb,"say ""hi""",1950,\n'),
        ("t.csv", 'id|text|year\na|"one, two\nthree"|1850\nid|text|year\nb|say "hi"|1950\n'),
        ("t.tsv", 'year\tid\ttext\n1850\ta\t"one, two\nthree"\n1950\tb\tsay "hi"\n'),
        ("t.jsonl", "\r\n\r\n".join(map(json.dumps, ROWS))),
        (
            "t.ndjson",
            json.dumps(ROWS[0]) + '\n{"ID": "b", "Text": "say \\"hi\\"", "year": "1950", "x": null}',
        ),
        ("t.json", json.dumps(ROWS, indent=2)),
        ("t.json", json.dumps(ROWS)),
        ("t.csv", '"sep=;"\nid;text;year\na;"one, two\nthree";1850\nb;say "hi";1950'),
        ("t.csv", '\ufeffid,text,year\na,"one, two\nthree",1850\n\ufeffid,text,year\nb,say "hi",1950'),
        ("t.csv", 'id,"text\n",year\na,"one, two\nthree",1850\nb,say "hi",1950'),
    ],
    ids=range(12),
)
def test_table_dialects_yield_the_same_records(table_reader, name, content):
    assert table_reader(name, content, id_column="id") == EXPECTED_RECORDS


def test_parquet_rows_become_records(table_reader, tmp_path):
    parquet.write_table(pa.Table.from_pylist(ROWS), tmp_path / "t.parquet")
    assert table_reader("t.parquet", id_column="ID") == EXPECTED_RECORDS
    parquet.write_table(
        pa.table({"tokens": [["a"], None], "day": [date(1850, 1, 2)] * 2}), tmp_path / "u.dat"
    )
    assert table_reader("u.dat", format="parquet") == [(None, ["a"], {"day": "1850-01-02"})]
    with pytest.raises(InputError, match="not readable as Parquet"):
        table_reader("v.parquet", "text\na")


CELL_STRATEGY = st.text('ab ,;\t"\n', max_size=8).map(lambda text: f"a{text}b")


@given(rows=st.lists(st.tuples(CELL_STRATEGY, CELL_STRATEGY), max_size=5), separator=st.sampled_from(",;|"))
def test_csv_module_output_round_trips(rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("text", "note"), *rows])
    file.seek(0)
    assert [
        (record.text, record.metadata["note"])
        for record in CorpusReader([file], Path("s.db"), IngestOptions(format="csv"))
    ] == rows


def test_unquoted_tsv_keeps_rows_with_quotation_marks(table_reader):
    texts = ['"Hello," he said', '"never closed', "plain", 'closed later"', '"open at the end']
    content = "n\ttext\n" + "".join(f"{index}\t{text}\n" for index, text in enumerate(texts))
    assert table_reader("t.tsv", content) == [(None, text, {"n": index}) for index, text in enumerate(texts)]


def test_single_column_accepts_unquoted_and_large_cells(table_reader):
    large_cell = "word " * 250_000
    assert [text for _, text, _ in table_reader("t.csv", f'text\na, b; c\n"{large_cell}"\n')] == [
        "a, b; c",
        large_cell,
    ]


@pytest.mark.parametrize(
    ("cell", "value"),
    [("-7", -7), (" 2.50 ", 2.5), ("3,5", 3.5), ("007", "007"), ("1e5", "1e5"), ("nan", "nan")]
    + [("−7", -7), (".5", 0.5), ("1e-05", 0.00001), ("1.850", "1.850"), ("0.125", 0.125)]
    + [("1,850", "1,850"), ("1" * 20, "1" * 20), ("1850-01-02", "1850-01-02"), ("٣", "٣")],
)
def test_only_unambiguous_numerals_are_converted(table_reader, cell, value):
    [(_, _, metadata)] = table_reader("t.csv", f"text;x\na;{cell}")
    assert repr(metadata["x"]) == repr(value)


def test_empty_and_short_rows_log_warnings(table_reader, caplog):
    assert len(table_reader("t.csv", "year,text,n\n1850,a,1\nc. 1850,b,2\n1900,,3\n1901,d\n")) == 3
    for part in ("1 row with no text (row 4)", "first at row 5"):
        assert part in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("t.csv", "kind,words\nspeech,hello", {}, "no obvious text column.*'kind', 'words'"),
        ("t.csv", "body,abstract\na,b", {}, "no obvious text column"),
        ("t.csv", "text,text\na,b", {}, "no obvious text column"),
        ("t.csv", "Title\na,b\n1,2", {"text_column": "c"}, "no single column 'c'.*'a', 'b'"),
        ("t.csv", "text,b\n1,2", {"id_column": "c"}, "give id_column"),
        ("t.csv", "id,text\n,a", {"id_column": "id"}, "row 2: the row has no 'id'"),
        ("t.csv", "id,text\n1,a, b", {}, "line 2: 3 cells under 2 headings"),
        ("t.csv", 'id,text\n1,a\n2,"b\n3,c', {}, "line 3: a quoted cell"),
        ("t.jsonl", '{"text": "a"}\n{"text": "b', {}, "line 2: not JSON"),
        ("t.jsonl", '{"words": "a"}', {}, "text_column, one of 'words'"),
        ("t.jsonl", '{"text": {"a": 1}}', {}, "line 1: a document is"),
        ("t.jsonl", '{"text": "a", "x": ' + "[" * 200 + "]" * 200 + "}", {}, "nested"),
        ("t.jsonl", '{"x": ' + "[" * 100_000, {}, "nested"),
        ("t.jsonl", '{"x": ' + "1" * 5000 + "}", {}, "digits"),
    ],
    ids=range(14),
)
def test_invalid_table_error_has_location_and_hint(table_reader, name, content, options, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        table_reader(name, content, **options)


def test_oversized_row_is_rejected(table_reader, monkeypatch, tmp_path):
    monkeypatch.setattr(quoting, "MAX_RECORD_BYTES", 1000)
    monkeypatch.setattr(json_rows, "MAX_RECORD_BYTES", 1000)
    monkeypatch.setattr(parquet_rows, "MAX_RECORD_BYTES", 1000)
    parquet.write_table(pa.table({"text": ["a", "b" * 300_000]}), tmp_path / "t.parquet")
    for name, content in (("t.csv", 'n,text\n1,"' + "a\n" * 900), ("t.parquet", None)):
        with pytest.raises(InputError, match="line 2: .*limit"):
            table_reader(name, content)
    with pytest.raises(InputError, match="one object a line"):
        table_reader("t.json", json.dumps(ROWS * 50, indent=1))


def test_metadata_filters_as_numbers(store, tmp_path):
    (tmp_path / "t.csv").write_text("text,Year\nold words,950\nnew words,1950\n")
    store.ingest(tmp_path / "t.csv")
    store.remove(where="year < 1900")
    assert [tuple(row) for row in store.sql("select name from documents")] == [("t.csv:3",)]


def test_heading_accepts_line_break_and_decomposed_accent(table_reader):
    content = 'te\u0301xte,"year\nwritten"\na,1850\n'
    assert table_reader("t.csv", content, text_column="téxte") == [(None, "a", {"year written": 1850})]


@pytest.mark.parametrize("indent", [None, 2])
def test_json_records_are_independent_of_indentation(table_reader, indent):
    texts = table_reader("t.json", json.dumps(["a b", "c d"], indent=indent))
    assert texts == [(None, "a b", {}), (None, "c d", {})]
    assert table_reader("t.json", json.dumps(ROWS[0], indent=indent), id_column="id") == EXPECTED_RECORDS[:1]
    assert table_reader("t.jsonl", '["a", "b"]') == [(None, ["a", "b"], {})]


@pytest.mark.parametrize("source_kind", ["frame", "arrow", "numpy", "parquet", "jsonl", "csv"])
def test_date_range_includes_its_last_day(store, tmp_path, source_kind):
    days = np.array(["1850-03-01", "1850-03-31", "1850-04-01"], "datetime64[ns]")
    frame = pd.DataFrame({"text": ["a first", "a last", "a late"], "day": days})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True, date_format="iso")
    frame.to_csv(tmp_path / "t.csv", date_format="%Y-%m-%d %H:%M:%S")
    rows = [{"text": text, "day": day} for text, day in zip(frame.text, days, strict=True)]
    store.ingest(
        {"frame": frame, "arrow": pa.table(frame), "numpy": rows}.get(
            source_kind, tmp_path / f"t.{source_kind}"
        )
    )
    lines = store.concordance("a", where="day between '1850-03-01' and '1850-03-31'")
    assert [line.right for line in lines] == ["first", "last"]


def test_record_names_use_spreadsheet_row_numbers(tmp_path):
    (tmp_path / "t.csv").write_text('Letters\n\nyear,text\n1850,"a\nb\nc"\n,\n1851,d\n')
    assert [
        record.name for record in CorpusReader([tmp_path / "t.csv"], tmp_path / "s.db", IngestOptions())
    ] == [
        "t.csv:4",
        "t.csv:6",
    ]


def test_real_tsv_yields_expected_metadata_counts(data_directory):
    reader = CorpusReader([data_directory / "slang" / "slang_examples.tsv"], Path("s.db"), IngestOptions())
    terms = Counter(record.metadata["SLANG_TERM"] for record in reader)
    assert terms.total() == 6500
    assert terms.most_common(3) == [("gonna", 407), ("yeah", 182), ("shit", 117)]


@pytest.mark.parametrize("title", ["Letters, 1800-1950;", "Letters, diaries, notes", '"Letters; diaries";'])
def test_title_row_may_contain_any_separator(table_reader, title):
    assert table_reader("t.csv", f"{title}\nYear;Text\n1850;a, b") == [(None, "a, b", {"year": 1850})]
    with pytest.raises(InputError, match="one of 'Year', 'Letter'$"):
        table_reader("t.csv", f"{title}\nYear;Letter\n1850;a, b\n1851;c")


@pytest.mark.parametrize(
    ("content", "options", "warning_count"),
    [
        ("Letters\t\n\nyear\ttext\n1850\ta\n1851\tb\n", {}, 1),
        ("year\ttext\n1850\ta\n1851\tb\n", {"format": "text"}, 0),
        ("\tIndented\n\tverse\n\tin four\n\tlines\n", {}, 0),
    ],
)
def test_tabular_text_file_logs_one_warning(tmp_path, caplog, content, options, warning_count):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text(content)
    assert [
        "".join(record.text)
        for record in CorpusReader([tmp_path], tmp_path / "s.db", IngestOptions(**options))
    ] == [content] * 2
    assert caplog.text.count("format='tsv'") == warning_count


@pytest.mark.parametrize(
    "cell", ["1850/03/04", "1850-3-4", "4 Mar 1850", "04-MAR-1850", "4th March, 1850", "March 4, 1850"]
)
def test_unambiguous_date_is_converted_to_iso(table_reader, caplog, cell):
    assert table_reader("t.csv", f"text;date\na;{cell}") == [(None, "a", {"date": "1850-03-04"})]
    assert not caplog.text


@pytest.mark.parametrize("cell", ["04/03/1901", "31 Feb 1850", "4 Mai 1850"])
def test_ambiguous_or_invalid_date_remains_text(table_reader, cell):
    assert table_reader("t.csv", f"text;date\na;1850-03-04\nb;{cell}")[1] == (None, "b", {"date": cell})


def test_metadata_is_normalised_to_nfc(store, tmp_path):
    (tmp_path / "t.csv").write_text("text,e\u0301crivain\na b,Bronte\u0308\na c,Eliot\n", encoding="utf-8")
    store.ingest(tmp_path / "t.csv")
    assert [line.right for line in store.concordance("a", where="écrivain = 'Brontë'")] == ["b"]


def test_version_label_keeps_its_trailing_zero(store, tmp_path, caplog):
    (tmp_path / "t.csv").write_text("text,version\na ten,1.10\na one,1.1\na nine,1.9\n")
    store.ingest(tmp_path / "t.csv")
    assert not caplog.text
    assert [line.right for line in store.concordance("a", where="version = '1.10'")] == ["ten"]
