"""The exceptions that lexstore raises. Each message names the cause and the fix."""

import importlib
from collections.abc import Sequence
from types import ModuleType


class LexstoreError(Exception):
    """The base of every error that a user can fix."""


class InputError(LexstoreError, ValueError):
    """A file, a document or an argument cannot be used."""


class StoreError(LexstoreError):
    """The store is missing, corrupt, busy, read-only or not a store."""


class CheckpointError(LexstoreError):
    """A change is committed to the write-ahead log, but is not yet in the store's own file.

    It is not a `StoreError`, so that a program which retries on those does not repeat the change.
    """


class BudgetError(LexstoreError):
    """The job cannot be done within its memory budget."""


class UnknownWordError(LexstoreError, KeyError):
    """A word is not in the vocabulary. `suggestions` holds close spellings that are."""

    def __init__(self, message: str, word: str = "", suggestions: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.word = word
        self.suggestions = list(suggestions)

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes


def import_extra(module: str, extra: str) -> ModuleType:
    """Import the optional dependency `module`, or raise an error that names the `extra` that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LexstoreError(
            f"this needs {module.partition('.')[0]}: install lexstore with its '{extra}' extra "
            f'(in its directory: pip install ".[{extra}]")'
        ) from error
