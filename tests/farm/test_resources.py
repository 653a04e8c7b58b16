import pytest

from blender_addon.pipeline.resources import (
    Node,
    ResourceRequest,
    estimate_worker_memory,
    plan_local_workers,
)

GB = 1 << 30


def create_node(cpu_count=32, gpu_count=0, memory=256):
    return Node("a", "a", cpu_count, gpu_count, memory * GB, gpu_memory=0)


@pytest.mark.parametrize(
    ("node", "resource_request", "view_count", "expected"),
    [
        (create_node(cpu_count=2), ResourceRequest(512, GB), 100, [1, 1]),
        (create_node(cpu_count=1), ResourceRequest(64, GB), 100, [1]),
        (create_node(), ResourceRequest(512, GB), 100, [8] * 4),
        (create_node(), ResourceRequest(128, GB), 100, [1] * 32),
        (create_node(), ResourceRequest(128, GB), 3, [10, 11, 11]),
        (create_node(memory=10), ResourceRequest(128, 4 * GB), 100, [16, 16]),
        (create_node(memory=1), ResourceRequest(128, 4 * GB), 100, [32]),
        (create_node(cpu_count=2, memory=1), ResourceRequest(128, GB, workers=3), 100, [1, 1, 1]),
        (create_node(), ResourceRequest(512, GB, workers=2, threads=3), 100, [3, 3]),
        (create_node(), ResourceRequest(128, GB, threads=16), 100, [16, 16]),
        (create_node(gpu_count=2), ResourceRequest(128, GB), 100, [16, 16]),
        (create_node(gpu_count=2), ResourceRequest(128, GB, workers=8), 100, [16, 16]),
    ],
)
def test_threads_of_local_workers(node, resource_request, view_count, expected):
    workers = plan_local_workers(node, resource_request, view_count)
    assert [worker.threads for worker in workers] == expected


def test_groups_of_four_workers_share_their_cores():
    workers = plan_local_workers(create_node(12), ResourceRequest(128, GB, workers=6), 100)
    assert [worker.cores for worker in workers] == [range(8)] * 4 + [range(8, 12)] * 2


def test_memory_grows_with_assets_and_images():
    assert estimate_worker_memory(0, 16, 1) < GB
    assert 2 * GB < estimate_worker_memory(50 << 20, 512, 16) < 3 * GB
