"""Single-color table lamps as GLB data, built without Blender."""

import json
import struct
from itertools import pairwise

import numpy as np

RED, GREEN, BLUE = (220, 20, 20), (20, 200, 20), (20, 20, 220)


def _iter_tube_vertices(bottom, top, radius, top_radius, capped):
    angles = np.arange(13) % 12 * np.pi / 6
    profile = [(radius, bottom), (top_radius, top)]
    profile = [(0, bottom), *profile, (0, top)] if capped else profile
    rings = [
        np.stack([r * np.cos(angles), np.full(13, y), r * np.sin(angles)], 1) for r, y in profile
    ]
    for lower_ring, upper_ring in pairwise(rings):
        for i in range(12):
            yield from (
                lower_ring[i],
                upper_ring[i],
                upper_ring[i + 1],
                lower_ring[i],
                upper_ring[i + 1],
                lower_ring[i + 1],
            )


def build_lamp_glb(color, extras=None, **overrides):
    """The lamp is 0.5 m high. `overrides` replaces top-level keys of the glTF document."""
    parts = (0, 0.03, 0.1, 0.1, True), (0.03, 0.3, 0.02, 0.02, True), (0.24, 0.5, 0.2, 0.13, False)
    vertices = np.array([vertex for part in parts for vertex in _iter_tube_vertices(*part)], "<f4")
    material = {
        "baseColorFactor": [(value / 255) ** 2.2 for value in color] + [1],
        "metallicFactor": 0,
    }
    bounds = {"min": vertices.min(0).tolist(), "max": vertices.max(0).tolist()}
    document = {
        "asset": {"version": "2.0", "extras": extras or {}},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": material, "doubleSided": True}],
        "accessors": [
            {
                "bufferView": 0,
                "componentType": 5126,
                "count": len(vertices),
                "type": "VEC3",
                **bounds,
            }
        ],
        "bufferViews": [{"buffer": 0, "byteLength": vertices.nbytes}],
        "buffers": [{"byteLength": vertices.nbytes}],
    } | overrides
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", vertices.nbytes, b"BIN") + vertices.tobytes()
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
