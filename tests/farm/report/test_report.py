import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from farm.cli.main import app
from farm.export.contact_sheet import write_contact_sheet
from farm.export.view_selection import interleave_views
from farm.report import build
from farm.report.build import write_report
from farm.report.charts import build_distribution_charts
from farm.report.statistics import compute_statistics
from lightdata import Dataset, exposure, tone_map
from lightdata.errors import LumifarmError
from lightdata.layout import ViewId, list_views
from lightdata.photometry import to_bytes
from lightdata.reader import Frame
from lightdata.status import read_status
from tests.farm.report.conftest import update_view_record
from tests.support.synthetic import write_dataset


def read_statistics(directory):
    dataset = Dataset(directory)
    return compute_statistics(
        dataset.store, read_status(dataset.store, list_views(dataset.manifest)), 32
    )


def write_report_and_get_keys(*arguments, **options):
    return [preview.key for preview in write_report(*arguments, **options)[2]]


def test_the_last_line_has_the_page_path(dataset_directory):
    lines = CliRunner().invoke(app, ["report", str(dataset_directory)]).stdout.splitlines()
    assert lines == [
        "6 of 6 views done; 6 previewed",
        f"open {dataset_directory / 'report' / 'index.html'}",
    ]
    assert str(dataset_directory) not in (dataset_directory / "report" / "index.html").read_text(
        "utf-8"
    )


def test_distributions_count_usable_frames_and_pairs(faulty_dataset_directory):
    statistics = read_statistics(faulty_dataset_directory)
    charts = {chart.title: chart for chart in build_distribution_charts(statistics)}
    assert charts["Mounts"].bars == [("floor", 6)]
    assert charts["Displacement"].bars == [("0.20 m", 17)]
    assert charts["Light ratio, ambient / direct"].bars == [("1", 4)]
    assert sum(count for _, count in charts["Displacement on screen"].bars) == 17
    assert sum(count for _, count in charts["Mask area"].bars) == 23
    assert list(statistics.unusable_frames.values()) == [["s000000_v01_f000"]]


def test_throughput_counts_overlaps_once_and_excludes_pauses(dataset_directory):
    dataset = Dataset(dataset_directory)
    for view, end_time in zip(dataset.view_ids, (110, 115, 9000), strict=False):
        update_view_record(dataset, view, seconds=10.0, finished=float(end_time), device="CPU")
    assert read_statistics(dataset_directory).compute_busy_seconds() == 25
    html = write_report(str(dataset_directory), view_count=0)[0].read_text("utf-8")
    assert "<b>1,728</b> frames an hour" in html
    assert "<b>2.5 s</b> per frame" in html


def test_a_sample_covers_the_shots_and_is_stable_as_the_dataset_grows():
    views = [ViewId(shot, view) for shot in range(440) for view in range(10)]
    sample = interleave_views(views[:4000])[:40]
    assert np.diff(sorted(view.shot for view in sample)).max() <= 21
    assert len({view.shot for view in sample}) == 40
    assert len(set(sample) & set(interleave_views(views)[:40])) >= 34


def test_previews_are_limited_and_extra_keys_add_views(dataset_directory, monkeypatch):
    monkeypatch.setattr(build, "DEFAULT_MAX_PREVIEW_FRAMES", 9)
    assert write_report_and_get_keys(str(dataset_directory)) == ["s000000_v00", "s000002_v00"]
    keys = write_report_and_get_keys(
        str(dataset_directory), view_count=0, extra_keys=[" S000001", "s000000_v01_f002"]
    )
    assert keys == ["s000000_v01", "s000001_v00", "s000001_v01"]
    assert (
        sorted(path.name[:11] for path in (dataset_directory / "report" / "previews").iterdir())
        == keys
    )
    for key, message in (("lamp", "takes a key"), ("s000009", "no finished view in s000009")):
        with pytest.raises(LumifarmError, match=message):
            write_report(str(dataset_directory), extra_keys=[key])


def test_a_second_run_decodes_only_changed_views(dataset_directory, tmp_path, monkeypatch):
    write_report(str(dataset_directory))
    read_views, original_read = set(), Frame.read
    monkeypatch.setattr(
        Frame,
        "read",
        lambda frame, name: read_views.add(frame.view.id) or original_read(frame, name),
    )
    write_report(str(dataset_directory))
    assert read_views == set()
    other_directory = write_dataset(tmp_path / "other", shots=1, seed=1)
    for name in (ViewId(0, 1).record, ViewId(0, 1).shard):
        shutil.copy(other_directory / name, dataset_directory / name)
    next((dataset_directory / "report").rglob("s000001_v00_f002.js")).unlink()
    write_report(str(dataset_directory))
    assert read_views == {ViewId(0, 1), ViewId(1, 0)}


def test_damaged_views_are_reported_and_the_others_are_previewed(dataset_directory):
    member = Dataset(dataset_directory)[0].record.members["s000000_v00_f001.direct.exr"]
    with (dataset_directory / ViewId(0, 0).shard).open("r+b") as shard:
        shard.seek(member.offset)
        shard.write(b"XXXX")
    (dataset_directory / ViewId(1, 0).record).write_text("{")
    page_path, status, previews = write_report(str(dataset_directory))
    assert status.damaged == {
        ViewId(0, 0): "s000000_v00_f001.direct.exr is damaged",
        ViewId(1, 0): "its record is modified or truncated",
    }
    assert len(previews) == 4
    assert "<b>16</b> frames" in page_path.read_text("utf-8")


def test_a_dataset_without_finished_views_has_a_report_but_no_sheet(dataset_directory, tmp_path):
    shutil.rmtree(dataset_directory / "records")
    assert "6 not rendered" in write_report(str(dataset_directory))[0].read_text("utf-8")
    with pytest.raises(LumifarmError, match="no finished view"):
        write_contact_sheet(str(dataset_directory), tmp_path / "sheet.jpg")


def test_a_remote_dataset_requires_out_and_a_user_page_is_not_overwritten(tmp_path):
    url = write_dataset(f"memory://{tmp_path.name}/data", shots=1)
    with pytest.raises(LumifarmError, match="pass a local directory as --out"):
        write_report(url)
    assert "must be a local path" in str(
        CliRunner().invoke(app, ["report", url, "--out", url]).exception
    )
    assert write_report_and_get_keys(url, tmp_path) == ["s000000_v00", "s000000_v01"]
    (tmp_path / "index.html").write_text("user content")
    with pytest.raises(LumifarmError, match="--overwrite"):
        write_report(url, tmp_path)
    assert (tmp_path / "index.html").read_text() == "user content"


def test_the_sheet_shows_passes_of_fixtures_at_one_exposure(tmp_path):
    directory = write_dataset(tmp_path / "data", 2, 1, 2, resolution=192, prop_shots=(0,))
    write_contact_sheet(str(directory), output_path := tmp_path / "new" / "sheet.PNG", row_count=1)
    first, last = Dataset(directory)[1].frames
    sheet = np.array(Image.open(output_path))
    for column, image in enumerate((first.ambient(), first.direct(), first.relit(), last.relit())):
        expected = to_bytes(tone_map(image, exposure(first.relit())))
        assert np.array_equal(sheet[34:, 6 + 198 * column :][:192, :192], expected)
    with pytest.raises(LumifarmError, match="must end in"):
        write_contact_sheet(str(directory), directory / "manifest.json")
