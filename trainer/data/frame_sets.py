"""The frames of one sample, before they are cropped and relit."""

from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from torch import Tensor

from lightdata.records import Box


class LinearFrame(Protocol):
    """A rendered frame or a photo. Its pixels are read lazily."""

    @property
    def name(self) -> str: ...

    @property
    def box(self) -> Box | None:
        """The mover's bounding box, or None if the mover is absent."""

    def read_passes(self) -> list[Tensor]:
        """Return the linear ambient pass, then the direct pass if any, each (3, H, W)."""

    def read_mask(self) -> np.ndarray: ...


FrameT = TypeVar("FrameT", bound=LinearFrame)


@dataclass(frozen=True)
class FrameSet:
    source: LinearFrame
    target: LinearFrame
    cutout_source: LinearFrame  # the frame that the object frame is cropped from


def select_frames(
    action: str, first: FrameT, second: FrameT, background: FrameT
) -> tuple[FrameT, FrameT, FrameT]:
    """Return an action's source, target and cutout source.

    `first` and `second` show the mover at two positions, and `background` the room without it.
    """
    if action == "remove":
        return first, background, first
    if action == "insert":  # a cutout from the target frame would leak the ground truth
        return background, second, first
    return first, second, first


def get_action(task: str) -> str:
    """Return what happens to the mover: "stay", "move", "remove" or "insert"."""
    action_by_task = {"color": "stay", "intensity": "stay", "joint": "move"}
    return action_by_task.get(task, task.removeprefix("object_"))


def is_object_task(task: str) -> bool:
    """Return whether the task's mover is a prop, which emits no light."""
    return task.startswith("object_")
