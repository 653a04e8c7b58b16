"""An open_clip model trained on three colors, saved in the format of published models."""

import open_clip
import torch
from open_clip.push_to_hf_hub import save_for_hf

CONFIG = {
    "embed_dim": 8,
    "vision_cfg": {"image_size": 16, "patch_size": 8, "width": 16, "head_width": 8, "layers": 1},
    "text_cfg": {"context_length": 16, "width": 8, "heads": 1, "layers": 1},
}


def save_tiny_clip(directory):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = open_clip.CLIP(**CONFIG)
        tokenizer = open_clip.SimpleTokenizer(context_length=16)
        _train_model(model, tokenizer)
    preprocessing = {"mean": open_clip.OPENAI_DATASET_MEAN, "std": open_clip.OPENAI_DATASET_STD}
    open_clip.set_model_preprocess_cfg(model, preprocessing)
    save_for_hf(model, tokenizer, CONFIG, directory, safe_serialization=True)


def _train_model(model, tokenizer):
    prompts = ("a 3D model of a {} lamp", "a photo of a {} lamp")
    tokens = tokenizer([text.format(name) for text in prompts for name in ("red", "green", "blue")])
    mean, std = (
        torch.tensor(values)[:, None, None]
        for values in (open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD)
    )
    labels = torch.arange(24) % 3
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for step in range(80):
        images = (0.4 + 0.3 * torch.rand(24, 1, 1, 1)).repeat(1, 3, 16, 16)
        colors = 0.05 + 0.3 * torch.rand(24, 1) + 0.55 * torch.eye(3)[labels]
        left, top, width, height = torch.randint(3, 9, (4,))
        images[..., top : top + height, left : left + width] = colors[..., None, None]
        image_features = model.encode_image((images - mean) / std, normalize=True)
        text_features = model.encode_text(tokens.view(2, 3, -1)[step % 2], normalize=True)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(4 * image_features @ text_features.T, labels).backward()
        optimizer.step()
