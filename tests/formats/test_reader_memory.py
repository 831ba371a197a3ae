import json
import struct
import tracemalloc

import pyarrow as pa
import pytest
from backports import zstd
from pyarrow import parquet

from lexstore import BudgetError, InputError
from lexstore.common.system.memory import MB, MemoryBudget
from lexstore.formats import files, json_rows, parquet_pages, parquet_rows
from lexstore.formats.json_rows import read_json_rows
from lexstore.formats.parquet_rows import read_parquet_rows


def compress_with_long_window(*blocks):
    """Return `blocks` as one frame with a 2 GB window and no content size, like piped `zstd --long=31`."""
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return b"".join(map(compressor.compress, blocks)) + compressor.flush()


def create_budget(available_bytes):
    budget = MemoryBudget()
    budget.limit_bytes = budget.get_used_bytes() + available_bytes
    return budget


def parse_json(text, label="t.jsonl"):
    return [row for _, row in read_json_rows(enumerate(text.split("\n"), 1), label)]


def test_small_file_with_a_long_window_is_read(store, tmp_path):
    (tmp_path / "c.jsonl.zst").write_bytes(compress_with_long_window(b'{"text": "tea and milk"}\n'))
    (tmp_path / "v.txt.zst").write_bytes(compress_with_long_window(b"tea 1 0\nmilk 0 1\n"))
    store.ingest(tmp_path / "c.jsonl.zst", memory="1GB")
    assert sorted(row.word for row in store.words()) == ["and", "milk", "tea"]
    assert list(store.import_vectors(tmp_path / "v.txt.zst", memory="1GB").words) == ["tea", "milk"]


def test_largest_window_of_any_frame_is_counted_in_the_budget(store, tmp_path):
    path = tmp_path / "c.txt.zst"
    skippable_frame = struct.pack("<II", 0x184D2A50, 3) + b"abc"
    large_frame = compress_with_long_window(*[b"a 1 0\n" + b" " * (MB - 6)] * 24)
    path.write_bytes(skippable_frame + zstd.compress(b"b 0 1\n") + large_frame)
    assert 24 * MB <= files.measure_decompression_bytes(path) < 25 * MB
    header = large_frame[:6]
    run_length_block = ((128 << 10) << 3 | 2).to_bytes(3, "little") + b" "
    path.write_bytes(header + run_length_block * 20_000 + b"\1\0\0")  # 2.4 GB of spaces
    assert files.measure_decompression_bytes(path) == 2048 * MB
    for read_method in (store.ingest, store.import_vectors):
        with pytest.raises(BudgetError, match="Zstandard window"):
            read_method(path, memory="1GB")


@pytest.mark.parametrize("item", ["{}", '{"a":1}', "[]", "1", '["a"]'])
def test_row_with_too_many_values_is_rejected_before_decoding(item):
    text = '{"text": "a"}\n{"text": "a", "m": [' + ",".join([item] * 200_001) + "]}"
    with pytest.raises(InputError, match="line 2: .*limit of 200,000 nested values"):
        parse_json(text)


def test_large_rows_equal_the_standard_decoder(monkeypatch):
    monkeypatch.setattr(json_rows, "MAX_ROW_VALUES", 50)
    tokens = ["a", 'b"],', "\\", "é😀", "NaN", ""] * 10_000
    row = {
        "low": float("-inf"),
        "tokens": tokens,
        "text": "a, [b] {c} " * 99,
        "m": [{"n": tokens[:100]}, 1e3],
    }
    assert parse_json(json.dumps(row)) == [row]
    rows = [row, *({"text": "a, ]", "n": [index]} for index in range(100))]
    assert parse_json(json.dumps(rows, indent=1), "t.json") == rows
    text = json.dumps(row).replace('"m"', "m")
    with pytest.raises(json.JSONDecodeError) as expected:
        json.loads(text)
    with pytest.raises(InputError, match=f"column {expected.value.colno} "):
        parse_json(text)
    with pytest.raises(InputError, match="not JSON"):
        parse_json(json.dumps(rows)[:-1], "t.json")


def test_repeated_tokens_share_memory():
    text = json.dumps({"tokens": ["tea", "milk"] * 150_000})
    tracemalloc.start()
    [row] = parse_json(text)
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(row["tokens"]) == 300_000 and retained_bytes < 12 * 300_000


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("use_dictionary", [True, False])
def test_parquet_size_estimate_covers_the_largest_row(tmp_path, version, use_dictionary):
    texts = ["a"] * 2000 + ["b" * 3 * MB] * 12 + ["c"] * 2000
    path = tmp_path / "t.parquet"
    options = {"use_dictionary": use_dictionary, "data_page_version": version, "compression": "zstd"}
    parquet.write_table(pa.table({"text": texts}), path, **options)
    with path.open("rb") as file:
        size = parquet_pages.measure_row_group(file, parquet.read_metadata(path).row_group(0))
    assert min(size) >= 3 * MB
    assert [row["text"] for _, row in read_parquet_rows(str(path))] == texts


def test_large_parquet_pages_are_spooled_or_rejected(tmp_path):
    texts = [f"{index} " + "a" * 30_000 for index in range(1075)]
    path = tmp_path / "t.parquet"
    labels = pa.array(["x", "y"] * 537 + [None]).dictionary_encode()
    table = pa.table({"text": texts, "label": labels})
    parquet.write_table(table, path, row_group_size=1000)
    with pytest.raises(BudgetError, match="Parquet pages"):
        next(read_parquet_rows(str(path), create_budget(30 * MB)))
    allocated_bytes = pa.total_allocated_bytes()
    rows = read_parquet_rows(str(path), create_budget(200 * MB), tmp_path)
    first_row = next(rows)
    assert pa.total_allocated_bytes() - allocated_bytes < 2 * MB
    assert [first_row, *rows] == list(enumerate(table.to_pylist(), 1))


def test_parquet_row_limit_exempts_a_token_list(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_rows, "MAX_ROW_VALUES", 1000)
    tokens = ["tea", "milk"] * 40_000
    table = pa.table({"tokens": [["a"], tokens, ["b"]], "m": [[], [{"a": 1}], [{"a": 1}] * 50_000]})
    parquet.write_table(table, tmp_path / "t.parquet")
    rows = read_parquet_rows(str(tmp_path / "t.parquet"))
    assert [next(rows)[1], next(rows)[1]] == table.to_pylist()[:2]
    with pytest.raises(InputError, match="row 3: .*nested values"):
        next(rows)
