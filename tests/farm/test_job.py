"""What a render stores, and how it resumes, rendered in this process."""

import dataclasses
import json
import shutil
from unittest import mock

import numpy as np
import pytest

from lightdata import Dataset
from lightdata.commit import commit_failure, read_manifest, replace_manifest
from lightdata.errors import LumifarmError
from lightdata.filesystem import get_cache_directory
from lightdata.layout import ViewId, list_views
from lightdata.schema import compute_checksum, to_plain
from lightdata.status import read_status
from lightdata.storage.local import LocalStore
from lightdata.version import VERSION
from tests.support.commands import read_pixels, write_recipe

bpy = pytest.importorskip("bpy")

from blender_addon.blender import images  # noqa: E402
from blender_addon.pipeline.blend_export import write_blend  # noqa: E402
from blender_addon.pipeline.cli import render_recipe  # noqa: E402
from blender_addon.render.view import ViewRejectedError, ViewRenderer  # noqa: E402

FRAME_KEY = "s000000_v00_f000"
TINY = {"shots": 1, "cameras": 1, "frames": 1, "bounces": 2}
TINY |= {"fixtures": [], "props": ["builtin:crate"]}


class Project:
    """A recipe and a room in `secret client`, and their dataset beside that directory."""

    def __init__(self, directory, room):
        self.directory, self.store = directory / "secret client", LocalStore(directory / "out")
        self.directory.mkdir()
        self.room = shutil.copy(room, self.directory / room.name)
        self.messages = []

    def render_dataset(self, denoise=True, **settings):
        self.recipe = write_recipe(self.directory, **TINY | settings)
        with self.recipe.open("a") as file:
            file.write(f"denoise = {str(denoise).lower()}\n")
        render_recipe(self.recipe, str(self.store.root), self.record_event, workers=1)
        return Dataset(self.store.root)

    def record_event(self, event):
        self.messages.append(event.get("text", ""))

    def export_blend(self, path, recipe=None, **options):
        write_blend(str(self.store.root), FRAME_KEY, path, recipe, print, **options)

    def edit_manifest(self, **changes):
        replace_manifest(self.store, dataclasses.replace(read_manifest(self.store), **changes))

    def list_files_containing(self, text):
        files = (path for path in self.store.root.rglob("*") if path.is_file())
        return [path.name for path in files if text.encode() in path.read_bytes()]


@pytest.fixture
def project(room, tmp_path):
    return Project(tmp_path, room)


@pytest.fixture
def cache_directory():
    return get_cache_directory()


def remove_denoiser(monkeypatch):
    monkeypatch.setattr("blender_addon.blender.build_info.has_denoiser", lambda: False)


@pytest.mark.parametrize("fault", ["delete", "truncate", "truncate and restore"])
def test_view_whose_hdri_is_damaged_during_its_render_is_rendered_again(
    project, cache_directory, monkeypatch, fault
):
    expected = read_pixels(project.render_dataset().store.root)
    shutil.rmtree(project.store.root)
    render, statuses = ViewRenderer.render, []

    def render_with_fault(*arguments):
        statuses.append(read_status(project.store, list_views(read_manifest(project.store))))
        if len(statuses) > 1:
            return render(*arguments)
        contents = {path: path.read_bytes() for path in cache_directory.rglob("hdri.exr")}
        for path, data in contents.items():
            path.unlink() if fault == "delete" else path.write_bytes(data[:1000])
        try:
            return render(*arguments)
        finally:
            for path, data in contents.items() if "restore" in fault else ():
                path.write_bytes(data)

    monkeypatch.setattr(ViewRenderer, "render", render_with_fault)
    assert read_pixels(project.render_dataset().store.root) == expected
    assert [(status.failed, status.waiting) for status in statuses] == [([], [ViewId(0, 0)])] * 2


def test_full_temporary_disk_ends_the_run_and_marks_no_view(project, monkeypatch):
    def fill_disk(*_):
        monkeypatch.setattr("blender_addon.process.usage._MIN_FREE_DISK_BYTES", 1 << 62)
        raise RuntimeError("cannot save the image")

    monkeypatch.setattr(ViewRenderer, "encode", fill_disk)
    with pytest.raises(LumifarmError, match=r"temporary directory .* is full"):
        project.render_dataset()
    assert read_status(project.store, [ViewId(0, 0)]).waiting == [ViewId(0, 0)]


@pytest.mark.parametrize("compression", ["zip", "piz", "dwaa"])
def test_truncated_exr_is_detected(empty_blend, tmp_path, compression):
    pixels = np.random.default_rng(0).random((40, 40, 3), np.float32)
    data = images.ImageEncoder(tmp_path, compression).encode_half_exr(pixels)
    assert not any(images._is_complete_exr(data[:size]) for size in range(len(data)))


def test_run_that_rejects_every_view_fails_with_the_reasons(project, monkeypatch):
    def reject_view(*_):
        raise ViewRejectedError("the plate is nearly black")

    monkeypatch.setattr(ViewRenderer, "render", reject_view)
    for _ in range(2):
        with pytest.raises(LumifarmError, match=r"every view was rejected: the plate .* \(1\)"):
            project.render_dataset()


def test_denoise_false_is_required_without_a_denoiser_and_applies_with_one(project, monkeypatch):
    denoised = read_pixels(project.render_dataset().store.root)
    with pytest.raises(LumifarmError, match="denoise was true, now false"):
        project.render_dataset(denoise=False)
    shutil.rmtree(project.store.root)
    assert not project.render_dataset(denoise=False)[0].record.denoised
    noisy = read_pixels(project.store.root)
    shutil.rmtree(project.store.root)
    remove_denoiser(monkeypatch)
    with pytest.raises(LumifarmError, match=r"has no denoiser .* `denoise = false`"):
        project.render_dataset()
    assert not project.store.root.exists()
    assert read_pixels(project.render_dataset(denoise=False).store.root) == noisy != denoised


def test_released_dataset_without_a_denoiser_resumes(project, monkeypatch):
    remove_denoiser(monkeypatch)
    plain = to_plain(project.render_dataset(denoise=False).manifest)
    del plain["recipe"]["denoise"]
    for asset in plain["assets"]:
        del asset["geometry"], asset["measurements"]
    for name in ("manifest.json", "manifest.backup"):
        project.store.write(
            name, json.dumps(plain | {"checksum": compute_checksum(plain)}).encode()
        )
    project.export_blend(project.directory / "frame.blend")
    dataset = project.render_dataset(denoise=False, shots=2)
    assert [view.record.denoised for view in dataset] == [False, False]


def test_dataset_names_no_outside_directory_and_blend_finds_the_assets(
    project, cache_directory, tmp_path
):
    (project.directory / "broken.blend").write_text("not a room")
    project.render_dataset(rooms=[str(project.directory / "*.blend")], hdris=["builtin:forest"])
    commit_failure(project.store, ViewId(0, 1), f"cannot read {project.room}: s3://me:secret@a/b")
    assert not project.list_files_containing("secret")
    assert not project.list_files_containing(str(tmp_path))
    project.export_blend(tmp_path / "frame.blend")

    shutil.rmtree(cache_directory / "recipes")
    with pytest.raises(LumifarmError, match="pass --recipe"):
        project.export_blend(tmp_path / "frame.blend")
    project.export_blend(tmp_path / "frame.blend", project.recipe)
    recipe = read_manifest(project.store).recipe | {"rooms": [str(project.room.name)]}
    project.edit_manifest(recipe_folder="../secret client", recipe=recipe)  # as the release did
    project.export_blend(tmp_path / "frame.blend")

    project.render_dataset(rooms=[f"../secret client/{project.room.name}"])
    assert not project.list_files_containing("secret")


def test_blend_replaces_only_its_own_output(project, tmp_path):
    project.render_dataset()
    room_bytes, path, backup = (
        project.room.read_bytes(),
        tmp_path / "a.blend",
        tmp_path / "a.blend1",
    )
    with pytest.raises(LumifarmError, match="is a source of the recipe"):
        project.export_blend(project.room, overwrite=True)
    for file in (path, backup):
        file.write_text("the user's file")
    with pytest.raises(LumifarmError, match="--overwrite"):
        project.export_blend(path)
    assert path.read_text() == "the user's file"
    project.export_blend(path, overwrite=True)
    project.export_blend(path)
    assert project.room.read_bytes() == room_bytes and backup.read_text() == "the user's file"


def test_credit_added_later_reaches_the_manifest_and_the_card(project):
    identity = project.render_dataset().manifest.identity
    (project.directory / "license.txt").write_text("Author: Ada Later\nLicense: CC-BY-4.0\n")
    assert project.render_dataset().manifest.identity == identity
    files = project.list_files_containing("Ada Later")
    assert sorted(files) == ["README.md", "manifest.backup", "manifest.json"]


def test_another_version_resumes_while_the_prepared_assets_are_the_same(project):
    manifest = project.render_dataset().manifest
    project.edit_manifest(software=manifest.software | {"blender": "4.2.1", "lumifarm": "0.0.9"})
    dataset = project.render_dataset(shots=2)
    assert dataset[1].record.software == {
        "lumifarm": VERSION,
        "blender": bpy.app.version_string.split()[0],
    }
    assert dataset.manifest.software["blender"] == "4.2.1"
    assert any("started with Blender 4.2.1 and Lumifarm 0.0.9" in m for m in project.messages)

    assets = [
        dataclasses.replace(asset, measurements=(0.5,)) if asset.kind == "room" else asset
        for asset in manifest.assets
    ]
    project.edit_manifest(assets=tuple(assets))
    expected = r"room pièce 1\.blend is prepared with another scale.* use Blender 4\.2\.1 and Lumi"
    with pytest.raises(LumifarmError, match=expected):
        project.render_dataset(shots=3)


def test_stored_split_resumes_although_it_separates_two_copies_of_a_room(project):
    bpy.ops.wm.open_mainfile(filepath=str(project.room))
    bpy.context.scene.name = "Copy"
    bpy.ops.wm.save_as_mainfile(filepath=str(project.directory / "copy.blend"))
    with pytest.raises(LumifarmError, match="same geometry"):
        project.render_dataset(test_rooms=["copy.blend"])
    with mock.patch("blender_addon.core.plan.group_by_geometry", group_separately):
        project.render_dataset(test_rooms=["copy.blend"])
    dataset = project.render_dataset(test_rooms=["copy.blend"], shots=2)
    assert [view.record.room for view in dataset] == ["pièce 1", "copy"]


def group_separately(signatures):
    return [[index] for index in range(len(signatures))]
