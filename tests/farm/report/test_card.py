import dataclasses

import pytest
import yaml
from markdown_it import MarkdownIt

from blender_addon.core.recipe import Recipe
from blender_addon.library.resolver import Library, PreparedAsset
from blender_addon.pipeline import job
from lightdata import Dataset
from lightdata.card import write_card
from lightdata.records import Asset, Credit
from lightdata.storage.local import LocalStore
from tests.farm.report.conftest import MARKUP


def write_and_read_card(manifest, directory):
    write_card(LocalStore(directory), manifest)
    return (directory / "README.md").read_text("utf-8")


def replace_recipe(manifest, **changes):
    return dataclasses.replace(manifest, recipe=manifest.recipe | changes)


def test_card_has_front_matter_and_split_counts(dataset_directory):
    dataset = Dataset(dataset_directory)
    manifest = replace_recipe(dataset.manifest, shots=401, cameras=10, frames=8, test_share=0.1)
    card = write_and_read_card(
        dataclasses.replace(manifest, supplied_shots=(dataset.shot(1),)), dataset_directory
    )
    front_matter = yaml.safe_load(card.split("---\n")[1])
    assert (front_matter["license"], front_matter["size_categories"]) == ("other", ["10K<n<100K"])
    assert "| train | 360 | 3,600 | 28,800 |\n| test | 41 | 402 | 3,208 |" in card
    assert "| all | 401 | 4,002 | 32,008 |" in card
    assert "| not stated | 3 |" in card


@pytest.mark.parametrize(
    "text", [MARKUP, "a\n---\n# b", "_a_ __b__ ~~c~~ ![d](e) <!--", "a_b \\| $x$ {0} \\"]
)
def test_user_text_is_escaped(dataset_directory, text):
    assets = (
        Asset("room", text, "", "", credit=Credit("", text, text, f"https://a.test/ {text}")),
        Asset("hdri", "sky", "", "", credit=Credit("Blue", "Ann", "CC0", "https://a.test/a_b?c")),
    )
    card = write_and_read_card(
        dataclasses.replace(Dataset(dataset_directory).manifest, assets=assets), dataset_directory
    )
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(card)
    cells = [
        [(child.type, child.content) for child in token.children]
        for token in tokens
        if token.type == "inline"
    ]
    start = cells.index([("text", "room")])
    line = " ".join(text.split())
    expected = [line, line, line, f"https://a.test/ {line}", "hdri", "sky (Blue)", "Ann", "CC0"]
    assert cells[start + 1 : start + 9] == [[("text", cell)] for cell in expected]
    assert cells[start + 9][:2] == [("link_open", ""), ("text", "https://a.test/a_b?c")]


def test_only_an_unedited_card_is_updated(dataset_directory):
    manifest, readme = Dataset(dataset_directory).manifest, dataset_directory / "README.md"
    card = write_and_read_card(manifest, dataset_directory)
    readme.write_bytes(card.replace("\n", "\r\n").encode())
    assert "| all | 5 | 10 | 40 |" in write_and_read_card(
        replace_recipe(manifest, shots=5), dataset_directory
    )
    for text in ("", "# Mine", card.replace("license: other", "license: mit"), card + "Thanks"):
        readme.write_text(text, "utf-8")
        assert write_and_read_card(replace_recipe(manifest, shots=9), dataset_directory) == text


def test_opening_a_job_writes_the_card(tmp_path, monkeypatch):
    assets = [Asset(kind, kind, "", kind, "floor") for kind in ("room", "fixture")]
    library = Library(tuple(PreparedAsset(asset, tmp_path) for asset in assets), ())
    monkeypatch.setattr(job, "resolve_assets", lambda *_: library)
    monkeypatch.setattr(
        job, "get_software_versions", lambda: {"blender": "4.5", "denoiser": "oidn"}
    )
    for shots in (1, 3):
        job.open_job(
            Recipe(shots=shots, cameras=1, frames=2), tmp_path, LocalStore(tmp_path), print
        )
        assert f"| all | {shots} | {shots} | {2 * shots} |" in (tmp_path / "README.md").read_text()
