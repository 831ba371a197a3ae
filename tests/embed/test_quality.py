"""Lower bounds on the scores of the default vectors, on the corpus and test sets in gensim's wheel."""

from statistics import mean

import pytest

import lexstore
from lexstore.embed.svd import counting, factorising

WIKIPEDIA_SAMPLE = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"  # 462,000 tokens

# Seeds 1 to 4 score 0.508 to 0.533, 0.243 to 0.258, 0.480 to 0.493, and 0.412 to 0.428 on average.
MIN_SCORES = {"wordsim353": 0.47, "simlex999": 0.21, "google": 0.44, "mean": 0.39}
DATASETS = ("wordsim353", "simlex999", "google")
MIN_COVERED_ITEMS = 200  # so that a smaller vocabulary cannot pass by skipping the hard items

# For each defect, the module and the attributes that introduce it. The mean scores are 0.367 and 0.327.
WEIGHTING_DEFECTS = {
    "no damping": (counting, {"compute_sqrt_counts": lambda counts: counts}),
    "no row and column scaling": (factorising, {"ROW_POWER": 0, "COLUMN_POWER": 0}),
}


@pytest.fixture(scope="module")
def wikipedia_store(tmp_path_factory, gensim_data_directory):
    with lexstore.open(tmp_path_factory.mktemp("quality") / "wikipedia.db", create=True) as store:
        store.ingest(gensim_data_directory / WIKIPEDIA_SAMPLE)
        yield store


def find_failing_scores(store):
    """Train the default embedding of `store`, and return its scores that are below `MIN_SCORES`."""
    store.embed(seed=1, replace=True, align=False)
    scores = {}
    for dataset in DATASETS:
        [total] = [row for row in store.evaluate(dataset) if row.section == "total"]
        assert total.covered >= MIN_COVERED_ITEMS
        scores[dataset] = total.score
    scores["mean"] = mean(scores.values())
    return {name: score for name, score in scores.items() if not score >= MIN_SCORES[name]}


def test_default_vectors_reach_minimum_scores(wikipedia_store):
    assert find_failing_scores(wikipedia_store) == {}


@pytest.mark.parametrize("defect", WEIGHTING_DEFECTS)
def test_minimum_scores_detect_broken_weighting(wikipedia_store, monkeypatch, defect):
    module, attributes = WEIGHTING_DEFECTS[defect]
    for name, value in attributes.items():
        monkeypatch.setattr(module, name, value)
    assert {"wordsim353", "mean"} <= find_failing_scores(wikipedia_store).keys()
