"""Bold and italics, behaviour switches, language variants and character entities."""

import html
import re
from html.entities import html5

from lexstore.formats.corpus.wikitext.markers import INLINE_MARKER
from lexstore.formats.corpus.wikitext.nesting import replace_nested

_APOSTROPHES = re.compile(r"(''+)")
_C_MACRO = "(?:FILE|LINE|DATE|TIME|STDC|VA_ARGS)__"
_SWITCH = re.compile(rf"__(?!{_C_MACRO})([^\W_]{{1,40}}+(?:_[^\W_]{{1,40}}+){{0,5}}+)__")
_CASE_INSENSITIVE_SWITCHES = {"toc", "notoc", "forcetoc", "nogallery", "noeditsection", "notc", "nocc"}
_ENTITY = re.compile(r"&(?:#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|([A-Za-z][A-Za-z0-9]{1,31}));")

_VARIANT = r"(?:zh|sr|sh|kk|ku|uz|tg|gan|wuu|crh|ban|shi|tly|iu|ike|zgh|mni)(?:-[a-z]{2,8}){0,2}"
_CONVERTER_DELIMITERS = re.compile(r"-\{(?P<open>)|\}-")
_CONVERTER_FLAGS = re.compile(r"([^|\[]*+)\|")
_VARIANT_LABEL = re.compile(rf"(?:^|;)(?:[^;=]*+=>)?\s*+({_VARIANT})\s*+:", re.I)
_VARIANT_RANKS = {  # the fallback order for a reader who has selected no variant
    variant: rank
    for rank, variant in enumerate(["zh", "zh-hans", "zh-hant", "zh-cn", "zh-tw", "sr", "sr-ec", "sr-cyrl"])
}


def remove_emphasis(text: str) -> str:
    """Remove the apostrophes in `text` that mark bold and italics, and keep those that are shown."""
    if "''" not in text:
        return text
    return "\n".join(_remove_line_emphasis(line) if "''" in line else line for line in text.split("\n"))


def _remove_line_emphasis(line: str) -> str:
    """Remove the emphasis marks in `line`: two apostrophes toggle italics, three bold, and five both.

    Any others in a run are text.
    If `line` leaves both styles open, one bold mark is an apostrophe and an italic mark, as in l'''a''.
    """
    parts = _APOSTROPHES.split(line)
    mark_lengths = [3 if len(run) == 4 else min(len(run), 5) for run in parts[1::2]]
    prefixes = [
        prefix + run[length:]
        for prefix, run, length in zip(parts[:-1:2], parts[1::2], mark_lengths, strict=True)
    ]
    bold_indices = [index for index, length in enumerate(mark_lengths) if length == 3]
    both_count = mark_lengths.count(5)
    if bold_indices and (len(bold_indices) + both_count) % 2 and (mark_lengths.count(2) + both_count) % 2:
        prefixes[min(bold_indices, key=lambda index: _rank_apostrophe(prefixes[index]))] += "'"
    return INLINE_MARKER.join([*prefixes, parts[-1]])


def _rank_apostrophe(prefix: str) -> int:
    """Rank an apostrophe after `prefix`: 0 after a one-byte word, 1 after a longer word, 2 after a space."""
    if prefix.endswith(" "):
        return 2
    return 0 if prefix[-2:-1] == " " and prefix[-1].isascii() else 1


def remove_switches(text: str) -> str:
    """Remove behaviour switches such as __NOTOC__ from `text`.

    Localised switch names contain no lower-case letters.
    """

    def render_switch(match: re.Match[str]) -> str:
        name = match[1]
        return "" if name == name.upper() or name.lower() in _CASE_INSENSITIVE_SWITCHES else match[0]

    return _SWITCH.sub(render_switch, text)


def select_language_variants(text: str) -> str:
    """Replace each language converter rule in `text`, such as -{zh-hans:a;zh-hant:b}-, by one variant."""
    return replace_nested(text, _CONVERTER_DELIMITERS, _render_rule) if "-{" in text else text


def _render_rule(markup: str) -> str:
    rule = markup[2:-2]
    if flags := _CONVERTER_FLAGS.match(rule):
        rule, flag_names = rule[flags.end() :], {name.strip() for name in flags[1].split(";")}
        if flag_names & {"H", "T", "N", "-"}:  # these define conversions, or name a variant
            return ""
        if "R" in flag_names:
            return rule
    prefix, *fields = _VARIANT_LABEL.split(rule.strip().removesuffix(";"))
    if prefix or not fields:
        return rule
    ranks = [_VARIANT_RANKS.get(variant.lower(), len(_VARIANT_RANKS)) for variant in fields[::2]]
    return fields[2 * ranks.index(min(ranks)) + 1].strip()


def decode_entities(text: str) -> str:
    """Replace the character entities in `text`. An invalid code point becomes a question mark."""

    def decode_entity(match: re.Match[str]) -> str:
        if match[1]:
            return html5.get(f"{match[1]};", match[0])
        return html.unescape(match[0]).replace("\ufffd", "?")

    return _ENTITY.sub(decode_entity, text)
