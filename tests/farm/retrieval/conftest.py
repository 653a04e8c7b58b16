import socket

import pytest


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Replaces every remote host. A test that resolves any other host fails."""
    from huggingface_hub import constants

    from farm.retrieval import downloads, paths
    from tests.support.retrieval_service import MockObjaverseServer

    server, unexpected_hosts, getaddrinfo = MockObjaverseServer(), [], socket.getaddrinfo

    def resolve_loopback_only(host, *arguments, **options):
        if host != "127.0.0.1":
            unexpected_hosts.append(host)
            raise socket.gaierror(f"tests may not reach {host}")
        return getaddrinfo(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("LUMIFARM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(paths, "GITHUB_URL", server.url)
    monkeypatch.setattr(downloads, "RETRY_DELAYS", (0, 0, 0))
    yield server
    server.close()
    assert not unexpected_hosts


@pytest.fixture(scope="session")
def clip_directory(tmp_path_factory):
    import torch

    from tests.support.tiny_clip import save_tiny_clip

    torch.set_num_threads(1)
    save_tiny_clip(directory := tmp_path_factory.mktemp("clip"))
    return directory
