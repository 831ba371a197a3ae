"""Plain text: each file is one record."""

from collections.abc import Iterator
from itertools import islice

from lexstore.common.arguments import format_argument
from lexstore.common.warning_log import log_warning
from lexstore.formats.corpus.document import APPENDED_SOURCES, Record
from lexstore.formats.corpus.spec import CorpusFile, CorpusFormat
from lexstore.formats.tables import MAX_TITLE_ROWS, count_aligned_rows


def read_records(file: CorpusFile) -> Iterator[Record]:
    """Yield the one record of `file`, whose text is read on demand."""
    blocks = file.read_text_blocks()
    if not file.context.is_format_explicit:
        blocks = _warn_about_tabular_text(blocks, file)
    yield Record(file.source, file.source, key=None if file.source in APPENDED_SOURCES else "", text=blocks)


def _warn_about_tabular_text(blocks: Iterator[str], file: CorpusFile) -> Iterator[str]:
    """Yield `blocks` unchanged, and log a warning if `file` is the first that resembles a TSV table."""
    logged_warnings = file.context.logged_warnings
    for block in islice(blocks, 1):
        first_lines = block[: 1 << 16].split("\n", MAX_TITLE_ROWS)[:MAX_TITLE_ROWS]
        rows = [line.strip().split("\t") for line in first_lines if line.strip()]  # without indentation
        if "tabular" not in logged_warnings and count_aligned_rows(rows) > max(2, len(rows) // 2):
            logged_warnings.add("tabular")
            log_warning(
                f"{file.label} looks like a table, but is read as plain text: for its rows, give "
                f"{format_argument('format', 'tsv')}"
            )
        yield block
    yield from blocks


TEXT = CorpusFormat("text", read_records, extensions=(".txt", ".text", ".tok", ".md"))
