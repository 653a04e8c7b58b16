import dataclasses
import shutil
import subprocess
import time

import pytest
from typer.testing import CliRunner

from farm.cli.main import app
from lightdata import Dataset
from lightdata.commit import commit_failure
from lightdata.layout import MANIFEST, ViewId, get_shot_path
from lightdata.records import Asset, Credit
from lightdata.schema import to_json
from lightdata.status import mark_view_started
from tests.lightdata.servers import open_silent_server, serve_directory
from tests.support.commands import LUMIFARM, create_environment


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("command", "output_name", "file_name"),
    [
        ("sheet", "sheet.jpg", "sheet.jpg"),
        ("report", "out", "out/index.html"),
        ("export", "out", "out/README.md"),
    ],
)
def test_a_command_replaces_only_its_own_output(
    dataset_directory, tmp_path, command, output_name, file_name
):
    arguments, path = (
        (command, dataset_directory, "--out", tmp_path / output_name),
        tmp_path / file_name,
    )
    path.parent.mkdir(exist_ok=True)
    for _ in range(2):  # a user's file, then an edited output
        with path.open("ab") as file:
            file.write(b"user content")
        assert "--overwrite" in str(run_command(*arguments).exception)
        assert path.read_bytes().endswith(b"user content")
        assert run_command(*arguments, "--overwrite").exit_code == 0
        assert run_command(*arguments).exit_code == 0


def test_outputs_without_a_checksum_record_can_be_replaced(dataset_directory, tmp_path):
    run_command("report", dataset_directory)
    (dataset_directory / "report" / ".index.html.lumifarm").unlink()
    assert run_command("report", dataset_directory).exit_code == 0
    arguments = "export", dataset_directory, "--out", tmp_path / "out"
    run_command(*arguments)
    (tmp_path / "out" / ".lumifarm").unlink()
    assert run_command(*arguments, "--limit", 1, "--overwrite").exit_code == 0
    assert [path.name for path in (tmp_path / "out").glob("lightmove_*")] == ["lightmove_001"]


def test_overwriting_an_export_keeps_the_users_files(dataset_directory, tmp_path):
    arguments = "export", dataset_directory, "--out", tmp_path / "out"
    run_command(*arguments)
    (tmp_path / "out" / ".lumifarm").unlink()
    prediction = tmp_path / "out" / "lightmove_002" / "prediction.png"
    prediction.write_text("user data")
    assert run_command(*arguments, "--limit", 1, "--overwrite").exit_code == 0
    assert list(prediction.parent.iterdir()) == [prediction]


@pytest.mark.parametrize("missing_name", [ViewId(0, 1).shard, get_shot_path(0)])
@pytest.mark.parametrize(("command", "output_name"), [("sheet", "sheet.jpg"), ("export", "out")])
def test_an_incomplete_copy_needs_allow_incomplete(
    dataset_directory, tmp_path, command, output_name, missing_name
):
    (dataset_directory / missing_name).unlink()
    arguments = command, dataset_directory, "--out", tmp_path / output_name
    assert f"{missing_name} is missing" in str(run_command(*arguments).exception)
    assert not (tmp_path / output_name).exists()
    assert run_command(*arguments, "--allow-incomplete").exit_code == 0
    assert " damaged; " in run_command("report", dataset_directory).stdout


def test_the_report_does_not_show_a_running_view_as_failed(dataset_directory):
    store, view = Dataset(dataset_directory).store, ViewId(2, 1)
    store.delete(view.record)
    mark_view_started(store, view)
    assert run_command("report", dataset_directory).stdout.startswith(
        "5 of 6 views done, 1 not rendered;"
    )


def test_shared_outputs_contain_no_private_path_or_password(dataset_directory, tmp_path):
    dataset, private_directory = Dataset(dataset_directory), "/home/annsmith/Acme Corp"
    room, view = f"{private_directory}/room.blend", ViewId(2, 1)
    credit = Credit("", "Bo", f"{private_directory}/license.txt", "https://bo:hunter2@a.test/room")
    manifest = dataclasses.replace(
        dataset.manifest,
        recipe=dataset.manifest.recipe | {"rooms": [room], "room_scale": {room: 2.0}},
        assets=(Asset("room", "wall", room, "0", credit=credit),),
        recipe_folder="../../annsmith/Acme Corp",
        notices=("wall: missing texture C:\\Users\\annsmith\\Acme Corp\\oak.png",),
    )
    dataset.store.write(MANIFEST, to_json(manifest))
    dataset.store.delete(view.record)
    commit_failure(dataset.store, view, f"Traceback\nOSError: [Errno 5] I/O error: '{room}'\n")
    shutil.copytree(dataset_directory, tmp_path / "annsmith" / "data")
    with serve_directory(tmp_path) as address:
        for command in ("report", "export"):
            url = f"http://bo:hunter2@{address}/annsmith/data"
            assert run_command(command, url, "--out", tmp_path / "out" / command).exit_code == 0
    content = b"".join(
        path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()
    )
    for private_text in ("annsmith", "Acme Corp", "hunter2", str(tmp_path)):
        assert private_text.encode() not in content
    for public_text in ("room.blend", "missing texture oak.png", "https://a.test/room"):
        assert public_text.encode() in content


@pytest.mark.parametrize(
    "arguments", ["verify", "report --out out", "sheet --out a.jpg", "export --out out"]
)
def test_a_command_ends_at_the_store_timeout(tmp_path, arguments):
    with open_silent_server() as address:
        url, start_time = f"http://ann:hunter2@{address}/data", time.monotonic()
        result = subprocess.run(
            [*LUMIFARM, *arguments.split(), url, "--store-timeout", "1"],
            cwd=tmp_path,
            env=create_environment(),
            capture_output=True,
            text=True,
            timeout=60,
        )
    assert time.monotonic() - start_time < 20
    expected = f"error: http://{address}/data: no response in 1 s\n"
    assert (result.returncode, result.stderr) == (1, expected)
