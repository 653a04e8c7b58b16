"""The passes against plain, undenoised Cycles renders of the `lumifarm blend` file."""

import bpy
import numpy as np
import pytest

from blender_addon.core.morphology import dilate
from blender_addon.fixtures.mover import Mover
from blender_addon.pipeline.blend_export import write_blend
from lightdata.commit import commit_shot
from lightdata.photometry import compute_brightness, compute_luminance
from tests.support.plain_render import PlainScene
from tests.support.rendering import RenderSession

FRAME = 2
SAMPLES = 448


@pytest.fixture(scope="module", params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def view(room, device, tmp_path_factory):
    passes = ("depth", "normal", "albedo")
    session = RenderSession(tmp_path_factory.mktemp("physics"), room, passes=passes, device=device)
    return session.render(commit_shot(session.store, 0, session.shot()))


@pytest.fixture(scope="module")
def frame(view):
    return view.frames[FRAME]


@pytest.fixture(scope="module")
def blend(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "image é.blend"
    write_blend(frame.view.store.location, frame.key, path, None, lambda notice: None)
    return path


def measure_energy(image, frame):
    """Mean color away from the lamp, where single pixels can outweigh the room."""
    return image[~dilate(frame.mask(), 1)].mean(axis=0)


def render_plain(scene, samples=SAMPLES):
    return scene.render(FRAME, samples, denoise=False)


@pytest.mark.parametrize("light", ["ambient", "direct", "both"])
def test_each_pass_and_their_sum_keep_the_energy(frame, blend, light):
    ours = frame.relit() if light == "both" else frame.layer(light)
    expected = measure_energy(
        render_plain(PlainScene(blend, light), 96 if light == "ambient" else SAMPLES), frame
    )
    assert measure_energy(ours, frame) == pytest.approx(expected, rel=0.02)


def test_the_plate_is_the_view_without_the_mover(view, blend):
    expected = PlainScene(blend, "plate").render(FRAME, 32, denoise=False).mean()
    assert view.plate.ambient().mean() == pytest.approx(expected, rel=0.02)


def test_relighting_equals_a_render_with_that_gain_and_tint(frame, blend):
    gain, tint = 2.5, (1.0, 0.5, 0.2)
    scene = PlainScene(blend, "both")
    for bulb in (part.data for part in scene.mover if part.type == "LIGHT"):
        bulb.energy, bulb.color = bulb.energy * gain, tint
    expected = measure_energy(render_plain(scene), frame)
    assert measure_energy(frame.relit(gain=gain, tint=tint), frame) == pytest.approx(
        expected, rel=0.02
    )


def test_more_bounces_add_under_two_percent(blend):
    scene = PlainScene(blend, "both")
    original = scene.render(FRAME, 16, denoise=False)
    for kind in ("max", "diffuse", "glossy", "transmission", "transparent_max"):
        setattr(scene.scene.cycles, f"{kind}_bounces", 512)
    assert compute_brightness(scene.render(FRAME, 16, denoise=False)) < 1.02 * compute_brightness(
        original
    )


def test_passes_show_the_shots_ratio(view):
    direct = np.mean([compute_brightness(frame.direct()[~frame.mask()]) for frame in view.frames])
    assert compute_brightness(view.plate.ambient()) / direct == pytest.approx(0.7, rel=0.01)


def test_the_mask_and_boxes_sit_on_the_lamp(frame, blend, tmp_path):
    scene = PlainScene(blend, "plate")
    for item in scene.scene.objects:
        item.hide_render = item not in scene.mover
    scene.scene.view_layers[0].material_override = bpy.data.materials.new("opaque")
    scene.scene.world = bpy.data.worlds.new("grey")
    scene.scene.cycles.filter_width, scene.scene.cycles.max_bounces = 0.01, 0
    for part in scene.mover:
        part.is_holdout = True
    outline = compute_luminance(scene.render(FRAME, 1, denoise=False)) == 0
    assert (outline & frame.mask()).sum() / (outline | frame.mask()).sum() > 0.95
    rows, columns = np.nonzero(frame.mask())
    assert frame.record.box == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    assert frame.record.full_box == pytest.approx(frame.record.box, abs=2)


def test_depth_and_intrinsics_lead_back_to_the_wall(view):
    from mathutils import Quaternion, Vector

    camera, (row, column) = view.record.camera, (14, 20)
    (focal, _, center), *_ = camera.compute_intrinsics(48)
    ray = Vector(((column + 0.5 - center) / focal, (center - row - 0.5) / focal, -1))
    depth = float(view.plate.layer("depth")[row, column, 0])
    point = Vector(camera.pose.location) + Quaternion(camera.pose.rotation) @ ray * depth
    assert point.y == pytest.approx(2.5, abs=0.01)
    assert view.plate.layer("normal")[row, column] == pytest.approx([0, -1, 0], abs=0.01)
    assert view.plate.layer("albedo")[row, column] == pytest.approx([0.7] * 3, abs=0.04)


def test_ambient_away_from_the_mover_is_the_plates_own(view):
    plate = view.plate.ambient()
    for frame in view.frames:
        same = (frame.ambient() == plate).all(axis=-1)
        assert same.mean() > 0.3  # at 48 px, the margin around the lamp is much of the image
        assert same[frame.mask()].mean() < 0.05


def test_ambient_does_not_depend_on_the_lamps_power(view, room, device, tmp_path, monkeypatch):
    original = Mover.set_light
    monkeypatch.setattr(Mover, "set_light", lambda mover, gain: original(mover, 4 * gain))
    session = RenderSession(tmp_path, room, device=device)
    ours, other = view.frames[FRAME], session.render(session.shot()).frames[FRAME]
    assert measure_energy(other.direct(), ours) == pytest.approx(
        4 * measure_energy(ours.direct(), ours), rel=0.03
    )
    unscaled = [frame.ambient() / frame.view.record.ambient_scale for frame in (ours, other)]
    np.testing.assert_allclose(*unscaled, rtol=2e-3, atol=1e-5)
