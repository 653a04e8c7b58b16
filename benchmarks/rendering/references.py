"""A disk cache of one case's plain renders."""

import hashlib
import os
import sys
from pathlib import Path

import numpy as np

from tests.support.plain_render import Light, PlainScene, open_tuned_scene

REFERENCE_SAMPLES, PLATE_SAMPLES, REFERENCE_SEED = 512, 192, 11
_FINGERPRINT_FILE = "fingerprint.npy"


class PlainRenderCache:
    """An entry is identified by a one-sample render, of which at most 0.2% may differ."""

    def __init__(
        self, root: Path, name: str, blend_path: Path, frames: list[int], use_gpu: bool
    ) -> None:
        self._blend_path, self._frames, self._use_gpu = blend_path, frames, use_gpu
        scene = PlainScene(blend_path, "both", use_gpu)
        fingerprint = np.stack([scene.render(frame, 1, denoise=False) for frame in frames])
        for path in sorted(root.glob(f"{name}-*/{_FINGERPRINT_FILE}")):
            if _is_same_render(np.load(path), fingerprint):
                self.directory = path.parent
                return
        self.directory = root / f"{name}-{hashlib.sha256(fingerprint.tobytes()).hexdigest()[:12]}"
        self.directory.mkdir(parents=True, exist_ok=True)
        _save_atomically(self.directory / _FINGERPRINT_FILE, fingerprint)

    def get_references(self, light: Light) -> np.ndarray:
        samples = PLATE_SAMPLES if light == "plate" else REFERENCE_SAMPLES
        return self.get_images(light, samples, REFERENCE_SEED)

    def get_images(self, light: Light, samples: int, seed: int) -> np.ndarray:
        """Return the denoised frames, stacked. The plate has one frame."""
        path = self.directory / f"{light}-{samples}-{seed}.npy"
        if not path.is_file():
            print(f"rendering {path}", file=sys.stderr, flush=True)
            scene = open_tuned_scene(self._blend_path, light, self._use_gpu)
            frames = self._frames[:1] if light == "plate" else self._frames
            _save_atomically(path, np.stack([scene.render(f, samples, seed) for f in frames]))
        return np.load(path)


def _save_atomically(path: Path, array: np.ndarray) -> None:
    temporary_path = path.with_suffix(f".{os.getpid()}.npy")
    np.save(temporary_path, array)
    temporary_path.replace(path)


def _is_same_render(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and bool(
        np.isclose(first, second, rtol=0.01, atol=1e-5).mean() > 0.998
    )
