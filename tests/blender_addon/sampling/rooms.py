"""Rooms and lamps made of boxes, so that tests can check the sampler analytically."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from blender_addon.core.plan import ShotPlan
from blender_addon.core.recipe import Recipe
from blender_addon.sampling.mesh import ATTRIBUTE_DTYPE, Geometry, Volume
from blender_addon.sampling.room_analysis import RoomAnalysis
from blender_addon.sampling.sampler import MoverShape, sample_shot, sample_trajectory
from lightdata.records import Ambient

_CORNERS = np.argwhere(np.ones((2, 2, 2)))
_QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
_FACES = np.array([face for a, b, c, d in _QUADS for face in ((a, b, c), (a, c, d))])


class Block(NamedTuple):
    x: tuple
    y: tuple
    z: tuple
    material: int = 0
    is_transparent: bool = False
    mark: int = 0

    @property
    def bounds(self):
        return np.array(self[:3], float).T

    def get_triangles(self):
        low, high = self.bounds
        return (low + _CORNERS * (high - low))[_FACES]

    def contains(self, points, margin=0.0):
        low, high = self.bounds
        return ((points > low - margin) & (points < high + margin)).all(axis=-1)

    def create_volume(self, mark):
        low, high = self.bounds
        matrix = np.diag([*(high - low) / 2, 1.0])
        matrix[:3, 3] = (low + high) / 2
        return Volume(mark, matrix)


def create_shell(width=6.0, depth=5.0, height=2.7):
    return {
        "floor": Block((-0.2, width + 0.2), (-0.2, depth + 0.2), (-0.2, 0)),
        "ceiling": Block((-0.2, width + 0.2), (-0.2, depth + 0.2), (height, height + 0.2)),
        "west": Block((-0.2, 0), (0, depth), (0, height)),
        "east": Block((width, width + 0.2), (0, depth), (0, height)),
        "south": Block((-0.2, width + 0.2), (-0.2, 0), (0, height)),
        "north": Block((-0.2, width + 0.2), (depth, depth + 0.2), (0, height)),
    }


def remove_blocks(blocks, *names):
    return {name: block for name, block in blocks.items() if name not in names}


LIVING_ROOM = {
    **remove_blocks(create_shell(), "west"),
    "under window": Block((-0.2, 0), (1.5, 3.5), (0, 0.8)),
    "over window": Block((-0.2, 0), (1.5, 3.5), (2.3, 2.7)),
    "left of window": Block((-0.2, 0), (0, 1.5), (0, 2.7)),
    "right of window": Block((-0.2, 0), (3.5, 5), (0, 2.7)),
    "window": Block((-0.01, 0), (1.5, 3.5), (0.8, 2.3), 1, is_transparent=True),
    "curtain": Block((0.1, 0.11), (2.5, 3.9), (0.05, 2.68), 2),
    "door": Block((5.97, 6), (0.5, 2.0), (0, 2.05), 3),
    "picture": Block((1.2, 3.2), (0, 0.03), (1.2, 2.2), 4),
    "poster": Block((5.999, 6), (2.6, 4.0), (1.2, 2.1), 5),
    "wardrobe": Block((4.0, 5.9), (4.4, 5), (0, 2.15), 3),
    "sofa seat": Block((1.2, 3.2), (0.3, 1.05), (0, 0.44), 6),
    "sofa back": Block((1.2, 3.2), (0.05, 0.3), (0, 0.85), 6),
    "table top": Block((1.6, 2.9), (1.7, 2.4), (0.4, 0.44), 3),
    "table leg": Block((2.15, 2.35), (1.95, 2.15), (0, 0.4), 3),
    "vase": Block((2.5, 2.6), (1.8, 1.9), (0.44, 0.7), 7),
    "sideboard": Block((1.0, 3.0), (4.45, 5), (0, 0.8), 3),
    "pole": Block((4.2, 4.21), (2.5, 2.51), (0, 2.7), 7),
}


def _create_lamp(mount, bulb, *parts):
    blocks = [Block((-half, half), (-half, half), z) for half, z in parts]
    return MoverShape(np.concatenate([block.get_triangles() for block in blocks]), mount, bulb)


LAMPS = {
    "floor": _create_lamp(
        "floor", (0, 0, 1.4), (0.13, (0, 0.03)), (0.01, (0, 1.3)), (0.18, (1.3, 1.6))
    ),
    "table": _create_lamp("table", (0, 0, 0.4), (0.06, (0, 0.3)), (0.12, (0.3, 0.5))),
    "ceiling": _create_lamp("ceiling", (0, 0, -0.6), (0.03, (-0.5, 0)), (0.18, (-0.7, -0.5))),
    "wall": MoverShape(
        Block((-0.08, 0.08), (0, 0.2), (-0.15, 0.15)).get_triangles(), "wall", (0, 0.1, 0)
    ),
}


def create_geometry(blocks, volumes=()):
    triangles = np.concatenate([block.get_triangles() for block in blocks.values()])
    traits = [(b.material, b.is_transparent, False, b.mark) for b in blocks.values()]
    return Geometry(
        triangles, np.repeat(np.array(traits, ATTRIBUTE_DTYPE), len(_FACES)), tuple(volumes)
    )


def analyze_room(blocks, volumes=()):
    return RoomAnalysis(create_geometry(blocks, volumes))


def sample_test_shot(analysis, shape, seed=0, carried=False, **recipe):
    plan = ShotPlan(
        "room", "lamp", "fixture", shape.mount, "test", Ambient(None, 0, 1), carried, seed
    )
    return sample_shot(analysis, shape, plan, Recipe(**recipe))


def get_locations(poses):
    return np.array([pose.location for pose in poses])


def sample_anchors(analysis, mount, seed_count=12):
    """Return the anchor of every keyframe of several trajectories."""
    trajectories = [
        sample_trajectory(analysis, LAMPS[mount], 8, seed) for seed in range(seed_count)
    ]
    assert [trajectory.rejection for trajectory in trajectories] == [""] * seed_count
    return np.concatenate([get_locations(trajectory.poses) for trajectory in trajectories])


def sample_swept_points(shape, poses, step_count=8):
    """Return points on the mover's surface, at and between the keyframes."""
    weights = np.random.default_rng(0).dirichlet([0.4] * 3, 40)
    x, y, z = np.einsum("wi,nij->jnw", weights, shape.triangles).reshape(3, -1)
    yaws = np.unwrap([2 * np.arctan2(pose.rotation[3], pose.rotation[0]) for pose in poses])
    keys = np.column_stack([get_locations(poses), yaws])
    states = np.concatenate([np.linspace(a, b, step_count) for a, b in pairwise(keys)])
    cos, sin = np.cos(states[:, 3:]), np.sin(states[:, 3:])
    offsets = np.broadcast_arrays(x * cos - y * sin, x * sin + y * cos, z)
    return states[:, None, :3] + np.stack(offsets, axis=-1)


def find_collisions(blocks, shape, poses):
    points = sample_swept_points(shape, poses)
    return [name for name, block in blocks.items() if block.contains(points, -0.0004).any()]
