"""Shell completion for the arguments that click cannot complete by itself."""

import click
from click.shell_completion import CompletionItem

import lexstore


def complete_model_names(context: click.Context, _: click.Parameter, prefix: str) -> list[str]:
    """Return the model names that start with `prefix`, from the store named in `context`."""
    from lexstore.store.embeddings.catalog import SPARSE_MODELS

    if not context.args:  # while an option lacks its value, click leaves the arguments here, unparsed
        return []
    try:
        with lexstore.open(context.args[0]) as store:
            names = [*(row.name for row in store.models()), *SPARSE_MODELS]
    except (lexstore.LexstoreError, OSError):
        return []
    return [name for name in names if name.startswith(prefix)]


def complete_test_sets(_: click.Context, __: click.Parameter, prefix: str) -> list[CompletionItem]:
    """Return the built-in test sets that start with `prefix`, or file completion if there are none."""
    from lexstore.formats.test_sets import BUILT_IN_FILES

    matches = [CompletionItem(name) for name in BUILT_IN_FILES if name.startswith(prefix)]
    return matches or [CompletionItem(prefix, type="file")]
