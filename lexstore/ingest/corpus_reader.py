"""Files, directories, stdin and Python objects as one stream of records."""

import io
import os
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, TextIO, cast

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count, format_list
from lexstore.common.limits import validate_choice
from lexstore.common.system.memory import MemoryBudget
from lexstore.common.warning_log import log_warning
from lexstore.formats import files
from lexstore.formats.corpus import objects, paths, registry
from lexstore.formats.corpus.document import PYTHON_SOURCE, STDIN_SOURCE, Document, Record
from lexstore.formats.corpus.registry import CORPUS_FORMATS, DEFAULT_FORMAT
from lexstore.formats.corpus.rows import ColumnSelection, RecordBuilder
from lexstore.formats.corpus.spec import CorpusFile, CorpusFormat, ReadContext
from lexstore.formats.file_kinds import MARKUP_EXTENSIONS
from lexstore.ingest.options import DOCUMENT_UNITS, IngestOptions
from lexstore.ingest.source_names import get_source_name
from lexstore.ingest.tokens import record_parts
from lexstore.store.database.side_files import belongs_to_store


class CorpusReader:
    """An iterable of the records in `sources`, which are validated at once and read during iteration.

    `scopes` has the source name of each file or directory in `sources`, and `skipped_sources` that of each
    one that was found in them and excluded. `total_bytes` is the size on disk, or None if it is unknown.
    `input_index` identifies the file or iterable, of `input_count`, that produced the latest record.
    """

    def __init__(
        self,
        sources: Sequence[Any],
        store_path: Path,
        options: IngestOptions,
        budget: MemoryBudget | None = None,
    ) -> None:
        files.resolve_codec(options.encoding)
        if options.tokenizer is not None and not callable(options.tokenizer):
            raise InputError(
                f"tokenizer must be a function from a string to its tokens, not {options.tokenizer!r}"
            )
        if not sources:
            raise InputError("there is nothing to read: give a file, a directory, or - for standard input")
        self._store_path, self._tokenizer = Path(store_path).resolve(), options.tokenizer
        self._document_unit = validate_choice("document", options.document, DOCUMENT_UNITS)
        self._explicit_format: CorpusFormat | None = None
        if options.format is not None:
            format_name = validate_choice("format", options.format, tuple(CORPUS_FORMATS))
            self._explicit_format = CORPUS_FORMATS[format_name]
        self._context = ReadContext(
            encoding=options.encoding,
            columns=ColumnSelection(options.text_column, options.id_column),
            is_format_explicit=options.format is not None,
            budget=budget,
            temp_directory=self._store_path.parent,
        )
        self._inputs: list[CorpusFile | Iterator[Any]] = []
        self._added_paths: set[str] = set()
        self.scopes: list[str] = []
        self.skipped_sources: set[str] = set()
        self.split_page_hashes = array("q")  # hash((source, id)) of each wiki page that is split into parts
        self.input_index = 0
        self.word_list_detector = objects.WordListDetector()
        for source in sources:
            self._add_source(source)

        self.input_count = len(self._inputs)
        files_by_path = {
            file.path: file for file in self._inputs if isinstance(file, CorpusFile) and file.path
        }
        self.decompression_bytes = max(map(files.measure_decompression_bytes, files_by_path), default=0)
        sizes = [file.size for file in files_by_path.values() if file.size is not None]
        self.total_bytes = sum(sizes) if len(sizes) == self.input_count else None
        plain_text_paths = [path for path, file in files_by_path.items() if file.format is DEFAULT_FORMAT]
        if (options.text_column or options.id_column) and len(plain_text_paths) == self.input_count:
            raise _create_not_a_table_error()
        self._log_input_warnings(plain_text_paths)

    @property
    def bytes_read(self) -> int:
        """The number of bytes that have been read from disk."""
        return self._context.bytes_read

    def __iter__(self) -> Iterator[Record]:
        records: Iterator[Record] = chain.from_iterable(map(self._read_input, count(), self._inputs))
        if self._document_unit != "file":
            records = chain.from_iterable(map(self._split_record, records))
        if tokenizer := self._tokenizer:
            records = (record_parts.apply_tokenizer(record, tokenizer) for record in records)
        return records

    def _read_input(self, input_index: int, corpus_input: CorpusFile | Iterator[Any]) -> Iterator[Record]:
        self.input_index = input_index
        if isinstance(corpus_input, CorpusFile):
            return corpus_input.format.read_records(corpus_input)
        builder = RecordBuilder(PYTHON_SOURCE, PYTHON_SOURCE, self._context.columns, "item")
        return builder.build_records(enumerate(self.word_list_detector.inspect_items(corpus_input), 1))

    def _split_record(self, record: Record) -> Iterator[Record]:
        if record.is_markup:
            self.split_page_hashes.append(hash((record.source, record.metadata["id"])))
        return record_parts.split_record(record, self._document_unit)

    def _add_source(self, source: Any) -> None:
        if isinstance(source, str | os.PathLike):
            self._add_path(os.path.expanduser(source))
        elif isinstance(source, io.RawIOBase | io.BufferedIOBase | bytes):
            raise InputError("a source cannot be bytes: give the file's path, or open it in text mode")
        elif isinstance(source, io.TextIOBase):
            self._add_stream(str(getattr(source, "name", PYTHON_SOURCE)), cast(TextIO, source))
        elif isinstance(source, Document):
            self._add_iterable([source])
        elif isinstance(source, Mapping):
            named_documents = (Document(content, str(name)) for name, content in source.items())
            self._add_iterable(objects.read_column_mapping(source, self._context.columns) or named_documents)
        elif (frame_rows := objects.read_data_frame(source)) is not None:
            self._add_iterable(frame_rows)
        elif hasattr(source, "__iter__") or hasattr(source, "__getitem__"):
            self._add_iterable(source)
        else:
            raise InputError(f"a source is a path or an iterable of documents, not {repr(source)[:60]}")

    def _add_iterable(self, source: Any) -> None:
        """Add `source` as one input of documents or, if its items are paths, add each of those."""
        iterator = iter(source)
        first_items = list(islice(iterator, 1))
        items = chain(first_items, iterator)
        has_path_objects = any(isinstance(item, os.PathLike) for item in first_items)
        has_strings = isinstance(source, list | tuple | set) and all(isinstance(item, str) for item in source)
        if has_path_objects or (has_strings and paths.are_paths([*source])):
            for path in sorted(items, key=str):
                self._add_source(path)
        else:
            self._inputs.append(items)

    def _add_stream(self, name: str, stream: TextIO) -> None:
        corpus_format = self._get_stream_format(name)
        self._inputs.append(CorpusFile(corpus_format, PYTHON_SOURCE, name, self._context, stream=stream))

    def _add_pipe(self, path: str) -> None:
        if path not in self._added_paths:
            self._added_paths.add(path)
            corpus_format, label = self._get_stream_format(path), files.get_display_name(path)
            self._inputs.append(CorpusFile(corpus_format, STDIN_SOURCE, label, self._context, path))

    def _get_stream_format(self, name: str) -> CorpusFormat:
        """Return the format of the pipe or open file `name`, whose signature cannot be read in advance."""
        return self._explicit_format or registry.find_format_by_extension(name) or DEFAULT_FORMAT

    def _add_path(self, path: str) -> None:
        if paths.is_pipe(path):
            self._add_pipe(path)
            return
        paths.require_existing_path(path)
        if os.path.isdir(path):
            self._add_directory(path)
            return
        absolute_path = Path(path).parent.resolve() / Path(path).name
        source_name = get_source_name(absolute_path, self._store_path)
        self.scopes.append(source_name)
        if belongs_to_store(absolute_path, self._store_path):
            self.skipped_sources.add(source_name)
        else:
            self._add_file(path, absolute_path)

    def _add_directory(self, path: str) -> None:
        directory = Path(path).resolve()
        self.scopes.append(get_source_name(directory, self._store_path))
        previous_input_count = len(self._inputs)
        for absolute_path, is_candidate in paths.walk_directory(directory, self._is_store_file):
            try:
                if is_candidate:
                    self._add_file(os.path.join(path, absolute_path.relative_to(directory)), absolute_path)
                    continue
            except registry.UnsupportedFileError:
                pass
            self.skipped_sources.add(get_source_name(absolute_path, self._store_path))
        if len(self._inputs) == previous_input_count:
            log_warning(f"the directory {path} adds no file to read")

    def _is_store_file(self, absolute_path: Path) -> bool:
        return belongs_to_store(absolute_path, self._store_path)

    def _add_file(self, path: str, absolute_path: Path) -> None:
        """Add the file that the user calls `path`, unless it is added already, perhaps through a link."""
        real_path = os.path.realpath(absolute_path)
        if real_path in self._added_paths:
            return
        corpus_format = registry.detect_format(path, self._explicit_format, self._context.encoding)
        self._added_paths.add(real_path)
        source_name, size = get_source_name(absolute_path, self._store_path), os.stat(real_path).st_size
        self._inputs.append(CorpusFile(corpus_format, source_name, path, self._context, path, size=size))

    def _log_input_warnings(self, plain_text_paths: list[str]) -> None:
        """Log the skipped files, and those of `plain_text_paths` whose extension indicates markup."""
        if self.skipped_sources:
            log_warning(
                f"skipped {format_count(len(self.skipped_sources), 'file')} "
                f"(hidden, a backup, not text, or the "
                f"store): {format_list(sorted(self.skipped_sources), max_items=10)}"
            )
        markup_paths = [path for path in plain_text_paths if files.get_extension(path) in MARKUP_EXTENSIONS]
        if markup_paths and not self._explicit_format:
            log_warning(
                f"read as plain text, so that tags and time codes count as words: {format_list(markup_paths)}"
            )


def _create_not_a_table_error() -> InputError:
    names = [name for name, entry in CORPUS_FORMATS.items() if entry.has_columns and not entry.is_binary]
    return InputError(
        f"{format_argument('text_column')} and {format_argument('id_column')} are for tables: give "
        f"{format_argument('format')} {', '.join(names[:-1])} or {names[-1]}"
    )
