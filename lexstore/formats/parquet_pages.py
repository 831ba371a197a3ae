"""The memory that decoding a Parquet row group needs, computed from its page headers.

pyarrow decompresses a whole page at a time and does not expose page sizes. Writers commonly close a page
only every 1,024 values, so a page of long texts can be hundreds of times the nominal 1 MB.
"""

import os
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

_DICTIONARY_PAGE = 2
_DICTIONARY_ENTRY_BYTES = 16


class Page(NamedTuple):
    """The fields of a page header that determine memory use."""

    is_dictionary: bool
    size: int
    compressed_size: int
    value_count: int


class RowGroupSize(NamedTuple):
    """An upper estimate of one decoded row of a row group, and the peak memory of its pages."""

    row_bytes: int
    page_bytes: int


def measure_row_group(file: BinaryIO, row_group: Any) -> RowGroupSize:
    """Return the `RowGroupSize` for `row_group`, a `pyarrow.parquet.RowGroupMetaData` of `file`."""
    page_bytes = row_bytes = 0
    for column in map(row_group.column, range(row_group.num_columns)):
        pages = list(_read_pages(file, column))
        dictionary = next((page for page in pages if page.is_dictionary), Page(True, 0, 0, 0))
        largest_size = max((page.size for page in pages), default=0)
        compressed_size = max((page.compressed_size for page in pages), default=0)
        page_bytes += largest_size + dictionary.size + _DICTIONARY_ENTRY_BYTES * dictionary.value_count
        # The freed buffer of a compressed page stays resident, unless the dictionary's copy can reuse it.
        if column.compression != "UNCOMPRESSED" and not 0 < 0.99 * dictionary.size <= compressed_size:
            page_bytes += compressed_size
        elif column.compression != "UNCOMPRESSED":
            page_bytes += max(0, compressed_size - dictionary.size)
        value_bytes = 8
        if "DELTA_BYTE_ARRAY" in column.encodings:  # each value may repeat the previous one as its prefix
            value_bytes = largest_size
        elif column.physical_type.endswith("BYTE_ARRAY"):  # one value may fill its page or the dictionary
            value_bytes = max((page.size - 4 * page.value_count for page in pages), default=0)
        values_per_row = column.num_values // max(1, row_group.num_rows)
        row_bytes += max(8, value_bytes) + 16 * values_per_row
    return RowGroupSize(max(1, row_bytes), page_bytes)


def _read_pages(file: BinaryIO, column: Any) -> Iterator[Page]:
    """Yield the pages of the column chunk `column`."""
    offset = column.dictionary_page_offset or column.data_page_offset
    remaining_values = column.num_values
    while remaining_values > 0:
        file.seek(offset)
        header = _read_struct(file, depth=0)
        value_count = (header.get(5) or header.get(7) or header.get(8) or {}).get(1, 0)
        page = Page(header[1] == _DICTIONARY_PAGE, header[2], header[3], value_count)
        if min(page) < 0:
            raise ValueError(f"negative size in the page header at byte {offset:,}")
        offset = file.tell() + page.compressed_size
        remaining_values -= 0 if page.is_dictionary else page.value_count
        yield page


def _read_struct(file: BinaryIO, depth: int) -> dict[int, Any]:
    """Read a struct in Thrift's compact protocol from `file`, at the nesting level `depth`.

    Return its integer and struct fields by field id.
    """
    fields: dict[int, Any] = {}
    field_id = 0
    while field_header := _read_byte(file):
        id_delta, field_type = divmod(field_header, 16)
        field_id = field_id + id_delta if id_delta else _read_signed_varint(file)
        if field_type in (4, 5, 6):  # i16, i32, i64
            fields[field_id] = _read_signed_varint(file)
        elif field_type == 8:  # binary
            file.seek(_read_varint(file), os.SEEK_CUR)
        elif field_type == 12 and depth < 8:
            fields[field_id] = _read_struct(file, depth + 1)
        elif field_type not in (1, 2):  # a boolean's value is its type
            raise ValueError(f"invalid page header at byte {file.tell():,}")
    return fields


def _read_signed_varint(file: BinaryIO) -> int:
    zigzag = _read_varint(file)
    return (zigzag >> 1) ^ -(zigzag & 1)


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = _read_byte(file)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _read_byte(file: BinaryIO) -> int:
    if not (data := file.read(1)):
        raise ValueError("a page header is truncated")
    return data[0]
