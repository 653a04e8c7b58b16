import pytest

from blender_addon.process import usage


@pytest.mark.parametrize(
    ("line", "limit_file"),
    [
        ("0::/slurm/job_1/step_0", "slurm/job_1/memory.max"),
        ("0::/", "memory.max"),
        ("5:memory:/slurm/job_1", "memory/slurm/job_1/memory.limit_in_bytes"),
    ],
)
def test_available_memory_is_within_the_cgroup_limit(tmp_path, monkeypatch, line, limit_file):
    (tmp_path / "cgroup").write_text(line + "\n")
    (tmp_path / limit_file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / limit_file).write_text("1000000\n")
    monkeypatch.setattr(usage, "_CGROUP", tmp_path)
    monkeypatch.setattr(usage, "_OWN_CGROUPS", tmp_path / "cgroup")
    assert usage.get_available_memory() == 1_000_000
