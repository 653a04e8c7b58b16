"""The Ray backend's resource requests and asset transfer. No test here starts Ray."""

from unittest import mock

import pytest

from blender_addon.pipeline.resources import Node, ResourceRequest
from farm.backends.asset_transfer import AssetManifest

ray_backend = pytest.importorskip("farm.backends.ray")

GB = 1 << 30
HEAD, CPU_NODE = Node("head", "head", 0, 0, 8 * GB), Node("cpu", "cpu", 16, 0, 256 * GB)
GPU_NODE = Node("gpu", "gpu", 16, 2, 256 * GB)


@pytest.fixture(autouse=True)
def live_nodes(monkeypatch):
    """Replaces Ray, so that no call can reach or start a cluster."""
    nodes = [HEAD]
    monkeypatch.setattr(ray_backend, "ray", mock.MagicMock())
    monkeypatch.setattr(ray_backend, "_list_live_nodes", lambda: nodes)
    return nodes


@pytest.mark.parametrize(
    ("nodes", "options", "view_count", "expected"),
    [
        ([HEAD], {}, 100, [(1, 0, ())]),
        ([HEAD], {"device": "optix"}, 100, [(0, 0.25, ())]),
        ([HEAD, CPU_NODE], {}, 100, [(8, 0, ())]),
        ([CPU_NODE], {}, 1, [(16, 0, ())]),
        ([CPU_NODE], {"threads": 2}, 100, [(2, 0, ())]),
        ([CPU_NODE, Node("small", "small", 2, 0, 256 * GB)], {}, 100, [(1, 0, ())]),
        ([Node("low", "low", 16, 0, 4 * GB)], {"threads": 1}, 100, [(6, 0, ())]),
        ([CPU_NODE, GPU_NODE], {}, 100, [(0, 0.25, ()), (8, 0, ("gpu",))]),
        ([CPU_NODE, GPU_NODE], {}, 2, [(0, 1, ())]),
        ([CPU_NODE, GPU_NODE], {"device": "cpu"}, 100, [(8, 0, ())]),
        ([CPU_NODE, GPU_NODE], {"device": "gpu", "workers_per_gpu": 3}, 100, [(0, 0.3333, ())]),
        ([Node("head", "head", 0, 1, GB), GPU_NODE], {"workers": 4}, 100, [(0, 0.5, ("head",))]),
    ],
)
def test_actor_resources(nodes, options, view_count, expected):
    specs = ray_backend.RayBackend(ResourceRequest(512, GB, **options), view_count).plan_actors(
        nodes
    )
    assert [(spec.num_cpus, spec.num_gpus, spec.excluded_node_ids) for spec in specs] == expected


def test_pending_actors_follow_the_remaining_work_and_the_nodes(live_nodes):
    backend = ray_backend.RayBackend(ResourceRequest(512, GB), 100_000)
    clients = backend.request_workers(100_000)
    assert len(clients) == 32 and not backend.request_workers(100_000)
    assert not backend.request_workers(3)
    assert sum(not client.is_closed for client in clients) == 3
    live_nodes.append(CPU_NODE)
    assert [client.spec.num_cpus for client in backend.request_workers(3)] == [8] * 3
    assert all(client.is_closed for client in clients)


def test_asset_is_sent_to_a_node_once_and_checked_on_reuse(tmp_path, monkeypatch):
    def transfer_asset():
        backend = ray_backend.RayBackend(ResourceRequest(16, GB), 1)
        backend.put_file = lambda path: sent.append(path.name) or path.read_bytes()
        (client,) = backend.request_workers(1)
        client.node, client._run_function = CPU_NODE, lambda function, *args: function(*args)
        return client.transfer_asset(source)

    monkeypatch.setenv("LUMIFARM_CACHE", str(tmp_path / "cache"))
    source, sent = tmp_path / "lamp", []
    (source / "textures").mkdir(parents=True)
    (source / "model.blend").write_text("lamp")
    (source / "textures" / "shade.png").write_text("shade")
    directory = transfer_asset()
    assert transfer_asset() == directory and sent == ["model.blend", "shade.png"]
    assert directory.parent.stat().st_mode & 0o777 == 0o700
    (directory / "model.blend").write_text("lamp, damaged")
    assert AssetManifest.from_directory(transfer_asset()) == AssetManifest.from_directory(source)
    assert sent[2:] == ["model.blend"]


def test_asset_that_a_node_or_the_driver_loses_is_sent_again(tmp_path, monkeypatch):
    monkeypatch.setenv("LUMIFARM_CACHE", str(tmp_path / "cache"))
    ray_backend.ray.put = lambda data: data
    (source := tmp_path / "lamp").mkdir()
    (source / "model.blend").write_text("lamp")
    (client,) = ray_backend.RayBackend(ResourceRequest(16, GB), 1).request_workers(1)
    client.node, client._run_function = CPU_NODE, lambda function, *args: function(*args)
    for content in ("lamp", "rebuilt lamp"):
        (client.transfer_asset(source) / "model.blend").unlink()
        (source / "model.blend").write_text(content)
        client.reset_transfers()
        assert (client.transfer_asset(source) / "model.blend").read_text() == content
