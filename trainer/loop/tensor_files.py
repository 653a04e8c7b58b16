"""Safetensors files whose header holds the SHA-256 of each tensor."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save, save_file
from torch import Tensor

from lightdata.errors import LumifarmError
from lightdata.hashing import hash_bytes, hash_json

CHECKSUM_KEY = "lumifarm_sha256"


def serialize_tensors(tensors: Mapping[str, Tensor]) -> bytes:
    on_cpu = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
    return save(on_cpu, _create_metadata(on_cpu))


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    """Write contiguous CPU tensors without a second copy in memory. The write is not atomic."""
    path.touch()
    default_mode = path.stat().st_mode
    try:
        save_file(tensors, path, _create_metadata(tensors))
    except SafetensorError as error:
        raise LumifarmError(f"cannot write {path}: {error}") from None
    with suppress(OSError):  # safetensors creates files that only their owner can read.
        path.chmod(default_mode)
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """Yield each tensor after verifying it. Without checksums, verify that it is finite."""
    try:
        with safe_open(path, framework="pt") as file:
            encoded_checksums = (file.metadata() or {}).get(CHECKSUM_KEY)
            checksums = None if encoded_checksums is None else json.loads(encoded_checksums)
            if checksums is not None and set(checksums) != set(file.keys()):
                raise ValueError("its tensor names do not match its checksums")
            for key in file.keys():  # noqa: SIM118 (not a dict)
                tensor = file.get_tensor(key)
                if checksums is None and not tensor.isfinite().all():
                    raise ValueError(f"{key} is not finite")
                if checksums is not None and checksums[key] != _hash_tensor(tensor):
                    raise ValueError(f"{key} does not match its checksum")
                yield key, tensor
    except (SafetensorError, OSError, ValueError) as error:
        raise LumifarmError(f"{path} is missing or damaged: {error}") from None


def add_checksums(path: Path) -> None:
    """Rewrite a small file from `save_pretrained` with checksums. The write is not atomic."""
    tensors = load(path.read_bytes())
    path.write_bytes(save(tensors, {"format": "pt"} | _create_metadata(tensors)))


def verify_checksums(path: Path) -> None:
    """Verify a file that another library will load. Without checksums, read only its header."""
    with suppress(SafetensorError, OSError), safe_open(path, framework="pt") as file:
        if CHECKSUM_KEY in (file.metadata() or {}):
            for _ in read_tensors(path):
                pass


def _create_metadata(tensors: Mapping[str, Tensor]) -> dict[str, str]:
    checksums = {key: _hash_tensor(tensor) for key, tensor in tensors.items()}
    return {CHECKSUM_KEY: json.dumps(checksums, sort_keys=True)}


def _hash_tensor(tensor: Tensor) -> str:
    data = tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8).numpy().data
    return hash_json(str(tensor.dtype), list(tensor.shape), hash_bytes(data))
