"""Generated corpora and assertions for the tests of repeated ingests."""

import csv
import gzip
import io
import random
from pathlib import Path

from naive import count_lines, read_stored_counts

COPY_MESSAGE = r"(?s)renamed=True.*keep_duplicates=True"


def make_texts(text_count, seed=0, word_count=14):
    """Return `text_count` texts of `word_count` random words, generated from `seed`."""
    generator = random.Random(seed)
    return [" ".join(f"w{generator.randrange(400)}" for _ in range(word_count)) for _ in range(text_count)]


def make_rows(texts, first_ref=0, year=1850):
    """Return a row for each of `texts`, with `year` and a `ref` that counts from `first_ref`."""
    return [{"ref": first_ref + index, "year": year, "text": text} for index, text in enumerate(texts)]


def write_file(name, text):
    """Write `text` to the path `name`, compressed if that ends with .gz."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


def format_table(rows, delimiter=","):
    """Return `rows` as CSV text with a header, separated by `delimiter`."""
    output = io.StringIO()
    writer = csv.DictWriter(output, list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return output.getvalue()


def write_table(name, rows):
    """Write `rows` to the path `name`, as TSV or CSV by its extension."""
    write_file(name, format_table(rows, "\t" if name.endswith(".tsv") else ","))


def write_directory(name, texts):
    """Write a file for each of `texts` in three subdirectories of `name`."""
    for index, text in enumerate(texts):
        write_file(f"{name}/{index % 3}/{index}.txt", text)


def assert_counts(store, texts):
    """Assert that `store` has exactly the counts and the number of documents of `texts`."""
    assert read_stored_counts(store.path) == count_lines(texts, 5)
    assert store.totals.documents == len(texts)


def get_document_ids(store):
    """Return the set of document ids in `store`."""
    return {document_id for (document_id,) in store.sql("select id from documents")}


def get_change_counts(summary):
    """Return the numbers of added, replaced, unchanged and removed documents in `summary`."""
    return summary.added, summary.replaced, summary.unchanged, summary.removed
