"""A few all-capital placeholder keys do not make a vocabulary case-sensitive."""

import pytest

from lexstore import UnknownWordError


def import_model(store, extra_keys):
    """Return a model of four lower-case keys and `extra_keys`."""
    keys = ["i", "love", "paris", "london", *extra_keys]
    path = store.path.with_name("vectors.txt")
    path.write_text("".join(f"{key} 1 {index} 0.5\n" for index, key in enumerate(keys)))
    store.import_vectors(path)
    return store.model()


def test_placeholder_key_preserves_lower_casing_and_its_vector(store):
    model = import_model(store, ["UNK"])
    expected = model.sentence_similarity("i love paris", "i love london")
    assert model.sentence_similarity("I love Paris", "I love London") == expected < 0.999
    assert model["UNK"].tolist() == [1, 4, 0.5]


@pytest.mark.parametrize("extra_keys", [["Oslo"], ["NATO", "UNK", "USA"], ["UNK", "iPhone"]])
def test_other_capitals_disable_lower_casing(store, extra_keys):
    with pytest.raises(UnknownWordError):
        import_model(store, extra_keys).similarity("Paris", "london")
