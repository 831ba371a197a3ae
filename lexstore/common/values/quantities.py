"""Reading numbers that are written with a unit or with digit separators: `$3.25`, `1,850`, `12 %`."""

import re
from functools import lru_cache
from typing import NamedTuple

INTEGER_RANGE = range(-(2**63), 2**63)  # what SQLite holds exactly
MAX_NUMBER_LENGTH = 80

_CURRENCY = r"(?:US|[ACR])?\$|[€£¥₹₽₩₺₴]|USD|EUR|GBP|CHF|JPY"
_MEASURE = r"%|‰|°[CF]?|kg|g|lbs?|km|cm|mm|mi|ms|min|h|[kKMG]B|years|days|pages|words|kr|zł"
_QUANTITY = re.compile(
    rf"(?P<sign>[-+−]?)(?:(?P<prefix>{_CURRENCY}) ?(?P<inner_sign>[-−]?))?"
    r"(?P<digits>[0-9][0-9.,'’ ]*?|\.[0-9]+)(?P<exponent>[eE][-+][0-9]{1,2})?"
    rf"(?: ?(?P<suffix>{_CURRENCY}|{_MEASURE}))?"
)
_CURRENCY_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥"}
_DIGITS_BY_DECIMAL_MARK = {
    mark: re.compile(rf"([0-9]*|[1-9][0-9]{{0,2}}(?:[{separator}'’ ][0-9]{{3}})+)(?:[{mark}]([0-9]+))?")
    for mark, separator in (".,", ",.")
}


class Quantity(NamedTuple):
    """A number under each decimal mark (None where that reading is invalid), and its unit or ""."""

    point_value: int | float | None
    comma_value: int | float | None
    unit: str


@lru_cache(1 << 13)
def parse_quantity(text: str) -> Quantity | None:
    """Return the readings of `text`, or None if it is not a number."""
    match = _QUANTITY.fullmatch(text) if len(text) <= MAX_NUMBER_LENGTH else None
    if match is None or (match["prefix"] and match["suffix"]):
        return None
    point_value, comma_value = _parse_digits(match, "."), _parse_digits(match, ",")
    if point_value is None and comma_value is None:
        return None
    unit = match["prefix"] or match["suffix"] or ""
    return Quantity(point_value, comma_value, _CURRENCY_SYMBOLS.get(unit, unit))


def _parse_digits(match: re.Match[str], decimal_mark: str) -> int | float | None:
    parts = _DIGITS_BY_DECIMAL_MARK[decimal_mark].fullmatch(match["digits"])
    if parts is None:
        return None
    integer_digits = parts[1] if parts[1].isdigit() else re.sub("[^0-9]", "", parts[1])
    is_integer = not (parts[2] or match["exponent"])
    value = (
        int(integer_digits)
        if is_integer
        else float(f"{integer_digits}.{parts[2] or 0}{match['exponent'] or ''}")
    )
    return -value if match["inner_sign"] or match["sign"] in ("-", "−") else value
