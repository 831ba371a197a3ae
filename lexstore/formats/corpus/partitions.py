"""Tables that Hive, Spark or Arrow wrote as directories: `year=1850/part-0.parquet` beside marker files."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lexstore.common.tokeniser import normalise_unicode

_MARKER = re.compile(
    r"_SUCCESS|_(?:common_)?metadata|_spark_metadata|_temporary|_(?:started|committed)_\w+|.*\.crc|.*_\$folder\$"
)
_PARTITION = re.compile(r"([^=]+)=([^=]*)")
_NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"
_PADDED_NUMBER = re.compile(r"0[0-9]")  # as in month=01


def is_marker(name: str) -> bool:
    """Return whether the file or directory `name` is a writer's bookkeeping rather than data."""
    return _MARKER.fullmatch(name) is not None


def parse_partition_values(path: str) -> dict[str, str]:
    """Return the column values in the `name=value` directories directly above the file at `path`."""
    values: list[tuple[str, str]] = []
    for directory in Path(os.path.abspath(path)).parents:
        if not (match := _PARTITION.fullmatch(directory.name)):
            break
        name, value = (normalise_unicode("NFC", unquote(part)) for part in match.groups())
        if value != _NULL_VALUE:
            values.append((name, value[1:] if _PADDED_NUMBER.fullmatch(value) else value))
    return dict(reversed(values))


def add_columns(numbered_rows: Iterable[tuple[int, Any]], path: str) -> Iterable[tuple[int, Any]]:
    """Return `numbered_rows` with the partition values of `path`. A row's own cell takes precedence."""
    values = parse_partition_values(path)
    if not values:
        return numbered_rows
    return (
        (number, values | dict(row) if isinstance(row, Mapping) else row) for number, row in numbered_rows
    )
