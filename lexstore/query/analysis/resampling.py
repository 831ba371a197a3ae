"""Bootstrap estimates of how similarities and neighbours vary between samples of documents.

Documents are drawn with replacement, and each word's vector is recomputed from its occurrences in the
resample. A resample repeats some documents and omits others, which shrinks a cosine by the product of the
norms of the two words' mean unit vectors. So the resamples give only the deviations of a similarity: these
are divided by that product, and centred on the model's own value.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError, UnknownWordError
from lexstore.common.formatting import format_count, format_list
from lexstore.common.limits import validate_integer
from lexstore.common.progress import track_progress
from lexstore.common.results import Table
from lexstore.common.system.threads import limit_blas_threads
from lexstore.common.top_k import compute_ranks
from lexstore.common.vector_math import compute_row_dots, normalise_rows
from lexstore.common.warning_log import log_warning
from lexstore.embed.svd.projection import ContextProjector
from lexstore.embed.trainers import get_capabilities
from lexstore.query.analysis.intervals import Interval, compute_interval
from lexstore.query.corpus import association, occurrences, subcorpora
from lexstore.query.models.model import Model
from lexstore.query.models.search import Neighbour
from lexstore.store import properties
from lexstore.store.corpus import collocations, search
from lexstore.store.corpus.search import Occurrences
from lexstore.store.embeddings import arrays

MAX_SAMPLES = 10_000
MAX_NEIGHBOURS = 1_000  # each neighbour is resampled from its own occurrences
MIN_DOCUMENTS = 10  # in the corpus
MIN_WORD_DOCUMENTS = 3
MAX_OCCURRENCES = 10_000  # a more frequent word is resampled from a random subsample of this size
EXTRA_CANDIDATE_COUNT = 30  # at least this many words below the top neighbours may displace them
_MIN_RELIABLE_SAMPLES = 40
_MAX_CONTEXT_IDS = 1 << 21  # per side of a word's matches, which is the effective limit for a wide window
_SAMPLES_PER_BATCH = 200


class StableSimilarity(NamedTuple):
    """A `similarity`, its 95% interval if it has one, and the number of documents that contain each term."""

    a: str
    b: str
    similarity: float
    low: float | None
    high: float | None
    documents_a: int
    documents_b: int


class StableNeighbour(NamedTuple):
    """A neighbour and its 95% interval. `stability` is the fraction of resamples that rank it in the top."""

    word: str
    similarity: float
    low: float | None
    high: float | None
    stability: float | None
    documents: int


class _TermSampler(NamedTuple):
    """The `document_ids` that contain a term, and the function that recomputes its vector.

    `compute_vectors` takes a row of weights for `document_ids` per resample, and returns a unit or zero
    vector for each. In a sparse model, `context_ids` identifies the columns of those vectors.
    """

    document_ids: np.ndarray
    compute_vectors: Callable[[np.ndarray], np.ndarray]
    context_ids: np.ndarray | None = None

    @property
    def document_count(self) -> int:
        return len(self.document_ids)


class Bootstrap:
    """A bootstrap of the documents of `model`, with `samples` resamples drawn from `seed`.

    It must be used within one read transaction on `connection`.
    """

    def __init__(self, connection: Connection, model: Model, samples: int, seed: int) -> None:
        self._connection, self._model, self._embedding = connection, model, model.embedding
        self._sample_count = validate_integer("the number of bootstrap samples", samples, 2, MAX_SAMPLES)
        self._seed = validate_integer("seed", seed, 0)
        embedding = self._embedding
        if embedding and not get_capabilities(embedding.method).can_project_contexts:
            raise InputError(
                f"{model.name!r} is {embedding.method}, whose vectors cannot be recomputed from a sample: "
                f"bootstrap an svd embedding, or {format_argument('model', 'ppmi')} or counts"
            )
        self._margin = properties.require_stream(connection).window
        self._resolver = occurrences.CorpusResolver(connection)
        self._document_ids = subcorpora.get_training_document_ids(connection, embedding)
        self._is_subcorpus = len(self._document_ids) < properties.get_totals(connection).documents
        if embedding:
            self._projector = ContextProjector(lambda name: arrays.read_array(connection, embedding.id, name))
            self._margin = self._projector.margin
        if samples < _MIN_RELIABLE_SAMPLES:
            log_warning(f"{samples} samples make a 95% interval too narrow: use 100 or more")

    def resample_similarity(self, a: str, b: str) -> Table[StableSimilarity]:
        """Return one row with the similarity of the terms `a` and `b`, and its interval."""
        for term in (a, b):
            self._resolver.reject_list(term, "a bootstrap")
        point_estimate = self._model.similarity_many([(a, b)], strict=True)
        similarity = point_estimate[0].similarity or 0.0
        sampler_a, sampler_b = self._create_sampler(a), self._create_sampler(b)
        interval = Interval()
        if self._has_min_document_count({a: sampler_a, b: sampler_b}):
            [samples] = self._sample_similarities(sampler_a, [sampler_b], [similarity])
            interval = compute_interval(samples)
        row = StableSimilarity(
            a, b, similarity, interval.low, interval.high, sampler_a.document_count, sampler_b.document_count
        )
        caption = self._format_caption(point_estimate, is_resampled=interval.low is not None)
        return Table(StableSimilarity._fields, [row], caption)

    def resample_neighbours(
        self, word: str, candidates: Table[Neighbour], topn: int
    ) -> Table[StableNeighbour]:
        """Return the first `topn` of `candidates`, the ranked neighbours of `word`, with their intervals.

        The remaining candidates can displace them in a resample, which lowers their stability.
        """
        self._resolver.reject_list(word, "a bootstrap")
        query = self._create_sampler(word)
        if not (self._has_min_document_count({word: query}) and candidates):
            rows = [
                StableNeighbour(*hit, None, None, None, self._create_sampler(hit.word).document_count)
                for hit in candidates[:topn]
            ]
            return Table(StableNeighbour._fields, rows, self._format_caption(candidates, is_resampled=False))
        samplers = [self._create_sampler(hit.word) for hit in candidates]
        samples = self._sample_similarities(query, samplers, [hit.similarity for hit in candidates])
        ranks = compute_ranks(samples)
        is_defined = ~np.isnan(samples)
        stabilities = ((ranks < topn) & is_defined).sum(axis=1) / max(1, is_defined.any(axis=0).sum())
        rows = []
        for index, hit in enumerate(candidates[:topn]):
            document_count = samplers[index].document_count
            interval = (
                compute_interval(samples[index]) if document_count >= MIN_WORD_DOCUMENTS else Interval()
            )
            rows.append(StableNeighbour(*hit, *interval, stabilities.item(index), document_count))
        if rare_words := [row.word for row in rows if row.low is None]:
            log_warning(
                f"no interval for words in under {MIN_WORD_DOCUMENTS} documents: {format_list(rare_words)}"
            )
        return Table(StableNeighbour._fields, rows, self._format_caption(candidates, is_resampled=True))

    def _has_min_document_count(self, samplers_by_term: dict[str, _TermSampler]) -> bool:
        """Return whether the corpus and `samplers_by_term` have enough documents. If not, log a warning."""
        term, sampler = min(samplers_by_term.items(), key=lambda item: item[1].document_count)
        term_coverage = f"{term!r} occurs in only {format_count(sampler.document_count, 'document')}"
        if len(self._document_ids) < MIN_DOCUMENTS:
            cause = f" ({format_count(len(self._document_ids), 'document')}, and it takes {MIN_DOCUMENTS})"
        elif sampler.document_count < MIN_WORD_DOCUMENTS:
            cause = f", as {term_coverage}"
        else:
            if sampler.document_count < MIN_DOCUMENTS:
                log_warning(f"{term_coverage}, so the interval is approximate and may be too narrow")
            return True
        log_warning(
            f"no interval: too few documents{cause}: "
            f"ingest with {format_argument('document', 'paragraph')} to resample smaller parts"
        )
        return False

    def _format_caption(self, point_estimate: Table[Any], is_resampled: bool) -> str:
        if not is_resampled:
            return f"{point_estimate.caption}; too few documents to resample"
        fixed_parts = {"counts": "the window", "ppmi": "the contexts' totals"}
        fixed_part = fixed_parts.get(self._model.name, "the svd axes")
        sample_label = f"{self._sample_count:,} resamples of {len(self._document_ids):,} documents"
        return f"{point_estimate.caption}; 95% intervals from {sample_label}, with {fixed_part} held fixed"

    def _create_sampler(self, term: str) -> _TermSampler:
        """Return the sampler for `term`, from a subsample of its occurrences if it is very frequent."""
        try:
            word_ids = [word.id for word in self._resolver.resolve_words(term)]
        except UnknownWordError:  # an estimated word, or one whose documents were removed after training
            word_ids = []
        subcorpus_ids = self._document_ids if self._is_subcorpus else None
        document_id_blocks = [np.zeros(0, np.int64)]

        def record_documents(block: Occurrences) -> Occurrences:
            document_id_blocks.append(np.unique(block.document_ids))
            return block

        blocks = (
            search.find_occurrences(self._connection, word_ids, subcorpus_ids, self._margin)
            if word_ids
            else ()
        )
        max_matches = min(MAX_OCCURRENCES, _MAX_CONTEXT_IDS // self._margin)
        matches = occurrences.sample_matches(
            map(record_documents, blocks), max_matches, self._seed, self._margin
        )
        document_ids = np.unique(np.concatenate(document_id_blocks))
        document_indices = np.searchsorted(document_ids, matches.document_ids)
        if self._embedding is None:
            return self._create_sparse_sampler(matches, document_ids, document_indices)
        left, right = occurrences.map_contexts_to_rows(self._connection, self._embedding, matches)

        def compute_vectors(weights: np.ndarray) -> np.ndarray:
            return self._projector.project_contexts(left, right, weights[:, document_indices])

        return _TermSampler(document_ids, compute_vectors)

    def _create_sparse_sampler(
        self, matches: Occurrences, document_ids: np.ndarray, document_indices: np.ndarray
    ) -> _TermSampler:
        """Return a sparse model's sampler for `matches`, which are in `document_ids[document_indices]`."""
        from scipy import sparse

        contexts = np.hstack([matches.left, matches.right])
        context_ids, context_indices = np.unique(contexts.ravel(), return_inverse=True)
        coordinates = (context_indices, np.repeat(document_indices, contexts.shape[1]))
        shape = (len(context_ids), len(document_ids))
        counts = sparse.csr_array((np.ones(len(context_indices)), coordinates), shape)
        context_totals = collocations.get_pair_totals(self._connection, context_ids)
        keep_mask = context_totals > 0  # excludes the boundary and pruned words
        counts, context_ids, context_totals = (
            counts[keep_mask],
            context_ids[keep_mask],
            context_totals[keep_mask],
        )
        pair_total = properties.get_totals(self._connection).pair_total

        def compute_vectors(weights: np.ndarray) -> np.ndarray:
            vectors = (counts @ weights.T).T
            if self._model.name == "ppmi":
                word_totals = np.maximum(vectors.sum(axis=1, keepdims=True), 1)
                vectors = association.compute_ppmi(vectors, word_totals, context_totals, pair_total)
            return normalise_rows(vectors)

        return _TermSampler(document_ids, compute_vectors, context_ids)

    def _sample_similarities(
        self, query: _TermSampler, targets: list[_TermSampler], point_estimates: list[float]
    ) -> np.ndarray:
        """Return the similarity of each of `targets` to `query` per resample, centred on `point_estimates`.

        It is NaN where either term is absent from the resample.
        """
        cosines, mean_norms = self._sample_cosines(query, targets)
        shrinkages = mean_norms[0] * mean_norms[1:]
        for row, estimate, shrinkage in zip(cosines, point_estimates, shrinkages, strict=True):
            if not np.isnan(row).all():  # Fisher's z-transformation keeps the results between -1 and 1
                transformed = np.arctanh(np.clip(np.append(row, estimate), -1 + 1e-6, 1 - 1e-6))
                z_samples, z_estimate = transformed[:-1], transformed[-1]
                deviations = (z_samples - np.nanmedian(z_samples)) / shrinkage
                row[:] = estimate + np.tanh(z_estimate + deviations) - np.tanh(z_estimate)
        return np.clip(cosines, -1 if self._embedding else 0, 1)

    def _sample_cosines(
        self, query: _TermSampler, targets: list[_TermSampler]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the uncorrected cosines of `targets` with `query`, and the norms of their mean unit vectors.

        The norms start with that of `query`.
        """
        samplers = [query, *targets]
        relevant_ids = np.unique(np.concatenate([sampler.document_ids for sampler in samplers]))
        generator = np.random.default_rng(self._seed)
        cosines = np.full((len(targets), self._sample_count), np.nan)
        vector_sums, vector_counts = [np.zeros(1)] * len(samplers), np.zeros(len(samplers))
        with track_progress("Resampling", cosines.size, "vectors") as advance, limit_blas_threads():
            for start in range(0, self._sample_count, _SAMPLES_PER_BATCH):
                batch_size = min(_SAMPLES_PER_BATCH, self._sample_count - start)
                weights = _draw_weights(generator, len(self._document_ids), len(relevant_ids), batch_size)
                for index, sampler in enumerate(samplers):
                    units = sampler.compute_vectors(
                        weights[:, np.searchsorted(relevant_ids, sampler.document_ids)]
                    )
                    vector_sums[index] = vector_sums[index] + units.sum(axis=0)
                    vector_counts[index] += units.any(axis=1).sum()
                    if index == 0:
                        query_units = units
                    else:
                        batch_cosines = _compute_paired_cosines(query, query_units, sampler, units)
                        cosines[index - 1, start : start + batch_size] = batch_cosines
                        advance(batch_size)
        sum_norms = np.array([np.linalg.norm(vector_sum) for vector_sum in vector_sums])
        return cosines, sum_norms / np.maximum(vector_counts, 1)


def _draw_weights(
    generator: np.random.Generator, document_count: int, relevant_count: int, sample_count: int
) -> np.ndarray:
    """Return the multiplicities of `relevant_count` documents in each of `sample_count` resamples.

    A resample has `document_count` draws, of which only those of a relevant document are generated.
    """
    draw_counts = generator.binomial(document_count, relevant_count / document_count, sample_count)
    draws = (generator.integers(relevant_count, size=draw_count) for draw_count in draw_counts)
    return np.array([np.bincount(indices, minlength=relevant_count).astype(np.int8) for indices in draws])


def _compute_paired_cosines(
    first: _TermSampler, first_units: np.ndarray, second: _TermSampler, second_units: np.ndarray
) -> np.ndarray:
    """Return the cosine of each row of `first_units` with that of `second_units`; NaN if either is zero."""
    is_defined = first_units.any(axis=1) & second_units.any(axis=1)
    if first.context_ids is not None and second.context_ids is not None:
        _, first_columns, second_columns = np.intersect1d(
            first.context_ids, second.context_ids, assume_unique=True, return_indices=True
        )
        first_units, second_units = first_units[:, first_columns], second_units[:, second_columns]
    return np.where(is_defined, compute_row_dots(first_units, second_units), np.nan)
