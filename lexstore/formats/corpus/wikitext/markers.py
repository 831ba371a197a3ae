"""Control characters that represent removed markup until the last pass. XML cannot contain them.

Deleting markup outright would join its neighbours: `''{{a}}''` would become a run of four apostrophes.
"""

import re

INLINE_MARKER = "\x01"  # markup that may occur inside a word
WORD_BREAK = "\x02"  # markup that renders as something between two words
PARAGRAPH_BREAK = "\x03"

_WORD_BREAKS = re.compile(f"{WORD_BREAK}{WORD_BREAK}*")
_EMPTY_PARENTHESES = re.compile(r"\([ ,;]*+\)")
_BLANK_LINES = re.compile(r"\n\s*\n")


def resolve_markers(text: str) -> str:
    """Replace the markers in `text` by white space, and remove the parentheses that were left empty."""
    text = text.replace(INLINE_MARKER, "").replace(PARAGRAPH_BREAK, "\n\n")
    text = _EMPTY_PARENTHESES.sub(WORD_BREAK, _WORD_BREAKS.sub(_render_word_break, text))
    text = _WORD_BREAKS.sub(_render_word_break, text.replace(f" {WORD_BREAK}", WORD_BREAK))
    return _BLANK_LINES.sub("\n\n", text).strip()


def _render_word_break(match: re.Match[str]) -> str:
    """Return a space if a word follows `match` and no space or opening punctuation precedes it."""
    previous = match.string[max(0, match.start() - 1) : match.start()]
    following = match.string[match.end() : match.end() + 1]
    return " " if following.isalnum() and previous.strip() not in '("“‘[/-–—' else ""
