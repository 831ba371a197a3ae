"""Deferring Ctrl-C from the start of a commit, so that a committed change is never reported as failed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from lexstore.common.warning_log import log_warning


@dataclass
class CommitScope:
    """Whether a block of code has committed a change, and whether Ctrl-C arrived during or after that."""

    has_committed: bool = False
    was_interrupted: bool = False
    cleanup: ExitStack = field(default_factory=ExitStack)

    def defer_interrupts(self) -> None:
        """Record SIGINT instead of raising `KeyboardInterrupt`, until the scope ends."""
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, lambda *_: setattr(self, "was_interrupted", True))
            self.cleanup.callback(signal.signal, signal.SIGINT, signal.default_int_handler)


_current_scope: ContextVar[CommitScope | None] = ContextVar("commit_scope", default=None)


@contextmanager
def open_commit_scope() -> Iterator[CommitScope]:
    """Yield the enclosing scope, or a new one that ends with this block."""
    if enclosing_scope := _current_scope.get():
        yield enclosing_scope
        return
    scope = CommitScope()
    with scope.cleanup:
        scope.cleanup.callback(_current_scope.reset, _current_scope.set(scope))
        yield scope
        if scope.was_interrupted:
            log_warning("Ctrl-C came too late to cancel: the change is committed, so do not repeat it")
