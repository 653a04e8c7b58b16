"""Loading the base model, and applying a run's weights to a standard pipeline."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from diffusers import ControlNetModel, StableDiffusionPipeline
from torch import Tensor

from lightdata.errors import LumifarmError
from lightdata.storage.local import LocalStore
from trainer.loop.checkpoint import Run
from trainer.loop.tensor_files import serialize_tensors
from trainer.lumictrl.config import Config, ModelConfig
from trainer.lumictrl.model import split_weights
from trainer.lumictrl.prompts import get_initializer_words
from trainer.pretrained import load_pretrained

BASE_MODEL_DIRECTORY = "base/model"
EXPORT_DIRECTORY = "export"


def resolve_base_model(config: Config, run: Run) -> Config:
    """Return `config`, with the base model that the run trained if it names none."""
    base = config.model.base or str(run.path.absolute() / BASE_MODEL_DIRECTORY)
    return replace(config, model=replace(config.model, base=base))


def load_pipeline(name: str) -> Any:
    """Load in fp32, without the safety checker, whose black images would distort the metrics."""
    disabled_components = {"safety_checker": None, "feature_extractor": None}
    pipeline = load_pretrained(
        StableDiffusionPipeline,
        name,
        dtype=torch.float32,
        requires_safety_checker=False,
        **disabled_components,
    )
    if pipeline.unet.config.addition_embed_type or pipeline.unet.config.in_channels > 4:
        raise LumifarmError(f"{name} is not a Stable Diffusion 1 or 2 text-to-image model")
    return pipeline


def load_controlnet(model: ModelConfig, pipeline: Any) -> Any:
    if model.controlnet:
        controlnet = load_pretrained(ControlNetModel, model.controlnet)
    else:
        controlnet = load_pretrained(ControlNetModel, model.base, subfolder="controlnet")
    if controlnet.config.cross_attention_dim != pipeline.unet.config.cross_attention_dim:
        raise LumifarmError(
            "model.controlnet was made for another base model: its cross_attention_dim is "
            f"{controlnet.config.cross_attention_dim}, "
            f"not {pipeline.unet.config.cross_attention_dim}"
        )
    return controlnet


def read_learned_weights(run: Run) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return the latest embeddings by token, and attention weights by their names in the UNet."""
    rows, attention = split_weights(run.read_weights())
    return dict(zip(get_initializer_words(run.inputs["concept"]), rows, strict=True)), attention


def apply_run(pipeline: Any, run: Run) -> None:
    tokens, attention = read_learned_weights(run)
    shapes = {name: weight.shape for name, weight in pipeline.unet.named_parameters()}
    width = pipeline.text_encoder.config.hidden_size
    shapes_match = all(shapes.get(name) == weight.shape for name, weight in attention.items())
    if not shapes_match or any(len(row) != width for row in tokens.values()):
        base = resolve_base_model(run.parse_config(Config), run).model.base
        raise LumifarmError(f"{run.path} was trained on another model: {base}")
    pipeline.load_textual_inversion([{token: row} for token, row in tokens.items()])
    pipeline.unet.load_state_dict(attention, strict=False)


def export_weights(run: Run) -> Path:
    """Write the files that diffusers can load without Lumifarm."""
    tokens, attention = read_learned_weights(run)
    store = LocalStore(run.path / EXPORT_DIRECTORY)
    store.write("attention.safetensors", serialize_tensors(attention))
    for token, row in tokens.items():
        store.write(f"tokens/{token.strip('<>')}.safetensors", serialize_tensors({token: row}))
    return run.path / EXPORT_DIRECTORY
