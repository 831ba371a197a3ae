"""The rows of any table as records: one column is the text, one may be the id, the rest are metadata."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count, format_list
from lexstore.common.values.cell_text import MISSING_MARKERS
from lexstore.common.values.label_headings import is_label_heading
from lexstore.common.warning_log import log_warning
from lexstore.formats.corpus.document import Document, Record
from lexstore.formats.corpus.values import (
    TextCell,
    compose_accents,
    convert_to_json,
    is_missing,
    parse_cell,
    validate_tokens,
)

_TEXT_NAMES = frozenset(
    ("body", "content", "contents", "full_text", "fulltext", "sentence", "paragraph", "passage", "tokens")
    + ("transcript", "transcription", "utterance", "review", "tweet", "message", "speech")
    + ("lyrics", "abstract")
)
_MAX_ROWS_WITHOUT_TEXT = 100_000  # at the start of JSON Lines or a list, whose rows may differ in columns
_MAX_LOOKAHEAD_SIZE = 1 << 19  # characters or tokens


def _normalise_name(name: Any) -> str:
    return "_".join(compose_accents(str(name)).replace("\ufeff", "").casefold().split())


def _match_columns(name: str, columns: list[Any]) -> list[Any]:
    """Return the `columns` that equal `name` or, if none does, that equal it after normalisation."""
    exact_matches = [column for column in columns if column == name]
    return exact_matches or [column for column in columns if _normalise_name(column) == _normalise_name(name)]


@dataclass(frozen=True)
class ColumnSelection:
    """The names that the user gave for the `text` and `id` columns, which match in any letter case."""

    text: str | None = None
    id: str | None = None

    def find_text_columns(self, columns: Iterable[Any]) -> list[Any]:
        """Return those of `columns` that may hold the text."""
        names = list(columns)
        matches = _match_columns(self.text or "text", names)
        return (
            matches
            if matches or self.text
            else [name for name in names if _normalise_name(name) in _TEXT_NAMES]
        )

    def create_column_error(self, location: str, columns: Iterable[Any], option: str = "text") -> InputError:
        """Return the error for `columns`, at `location`, that lack the `option` column: "text" or "id"."""
        column_name = getattr(self, option)
        cause = f"has no single column {column_name!r}" if column_name else "has no obvious text column"
        column_list = format_list([repr(str(name)[:40]) for name in columns], max_items=12)
        return InputError(
            f"{location} {cause}: give {format_argument(f'{option}_column')}, one of {column_list}"
        )


class RecordBuilder:
    """A converter of the rows of `source` to records. Messages call it `label`, and a row a `unit`."""

    def __init__(self, source: str, label: str, columns: ColumnSelection, unit: str = "line") -> None:
        self._source, self._label, self._columns, self._unit = source, label, columns, unit
        self._text_column: Any = None
        self._id_column: Any = None
        self._empty_count = 0
        self._first_empty_rows: list[str] = []
        self._no_text_error: InputError | None = None  # raised unless a later row has a text column
        self._number_excess: defaultdict[str, int] = defaultdict(int)  # numbers minus texts, by column
        self._marker_columns: list[str] = []  # where the latest record has a marker such as NA

    def build_records(self, numbered_rows: Iterable[tuple[int, Any]]) -> Iterator[Record]:
        """Yield a record for each of `numbered_rows` that has content, then log the others.

        A row is a mapping of cells by column, a `Document`, a string or a list of tokens.
        """
        return self._drop_missing_cells(self._iterate_records(numbered_rows))

    def _iterate_records(self, numbered_rows: Iterable[tuple[int, Any]]) -> Iterator[Record]:
        for row_number, row in numbered_rows:
            if isinstance(row, Document):
                record = self._build_document_record(row_number, row)
            else:
                record = self._build_row_record(row_number, row)
            if record:
                yield record
        self._log_summary()

    def _build_document_record(self, row_number: int, document: Document) -> Record | None:
        location, metadata = self._format_location(row_number), document.metadata or {}
        if not isinstance(metadata, Mapping):
            raise InputError(f"{location}: metadata must be a dict, not {type(metadata).__name__}")
        name = (
            f"{self._source}:{row_number}" if document.name is None else compose_accents(str(document.name))
        )
        record = Record(self._source, name, metadata=convert_to_json(metadata, location))
        return self._set_content(record, row_number, document.content)

    def _format_location(self, row_number: int) -> str:
        """Return the file name and `row_number` for a message."""
        return f"{self._label}, {self._unit} {row_number:,}"

    def _build_row_record(self, row_number: int, row: Any) -> Record | None:
        """Return the record of `row`, a mapping, a string or a token list, or None if it has no text."""
        name = f"{self._source}:{row_number}"
        if isinstance(row, str) or not isinstance(row, Mapping):
            return self._set_content(Record(self._source, name), row_number, row)
        if self._text_column not in row and not self._find_text_column(row_number, row):
            return self._set_content(Record(self._source, name), row_number, None)
        record = Record(self._source, name, metadata=self._read_metadata(row_number, row))
        content = row[self._text_column]
        if isinstance(content, int | float) and not is_missing(content):
            content = str(content)
        elif isinstance(content, str) and not content:
            content = None
        if not self._set_content(record, row_number, content):
            return None
        if self._columns.id:
            if self._id_column not in row:
                self._find_id_column(row_number, row)
            key = convert_to_json(row.get(self._id_column), name)
            if key is None or not str(key).strip():
                location = self._format_location(row_number)
                raise InputError(f"{location}: the row has no {self._id_column!r}: give every row an id")
            record.key = str(int(key) if isinstance(key, float) and key.is_integer() else key).strip()
            record.name = f"{self._source}#{record.key}"
        return record

    def _set_content(self, record: Record, row_number: int, content: Any) -> Record | None:
        """Return `record` with `content` as its text or tokens, or None if `content` is missing."""
        if isinstance(content, str):
            record.text = content
        elif not is_missing(content):
            record.tokens = validate_tokens(content, self._format_location(row_number))
        else:
            self._empty_count, self._marker_columns = self._empty_count + 1, []
            if self._empty_count <= 5:
                self._first_empty_rows.append(str(row_number))
            return None
        return record

    def _drop_missing_cells(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yield `records` without markers such as NA in the columns that are mostly numbers.

        A marker above a column's first value delays the records until then, up to `_MAX_LOOKAHEAD_SIZE`.
        """
        delayed: list[tuple[Record, list[str]]] = []
        undecided_columns: set[str] = set()
        size = 0
        for record in records:
            delayed.append((record, self._marker_columns))
            undecided_columns.update(self._marker_columns)
            undecided_columns = {column for column in undecided_columns if column not in self._number_excess}
            self._marker_columns = []
            if undecided_columns and size < _MAX_LOOKAHEAD_SIZE:
                size += len(record.tokens or str(record.text)) + len(str(record.metadata))
            else:
                yield from starmap(self._drop_markers, delayed)
                delayed, undecided_columns, size = [], set(), 0
        yield from starmap(self._drop_markers, delayed)

    def _log_summary(self) -> None:
        """Log the skipped rows, or raise `InputError` if no row had a text column."""
        if self._no_text_error and self._text_column is None:
            raise self._no_text_error
        if self._empty_count:
            skipped_rows = format_count(self._empty_count, "item" if self._unit == "item" else "row")
            row_numbers = format_list(self._first_empty_rows, self._empty_count)
            log_warning(f"{self._label}: skipped {skipped_rows} with no text ({self._unit} {row_numbers})")

    def _find_text_column(self, row_number: int, row: Mapping[Any, Any]) -> bool:
        """Find the text column in the first `row` that has one, or again if `row` spells it differently."""
        is_first = self._text_column is None
        matches = (
            self._columns.find_text_columns(row)
            if is_first
            else _match_columns(str(self._text_column), list(row))
        )
        if len(matches) > 1:
            raise self._columns.create_column_error(self._format_location(row_number), row)
        if matches:
            [self._text_column] = matches
        elif is_first:
            self._no_text_error = self._no_text_error or self._columns.create_column_error(
                self._format_location(row_number), row
            )
            if self._unit == "row" or self._empty_count >= _MAX_ROWS_WITHOUT_TEXT:
                raise self._no_text_error
        return bool(matches)

    def _find_id_column(self, row_number: int, row: Mapping[Any, Any]) -> None:
        matches = _match_columns(str(self._columns.id), list(row))
        if len(matches) == 1:
            [self._id_column] = matches
        elif matches or self._id_column is None:
            raise self._columns.create_column_error(self._format_location(row_number), row, "id")

    def _read_metadata(self, row_number: int, row: Mapping[Any, Any]) -> dict[str, Any]:
        metadata, self._marker_columns = {}, []
        number_excess = self._number_excess
        for column, cell in row.items():
            if column == self._text_column:
                continue
            if type(column) is not str or not column.isascii():
                column = compose_accents(str(column))
            if isinstance(cell, str) and not isinstance(cell, TextCell):
                text = cell.strip()
                cell = parse_cell(text) if text else None
                if type(cell) is float and text.endswith("0") and is_label_heading(column):
                    cell = text  # version 1.10 is not 1.1
            elif not isinstance(cell, int) or cell.bit_length() >= 64:
                cell = convert_to_json(cell, self._format_location(row_number), 1)
            if cell is None:
                continue
            if not isinstance(cell, str):
                number_excess[column] += isinstance(cell, (int, float))
            elif cell in MISSING_MARKERS:
                self._marker_columns.append(column)
            else:
                number_excess[column] -= 1
            metadata[column] = cell
        return metadata

    def _drop_markers(self, record: Record, marker_columns: list[str]) -> Record:
        for column in marker_columns:
            if self._number_excess.get(column, 0) > 0:
                record.metadata.pop(column, None)
        return record
