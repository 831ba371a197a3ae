"""Translating calls of SQLite's functions: the kind that each argument needs, and the kind of the result."""

import re

from lexstore.store.conditions.cells import classify_cell
from lexstore.store.conditions.columns import Column
from lexstore.store.conditions.literals import (
    DAY_LENGTH,
    LOCAL_TIME_LENGTH,
    MONTH_LENGTH,
    TOO_COARSE,
    YEAR_LENGTH,
)
from lexstore.store.conditions.operands import (
    Constant,
    Field,
    Operand,
    Translation,
    Untyped,
    create_expression,
)

NUMBER_FORMS = ("number:fraction",)
TEXT_FORMS = ("text", "numeral:point")  # text that may represent a number

_DATE_FUNCTIONS = {
    "date": ("iso:day",),
    "datetime": ("iso:time",),
    "time": TEXT_FORMS,
    "strftime": TEXT_FORMS,
    "julianday": NUMBER_FORMS,
    "unixepoch": ("number:10",),
}
_STRFTIME_FORMS = {"%Y-%m": ("iso:month",), "%Y-%m-%d": ("iso:day",), "%F": ("iso:day",)}
_TEXT_FUNCTIONS = {
    **dict.fromkeys(
        ("substr", "substring", "lower", "upper", "trim", "ltrim", "rtrim", "replace"), TEXT_FORMS
    ),
    **dict.fromkeys(("length", "instr", "unicode", "like", "glob", "json_array_length"), NUMBER_FORMS),
}
_MATH_FUNCTIONS = frozenset(
    ("abs", "round", "floor", "ceil", "ceiling", "trunc", "mod", "sign")
    + ("pow", "power", "sqrt", "exp", "ln", "log", "log2", "log10")
)
_CHOICE_FUNCTIONS = frozenset(("coalesce", "ifnull", "nullif", "min", "max"))


def build_call(translation: Translation, label: str, name: str, arguments: list[Operand]) -> Operand:
    """Return the call of function `name` on `arguments`. `label` is the call as the user wrote it."""
    fields = [argument for argument in arguments if isinstance(argument, Field)]
    forms: tuple[str, ...] = ()
    if name in ("substr", "substring") and (prefix := _build_date_prefix(label, arguments)):
        return prefix
    if name in _DATE_FUNCTIONS:
        sqls, forms = _convert_date_arguments(name, arguments)
    elif name in _TEXT_FUNCTIONS:
        sqls, forms = [build_text(argument) for argument in arguments], _TEXT_FUNCTIONS[name]
    elif name in _MATH_FUNCTIONS:
        sqls, forms = [build_number(argument) for argument in arguments], NUMBER_FORMS
    else:
        sqls = [argument.sql for argument in arguments]
        if name == "iif" and arguments and isinstance(arguments[0], Field):
            sqls[0] = arguments[0].require_boolean()
        if name in _CHOICE_FUNCTIONS and fields:
            kinds = {field.column.kind for field in fields}
            if "text" in kinds and any(field.is_column for field in fields):
                return _merge_columns(translation, label, f"{name}({', '.join(sqls)})", arguments)
            forms = ("date:named",) if "date" in kinds else TEXT_FORMS if "text" in kinds else NUMBER_FORMS
    sql = f"{name}({', '.join(sqls)})"
    if not forms:
        return Untyped(sql)
    normalise_literal = fields[0].normalise_literal if fields else str
    return create_expression(translation, label, sql, *forms, normalise_literal=normalise_literal)


def build_cast(translation: Translation, label: str, operand: Operand, type_name: str) -> Operand:
    """Return CAST(`operand` AS `type_name`). As in SQLite, the integer of a date is its year."""
    if not re.search("INT|REAL|FLOA|DOUB|NUM|DEC|DATE|TIME", type_name.upper()):
        return Untyped(f"CAST({build_text(operand)} AS {type_name})")
    if re.search("DATE|TIME", type_name.upper()) and isinstance(operand, Field):  # SQLite would give a number
        return build_call(
            translation, label, "datetime" if "TIME" in type_name.upper() else "date", [operand]
        )
    return create_expression(translation, label, f"CAST({operand.sql} AS {type_name})", *NUMBER_FORMS)


def build_text(operand: Operand) -> str:
    """Return SQL for `operand` where text is expected."""
    return operand.build_text_sql() if isinstance(operand, Field) else operand.sql


def build_number(operand: Operand) -> str:
    """Return SQL for `operand` where a number is expected."""
    return operand.require_number() if isinstance(operand, Field) and operand.is_column else operand.sql


def _merge_columns(translation: Translation, label: str, sql: str, arguments: list[Operand]) -> Field:
    """Return `sql`, which gives one of `arguments`, as a column that has the forms of them all."""
    column = Column([label])
    for argument in arguments:
        if isinstance(argument, Field):
            column.form_counts += argument.column.form_counts
        elif isinstance(argument, Constant):
            column.form_counts[classify_cell(argument.value)] += 1
    return Field(translation, label, sql, column)


def _build_date_prefix(label: str, arguments: list[Operand]) -> Field | None:
    """Return a field named `label` for the year, month or day that a call of substr extracts.

    Return None unless `arguments` are a date column, 1, and a length of 4, 7 or 10.
    """
    match arguments:
        case [Field() as field, Constant(value=1), Constant(value=int(length))] if field.column.has_dates:
            forms = {YEAR_LENGTH: ("number:4",), MONTH_LENGTH: ("iso:month",), DAY_LENGTH: ("iso:day",)}
            if length in forms and field.column.kind == "date":
                sql = f"substr({field.require_date()}, 1, {length})"
                sql = f"CAST({sql} AS INTEGER)" if length == YEAR_LENGTH else sql
                return create_expression(field.translation, label, sql, *forms[length])
    return None


def _needs_local_time(name: str, argument_sqls: list[str]) -> bool:
    """Return whether the date function `name` gives fields of a cell's local time, and not an instant."""
    if name not in ("date", "time", "strftime") or {"'utc'", "'localtime'"} & set(
        map(str.lower, argument_sqls)
    ):
        return False
    return name != "strftime" or not re.search("%[sJ]", argument_sqls[0])


def _convert_date_arguments(name: str, arguments: list[Operand]) -> tuple[list[str], tuple[str, ...]]:
    """Return the SQL of the `arguments` of the date function `name`, and the forms of its result."""
    sqls, forms, length = [argument.sql for argument in arguments], _DATE_FUNCTIONS[name], DAY_LENGTH
    index = int(name == "strftime")
    if index and arguments and isinstance(arguments[0], Constant):
        layout = str(arguments[0].value)
        forms = (
            ("numeral:plain",)
            if re.fullmatch("%[YmdHMSjwWs]", layout)
            else _STRFTIME_FORMS.get(layout, forms)
        )
        specifiers = set(re.findall("%(.)", layout))
        length = YEAR_LENGTH if specifiers <= {"Y"} else MONTH_LENGTH if specifiers <= {"Y", "m"} else length
    field = arguments[index] if len(arguments) > index else None
    if isinstance(field, Constant) and field.sql[0].isdigit() and isinstance(field.value, str):
        sqls[index] = f"'{field.value}'"  # an unquoted date
    has_unit_modifier = any(sql.lower() in ("'unixepoch'", "'julianday'", "'auto'") for sql in sqls)
    if not isinstance(field, Field) or not field.is_column or field.column.has_only_clock_times:
        return sqls, forms
    if field.column.has_dates or not has_unit_modifier:
        sql = field.require_date()
        if field.column.has_form("iso:offset", "date") and _needs_local_time(name, sqls):
            sql = f"substr({sql}, 1, {LOCAL_TIME_LENGTH})"
        sqls[index] = sql
        if field.column.has_coarse_dates:
            completed = f"{sql} || substr('YYYY-01-01', length({sql}) + 1)"
            sqls[index] = field.require_value(
                f"CASE WHEN length({sql}) >= {length} THEN {completed} END", TOO_COARSE
            )
    return sqls, forms
