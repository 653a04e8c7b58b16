"""Splits a process's CPU time into phases, from Blender's render handlers alone.

It uses none of the renderer's code, so it measures any revision and the baseline in the same way.
"""

import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any, Literal

Phase = Literal["other", "update", "trace", "denoise"]

_DENOISER_SCENE = "Lumifarm denoiser"
_TRACING = re.compile(r"\bSample \d+/\d+|\| (Denoising|Loading denoising kernels)")
_UPDATING = re.compile(r"\| (Synchronizing|Initializing|Updating|Waiting|Loading render kernels)")


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0
    host_seconds: float = 0.0  # CPU time outside path tracing and denoising
    update_seconds: float = 0.0  # the part of `host_seconds` that updates Cycles' scene
    render_calls: float = 0.0  # Cycles sessions that traced samples
    denoise_calls: float = 0.0  # renders of the denoiser scene; Cycles' own denoising is no call

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __truediv__(self, divisor: float) -> "Cost":
        return Cost(*(value / divisor for value in astuple(self)))


class Profiler:
    def __init__(self) -> None:
        self._seconds: dict[Phase, float] = {"other": 0, "update": 0, "trace": 0, "denoise": 0}
        self._entry_counts: Counter[Phase] = Counter()
        self._phase: Phase = "other"
        self._in_denoiser_scene = False
        self._cpu_start, self._wall_start = time.process_time(), time.monotonic()

    def start_render(self, scene_name: str) -> None:
        self._in_denoiser_scene = scene_name.startswith(_DENOISER_SCENE)
        self.enter_phase("other" if self._in_denoiser_scene else "update")

    def record_status(self, status: str) -> None:
        if self._in_denoiser_scene:
            self.enter_phase("denoise")
        elif _TRACING.search(status):
            self.enter_phase("trace")
        else:
            self.enter_phase("update" if _UPDATING.search(status) else "other")

    def enter_phase(self, phase: Phase) -> None:
        now = time.process_time()
        self._seconds[self._phase] += now - self._cpu_start
        self._entry_counts[phase] += phase != self._phase
        self._phase, self._cpu_start = phase, now

    def get_cost(self) -> Cost:
        """Return the cost since construction."""
        self.enter_phase(self._phase)
        seconds, counts = self._seconds, self._entry_counts
        return Cost(
            cpu_seconds=sum(seconds.values()),
            wall_seconds=time.monotonic() - self._wall_start,
            host_seconds=seconds["other"] + seconds["update"],
            update_seconds=seconds["update"],
            render_calls=counts["trace"],
            denoise_calls=counts["denoise"],
        )


@contextmanager
def profile_renders() -> Iterator[Profiler]:
    import bpy

    profiler = Profiler()

    def handle_start(scene: Any, *_: Any) -> None:
        profiler.start_render(scene.name)

    def handle_status(status: str, *_: Any) -> None:
        profiler.record_status(status)

    def handle_end(*_: Any) -> None:
        profiler.enter_phase("other")

    events = {"render_pre": handle_start, "render_stats": handle_status, "render_post": handle_end}
    for event, handler in events.items():
        getattr(bpy.app.handlers, event).append(bpy.app.handlers.persistent(handler))
    try:
        yield profiler
    finally:
        for event, handler in events.items():
            getattr(bpy.app.handlers, event).remove(handler)
