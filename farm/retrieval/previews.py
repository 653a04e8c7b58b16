"""Ranks models that have no thumbnail by the previews that their preparation renders."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from blender_addon.library import THUMBNAIL_FILE
from blender_addon.library.batch import Batch, Outcome, Source
from lightdata.errors import LumifarmError

from .similarity import ClipScorer


class RankedFixture(NamedTuple):
    score: float
    directory: Path
    source: Source


def rank_previews(outcomes: Iterable[Outcome], scorer: ClipScorer) -> list[RankedFixture]:
    """Return the prepared fixtures by descending score. Copies of one model appear once."""
    sources: dict[Path, Source] = {}
    for outcome in outcomes:
        for directory in outcome.folders:
            sources.setdefault(directory, outcome.source)
    scores = scorer.score_images([directory / THUMBNAIL_FILE for directory in sources])
    fixtures = []
    for score, (directory, source) in zip(scores, sources.items(), strict=True):
        if score is None:
            raise LumifarmError(f"cannot read {directory / THUMBNAIL_FILE}; delete {directory}")
        fixtures.append(RankedFixture(score, directory, source))
    return sorted(fixtures, key=lambda fixture: -fixture.score)


class FixtureCopier(Batch):
    """Copies prepared fixtures into a directory, keeping its contents. It starts no Blender."""

    def __init__(self, output_directory: Path, overwrite: bool = False) -> None:
        super().__init__(output_directory, "fixture", 0, overwrite=overwrite)
        self._destination = output_directory.absolute()

    def copy_fixture(self, directory: Path) -> Path:
        outcome = self.prepare(Source(str(directory)))
        if outcome.reason:
            raise LumifarmError(
                f"cannot copy {directory.name} to {self._destination}: {outcome.reason}"
            )
        return outcome.folders[0]
