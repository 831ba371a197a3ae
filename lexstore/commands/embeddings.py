"""`embed` and `models`: the commands that train and manage a store's embeddings."""

from typing import Any

import click

import lexstore
from lexstore.commands.completion import complete_model_names
from lexstore.commands.config_option import config_option
from lexstore.commands.options import drop_unset_options, store_argument
from lexstore.commands.output import add_table_output
from lexstore.commands.stage_options import make_stage_options
from lexstore.common.results import Table


@click.command("embed")
@store_argument
@config_option
@make_stage_options("embed")
@add_table_output
def embed_command(path: str, **options: Any) -> Table:
    """Make an embedding from the store's corpus.

    \b
    Examples:
      lexstore embed plays.db --name small --dim 100
      lexstore embed plays.db --method word2vec --skip-gram --epochs 30
      lexstore embed letters.db --name early --where "year < 1850"
    """
    with lexstore.open(path) as store:
        model = store.embed(**drop_unset_options(options))
        return Table(("model", "vectors", "dimension"), [(model.name, len(model), model.vector_size)])


@click.command("models")
@store_argument
@click.option("--rename", nargs=2, metavar="OLD NEW", help="Rename an embedding.")
@click.option("--drop", metavar="NAME", shell_complete=complete_model_names, help="Delete an embedding.")
@click.option(
    "--default",
    metavar="NAME",
    shell_complete=complete_model_names,
    help="Make an embedding, 'counts' or 'ppmi' the default model.",
)
@add_table_output
def models_command(path: str, rename: tuple[str, str] | None, drop: str | None, default: str | None) -> Table:
    """List, rename or drop embeddings, or choose the default.

    The column `corpus` says whether the corpus has changed since an embedding was trained.

    \b
    Example:
      lexstore models plays.db
      lexstore models plays.db --default ppmi
    """
    if sum(option is not None for option in (rename, drop, default)) > 1:
        raise click.UsageError("Give only one of --rename, --drop and --default.")
    with lexstore.open(path) as store:
        if rename is not None:
            store.rename_model(*rename)
        if drop is not None:
            store.drop_model(drop)
        if default is not None:
            store.set_default_model(default)
        models = store.models()
    rows = [row._replace(parameters=_TrainingParameters(row.parameters)) for row in models]
    return Table(models.columns, rows, models.caption)


class _TrainingParameters(dict[str, Any]):
    """A dict that prints as an object in JSON, and as `name=value` pairs in a table."""

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.items() if value is not None)
