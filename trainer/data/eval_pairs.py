"""Fixed evaluation pairs from test shots, in the splits of the paper's Tables 2 and 3."""

import colorsys
from collections.abc import Iterator, Sequence

from lightdata.photometry import kelvin_to_rgb
from trainer.data.config import NO_AUGMENTATION, TASKS
from trainer.data.frame_sets import get_action
from trainer.data.lighting import display_to_tint, to_color
from trainer.data.rendered_pairs import RenderedPairs
from trainer.data.sample import Sample, SampleSpec, create_sample
from trainer.loop.seeds import sample_rng

SEED = 0  # part of the benchmark, so not a setting
MAX_ATTEMPTS_PER_PAIR = 4
PAIR_COUNTS = dict.fromkeys(TASKS, 100) | {"joint": 150}
COLORS = (
    *(display_to_tint(colorsys.hsv_to_rgb(hue / 8, 0.7, 1.0)) for hue in range(8)),
    to_color(kelvin_to_rgb(2700)),
    to_color(kelvin_to_rgb(12000)),
)
# fractions of `max_stops`
INTENSITY_LEVELS = (-1.0, 0.6, -0.4, 1.0, -0.6, 0.2, -0.8, 0.4, -0.2, 0.8)


def iter_eval_samples(
    datasets: Sequence[RenderedPairs], task: str, size: int, max_stops: float, count: int
) -> Iterator[Sample]:
    """Yield up to `count` distinct, unaugmented samples, visiting the views round-robin."""
    supported = [rendered for rendered in datasets if rendered.supports_task(task)]
    views = [(rendered, view) for rendered in supported for view in rendered.get_views(task)]
    view_queue = sample_rng(SEED, 0, task).permutation(len(views)).tolist()
    seen: set[tuple[str, str, str, SampleSpec]] = set()
    number = 0
    while view_queue and len(seen) < count and number < MAX_ATTEMPTS_PER_PAIR * count:
        view_index = view_queue.pop(0)
        rendered, view = views[view_index]
        rng = sample_rng(SEED, number, f"held out {task}")
        if frame_set := rendered.sample_frame_set(view, get_action(task), rng):
            spec = _create_sample_spec(task, number, size, max_stops)
            pair_key = rendered.location, frame_set.source.name, frame_set.target.name, spec
            if pair_key not in seen:
                seen.add(pair_key)
                yield create_sample(frame_set, spec, NO_AUGMENTATION, rendered.config.white, rng)
            view_queue.append(view_index)
            number += 1


def _create_sample_spec(task: str, number: int, size: int, max_stops: float) -> SampleSpec:
    changes_color, changes_intensity = task == "color", task == "intensity"
    if task == "joint":
        number, changes_intensity = number // 2, number % 2 == 1
        changes_color = not changes_intensity
    # Each cycle of ten starts one index later, so a revisited view gets new values.
    index = (number + number // len(COLORS)) % len(COLORS)
    color = COLORS[index] if changes_color else None
    stops = INTENSITY_LEVELS[index] * max_stops if changes_intensity else None
    return SampleSpec(task, (size, size), color, stops)
