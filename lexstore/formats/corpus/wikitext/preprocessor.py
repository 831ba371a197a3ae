"""Comments, extension tags and templates, which take precedence over all other markup."""

import re

from lexstore.formats.corpus.wikitext.markers import INLINE_MARKER, PARAGRAPH_BREAK, WORD_BREAK
from lexstore.formats.corpus.wikitext.nesting import replace_nested

_BLOCK_TAGS = (
    "references|gallery|imagemap|timeline|graph|score|pre|mapframe|templatedata|inputbox|categorytree|"
    "dynamicpagelist|rss|quiz|pages|pagelist|youtube"
)
_INLINE_TAGS = "ref|math|chem|ce|hiero|syntaxhighlight|source|maplink|charinsert|phonos"
_HIDDEN_TAGS = "nowiki|includeonly|indicator|templatestyles|section|pagequality|languages"
_TAG_MARKERS = {
    name: marker
    for names, marker in (
        (_BLOCK_TAGS, PARAGRAPH_BREAK),
        (_INLINE_TAGS, WORD_BREAK),
        (_HIDDEN_TAGS, INLINE_MARKER),
    )
    for name in names.split("|")
}
_TAG_OR_COMMENT = re.compile(rf"<(?:!--|(/?)({'|'.join(_TAG_MARKERS)})(?:\s[^<>]*+|/)?>)", re.I | re.A)
_CLOSING_TAGS = {name: re.compile(rf"</{name}\s*>", re.I) for name in _TAG_MARKERS}
_COMMENT_END = re.compile(r"-->([ \t]*\n)?|\Z")
_MAP_LABEL = re.compile(r"""\stext\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/>]+))""")
_ESCAPES = {ord(character): f"&#{ord(character)};" for character in "[]{}<>'=*:|_"}

_PARAMETER = re.compile(r"\{\{\{[^{}|]*+\|?([^{}]*+)\}\}\}")  # on an article, it renders as its default
_CHARACTER_TEMPLATES = {
    "!": "|",
    "=": "&#61;",
    "'": "&#39;",
    "'s": "&#39;s",
    "`": "&#39;",
    "shy": INLINE_MARKER,
    "wbr": INLINE_MARKER,
}
_CHARACTER_TEMPLATE = re.compile(rf"\{{\{{({'|'.join(_CHARACTER_TEMPLATES)})\}}\}}")
_TEMPLATE_DELIMITERS = re.compile(r"\{\{(?P<open>)|\}\}")


def replace_extension_tags(text: str) -> str:
    """Remove the comments in `text`, and replace each extension tag together with its content."""
    parts, offset, unclosed_names = [], 0, set()
    while opening := _TAG_OR_COMMENT.search(text, offset):
        parts.append(text[offset : opening.start()])
        if not opening[2]:
            offset = _find_comment_end(text, opening, parts[-1])
            continue
        name, content, offset = opening[2].lower(), "", opening.end()
        if not opening[1] and not opening[0].endswith("/>") and name not in unclosed_names:
            if closing := _CLOSING_TAGS[name].search(text, offset):
                content, offset = text[offset : closing.start()], closing.end()
            elif name == "includeonly":  # unlike the others, it extends to the end of the page
                offset = len(text)
            else:
                unclosed_names.add(name)
        parts.append(_render_tag(name, opening[0], content))
    return "".join([*parts, text[offset:]])


def _find_comment_end(text: str, opening: re.Match[str], preceding_text: str) -> int:
    """Return the offset after the comment at `opening`, or after its line if it has the line to itself."""
    closing = _COMMENT_END.search(text, opening.end())
    assert closing is not None
    is_standalone_line = preceding_text.rstrip(" \t").endswith("\n") or (
        not preceding_text and text.endswith("\n", 0, opening.start())
    )
    return closing.start(1) if closing[1] and not is_standalone_line else closing.end()


def _render_tag(name: str, opening_tag: str, content: str) -> str:
    """Return the prose that the extension tag `name` renders, between markers."""
    marker = _TAG_MARKERS[name]
    if name == "nowiki":
        return f"{marker}{content.translate(_ESCAPES)}{marker}"
    if name == "maplink" and (label := _MAP_LABEL.search(opening_tag)):
        return f"{marker}{''.join(label.groups(''))}{marker}"
    return marker


def remove_templates(text: str) -> str:
    """Remove the templates and parser functions in `text`, except those that represent one character."""
    text = _CHARACTER_TEMPLATE.sub(lambda match: _CHARACTER_TEMPLATES[match[1]], text)
    return replace_nested(_PARAMETER.sub(r"\1", text), _TEMPLATE_DELIMITERS, WORD_BREAK)
