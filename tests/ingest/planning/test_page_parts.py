"""Ingesting a dump again when its pages are split into paragraphs."""

import pytest
from naive import count_cooccurrences, read_stored_counts

from lexstore import InputError


def write_dump(path, *texts):
    pages = (
        f"<page><title>T{page_id}</title><id>{page_id}</id><revision><text>{text}</text></revision></page>"
        for page_id, text in enumerate(texts, 1)
    )
    path.write_text(f"<mediawiki>{''.join(pages)}</mediawiki>")
    return path


@pytest.mark.parametrize("append", [False, True])
def test_changed_paragraphs_replace_those_of_their_page(store, tmp_path, append):
    store.ingest(write_dump(tmp_path / "a.xml", "a b\n\nc d\n\ne f", "g h"), document="paragraph")
    write_dump(tmp_path / "a.xml", "a b\n\nc x", "{{stub}}")
    store.ingest(tmp_path / "a.xml", document="paragraph", append=append)
    retained_parts = [["g", "h"]] if append else []
    assert read_stored_counts(store.path) == count_cooccurrences([["a", "b"], ["c", "x"], *retained_parts], 5)


def test_append_keeps_the_paragraphs_of_an_overwritten_page(store, tmp_path):
    for page, expected_paragraphs in (
        ("a b\n\nc d\n\ne f", ["a b", "c d", "e f"]),
        ("a b\n\np q r s t u v w", ["a b", "c d", "e f", "p q r s t u v w"]),
        ("a b\n\np q r s t u v x", ["a b", "c d", "e f", "p q r s t u v x"]),
        ("a b\n\nc d\n\np q r s t u v x", ["a b", "c d", "e f", "p q r s t u v x"]),
    ):
        store.ingest(write_dump(tmp_path / "a.xml", page), document="paragraph", append=True)
        assert read_stored_counts(store.path) == count_cooccurrences(
            [text.split() for text in expected_paragraphs], 5
        )


def test_paragraphs_of_a_missing_page_count_as_missing(store, tmp_path):
    store.ingest(write_dump(tmp_path / "a.xml", "a b", "c d"), document="paragraph")
    with pytest.raises(InputError, match="1 stored document vanished"):
        store.ingest(write_dump(tmp_path / "a.xml", "a x"), document="paragraph")
