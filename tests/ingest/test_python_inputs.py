"""Dicts of columns, lists of words and partitioned tables."""

import json

import numpy as np
import pandas as pd
import pytest
from naive import count_lines, read_stored_counts

from lexstore import Document, InputError

COLUMNS = {"text": ["a b", "c d"], "author": ["Ann", "Bob"]}


def get_metadata(store):
    return [json.loads(metadata) for (metadata,) in store.sql("select metadata from documents order by id")]


@pytest.mark.parametrize("options", [{}, {"text_column": "text"}, {"id_column": "author"}])
@pytest.mark.parametrize(
    "table",
    [COLUMNS, pd.DataFrame(COLUMNS).to_dict(), {name: np.array(cells) for name, cells in COLUMNS.items()}],
)
def test_dict_of_columns_is_read_as_table(store, table, options):
    store.ingest(table, **options)
    assert read_stored_counts(store.path) == count_lines(COLUMNS["text"], 5)
    assert get_metadata(store) == [{"author": "Ann"}, {"author": "Bob"}]


def test_dict_of_scalars_is_one_row_and_unequal_columns_are_rejected(store):
    with pytest.raises(InputError, match="'text': 2, 'author': 1"):
        store.ingest({"text": ["a b", "c d"], "author": ["Ann"]}, text_column="text")
    store.ingest({"text": "a b", "author": "Ann"}, text_column="text")
    assert get_metadata(store) == [{"author": "Ann"}]


@pytest.mark.parametrize("convert", [list, iter, pd.Series])
def test_flat_word_list_raises_error_or_logs_warning(store, convert, caplog):
    words = ["The", "well-known", "cat", "sat", "on", "the", "mat."]
    with pytest.raises(InputError, match=r"single word.*\[words\]"):
        store.ingest(convert(words))
    store.ingest(map(Document, words[:1]), [words])
    assert "single word" not in caplog.text
    store.ingest(convert(["yes", "no", "no", "yes", "maybe"]))
    assert "single word" in caplog.text


@pytest.mark.parametrize("suffix", [".snappy.parquet", ""])
def test_partitioned_parquet_table_keeps_partition_columns(store, tmp_path, suffix):
    parquet = pytest.importorskip("pyarrow.parquet")
    import pyarrow

    columns = {
        "text": ["a b", "c d", "e f"],
        "year": [1850, 1900, None],
        "city": ["New York", "a/b=c", "Rome"],
    }
    root = tmp_path / "letters"
    parquet.write_to_dataset(
        pyarrow.table(columns), root, ["year", "city"], basename_template=f"{{i}}{suffix}"
    )
    for name in ("_SUCCESS", "._SUCCESS.crc", "part.crc", "_committed_17"):
        (root / name).write_text("" if name == "_SUCCESS" else "marker")
    for name in ("_metadata", "_common_metadata"):
        parquet.write_metadata(pyarrow.table(columns).schema, root / name)
    store.ingest(root)
    assert read_stored_counts(store.path) == count_lines(columns["text"], 5)
    expected = [{"year": 1850, "city": "New York"}, {"year": 1900, "city": "a/b=c"}, {"city": "Rome"}]
    assert get_metadata(store) == expected
    assert store.ingest(root / "year=1850").relabelled == 0
    assert store.remove(where="year < 1900").removed == 1


def test_partitioned_csv_table_keeps_partition_columns(store, tmp_path):
    (tmp_path / "t" / "month=03").mkdir(parents=True)
    (tmp_path / "t" / "month=03" / "part-0.csv").write_text("text\na b\n")
    store.ingest(tmp_path / "t")
    assert get_metadata(store) == [{"month": 3}]
