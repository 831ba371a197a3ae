"""The registry of a store's caches, which invalidates all of them after each commit."""

from contextlib import suppress
from typing import Protocol, TypeVar

from lexstore.common.errors import StoreError
from lexstore.store.database.transactions import Database


class Cache(Protocol):
    """Data derived from a store, cached in memory or in files."""

    def invalidate(self) -> None:
        """Discard every entry that the latest commit may have made stale."""


CacheType = TypeVar("CacheType", bound=Cache)


class CacheRegistry:
    """The caches of one `database`. It installs itself as `database.on_commit`.

    The hook sees only the commits of this `Database`, so a cache must also check a version of the store
    when it is read.
    """

    def __init__(self, database: Database) -> None:
        self._caches: list[Cache] = []
        database.on_commit = self.invalidate_caches

    def register_cache(self, cache: CacheType) -> CacheType:
        """Have `cache` invalidated after every commit, and return it."""
        self._caches.append(cache)
        return cache

    def invalidate_caches(self) -> None:
        """Invalidate every registered cache, in order of registration."""
        for cache in self._caches:
            # The next query reports a corrupt store: an error here would be mistaken for a failed write.
            with suppress(StoreError):
                cache.invalidate()
