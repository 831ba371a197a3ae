"""The operands of a comparison, and the SQL that reads one as a number, as a date or as text."""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lexstore.common.errors import InputError
from lexstore.store.conditions.cells import STORED_FORMS, normalise_spaces
from lexstore.store.conditions.columns import Column, format_heading


class KindError(InputError):
    """The two sides of a comparison have no kind in common."""


class Check(NamedTuple):
    """If the condition is NULL for a row that meets `test_sql`, it is rejected because of `cell_sql`."""

    test_sql: str
    cell_sql: str
    label: str
    error_detail: str


@dataclass
class Translation:
    """The state of one translation. `assumptions` gives the readings to use where a column shows none."""

    assumptions: dict[str, bool] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    ambiguities: dict[str, str] = field(default_factory=dict)  # the message for each assumption that was used

    def bind_value(self, value: Any) -> str:
        """Return the placeholder of a new parameter that holds `value`."""
        name = f"lexstore_{len(self.parameters)}"
        self.parameters[name] = value
        return f":{name}"

    def bind_unit(self, unit: str) -> str:
        """Return the placeholder of a parameter that holds `unit`. Equal units share one, and so one test."""
        name = f"lexstore_unit_{unit.encode().hex()}"
        self.parameters[name] = unit
        return f":{name}"

    def assume_day_first(self, subject: str) -> bool:
        """Return the assumed order of day and month in `subject`, and record that it was assumed."""
        message = f"{subject} can be read day first or month first: write dates as YYYY-MM-DD"
        self.ambiguities.setdefault("day_first", message)
        return self.assumptions.get("day_first", False)

    def assume_fraction(self, number: float, label: str) -> bool:
        """Return whether `number` is assumed to be a fraction of 1 in a comparison with percentages.

        `label` names the percentage column in the message of the ambiguity that this records.
        """
        message = (
            f"{label} holds percentages, and {number} can mean '{number}%' or '{number * 100:g}%': write one"
        )
        self.ambiguities.setdefault("fraction", message)
        return self.assumptions.get("fraction", False)

    def assume_decimal_comma(self, subject: str) -> bool:
        """Return the assumed decimal mark of `subject`, and record that it was assumed."""
        message = f"in {subject}, a comma or a point can mark decimals or thousands: write 1850 or 1.85"
        self.ambiguities.setdefault("decimal_comma", message)
        return self.assumptions.get("decimal_comma", False)


class Constant(NamedTuple):
    """A literal `value`, and its `sql` as written. An unquoted date has its text as `value`."""

    value: str | int | float
    sql: str


class Untyped(NamedTuple):
    """An expression of unknown kind, such as a subquery."""

    sql: str


@dataclass
class Field:
    """A metadata column, or an expression whose possible values `column` describes.

    `cell_sql` gives the value as it is stored, and `label` names it in messages.
    """

    translation: Translation
    label: str
    cell_sql: str
    column: Column
    stored_value_sql: str | None = None  # a look-up in `metadata_values`, with {} for the selected expression
    normalise_literal: Callable[[str], str] = normalise_spaces  # as its own text has been normalised

    @property
    def is_column(self) -> bool:
        """Whether this is a metadata column."""
        return bool(self.column.headings)

    @property
    def sql(self) -> str:
        """The value in the column's own kind. A cast makes SQLite convert what it is compared with."""
        column = self.column
        if not self.is_column:
            return self.cell_sql
        if column.kind == "date":
            return f"CAST({self.build_date_sql()} AS TEXT)"
        if column.kind == "number" and not column.has_large_numbers:
            return f"CAST({self.build_number_sql()} AS NUMERIC)"
        if column.kind == "text" and column.has_numbers:
            return self.build_cell_sql()
        return self.build_text_sql()

    def build_text_sql(self) -> str:
        """Return SQL for the value as it is written."""
        return f"CAST({self.build_cell_sql()} AS TEXT)" if self.is_column else self.cell_sql

    def build_number_sql(self, as_key: bool = False) -> str:
        """Return SQL for the value as a number, or NULL. `as_key` gives a `format_number_key` instead."""
        column = self.column
        if not (as_key or column.has_form("numeral", "number:large")):
            if column.has_only("number"):
                return self.cell_sql
            return f"nullif(min({self.cell_sql}, 9e999), 9e999)"  # text sorts after infinity
        has_comma = column.has_decimal_comma
        if has_comma is None:
            has_comma = self.translation.assume_decimal_comma(f"the cells of {self.label}")
        if as_key:
            return f"lexstore_number_key({self.cell_sql}, {has_comma:d})"
        sql = f"lexstore_number({self.cell_sql}, {has_comma:d})"
        return sql if column.has_dates else self._build_stored_value_sql(sql, has_comma, "NUMERIC")

    def build_date_sql(self) -> str:
        """Return SQL for the value as ISO 8601 text, or NULL."""
        column = self.column
        if column.has_only("iso"):
            return self.cell_sql
        if column.has_only("iso", "missing"):
            return f"CASE WHEN {self.cell_sql} GLOB '[0-9]*' THEN {self.cell_sql} END"
        if scale := column.epoch_scale:
            return f"datetime({self.build_number_sql()} / {scale}.0, 'unixepoch')"
        is_day_first = column.is_day_first
        if is_day_first is None and column.has_form("date:either"):
            is_day_first = self.translation.assume_day_first(f"dates such as 3/4/1850 in {self.label}")
        sql = f"lexstore_date({self.cell_sql}, {bool(is_day_first):d})"
        return (
            sql if column.has_form("numeral") else self._build_stored_value_sql(sql, not is_day_first, "TEXT")
        )

    def require_value(self, value_sql: str, error_detail: str) -> str:
        """Return `value_sql`, and reject with `error_detail` a row that is undecidable because it is NULL."""
        test_sql = f"{value_sql} IS NULL AND NOT lexstore_is_missing({self.cell_sql})"
        self.translation.checks.append(Check(test_sql, self.cell_sql, self.label, error_detail))
        return value_sql

    def require_number(self, as_key: bool = False) -> str:
        """Return the SQL of `build_number_sql` for `as_key`, with a check for non-numeric cells."""
        sql = self.build_number_sql(as_key)
        return (
            sql
            if self.column.kind == "number"
            else self.require_value(sql, self._describe_mismatch("a number"))
        )

    def require_boolean(self) -> str:
        """Return SQL for the value as a truth value, with a check for cells of text, such as `yes`."""
        if not self.is_column or self.column.kind != "text":
            return self.sql
        error_detail = f"neither true nor false. Compare it with a value, as in {self.label} = '...'"
        if self.column.is_plain_text:
            raise KindError(f"{self.label} holds text, which is {error_detail}")
        return self.require_value(self.build_number_sql(), error_detail)

    def require_date(self) -> str:
        """Return `build_date_sql`, with a check for cells that are not dates."""
        sql = self.build_date_sql()
        if self.column.has_only("iso", "date", "missing"):
            return sql
        return self.require_value(sql, self._describe_mismatch("a date such as YYYY-MM-DD"))

    def _describe_mismatch(self, expected: str) -> str:
        if self.is_column and self.column.kind == "date" and expected == "a number":
            return f"a date, not a number. For its year, write strftime('%Y', {self.label})"
        hint = "Correct such cells" if self.is_column else "To compare text, put the value in 'single quotes'"
        return f"not {expected}. {hint}, or leave them out with: {self.label} NOT IN ({{cells}}) AND ..."

    def build_cell_sql(self) -> str:
        """Return SQL for the normalised cell. A marker such as NA is NULL among numbers or dates."""
        column, sql = self.column, self.cell_sql
        if column.has_form("text:irregular", "numeral", "date"):
            sql = f"lexstore_text({sql})"
        if column.has_form("missing") and column.can_be_missing:
            return f"CASE WHEN NOT lexstore_is_missing({self.cell_sql}) THEN {sql} END"
        return sql

    def _build_stored_value_sql(self, fallback_sql: str, use_alternative: bool, sql_type: str) -> str:
        if self.stored_value_sql is None or not any(map(STORED_FORMS.match, self.column.form_counts)):
            return fallback_sql
        value_sql = "coalesce(alternative_value, value)" if use_alternative else "value"
        return f"coalesce({self.stored_value_sql.format(f'CAST({value_sql} AS {sql_type})')}, {fallback_sql})"


Operand = Constant | Untyped | Field


def create_expression(
    translation: Translation,
    label: str,
    sql: str,
    *forms: str,
    normalise_literal: Callable[[str], str] = normalise_spaces,
) -> Field:
    """Return a field for the expression `sql`, whose values have one of `forms`."""
    return Field(
        translation,
        label,
        f"({sql})",
        Column(form_counts=Counter(forms)),
        normalise_literal=normalise_literal,
    )


def create_column_field(
    translation: Translation, column: Column, name: str, has_stored_values: bool
) -> Field:
    """Return a field for `column` of the table `documents`. A heading equal to `name` takes precedence."""
    cell_sqls, value_sqls = [], []
    for heading in sorted(column.headings, key=lambda heading: heading != name):
        placeholder = translation.bind_value(heading)
        if re.search(r'["\\\x00-\x1f]', heading) or column.has_form("number:large"):  # beyond json_extract
            cell_sqls.append(f"lexstore_cell(documents.metadata, {placeholder})")
        else:  # older versions of SQLite match a key by its escapes
            for key in dict.fromkeys((f'"{heading}"', json.dumps(heading))):
                cell_sqls.append(f"json_extract(documents.metadata, {translation.bind_value('$.' + key)})")
        value_sqls.append(placeholder)
    cell_sql = cell_sqls[0] if len(cell_sqls) == 1 else f"coalesce({', '.join(cell_sqls)})"
    stored_value_sql = f"""(SELECT {{}} FROM metadata_values
                            WHERE document_id = documents.id AND heading IN ({", ".join(value_sqls)}))"""
    label = format_heading(column.name)
    return Field(translation, label, cell_sql, column, stored_value_sql if has_stored_values else None)
