"""Matching nested delimiters in one scan, however many of them are unbalanced."""

import re
from collections import deque
from collections.abc import Callable

_MAX_RENDER_DEPTH = 20  # each level copies its content, so this bounds the copies of one character


def replace_nested(text: str, delimiters: re.Pattern[str], replacement: str | Callable[[str], str]) -> str:
    """Replace each balanced construct in `text`, innermost first. Unbalanced delimiters stay as text.

    `delimiters` matches an opening delimiter, with the group `open`, or a closing one. `replacement` is a
    string, or a function of the construct with its delimiters.
    """
    parts: list[str] = []
    open_indices: deque[int] = deque(maxlen=_MAX_RENDER_DEPTH if callable(replacement) else None)
    offset = 0
    for match in delimiters.finditer(text):
        if match["open"] is not None:
            parts.append(text[offset : match.start()])
            open_indices.append(len(parts))
            offset = match.start()
        elif open_indices:
            index = open_indices.pop()
            parts.append(text[offset : match.end()])
            parts[index:] = [replacement("".join(parts[index:])) if callable(replacement) else replacement]
            offset = match.end()
    return "".join([*parts, text[offset:]])
