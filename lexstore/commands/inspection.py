"""`info`, `words` and `sql`: the commands that show a store's contents."""

from typing import Any

import click

from lexstore.api.store import Store
from lexstore.commands.options import make_model_option, make_top_option, store_argument, word_filter_option
from lexstore.commands.output import add_table_output
from lexstore.common.results import Table


@click.command("info")
@store_argument
@add_table_output
def info_command(path: str) -> Table[Any]:
    """Show a store's size, settings and embeddings.

    \b
    Example:
      lexstore info plays.db
    """
    with Store(path) as store:
        return store.info()


@click.command("words")
@store_argument
@make_top_option(Store.words)
@click.option("--all", "show_all", is_flag=True, help="Every word, in place of --top.")
@make_model_option("List this model's words by row.  [default: the corpus's words]")
@word_filter_option
@add_table_output
def words_command(path: str, topn: int, show_all: bool, model: str | None, where: str | None) -> Table[Any]:
    """List the most frequent words, with their frequencies.

    \b
    Example:
      lexstore words plays.db --top 20 --where "word like '%eth'"
    """
    with Store(path) as store:
        return store.words(None if show_all else topn, model=model, where=where)


@click.command("sql")
@store_argument
@click.argument("query")
@click.option(
    "-p",
    "--parameter",
    "parameters",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="Bind :NAME to text.",
)
@click.option("--write", is_flag=True, help="Allow the statement to change the store.")
@add_table_output
def sql_command(path: str, query: str, parameters: tuple[tuple[str, str], ...], write: bool) -> Table[Any]:
    """Run one SQL statement.

    It may call similarity, sentence_similarity, neighbours and analogy.

    \b
    Examples:
      lexstore sql plays.db "select * from cooccurrences where word = :w limit 3" -p w venice
      lexstore sql plays.db "select word, similarity(word, 'venice') from words where frequency > 5000"
    """
    with Store(path) as store:
        return store.sql(query, dict(parameters), write=write)
