"""Counts as Parquet, one pair to a row."""

from pathlib import Path

from lexstore.common.errors import import_extra
from lexstore.formats.counts.spec import COLUMNS, CountExport, CountFormat


def write_counts(export: CountExport, paths: list[Path]) -> None:
    """Write `export` to the only one of `paths`."""
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    words = arrow.array(export.words, arrow.string())
    schema = arrow.schema(zip(COLUMNS, (arrow.string(), arrow.string(), arrow.int64()), strict=True))
    with paths[0].open("wb") as file, parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for word_indices, context_indices, counts in export.blocks:
            columns = [words.take(word_indices), words.take(context_indices), counts]
            writer.write_table(arrow.table(columns, schema=schema))


PARQUET = CountFormat(name="parquet", write_counts=write_counts, extensions=(".parquet",))
