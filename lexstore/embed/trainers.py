"""The registry of training methods, and the protocol that each implements.

To add a method, write a module with a `Trainer` object and add an entry to `_REGISTRY`. This module is
cheap to import: a trainer's module, which may need numba or gensim, is imported only by `load_trainer`.
"""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from lexstore.common.limits import validate_choice

if TYPE_CHECKING:  # `--help` imports this module, and these import NumPy
    from lexstore.common.stream import TrainingCorpus
    from lexstore.common.system.memory import MemoryBudget
    from lexstore.embed.trained import TrainingResult


class Trainer(Protocol):
    """A method that computes word vectors from a token stream, with no access to the store."""

    def resolve_parameters(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the `parameters` of `train`: `options` validated, with defaults for those absent or None.

        The result includes `dim` and `min_count`. All of it but `workers` is stored with the embedding.
        """

    def train(
        self, corpus: "TrainingCorpus", budget: "MemoryBudget", parameters: Mapping[str, Any]
    ) -> "TrainingResult":
        """Return the vectors of `corpus`, trained with `parameters` from `resolve_parameters`."""


class Capabilities(NamedTuple):
    """What a method and its embeddings support. Callers test these fields, never the method's name."""

    can_train_during_ingest: bool = False  # it keeps to a memory budget that it shares with the writer
    can_project_contexts: bool = (
        False  # it stores a `ContextProjector`'s arrays, for phrases and the bootstrap
    )
    has_word_families: bool = False  # `subwords` smooths the vectors of words that differ by an affix
    has_ngram_buckets: bool = False  # an unknown word's vector is the mean of its character n-gram rows
    should_suggest_guess: bool = False  # the error for an unknown word recommends `guess`


class _Registration(NamedTuple):
    trainer_path: str  # "module:attribute"
    capabilities: Capabilities = Capabilities()


_SVD_CAPABILITIES = Capabilities(
    can_train_during_ingest=True, can_project_contexts=True, has_word_families=True, should_suggest_guess=True
)
_REGISTRY = {
    "svd": _Registration("lexstore.embed.svd.trainer:SVD", _SVD_CAPABILITIES),
    "word2vec": _Registration("lexstore.embed.neural:WORD2VEC"),
    "fasttext": _Registration("lexstore.embed.neural:FASTTEXT", Capabilities(has_ngram_buckets=True)),
}
_NO_CAPABILITIES = Capabilities()

METHODS = tuple(_REGISTRY)
DEFAULT_METHOD = METHODS[0]


def load_trainer(method: str) -> Trainer:
    """Import and return the trainer of `method`. Raise `InputError` if it is not one of `METHODS`."""
    trainer: Trainer = resolve_name(_REGISTRY[validate_choice("method", method, METHODS)].trainer_path)
    return trainer


def get_capabilities(method: str) -> Capabilities:
    """Return the capabilities of `method`. An unregistered one, such as "imported", has none."""
    registration = _REGISTRY.get(method)
    return registration.capabilities if registration else _NO_CAPABILITIES


def get_imported_method(has_ngram_buckets: bool) -> str:
    """Return the method to record for imported vectors, given whether their model `has_ngram_buckets`."""
    return "fasttext" if has_ngram_buckets else "imported"
