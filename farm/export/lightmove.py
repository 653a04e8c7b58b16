"""`lumifarm export`: pairs as 8-bit images, in the official LightMover benchmark's layout."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from itertools import groupby, zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

from lightdata import lightmove
from lightdata.card import CARD_FILE
from lightdata.concurrency import open_thread_pool
from lightdata.credits import format_credits_markdown
from lightdata.errors import LumifarmError
from lightdata.layout import ViewId, list_views
from lightdata.outputs import protect_output_directory
from lightdata.photometry import exposure, to_bytes, tone_map
from lightdata.reader import Dataset, Frame
from lightdata.status import read_status

from .shared_metadata import redact_manifest
from .view_selection import interleave_views

_IMAGE_NAMES = (
    lightmove.SOURCE_IMAGE,
    lightmove.TARGET_IMAGE,
    lightmove.BACKGROUND_IMAGE,
    lightmove.OBJECT_IMAGE,
    lightmove.SOURCE_MASK,
    lightmove.TARGET_MASK,
)


@dataclass(frozen=True, order=True)
class _Pair:
    view: ViewId
    source_index: int  # of a frame in the view; the target is the next frame


def export_lightmove(
    dataset: Dataset | str,
    output_directory: Path,
    split: str | None = None,
    max_pairs: int | None = None,
    on_progress: Callable[[int, int], None] = lambda done_count, total_count: None,
    overwrite: bool = False,
) -> tuple[int, str]:
    """Write a directory for each pair of a fixture's frames. Return the pair count and the split.

    `split` is "train", "test" or "all". A benchmark is used for evaluation, so the default is
    "test", or "all" if the test split has no pairs.
    """
    if isinstance(dataset, str):
        dataset = Dataset(dataset)
    for selected_split in (split,) if split else ("test", "all"):
        if pairs := _select_pairs(dataset, selected_split, max_pairs):
            break
    else:
        message = f"{dataset.store.location} has no usable pair of a fixture"
        if selected_split != "all":
            message += f" in its {selected_split} split; try --split all"
        raise LumifarmError(message)
    digit_count = max(3, len(str(len(pairs))))
    names = {pair: f"lightmove_{number:0{digit_count}d}" for number, pair in enumerate(pairs, 1)}

    with protect_output_directory(output_directory, overwrite) as staged:
        view_groups = [
            {pair: staged / names[pair] for pair in group}
            for _, group in groupby(pairs, lambda pair: pair.view)
        ]
        with open_thread_pool() as pool:
            results = pool.map(partial(_write_view_pairs, dataset), view_groups)
            for done_count, _ in enumerate(results, 1):
                on_progress(done_count, len(view_groups))
        _write_metadata(dataset, names, staged)
    if overwrite:  # `eval` would read the remaining samples of a larger export that has no record
        current_names = set(names.values())
        for origin_path in list(output_directory.glob(f"lightmove_*/{lightmove.ORIGIN_FILE}")):
            if origin_path.parent.name not in current_names:
                _remove_pair_files(origin_path.parent)
    return len(pairs), selected_split


def _remove_pair_files(directory: Path) -> None:
    """Keep files that no export writes, such as a user's predictions."""
    for path in list(directory.iterdir()):
        if path.name == lightmove.ORIGIN_FILE or path.stem in _IMAGE_NAMES:
            path.unlink()
    if not any(directory.iterdir()):
        directory.rmdir()


def count_unfinished_views(dataset: Dataset) -> int:
    """Read only the records of the views that `Dataset` skips, to tell rejected ones apart."""
    skipped_views = set(list_views(dataset.manifest)).difference(dataset.view_ids)
    unfinished_views = read_status(dataset.store, list(skipped_views)).unfinished
    return len({*unfinished_views, *dataset.incomplete_views})


def _select_pairs(dataset: Dataset, split: str, max_pairs: int | None) -> list[_Pair]:
    """Return sorted pairs. Up to `max_pairs`, they are taken round-robin from the views."""
    pairs_by_view: list[list[_Pair]] = []
    for view_id in interleave_views(dataset.view_ids):
        if len(pairs_by_view) == max_pairs:
            break
        if split not in ("all", dataset.manifest.get_split(view_id.shot)):
            continue
        view = dataset.read_view(view_id)
        indices = [source.number for source, _ in view.pairs() if source.number is not None]
        if indices and view.record.kind == "fixture":
            pairs_by_view.append([_Pair(view_id, index) for index in indices])
    interleaved = [pair for column in zip_longest(*pairs_by_view) for pair in column if pair]
    return sorted(interleaved[:max_pairs])


def _write_view_pairs(dataset: Dataset, directories: dict[_Pair, Path]) -> None:
    """All pairs in `directories` must belong to the same view."""
    view = dataset.read_view(next(iter(directories)).view)
    frames, plate = view.frames, view.plate.ambient()
    # The target of one pair is the source of the next.
    read_relit = lru_cache(2)(lambda index: frames[index].relit())
    origin = lightmove.Origin(dataset.manifest.identity, view.id.shot)
    for pair, directory in directories.items():
        directory.mkdir()
        index = pair.source_index
        source, target = read_relit(index), read_relit(index + 1)
        white = exposure(source)
        linear_images = {
            lightmove.SOURCE_IMAGE: source,
            lightmove.TARGET_IMAGE: target,
            lightmove.BACKGROUND_IMAGE: plate,
        }
        images = {
            name: Image.fromarray(to_bytes(tone_map(image, white)))
            for name, image in linear_images.items()
        }
        for name, image in images.items():
            image.save(directory / f"{name}.jpg", quality=95, subsampling=0)
        _write_masks(images[lightmove.SOURCE_IMAGE], frames[index], frames[index + 1], directory)
        (directory / lightmove.ORIGIN_FILE).write_text(json.dumps(asdict(origin)))


def _write_masks(source_image: Image.Image, source: Frame, target: Frame, directory: Path) -> None:
    mask = Image.fromarray(source.mask().astype(np.uint8) * 255)
    mask.save(directory / f"{lightmove.SOURCE_MASK}.png")
    assert target.record.box, "a usable frame has a bounding box"
    box_mask = Image.new("L", source_image.size)
    box_mask.paste(255, target.record.box)
    box_mask.save(directory / f"{lightmove.TARGET_MASK}.png")
    cutout = Image.new("RGBA", source_image.size)
    cutout.paste(source_image, mask=mask)
    cutout.crop(source.record.box).save(directory / f"{lightmove.OBJECT_IMAGE}.png")


def _write_metadata(dataset: Dataset, names: dict[_Pair, str], directory: Path) -> None:
    manifest = redact_manifest(dataset.manifest)
    samples = {
        name: {
            "source": pair.view.get_frame_key(pair.source_index),
            "target": pair.view.get_frame_key(pair.source_index + 1),
            "split": manifest.get_split(pair.view.shot),
        }
        for pair, name in names.items()
    }
    index = {"format": lightmove.EXPORT_FORMAT, "dataset": manifest.identity, "samples": samples}
    (directory / lightmove.INDEX_FILE).write_text(json.dumps(index, indent=1))
    readme = (
        "# Light movement pairs\n\n"
        "Rendered by Lumifarm, in the layout of the LightMover benchmark. "
        f"`{lightmove.INDEX_FILE}` lists each sample's frames and split.\n\n"
        f"## Licenses and credits\n\n{format_credits_markdown(manifest.assets)}\n"
    )
    (directory / CARD_FILE).write_text(readme, "utf-8", errors="replace")
