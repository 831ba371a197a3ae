"""Selecting an export's format, and the files that it consists of."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from lexstore.common.arguments import format_argument, format_method
from lexstore.common.errors import InputError
from lexstore.common.limits import validate_choice
from lexstore.formats import files
from lexstore.formats.counts.registry import COUNT_FORMATS
from lexstore.formats.counts.spec import CountFormat
from lexstore.formats.file_kinds import COMPRESSION_MODULES
from lexstore.formats.vectors.registry import DEFAULT_FORMAT, get_writable_formats
from lexstore.formats.vectors.spec import VectorFormat
from lexstore.import_export.staging import stage_files
from lexstore.store.embeddings import catalog
from lexstore.store.embeddings.catalog import Embedding


@dataclass(frozen=True)
class _SharedStoreFormat:
    """The format that `sharing` writes. It is a database, so no registry in `formats` lists it."""

    name: str = "store"
    extensions: tuple[str, ...] = (".db", ".sqlite")
    word_list_suffix: str | None = None
    is_compressible: bool = False


_ExportFormat = VectorFormat | CountFormat | _SharedStoreFormat


def _list_formats() -> list[_ExportFormat]:
    return [*get_writable_formats().values(), *COUNT_FORMATS.values(), _SharedStoreFormat()]


EXPORT_FORMATS = tuple(export_format.name for export_format in _list_formats())


def export_store(
    connection: Connection,
    store_path: Path,
    path: Path,
    model: str | None,
    format: str | None,
    replace: bool,
    include_rare: bool,
) -> list[Path]:
    """Export the store at `store_path` to `path`, and return the paths of the files written.

    `model`, `format`, `replace` and `include_rare` are the arguments of `Store.export`.
    """
    from lexstore.import_export import count_files, rare_text, sharing, vector_files

    export_format = _select_format(path, format)
    targets = [path]
    if export_format.word_list_suffix:
        targets.append(path.parent / (path.stem + export_format.word_list_suffix))
    omissions: list[str] = []
    with stage_files(targets, store_path, replace) as temp_paths:
        if isinstance(export_format, VectorFormat):
            embedding = _get_dense_embedding(connection, model, export_format.name)
            omissions = vector_files.export_embedding(connection, embedding, export_format, temp_paths)
        elif isinstance(export_format, CountFormat):
            if model not in (None, "counts"):
                raise InputError(
                    f"the format {export_format.name} holds counts, not {model!r}: "
                    f"leave out {format_argument('model')}"
                )
            export_format.write_counts(count_files.read_counts(connection), temp_paths)
        else:
            embeddings = (
                catalog.list_embeddings(connection)
                if model is None
                else [catalog.get_embedding(connection, model)]
            )
            omissions = sharing.write_shared_copy(connection, embeddings, temp_paths[0], include_rare)
    rare_text.report_omissions(omissions, include_rare or not isinstance(export_format, _SharedStoreFormat))
    return targets


def _select_format(path: Path, name: str | None) -> _ExportFormat:
    """Return the format called `name` or, if that is None, the one that declares the extension of `path`."""
    formats = {export_format.name: export_format for export_format in _list_formats()}
    extension = files.get_extension(path)
    extension_format = next((entry for entry in formats.values() if extension in entry.extensions), None)
    if extension_format is None and extension in (".npy", ".zip"):
        raise InputError(
            f"lexstore writes no {extension} file: name it .npz for NumPy, or .gz to compress it"
        )
    if name is None:
        export_format = extension_format or DEFAULT_FORMAT
    else:
        export_format = formats[validate_choice("format", name, tuple(formats))]
    if path.suffix.lower() in COMPRESSION_MODULES and not export_format.is_compressible:
        raise InputError(
            f"the format {export_format.name} cannot be compressed: leave {path.suffix} off the name"
        )
    return export_format


def _get_dense_embedding(connection: Connection, model: str | None, format_name: str) -> Embedding:
    """Return the embedding `model`, or the default one. A sparse model cannot be written as `format_name`."""
    name = catalog.get_default_name(connection) if model is None else model
    if name in catalog.SPARSE_MODELS:
        *other_names, last_name = COUNT_FORMATS
        raise InputError(
            f"the format {format_name} needs an embedding, and {name!r} is not one: make one with "
            f"{format_method('embed')} and name it with {format_argument('model')}, or export the counts "
            f"with {format_argument('format')} {', '.join(other_names)} or {last_name}"
        )
    return catalog.get_embedding(connection, name)
