"""The caches of a store's models: the open snapshots, and the index and norm files."""

from sqlalchemy import Connection

from lexstore.common.arguments import format_method
from lexstore.common.errors import InputError
from lexstore.common.system.memory import MemoryBudget
from lexstore.common.warning_log import log_warning
from lexstore.query.index import cache, embedding_index
from lexstore.query.models import sparse
from lexstore.query.models.dense import DenseSpace
from lexstore.query.models.space import Space
from lexstore.store.database.transactions import Database
from lexstore.store.embeddings import catalog


class ModelCache:
    """The current `Space` of each model of `database`, opened once and shared by all callers."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._spaces: dict[str, Space] = {}
        self._warned_identities: set[str] = set()

    def get_space(self, connection: Connection, name: str | None) -> Space:
        """Return the model `name`, or the default one if None, as `connection` sees it."""
        name = catalog.get_default_name(connection) if name is None else name
        space = self._spaces.get(name)
        if space is None or not space.is_current(connection):
            if name in catalog.SPARSE_MODELS:
                space = sparse.SparseSpace(self.database, connection, name)
            elif embedding := catalog.find_embedding(connection, name):
                space = DenseSpace(self.database, connection, embedding)
            else:
                names = [
                    *(other.name for other in catalog.list_embeddings(connection)),
                    *catalog.SPARSE_MODELS,
                ]
                raise InputError(f"the store has no model named {name!r}. Its models: {', '.join(names)}")
            self._spaces[name] = space
        embedding = space.embedding
        if (
            embedding
            and embedding.identity not in self._warned_identities
            and catalog.has_corpus_changed(connection, embedding)
        ):
            self._warned_identities.add(embedding.identity)
            log_warning(
                f"the corpus has changed since {name!r} was built: "
                f"run {format_method('embed')} again to update it"
            )
        return space

    def find_successor(self, connection: Connection, stale_space: Space) -> Space:
        """Return the current version of `stale_space`, which was renamed, replaced or recounted."""
        key = stale_space.embedding and (stale_space.embedding.id, stale_space.embedding.created)
        new_names = (
            other.name for other in catalog.list_embeddings(connection) if (other.id, other.created) == key
        )
        return self.get_space(connection, next(new_names, stale_space.name))

    def invalidate(self) -> None:
        """Discard the spaces that no longer match the store."""
        with self.database.read() as connection:
            for name, space in list(self._spaces.items()):
                if not space.is_current(connection):
                    space.is_invalidated = True
                    self._spaces.pop(name, None)

    def build_index(self, name: str | None, budget: MemoryBudget | None) -> None:
        """After a commit, build the index of the embedding `name` if it needs one that is not cached."""
        with self.database.read() as connection:
            embedding = None if name is None else catalog.find_embedding(connection, name)
            if (
                embedding is None
                or not embedding_index.needs_index(embedding)
                or not cache.can_write(self.database.path)
            ):
                return
            cache_key = embedding_index.get_cache_key(embedding)
            if not cache.get_cache_path(self.database.path, cache_key).exists():
                try:
                    embedding_index.build_index(self.database, embedding, budget)
                except (KeyboardInterrupt, MemoryError):
                    log_warning(
                        f"{name!r} is committed, so do not repeat that: its first query builds its index"
                    )


class CacheFiles:
    """The index and norm files beside the store of `database`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def invalidate(self) -> None:
        """Delete every cache file that belongs to no current model."""
        with self._database.read() as connection:
            live_keys = list(map(embedding_index.get_cache_key, catalog.list_embeddings(connection)))
            live_keys += map(sparse.get_cache_key, catalog.SPARSE_MODELS)
            cache.delete_stale_caches(self._database.path, live_keys)
