"""A format that is added to a registry works end to end, with no other change."""

import gzip
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from lexstore import InputError
from lexstore.formats.corpus.document import Record
from lexstore.formats.corpus.registry import CORPUS_FORMATS
from lexstore.formats.corpus.spec import CorpusFormat
from lexstore.formats.counts.registry import COUNT_FORMATS
from lexstore.formats.counts.spec import CountFormat
from lexstore.formats.files import open_output_file
from lexstore.formats.vectors.registry import VECTOR_FORMATS
from lexstore.formats.vectors.source import VectorBlock, VectorSource
from lexstore.formats.vectors.spec import VectorFormat

MAGIC = b"TOY\0"


def read_toy_records(file):
    with file.open_bytes() as stream:
        texts = stream.read().removeprefix(MAGIC).decode().split("\0")
    for index, text in enumerate(texts):
        yield Record(file.source, f"{file.source}#{index}", str(index), text)


def read_toy_vectors(file):
    vectors = json.loads(b"".join(file.cursor.read_blocks()).removeprefix(MAGIC))
    matrix = np.array(list(vectors.values()), np.float32)
    return VectorSource("toy", matrix.shape[1], [VectorBlock(list(vectors), matrix)])


def write_toy_vectors(export, paths):
    vectors = {}
    for block in export.blocks:
        vectors.update(zip(block.words, block.matrix.tolist(), strict=True))
    with open_output_file(paths[0]) as file:
        file.write(MAGIC + json.dumps(vectors).encode())


def has_toy_signature(head):
    return head.startswith(MAGIC)


@pytest.mark.parametrize(
    ("name", "options"),
    [("c.toy", {}), ("c.toy.gz", {}), ("c.docx", {}), ("no_extension", {}), ("c.txt", {"format": "toy"})],
)
def test_registered_corpus_format_is_ingested(store, tmp_path, monkeypatch, name, options):
    toy_format = CorpusFormat("toy", read_toy_records, (".toy", ".docx"), has_toy_signature, is_binary=True)
    monkeypatch.setitem(CORPUS_FORMATS, "toy", toy_format)
    content = MAGIC + b"tea and milk\0tea alone"
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    store.ingest(tmp_path / "corpus", **options)
    assert store.sql("SELECT name FROM documents") == [(f"corpus/{name}#0",), (f"corpus/{name}#1",)]
    assert {row.word: row.frequency for row in store.words()} == {"tea": 2, "and": 1, "milk": 1, "alone": 1}
    with pytest.raises(InputError, match="wikipedia, toy"):
        store.ingest(tmp_path / "corpus", format="unknown")


@pytest.mark.parametrize(("name", "format"), [("v.toy", None), ("v.toy.gz", None), ("v.txt", "toy")])
def test_registered_vector_format_round_trips(store, tmp_path, monkeypatch, name, format):
    toy_format = VectorFormat(
        name="toy",
        has_signature=has_toy_signature,
        read_vectors=read_toy_vectors,
        write_vectors=write_toy_vectors,
        extensions=(".toy",),
        is_compressible=True,
        invalid_key_pattern=re.compile("!"),
    )
    monkeypatch.setitem(VECTOR_FORMATS, "toy", toy_format)
    store.import_vectors({"tea": [1, 0.5], "two\nlines": [0, 2]}, "original")
    model = store.import_vectors(store.export(tmp_path / name, format=format)[0], "copy")
    assert (list(model.words), model.vectors.tolist()) == (["tea", "two\nlines"], [[1, 0.5], [0, 2]])
    assert store.models()[-1].parameters["format"] == "toy"
    store.import_vectors({"tea!": [1, 0]}, "invalid")
    with pytest.raises(InputError, match="the format toy cannot hold the key 'tea!'"):
        store.export(tmp_path / "invalid.toy", "invalid")


def test_registered_count_format_is_exported(store, tmp_path, monkeypatch):
    def write_total(export, paths):
        paths[0].write_text(str(sum(counts.sum() for _, _, counts in export.blocks)))

    monkeypatch.setitem(
        COUNT_FORMATS, "toy", CountFormat(name="toy", write_counts=write_total, extensions=(".toy",))
    )
    store.ingest(["tea and milk"])
    assert store.export(tmp_path / "c.toy")[0].read_text() == "6"
    with pytest.raises(InputError, match="cannot be compressed"):
        store.export(tmp_path / "c.toy.gz")


def test_registries_import_no_slow_library():
    script = """
import sys
import lexstore.formats.corpus.registry, lexstore.formats.counts.registry, lexstore.formats.vectors.registry
print(*{"faiss", "numba", "pyarrow", "scipy", "sqlalchemy", "xml"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
