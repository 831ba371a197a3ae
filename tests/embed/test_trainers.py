"""The trainer registry, and the options that trainers resolve."""

import json
import subprocess
import sys

import numpy as np
import pytest

from lexstore import InputError
from lexstore.embed import trainers
from lexstore.embed.options import EmbedOptions, resolve_parameter_values
from lexstore.embed.trained import TrainingResult

GENSIM_DEFAULTS = {"dim": 100, "window": 5, "min_count": 5, "epochs": 5, "negative": 5, "seed": 1}
OBJECTIVE_DEFAULTS = {"skip_gram": False, "sample": 0.001}


class OneHotTrainer:
    """A minimal `Trainer`, whose vectors are the rows of an identity matrix."""

    def resolve_parameters(self, options):
        return resolve_parameter_values("one_hot", ["dim", "min_count"], options)

    def train(self, corpus, budget, parameters):
        word_ids = np.flatnonzero(corpus.stream.frequency >= parameters["min_count"])
        vectors = np.eye(len(word_ids), parameters["dim"], dtype=np.float32)
        return TrainingResult(corpus.get_words_by_id(word_ids), corpus.stream.frequency[word_ids], vectors)


ONE_HOT = OneHotTrainer()


def test_registered_method_trains_with_no_other_change(store, monkeypatch):
    monkeypatch.setitem(trainers._REGISTRY, "one_hot", trainers._Registration(f"{__name__}:ONE_HOT"))
    for module in ("trainers", "options"):  # both computed `METHODS` on import
        monkeypatch.setattr(f"lexstore.embed.{module}.METHODS", tuple(trainers._REGISTRY))
    model = store.build(["red green blue " * 5], method="one_hot", dim=3)
    assert model.name == "one_hot" and model.similarity("red", "blue") == 0
    assert model.embedding.parameters == {"dim": 3, "min_count": 5}


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("svd", {}, {"dim": 300, "window": 5, "min_count": 5, "seed": 1, "subwords": True}),
        ("word2vec", {}, GENSIM_DEFAULTS | OBJECTIVE_DEFAULTS),
        (
            "fasttext",
            {},
            GENSIM_DEFAULTS | {"min_n": 3, "max_n": 6, "buckets": 2_000_000} | OBJECTIVE_DEFAULTS,
        ),
        (
            "fasttext",
            {"subwords": False},
            GENSIM_DEFAULTS | {"min_n": 0, "max_n": 0, "buckets": 0} | OBJECTIVE_DEFAULTS,
        ),
    ],
)
def test_default_parameters_keep_their_stored_form(method, options, expected):
    embed_options = EmbedOptions.from_keywords({"method": method, **options})
    parameters = trainers.load_trainer(method).resolve_parameters(embed_options.get_trainer_options())
    assert parameters.pop("workers") >= 1
    assert json.dumps(parameters) == json.dumps(expected)


def test_seed_range_depends_on_method():
    assert trainers.load_trainer("svd").resolve_parameters({"seed": 2**32})["seed"] == 2**32
    with pytest.raises(InputError, match="seed"):
        trainers.load_trainer("word2vec").resolve_parameters({"seed": 2**32})


@pytest.mark.parametrize("method", trainers.METHODS)
def test_embed_rejects_unknown_keyword(store, method):
    with pytest.raises(InputError, match=f"colour .* {method}"):
        store.embed(method, colour="red")


def test_imported_embedding_has_no_capabilities():
    assert not any(trainers.get_capabilities(trainers.get_imported_method(has_ngram_buckets=False)))
    assert trainers.get_capabilities(trainers.get_imported_method(has_ngram_buckets=True)).has_ngram_buckets


def test_options_and_registry_import_no_slow_module():
    code = "import sys, lexstore.embed.options; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "sqlalchemy", "numba", "gensim"} & set(output.split())
