"""A conventional implementation of LumiCtrl's training step, to compare gradients and times."""

import copy
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainer.loop.distributed import select_device
from trainer.loop.optimizer import OptimizerState
from trainer.loop.task import Step
from trainer.lumictrl.config import PRESETS, Config
from trainer.lumictrl.diffusion import sample_batch_noise, to_batch_tensor
from trainer.lumictrl.illuminants import ILLUMINANTS
from trainer.lumictrl.model import get_key_value_layers
from trainer.lumictrl.photo_data import PhotoSource, create_photo_source
from trainer.lumictrl.samples import Sample
from trainer.lumictrl.task import LumiCtrlTask


def copy_trainable_parts(module: Any) -> Any:
    """Copy `module`, sharing all weights but the keys, values and embedding table."""
    copied_names = ("attn2.to_k", "attn2.to_v", "token_embedding")
    weights = module.named_parameters()
    shared = {
        id(weight): weight for name, weight in weights if not any(o in name for o in copied_names)
    }
    return copy.deepcopy(module, shared)


class BaselineTrainer:
    """Trains like diffusers' Custom Diffusion example: encodes each step, optimizes all rows."""

    def __init__(self, pipeline: Any, controlnet: Any, source: PhotoSource, config: Config) -> None:
        self.pipeline, self.scene, self.config = pipeline, source.scene, config
        self.unet, self.text_encoder = (
            copy_trainable_parts(pipeline.unet),
            copy_trainable_parts(pipeline.text_encoder),
        )
        self.controlnet = copy_trainable_parts(controlnet).requires_grad_(False)
        self.first_new_id = len(pipeline.tokenizer)

    def prepare_training(self, rows: Tensor, device: torch.device) -> None:
        self.table = self.text_encoder.resize_token_embeddings(
            self.first_new_id + len(rows), mean_resizing=False
        )
        self.table.weight.data[self.first_new_id :] = rows
        for module in (self.unet, self.text_encoder, self.controlnet):
            module.to(device).eval()
        layers = get_key_value_layers(self.unet).values()
        self.weights: list[Any] = [self.table.weight, *(layer.weight for layer in layers)]
        for layer in layers:
            layer.register_forward_hook(self._detach_first_token)
        learning_rate = self.config.train.learning_rate
        self.optimizer = torch.optim.AdamW(self.weights, lr=learning_rate)

    @staticmethod
    def _detach_first_token(layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
        gradient_mask = torch.ones_like(output)
        gradient_mask[:, 0] = 0
        return gradient_mask * output + (1 - gradient_mask) * output.detach()

    def compute_gradients(self, samples: list[Sample], step: Step) -> None:
        vae, device, seed = self.pipeline.vae, step.device, self.config.train.seed
        images = [
            self.scene.render_image(ILLUMINANTS[sample.illuminant].gains) for sample in samples
        ]
        # A copy of the scene recomputes its cached edges.
        edges = to_batch_tensor([replace(self.scene).edges for _ in samples], device)
        with torch.no_grad():
            moments = vae.encode(2 * to_batch_tensor(images, device) - 1).latent_dist
        clean = moments.mean + moments.std * sample_batch_noise(
            seed, step.numbers, moments.mean, "latent"
        )
        noise = sample_batch_noise(seed, step.numbers, clean, "noise")
        times = torch.tensor([int(sample.noise_level * 1000) for sample in samples], device=device)
        noisy = self.pipeline.scheduler.add_noise(clean * vae.config.scaling_factor, noise, times)
        prompts = [sample.prompt for sample in samples]
        ids = self.pipeline.tokenizer(prompts, padding="max_length", return_tensors="pt").input_ids
        text = self.text_encoder(ids.to(device))[0]
        down, middle = self.controlnet(noisy, times, text, edges, return_dict=False)
        residuals = {
            "down_block_additional_residuals": down,
            "mid_block_additional_residual": middle,
        }
        errors = (self.unet(noisy, times, text, **residuals).sample - noise) ** 2
        mask = to_batch_tensor([self.scene.foreground[..., None]], device)
        mask = nn.functional.interpolate(mask, errors.shape[-2:], mode="area")
        weight = self.config.method.foreground_weight
        ((1 - weight) * errors * (1 - mask) + weight * errors * mask).mean().backward()
        self.table.weight.grad[: self.first_new_id] = 0

    def update_weights(self) -> None:
        nn.utils.clip_grad_norm_(self.weights, self.config.train.max_grad_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()


class StepComparison:
    def __init__(self, pipeline: Any, controlnet: Any, resolution: int) -> None:
        paper = PRESETS["paper"]
        self.config = replace(paper, model=replace(paper.model, resolution=resolution))
        self.device = select_device()
        rng = np.random.default_rng(0)
        photo = rng.random((8, 8, 3), np.float32).repeat(64, axis=0).repeat(64, axis=1)
        source = create_photo_source(
            photo, np.pad(np.ones((300, 300), bool), 106), resolution, False
        )
        self.baseline = BaselineTrainer(pipeline, controlnet, source, self.config)
        self.task = LumiCtrlTask(pipeline, controlnet, source, "dog", self.config)
        self.rows = pipeline.text_encoder.get_input_embeddings().rows
        self.baseline.prepare_training(self.rows.detach(), self.device)
        self.task.model.to(self.device).eval()
        self.setup_seconds = self.time_call(lambda: self.task.to(self.device))
        self.state = OptimizerState(self.task, self.config.train)

    def time_call(self, function: Callable[[], object]) -> float:
        """Return CPU seconds on a CPU, and wall seconds on a GPU."""
        on_cpu = self.device.type == "cpu"
        clock = time.process_time if on_cpu else time.perf_counter
        started = clock()
        function()
        if not on_cpu:
            torch.accelerator.synchronize()
        return clock() - started

    def run_step(self, index: int) -> tuple[float, float, float]:
        """Return each implementation's seconds for one step, and the gradients' difference."""
        size = self.config.train.batch_size
        step = Step(index, list(range(index * size, (index + 1) * size)), self.device)
        samples = [self.task.samples[number] for number in step.numbers]
        optimized_seconds = self.time_call(
            lambda: self.task.loss(self.task.model, samples, step)[0].mean().backward()
        )
        baseline_seconds = self.time_call(lambda: self.baseline.compute_gradients(samples, step))
        table, *attention = (weight.grad for weight in self.baseline.weights)
        pairs = zip(
            self.state.weights.values(),
            [table[self.baseline.first_new_id :], *attention],
            strict=True,
        )
        difference = float(torch.stack([(w.grad - b).norm() / b.norm() for w, b in pairs]).max())
        optimized_seconds += self.time_call(
            lambda: (self.state.clip_gradients(), self.state.update_weights(index))
        )
        return (
            optimized_seconds,
            baseline_seconds + self.time_call(self.baseline.update_weights),
            difference,
        )
