"""A small valid dataset made without Blender: an emissive disc moving over a patterned wall."""

import io

import numpy as np
import OpenEXR
from PIL import Image

from lightdata.commit import commit_shot, commit_view
from lightdata.hashing import hash_bytes
from lightdata.layout import MANIFEST
from lightdata.records import Ambient, Asset, Camera, FrameRecord, Manifest, Pose, Shot, ViewRecord
from lightdata.schema import to_json
from lightdata.shards import pack_shard
from lightdata.storage.base import open_store

CAMERA = Camera(Pose((0.0, -3.0, 1.5), (0.7071, 0.7071, 0.0, 0.0)), 60.0)
AMBIENT = Ambient(None, 0.0, 1.0)


def encode_exr(image):
    buffer = io.BytesIO()
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    OpenEXR.File(header, {"RGB": np.ascontiguousarray(image, np.float16)}).write(buffer)
    return buffer.getvalue()


def encode_mask(mask):
    buffer = io.BytesIO()
    Image.fromarray(mask * np.uint8(255)).save(buffer, "PNG")
    return buffer.getvalue()


def write_dataset(
    location, shots=4, cameras=2, frames=4, resolution=32, prop_shots=(), seed=0, room="wall"
):
    """Shot 1 is the first test shot, then every fourth. Returns `location`."""
    store = open_store(location)
    recipe = {"seed": seed, "shots": shots, "cameras": cameras, "frames": frames}
    recipe |= {"resolution": resolution, "test_share": 0.25}
    assets = tuple(
        Asset(kind, name, f"builtin:{name}", hash_bytes(name.encode()))
        for kind, name in [("room", room), ("fixture", "disc"), ("prop", "puck")]
    )
    software = {"lumifarm": "0.1.0", "blender": "none", "denoiser": "none"}
    manifest = Manifest(recipe, assets, software, hash_bytes(repr((seed, resolution)).encode()))
    store.write(MANIFEST, to_json(manifest))
    for index in range(shots):
        kind, mover = ("prop", "puck") if index in prop_shots else ("fixture", "disc")
        poses = tuple(Pose((0.2 * frame_index, 0.0, 0.0)) for frame_index in range(frames))
        split = manifest.get_split(index)
        shot = Shot(room, mover, kind, "floor", AMBIENT, poses, (CAMERA,) * cameras, split)
        commit_shot(store, index, shot)
        for view in range(cameras):
            commit_view(store, *create_view(shot, index, view, resolution, seed))
    return location


def create_view(shot, index, view, resolution, seed=0):
    rng = np.random.default_rng([seed, index, view])
    y, x = (np.mgrid[:resolution, :resolution] + 0.5) / resolution
    waves = np.sin(x[..., None] * rng.uniform(3, 12, 3) + y[..., None] * rng.uniform(3, 12, 3))
    albedo = rng.uniform(0.3, 0.6, 3) + 0.2 * waves
    images = {None: {"ambient.exr": encode_exr(0.3 * albedo)}}
    records = []
    path = np.linspace(rng.uniform(0.2, 0.3, 2), rng.uniform(0.6, 0.8, 2), len(shot.poses))
    for frame_index, (pose, (center_x, center_y)) in enumerate(zip(shot.poses, path, strict=True)):
        distance = np.hypot(x - center_x, y - center_y)[..., None]
        disc = distance < 0.12
        images[frame_index] = {
            "ambient.exr": encode_exr(np.where(disc, 0.25, 0.3 * albedo)),
            "mask.png": encode_mask(disc[..., 0]),
        }
        if shot.kind == "fixture":
            direct = np.where(disc, 2.0, albedo * 0.05 / (distance**2 + 0.04))
            images[frame_index]["direct.exr"] = encode_exr(direct)
        rows, columns = np.nonzero(disc[..., 0])
        box = (int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1)
        records.append(FrameRecord(pose, box, box, float(disc.mean()), 1.0))
    names = (shot.room, shot.mover, shot.kind, shot.mount, shot.split)
    record = ViewRecord(index, view, *names, camera=CAMERA, ambient=AMBIENT, frames=tuple(records))
    return record, pack_shard(record, images, resolution)
