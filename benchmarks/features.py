"""Time every feature by command, from Python and in SQL, on a small and a large store, slowest first.

    python benchmarks/features.py CORPORA --data DATA

A command is a whole process. Python and SQL are warm: the same call has been made before.
"""

import argparse
import logging
import os
import shlex
from pathlib import Path

from measure import LEXSTORE, format_duration, run_command, time_call
from querying import LARGE_STORE_PATH, SMALL_STORE_PATH, build_missing_stores

import lexstore

# For each feature: the command without the store's path,
# the Python call on the store and its default model, and the SQL expression.
FEATURES = [
    ("info", lambda store, _: store.info(), None),
    ("words", lambda store, _: store.words(), None),
    ("models", lambda store, _: store.models(), None),
    ("vector venice", lambda _, model: model["venice"], None),
    ("contexts venice --by llr", lambda store, _: store.contexts("venice", by="llr"), None),
    ("contexts venice --window 2", lambda store, _: store.contexts("venice", window=2), None),
    (
        "contexts venice --window 2 --by ppmi",
        lambda store, _: store.contexts("venice", window=2, by="ppmi"),
        None,
    ),
    ("contexts 'turn out'", lambda store, _: store.contexts("turn out"), None),
    (
        "similarity king queen",
        lambda _, model: model.similarity("king", "queen"),
        "similarity('king', 'queen')",
    ),
    (
        "similarity king queen --model ppmi",
        lambda store, _: store.model("ppmi").similarity("king", "queen"),
        "similarity('king', 'queen', 'ppmi')",
    ),
    (
        "similarity venice rome --bootstrap 200",
        lambda store, _: store.bootstrap_similarity("venice", "rome"),
        None,
    ),
    ("neighbours venice", lambda _, model: model.most_similar("venice"), "neighbours('venice', 10)"),
    ("neighbours venice --exact", lambda _, model: model.most_similar("venice", exact=True), None),
    (
        "neighbours venice --min-frequency 100",
        lambda _, model: model.most_similar("venice", min_frequency=100),
        None,
    ),
    (
        "neighbours venice --model ppmi",
        lambda store, _: store.model("ppmi").most_similar("venice"),
        "neighbours('venice', 10, 'ppmi')",
    ),
    ("neighbours 'turn out'", lambda _, model: model.most_similar("turn out"), "neighbours('turn out', 10)"),
    ("neighbours venicely --guess", lambda store, _: store.model(guess=True).most_similar("venicely"), None),
    ("neighbours venice --bootstrap 200", lambda store, _: store.bootstrap_neighbours("venice"), None),
    (
        "analogy man king woman",
        lambda _, model: model.analogy("man", "king", "woman"),
        "analogy('man', 'king', 'woman', 10)",
    ),
    (
        "analogy man king woman --method mul",
        lambda _, model: model.analogy("man", "king", "woman", method="mul"),
        None,
    ),
    (
        "sentences 'the king' 'a queen'",
        lambda _, model: model.sentence_similarity("the king", "a queen"),
        "sentence_similarity('the king', 'a queen')",
    ),
    ("evaluate google", lambda store, _: store.evaluate("google"), None),
    ("evaluate simlex999", lambda store, _: store.evaluate("simlex999"), None),
    ("concordance venice", lambda store, _: store.concordance("venice"), None),
    ("concordance king --sort left", lambda store, _: store.concordance("king", sort="left"), None),
    ("concordance king --near queen", lambda store, _: store.concordance("king", near="queen"), None),
    ("explain king queen", lambda store, _: store.explain("king", "queen"), None),
    ("ngrams", lambda store, _: store.ngrams(), None),
    ("plot venice -o map.png", lambda store, _: store.plot_neighbours("venice", "map.png"), None),
    ("export out.bin --replace", None, None),
    ("compare 'tokens % 2 = 0' 'tokens % 2 = 1'", None, None),
    ("check", None, None),
]


def _time_fastest_call(call, *arguments) -> float:
    """Return the minimum seconds of `call(*arguments)`, over up to 20 warm calls or two seconds."""
    call(*arguments)
    durations: list[float] = []
    while len(durations) < 20 and sum(durations) < 2:
        durations.append(time_call(call, *arguments))
    return min(durations)


def main() -> None:
    """Print one Markdown row for each feature."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument(
        "--data", type=lambda path: Path(path).resolve(), default=os.environ.get("LEXSTORE_DATA")
    )
    options = parser.parse_args()
    os.chdir(options.corpora)
    build_missing_stores(options)
    logging.getLogger("lexstore").setLevel(logging.ERROR)
    durations_by_command: dict[str, list[float | None]] = {command: [] for command, _, _ in FEATURES}
    for path in (SMALL_STORE_PATH, LARGE_STORE_PATH):
        with lexstore.open(path) as store:
            model = store.model()
            model.load()
            for command, call, expression in FEATURES:
                subcommand, *arguments = shlex.split(command)
                durations_by_command[command] += [
                    run_command(LEXSTORE, subcommand, path, *arguments).seconds,
                    call and _time_fastest_call(call, store, model),
                    expression and _time_fastest_call(store.sql, f"select {expression}"),
                ]
    print(f"| Feature | Small: command | Python | SQL | Large: command | Python | SQL |\n{'|---' * 7}|")
    for command in sorted(
        durations_by_command, key=lambda command: -max(filter(None, durations_by_command[command]))
    ):
        durations = durations_by_command[command]
        print(
            f"| `{command}` |",
            " | ".join(format_duration(seconds) if seconds else "" for seconds in durations),
            "|",
        )


if __name__ == "__main__":
    main()
