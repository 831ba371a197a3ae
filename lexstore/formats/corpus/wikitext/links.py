"""Internal, interwiki and external links."""

import re
from urllib.parse import unquote

from lexstore.formats.corpus.wikitext.inline import remove_emphasis
from lexstore.formats.corpus.wikitext.markers import INLINE_MARKER, PARAGRAPH_BREAK, WORD_BREAK
from lexstore.formats.corpus.wikitext.nesting import replace_nested
from lexstore.formats.corpus.wikitext.prefixes import (
    AMBIGUOUS_CATEGORY_ALIASES,
    CATEGORY_ALIASES,
    LANGUAGE_CODES,
)

# Of three closing brackets, one belongs to an external link, inside or outside the internal link.
_LINK_DELIMITERS = re.compile(r"\[\[(?!\[)(?P<open>)|\]\](?:\](?!\]))?")
_ILLEGAL_TITLE_CHARACTER = re.compile(r"[\[\]{}<>\n]")
_MEDIA_FILE = re.compile(
    r"[^:]*\.(?:jpe?g|png|svg|gif|tiff?|xcf|og[gva]|opus|flac|web[mp]|mp[34g]|mpeg|pdf|djvu|wav|midi?|stl)",
    re.I,
)
_INTERWIKI_PREFIX = re.compile(r"[a-z]|doi|hdl|arxiv|commons|meta|mw|wik[it][a-z]*")

_WEB_SCHEME = r"(?:https?|ftps?|sftp|ircs?|git|svn|ssh|gopher|telnet|nntp|mms|redis|worldwind)://"
_SCHEME = rf"(?:{_WEB_SCHEME}|(?:mailto|news|urn|geo|tel|sips?|sms|xmpp|magnet|bitcoin|matrix):)"
_URL_CHARACTER = rf'[^\s\[\]<>"{INLINE_MARKER}{WORD_BREAK}{PARAGRAPH_BREAK}]'
_URL_START = re.compile(rf"{_SCHEME}\S|//", re.I)
# The closing bracket is optional, so that a line of unclosed links is scanned once.
_EXTERNAL_LINK = re.compile(
    rf"\[(?:{_SCHEME}|//)(?:{_URL_CHARACTER}|{WORD_BREAK})++ *+([^\]\n]*+)(\]?)", re.I
)
_BARE_URL = re.compile(rf"(?<![a-z])(?:{_WEB_SCHEME}|mailto:){_URL_CHARACTER}*(?<![:,;.!?)])", re.I)


def replace_internal_links(text: str) -> str:
    """Replace each link in double brackets in `text` by its label, if MediaWiki shows one inline."""
    return replace_nested(text, _LINK_DELIMITERS, _render_link)


def _render_link(markup: str) -> str:
    content, suffix = markup[2:-2], ""
    if content.endswith("]") and "[" not in content:
        content, suffix = content[:-1], "]"
    target, _, label = content.partition("|")
    if _ILLEGAL_TITLE_CHARACTER.search(target) or _URL_START.match(target):
        return markup
    target = unquote(target)
    if ":" in target and (marker := _get_hidden_link_marker(target)):
        return marker + suffix
    label = remove_emphasis(label) if label else target.lstrip().removeprefix(":")
    return f"{INLINE_MARKER}{label}{INLINE_MARKER}{suffix}"


def _get_hidden_link_marker(target: str) -> str:
    """Return the marker for a link to `target` that is a file, category or language link, or else ""."""
    prefix, _, title = target.partition(":")
    prefix = prefix.replace("_", " ").strip().strip("\u200e\u200f").casefold()
    if prefix in ("", "media"):
        return ""
    if prefix in ("file", "image"):
        return WORD_BREAK
    if _MEDIA_FILE.fullmatch(title.strip()) and not _INTERWIKI_PREFIX.fullmatch(prefix):
        return WORD_BREAK  # `prefix` is one of the many aliases of the file namespace
    if prefix in LANGUAGE_CODES or prefix in CATEGORY_ALIASES:
        return INLINE_MARKER
    return INLINE_MARKER if prefix in AMBIGUOUS_CATEGORY_ALIASES and not title.startswith(" ") else ""


def replace_external_links(text: str) -> str:
    """Replace each external link in `text` by its label, and remove bare URLs."""
    text = _EXTERNAL_LINK.sub(lambda match: match[1] or WORD_BREAK if match[2] else match[0], text)
    lines = text.split("\n")  # few have a URL, and a substring test is much faster than the pattern
    return "\n".join(
        _BARE_URL.sub("", line) if "://" in line or "mailto:" in line else line for line in lines
    )
