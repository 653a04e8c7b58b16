"""Scores images against a text query with an open_clip model."""

from collections.abc import Sequence
from pathlib import Path

import open_clip
import torch
from huggingface_hub import hf_hub_download
from open_clip.constants import HF_CONFIG_NAME, HF_SAFE_WEIGHTS_NAME
from PIL import Image

from lightdata.errors import LumifarmError

from .paths import get_hub_url
from .text import sanitize_text

_PROMPTS = ("a 3D model of a {}", "a photo of a {}")
_MODEL_FILES = (HF_CONFIG_NAME, HF_SAFE_WEIGHTS_NAME)
_BATCH_SIZE = 32
_MAX_PIXELS = 4096 * 4096
_MAX_ASPECT_RATIO = 8  # preprocessing upscales the short side, so a thin image would become huge


class ClipScorer:
    def __init__(self, model: str, query: str) -> None:
        """`model` is a directory or a Hugging Face repository."""
        local_path = Path(model.strip()).expanduser()
        try:
            repository = "" if local_path.is_dir() else model.strip()
            directory = _download_model(repository) if repository else local_path
            self._load_model(directory, repository, query)
        except Exception as error:  # the hub, open_clip and safetensors share no exception type
            raise LumifarmError(
                f"cannot load the CLIP model {model}: {sanitize_text(str(error))}; --model takes a "
                f"directory or a Hugging Face repository with {' and '.join(_MODEL_FILES)}"
            ) from None

    @torch.inference_mode()
    def score_images(self, paths: Sequence[Path]) -> list[float | None]:
        """Return cosine similarities, with None for an image that cannot be read."""
        scores: list[float | None] = []
        for start in range(0, len(paths), _BATCH_SIZE):
            batch = [self._read_image(path) for path in paths[start : start + _BATCH_SIZE]]
            batch_scores = []
            if images := [image for image in batch if image is not None]:
                features = self._model.encode_image(torch.stack(images), normalize=True)
                batch_scores = (features @ self._query_embedding).tolist()
            scores += [None if image is None else round(batch_scores.pop(0), 5) for image in batch]
        return scores

    def _load_model(self, directory: Path, repository: str, query: str) -> None:
        # Without the safetensors file, open_clip would load a pickle from the same directory.
        if missing_files := [name for name in _MODEL_FILES if not (directory / name).is_file()]:
            raise LumifarmError(f"{missing_files[0]} is missing")
        name = f"local-dir:{directory}"
        model, self._preprocess = open_clip.create_model_from_pretrained(name)
        self._model = model.eval()
        if repository and "hf_tokenizer_name" in open_clip.get_model_config(name)["text_cfg"]:
            name = f"hf-hub:{repository}"  # the tokenizer's files have not been downloaded yet
        tokens = open_clip.get_tokenizer(name)([prompt.format(query) for prompt in _PROMPTS])
        with torch.inference_mode():
            mean = self._model.encode_text(tokens, normalize=True).mean(dim=0)
            self._query_embedding = mean / mean.norm()

    def _read_image(self, path: Path) -> torch.Tensor | None:
        try:
            with Image.open(path, formats=("JPEG", "PNG", "WEBP")) as image:
                short_side, long_side = sorted(image.size)
                if (
                    short_side * long_side > _MAX_PIXELS
                    or long_side > _MAX_ASPECT_RATIO * short_side
                ):
                    return None
                return self._preprocess(image.convert("RGB"))
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            return None


def _download_model(repository: str) -> Path:
    files = [hf_hub_download(repository, name, endpoint=get_hub_url()) for name in _MODEL_FILES]
    return Path(files[-1]).parent
