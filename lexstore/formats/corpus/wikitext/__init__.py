"""Wikitext to prose, in passes that follow MediaWiki's own order. Each takes linear time on any input."""

from lexstore.formats.corpus.wikitext.blocks import remove_tables, replace_html_tags, replace_line_markup
from lexstore.formats.corpus.wikitext.inline import (
    decode_entities,
    remove_emphasis,
    remove_switches,
    select_language_variants,
)
from lexstore.formats.corpus.wikitext.links import replace_external_links, replace_internal_links
from lexstore.formats.corpus.wikitext.markers import resolve_markers
from lexstore.formats.corpus.wikitext.preprocessor import remove_templates, replace_extension_tags

_PASSES = (
    replace_extension_tags,
    remove_templates,
    remove_tables,
    replace_html_tags,
    remove_switches,
    select_language_variants,
    replace_internal_links,
    remove_emphasis,
    replace_external_links,
    replace_line_markup,
    decode_entities,
    resolve_markers,
)


def strip_markup(text: str) -> str:
    """Return the prose of the page `text`, without references, templates, tables, formulas or images."""
    for apply_pass in _PASSES:
        text = apply_pass(text)
    return text
