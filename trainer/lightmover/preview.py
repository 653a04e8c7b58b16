"""An image grid of training samples, exactly as the model receives them."""

import numpy as np

from trainer.data.pairs import PairDataset
from trainer.data.relighting import relight_pairs
from trainer.imaging.grid import create_image_grid
from trainer.imaging.tensors import to_array
from trainer.lightmover.conditioning import render_conditions
from trainer.lightmover.config import Config

MIN_CELL_SIZE = 96


def create_sample_grid(config: Config, samples: PairDataset, count: int) -> np.ndarray:
    """Tile the first sample of each of `count` steps. A blank cell is an omitted control."""
    zoom = -(-MIN_CELL_SIZE // max(samples.sizes))
    rows, labels = [], []
    for step in range(count):
        sample = samples[step * samples.batch_size]
        pair = relight_pairs([sample])
        conditions = render_conditions(
            *(pair.references, pair.cutouts, pair.controls),
            *(config.model, samples.multiple, config.data.max_stops),
        )
        row = [
            to_array(frame[0]) if conditions.get_presence(slot)[0] else np.ones((1, 1, 3))
            for slot, frame in conditions.frames.items()
        ]
        row.append(to_array(pair.targets[0]))
        rows.append([image.repeat(zoom, 0).repeat(zoom, 1) for image in row])
        color, stops = sample.controls.color, sample.controls.stops
        details = [sample.task, *["real"] * sample.real]
        details += [] if color is None else ["tint {:.1f} {:.1f} {:.1f}".format(*color)]
        details += [] if stops is None else [f"{stops:+.1f} stops"]
        labels.append("\n".join(details))
    return create_image_grid(rows, [*conditions.frames, "target"], labels)
