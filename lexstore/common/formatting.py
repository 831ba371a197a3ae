"""Lists and counts as a message shows them."""

from collections.abc import Sequence


def format_list(names: Sequence[str], total: int | None = None, max_items: int = 5) -> str:
    """Join the first `shown` of `names`, and say how many more of `total` (by default all) there are."""
    omitted_count = (len(names) if total is None else total) - len(names[:max_items])
    return ", ".join(names[:max_items]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or the plural: "1 document", "2,000 documents"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
