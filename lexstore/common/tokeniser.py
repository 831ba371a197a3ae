"""The one definition of a token, used by ingest, by queries and to find tokens again in stored text."""

import re
import unicodedata
from functools import cached_property
from typing import Any, Literal

from lexstore.common.settings import Settings

TOKEN_SEPARATOR = "\x1f"  # joins the tokens of pretokenised input
_SPACE = r"\s\x00\x1c-\x1f\ufeff"
# Typesetting, not spelling: soft hyphens and Arabic tatweel after a token's start, and ligatures from PDFs.
_TYPESETTING_MARK = re.compile(r"[\xad\u0640](?<=\S.)")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
# Matches every run of more than 30 combining marks (UAX 15's stream-safe limit), and some runs of symbols.
# U+FF9E and U+FF9F are letters whose compatibility decompositions are combining marks.
_LONG_MARK_RUN = re.compile(r"(?:[^\x00-\u02ff\w]|[\uff9e\uff9f]){31,}+")
_MAX_DIRECT_LENGTH = 256  # up to this length, the quadratic worst case of `unicodedata` is negligible


def normalise_unicode(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    """Return `unicodedata.normalize(form, text)`, in time that is near linear in the length of `text`.

    `unicodedata` orders combining marks by insertion sort, so long runs of marks are sorted beforehand.
    """
    if len(text) <= _MAX_DIRECT_LENGTH:
        return unicodedata.normalize(form, text)
    if unicodedata.is_normalized(form, text):  # linear: it returns at the first mark that is out of order
        return text
    return unicodedata.normalize(form, _LONG_MARK_RUN.sub(lambda match: _sort_marks(form, match[0]), text))


def _sort_marks(form: str, text: str) -> str:
    """Decompose `text` as `form` requires, and put its combining marks in canonical order."""
    import numpy as np

    decomposition: Literal["NFD", "NFKD"] = "NFKD" if "K" in form else "NFD"
    text = text.translate({ord(mark): unicodedata.normalize(decomposition, mark) for mark in set(text)})
    classes = np.frombuffer(bytes(map(unicodedata.combining, text)), np.uint8)
    order = np.lexsort((classes, np.cumsum(classes == 0, dtype=np.uint32)))
    code_points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    return code_points[order].tobytes().decode("utf-32-le", "surrogatepass")


class Tokeniser:
    """A matcher and normaliser of tokens under `settings`. The nth match in a text is its nth token."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @cached_property
    def pattern(self) -> Any:
        """A compiled regular expression, without groups, that matches one raw token."""
        import regex

        separator_class = "".join(f"\\U{ord(character):08x}" for character in self.settings.separators)
        if self.settings.split == "whitespace":
            return regex.compile(f"[^{_SPACE}{separator_class}]+")
        exclusion = f"--[{separator_class}]" if separator_class else ""
        # Joiners and soft hyphens sit inside words, as combining marks do.
        segment_pattern = (
            rf"[[\p{{L}}\p{{N}}]{exclusion}][[\p{{L}}\p{{N}}\p{{M}}\u200c\u200d\xad]{exclusion}]*"
        )
        return regex.compile(rf"{segment_pattern}(?:[['’]{exclusion}]{segment_pattern})*", regex.V1)

    @cached_property
    def pretokenised_pattern(self) -> Any:
        """Like `pattern`, for stored text that consists of tokens joined by `TOKEN_SEPARATOR`."""
        import regex

        return regex.compile(f"[^{TOKEN_SEPARATOR}\n]+")

    def normalise(self, text: str) -> str:
        """Return `text`, one raw token or several with spaces between them, in the stored normal form."""
        if self.settings.lowercase:
            text = text.replace("İ", "i").lower()  # lower() alone leaves Turkish İ a second dot
        if text.isascii():
            return text
        if self.settings.split == "words":
            text = _TYPESETTING_MARK.sub("", text.replace("’", "'"))
            text = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
        return normalise_unicode("NFC", text)

    def tokenise(self, text: str) -> list[str]:
        """Return the tokens of `text`, as an ingest would store them."""
        return [self.normalise(token) for token in self.pattern.findall(text)]
