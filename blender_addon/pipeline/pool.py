"""Rendering a job with a pool of workers, on this machine or on another backend."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from lightdata.commit import grow_manifest
from lightdata.formatting import format_count
from lightdata.status import DatasetStatus, read_status, remove_temporary_files
from lightdata.storage.base import Store
from lightdata.storage.retry import RetryingStore
from lightdata.storage.temporary_names import create_temporary_name

from ..blender.devices import find_gpus
from ..blender.redirect_io import suppress_blender_stdout
from ..core.recipe import Device
from .backend import Backend, LocalBackend, get_local_node
from .driver import Driver, Listener
from .job import Job, LogMessage, claim_views
from .resources import ResourceRequest, estimate_worker_memory, plan_local_workers
from .worker import DEFAULT_RENDERER_FACTORY, RendererFactory, Timeouts, WorkerConfig

OpenBackend = Callable[[ResourceRequest, int, LogMessage], AbstractContextManager[Backend]]


@dataclass(frozen=True)
class PoolOptions:
    device: Device = "auto"
    workers: int | None = None
    threads: int | None = None
    workers_per_gpu: int | None = None
    part: tuple[int, int] = (0, 1)
    timeouts: Timeouts = field(default_factory=Timeouts)
    renderer_factory: RendererFactory = DEFAULT_RENDERER_FACTORY


def open_local_backend(
    request: ResourceRequest, view_count: int, log_message: LogMessage
) -> AbstractContextManager[Backend]:
    node = get_local_node(count_gpus(request.device))
    workers = plan_local_workers(node, request, view_count)
    views = format_count(view_count, "view")
    log_message(f"rendering {views} with {format_count(len(workers), 'worker')}")
    return nullcontext(LocalBackend(node, workers))


def render_job(
    job: Job,
    store: Store,
    options: PoolOptions,
    listener: Listener,
    open_backend: OpenBackend = open_local_backend,
) -> DatasetStatus:
    """Render the unfinished views. `open_backend` is called only if there are any."""
    timeouts = options.timeouts.store_retry_timeout, options.timeouts.store_call_timeout
    retrying_store = RetryingStore(store, *timeouts, listener.log_message)
    views, status = claim_views(job.manifest, retrying_store, options.part)
    unfinished = status.unfinished
    if not unfinished:
        return status
    probe_name = create_temporary_name()  # a read-only store fails before any worker starts
    retrying_store.write(probe_name, b"probe")
    retrying_store.delete(probe_name)
    for view in status.started:  # left by a killed serial run
        retrying_store.delete(view.start_marker)

    request = _create_resource_request(job, options)
    config = WorkerConfig(
        job.manifest,
        options.device,
        options.timeouts,
        options.renderer_factory,
        blender_version=job.blender_version,
    )
    with open_backend(request, len(unfinished), listener.log_message) as backend:
        driver = Driver(
            backend, config, request, job.asset_directories, store, listener, job.rebuild_assets
        )
        driver.render_views(unfinished, len(views))

    # A concurrent driver with fewer shots may have overwritten the manifest.
    grow_manifest(retrying_store, job.manifest.shots)
    status = read_status(retrying_store, views)
    if not status.unfinished and options.part[1] == 1:  # other parts may still be writing
        remove_temporary_files(retrying_store, 0)
    return status


def count_gpus(device: Device) -> int:
    """Raises LumifarmError if `device` requires a GPU and this machine has none."""
    with suppress_blender_stdout():  # Cycles warns about each GPU driver that is not installed
        return len(find_gpus(device))


def count_local_workers(job: Job, view_count: int) -> int:
    """The number of workers that `render_job` starts on this machine by default."""
    request = _create_resource_request(job, PoolOptions(job.manifest.recipe["device"]))
    return len(plan_local_workers(get_local_node(count_gpus(request.device)), request, view_count))


def _create_resource_request(job: Job, options: PoolOptions) -> ResourceRequest:
    max_bytes_by_kind: dict[str, int] = {}
    for asset in job.manifest.assets:
        size = sum(path.stat().st_size for path in job.get_asset_directory(asset).rglob("*"))
        max_bytes_by_kind[asset.kind] = max(size, max_bytes_by_kind.get(asset.kind, 0))
    supplied_frame_counts = (len(shot.poses) for shot in job.manifest.supplied_shots)
    frame_count = max([job.manifest.recipe["frames"], *supplied_frame_counts])
    asset_bytes, resolution = sum(max_bytes_by_kind.values()), job.manifest.resolution
    return ResourceRequest(
        resolution,
        estimate_worker_memory(asset_bytes, resolution, frame_count),
        options.device,
        options.workers,
        options.threads,
        options.workers_per_gpu,
        asset_bytes,
    )
