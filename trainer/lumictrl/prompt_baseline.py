"""Section 3.4's test: do illuminant names change the light that an untrained model generates?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.table import Table

from trainer.lumictrl.foreground import create_foreground_segmenter
from trainer.lumictrl.generation import ImageGenerator
from trainer.lumictrl.illuminants import NAMED_ILLUMINANTS, Illuminant
from trainer.lumictrl.metrics import (
    IlluminantEstimate,
    Score,
    WhiteBalance,
    compute_angle,
    estimate_illuminant,
    score_estimates,
)
from trainer.lumictrl.prompts import TEMPLATES, format_prompt
from trainer.lumictrl.scene import WHITE

BASELINE_TEMPLATES = TEMPLATES[:5]  # with 20 objects and 4 illuminants, the paper's 400 prompts


@dataclass(frozen=True)
class WordEffect:
    illuminant: str
    score: Score
    do_nothing: Score
    shift: float  # degrees from the light of the same prompt and seed without the words


def measure_word_effects(
    generator: ImageGenerator, balance: WhiteBalance, objects: Sequence[str]
) -> list[WordEffect]:
    center_mask = np.pad(np.ones((6, 6), bool), 1)
    find_foreground = create_foreground_segmenter(generator.config, center_mask)
    prompts = [
        format_prompt(object_name, template)
        for object_name in objects
        for template in BASELINE_TEMPLATES
    ]
    estimates = []
    for seed, prompt in enumerate(prompts):
        row = generator.generate_images(prompt, [None, *NAMED_ILLUMINANTS], seed)
        estimates.append(
            [estimate_illuminant(image, find_foreground(image), balance) for image in row]
        )
    unprompted, *columns = zip(*estimates, strict=True)
    return [
        _compute_word_effect(illuminant, column, unprompted)
        for illuminant, column in zip(NAMED_ILLUMINANTS, columns, strict=True)
    ]


def _compute_word_effect(
    illuminant: Illuminant,
    prompted: Sequence[IlluminantEstimate],
    unprompted: Sequence[IlluminantEstimate],
) -> WordEffect:
    gains = illuminant.gains
    shift = np.mean(
        [compute_angle(a.color, b.color) for a, b in zip(prompted, unprompted, strict=True)]
    )
    return WordEffect(
        illuminant.name,
        score_estimates(prompted, gains),
        score_estimates([IlluminantEstimate(WHITE)], gains),
        float(shift),
    )


def create_effect_table(effects: list[WordEffect]) -> Table:
    effect_table = Table(
        *("word", "shift, degrees", "angular error / doing nothing", "MSE / doing nothing"),
        title="Plain words on the untrained model",
        box=None,
    )
    for effect in effects:
        prompted, baseline = effect.score, effect.do_nothing
        errors = f"{prompted.angular_error:.1f} / {baseline.angular_error:.1f}"
        mses = f"{prompted.mse:.0f} / {baseline.mse:.0f}"
        effect_table.add_row(effect.illuminant, f"{effect.shift:.1f}", errors, mses)
    return effect_table
