"""Names that stores and users' programs depend on, and that a rename in the source would change silently."""

import json

import pytest

import lexstore
from lexstore.cli import cli

RESULT_COLUMNS = [
    (lambda store: store.info(), "name value"),
    (lambda store: store.words(), "word frequency"),
    (lambda store: store.words(model="svd"), "row word frequency"),
    (lambda store: store.models(), "name method words dimension default corpus created parameters"),
    (lambda store: store.check(), "part ok detail"),
    (lambda store: store.contexts("police"), "context count score"),
    (lambda store: store.concordance("police"), "document position left match right"),
    (
        lambda store: store.explain("police", "army"),
        "context share kind count_a count_b quote_a quote_b document_a document_b",
    ),
    (lambda store: store.ngrams(), "ngram count score"),
    (lambda store: store.evaluate("wordsim353"), "dataset section score covered total"),
    (
        lambda store: store.evaluate("wordsim353", samples=10),
        "dataset section model score low high difference difference_low difference_high common covered total",
    ),
    (
        lambda store: store.compare("id % 2 = 0", "id % 2 = 1"),
        "word score significant distance frequency_a frequency_b neighbours_a neighbours_b",
    ),
    (
        lambda store: store.compare("id % 2 = 0", "id % 2 = 1", "police"),
        "rank word_a similarity_a word_b similarity_b",
    ),
    (
        lambda store: store.bootstrap_similarity("police", "army", 2),
        "a b similarity low high documents_a documents_b",
    ),
    (lambda store: store.bootstrap_neighbours("police", 2), "word similarity low high stability documents"),
    (lambda store: store.model().entries(["police"]), "row word vector"),
    (lambda store: store.model().most_similar("police"), "word similarity"),
    (lambda store: store.model().similarity_many([("police", "army")]), "a b similarity"),
    (lambda store: store.model().most_similar_many(["police"]), "query word similarity"),
    (lambda store: store.model().analogy_many([("man", "police", "woman")]), "a b c word similarity"),
    (lambda store: store.model().sentence_similarity_many([("police", "army")]), "a b similarity dropped"),
]


@pytest.mark.parametrize(("run_query", "expected"), RESULT_COLUMNS)
def test_result_columns(news_store, run_query, expected):
    table = run_query(news_store)
    assert table.columns == table[0]._fields == tuple(expected.split())


def collect_stored_names(store):
    texts = [f"new york has w{index % 7} and w{index % 5} in it" for index in range(60)]
    summary = store.ingest(texts, keep_duplicates=True)
    store.embed(dim=4, where="id > 1", phrases=True)
    store.embed("fasttext", dim=4, workers=1, buckets=100)
    store.import_vectors({"york": [1, 0]})
    properties = {name: json.loads(value) for name, value in store.sql("select * from properties")}
    names = {
        "summary": summary._fields,
        "properties": sorted(properties),
        "settings": properties["settings"],
        "totals": properties["totals"],
        "arrays": [name for (name,) in store.sql("select distinct name from arrays order by name")],
        "embedding": store.model().embedding._fields,
        **{model.name: sorted(model.parameters) for model in store.models()},
    }
    return {kind: " ".join(items) for kind, items in names.items()}


def test_stored_names(store):
    assert collect_stored_names(store) == {
        "summary": "added replaced unchanged removed documents tokens words pairs",
        "properties": "indexed_documents settings totals",
        "settings": "split separators lowercase boundary window prune text tokenizer",
        "totals": "documents tokens words pairs pair_total state",
        "arrays": "centre contexts documents stretch survival window",
        "embedding": "id name method parameters dimension size identity "
        "corpus_state last_document_id created version",
        "svd": "dim min_count phrases seed subwords where window",
        "fasttext": "buckets dim epochs max_n min_count min_n negative sample seed skip_gram window",
        "imported": "checksum file format limit",
    }


def test_every_export_and_command_resolves():
    assert all(getattr(lexstore, name) for name in lexstore.__all__)
    assert [cli.get_command(None, name).name for name in cli.list_commands(None)] == cli.list_commands(None)
