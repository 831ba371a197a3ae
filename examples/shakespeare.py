"""Context counts in Shakespeare: store them once, then query each word's contexts.

    python examples/shakespeare.py shakespeare/ counts.db

The first run counts the directory into counts.db. A second run answers from that file alone.
The data is the files texts/gutenberg/*_gut.txt of https://github.com/okfn/shakespeare-material.
"""

import argparse
import math
import subprocess
import sys
from pathlib import Path

import lexstore

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("directory", help="the plays and poems")
parser.add_argument("store", nargs="?", default="counts.db", type=Path)
arguments = parser.parse_args()

if not arguments.store.exists():
    config_path = Path(__file__).with_suffix(".properties")
    command = ["lexstore", "ingest", arguments.store, arguments.directory, "--config", config_path]
    if subprocess.run([sys.executable, "-m", *command]).returncode:
        sys.exit(1)


def format_contexts(contexts: lexstore.Table) -> str:
    """Return the words and counts of `contexts` on one line."""
    return ", ".join(f"{row.context} {row.count}" for row in contexts)


with lexstore.open(arguments.store) as store:
    if not store.settings or (store.settings.window, store.settings.boundary) != (5, "document"):
        parser.error(f"{arguments.store} was counted with other settings: name a new store")

    print("\nWindow 5, raw counts")
    print("  contexts of venice:", format_contexts(store.contexts("venice", topn=3)))
    print(f"  shylock and bassanio: {store.model('counts').similarity('shylock', 'bassanio'):.6f}")

    # In a wide window each word's context distribution approaches the corpus's, so cosines approach 1.
    print("\nWindow 100, raw counts")
    print("  contexts of venice:", format_contexts(store.contexts("venice", topn=3, window=100)))
    shylock, bassanio = (
        {row.context: row.count for row in store.contexts(word, topn=None, window=100)}
        for word in ("shylock", "bassanio")
    )
    dot_product = sum(count * bassanio.get(context, 0) for context, count in shylock.items())
    cosine = dot_product / math.hypot(*shylock.values()) / math.hypot(*bassanio.values())
    print(f"  shylock and bassanio: {cosine:.6f}")

    # PPMI measures co-occurrence above chance, so contexts that occur with every word get low weights.
    print("\nWindow 5, PPMI")
    print("  contexts of venice:", format_contexts(store.contexts("venice", topn=3, by="ppmi", min_count=3)))
    print(f"  shylock and bassanio: {store.model('ppmi').similarity('shylock', 'bassanio'):.6f}")

    print("\nWeights of four contexts in the vector of shylock")
    weights = {row.context: row for row in store.contexts("shylock", topn=None, by="ppmi")}
    for context in ("of", "to", "jew", "venice"):
        _, count, score = weights.get(context, (context, 0, 0))
        print(f"  {context}: count {count}, PPMI {score:.3f}")

    print("\nThe same words compared with each other")
    for a, b in [("of", "to"), ("jew", "venice")]:
        counts, ppmi = (store.model(name).similarity(a, b) for name in ("counts", "ppmi"))
        print(f"  {a} and {b}: counts {counts:.3f}, PPMI {ppmi:.3f}")
