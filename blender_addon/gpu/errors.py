"""Detecting GPU failures in Blender's output.

Cycles logs every device error (`Device::set_error`), but an operator can still return FINISHED
with wrong pixels. Blender 4 logs to standard error, and Blender 5 to standard output.
"""

import re

from lightdata.errors import LumifarmError, format_error_line

CAPTURE_PREFIX = "gpu-output-"  # of a file in the temporary directory; a crash leaves it there
_DEVICE_ERROR = re.compile(
    r"System is out of GPU"
    r"| in (CUDA|HIP) queue "
    r"| in (cu|hip|optix)[A-Z]\w*\("
    r"|Failed to (initialize|retain|create|load) (CUDA|HIP|OptiX) "
    r"|oneAPI .*runtime exception"
    r"|(OIDN|OpenImageDenoise) error: "
    r"|Refer to the Cycles GPU rendering documentation"  # follows a device's first error
)
_OUT_OF_MEMORY = re.compile(r"out.of.(gpu|device.memory|memory)", re.IGNORECASE)


class GpuError(LumifarmError):
    """The GPU failed or was not used, so the pixels of the current view are invalid."""


class GpuMemoryError(GpuError):
    """The GPU ran out of memory."""


def check_gpu_output(output: str) -> None:
    """Raise GpuError if `output` contains a device error."""
    lines = output.splitlines()
    if error_lines := [line for line in lines if _DEVICE_ERROR.search(line)]:
        if memory_line := next(filter(_OUT_OF_MEMORY.search, error_lines + lines), None):
            raise GpuMemoryError(f"the GPU ran out of memory: {format_error_line(memory_line)}")
        raise GpuError(f"the GPU failed: {format_error_line(error_lines[0])}")
