"""A model made of shapes and lights, described without Blender."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from .finishes import Finish
from .shapes import Array, Point, Shape, compute_rotation

ORIGIN = (0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Part:
    finish: Finish
    shape: Shape
    grain: Array  # Texture coordinates whose X runs along the part, as wood grain does.


@dataclass(frozen=True, eq=False)
class Light:
    kind: Literal["bulb", "downlight", "portal"]
    size: tuple[float, float]  # Width and height; a bulb's diameter.
    watts: float = 0.0
    position: Array = field(default_factory=lambda: np.zeros(3))
    axes: Array = field(default_factory=lambda: np.eye(3))


@dataclass(eq=False)
class Model:
    name: str
    parts: list[Part] = field(default_factory=list)
    lights: list[Light] = field(default_factory=list)

    def add_shape(
        self,
        finish: Finish,
        shape: Shape,
        location: Point = ORIGIN,
        yaw: float = 0,
        tilt: float = 0,
        roll: float = 0,
    ) -> "Model":
        longest_first = np.argsort(-np.ptp(shape.points, axis=0).round(6), kind="stable")
        grain = shape.points[:, longest_first] + 0.37 * len(self.parts)
        points = (
            shape.points @ compute_rotation(yaw, tilt, roll).T
            if yaw or tilt or roll
            else shape.points
        )
        self.parts.append(Part(finish, Shape(points + np.array(location), shape.faces), grain))
        return self

    def attach_model(
        self,
        other: "Model",
        location: Point = ORIGIN,
        yaw: float = 0,
        tilt: float = 0,
        roll: float = 0,
    ) -> "Model":
        axes, offset = compute_rotation(yaw, tilt, roll), np.array(location)
        self.parts += [
            replace(part, shape=Shape(part.shape.points @ axes.T + offset, part.shape.faces))
            for part in other.parts
        ]
        self.lights += [
            replace(light, position=axes @ light.position + offset, axes=axes @ light.axes)
            for light in other.lights
        ]
        return self

    def copy_to(self, location: Point, yaw: float = 0) -> "Model":
        return Model(self.name).attach_model(self, location, yaw)

    def compute_bounds(self) -> tuple[Array, Array]:
        points = np.vstack([part.shape.points for part in self.parts])
        return points.min(axis=0), points.max(axis=0)

    def align_back_to_wall(self) -> "Model":
        """Return a copy with its back on y=0, for placement against a wall."""
        return self.copy_to((0, -self.compute_bounds()[0][1], 0))
