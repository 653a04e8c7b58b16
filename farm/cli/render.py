"""`lumifarm render`: choosing the backend, and validating the input before it starts."""

import os
from functools import partial
from pathlib import Path

from blender_addon.core.recipe import Recipe
from blender_addon.pipeline.driver import Listener
from blender_addon.pipeline.job import open_job
from blender_addon.pipeline.pool import PoolOptions, count_gpus, open_local_backend, render_job
from farm.backends.connection import open_ray_backend, validate_address
from lightdata.errors import LumifarmError
from lightdata.status import DatasetStatus
from lightdata.storage.base import Store, open_store
from lightdata.storage.local import LocalStore

from .dependencies import require_modules


def render_recipe(
    recipe: Recipe,
    base: Path,
    location: str,
    options: PoolOptions,
    address: str | None,
    listener: Listener,
) -> DatasetStatus:
    """Start or resume the dataset at `location`. The recipe's paths are relative to `base`."""
    if address := _resolve_address(address):
        require_modules("ray")
        validate_address(address)
    else:
        count_gpus(options.device)  # a missing GPU is an error before any work
    store = open_store(location, options.timeouts.store_call_timeout)
    _reject_job_directory(store)
    job = open_job(recipe, base, store, listener.log_message)
    open_backend = partial(open_ray_backend, address) if address else open_local_backend
    return render_job(job, store, options, listener, open_backend)


def _resolve_address(address: str | None) -> str | None:
    """RAY_ADDRESS alone selects no cluster: it is often left over from other work."""
    if address is None:
        is_submitted_job = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ  # by `ray job submit`
        return "auto" if is_submitted_job else None
    if not address.strip():
        raise LumifarmError("--address is empty")
    return address.strip()


def _reject_job_directory(store: Store) -> None:
    """`ray job submit --working-dir` runs the command in a copy, which Ray deletes later."""
    directory = store.root.resolve() if isinstance(store, LocalStore) else Path()
    if {"runtime_resources", "working_dir_files"} <= set(directory.parts):
        raise LumifarmError(
            f"Ray would delete {store.location} with the job's working directory; "
            "give --out an absolute path or a URL"
        )
