"""The rows of JSON Lines and JSON files, decoded in memory proportional to the size of one row."""

import io
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

from lexstore.common.errors import InputError
from lexstore.common.limits import MAX_NESTING, MAX_RECORD_BYTES
from lexstore.common.system.memory import MB, MemoryBudget
from lexstore.formats import files

MAX_ROW_VALUES = 200_000  # a value of 2 bytes in the file can take 400 bytes in memory
_LARGE_ROW_LENGTH = 4 * MB
_TOKENISER_BYTES = 64 * MB  # needed while the decoded row is still in memory
_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_STRUCTURE = re.compile(rf"(?:{_STRING}|[^\"\[\]{{}},]++)*+([\[\]{{}},])", re.DOTALL)
_TOKEN = re.compile(  # a list of at least 100 strings is a token list, and counts as one value
    rf"(?P<strings>\[(?:\s*+{_STRING}\s*+,){{99,}}+\s*+{_STRING}\s*+\])"
    rf'|(?P<value>[\[{{,])|(?P<constant>NaN|-?Infinity)|{_STRING}|".*',
    re.DOTALL,
)
_STRING_RUN = re.compile(rf"((?:\s*+,?+\s*+{_STRING}){{1,50000}}+)\s*+[,\]]", re.DOTALL)
_decode = json.JSONDecoder(strict=False).decode


def read_json_rows(
    lines: Iterator[tuple[int, str]], label: str, budget: MemoryBudget | None = None
) -> Iterator[tuple[int, Any]]:
    """Yield the row number and value of each of `lines`, or of each item if they form one JSON list."""
    is_first = True
    for line_number, line in lines:
        if not line or line.isspace():
            continue
        if is_first and _is_single_value_start(line, label):
            text = _join_lines(line, lines, label)
            del line
            yield from enumerate(_parse_items(text, label, line_number, budget), 1)
            return
        is_first = False
        row = _parse_row(line, label, line_number, budget)
        del line  # up to 128 MB, which the caller needs to process the row
        yield line_number, row


def _is_single_value_start(line: str, label: str) -> bool:
    """Return whether `line`, the first of the file `label`, starts one JSON value that spans the file.

    ["a", "b"] is two rows in a .json file, and one row in JSON Lines.
    """
    if not line.lstrip().startswith("["):
        return line.strip() == "{"
    return files.get_extension(label) == ".json" or line.lstrip("[ \t")[:1] in ("", "{")


def _join_lines(first_line: str, lines: Iterator[tuple[int, str]], label: str) -> str:
    buffer = io.BytesIO()
    buffer.write(first_line.encode(errors="surrogatepass"))
    for _, line in lines:
        buffer.write(b"\n" + line.encode(errors="surrogatepass"))
        if buffer.tell() > MAX_RECORD_BYTES:
            raise InputError(
                f"{label} is one JSON value of over {MAX_RECORD_BYTES >> 20} MB: write it one object a line"
            )
    return buffer.getvalue().decode(errors="surrogatepass")


def _parse_items(text: str, label: str, line_number: int, budget: MemoryBudget | None) -> Iterator[Any]:
    """Yield the items of the JSON list `text`, or its one value. A large list is decoded item by item."""
    if not _may_exceed_limit(text) or not re.match(r"\s*\[", text):
        value = _parse_row(text, label, line_number, budget)
        yield from value if isinstance(value, list) else [value]
        return
    start = offset = text.index("[") + 1
    depth = 1
    while depth and (match := _STRUCTURE.match(text, offset)):
        offset = match.end()
        depth += (match[1] in "[{") - (match[1] in "]}")
        if (depth, match[1]) in ((1, ","), (0, "]")):
            yield _parse_row(text[start : offset - 1], label, line_number, budget)
            line_number += text.count("\n", start, offset)
            start = offset
    if depth or start != offset or text[offset:].strip():
        raise InputError(
            f"{label}, line {line_number:,}: not JSON (the list is unclosed, or data follows it): "
            "write one object a line, or one list of objects"
        )


def _may_exceed_limit(text: str) -> bool:
    return len(text) > MAX_ROW_VALUES and sum(map(text.count, ",[{")) > MAX_ROW_VALUES


def _parse_row(text: str, label: str, line_number: int, budget: MemoryBudget | None) -> Any:
    try:
        if len(text) > MAX_ROW_VALUES:
            return _decode_large_row(text, f"{label}, line {line_number:,}", budget)
        return _decode(text)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        line_number += error.lineno - 1
        error_detail = (
            f"not JSON at column {error.colno} ({error.msg}): write one object a line, or one list of objects"
        )
    except RecursionError:
        error_detail = f"nested more than {MAX_NESTING} levels deep: flatten it"
    except ValueError:
        error_detail = "a number has thousands of digits: put it in quotes"
    raise InputError(f"{label}, line {line_number:,}: {error_detail}")


def _decode_large_row(text: str, location: str, budget: MemoryBudget | None) -> Any:
    """Enforce `MAX_ROW_VALUES` on `text`, and decode it with the strings of its token lists shared.

    Each token list is replaced by NaN, for which the decoder calls `parse_constant` in document order.
    """
    value_count = 0
    substitutions = []
    for match in _TOKEN.finditer(text) if _may_exceed_limit(text) else ():
        value_count += match.lastgroup != "strings" and match.lastgroup is not None
        if value_count > MAX_ROW_VALUES:
            raise create_value_limit_error(location)
        if match.lastgroup in ("strings", "constant"):
            substitutions.append(match)
    if budget and len(text) > _LARGE_ROW_LENGTH:
        budget.require_bytes(sys.getsizeof(text) + _TOKENISER_BYTES, f"the row at {location}")
    starts = [0, *(match.end() for match in substitutions)]
    ends = [*(match.start() for match in substitutions), len(text)]
    masked_json = "NaN".join(text[start:end] for start, end in zip(starts, ends, strict=True))
    values = (
        _decode_strings(text, *match.span(), location, budget)
        if match["constant"] is None
        else float(match[0])
        for match in substitutions
    )
    try:
        return json.loads(masked_json, strict=False, parse_constant=lambda _: next(values))
    except json.JSONDecodeError as error:
        offset = error.pos
        for match in substitutions if error.doc is masked_json else ():
            offset += match.end() - match.start() - len("NaN") if match.start() < offset else 0
        raise json.JSONDecodeError(error.msg, text, offset) from error


def _decode_strings(text: str, start: int, end: int, location: str, budget: MemoryBudget | None) -> list[str]:
    """Decode the list of strings `text[start:end]` in slices, so that equal strings share one object."""
    strings: list[str] = []
    shared: dict[str, str] = {}
    for match in _STRING_RUN.finditer(text, start + 1, end):
        if len(shared) > MAX_ROW_VALUES:  # mostly distinct strings gain nothing from the table
            shared.clear()
        strings += (shared.setdefault(string, string) for string in _decode(f"[{match[1]}]"))
        if budget and len(strings) > MAX_ROW_VALUES:
            budget.require_bytes(16 * len(strings), f"the list of strings in {location}")
    return strings


def create_value_limit_error(location: str) -> InputError:
    """Return the error for the row at `location`, which has more than `MAX_ROW_VALUES` nested values."""
    return InputError(
        f"{location}: the row exceeds the limit of {MAX_ROW_VALUES:,} nested values (a token list counts as "
        "one): remove the large field, or split the row"
    )
