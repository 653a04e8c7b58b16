"""Machines made of Linux namespaces, on a network with no external route."""

import contextlib
import itertools
import shlex
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.commands import RunningCommand, filter_processes

HEAD = "10.78.0.1"
RAY = [sys.executable, "-m", "ray.scripts.scripts"]
# As without Ray's extras, which only the head needs.
_MINIMAL_RAY = [
    sys.executable,
    "-c",
    "import sys; sys.modules['ray.dashboard.optional_deps'] = None; "
    "from ray.scripts.scripts import main; main()",
]
_NAMESPACES = ["--net", "--mount", "--uts", "--pid"]
_CLOSED_PROXY = "http://127.0.0.1:9"
_VARIABLES = {
    # A head queries cloud metadata services; this keeps its requests on its own loopback.
    "http_proxy": _CLOSED_PROXY,
    "https_proxy": _CLOSED_PROXY,
    "no_proxy": ",".join(["127.0.0.1", "localhost", *(f"10.78.0.{n}" for n in range(1, 10))]),
    # Each machine has its own /dev/shm, which gives Ray's sockets a short, private path.
    "RAY_TMPDIR": "/dev/shm",
    "TMPDIR": "/dev/shm",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "only for this test",
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "600",
    "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "600",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_MAX_ATTEMPTS": "1",  # so that outages reach Lumifarm
    "FSSPEC_S3_ENDPOINT_URL": f"http://{HEAD}:9000",
}


class VirtualMachine:
    """It has its own network, host name and processes, and sees the `hidden` directories empty."""

    def __init__(self, name, address, directory, hidden, variables):
        self.name, self.address, self.directory = name, address, directory
        self._variables, self._count = _VARIABLES | variables, itertools.count()
        directory.mkdir()
        hosts = directory / "hosts"
        hosts.write_text(f"127.0.0.1 localhost\n{address} {name}\n")
        steps = [["mount", "-t", "tmpfs", "none", path] for path in ("/dev/shm", *hidden)]
        steps += [["mount", "--bind", hosts, "/etc/hosts"], ["hostname", name]]
        steps += [["ip", "link", "set", "lo", "up"], ["echo", "up"]]
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        script += " && while true; do sleep 3600; done"
        unshare = ["unshare", *_NAMESPACES, "--fork", "--mount-proc", "--kill-child"]
        self._holder = RunningCommand([*unshare, "bash", "-c", script], directory / "boot")
        self._holder.wait_until(lambda: self._holder.output == "up\n", f"{name} to boot")
        (self._init,) = self._holder.process.children()

    def start_command(self, *command, **variables):
        enter = ["nsenter", *_NAMESPACES, "--target", self._init.pid]
        log = self.directory / f"output {next(self._count)}"
        return RunningCommand([*enter, *command], log, **self._variables | variables)

    def run_command(self, *command, **variables):
        run = self.start_command(*command, **variables)
        assert run.wait_for_exit() == 0, run.output
        return run.output

    def run_ip_commands(self, *commands):
        enter = ["nsenter", "--net", "--target", str(self._init.pid)]
        subprocess.run(
            [*enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True
        )

    def link_to(self, head):
        add_link = f"link add {self.name} type veth peer name lan netns {self._init.pid}"
        head.run_ip_commands(add_link, f"link set {self.name} master lan up")

    def list_files(self, path):
        """What this machine sees under a path."""
        return list(Path(f"/proc/{self._init.pid}/root{path}").rglob("*"))

    def find_processes(self, text):
        return filter_processes(self._init.children(recursive=True), text)

    def kill_processes(self):
        with contextlib.suppress(psutil.Error):
            self._init.kill()  # the kernel then kills every process in its namespace
        self._holder.wait_for_exit()


class VirtualCluster:
    """A Ray head that renders nothing, and nodes that cannot see the `hidden` directories."""

    def __init__(self, directory, hidden):
        self._directory, self._hidden, self.machines = directory, hidden, []

    def start_head(self):
        # Keeps `ray start --head` from looking for its address by way of a public DNS server.
        self.head = self._create_machine("head", [], {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"})
        self.head.run_ip_commands("link add lan type bridge")
        self._assign_address(self.head)
        self._start_ray(self.head, RAY, "--head", "--num-cpus=0")

    def add_node(self, name, **variables):
        cache = {"LUMIFARM_CACHE": str(self._directory / name / "cache")}
        node = self._create_machine(name, self._hidden, cache | variables)
        node.link_to(self.head)
        self._assign_address(node)
        self._start_ray(node, _MINIMAL_RAY, f"--address={HEAD}:6379", "--num-cpus=1")
        return node

    def close(self):
        for machine in self.machines:
            machine.kill_processes()

    def _create_machine(self, name, hidden, variables):
        address = f"10.78.0.{len(self.machines) + 1}"
        machine = VirtualMachine(name, address, self._directory / name, hidden, variables)
        self.machines.append(machine)
        return machine

    def _assign_address(self, machine):
        machine.run_ip_commands(f"address add {machine.address}/24 dev lan", "link set lan up")

    def _start_ray(self, machine, ray, *options):
        sizes = "--object-store-memory=100000000", "--num-gpus=0"
        for _ in range(4):  # on a busy machine, Ray's fixed timeouts expire
            run = machine.start_command(
                *ray, "start", f"--node-ip-address={machine.address}", *sizes, *options
            )
            if run.wait_for_exit() == 0:
                return
            for process in machine.find_processes("ray"):
                with contextlib.suppress(psutil.Error):
                    process.kill()
        raise AssertionError(run.output)
