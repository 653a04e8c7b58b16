"""Connecting the driver to an existing Ray cluster. Ray is imported only to connect."""

import contextlib
import logging
import os
import signal
import socket
import sys
from collections.abc import Iterator

from blender_addon.pipeline.backend import Backend
from blender_addon.pipeline.job import LogMessage
from blender_addon.pipeline.resources import ResourceRequest
from lightdata.errors import LumifarmError, format_error_line
from lightdata.formatting import format_count

_CONNECT_TIMEOUT_SECONDS = 10


def validate_address(address: str) -> None:
    """Reject an address that Ray would retry for minutes, or for which it would start a cluster."""
    if address == "auto":
        return
    if address.startswith(("http://", "https://")):
        raise LumifarmError(
            f"{address} is a dashboard; use `ray job submit --address {address} -- lumifarm "
            "render ...`, or give --address HOST:6379"
        )
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65_535:
        raise LumifarmError(
            f"--address must be auto, HOST:PORT or ray://HOST:PORT, not {address!r}"
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise LumifarmError(f"no Ray cluster answers at {address}: {error}") from None


@contextlib.contextmanager
def open_ray_backend(
    address: str, request: ResourceRequest, view_count: int, log_message: LogMessage
) -> Iterator[Backend]:
    """Uses whatever authentication the user has configured for the cluster."""
    log_message(f"rendering {format_count(view_count, 'view')} on the Ray cluster at {address}")
    # Ray reads these on import. Without the first, a call after `shutdown` would start a cluster.
    os.environ.update(RAY_ENABLE_AUTO_CONNECT="0", RAY_ENABLE_UV_RUN_RUNTIME_ENV="0")
    import ray

    from .ray import RayBackend

    sigterm_handler = signal.getsignal(signal.SIGTERM)
    try:
        try:
            # Ray lets workers import from the current directory, where assets may hold scripts.
            with contextlib.chdir(sys.prefix):
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError) as error:
            reason = format_error_line(error.__cause__ or error)
            if reason.startswith("No node info"):
                reason = "this machine is not one of its nodes; use ray://HOST:10001"
            raise LumifarmError(f"cannot join the Ray cluster at {address}: {reason}") from None
        signal.signal(signal.SIGTERM, sigterm_handler)  # Ray has replaced it
        yield RayBackend(request, view_count)
    finally:
        ray.shutdown()
