"""Plain Cycles renders of a `lumifarm blend` file, with none of the renderer's own code."""

import tempfile
from pathlib import Path
from typing import Any, Literal

import bpy
import numpy as np

from lightdata.reader import decode_exr

Light = Literal["ambient", "direct", "both", "plate"]


class PlainScene:
    """Opens the file at `path` with only `light` enabled. `use_gpu` covers denoising too."""

    def __init__(self, path: Path, light: Light, use_gpu: bool = False) -> None:
        bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=False, use_scripts=False)
        self.scene = bpy.context.scene
        self.root = next(item for item in self.scene.objects if item.animation_data)
        self.mover = list(self.root.children)
        room = [item for item in self.scene.objects if item not in self.mover]
        if light == "direct":
            self.scene.world = None
            _disable_emitters(room)
        elif light != "both":
            _disable_emitters(self.mover)
        for part in self.mover if light == "plate" else ():
            part.hide_render = True
        self.scene.cycles.device = "GPU" if use_gpu else "CPU"
        self.scene.cycles.denoising_use_gpu = use_gpu
        self.scene.render.use_persistent_data = True
        settings = self.scene.render.image_settings
        settings.file_format, settings.color_mode, settings.color_depth = "OPEN_EXR", "RGB", "16"

    def write_frame(
        self, path: Path, frame: int, samples: int, seed: int = 7, denoise: bool = True
    ) -> None:
        cycles = self.scene.cycles
        cycles.samples, cycles.seed, cycles.use_denoising = samples, seed, denoise
        self.scene.frame_set(frame)
        self.scene.render.filepath = str(path)
        bpy.ops.render.render(write_still=True)

    def render(self, frame: int, samples: int, seed: int = 7, denoise: bool = True) -> np.ndarray:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "plain.exr")
            self.write_frame(path, frame, samples, seed, denoise)
            return decode_exr(path.read_bytes()).astype(np.float32)


def open_tuned_scene(path: Path, light: Light, use_gpu: bool) -> PlainScene:
    """Open a `PlainScene` with the light tree off for the direct pass, where that is faster."""
    plain = PlainScene(path, light, use_gpu)
    plain.scene.cycles.use_light_tree = light != "direct"
    return plain


def _disable_emitters(objects: list[Any]) -> None:
    for item in objects:
        item.hide_render |= item.type == "LIGHT"
        for slot in item.material_slots:
            if slot.material and slot.material.node_tree:
                _zero_emission(slot.material.node_tree)


def _zero_emission(tree: Any) -> None:
    strengths = {"EMISSION": "Strength", "BSDF_PRINCIPLED": "Emission Strength"}
    for node in tree.nodes:
        if node.type == "GROUP" and node.node_tree:
            _zero_emission(node.node_tree)
        elif node.type in strengths:
            socket = node.inputs[strengths[node.type]]
            for link in socket.links:
                tree.links.remove(link)
            socket.default_value = 0
