"""`contexts`, `concordance`, `explain` and `ngrams`: the commands that query the corpus."""

from typing import Any

import click

from lexstore.api.store import Store
from lexstore.commands.options import (
    document_filter_option,
    drop_unset_options,
    format_help,
    make_choice_type,
    make_method_option,
    make_top_option,
    memory_option,
    model_option,
    store_argument,
)
from lexstore.commands.output import add_table_output, print_table
from lexstore.common.results import Table
from lexstore.common.warning_log import log_warning
from lexstore.query.corpus import collocates, concordance, ngrams, profiles

_stop_option = click.option(
    "--stop", metavar="FILE", type=click.Path(), help="Words to leave out, one a line."
)


@click.command("contexts")
@store_argument
@click.argument("word")
@make_top_option(Store.contexts)
@make_method_option(Store.contexts, "--by", type=make_choice_type(collocates.MEASURES), help="The score.")
@make_method_option(
    Store.contexts, "--min-count", type=int, help="Leave out contexts seen fewer times with WORD."
)
@_stop_option
@click.option("--window", type=int, help="Words on either side.  [default: the store's]")
@make_method_option(Store.contexts, "--side", type=make_choice_type(profiles.SIDES), help="Where to look.")
@document_filter_option
@add_table_output
def contexts_command(path: str, word: str, **options: Any) -> Table:
    """List the words seen near a word or a phrase.

    \b
    Example:
      lexstore contexts plays.db venice --by logdice --min-count 3
      lexstore contexts plays.db "my good" --window 1 --side right
    """
    with Store(path) as store:
        return store.contexts(word, **drop_unset_options(options))


@click.command("concordance")
@store_argument
@click.argument("word")
@make_top_option(Store.concordance)
@click.option("--all", "show_all", is_flag=True, help="Every line, in place of the top ones.")
@click.option("--near", metavar="WORD", help="Only lines with this word or phrase in the window.")
@click.option("--window", type=int, help="How close --near must be.  [default: the store's window]")
@document_filter_option
@click.option(
    "--sort", type=make_choice_type(concordance.SORTS), help="Order all the matches by the words on a side."
)
@click.option("--sample", type=int, metavar="N", help="N lines drawn at random, in place of the top ones.")
@make_method_option(Store.concordance, "--seed", type=int, help="The same seed draws the same sample.")
@click.option(
    "--width",
    type=int,
    help=format_help("The maximum number of words quoted on a side.", concordance.DEFAULT_WIDTH),
)
@click.option("--show", metavar="COLUMN", multiple=True, help="Add this column of the documents. Repeatable.")
@add_table_output
def concordance_command(path: str, word: str, topn: int, show_all: bool, **options: Any) -> Table:
    """Quote the text around a word or a phrase.

    \b
    Example:
      lexstore concordance plays.db ducats --near thousand --sort right
      lexstore concordance plays.db "to be or not to be"
      lexstore concordance letters.db engine --show year --show author
    """
    with Store(path) as store:
        lines = store.concordance(word, None if show_all else topn, **drop_unset_options(options))
    if len(lines) < lines.total and options["sample"] is None:
        log_warning(
            f"these are {len(lines):,} of {lines.total:,} lines: see more with --top, --all or --sample"
        )
    return lines


@click.command("explain")
@store_argument
@click.argument("a")
@click.argument("b")
@make_top_option(Store.explain)
@model_option
@add_table_output
def explain_command(path: str, a: str, b: str, **options: Any) -> Table | None:
    """Show the contexts that two words share, and those that separate them.

    \b
    Example:
      lexstore explain plays.db shylock bassanio --model ppmi
    """
    with Store(path) as store:
        explanation = store.explain(a, b, **drop_unset_options(options))
    parameters = click.get_current_context().params
    if parameters["as_json"] or parameters["as_csv"]:
        return explanation
    _print_explanation(explanation, a, b)
    return None


def _print_explanation(explanation: Table, a: str, b: str) -> None:
    """Print the `explanation` of the words `a` and `b`, with each row's quotations under it to save width."""
    label_by_kind = {"shared": "shared", "a": f"more {a}", "b": f"more {b}", "rest": "all others"}
    rows, notes = [], []
    for row in explanation:
        rows.append((label_by_kind[row.kind], row.context, row.share, row.count_a, row.count_b))
        quotations = ((row.quote_a, row.document_a), (row.quote_b, row.document_b))
        notes.append([f"{quote}  ({document})" for quote, document in quotations if quote is not None])
    print_table(Table(("kind", "context", "share", a, b), rows, explanation.caption), notes)


@click.command("ngrams")
@store_argument
@make_method_option(Store.ngrams, "-n", "--length", "n", type=int, help="Words in an n-gram.")
@make_top_option(Store.ngrams)
@make_method_option(Store.ngrams, "--by", type=make_choice_type(ngrams.MEASURES), help="The score.")
@click.option(
    "--min-count",
    type=int,
    help=format_help("Leave out rarer n-grams.", f"1 by count, else {ngrams.DEFAULT_ASSOCIATION_MIN_COUNT}"),
)
@_stop_option
@document_filter_option
@memory_option
@add_table_output
def ngrams_command(path: str, **options: Any) -> Table:
    """List the most frequent or most strongly associated n-grams.

    \b
    Example:
      lexstore ngrams plays.db -n 4
      lexstore ngrams plays.db --by logdice --min-count 20
    """
    with Store(path) as store:
        return store.ngrams(**drop_unset_options(options))
