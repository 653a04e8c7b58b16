"""Every difference between the supported Blender versions, 4.2 to 5.2."""

from typing import Any

import bpy

BLENDER_5 = bpy.app.version >= (5, 0, 0)


def ensure_node_tree(owner: Any) -> Any:
    """Return the shader tree of a material, light or world, and enable it if necessary."""
    if not BLENDER_5 or owner.node_tree is None:
        owner.use_nodes = True
    return owner.node_tree


def create_compositor_tree(scene: Any) -> Any:
    """Give `scene` an empty compositor tree, and return it."""
    if BLENDER_5:
        scene.compositing_node_group = bpy.data.node_groups.new("Lumifarm", "CompositorNodeTree")
        return scene.compositing_node_group
    scene.use_nodes = True
    scene.node_tree.nodes.clear()
    return scene.node_tree


def add_exr_output(tree: Any, directory: str, name: str) -> Any:
    """Add a node that writes `name`*.exr as uncompressed floats, and return its input."""
    node = tree.nodes.new("CompositorNodeOutputFile")
    if BLENDER_5:
        node.directory, node.file_name = directory, ""
        node.format.media_type = "IMAGE"
        node.file_output_items.new("RGBA", name)
    else:
        node.base_path, node.file_slots[0].path = directory, name
    node.format.file_format, node.format.color_mode = "OPEN_EXR", "RGB"
    node.format.color_depth, node.format.exr_codec = "32", "NONE"
    return node.inputs[0]


def get_pass_name(name: str) -> str:
    """Return this Blender's name for the render pass that Blender 5 calls `name`."""
    before_5 = {
        "Object Index": "IndexOB",
        "Emission": "Emit",
        "Diffuse Direct": "DiffDir",
        "Diffuse Color": "DiffCol",
        "Glossy Direct": "GlossDir",
        "Glossy Color": "GlossCol",
    }
    return name if BLENDER_5 else before_5.get(name, name)


def set_denoise_prefilter(node: Any, prefilter: bool) -> None:
    if BLENDER_5:
        node.inputs["Prefilter"].default_value = "Accurate" if prefilter else "None"
    else:
        node.prefilter = "ACCURATE" if prefilter else "NONE"


def set_sample_range(cycles: Any, start: int, count: int, total: int) -> None:
    """Take `count` samples from `start` on, out of one sequence of `total`."""
    if bpy.app.version >= (4, 4, 0):
        cycles.samples, cycles.use_sample_subset = total, True
        cycles.sample_subset_length = count
    else:
        # The default pattern depends on `samples`, so parts would not add up to the whole.
        cycles.samples, cycles.sampling_pattern = count, "TABULATED_SOBOL"
    cycles.sample_offset = start


# For a path property that may start with //, which 4.5 and later otherwise flag.
RELATIVE_PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5, 0) else set()

# File preferences under which saving writes the .blend and nothing else.
SAVE_PREFERENCES = {"file_preview_type": "NONE"} | (
    {"save_modified_images": "NEVER_SAVE"}
    if "save_modified_images" in bpy.types.PreferencesFilePaths.bl_rna.properties
    else {}
)


def get_active_tree(owner: Any) -> Any:
    """Return the shader tree that Cycles uses for a material, light or world, or None."""
    return owner.node_tree if owner and (BLENDER_5 or owner.use_nodes) else None


def import_fbx(path: str) -> None:
    if bpy.app.version >= (4, 5, 0):  # faster, and it reads ASCII files
        bpy.ops.wm.fbx_import(filepath=path)
    else:
        bpy.ops.import_scene.fbx(filepath=path, use_image_search=False)


def get_working_space() -> str:
    """Return the open file's working color space. Before Blender 5 it is fixed."""
    return str(bpy.data.colorspace.working_space) if BLENDER_5 else "Linear Rec.709"
