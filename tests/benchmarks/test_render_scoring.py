"""The render benchmark's scoring, pose resampling and phase accounting, on synthetic inputs."""

import time

import numpy as np
import pytest

pytest.importorskip("bpy")

from benchmarks.rendering.cases import CASES, resample_poses, select_scored_frames
from benchmarks.rendering.profiler import Profiler
from benchmarks.rendering.scoring import compare_images
from lightdata.records import Pose

REFERENCE = np.broadcast_to(np.linspace(0.2, 1, 128)[:, None], (1, 128, 128, 3))
CHANGED = np.ones((1, 128, 128), bool)


def add_noise(sigma, seed):
    return REFERENCE * np.random.default_rng(seed).normal(1, sigma, (1, 128, 128, 1))


def test_noise_of_another_seed_meets_the_target():
    comparison = compare_images(add_noise(0.04, 1), add_noise(0.04, 2), REFERENCE, CHANGED)
    assert comparison.list_failures() == []


def test_specks_in_one_tile_fail_although_psnr_is_higher():
    ours = add_noise(0.01, 1)
    ours[0, 33:48:4, 81:96:4] *= 0.5
    comparison = compare_images(ours, add_noise(0.03, 2), REFERENCE, CHANGED)
    assert comparison.ours.whole > comparison.baseline.whole
    assert comparison.list_failures() == ["tile noise"]
    assert comparison.tile_noise.index == (0, 2, 5)
    assert comparison.ours.speck_fraction == 16 / 128**2
    assert comparison.baseline.speck_fraction == 0


def test_noise_below_the_visibility_floor_does_not_fail_a_tile():
    comparison = compare_images(add_noise(0.01, 1), add_noise(0.001, 2), REFERENCE, CHANGED)
    assert comparison.tile_noise.ratio < 1


def test_resampling_spans_the_trajectory_evenly():
    poses = [Pose((float(x), 0.0, 0.0), ((-1.0) ** x, 0.0, 0.0, 0.0)) for x in range(16)]
    resampled = resample_poses(poses, 9)
    assert [pose.location[0] for pose in resampled] == pytest.approx(np.linspace(0, 15, 9))
    assert [abs(pose.rotation[0]) for pose in resampled] == pytest.approx([1] * 9)
    assert resample_poses(poses, 16) == tuple(poses)


def test_every_case_has_the_requested_frame_count_except_one_frame():
    counts = {name: len(case.load_shot(9).poses) for name, case in CASES.items()}
    assert counts == dict.fromkeys(CASES, 9) | {"one_frame": 1}
    assert [select_scored_frames(count) for count in (1, 2, 9)] == [[0], [0, 1], [1, 4]]


def test_host_time_excludes_tracing_and_denoising(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "process_time", lambda: clock[0])
    profiler = Profiler()
    for record_event, argument, seconds in (
        (profiler.start_render, "Scene", 1),
        (profiler.record_status, "Scene, ViewLayer | Updating Scene BVH | Building", 2),
        (profiler.record_status, "Scene, ViewLayer | Sample 0/4", 100),
        (profiler.record_status, "Scene, ViewLayer | Sample 4/4", 100),
        (profiler.record_status, "Scene, ViewLayer | Finished", 4),
        (profiler.start_render, "Lumifarm denoiser", 8),
        (profiler.record_status, "Time:00:00.00 | Compositing", 100),
        (profiler.enter_phase, "other", 16),
    ):
        record_event(argument)
        clock[0] += seconds
    cost = profiler.get_cost()
    assert (cost.cpu_seconds, cost.host_seconds, cost.update_seconds) == (331, 31, 3)
    assert (cost.render_calls, cost.denoise_calls) == (1, 1)
