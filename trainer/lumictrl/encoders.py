"""Text encoders for `probe`, which embed a term alone and in a sentence."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from lightdata.errors import LumifarmError
from trainer.loop.distributed import select_device
from trainer.lumictrl.model import embed_word
from trainer.lumictrl.prompts import tokenize_prompts
from trainer.pretrained import describe_model, load_pretrained

OPEN_CLIP_PREFIX = "open_clip:"


class Encoder(Protocol):
    def embed_term(self, text: str) -> Tensor:
        """Return the mean of the term's rows in the embedding table."""

    def embed_sentences(self, texts: list[str]) -> Tensor:
        """Return one vector for each text, read at its end token."""


@dataclass(frozen=True)
class TransformersEncoder:
    tokenizer: Any
    model: Any

    def embed_term(self, text: str) -> Tensor:
        return embed_word(self.tokenizer, self.model.get_input_embeddings(), text)

    def embed_sentences(self, texts: list[str]) -> Tensor:
        ids = tokenize_prompts(self.tokenizer, texts).to(self.model.device)
        # The model's pooling treats the highest id as the end token, but added tokens have higher
        # ids.
        end_indices = (ids == self.tokenizer.eos_token_id).int().argmax(dim=1)
        return self.model(ids).last_hidden_state[range(len(texts)), end_indices]


@dataclass(frozen=True)
class OpenClipEncoder:
    tokenizer: Any
    model: Any

    def embed_term(self, text: str) -> Tensor:
        tower = getattr(self.model, "text", self.model)
        if hasattr(tower, "token_embedding") and hasattr(self.tokenizer, "encode"):
            table, ids = tower.token_embedding, self.tokenizer.encode(text)
        else:  # A tower or a tokenizer from transformers.
            table = (
                getattr(tower, "token_embedding", None) or tower.transformer.get_input_embeddings()
            )
            ids = self.tokenizer.tokenizer.encode(text, add_special_tokens=False)
        return table.weight[ids].mean(dim=0)

    def embed_sentences(self, texts: list[str]) -> Tensor:
        return self.model.encode_text(self.tokenizer(texts).to(select_device()))


def load_encoder(name: str) -> Encoder:
    """Load a CLIP model or Stable Diffusion pipeline by hub name or path, or `open_clip:...`."""
    if name.startswith(OPEN_CLIP_PREFIX):
        return _load_open_clip(name.removeprefix(OPEN_CLIP_PREFIX))
    from transformers import CLIPTextModel, CLIPTokenizer

    try:
        model, subfolder = load_pretrained(CLIPTextModel, name), ""
    except LumifarmError as error:
        try:
            model = load_pretrained(CLIPTextModel, name, subfolder="text_encoder")
            subfolder = "tokenizer"
        except LumifarmError:
            raise error from None
    tokenizer = load_pretrained(CLIPTokenizer, name, subfolder=subfolder)
    tokenizer.model_max_length = model.config.max_position_embeddings
    return TransformersEncoder(tokenizer, model.to(select_device(), torch.float32))


def describe_encoder(name: str) -> str:
    """Like `describe_model`, but keep the prefixes of `open_clip:` and `open_clip:hf-hub:`."""
    prefix = name[: name.rfind(":") + 1] if name.startswith(OPEN_CLIP_PREFIX) else ""
    return prefix + describe_model(name.removeprefix(prefix))


def _load_open_clip(name: str) -> Encoder:
    import open_clip

    if Path(name).is_dir():
        name = f"local-dir:{name}"
    architecture, _, tag = (name, "", "") if ":" in name else name.partition("/")
    try:
        model = open_clip.create_model(
            architecture, tag or None, device=select_device(), require_pretrained=True
        )
        return OpenClipEncoder(open_clip.get_tokenizer(architecture), model.eval())
    except Exception as error:  # open_clip and the hub share no error type.
        cause = str(error).strip().partition("\n")[0]
        raise LumifarmError(f"cannot load the open_clip model {name}: {cause}") from error
