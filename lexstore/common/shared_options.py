"""The options that both `ingest` and `embed` take. Each call returns a new dataclass field."""

from typing import Any

from lexstore.common.limits import MAX_WINDOW
from lexstore.common.options import declare_option
from lexstore.common.settings import Settings

MAX_WORKERS = 1024


def declare_window_option(default: int | None = None) -> Any:
    """Return the field `window`, whose value is `default` unless it is set."""
    return declare_option(
        default,
        "How many tokens on either side are a word's contexts.",
        value_type=int,
        minimum=1,
        maximum=MAX_WINDOW,
        metavar="N",
        default_text=Settings.window,
    )


def declare_memory_option() -> Any:
    """Return the field `memory`: the argument of `MemoryBudget`."""
    return declare_option(
        None, "Peak memory, such as 1GB.", metavar="SIZE", default_text="3/4 of what is available"
    )


def declare_workers_option() -> Any:
    """Return the field `workers`, for which None means one thread for each core."""
    return declare_option(
        None,
        "How many threads work at once.",
        value_type=int,
        minimum=1,
        maximum=MAX_WORKERS,
        metavar="N",
        default_text="one a core",
    )
