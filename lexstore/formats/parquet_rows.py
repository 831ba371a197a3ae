"""The rows of a Parquet file, read within a memory budget."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from sys import intern
from typing import Any

from lexstore.common.errors import InputError, import_extra
from lexstore.common.limits import MAX_RECORD_BYTES
from lexstore.common.system.memory import MB, MemoryBudget
from lexstore.formats import files
from lexstore.formats.json_rows import MAX_ROW_VALUES, create_value_limit_error
from lexstore.formats.parquet_pages import RowGroupSize, measure_row_group

_MAX_BATCH_ROWS = 128
_MIN_BATCH_BYTES = 16 * MB
_DECODER_BYTES = 20 * MB  # one batch, and the allocator's overhead
_CONVERSION_BYTES = MB // 4  # a larger batch is split before it is converted to Python objects
_TOKEN_SLICE_LENGTH = 50_000


def read_parquet_rows(
    path: str, budget: MemoryBudget | None = None, temp_directory: Path | None = None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the row number and the cells of each row of the Parquet file `path`.

    If its pages need a large share of `budget`, the file is first decoded to a file in `temp_directory`,
    so that the pages are freed before the caller allocates memory to process the rows.
    """
    parquet = import_extra("pyarrow.parquet", "parquet")
    import pyarrow

    row_number = 1
    with files.open_bytes(path) as file:
        if not file.seekable():
            raise InputError(
                f"{files.get_display_name(path)}: Parquet cannot be piped or compressed: give the file"
            )
        try:
            with parquet.ParquetFile(file, buffer_size=MB, pre_buffer=False) as table:
                row_groups = map(table.metadata.row_group, range(table.num_row_groups))
                sizes = [measure_row_group(file, row_group) for row_group in row_groups]
                page_bytes = max((size.page_bytes for size in sizes), default=0)
                max_batch_bytes = max(_MIN_BATCH_BYTES, budget.get_available_bytes() // 8 if budget else 0)
                if budget and page_bytes > max_batch_bytes:
                    budget.require_bytes(page_bytes + _DECODER_BYTES, f"the Parquet pages of {path}")
                    batches = _read_batches(table, sizes, _MIN_BATCH_BYTES)
                    batches = _spool_batches(batches, table.schema_arrow, temp_directory)
                else:
                    batches = _read_batches(table, sizes, max_batch_bytes)
                for batch in batches:
                    yield from enumerate(_convert_batch(batch, path, row_number), row_number)
                    row_number += len(batch)
        except InputError:
            raise
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            if isinstance(error, OSError) and error.errno:  # a full disk is no fault of the file
                raise
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"{path}, row {row_number:,}: not readable as Parquet ({cause}): write it again"
            ) from error


def _read_batches(table: Any, sizes: list[RowGroupSize], batch_bytes: int) -> Iterator[Any]:
    """Yield `table` in batches of one row or at most `batch_bytes`, freeing the pages of each row group."""
    import pyarrow

    for index, size in enumerate(sizes):
        row_count = max(1, min(_MAX_BATCH_ROWS, batch_bytes // size.row_bytes))
        yield from table.iter_batches(row_count, row_groups=[index], use_threads=False)
        pyarrow.default_memory_pool().release_unused()


def _spool_batches(batches: Iterator[Any], schema: Any, temp_directory: Path | None) -> Iterator[Any]:
    """Write all `batches` to an unnamed file in `temp_directory`, then yield them from that file."""
    from pyarrow import ipc

    with tempfile.TemporaryFile(dir=temp_directory) as file:
        with ipc.new_stream(file, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        file.seek(0)
        yield from ipc.open_stream(file)


def _convert_batch(batch: Any, path: str, first_row_number: int) -> Iterator[dict[str, Any]]:
    """Yield the rows of `batch` as dicts, enforcing the limits on a row before it is converted."""
    import pyarrow

    if batch.nbytes <= _CONVERSION_BYTES:
        yield from batch.to_pylist()
    elif middle := len(batch) // 2:
        yield from _convert_batch(batch.slice(0, middle), path, first_row_number)
        yield from _convert_batch(batch.slice(middle), path, first_row_number + middle)
    elif batch.nbytes > MAX_RECORD_BYTES:
        raise files.create_record_size_error(path, first_row_number)
    elif sum(map(_count_values, batch.columns)) > MAX_ROW_VALUES:
        raise create_value_limit_error(f"{path}, row {first_row_number:,}")
    else:
        pyarrow.default_memory_pool().release_unused()  # the decoder's temporary buffers
        yield dict(zip(batch.schema.names, map(_convert_cell, batch.columns), strict=True))


def _is_token_list(array: Any) -> bool:
    return str(getattr(array.type, "value_type", "")).endswith("string") and hasattr(array, "flatten")


def _count_values(array: Any) -> int:
    """Return the number of values in `array` at all levels of nesting. A token list counts as one."""
    from pyarrow import types

    if types.is_struct(array.type):
        return len(array) + sum(map(_count_values, array.flatten()))
    if types.is_map(array.type):
        return len(array) + 3 * (array.offsets[-1].as_py() - array.offsets[0].as_py())
    if hasattr(array, "flatten") and not _is_token_list(array):
        return len(array) + _count_values(array.flatten())
    return len(array)


def _convert_cell(array: Any) -> Any:
    """Return the one value of `array`. Equal strings of a token list share one object."""
    if not _is_token_list(array) or array.null_count or (tokens := array.flatten()).null_count:
        return array.to_pylist()[0]
    starts = range(0, len(tokens), _TOKEN_SLICE_LENGTH)
    return [
        intern(token) for start in starts for token in tokens.slice(start, _TOKEN_SLICE_LENGTH).to_pylist()
    ]
