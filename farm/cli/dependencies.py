"""Errors that name the missing dependency, raised before a command tries to import it."""

import platform
import sys
from importlib.util import find_spec

from lightdata.errors import LumifarmError

# What the bpy wheel links against but does not include, as Debian and Ubuntu name it.
SYSTEM_PACKAGES = "libgl1 libegl1 libsm6 libxfixes3 libxi6 libxkbcommon0 libxrender1 libxxf86vm1"

_BPY_PYTHONS = {(3, 11): "4.5", (3, 13): "5.2"}  # each bpy wheel is built for one Python
# The markers of the `farm` extra in pyproject.toml exclude these platforms.
_INTEL_MAC = ("Darwin", "x86_64")
_PLATFORMS_WITHOUT_RAY = (_INTEL_MAC, ("Windows", "ARM64"))
_EXTRAS = {
    **dict.fromkeys(("bpy", "ray"), "farm"),
    **dict.fromkeys(("filelock", "objaverse", "open_clip"), "retrieve"),
}


def require_modules(*modules: str) -> None:
    """Raise LumifarmError unless all `modules` are installed. None is imported."""
    for module in modules:
        if module not in sys.modules and find_spec(module) is None:
            raise LumifarmError(_format_install_hint(module))


def load_blender() -> None:
    """Import bpy into this process."""
    require_modules("bpy")
    try:
        import bpy  # noqa: F401
    except ImportError as error:
        raise LumifarmError(
            f"Blender cannot be loaded: {error}. "
            f"On Debian or Ubuntu, run: sudo apt-get install {SYSTEM_PACKAGES}"
        ) from None


def _format_install_hint(module: str) -> str:
    system, machine = host = platform.system(), platform.machine()
    if module == "ray" and host in _PLATFORMS_WITHOUT_RAY:
        return f"Ray has no package for {system} on {machine}; render without --address"
    if module == "bpy" and system == "Linux" and machine != "x86_64":
        return (
            f"Blender has no Python module for Linux on {machine}, so none was installed; "
            "install your distribution's Blender, and render with `blender -b -P farm/render.py`"
        )
    if module == "bpy" and host == _INTEL_MAC and sys.version_info[:2] != (3, 11):
        return (
            "on an Intel Mac, Blender has a module only for Python 3.11, so none was installed; "
            "install Lumifarm on Python 3.11, or render with `blender -b -P farm/render.py`"
        )
    if module == "bpy" and sys.version_info[:2] not in _BPY_PYTHONS:
        choices = " or ".join(f"{a}.{b} (Blender {bpy})" for (a, b), bpy in _BPY_PYTHONS.items())
        return (
            f"Blender has no module for Python {sys.version_info[0]}.{sys.version_info[1]}, "
            f"so none was installed; install Lumifarm on Python {choices}, "
            "or render with `blender -b -P farm/render.py`"
        )
    return f"{module} is not installed; run: pip install 'lumifarm[{_EXTRAS[module]}]'"
