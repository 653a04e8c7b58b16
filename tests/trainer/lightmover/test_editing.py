import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from lightdata.errors import LumifarmError
from lightdata.photometry import kelvin_to_rgb, to_bytes, tone_map
from lightdata.reader import Dataset
from tests.trainer.lightmover.helpers import create_noise
from trainer.imaging.io import read_photo
from trainer.imaging.resizing import resize_tensor
from trainer.lightmover.cli import app
from trainer.lightmover.detail_transfer import restore_detail
from trainer.lightmover.edits import create_controls, find_untrained_tasks, parse_color
from trainer.lightmover.pipeline import LightMoverPipeline
from trainer.pretrained import SAM

BOX, TARGET_BOX = (2, 2, 20, 20), (30, 30, 50, 50)


@pytest.fixture(scope="module")
def scene(shards):
    """A held-out image, and its lamp's box."""
    frame = Dataset(shards, "test")[0].frames[0]
    return Image.fromarray(to_bytes(tone_map(frame.relit()))), frame.record.box


@pytest.fixture(scope="module")
def pipeline(learned_run):
    return LightMoverPipeline.from_run(learned_run)


@pytest.fixture
def edit(learned_run, tmp_path):
    def run_edit(image, *arguments, sam="none"):
        output_path = tmp_path / "édité.png"
        command = [
            "edit",
            "--run",
            learned_run,
            "--image",
            image,
            "--out",
            output_path,
            "--sam",
            sam,
        ]
        result = CliRunner().invoke(
            app, list(map(str, [*command, *arguments])), catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return read_photo(output_path)

    return run_edit


def format_box(box):
    return ",".join(map(str, box))


def test_edits_change_the_image_in_the_requested_direction(pipeline, scene):
    image, box = scene

    def compute_channel_means(**controls):
        return pipeline(image, source=box, output_type="np", **controls).images[0].mean((0, 1))

    assert (
        compute_channel_means(ev=-2).mean()
        < np.mean(image) / 255
        < compute_channel_means(ev=2).mean()
    )
    red, blue = compute_channel_means(color="red"), compute_channel_means(color="#0000ff")
    assert red[0] > blue[0] + 0.05 and blue[2] > red[2] + 0.05


def test_seed_is_reproducible_and_saved_pipeline_matches(pipeline, scene, tmp_path):
    pipeline.save_pretrained(tmp_path)
    saved = LightMoverPipeline.from_pretrained(tmp_path)
    first, reloaded, other = (
        instance(scene[0], source=scene[1], remove=True, seed=seed, output_type="np").images
        for instance, seed in [(pipeline, 0), (saved, 0), (pipeline, 1)]
    )
    assert np.abs(first - reloaded).max() < 1e-5 and np.abs(first - other).max() > 1e-4


@pytest.mark.parametrize("size", [(5, 3), (16, 16), (333, 217), (12, 700)])
def test_output_has_the_size_of_the_input(pipeline, scene, size):
    result = pipeline(scene[0].resize(size), source=(0, 0, 2, 2), target=(2, 1, 5, 3))
    assert result.images[0].size == size


def test_rotated_gray_16_bit_and_transparent_photos_give_the_same_edit(edit, scene, tmp_path):
    gray, arguments = (
        scene[0].convert("L").crop((0, 0, 64, 48)),
        ["--source", format_box(scene[1]), "--ev", -1],
    )
    gray.save(tmp_path / "plain.png")
    expected = edit(tmp_path / "plain.png", *arguments).pixels

    exif = Image.Exif()
    exif[0x0112] = 6
    gray.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "phone.png", exif=exif)
    Image.fromarray(np.asarray(gray).astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.merge("LA", [gray, Image.new("L", gray.size, 204)]).save(tmp_path / "clear.png")
    for name in ("phone", "deep", "clear"):
        result = edit(tmp_path / f"{name}.png", *arguments)
        np.testing.assert_allclose(result.pixels, expected, atol=1.01 / 255)
    np.testing.assert_allclose(result.alpha, 0.8)


def test_mask_comes_from_a_file_or_else_from_sam(edit, scene, tmp_path, monkeypatch):
    scene[0].save(tmp_path / "room.png")
    mask = np.asarray(scene[0]).min(-1) > 250
    Image.fromarray(mask).save(tmp_path / "mask.png")
    sam_calls = []
    monkeypatch.setattr(
        "trainer.imaging.segmentation.segment_object",
        lambda _, **options: sam_calls.append(options) or mask,
    )
    arguments = [tmp_path / "room.png", "--source", format_box(scene[1]), "--remove"]
    from_file = edit(*arguments, "--mask", tmp_path / "mask.png", sam="some/sam").pixels
    assert not sam_calls
    assert np.array_equal(edit(*arguments, sam="some/sam").pixels, from_file)
    assert sam_calls == [{"box": scene[1], "model": "some/sam"}]
    assert not np.array_equal(edit(*arguments).pixels, from_file)


def test_sam_failure_stops_unless_sam_is_none(edit, scene, tmp_path, monkeypatch):
    def raise_load_error(*_, **__):
        raise LumifarmError("cannot load the model")

    monkeypatch.setattr("trainer.imaging.segmentation.segment_object", raise_load_error)
    scene[0].save(tmp_path / "room.png")
    arguments = [tmp_path / "room.png", "--source", format_box(scene[1]), "--remove"]
    with pytest.raises(LumifarmError, match=r"cannot load.*--sam none"):
        edit(*arguments, sam=SAM)
    assert not (tmp_path / "édité.png").exists()
    assert edit(*arguments, sam="none").size == scene[0].size


def test_insertion_takes_a_cutout_and_lights_its_box(edit, shards, tmp_path):
    plate = tone_map(Dataset(shards, "test")[0].plate.ambient(), 1.0)
    Image.fromarray(to_bytes(plate)).save(tmp_path / "empty.png")
    lamp = Image.new("RGBA", (30, 50))
    lamp.paste("white", (5, 5, 25, 25))
    lamp.save(tmp_path / "lamp.png")
    arguments = ["--insert", tmp_path / "lamp.png", "--target", format_box(TARGET_BOX)]
    added = edit(tmp_path / "empty.png", *arguments, sam="never/loaded").pixels - plate
    assert added[30:50, 30:50].mean() > added[:20, :20].mean() + 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--source", "0,0,65,10", "--remove"], "outside the 64x64 image"),
        (["--source", format_box(BOX), "--target", "-3,0,5,5"], "outside"),
        (["--source", format_box(BOX)], "nothing to edit"),
        (["--target", format_box(BOX)], "give a source box"),
        (["--source", format_box(BOX), "--remove", "--ev", 1], "removed takes no"),
        (["--source", format_box(BOX), "--ev", 3.5], "range of -3 to 3"),
        (["--source", format_box(BOX), "--ev", "nan"], "range of -3 to 3"),
        (["--source", format_box(BOX), "--color", "blurple"], "is not a color"),
        (["--source", format_box(BOX), "--color", "black"], "cannot be black"),
        (["--source", format_box(BOX), "--color", "500K"], "outside the range"),
        (["--source", format_box(BOX), "--remove", "--size", 18], "multiples of 4, not 18"),
    ],
)
def test_invalid_edit_is_reported_and_writes_nothing(edit, scene, tmp_path, arguments, message):
    scene[0].save(tmp_path / "room.png")
    with pytest.raises(LumifarmError, match=message):
        edit(tmp_path / "room.png", *arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["room.png"]


def test_pipeline_validates_boxes_and_masks(pipeline, scene):
    with pytest.raises(LumifarmError, match="outside the 64x64"):
        pipeline(scene[0], source=(60, 60, 70, 70), remove=True)
    with pytest.raises(LumifarmError, match="marks nothing"):
        pipeline(scene[0], source=BOX, remove=True, mask=np.pad(np.ones((9, 9), bool), (55, 0)))
    with pytest.raises(LumifarmError, match="insertion takes"):
        pipeline(scene[0], target=BOX, insert=scene[0], ev=1)


def test_mask_file_image_and_array_are_equivalent(pipeline, scene, tmp_path):
    lamp = np.asarray(scene[0]).min(-1) > 250
    black_cutout = Image.fromarray(lamp[..., None] * np.uint8([0, 0, 0, 255]))
    black_cutout.save(tmp_path / "mask.png")
    first, *others = (
        pipeline(scene[0], source=scene[1], remove=True, mask=mask, output_type="np").images
        for mask in (lamp, lamp.astype(np.uint8), black_cutout, tmp_path / "mask.png")
    )
    assert all(np.array_equal(first, other) for other in others)


def test_colors_parse_from_name_hex_and_kelvin():
    assert parse_color("white") == pytest.approx((1, 1, 1))
    assert parse_color(" Dark Orange ") == parse_color("#FF8C00") == parse_color("ff8c00")
    assert parse_color("blue") == pytest.approx((0, 0, 1 / 0.0722))
    assert parse_color("2700K") == parse_color("2700 k") == parse_color("2700")
    assert parse_color("2700K") == pytest.approx(kelvin_to_rgb(2700))


def test_untrained_tasks_of_an_edit_are_found():
    controls = create_controls((64, 64), BOX, TARGET_BOX, "red", None, False, False)
    assert find_untrained_tasks(controls, ["move", "intensity"]) == ["color"]
    assert find_untrained_tasks(controls, ["joint"]) == []


def test_fine_detail_is_preserved_and_scales_with_the_light():
    photo = 0.5 + 0.05 * create_noise(3, 128, 128)
    small = resize_tensor(photo, (16, 16))
    torch.testing.assert_close(restore_detail(photo, small, small, None, None), photo)
    dimmed = restore_detail(photo, small, small * 0.5, None, None)
    torch.testing.assert_close(dimmed, photo * 0.5, atol=0.012, rtol=0)


def test_removed_lamp_and_its_shadow_leave_no_residue():
    wall = torch.full((3, 128, 128), 0.5)
    photo, lamp = wall.clone(), torch.zeros(128, 128, dtype=torch.bool)
    lamp[20:50, 20:50] = True
    # as bright as the wall, but patterned
    photo[:, lamp] = (0.5 + 0.1 * create_noise(900)).clamp(0, 1)
    photo[:, 83:, :] = 0.2
    result = restore_detail(
        photo, resize_tensor(photo, (16, 16)), resize_tensor(wall, (16, 16)), lamp, None
    )
    assert (result - wall)[:, :64].abs().max() < 0.005
    assert (result - wall).abs().max() < 0.04
