"""`build`, `ingest`, `remove`, `recount` and `check`."""

from typing import Any

import click

import lexstore
from lexstore.commands.config_option import config_option, get_embed_overrides
from lexstore.commands.options import (
    document_filter_option,
    drop_unset_options,
    make_declared_option,
    memory_option,
    store_argument,
)
from lexstore.commands.output import add_table_output
from lexstore.commands.stage_options import INGEST_OPTIONS, make_stage_options
from lexstore.common.results import Table

_sources_argument = click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(readable=False)
)


@click.command("build")
@store_argument
@_sources_argument
@config_option
@make_stage_options("ingest", "embed")
@add_table_output
def build_command(path: str, sources: tuple[str, ...], **options: Any) -> Table:
    """Ingest a corpus, embed it and index it.

    \b
    Examples:
      lexstore build plays.db shakespeare/
      lexstore build letters.db letters.csv --text-column body --dim 100
    """
    with lexstore.open(path, create=True) as store:
        model = store.build(*sources, embed_overrides=get_embed_overrides(), **drop_unset_options(options))
        totals = store.totals
        corpus_counts = (totals.documents, totals.tokens, totals.words, totals.pairs)
        columns = ("documents", "tokens", "words", "pairs", "model", "vectors", "dimension")
        return Table(columns, [(*corpus_counts, model.name, len(model), model.vector_size)])


@click.command("ingest")
@store_argument
@_sources_argument
@config_option
@make_stage_options("ingest")
@add_table_output
def ingest_command(path: str, sources: tuple[str, ...], **options: Any) -> Table:
    """Add documents to a store, and count their words and pairs.

    A SOURCE is a file, a directory or - for standard input. Ingesting one again adds its new documents and
    replaces changed ones.

    \b
    Examples:
      lexstore ingest counts.db shakespeare/ --preset lab
      lexstore ingest wiki.db pages-articles.xml.bz2 --memory 4GB
      lexstore ingest --config plays.properties
    """
    with lexstore.open(path, create=True) as store:
        summary = store.ingest(*sources, **drop_unset_options(options))
        return Table((*summary._fields, "relabelled"), [(*summary, summary.relabelled)])


@click.command("remove")
@store_argument
@click.argument("names", metavar="[DOCUMENT]...", nargs=-1)
@document_filter_option
@memory_option
@add_table_output
def remove_command(path: str, names: tuple[str, ...], **options: Any) -> Table:
    """Remove documents, their counts and their text from a store.

    \b
    Examples:
      lexstore remove plays.db shakespeare/hamlet.txt
      lexstore remove letters.db --where "author = 'anonymous'"
    """
    with lexstore.open(path) as store:
        summary = store.remove(*names, **options)
    return Table(summary._fields, [summary])


@click.command("recount")
@store_argument
@make_declared_option(
    "window", INGEST_OPTIONS["window"]._replace(help="The new window.", default_text="unchanged")
)
@make_declared_option("prune", INGEST_OPTIONS["prune"])
@memory_option
@add_table_output
def recount_command(path: str, **options: Any) -> Table:
    """Count the pairs again, without the source files.

    \b
    Example:
      lexstore recount plays.db --window 100 --prune 5
    """
    with lexstore.open(path) as store:
        summary = store.recount(**options)
    return Table(summary._fields, [summary])


@click.command("check")
@store_argument
@memory_option
@add_table_output
def check_command(path: str, memory: str | None) -> Table:
    """Verify the file, the counts and the indexes.

    The exit status is 1 if anything is wrong, and 3 if a committed change is still only in STORE-wal.
    'recount' repairs pairs; an index is rebuilt at once.

    \b
    Example:
      lexstore check plays.db
    """
    with lexstore.open(path) as store:
        check_results = store.check(memory=memory)
    if not all(check_result.ok for check_result in check_results):
        click.get_current_context().call_on_close(_exit_with_failure)  # after the findings are printed
    return check_results


def _exit_with_failure() -> None:
    raise click.exceptions.Exit(1)
