"""A Ray cluster that grows from zero worker nodes, in namespaces with only a loopback interface."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from lightdata.storage.local import LocalStore
from lightdata.verify import verify_dataset
from tests.support.commands import BLENDER_SCRIPT, get_isolation_prefix, wait_until, write_recipe

from .fault_injection import read_lines
from .virtual_cluster import VirtualMachine

pytestmark = pytest.mark.cluster

COUNT_NODES = "import ray; ray.init('auto'); print('nodes:', len(ray.nodes()))"


@pytest.fixture
def machine(tmp_path):
    if not get_isolation_prefix():
        pytest.skip("creating network namespaces needs root and iproute2")
    variables = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then uses 127.0.0.1
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "CUDA_VISIBLE_DEVICES": "98,99",  # no such GPUs exist
    }
    machine = VirtualMachine("head", "127.0.0.1", tmp_path / "head", [], variables)
    yield machine
    machine.kill_processes()


@pytest.mark.parametrize(
    ("device", "options", "worker_count", "expected_node_count"),
    [("cpu", ["--workers", 2], 2, 3), ("gpu", ["--workers-per-gpu", 2], 4, 2)],
)
def test_pending_views_add_nodes(
    machine, room, tmp_path, device, options, worker_count, expected_node_count
):
    machine.run_command(sys.executable, "-m", "tests.farm.autoscaling_cluster", device)
    shutil.copy(room, tmp_path)
    (tmp_path / "min_worker_count").write_text(str(worker_count))
    command = [sys.executable, "-m", "tests.farm.faulty_cli", tmp_path, "render"]
    arguments = [write_recipe(tmp_path, device=device), "--out", tmp_path / "out", *options]
    output = machine.run_command(*command, *arguments, "--address", "auto")
    assert "the cluster has no node with" in output
    assert len(verify_dataset(LocalStore(tmp_path / "out")).done) == 4
    assert f"nodes: {expected_node_count}" in machine.run_command(sys.executable, "-c", COUNT_NODES)
    visible_gpus = sorted(read_lines(tmp_path / "workers"))
    assert len(visible_gpus) == worker_count
    assert device == "cpu" or visible_gpus == ["'98'", "'98'", "'99'", "'99'"]


def test_unresponsive_actor_is_replaced(machine, room, tmp_path):
    """Ray's keepalive detects it, here after seconds rather than its default of 7 minutes."""
    keepalive = {f"RAY_grpc_client_keepalive_{name}_ms": "5000" for name in ("time", "timeout")}
    machine.run_command(sys.executable, "-m", "tests.farm.autoscaling_cluster", "cpu", **keepalive)
    shutil.copy(room, tmp_path)
    (tmp_path / "s000000_v01").write_text("suspend_parent")
    command = [sys.executable, "-m", "tests.farm.faulty_cli", tmp_path, "render"]
    arguments = [write_recipe(tmp_path), "--out", tmp_path / "out", "--workers", 1]
    output = machine.run_command(*command, *arguments, "--address", "auto", **keepalive)
    assert "s000000_v01 failed on head (127.0.0.1) and will be tried again: its worker" in output
    assert len(verify_dataset(LocalStore(tmp_path / "out")).done) == 4
    wait_until(lambda: not machine.find_processes(BLENDER_SCRIPT), "its Blender to exit")
