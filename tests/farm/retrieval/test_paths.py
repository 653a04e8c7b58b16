import pytest

from farm.retrieval import paths


@pytest.mark.parametrize("package", ["blender_addon", "scenes", "lightdata"])
def test_preview_directory_depends_on_all_preparation_code(monkeypatch, package):
    original, hash_code = paths.get_preview_cache_directory(["lamps"], 24), paths.hash_code
    monkeypatch.setattr(
        paths, "hash_code", lambda path: "changed" if path.name == package else hash_code(path)
    )
    assert paths.get_preview_cache_directory(["lamps"], 24) != original
