"""How a message formats an argument or a method: as Python, or as the command line while a command runs."""

from collections.abc import Iterator
from contextlib import contextmanager


class PythonSyntax:
    """Formatter of arguments and methods as a Python program writes them. The command line subclasses it."""

    def format_argument(self, name: str, value: object) -> str:
        """Return the keyword argument `name`, with `value` unless that is None."""
        return name if value is None else f"{name}={value!r}"

    def format_method(self, name: str, arguments: dict[str, object]) -> str:
        """Return a call of the `Store` method `name` with the keyword `arguments`."""
        return f"{name}({', '.join(self.format_argument(*item) for item in arguments.items())})"


_syntax = PythonSyntax()  # not a context variable, because worker threads raise errors too


def format_argument(name: str, value: object = None) -> str:
    """Return the argument `name` for a message: `sync=True` in Python, and `--sync` in a command."""
    return _syntax.format_argument(name, value)


def format_method(name: str, /, **arguments: object) -> str:
    """Return the method `name` for a message: `recount(prune=1)`, or `'lexstore recount --prune 1'`."""
    return _syntax.format_method(name, arguments)


@contextmanager
def use_syntax(syntax: PythonSyntax) -> Iterator[None]:
    """Format every message that is created in this block with `syntax`."""
    global _syntax
    previous_syntax, _syntax = _syntax, syntax
    try:
        yield
    finally:
        _syntax = previous_syntax
