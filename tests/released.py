"""A fixture store of each released format, with its query results. `python tests/released.py` adds one."""

import gzip
import json
import random
import tempfile
from pathlib import Path

import lexstore
from lexstore.store.schema import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED_FORMATS = [1]


def collect_query_results(store):
    """Return the JSON-compatible results of queries that cover every kind of data in `store`."""
    answers = {
        "totals": store.totals,
        "documents": store.sql("select name, metadata, tokens from documents"),
        "contexts": store.contexts("fox", by="ppmi"),
        "another window": store.contexts("red fox", window=1),
        "concordance": store.concordance("fox", where="year = 1851", topn=3),
        "default": store.model().name,
        "phrase": store.model("svd").similarity("the fox", "hound"),
        "guess": store.model("svd", guess=True).similarity("foxed", "hound"),
    }
    for name in ("svd", "phrases", "word2vec", "fasttext", "facebook", "array"):
        answers[name] = [len(store.model(name)), store.model(name).word_at(1), store.model(name)[1].tolist()]
    for name in ("fasttext", "facebook"):
        answers[f"unknown in {name}"] = store.model(name)["zebra"].tolist()
    return json.loads(json.dumps(answers))


def create_fixture(temp_directory):
    """Build a store of the current format in `temp_directory`, and save it and its results as fixtures."""
    from gensim.models.fasttext import FastText, save_facebook_model

    generator = random.Random(1)
    subjects = ["The fox", "A red fox", "The hound", "An owl", "Foxes", "Hounds", "Zoë"]
    verbs = ["runs to", "walked past", "walks to", "hides in", "won't leave"]
    locations = ["the wood", "a barn", "New York", "the river"]
    texts = [
        " ".join(" ".join(map(generator.choice, (subjects, verbs, locations))) + "." for _ in range(12))
        for _ in range(12)
    ]
    with lexstore.open(temp_directory / "store.db", create=True) as store:
        store.ingest(
            lexstore.Document(text, f"tale {index}", {"year": 1850 + index % 3})
            for index, text in enumerate(texts)
        )
        store.remove("tale 3")
        store.embed(dim=6)
        store.embed(dim=6, name="phrases", phrases=True, where="year < 1852")
        store.embed("word2vec", dim=6, workers=1)
        store.embed("fasttext", dim=6, workers=1, buckets=5000)
        gensim_model = FastText([text.lower().split() for text in texts], vector_size=6, bucket=50, workers=1)
        save_facebook_model(gensim_model, str(temp_directory / "facebook.bin"))
        store.import_vectors(temp_directory / "facebook.bin")
        store.import_vectors({"fox": [1, 0], "Hound": [0.5, 0.5]}, name="array")
        store.set_default_model("word2vec")
        expected_results = collect_query_results(store)
    with gzip.open(FIXTURES / f"format-{FORMAT_VERSION}.db.gz", "xb") as file:
        file.write(store.path.read_bytes())
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected_results.items())
    (FIXTURES / f"format-{FORMAT_VERSION}.json").write_text("{" + ",\n".join(lines) + "}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory_name:
        create_fixture(Path(directory_name))
