"""Splitting of a record into lines or paragraphs, or into tokens by the caller's `tokenizer`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from sys import intern
from typing import Any

from lexstore.common.errors import InputError
from lexstore.common.limits import MAX_RECORD_BYTES
from lexstore.formats import files
from lexstore.formats.corpus.document import Record

NumberedTexts = Iterable[tuple[int, str]]


def split_record(record: Record, unit: str) -> Iterator[Record]:
    """Yield a record for each `unit`, "line" or "paragraph", of `record`.

    Each is identified by its content, and named by the number of its first line.
    """
    if record.text is None:
        yield record
        return
    source, name, metadata = record.source, record.name, record.metadata
    lines = _iterate_lines(record)
    for line_number, text in lines if unit == "line" else _iterate_paragraphs(lines, name):
        if text and not text.isspace():
            yield Record(source, f"{name}:{line_number}", None, text, None, metadata)


def apply_tokenizer(record: Record, tokenizer: Callable[[str], Iterable[Any]]) -> Record:
    """Return `record` with the tokens that `tokenizer` finds in each line, and "\\n" between lines."""
    if record.text is None:
        return record
    tokens: list[str] = []
    for _, line in _iterate_lines(record):
        line_tokens = tokenizer(line) if line.strip() else ()
        if isinstance(line_tokens, str | bytes) or not isinstance(line_tokens, Iterable):
            raise InputError(f"the tokenizer must return a list of tokens, not {type(line_tokens).__name__}")
        tokens += [intern(token) for token in map(str, line_tokens) if token.strip()]
        tokens.append("\n")
    return replace(record, text=None, tokens=tokens[:-1], is_markup=False)


def _iterate_lines(record: Record) -> NumberedTexts:
    """Return the number and text of each line of `record`, without wiki markup."""
    text = record.text or ""
    if not isinstance(text, str):
        return files.split_lines(text, record.name)
    if record.is_markup:
        from lexstore.formats.corpus.wikitext import strip_markup

        text = strip_markup(text)
    return enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)


def _iterate_paragraphs(lines: NumberedTexts, name: str) -> NumberedTexts:
    """Yield the first line number and text of each paragraph in `lines`, of the document `name`."""
    paragraph_lines: list[str] = []
    character_count = line_number = 0
    for line_number, line in lines:
        if line and not line.isspace():
            paragraph_lines.append(line)
            character_count += len(line) + 1
            if character_count > MAX_RECORD_BYTES:
                raise files.create_record_size_error(name, line_number + 1 - len(paragraph_lines))
        elif paragraph_lines:
            yield line_number - len(paragraph_lines), "\n".join(paragraph_lines)
            paragraph_lines, character_count = [], 0
    if paragraph_lines:
        yield line_number + 1 - len(paragraph_lines), "\n".join(paragraph_lines)
