"""The operator that infers the scale of the user's scene."""

from typing import Any

import bpy

from ...assets.scale_estimation import infer_scale
from .. import rooms
from ..depsgraph import read_room_geometry
from .base import BaseOperator, leave_edit_mode


def infer_room_scale(context: Any) -> float:
    """Return the `room_scale` that gives the room the size that a recipe would infer."""
    unit = rooms.get_declared_unit(context.scene)
    return float(
        f"{infer_scale(read_room_geometry(context, scale=1).triangles, unit).factor / unit:.6g}"
    )


class GuessScale(BaseOperator, bpy.types.Operator):
    """Infer the scale from the height of the room"""

    bl_idname, bl_label = "lumifarm.guess_scale", "Guess Scale"

    def run_action(self, context: Any, settings: Any) -> None:
        leave_edit_mode(context)
        context.scene.lumifarm.room_scale = infer_room_scale(context)
        self.report(
            {"INFO"}, f"One Blender unit is {rooms.get_meters_per_unit(context.scene):.4g} m"
        )


CLASSES = (GuessScale,)
