"""Classifying and converting one cell of metadata.

A cell's form is `category:variant:unit`, with empty trailing parts omitted. Forms are stored, in
`metadata_columns`, so their names are part of the format.

- `number`, a JSON number: its digit count, `fraction`, `compact_date` (YYYYMMDD) or `large` (over 64 bits).
- `numeral`, text that is a number: `plain`, `padded`, `boolean` or `large`; or by its decimal mark, `point`,
  `comma`, `either_point` (1.850) or `either_comma` (1,850).
- `iso`, a date in ISO 8601: `month`, `day`, `time` or `offset`.
- `date`, any other date: `month`, `named` (one reading), `day_first`, `month_first` or `either`.
- `missing`, a marker such as NA, and `null`.
- `text`: no variant, `year_first` (1850s), `clock` (09:30) or `irregular` (changed by `normalise_text`).
"""

import json
import re
from collections import Counter
from datetime import datetime
from functools import lru_cache
from typing import Any

from lexstore.common.tokeniser import normalise_unicode
from lexstore.common.values.cell_text import MISSING_MARKERS, UNICODE_SPACE
from lexstore.common.values.dates import format_epoch, get_epoch_scale, parse_compact_date, parse_date
from lexstore.common.values.quantities import INTEGER_RANGE, MAX_NUMBER_LENGTH, Quantity, parse_quantity

# The forms whose converted values are retained in `metadata_values`.
STORED_FORMS = re.compile("date|numeral:(?:point|comma|either|plain:)")
_BOOLEANS = {"true": 1, "false": 0}
_SPACES = re.compile(f"(?: |{UNICODE_SPACE.pattern})+")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u2060\ufeff]")
# A shortcut for most text: ASCII words, of which the first starts no date, currency code or boolean.
_PLAIN_TEXT = re.compile(
    "(?!mon|tue|wed|thu|fri|sat|sun|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|true|false|usd?|eur|gbp|chf|jpy)"
    r"[a-z][a-z0-9][!-~]*+(?: [!-~]++)*+",
    re.ASCII | re.IGNORECASE,
)
_DIGIT = re.compile("[0-9]")
_SORTABLE_PREFIX = re.compile("(?P<year_first>[0-9]{4})(?![0-9])|(?P<clock>[0-9]{2}:[0-9]{2}[0-9:.]*$)")
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?:(?P<time>[T ]\d\d:\d\d:\d\d)(?:\.\d+)?(?:Z|(?P<offset>[-+](?:0\d|1[0-4]):\d\d))?)?",
    re.ASCII,
)


def normalise_spaces(text: str) -> str:
    """Return `text` in NFC, without invisible characters, and with one plain space for each run of spaces."""
    if text.isascii() and "  " not in text:
        return text
    return normalise_unicode("NFC", _SPACES.sub(" ", _INVISIBLE.sub("", text)))


def normalise_text(text: str) -> str:
    """Return `text` as conditions compare it."""
    return normalise_spaces(text).strip()


def parse_metadata(text: Any) -> dict[str, Any]:
    """Return the JSON object in `text`, or an empty one if an edit has left anything else there."""
    try:
        cells = json.loads(text)
    except (ValueError, TypeError, RecursionError):
        return {}
    return cells if isinstance(cells, dict) else {}


def fold_heading(heading: str) -> str:
    """Return the key that `heading` shares with its variants in letter case, spacing and Unicode form."""
    return " ".join(normalise_text(heading.casefold()).split())


def is_missing(value: Any) -> bool:
    """Return whether the cell `value` is null or a marker such as NA."""
    return value is None or (isinstance(value, str) and normalise_text(value) in MISSING_MARKERS)


def count_forms(values: list[Any]) -> tuple[Counter[str], dict[str, str]]:
    """Return how many of the JSON `values` have each form, and the form of each string among them."""
    texts = [value for value in values if type(value) is str]
    non_text_values = (
        [value for value in values if type(value) is not str] if len(texts) < len(values) else []
    )
    distinct_texts = set(texts)
    is_short = max(map(len, distinct_texts), default=0) <= MAX_NUMBER_LENGTH
    classify_text = _classify_short_text if is_short else _classify_text
    form_by_text = dict(zip(distinct_texts, map(classify_text, distinct_texts), strict=True))
    counts = Counter(map(form_by_text.__getitem__, texts))
    if (
        set(map(type, non_text_values)) == {int}
        and min(non_text_values) >= 0
        and max(non_text_values) < 10**7
    ):  # too short for YYYYMMDD
        counts.update(
            {
                f"number:{length}": count
                for length, count in Counter(map(len, map(str, non_text_values))).items()
            }
        )
    else:
        counts.update(map(classify_cell, non_text_values))
    return counts, form_by_text


def classify_cell(value: Any) -> str:
    """Return the form of the JSON `value`."""
    if isinstance(value, str):
        return _classify_text(value)
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 2**63):
        return "number:fraction"
    if not isinstance(value, int | float):
        return "null" if value is None else "text"
    integer = int(value)
    if integer not in INTEGER_RANGE:
        return "number:large"
    return "number:compact_date" if parse_compact_date(integer) else f"number:{len(str(abs(integer)))}"


def _classify_text(cell: str) -> str:
    if _PLAIN_TEXT.fullmatch(cell) and cell not in MISSING_MARKERS:
        return "text"
    text = normalise_text(cell)
    if text in MISSING_MARKERS:
        return "missing"
    if len(text) <= MAX_NUMBER_LENGTH:
        if text.lower() in _BOOLEANS:
            return "numeral:boolean"
        if _DIGIT.search(text) and (form := _classify_date(text, cell) or _classify_numeral(text)):
            return form
    if text != cell:
        return "text:irregular"
    match = _SORTABLE_PREFIX.match(text)
    return f"text:{match.lastgroup}" if match else "text"


_classify_short_text = lru_cache(1 << 15)(_classify_text)


def _classify_date(text: str, cell: str) -> str | None:
    if match := _ISO.fullmatch(cell):
        try:
            datetime.fromisoformat(cell)
        except ValueError:
            return None
        return "iso:offset" if match["offset"] else "iso:time" if match["time"] else "iso:day"
    day_first, month_first = parse_date(text)
    if day_first is None or month_first is None:
        return "date:day_first" if day_first else "date:month_first" if month_first else None
    if len(day_first) == len("YYYY-MM"):
        return "iso:month" if day_first == cell else "date:month"
    return "date:named" if day_first == month_first else "date:either"


def _classify_numeral(text: str) -> str | None:
    quantity = parse_quantity(text)
    if quantity is None:
        return None
    point_value, comma_value, unit = quantity
    if point_value is None or comma_value is None:
        variant = "comma" if point_value is None else "point"
    elif point_value != comma_value:
        variant = "either_comma" if "," in text else "either_point"
    elif isinstance(point_value, int) and point_value not in INTEGER_RANGE:
        variant = "large"
    else:
        variant = "padded" if text.isdigit() and text[0] == "0" and len(text) > 1 else "plain"
    return f"numeral:{variant}:{unit}" if unit else f"numeral:{variant}"


def read_quantity(text: str) -> Quantity | None:
    """Return the possible numeric interpretations of `text`, where true is 1 and false is 0, or None."""
    text = normalise_text(text)
    value = _BOOLEANS.get(text.lower())
    return parse_quantity(text) if value is None else Quantity(value, value, "")


def convert_to_sql(value: Any) -> Any:
    """Return the JSON `value` as `json_extract` would, but an integer beyond 64 bits as exact text."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return str(value) if isinstance(value, int) and value not in INTEGER_RANGE else value


def convert_to_stored_values(text: str, form: str) -> tuple[str, str | None]:
    """Return the `value` and `alternative_value` of `metadata_values` for the cell `text` of `form`."""
    if form.startswith("date"):
        first, second = parse_date(normalise_text(text))
    else:
        first, second = (None if number is None else str(number) for number in read_quantity(text)[:2])  # type: ignore[index]
    return str(first or second), second if first and second != first else None


def convert_to_number(value: Any, has_decimal_comma: bool) -> int | float | None:
    """Return the cell `value` as a number, or None. `has_decimal_comma` decides cells such as `1,850`."""
    if not isinstance(value, str):
        return value if isinstance(value, int | float) else None
    if value.isascii() and value.isdigit() and len(value) <= MAX_NUMBER_LENGTH:
        return int(value)
    quantity = read_quantity(value)
    if quantity is None:
        return None
    if quantity.point_value is None or (has_decimal_comma and quantity.comma_value is not None):
        return quantity.comma_value
    return quantity.point_value


def convert_to_date(value: Any, is_day_first: bool) -> str | None:
    """Return the cell `value` as ISO 8601 text, or None. `is_day_first` decides cells such as `3/4/1850`.

    A number is a year, a date written YYYYMMDD, or a Unix time in the unit that its size implies.
    """
    if isinstance(value, str):
        text = normalise_text(value)
        day_first, month_first = parse_date(text)
        if day_first or month_first or not re.fullmatch("[0-9]{3,19}", text):
            return (day_first or month_first) if is_day_first else (month_first or day_first)
        value = int(text)
    if not isinstance(value, int | float) or not abs(value) < 2**63:
        return None
    if value == int(value) and (compact_date := parse_compact_date(int(value))):
        return compact_date
    if scale := get_epoch_scale(len(str(abs(int(value))))):
        return format_epoch(value / scale) if value / scale > -6e10 else None
    return f"{int(value):04}" if value == int(value) and 100 <= value <= 9999 else None
