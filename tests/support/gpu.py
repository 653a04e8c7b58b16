"""GPU visibility for tests, and a fake `nvidia-smi`.

CUDA reads CUDA_VISIBLE_DEVICES once per process, so the `gpu` tests need a process of their own.
`pytest -m gpu` is that process; any other run hides the GPUs and starts it as one of its tests.
"""

import json
import os

_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")
_VARIABLES += ("LUMIFARM_CACHE", "CUDA_CACHE_PATH", "OPTIX_CACHE_PATH")
_SAVED_VARIABLES = "LUMIFARM_TEST_GPU_VARIABLES"  # inherited by xdist workers


def hide_gpus():
    saved = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    os.environ.setdefault(_SAVED_VARIABLES, json.dumps(saved))
    os.environ.update(CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES="-1")


def get_gpu_environment():
    """The environment as it was before `hide_gpus`, without the tests' own variables."""
    excluded = (*_VARIABLES, "PYTEST_")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(excluded)}
    return environment | json.loads(environment.pop(_SAVED_VARIABLES, "{}"))


def install_fake_nvidia_smi(directory, monkeypatch, free_mebibytes, driver_version="570.1"):
    """Put a program on PATH that reports one GPU for each entry of `free_mebibytes`."""
    memory = "".join(f"{i}, GPU-{i}abc, {size}\n" for i, size in enumerate(free_mebibytes))
    path = directory / "nvidia-smi"
    path.write_text(
        '#!/bin/sh\ncase "$1" in\n'
        f"*memory.free) printf '{memory}';;\n"
        f"*driver_version) echo '0, GPU-0abc, {driver_version}';;\nesac\n"
    )
    path.chmod(0o755)
    monkeypatch.setenv("PATH", str(directory), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
