import numpy as np
import torch
from diffusers import AutoencoderKLWan, UniPCMultistepScheduler, WanPipeline, WanTransformer3DModel
from PIL import Image

from lightdata.photometry import to_bytes
from trainer.data.controls import Controls
from trainer.lightmover import cli
from trainer.lightmover.autoencoder import PatchAutoencoder, encode_conditions
from trainer.lightmover.conditioning import render_conditions
from trainer.lightmover.config import ModelConfig
from trainer.lightmover.transformer import LightMoverTransformer
from trainer.loop.checkpoint import Run
from trainer.loop.seeds import use_torch_seed

SMALL_SETTINGS = [
    "data.sizes=[16]",
    "backbone.layers=2",
    "backbone.heads=2",
    "backbone.head_size=24",
]
SMALL_SETTINGS += ["backbone.feed_forward=96", "validation_pairs=1", "train.validate_every=0"]
LEFT, RIGHT = (0.1, 0.2, 0.4, 0.6), (0.6, 0.2, 0.9, 0.6)
ALL_CONTROLS = Controls(LEFT, RIGHT, (1.5, 0.9, 0.5), -1.0)
MIXED_CONTROLS = [
    ALL_CONTROLS,
    Controls((0.0, 0.0, 0.9, 0.9), None),
    Controls(LEFT, LEFT, stops=2.0),
]


def train_tiny(data, output_directory, steps, *settings):
    data = data if isinstance(data, list) else [data]
    cli.train(
        [str(location) for location in data],
        output_directory,
        "tiny",
        steps,
        overrides=[*SMALL_SETTINGS, *settings],
    )
    return output_directory


def build_small_wan(channels=12):
    with use_torch_seed(0):
        return WanTransformer3DModel(
            num_layers=2,
            num_attention_heads=2,
            attention_head_dim=16,
            ffn_dim=48,
            in_channels=channels,
            out_channels=channels,
            text_dim=16,
            freq_dim=16,
        )


def build_small_vae(wan_22=True):
    """Build a small VAE with the architecture of Wan 2.2's, or of Wan 2.1's."""
    wan_22_options = {"is_residual": True, "patch_size": 2, "in_channels": 12, "out_channels": 12}
    with use_torch_seed(0):
        return AutoencoderKLWan(
            base_dim=4,
            z_dim=4,
            num_res_blocks=1,
            latents_mean=[0.1, -0.2, 0.3, 0.0],
            latents_std=[0.5, 1.5, 2.0, 1.0],
            scale_factor_spatial=16 if wan_22 else 8,
            **wan_22_options if wan_22 else {},
        ).eval()


def create_padded_prompt():
    prompt = torch.zeros(512, 16)
    prompt[0] = create_noise(16)
    return prompt


def build_transformer(**options):
    with use_torch_seed(0):
        return LightMoverTransformer.from_wan(
            build_small_wan(), ModelConfig(**options), create_padded_prompt()
        )


def create_noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def create_conditions(model, controls, shape=(16, 24)):
    """Return encoded conditions of the same image under each of `controls`."""
    references = create_noise(1, 3, *shape).sigmoid().expand(len(controls), -1, -1, -1)
    cutouts = list(references[:, :, :5, :7])
    images = render_conditions(references, cutouts, controls, model.options, 4, 3.0)
    return encode_conditions(PatchAutoencoder(2), images)


def save_hub_pipeline(directory):
    """Save a tiny Wan pipeline with every component of the published one."""
    from transformers import T5Tokenizer, UMT5Config, UMT5EncoderModel

    vocabulary = [(piece, 0.0) for piece in ("<pad>", "</s>", "<unk>", "▁", "a")]
    sizes = {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    with use_torch_seed(0):
        encoder = UMT5EncoderModel(UMT5Config(vocab_size=8, **sizes))
    WanPipeline(
        tokenizer=T5Tokenizer(vocab=vocabulary, extra_ids=0),
        text_encoder=encoder,
        vae=build_small_vae(),
        scheduler=UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True),
        transformer=build_small_wan(channels=4),
        expand_timesteps=True,
    ).save_pretrained(directory)
    return directory


def write_photo_pairs(directory, count=2, background=True, seed=0, size=(60, 40)):
    """Write pairs of a white square that moves over a random wall, in the benchmark's layout."""
    for number in range(count):
        pair = directory / f"lightmove_{number + 1:03d}"
        pair.mkdir(parents=True)
        wall = np.random.default_rng([seed, number]).uniform(0.2, 0.6, (*size[::-1], 3))
        images = {"background.jpg": wall} if background else {}
        for photo, mask, left in [
            ("src_input", "src_mask_hr", 12),
            ("tar_input", "tar_box_mask", 36),
        ]:
            lamp = np.zeros_like(wall)
            lamp[10:22, left : left + 12] = 1
            images[f"{photo}.jpg"] = np.maximum(wall, lamp)
            images[f"{mask}.png"] = lamp.repeat(2, 0).repeat(2, 1) if "hr" in mask else lamp
        for name, pixels in images.items():
            Image.fromarray(to_bytes(pixels)).save(pair / name, quality=95)
    return directory


def train_pretrained(shards, hub, output_directory, preset, *settings):
    """Train two steps of a full-size preset, on the tiny pipeline and at a tiny size."""
    small_settings = [f"backbone.pretrained={hub}", "data.sizes=[32, 64]", "train.batch_size=2"]
    small_settings += [
        "train.workers=0",
        "flow.steps=2",
        "counts.freeze_step=1",
        "train.warmup_steps=0",
    ]
    cli.train([str(shards)], output_directory, preset, 2, overrides=[*small_settings, *settings])
    return output_directory


def read_weights(run):
    return Run.open(run, "lightmover").read_weights(ema=False)
