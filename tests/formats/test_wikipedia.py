import bz2
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from naive import count_cooccurrences, read_stored_counts

from lexstore import InputError
from lexstore.common.settings import Settings
from lexstore.common.tokeniser import Tokeniser
from lexstore.formats.corpus import wikipedia
from lexstore.formats.corpus.wikitext import strip_markup
from lexstore.ingest.corpus_reader import CorpusReader
from lexstore.ingest.options import IngestOptions

DUMP = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
PAGE = "<page><title>T</title><ns>0</ns><id>7</id><revision><id>9</id><text>{}</text></revision></page>"


def read_records(path, **options):
    return list(CorpusReader([path], Path("s.db"), IngestOptions(**options)))


def test_real_dump_yields_only_articles(gensim_data_directory):
    pages = ElementTree.fromstring(bz2.decompress((gensim_data_directory / DUMP).read_bytes())).findall(
        "{*}page"
    )
    expected = [
        (page.findtext("{*}id"), page.findtext("{*}title"), page.findtext("{*}revision/{*}text"))
        for page in pages
        if page.findtext("{*}ns") == "0" and page.find("{*}redirect") is None
    ]
    records = read_records(gensim_data_directory / DUMP)
    assert [(record.key, record.metadata["title"], record.text) for record in records] == expected
    assert 100 < len(records) < len(pages)
    assert records[0].metadata == {"id": 12, "title": "Anarchism"} and records[0].is_markup
    prose = "\n".join(strip_markup(record.text) for record in records)
    assert prose.startswith("Anarchism is a political philosophy that advocates")
    assert [
        delimiter
        for delimiter in ("{{", "[[", "<ref", "{|", "''", "thumb|", "Category:")
        if delimiter in prose
    ] == []


def test_bulgarian_utf16_dump_is_read(gensim_data_directory):
    [record] = read_records(gensim_data_directory / "bgwiki-latest-pages-articles-shortened.xml.bz2")
    assert "календар" in strip_markup(record.text) and "Категория" not in strip_markup(record.text)


@pytest.mark.parametrize(
    ("markup", "prose"),
    [
        ("'''A''' [[b|bee]]s and ''[[c]]''{{cite|x={{y}}}}.", "A bees and c."),
        ('a<ref name="n"/> b<ref name=m>{{c}} d</ref> e<ref>f <i>g</i></ref><!-- h -->', "a b e"),
        ("a\n{| class=x\n|-\n| 1 || 2\n|}\nb <math>x^2</math>", "a\n\nb"),
        ("[[File:a.jpg|thumb|A [[cat]]]]a[[Category:B]][[fr:C]] [[Alien: Covenant]]", "a Alien: Covenant"),
        ("== Life ==\na&nbsp;b<br/>c [http://x.invalid d] ({{IPA}})__NOTOC__", "Life\n\na\xa0b c d"),
        ("a &#xD800; b", "a ? b"),
        ("a\n*b\n*c", "a\n\nb\n\nc"),
    ],
)
def test_strip_markup_returns_only_prose(markup, prose):
    assert strip_markup(markup) == prose


@pytest.mark.parametrize(
    ("markup", "expected_words"),
    [
        ("l'''Encyclopédie''", "l'Encyclopédie"),
        ("''Iliad'''s end\n'''bold'''er", "Iliad's end bolder"),
        ("'''Bold'''er of l'''art''", "Bolder of l'art"),
        ("l''''a''' d''''''b'''''", "l'a d'b"),
        ("''Eagle''{{'}}s ''GQ''{{'s}} ''a''<nowiki>'</nowiki>s ''b''<nowiki/>s", "Eagle's GQ's a's bs"),
        ("[[a|''b]]'''s", "bs"),
        ("1775{{ndash}}1783 a<ref>b</ref>c hy{{shy}}phen", "1775 1783 a c hyphen"),
        ("a {{b|{{{c|{{{d}}}}}}|e=f}} {{{1|g}}} {{h|<!-- }} -->i<math>}}</math>j}}", "a g"),
        ("a<!-- b -->c <includeonly>d</includeonly><noinclude>e</noinclude> <!-- f", "ac e"),
        ("<nowiki>{{a}} [[b|c]] <ref>d</ref></nowiki>", "a b c ref d ref"),
        ('a\n:{| class="wikitable"\n|b\n:: {|\n|c\n|}\n|d\n |} e', "a e"),
        ("a\n{{start}}\n! scope=col | b\n|-\n| align=left | c\n|}\nd", "a d"),
        ("a\n{| class=x\n| b\n{{end}}\nc\n!Kung", "a c Kung"),
        ("a<table><tr><td><table><tr><td>b</table>c</table>d", "a d"),
        ("a<div>b</div>c<CENTER>d</center>e<blockquote>f</blockquote>g</br>h<p>i", "a b c d e f g h i"),
        ("a<span class=b>c</span>d H<sub>2</sub>O <poem>e</poem>f List<String>", "acd H2O e f List String"),
        (
            "[[doi:10.1/a.pdf|the paper]] [[mw:b|c]] [[wikt:d|e]] [[:fr:f|g]] [[hdl:1]]",
            "the paper c e g hdl 1",
        ),
        ("a [[fr:b]] [[DE:c|d]] [[zh-min-nan:e]] [[simple:f]] [[Re:Zero]]", "a Re Zero"),
        ("a [[Kategorija:b]] [[ category : c|d]] [[分類:e]] [[Rang:f]] [[Class: g]]", "a Class g"),
        ("a[[Bild:b.JPG|mini|[[c]] [http://x.invalid d]]]e", "a e"),
        ("[[:Category:a|b]] [[:File:c.jpg|d]] [[Media:e.ogg|f]] [[c:File:g.jpg|h]]", "b d f h"),
        ("[http://x.invalid a] [//x.invalid] [[http://x.invalid b]] http://x.invalid/c, d", "a b d"),
        ('a<maplink zoom="5">{"type": "Feature"}</maplink>b <maplink text="the map" zoom=1/>', "a b the map"),
        ("a <mapframe>{}</mapframe><inputbox>type=b</inputbox><templatestyles src=c/><section end=d/>", "a"),
        ("-{zh-hant:a; zh-hans:b;}- -{c}- -{A|zh-tw:d;zh-cn:e}- -{f=>zh-cn:g}-", "b c e g"),
        ("-{H|zh-cn:a;zh-tw:b}- -{T|c}- -{R|zh:d}- -{sr-el:[[e|f]]}- [[g|-{h}-]]", "zh d f h"),
        ("__notoc__ __БЕЗ_ОГЛАВЛЕНИЯ__ __init__ __FILE__", "init FILE"),
        ("&eacute;t&#233; &lt;ref&gt;a &unknown;", "été ref a unknown"),
    ],
)
def test_tokens_match_mediawiki_rendering(markup, expected_words):
    assert Tokeniser(Settings(lowercase=False)).tokenise(strip_markup(markup)) == expected_words.split()


def test_long_page_with_unbalanced_brackets_has_no_markup_words(store, tmp_path):
    citation = "<ref>{{cite book|isbn=1|publisher=[[Press]]}}</ref> <math>\\frac{a}{b}</math>"
    page = ("The interval [0, 1) " + f"is small{citation}. " * 80 + "\n\n") * 30
    (tmp_path / "a.xml").write_text(f"<mediawiki>{PAGE.format(escape(page))}</mediawiki>")
    store.ingest(tmp_path / "a.xml")
    assert len(page) > 200_000
    assert read_stored_counts(store.path) == count_cooccurrences(
        [["the", "interval", "0", "1", *["is", "small"] * 80]] * 30, 5
    )


@pytest.mark.parametrize(
    "opening", ["[[", "{{", "{{{", "-{", "<ref>", "<ref ", "<div ", "<table>", "[//x ", "'''", "\n=", "[[a|"]
)
def test_unclosed_constructs_keep_the_following_words(opening):
    assert strip_markup(f"{opening}word " * 50_000).count("word") == 50_000


def test_link_prefixes_are_read_from_siteinfo(tmp_path):
    site = (
        "<siteinfo><base>https://vi.wikipedia.org/wiki/A</base><namespaces>"
        '<namespace key="-2">Phương tiện</namespace><namespace key="6">Tập tin</namespace>'
        '<namespace key="14">Thể loại</namespace></namespaces></siteinfo>'
    )
    page = "a [[thể_loại:b]] [[Tập tin:c|d]] [[Phương tiện:e.ogg|f]] [[vi:g|h]] [[en:i]]"
    (tmp_path / "a.xml").write_text(f"<mediawiki>{site}{PAGE.format(page)}</mediawiki>", encoding="utf-8")
    [record] = read_records(tmp_path / "a.xml")
    assert strip_markup(record.text).split() == ["a", "f", "h"]


def test_pages_are_split_into_paragraphs(tmp_path):
    (tmp_path / "a.xml").write_text(f"<mediawiki>{PAGE.format('[[a]]{{b}}&#10;&#10;c')}</mediawiki>")
    assert [
        (record.text, record.is_markup) for record in read_records(tmp_path / "a.xml", document="paragraph")
    ] == [
        ("a", False),
        ("c", False),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<mediawiki>" + PAGE.format("a")[:-9], "truncated.*line 1"),
        ("<html></html>", "not a MediaWiki dump"),
        ('<!DOCTYPE m [<!ENTITY a "b">]><mediawiki/>', "not a MediaWiki dump"),
        ('<?xml version="1.0" encoding="odd"?><mediawiki/>', "not well-formed"),
        ("<mediawiki>" + PAGE.format("a") + PAGE.format("a" * 300_000), "page 2 is longer"),
    ],
    ids=range(5),
)
def test_invalid_dump_is_rejected(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(wikipedia, "MAX_RECORD_BYTES", 100_000)
    (tmp_path / "a.xml").write_text(content)
    with pytest.raises(InputError, match=message):
        read_records(tmp_path / "a.xml", format="wikipedia")
