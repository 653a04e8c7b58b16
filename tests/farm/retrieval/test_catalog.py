import urllib.request
from pathlib import Path

import pytest

pytest.importorskip("objaverse")

import requests
from objaverse.xl.github import GitHubDownloader
from objaverse.xl.sketchfab import SketchfabDownloader

from farm.retrieval.catalog import Catalog
from farm.retrieval.downloads import Downloader
from farm.retrieval.licenses import get_allowed_licenses
from farm.retrieval.prefilter import select_candidates
from farm.retrieval.text import split_words
from farm.retrieval.validation import validate_model
from lightdata.errors import LumifarmError
from lightdata.records import Credit
from tests.support.retrieval_lamps import RED, build_lamp_glb
from tests.support.retrieval_service import V1_PREFIX, XL_PREFIX


@pytest.fixture
def catalog(tmp_path):
    with Downloader(60) as downloader:
        yield Catalog(tmp_path / "objaverse [1]", downloader, lambda line: None)


@pytest.fixture
def select_titles(server, catalog):
    def publish_and_select(query="light", non_commercial=False, source="sketchfab", max_count=100):
        server.publish_index()
        models = select_candidates(
            catalog.load_table(source), query, get_allowed_licenses(non_commercial), max_count
        )
        return [model.title for model in models]

    return publish_and_select


def test_the_objaverse_package_requests_and_stores_the_same_files(
    server, catalog, tmp_path, monkeypatch
):
    uid = server.add_sketchfab_model("Lamp")
    server.publish_index()
    catalog.load_table("github")
    (model,) = select_candidates(
        catalog.load_table("sketchfab"), "light", get_allowed_licenses(False), 1
    )
    with Downloader(60) as downloader:
        downloader.download_file(catalog.get_model_download(model))
    catalog_requests, server.requests = set(server.requests), []

    def redirect_to_server(open_url):
        return lambda url: open_url(url.replace("https://huggingface.co", server.url))

    monkeypatch.setattr(requests, "get", redirect_to_server(requests.get))
    monkeypatch.setattr(urllib.request, "urlopen", redirect_to_server(urllib.request.urlopen))
    directory = str(tmp_path / "package")
    GitHubDownloader.get_annotations(directory)
    SketchfabDownloader.get_annotations(directory)
    SketchfabDownloader.get_lvis_annotations(directory)
    assert SketchfabDownloader.get_full_annotations([uid], directory)[uid]["name"] == model.title
    SketchfabDownloader._download_object(
        model.page_url, server.object_paths[uid], directory, model.sha256
    )

    def read_tree(root):
        return {file.relative_to(root): file.read_bytes() for file in root.rglob("*.*")}

    assert set(server.requests) == catalog_requests
    assert read_tree(Path(directory)) == read_tree(tmp_path / "objaverse [1]")


def test_split_words_normalizes_case_accents_and_plurals():
    assert split_words(" DeskLÁMPS_02, glass") == ["desk", "lamp", "glass"]


def test_the_shortlist_finds_lamps_by_label_name_and_tag(server, select_titles):
    for name in ("Light armour", "Clamp", "Street Lamp", "Traffic light", "Brass vase"):
        server.add_sketchfab_model(name)
    server.add_sketchfab_model("Tagged", tags=["wall-light", "brass"])
    server.add_sketchfab_model("FloorLamp01", b"same", likeCount=5)
    server.add_sketchfab_model("Uploaded again lamp", b"same")
    server.add_sketchfab_model("Lámparas", lvis_label="table_lamp")
    assert select_titles() == ["Lámparas", "FloorLamp01", "Tagged", "Light armour"]
    assert select_titles("a BRASS lamp", max_count=2) == ["Tagged", "Lámparas"]
    assert select_titles("street lamps")[0] == "Street Lamp"


def test_only_commercial_licenses_are_allowed_by_default(server, select_titles):
    for license_name in ("by", "by-sa", "cc0", "by-nc", "by-nc-sa", "by-nd", "st", None):
        server.add_sketchfab_model(f"lamp {license_name}", license=license_name)
    for license_name in ("MIT License", "Other", None):
        server.add_github_model(
            "ana/room", f"lamp {license_name}.glb", str(license_name).encode(), license_name
        )
    assert set(select_titles()) == {"lamp by", "lamp by-sa", "lamp cc0"}
    assert set(select_titles(non_commercial=True)) - set(select_titles()) == {
        "lamp by-nc",
        "lamp by-nc-sa",
    }
    assert select_titles(source="github", non_commercial=True) == ["lamp MIT License"]


def test_restricted_oversized_and_malformed_entries_are_excluded(server, select_titles):
    server.add_sketchfab_model("Good\x1b\nlamp", archives={}, thumbnails=None)
    server.add_sketchfab_model("lamp", isAgeRestricted=True)
    server.add_sketchfab_model("lamp", tags=["noai"])
    server.add_sketchfab_model("lamp", archives={"glb": {"size": 1 << 30}})
    server.add_sketchfab_model("lamp", archives={"glb": {"faceCount": 5_000_000}})
    server.add_sketchfab_model("lamp", user=None)
    server.add_sketchfab_model(7)
    uid = server.add_sketchfab_model("lamp")
    server.object_paths[uid] = f"glbs/../../{uid}.glb"
    server.add_github_model("ana/room", "../../lamp.glb", b"up", "MIT License")
    server.add_github_model("ana/room", "lamp.obj", b"needs other files", "MIT License")
    assert select_titles() == ["Good lamp"]
    assert select_titles(source="github") == []


def test_the_index_is_read_once_and_repaired(server, select_titles, tmp_path):
    server.add_sketchfab_model("Lamp")
    server.faults[f"{V1_PREFIX}metadata/000-000.json.gz"] = [404]
    with pytest.raises(LumifarmError, match=r"000-000.json.gz: .* 404; run again"):
        select_titles()
    assert select_titles() == ["Lamp"]
    (table_path,) = (tmp_path / "cache").rglob("*.parquet")
    inode, server.requests = table_path.stat().st_ino, []
    assert select_titles() == ["Lamp"] and not server.requests and table_path.stat().st_ino == inode
    for file in (tmp_path / "objaverse [1]").rglob("*.*"):
        file.write_bytes(file.read_bytes()[:15])
    assert select_titles() == ["Lamp"] and len(server.requests) == 4


def test_the_error_names_a_corrupt_index_file(server, select_titles):
    server.faults[f"{XL_PREFIX}sketchfab/sketchfab.parquet"] = [b"<html>Log in</html>"] * 2
    with pytest.raises(LumifarmError, match=r"sketchfab\.parquet: the downloaded file is corrupt"):
        select_titles()


@pytest.mark.parametrize(
    ("glb", "reason"),
    [
        (b"<html>Page was not found</html>", "not a valid GLB"),
        (build_lamp_glb(RED, images=[{"uri": "../photo.png"}]), "references external files"),
        (build_lamp_glb(RED, buffers=[{"uri": "data:/../lamp.bin"}]), "references external files"),
        (
            build_lamp_glb(RED, {"license": "CC-BY-NC-4.0 (http://license.invalid)"}),
            "license is CC-BY-NC",
        ),
    ],
    ids=["page", "image", "buffer", "license"],
)
def test_an_invalid_model_is_rejected(tmp_path, glb, reason):
    (tmp_path / "lamp.glb").write_bytes(glb)
    with pytest.raises(LumifarmError, match=reason):
        validate_model(tmp_path / "lamp.glb", Credit(licence="MIT"), get_allowed_licenses(False))
