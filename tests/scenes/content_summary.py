"""python -m tests.scenes.content_summary

Summarizes what `build` creates for every built-in, and writes the table that
test_content_version.py compares with. Discrete data is hashed exactly. Floats differ in their last
bits between CPUs and NumPy versions, so they are reduced to checksums compared with a tolerance.
"""

import json
import re
import sys
import zlib
from functools import cache
from pathlib import Path

import bpy
import numpy as np

from scenes import catalog
from scenes.build import SHARP_ANGLE, build
from scenes.content_version import CONTENT_VERSION

TABLE_PATH = Path(__file__).with_name("content_summary.json")
COLUMNS = ("names and topology", "vertices", "texture coordinates", "lights", "material values")
CHECKSUM_TOLERANCE = 5e-5  # moving one vertex by 0.1 mm exceeds it
NODE_SETTINGS = ("operation", "attribute_name", "noise_dimensions", "offset", "blend_type")


def compute_float_checksum(arrays):
    """Return a weighted sum, in which equal and opposite changes do not cancel."""
    values = np.concatenate([[], *(np.ravel(array) for array in arrays)])
    weights = 1 + np.arange(len(values)) ** 2 * 7919 % 1009 / 1009
    return round(float((values * weights).sum()), 6)


def read_array(items, attribute, dtype, width=1):
    values = np.empty(len(items) * width, dtype)
    items.foreach_get(attribute, values)
    return values


def get_base_name(datablock):
    return re.sub(r"\.\d+$", "", datablock.name)


def read_input_values(node):
    return {
        socket.identifier: np.ravel(socket.default_value).tolist()
        for socket in node.inputs
        if socket.type in ("VALUE", "VECTOR", "RGBA")
    }


@cache
def read_default_input_values(node_type):
    tree = bpy.data.node_groups.new("defaults", "ShaderNodeTree")
    values = read_input_values(tree.nodes.new(node_type))
    bpy.data.node_groups.remove(tree)
    return values


def summarize_material(material):
    """Return its structure and values. Inputs at their defaults vary with the Blender version."""
    nodes = list(material.node_tree.nodes)
    structure, values = [get_base_name(material)], []
    for node in nodes:
        defaults = read_default_input_values(node.bl_idname)
        inputs = {k: v for k, v in read_input_values(node).items() if v != defaults.get(k)}
        settings = [getattr(node, name, None) for name in NODE_SETTINGS]
        structure.append((node.bl_idname, list(inputs), settings))
        values += inputs.values()
    structure += sorted(
        (
            nodes.index(link.from_node),
            link.from_socket.identifier,
            nodes.index(link.to_node),
            link.to_socket.identifier,
        )
        for link in material.node_tree.links
    )
    return structure, values


def summarize_builtin(kind, name):
    """Return one value for each of COLUMNS."""
    collection = bpy.data.collections.new(name)
    build(kind, name, collection)
    structure, vertices, coordinates, lights = [round(SHARP_ANGLE, 6)], [], [], []
    for item in collection.objects:
        data = item.data
        structure.append((get_base_name(item), get_base_name(data)))
        if item.type == "MESH":
            topology = (
                read_array(data.loops, "vertex_index", np.int32),
                read_array(data.polygons, "loop_start", np.int32),
                read_array(data.polygons, "material_index", np.int32),
            )
            structure.append(zlib.crc32(np.concatenate(topology).astype("<i4").tobytes()))
            vertices.append(read_array(data.vertices, "co", np.float32, 3))
            coordinates.append(read_array(data.attributes["grain"].data, "vector", np.float32, 3))
        else:
            structure.append((data.type, getattr(data, "shape", None), data.cycles.is_portal))
            sizes = [getattr(data, key, 0) for key in ("size", "size_y", "shadow_soft_size")]
            lights += [np.array(item.matrix_basis), data.color[:], data.energy, sizes]
    meshes = [item.data for item in collection.objects if item.type == "MESH"]
    slots = [material for mesh in meshes for material in mesh.materials]
    materials = list(dict.fromkeys(slots))
    structure.append([materials.index(material) for material in slots])
    material_values = []
    for material in materials:
        material_structure, values = summarize_material(material)
        structure.append(material_structure)
        material_values += values
    objects = list(collection.objects)
    bpy.data.batch_remove([*objects, *(item.data for item in objects), *materials, collection])
    checksums = map(compute_float_checksum, (vertices, coordinates, lights, material_values))
    return [f"{zlib.crc32(json.dumps(structure).encode()):08x}", *checksums]


def summarize_builtins():
    return {
        f"{kind} {name}": summarize_builtin(kind, name)
        for kind in ("room", "fixture", "prop")
        for name in catalog.list_names(kind)
    }


def list_changes(stored, actual):
    """Describe each difference in the built-ins of `stored`. New built-ins are not changes."""
    changes = [f"{key}: removed" for key in stored if key not in actual]
    for key in stored.keys() & actual.keys():
        for column, old, new in zip(COLUMNS, stored[key], actual[key], strict=True):
            if old != new and (isinstance(old, str) or abs(old - new) > CHECKSUM_TOLERANCE):
                changes.append(f"{key}: {column}")
    return sorted(changes)


def read_table():
    """Return the stored content version and the summary of each built-in."""
    table = json.loads(TABLE_PATH.read_text("utf-8"))
    return table.pop("content_version"), table


def write_table(summaries):
    rows = {"content_version": CONTENT_VERSION, **summaries}
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in rows.items())
    TABLE_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def main():
    version, stored = read_table()
    actual = summarize_builtins()
    if version == CONTENT_VERSION and list_changes(stored, actual):
        sys.exit("error: built-in content changed; first change CONTENT_VERSION")
    write_table(actual)


if __name__ == "__main__":
    main()
