"""`Model`: similarities, neighbours and analogies, with gensim's method names and results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat
from time import monotonic
from typing import Any, NamedTuple, TypeVar, Unpack

import numpy as np

from lexstore.common import vector_math
from lexstore.common.errors import InputError, UnknownWordError
from lexstore.common.formatting import format_count, format_list
from lexstore.common.limits import validate_choice, validate_integer
from lexstore.common.results import Table
from lexstore.common.warning_log import attach_warnings, log_warning
from lexstore.query.corpus.terms import TermError, log_term_errors
from lexstore.query.models import search, sentences
from lexstore.query.models.filters import Filters, select_candidate_rows
from lexstore.query.models.keys import Key, ModelKeys
from lexstore.query.models.search import Neighbour, SearchQuery
from lexstore.query.models.sentences import Sentence, SentencePair
from lexstore.query.models.term_vectors import ModelResolver, NoDirectionError

METHODS = ("add", "mul")

_MAX_LISTED_WORDS = 20  # in a warning

Item = TypeVar("Item")
Result = TypeVar("Result")


class Similarity(NamedTuple):
    """The cosine of the words `a` and `b`. In a batch it is None if either is unknown."""

    a: str
    b: str
    similarity: float | None


class BatchNeighbour(NamedTuple):
    """A neighbour of the word `query`, in a batch."""

    query: str
    word: str
    similarity: float


class BatchAnalogy(NamedTuple):
    """An answer to an analogy in a batch: `a` is to `b` as `c` is to `word`."""

    a: str
    b: str
    c: str
    word: str
    similarity: float


class Model(ModelKeys):
    """An embedding, or the sparse model `counts` or `ppmi`, as returned by `Store.model`.

    Searches take the filters `among`, `min_frequency`, `max_frequency`, `where` and `restrict_vocab`, and
    `exact=True` to scan every row instead of using the index. A model is thread-safe.
    """

    def similarity(self, a: Key, b: Key) -> float:
        """Return the cosine of the words or phrases `a` and `b`."""
        if monotonic() < self._cache_deadline:
            space = self._space
            if (cosine := space.get_cached_cosine(a, b)) is not None:
                return cosine
            if self._has_note_callback and (
                (type(a) is str and space.is_known_absent(a)) or (type(b) is str and space.is_known_absent(b))
            ):
                raise UnknownWordError("unknown")  # most rows of `words` are too rare to have a vector
        with self.open_resolver(self._exact_keys, note_estimates=False) as resolver:
            return _compute_similarity(resolver, a, b)

    def distance(self, a: Key, b: Key) -> float:
        """Return 1 minus the cosine of `a` and `b`."""
        return 1 - self.similarity(a, b)

    def most_similar(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        *,
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> Any:
        """Return the `topn` words nearest to the sum of the `positive` unit vectors minus the `negative`.

        Each is a word, a vector or a list of them, and an item may be a (word, weight) pair. The input words
        are excluded from the results. With `topn=None`, the result is an array of every row's cosine.
        """
        is_unfiltered_top_k = not filters and type(topn) is int and 0 < topn <= self._space.size
        if is_unfiltered_top_k and negative is None:
            key = positive[0] if type(positive) is list and len(positive) == 1 else positive
            if (table := self._search_in_memory(key, topn, exact)) is not None:  # type: ignore[arg-type]
                return table
        return self._search_terms(positive, negative, "add", topn, exact, filters, self._exact_keys)

    def most_similar_cosmul(
        self, positive: Any = None, negative: Any = None, topn: int | None = 10, **filters: Unpack[Filters]
    ) -> Any:
        """Return the `topn` words by 3CosMul: the product of `positive` cosines over that of `negative`.

        The arguments are those of `most_similar`. The search is always exact.
        """
        return self._search_terms(positive, negative, "mul", topn, True, filters, self._exact_keys)

    def similar_by_word(self, word: Key, topn: int | None = 10, **filters: Unpack[Filters]) -> Any:
        """Return the `topn` words nearest to `word`."""
        return self.most_similar([word], topn=topn, **filters)

    similar_by_key = similar_by_word

    def similar_by_vector(
        self, vector: Any, topn: int | None = 10, *, exact: bool = False, **filters: Unpack[Filters]
    ) -> Any:
        """Return the `topn` words nearest to `vector`."""
        return self.most_similar([np.asarray(vector)], topn=topn, exact=exact, **filters)

    def analogy(
        self,
        a: Key,
        b: Key,
        c: Key,
        topn: int = 10,
        method: str = "add",
        *,
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> Table[Neighbour]:
        """Return the `topn` words that are to `c` as `b` is to `a`.

        `method` is `add` (3CosAdd) or `mul` (3CosMul).
        """
        validate_choice("method", method, METHODS)
        return self._search_terms([b, c], [a], method, topn, exact, filters, exact_keys=False)

    def n_similarity(self, ws1: Sequence[str], ws2: Sequence[str]) -> float:
        """Return the cosine of the mean raw vectors of the words `ws1` and `ws2`, skipping unknown words."""
        return self._compare_sentences(ws1, ws2, "mean", self._exact_keys)

    def sentence_similarity(self, a: Sentence, b: Sentence, weighting: str = "mean") -> float:
        """Return the cosine of the mean word vectors of `a` and `b`, which are strings or lists of tokens.

        `weighting` is `mean`, or `sif` to give frequent words less weight. A warning lists dropped words.
        """
        return self._compare_sentences(a, b, weighting, exact_keys=False)

    def doesnt_match(self, words: Iterable[str]) -> str:
        """Return the one of `words` furthest from the mean of their unit vectors, skipping unknown words."""
        with self.open_resolver(self._exact_keys, note_estimates=False) as resolver:
            resolved = list(self._map_known_items(resolver.resolve_unit, _validate_batch(words)))
        if not resolved:
            raise UnknownWordError(f"none of the words is in the model {self.name!r}")
        known_words, units = zip(*resolved, strict=True)
        matrix = np.array(units)
        _, outlier = min(zip((matrix @ matrix.mean(0)).tolist(), known_words, strict=True))
        return outlier

    @attach_warnings
    def similarity_many(self, pairs: Iterable[Sequence[str]], *, strict: bool = False) -> Table[Similarity]:
        """Return a row with the cosine of each of the word `pairs`.

        A pair with an unknown word has no similarity and causes a warning or, if `strict`, an error.
        """
        word_pairs = _validate_batch(pairs, 2)
        with self.open_resolver() as resolver:
            cosines = dict(
                self._map_known_items(lambda pair: _compute_similarity(resolver, *pair), word_pairs, strict)
            )
        rows = (Similarity(a, b, cosines.get((a, b))) for a, b in word_pairs)
        return Table(Similarity._fields, rows, resolver.annotate_caption(self.caption))

    def most_similar_many(
        self, words: Iterable[str], topn: int = 10, *, exact: bool = False, **filters: Unpack[Filters]
    ) -> Table[BatchNeighbour]:
        """Return the `topn` neighbours of each of `words`. An unknown word has a warning and no rows."""

        def build_query(resolver: ModelResolver, word: str) -> SearchQuery:
            key_query = search.build_key_search(resolver.space, word)
            return key_query or search.build_search(resolver, [word], None, "add")

        items = [(word,) for word in _validate_batch(words)]
        return self._search_batch(BatchNeighbour, items, build_query, topn, exact, filters)

    def analogy_many(
        self,
        questions: Iterable[Sequence[str]],
        topn: int = 10,
        method: str = "add",
        *,
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> Table[BatchAnalogy]:
        """Return the `topn` answers by `method` to each (a, b, c) in `questions`, as `analogy` does.

        A question with an unknown word has a warning and no rows.
        """

        def build_query(resolver: ModelResolver, a: str, b: str, c: str) -> SearchQuery:
            return search.build_search(resolver, [b, c], [a], method)

        validate_choice("method", method, METHODS)
        items = _validate_batch(questions, 3)
        return self._search_batch(BatchAnalogy, items, build_query, topn, exact, filters)

    @attach_warnings
    def sentence_similarity_many(
        self, pairs: Iterable[Sequence[Sentence]], weighting: str = "mean", *, strict: bool = False
    ) -> Table[SentencePair]:
        """Return a row for each of the sentence `pairs`, with its similarity and its dropped words.

        `weighting` is as for `sentence_similarity`. A sentence with no known word leaves its pair without a
        similarity or, if `strict`, is an error.
        """
        rows, unscored_count = [], 0
        term_errors: list[TermError] = []
        with self.open_resolver(explain_errors=False) as resolver:
            for a, b in _validate_batch(pairs, 2):
                term_error_count = len(term_errors)
                row = sentences.compare_sentences(resolver, a, b, weighting, None if strict else term_errors)
                unscored_count += row.similarity is None and len(term_errors) == term_error_count
                rows.append(row)
        log_term_errors(term_errors)
        if unscored_count:
            log_warning(
                f"no similarity for {format_count(unscored_count, 'pair')} "
                "in which a sentence has no known word"
            )
        return Table(SentencePair._fields, rows, resolver.annotate_caption(self.caption))

    def _search_in_memory(self, key: object, topn: int, exact: bool) -> Table[Neighbour] | None:
        """Return the `topn` neighbours of `key` without a transaction or a resolver, or None if it cannot."""
        space = self._space
        if not space.is_search_loaded or (query := search.build_key_search(space, key)) is None:
            return None
        if not self._is_unchanged(space):
            return None
        [result] = search.run_batch(space, [query], topn, None, exact)
        return Table(Neighbour._fields, map(Neighbour, result.words, result.similarities), self.caption)

    @attach_warnings
    def _search_terms(
        self,
        positive: Any,
        negative: Any,
        method: str,
        topn: int | None,
        exact: bool,
        filters: Filters,
        exact_keys: bool,
    ) -> Any:
        """Resolve `positive` and `negative`, and return the `topn` neighbours, or all scores if None."""
        with self.open_resolver(exact_keys) as resolver:
            query = search.build_search(resolver, positive, negative, method)
            candidate_rows = select_candidate_rows(resolver, **filters) if filters else None
            if topn is None:
                return search.score_all_rows(resolver.space, query, candidate_rows)
            topn = validate_integer("topn", topn, 0)
            [result] = search.run_batch(resolver.space, [query], topn, candidate_rows, exact)
            rows = map(Neighbour, result.words, result.similarities)
            return Table(Neighbour._fields, rows, resolver.annotate_caption(self.caption))

    @attach_warnings
    def _search_batch(
        self,
        row_type: Any,
        items: Sequence[tuple[str, ...]],
        build_query: Callable[..., SearchQuery],
        topn: int,
        exact: bool,
        filters: Filters,
    ) -> Table[Any]:
        """Return the `topn` results of `build_query(resolver, *item)` for each of `items`, as `row_type`."""
        known_items, rows = [], list[Any]()
        create_row = partial(tuple.__new__, row_type)  # `row_type._make`, without a Python call per row

        def iterate_queries() -> Iterator[SearchQuery]:
            for item, query in self._map_known_items(lambda item: build_query(resolver, *item), items):
                known_items.append(item)
                yield query

        with self.open_resolver() as resolver:
            topn, candidate_rows = validate_integer("topn", topn), select_candidate_rows(resolver, **filters)
            results = search.run_searches(resolver.space, iterate_queries(), topn, candidate_rows, exact)
            for index, result in enumerate(results):
                cells = zip(*map(repeat, known_items[index]), result.words, result.similarities, strict=False)
                rows += map(create_row, cells)
        return Table(row_type._fields, rows, resolver.annotate_caption(self.caption))

    def _compare_sentences(self, a: Sentence, b: Sentence, weighting: str, exact_keys: bool) -> float:
        """Return the cosine of the sentences `a` and `b` under `weighting`, and warn of dropped words."""
        with self.open_resolver(exact_keys, explain_errors=False, note_estimates=False) as resolver:
            pair = sentences.compare_sentences(resolver, a, b, weighting)
        if pair.dropped and not self._has_note_callback:
            listed_words = format_list(pair.dropped, max_items=_MAX_LISTED_WORDS)
            log_warning(f"dropped, as the model {self.name!r} does not know them: {listed_words}")
        return pair.similarity  # type: ignore[return-value]

    def _map_known_items(
        self, function: Callable[[Item], Result], items: Sequence[Item], strict: bool = False
    ) -> Iterator[tuple[Item, Result]]:
        """Yield `(item, function(item))` for each of `items` that has no unknown word or zero vector.

        Warnings list the others. With `strict`, their errors are raised instead.
        """
        skipped_terms: dict[str, None] = {}
        term_errors: list[TermError] = []
        for item in items:
            try:
                result = function(item)
            except (UnknownWordError, NoDirectionError) as error:
                if strict:
                    raise
                if isinstance(error, TermError):
                    term_errors.append(error)
                    continue
                item_text = " ".join(map(str, item)) if isinstance(item, tuple) else str(item)
                skipped_terms[error.word if isinstance(error, UnknownWordError) else item_text] = None
            else:
                yield item, result
        log_term_errors(term_errors)
        if skipped_terms:
            listed_terms = format_list(list(skipped_terms), max_items=_MAX_LISTED_WORDS)
            log_warning(f"skipped, as the model {self.name!r} has no vector for them: {listed_terms}")


def _compute_similarity(resolver: ModelResolver, a: Key, b: Key) -> float:
    """Return the cosine of the terms `a` and `b`. Two keys use the space's cached vectors."""
    cosine = resolver.space.compute_key_cosine(a, b)
    if cosine is None:
        return vector_math.compute_cosine(resolver.resolve_unit(a), resolver.resolve_unit(b))
    return cosine


def _validate_batch(items: Iterable[Any], item_length: int | None = None) -> list[Any]:
    """Return the batch `items` as a list of words or, with `item_length`, of tuples of that length."""
    if isinstance(items, str):
        raise InputError(f"a batch is a list, not the one string {items!r:.80}: put it in brackets")
    if item_length is None:
        return list(items)
    rows = [
        (item,) if isinstance(item, str) or not isinstance(item, Iterable) else tuple(item) for item in items
    ]
    for item_number, row in enumerate(rows, 1):
        if len(row) != item_length:
            raise InputError(
                f"item {item_number} of the batch must have {item_length} parts, not {row!r:.80}"
            )
    return rows
