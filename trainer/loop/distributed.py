"""Device selection, process group initialization, and access to tensors sharded by FSDP."""

from datetime import timedelta
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, distribute_tensor

if TYPE_CHECKING:
    from accelerate import PartialState


def select_device() -> torch.device:
    """Return this process's GPU, or the CPU. MPS cannot pool to a size that does not divide."""
    device = torch.accelerator.current_accelerator(check_available=True)
    return device if device and device.type != "mps" else torch.device("cpu")


def uses_bf16(precision: str) -> bool:
    """Resolve `train.precision`. Call this after `init_distributed`, which selects the GPU."""
    if precision != "auto":
        return precision == "bf16"
    return select_device().type == "cuda" and torch.cuda.is_bf16_supported(
        including_emulation=False
    )


def init_distributed() -> "PartialState":
    """Join the process group of a distributed launch, if there is one.

    An `Accelerator` would also obey the strategy in a user's saved launcher settings.
    """
    from accelerate import PartialState

    # Without `cpu=True`, accelerate runs each CPU rank as an independent job. The other ranks wait
    # while rank 0 writes tens of gigabytes; NCCL's default timeout is ten minutes.
    return PartialState(cpu=select_device().type == "cpu", timeout=timedelta(hours=2))


def get_local_shard(tensor: Tensor) -> Tensor:
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


def gather_tensor(tensor: Tensor) -> Tensor:
    """Return the unsharded tensor. Every rank must call this."""
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def distribute_like(tensor: Tensor, like: Tensor) -> Tensor:
    """Copy a tensor that every rank holds to the device, dtype and sharding of `like`."""
    tensor = tensor.to(like.device, like.dtype, copy=True)
    if isinstance(like, DTensor):
        return distribute_tensor(tensor, like.device_mesh, like.placements, src_data_rank=None)
    return tensor
