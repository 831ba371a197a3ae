"""`import` and `export`."""

import textwrap
from collections.abc import Iterable
from typing import Any

import click

import lexstore
from lexstore.commands.options import (
    drop_unset_options,
    format_help,
    make_model_option,
    memory_option,
    store_argument,
)
from lexstore.commands.output import add_table_output
from lexstore.common.results import Table
from lexstore.formats.counts.registry import COUNT_FORMATS
from lexstore.formats.counts.spec import CountFormat
from lexstore.formats.vectors.registry import DEFAULT_FORMAT, get_writable_formats
from lexstore.formats.vectors.spec import VectorFormat
from lexstore.import_export.exporting import EXPORT_FORMATS

_FORMAT_LIST_INDENT = " " * len("Vectors: ")
_FORMAT_LIST_WIDTH = 55


@click.command("import")
@store_argument
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--name", metavar="NAME", help="The embedding's name.  [default: the file's stem]")
@click.option("--limit", type=int, metavar="N", help="Import only the first N rows.")
@click.option("--member", metavar="NAME", help="Which file to read, in a zip that holds several.")
@click.option("--encoding", metavar="NAME", help="The encoding of the words.  [default: utf-8]")
@click.option("--replace", is_flag=True, help="Replace a different embedding of the same name.")
@memory_option
@add_table_output
def import_command(path: str, file: str, **options: Any) -> Table:
    """Import a file of word vectors.

    FILE is word2vec text or binary, GloVe, fastText .vec or .bin, or NumPy .npz. It may be compressed or in
    a zip, and - is stdin. STORE is created if it is missing.

    \b
    Example:
      lexstore import vectors.db glove.6B.100d.txt --name glove --limit 100000
    """
    with lexstore.open(path, create=True) as store:
        name = store.import_vectors(file, **drop_unset_options(options)).name
        [imported] = (row for row in store.models() if row.name == name)
    columns = ("name", "method", "words", "dimension", "default")
    return Table(columns, [tuple(getattr(imported, column) for column in columns)])


def _describe_formats(formats: Iterable[VectorFormat | CountFormat]) -> str:
    """Return the names of `formats`, each with its first extension, wrapped for the help of `export`."""
    descriptions = [
        f"{file_format.name} ({file_format.extensions[0]})" if file_format.extensions else file_format.name
        for file_format in formats
    ]
    lines = textwrap.wrap(", ".join(descriptions), _FORMAT_LIST_WIDTH, break_on_hyphens=False)
    return f"\n{_FORMAT_LIST_INDENT}".join(lines)


_EXPORT_HELP = f"""Export vectors, counts, or a store without its text.

\b
Vectors: {_describe_formats(get_writable_formats().values())}
Counts:  {_describe_formats(COUNT_FORMATS.values())}; exact, not fit to share
Both:    store (.db), a copy with no text, rare words or rare pairs

\b
Example:
  lexstore export plays.db plays.txt.gz --model svd
  lexstore export plays.db public.db --format store
"""


@click.command("export", help=_EXPORT_HELP)
@store_argument
@click.argument("file", type=click.Path())
@make_model_option("The embedding.  [default: the store's default]")
@click.option(
    "--format",
    type=click.Choice(EXPORT_FORMATS, case_sensitive=False),
    metavar="FORMAT",
    help=format_help("See above.", f"by FILE's extension, else {DEFAULT_FORMAT.name}"),
)
@click.option("--replace", is_flag=True, help="Overwrite FILE if it exists.")
@click.option(
    "--include-rare",
    is_flag=True,
    help="With --format store, keep words seen under five times and pairs seen once. Not fit to share.",
)
@add_table_output
def export_command(path: str, file: str, **options: Any) -> Table:
    """Export from the store at `path` to `file`. The help is generated from the format registries."""
    with lexstore.open(path) as store:
        output_paths = store.export(file, **drop_unset_options(options))
    return Table(
        ("file", "bytes"), [(str(output_path), output_path.stat().st_size) for output_path in output_paths]
    )
