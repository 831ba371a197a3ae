"""The options of `ingest`. `--help` and every look-up import them, so this module imports nothing slow."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.options import declare_option
from lexstore.common.settings import BOUNDARIES, PRESETS, SPLITS, Settings
from lexstore.common.shared_options import (
    declare_memory_option,
    declare_window_option,
    declare_workers_option,
)

DOCUMENT_UNITS = ("file", "paragraph", "line")

Tokenizer = Callable[[str], Iterable[str]]


def _describe_formats() -> str:
    """Return the help text of the option `format`: the names of the registered corpus formats."""
    from lexstore.formats.corpus.registry import CORPUS_FORMATS  # it imports every reader

    *leading_names, last_name = CORPUS_FORMATS
    return f"{', '.join(leading_names)} or {last_name}."


@dataclass(frozen=True, kw_only=True)
class IngestOptions:
    """The keyword arguments of `Store.ingest`, in the order of `--help`.

    A field of `Settings` is None by default, which selects the store's value, or else the preset's.
    """

    preset: str | None = declare_option(
        None, "How text becomes tokens.", choices=tuple(PRESETS), default_text="the store's, or prose"
    )
    window: int | None = declare_window_option()
    split: str | None = declare_option(None, "Find Unicode words, or split on whitespace.", choices=SPLITS)
    separators: str | None = declare_option(None, "More characters that end a token.", metavar="CHARACTERS")
    lowercase: bool | None = declare_option(
        None, "Whether to fold letter case.", value_type=bool, negative_name="keep_case"
    )
    boundary: str | None = declare_option(None, "What windows never cross.", choices=BOUNDARIES)
    prune: int | None = declare_option(
        None, "Leave words seen under N times out of pairs.", value_type=int, metavar="N"
    )
    text: bool | None = declare_option(
        None,
        "Whether to store the original text, for quoting.",
        value_type=bool,
        negative_name="no_text",
        default_text="on" if Settings.text else "off",
    )
    document: str = declare_option(
        "file", "What one document is.", choices=DOCUMENT_UNITS, default_text="a file or row"
    )
    encoding: str | None = declare_option(
        None, "Of the sources, such as cp1252 or utf-16.", default_text="utf-8"
    )
    format: str | None = declare_option(None, _describe_formats, default_text="by file name")
    text_column: str | None = declare_option(None, "A table's column of text.", metavar="NAME")
    id_column: str | None = declare_option(None, "A table's column that identifies a row.", metavar="NAME")
    tokenizer: Tokenizer | None = declare_option(None, help=None)
    sync: bool = declare_option(False, "Remove stored documents that have vanished from these sources.")
    append: bool = declare_option(False, "Keep stored documents that have vanished from these sources.")
    renamed: bool = declare_option(
        False, "Take a source whose text is mostly stored for the stored one, under a new name."
    )
    skip_duplicates: bool = declare_option(False, "Count identical documents once.")
    keep_duplicates: bool = declare_option(False, "Count a source again though its text is mostly stored.")
    memory: int | str | None = declare_memory_option()
    workers: int | None = declare_workers_option()
    scheduler: Any = declare_option(None, "Tokenise and count on this Dask cluster.", metavar="ADDRESS")

    def __post_init__(self) -> None:
        """Reject options that contradict each other. Single values are validated where they are used."""
        if self.sync and self.append:
            raise InputError(
                f"{format_argument('sync', True)} removes vanished documents and "
                f"{format_argument('append', True)} keeps them: give only one"
            )
        if self.keep_duplicates and (self.renamed or self.skip_duplicates):
            raise InputError(
                f"{format_argument('keep_duplicates', True)} counts stored text again, and "
                f"{format_argument('renamed', True)} and {format_argument('skip_duplicates', True)} do not: "
                "give only one"
            )

    def get_setting_overrides(self) -> dict[str, Any]:
        """Return the options that are fields of `Settings`, except `tokenizer`, which is stored by name."""
        return {
            field.name: getattr(self, field.name) for field in fields(Settings) if field.name != "tokenizer"
        }


class IngestKeywords(TypedDict, total=False):
    """The types of `IngestOptions` for `**options`: a type checker cannot unpack a dataclass."""

    preset: str | None
    window: int | None
    split: str | None
    separators: str | None
    lowercase: bool | None
    boundary: str | None
    prune: int | None
    text: bool | None
    document: str
    encoding: str | None
    format: str | None
    text_column: str | None
    id_column: str | None
    tokenizer: Tokenizer | None
    sync: bool
    append: bool
    renamed: bool
    skip_duplicates: bool
    keep_duplicates: bool
    memory: int | str | None
    workers: int | None
    scheduler: Any
