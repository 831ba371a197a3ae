"""A condition on documents, given as SQL or as comparisons of columns with values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple, Self

from lexstore.common.errors import InputError
from lexstore.common.limits import validate_choice
from lexstore.store.conditions.columns import format_heading

OPERATORS = ("=", "!=", "<", "<=", ">", ">=")
_QUALIFIERS = ("documents", "metadata")
_MAX_INTEGER = 10**100


class Comparison(NamedTuple):
    """The test `column` `operator` `value`, where `operator` is one of `OPERATORS`."""

    column: str
    operator: str
    value: str | int | float


@dataclass(frozen=True)
class DocumentFilter:
    """An immutable, hashable condition on documents, built by `from_sql` or `from_comparisons`.

    `str()` returns `text`, for captions and stored parameters. If there are `comparisons`, `text` is only
    displayed: it is never parsed or executed.
    """

    text: str
    comparisons: tuple[Comparison, ...] = ()

    @classmethod
    def from_sql(cls, condition: str) -> Self:
        """Return the filter for the SQL expression `condition`, which is validated when it is executed.

        It may name `id`, `name`, `source`, `tokens`, `metadata`, and each metadata key as a column. A name
        that is both must be written `documents.id` or `metadata.id`.
        """
        return cls(str(condition))

    @classmethod
    def from_comparisons(cls, comparisons: Iterable[tuple[str, str, str | int | float]]) -> Self:
        """Return the filter that requires all `comparisons`, each `(column, operator, value)`.

        They may be untrusted: a column is looked up among the store's, an operator must be one of
        `OPERATORS`, and a value is a bound parameter. Columns are named as in `from_sql`, but without quotes.
        """
        validated = tuple(map(_validate_comparison, comparisons))
        if not validated:
            raise InputError("comparisons is empty: give at least one (column, operator, value)")
        return cls(" AND ".join(map(_format_comparison, validated)), validated)

    def __str__(self) -> str:
        return self.text


def split_qualifier(column: str) -> tuple[str | None, str]:
    """Return the table that qualifies `column` (documents, metadata or None), and the rest of the name."""
    table, _, name = column.partition(".")
    return (table, name) if name and table in _QUALIFIERS else (None, column)


def _validate_comparison(comparison: object) -> Comparison:
    if not isinstance(comparison, tuple | list) or len(comparison) != len(Comparison._fields):
        raise InputError(f"a comparison must be (column, operator, value), not {comparison!r}")
    column, operator, value = comparison
    if not isinstance(column, str):
        raise InputError(f"column must be a string, not {column!r}")
    return Comparison(column, validate_choice("operator", operator, OPERATORS), _validate_value(value))


def _validate_value(value: object) -> str | int | float:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Integral):
        if abs(int(value)) >= _MAX_INTEGER:
            raise InputError("value must be an integer of at most 100 digits")
        return int(value)
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    raise InputError(f"value must be a string or a finite number, not {value!r}")


def _format_comparison(comparison: Comparison) -> str:
    column, operator, value = comparison
    table, name = split_qualifier(column)
    qualifier = f"{table}." if table else ""
    literal = "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)
    return f"{qualifier}{format_heading(name)} {operator} {literal}"
