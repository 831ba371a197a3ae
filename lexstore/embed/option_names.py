"""The names that gensim, fastText and word2vec.c give to training options, with lexstore's for each."""

from collections.abc import Iterable

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError

_DIMENSION = "use {dim}"
_SKIP_GRAM = "use {skip_gram} or {cbow}"
_EPOCHS = "use {epochs}"
_WORKERS = "use {workers}"
_MIN_COUNT = "use {min_count}"
_SOURCES = "pass the text to ingest or build, as embed trains on the stored corpus"
_NO_EQUIVALENT = "there is no equivalent; to set it, train with that library and pass the model to import"

# Each hint is a template whose fields are arguments, formatted by `_ArgumentSpellings`.
HINT_BY_FOREIGN_NAME = {
    "vector_size": _DIMENSION,
    "size": _DIMENSION,
    "sg": _SKIP_GRAM,
    "cbow": _SKIP_GRAM,
    "skipgram": _SKIP_GRAM,
    "model": _SKIP_GRAM + "; {method} selects the algorithm, and {name} names the embedding",
    "iter": _EPOCHS,
    "epoch": _EPOCHS,
    "thread": _WORKERS,
    "threads": _WORKERS,
    "minCount": _MIN_COUNT,
    "max_vocab_size": f"{_MIN_COUNT} to limit the vocabulary",
    "max_final_vocab": f"{_MIN_COUNT} to limit the vocabulary",
    "ws": "use {window}",
    "neg": "use {negative}",
    "t": "use {sample}",
    "minn": "use {min_n}",
    "maxn": "use {max_n}",
    "bucket": "use {buckets}, or {no_subwords} for bucket=0",
    **dict.fromkeys(["sentences", "corpus_file", "input"], _SOURCES),
    **dict.fromkeys(
        """alpha min_alpha hs ns_exponent cbow_mean hashfxn null_word trim_rule sorted_vocab batch_words
        compute_loss callbacks shrink_windows word_ngrams lr lrUpdateRate loss wordNgrams pretrainedVectors
        verbose""".split(),
        _NO_EQUIVALENT,
    ),
}
_BOOLEAN_ARGUMENT_BY_FIELD = {
    "skip_gram": ("skip_gram", True),
    "cbow": ("skip_gram", False),
    "no_subwords": ("subwords", False),
}


class _ArgumentSpellings:
    """A mapping from a template's field to its argument, as the calling interface formats it."""

    def __getitem__(self, field_name: str) -> str:
        return format_argument(*_BOOLEAN_ARGUMENT_BY_FIELD.get(field_name, (field_name, None)))


def reject_foreign_names(names: Iterable[str]) -> None:
    """Raise `InputError`, with lexstore's name for each, if any of `names` is another library's option."""
    hints = [
        f"{name}: {HINT_BY_FOREIGN_NAME[name].format_map(_ArgumentSpellings())}"
        for name in names
        if name in HINT_BY_FOREIGN_NAME
    ]
    if hints:
        raise InputError(f"lexstore's option names differ from gensim's and fastText's. {'. '.join(hints)}")
