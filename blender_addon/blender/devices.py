"""Choosing the device that Cycles renders on, and checking that it does render there."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import bpy

from lightdata.errors import LumifarmError

from ..core.recipe import Device
from ..gpu.capacity import CONCURRENT_STATES_FACTOR
from ..gpu.errors import GpuError
from ..gpu.kernel_cache import KernelCache, configure_kernel_cache
from .gpu_output import detect_gpu_errors

_BACKENDS = ("OPTIX", "CUDA", "HIP", "METAL", "ONEAPI")  # the fastest for a card comes first
_WARM_UP_RESOLUTION = 16


class Gpu:
    """The GPUs that are enabled in this process, which Cycles uses as one device."""

    def __init__(self, backend: str, names: dict[str, str]) -> None:
        """`names` maps Cycles' device IDs to display names."""
        self._backend, self._device_ids = backend, set(names)
        self.name = f"{', '.join(names.values())} ({backend})"
        build = f"{bpy.app.version_string} {bpy.app.build_hash.decode()}"
        self.kernel_cache = KernelCache(self.name, build)
        self._is_warm = False
        preferences = _get_preferences()
        preferences.compute_device_type = backend
        for entry in preferences.get_devices_for_type(backend):
            entry.use = entry.id in names

    def warm_up(self) -> None:
        """Compile or load the kernels, by rendering an empty scene. Later calls do nothing."""
        if self._is_warm:
            return
        for previous in bpy.data.scenes:  # frees the memory and context of a failed render
            previous.render.use_persistent_data = False
        scene = bpy.data.scenes.new("Lumifarm warm-up")
        camera = bpy.data.cameras.new(scene.name)
        scene.camera = bpy.data.objects.new(scene.name, camera)
        scene.render.engine = "CYCLES"
        scene.render.resolution_x = scene.render.resolution_y = _WARM_UP_RESOLUTION
        scene.cycles.device, scene.cycles.samples, scene.cycles.use_denoising = "GPU", 1, False
        try:
            with self.kernel_cache.lock_until_compiled(), self.check_renders():
                if "FINISHED" not in bpy.ops.render.render(scene=scene.name):
                    raise GpuError(f"Blender canceled the warm-up render on {self.name}")
        finally:
            bpy.data.batch_remove([scene.camera, camera, scene])
        self._is_warm = True

    @contextlib.contextmanager
    def check_renders(self) -> Iterator[None]:
        """Raise GpuError if a render in the block failed on the GPU, or could not select it."""
        with detect_gpu_errors():
            yield
            # Cycles uses the CPU, with no message, if no enabled entry is an available device.
            enabled = _get_preferences().get_compute_device_type() == self._backend
            entries = _list_gpus(self._backend) if enabled else []
            if {entry.id for entry in entries if entry.use} != self._device_ids:
                raise GpuError(f"{self.name} is no longer the device that Cycles renders on")


def find_gpus(device: Device) -> list[str]:
    """The GPUs that `device` selects here. Asking for a GPU that is missing is an error."""
    return list(_select_backend(device)[1].values())


def enable_gpu(device: Device, max_gpu_count: int | None = None) -> Gpu | None:
    """Enable the GPUs that `device` selects in this process; None if it selects the CPU."""
    backend, names = _select_backend(device)
    if not names:
        return None
    os.environ.setdefault("CYCLES_CONCURRENT_STATES_FACTOR", CONCURRENT_STATES_FACTOR)
    return Gpu(backend, dict(list(names.items())[:max_gpu_count]))


def enable_device(device: Device) -> str:
    """Like `enable_gpu`, for callers that need only the name of what will render."""
    gpu = enable_gpu(device)
    return gpu.name if gpu else "CPU"


def _get_preferences() -> Any:
    return bpy.context.preferences.addons["cycles"].preferences


def _list_gpus(backend: str) -> list[Any]:
    """Blender 5.3 also lists a GPU whose driver is too old, and then renders on the CPU."""
    return [
        entry
        for entry in _get_preferences().get_devices_for_type(backend)
        if entry.type == backend and getattr(entry, "meets_driver_requirement", True)
    ]


def _select_backend(device: Device) -> tuple[str, dict[str, str]]:
    if device == "cpu":
        return "NONE", {}
    configure_kernel_cache()  # listing the devices initializes CUDA
    bpy.context.preferences.use_preferences_save = False  # and adds entries to the preferences
    built_in = {entry[0] for entry in _get_preferences().get_device_types(bpy.context)}
    for backend in _BACKENDS if device in ("auto", "gpu") else (device.upper(),):
        if backend in built_in and (entries := _list_gpus(backend)):
            return backend, {entry.id: entry.name for entry in entries}
    if device != "auto":
        raise LumifarmError(
            f"device is {device!r}, but Cycles finds no such GPU with a supported driver "
            "on this machine"
        )
    return "NONE", {}
