"""Reading photos in common formats, and writing images."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageOps

from lightdata.errors import LumifarmError
from lightdata.photometry import to_bytes
from lightdata.storage.local import LocalStore
from trainer.imaging.boxes import Size

MAX_PIXELS = 120_000_000
READ_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "AVIF", "PPM")
WRITE_FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".webp": "WEBP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
}
WRITE_OPTIONS = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "WEBP": {"quality": 95},
    "PNG": {"compress_level": 2},  # a little larger than the default, in a quarter of the time
}


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray  # H x W x 3, float32 sRGB in [0, 1]
    alpha: np.ndarray | None = None  # H x W; None when the photo is opaque

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]

    def composite_over(self, gray: float) -> np.ndarray:
        """Return the pixels composited over a uniform background of level `gray`."""
        if self.alpha is None:
            return self.pixels
        return gray + (self.pixels - gray) * self.alpha[..., None]


@contextmanager
def open_image(path: str | Path) -> Iterator[ImageFile.ImageFile]:
    """Open an image without decoding it. Any read error becomes a one-line `LumifarmError`."""
    path = Path(path).expanduser()
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=READ_FORMATS) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise LumifarmError(
            f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels"
        ) from None
    except Image.UnidentifiedImageError:
        raise LumifarmError(f"{path} is not an image; use JPEG, PNG, TIFF, WebP or AVIF") from None
    except (OSError, ValueError, SyntaxError, ImageCms.PyCMSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise LumifarmError(f"cannot read {path}: {cause}") from None


def read_photo(path: str | Path, min_side: int | None = None) -> Photo:
    """Read an upright sRGB photo, whatever its orientation tag, profile, channels and bit depth.

    With `min_side`, downscale by the largest integer factor that keeps both sides at least that
    many pixels long.
    """
    with open_image(path) as image:
        downscale_factor = max(1, min(image.size) // min_side) if min_side else 1
        is_16_bit = image.mode.startswith("RGB") and any(";16" in str(t.args) for t in image.tile)
        photo = to_photo(image, downscale_factor)
        if is_16_bit and downscale_factor == 1 and image.format in ("PNG", "TIFF"):
            return Photo((photo.pixels + _read_low_bytes(path)).clip(0, 1), photo.alpha)
        return photo


def _read_low_bytes(path: str | Path) -> np.ndarray:
    """Return the low byte of 16-bit color. Pillow keeps, and color-manages, only the high byte."""
    import cv2

    encoded = np.fromfile(Path(path).expanduser(), np.uint8)
    pixels_16_bit = cv2.imdecode(encoded, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if pixels_16_bit is None:
        raise ValueError("its 16-bit pixels are damaged")
    return (pixels_16_bit / np.float32(65535) - (pixels_16_bit // 256) / np.float32(255))[..., ::-1]


def to_photo(image: Image.Image, downscale_factor: int = 1) -> Photo:
    image, alpha = ImageOps.exif_transpose(image), None
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these instead of scaling.
        white = 1 if image.mode == "F" else 65535
        gray = np.nan_to_num(_to_float_array(image.convert("F"), downscale_factor, white)).clip(
            0, 1
        )
        return Photo(np.repeat(gray[..., None], 3, axis=2))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        opacity = _to_float_array(image.getchannel("A"), downscale_factor)
        alpha = opacity if opacity.min() < 1 else None
    return Photo(_to_float_array(_to_srgb(image), downscale_factor), alpha)


def _to_float_array(image: Image.Image, downscale_factor: int, white: int = 255) -> np.ndarray:
    return np.divide(np.asarray(image.reduce(downscale_factor)), white, dtype=np.float32)


def _to_srgb(image: Image.Image) -> Image.Image:
    """Apply the embedded profile. Phones save Display P3, which looks dull if read as sRGB."""
    if icc_profile := image.info.get("icc_profile"):
        profile = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile))
        color_space = profile.profile.xcolor_space.strip()
        if color_space == "RGB" or color_space == image.mode == "CMYK":
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                image.convert(color_space), profile, srgb, outputMode="RGB"
            )
            assert converted is not None
            return converted
    return image.convert("RGB")


def validate_output_path(path: Path, *inputs: Path | None) -> None:
    """Reject, before any slow work, a path that is not writable or is one of `inputs`."""
    if path.exists() and any(file and file.exists() and path.samefile(file) for file in inputs):
        raise LumifarmError(f"{path} is an input and would be overwritten; choose another name")
    if path.suffix.lower() not in WRITE_FORMATS:
        raise LumifarmError(f"{path} must end in one of {', '.join(WRITE_FORMATS)}")
    if path.is_dir():
        raise LumifarmError(f"{path} is a directory; give a file name")
    existing_parent = next(directory for directory in path.absolute().parents if directory.exists())
    if not existing_parent.is_dir():
        raise LumifarmError(f"cannot write {path}: {existing_parent} is a file")


def write_photo(path: str | Path, pixels: np.ndarray, alpha: np.ndarray | None = None) -> None:
    """Atomically write H x W x 3 or H x W values in [0, 1] as an 8-bit image."""
    path = Path(path).expanduser()
    validate_output_path(path)
    LocalStore(path.parent).write(path.name, encode_photo(pixels, path.suffix, alpha))


def encode_photo(pixels: np.ndarray, suffix: str, alpha: np.ndarray | None = None) -> bytes:
    file_format = WRITE_FORMATS[suffix.lower()]
    if alpha is not None and file_format == "JPEG":
        pixels, alpha = Photo(pixels, alpha).composite_over(1.0), None
    image = Image.fromarray(to_bytes(pixels))
    if alpha is not None:
        image.putalpha(Image.fromarray(to_bytes(alpha)))
    encoded = io.BytesIO()
    image.save(encoded, file_format, **WRITE_OPTIONS.get(file_format, {}))
    return encoded.getvalue()
