import numpy as np
import pytest
from typer.main import get_command

torch = pytest.importorskip("torch")
torch.set_num_threads(1)


def run_lumictrl(*arguments):
    from trainer.lumictrl.cli import app

    get_command(app).main([str(argument) for argument in arguments], standalone_mode=False)


def format_overrides(*overrides):
    return [part for override in overrides for part in ("--set", override)]


def assert_same_weights(first, second):
    from trainer.loop.checkpoint import Run

    weights = (Run.open(path, "lumictrl").read_weights() for path in (first, second))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def build_small_stable_diffusion():
    """Build Stable Diffusion 1.5's components with few channels and random weights."""
    import diffusers
    from transformers import CLIPTextConfig, CLIPTextModel

    from trainer.loop.seeds import use_torch_seed
    from trainer.lumictrl.tiny_model import build_tokenizer

    tokenizer = build_tokenizer(["photo", "illuminant"])
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    special_tokens = {"bos_token_id": 512, "eos_token_id": 513}
    shape = {"block_out_channels": (8, 8), "norm_num_groups": 2, "layers_per_block": 1}
    with use_torch_seed(0):
        text = CLIPTextModel(
            CLIPTextConfig(
                vocab_size=len(tokenizer), num_hidden_layers=1, **sizes, **special_tokens
            )
        )
        vae = diffusers.AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 2,
            up_block_types=("UpDecoderBlock2D",) * 2,
            **shape,
        )
        unet = diffusers.UNet2DConditionModel(
            sample_size=8,
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            cross_attention_dim=16,
            attention_head_dim=2,
            **shape,
        )
        controlnet = diffusers.ControlNetModel.from_unet(
            unet, conditioning_embedding_out_channels=(4, 4)
        )
        for weight in controlnet.parameters():
            if not weight.any():
                torch.nn.init.normal_(weight, std=0.2)
    scheduler = diffusers.PNDMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        skip_prk_steps=True,
        steps_offset=1,
    )
    parts = (vae, text, tokenizer, unet, scheduler, None, None)
    return diffusers.StableDiffusionPipeline(*parts, requires_safety_checker=False), controlnet


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hub")
    pipeline, controlnet = build_small_stable_diffusion()
    pipeline.save_pretrained(directory / "sd")
    controlnet.save_pretrained(directory / "canny")
    return directory


@pytest.fixture(scope="session")
def photo(tmp_path_factory):
    """A directory with a 48 x 32 photo of a pale square on a dark background, and its mask."""
    from trainer.imaging.io import write_photo

    directory = tmp_path_factory.mktemp("photo")
    mask = np.pad(np.ones((16, 16)), ((8, 8), (20, 12)))
    write_photo(directory / "photo.png", 0.1 + mask[..., None] * [0.5, 0.45, 0.4])
    write_photo(directory / "mask.png", mask)
    return directory


@pytest.fixture(scope="session")
def train_paper(hub, photo):
    def run_training(output_directory, *overrides, steps=4, source=None):
        small = (f"model.controlnet={hub / 'canny'}", "model.resolution=16", "sampling.steps=2")
        fast = ("train.learning_rate=0.01", "train.validate_every=0", "sampling.foreground=grabcut")
        image = ("--image", photo / "photo.png", "--mask", photo / "mask.png", "--concept", "dog")
        options = (
            "--preset",
            "paper",
            "--model",
            hub / "sd",
            "--out",
            output_directory,
            "--steps",
            steps,
        )
        run_lumictrl(
            "train", *options, *(source or image), *format_overrides(*small, *fast, *overrides)
        )
        return output_directory

    return run_training


@pytest.fixture(scope="session")
def paper_run(train_paper, tmp_path_factory):
    return train_paper(tmp_path_factory.mktemp("paper"), "train.validate_every=4")
