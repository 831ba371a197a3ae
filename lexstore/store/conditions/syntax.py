"""Splitting an SQL expression into tokens, groups and predicates. SQLite still validates the grammar."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lexstore.common.errors import InputError

MAX_CONDITION_DEPTH = 100  # SQLite's own parser stack has this size

_TOKEN = re.compile(
    r"""(?P<space>[\s\ufeff]+|--[^\n]*|/\*[\s\S]*?(?:\*/|\Z))
      | (?P<string>'[^']*(?:''[^']*)*')
      | (?P<quoted_name>"[^"]*(?:""[^"]*)*"|`[^`]*(?:``[^`]*)*`|\[[^\]]*\])
      | (?P<date>(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:[T\ ]\d\d:[\d:.]+Z?)?(?![\w.]))
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!\w))
      | (?P<other>[xX]'[^']*'|[0-9?:@$]\w*|['"`\[][\s\S]*)
      | (?P<name>(?:[\w$]|[^\x00-\x7f\s])+)
      | (?P<symbol>->>|->|\|\||<<|>>|<=|>=|<>|!=|==|[\s\S])""",
    re.VERBOSE,
)
_SEPARATORS = frozenset(("AND", "OR", "WHEN", "THEN", "ELSE", ","))
_SYMBOL_OPERATORS = {
    "==": "=",
    "<>": "!=",
    **{symbol: symbol for symbol in ("=", "!=", "<", "<=", ">", ">=")},
}
_WORD_OPERATORS = frozenset(("BETWEEN", "IN", "LIKE", "GLOB", "IS"))


class Node(NamedTuple):
    """A token, whose `kind` is a group of `_TOKEN`, or a `group` or `case` with `children`."""

    kind: str
    text: str = ""
    children: tuple["Node", ...] = ()

    @property
    def keyword(self) -> str:
        """The upper-case text of a bare name or a symbol, else an empty string."""
        return self.text.upper() if self.kind in ("name", "symbol") else ""

    @property
    def is_name(self) -> bool:
        """Whether this is a bare or quoted name."""
        return self.kind in ("name", "quoted_name")

    @property
    def is_subquery(self) -> bool:
        """Whether this is a SELECT in parentheses."""
        return any(child.keyword in ("SELECT", "WITH", "VALUES") for child in self.children[:1])

    @property
    def value(self) -> str:
        """The text of a name or a string, without its quotation marks."""
        if self.kind not in ("string", "quoted_name"):
            return self.text
        mark = self.text[-1]
        return self.text[1:-1].replace(mark * 2, mark)


Nodes = tuple[Node, ...]


class Predicate(NamedTuple):
    """`operands` with one of `operators` between each two, such as `<`, `NOT IN` or BETWEEN's `AND`."""

    operands: list[Nodes]
    operators: list[str]


def parse_condition(condition: str) -> Nodes:
    """Return the tree of `condition`, in parentheses."""
    stack: list[tuple[str, list[Node]]] = [("group", [])]
    for match in _TOKEN.finditer(f"({condition}\n)"):
        token, (kind, nodes) = Node(match.lastgroup or "", match[0]), stack[-1]
        if token.keyword in ("(", "CASE"):
            stack.append(("group" if token.text == "(" else "case", []))
            if len(stack) > MAX_CONDITION_DEPTH:
                raise InputError(f"the condition is nested more than {MAX_CONDITION_DEPTH} levels deep")
        elif (
            len(stack) > 1
            and token.keyword == (")" if kind == "group" else "END")
            and _can_close(kind, nodes)
        ):
            stack.pop()
            stack[-1][1].append(Node(kind, children=tuple(nodes)))
        elif token.kind != "space":
            nodes.append(token)
    if len(stack) > 1:
        raise InputError(
            f"the condition {condition!r} fails: a quotation mark, parenthesis or CASE is not closed"
        )
    return tuple(stack[0][1])


def _can_close(kind: str, nodes: list[Node]) -> bool:
    """Return whether a closing token after `nodes` ends a construct of this `kind`.

    A parenthesis always does. END does not where an operand is expected: there it is a column name.
    """
    return kind == "group" or (
        bool(nodes) and nodes[-1].kind != "symbol" and nodes[-1].keyword not in _SEPARATORS
    )


def split_predicates(nodes: Nodes) -> Iterator[Predicate | str]:
    """Yield the predicates of `nodes`, and the keywords and commas between them."""
    operands: list[list[Node]] = [[]]
    operators: list[str] = []
    for node in nodes:
        keyword, operand = node.keyword, operands[-1]
        ends_range = keyword == "AND" and any(operator.endswith("BETWEEN") for operator in operators[-1:])
        if keyword == "NOT" and not operand and operators[-1:] == ["IS"]:
            operators[-1] = "IS NOT"
        elif ends_range or keyword in _SYMBOL_OPERATORS or (keyword in _WORD_OPERATORS and operand):
            negation = f"{operand.pop().keyword} " if operand and operand[-1].keyword == "NOT" else ""
            operators.append(negation + _SYMBOL_OPERATORS.get(keyword, keyword))
            operands.append([])
        elif keyword in _SEPARATORS or (keyword == "NOT" and not operand):
            if operand or operators:
                yield Predicate([tuple(operand) for operand in operands], operators)
            yield keyword
            operands, operators = [[]], []
        else:
            operand.append(node)
    if operands[0] or operators:
        yield Predicate([tuple(operand) for operand in operands], operators)


def split_list(nodes: Nodes) -> list[Nodes]:
    """Return the comma-separated items of `nodes`."""
    items: list[list[Node]] = [[]]
    for node in nodes:
        if node.keyword == ",":
            items.append([])
        else:
            items[-1].append(node)
    return [tuple(item) for item in items] if nodes else []


def iterate_tokens(nodes: Nodes) -> Iterator[Node]:
    """Yield the tokens of `nodes` at every depth."""
    for node in nodes:
        yield from iterate_tokens(node.children) if node.kind in ("group", "case") else (node,)


def format_nodes(nodes: Nodes) -> str:
    """Return `nodes` as SQL.

    Quoted names get backticks. SQLite reads an unknown name in double quotes as a string, which would make
    a mistyped `"yeer" > 1900` true of every row.
    """
    parts = []
    for node in nodes:
        if node.kind in ("group", "case"):
            parts.append(
                ("({})" if node.kind == "group" else "CASE {} END").format(format_nodes(node.children))
            )
        else:
            parts.append(quote_name(node.value) if node.kind == "quoted_name" else node.text)
    return " ".join(parts)


def quote_name(name: str) -> str:
    """Return `name` as an SQL identifier that cannot be taken for a string."""
    return "`" + name.replace("`", "``") + "`"
