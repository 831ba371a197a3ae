"""The vectors, neighbours and similarities of phrases that are not keys."""

import numpy as np
import pytest

import lexstore
from lexstore.embed.svd.projection import ContextProjector
from lexstore.query.corpus import occurrences
from lexstore.query.models import phrases
from lexstore.store.embeddings import arrays


def test_projection_of_single_word_is_nearest_to_its_vector(store, gensim_data_directory):
    store.ingest((gensim_data_directory / "lee_background.cor").read_text(encoding="utf-8").splitlines())
    model = store.embed()
    words = model.words[:600:6]
    with store._database.read() as connection:
        projector = ContextProjector(lambda name: arrays.read_array(connection, model.embedding.id, name))
        resolved_phrases = [occurrences.resolve_term(connection, word) for word in words]
        vectors = [
            phrases.project_phrase(connection, model.embedding, phrase, projector)[0]
            for phrase in resolved_phrases
        ]
    nearest = [model.similar_by_vector(vector, topn=1)[0].word for vector in vectors]
    assert sum(neighbour == word for neighbour, word in zip(nearest, words, strict=True)) >= 95


@pytest.mark.parametrize("name", ["svd", "ppmi"])
def test_a_phrase_has_neighbours_and_similarities(news_store, run_cli, name):
    rows = run_cli("neighbours", news_store.path, "Yasser Arafat", "--model", name, "--json").rows
    assert {"palestinian", "arafat", "leader"} & {row["word"] for row in rows}
    [pair] = run_cli(
        "similarity", news_store.path, "yasser arafat", rows[0]["word"], "--model", name, "--json"
    ).rows
    assert pair["similarity"] == pytest.approx(rows[0]["similarity"], abs=1e-5)
    with pytest.raises(lexstore.UnknownWordError):
        news_store.model(name).similarity("arafat yasser arafat", "police")


def test_word2vec_averages_phrase_vectors_with_warning(store, caplog):
    store.ingest(["the red fox runs"])
    model = store.embed(method="word2vec", dim=4, min_count=1, epochs=1, workers=1)
    mean = model.get_vector("red", norm=True) + model.get_vector("fox", norm=True)
    expected = mean @ model.get_vector("runs", norm=True) / np.linalg.norm(mean)
    assert model.similarity("red fox", "runs") == pytest.approx(expected, abs=1e-6)
    assert "mean of its words" in caplog.text
    with pytest.raises(lexstore.UnknownWordError):
        model.similarity("fox red", "runs")
