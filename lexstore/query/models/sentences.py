"""The similarity of sentences, as the cosine of their averaged word vectors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from lexstore.common import vector_math
from lexstore.common.errors import InputError, UnknownWordError
from lexstore.common.formatting import format_list
from lexstore.common.limits import validate_choice
from lexstore.common.warning_log import log_warning
from lexstore.query.corpus.terms import TermError
from lexstore.query.models.space import Space
from lexstore.query.models.term_vectors import ModelResolver

WEIGHTINGS = ("mean", "sif")
SIF_SMOOTHING = 1e-3  # Arora, Liang and Ma (2017)

Sentence = str | Sequence[str] | np.ndarray  # text, tokens, or a vector that represents the sentence


class SentencePair(NamedTuple):
    """The similarity of the sentences `a` and `b`. `dropped` lists their unknown words and symbols."""

    a: str
    b: str
    similarity: float | None
    dropped: list[str]


def compare_sentences(
    resolver: ModelResolver,
    a: Sentence,
    b: Sentence,
    weighting: str,
    term_errors: list[TermError] | None = None,
) -> SentencePair:
    """Compare the sentences `a` and `b` under `weighting`. A sentence with no vector is an error.

    If `term_errors` is a list, the similarity is None instead, and each `TermError` is appended to that list.
    """
    use_sif = validate_choice("weighting", weighting, WEIGHTINGS) == "sif"
    texts, units = [], []
    dropped: dict[str, None] = {}
    for sentence in (a, b):
        try:
            text, unit, dropped_terms = _embed_sentence(resolver, sentence, use_sif)
        except TermError as error:
            if term_errors is None:
                raise
            term_errors.append(error)
            text, unit, dropped_terms = str(sentence), None, [error.word]
        if term_errors is None and unit is None:
            cause = (
                f"the model {resolver.space.name!r} lacks {format_list(dropped_terms):.200}"
                if dropped_terms
                else "it has no word with a vector"
            )
            raise UnknownWordError(f"nothing is left of the sentence {text!r:.200}: {cause}", text)
        texts.append(text)
        units.append(unit)
        dropped |= dict.fromkeys(dropped_terms)
    first, second = units
    cosine = None if first is None or second is None else vector_math.compute_cosine(first, second)
    return SentencePair(texts[0], texts[1], cosine, list(dropped))


def _embed_sentence(
    resolver: ModelResolver, sentence: Sentence, use_sif: bool
) -> tuple[str, np.ndarray | None, list[str]]:
    """Return the text of `sentence`, its unit vector or None, and the words and symbols excluded from it."""
    if isinstance(sentence, np.ndarray) and sentence.dtype.kind == "f":
        return "", vector_math.normalise_vector(resolver.resolve(sentence).vector), []
    if isinstance(sentence, str):
        text, (tokens, symbols) = sentence, resolver.split_sentence(sentence, resolver.is_key)
    else:
        items = list(sentence) if isinstance(sentence, Iterable) else [None]
        tokens, symbols = [item for item in items if isinstance(item, str)], []
        if len(tokens) < len(items):
            raise InputError(f"a sentence is a string or a list of strings, not {sentence!r:.80}")
        text = " ".join(tokens)
    space = resolver.space
    vector_sum, unknown_words = np.zeros(space.dimension), []
    for token, count in Counter(tokens).items():
        if (row := space.find_exact_row(token)) is not None:  # most tokens are keys, and need no resolver
            vector = space.get_vector(row)
        else:
            try:
                resolved = resolver.resolve(token)
            except UnknownWordError:
                unknown_words.append(token)
                continue
            vector, row = resolved.vector, resolved.row
        if use_sif and row is not None:
            vector_sum += vector * (count * _get_sif_weights(space)[row])
        else:
            vector_sum += vector if count == 1 else vector * float(count)
    return text, vector_math.normalise_vector(vector_sum), unknown_words + symbols


def _get_sif_weights(space: Space) -> np.ndarray:
    """Return a / (a + p) for each row of `space`: a is `SIF_SMOOTHING`, and p the relative frequency."""

    def compute_weights() -> np.ndarray:
        frequencies = space.get_frequencies()
        if frequencies is None:
            log_warning(f"{space.name!r} has no frequencies: Zipf's law estimates them from its row order")
            frequencies = 1 / np.arange(1, space.size + 1)
        return SIF_SMOOTHING / (SIF_SMOOTHING + frequencies / frequencies.sum())

    return space.get_or_compute("sif_weights", compute_weights)
