"""The decomposition of a similarity by context, compared with a naive calculation."""

import math

import evidence_corpus as naive
import pytest
from evidence_corpus import chunk_sizes, corpora, format_documents, open_temporary_store
from hypothesis import assume, given
from hypothesis import strategies as st

from lexstore import Document, UnknownWordError


def compute_unit_vector(corpus, phrase, model):
    """Return the context counts of `phrase` in `corpus`, and its unit vector in the sparse `model`."""
    weights = counts = naive.count_contexts(corpus, phrase, 2)
    if model == "ppmi":
        totals = naive.count_context_totals(corpus, 2)
        expected_counts = {word: counts.total() * totals[word] / totals.total() for word in counts}
        weights = {word: max(0, math.log(count / expected_counts[word])) for word, count in counts.items()}
    norm = math.hypot(*weights.values())
    assume(norm > 1e-9)
    return counts, {word: weight / norm for word, weight in weights.items()}


@given(corpora, chunk_sizes, st.sampled_from(["counts", "ppmi"]), st.integers(1, 4), st.data())
def test_shares_equal_naive_calculation_and_quotes_contain_context(corpus, chunk_bytes, model, topn, data):
    phrases = [naive.draw_phrase(data, corpus, 2) for _ in "ab"]
    (counts_a, a), (counts_b, b) = (compute_unit_vector(corpus, phrase, model) for phrase in phrases)
    shares = {word: a.get(word, 0) * b.get(word, 0) for word in a | b}
    with open_temporary_store(format_documents(corpus), chunk_bytes, window=2) as store:
        rows = store.explain(*map(" ".join, phrases), topn, model=model)
        assert store.model(model).similarity(*map(" ".join, phrases)) == pytest.approx(sum(shares.values()))
    assert sum(row.share for row in rows) == pytest.approx(sum(shares.values()))
    top_shares = sorted(filter(None, shares.values()), reverse=True)[:topn]
    assert [row.share for row in rows if row.kind == "shared"] == pytest.approx(top_shares)
    for row in (row for row in rows if row.kind != "rest"):
        assert row.share == pytest.approx(shares[row.context])
        assert (row.count_a, row.count_b) == (counts_a[row.context], counts_b[row.context])
        frequency_difference = row.count_a * counts_b.total() - row.count_b * counts_a.total()
        assert {"shared": True, "a": frequency_difference > 0, "b": frequency_difference < 0}[row.kind]
        sides = zip(
            phrases,
            (row.count_a, row.count_b),
            (row.quote_a, row.quote_b),
            (row.document_a, row.document_b),
            strict=True,
        )
        for phrase, count, quote, document in sides:
            assert (quote is not None) == (count > 0)
            if count:
                assert quote in format_documents(corpus)[int(document)]
                assert row.context in naive.count_contexts([[quote.split()]], phrase, 2)


def test_distinguishing_contexts_are_listed(store):
    store.ingest(["the cat purrs", "the cat purrs", "the dog barks"], window=1)
    rows = store.explain("cat", "dog")
    assert [(row.context, row.kind, row.quote_a, row.quote_b) for row in rows] == [
        ("the", "shared", "the cat purrs", "the dog barks"),
        ("purrs", "a", "the cat purrs", None),
        ("barks", "b", None, "the dog barks"),
    ]


def test_shares_sum_to_known_cosine_in_shakespeare(shakespeare_store, run_cli):
    rows = run_cli(
        "explain", shakespeare_store.path, "shylock", "bassanio", "--model", "counts", "--json"
    ).rows
    assert sum(row["share"] for row in rows) == pytest.approx(0.846293, abs=1e-6)


def test_dense_model_uses_count_weighted_ppmi_and_warns(news_store, run_cli):
    outcome = run_cli("explain", news_store.path, "police", "army", "--json")
    assert "not a decomposition" in outcome.err
    assert run_cli("explain", news_store.path, "police", "army", "--model", "ppmi").err == ""
    a, b = (
        {context: score * count**0.5 for context, count, score in news_store.contexts(word, None, by="ppmi")}
        for word in ("police", "army")
    )
    norm_product = math.hypot(*a.values()) * math.hypot(*b.values())
    for row in outcome.rows[:10]:
        assert row["share"] == pytest.approx(a[row["context"]] * b[row["context"]] / norm_product)
    table = run_cli("explain", news_store.path, "police", "army").out
    assert f"{news_store.model().similarity('police', 'army'):.6f}" in table
    assert outcome.rows[0]["quote_a"] in table and outcome.rows[0]["quote_b"] in table


def test_explain_uses_only_training_documents():
    with open_temporary_store(
        ["the cat sat down\n\nthe dog sat up", "a cat ran off\n\na dog ran in"]
    ) as store:
        store.embed(where="part = 1", min_count=1, dim=2)
        rows = store.explain("cat", "dog")
    assert {row.context for row in rows} == {"a", "ran", "off", "in"}


@pytest.mark.parametrize("where", [None, "part = 1"])
def test_later_ingest_preserves_explanations_and_phrase_vectors(where):
    with open_temporary_store(
        ["the cat sat down\n\nthe dog sat up", "a cat ran off\n\na dog ran in"]
    ) as store:
        model = store.embed(where=where, min_count=1, dim=2)
        expected_rows, expected_similarity = store.explain("cat", "dog"), model.similarity("cat ran", "dog")
        store.ingest([Document("in cat ran in\n\nmy dog ate", "later", {"part": 1})])
        rows = store.explain("cat", "dog")
        assert [row.share for row in rows] == pytest.approx([row.share for row in expected_rows])
        assert [row._replace(share=0) for row in rows] == [row._replace(share=0) for row in expected_rows]
        assert model.similarity("cat ran", "dog") == pytest.approx(expected_similarity)
        with pytest.raises(UnknownWordError, match="none of the stored documents that 'svd' was built from"):
            model.similarity("in cat", "dog")


def test_metadata_update_changes_filter_but_not_training_documents(store, tmp_path):
    def ingest_years(*years):
        texts = ("the cat sat the dog sat", "a cat ran a dog ran", "a b a b a b cat")
        rows = [f"{index},{year},{text}" for index, (year, text) in enumerate(zip(years, texts, strict=True))]
        (tmp_path / "t.csv").write_text("\n".join(["n,year,text", *rows]))
        store.ingest(tmp_path / "t.csv", id_column="n", window=1)

    ingest_years(1800, 1900, 1900)
    store.embed(where="year < 1850", min_count=1, dim=2)
    store.contexts("cat", by="ppmi", where="year < 1850")
    ingest_years(1900, 1800, 1900)
    assert {row.context for row in store.explain("cat", "dog")} == {"the", "sat"}
    # In "a cat ran a dog ran" there are 10 pairs; "cat" is in 2, and "a" and "ran" are in 3 each.
    assert store.contexts("cat", by="ppmi", where="year < 1850") == [
        (context, 1, pytest.approx(math.log(10 / (2 * 3)))) for context in ("a", "ran")
    ]


def test_renamed_files_remain_training_documents(store, tmp_path, caplog):
    (directory := tmp_path / "texts").mkdir()
    for index in range(12):
        (directory / f"{index}.txt").write_text(f"the cat sat w{index} and the dog sat w{index + 1}")
    store.build(directory, min_count=1, dim=4)
    store.embed(name="subset", where="name like '%1%'", min_count=1, dim=4)
    (directory / "1.txt").rename(directory / "one.txt")
    store.ingest(directory, sync=True)
    assert store.bootstrap_similarity("cat", "dog", 50)[0].documents_a == 12
    assert "2 documents behind" in store.explain("cat", "dog", model="subset").caption
    assert "left out 1 document" in caplog.text
