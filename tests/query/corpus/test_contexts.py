"""Collocates and their scores, compared with a naive count."""

import math
from unittest import mock

import evidence_corpus as naive
import pytest
from evidence_corpus import chunk_sizes, corpora, format_documents, open_temporary_store
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

import lexstore
from lexstore.query.corpus import collocates, profiles
from lexstore.store.corpus import chunks


def compute_expected_score(by, count, word_total, context_total, total):
    """Return the measure `by` of a pair's `count` and its totals, computed independently of lexstore."""
    if by == "ppmi":
        return max(0, math.log(count * total / (word_total * context_total)))
    if by == "logdice":
        return 14 + math.log2(2 * count / (word_total + context_total))
    if by == "llr":
        if total in (word_total, context_total):
            return 0
        table = [
            [count, word_total - count],
            [context_total - count, total - word_total - context_total + count],
        ]
        g2 = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
        return math.copysign(g2, count * total - word_total * context_total)
    return count


@given(corpora, chunk_sizes, st.data())
def test_counts_and_scores_equal_a_naive_calculation_in_every_scope(corpus, chunk_bytes, data):
    scan_chunks = chunks.scan_chunks
    with open_temporary_store(format_documents(corpus), chunk_bytes, window=2) as store:
        for _ in range(4):
            where = data.draw(st.sampled_from([None, "part = 0"]))
            subcorpus = corpus[::2] if where else corpus
            phrase = naive.draw_phrase(data, subcorpus)
            window = data.draw(st.sampled_from([2, 2, 1, 9]))
            side = data.draw(st.sampled_from(["both", "both", "left", "right"]))
            counts = naive.count_contexts(subcorpus, phrase, window, side)
            totals = naive.count_context_totals(subcorpus, window, side)
            for by in collocates.MEASURES:
                with mock.patch.object(
                    chunks, "scan_chunks", lambda connection, ids, _: scan_chunks(connection, ids, 1)
                ):
                    rows = store.contexts(
                        " ".join(phrase), None, by=by, window=window, side=side, where=where
                    )
                assert {row.context: row.count for row in rows} == counts
                expected = [
                    compute_expected_score(by, count, counts.total(), totals[word], totals.total())
                    for word, count, _ in rows
                ]
                assert [row.score for row in rows] == pytest.approx(expected, abs=1e-9)
                assert rows == sorted(rows, key=lambda row: (-row.score, -row.count, row.context))


def test_pmi_takes_its_totals_from_the_pairs(store):
    store.ingest(["a b a"], window=1)
    assert store.contexts("a", by="ppmi") == [("b", 2, pytest.approx(math.log(2)))]


def test_contexts_match_known_counts_in_shakespeare(shakespeare_store, run_cli):
    rows = run_cli("contexts", shakespeare_store.path, "Venice", "--top", 3, "--json").rows
    assert [(row["context"], row["count"]) for row in rows] == [("of", 29), ("the", 26), ("in", 20)]


@pytest.mark.parametrize("by", collocates.MEASURES)
@pytest.mark.parametrize("shortlist_size", [16, 2048])
def test_shortlist_and_cached_totals_preserve_results(news_store, by, shortlist_size):
    for word in ("the", "said", "police"):
        expected = news_store.contexts(word, None, by=by, stop=["of"])
        with (
            mock.patch.multiple(collocates, _MIN_SHORTLIST_PAIR_TOTAL=1, _SHORTLIST_SIZE=shortlist_size),
            mock.patch.object(profiles, "_MAX_SINGLE_LOOKUPS", 0),
        ):
            for topn in (1, 10, 200):
                assert news_store.contexts(word, topn, by=by, stop=["of"]) == expected[:topn]


def test_stop_and_min_count_filter_rows_without_changing_scores(news_store, run_cli, tmp_path):
    (tmp_path / "stop.txt").write_bytes(b"\xef\xbb\xbfThe\r\n\r\nsaid\r\nnowhere-to-be-found\r\n")
    all_rows = news_store.contexts("police", None, by="llr")
    options = ("--by", "llr", "--stop", tmp_path / "stop.txt", "--min-count", 4, "--top", 9999, "--json")
    rows = run_cli("contexts", news_store.path, "police", *options).rows
    expected_rows = [row for row in all_rows if row.count >= 4 and row.context not in ("the", "said")]
    assert [tuple(row.values()) for row in rows] == expected_rows
    assert 0 < len(expected_rows) < sum(row.count >= 4 for row in all_rows)


def test_cached_totals_are_invalidated_by_ingest(store):
    corpus = []
    for text in ("a b c a", "b b c"):
        store.ingest([text])
        corpus.append([text.split()])
        counts, totals = naive.count_contexts(corpus, ["a"], 1), naive.count_context_totals(corpus, 1)
        for word, count, value in store.contexts("a", by="ppmi", window=1):
            assert value == pytest.approx(
                compute_expected_score("ppmi", count, counts.total(), totals[word], totals.total())
            )


def test_pruned_words_are_counted_from_the_stream(store):
    store.ingest(["a b rare a b a"], prune=2, window=2)
    assert [row.context for row in store.contexts("b")] == ["a"]
    assert [(row.context, row.count) for row in store.contexts("a b", by="llr")] == [("a", 2), ("b", 1)]
    assert [(row.context, row.count) for row in store.contexts("rare")] == [("a", 2), ("b", 2)]
    with pytest.raises(lexstore.UnknownWordError, match="pruned"):
        store.explain("rare", "a")
    assert "rare" in [row.context for row in store.contexts("b", window=3, by="logdice")]


def test_token_with_spaces_takes_precedence_over_phrase(store):
    store.ingest([["in", "new york", "today"], ["a", "new", "york", "ham"]], window=1)
    assert {row.context for row in store.contexts("New York")} == {"in", "today"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["polise"], "police"),
        (["the polise said"], "'polise' is not in the corpus"),
        (["police the the police"], "though its words are"),
        (["?!"], "holds no word"),
        (["caf\udce9"], "is not in the corpus"),
        (["the " * 1001], "up to 1,000 words"),
        (["police", "--window", 0], "window must be"),
        (["police", "--window", 1001], "window must be"),
        (["police", "--min-count", 0], "--min-count must be"),
        (["police", "--where", "id < 0"], "no document meets"),
        (["police", "--where", "year < 0"], "no such column"),
        (["arafat", "--where", "id = 1"], "is in no document where"),
        (["police", "--stop", "missing.txt"], "missing.txt"),
    ],
)
def test_invalid_input_prints_one_error_line(news_store, run_cli, arguments, message):
    outcome = run_cli("contexts", news_store.path, *arguments)
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err and outcome.err.count("\n") == 1


def test_store_without_corpus_raises_store_error(store):
    for query in (store.contexts, store.concordance, lambda word: store.explain(word, word)):
        with pytest.raises(lexstore.StoreError, match="no corpus"):
            query("a")


def test_shared_store_supports_only_stored_contexts(news_store, run_cli, tmp_path):
    assert (
        run_cli(
            "export", news_store.path, tmp_path / "shared.db", "--format", "store", "--include-rare"
        ).status
        == 0
    )
    with lexstore.open(tmp_path / "shared.db") as shared:
        assert shared.contexts("police", by="llr") == news_store.contexts("police", by="llr")
        reasons = shared.explain("police", "army", model="ppmi")
        assert [(row.context, row.share, row.kind, row.count_a, row.count_b) for row in reasons] == [
            (row.context, row.share, row.kind, row.count_a, row.count_b)
            for row in news_store.explain("police", "army", model="ppmi")
        ]
        assert {row.quote_a for row in reasons} == {None}
        for query in (
            lambda: shared.contexts("police", window=2),
            lambda: shared.contexts("the police"),
            lambda: shared.concordance("police"),
            shared.ngrams,
        ):
            with pytest.raises(lexstore.StoreError, match="counts and vectors only"):
                query()
