"""Rendering and committing one view: the step that the serial loop and the driver share."""

from collections.abc import Callable
from typing import Protocol

from lightdata.commit import commit_shot, commit_view, read_intact, read_shot
from lightdata.layout import MANIFEST, ViewId
from lightdata.records import Shot, ViewRecord
from lightdata.storage.base import Store
from lightdata.storage.retry import StoreUnavailableError

from ..library import AssetCacheError

_MAX_ASSET_REBUILDS = 4  # per view
RenderedView = tuple[ViewRecord, bytes | None]  # a rejected view has no shard


class Renderer(Protocol):
    def sample_shot(self, index: int) -> Shot: ...

    def render_view(self, shot: Shot, view: ViewId) -> RenderedView | None:
        """None if the renderer has committed the view itself."""


def render_and_commit_view(
    renderer: Renderer,
    store: Store,
    view: ViewId,
    shot_cache: dict[int, Shot],
    rebuild_assets: Callable[[], None],
) -> bool:
    """Return False if another driver, or a worker just before it died, had committed the view.

    `shot_cache` keeps the last shot between calls. Raises AssetCacheError only if the view's
    assets are still damaged after several calls of `rebuild_assets`.
    """
    for _ in range(_MAX_ASSET_REBUILDS):
        try:
            return _attempt_view(renderer, store, view, shot_cache)
        except AssetCacheError:
            rebuild_assets()
    return _attempt_view(renderer, store, view, shot_cache)


def _attempt_view(
    renderer: Renderer, store: Store, view: ViewId, shot_cache: dict[int, Shot]
) -> bool:
    if read_intact(store, view.record, ViewRecord):
        return False
    index = view.shot
    if index not in shot_cache:
        shot = read_shot(store, index) or commit_shot(store, index, renderer.sample_shot(index))
        shot_cache.clear()
        shot_cache[index] = shot
    if rendered := renderer.render_view(shot_cache[index], view):
        commit_to_existing_dataset(store, rendered)
    return True


def commit_to_existing_dataset(store: Store, rendered: RenderedView) -> None:
    """A lost mount leaves an empty local directory, where no new dataset must be started."""
    try:
        store.read(MANIFEST, size=1)
    except FileNotFoundError:
        raise StoreUnavailableError(f"{store.location} was moved, removed or unmounted") from None
    commit_view(store, *rendered)
