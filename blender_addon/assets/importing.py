"""Loads a model into an empty file, as the plain meshes and lights that it renders as."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy

from lightdata.errors import LumifarmError
from lightdata.records import Credit
from scenes.build import build

from ..core.naming import MODEL_SUFFIXES, fold_name
from .blend_files import open_blend
from .credit_parser import read_credit
from .errors import MachineFaultError
from .evaluated_scene import evaluate_scene
from .external_files import (
    ExternalFiles,
    find_dependencies,
    get_file_name,
    pack_image,
    strip_directories,
)
from .flattening import flatten_scene
from .formats import run_importer, start_empty_file
from .hashing import hash_builtin, hash_model
from .record import get_blender_version
from .shader_fixes import remove_textures, repair_materials
from .shaders import iter_node_instances, list_shader_trees
from .warnings import MISSING_TEXTURES, WarningCollector

MAX_BYTES = 4 << 30
MAX_TRIANGLES = 30_000_000  # counting every instance
_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class ImportedModel:
    sha256: str  # of the model and its dependencies
    credit: Credit
    files: tuple[Path, ...] = ()  # its dependencies, including missing ones
    warnings: tuple[str, ...] = ()
    unit: float = 1.0  # meters per unit, as declared by the file


def import_model(path: Path, max_triangles: int = MAX_TRIANGLES) -> ImportedModel:
    """Replace the open file with the model. Error messages omit the file name.

    The scene then contains only meshes, lights and marked Empties, with no parents, modifiers or
    animation. Instances share their mesh. Textures are packed, and missing ones are removed.
    """
    path = path.absolute()
    validate_file(path, MODEL_SUFFIXES)
    external_files, warnings = ExternalFiles(path), WarningCollector()
    scene, layer = _load_file(path, external_files, warnings)
    unit = scene.unit_settings.scale_length if scene.unit_settings.system != "NONE" else 1.0
    _relink_files(scene, external_files, warnings)
    evaluated = evaluate_scene(scene, layer, warnings, max_triangles)
    if not evaluated.triangle_count:
        raise LumifarmError("the model has no surfaces that would render")
    flatten_scene(evaluated, scene.world)
    repair_materials(warnings)
    _pack_textures(external_files, warnings)
    bpy.context.view_layer.update()
    files = tuple(sorted(external_files.files - {path}))
    sha256 = hash_model(path, files)
    return ImportedModel(sha256, read_credit(path), files, warnings.format_lines(), unit)


def import_builtin(kind: str, name: str) -> ImportedModel:
    start_empty_file()
    build(kind, name, bpy.context.scene.collection)
    bpy.context.view_layer.update()
    return ImportedModel(hash_builtin(kind, name), Credit(name, "Lumifarm", "CC0-1.0"))


def save_packed(path: Path) -> None:
    """Save the open file with all images packed, and without the paths of their sources."""
    for image in bpy.data.images:
        if image.users and not image.packed_file:
            pack_image(image)
    strip_directories()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # otherwise Blender keeps it as a .blend1
    try:
        bpy.ops.wm.save_as_mainfile(
            filepath=str(path.absolute()), copy=True, compress=False, relative_remap=False
        )
    except RuntimeError as error:
        raise MachineFaultError(f"cannot write {path}: {error}") from None


def validate_file(path: Path, suffixes: tuple[str, ...]) -> None:
    if fold_name(path.suffix) not in suffixes:
        raise LumifarmError(f"the file type {path.suffix!r} is not one of {', '.join(suffixes)}")
    try:
        with path.open("rb") as file:
            header = file.read(len(_LFS_POINTER))
    except OSError as error:
        raise LumifarmError(f"the file cannot be read: {error.strerror}") from None
    if not header:
        raise LumifarmError("the file is empty")
    if header == _LFS_POINTER:
        raise LumifarmError("the file is only a Git LFS pointer; run `git lfs pull`")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise LumifarmError(f"the file has {size:,} bytes, over the limit of {MAX_BYTES >> 30} GB")


def _load_file(
    path: Path, external_files: ExternalFiles, warnings: WarningCollector
) -> tuple[Any, Any]:
    try:
        if fold_name(path.suffix) == ".blend":
            return open_blend(path, external_files, warnings)
        run_importer(path, external_files, warnings)
    except RuntimeError as error:  # an operator failed; the message may include a traceback
        lines = [line for line in str(error).splitlines() if line and line[:9] != "Location:"]
        reason = lines[-1].removeprefix("Error: ").replace(str(path), path.name) if lines else ""
        raise LumifarmError(f"Blender {get_blender_version()} cannot read it: {reason}") from None
    return bpy.context.scene, bpy.context.view_layer


def _relink_files(scene: Any, external_files: ExternalFiles, warnings: WarningCollector) -> None:
    """Relink external files. Call this before evaluating the scene: modifiers read them too."""
    for block in find_dependencies(scene):
        if block.id_type == "IMAGE" and block.source != "GENERATED":
            external_files.relink_block(block)
        elif block.id_type in ("FONT", "CACHEFILE") and not external_files.relink_block(block):
            warnings.add("missing fonts or geometry caches", get_file_name(block.filepath))


def _pack_textures(external_files: ExternalFiles, warnings: WarningCollector) -> None:
    unreadable = {image for image in bpy.data.images if not pack_image(image)}
    scene = bpy.context.scene
    if any(
        getattr(instance.node, "image", True) in {None, *unreadable}
        for instance in iter_node_instances(scene.world)
    ):
        scene.world = None
    owners = (*bpy.data.materials, *bpy.data.lights, *bpy.data.worlds)
    used_nodes = [instance.node for owner in owners for instance in iter_node_instances(owner)]
    images = unreadable & {node.image for node in used_nodes if hasattr(node, "image")}
    for image in images:
        warnings.add(MISSING_TEXTURES, get_file_name(image.filepath) or image.name)
    remove_textures(unreadable)
    bpy.data.batch_remove(unreadable)
    for tree in list_shader_trees():
        for node in tree.nodes:
            if node.type == "TEX_IES" and node.mode == "EXTERNAL":
                _pack_ies_profile(node, external_files, warnings)


def _pack_ies_profile(node: Any, external_files: ExternalFiles, warnings: WarningCollector) -> None:
    if path := external_files.find(node.filepath):
        node.ies = bpy.data.texts.new(path.name)
        node.ies.write(path.read_text(encoding="latin-1"))
    else:
        warnings.add("missing IES profiles were left out", get_file_name(node.filepath))
    node.mode = "INTERNAL"
