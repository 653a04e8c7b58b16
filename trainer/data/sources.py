"""The opened datasets and photo pairs of one command."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from lightdata.records import Split
from trainer.data.cache import Cache
from trainer.data.config import DataConfig
from trainer.data.locations import Location, find_photo_pairs, open_split
from trainer.data.photo_pairs import PhotoPair
from trainer.data.rendered_pairs import RenderedPairs


@dataclass(frozen=True)
class DataSources:
    rendered: list[RenderedPairs]
    photo_pairs: list[PhotoPair]
    cache: Cache

    def compute_fingerprints(self) -> list[str]:
        """Identify every shot and photo, so that evaluation can reject training data."""
        by_dataset = [rendered.fingerprints for rendered in self.rendered]
        by_pair = [pair.compute_fingerprints() for pair in self.photo_pairs]
        return list(chain(*by_dataset, *by_pair))


def open_sources(
    locations: Sequence[Location],
    split: Split,
    config: DataConfig,
    pinned_views: Sequence[str] = (),
) -> DataSources:
    """Open local or remote datasets and directories of photo pairs.

    `pinned_views` restricts the views of each dataset, in order.
    """
    sources, remaining_views = DataSources([], [], Cache(config.cache_mb << 20)), iter(pinned_views)
    for location in locations:
        if pairs := find_photo_pairs(location):
            sources.photo_pairs.extend(pairs)
        else:
            dataset = open_split(location, split, config.checks, next(remaining_views, None))
            sources.rendered.append(RenderedPairs(dataset, config, sources.cache))
    return sources
