"""The `Store` class: the public methods, each of which delegates to a function.

A method imports the module that it delegates to, so that a look-up loads no slow dependency.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, Unpack

from lexstore.api import analysis, listings
from lexstore.api.parameters import FilePath, WordList, convert_filter, convert_to_list, expand_signature
from lexstore.api.results import ChangeSummary, CheckResult, InfoRow, ModelInfo
from lexstore.common.results import Table
from lexstore.common.settings import Settings
from lexstore.common.warning_log import attach_warnings
from lexstore.embed.options import EmbedOptions
from lexstore.ingest.options import IngestKeywords, IngestOptions
from lexstore.query.models.model import Model
from lexstore.query.models.model_cache import CacheFiles, ModelCache
from lexstore.store import properties
from lexstore.store.cache_registry import CacheRegistry
from lexstore.store.database import statements
from lexstore.store.database.transactions import Database
from lexstore.store.embeddings import catalog

if TYPE_CHECKING:
    from lexstore.query.analysis.resampling import StableNeighbour, StableSimilarity
    from lexstore.query.corpus.collocates import Context
    from lexstore.query.corpus.concordance import Concordance
    from lexstore.query.corpus.explain import Reason
    from lexstore.query.corpus.ngrams import Ngram
    from lexstore.query.corpus.profiles import ContextTotals


class Store:
    """A corpus, its counts and its embeddings, in one SQLite file. `lexstore.open` returns one.

    Any number of threads may query one `Store`.
    """

    def __init__(self, path: FilePath, create: bool = False) -> None:
        self._database = Database(path, create)
        self._caches = CacheRegistry(self._database)
        self._model_cache = self._caches.register_cache(ModelCache(self._database))
        self._caches.register_cache(CacheFiles(self._database))

    @cached_property
    def _context_totals(self) -> "ContextTotals":
        from lexstore.query.corpus.profiles import ContextTotals

        return self._caches.register_cache(ContextTotals())

    def close(self) -> None:
        """Close the store's connections."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None and not self._database.closed:
            self._database.create_if_new()
        self.close()

    def __repr__(self) -> str:
        return f"<lexstore.Store {str(self.path)!r}>"

    # Description

    @property
    def path(self) -> Path:
        """The absolute path of the store's file."""
        return self._database.path

    @property
    def settings(self) -> Settings | None:
        """The tokenisation and counting settings of the corpus, or None before the first ingest."""
        with self._database.read() as connection:
            return properties.get_settings(connection)

    @property
    def totals(self) -> properties.Totals:
        """The numbers of documents, tokens, distinct words and distinct pairs in the corpus."""
        with self._database.read() as connection:
            return properties.get_totals(connection)

    @attach_warnings
    def info(self) -> Table[InfoRow]:
        """Return the store's size, its settings and its embeddings, as names and values."""
        return listings.describe_store(self._database)

    @attach_warnings
    def words(
        self, topn: int | None = 10, *, model: str | None = None, where: str | None = None
    ) -> Table[Any]:
        """Return the corpus's `topn` most frequent words, or the first `topn` rows of the embedding `model`.

        `topn=None` returns all. `where` is an SQL condition on `word` and `frequency`. A store with no corpus
        lists its default model.
        """
        return listings.list_words(self._model_cache, topn, model, where)

    @attach_warnings
    def sql(self, query: str, parameters: statements.Parameters = (), *, write: bool = False) -> Table[Any]:
        """Execute the one statement in `query` with the bound `parameters`, and return its rows.

        The statement may call the SQL functions. It is read-only unless `write` is set.
        """
        from lexstore.api.sql import execute_sql

        return execute_sql(self._model_cache, query, parameters, write)

    # Changes to the corpus, and training

    @expand_signature(IngestOptions)
    def ingest(self, *sources: Any, **options: Unpack[IngestKeywords]) -> ChangeSummary:
        """Add the new documents in `sources`, replace the changed ones and skip the rest, atomically.

        A source is the path of a file or directory, "-" for stdin, or an iterable of strings, token lists or
        `Document`s. `preset` and the seven settings after it are fixed by the store's first ingest.
        If stored documents are missing from a source, `sync` removes them and `append` keeps them.
        A new source whose text is mostly stored already is rejected: `renamed` treats it as the stored
        source, and `keep_duplicates` counts it again. `skip_duplicates` counts identical documents once.
        `scheduler` is the address of a Dask scheduler, a Dask cluster or a `distributed.Client`.
        """
        from lexstore.api.building import ingest_sources

        return ingest_sources(self._database, sources, IngestOptions(**options))

    def embed(
        self,
        method: str = EmbedOptions.method,
        *,
        name: str | None = None,
        where: str | None = None,
        phrases: bool = EmbedOptions.phrases,
        replace: bool = EmbedOptions.replace,
        align: bool = EmbedOptions.align,
        memory: int | str | None = None,
        **options: Any,
    ) -> Model:
        """Train an embedding with `method` ("svd", "word2vec" or "fasttext"), store, index and return it.

        `name` defaults to the method. `where` selects documents, and `phrases` makes strongly associated word
        sequences keys of their own. Every method takes the `options` dim, window, min_count, seed and
        workers. svd also takes subwords; the other two take epochs, skip_gram, negative and sample; and
        fasttext takes min_n, max_n and buckets.

        An embedding that replaces another is rotated onto it unless `align` is False, so that saved vectors
        stay usable. Training reads a snapshot of the corpus, and the store is locked only to commit.
        """
        from lexstore.api.building import embed_corpus

        options.update(method=method, name=name, where=where, phrases=phrases)
        options.update(replace=replace, align=align, memory=memory)
        return self.model(embed_corpus(self._model_cache, EmbedOptions.from_keywords(options)))

    def build(
        self,
        *sources: Any,
        method: str = EmbedOptions.method,
        name: str | None = None,
        where: str | None = None,
        phrases: bool = EmbedOptions.phrases,
        replace: bool = EmbedOptions.replace,
        align: bool = EmbedOptions.align,
        memory: int | str | None = None,
        embed_overrides: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Model:
        """Run `ingest` on `sources` and then `embed`, with the `options` of both, as one atomic change.

        `window` and `workers` apply to both stages, unless `embed_overrides` has another value for the
        second, in which None selects the default. In a new store, svd trains while the counts are written.
        """
        from lexstore.api.building import build_store, split_build_options

        options.update(method=method, name=name, where=where, phrases=phrases)
        options.update(replace=replace, align=align, memory=memory)
        ingest_options, embed_options = split_build_options(options, embed_overrides or {})
        return self.model(build_store(self._model_cache, sources, ingest_options, embed_options))

    def remove(self, *names: str, where: str | None = None, memory: int | str | None = None) -> ChangeSummary:
        """Remove the documents with these `names` (or paths), or those that meet the SQL condition `where`.

        None of their text stays in the file. A warning names the embeddings that were trained on them.
        """
        from lexstore.api.corpus_changes import remove_documents

        return remove_documents(self._database, names, convert_filter(where), memory)

    def recount(
        self, *, window: int | None = None, prune: int | None = None, memory: int | str | None = None
    ) -> ChangeSummary:
        """Count the pairs again from the stored token stream, with a new `window` or `prune` if given."""
        from lexstore.api.corpus_changes import recount_pairs

        return recount_pairs(self._database, window, prune, memory)

    @attach_warnings
    def check(self, *, memory: int | str | None = None) -> Table[CheckResult]:
        """Verify the file, the counts against the token stream, and each embedding and its index.

        `memory` is the budget for the peak memory of the check.
        """
        from lexstore.api.checking import check_store

        return check_store(self._database, memory)

    # Models

    def model(self, name: str | None = None, guess: bool | None = None, *, exact_keys: bool = True) -> Model:
        """Return the model `name`: an embedding, `counts` or `ppmi`, or if None, the store's default.

        With `guess`, an unknown word gets a vector from its subwords. That is the default for FastText only.
        With `exact_keys=False`, gensim's methods resolve a query as the commands and the other methods do.
        """
        return Model(self._model_cache, name, guess, exact_keys)

    @attach_warnings
    def models(self) -> Table[ModelInfo]:
        """Return the store's embeddings, oldest first."""
        return listings.list_models(self._database)

    def rename_model(self, name: str, new_name: str) -> None:
        """Rename the embedding `name` to `new_name`."""
        with self._database.write() as connection:
            catalog.rename_embedding(connection, name, new_name)

    def drop_model(self, name: str) -> None:
        """Delete the embedding `name`. If it was the default, the oldest remaining one replaces it."""
        with self._database.write() as connection:
            catalog.drop_embedding(connection, catalog.get_embedding(connection, name))

    def set_default_model(self, name: str) -> None:
        """Make `name`, which is an embedding, "counts" or "ppmi", the model that queries use by default."""
        with self._database.write() as connection:
            catalog.set_default_model(connection, name)

    # Import and export

    def import_vectors(
        self,
        source: Any,
        name: str | None = None,
        *,
        words: Iterable[str] | None = None,
        limit: int | None = None,
        member: str | None = None,
        encoding: str | None = None,
        memory: int | str | None = None,
        replace: bool = False,
    ) -> Model:
        """Store the pretrained vectors in `source` as an embedding, atomically, and return its model.

        `source` is the path of a word2vec, GloVe, fastText or `.npz` file, which may be compressed or in a
        zip (`member` selects among several); gensim's `KeyedVectors` or a model that has them; a dictionary
        of vectors; or a matrix, with its `words`. `limit` keeps the first rows. `name` defaults to the
        file's stem, or "imported". A name that a different embedding has requires `replace`.
        """
        from lexstore.api.vector_import import import_embedding

        stored_name = import_embedding(
            self._model_cache,
            source,
            name,
            words=words,
            limit=limit,
            member=member,
            encoding=encoding,
            memory=memory,
            replace=replace,
        )
        return self.model(stored_name)

    def export(
        self,
        path: FilePath,
        model: str | None = None,
        format: str | None = None,
        *,
        replace: bool = False,
        include_rare: bool = False,
    ) -> list[Path]:
        """Write the embedding `model`, the counts or a shareable copy to `path`, and return the files' paths.

        `format` is "word2vec", "word2vec-binary", "glove", "numpy", "faiss" or "projector" for an embedding;
        "csv", "parquet" or "scipy" for the counts; or "store" for both without the text. By default it
        follows the extension of `path`. Overwriting a file requires `replace`.

        "store" omits the words seen under five times and the pairs seen once, unless `include_rare`.
        The three count formats are always exact, and are not safe to share.
        """
        from lexstore.import_export import exporting

        with self._database.read() as connection:
            return exporting.export_store(
                connection, self.path, Path(path).expanduser(), model, format, replace, include_rare
            )

    def count_matrix(self) -> tuple[Any, list[str]]:
        """Return the counts as a square `scipy.sparse.csr_array`, and the word of each row and column."""
        from lexstore.import_export import count_files

        with self._database.read() as connection:
            return count_files.build_count_matrix(connection)

    # Corpus evidence

    @attach_warnings
    def contexts(
        self,
        word: str,
        topn: int | None = 10,
        *,
        by: str = "count",
        min_count: int = 1,
        stop: WordList = (),
        window: int | None = None,
        side: str = "both",
        where: str | None = None,
    ) -> "Table[Context]":
        """Return the collocates of `word`, a word or a phrase, as (context, count, score), best first.

        `by` is count, ppmi, logdice or llr, and `topn=None` lists all. Contexts seen fewer than `min_count`
        times, or in `stop` (words, or a file of them), are not listed but still count in the totals.
        Another `window`, one `side` (left or right) or the documents that meet the SQL condition `where`
        are counted from the token stream, and so are their totals.
        """
        from lexstore.api.evidence import query_contexts

        return query_contexts(
            self._database,
            self._context_totals,
            word,
            topn=topn,
            by=by,
            min_count=min_count,
            stop=stop,
            window=window,
            side=side,
            document_filter=convert_filter(where),
        )

    @attach_warnings
    def concordance(
        self,
        word: str,
        topn: int | None = 50,
        *,
        near: str | None = None,
        window: int | None = None,
        where: str | None = None,
        sort: str | None = None,
        sample: int | None = None,
        seed: int = 0,
        width: int | None = None,
        show: str | Iterable[str] = (),
    ) -> "Concordance":
        """Return the lines around `word`, a word or a phrase, as (document, position, left, match, right).

        The result holds the first `topn` (None for all) or a seeded `sample`; its `total` counts them all.
        `near` keeps the matches that have another word or phrase within `window`, by default the store's.
        `sort` is left or right. `width` is the maximum of words quoted on a side: 7, or what `near` needs.
        `show` names columns of the documents' metadata, such as "year", to add to each line.
        """
        from lexstore.api.evidence import query_concordance

        return query_concordance(
            self._database,
            word,
            topn=topn,
            near=near,
            window=window,
            document_filter=convert_filter(where),
            sort=sort,
            sample=sample,
            seed=seed,
            width=width,
            show=show,
        )

    @attach_warnings
    def explain(self, a: str, b: str, topn: int = 10, *, model: str | None = None) -> "Table[Reason]":
        """Return the `topn` contexts that `a` and `b` share most, and those that distinguish them, quoted.

        If `model` is `counts` or `ppmi`, the shares add up to its cosine. A dense model's cosine cannot be
        split by context: there the rows are evidence from the corpus, weighted by ppmi and count.
        """
        from lexstore.api.evidence import explain_similarity

        return explain_similarity(self._model_cache, self._context_totals, a, b, topn, model)

    @attach_warnings
    def ngrams(
        self,
        n: int = 2,
        topn: int = 10,
        *,
        by: str = "count",
        min_count: int | None = None,
        stop: WordList = (),
        where: str | None = None,
        memory: int | str | None = None,
    ) -> "Table[Ngram]":
        """Return the most frequent or most associated n-grams of `n` words, as (ngram, count, score).

        `by` is count, pmi, npmi or logdice; for the last three `min_count` is 5 by default. N-grams that
        start or end with a word in `stop` are not listed. Counts are exact at any `memory`, and nothing is
        written.
        """
        from lexstore.api.evidence import query_ngrams

        return query_ngrams(
            self._database,
            n,
            topn=topn,
            by=by,
            min_count=min_count,
            stop=stop,
            document_filter=convert_filter(where),
            memory=memory,
        )

    # Analysis

    @attach_warnings
    def evaluate(
        self,
        *datasets: FilePath,
        model: str | Sequence[str] | None = None,
        samples: int | None = None,
        seed: int = 1,
    ) -> Table[Any]:
        """Score `model` on `datasets`: google, wordsim353, simlex999, or files of analogies or word pairs.

        Several models are scored on the items that all of them cover. They, or one model with `samples`,
        get 95% intervals from that many resamples of the items (1,000 by default).
        """
        return analysis.evaluate_models(self._model_cache, datasets, model, samples, seed)

    @attach_warnings
    def compare(
        self,
        a: str,
        b: str,
        word: str | None = None,
        *,
        topn: int | None = 10,
        min_count: int = 20,
        memory: int | str | None = None,
    ) -> Table[Any]:
        """Return the words whose use differs most between `a` and `b`, or the neighbours of `word` in each.

        Each operand is an embedding's name or an SQL condition on documents, such as "year < 1900". Words
        seen fewer than `min_count` times in either are not ranked. `topn=None` lists all the others.
        """
        return analysis.compare_operands(
            self._model_cache, a, b, word, topn=topn, min_count=min_count, memory=memory
        )

    @attach_warnings
    def bootstrap_similarity(
        self, a: str, b: str, samples: int = 200, model: str | None = None, seed: int = 1
    ) -> "Table[StableSimilarity]":
        """Return the similarity of `a` and `b`, with a 95% interval from `samples` document resamples.

        `model` must be of the method svd, or `ppmi` or `counts`. With too few documents, a warning replaces
        the interval.
        """
        return analysis.bootstrap_similarity(
            self._model_cache, a, b, samples=samples, model_name=model, seed=seed
        )

    @attach_warnings
    def bootstrap_neighbours(
        self,
        word: str,
        samples: int = 200,
        topn: int = 10,
        model: str | None = None,
        seed: int = 1,
        **options: Any,
    ) -> "Table[StableNeighbour]":
        """Return `topn` neighbours of `word`, each with a 95% interval and its stability.

        The stability is the fraction of the `samples` resamples that keep the neighbour in the top `topn`.
        `options` are the filters of `Model.most_similar`, and `exact`.
        """
        return analysis.bootstrap_neighbours(
            self._model_cache,
            word,
            samples=samples,
            topn=topn,
            model_name=model,
            seed=seed,
            search_options=options,
        )

    # Plots

    @attach_warnings
    def plot_neighbours(
        self, words: str | Iterable[str], path: FilePath, topn: int = 20, model: str | None = None
    ) -> Table[Any]:
        """Plot `words` and `topn` neighbours of each to `path`, as PNG or SVG, and return the points."""
        from lexstore.query.plots import figures

        with self._database.read():
            return figures.plot_neighbourhood(self.model(model), convert_to_list(words), topn, path)

    @attach_warnings
    def plot_axis(
        self,
        left: str,
        right: str,
        path: FilePath,
        words: Iterable[str] = (),
        topn: int = 10,
        model: str | None = None,
    ) -> Table[Any]:
        """Plot `words`, or else `topn` neighbours of each pole, on the axis from `left` to `right`."""
        from lexstore.query.plots import figures

        with self._database.read():
            return figures.plot_axis(self.model(model), left, right, convert_to_list(words), topn, path)

    @attach_warnings
    def plot_scores(
        self,
        datasets: FilePath | Iterable[FilePath],
        path: FilePath,
        models: str | Iterable[str] | None = None,
    ) -> Table[Any]:
        """Plot the scores of `models` (or all embeddings) on the items of `datasets` that all cover."""
        from lexstore.api import plots

        return plots.plot_scores(self._model_cache, datasets, path, models)
