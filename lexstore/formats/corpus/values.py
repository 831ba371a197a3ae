"""Conversion of a table's cells, or a user's objects, to text, tokens and metadata."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from lexstore.common.errors import InputError
from lexstore.common.limits import MAX_NESTING
from lexstore.common.tokeniser import normalise_unicode
from lexstore.common.values.cell_text import UNICODE_SPACE
from lexstore.common.values.quantities import INTEGER_RANGE, MAX_NUMBER_LENGTH

# No leading zero and at most 18 digits: a postcode or a long serial number is not a quantity.
_NUMBER = re.compile(  # and an exponent needs a point or a sign: 1e5 may be a shelf mark
    r"[-+−]?(?:0|[1-9][0-9]{0,17}|(?=\.[0-9]))(\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{2})?"
)
_MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)[T ]00:00(?::00(?:\.0+)?)?(?:Z|\+00:00)?")
_DATE = re.compile(
    r"(?!\d{4}-\d\d-\d\d)(\d{4})[-/](\d\d?)[-/](\d\d?)"
    r"|(\d\d?)(?:st|nd|rd|th)?[- ]([A-Za-z]{3,9})[.,]?[- ](\d{4})"
    r"|([A-Za-z]{3,9})\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{4})"
)


class TextCell(str):
    """A cell that stays text, though it looks like a number."""


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN, or pandas' NA or NaT."""
    return value is None or (isinstance(value, float) and value != value) or _is_pandas_missing(value)


def _is_pandas_missing(value: Any) -> bool:
    return type(value).__name__ in ("NAType", "NaTType")


def parse_cell(cell: str) -> int | float | str:
    """Return `cell` as a number or as YYYY-MM-DD if it is unambiguously one, or else as NFC text."""
    if not cell.isascii():
        cell = UNICODE_SPACE.sub(" ", cell)
    elif cell.isdigit():
        return int(cell) if len(cell) <= 18 and (cell[0] != "0" or cell == "0") else cell
    elif cell[:1].isalpha() and not cell[-4:].isdigit():  # most text, which no pattern below matches
        return cell
    if match := _NUMBER.fullmatch(cell):
        return (float if match[1] else int)(cell.replace("−", "-"))
    if match := _DATE.fullmatch(cell):
        parts = " ".join(part for part in match.groups() if part)
        for date_format in ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
            with suppress(ValueError):
                return datetime.strptime(parts, date_format).date().isoformat()
    return compose_accents(_strip_midnight(cell))


def _strip_midnight(text: str) -> str:
    """Return the date `text` without the 00:00 that pandas adds, which sorts after the end of a range."""
    return match[1] if (match := _MIDNIGHT.fullmatch(text)) else text


def compose_accents(text: str) -> str:
    """Return `text` in NFC, the form that keyboards produce, so that a condition can match it."""
    return text if text.isascii() else normalise_unicode("NFC", replace_surrogates(text))


def replace_surrogates(text: str) -> str:
    """Return `text` with "?" for each lone surrogate, which UTF-8 cannot encode."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def validate_tokens(value: Any, location: str) -> list[str]:
    """Return the tokens `value` as a list of strings, or raise `InputError` naming `location`."""
    try:
        if not isinstance(value, bytes | Mapping | set):
            tokens = list(value)
            "".join(tokens)
            return tokens
    except TypeError:
        pass
    raise InputError(f"{location}: a document is a string or a list of strings, not {repr(value)[:60]}")


def _is_exact_integer(value: Decimal) -> bool:
    """Return whether `value` is an integer of scale 0, or one that a float may not hold exactly."""
    if not value.is_finite() or value.adjusted() > MAX_NUMBER_LENGTH or value != value.to_integral_value():
        return False
    return value.as_tuple().exponent == 0 or value.copy_abs() >= 2**53


def convert_to_json(value: Any, location: str, depth: int = 0) -> Any:
    """Return `value` as JSON-serialisable data: dates as ISO text, and NaN and infinity as None.

    `depth` is its nesting level, and `location` names its row in an error.
    """
    if isinstance(value, str):
        return replace_surrogates(value)
    if isinstance(value, Decimal) and _is_exact_integer(value):
        value = int(value)
    if isinstance(value, int):
        return value if value in INTEGER_RANGE else format(Decimal(value), "f")  # SQLite would round it
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if is_missing(value):
        return None
    if depth > MAX_NESTING:
        raise InputError(f"{location}: metadata is nested more than {MAX_NESTING} levels deep: flatten it")
    if isinstance(value, Mapping):
        return {
            replace_surrogates(str(key)): convert_to_json(item, location, depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [convert_to_json(item, location, depth + 1) for item in value]
    if type(value).__name__ == "datetime64":  # whose tolist() may give a count of nanoseconds
        return convert_to_json(value.astype("datetime64[us]").tolist(), location, depth + 1)
    if hasattr(value, "tolist"):
        return convert_to_json(value.tolist(), location, depth + 1)
    if hasattr(value, "isoformat"):
        return _strip_midnight(value.isoformat())
    return value.hex() if isinstance(value, bytes) else replace_surrogates(str(value))
