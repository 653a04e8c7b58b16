"""Section 3.4: the embeddings of illuminant words, and the words' effect on the light."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.table import Table
from rich.text import Text

from lightdata.schema import to_json
from trainer.loop.checkpoint import Run
from trainer.lumictrl import prompt_baseline
from trainer.lumictrl.config import Config
from trainer.lumictrl.embedding_analysis import (
    CONTRASTS,
    compute_silhouettes,
    embed_terms,
    plot_embeddings,
)
from trainer.lumictrl.encoders import TransformersEncoder, describe_encoder, load_encoder
from trainer.lumictrl.generation import ImageGenerator
from trainer.lumictrl.metrics import create_white_balance
from trainer.lumictrl.prompt_baseline import WordEffect, measure_word_effects
from trainer.lumictrl.prompts import OBJECTS
from trainer.lumictrl.weights import apply_run
from trainer.outputs import create_unique_key, validate_outputs, write_output


@dataclass(frozen=True)
class ProbeResult:
    silhouettes: dict[str, dict[str, dict[str, float]]]  # by encoder, level and contrast
    plain_words: list[WordEffect]
    format: int = 1


def run_probe(
    encoders: Sequence[str],
    config: Config | None,
    run: Run | None,
    object_count: int,
    estimator: str,
    output_directory: Path,
    overwrite: bool = False,
) -> ProbeResult:
    """Write `probe.json` and `pca.png` for some encoders, the base of `config`, and a run on it."""
    balance = create_white_balance(estimator, None)
    json_path, plot_path = output_directory / "probe.json", output_directory / "pca.png"
    validate_outputs([json_path, plot_path], overwrite)
    output_directory.expanduser().mkdir(parents=True, exist_ok=True)
    embeddings: dict[str, Any] = {}
    for name in dict.fromkeys(encoders):
        key = create_unique_key(describe_encoder(name), embeddings)
        embeddings[key] = embed_terms(load_encoder(name), trained=False)
    effects = []
    if config:
        generator = ImageGenerator.from_base_model(config)
        base_encoder = TransformersEncoder(
            generator.pipeline.tokenizer, generator.pipeline.text_encoder
        )
        embeddings["before training"] = embed_terms(base_encoder, trained=False)
        if object_count:
            effects = measure_word_effects(generator, balance, OBJECTS[:object_count])
        if run:
            apply_run(generator.pipeline, run)
            embeddings["after training"] = embed_terms(base_encoder, trained=True)
    scores = {
        name: {level: compute_silhouettes(vectors) for level, vectors in levels.items()}
        for name, levels in embeddings.items()
    }
    result = ProbeResult(scores, effects)
    write_output(json_path, to_json(result, indent=2), overwrite)
    write_output(plot_path, plot_embeddings(embeddings), overwrite)
    return result


def create_tables(result: ProbeResult) -> list[Table]:
    scores = Table("encoder", "level", *CONTRASTS, title="Silhouette scores", box=None)
    for name, levels in result.silhouettes.items():
        for level, values in levels.items():
            scores.add_row(Text(name), level, *(f"{value:+.2f}" for value in values.values()))
    return (
        [scores, prompt_baseline.create_effect_table(result.plain_words)]
        if result.plain_words
        else [scores]
    )
