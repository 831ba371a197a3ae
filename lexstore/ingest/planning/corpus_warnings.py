"""Warnings, raised while reading, that a corpus is not what its settings assume."""

import re
from collections.abc import Iterable, Iterator

import regex

from lexstore.common.arguments import format_argument
from lexstore.common.settings import Settings
from lexstore.common.warning_log import log_warning
from lexstore.ingest.planning.candidates import Candidate

_MIN_UNBROKEN_LINES = 100
_BLANK_LINE = re.compile(rb"\n[ \t]*\n")
_UNSEGMENTED_PATTERN = r"[\p{Han}\p{Hiragana}\p{Katakana}]{5,}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{12,}"


class CorpusWarnings:
    """A logger of each warning once, for the first document that contradicts `settings`."""

    def __init__(self, settings: Settings) -> None:
        self._has_paragraph_boundaries = settings.boundary == "paragraph"
        self._logged_messages: set[str] = set()
        self._input_name = ""

    def needs_inspection(self, candidate: Candidate, text: bytes) -> bool:
        """Return whether `candidate`, whose only chunk is `text`, can cause a warning. Few short rows can."""
        if candidate.input.name != self._input_name:
            return True
        return b" " in text if candidate.form == "tokens" else text.count(b"\n") >= _MIN_UNBROKEN_LINES

    def inspect_chunks(
        self, candidate: Candidate, chunks: Iterable[tuple[bytes, bool]]
    ) -> Iterator[tuple[bytes, bool]]:
        """Yield the `chunks` of `candidate` unchanged, and log the warnings that they cause."""
        is_first_chunk, self._input_name = candidate.input.name != self._input_name, candidate.input.name
        is_unbroken = self._has_paragraph_boundaries and candidate.form == "text"
        line_count = 0
        for text, is_last in chunks:
            if candidate.form == "tokens":
                if b" " in text:
                    self._log_once(
                        candidate, "has tokens that hold spaces, each kept as one word: split them if need be"
                    )
            elif is_first_chunk and not text.isascii():
                sample = text[:4096].decode(errors="ignore")
                if sum(map(len, regex.findall(_UNSEGMENTED_PATTERN, sample))) > 0.3 * len(sample):
                    self._log_once(
                        candidate,
                        "is written without spaces, so whole clauses count as words: segment it first, "
                        "or pass tokenizer= from Python",
                    )
            is_first_chunk = False
            if is_unbroken:
                line_count += text.count(b"\n")
                is_unbroken = not _BLANK_LINE.search(text)
            yield text, is_last
        if is_unbroken and line_count >= _MIN_UNBROKEN_LINES:
            self._log_once(
                candidate,
                "has many lines and no blank one, so windows run across its lines: "
                f"if it has one sentence a line, use {format_argument('boundary', 'line')}",
            )

    def _log_once(self, candidate: Candidate, message: str) -> None:
        if message not in self._logged_messages:
            self._logged_messages.add(message)
            log_warning(f"{candidate.name} {message}")
