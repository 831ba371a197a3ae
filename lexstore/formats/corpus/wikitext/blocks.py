"""Tables, HTML tags, headings and lists: the markup that divides a page into paragraphs."""

import re

from lexstore.formats.corpus.wikitext.markers import INLINE_MARKER, PARAGRAPH_BREAK, WORD_BREAK
from lexstore.formats.corpus.wikitext.nesting import replace_nested

_INDENT = f"[ \t{INLINE_MARKER}{WORD_BREAK}{PARAGRAPH_BREAK}]*+"
_TABLE_START = rf":*+{_INDENT}\{{\|"
_TABLE_DELIMITERS = re.compile(rf"\n{_INDENT}(?:(?P<open>{_TABLE_START})|\|\}})")
_HTML_TABLE_DELIMITERS = re.compile(r"<(?:(?P<open>table)|/table)(?:\s[^<>]*+)?>", re.I)
# Rows of a table that a template opens or closes. A single line that starts with "!" is prose.
_TABLE_ROWS = re.compile(rf"(?:\n{_INDENT}(?:{_TABLE_START}|[|!]).*+)++")

# MediaWiki shows any other tag as text, as in "List<String>".
_BLOCK_TAGS = "p|div|center|blockquote|poem|h[1-6r]|[oud]l|li|d[td]|table|caption|t[rdh]|tbody|thead|tfoot"
_WORD_BREAK_TAGS = "q|r[tp]|rtc|img"
_INLINE_TAGS = (
    "[bius]|bd[io]|del|ins|font|big|small|su[bp]|cite|code|em|strike|strong|tt|var|ruby|rb|span|abbr|dfn|"
    "kbd|samp|data|time|mark|wbr|meta|link|noinclude|onlyinclude|translate|tvar|langconvert"
)
_HTML_TAG = re.compile(
    rf"</?(?:({_BLOCK_TAGS})|({_WORD_BREAK_TAGS})|({_INLINE_TAGS})|(br))(?:[\s/][^<>]*+)?>", re.I
)
_HTML_REPLACEMENTS = {1: PARAGRAPH_BREAK, 2: WORD_BREAK, 3: INLINE_MARKER, 4: " "}  # by group number
_MARKED_LINE = re.compile(r"\n(=|[*#:;]++|-{4,}+)(.*)")


def remove_tables(text: str) -> str:
    """Remove the tables in `text`, in wiki syntax and in HTML."""
    text = replace_nested(f"\n{text}", _TABLE_DELIMITERS, f"\n{PARAGRAPH_BREAK}")
    text = replace_nested(text, _HTML_TABLE_DELIMITERS, PARAGRAPH_BREAK)
    return _TABLE_ROWS.sub(lambda match: match[0] if _is_prose_line(match[0]) else "\n", text)


def _is_prose_line(rows: str) -> bool:
    """Return whether all the lines of `rows` start with "!", which is a letter in some languages."""
    return all(line.startswith("!") for line in rows.split("\n")[1:]) and "=" not in rows


def replace_html_tags(text: str) -> str:
    """Replace each HTML tag in `text` by a marker, and keep its content."""
    return _HTML_TAG.sub(lambda match: _HTML_REPLACEMENTS[match.lastindex or 0], text)


def replace_line_markup(text: str) -> str:
    """Make a paragraph of each heading and list item in `text`, and remove horizontal rules."""
    return _MARKED_LINE.sub(_render_line, f"\n{text}")


def _render_line(match: re.Match[str]) -> str:
    prefix, content = match.groups()
    if prefix == "=":
        content = content.rstrip(f" \t{INLINE_MARKER}{WORD_BREAK}")
        if not content.endswith("="):
            return match[0]
        content = content.strip("=").strip()
    elif prefix.endswith(";"):  # a term, then its definition
        content = content.replace(":", PARAGRAPH_BREAK, 1)
    return f"{PARAGRAPH_BREAK}{content}{PARAGRAPH_BREAK}"
