"""Classification of the non-word characters of a query: sentence punctuation, symbols and pattern syntax."""

import re
from functools import cache
from typing import Any

_WILDCARD = re.compile(r"[*|]|\?[?\w]")
# A sign or a prefix (-5, -ing, .NET, /s), and a suffix hyphen (anti-, B-), change what a word means.
_AFFIX_MARK = re.compile(r"(?<!\S)[-./](?=\w)|(?<=\w)-(?!\S)")
# CQL's empty token ([]), and an ellipsis or a slash that joins words (a...nation, king/queen, but not 9/11).
_GAP_OR_ALTERNATIVE = re.compile(r"\[\]|\w(?:\.{2,}|…)\w|[^\s\d/]/\w|\w/[^\W\d]")
_ELLIPSIS = re.compile(r"[(\[]?(?:\.{2,}|…)[)\]]?")


def has_wildcard(text: str) -> bool:
    """Return whether `text` contains pattern syntax: `*`, `|`, or a `?` that cannot end a sentence."""
    return bool(_WILDCARD.search(text))


def is_gap_or_alternative(fragment: str, is_between_words: bool) -> bool:
    """Return whether `fragment` uses punctuation to mean omitted words or a choice of words.

    An ellipsis or a slash on its own does so only if `is_between_words`.
    """
    is_separator = fragment == "/" or bool(_ELLIPSIS.fullmatch(fragment))
    return (is_separator and is_between_words) or bool(_GAP_OR_ALTERNATIVE.search(fragment))


def find_symbols(separator_text: str) -> list[str]:
    """Return the runs of visible characters in `separator_text` that are not sentence punctuation."""
    return _compile_symbol_pattern().findall(separator_text)


def find_affix_marks(text: str, token_pattern: Any) -> list[str]:
    """Return the signs attached to either end of `text` that `token_pattern` excludes from its tokens."""
    return [match[0] for match in _AFFIX_MARK.finditer(text) if not token_pattern.fullmatch(match[0])]


@cache
def _compile_symbol_pattern() -> Any:
    import regex

    punctuation = r"\p{Terminal_Punctuation}\p{Quotation_Mark}\p{Pd}\p{Ps}\p{Pe}`´/…¿¡·・"
    invisible = r"\s\p{Cc}\p{Cf}\p{M}"
    return regex.compile(f"[^{punctuation}{invisible}]+")
