"""Splitting of bytes at separators, and numbering of the distinct spans, without Python strings."""

import numpy as np

from lexstore.common.system.jit import compile_kernel

# The byte classes. PUNCTUATION separates as SPACE does, but a line that contains it is not blank.
TOKEN_BYTE, SPACE, PUNCTUATION, NEWLINE = range(4)


def split_spans(
    data: bytes,
    byte_classes: np.ndarray,
    newlines_per_boundary: int,
    chunk_byte_ends: np.ndarray,
    is_document_end: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the spans of TOKEN_BYTE bytes in the chunks of `data`, which end at `chunk_byte_ends`.

    `byte_classes` gives the class of each byte value. Returns the start and length of each span, and the
    number of spans up to the end of each chunk. A span of length 0 is a boundary: one follows every
    `newlines_per_boundary` consecutive newlines, and each chunk for which `is_document_end` is true.
    """
    max_span_count = len(data) + len(chunk_byte_ends) + 1
    starts, lengths, ends = (
        np.empty(max_span_count, np.int32),
        np.empty(max_span_count, np.int32),
        np.empty(len(chunk_byte_ends), np.int64),
    )
    span_count = _find_spans(
        np.frombuffer(data, np.uint8),
        byte_classes,
        newlines_per_boundary,
        chunk_byte_ends,
        is_document_end,
        starts,
        lengths,
        ends,
    )
    return starts[:span_count], lengths[:span_count], ends


@compile_kernel
def _find_spans(
    data: np.ndarray,
    byte_classes: np.ndarray,
    newlines_per_boundary: int,
    chunk_byte_ends: np.ndarray,
    is_document_end: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Fill `starts`, `lengths` and `ends` as `split_spans` returns them, and return the span count."""
    span_count = start = newline_count = 0
    for chunk in range(len(chunk_byte_ends)):
        for index in range(start, chunk_byte_ends[chunk]):
            byte_class = byte_classes[data[np.uint64(index)]]
            # Always write, and advance only where a span has ended: a branch here would be unpredictable.
            starts[np.uint64(span_count)], lengths[np.uint64(span_count)] = start, index - start
            span_count += (byte_class != TOKEN_BYTE) & (index > start)
            start = start if byte_class == TOKEN_BYTE else index + 1
            newline_count *= byte_class & 1  # SPACE and NEWLINE keep the count
            if byte_class == NEWLINE:
                newline_count += 1
                if newline_count == newlines_per_boundary:
                    lengths[span_count], newline_count = 0, 0
                    span_count += 1
        if chunk_byte_ends[chunk] > start:
            starts[span_count], lengths[span_count] = start, chunk_byte_ends[chunk] - start
            span_count += 1
        start = chunk_byte_ends[chunk]
        if is_document_end[chunk]:
            lengths[span_count], newline_count = 0, 0
            span_count += 1
        ends[chunk] = span_count
    return span_count


class Vocabulary:
    """A hash table of distinct byte strings, numbered from 1 in order of insertion. 0 is the boundary."""

    def __init__(self) -> None:
        self.size = 1
        self._spellings = np.empty(1 << 16, np.uint8)  # each followed by a newline
        self._offsets = np.zeros(1 << 12, np.int64)
        self._signatures = np.zeros(1 << 12, np.uint64)
        self._slots = np.zeros(1 << 13, np.uint32)  # open addressing, at most half full

    @property
    def spellings(self) -> np.ndarray:
        """The bytes of all entries, each followed by a newline."""
        return self._spellings[: self._offsets[self.size]]

    def assign_numbers(self, data: bytes, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return the number of each span of `data`, given by `starts` and `lengths`, adding new entries."""
        data_bytes, numbers, numbered_count = (
            np.frombuffer(data, np.uint8),
            np.empty(len(starts), np.uint32),
            0,
        )
        while True:
            tables = (self._slots, self._signatures, self._offsets, self._spellings)
            numbered_count, self.size = _number_spans(
                data_bytes, starts, lengths, numbers, numbered_count, self.size, *tables
            )
            if numbered_count == len(starts):
                return numbers
            self._grow_tables(int(lengths[numbered_count]))

    def assign_line_numbers(self, lines: bytes) -> np.ndarray:
        """Map each number of the vocabulary whose `spellings` are `lines` to its number in this one."""
        line_ends = np.flatnonzero(np.frombuffer(b"\n" + lines, np.uint8) == ord("\n")).astype(np.int32)
        starts = np.append(line_ends[:1], line_ends[:-1])
        return self.assign_numbers(lines, starts, np.maximum(line_ends - starts - 1, 0))

    def get_words(self, numbers: np.ndarray) -> list[str]:
        """Return the entries that have `numbers`, as strings."""
        data = self._spellings.data
        byte_ranges = zip(self._offsets[numbers].tolist(), self._offsets[numbers + 1].tolist(), strict=True)
        return b"".join([data[start:stop] for start, stop in byte_ranges]).decode().split("\n")[:-1]

    def release_hash_table(self) -> None:
        """Release the hash table, after which no number can be assigned."""
        del self._slots, self._signatures

    def _grow_tables(self, length: int) -> None:
        """Enlarge the arrays that have no capacity for another entry of `length` bytes."""

        def double_capacity(array: np.ndarray, used_count: int) -> np.ndarray:
            grown_array = np.empty(2 * len(array) + length, array.dtype)  # its unused end is never touched
            grown_array[:used_count] = array[:used_count]
            return grown_array

        if len(self.spellings) + length >= len(self._spellings):
            self._spellings = double_capacity(self._spellings, len(self.spellings))
        if 2 * (self.size + 1) >= len(self._slots):
            self._slots = np.zeros(2 * len(self._slots), np.uint32)
            self._offsets = double_capacity(self._offsets, self.size + 1)
            self._signatures = double_capacity(self._signatures, self.size)
            _rehash_slots(self._slots, self._signatures, self.size)


_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASHED_SIGNATURE_BIT = np.uint64(1 << 63)


@compile_kernel
def _compute_home_slot(signature: np.uint64, mask: np.uint64) -> np.uint64:
    return ((signature ^ signature >> np.uint64(29)) * _HASH_MULTIPLIER >> np.uint64(32)) & mask


@compile_kernel
def _rehash_slots(slots: np.ndarray, signatures: np.ndarray, size: int) -> None:
    """Insert the entries below `size` into the empty `slots`, by their `signatures`."""
    mask = np.uint64(len(slots) - 1)
    for number in range(1, size):
        slot = _compute_home_slot(signatures[number], mask)
        while slots[slot]:
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = number


@compile_kernel
def _number_spans(
    data: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    numbers: np.ndarray,
    numbered_count: int,
    size: int,
    slots: np.ndarray,
    signatures: np.ndarray,
    offsets: np.ndarray,
    spellings: np.ndarray,
) -> tuple[int, int]:
    """Fill `numbers` from index `numbered_count`, and return the next index and the new `size`.

    It stops early at a span for which the tables have no capacity. A span of up to seven bytes is its own
    signature.
    """
    mask = np.uint64(len(slots) - 1)
    for span in range(numbered_count, len(starts)):
        start, length = np.int64(starts[span]), np.int64(lengths[span])
        if length == 0:
            numbers[span] = 0
            continue
        signature = np.uint64(length)
        if length < 8:
            for index in range(start, start + length):
                signature = signature << np.uint64(8) | np.uint64(data[np.uint64(index)])
        else:
            for index in range(start, start + length):
                signature = (signature ^ np.uint64(data[np.uint64(index)])) * _HASH_MULTIPLIER
            signature |= _HASHED_SIGNATURE_BIT
        slot = _compute_home_slot(signature, mask)
        while True:
            number = np.int64(slots[slot])
            if number == 0:
                end = offsets[size]
                if 2 * (size + 1) >= len(slots) or end + length >= len(spellings):
                    return span, size
                for index in range(length):
                    spellings[end + index] = data[start + index]
                spellings[end + length] = 10
                number, size = np.int64(size), size + 1
                slots[slot], signatures[number], offsets[size] = number, signature, end + length + 1
                break
            if signatures[number] == signature:
                if length < 8:
                    break
                stored_start, equal_count = offsets[number], 0
                if offsets[number + 1] - stored_start == length + 1:
                    while (
                        equal_count < length
                        and spellings[stored_start + equal_count] == data[start + equal_count]
                    ):
                        equal_count += 1
                if equal_count == length:
                    break
            slot = (slot + np.uint64(1)) & mask
        numbers[span] = number
    return len(starts), size
