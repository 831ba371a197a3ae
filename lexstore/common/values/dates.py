"""Reading dates and time stamps as ISO 8601 text, without guessing.

A result keeps the precision of its input (`1850-03`, `1850-03-14`, `1850-03-14T09:30:00`), its local time
and its UTC offset. Results therefore sort as text, and a period is a prefix of every date within it.
"""

import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache

_MAX_DATE_LENGTH = 80
_EPOCH = datetime(1970, 1, 1)
_ZONE_OFFSETS = {
    **dict.fromkeys(("z", "ut", "utc", "gmt"), "+00:00"),
    "edt": "-04:00",
    "est": "-05:00",
    "cdt": "-05:00",
    "cst": "-06:00",  # as RFC 5322 defines them
    "mdt": "-06:00",
    "mst": "-07:00",
    "pdt": "-07:00",
    "pst": "-08:00",
    "bst": "+01:00",
    "cet": "+01:00",
    "cest": "+02:00",
}
_TIME = re.compile(
    r"(?:T|,? (?:at )?)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?:(?P<half>[ap])\.?m\b\.?)?"
    rf"(?: ?(?P<zone>{'|'.join(_ZONE_OFFSETS)})\b)?"
    r"(?: ?(?P<hours>[-+](?:[01]\d|2[0-3])):?(?P<minutes>[0-5]\d)?)?(?: \([a-z ]+\))?(?P<year> \d{4})?$",
    re.ASCII | re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)(?:\2(\d\d?))?", re.ASCII)
_YEAR_LAST = re.compile(r"(?:(\d\d?)[-/.] ?)?(\d\d?)[-/.] ?(\d{4})", re.ASCII)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED_MONTH = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"(?P<date>(?:{_DAY}\.?[-/ ]?(?:of )?{_MONTH}|{_MONTH}[-/ ]{_DAY}\b|(?P<month>{_MONTH}))"
    r",?[-/ ]?[1-9]\d{3})",
    re.ASCII | re.IGNORECASE,
)


@lru_cache(1 << 13)
def parse_date(text: str) -> tuple[str | None, str | None]:
    """Return the day-first and the month-first reading of `text`. Each is None if it is not a valid date.

    The readings are equal unless `text` has a numeric day and month before its year.
    """
    if len(text) > _MAX_DATE_LENGTH:
        return None, None
    match = _TIME.search(text, max(0, text.find(":") - len(", at 00"))) if ":" in text else None
    if match is None:
        return _parse_day(text)
    day_first, month_first = _parse_day(text[: match.start()] + (match["year"] or ""))
    suffix = _format_time(match)
    if suffix is None or len(day_first or month_first or "") < len("YYYY-MM-DD"):
        return None, None
    return day_first and day_first + suffix, month_first and month_first + suffix


def parse_compact_date(number: int) -> str | None:
    """Return the date that `number` encodes as YYYYMMDD, YYYYMMDDHHMM or YYYYMMDDHHMMSS, or None."""
    digits = str(number)
    if len(digits) not in (8, 12, 14) or digits[0] not in "12" or digits[4:6] > "12":
        return None
    try:
        value = datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}").isoformat()
    except ValueError:
        return None
    return value if digits[8:] else value[: len("YYYY-MM-DD")]


def format_epoch(seconds: float) -> str:
    """Return the UTC time stamp that lies `seconds` after the start of 1970."""
    return (_EPOCH + timedelta(seconds=seconds)).isoformat() + "+00:00"


def get_epoch_scale(digit_count: int) -> int | None:
    """Return the units per second of a Unix time with `digit_count` digits, or None if it is implausible."""
    return 1000 ** max(0, (digit_count - 9) // 3) if 9 <= digit_count <= 19 else None


@lru_cache(1 << 15)
def _parse_day(text: str) -> tuple[str | None, str | None]:
    if match := _YEAR_LAST.fullmatch(text):
        second, year = int(match[2]), int(match[3])
        if match[1]:
            return _format_day(year, second, int(match[1])), _format_day(year, int(match[1]), second)
        value = None if "." in text else _format_day(year, second, None)
    elif match := _YEAR_FIRST.fullmatch(text):
        day = int(match[4]) if match[4] else None
        value = None if match[2] == "." and day is None else _format_day(int(match[1]), int(match[3]), day)
    elif match := _NAMED_MONTH.fullmatch(text):
        value = _parse_named_month(match["date"], has_day=not match["month"])
    else:
        value = None
    return value, value


def _parse_named_month(text: str, has_day: bool) -> str | None:
    from dateutil import parser

    try:
        parsed = parser.parse(text.replace(".", " "), default=_EPOCH)
    except (ValueError, OverflowError):
        return None
    if parsed.year != int(text[-4:]):
        return None
    return _format_day(parsed.year, parsed.month, parsed.day if has_day else None)


def _format_day(year: int, month: int, day: int | None) -> str | None:
    try:
        return date(year, month, 1).isoformat()[:7] if day is None else date(year, month, day).isoformat()
    except ValueError:
        return None


def _format_time(match: re.Match[str]) -> str | None:
    hour = int(match["hour"])
    if match["half"] and hour <= 12:
        hour = hour % 12 + (12 if match["half"] in "pP" else 0)
    try:
        clock = time.fromisoformat(f"{hour:02}{match['rest']}").isoformat()
    except ValueError:
        return None
    if match["hours"]:
        return f"T{clock}{match['hours']}:{match['minutes'] or '00'}"
    return f"T{clock}{_ZONE_OFFSETS[match['zone'].lower()] if match['zone'] else ''}"
