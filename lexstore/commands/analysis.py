"""`evaluate`, `compare` and `plot`."""

from typing import Any

import click

from lexstore.api.store import Store
from lexstore.commands.completion import complete_test_sets
from lexstore.commands.options import (
    drop_unset_options,
    format_help,
    get_default,
    make_bootstrap_option,
    make_method_option,
    make_models_option,
    make_seed_option,
    make_top_option,
    memory_option,
    store_argument,
)
from lexstore.commands.output import add_table_output
from lexstore.common.results import Table
from lexstore.common.warning_log import log_warning
from lexstore.formats.test_sets import BUILT_IN_FILES
from lexstore.query.analysis.evaluation import DEFAULT_SAMPLES


@click.command("evaluate")
@store_argument
@click.argument(
    "datasets",
    metavar=f"{'|'.join(BUILT_IN_FILES)}|FILE...",
    nargs=-1,
    required=True,
    shell_complete=complete_test_sets,
)
@make_models_option("Repeat it to score models side by side.")
@make_bootstrap_option(
    format_help("Add intervals from N resamples of the items.", f"{DEFAULT_SAMPLES} for several models")
)
@make_seed_option(Store.evaluate)
@add_table_output
def evaluate_command(
    path: str, datasets: tuple[str, ...], models: tuple[str, ...], **options: Any
) -> Table[Any]:
    """Score models on test sets, with coverage.

    Analogies are scored by accuracy, and word pairs by Spearman's correlation.

    \b
    Examples:
      lexstore evaluate plays.db google wordsim353
      lexstore evaluate plays.db simlex999 --model svd --model ppmi
    """
    with Store(path) as store:
        return store.evaluate(*datasets, model=models or None, **drop_unset_options(options))


@click.command("compare")
@store_argument
@click.argument("a")
@click.argument("b")
@click.argument("word", required=False)
@make_top_option(Store.compare)
@make_method_option(
    Store.compare, "--min-count", type=click.IntRange(1), help="Rank only words this common on both sides."
)
@memory_option
@add_table_output
def compare_command(path: str, **options: Any) -> Table:
    """List the words whose use differs most between A and B.

    A and B are names of embeddings, or SQL conditions that choose documents. With WORD, its neighbours in
    each are shown instead.

    \b
    Example:
      lexstore compare letters.db "year < 1900" "year >= 1900"
      lexstore compare letters.db "year < 1900" "year >= 1900" engine
      lexstore embed letters.db --name early --where "year < 1900"
      lexstore compare letters.db early "year >= 1900"
    """
    with Store(path) as store:
        return store.compare(**drop_unset_options(options))


@click.command("plot")
@store_argument
@click.argument("words", metavar="[WORD]...", nargs=-1)
@click.option("-o", "--output", required=True, type=click.Path(), help="The image: a .png or .svg file.")
@click.option("--axis", nargs=2, metavar="LEFT RIGHT", help="Place the words between these two poles.")
@click.option(
    "--scores",
    metavar="SET",
    multiple=True,
    shell_complete=complete_test_sets,
    help="Draw scores on this test set. Repeatable.",
)
@make_models_option("The model. Repeatable with --scores.")
@click.option(
    "--top",
    "topn",
    type=click.IntRange(0),
    help=f"Neighbours of each word [default: {get_default(Store.plot_neighbours, 'topn')}] "
    f"or pole [{get_default(Store.plot_axis, 'topn')}].",
)
@add_table_output
def plot_command(
    path: str,
    words: tuple[str, ...],
    output: str,
    axis: tuple[str, str] | None,
    scores: tuple[str, ...],
    models: tuple[str, ...],
    topn: int | None,
) -> Table:
    """Draw a map of words, words along an axis, or scores.

    The plotted values are printed.

    \b
    Example:
      lexstore plot plays.db shylock bassanio -o map.png
      lexstore plot plays.db king nurse soldier --axis he she -o axis.svg
      lexstore plot plays.db --scores google --scores simlex999 -o scores.png
    """
    if scores and (words or axis or topn is not None):
        raise click.UsageError("--scores takes no words, --axis or --top.")
    if not scores and (len(models) > 1 or not (words or axis)):
        raise click.UsageError("Give words or --axis, with one model at most, or give --scores.")
    options = drop_unset_options({"topn": topn, "model": models[0] if models else None})
    with Store(path) as store:
        if scores:
            table = store.plot_scores(scores, output, models or None)
        elif axis:
            table = store.plot_axis(*axis, output, words, **options)
        else:
            table = store.plot_neighbours(words, output, **options)
    log_warning(f"wrote {output}")
    return table
