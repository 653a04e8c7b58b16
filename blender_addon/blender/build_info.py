"""The version, denoiser and color configuration of this Blender."""

import bpy
from mathutils import Color

from lightdata.errors import LumifarmError
from lightdata.version import VERSION


def has_denoiser() -> bool:
    import _cycles  # importable only after bpy

    return bool(_cycles.with_openimagedenoise)


def require_denoiser(denoise: bool) -> None:
    if denoise and not has_denoiser():
        raise LumifarmError(
            "this Blender has no denoiser (Open Image Denoise). Use a build from blender.org, or "
            "accept noisy images: set `denoise = false` in the recipe, or clear the panel's Denoise"
        )


def get_software_versions() -> dict[str, str]:
    return {
        "lumifarm": VERSION,
        "blender": ".".join(map(str, bpy.app.version)),
        "denoiser": "OIDN" if has_denoiser() else "none",
    }


def check_color_space() -> None:
    """A studio's OpenColorIO configuration can make Blender render in other primaries."""
    red = Color((1, 0, 0)).from_scene_linear_to_rec709_linear()
    if abs(red.r - 1) + abs(red.g) + abs(red.b) > 0.01:
        raise LumifarmError(
            "this Blender's working color space is not linear Rec.709; "
            "unset the OCIO environment variable"
        )
