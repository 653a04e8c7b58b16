from functools import cache

import numpy as np
import pytest

from scenes.design import design_models

get_models = cache(design_models)


def list_parts(kind, name):
    return [part for model in get_models(kind, name) for part in model.parts]


def build_bvh_tree(parts):
    pytest.importorskip("bpy")
    from mathutils.bvhtree import BVHTree

    points, faces = [], []
    for part in parts:
        faces += [[len(points) + index for index in face] for face in part.shape.faces]
        points += part.shape.points.tolist()
    return BVHTree.FromPolygons(points, faces)


def create_sphere_directions(count):
    """Unit vectors spread evenly over the sphere."""
    z = 1 - (2 * np.arange(count) + 1) / count
    angle, ring = np.arange(count) * 2.399963, np.sqrt(1 - z * z)
    return np.stack([ring * np.cos(angle), ring * np.sin(angle), z], axis=1).tolist()


def find_connected_components(model):
    """Return the points of each group of parts whose bounding boxes are connected."""
    low = np.array([part.shape.points.min(axis=0) for part in model.parts]) - 0.002
    high = np.array([part.shape.points.max(axis=0) for part in model.parts]) + 0.002
    touching = ((low[:, None] <= high) & (low <= high[:, None])).all(axis=2)
    labels = np.arange(len(low))
    while ((merged := np.where(touching, labels, len(low)).min(axis=1)) != labels).any():
        labels = merged
    return [
        np.vstack([model.parts[index].shape.points for index in np.flatnonzero(labels == label)])
        for label in np.unique(labels)
    ]
