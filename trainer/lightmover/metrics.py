"""The official benchmark's metrics: PSNR over the image, DINO and CLIP over the two boxes."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from lightdata.photometry import to_bytes
from trainer.data.controls import Controls
from trainer.imaging.boxes import to_pixel_box
from trainer.imaging.tensors import crop_tensor, to_array
from trainer.loop.distributed import select_device
from trainer.pretrained import load_pretrained

IDENTICAL_PSNR = 100.0


def compute_psnr(image: Tensor, ground_truth: Tensor) -> float:
    """Return the PSNR of the values quantized to 8 bits."""
    error = ((image * 255).round() - (ground_truth * 255).round()).square().mean().item()
    return 10 * math.log10(255**2 / error) if error else IDENTICAL_PSNR


def apply_best_global_gain(photo: Tensor, ground_truth: Tensor) -> Tensor:
    """Scale each channel of `photo` by its least-squares gain to `ground_truth` (an oracle)."""
    gains = (photo * ground_truth).sum((1, 2)) / photo.square().sum((1, 2)).clamp(min=1e-12)
    return (photo * gains[:, None, None]).clamp(0, 1)


class Similarity:
    """Cosine similarity times 100, of DINO's class token or CLIP's image embedding."""

    def __init__(self, kind: str, backbone: str) -> None:
        from transformers import AutoImageProcessor, AutoModel, CLIPVisionModelWithProjection

        self.kind, self.backbone = kind, backbone
        network = CLIPVisionModelWithProjection if kind == "clip" else AutoModel
        self.processor = load_pretrained(AutoImageProcessor, backbone)
        self.network = load_pretrained(network, backbone).to(select_device())

    @torch.no_grad()
    def __call__(
        self, images: list[Tensor], ground_truth: Tensor, controls: Controls
    ) -> list[float]:
        """Return each image's similarity to `ground_truth`, over the source and target crops."""
        scores = []
        for region in dict.fromkeys(controls.boxes):
            box = to_pixel_box(region, (ground_truth.shape[1], ground_truth.shape[2]))
            crops = [
                Image.fromarray(to_bytes(to_array(crop_tensor(p, box))))
                for p in (ground_truth, *images)
            ]
            inputs = self.processor(images=crops, return_tensors="pt").to(self.network.device)
            output = self.network(**inputs)
            features = (
                output.image_embeds if self.kind == "clip" else output.last_hidden_state[:, 0]
            )
            scores.append((100 * F.cosine_similarity(features[1:], features[:1])).tolist())
        return np.mean(scores, axis=0).tolist()
