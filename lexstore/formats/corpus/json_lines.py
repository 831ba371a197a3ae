"""JSON Lines, or a JSON list: each value is one record."""

from collections.abc import Iterator

from lexstore.formats.corpus.document import Record
from lexstore.formats.corpus.spec import CorpusFile, CorpusFormat


def read_records(file: CorpusFile) -> Iterator[Record]:
    """Yield a record for each JSON object, string or token list in `file`."""
    from lexstore.formats.json_rows import read_json_rows

    return file.build_records(read_json_rows(file.read_lines(), file.label, file.context.budget), unit="line")


JSON_LINES = CorpusFormat("jsonl", read_records, extensions=(".jsonl", ".ndjson", ".json"), has_columns=True)
