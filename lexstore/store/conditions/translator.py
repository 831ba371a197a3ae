"""Rewriting the tree of a condition as SQL in which every comparison is between values of one kind."""

import re
from collections.abc import Callable
from itertools import pairwise

from lexstore.common.values.dates import parse_date
from lexstore.store.conditions import calls
from lexstore.store.conditions.comparisons import (
    ORDERINGS,
    build_comparison,
    build_membership,
    convert_untyped_date,
)
from lexstore.store.conditions.literals import DAY_LENGTH, MONTH_LENGTH, YEAR_LENGTH
from lexstore.store.conditions.operands import (
    Constant,
    Field,
    KindError,
    Operand,
    Translation,
    Untyped,
    create_expression,
)
from lexstore.store.conditions.syntax import (
    Node,
    Nodes,
    Predicate,
    format_nodes,
    split_list,
    split_predicates,
)

Resolver = Callable[[str | None, str], Field | None]  # from a qualifier and a name

_ARITHMETIC = frozenset("+-*/%")
_NAME_PREFIXES = frozenset(("AS", "COLLATE", "DISTINCT"))  # a name after one of these is not a column
_KEYWORDS = frozenset(("NULL", "NOT", "ISNULL", "NOTNULL", "ESCAPE", "COLLATE", "DISTINCT", "EXISTS", "AS"))
_JSON_KEY = re.compile(r'(?:\$\.)?(?:"([^"]+)"|([^."\[$]+))')
_ISO_PATTERN = re.compile(r"^\d{4}(?![\d/.])|-[\d_?]{2}(?:[-T ]|$)")


class Translator:
    """The translator of one condition. `resolve_name` returns the field that a name refers to."""

    def __init__(self, translation: Translation, resolve_name: Resolver) -> None:
        self._translation, self._resolve_name = translation, resolve_name
        self.subqueries: list[Node] = []  # left as they are: a name there may belong to another table

    def translate_expression(self, nodes: Nodes) -> str:
        """Return the SQL for `nodes`."""
        parts = list(split_predicates(nodes))
        for first, second in pairwise(parts):
            if first in ("AND", "OR") and isinstance(second, Predicate) and not second.operators:
                constant = _parse_constant(second.operands[0])
                if constant and constant.value not in (0, 1):
                    raise KindError(f"{first} {constant.sql} compares nothing: write column IN (a, b)")
        return " ".join(
            part if isinstance(part, str) else self._translate_predicate(part, _is_truth_value(parts, index))
            for index, part in enumerate(parts)
        )

    def _translate_predicate(self, predicate: Predicate, is_truth_value: bool) -> str:
        operators = predicate.operators
        if len(operators) == 1 and operators[0].endswith(("IN", "LIKE", "GLOB")):
            translate = self._translate_membership if operators[0].endswith("IN") else self._translate_pattern
            sql = translate(
                self._translate_operand(predicate.operands[0]), operators[0], predicate.operands[1]
            )
            return f"({'NOT ' * operators[0].startswith('NOT')}({sql}))"
        operands = [self._translate_operand(nodes) for nodes in predicate.operands]
        match operators, operands:
            case [[], [Field() as field]] if is_truth_value:
                return field.require_boolean()
            case [
                [("=" | "!=" | "IS" | "IS NOT") as operator],
                [Field() as field, Constant() as constant],
            ] if constant.sql.isalpha() and (
                operator.startswith("IS") or field.column.is_plain_text
            ):  # TRUE or FALSE
                return f"({field.require_boolean()} {operator} {constant.sql})"
            case [[("BETWEEN" | "NOT BETWEEN") as operator, "AND"], [value, low, high]]:
                sql = f"{build_comparison(value, '>=', low)} AND {build_comparison(value, '<=', high)}"
                return f"({'NOT ' * (operator != 'BETWEEN')}({sql}))"
            case [[("IS" | "IS NOT") as operator], [Field() as field, Constant() as constant]] if (
                not constant.sql.isalpha()
            ):
                return f"(({build_comparison(field, '=', constant)}) {operator} 1)"
            case [["=" | "!="], [left, right]]:
                return f"({build_comparison(left, operators[0], right)})"
        if operators and all(operator in ORDERINGS for operator in operators):  # 1800 < year < 1900 too
            tests = map(build_comparison, operands, operators, operands[1:])
            return f"({' AND '.join(tests)})"
        return " ".join(
            f"{item.sql} {operator}" for item, operator in zip(operands, [*operators, ""], strict=True)
        )

    def _translate_membership(self, left: Operand, operator: str, nodes: Nodes) -> str:
        if len(nodes) == 1 and nodes[0].kind == "group" and not nodes[0].is_subquery:
            items = [self._translate_argument(item) for item in split_list(nodes[0].children)]
            if isinstance(left, Field):
                return build_membership(left, items)
            return f"{left.sql} IN ({', '.join(item.sql for item in items)})"
        self.subqueries += nodes
        if not (isinstance(left, Field) and left.column.kind == "date" and nodes and nodes[0].is_subquery):
            return f"{left.sql} IN {format_nodes(nodes)}"
        dates = f"""(WITH lexstore_list(value) AS {format_nodes(nodes)}
                     SELECT {convert_untyped_date(left, Untyped("value"))} FROM lexstore_list)"""
        sql = left.require_date()
        prefixes = [f"substr({sql}, 1, {length})" for length in (YEAR_LENGTH, MONTH_LENGTH, DAY_LENGTH)]
        return " OR ".join(f"{prefix} IN {dates}" for prefix in (*prefixes, f"lexstore_date({sql}, 0)"))

    def _translate_pattern(self, left: Operand, operator: str, nodes: Nodes) -> str:
        """Match `left` as it is written. A pattern such as '1850-03%' also matches a date's ISO form."""
        operator, pattern = operator.removeprefix("NOT "), self._translate_operand(nodes)
        if not (isinstance(left, Field) and isinstance(pattern, Constant)):
            return f"{calls.build_text(left)} {operator} {calls.build_text(pattern)}"
        text, column = left.normalise_literal(str(pattern.value)), left.column
        test = f"{operator} {self._translation.bind_value(text)}"
        if (column.has_form("date") or column.has_numeric_dates) and _ISO_PATTERN.search(text):
            return f"coalesce({left.build_date_sql()} {test}, 0) OR {left.build_text_sql()} {test}"
        return f"{left.build_text_sql()} {test}"

    def _translate_argument(self, nodes: Nodes) -> Operand:
        match list(split_predicates(nodes)):
            case [Predicate(operators=[])]:
                return self._translate_operand(nodes)
        return Untyped(self.translate_expression(nodes))

    def _translate_operand(self, nodes: Nodes) -> Operand:
        if constant := _parse_constant(nodes):
            return constant
        terms: list[Operand | str] = []
        index = 0
        while index < len(nodes):
            is_column_allowed = not index or nodes[index - 1].keyword not in _NAME_PREFIXES
            term, length = self._translate_term(nodes[index : index + 3], is_column_allowed)
            terms.append(term)
            index += length
        if len(terms) == 1 and not isinstance(terms[0], str):
            return terms[0]
        symbols = {term for term in terms if isinstance(term, str)}
        forms: tuple[str, ...]
        if symbols and symbols <= _ARITHMETIC:
            convert, forms = calls.build_number, calls.NUMBER_FORMS
        elif symbols == {"||"}:
            convert, forms = calls.build_text, calls.TEXT_FORMS
        else:
            return Untyped(" ".join(term if isinstance(term, str) else term.sql for term in terms))
        if any(node.kind == "date" for node in nodes):
            raise KindError(
                f"{_format_label(nodes)} computes with a date: write date('1850-06-30', '+1 day')"
            )
        sql = " ".join(term if isinstance(term, str) else convert(term) for term in terms)
        return create_expression(self._translation, _format_label(nodes), sql, *forms)

    def _translate_term(self, nodes: Nodes, is_column_allowed: bool) -> tuple[Operand | str, int]:
        """Return the operand or operator at the start of `nodes`, and its number of nodes."""
        node = nodes[0]
        if node.is_subquery:
            self.subqueries.append(node)
            return Untyped(format_nodes((node,))), 1
        if node.kind == "case":
            return Untyped(f"CASE {self.translate_expression(node.children)} END"), 1
        if node.kind == "group":
            operand = self._translate_argument(node.children)
            return Untyped(f"({operand.sql})") if isinstance(operand, Untyped) else _parenthesise_operand(
                operand
            ), 1
        if node.kind == "symbol" or node.keyword in _KEYWORDS or (node.is_name and not is_column_allowed):
            return format_nodes((node,)), 1
        if not node.is_name:
            return Untyped(node.text), 1
        if node.kind == "name" and len(nodes) > 1 and nodes[1].kind == "group" and not nodes[1].is_subquery:
            return self._translate_call(node.text.lower(), nodes[1].children, _format_label(nodes[:2])), 2
        if len(nodes) == 3 and nodes[1].keyword == "." and nodes[2].is_name:
            return self._resolve_name(node.value.lower(), nodes[2].value) or Untyped(format_nodes(nodes)), 3
        if (
            len(nodes) == 3
            and nodes[1].keyword == "->>"
            and (field := self._resolve_json_key(node, nodes[2]))
        ):
            return field, 3
        if field := self._resolve_name(None, node.value):
            return field, 1
        if node.keyword in ("TRUE", "FALSE"):
            return Constant(int(node.keyword == "TRUE"), node.keyword), 1
        return Untyped(format_nodes((node,))), 1

    def _translate_call(self, name: str, nodes: Nodes, label: str) -> Operand:
        keywords = [node.keyword for node in nodes]
        if name == "cast" and "AS" in keywords:
            index = keywords.index("AS")
            operand = self._translate_argument(nodes[:index])
            return calls.build_cast(self._translation, label, operand, format_nodes(nodes[index + 1 :]))
        if (
            name == "json_extract"
            and len(nodes) == 3
            and (field := self._resolve_json_key(nodes[0], nodes[2]))
        ):
            return field
        arguments = [self._translate_argument(item) for item in split_list(nodes)]
        return calls.build_call(self._translation, label, name, arguments)

    def _resolve_json_key(self, source: Node, path: Node) -> Field | None:
        """Return the column that `source ->> path` or `json_extract(source, path)` reads, or None.

        `source` must be `metadata`, and `path` a key such as 'year' or '$.year'.
        """
        key = find_json_key(path)
        return self._resolve_name("metadata", key) if key and source.keyword == "METADATA" else None


def find_json_key(path: Node) -> str | None:
    """Return the key if `path` is a string that names one at the top level, such as '$.year'."""
    match = _JSON_KEY.fullmatch(path.value) if path.kind == "string" else None
    return (match[1] or match[2]) if match else None


def _is_truth_value(parts: list[Predicate | str], index: int) -> bool:
    """Return whether SQLite tests `parts[index]` for truth, given the keywords on each side of it."""
    previous = parts[index - 1] if index else None
    following = parts[index + 1] if index + 1 < len(parts) else None
    is_case_condition = previous == "WHEN" and parts[0] == "WHEN"
    return (
        len(parts) == 1 or is_case_condition or previous in ("AND", "OR", "NOT") or following in ("AND", "OR")
    )


def _parenthesise_operand(operand: Constant | Field) -> Constant | Field:
    return operand._replace(sql=f"({operand.sql})") if isinstance(operand, Constant) else operand


def _parse_constant(nodes: Nodes) -> Constant | None:
    sql = "".join(node.text for node in nodes[:5])
    if len(nodes) in (3, 5) and all(node.kind == "number" for node in nodes[::2]) and any(parse_date(sql)):
        return Constant(sql, sql)  # 1850-06, or a date with spaces in it
    if len(nodes) == 1 and nodes[0].kind in ("string", "date"):
        return Constant(nodes[0].value, sql)
    is_signed = len(nodes) == 2 and nodes[0].keyword in ("+", "-")
    if len(nodes) == 1 + is_signed and nodes[-1].kind == "number":
        return Constant(int(sql) if nodes[-1].text.isdigit() and len(sql) < 100 else float(sql), sql)
    return None


def _format_label(nodes: Nodes) -> str:
    return re.sub(r"(?<=\w) (?=\()| (?=,)", "", format_nodes(nodes))
