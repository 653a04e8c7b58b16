from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers import FlowMatchEulerDiscreteScheduler, WanTransformer3DModel

from tests.support.wan import WAN_5B
from tests.trainer.lightmover.helpers import (
    ALL_CONTROLS,
    LEFT,
    MIXED_CONTROLS,
    build_small_vae,
    build_small_wan,
    build_transformer,
    create_conditions,
    create_noise,
    create_padded_prompt,
)
from trainer.data.controls import Controls
from trainer.lightmover import flow
from trainer.lightmover.autoencoder import (
    PatchAutoencoder,
    decode_latents,
    encode_images,
    optimize_for_single_frames,
)
from trainer.lightmover.conditioning import (
    render_conditions,
    render_movement_maps,
    render_object_frame,
)
from trainer.lightmover.config import PRESETS
from trainer.lightmover.pipeline import LightMoverPipeline
from trainer.lightmover.pruning import compute_pruned_shape, compute_token_gates
from trainer.lightmover.residual_head import estimate_clean_latents
from trainer.lightmover.rope import compute_rotations
from trainer.lightmover.transformer import LightMoverTransformer

UNPRUNED = {"spatial_pruning": False, "learned_pruning": False}
VARIANTS = [
    {},
    {"cache_conditions": True},
    {"anchored": True, "cache_conditions": True},
    {"control_frames": False},
    {"object_frame": False},
    {"fixed_grid": 2},
    {"lora_rank": 2},
]


def compute_tokens(model, controls, fractional=False):
    conditions = create_conditions(model, controls)
    grids = {slot: model._embed_patches(frame) for slot, frame in conditions.frames.items()}
    return model.sequencer(grids, conditions, fractional)


def build_pipeline(model, shift=3.0):
    scheduler = FlowMatchEulerDiscreteScheduler(shift=shift)
    return LightMoverPipeline(model, PatchAutoencoder(2), scheduler)


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_initial_transformer_equals_stock_wan(lora_rank):
    model = build_transformer(**UNPRUNED, control_positions=True, ntk_tokens=0, lora_rank=lora_rank)
    conditions, noisy = create_conditions(model, [ALL_CONTROLS] * 2), create_noise(2, 12, 8, 12)
    timestep = torch.tensor([937.5, 120.0])
    video = torch.stack([*conditions.frames.values(), noisy], dim=2)
    per_token = torch.cat([torch.zeros(2, 5 * 24), timestep[:, None].expand(-1, 24)], dim=1)
    stock = build_small_wan()(video, per_token, create_padded_prompt().expand(2, -1, -1)).sample[
        :, :, 5
    ]
    torch.testing.assert_close(model(noisy, timestep, conditions)[0], stock, atol=2e-5, rtol=0)


def test_time_and_sign_agree_with_the_scheduler():
    scheduler = FlowMatchEulerDiscreteScheduler(shift=3.0)
    scheduler.set_timesteps(5)
    clean, start = create_noise(1, 4, 2, 2), create_noise(1, 4, 2, 2, seed=1)
    latents = start
    for sigma, timestep in zip(scheduler.sigmas[:-1, None], scheduler.timesteps, strict=True):
        assert sigma * flow.TIMESTEPS == pytest.approx(timestep.item())
        torch.testing.assert_close(flow.add_noise(clean, start, sigma), latents)
        latents = scheduler.step(flow.compute_velocity(clean, start), timestep, latents).prev_sample
    torch.testing.assert_close(latents, clean)


def test_noise_levels_are_shifted_as_the_scheduler_shifts_them():
    scheduler = FlowMatchEulerDiscreteScheduler(shift=3.0)
    scheduler.set_timesteps(sigmas=[0.5])
    rng = np.random.default_rng(0)
    median = np.median([flow.sample_sigma(rng, 3.0) for _ in range(4000)])
    assert median == pytest.approx(scheduler.sigmas[0].item(), abs=0.01)


@pytest.mark.parametrize("anchored", [False, True])
def test_cached_and_uncached_sampling_agree(anchored, monkeypatch):
    model = build_transformer(cache_conditions=True, anchored=anchored)
    pipeline, conditions = build_pipeline(model), create_conditions(model, MIXED_CONTROLS)
    lengths = []
    model.wan.blocks[1].register_forward_pre_hook(lambda _, args: lengths.append(args[0].shape[1]))
    cached = pipeline.sample_latents(conditions, [0, 1, 2], steps=4)
    assert lengths[0] > 100 and lengths[1:] == [24] * 3
    monkeypatch.setattr("trainer.lightmover.pipeline.ConditionCache", lambda: None)
    uncached = pipeline.sample_latents(conditions, [0, 1, 2], steps=4)
    assert lengths[4:] == lengths[:1] * 4
    torch.testing.assert_close(cached, uncached, atol=1e-5, rtol=0)


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_padding_does_not_change_a_sample(options):
    model = build_transformer(**options)
    if model.sequencer.counts is not None:
        model.sequencer.counts.data = torch.tensor([2.4, 1.7])
    noisy, timestep = create_noise(3, 12, 8, 12), torch.tensor([900.0, 500.0, 100.0])
    batched, _ = model(
        noisy, timestep, create_conditions(model, MIXED_CONTROLS), fractional_counts=True
    )
    for i, controls in enumerate(MIXED_CONTROLS):
        conditions = create_conditions(model, [controls])
        single, _ = model(noisy[i : i + 1], timestep[i : i + 1], conditions, fractional_counts=True)
        torch.testing.assert_close(single[0], batched[i], atol=2e-5, rtol=0)


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_every_control_affects_the_output(options):
    model = build_transformer(**options)
    changes = [{}, {"target": LEFT}, {"color": (0.5, 1.0, 2.0)}, {"stops": 2.0}]
    conditions = create_conditions(model, [replace(ALL_CONTROLS, **change) for change in changes])
    outputs, _ = model(
        create_noise(1, 12, 8, 12).expand(4, -1, -1, -1), torch.full([4], 800.0), conditions
    )
    assert ((outputs[1:] - outputs[0]).abs().amax((1, 2, 3)) > 1e-4).all()


def test_checkpointing_gives_the_same_gradients():
    gradients = []
    for checkpointing in (False, True):
        model = build_transformer(cache_conditions=True)
        model.checkpointing = checkpointing
        model.sequencer.counts.data = torch.tensor([2.4, 1.7])
        inputs = (
            create_noise(3, 12, 8, 12),
            torch.full([3], 700.0),
            create_conditions(model, MIXED_CONTROLS),
        )
        model(*inputs, fractional_counts=True)[0].square().mean().backward()
        gradients.append({name: value.grad for name, value in model.named_parameters()})
    torch.testing.assert_close(*gradients)
    assert gradients[0]["sequencer.counts"].abs().min() > 0


def test_bf16_backbone_runs_without_outer_autocast():
    exact = build_transformer(lora_rank=2)
    half = LightMoverTransformer.from_wan(
        build_small_wan().bfloat16(), exact.options, create_padded_prompt()
    )
    inputs = (
        create_noise(3, 12, 8, 12),
        torch.full([3], 700.0),
        create_conditions(exact, MIXED_CONTROLS),
    )
    assert {p.dtype for p in half.parameters() if p.requires_grad} == {torch.float32}
    torch.testing.assert_close(half(*inputs)[0], exact(*inputs)[0], atol=0.05, rtol=0)


def test_omitted_control_does_not_affect_other_slots():
    tokens = compute_tokens(build_transformer(), [Controls(LEFT, LEFT, stops=1.0)])
    slots, counts = tokens.positions[0, :, 0].unique(return_counts=True)
    assert slots.tolist() == [0, 1, 2, 4] and counts.tolist() == [24, 24, 24, 16]
    assert not tokens.positions[0, -16:, 1:].any()


@pytest.mark.parametrize(("area", "grid"), [(0.05, (16, 16)), (0.2, (16, 16)), (0.8, (8, 8))])
def test_large_boxes_prune_the_movement_map(area, grid):
    assert compute_pruned_shape(16, 16, area, 0.2) == grid


def test_pooled_tokens_have_mean_positions():
    large = (0.0, 0.0, 1.0, 0.8)
    tokens = compute_tokens(build_transformer(), [Controls(large, large), Controls(large, LEFT)])
    pooled, unpooled = (row[row[:, 0] == 2, 1:].tolist() for row in tokens.positions)
    assert pooled == [[row, column] for row in (0.5, 2.5) for column in (0.5, 2.5, 4.5)]
    assert len(unpooled) == 24  # the smaller box determines the grid


def test_token_gates_are_fractional_until_rounded():
    assert compute_token_gates(torch.tensor(2.4), 16, True).tolist() == pytest.approx([1, 1, 0.4])
    assert compute_token_gates(torch.tensor(2.4), 16, False).tolist() == [1, 1]
    assert compute_token_gates(torch.tensor(-3.0), 16, True).tolist() == [1]
    assert len(compute_token_gates(torch.tensor(99.0), 16, False)) == 16


def test_ntk_scaling_lowers_only_the_low_spatial_frequencies():
    plain, scaled = (
        compute_rotations(torch.ones(1, 1, 3), (44, 42, 42), 10000.0, stretch).angle().flatten()
        for stretch in (1.0, 2.0)
    )
    ratio = plain / scaled
    assert ratio[:23].tolist() == pytest.approx([1] * 23)
    assert ratio[[42, 43, 63]].tolist() == pytest.approx([2, 1, 2], rel=1e-4)


@pytest.mark.parametrize("wan_22", [True, False])
def test_single_frames_match_the_stock_vae(wan_22):
    stock, optimized = build_small_vae(wan_22), optimize_for_single_frames(build_small_vae(wan_22))
    images, video = create_noise(2, 3, 32, 48).sigmoid(), create_noise(1, 3, 5, 16, 16)
    mean, std = torch.tensor([stock.config.latents_mean, stock.config.latents_std])
    with torch.no_grad():
        raw = stock.encode(images[:, :, None] * 2 - 1).latent_dist.mode()
        latents = (raw[:, :, 0] - mean[:, None, None]) / std[:, None, None]
        with torch.autocast("cpu"):
            torch.testing.assert_close(encode_images(optimized, images), latents, atol=1e-5, rtol=0)
        decoded = (stock.decode(raw).sample[:, :, 0] + 1) / 2
        torch.testing.assert_close(decode_latents(optimized, latents), decoded, atol=1e-4, rtol=0)
        torch.testing.assert_close(
            *(vae.encode(video).latent_dist.mean for vae in (optimized, stock))
        )


def test_patch_autoencoder_is_lossless():
    images, autoencoder = create_noise(2, 3, 8, 12).sigmoid(), PatchAutoencoder(2)
    torch.testing.assert_close(
        decode_latents(autoencoder, encode_images(autoencoder, images)), images
    )


def test_clean_estimate_interpolates_from_reference_to_noisy_latents():
    noisy, reference = create_noise(4), create_noise(4, seed=1)
    torch.testing.assert_close(
        estimate_clean_latents(noisy, reference, torch.tensor(1.0))[0], reference
    )
    torch.testing.assert_close(
        estimate_clean_latents(noisy, reference, torch.tensor(0.0))[0], noisy
    )


def test_movement_map_has_the_source_in_red_and_the_target_in_cyan():
    source, target = (0.0, 0.0, 0.5, 0.25), (0.5, 0.5, 1.0, 1.0)
    controls = [Controls(source, target), Controls(source, None), Controls(None, target)]
    maps = render_movement_maps(controls, (4, 8), torch.device("cpu"))
    assert maps.sum((2, 3)).tolist() == [[4, 8, 8], [4, 0, 0], [0, 8, 8]]
    assert maps[0, 0, :1, :4].all() and maps[0, 1:, 2:, 4:].all()


def test_flat_frames_encode_hue_and_stops():
    controls, photo = [Controls(LEFT, LEFT, (2.0, 1.0, 0.0), -1.5)], torch.zeros(1, 3, 8, 8)
    frames = render_conditions(
        photo, list(photo), controls, build_transformer().options, 4, 3.0
    ).frames
    assert frames["color"][0, :, 0, 0].tolist() == pytest.approx([1, 0.5 ** (1 / 2.2), 0])
    assert frames["intensity"].unique().tolist() == [0.25]


def test_object_frame_is_centered_on_black_and_keeps_its_aspect():
    frame = render_object_frame(torch.ones(3, 4, 2), (8, 12))
    assert frame[:, :, 4:8].min() > 0.999 and frame.sum() == pytest.approx(3 * 8 * 4)


@pytest.mark.parametrize(("preset", "expected_count"), [("paper", 5.0e9), ("lora", 0.114e9)])
def test_presets_build_the_5b_model(preset, expected_count):
    prompt = torch.zeros(512, 4096)
    with torch.device("meta"):
        wan = WanTransformer3DModel(**WAN_5B)
        model = LightMoverTransformer.from_wan(wan, PRESETS[preset].model, prompt)
    count = sum(value.numel() for value in model.parameters() if value.requires_grad)
    assert count == pytest.approx(expected_count, rel=0.01)
    assert (wan.rope.t_dim, wan.rope.h_dim, wan.rope.w_dim) == (44, 42, 42)
