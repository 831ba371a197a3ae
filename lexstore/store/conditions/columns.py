"""A column of metadata: what the forms of all its cells imply."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from lexstore.common.values.dates import get_epoch_scale

Kind = Literal["number", "date", "text"]

_TEMPORAL_HEADING = re.compile(r"date|time|created|updated|published|posted|epoch|utc|_at$|^ts$|^day$", re.I)

_PERIOD_HEADING = re.compile(r"month|period|yyyymm|^ym$", re.I)
_DATE_HEADING = re.compile(r"(?<![a-z])date(?:time)?$", re.I)


@dataclass
class Column:
    """The `headings` that name one column, and the number of its cells of each form (see `cells.py`)."""

    headings: list[str] = field(default_factory=list)
    form_counts: Counter[str] = field(default_factory=Counter)

    @property
    def name(self) -> str:
        """The heading by which messages name the column."""
        return self.headings[0]

    @cached_property
    def _forms(self) -> list[list[str]]:
        return [f"{form}::".split(":")[:3] for form in self.form_counts]

    def has_form(self, *patterns: str) -> bool:
        """Return whether a cell matches one of `patterns`, each a `category` or a `category:variant`."""
        return any(
            category in patterns or f"{category}:{variant}" in patterns
            for category, variant, _ in self._forms
        )

    def has_only(self, *patterns: str) -> bool:
        """Return whether every cell matches one of `patterns`, as in `has_form`."""
        return all(
            category in patterns or f"{category}:{variant}" in patterns
            for category, variant, _ in self._forms
        )

    @property
    def has_dates(self) -> bool:
        """Whether some cell is a date."""
        return self.has_form("iso", "date")

    @property
    def has_numbers(self) -> bool:
        """Whether some cell is a number."""
        return self.has_form("number", "numeral")

    @property
    def has_only_clock_times(self) -> bool:
        """Whether the cells are times of day, such as `09:30`, which SQLite's date functions read."""
        return self.has_form("text:clock") and self.has_only("text:clock", "missing")

    @property
    def is_plain_text(self) -> bool:
        """Whether some cell is text, and none is a number, true or false."""
        return self.has_form("text") and not self.has_numbers

    @property
    def kind(self) -> Kind:
        """The column's one kind. Years among dates are dates, and one cell of text makes the column text."""
        if self.has_form("text") or self.has_only("missing"):
            return "text"
        return "date" if self.has_dates else "number"

    @property
    def can_be_missing(self) -> bool:
        """Whether a marker such as NA means a missing value. Among words alone it is a word."""
        return self.has_numbers or self.has_dates

    @property
    def has_large_numbers(self) -> bool:
        """Whether some integer needs more than 64 bits."""
        return self.has_form("number:large", "numeral:large")

    @property
    def has_coarse_dates(self) -> bool:
        """Whether, read as dates, some cells may be whole years or months."""
        return self.has_form("iso:month", "date:month", "number:3", "number:4", "numeral")

    @property
    def has_mixed_units(self) -> bool:
        """Whether the numbers differ in unit. A bare number shares the unit of others, unless that is %."""
        return len(self.units if "%" in self.units else self.units - {""}) > 1

    @property
    def units(self) -> set[str]:
        """The units of the numbers, with "" for numbers that have none."""
        return {unit for category, _, unit in self._forms if category in ("number", "numeral")}

    @property
    def is_day_first(self) -> bool | None:
        """Whether the day precedes the month in a cell such as `3/4/1850`, or None if that is unknown."""
        day_first, month_first = self.has_form("date:day_first"), self.has_form("date:month_first")
        return day_first if day_first != month_first else None

    @property
    def has_decimal_comma(self) -> bool | None:
        """Whether `1,850` and `1.850` are 1.85 and 1850, or None if that is unknown."""
        comma, point = self.has_form("numeral:comma"), self.has_form("numeral:point")
        if comma != point:
            return comma
        if not self.has_form("numeral:either_point", "numeral:either_comma"):
            return False
        return None if comma or self.has_form("numeral:either_point", "number:fraction") else False

    @property
    def epoch_scale(self) -> int | None:
        """The units per second if the cells are JSON numbers that can be Unix times in one unit."""
        digit_counts = {int(variant) for _, variant, _ in self._forms if variant.isdigit()}
        if not digit_counts or self.has_form("numeral", "iso", "date", "number:large"):
            return None
        longest = max(digit_counts)
        # Shorter values are times near 1970, unless a gap shows that they are in a coarser unit.
        if longest > 11 and 10 in digit_counts and not digit_counts & {longest - 1, longest - 2}:
            return None
        return get_epoch_scale(longest)

    @property
    def may_have_serial_dates(self) -> bool:
        """Whether the heading and the numbers suggest spreadsheet serial dates (44197, 44197.5) or YYYYMM."""
        if not (self.headings and self.has_only("number:5", "number:6", "number:fraction", "missing")):
            return False
        if self.has_form("number:fraction"):  # of unknown magnitude, so it could be a duration
            return bool(_DATE_HEADING.search(self.name))
        return bool(_TEMPORAL_HEADING.search(self.name) or _PERIOD_HEADING.search(self.name))

    @property
    def has_numeric_dates(self) -> bool:
        """Whether the numbers are dates (YYYYMMDD or Unix times), so that a bare year means that year."""
        if self.has_form("number:compact_date") and self.has_only("number:compact_date", "missing", "text"):
            return True
        is_long = not self.has_form(*(f"number:{digit_count}" for digit_count in range(2, 8)))
        return is_long and self.epoch_scale is not None and bool(_TEMPORAL_HEADING.search(self.name))


def format_heading(heading: str) -> str:
    """Return `heading` as an SQL condition must write it."""
    return heading if heading.isidentifier() else '"' + heading.replace('"', '""') + '"'
