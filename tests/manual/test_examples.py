"""Runs the examples in the README and in the pages on recipes, datasets and the farm."""

import tomllib

import numpy as np
import pytest
from PIL import Image

from blender_addon.core.recipe import Recipe
from lightdata import Dataset
from lightdata.schema import from_plain, to_plain
from tests.conftest import REPO
from tests.support.commands import get_isolation_prefix

from .pages import Page

README, RECIPES, FARM = Page("README.md"), Page("docs/recipe.md"), Page("docs/farm.md")
DATASETS, INSPECTING = Page("docs/dataset.md"), Page("docs/inspecting.md")
SMALL_RECIPE = {"shots": 1, "cameras": 1, "frames": 2, "resolution": 32, "quality": "draft"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A directory with a reduced README recipe, rendered into `data` and linked as `out/demo`."""
    bpy = pytest.importorskip("bpy")
    from scenes.build import build
    from tests.support.rendering import save_room

    directory = tmp_path_factory.mktemp("project")
    for name in ("my_rooms", "my_lamps"):
        (directory / name).mkdir()
    save_room(directory / "my_rooms" / "box.blend")
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    build("fixture", "bulb_lamp", bpy.context.scene.collection)
    bpy.ops.export_scene.gltf(filepath=str(directory / "my_lamps" / "lamp.glb"))
    settings = tomllib.loads(README.get_block("toml", "rooms")) | SMALL_RECIPE
    settings["hdris"] = "builtin:city"
    (directory / "recipe.toml").write_text("".join(f"{k} = {v!r}\n" for k, v in settings.items()))
    (directory / "studio.ocio").write_text("not a color configuration")
    output = README.run_shell(
        "lumifarm render",
        directory,
        skip=["blender -b", "make addon"],
        prefix=get_isolation_prefix(),
        OCIO=str(directory / "studio.ocio"),
    )
    assert output.endswith("1 of 1 view done\n")
    assert not any(word in output.lower() for word in ("warning", "ocio", "color management"))
    (directory / "out").mkdir()
    (directory / "out" / "demo").symlink_to(directory / "data")
    return directory


def test_readme_verify_report_and_reader_examples(project):
    output = README.run_shell("lumifarm verify", project, skip=["lumitrain"])
    assert "complete and intact" in output and (project / "data/report/index.html").is_file()
    image = README.run_python("Dataset", project)["image"]
    assert image.shape == (32, 32, 3) and 0.05 < image.mean() < 0.95


def test_slurm_script_renders_its_part(project, blender_program):
    replacements = {"blender ": f"{blender_program} ", "farm/": f"{REPO}/farm/", "/shared/": ""}
    replacements |= {"--out data": "--out parts", "recipe.toml": "noisy.toml"}
    recipe = (project / "recipe.toml").read_text()
    (project / "noisy.toml").write_text(f"{recipe}denoise = false")  # as Debian's Blender needs
    output = FARM.run_shell("SBATCH", project, replacements, SLURM_ARRAY_TASK_ID="0")
    assert "1 of 1 view done" in output
    assert [view.id for view in Dataset(project / "parts")] == [(0, 0)]


def test_dataset_reader_and_blend_examples(project):
    variables = DATASETS.run_python("pairs()", project)
    assert variables["before"].key == "s000000_v00_f000"
    assert not np.array_equal(*variables["pair"])
    DATASETS.run_shell("lumifarm blend", project)
    assert (project / "frame.blend").stat().st_size > 100_000


def test_report_sheet_and_export_examples(project):
    output = INSPECTING.run_shell("lumifarm sheet", project)
    assert "1 previewed" in output
    assert Image.open(project / "sheet.jpg").width == 1194
    assert Image.open(project / "out/pairs/lightmove_001/src_input.jpg").size == (32, 32)


def test_recipe_page_lists_every_key_with_its_default():
    assert from_plain(Recipe, tomllib.loads(RECIPES.get_block("toml", "seed")), "").frames == 4
    literals = {"none": "[]", "inferred": "{}"}
    lines = []
    for row in RECIPES.list_table_rows():
        default = row.cells["default"].text.strip("`")
        lines += [f"{key} = {literals.get(default, default)}" for key in row.names]
    assert tomllib.loads("\n".join(lines)) == to_plain(Recipe())
