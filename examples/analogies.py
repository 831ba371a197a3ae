"""Words as rows of a matrix: look-ups, nearest neighbours and analogies.

    python examples/analogies.py GoogleNews-vectors-negative300.bin.gz news.db --limit 100000

Any word2vec, GloVe or fastText file will do. Google's vectors and its test set (Mikolov et al. 2013) are at
https://code.google.com/archive/p/word2vec/, and a sample of 43,981 words is `word2vec_sample` at
https://www.nltk.org/nltk_data/.
"""

import argparse
from pathlib import Path

import lexstore

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("vectors", help="a file of word vectors")
parser.add_argument("store", nargs="?", default="analogies.db")
parser.add_argument("--limit", type=int, help="read only the first rows")
arguments = parser.parse_args()
if not Path(arguments.vectors).is_file():
    parser.error(f"there is no file {arguments.vectors}")

with lexstore.open(arguments.store, create=True) as store:
    model = store.import_vectors(arguments.vectors, limit=arguments.limit, replace=True)
    print(f"{len(model):,} words in {model.vector_size} dimensions")
    if missing_words := [word for word in ("king", "man", "woman") if word not in model]:
        parser.error(f"these vectors lack {', '.join(missing_words)}: raise --limit, or use English ones")

    row = model.key_to_index["king"]
    print(f"\nking is row {row}, and row {row} is {model.index_to_key[row]}")
    print("Its vector starts", model.vectors[row, :4])

    print("\nNearest to king")
    for word, similarity in model.most_similar("king", topn=5):
        print(f"  {word} {similarity:.3f}")

    # The words nearest to king - man + woman, excluding those three.
    print("\nman : king = woman : ?")
    for word, similarity in model.analogy("man", "king", "woman", topn=3):
        print(f"  {word} {similarity:.3f}")

    # A question counts only if the model has all four of its words.
    print("\nAccuracy on Google's analogies")
    for result in store.evaluate("google", model=model.name):
        correct_count = round((result.score or 0) * result.covered)
        accuracy = f"{result.score:.1%}" if result.covered else "no score"
        print(f"  {result.section}: {correct_count:,} of {result.covered:,} covered, {accuracy}")
