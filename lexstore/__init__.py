"""Word counts and word vectors in one SQLite file, with the evidence behind every answer.

>>> import lexstore
>>> with lexstore.open("plays.db", create=True) as store:  # doctest: +SKIP
...     store.ingest("shakespeare/")
...     store.embed().most_similar("venice")
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from lexstore.common.errors import (
    BudgetError,
    CheckpointError,
    InputError,
    LexstoreError,
    StoreError,
    UnknownWordError,
)
from lexstore.common.results import Table
from lexstore.common.version import __version__

if TYPE_CHECKING:
    from lexstore.api.autogenerate import include_name
    from lexstore.api.sql_registration import register_functions
    from lexstore.api.store import Store
    from lexstore.formats.corpus.document import Document
    from lexstore.query.models.model import Model

__all__ = [
    "BudgetError",
    "CheckpointError",
    "Document",
    "InputError",
    "LexstoreError",
    "Model",
    "Store",
    "StoreError",
    "Table",
    "UnknownWordError",
    "__version__",
    "include_name",
    "open",
    "register_functions",
]

_MODULE_BY_LAZY_EXPORT = {
    "Document": "lexstore.formats.corpus.document",
    "Model": "lexstore.query.models.model",
    "Store": "lexstore.api.store",
    "include_name": "lexstore.api.autogenerate",
    "register_functions": "lexstore.api.sql_registration",
}


def open(path: str | os.PathLike[str], create: bool = False) -> "Store":
    """Open the store at `path`. Without `create`, a missing file is an error."""
    from lexstore.api.store import Store

    return Store(path, create=create)


def __getattr__(name: str) -> Any:
    """Import the export `name` on first use, so that `import lexstore` stays fast."""
    if name in _MODULE_BY_LAZY_EXPORT:
        return getattr(importlib.import_module(_MODULE_BY_LAZY_EXPORT[name]), name)
    raise AttributeError(f"module 'lexstore' has no attribute {name!r}")
