"""Runs Blender's importer for each model format."""

import codecs
import json
import os
import shutil
from pathlib import Path
from urllib.parse import quote, unquote

import bpy

from lightdata.errors import LumifarmError
from lightdata.filesystem import temporary_directory

from ..blender.compat import import_fbx
from ..core.naming import USD_SUFFIXES, fold_name
from .external_files import ExternalFiles, get_file_name
from .path_resolution import find_companion_file, read_gltf_document, read_obj_libraries
from .shader_fixes import convert_unlit_materials
from .warnings import MISSING_TEXTURES, WarningCollector


def start_empty_file() -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def run_importer(path: Path, external_files: ExternalFiles, warnings: WarningCollector) -> None:
    start_empty_file()
    suffix = fold_name(path.suffix)
    if suffix in USD_SUFFIXES:
        _import_usd(path, external_files, warnings)
    elif suffix == ".obj":
        _import_obj(path, external_files, warnings)
    elif suffix == ".fbx":
        import_fbx(str(path))
    else:
        _import_gltf(path, external_files)


def _import_gltf(path: Path, external_files: ExternalFiles) -> None:
    """Import a normalized copy: the importer rejects a byte-order mark and needs exact paths."""
    document = read_gltf_document(path)
    for key in ("buffers", "images"):
        for resource in document.get(key, ()):
            if resource.get("uri", "data:").startswith("data:"):
                continue
            file = path.parent / unquote(resource["uri"]).replace("\\", "/")
            if key == "buffers":
                file = _find_geometry_file(path, file)
                external_files.files.add(file)
            resource["uri"] = quote(os.fsencode(file))
    is_text = bool(document) and not _starts_with(path, b"glTF")
    with temporary_directory() as directory:
        copy_path = directory / path.name if is_text else path
        if is_text:
            copy_path.write_text(json.dumps(document))
        bpy.ops.import_scene.gltf(filepath=str(copy_path), import_pack_images=False)
    convert_unlit_materials()


def _find_geometry_file(model: Path, stored_path: Path) -> Path:
    if resolved := find_companion_file(model, stored_path):
        return resolved
    raise LumifarmError(f"the geometry file {stored_path.name} is missing")


def _import_obj(path: Path, external_files: ExternalFiles, warnings: WarningCollector) -> None:
    default_library = path.with_suffix(".mtl")  # the importer reads it even without an mtllib line
    declared = read_obj_libraries(path)
    resolved = {
        stored_path: find_companion_file(path, stored_path)
        for stored_path in (*declared, default_library)
    }
    libraries = list(dict.fromkeys(filter(None, resolved.values())))
    external_files.files.update(libraries)
    for stored_path in declared:
        if not resolved[stored_path] and not resolved[default_library]:
            external_files.files.add(stored_path)
            warnings.add("surfaces are gray, as their material file is missing", stored_path.name)
    nonstandard = [file for file in (path, *libraries) if _needs_normalization(file)]
    if nonstandard or not set(libraries) <= set(resolved):
        _import_normalized_obj(path, libraries)
    else:
        bpy.ops.wm.obj_import(filepath=str(path))


def _needs_normalization(path: Path) -> bool:
    """Detect a byte-order mark (the importer skips that line) or bare CRs (it ignores them)."""
    with path.open(encoding="latin-1") as file:
        if "\0" in file.read(8):
            raise LumifarmError(f"{path.name} is not UTF-8 text; save it as UTF-8")
        while file.read(1 << 20):  # populates `file.newlines`
            pass
        newlines = file.newlines
    return _starts_with(path, codecs.BOM_UTF8) or newlines not in (None, "\n", "\r\n")


def _import_normalized_obj(path: Path, libraries: list[Path]) -> None:
    """Import a copy with LF line endings and one material library under the default name."""
    with temporary_directory() as directory:
        copy_path = directory / path.name
        for target, sources in ((copy_path, [path]), (copy_path.with_suffix(".mtl"), libraries)):
            with target.open("w", encoding="utf-8", errors="surrogateescape") as copy:
                for source in sources:
                    with source.open(encoding="utf-8-sig", errors="surrogateescape") as file:
                        shutil.copyfileobj(file, copy)
                    copy.write("\n")
        bpy.ops.wm.obj_import(filepath=str(copy_path))
    for image in bpy.data.images:
        if Path(image.filepath).is_relative_to(directory):
            image.filepath = str(libraries[0].parent / Path(image.filepath).relative_to(directory))


def _starts_with(path: Path, prefix: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(prefix)) == prefix


def _import_usd(path: Path, external_files: ExternalFiles, warnings: WarningCollector) -> None:
    if not bpy.app.build_options.usd:
        raise LumifarmError("this Blender was built without USD support")
    if hasattr(bpy.utils, "expose_bundled_modules"):
        bpy.utils.expose_bundled_modules()
    from pxr import Tf, Usd, UsdUtils

    try:
        layers, _, unresolved = UsdUtils.ComputeAllDependencies(str(path))
    except Tf.ErrorException:  # the importer reports the cause
        layers, unresolved = [], []
    moved = {}
    external_files.files.update(
        file for layer in layers if (file := Path(layer.realPath)).is_file()
    )
    for file in (path.parent / name for name in unresolved):
        if fold_name(file.suffix) in USD_SUFFIXES:
            external_files.files.add(file)
            warnings.add("left out missing USD layers", file.name)
        elif fold_name(file.suffix) in bpy.path.extensions_image:
            if resolved := external_files.find(str(file)):
                moved[get_file_name(file)] = str(resolved)
            else:
                warnings.add(MISSING_TEXTURES, get_file_name(file))
    with temporary_directory() as directory:
        if moved:  # the importer creates no image for a stale path, so it cannot be relinked later
            flattened = Usd.Stage.Open(str(path)).Flatten()
            UsdUtils.ModifyAssetPaths(
                flattened,
                lambda old: old if Path(old).is_file() else moved.get(get_file_name(old), old),
            )
            flattened.Export(str(path := directory / "relinked.usdc"))
        bpy.ops.wm.usd_import(filepath=str(path), import_proxy=False, import_render=True)
