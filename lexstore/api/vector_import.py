"""Importing vectors as an embedding."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import PurePath
from typing import Any

from lexstore.api.parameters import validate_optional_integer
from lexstore.common.errors import InputError
from lexstore.common.system.memory import MemoryBudget
from lexstore.formats import files
from lexstore.formats.file_kinds import COMPRESSION_MODULES
from lexstore.formats.vectors import objects, registry
from lexstore.import_export import importing
from lexstore.query.index import embedding_index
from lexstore.query.models.model_cache import ModelCache
from lexstore.store.embeddings import catalog


def import_embedding(
    model_cache: ModelCache,
    source: Any,
    name: str | None,
    *,
    words: Iterable[str] | None,
    limit: int | None,
    member: str | None,
    encoding: str | None,
    memory: int | str | None,
    replace: bool,
) -> str:
    """Store and index the vectors in `source`, and return their name. See `Store.import_vectors`."""
    is_file = isinstance(source, str | os.PathLike)
    file_name = PurePath(files.get_display_name(source)).name if is_file else None
    if is_file and words is not None:
        raise InputError("a vector file has its own words: pass `words` only with a matrix")
    if name is None:
        name = "imported" if file_name is None or source == "-" else _strip_extensions(file_name)
    catalog.validate_name(name)
    limit = validate_optional_integer("limit", limit)
    budget = MemoryBudget(memory)
    budget.require_bytes(importing.WORKING_BYTES, "an import")
    database = model_cache.database
    with database.write() as connection, ExitStack() as stack:
        if is_file:
            rows = stack.enter_context(
                registry.open_vectors(source, database.work_directory, limit, member, encoding, budget)
            )
        else:
            rows = objects.read_object(source, words)
        importing.store_vectors(connection, rows, name, file_name, limit, replace)
        embedding_index.require_index_memory(budget, catalog.get_embedding(connection, name))
    model_cache.build_index(name, budget)
    return name


def _strip_extensions(file_name: str) -> str:
    """Return `file_name` without its format and compression extensions: "a.50d" for "a.50d.txt.gz"."""
    path = PurePath(file_name)
    return PurePath(path.stem).stem if path.suffix.lower() in COMPRESSION_MODULES else path.stem
