"""Shows a shot's cameras in the viewport without changing the scene's camera or resolution."""

import math
from collections.abc import Sequence
from typing import Any

import bpy
import gpu
from bpy_extras.view3d_utils import location_3d_to_region_2d
from gpu_extras.batch import batch_for_shader
from mathutils import Vector

from .owned_data import is_owned

_MASK_COLOR = (0.0, 0.0, 0.0, 0.7)
PATH_COLOR = (1.0, 0.35, 0.0, 1.0)
_draw_handlers: list[Any] = []


def enter_camera_view(camera: Any) -> None:
    """Show `camera` in the 3D viewport under the mouse, or else in the largest one."""
    areas = [area for area in _list_viewports() if area == bpy.context.area] or _list_viewports()
    if camera and areas:
        area = max(areas, key=lambda area: area.width * area.height)
        space = area.spaces.active
        if not space.use_local_camera:
            _zoom_to_image(area, camera)
        space.use_local_camera, space.camera = True, camera
        space.region_3d.view_perspective = "CAMERA"


def exit_camera_view() -> None:
    for screen in bpy.data.screens:
        for space in (space for area in screen.areas for space in area.spaces):
            if (
                space.type == "VIEW_3D"
                and space.use_local_camera
                and not _is_user_camera(space.camera)
            ):
                space.use_local_camera = False
                space.region_3d.view_perspective = "PERSP"


def draw_line(region: Any, pixels: Sequence[tuple[float, float]]) -> None:
    if bpy.context.region == region and len(pixels) > 1:
        for offset in (-1, 0, 1):  # not every GPU backend supports wide lines
            _draw_primitive("LINE_STRIP", [(x + offset, y + offset) for x, y in pixels], PATH_COLOR)


def register() -> None:
    add_handler = bpy.types.SpaceView3D.draw_handler_add
    _draw_handlers.append(add_handler(_draw_image_mask, (), "WINDOW", "POST_PIXEL"))


def unregister() -> None:
    bpy.types.SpaceView3D.draw_handler_remove(_draw_handlers.pop(), "WINDOW")


def _zoom_to_image(area: Any, camera: Any) -> None:
    region = next(region for region in area.regions if region.type == "WINDOW")
    fitted_size = region.height if camera.data.sensor_fit == "VERTICAL" else region.width
    zoom_factor = 0.95 * min(region.width, region.height) / max(fitted_size, 1)
    # The inverse of Blender's BKE_screen_view3d_zoom_to_fac.
    area.spaces.active.region_3d.view_camera_zoom = 50 * (math.sqrt(4 * zoom_factor) - math.sqrt(2))
    area.spaces.active.region_3d.view_camera_offset = (0, 0)


def _is_user_camera(camera: Any) -> bool:
    return camera is not None and not is_owned(camera)


def _list_viewports() -> list[Any]:
    windows = bpy.context.window_manager.windows
    return [area for window in windows for area in window.screen.areas if area.type == "VIEW_3D"]


def _draw_image_mask() -> None:
    """Darken the area outside the square image; Blender's frame has the scene's aspect ratio."""
    context = bpy.context
    region, view, camera = context.region, context.region_data, context.space_data.camera
    shots = context.scene.lumifarm.shots_collection
    if view.view_perspective != "CAMERA" or not shots or camera not in shots.all_objects[:]:
        return
    if camera.type != "CAMERA" or not context.space_data.overlay.show_overlays:
        return
    half_extent, matrix = math.tan(camera.data.angle / 2), camera.matrix_world.normalized()
    corners = [matrix @ Vector((side * half_extent, side * half_extent, -1)) for side in (-1, 1)]
    low, high = (location_3d_to_region_2d(region, view, corner) for corner in corners)
    if low is None or high is None:
        return
    outer_extent = 10 * (region.width + region.height)
    outer = [
        (-outer_extent, -outer_extent),
        (outer_extent, -outer_extent),
        (outer_extent, outer_extent),
        (-outer_extent, outer_extent),
    ]
    inner = [(low.x, low.y), (high.x, low.y), (high.x, high.y), (low.x, high.y)]
    ring = [point for index in range(5) for point in (outer[index % 4], inner[index % 4])]
    _draw_primitive("TRI_STRIP", ring, _MASK_COLOR)


def _draw_primitive(
    primitive: str, points: Sequence[tuple[float, float]], color: Sequence[float]
) -> None:
    shader = gpu.shader.from_builtin("UNIFORM_COLOR")
    gpu.state.blend_set("ALPHA")
    shader.uniform_float("color", color)
    batch_for_shader(shader, primitive, {"pos": points}).draw(shader)
    gpu.state.blend_set("NONE")
