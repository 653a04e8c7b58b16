"""Training a small base model from scratch, on images under white light only.

A smoke test trains it only partially. Such a model is a draft, and has a marker file.
"""

import logging
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from diffusers import DDPMScheduler
from torch import Tensor, nn

from lightdata.errors import LumifarmError
from lightdata.filesystem import atomic_directory
from trainer.loop.checkpoint import Run
from trainer.loop.config import LoopConfig
from trainer.loop.distributed import init_distributed
from trainer.loop.engine import train
from trainer.loop.run_directory import remove_temporary_directories
from trainer.loop.seeds import sample_rng, use_torch_seed
from trainer.loop.task import Step, Task
from trainer.loop.tensor_files import add_checksums
from trainer.lumictrl.config import Config, RoomsConfig
from trainer.lumictrl.diffusion import add_noise, sample_batch_noise, to_batch_tensor
from trainer.lumictrl.model import Denoiser
from trainer.lumictrl.prompts import TEMPLATES, format_prompt, tokenize_prompts
from trainer.lumictrl.samples import SceneSource, sample_noise_level
from trainer.lumictrl.scene import Scene, to_linear
from trainer.lumictrl.tiny_model import build_controlnet, build_pipeline
from trainer.lumictrl.weights import BASE_MODEL_DIRECTORY, EXPORT_DIRECTORY

log = logging.getLogger(__name__)

BASE_KIND = "lumictrl base"
MAX_SMOKE_TEST_STEPS = 100  # a run of at most this many steps trains its base for no more steps
DRAFT_MARKER_FILE = "DRAFT.txt"
# This text is stored in the marker file and compared on resume, so it must not change.
DRAFT_WARNING = (
    f"With {MAX_SMOKE_TEST_STEPS} steps or fewer this is a smoke test: its base model is a draft, "
    "and its pictures show nothing."
)

SHAPE_COLORS = {
    "red": (0.85, 0.15, 0.15),
    "orange": (0.95, 0.55, 0.15),
    "yellow": (0.9, 0.85, 0.2),
    "green": (0.2, 0.65, 0.25),
    "teal": (0.15, 0.65, 0.7),
    "blue": (0.2, 0.3, 0.85),
    "purple": (0.6, 0.25, 0.7),
    "white": (0.9, 0.9, 0.9),
    "grey": (0.5, 0.5, 0.5),
    "black": (0.12, 0.12, 0.12),
}
# the order of the norm whose unit ball is that shape
SHAPE_NORMS = {"ball": 2, "box": np.inf, "diamond": 1}
SHAPE_PROBABILITY = 0.5
CAPTION_DROPOUT = 0.05
CONTROLNET_STEP_INTERVAL = 4  # one step in this many trains the ControlNet too
NOISE_SHIFT = 2.0
SHAPE_NOISE_SHIFT = 8.0  # a caption matters only while noise hides the colors


@dataclass(frozen=True)
class BaseSample:
    image: np.ndarray
    edges: np.ndarray
    prompt: str
    noise_level: float


@dataclass(frozen=True)
class BaseSamples:
    """The user's scenes, mixed with colored shapes whose captions make the model attend to text."""

    source: SceneSource
    concept: str
    resolution: int
    seed: int

    def __getitem__(self, number: int) -> BaseSample:
        rng = sample_rng(self.seed, number, "base")
        if rng.random() < SHAPE_PROBABILITY:
            (scene, subject), shift = _sample_shape_scene(rng, self.resolution), SHAPE_NOISE_SHIFT
        else:
            scene, subject, shift = self.source.sample_scene(rng), self.concept, NOISE_SHIFT
        prompt = format_prompt(subject, TEMPLATES[rng.integers(len(TEMPLATES))])
        prompt = "" if rng.random() < CAPTION_DROPOUT else prompt
        return BaseSample(scene.render_image(), scene.edges, prompt, sample_noise_level(rng, shift))


def _sample_shape_scene(rng: np.random.Generator, size: int) -> tuple[Scene, str]:
    shape = rng.choice(list(SHAPE_NORMS))
    shape_color, background_color = rng.choice(list(SHAPE_COLORS), 2)
    coordinates = (np.indices((size, size)) + 0.5) / size - rng.uniform(0.4, 0.6, (2, 1, 1))
    inside = np.linalg.norm(coordinates, SHAPE_NORMS[shape], axis=0) < rng.uniform(0.25, 0.35)
    albedo = to_linear(
        np.where(inside[..., None], SHAPE_COLORS[shape_color], SHAPE_COLORS[background_color])
    )
    shading = 0.8 - 0.4 * coordinates[0, ..., None]
    scene = Scene((albedo * shading).astype(np.float32), inside.astype(np.float32))
    return scene, f"{shape_color} and {background_color} {shape}"


def _split_words(*texts: str) -> list[str]:
    """Split into words, omitting single letters: the tokenizer spells other words with them."""
    return re.findall(r"\w\w+", " ".join(texts))


class BaseTask(Task):
    def __init__(self, source: SceneSource, concept: str, config: Config) -> None:
        self.seed = config.train.seed
        content_words = _split_words(*SHAPE_COLORS, *SHAPE_NORMS, format_prompt(concept, "{}"))
        filler_words = _split_words(*TEMPLATES, "and in light illuminant")
        with use_torch_seed(self.seed):
            self.pipeline = build_pipeline(
                content_words, filler_words, config.base.width, config.model.resolution
            )
            self.controlnet = build_controlnet(self.pipeline.unet)
        self.scheduler = DDPMScheduler.from_config(self.pipeline.scheduler.config)
        self.model = Denoiser(self.pipeline, self.controlnet)
        self.samples = BaseSamples(source, concept, config.model.resolution, self.seed)

    def loss(
        self, model: nn.Module, samples: list[BaseSample], step: Step
    ) -> tuple[Tensor, dict[str, Tensor]]:
        clean = 2 * to_batch_tensor([sample.image for sample in samples], step.device) - 1
        noise = sample_batch_noise(self.seed, step.numbers, clean, "base noise")
        levels = [sample.noise_level for sample in samples]
        noisy, timesteps, target = add_noise(self.scheduler, clean, noise, levels)
        ids = tokenize_prompts(self.pipeline.tokenizer, [sample.prompt for sample in samples])
        edges = None
        if step.index % CONTROLNET_STEP_INTERVAL == 0:
            edges = to_batch_tensor([sample.edges for sample in samples], step.device)
        predicted = model(noisy, timesteps, ids.to(step.device), edges)
        return ((predicted.float() - target) ** 2).mean(dim=(1, 2, 3)), {}


@dataclass(frozen=True)
class BaseRunConfig:
    width: int
    resolution: int
    rooms: RoomsConfig
    train: LoopConfig


def _get_base_step_count(config: Config) -> int:
    is_smoke_test = config.train.steps <= MAX_SMOKE_TEST_STEPS
    return min(config.base.steps, config.train.steps) if is_smoke_test else config.base.steps


def _is_finished(model_directory: Path) -> bool:
    return model_directory.is_dir() and not (model_directory / DRAFT_MARKER_FILE).exists()


def _format_draft_marker(steps: int) -> str:
    return f"{DRAFT_WARNING}\nSteps taken: {steps}\n"


def _read_draft_marker(model_directory: Path) -> str:
    marker = model_directory / DRAFT_MARKER_FILE
    return marker.read_text(encoding="utf-8") if marker.exists() else ""


def get_base_inputs(config: Config) -> dict[str, str]:
    """Identify another run's draft, which changes when that run resumes."""
    marker = _read_draft_marker(Path(config.model.base)) if config.model.base else ""
    return {"draft": marker} if marker else {}


def validate_base(output_directory: Path, config: Config) -> list[str]:
    """Return a warning for a smoke test on a draft. Reject a full run on another run's draft."""
    if not config.model.base:
        is_finished = _is_finished(output_directory.expanduser() / BASE_MODEL_DIRECTORY)
        trains_fully = _get_base_step_count(config) == config.base.steps
        return [] if is_finished or trains_fully else [DRAFT_WARNING]
    if not Path(config.model.base, DRAFT_MARKER_FILE).exists():
        return []
    if config.train.steps > MAX_SMOKE_TEST_STEPS:
        raise LumifarmError(
            f"{config.model.base} is the draft of a smoke test; omit --model, "
            f"or first resume its run with more than {MAX_SMOKE_TEST_STEPS} steps"
        )
    return [DRAFT_WARNING]


def read_base_views(output_directory: Path) -> list[str]:
    """Return the view keys that the base model of the run was trained on."""
    return Run.read_pinned_views((output_directory / BASE_MODEL_DIRECTORY).parent, BASE_KIND)


def train_base_model(parent: Run, source: SceneSource, concept: str, config: Config) -> None:
    """Train the base model as far as the run needs. If it changes, the run restarts from step 0."""
    base, directory = config.base, parent.path / BASE_MODEL_DIRECTORY
    loop_config = LoopConfig(
        steps=_get_base_step_count(config),
        seed=config.train.seed,
        batch_size=base.batch_size,
        learning_rate=base.learning_rate,
        betas=(0.9, 0.99),
        warmup_steps=base.steps // 25,
        decay_steps=base.steps,
        workers=config.train.workers,
        log_every=100,
        validate_every=0,
        keep_checkpoints=1,
    )
    run_config = BaseRunConfig(base.width, config.model.resolution, config.rooms, loop_config)
    run = Run.start(directory.parent, BASE_KIND, run_config, parent.inputs)
    is_done = directory.is_dir() and parent.step >= config.train.steps
    if (
        is_done
        or _is_finished(directory)
        or _read_draft_marker(directory) == _format_draft_marker(loop_config.steps)
    ):
        return
    log.info("This run has no pretrained model, so it first trains a small one")
    task = BaseTask(source, concept, config)
    train(task, run, loop_config)
    distributed = init_distributed()
    with parent.acquire_lock():
        if distributed.is_main_process:
            if parent.step:
                log.info(f"The base model has changed, so {parent.path} starts again from step 0")
            parent.discard_checkpoints()
            shutil.rmtree(parent.path / EXPORT_DIRECTORY, ignore_errors=True)
            run.load_weights(task.model)
            _publish_model(
                task, directory, _format_draft_marker(run.step) if run.step < base.steps else ""
            )
    distributed.wait_for_everyone()


def _publish_model(task: BaseTask, directory: Path, draft_marker: str) -> None:
    """Atomically save the model in the hub's layout."""
    remove_temporary_directories(directory.parent)
    with atomic_directory(directory, overwrite=True) as staged:
        task.pipeline.save_pretrained(staged)
        task.controlnet.save_pretrained(staged / "controlnet")
        for weights_path in staged.rglob("*.safetensors"):
            add_checksums(weights_path)
            # safetensors creates files that only their owner can read.
            shutil.copymode(staged / "model_index.json", weights_path)
        if draft_marker:
            (staged / DRAFT_MARKER_FILE).write_text(draft_marker, encoding="utf-8")
