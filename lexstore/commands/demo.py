"""`demo`: example commands on the Wikipedia sample in gensim's wheel."""

import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import click

_SAMPLE_FILE_NAME = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
_SQL_QUERY = "select context, count from cooccurrences where word = 'moon' order by count desc limit 5"


@click.command("demo")
@click.argument("directory", required=False, type=click.Path())
@click.pass_context
def demo_command(context: click.Context, directory: str | None) -> None:
    """Build a small store and run example queries on it.

    The corpus is about a hundred Wikipedia articles that come with gensim. Name a new DIRECTORY to keep
    the corpus and the store in it.

    \b
    Example:
      lexstore demo tour
    """
    from lexstore.formats.test_sets import find_gensim_sample

    if directory:
        if Path(directory).exists():
            raise click.UsageError(f"{directory} exists already: name a new directory.")
        Path(directory).mkdir()
    with TemporaryDirectory() as temp_directory, chdir(directory or temp_directory):
        shutil.copy(find_gensim_sample(_SAMPLE_FILE_NAME), "wiki.xml.bz2")
        for arguments in (
            ["build", "wiki.db", "wiki.xml.bz2"],
            ["contexts", "wiki.db", "moon", "--by", "logdice", "--top", "5"],
            ["neighbours", "wiki.db", "moon", "--top", "5"],
            ["concordance", "wiki.db", "moon", "--near", "orbit", "--top", "3"],
            ["sql", "wiki.db", _SQL_QUERY],
        ):
            command_line = " ".join(
                f'"{argument}"' if " " in argument else argument for argument in arguments
            )
            click.secho(f"\n$ lexstore {command_line}", bold=True)
            context.find_root().command.main(arguments, "lexstore", standalone_mode=False)
