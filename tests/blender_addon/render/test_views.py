import dataclasses

import numpy as np
import pytest

from blender_addon.blender.devices import find_gpus
from blender_addon.core.morphology import box_blur, dilate
from blender_addon.core.recipe import Recipe
from blender_addon.render.denoiser import validate_denoised
from blender_addon.render.plain import should_trace_plainly
from blender_addon.render.render_scene import RenderScene
from blender_addon.render.sample_counts import SAMPLE_COUNTS
from blender_addon.render.stencil import add_bright_neighbors, get_render_window
from blender_addon.render.tracer import Samples, Tracer
from lightdata.errors import LumifarmError
from lightdata.layout import ViewId
from lightdata.photometry import exposure, tone_map
from lightdata.records import Ambient, Camera, Pose
from tests.support.plain_render import PlainScene
from tests.support.rendering import RenderSession, save_room

SMALL = {"resolution": 32, "quality": "draft"}


def stack_pixels(view):
    layers = [view.plate.ambient()]
    return np.stack(layers + [x for f in view.frames for x in (f.ambient(), f.direct())])


def test_a_reused_process_gives_the_same_pixels(room, tmp_path):
    session = RenderSession(tmp_path, room, props=("builtin:crate",), shots=4, **SMALL)
    shot = session.shot(frames=2)
    fresh = stack_pixels(session.render(shot, 0))
    other = dataclasses.replace(session.shot("prop", frames=3), ambient=Ambient("night", 9.0, 1.0))
    session.render(other, 1)
    np.testing.assert_array_equal(stack_pixels(session.render(shot, 2)), fresh)
    np.testing.assert_array_equal(stack_pixels(session.render(shot, 3)), fresh)


def test_a_prop_has_a_reflection_and_no_direct_pass(tmp_path):
    room = save_room(tmp_path / "mirror.blend", mirror=True)
    session = RenderSession(
        tmp_path / "out", room, fixtures=(), props=("builtin:crate",), quality="draft"
    )
    shot = session.shot("prop")
    (frame,) = session.render(dataclasses.replace(shot, poses=(Pose((-1.0, 1.2, 0.6)),))).frames
    change = np.abs(frame.ambient() / frame.view.plate.ambient() - 1).max(axis=-1)
    assert (change[~dilate(frame.mask(), 1)] > 0.3).sum() > 8
    assert not frame.has_member("direct.exr")
    assert not frame.record.problem


def test_a_frame_with_the_mover_out_of_sight_is_not_offered(room, tmp_path):
    session = RenderSession(tmp_path, room, fixtures=(), props=("builtin:crate",), **SMALL)
    shot = session.shot("prop", frames=2)
    view = session.render(dataclasses.replace(shot, poses=(*shot.poses, Pose((1.5, -2.0, 0.0)))))
    assert [bool(frame.record.problem) for frame in view.frames] == [False, False, True]
    assert [(a.number, b.number) for a, b in view.pairs()] == [(0, 1)]


def test_a_view_with_no_light_is_rejected(tmp_path):
    room = save_room(tmp_path / "cellar.blend", lit=False)
    session = RenderSession(tmp_path / "out", room, fixtures=(), props=("builtin:crate",), **SMALL)
    record, shard = session.renderer.render_view(session.shot("prop"), ViewId(0, 0))
    assert "nearly black" in record.rejection
    assert shard is None


def test_a_missing_gpu_is_an_error():
    if find_gpus("auto"):
        pytest.skip("this machine has a GPU")
    for device in ("gpu", "optix", "metal"):
        with pytest.raises(LumifarmError, match=f"device is '{device}', but"):
            find_gpus(device)


def test_a_lamp_leaves_no_ghosting_in_a_mirror(tmp_path):
    room = save_room(tmp_path / "mirror.blend", mirror=True)
    session = RenderSession(tmp_path / "out", room, fixtures=("builtin:bulb_lamp",))
    poses = tuple(Pose((-1.2 + 0.12 * index, 1.6, 0.9)) for index in range(6))
    shot = dataclasses.replace(session.shot(), poses=poses)
    view = session.render(shot)
    session.renderer.save_blend(shot, view.record, 0, tmp_path / "plain.blend")
    scene = PlainScene(tmp_path / "plain.blend", "direct")
    reference = scene.render(2, 256, seed=1)
    white = exposure(reference)
    ours, plain = (
        np.mean((tone_map(image, white) - tone_map(reference, white)) ** 2)
        for image in (view.frames[2].direct(), scene.render(2, 64))
    )
    assert ours < 1.6 * plain
    assert min(frame.direct().min() for frame in view.frames) >= 0


def test_a_poles_thin_shadow_in_sunlight_stays_sharp_and_leaves_no_trail(tmp_path):
    room = save_room(tmp_path / "sunny.blend", sun=True)
    session = RenderSession(tmp_path / "out", room, resolution=64)
    camera = Camera(Pose((0.0, 1.2, 2.4)), 50.0)  # straight down on the patch of sun
    poses = tuple(Pose((-0.4 + 0.1 * index, 0.3, 0.0)) for index in range(8))
    shot = dataclasses.replace(session.shot(), poses=poses, cameras=(camera,))
    view = session.render(shot)
    session.renderer.save_blend(shot, view.record, 0, tmp_path / "plain.blend")
    reference = PlainScene(tmp_path / "plain.blend", "ambient").render(4, 128, seed=1)
    white = reference.max()  # the patch of sun would burn out at the usual exposure
    ours, true, plate = (
        tone_map(image, white).mean(axis=-1)
        for image in (view.frames[4].ambient(), reference, view.plate.ambient())
    )
    shadow = (plate - true > 0.04) & ~dilate(view.frames[4].mask(), 1)
    assert shadow.sum() > 15
    assert (plate - ours)[shadow].mean() == pytest.approx((plate - true)[shadow].mean(), rel=0.2)
    sunlit = ~dilate(true < 0.7, 1) & ~dilate(shadow, 2)
    assert sunlit.sum() > 500
    trails = ((ours - true) * sunlit).sum(axis=0) / sunlit.sum(axis=0).max()  # they run upward
    assert np.abs(trails).max() < 0.005


def test_the_stencil_keeps_a_bright_neighbors_light(room, tmp_path):
    session = RenderSession(tmp_path, room, fixtures=("builtin:bulb_lamp",))
    shot = dataclasses.replace(session.shot(), poses=(Pose((0.0, -0.5, 0.9)),))
    render_scene = RenderScene(
        session.job.manifest, Recipe(resolution=48), session.job.get_asset_directory, shot.room
    )
    tracer = Tracer(render_scene.scene, 0, on_gpu=False)
    render_scene.set_mover(shot.kind, shot.mover).set_pose(shot.poses[0])
    render_scene.set_camera(shot.cameras[0])
    render_scene.set_lighting(shot.ambient, level=0, gain=1)

    def trace_green(start, stop, region=None):
        samples = Samples(0, start, stop, 256)
        return tracer.trace(samples, "color", region=region, bounce=False)["color"][..., 1]

    whole = trace_green(0, 256)
    np.testing.assert_allclose(
        (trace_green(0, 64) + 3 * trace_green(64, 256)) / 4, whole, 1e-3, 1e-5
    )
    bulb = whole > whole.max() / 20
    rim = dilate(bulb, 1) & ~bulb
    holes = add_bright_neighbors(rim, bulb)
    assert trace_green(0, 256, holes)[rim[get_render_window(holes)]].sum() == pytest.approx(
        whole[rim].sum(), rel=0.03
    )


def test_clear_glass_does_not_hide_the_mover(room, tmp_path):
    masks = []
    for path in (room, save_room(tmp_path / "pane.blend", pane=True)):
        session = RenderSession(
            tmp_path / path.stem, path, fixtures=(), props=("builtin:crate",), **SMALL
        )
        masks.append(session.render(session.shot("prop", frames=1)).frames[0].mask())
    assert masks[0].sum() > 10
    assert (masks[0] <= masks[1]).all()
    assert masks[1].sum() < 1.1 * masks[0].sum()


def test_plain_tracing_agrees_with_the_shortcuts(room, tmp_path, monkeypatch):
    session = RenderSession(tmp_path, room, passes=("depth", "albedo"), resolution=32)
    shot = session.shot(frames=2)
    expected = session.render(shot, 0).frames[1]
    monkeypatch.setattr("blender_addon.render.plain._MAX_MOVER_AREA", 0)
    frame = session.render(shot, 1).frames[1]
    np.testing.assert_array_equal(frame.mask(), expected.mask())
    np.testing.assert_allclose(frame.layer("depth"), expected.layer("depth"), rtol=1e-5)
    room_pixels = ~dilate(frame.mask(), 1)
    for name in ("ambient", "direct"):
        image, expected_image = frame.layer(name), expected.layer(name)
        assert not np.array_equal(image, expected_image)
        assert image[room_pixels].mean() == pytest.approx(expected_image[room_pixels].mean(), 0.04)


def test_only_small_gpu_renders_and_large_movers_are_traced_plainly():
    assert should_trace_plainly(256 * 256 * 64, 0.02, on_gpu=True)
    assert not should_trace_plainly(1024 * 1024 * 64, 0.02, on_gpu=True)
    assert not should_trace_plainly(16 * 16 * 16, 0.02, on_gpu=False)
    assert should_trace_plainly(1024 * 1024 * 64, 0.6, on_gpu=False)


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda noisy: noisy, "equals its input"),
        (np.zeros_like, "black"),
        (lambda noisy: noisy * np.nan, "not finite"),
    ],
)
def test_a_failed_denoise_is_an_error(corrupt, cause):
    noisy = np.random.default_rng(0).random((8, 8, 3), np.float32)
    with pytest.raises(RuntimeError, match=cause):
        validate_denoised(noisy, corrupt(noisy))


def test_instancing_does_not_change_the_light_of_emissive_meshes(room, tmp_path, monkeypatch):
    plates = []
    for name, limit in (("rebuilt", 10**9), ("instanced", 0)):
        monkeypatch.setattr("blender_addon.render.instancing._MAX_REBUILT_TRIANGLES", limit)
        session = RenderSession(
            tmp_path / name, room, fixtures=(), props=("builtin:crate",), **SMALL
        )
        plates.append(session.render(session.shot("prop", frames=1)).plate.ambient())
    assert np.abs(tone_map(plates[0]) - tone_map(plates[1])).mean() < 0.01


@pytest.mark.parametrize("quality", ["draft", "standard"])
def test_a_window_in_a_single_frame_is_no_noisier_than_in_a_plain_render(tmp_path, quality):
    room = save_room(tmp_path / "window.blend", window=True)
    session = RenderSession(tmp_path / "out", room, quality=quality)
    shot = session.shot(frames=1)
    view = session.render(shot)
    session.renderer.save_blend(shot, view.record, 0, tmp_path / "plain.blend")
    plain = PlainScene(tmp_path / "plain.blend", "direct").render(0, SAMPLE_COUNTS[quality].full)
    window = ~dilate(view.frames[0].mask(), 4)
    window[:8] = window[26:] = window[:, :10] = window[:, 38:] = False
    assert window.sum() > 100

    def measure_noise(image):
        display = tone_map(image, exposure(plain)).mean(axis=-1)
        return np.abs(display - box_blur(display, 1))[window].mean()

    assert measure_noise(view.frames[0].direct()) < 1.5 * measure_noise(plain)
