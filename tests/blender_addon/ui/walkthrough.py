"""Performs steps 1 to 6 of the artist's guide, using only operators and properties.

It imports no Lumifarm module, so it also runs in a Blender that has only the installed zip.
"""

import time

import bpy
import numpy as np
from mathutils import Vector

from . import artist_file

DRAWN_PATH = [(2.0, 2.5, 0.0), (3.0, 2.5, 0.0)]
CAMERA_LOCATION, CAMERA_TARGET = (2.5, 0.3, 1.5), (2.5, 3.0, 0.7)
_TIMEOUT_SECONDS = 600


def run_walkthrough(directory, denoise):
    """Write out/dataset_001 and farm/ under `directory`, then move the source files away."""
    operators, originals = bpy.ops.lumifarm, directory / "originals"
    artist_file.build_file(originals)
    bpy.data.objects["Lamp"].select_set(True)
    before, saved_bytes = artist_file.capture_state(), (originals / "flat.blend").read_bytes()
    settings = bpy.context.scene.lumifarm
    settings.cameras, settings.frames, settings.bounces = 1, 2, 2
    settings.resolution = settings.preview_resolution = 24
    settings.quality, settings.device, settings.use_builtin_hdris = "draft", "cpu", False
    settings.denoise = denoise

    operators.add_files(kind="hdri", directory=str(originals))
    operators.add_selected()
    assert [entry.name for entry in (*settings.hdris, *settings.movers)] == ["dusk", "Lamp"]
    assert "Bulb" in [part.object.name for part in settings.movers[0].objects]
    operators.correct_fixture(height=1.25)

    operators.sample_shot()
    operators.reroll(part="CAMERAS")
    operators.draw_path(stroke=[{"name": "", "location": point} for point in DRAWN_PATH])
    camera = bpy.data.objects["Shot 1 Camera 01"]
    camera.location, camera.data.angle = CAMERA_LOCATION, np.radians(60)
    camera.rotation_euler = (
        (Vector(CAMERA_LOCATION) - Vector(CAMERA_TARGET)).to_track_quat("Z", "Y").to_euler()
    )

    operators.preview()
    _check_light_sliders(settings.light)

    settings.output = "//../out"
    operators.generate(wait=False)
    assert not operators.generate.poll()
    _wait_for_file(directory / "out" / "dataset_001" / "manifest.json")
    operators.cancel()
    operators.resume()
    operators.view_result(frames=1)

    operators.export_folder(filepath=str(directory / "farm"))
    try:
        operators.export_folder(filepath=str(directory / "farm"))
    except RuntimeError as error:
        assert "farm already exists" in str(error)
    else:
        raise AssertionError("the export overwrote an existing directory")
    assert not _find_changes(before, user_data_only=True)
    operators.remove_all()
    assert not _find_changes(before, user_data_only=False)
    assert (originals / "flat.blend").read_bytes() == saved_bytes

    originals.rename(directory / "moved away")
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    operators.load_recipe(filepath=str(directory / "farm" / "recipe.toml"))
    assert bpy.context.scene.name == "Lumifarm flat"
    assert np.allclose(bpy.data.objects["Shot 1 Camera 01"].location, CAMERA_LOCATION)
    operators.export_folder(filepath=str(directory / "farm again"))


def _check_light_sliders(light):
    bpy.ops.lumifarm.open_image()
    image = bpy.data.images["Lumifarm Relit"]

    def measure_linear_color(**controls):
        for name, value in controls.items():
            setattr(light, name, value)
        return np.median(np.reshape(image.pixels, (-1, 4))[:, :3], axis=0) ** 2.2

    direct = measure_linear_color(ambient=0, stops=-1)
    assert direct.max() > 0.01
    assert np.allclose(measure_linear_color(stops=-2), direct / 2, rtol=0.1, atol=1e-3)
    assert measure_linear_color(color=(0, 0, 1))[:2].tolist() == [0, 0]
    red, _, blue = measure_linear_color(stops=-1, tint_mode="KELVIN", kelvin=2000) / direct
    assert red > 5 * blue
    assert measure_linear_color(ambient=1, stops=-16).max() > 0.01


def _wait_for_file(path):
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def _find_changes(before, user_data_only):
    after = artist_file.capture_state()
    keys = (
        before.keys() - {"objects", "properties", "nodes"} if user_data_only else {*before, *after}
    )
    return {
        key: (before.get(key), after.get(key)) for key in keys if before.get(key) != after.get(key)
    }
