"""Builds the Blender extension, dist/lumifarm-VERSION.zip, using only the standard library."""

import argparse
import base64
import hashlib
import io
import runpy
import zipfile
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
VERSION = runpy.run_path(str(REPO / "lightdata" / "version.py"))["VERSION"]
MANIFEST = "blender_manifest.toml"
# An extension may not modify sys.path, so packages imported by absolute name ship as a wheel.
WHEEL_NAME = "lumifarm_core"
WHEEL_PACKAGES = ("lightdata", "scenes")

Files = dict[str, bytes]


def build_extension(output_directory: Path) -> Path:
    wheel_name, wheel = _build_wheel(_read_sources(REPO, WHEEL_PACKAGES))
    addon = REPO / "blender_addon"
    additions = f'version = "{VERSION}"\nwheels = ["./wheels/{wheel_name}"]\n'
    files = {
        MANIFEST: additions.encode() + (addon / MANIFEST).read_bytes(),
        "LICENSE": (REPO / "LICENSE").read_bytes(),
        f"wheels/{wheel_name}": wheel,
        **_read_sources(addon, (".",)),
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    path = output_directory / f"lumifarm-{VERSION}.zip"
    path.write_bytes(_create_zip(files))
    return path


def _read_sources(root: Path, packages: tuple[str, ...]) -> Files:
    paths = sorted(path for package in packages for path in (root / package).rglob("*.py"))
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def _build_wheel(sources: Files) -> tuple[str, bytes]:
    # Blender keeps the old code when a wheel is reinstalled under the same version.
    version = f"{VERSION}+h{hashlib.sha256(_create_zip(sources)).hexdigest()[:12]}"
    dist_info = f"{WHEEL_NAME}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {WHEEL_NAME}\nVersion: {version}\n"
    wheel_metadata = (
        "Wheel-Version: 1.0\nGenerator: build_addon\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    files = sources | {
        f"{dist_info}/METADATA": metadata.encode(),
        f"{dist_info}/WHEEL": wheel_metadata.encode(),
    }
    rows = [
        f"{name},sha256={_compute_record_hash(data)},{len(data)}\n" for name, data in files.items()
    ]
    files[f"{dist_info}/RECORD"] = "".join([*rows, f"{dist_info}/RECORD,,\n"]).encode()
    return f"{WHEEL_NAME}-{version}-py3-none-any.whl", _create_zip(files)


def _compute_record_hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


def _create_zip(files: Files) -> bytes:
    """Return a reproducible archive: the same files give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16  # Unix, rw-r--r--
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--out", type=Path, default=REPO / "dist", help="output directory for the zip"
    )
    print(build_extension(parser.parse_args().out))
