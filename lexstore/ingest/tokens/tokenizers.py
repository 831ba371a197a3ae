"""Identification of a store's `tokenizer` function, and rejection of text that another rule would split."""

import dis
import hashlib
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

from sqlalchemy import Connection

from lexstore.common.errors import InputError
from lexstore.store.corpus import sources

_LITERAL_TYPES = (str, int, float, bool, type(None))
_CONSTANT_TYPES = (str, int, float, tuple, set, frozenset, re.Pattern)


def describe_tokenizer(function: Callable[..., Any]) -> str:
    """Return a name for `function` that is the same in every process and for every instance of its class."""
    if isinstance(function, partial):
        arguments = [*map(_describe_argument, function.args)]
        arguments += [
            f"{name}={_describe_argument(value)}" for name, value in sorted(function.keywords.items())
        ]
        return f"{describe_tokenizer(function.func)}({', '.join(arguments)})"
    name = getattr(function, "__name__", None)
    if name == "<lambda>":  # identified by its body, wherever it is written
        body = inspect.unwrap(function)
        return f"<lambda {_hash_symbols([*_iterate_symbols(body), *_iterate_bound_values(body)])}>"
    if name is None:
        return describe_tokenizer(type(function))
    owner = getattr(function, "__self__", None)
    if owner is not None and not isinstance(owner, ModuleType):
        pattern = getattr(owner, "pattern", None)  # of a compiled regular expression
        suffix = f"({pattern!r})" if isinstance(pattern, str) else ""
        return f"{describe_tokenizer(owner if isinstance(owner, type) else type(owner))}.{name}{suffix}"
    module = getattr(function, "__module__", None) or "builtins"
    description = f"{module}:{getattr(function, '__qualname__', name).rpartition('<locals>.')[2]}"
    body = inspect.unwrap(function)
    if isinstance(body, FunctionType) and body.__closure__:  # one of the functions that a factory returns
        description += f"({_hash_symbols(_iterate_bound_values(body))})"
    return description


def _describe_argument(value: Any) -> str:
    """Return `value` as text that is the same in every process, or its type if it may be mutable state."""
    if isinstance(value, _LITERAL_TYPES):
        return repr(value)
    if isinstance(value, tuple):
        return f"({', '.join(map(_describe_argument, value))})"
    if isinstance(value, set | frozenset):
        return f"<set {_hash_symbols(map(_describe_argument, value))}>"
    pattern = getattr(value, "pattern", None)  # of a compiled regular expression
    return repr(pattern) if isinstance(pattern, str) else type(value).__name__


def _hash_symbols(symbols: Iterable[str]) -> str:
    return hashlib.sha256(repr(sorted(set(symbols))).encode()).hexdigest()[:8]


def _iterate_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code` and of the functions and comprehensions nested in it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_instructions(constant)


def _iterate_symbols(function: FunctionType) -> Iterator[str]:
    """Yield the names, constants and comparisons in `function`, and the values of the globals that it reads.

    Unlike bytecode, these do not vary by Python version.
    """
    for instruction in _iterate_instructions(function.__code__):
        operation, value = instruction.opname, instruction.argval
        if instruction.opcode in dis.hasname or operation == "COMPARE_OP":
            yield value
            if operation == "LOAD_GLOBAL" and isinstance(function.__globals__.get(value), _CONSTANT_TYPES):
                yield _describe_argument(function.__globals__[value])
        elif operation == "CONTAINS_OP":
            yield "not in" if value else "in"
        elif instruction.opcode in dis.hasconst or operation == "LOAD_SMALL_INT":
            constants = (value.start, value.stop, value.step) if isinstance(value, slice) else (value,)
            for constant in constants:
                if constant is not None and not isinstance(constant, CodeType):
                    yield _describe_argument(constant)


def _iterate_bound_values(function: FunctionType) -> Iterator[str]:
    """Yield the defaults of `function`, and the variables of its closure that it does not assign."""
    code = function.__code__
    assigned_names = {
        instruction.argval
        for instruction in _iterate_instructions(code)
        if instruction.opname == "STORE_DEREF"
    }
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        if name not in assigned_names:
            yield f"{name}={_describe_argument(cell.cell_contents)}"
    yield from map(
        _describe_argument, [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    )


def resolve_tokenizer(
    connection: Connection, stored_name: str | None, function: Callable[..., Any] | None
) -> str | None:
    """Return the tokenizer's name to record, or raise InputError if `function` contradicts `stored_name`."""
    if function is None:
        return stored_name
    name = describe_tokenizer(function)
    if stored_name is None and sources.has_split_text(connection):
        raise InputError(
            f"the store's text was split by the built-in tokeniser, not by tokenizer={name}: "
            "leave tokenizer out, or use a new store"
        )
    if stored_name is not None and not _is_same_function(stored_name, name):
        raise InputError(
            f"the store was made with tokenizer={stored_name}, not {name}: pass that function, "
            "or use a new store. If it was only renamed, pass its output as lists of tokens"
        )
    return stored_name or name


def _is_same_function(first_name: str, second_name: str) -> bool:
    """Return whether `first_name` equals `second_name`, where `__main__` equals any module.

    A script can also be imported.
    """
    (first_module, _, first), (second_module, _, second) = (
        first_name.partition(":"),
        second_name.partition(":"),
    )
    return first == second and (first_module == second_module or "__main__" in (first_module, second_module))


def reject_plain_text(tokenizer_name: str, document_name: str) -> NoReturn:
    """Raise the InputError for `document_name`, which would be split without the store's tokenizer."""
    raise InputError(
        f"the store was made with tokenizer={tokenizer_name}, and {document_name} would be split by another "
        "rule: ingest it from Python with that tokenizer, give lists of tokens, or use a new store"
    )
