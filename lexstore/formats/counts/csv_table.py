"""Counts as CSV, one pair to a row."""

import csv
import io
from pathlib import Path

import numpy as np

from lexstore.common.arguments import format_argument
from lexstore.common.formatting import format_count
from lexstore.common.results import escape_formula
from lexstore.common.warning_log import log_warning
from lexstore.formats.counts.spec import COLUMNS, CountExport, CountFormat
from lexstore.formats.files import open_output_file


def write_counts(export: CountExport, paths: list[Path]) -> None:
    """Write `export` to the only one of `paths`, escaping words that a spreadsheet would evaluate."""
    cells = np.array([escape_formula(word) for word in export.words], object)
    with io.TextIOWrapper(open_output_file(paths[0]), "utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for word_indices, context_indices, counts in export.blocks:
            writer.writerows(zip(cells[word_indices], cells[context_indices], counts.tolist(), strict=True))
    if escaped_count := sum(cell != word for cell, word in zip(cells, export.words, strict=True)):
        log_warning(
            f"put an apostrophe before {format_count(escaped_count, 'word')} that a spreadsheet would run as "
            f"a formula; {format_argument('format', 'parquet')} leaves every word as it is"
        )


CSV = CountFormat(name="csv", write_counts=write_counts, extensions=(".csv",), is_compressible=True)
