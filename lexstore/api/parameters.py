"""Conversion of the arguments of `Store` methods to the types that the lower layers take."""

import dataclasses
import inspect
import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from lexstore.common.limits import validate_integer
from lexstore.store.metadata.document_filter import DocumentFilter

FilePath = str | os.PathLike[str]
WordList = FilePath | Iterable[str]
Method = TypeVar("Method", bound=Callable[..., Any])


def convert_filter(where: str | None) -> DocumentFilter | None:
    """Return the SQL condition `where` as a `DocumentFilter`, or None if it is None."""
    return None if where is None else DocumentFilter.from_sql(where)


def convert_to_list(items: Any) -> list[Any]:
    """Return the iterable `items` as a list. A string or a path is a single item."""
    return [items] if isinstance(items, str | os.PathLike) else list(items)


def validate_optional_integer(name: str, value: int | None, **limits: int) -> int | None:
    """Return None if `value` is None, and otherwise `validate_integer(name, value, **limits)`."""
    return None if value is None else validate_integer(name, value, **limits)


def expand_signature(options_class: type) -> Callable[[Method], Method]:
    """Return a decorator that makes `help` show the fields of `options_class` instead of `**options`."""

    def set_signature(method: Method) -> Method:
        signature = inspect.signature(method)
        parameters = [
            parameter
            for parameter in signature.parameters.values()
            if parameter.kind is not parameter.VAR_KEYWORD
        ]
        parameters += [
            inspect.Parameter(
                field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type
            )
            for field in dataclasses.fields(options_class)
        ]
        method.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return method

    return set_signature
