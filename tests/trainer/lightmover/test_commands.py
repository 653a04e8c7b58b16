"""Invalid arguments are reported before torch loads, and settings files are parsed leniently."""

import json
import shlex
import shutil
import subprocess
import sys
import unicodedata

import pytest
from PIL import Image

from lightdata.errors import LumifarmError
from lightdata.schema import to_toml
from tests.conftest import REPO
from tests.support.synthetic import write_dataset
from tests.trainer.lightmover.test_stored_run import RUN
from trainer.lightmover.config import PRESETS
from trainer.loop.config import load_config
from trainer.loop.run_directory import RunDirectory

EDIT = "edit --run run --image room.png --out new.png --source 2,2,20,20"
EXPECTED_ERRORS = {
    "train --data absent --out new": "absent is not a dataset",
    "train --data . --out new": "holds neither",
    "train --data data --out .": "not empty and is not a run",
    "train --data data --out room.png/run": "is a file",
    "train --data data --out run": "was trained with",
    "train --data data --out run --config same.toml": "trained on other data",
    "train --data data --out new --set data.sizes=30": "multiples of 4, not 30",
    "train --data data --out new --set backbone.head_size=13": "must be even",
    "train --data data --out new --set model.lora_rank=4": "needs backbone.pretrained",
    "train --data data --out new --preset lora --set backbone.pretrained=./a": "no such directory",
    "samples --data data --out grid.exr": "must end in",
    "eval --run absent --data data": "no such directory",
    "eval --run data --data data": "it has no run.json",
    "eval --run unsaved --data data": "no checkpoint yet",
    "eval --run run --data absent": "absent is not a dataset",
    "eval --run run --data single": "has no test shots",
    "eval --run run --data data --out room.png": "room.png is a file",
    "eval --run run --data data --dino ./dino": "no such directory",
    EDIT: "nothing to edit",
    f"{EDIT} --ev 9": "range of -3 to 3",
    f"{EDIT} --color blurple": "is not a color",
    f"{EDIT} --remove --size 30": "multiples of 4",
    f"{EDIT} --remove --mask room.png": "is empty",
    f"{EDIT} --remove --sam ./sam": "no such directory",
    f"{EDIT} --remove --out room.png": "would be overwritten",
    f"{EDIT} --target 9,9,99,99": "outside the 32x32 image",
}
WITHOUT_TORCH = """
import json, sys
sys.modules["torch"] = None
from trainer.cli import main
for arguments in json.load(sys.stdin):
    sys.argv[1:] = ["lightmover", *arguments]
    try:
        main()
    except SystemExit as error:
        print(error.code)
"""


def test_invalid_arguments_give_one_line_errors_before_torch_is_imported(shards, tmp_path):
    (tmp_path / "data").symlink_to(shards)
    shutil.copytree(RUN, tmp_path / "run")
    shutil.copytree(RUN, tmp_path / "unsaved", ignore=shutil.ignore_patterns("checkpoints"))
    Image.new("RGB", (32, 32)).save(tmp_path / "room.png")
    (tmp_path / "same.toml").write_text(to_toml(RunDirectory.open(RUN, "lightmover").record.config))
    write_dataset(tmp_path / "single", shots=1, cameras=1)
    before = set(tmp_path.rglob("*"))
    output = subprocess.check_output(
        [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(REPO)!r})\n{WITHOUT_TORCH}"],
        input=json.dumps([shlex.split(line) for line in EXPECTED_ERRORS]),
        cwd=tmp_path,
        text=True,
    )
    for (line, cause), message in zip(EXPECTED_ERRORS.items(), output.splitlines(), strict=True):
        assert message.startswith("error: ") and cause in message, line
    assert set(tmp_path.rglob("*")) == before


CANONICAL_TOML = """[train]
batch_size = 4
precision = "bf16"
[data]
pairs = "consecutive"
[data.tasks]
object_move = 0
[backbone]
pretrained = 'modèles/wan'
"""


def load_settings(path, content):
    path.write_bytes(content)
    return load_config(PRESETS, "lora", path).resolve_model_paths()


@pytest.mark.parametrize(
    "content",
    [
        CANONICAL_TOML.replace("\n", "\r\n"),
        "\ufeff" + CANONICAL_TOML,
        CANONICAL_TOML.replace("modèles/wan", r".\modèles\wan"),
        CANONICAL_TOML.replace("modèles/wan", " modèles/wan/ "),
        unicodedata.normalize("NFD", CANONICAL_TOML),
        CANONICAL_TOML.replace("bf16", " BF16 ").replace("consecutive", "Consecutive"),
        CANONICAL_TOML.replace("[data.tasks]", "[Data.Tasks]").replace(
            "object_move", "Object-Move"
        ),
        CANONICAL_TOML.replace("\n", " \t\n  ").replace("= 4", "=\t4.0"),
    ],
    ids=["CRLF", "BOM", "Windows path", "padded path", "NFD", "values", "keys", "spaces"],
)
def test_settings_file_variants_are_equivalent(tmp_path, monkeypatch, content):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "modèles/wan").mkdir(parents=True)
    expected = load_settings(tmp_path / "clean.toml", CANONICAL_TOML.encode())
    assert (expected.train.precision, expected.data.tasks.object_move) == ("bf16", 0)
    assert expected.backbone.pretrained == str(tmp_path / "modèles/wan")
    assert load_settings(tmp_path / "Mes réglages.TOML", content.encode()) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CANONICAL_TOML.encode("utf-16"), "save it as UTF-8"),
        (CANONICAL_TOML.encode("cp1252"), "save it as UTF-8"),
        (CANONICAL_TOML.replace("'modèles/wan'", r'"D:\models\wan"').encode(), "single quotes"),
        (CANONICAL_TOML.replace("'modèles/wan'", r"'D:\models\wan'").encode(), "no such directory"),
        (
            CANONICAL_TOML.replace("= 4", "= 4\nBatch-Size = 8").encode(),
            "batch_size is given twice",
        ),
        (CANONICAL_TOML.replace("[train]\n", "").encode(), r"'batch_size' belongs under \[train\]"),
    ],
)
def test_invalid_settings_file_reports_the_cause(tmp_path, content, message):
    with pytest.raises(LumifarmError, match=message):
        load_settings(tmp_path / "mine.toml", content)
