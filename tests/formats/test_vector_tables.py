import csv
import gzip

import numpy as np
import pandas as pd
import pytest

from lexstore.formats.vectors.registry import open_vectors

WORDS = ["tea", "new york", "NA", "1999", "café", "a,b;c", "#tag"]


def read_vectors(path, **options):
    with open_vectors(path, **options) as source:
        return {
            word: row.tolist()
            for block in source.blocks
            for word, row in zip(block.words, block.matrix, strict=True)
        }


@pytest.mark.parametrize("dimension", [2, 3, 12])
@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,", "\t.", "\t,", " .", " ,", ",,", "|."])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
def test_pandas_output_round_trips(tmp_path, dimension, separator, decimal, quoting):
    matrix = np.random.default_rng(0).normal(size=(len(WORDS), dimension)).astype(np.float32)
    frame = pd.DataFrame(matrix, index=WORDS)
    with_column = frame.rename_axis("word").reset_index()
    layouts = {
        "index": (frame, {}),
        "no header": (frame, {"header": False}),
        "no index label": (frame, {"index_label": False}),
        "named columns": (frame.add_prefix("dim_"), {}),
        "word column": (with_column, {"index": False}),
        "index and word column": (with_column, {}),
        "index, no header": (with_column, {"header": False}),
        "word last": (frame.assign(word=WORDS), {"index": False}),
        "count column": (with_column.assign(count=7), {"index": False}),
    }
    for name, (table, options) in layouts.items():
        table.to_csv(tmp_path / "v.csv", sep=separator, decimal=decimal, quoting=quoting, **options)
        assert read_vectors(tmp_path / "v.csv") == dict(zip(WORDS, matrix.tolist(), strict=True)), name


@pytest.mark.parametrize(
    "content",
    [
        '"","V1","V2"\n"tea",0.5,0.25\n"milk",1,-2\n',
        '"";"V1";"V2"\r\n"tea";0,5;0,25\r\n"milk";1;-2\r\n',
        '"V1" "V2"\n"tea" 0.5 0.25\n"milk" 1 -2\n',
        "V1 V2\ntea 0.5 0.25\nmilk 1 -2\n",
        '"tea" 0.5 0.25\n"milk" 1 -2\n',
        '"word" "X1" "X2"\n"1" "tea" 0.5 0.25\n"2" "milk" 1 -2\n',
        "\ufeffMy vectors,,\n,,\nWort,x,y,\ntea, 0.5, 0.25,\n\nmilk,1,−2,\n",
        "Title,,\n,0,1\ntea,0.5,0.25\nmilk,1,-2\n",
        '2 2\n"tea" 0.5 0.25\n"milk" 1 -2\n',
        "# trained on news\ntea 0.5 0.25\nmilk 1 -2\n",
        "sep=;\n2;2;\ntea;0,5;2,5E-01\nmilk;1;-2",
        'word,vector\ntea,"[0.5, 0.25]"\nmilk,"[1.\n -2.]"\n',
        "tea\t0.5,0.25\nmilk\t1.0,-2.0\n",
        "word,pos,x,y\ntea,NOUN,0.5,0.25\nmilk,VERB,1,-2\n",
    ],
)
def test_compressed_table_is_imported(store, tmp_path, content):
    (tmp_path / "v.csv.gz").write_bytes(gzip.compress(content.encode()))
    model = store.import_vectors(tmp_path / "v.csv.gz")
    assert (model.name, list(model.words)) == ("v", ["tea", "milk"])
    assert model.vectors.tolist() == [[0.5, 0.25], [1, -2]]


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("7 0.5 0.25\n3 1 2\n", ["7", "3"]),
        (",0,1\n0,0.5,0.25\n1,1,2\n", ["0", "1"]),
        (",node,0,1\n0,7,0.5,0.25\n1,3,1,2\n", ["7", "3"]),
        ("word,x,y\n250.1,0.5,0.25\n250.2,1,2\n", ["250.1", "250.2"]),
        ('" 0.5 0.25\n"a" 1 2\n', ['"', '"a"']),
        (", 0.5 0.25\n; 1 2\n", [",", ";"]),
        ('"\\"" 0.5 0.25\n"a" 1 2\n', ['"', "a"]),
    ],
)
def test_numbers_and_punctuation_are_keys(tmp_path, content, keys):
    (tmp_path / "v.txt").write_text(content)
    assert read_vectors(tmp_path / "v.txt") == dict(zip(keys, [[0.5, 0.25], [1, 2]], strict=True))


def test_large_table_uses_the_named_encoding_and_stops_at_the_limit(store, tmp_path):
    rows = "".join(f"é{index},{index},0.5\n" for index in range(17_000))
    (tmp_path / "v.csv").write_bytes(f"{rows}truncated,1".encode("cp1252"))
    with open_vectors(tmp_path / "v.csv", encoding="cp1252") as source:
        first_block = next(iter(source.blocks))
    assert first_block.words == [f"é{index}" for index in range(16_384)]
    assert first_block.matrix[:, 0].tolist() == list(range(16_384))
    (tmp_path / "w.csv").write_text("a,1,0\nb,0,1\nc,1")
    assert list(store.import_vectors(tmp_path / "w.csv", limit=2).words) == ["a", "b"]


@pytest.mark.parametrize("first_row", ["word 0 1", "a 1 2 3 4 5"])
def test_first_row_of_consecutive_integers_is_a_vector(tmp_path, first_row):
    key, *values = first_row.split()
    (tmp_path / "v.txt").write_text(f"{first_row}\nb{' 7' * len(values)}\n")
    assert read_vectors(tmp_path / "v.txt") == {key: list(map(int, values)), "b": [7] * len(values)}


@pytest.mark.parametrize(
    ("content", "skipped_column"),
    [
        ("word,n,V1,V2\ntea,500,0.5,0.25\nmilk,30,1,-2\n", 2),
        ("word,d1,d2,tf\ntea,0.5,0.25,500\nmilk,1,-2,30\n", 4),
        ("word,label,d1,d2\ntea,1,0.5,0.25\nmilk,0,1,-2\n", 2),
        ("word,0,1,log10\ntea,0.5,0.25,2.7\nmilk,1,-2,1.5\n", 4),
    ],
)
def test_column_outside_the_numbered_series_is_skipped(tmp_path, caplog, content, skipped_column):
    (tmp_path / "v.csv").write_text(content)
    assert read_vectors(tmp_path / "v.csv") == {"tea": [0.5, 0.25], "milk": [1, -2]}
    assert f"skipped column {skipped_column}" in caplog.text


def test_unnumbered_dimensions_are_named_in_a_warning(tmp_path, caplog):
    (tmp_path / "v.csv").write_text("id,word,x,y,cluster\n1,tea,0.5,0.25,3\n2,milk,1,-2,4\n")
    assert read_vectors(tmp_path / "v.csv")["tea"] == [0.5, 0.25, 3]
    assert "read the columns 'x', 'y', 'cluster' as dimensions" in caplog.text


@pytest.mark.parametrize(("values", "is_sum"), [("1.5,-1.75", True), ("1.5,2", False)])
def test_total_row_is_skipped_only_if_it_is_the_sum(tmp_path, values, is_sum):
    (tmp_path / "v.csv").write_text(f"word,V1,V2\ntea,0.5,0.25\nmilk,1,-2\nTotal,{values}\n")
    assert ("Total" in read_vectors(tmp_path / "v.csv")) != is_sum
