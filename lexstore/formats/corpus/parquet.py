"""Parquet: each row is one record."""

from collections.abc import Iterator

from lexstore.formats.corpus.document import Record
from lexstore.formats.corpus.spec import CorpusFile, CorpusFormat


def read_records(file: CorpusFile) -> Iterator[Record]:
    """Yield a record for each row of `file`."""
    from lexstore.formats.parquet_rows import read_parquet_rows

    context = file.context
    yield from file.build_records(
        read_parquet_rows(file.require_path(), context.budget, context.temp_directory)
    )
    context.bytes_read += file.size or 0


def has_signature(head: bytes) -> bool:
    """Return whether `head` starts a Parquet file. Files written by Hive (000000_0) have no extension."""
    return head.startswith(b"PAR1\x15")


PARQUET = CorpusFormat(
    "parquet", read_records, (".parquet", ".pq"), has_signature, is_binary=True, has_columns=True
)
