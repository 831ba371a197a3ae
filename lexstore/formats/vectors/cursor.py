"""Sequential reading of a byte stream, with lookahead and in bounded memory."""

from collections.abc import Callable, Iterator
from typing import IO

from lexstore.common.errors import InputError
from lexstore.common.limits import MAX_TOKEN_BYTES
from lexstore.formats.vectors.source import BLOCK_BYTES


class ByteCursor:
    """A position, `offset`, in `stream`. `report_progress` receives the byte count of each read."""

    def __init__(self, stream: IO[bytes], label: str, report_progress: Callable[[float], None]) -> None:
        self.label, self.offset = label, 0
        self._stream, self._report_progress = stream, report_progress
        self._buffer, self._buffer_offset = b"", 0

    def peek(self, size: int) -> bytes:
        """Return the next `size` bytes, or all that remain, without advancing."""
        while len(self._buffer) - self._buffer_offset < size and self._fill_buffer():
            pass
        return self._buffer[self._buffer_offset : self._buffer_offset + size]

    def skip_bytes(self, size: int) -> None:
        """Advance past `size` bytes that `peek` has returned."""
        self._buffer_offset += size
        self.offset += size

    def read_blocks(self) -> Iterator[bytes]:
        """Yield the remaining bytes in blocks of at most `BLOCK_BYTES`."""
        while block := self.peek(BLOCK_BYTES):
            self.skip_bytes(len(block))
            yield block

    def read_exactly(self, size: int, section: str) -> bytes:
        """Return exactly `size` bytes, or raise `InputError` naming `section`, the part of the file."""
        data = self.peek(size)
        if len(data) < size:
            raise self._create_truncation_error(section)
        self.skip_bytes(size)
        return data

    def read_until(self, delimiter: bytes, section: str) -> bytes:
        """Return the bytes before the next `delimiter`, and advance past it. An error names `section`."""
        while (stop := self._buffer.find(delimiter, self._buffer_offset)) < 0:
            if len(self._buffer) - self._buffer_offset > 4 * MAX_TOKEN_BYTES:
                raise InputError(
                    f"{self.label} is corrupt at byte {self.offset:,}, in {section}: a word has no end: "
                    "get a complete copy"
                )
            if not self._fill_buffer():
                raise self._create_truncation_error(section)
        word = self._buffer[self._buffer_offset : stop]
        self.skip_bytes(len(word) + 1)
        return word

    def _fill_buffer(self) -> bool:
        block = self._stream.read(BLOCK_BYTES)
        self._report_progress(len(block))
        self._buffer, self._buffer_offset = self._buffer[self._buffer_offset :] + block, 0
        return bool(block)

    def _create_truncation_error(self, section: str) -> InputError:
        end = self.offset + len(self._buffer) - self._buffer_offset
        return InputError(f"{self.label} is truncated at byte {end:,}, in {section}: get a complete copy")
