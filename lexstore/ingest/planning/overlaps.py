"""Detection of inputs whose documents are identical to those of stored sources or earlier inputs."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, groupby
from operator import itemgetter
from pathlib import PurePosixPath
from typing import NamedTuple

from sqlalchemy import Connection

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count, format_list
from lexstore.common.warning_log import log_warning
from lexstore.formats.file_kinds import COMPRESSION_MODULES
from lexstore.ingest.planning.candidates import Input
from lexstore.store.corpus import sources
from lexstore.store.staging.incoming import HashTable

LONG_TEXT_BYTES = 40  # a shorter text, such as "thanks", recurs by coincidence
_LARGE_FILE_BYTES, _LARGE_TABLE_BYTES = 10_000, 200  # one such copy is rejected even among many new files
_MAX_ORIGINS_PER_TEXT = 8  # keeps the comparison linear when a text is in many sources
# stdin and Python are appended to, so a repeated message or two is not a repeated input.
_MIN_ANONYMOUS_TEXTS, _MIN_ANONYMOUS_BYTES = 3, 1000
_MIN_CONTAINED_TEXTS, _MIN_CONTAINED_FRACTION = 3, 0.9  # of an origin that a larger input contains
_BOILERPLATE_FILE_NAME = re.compile(
    r"(?:\w+[-_])?licen[cs]es?(?:[-_][\w.-]+)?(?:\.\w+)*|(?:copying|copyright|notice|readme)(?:\.\w+)*", re.I
)


class Origin(NamedTuple):
    """Where a text occurred before: `number` is an input's index if `is_input`, else a source's id."""

    is_input: bool
    number: int


@dataclass(slots=True)
class Match:
    """The distinct texts that an input shares with its origins: their number, size and documents."""

    text_count: int = 0
    size: int = 0
    document_count: int = 0

    def add_text(self, size: int, document_count: int) -> None:
        """Count a text of `size` bytes that `document_count` documents of the input have."""
        self.text_count += 1
        self.size += size
        self.document_count += document_count


@dataclass(slots=True)
class Overlap:
    """An input's number of distinct texts, their `size`, and how much of them occurred before."""

    input: Input
    text_count: int
    size: float
    long_match: Match = field(default_factory=Match)
    matches: dict[Origin, Match] = field(default_factory=dict)
    is_copy: bool = False
    is_superset: bool = False  # it is a copy only in that it contains a smaller origin

    @property
    def main_origin(self) -> Origin:
        """The origin that shares the most text."""
        return max(self.matches, key=lambda origin: self.matches[origin].size)


def is_boilerplate_file(name: str) -> bool:
    """Return whether the source `name` is a licence or a README, which unrelated corpora share."""
    return bool(_BOILERPLATE_FILE_NAME.fullmatch(name.rpartition("/")[2]))


def list_groups(input: Input, argument_names: set[str]) -> list[str]:
    """Return the directories that contain `input`, or only "" if it is one of `argument_names`."""
    if input.is_anonymous or input.name in argument_names:
        return [""]
    return list(map(str, PurePosixPath(input.name).parents))


def measure_overlaps(connection: Connection, table: HashTable, inputs: list[Input]) -> list[Overlap]:
    """Return the overlap of each of `inputs` that has documents in `table`, or none if no text recurs.

    Each distinct text counts once. It matches an origin that has it equally often, which repeated short
    rows of different corpora rarely do. A long text that the input has once matches any origin.
    """
    rows = table.iterate_shared_hashes()
    if (first_row := next(rows, None)) is None:
        return []
    overlaps = {
        index: Overlap(inputs[index], text_count, size + inputs[index].unchanged_bytes)
        for index, text_count, size in table.iterate_input_totals()
    }
    for _, group in groupby(chain([first_row], rows), itemgetter(0)):
        occurrences = [
            (Origin(is_input, number), copies, size) for _, is_input, number, copies, size in group
        ]
        for index, (origin, copies, size) in enumerate(occurrences):
            if not origin.is_input or not size:
                continue
            overlap = overlaps[origin.number]
            if size < LONG_TEXT_BYTES and overlap.text_count == 1 and len(occurrences) > 2:
                overlap.size /= len(occurrences)  # a directory's repeated short files count once
            else:
                _match_text(overlap, copies, size, occurrences[: min(index, _MAX_ORIGINS_PER_TEXT)])
    for overlap in overlaps.values():
        if overlap.matches and not is_boilerplate_file(overlap.input.name):
            overlap.is_copy = _is_copy(connection, overlap, inputs)
            overlap.is_superset = not overlap.is_copy and _contains_origin(connection, overlap, inputs)
            overlap.is_copy |= overlap.is_superset
    return list(overlaps.values())


def _match_text(overlap: Overlap, copies: int, size: int, earlier: list[tuple[Origin, int, int]]) -> None:
    is_long = size >= LONG_TEXT_BYTES
    input_source = Origin(False, overlap.input.source_id) if overlap.input.has_keys else None
    origins = [
        origin
        for origin, origin_copies, _ in earlier
        if origin != input_source and (copies == origin_copies or (is_long and copies == 1))
    ]
    for origin in origins:
        overlap.matches.setdefault(origin, Match()).add_text(size, copies)
    if origins and is_long:
        overlap.long_match.add_text(size, copies)


def _is_copy(connection: Connection, overlap: Overlap, inputs: list[Input]) -> bool:
    """Return whether the input of `overlap` is mostly long texts seen before, or is most of one origin.

    An origin is a stored source or another of `inputs`.
    """

    def is_significant(match: Match) -> bool:
        is_large = match.text_count >= _MIN_ANONYMOUS_TEXTS or match.size >= _MIN_ANONYMOUS_BYTES
        return is_large or not overlap.input.is_anonymous

    if 2 * overlap.long_match.size > overlap.size and is_significant(overlap.long_match):
        return True
    for origin, match in overlap.matches.items():
        has_most_bytes = 2 * match.size >= overlap.size
        has_most_texts = 2 * match.text_count > overlap.text_count and not overlap.input.unchanged_bytes
        if (has_most_bytes or has_most_texts) and is_significant(match):
            origin_count = _count_origin_documents(connection, origin, inputs)
            if match.document_count >= (origin_count / 2 if has_most_bytes else origin_count):
                return True
    return False


def _contains_origin(connection: Connection, overlap: Overlap, inputs: list[Input]) -> bool:
    """Return whether the input of `overlap` has nearly all documents of one origin, as a later export has."""
    return any(
        match.text_count >= _MIN_CONTAINED_TEXTS
        and match.size >= (_MIN_ANONYMOUS_BYTES if overlap.input.is_anonymous else _LARGE_TABLE_BYTES)
        and match.document_count
        >= _MIN_CONTAINED_FRACTION * _count_origin_documents(connection, origin, inputs)
        for origin, match in overlap.matches.items()
    )


def _count_origin_documents(connection: Connection, origin: Origin, inputs: list[Input]) -> int:
    if origin.is_input:
        return inputs[origin.number].added_count
    return sources.count_documents(connection, origin.number)


class CopyCheck:
    """A check that no source of `inputs` is counted twice. `argument_names` are the paths that were given."""

    def __init__(self, connection: Connection, inputs: list[Input], argument_names: Iterable[str]) -> None:
        self._connection, self._inputs, self._argument_names = connection, inputs, set(argument_names)
        self._overlaps: list[Overlap] = []

    def reject_copies(self, table: HashTable, renamed: bool) -> None:
        """Raise InputError if `table` has copies of sources.

        `renamed` says that renamed sources have been matched already, so that option is not suggested.
        """
        self._overlaps = measure_overlaps(self._connection, table, self._inputs)
        if copies := self._select_rejected_copies(self._overlaps):
            raise InputError(self._describe_copies(copies, renamed))

    def log_duplicates(self) -> bool:
        """Log a warning about the isolated duplicates that were accepted, and return whether any were."""
        repeating = [overlap for overlap in self._overlaps if overlap.is_copy or overlap.long_match.size]
        if repeating:
            count = sum(max(1, overlap.long_match.document_count) for overlap in repeating)
            log_warning(
                f"counted {format_count(count, 'duplicate document')} again, in "
                f"{format_list([overlap.input.name for overlap in repeating])}: "
                f"{format_argument('skip_duplicates', True)} counts identical documents once"
            )
        return bool(repeating)

    def _select_rejected_copies(self, overlaps: list[Overlap]) -> list[Overlap]:
        """Return the copies in `overlaps`, except small ones that are a minor part of their directories."""
        total_sizes: Counter[str] = Counter()
        copy_sizes: Counter[str] = Counter()
        copy_counts: Counter[str] = Counter()
        for overlap in overlaps:
            for group in list_groups(overlap.input, self._argument_names):
                total_sizes[group] += round(overlap.size)
                copy_sizes[group] += round(overlap.size) * overlap.is_copy
                copy_counts[group] += overlap.is_copy

        def is_copied_group(group: str) -> bool:
            if not group:  # files given one by one; a shell pattern may give thousands
                return 10 * copy_sizes[group] >= total_sizes[group]
            is_complete = group in self._argument_names or copy_counts[group] > 1
            return is_complete and 2 * copy_sizes[group] >= total_sizes[group]

        return [
            overlap
            for overlap in overlaps
            if overlap.is_copy
            and (
                overlap.size >= (_LARGE_TABLE_BYTES if overlap.text_count > 1 else _LARGE_FILE_BYTES)
                or _strip_codec(overlap.input.name) == _strip_codec(self._get_name(overlap.main_origin))
                or any(map(is_copied_group, list_groups(overlap.input, self._argument_names)))
            )
        ]

    def _get_name(self, origin: Origin) -> str:
        if origin.is_input:
            return self._inputs[origin.number].name
        return sources.get_name(self._connection, origin.number)

    def _describe_copies(self, copies: list[Overlap], renamed: bool) -> str:
        origins = list(dict.fromkeys(overlap.main_origin for overlap in copies))
        read_sources = {Origin(False, input.source_id) for input in self._inputs if input.has_keys}
        is_read_too = all(origin.is_input or origin in read_sources for origin in origins)
        copy_names = format_list([overlap.input.name for overlap in copies], max_items=3)
        origin_names = format_list(list(map(self._get_name, origins[:3])), len(origins), max_items=3)
        location = "also in" if is_read_too else "already stored from"
        extent = "part" if all(overlap.is_superset for overlap in copies) else "most"
        skip_option = format_argument("skip_duplicates", True)
        if is_read_too or renamed:
            hint = f"Leave one copy out, or pass {skip_option} to count it once"
        else:
            hint = (
                f"If it is the same source, pass {format_argument('renamed', True)} to add only what is new. "
                f"If it is another source, pass {skip_option} to leave out what is stored"
            )
        return (
            f"{extent} of the text of {copy_names} is {location} {origin_names}, so nothing was ingested.\n"
            f"{hint}. To count it again, pass {format_argument('keep_duplicates', True)}"
        )


def _strip_codec(name: str) -> str:
    path = PurePosixPath(name)
    return str(path.with_suffix("")) if path.suffix.lower() in COMPRESSION_MODULES else name
