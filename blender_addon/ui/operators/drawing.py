# mypy: disable-error-code="valid-type"
"""Operators that draw a shot's path in the viewport and edit its points."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import CollectionProperty, FloatVectorProperty
from bpy_extras.view3d_utils import region_2d_to_origin_3d, region_2d_to_vector_3d

from lightdata.errors import LumifarmError

from ...sampling import drawn_path
from .. import rooms, shot_objects, viewport
from ..depsgraph import raycast_visible_room
from .base import HIDDEN_OPTIONS, leave_edit_mode, select_only
from .shots import ShotOperator, get_prepared_mover

_NAVIGATION_EVENTS = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NUMPAD", "NDOF")


class LumifarmPoint(bpy.types.PropertyGroup):
    location: FloatVectorProperty()


class DrawPath(ShotOperator, bpy.types.Operator):
    """Drag across a floor, table, wall or ceiling in the viewport to give the shot a new path"""

    bl_idname, bl_label = "lumifarm.draw_path", "Draw Path"
    stroke: CollectionProperty(type=LumifarmPoint, options=HIDDEN_OPTIONS)  # in the scene's units
    normal: FloatVectorProperty(default=(0, 0, 1), options=HIDDEN_OPTIONS)  # of the surface

    def run_action(self, context: Any, settings: Any) -> None:
        scene, collection = context.scene, shot_objects.get_active_shot(context.scene)
        if not self.stroke:
            raise LumifarmError("the stroke has no points; drag across a surface to draw a path")
        leave_edit_mode(context)
        mover = get_prepared_mover(settings, collection)
        shot = shot_objects.get_stored_record(collection)
        scale = rooms.get_meters_per_unit(scene)
        stroke = np.array([point.location for point in self.stroke]) * scale
        normal = np.array(self.normal)
        poses = drawn_path.create_path_poses(
            stroke, normal, shot.mount, settings.frames, shot.poses[0]
        )
        shot_objects.set_poses(scene, collection, poses)
        shot_objects.set_model(scene, collection, mover.name, Path(mover.folder))

    def invoke(self, context: Any, _: Any) -> set[str]:
        leave_edit_mode(context)
        self._mount = shot_objects.get_stored_record(
            shot_objects.get_active_shot(context.scene)
        ).mount
        self._region = next(region for region in context.area.regions if region.type == "WINDOW")
        self._stroke_pixels: list[tuple[int, int]] = []
        self._draw_handler = bpy.types.SpaceView3D.draw_handler_add(
            viewport.draw_line, (self._region, self._stroke_pixels), "WINDOW", "POST_PIXEL"
        )
        context.area.header_text_set(
            f"Drag across {drawn_path.SURFACE_DESCRIPTIONS[self._mount]}. Esc cancels"
        )
        context.window.cursor_modal_set("PAINT_BRUSH")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[str]:
        if event.type in ("ESC", "RIGHTMOUSE"):
            self.cancel(context)
            return {"CANCELLED"}
        if event.type == "LEFTMOUSE" and event.value == "RELEASE" and self._stroke_pixels:
            self.cancel(context)
            return self.execute(context)
        is_pressed = event.type == "LEFTMOUSE" and event.value == "PRESS"
        if is_pressed or (event.type.endswith("MOUSEMOVE") and self._stroke_pixels):
            self._extend_stroke(
                context, (event.mouse_x - self._region.x, event.mouse_y - self._region.y)
            )
        elif event.type.startswith(_NAVIGATION_EVENTS) and not self._stroke_pixels:
            return {"PASS_THROUGH"}
        return {"RUNNING_MODAL"}

    def cancel(self, context: Any) -> None:
        bpy.types.SpaceView3D.draw_handler_remove(self._draw_handler, "WINDOW")
        context.window.cursor_modal_restore()
        if context.area:
            context.area.header_text_set(None)

    def _extend_stroke(self, context: Any, pixel: tuple[int, int]) -> None:
        region = self._region
        origin = np.array(region_2d_to_origin_3d(region, region.data, pixel))
        direction = np.array(region_2d_to_vector_3d(region, region.data, pixel))
        if not self._stroke_pixels:
            hit = raycast_visible_room(context, origin, direction)
            if hit is None or not drawn_path.can_mount_on(self._mount, hit[1]):
                self.report(
                    {"WARNING"}, f"Start the path on {drawn_path.SURFACE_DESCRIPTIONS[self._mount]}"
                )
                return
            self._plane, self.normal = hit, hit[1]
        point = drawn_path.intersect_plane(origin, direction, *self._plane)
        if point is not None:
            self.stroke.add().location = point
            self._stroke_pixels.append(pixel)
            region.tag_redraw()


class EditPath(ShotOperator, bpy.types.Operator):
    """Move the points of the shot's path in Edit Mode. The fixture follows"""

    bl_idname, bl_label = "lumifarm.edit_path", "Edit Path"

    def run_action(self, context: Any, settings: Any) -> None:
        if context.mode == "EDIT_CURVE":
            leave_edit_mode(context)
            return
        leave_edit_mode(context)
        constraint = shot_objects.get_path_constraint(shot_objects.get_active_shot(context.scene))
        path = constraint and constraint.target
        if not path or not path.visible_get() or path.data.library:
            raise LumifarmError("the shot's path is hidden, deleted or linked from another file")
        select_only(context, path)
        bpy.ops.object.mode_set(mode="EDIT")


CLASSES = (LumifarmPoint, DrawPath, EditPath)
