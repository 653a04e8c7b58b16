"""All the passes of one view."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lightdata.photometry import compute_brightness
from lightdata.records import Camera, Shot
from lightdata.shards import ViewImages

from ..blender.images import ImageEncoder
from ..core.recipe import Recipe
from . import frame_validation
from .ambient import AmbientPasses
from .context import AmbientFrame, ViewContext
from .denoiser import Denoiser
from .direct import DirectPasses
from .emitter_bake import bake_emitter_proxy
from .emitter_fit import EmitterProxy
from .engine import Layers
from .instancing import instance_large_meshes
from .masks import MoverMasker
from .plain import PlainPasses, render_plain_direct, should_trace_plainly
from .render_scene import MOVER_INDEX, RenderScene
from .sample_counts import SAMPLE_COUNTS
from .temporal_filter import compute_filter_weights
from .tracer import Tracer


class ViewRejectedError(Exception):
    """The view is unusable as training data. The message gives the reason."""


@dataclass(frozen=True)
class ViewPasses:
    plate: Layers
    frames: list[AmbientFrame]
    directs: list[np.ndarray]  # empty for a prop
    direct_brightness: list[float]
    ambient_scale: float


class ViewRenderer:
    """Renders and encodes the views of one `RenderScene`."""

    def __init__(
        self,
        render_scene: RenderScene,
        recipe: Recipe,
        scratch_directory: Path,
        thread_count: int,
        on_gpu: bool,
    ) -> None:
        self._render_scene, self._recipe, self._on_gpu = render_scene, recipe, on_gpu
        instance_large_meshes(render_scene.scene, render_scene.room_objects)
        self._tracer = Tracer(render_scene.scene, thread_count, on_gpu)
        self._denoiser = Denoiser(scratch_directory, recipe, thread_count, on_gpu)
        self._encoder = ImageEncoder(scratch_directory, recipe.compression)
        self._thread_count = thread_count
        self._baked: tuple[str, EmitterProxy | None] | None = None

    def set_up(self, shot: Shot) -> EmitterProxy | None:
        """Load the shot's mover and return its emitter proxy, which is baked once per mover."""
        mover = self._render_scene.set_mover(shot.kind, shot.mover)
        if shot.kind == "prop":
            return None
        if self._baked is None or self._baked[0] != shot.mover:
            self._baked = shot.mover, bake_emitter_proxy(mover, self._recipe, self._thread_count)
        return self._baked[1]

    def render(self, shot: Shot, camera: Camera, seed: int) -> ViewPasses:
        emitter = self.set_up(shot)
        scene, tracer, recipe, poses = self._render_scene, self._tracer, self._recipe, shot.poses
        counts = SAMPLE_COUNTS[recipe.quality]
        context = ViewContext(scene, tracer, self._denoiser, counts, seed, recipe.passes)
        scene.set_camera(camera)
        scene.set_lighting(shot.ambient, level=1, gain=0)
        # For a single light source, the light tree is slower and no less noisy.
        scene.scene.cycles.use_light_tree = scene.has_room_lights
        tracer.reset_persistent_data()
        scene.mover.set_pose(poses[len(poses) // 2])
        area = float((tracer.trace_surfaces(through_glass=True)["index"] == MOVER_INDEX).mean())
        is_plain = should_trace_plainly(counts.full * recipe.resolution**2, area, self._on_gpu)
        radius = float(np.linalg.norm(scene.mover.get_triangles()[..., :2], axis=-1).max())
        weights = compute_filter_weights(poses, radius)

        scene.mover.set_hidden(True)
        masker = MoverMasker(scene, tracer)
        ambient: PlainPasses | AmbientPasses
        if is_plain:
            ambient = PlainPasses(context, masker)
        else:
            ambient = AmbientPasses(context, masker, weights, area)
        scene.mover.set_hidden(False)
        plate_brightness = compute_brightness(ambient.plate["color"])
        if plate_brightness < frame_validation.MIN_PLATE_BRIGHTNESS:
            raise ViewRejectedError(
                "the plate is nearly black: no daylight or light of the room reaches it"
            )
        plate, frames = ambient.plate, ambient.render_frames(poses)
        del ambient  # its probes are large

        directs, levels = [], []
        if shot.kind == "fixture":
            scene.set_lighting(shot.ambient, level=0, gain=1)
            scene.scene.cycles.use_light_tree = False
            seen = [frame.seen for frame in frames]
            if is_plain:
                directs = render_plain_direct(context, poses, seen)
            else:
                direct = DirectPasses(context, emitter)
                directs = direct.render_frames(poses, weights, seen, masker.glass)
            levels = [compute_brightness(d, ~f.mask) for d, f in zip(directs, frames, strict=True)]
        scale = frame_validation.compute_ambient_scale(shot.ambient.ratio, plate_brightness, levels)
        return ViewPasses(plate, frames, directs, levels, scale)

    def encode(self, passes: ViewPasses) -> ViewImages:
        images: dict[int | None, dict[str, bytes]] = {}
        images[None] = self._encode_layers(passes.plate, passes.ambient_scale)
        for index, frame in enumerate(passes.frames):
            images[index] = self._encode_layers(frame.layers, passes.ambient_scale)
            images[index]["mask.png"] = self._encoder.encode_mask_png(frame.mask)
        for index, direct in enumerate(passes.directs):
            images[index]["direct.exr"] = self._encoder.encode_half_exr(direct)
        return images

    def _encode_layers(self, layers: Layers, ambient_scale: float) -> dict[str, bytes]:
        files = {"ambient.exr": self._encoder.encode_half_exr(layers["color"] * ambient_scale)}
        for name in self._recipe.passes:
            encode = (
                self._encoder.encode_float_exr if name == "depth" else self._encoder.encode_half_exr
            )
            files[f"{name}.exr"] = encode(layers[name])
        return files
