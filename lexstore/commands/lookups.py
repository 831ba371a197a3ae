"""`vector`, `similarity`, `neighbours`, `analogy` and `sentences`: the commands that query a model."""

from collections.abc import Callable
from typing import Any

import click

from lexstore.api.store import Store
from lexstore.commands.options import (
    Decorator,
    combine_options,
    drop_unset_options,
    get_default,
    make_bootstrap_option,
    make_seed_option,
    make_top_option,
    model_option,
    store_argument,
    word_filter_option,
)
from lexstore.commands.output import add_table_output
from lexstore.common.results import Table
from lexstore.formats.test_sets import read_questions
from lexstore.formats.word_lists import read_word_list
from lexstore.query.models.model import METHODS, Model
from lexstore.query.models.sentences import WEIGHTINGS

_model_options = combine_options(
    model_option,
    click.option(
        "--guess/--no-guess",
        default=None,
        help="Give an unknown word a vector from its subwords.  [default: for FastText only]",
    ),
)


def _make_search_options(method: Callable[..., Any]) -> Decorator:
    """Return the options of a nearest-neighbour search, with the defaults of the API `method`."""
    return combine_options(
        make_top_option(method),
        click.option("--exact", is_flag=True, help="Compare with every word instead of using the index."),
        click.option(
            "--among", metavar="FILE", type=click.Path(), help="Only the words in this file, one a line."
        ),
        click.option(
            "--min-frequency", type=click.IntRange(0), metavar="N", help="Only words seen at least N times."
        ),
        click.option(
            "--max-frequency", type=click.IntRange(0), metavar="N", help="Only words seen at most N times."
        ),
        word_filter_option,
    )


def _make_bootstrap_options(method: Callable[..., Any]) -> Decorator:
    """Return `--bootstrap` and `--seed`, with the default seed of the API `method`."""
    return combine_options(
        make_bootstrap_option("Add intervals from N resamples of the documents."), make_seed_option(method)
    )


def _make_file_option(line_format: str) -> Decorator:
    """Return a `--file` option for batch input, each line of which `line_format` describes."""
    return click.option(
        "--file", type=click.Path(), help=f"Answer for each line of this file ('-' is stdin): {line_format}."
    )


def _validate_inputs(
    words: tuple[str, ...],
    expected_count: int,
    description: str,
    file: str | None,
    samples: int | None = None,
) -> None:
    """Require either `expected_count` `words` or a `file`, and reject `samples` with a `file`.

    `description` names the expected words in the `click.UsageError`.
    """
    if len(words) != (0 if file else expected_count):
        raise click.UsageError(f"Give {description} or --file. Text with spaces needs quotes.")
    if file and samples:
        raise click.UsageError("--bootstrap does not work with --file.")


def _resolve_search_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options` that are set, with the path in `among` replaced by the words of that file."""
    among_path = options["among"]
    return drop_unset_options(options | {"among": None if among_path is None else read_word_list(among_path)})


@click.command("vector")
@store_argument
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option("--row", "rows", type=int, multiple=True, help="Look up the word in this row, counted from 0.")
@_make_file_option("a word")
@_model_options
@add_table_output
def vector_command(
    path: str,
    words: tuple[str, ...],
    rows: tuple[int, ...],
    file: str | None,
    model: str | None,
    guess: bool | None,
) -> Table[Any]:
    """Show a word's row and vector, or a row's word.

    \b
    Examples:
      lexstore vector plays.db venice --json
      lexstore vector plays.db --row 0
    """
    if not (words or rows or file):
        raise click.UsageError("Give a word, --row or --file.")
    with Store(path) as store:
        return store.model(model, guess).entries([*words, *rows, *(read_word_list(file) if file else ())])


@click.command("similarity")
@store_argument
@click.argument("words", metavar="A B", nargs=-1)
@_make_file_option("two words")
@_model_options
@_make_bootstrap_options(Store.bootstrap_similarity)
@add_table_output
def similarity_command(
    path: str, words: tuple[str, ...], file: str | None, model: str | None, guess: bool | None, **options: Any
) -> Table[Any]:
    """Show the cosine similarity of two words or phrases.

    \b
    Examples:
      lexstore similarity plays.db shylock bassanio
      lexstore similarity plays.db --file pairs.tsv --model ppmi --csv
    """
    _validate_inputs(words, 2, "two words", file, options["samples"])
    with Store(path) as store:
        if options["samples"]:
            return store.bootstrap_similarity(words[0], words[1], model=model, **drop_unset_options(options))
        pairs = read_questions(file, 2) if file else [words]
        return store.model(model, guess).similarity_many(pairs, strict=not file)


@click.command("neighbours")
@store_argument
@click.argument("words", metavar="WORD", nargs=-1)
@_make_file_option("a word")
@_model_options
@_make_search_options(Model.most_similar)
@_make_bootstrap_options(Store.bootstrap_neighbours)
@add_table_output
def neighbours_command(
    path: str, words: tuple[str, ...], file: str | None, model: str | None, guess: bool | None, **options: Any
) -> Table[Any]:
    """List the words most similar to a word or a phrase.

    \b
    Examples:
      lexstore neighbours plays.db venice --top 5
      lexstore neighbours plays.db king --min-frequency 100 --model ppmi
    """
    samples, seed = options.pop("samples"), options.pop("seed")
    _validate_inputs(words, 1, "one word", file, samples)
    with Store(path) as store:
        if samples:
            return store.bootstrap_neighbours(
                words[0], samples, model=model, **_resolve_search_options(options | {"seed": seed})
            )
        if file:
            return store.model(model, guess).most_similar_many(
                read_word_list(file), **_resolve_search_options(options)
            )
        return store.model(model, guess, exact_keys=False).most_similar(
            words[0], **_resolve_search_options(options)
        )


@click.command("analogy")
@store_argument
@click.argument("words", metavar="A B C", nargs=-1)
@_make_file_option("three words")
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default=get_default(Model.analogy, "method"),
    show_default=True,
    help="Add or multiply the cosines.",
)
@_model_options
@_make_search_options(Model.analogy)
@add_table_output
def analogy_command(
    path: str, words: tuple[str, ...], file: str | None, model: str | None, guess: bool | None, **options: Any
) -> Table[Any]:
    """Solve an analogy: A is to B as C is to what?

    \b
    Example:
      lexstore analogy plays.db man king woman
    """
    _validate_inputs(words, 3, "three words", file)
    with Store(path) as store:
        if file:
            return store.model(model, guess).analogy_many(
                read_questions(file, 3), **_resolve_search_options(options)
            )
        return store.model(model, guess).analogy(
            words[0], words[1], words[2], **_resolve_search_options(options)
        )


@click.command("sentences")
@store_argument
@click.argument("texts", metavar="FIRST SECOND", nargs=-1)
@_make_file_option("two sentences with a tab between")
@click.option(
    "--weighting",
    type=click.Choice(WEIGHTINGS),
    default=get_default(Model.sentence_similarity_many, "weighting"),
    show_default=True,
    help="The plain mean, or less weight for common words.",
)
@_model_options
@add_table_output
def sentences_command(
    path: str, texts: tuple[str, ...], file: str | None, weighting: str, model: str | None, guess: bool | None
) -> Table[Any]:
    """Compare two sentences by their averaged word vectors.

    \b
    Example:
      lexstore sentences plays.db "the king is dead" "long live the queen"
    """
    _validate_inputs(texts, 2, "two sentences", file)
    with Store(path) as store:
        pairs = read_questions(file, 2) if file else [texts]
        return store.model(model, guess).sentence_similarity_many(pairs, weighting, strict=not file)
