"""Slang in film subtitles: word2vec beside FastText, then sentences as averages of GloVe vectors.

    python examples/slang.py slang/ glove.6B.100d.txt slang.db

The directory has slang_corpus.txt and slang_examples.tsv (Sun et al., NAACL 2024, from OpenSubtitles), as
prepared in https://github.com/dbamman/anlp25. GloVe files are at https://nlp.stanford.edu/projects/glove/.
"""

import argparse
import tempfile
from pathlib import Path

import lexstore

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("directory", type=Path, help="contains slang_corpus.txt and slang_examples.tsv")
parser.add_argument("glove", help="a file of GloVe vectors")
parser.add_argument("store", nargs="?", default="slang.db")
arguments = parser.parse_args()
for path in (
    arguments.directory / "slang_corpus.txt",
    arguments.directory / "slang_examples.tsv",
    arguments.glove,
):
    if not Path(path).is_file():  # fail before training, not after it
        parser.error(f"there is no file {path}")

# Each row of the table is a document, and its other columns are metadata. It has a store of its own,
# so that these sentences are not trained on.
print("The most frequent slang terms")
with (
    tempfile.TemporaryDirectory() as temp_directory,
    lexstore.open(Path(temp_directory, "terms.db"), create=True) as term_store,
):
    term_store.ingest(arguments.directory / "slang_examples.tsv", text_column="SENTENCE", preset="tokenized")
    query = """SELECT json_extract(metadata, '$.SLANG_TERM') AS term, count(*) AS uses
                   FROM documents GROUP BY term ORDER BY uses DESC, term LIMIT 10"""
    print(" ", ", ".join(f"{term} {uses}" for term, uses in term_store.sql(query)))

with lexstore.open(arguments.store, create=True) as store:
    summary = store.ingest(arguments.directory / "slang_corpus.txt", preset="tokenized")
    print(f"\nThe corpus has {summary.tokens:,} tokens of {summary.words:,} words")

    for method in ("word2vec", "fasttext"):
        model = store.embed(method, dim=400, window=5, min_count=5, workers=5, epochs=5)
        print(f"\n{method}, {len(model):,} words")
        for term in ("yeah", "gonna"):  # the corpus writes "gon na", but FastText has the subwords
            try:
                print(f"  {term}:", ", ".join(row.word for row in model.most_similar(term, topn=5)))
            except lexstore.UnknownWordError:
                print(f"  {term} is unknown")

    print("\nIntrinsic tests")
    for test_set in ("wordsim353", "simlex999", "google"):
        for row in store.evaluate(test_set, model=["word2vec", "fasttext"]):
            if row.section == "total":
                print(f"  {test_set}, {row.model}: {row.score:.3f} on {row.covered:,} of {row.total:,} items")

    # An average ignores word order and negation, and represents idioms poorly.
    print("\nSentences")
    glove = store.import_vectors(arguments.glove, name="glove")
    for a, b in [
        ("the cat is on the mat", "a computer is in the store"),
        ("the cat is on the mat", "the cat sits on the mat"),
        ("the film was good and not bad", "the film was bad and not good"),  # opposite meanings
        ("he kicked the bucket", "that man died"),  # the same meaning
    ]:
        print(f"  {glove.sentence_similarity(a, b):.5f}  {a} | {b}")
