from io import BytesIO

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

from lightdata.errors import LumifarmError
from trainer.imaging import io
from trainer.imaging.boxes import parse_box, parse_point
from trainer.imaging.grid import create_image_grid
from trainer.imaging.io import read_photo, write_photo
from trainer.imaging.masks import read_mask
from trainer.imaging.resizing import resize_array

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
MASK = np.arange(24).reshape(4, 6) % 5 == 0


def test_exif_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in ("turned.png", "turned.tif"):
        Image.fromarray(np.rot90(PIXELS)).save(tmp_path / name, exif=exif)
        np.testing.assert_allclose(read_photo(tmp_path / name).pixels, PIXELS / 255, atol=1e-6)


def test_exif_orientation_of_a_real_photo_is_applied(assets):
    assert read_photo(assets / "photos/exif_orientation_6.jpg").size == (1800, 1200)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_depths_and_channels_give_the_same_values(tmp_path, suffix):
    path = tmp_path / f"photo.{suffix}"
    gray = np.repeat(PIXELS[..., :1], 3, axis=2)
    for stored, expected in [(PIXELS[..., ::-1], PIXELS), (gray[..., 0], gray)]:
        for scale in (np.uint8(1), np.uint16(257)):
            cv2.imwrite(str(path), stored.astype(scale.dtype) * scale)
            photo = read_photo(path)
            np.testing.assert_allclose(photo.pixels, expected / 255, atol=1e-6)
            assert photo.pixels.dtype == np.float32 and photo.alpha is None


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(("channels", "orientation"), [(3, 1), (4, 1), (3, 3), (3, 6)])
def test_16_bit_color_keeps_its_depth(tmp_path, suffix, channels, orientation):
    pixels_16_bit = np.random.default_rng(0).integers(0, 65536, (4, 6, channels), np.uint16)
    stored = np.ascontiguousarray(np.rot90(pixels_16_bit, {1: 0, 3: 2, 6: 1}[orientation]))
    path = tmp_path / f"é.{suffix}"
    if suffix == "tif":
        tags = [(0x0112, "H", 1, orientation, True)]
        tifffile.imwrite(path, stored, photometric="rgb", extratags=tags)
    else:
        exif, chunk = Image.Exif(), BytesIO()
        exif[0x0112] = orientation
        PngImagePlugin.putchunk(chunk, b"eXIf", exif.tobytes()[6:])
        png = cv2.imencode(".png", stored[..., [2, 1, 0, 3][:channels]])[1].tobytes()
        path.write_bytes(png[:33] + chunk.getvalue() + png[33:])  # after the header
    np.testing.assert_allclose(read_photo(path).pixels, pixels_16_bit[..., :3] / 65535, atol=1e-6)


def test_color_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    Image.fromarray(PIXELS).save(tmp_path / "swapped.png", icc_profile=swapped)
    np.testing.assert_allclose(
        read_photo(tmp_path / "swapped.png").pixels, PIXELS[..., ::-1] / 255, atol=1.1 / 255
    )


def test_alpha_survives_a_round_trip(tmp_path):
    path = tmp_path / "new directory/é.PNG"
    write_photo(path, PIXELS / 255, MASK.astype(np.float32))
    photo = read_photo(path)
    np.testing.assert_array_equal(photo.alpha, MASK)
    np.testing.assert_allclose(
        photo.composite_over(1), np.where(MASK[..., None], PIXELS / 255, 1), atol=1e-6
    )


@pytest.mark.parametrize(
    "stored",
    [
        MASK,
        MASK.astype(np.uint8),
        MASK * np.uint16(65535),
        MASK[..., None] * np.uint8([128, 0, 0]),
        MASK[..., None] * np.uint8([0, 0, 0, 255]),
        np.dstack([MASK * np.uint8(255), np.full((4, 6), 255, np.uint8)]),
    ],
    ids=["1-bit", "labels", "16-bit", "red", "cut-out", "opaque alpha"],
)
def test_mask_formats_are_equivalent(tmp_path, stored):
    Image.fromarray(stored).save(tmp_path / "mask.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.png", (6, 4)), MASK)


def test_invalid_masks_and_photos_are_reported(tmp_path, monkeypatch):
    path = tmp_path / "mask.png"
    with pytest.raises(LumifarmError, match="No such file"):
        read_photo(path)
    Image.new("L", (6, 4)).save(path)
    with pytest.raises(LumifarmError, match="is empty"):
        read_mask(path, (6, 4))
    with pytest.raises(LumifarmError, match="is 6x4, but the photo is 4x6 once upright"):
        read_mask(path, (4, 6))
    with monkeypatch.context() as patch, pytest.raises(LumifarmError, match="over the limit"):
        patch.setattr(io, "MAX_PIXELS", 23)
        read_photo(path)
    write_photo(path, PIXELS / 255)
    path.write_bytes(path.read_bytes()[:70])
    with pytest.raises(LumifarmError, match="truncated"):
        read_photo(path)
    path.write_text("text")
    with pytest.raises(LumifarmError, match="not an image"):
        read_photo(path)
    with pytest.raises(LumifarmError, match="must end in"):
        write_photo(tmp_path / "out.exr", PIXELS / 255)
    with pytest.raises(LumifarmError, match="is a file"):
        write_photo(path / "out.png", PIXELS / 255)


@pytest.mark.parametrize("text", ["1,0,6,4", " 1, 0, 6, 4 ", "[1 0 6 4]", "(1.2,0,5.9,4)"])
def test_box_notations_are_parsed(text):
    assert parse_box(text, (6, 4)) == (1, 0, 6, 4)


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_box, "1,0,7,4", "outside the 6x4 image"),
        (parse_box, "3,0,1,4", "is empty"),
        (parse_box, "1,2,3", "not X0,Y0,X1,Y1"),
        (parse_box, "0,0,inf,nan", "not X0,Y0,X1,Y1"),
        (parse_box, "0.1,0.2,0.8,0.9", "in pixels"),
        (parse_point, "6,0", "outside the 6x4 image"),
    ],
)
def test_invalid_boxes_and_points_are_reported(parse, text, message):
    with pytest.raises(LumifarmError, match=message):
        parse(text, (6, 4))


def test_downscaling_averages_fine_detail():
    stripes = np.tile([0.0, 1.0], (32, 16))
    np.testing.assert_allclose(
        resize_array(np.dstack([stripes] * 3), (8, 4))[:, 1:-1], 0.5, atol=1e-6
    )


def test_grid_keeps_its_images_in_order():
    cells = [[np.full((4, 6, 3), (2 * y + x) / 5) for x in range(2)] for y in range(2)]
    np.testing.assert_allclose(
        create_image_grid(cells)[::6, ::8, 0], [[0, 0.2], [0.4, 0.6]], atol=1e-6
    )
