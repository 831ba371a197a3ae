"""The `Store` class: its keyword arguments, the warnings of its results, and the stages of `build`."""

import inspect
import subprocess
import sys
from typing import get_type_hints

import pytest

from lexstore import InputError, Store
from lexstore.common.options import get_options
from lexstore.common.warning_log import collect_warnings
from lexstore.embed.job import EmbedJob
from lexstore.ingest.options import IngestKeywords, IngestOptions

TEXTS = ["a b c a b c", "a c b a c b"]


def test_ingest_keywords_match_ingest_options():
    assert get_type_hints(IngestKeywords) == get_type_hints(IngestOptions)


def test_ingest_signature_lists_every_option_with_its_default():
    _, _, *parameters = inspect.signature(Store.ingest).parameters.values()
    expected = {name: option.default for name, option in get_options(IngestOptions).items()}
    assert {parameter.name: parameter.default for parameter in parameters} == expected


def test_importing_store_loads_no_corpus_reader():
    program = "import sys, lexstore.api.store; assert 'lexstore.formats.corpus.registry' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_unknown_keyword_is_rejected(store):
    with pytest.raises(TypeError, match="windw"):
        store.ingest(TEXTS, windw=2)
    with pytest.raises(InputError, match="windw"):
        store.build(TEXTS, windw=2)


@pytest.mark.parametrize(("overrides", "expected"), [(None, 3), ({"window": 2}, 2), ({"window": None}, 5)])
def test_embed_overrides_apply_only_to_training(store, overrides, expected):
    model = store.build(TEXTS, window=3, dim=2, min_count=1, embed_overrides=overrides)
    assert (store.settings.window, model.embedding.parameters["window"]) == (3, expected)


def test_concurrent_and_sequential_training_give_equal_vectors(store):
    concurrent_model = store.build(TEXTS, dim=2, min_count=1)
    sequential_model = store.embed(name="sequential", dim=2, min_count=1)
    assert concurrent_model["a"].tolist() == sequential_model["a"].tolist()


def test_training_error_rolls_back_the_background_write(store, monkeypatch):
    def raise_error(*arguments):
        raise RuntimeError("training failed")

    monkeypatch.setattr(EmbedJob, "train", raise_error)
    with pytest.raises(RuntimeError, match="training failed"):
        store.build(TEXTS, dim=2, min_count=1)
    assert not list(store.path.parent.iterdir())


def test_warnings_of_the_background_write_reach_the_collector(store):
    with collect_warnings() as messages:
        store.build([*TEXTS, "..."], dim=2, min_count=1)
    assert any("no word was found" in message for message in messages)


def test_table_has_only_the_warnings_of_its_own_call(news_store):
    assert any("corpus evidence" in message for message in news_store.explain("police", "army").warnings)
    assert news_store.contexts("police").warnings == []
