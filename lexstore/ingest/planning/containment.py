"""Detection of copies by their tokens: an input within other text, or a stored source within the inputs."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_list
from lexstore.common.warning_log import log_warning
from lexstore.formats.corpus.document import is_anonymous_source
from lexstore.ingest.planning import fingerprints
from lexstore.ingest.planning.candidates import Input, Policy
from lexstore.ingest.planning.fingerprints import NO_OWNER, Fingerprints
from lexstore.ingest.planning.overlaps import is_boilerplate_file, list_groups
from lexstore.ingest.source_names import is_missing_file
from lexstore.ingest.tokens.staging import StagedCorpus
from lexstore.store.corpus import documents, sources
from lexstore.store.staging import source_sizes

# The fraction of a text's n-grams that must recur. A file that no longer exists was probably renamed.
_MIN_CONTAINMENT, _MIN_MISSING_FILE_CONTAINMENT = 0.9, 0.7
_MIN_FILE_TOKENS, _MIN_ANONYMOUS_TOKENS = 50, 200  # less is a quotation, or a repeated message
_MIN_FINGERPRINTS = 8
_LARGE_TEXT_TOKENS = 1500  # one such copy is rejected even among many new files
_MIN_LARGE_SHARE, _MIN_SMALL_SHARE = 0.01, 0.1  # of the ingest's text, that copies must be to stop it
_MIN_DIRECTORY_SHARE = 0.4  # under half, because of two similar files the smaller is the copy
_MAX_COMPARED_DIRECTORIES = 20


class Copy(NamedTuple):
    """An `owner`, `matched_count` of whose fingerprints recur, most often in `origin`."""

    owner: int
    origin: int
    matched_count: int


class ContainmentCheck:
    """A comparison of the fingerprints of `inputs` with each other and with the store on `connection`.

    `argument_names` are the paths that were given, relative to `store_directory`. An input that continues a
    stored source is not checked, because it was accepted before.
    """

    def __init__(
        self,
        connection: Connection,
        inputs: list[Input],
        argument_names: Iterable[str],
        store_directory: Path,
    ) -> None:
        self._connection, self._inputs = connection, inputs
        self._argument_names, self._store_directory = set(argument_names), store_directory
        self._checked_owners = [
            input.index + 1
            for input in inputs
            if input.added_count
            and not (input.is_stored or input.origin_ids or is_boilerplate_file(input.name))
        ]
        self._sample = Fingerprints(np.zeros(0, np.uint64), np.zeros(0, np.int64))
        self._sample_sizes: Counter[int] = Counter()  # by owner
        self._stride, self._input_sample_size = 1, 0
        self._copies: list[Copy] = []
        self._rejected_copies: list[Copy] = []

    def compare_tokens(
        self, staged: StagedCorpus, document_inputs: np.ndarray, outgoing_ids: np.ndarray
    ) -> None:
        """Find the copies in `staged`, whose documents are from the input indices `document_inputs`.

        The stored documents `outgoing_ids` are about to be removed, so they have no copies.
        """
        token_count = int(staged.frequency.sum())
        if not self._checked_owners or token_count < _MIN_FILE_TOKENS:
            return
        segments = fingerprints.find_candidate_segments(self._connection, staged)
        if segments:
            word_ids = fingerprints.map_word_ids(self._connection, staged)
        elif len(self._inputs) > 1:
            word_ids = np.arange(len(staged.frequency), dtype=np.uint32)
        else:
            return
        self._stride = fingerprints.compute_stride(token_count)
        new_sample = fingerprints.sample_staged(staged, word_ids, document_inputs + 1, self._stride)
        self._sample_sizes.update(_count_values(new_sample.owners))
        self._input_sample_size = len(new_sample.hashes)
        samples, new_hashes = [new_sample], np.sort(new_sample.hashes)
        if not len(new_hashes):
            return
        for hashes, owners in fingerprints.sample_stored(
            self._connection, segments, outgoing_ids, self._stride
        ):
            self._sample_sizes.update(_count_values(owners))
            is_shared = new_hashes.take(np.searchsorted(new_hashes, hashes), mode="clip") == hashes
            samples.append(Fingerprints(hashes[is_shared], owners[is_shared]))
        self._sample = fingerprints.concatenate_fingerprints(samples)
        self._classify_owners()

    def claim_predecessors(self, policy: Policy) -> np.ndarray:
        """Return the ids of the stored documents that renamed copies replace, and stop comparing with them.

        Raises InputError unless each is a whole file with a close copy, or `policy` is sync.
        """
        matched_counts: Counter[int] = Counter()  # by stored origin
        for copy in self._rejected_copies:
            if copy.origin < NO_OWNER:
                matched_counts[copy.origin] += copy.matched_count
        contained = {copy.owner for copy in self._rejected_copies if copy.owner < NO_OWNER}
        contained.update(copy.owner for copy in self._copies if copy.owner in matched_counts)
        token_counts = source_sizes.count_source_tokens(
            self._connection, [-owner for owner in matched_counts]
        )
        partly_contained = {  # a split file loses the n-grams at each cut, and a renamed one may have shrunk
            owner
            for owner, matched_count in matched_counts.items()
            if matched_count * self._stride >= _MIN_MISSING_FILE_CONTAINMENT * token_counts[-owner]
            or self._is_missing_file(owner)
        }
        owners = [
            owner for owner in contained | partly_contained if not is_anonymous_source(self._get_name(owner))
        ]
        needing_sync = [
            self._get_name(owner)
            for owner in owners
            if owner not in contained
            or policy.missing_document_action
            or sources.get_first_key(self._connection, -owner) != ""
        ]
        if needing_sync and policy.missing_document_action != "sync":
            raise InputError(
                f"the text of {format_list(needing_sync)} is stored as other documents, so nothing was "
                f"ingested.\nPass {format_argument('sync', True)} too, to remove those and count the new ones"
            )
        if owners:
            is_retained = ~np.isin(self._sample.owners, owners)
            self._sample = Fingerprints(self._sample.hashes[is_retained], self._sample.owners[is_retained])
            self._classify_owners()
        return documents.list_source_documents(self._connection, [-owner for owner in owners])

    def reject_copies(self, policy: Policy) -> None:
        """Raise InputError if copies are a significant part of the ingest, with hints for `policy`."""
        input_copies = [copy for copy in self._rejected_copies if copy.owner > NO_OWNER]
        if not (copies := input_copies or self._rejected_copies):
            return
        names = self._format_names(copy.owner for copy in copies)
        origin_names = self._format_names(copy.origin for copy in copies)
        has_stored_origin = any(min(copy.owner, copy.origin) < NO_OWNER for copy in copies)
        if input_copies:
            location = "already stored from" if has_stored_origin else "also in"
            error_detail = f"most of the text of {names} is {location} {origin_names}"
        else:
            error_detail = f"the text that is already stored from {names} is also in {origin_names}"
        hint = "Leave one copy out, or remove the stored one" if has_stored_origin else "Leave one copy out"
        has_stored_file = any(
            owner < NO_OWNER and not is_anonymous_source(self._get_name(owner))
            for copy in copies
            for owner in (copy.owner, copy.origin)
        )
        if has_stored_file and not policy.renamed:
            hint = f"If it is the same source, pass {format_argument('renamed', True)} to count it once"
        raise InputError(
            f"{error_detail}, so nothing was ingested.\n"
            f"{hint}. To count it again, pass {format_argument('keep_duplicates', True)}"
        )

    def log_copies(self) -> None:
        """Log a warning that names the inputs that are copies, but too minor to be rejected."""
        copies = [copy for copy in self._copies if copy.owner > NO_OWNER and self._is_measurable([copy])]
        if copies:
            log_warning(
                f"counted the text of {self._format_names(copy.owner for copy in copies)} again: it is also "
                f"in {self._format_names(copy.origin for copy in copies)}"
            )

    def _classify_owners(self) -> None:
        """Find the copies in the sample, and which of them to reject."""
        self._copies = self._find_copies()
        input_copies = [copy for copy in self._copies if copy.owner > NO_OWNER]
        source_copies = [copy for copy in self._copies if copy.owner < NO_OWNER]
        self._rejected_copies = [
            *self._select_significant(input_copies, self._select_copied_groups(input_copies)),
            *self._select_significant(source_copies, self._select_whole_directories(source_copies)),
        ]

    def _find_copies(self) -> list[Copy]:
        """Return the owners whose fingerprints nearly all recur, boilerplate aside.

        An input's must be in a stored source or a larger input, and a stored source's in a checked input.
        """
        ranks = np.zeros(len(self._inputs) + 1, np.int64)  # 0 for an owner that is not checked
        by_size = sorted(self._checked_owners, key=lambda owner: -self._sample_sizes[owner])
        ranks[by_size] = np.arange(1, len(by_size) + 1)
        order = np.lexsort((ranks[np.maximum(self._sample.owners, 0)], self._sample.hashes))
        hashes, owners = self._sample.hashes[order], self._sample.owners[order]
        _, starts, occurrences = np.unique(hashes, return_index=True, return_counts=True)
        first_owners = np.repeat(owners[starts], occurrences)
        last_owners = np.repeat(owners[starts + occurrences - 1], occurrences)
        origins = np.where(owners < NO_OWNER, last_owners, first_owners)
        is_boilerplate = np.repeat(occurrences >= fingerprints.MIN_BOILERPLATE_OCCURRENCES, occurrences)
        is_matched = ~is_boilerplate & (origins != owners) & (ranks[np.maximum(owners, origins).clip(0)] > 0)
        is_matched &= (owners < NO_OWNER) | (ranks[owners.clip(0)] > 0)

        boilerplate_counts = _count_values(owners[is_boilerplate])
        origin_counts: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for owner, origin in zip(owners[is_matched].tolist(), origins[is_matched].tolist(), strict=True):
            origin_counts[owner][origin] += 1
        copies = []
        for owner, counts in sorted(origin_counts.items(), key=lambda item: abs(item[0])):
            [(origin, _)], matched_count = counts.most_common(1), counts.total()
            if 2 * matched_count < self._sample_sizes[owner]:
                continue
            containment = matched_count / (self._sample_sizes[owner] - boilerplate_counts.get(owner, 0))
            is_missing = self._is_missing_file(min(owner, origin))
            if containment >= (_MIN_MISSING_FILE_CONTAINMENT if is_missing else _MIN_CONTAINMENT):
                copies.append(Copy(owner, origin, matched_count))
        return self._drop_partly_sampled(copies)

    def _drop_partly_sampled(self, copies: list[Copy]) -> list[Copy]:
        """Return `copies` without boilerplate files and sources that are mostly in unsampled segments."""
        source_ids = [-copy.owner for copy in copies if copy.owner < NO_OWNER]
        token_counts = source_sizes.count_source_tokens(self._connection, source_ids)

        def is_sampled(owner: int) -> bool:
            expected_size = (token_counts[-owner] - fingerprints.NGRAM_LENGTH) / self._stride
            return (
                self._sample_sizes[owner] >= _MIN_CONTAINMENT * expected_size - 4 * abs(expected_size) ** 0.5
            )

        return [
            copy
            for copy in copies
            if copy.owner > NO_OWNER
            or (is_sampled(copy.owner) and not is_boilerplate_file(self._get_name(copy.owner)))
        ]

    def _select_significant(self, copies: list[Copy], grouped_copies: list[Copy]) -> list[Copy]:
        """Return the large ones of `copies`, and `grouped_copies`, where they are enough of the ingest."""
        large_copies = [
            copy
            for copy in copies
            if copy.matched_count * self._stride >= _LARGE_TEXT_TOKENS and self._is_measurable([copy])
        ]
        significant = set()
        for selected, min_share in ((large_copies, _MIN_LARGE_SHARE), (grouped_copies, _MIN_SMALL_SHARE)):
            matched_count = sum(copy.matched_count for copy in selected)
            if matched_count >= min_share * self._input_sample_size and self._is_measurable(selected):
                significant.update(selected)
        return [copy for copy in copies if copy in significant]

    def _is_measurable(self, copies: list[Copy]) -> bool:
        """Return whether `copies` together have enough text to be told from a quotation."""
        matched_count = sum(copy.matched_count for copy in copies)
        if matched_count < _MIN_FINGERPRINTS:
            return False
        token_count = matched_count * self._stride
        return token_count >= _MIN_ANONYMOUS_TOKENS or (
            token_count >= _MIN_FILE_TOKENS
            and not any(is_anonymous_source(self._get_name(copy.owner)) for copy in copies)
        )

    def _select_copied_groups(self, copies: list[Copy]) -> list[Copy]:
        """Return the input `copies` that were arguments, or are about half of what their directory adds."""
        if not copies:
            return []
        groups = {input.index + 1: list_groups(input, self._argument_names) for input in self._inputs}
        sizes: Counter[str] = Counter()
        copied_sizes: Counter[str] = Counter()
        copy_counts: Counter[str] = Counter()
        for owner, names in groups.items():
            sizes.update(dict.fromkeys(names, self._sample_sizes[owner]))
        for copy in copies:
            copied_sizes.update(dict.fromkeys(groups[copy.owner], self._sample_sizes[copy.owner]))
            copy_counts.update(groups[copy.owner])

        def is_copied_group(group: str) -> bool:
            is_complete = group in self._argument_names or copy_counts[group] > 1
            return not group or (is_complete and copied_sizes[group] >= _MIN_DIRECTORY_SHARE * sizes[group])

        return [copy for copy in copies if any(map(is_copied_group, groups[copy.owner]))]

    def _select_whole_directories(self, copies: list[Copy]) -> list[Copy]:
        """Return the stored `copies` that are in no directory, or are together nearly all of theirs."""
        copies_by_directory = defaultdict(list)
        for copy in copies:
            copies_by_directory[PurePosixPath(self._get_name(copy.owner)).parent].append(copy)
        selected = copies_by_directory.pop(PurePosixPath(), [])
        contained_ids = {-copy.owner for copy in copies}
        largest = sorted(copies_by_directory, key=lambda directory: -len(copies_by_directory[directory]))
        for directory in largest[:_MAX_COMPARED_DIRECTORIES]:
            files = documents.find_sources_by_prefix(self._connection, f"{directory}/")
            token_counts = source_sizes.count_source_tokens(
                self._connection, [source_id for source_id, name in files if not is_boilerplate_file(name)]
            )
            contained_count = sum(
                token_counts[source_id] for source_id in contained_ids & token_counts.keys()
            )
            if contained_count >= _MIN_CONTAINMENT * sum(token_counts.values()):
                selected += copies_by_directory[directory]
        return selected

    def _get_name(self, owner: int) -> str:
        return (
            self._inputs[owner - 1].name if owner > NO_OWNER else sources.get_name(self._connection, -owner)
        )

    def _is_missing_file(self, owner: int) -> bool:
        return owner < NO_OWNER and is_missing_file(self._get_name(owner), self._store_directory)

    def _format_names(self, owners: Iterable[int]) -> str:
        distinct_owners = list(dict.fromkeys(owners))
        return format_list(list(map(self._get_name, distinct_owners[:3])), len(distinct_owners), 3)


def _count_values(values: np.ndarray) -> dict[int, int]:
    distinct_values, counts = np.unique(values, return_counts=True)
    return dict(zip(distinct_values.tolist(), counts.tolist(), strict=True))
