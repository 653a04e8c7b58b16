"""Limiting a render to any set of pixels, which Cycles' own border cannot do."""

import math
from typing import Any

import bpy
import numpy as np

from ..blender import compat
from ..core.morphology import dilate, find_row_runs, get_window

_DISTANCE = 0.25  # meters from the camera; nearer objects are traced outside the holes too
# Holes are wider by this fraction of a pixel. Under 3% of an edge pixel's samples fall outside.
_MARGIN = 0.3


def add_bright_neighbors(region: np.ndarray, bright: np.ndarray) -> np.ndarray:
    """Return the holes for `region`: next to a bulb or a window, 3% of the samples matter."""
    return region | (dilate(region, 1) & bright)


def get_render_window(region: np.ndarray) -> tuple[slice, slice]:
    """Return the part of the image that a render of `region` outputs."""
    return get_window(region, margin=2)  # Blender rejects a border under 2 pixels wide


class Stencil:
    """A sheet with holes that only the camera sees. Paths through the holes are unchanged."""

    def __init__(self, scene: Any) -> None:
        self._scene = scene
        material = bpy.data.materials.new("Lumifarm stencil")
        tree = compat.ensure_node_tree(material)
        tree.nodes.clear()
        holdout, output = map(tree.nodes.new, ("ShaderNodeHoldout", "ShaderNodeOutputMaterial"))
        tree.links.new(holdout.outputs[0], output.inputs["Surface"])
        self._mesh = bpy.data.meshes.new("Lumifarm stencil")
        self._mesh.materials.append(material)
        sheet = bpy.data.objects.new("Lumifarm stencil", self._mesh)
        sheet.parent = scene.camera
        for ray in ("diffuse", "glossy", "transmission", "volume_scatter", "shadow"):
            setattr(sheet, f"visible_{ray}", False)
        scene.collection.objects.link(sheet)

    def set_region(self, region: np.ndarray | None) -> None:
        """Limit renders to `region`, cropped to `get_render_window`. None removes the limit."""
        render = self._scene.render
        render.use_border = region is not None
        if region is None:
            self._set_quads(np.empty((0, 4, 3)))
            return
        size = len(region)
        rows, columns = get_render_window(region)
        # Blender rounds a border down to whole pixels, so each edge is offset into its pixel.
        render.border_min_x = (columns.start + 0.25) / size
        render.border_max_x = (columns.stop + 0.25) / size
        render.border_min_y = (size - rows.stop + 0.25) / size
        render.border_max_y = (size - rows.start + 0.25) / size
        x, y = _compute_quads(region[rows, columns])
        width = 2 * _DISTANCE * math.tan(self._scene.camera.data.angle / 2)
        x, y = ((x + columns.start) / size - 0.5) * width, (0.5 - (y + rows.start) / size) * width
        self._set_quads(np.stack([x, y, np.full(x.shape, -_DISTANCE)], axis=-1))

    def free_geometry(self) -> None:
        self._mesh.clear_geometry()

    def _set_quads(self, quads: np.ndarray) -> None:
        """Spare quads collapse to a point: a new quad count makes Cycles repack every mesh."""
        mesh = self._mesh
        if len(quads) > len(mesh.polygons):
            capacity = 2 * len(quads)
            corners = np.arange(4 * capacity, dtype=np.int32)
            mesh.clear_geometry()
            mesh.vertices.add(len(corners))
            mesh.loops.add(len(corners))
            mesh.polygons.add(capacity)
            mesh.loops.foreach_set("vertex_index", corners)
            mesh.polygons.foreach_set("loop_start", corners[::4].copy())
            mesh.update(calc_edges=True)
        vertices = np.zeros((len(mesh.polygons), 4, 3), np.float32)
        vertices[: len(quads)] = quads
        mesh.vertices.foreach_set("co", vertices.ravel())
        mesh.update()


def _compute_quads(holes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y, in pixels, of the corners of quads that cover all but `holes`."""
    padded = np.pad(holes, 1)
    # Strips alternate between the boundary of two pixel rows and the middle of one.
    strips = np.empty((2 * len(holes) + 1, padded.shape[1]), bool)
    strips[::2], strips[1::2] = padded[:-1] | padded[1:], padded[1:-1]
    edges = np.add.outer(np.arange(len(holes) + 1), (-_MARGIN, _MARGIN)).ravel()
    edges[[0, -1]] += (-1, 1)  # the pixel filter reaches past the window
    # Equal strips merge into one taller quad.
    firsts = np.flatnonzero(np.r_[True, (strips[1:] != strips[:-1]).any(axis=1)])
    edges = np.append(edges[firsts], edges[-1])
    rows, starts, ends = find_row_runs(~strips[firsts])
    left, right = starts - 1 + _MARGIN, ends - 1 - _MARGIN
    top, bottom = edges[rows], edges[rows + 1]
    return np.stack([left, right, right, left], 1), np.stack([bottom, bottom, top, top], 1)
