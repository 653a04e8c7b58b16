import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blender_addon.render.temporal_filter import (
    compute_filter_weights,
    compute_variance_fractions,
    filter_frame,
    reject_biased_estimate,
)
from lightdata.records import Pose


def compute_weights(positions):
    return compute_filter_weights([Pose((x, 0.0, 0.0)) for x in positions], radius=0.2)


def filter_frames(frames, excluded, weights):
    return np.stack([filter_frame(frames, excluded, weights, i) for i in range(len(frames))])


@given(st.lists(st.floats(0, 2), min_size=1, max_size=20))
def test_steady_light_is_kept_whatever_the_steps(steps):
    assert compute_weights(np.cumsum(steps)).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_far_apart_frames_share_nothing():
    np.testing.assert_allclose(compute_weights([0, 1.5, 3]), np.eye(3), atol=1e-6)


def test_a_ramp_is_kept_while_noise_falls():
    ramp = np.linspace(1, 2, 16, dtype=np.float32)[:, None, None, None] * np.ones((32, 32, 3), "f4")
    noisy = ramp + np.random.default_rng(0).normal(0, 0.3, ramp.shape).astype("f4")
    weights = compute_weights(np.arange(16) * 0.1)
    error = filter_frames(noisy, np.zeros((16, 32, 32), bool), weights) - ramp
    assert np.abs(error.mean(axis=(1, 2, 3))).max() < 0.015
    assert error.var(axis=(1, 2, 3)) == pytest.approx(
        0.09 * compute_variance_fractions(weights), rel=0.1
    )
    assert compute_variance_fractions(weights)[8] < 0.15


def test_the_lamp_leaves_no_trail():
    frames, clear = np.ones((8, 4, 4, 3), "f4"), np.ones((8, 4, 4), bool)
    frames[3, 1, 1], clear[3, 1, 1] = 1000, False
    np.testing.assert_allclose(
        filter_frames(frames, ~clear, compute_weights(np.arange(8) * 0.1)), frames, 1e-4
    )


def test_a_feature_of_one_frame_replaces_the_fit():
    samples = np.random.default_rng(0).normal(1, 0.2, (48, 48, 3)).astype("f4")
    samples[10:20, 10:20] += 1
    kept = reject_biased_estimate(np.ones_like(samples), samples)
    np.testing.assert_allclose(kept[12:18, 12:18], samples[12:18, 12:18], atol=0.15)
    assert np.abs(kept[30:] - 1).mean() < 0.005
