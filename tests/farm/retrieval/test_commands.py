import shutil

import pytest

pytest.importorskip("objaverse")
pytest.importorskip("open_clip")
pytest.importorskip("bpy")

from typer.testing import CliRunner

from blender_addon.core.recipe import Recipe
from blender_addon.fixtures.record import list_prepared_directories, read_fixture
from blender_addon.library.json_index import JsonIndex
from blender_addon.pipeline.job import open_job
from farm.cli.fixtures import app
from farm.retrieval.history import HistoryEntry, open_history
from lightdata.commit import read_manifest
from lightdata.errors import LumifarmError
from lightdata.hashing import hash_bytes
from lightdata.records import Credit
from lightdata.storage.local import LocalStore
from tests.support.retrieval_lamps import BLUE, GREEN, RED, build_lamp_glb
from tests.support.retrieval_service import COMMIT, MockObjaverseServer

REDDISH = (160, 140, 140)


@pytest.fixture
def run_command(clip_directory):
    def invoke_command(*arguments):
        arguments = [*map(str, arguments), "--model", str(clip_directory)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return invoke_command


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "lamps"


@pytest.fixture
def run_fetch(run_command, server, tmp_path, output_directory):
    def invoke_command(count, *options, picture_size=0):
        server.publish_index()
        path_options = "--out", output_directory, "--objaverse-dir", tmp_path / "objaverse"
        size_options = "--count", count, "--picture-size", picture_size
        return run_command("fetch", "--query", "red lamp", *path_options, *size_options, *options)

    return invoke_command


def read_authors(output_directory):
    return [
        read_fixture(directory).credit.author
        for directory in list_prepared_directories(output_directory)
    ]


def test_the_best_valid_lamps_are_fetched_and_credited_in_the_manifest(
    run_fetch, server, output_directory, tmp_path
):
    # The blue lamp ranks first by its metadata.
    blue = server.add_sketchfab_model("Red lamp", build_lamp_glb(BLUE), BLUE, lvis_label="lamp")
    non_commercial = server.add_sketchfab_model(
        "Lamp", build_lamp_glb((221, 20, 20)), RED, license="by-nc"
    )
    changed = server.add_sketchfab_model("Changed lamp", build_lamp_glb((222, 20, 20)), RED)
    server.add_sketchfab_model("Empty lamp", build_lamp_glb(RED, nodes=[{}]), RED)
    best = server.add_sketchfab_model(
        '../../"Best" <lamp>', build_lamp_glb(RED), RED, license="cc0"
    )
    server.add_sketchfab_model("Second lamp", build_lamp_glb(REDDISH), REDDISH)
    server.files[server.get_model_path(changed)] = build_lamp_glb(GREEN)
    server.faults[server.get_model_path(best)] = [503, b"damaged"]

    result = run_fetch(2)
    assert result.exit_code == 0
    assert "skipped Changed lamp" in result.output and "SHA-256" in result.output
    assert "skipped Empty lamp" in result.output
    entries = list(open_history(output_directory))
    assert [entry.credit.author for entry in entries] == ["Maker 4", "Maker 5"]
    assert entries[0].score > entries[1].score
    request_counts = [
        server.count_requests(server.get_model_path(uid))
        for uid in (blue, non_commercial, changed, best)
    ]
    assert request_counts == [0, 0, 4, 3]
    name = f"best_lamp_{hash_bytes(build_lamp_glb(RED))[:8]}"
    assert {path.name for path in output_directory.iterdir()} == {
        name,
        entries[1].folder,
        "retrieval.json",
        "sources.json",
    }
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "lamps", "objaverse"}
    assert read_fixture(output_directory / name).mount == "table"

    recipe = Recipe(rooms=("builtin:living_room",), fixtures=("lamps",), hdris=("builtin:city",))
    open_job(recipe, tmp_path, store := LocalStore(tmp_path / "dataset"), lambda line: None)
    credits = {asset.name: asset.credit for asset in read_manifest(store).assets}
    page_url = f"https://sketchfab.com/3d-models/{best}"
    # The manifest is shared, so the part of the title that reads as a path is redacted.
    assert credits[name] == Credit('"Best" <lamp>', "Maker 4", "CC0-1.0", page_url)
    assert credits[entries[1].folder].licence == "CC-BY-4.0"


def test_fetch_resumes_and_replaces_deleted_fixtures(
    run_fetch, server, output_directory, monkeypatch
):
    first = server.add_sketchfab_model("A lamp", build_lamp_glb(RED), RED, license="by-nc")
    server.add_sketchfab_model("B lamp", build_lamp_glb(REDDISH), REDDISH)
    server.add_sketchfab_model("C lamp", build_lamp_glb(BLUE), BLUE)
    original_put = JsonIndex.put

    def interrupt_second_entry(index, record):
        if isinstance(record, HistoryEntry) and list(index):
            raise KeyboardInterrupt
        original_put(index, record)

    with monkeypatch.context() as patch:
        patch.setattr(JsonIndex, "put", interrupt_second_entry)
        assert run_fetch(2, "--non-commercial").exit_code == 130
    assert run_fetch(2, "--non-commercial").exit_code == 0
    assert (
        [entry.credit.author for entry in open_history(output_directory)]
        == read_authors(output_directory)
        == ["Maker 0", "Maker 1"]
    )
    assert server.count_requests(server.get_model_path(first)) == 1
    server.requests.clear()
    assert "2 fixtures" in run_fetch(2, "--non-commercial").output and not server.requests

    with pytest.raises(LumifarmError, match=r"a_lamp_\w+ is licensed under CC-BY-NC-4\.0"):
        run_fetch(2)
    shutil.rmtree(list_prepared_directories(output_directory)[0])
    with pytest.raises(LumifarmError, match="only 2 of 3 fixtures"):
        run_fetch(3, "--non-commercial")
    assert read_authors(output_directory) == ["Maker 1", "Maker 2"]


def test_github_models_are_ranked_by_preview(run_fetch, server, output_directory):
    extras = {"author": "Bea", "license": "CC-BY-4.0 (http://license.invalid)"}
    server.add_github_model(
        "ana/game", "art/lamps/red lamp.glb", build_lamp_glb(BLUE), "MIT License"
    )
    server.add_github_model(
        "ana/game", "art/desk lamp.glb", build_lamp_glb(RED, extras), "MIT License"
    )
    assert run_fetch(1, "--source", "GitHub", picture_size=24).exit_code == 0
    (entry,) = open_history(output_directory)
    page_url = f"https://github.com/ana/game/blob/{COMMIT}/art/desk%20lamp.glb"
    assert read_fixture(output_directory / entry.folder).credit == Credit(
        "desk lamp", "Bea", "CC-BY-4.0", page_url
    )
    assert entry.judged_by == "preview" and (output_directory / "contact_sheet.png").is_file()


def test_an_outage_stops_the_run_and_unknown_thumbnail_hosts_are_not_requested(run_fetch, server):
    other_server = MockObjaverseServer()
    images = [{"width": 720, "height": 405, "url": f"{other_server.url}/lamp.jpeg"}]
    for number in range(20):
        uid = server.add_sketchfab_model(f"Lamp {number}", thumbnails={"images": images})
        server.faults[server.get_model_path(uid)] = [503] * 4
    try:
        with pytest.raises(LumifarmError, match=r"is not responding; .* run again"):
            run_fetch(1)
        assert not other_server.requests
    finally:
        other_server.close()


def test_a_local_directory_is_ranked_by_preview(run_command, tmp_path, output_directory):
    (directory := tmp_path / "my lamps").mkdir()
    for name, glb in {
        "one": build_lamp_glb(GREEN),
        "two": build_lamp_glb(BLUE),
        "zwei": build_lamp_glb(BLUE),
        "bad": b"?",
    }.items():
        (directory / f"{name}.glb").write_bytes(glb)
    first = run_command("rank", directory, "--query", "blue lamp", "--picture-size", 24)
    assert [line.split("\t")[1] for line in first.stdout.splitlines()] == ["two", "one"]
    assert "bad.glb: skipped" in first.stderr
    options = "--query", "green lamp", "--picture-size", 24, "--count", 1, "--out", output_directory
    assert "previewed" not in run_command("rank", directory, *options).stderr
    assert list_prepared_directories(output_directory) == [output_directory / "one"]
    assert (output_directory / "one" / "sheet.png").is_file()


@pytest.mark.parametrize("query", ["", " 12 ", "lamp " * 100])
def test_an_invalid_query_is_rejected(run_command, output_directory, tmp_path, query):
    with pytest.raises(LumifarmError, match="--query"):
        run_command(
            "fetch", "--query", query, "--out", output_directory, "--objaverse-dir", tmp_path
        )
