"""A real Ray cluster of several machines, none of which can see the user's files."""

import contextlib
import os
import random
import shutil
import sys
import tarfile
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from lightdata.storage.local import LocalStore
from lightdata.verify import verify_dataset
from tests.conftest import REPO
from tests.support.commands import (
    BLENDER_SCRIPT,
    LUMIFARM,
    get_isolation_prefix,
    read_pixels,
    render_serially,
    wait_until,
    write_recipe,
)

from .virtual_cluster import HEAD, RAY, VirtualCluster

pytestmark = pytest.mark.cluster

SHOTS, CAMERAS = 2, 12
FAULTS = {"blender": 6, "worker": 3, "node": 1, "driver": 2, "outage": 5, "lost replies": 4}
DOWNLOAD = "import fsspec, sys; fsspec.filesystem('s3').get(*sys.argv[1:], recursive=True)"


@pytest.fixture(scope="module")
def home(room, tmp_path_factory):
    """The user's files, which only the head can see."""
    if not get_isolation_prefix():
        pytest.skip("creating network namespaces needs root and iproute2")
    directory = tmp_path_factory.mktemp("home")
    shutil.copy(room, directory)
    return directory


@pytest.fixture(scope="module")
def expected_pixels(home):
    return render_serially(write_recipe(home, shots=SHOTS, cameras=CAMERAS), home / "reference")


@pytest.fixture(scope="module")
def cluster(home, room, tmp_path_factory):
    hidden = [home, room.parent, os.environ["LUMIFARM_CACHE"]]
    with contextlib.closing(VirtualCluster(tmp_path_factory.mktemp("machines"), hidden)) as cluster:
        cluster.start_head()
        cluster.nodes = [cluster.add_node(name) for name in ("node1", "node2")]
        assert not any(node.list_files(path) for node in cluster.nodes for path in hidden)
        yield cluster


class FaultInjector:
    """Injects faults during a run. The store accepts one more view between two faults."""

    def __init__(self, cluster, recipe, server_directory):
        self.cluster, self.recipe, self.server_directory = cluster, recipe, server_directory
        self.rng, self.outputs = random.Random(7), []

    def start_driver(self):
        command = ["render", self.recipe, "--out", "s3://bucket/set", "--address", f"{HEAD}:6379"]
        self.driver = self.cluster.head.start_command(*LUMIFARM, *command)
        self.driver.wait_until(lambda: "renders on" in self.driver.output, "a worker")

    def allow_views(self, count):
        (self.server_directory / "allowed").write_text(str(count))
        self.driver.wait_until(lambda: len(self.list_writers()) >= count, f"view {count}")

    def list_writers(self):
        return [path.read_text() for path in (self.server_directory / "records").iterdir()]

    def inject_fault(self, fault):
        if fault == "driver":
            (driver,) = self.driver.process.children()
            driver.kill()
            self.driver.wait_for_exit()
            self.outputs.append(self.driver.output)
            wait_until(lambda: not self.find_processes(BLENDER_SCRIPT), "its Blenders to end")
            self.start_driver()
        elif fault == "node":
            self.cluster.nodes.pop(self.rng.randrange(2)).kill_processes()
            self.cluster.nodes.append(self.cluster.add_node("node3"))
        elif fault in ("blender", "worker"):
            self.driver.wait_until(
                lambda: self.kill_random_process(fault == "worker"), f"a {fault} to kill"
            )
        else:
            (self.server_directory / "refused").write_text("")
            (self.server_directory / "outage").write_text(
                "late" if fault == "lost replies" else "down"
            )
            self.driver.wait_until(
                lambda: len((self.server_directory / "refused").read_text()) >= 3, "retries"
            )
            (self.server_directory / "outage").unlink()

    def find_processes(self, text):
        return [process for node in self.cluster.nodes for process in node.find_processes(text)]

    def kill_random_process(self, kill_parent):
        with contextlib.suppress(IndexError, psutil.NoSuchProcess):
            blender = self.rng.choice(self.find_processes(BLENDER_SCRIPT))
            (blender.parent() if kill_parent else blender).kill()
            return True
        return False


def test_submitted_job_commits_through_the_driver_and_rejects_another_version(
    cluster, home, tmp_path
):
    for package in ("lightdata", "scenes", "blender_addon", "farm"):
        shutil.copytree(REPO / package, tmp_path / package)
    (tmp_path / "lightdata" / "version.py").write_text('VERSION = "0.0.1"\n')
    old = cluster.add_node("old", PYTHONPATH=str(tmp_path))
    recipe, out = write_recipe(home, shots=1, cameras=3), home / "returned"

    submit = [*RAY, "job", "submit", "--address", "http://127.0.0.1:8265", "--"]
    output = cluster.head.run_command(*submit, *LUMIFARM, "render", recipe, "--out", out)
    old.kill_processes()
    assert f"excluded: old ({old.address}) has Lumifarm 0.0.1" in output
    assert "come back through the driver" in output and "3 of 3 views done" in output
    assert len(verify_dataset(LocalStore(out)).done) == 3
    assert not any(node.list_files(home) for node in cluster.nodes)


def test_run_with_21_faults_on_s3_equals_a_run_without_faults(
    cluster, home, expected_pixels, tmp_path
):
    if not all(map(find_spec, ("moto", "flask", "s3fs"))):
        pytest.skip("needs moto's server and s3fs")
    (tmp_path / "records").mkdir()
    (tmp_path / "allowed").write_text("0")
    server = cluster.head.start_command(
        sys.executable, "-m", "tests.farm.s3_server", HEAD, tmp_path
    )
    server.wait_until((tmp_path / "ready").exists, "the S3 server")

    injector = FaultInjector(cluster, write_recipe(home, shots=SHOTS, cameras=CAMERAS), tmp_path)
    faults = list(Counter(FAULTS).elements())
    injector.rng.shuffle(faults)
    injector.start_driver()
    for count, fault in enumerate(faults, 1):
        injector.allow_views(count)
        injector.inject_fault(fault)
    assert len(faults) == 21 and injector.driver.is_running()
    injector.allow_views(SHOTS * CAMERAS)
    assert injector.driver.wait_for_exit() == 0, injector.driver.output
    output = "".join([*injector.outputs, injector.driver.output])
    for text in ("Blender was killed", "its worker or node died", "trying again for up to"):
        assert text in output
    assert set(injector.list_writers()) - {HEAD}, "workers write to the store themselves"
    wait_until(lambda: not injector.find_processes(BLENDER_SCRIPT), "Blenders to end")

    assert "complete and intact" in cluster.head.run_command(*LUMIFARM, "verify", "s3://bucket/set")
    cluster.head.run_command(sys.executable, "-c", DOWNLOAD, "bucket/set", tmp_path / "copy")
    assert len(expected_pixels) >= 20 * 3 * 3 and read_pixels(tmp_path / "copy") == expected_pixels
    assert list_members(tmp_path / "copy") == list_members(home / "reference")
    for node in cluster.nodes:
        assert len(list((node.directory / "cache" / "shipped").glob("*"))) <= 3  # room, lamp, HDRI
        assert not list(node.directory.rglob("*.tar"))


def list_members(dataset: Path):
    names = []
    for path in sorted(dataset.glob("shards/*")):
        with tarfile.open(path) as shard:
            names += shard.getnames()
    return names
