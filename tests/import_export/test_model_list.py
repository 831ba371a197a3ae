import pytest

from lexstore import InputError


@pytest.fixture
def store_path(store):
    store.import_vectors({"a": [1, 0], "b": [1, 0]}, "same")
    store.import_vectors({"a": [1, 0], "b": [0, 1]}, "apart")
    return store.path


def test_the_default_follows_a_rename_and_falls_back_after_a_drop(store_path, run_cli):
    def run_models_command(*options):
        rows = run_cli("models", store_path, *options, "--json").rows
        [answer] = run_cli("similarity", store_path, "a", "b", "--json").rows
        return {row["name"]: row["default"] for row in rows}, answer["similarity"]

    assert run_models_command() == ({"same": True, "apart": False}, 1)
    assert run_models_command("--default", "apart") == ({"same": False, "apart": True}, 0)
    assert run_models_command("--rename", "apart", "far") == ({"same": False, "far": True}, 0)
    assert run_models_command("--drop", "far") == ({"same": True}, 1)
    assert run_cli("sql", store_path, "select count(*) n from vectors", "--json").rows == [{"n": 2}]


def test_invalid_model_operations_leave_the_catalog_unchanged(store_path, store):
    original_models = store.models()
    for change, message in [
        (lambda: store.rename_model("same", "apart"), "already has"),
        (lambda: store.rename_model("same", "ppmi"), "cannot be named"),
        (lambda: store.drop_model("some"), "Its embeddings: same, apart"),
        (lambda: store.set_default_model("some"), "no embedding named"),
    ]:
        with pytest.raises(InputError, match=message):
            change()
    assert store.models() == original_models


def test_model_list_reports_a_changed_corpus(store_path, store):
    store.ingest(["a b c a b c"])
    store.embed("word2vec", dim=2, min_count=1)
    assert [row.corpus for row in store.models()] == [None, None, "current"]
    store.ingest(["d e"])
    assert [row.corpus for row in store.models()] == [None, None, "changed"]
    store.set_default_model("ppmi")
    assert store.model().name == "ppmi"


def test_parameters_are_an_object_in_json_and_pairs_in_a_table(store_path, run_cli):
    assert run_cli("models", store_path, "--json").rows[0]["parameters"]["format"] == "numpy"
    for style in ([], ["--csv"]):
        assert "format=numpy checksum=" in run_cli("models", store_path, *style).out
