"""Progress bars. They go to stderr, so that stdout holds results alone."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lexstore.common.warning_log import logger

_lock = threading.Lock()
_display: Any = None


@contextmanager
def track_progress(title: str, total: float | None, unit: str) -> Iterator[Callable[[float], None]]:
    """On a terminal, show a bar named `title` for `total` of `unit`. Yield a function that advances it.

    Bars opened by several threads share one display. `total` is None when it is not known.
    """
    global _display
    if sys.stderr is None or not sys.stderr.isatty() or not logger.isEnabledFor(logging.WARNING):
        yield lambda amount: None
        return
    with _lock:
        if _display is None:
            _display = _create_display()
            _display.start()
        display = _display
        task = display.add_task(title, total=total, unit=unit)
    try:
        yield lambda amount: display.advance(task, amount)
    finally:
        with _lock:
            display.remove_task(task)
            if not display.tasks:
                display.stop()
                _display = None


def _create_display() -> Any:
    from rich import progress as rich_progress
    from rich.console import Console
    from rich.filesize import pick_unit_and_suffix
    from rich.text import Text

    class RateColumn(rich_progress.ProgressColumn):
        def render(self, task: rich_progress.Task) -> Text:
            if not task.speed or task.fields["unit"] == "%":
                return Text("")
            scale, prefix = pick_unit_and_suffix(int(task.speed), ["", "k", "M", "G"], 1000)
            return Text(f"{task.speed / scale:.1f}{prefix} {task.fields['unit']}/s")

    return rich_progress.Progress(
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        RateColumn(),
        rich_progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
    )
