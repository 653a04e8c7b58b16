"""An LRU cache of decoded layers and parsed records."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from cachetools import LRUCache

T = TypeVar("T")
RECORD_BYTES = 50_000  # the approximate size of a parsed view record


class Cache(LRUCache):
    """An LRU cache whose capacity is in bytes."""

    def __init__(self, max_bytes: float) -> None:
        super().__init__(max_bytes, lambda item: getattr(item, "nbytes", RECORD_BYTES))

    def __reduce__(self) -> tuple[type, tuple[float]]:
        """Pickle as an empty cache, so that each worker starts with its own."""
        return Cache, (self.maxsize,)

    def get_or_load(self, key: Hashable, load: Callable[[], T]) -> T:
        if key in self:
            return self[key]
        item = load()
        if self.getsizeof(item) <= self.maxsize:
            self[key] = item
        return item
