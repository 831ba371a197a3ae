"""A phrase's representation in a model: a row of context counts, or a dense vector."""

from collections.abc import Callable

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument, format_method
from lexstore.common.errors import StoreError, UnknownWordError
from lexstore.common.vector_math import normalise_rows
from lexstore.common.warning_log import log_warning
from lexstore.embed.svd.projection import ContextProjector
from lexstore.embed.trainers import get_capabilities
from lexstore.query.corpus import occurrences, profiles, subcorpora
from lexstore.store import properties
from lexstore.store.corpus import search
from lexstore.store.corpus.words import Word
from lexstore.store.embeddings import vectors
from lexstore.store.embeddings.catalog import Embedding

_MAX_CONTEXT_IDS = 1 << 22  # per side; a more frequent phrase is projected from a sample of its matches


def count_phrase_contexts(connection: Connection, text: str) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the context ids and counts that `text` would have in `pairs`, and its occurrence count."""
    phrase_words = _resolve_phrase(connection, text)
    profile = profiles.count_paired_contexts(connection, phrase_words)
    return profile.ids, profile.counts, profile.occurrence_count


def compute_phrase_vector(
    connection: Connection, embedding: Embedding, text: str, get_projector: Callable[[], ContextProjector]
) -> tuple[np.ndarray, int]:
    """Return the vector of the phrase `text`, and its occurrence count.

    If `embedding` can project contexts, `get_projector()` projects those of the phrase. Otherwise the result
    is the mean of its words' unit vectors.
    """
    phrase_words = _resolve_phrase(connection, text)
    if get_capabilities(embedding.method).can_project_contexts:
        return project_phrase(connection, embedding, phrase_words, get_projector())
    occurrence_count = sum(
        block.size for block in search.find_occurrences(connection, [word.id for word in phrase_words])
    )
    if not occurrence_count:
        raise occurrences.create_absent_error(phrase_words)
    phrase = occurrences.join_words(phrase_words)
    rows = vectors.find_rows(connection, embedding, [word.word for word in phrase_words])
    if missing_words := [word.word for word in phrase_words if word.word not in rows]:
        message = f"{embedding.name!r} has no vector for {missing_words[0]!r}, so none for {phrase!r}"
        raise UnknownWordError(f"{message}: use an svd embedding or {format_argument('model', 'ppmi')}", text)
    log_warning(
        f"{phrase!r} is the mean of its words' vectors in {embedding.name!r}; "
        "svd, counts and ppmi use a phrase's own contexts"
    )
    _, word_vectors = vectors.read_vectors(connection, embedding, [rows[word.word] for word in phrase_words])
    return normalise_rows(word_vectors.copy()).mean(axis=0), occurrence_count


def project_phrase(
    connection: Connection, embedding: Embedding, phrase_words: list[Word], projector: ContextProjector
) -> tuple[np.ndarray, int]:
    """Return the vector that `projector` gives the contexts of `phrase_words`, and their match count.

    Only the training documents of `embedding` are searched.
    """
    subcorpus = subcorpora.get_training_documents(connection, embedding)
    word_ids = [word.id for word in phrase_words]
    blocks = occurrences.MatchCounter(
        search.find_occurrences(connection, word_ids, subcorpus.ids, projector.margin)
    )
    matches = occurrences.sample_matches(blocks, _MAX_CONTEXT_IDS // projector.margin, 0, projector.margin)
    if not matches.size:
        raise subcorpus.create_absent_error(phrase_words)
    vector = projector.project_contexts(*occurrences.map_contexts_to_rows(connection, embedding, matches))
    if not vector.any():
        phrase = occurrences.join_words(phrase_words)
        message = f"{phrase!r} never occurs beside a word that {embedding.name!r} knows"
        raise UnknownWordError(f"{message}: see its lines with {format_method('concordance')}", phrase)
    return vector, blocks.total


def _resolve_phrase(connection: Connection, text: str) -> list[Word]:
    """Return the corpus words of the phrase `text`. Raise `UnknownWordError` if the store has no text."""
    try:
        properties.require_stream(connection)
    except StoreError as error:
        raise UnknownWordError(f"{text!r} is no key, and phrases need the text; {error}", text) from None
    return occurrences.resolve_term(connection, text)
