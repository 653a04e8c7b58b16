"""Variant spellings and encodings of a recipe resume the dataset that the canonical one started."""

import shutil
import unicodedata

import pytest

from blender_addon.core.recipe import read_recipe
from lightdata.storage.base import open_store

CANONICAL = """\
rooms = ["salles à vivre/pièce 1.blend"]
fixtures = ["builtin:bulb_lamp"]
hdris = ["builtin:forest"]
room_scale = { "pièce 1" = 1.0 }
passes = ["depth"]
quality = "draft"
test_share = 0.5
"""


def to_nfd(text):
    return unicodedata.normalize("NFD", text)


def edit_recipe(*replacements):
    text = CANONICAL
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return text


SPELLINGS = {
    "notepad": "\ufeff" + CANONICAL.replace("\n", "\r\n"),
    "windows path": edit_recipe(
        ('"salles à vivre/pièce 1.blend"', r"'.\salles à vivre\pièce 1.blend'")
    ),
    "doubled backslash": edit_recipe(("vivre/", "vivre\\\\")),
    "capitals": CANONICAL.upper(),
    "extra spaces": edit_recipe(
        ('["', '[" '), ('"]', ' "]'), ('"draft"', '"draft "'), ('1" =', '1 " =')
    ),
    "NFD accents": to_nfd(CANONICAL),
    "pattern": edit_recipe(("pièce 1.blend", "*.Blend")),
    "bare values": edit_recipe(("[", ""), ("]", ""), ("test_share", "test-share")),
}


@pytest.fixture(scope="module")
def open_recipe(room, tmp_path_factory):
    """The room is stored as macOS names it, with an uppercase extension."""
    from blender_addon.pipeline.job import open_job

    base = tmp_path_factory.mktemp("spellings")
    (directory := base / to_nfd("salles à vivre")).mkdir()
    shutil.copy(room, directory / to_nfd("Pièce 1.BLEND"))
    store = open_store(base / to_nfd("jeu de données"))

    def open_recipe(text):
        (path := base / "Recette é.TOML").write_bytes(text.encode())
        return open_job(read_recipe(path), base, store, lambda _: None)

    return open_recipe


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spelling_resumes_the_same_dataset(open_recipe, spelling):
    expected, actual = open_recipe(CANONICAL), open_recipe(SPELLINGS[spelling])
    assert actual == expected
    assert [asset.name for asset in actual.manifest.assets] == ["bulb_lamp", "forest", "Pièce 1"]
