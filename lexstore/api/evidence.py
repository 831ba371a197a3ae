"""Collocates, concordances, n-grams and explanations. The `Store` methods document the arguments."""

import os
from collections.abc import Iterable

from lexstore.api.parameters import WordList, validate_optional_integer
from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.formatting import format_count
from lexstore.common.limits import MAX_WINDOW, validate_choice, validate_integer
from lexstore.common.results import Table
from lexstore.common.system.memory import MemoryBudget
from lexstore.common.warning_log import log_warning
from lexstore.formats.word_lists import read_word_list
from lexstore.query.corpus import collocates, concordance, explain, ngrams, occurrences, profiles, subcorpora
from lexstore.query.models.model import Model
from lexstore.query.models.model_cache import ModelCache
from lexstore.store.database.transactions import Database
from lexstore.store.metadata.document_filter import DocumentFilter


def query_contexts(
    database: Database,
    context_totals: profiles.ContextTotals,
    word: str,
    *,
    topn: int | None,
    by: str,
    min_count: int,
    stop: WordList,
    window: int | None,
    side: str,
    document_filter: DocumentFilter | None,
) -> Table[collocates.Context]:
    """Validate the arguments of `Store.contexts`, and return the collocates of `word`."""
    with database.read() as connection:
        return collocates.find_collocates(
            connection,
            context_totals,
            word,
            topn=validate_optional_integer("topn", topn),
            by=validate_choice("by", by, tuple(collocates.MEASURES)),
            min_count=validate_integer("min_count", min_count),
            stop=_load_stop_words(stop),
            window=validate_optional_integer("window", window, maximum=MAX_WINDOW),
            side=validate_choice("side", side, profiles.SIDES),
            where=document_filter,
        )


def query_concordance(
    database: Database,
    word: str,
    *,
    topn: int | None,
    near: str | None,
    window: int | None,
    document_filter: DocumentFilter | None,
    sort: str | None,
    sample: int | None,
    seed: int,
    width: int | None,
    show: str | Iterable[str],
) -> concordance.Concordance:
    """Validate the arguments of `Store.concordance`, and return the concordance of `word`."""
    with database.read() as connection:
        return concordance.build_concordance(
            connection,
            word,
            topn=validate_optional_integer("topn", topn),
            near=near,
            window=validate_optional_integer("window", window, maximum=MAX_WINDOW),
            where=document_filter,
            sort=None if sort is None else validate_choice("sort", sort, concordance.SORTS),
            sample=validate_optional_integer("sample", sample),
            seed=validate_integer("seed", seed, minimum=0),
            width=validate_optional_integer("width", width, maximum=MAX_WINDOW),
            show=[show] if isinstance(show, str) else list(show),
        )


def query_ngrams(
    database: Database,
    n: int,
    *,
    topn: int,
    by: str,
    min_count: int | None,
    stop: WordList,
    document_filter: DocumentFilter | None,
    memory: int | str | None,
) -> Table[ngrams.Ngram]:
    """Validate the arguments of `Store.ngrams`, and return the best `topn` n-grams of `n` words."""
    with database.read() as connection:
        return ngrams.find_ngrams(
            connection,
            validate_integer("n", n, maximum=occurrences.MAX_PHRASE_WORDS),
            topn=validate_integer("topn", topn),
            by=validate_choice("by", by, tuple(ngrams.MEASURES)),
            min_count=validate_optional_integer("min_count", min_count),
            stop=_load_stop_words(stop),
            where=document_filter,
            budget=MemoryBudget(memory),
        )


def explain_similarity(
    model_cache: ModelCache,
    context_totals: profiles.ContextTotals,
    a: str,
    b: str,
    topn: int,
    model_name: str | None,
) -> Table[explain.Reason]:
    """Return the `topn` contexts that contribute most to the similarity of `a` and `b` in `model_name`."""
    topn = validate_integer("topn", topn)
    with model_cache.database.read() as connection:
        resolver = occurrences.CorpusResolver(connection)
        model = Model(model_cache, model_name, guess=None, exact_keys=False)
        embedding = model.embedding
        weighting = explain.DENSE_MODEL_WEIGHTING if embedding else model.name
        subcorpus = subcorpora.get_training_documents(connection, embedding)
        rows = explain.decompose_similarity(
            connection, context_totals, resolver, (a, b), weighting, topn, subcorpus
        )
        cosine = sum(row.share for row in rows)
        caption = f"{a!r} and {b!r}: the shares add up to their {weighting} cosine, {cosine:.6f}"
        if subcorpus.ids is not None:
            caption += f", in the {format_count(len(subcorpus.ids), 'document')} behind the model"
        if embedding:
            caption += f". Their cosine in {embedding.name!r} is {model.similarity(a, b):.6f}"
            log_warning(
                f"this is corpus evidence, not a decomposition of the score in {embedding.name!r}: "
                "a dense model's cosine cannot be split by context"
            )
        else:  # for a dense model, `similarity` has logged the notes
            resolver.log_notes()
    return Table(explain.Reason._fields, rows, resolver.annotate_caption(caption))


def _load_stop_words(stop: WordList) -> list[str]:
    """Return the words in `stop`, which is an iterable of strings or the path of a word list."""
    stop_words = list(read_word_list(stop) if isinstance(stop, str | os.PathLike) else stop)
    if not all(isinstance(word, str) for word in stop_words):
        raise InputError(f"{format_argument('stop')} must be a list of words, or the path of a file of them")
    return stop_words
