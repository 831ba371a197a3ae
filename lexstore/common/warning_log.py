"""Warnings: each is logged, and collected for the call that caused it."""

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, ParamSpec, TypeVar

from lexstore.common.results import Table

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

logger = logging.getLogger("lexstore")


class _Collector(NamedTuple):
    messages: list[str]
    parent: "_Collector | None"
    propagate: bool


_collector: ContextVar[_Collector | None] = ContextVar("warning_collector", default=None)


def log_warning(message: str) -> None:
    """Add `message` to each enclosing collector, innermost first, and log it to the `lexstore` logger."""
    collector = _collector.get()
    while collector is not None:
        collector.messages.append(message)
        if not collector.propagate:
            return
        collector = collector.parent
    logger.warning("%s", message)


@contextmanager
def collect_warnings(propagate: bool = True) -> Iterator[list[str]]:
    """Yield the list of this block's warnings. Without `propagate`, they go nowhere else."""
    collector = _Collector([], _collector.get(), propagate)
    token = _collector.set(collector)
    try:
        yield collector.messages
    finally:
        _collector.reset(token)


def attach_warnings(method: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Wrap `method` so that a `Table` that it returns has the warnings of that call."""

    @functools.wraps(method)
    def call_method(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        with collect_warnings() as messages:
            result = method(*arguments, **options)
        if isinstance(result, Table):
            result.warnings = messages
        return result

    return call_method
