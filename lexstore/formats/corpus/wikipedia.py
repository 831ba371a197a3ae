"""The articles of a MediaWiki XML dump, read as a stream."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.limits import MAX_PAGE_TAGS, MAX_RECORD_BYTES
from lexstore.formats.corpus.document import Record
from lexstore.formats.corpus.spec import CorpusFile, CorpusFormat
from lexstore.formats.corpus.values import parse_cell

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


def read_records(file: CorpusFile) -> Iterator[Record]:
    """Yield a record for each article of the dump `file`."""
    with file.open_bytes() as stream:
        yield from _read_articles(stream, file.source, file.label)


def has_signature(head: bytes) -> bool:
    """Return whether `head` starts a MediaWiki dump, in UTF-8 or UTF-16."""
    return bool(re.match(rb"[^<]{0,9}(<\?xml.*?>\s*)?<mediawiki", head.replace(b"\0", b"")))


def _read_articles(file: BinaryIO, source: str, label: str) -> Iterator[Record]:
    """Yield the latest wikitext of each main-namespace page of `file` that is not a redirect."""
    link_rewrites: list[tuple[re.Pattern[str], str]] = []
    for page, prefix in _iterate_pages(file, label):
        if page.tag == f"{prefix}siteinfo":
            link_rewrites = _build_link_rewrites(page, prefix)
            continue
        revisions = page.findall(f"{prefix}revision")
        if page.findtext(f"{prefix}ns", "0").strip() != "0" or page.find(f"{prefix}redirect") is not None:
            continue
        text = revisions[-1].findtext(f"{prefix}text", "") if revisions else ""
        if text[:20].lstrip().upper().startswith("#REDIRECT"):
            continue
        for pattern, replacement in link_rewrites:
            text = pattern.sub(replacement, text)
        title = page.findtext(f"{prefix}title", "")
        key = page.findtext(f"{prefix}id", "").strip() or title
        metadata = {"id": parse_cell(key), "title": title}
        yield Record(source, f"{source}#{title or key}", key, text, metadata=metadata, is_markup=True)


def _build_link_rewrites(site: "Element", prefix: str) -> list[tuple[re.Pattern[str], str]]:
    """Return substitutions that turn the link prefixes of the wiki `site` into those `strip_markup` knows.

    `prefix` is the XML namespace of the tags. File and category links are both hidden, so they share one.
    """
    names = {namespace.get("key"): namespace.text or "" for namespace in site.iter(f"{prefix}namespace")}
    host = re.match(r"https?://([a-z-]+)\.", site.findtext(f"{prefix}base", ""))
    replacements = [
        (names.get("6"), "[[Category:"),
        (names.get("14"), "[[Category:"),
        (names.get("-2"), "[[Media:"),
        (host and host[1], r"[[:\1:"),  # a link to the wiki's own language is shown inline
    ]
    return [
        (re.compile(rf"\[\[ *({'[ _]'.join(map(re.escape, name.split()))}) *:", re.I), replacement)
        for name, replacement in replacements
        if name and name not in ("File", "Category", "Media")
    ]


def _iterate_pages(file: BinaryIO, label: str) -> Iterator[tuple["Element", str]]:
    """Yield the <siteinfo> and each <page> of `file`, with the XML namespace prefix of its tags."""
    from xml.etree import ElementTree

    parser: Any = ElementTree.XMLPullParser(("start", "end"))
    root = None
    prefix, page_count, page_bytes, tag_count = "", 0, 0, 0
    try:
        while block := file.read(1 << 16):
            page_bytes += len(block)
            if page_bytes > MAX_RECORD_BYTES or tag_count > MAX_PAGE_TAGS:
                raise InputError(
                    f"{label}: page {page_count + 1:,} is longer than the limit of "
                    f"{MAX_RECORD_BYTES >> 20} MB or {MAX_PAGE_TAGS:,} tags: use a pages-articles dump, "
                    "which has no history"
                )
            if root is None and b"<!DOCTYPE" in block.replace(b"\0", b""):  # its entities could be huge
                raise _create_not_a_dump_error(label)
            parser.feed(block)
            for event, element in parser.read_events():
                tag_count += event == "start"
                if root is None and element.tag.rpartition("}")[2] == "mediawiki":
                    root, prefix = element, element.tag.removesuffix("mediawiki")
                elif root is None:
                    raise _create_not_a_dump_error(label)
                elif event == "end" and element.tag in (f"{prefix}page", f"{prefix}siteinfo"):
                    yield element, prefix
                    root.clear()
                    page_count, page_bytes, tag_count = page_count + element.tag.endswith("page"), 0, 0
            if root is None:
                raise _create_not_a_dump_error(label)
        parser.close()
    except InputError:
        raise
    except (
        ElementTree.ParseError,
        LookupError,
        ValueError,
    ) as error:  # the last two: an unsupported encoding
        raise InputError(
            f"{label} is truncated or is not well-formed XML ({error}): get a complete copy"
        ) from error


def _create_not_a_dump_error(label: str) -> InputError:
    return InputError(
        f"{label} is not a MediaWiki dump: give a pages-articles.xml file, or another "
        f"{format_argument('format')}"
    )


WIKIPEDIA = CorpusFormat("wikipedia", read_records, has_signature=has_signature)
