"""The options of `embed`. `--help` reads them, so this module imports nothing slow."""

from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any

from lexstore.common.errors import InputError
from lexstore.common.limits import MAX_DIMENSION, validate_choice
from lexstore.common.options import Option, declare_option, get_options, select_options, validate_option
from lexstore.common.settings import Settings
from lexstore.common.shared_options import (
    declare_memory_option,
    declare_window_option,
    declare_workers_option,
)
from lexstore.common.system.threads import get_cpu_count
from lexstore.embed.option_names import reject_foreign_names
from lexstore.embed.trainers import DEFAULT_METHOD, METHODS

MAX_NGRAM_LENGTH = 100  # characters
MAX_BUCKET_COUNT = 2**31 - 1
_MAX_GENSIM_SEED = 2**32 - 1
_OVERRIDES_KEY = "overrides_by_method"


def _mark_parameter(declaration: Field, **overrides_by_method: dict[str, Any]) -> Any:
    """Return `declaration` as the field of a training parameter, which is None unless the caller sets it.

    `overrides_by_method` gives, for a method, the fields of `Option` that differ, such as its default.
    """
    return field(default=None, metadata={**declaration.metadata, _OVERRIDES_KEY: overrides_by_method})


def _declare_integer(
    default: int,
    help: str,
    *,
    minimum: int = 1,
    maximum: int | None = None,
    **overrides_by_method: dict[str, Any],
) -> Any:
    """Return the field of an integer training parameter with this `default` and `help` text.

    Its range is `minimum` to `maximum`. `overrides_by_method` is passed to `_mark_parameter`.
    """
    method_defaults = "".join(
        f"{overrides['default']} for {method}, else "
        for method, overrides in overrides_by_method.items()
        if "default" in overrides
    )
    declaration = declare_option(
        default,
        help,
        minimum=minimum,
        maximum=maximum,
        metavar="N",
        default_text=f"{method_defaults}{default}",
    )
    return _mark_parameter(declaration, **overrides_by_method)


@dataclass(frozen=True, kw_only=True)
class EmbedOptions:
    """The keyword arguments of `Store.embed`, in the order of `--help`.

    A training parameter is None unless it is set, because its default, and whether it applies, depend on the
    method. The method's trainer resolves them. The defaults of word2vec and fasttext are gensim's.
    """

    method: str = declare_option(DEFAULT_METHOD, "", choices=METHODS, default_text=DEFAULT_METHOD)
    name: str | None = declare_option(None, "The embedding's name.", default_text="the method")
    dim: int | None = _declare_integer(
        100, "Dimensions of a vector.", maximum=MAX_DIMENSION, svd={"default": 300}
    )
    min_count: int | None = _declare_integer(5, "Words seen less often get no vector.")
    seed: int | None = _declare_integer(
        1,
        "The seed of all that is random.",
        minimum=0,
        word2vec={"maximum": _MAX_GENSIM_SEED},
        fasttext={"maximum": _MAX_GENSIM_SEED},
    )
    where: str | None = declare_option(
        None, 'Only the documents that meet this condition, such as "year < 1900".', metavar="SQL"
    )
    phrases: bool = declare_option(False, 'Make runs such as "new york" keys.')
    replace: bool = declare_option(False, "Overwrite an embedding of the same name.")
    align: bool = declare_option(
        True, "Rotate onto the embedding that is replaced.", negative_name="no_align", default_text="on"
    )
    subwords: bool | None = _mark_parameter(
        declare_option(True, "Also learn from spelling.", negative_name="no_subwords", default_text="on"),
        word2vec={"default": False},
    )
    epochs: int | None = _declare_integer(5, "word2vec, fasttext: passes over the corpus.", maximum=100_000)
    skip_gram: bool | None = _mark_parameter(
        declare_option(False, "word2vec, fasttext: the model.", negative_name="cbow", default_text="cbow")
    )
    negative: int | None = _declare_integer(5, "word2vec, fasttext: negative samples.", maximum=1_000)
    sample: float | None = _mark_parameter(
        declare_option(
            0.001, "word2vec, fasttext: the subsampling threshold.", metavar="N", default_text=0.001
        )
    )
    min_n: int | None = _declare_integer(
        3, "fasttext: the shortest character n-gram.", maximum=MAX_NGRAM_LENGTH
    )
    max_n: int | None = _declare_integer(
        6, "fasttext: the longest character n-gram.", maximum=MAX_NGRAM_LENGTH
    )
    buckets: int | None = _declare_integer(
        2_000_000, "fasttext: rows that the n-grams share.", maximum=MAX_BUCKET_COUNT
    )
    window: int | None = _mark_parameter(declare_window_option(Settings.window))
    memory: int | str | None = declare_memory_option()
    workers: int | None = _mark_parameter(declare_workers_option(), svd={"maximum": None})
    # The trainer rejects these, with a message that depends on the method.
    unknown_keywords: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Validate the options that are the same for every method."""
        validate_choice("method", self.method, METHODS)
        if not isinstance(self.align, bool):
            raise InputError(f"align must be True or False, not {self.align!r}")
        reject_foreign_names(self.unknown_keywords)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "EmbedOptions":
        """Return the options in `keywords`. An unknown one ends in `InputError`, not in `TypeError`."""
        known_keywords = select_options(cls, keywords)
        unknown_keywords = {name: value for name, value in keywords.items() if name not in known_keywords}
        return cls(**known_keywords, unknown_keywords=unknown_keywords)

    def get_trainer_options(self) -> dict[str, Any]:
        """Return the argument of `Trainer.resolve_parameters`: training parameters and unknown keywords."""
        return {**{name: getattr(self, name) for name in _OVERRIDES_BY_PARAMETER}, **self.unknown_keywords}


_OVERRIDES_BY_PARAMETER = {
    option_field.name: option_field.metadata[_OVERRIDES_KEY]
    for option_field in fields(EmbedOptions)
    if _OVERRIDES_KEY in option_field.metadata
}


def get_parameter_option(method: str, name: str) -> Option:
    """Return the declaration of the training parameter `name`, with the default and range for `method`."""
    option = get_options(EmbedOptions)[name]._replace(**_OVERRIDES_BY_PARAMETER[name].get(method, {}))
    return option._replace(default=get_cpu_count()) if name == "workers" else option


def resolve_parameter_values(method: str, names: Iterable[str], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters `names`, in that order: from `options`, or the default for `method` if not set.

    Raise `InputError` for an integer that is outside its range.
    """
    parameters = {}
    for name in names:
        option, value = get_parameter_option(method, name), options.get(name)
        parameters[name] = option.default if value is None else validate_option(name, value, option)
    return parameters


def list_unsupported_options(options: Mapping[str, Any], supported_names: Iterable[str]) -> list[str]:
    """Return the names in `options` that are set (not None) and are not among `supported_names`."""
    supported = set(supported_names)
    return [name for name, value in options.items() if value is not None and name not in supported]
