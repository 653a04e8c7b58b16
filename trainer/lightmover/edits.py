"""Validating a user's edit and converting it to controls. This module needs no torch."""

import re

from PIL import ImageColor

from lightdata.errors import LumifarmError
from lightdata.photometry import kelvin_to_rgb
from lightdata.records import Box
from trainer.data.controls import Color, Controls
from trainer.data.lighting import display_to_tint, to_color
from trainer.imaging.boxes import Size, normalize_box, validate_box


def parse_color(text: str) -> Color:
    """Parse a CSS name, a hex code or a temperature such as 2700K into a tint."""
    normalized = re.sub(r"[\s_-]", "", text).lower()
    if kelvin := re.fullmatch(r"(\d{4,5}(?:\.\d+)?)k?|(\d+)k", normalized):
        return to_color(kelvin_to_rgb(float(kelvin[1] or kelvin[2])))
    try:
        red, green, blue, *_ = ImageColor.getrgb(
            f"#{normalized}" if re.fullmatch(r"[0-9a-f]{3}|[0-9a-f]{6}", normalized) else normalized
        )
    except ValueError:
        raise LumifarmError(
            f"{text!r} is not a color: give a name (orange), a hex code (#ff8800) or 2700K"
        ) from None
    if not (red or green or blue):
        raise LumifarmError(
            f"a lamp's color cannot be black ({text}); to dim it, give negative stops"
        )
    return display_to_tint((red / 255, green / 255, blue / 255))


def create_controls(
    size: Size,
    source: Box | None,
    target: Box | None,
    color: str | None,
    stops: float | None,
    remove: bool,
    insert: bool,
) -> Controls:
    """Validate the combination of edit parameters, and return their controls."""
    has_changes = target is not None or color is not None or stops is not None
    if insert and (source or remove or stops is not None or not target):
        raise LumifarmError("insertion takes a target box and optionally a color, and nothing else")
    if not insert and not source:
        raise LumifarmError("give a source box around the lamp, or an object to insert")
    if remove and has_changes:
        raise LumifarmError("a lamp that is removed takes no target, color or stops")
    if not remove and not has_changes:
        raise LumifarmError("nothing to edit: give a target box, a color or stops, or remove")
    source_box, target_box = (
        box and normalize_box(validate_box(box, size), (0, 0, *size)) for box in (source, target)
    )
    tint = None if color is None else parse_color(color)
    return Controls(source_box, None if remove else target_box or source_box, tint, stops)


def validate_stops(stops: float | None, max_stops: float) -> None:
    if stops is not None and not abs(stops) <= max_stops:
        raise LumifarmError(
            f"{stops:g} stops is outside this run's range of {-max_stops:g} to {max_stops:g}"
        )


def find_untrained_tasks(controls: Controls, trained_tasks: list[str]) -> list[str]:
    """Return the tasks that an edit requires and that are not among `trained_tasks`."""
    required = {
        "insert": controls.source is None,
        "remove": controls.target is None,
        "move": len(set(controls.boxes)) == 2,
        "color": controls.color is not None,
        "intensity": controls.stops is not None,
    }
    known = {task.removeprefix("object_") for task in trained_tasks}
    known |= {"move", "color", "intensity"} if "joint" in trained_tasks else set()
    return [task for task, is_required in required.items() if is_required and task not in known]
