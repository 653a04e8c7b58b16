"""A loopback server that serves files at the paths used by Hugging Face, Sketchfab and GitHub."""

import gzip
import io
import json
import threading
from collections import defaultdict
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
from PIL import Image

from lightdata.hashing import hash_bytes

V1_PREFIX = "/datasets/allenai/objaverse/resolve/main/"
XL_PREFIX = "/datasets/allenai/objaverse-xl/resolve/main/"
COMMIT = "c" * 40


class _RequestHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_file(self.server.mock.files.get(self.path), with_body=False)

    def do_GET(self):
        mock = self.server.mock
        mock.requests.append((self.path, self.headers["Range"]))
        body = mock.files.get(self.path)
        fault = mock.faults[self.path].pop(0) if mock.faults[self.path] else None
        if isinstance(fault, int):
            self.send_error(fault)
        elif callable(fault):
            fault(self)
        else:
            self.send_file(body if fault is None else fault)

    def send_file(self, body, with_body=True, max_bytes=None):
        if body is None:
            return self.send_error(404)
        start = int((self.headers["Range"] or "bytes=0-")[6:-1])
        if start and start >= len(body):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body) - start))
        self.send_header("ETag", f'"{hash_bytes(body)}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if with_body:
            self.wfile.write(body[start:][:max_bytes])

    def log_message(self, *_):
        pass


class MockObjaverseServer:
    """`faults[path]` queues the next responses: a status code, a body, or a handler function."""

    def __init__(self, shard_count=2):
        self._shard_count = shard_count
        self.files, self.faults, self.requests = {}, defaultdict(list), []
        self.metadata, self.object_paths, self.lvis_annotations = {}, {}, defaultdict(list)
        self._rows = {"sketchfab": [], "github": []}
        self._http_server = ThreadingHTTPServer(("127.0.0.1", 0), _RequestHandler)
        self._http_server.mock = self
        self.url = f"http://127.0.0.1:{self._http_server.server_port}"
        threading.Thread(target=self._http_server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._http_server.shutdown()
        self._http_server.server_close()

    def count_requests(self, path):
        return [requested_path for requested_path, _ in self.requests].count(path)

    def get_model_path(self, uid):
        return V1_PREFIX + self.object_paths[uid]

    def add_sketchfab_model(self, name, glb=None, color=None, tags=(), lvis_label=None, **metadata):
        index = len(self.metadata)
        uid, glb = hash_bytes(b"%d" % index)[:32], glb or f"model {index}".encode()
        images = []
        for width, height in ((1920, 1080), (720, 405), (64, 36)) if color else ():
            path = f"/models/{uid}/thumbnails/{width}.jpeg"
            images.append({"width": width, "height": height, "url": self.url + path})
            if width == 720:
                self.files[path] = create_thumbnail(color)
        self.metadata[uid] = {
            "uid": uid,
            "name": name,
            "tags": [{"name": tag, "slug": tag} for tag in tags],
            "thumbnails": {"images": images},
            "user": {"username": f"maker{index}", "displayName": f"Maker {index}"},
            "likeCount": 0,
            "isAgeRestricted": False,
            "archives": {"glb": {"size": len(glb), "faceCount": 100, "type": "glb"}},
            "license": "by",
        } | metadata
        self.object_paths[uid] = f"glbs/000-{index % self._shard_count:03d}/{uid}.glb"
        self.files[self.get_model_path(uid)] = glb
        if lvis_label:
            self.lvis_annotations[lvis_label].append(uid)
        self._add_row("sketchfab", f"https://sketchfab.com/3d-models/{uid}", None, glb)
        return uid

    def add_github_model(self, repository, file, glb, license_name):
        self.files[f"/{repository}/raw/{COMMIT}/{file.replace(' ', '%20')}"] = glb
        self._add_row(
            "github", f"https://github.com/{repository}/blob/{COMMIT}/{file}", license_name, glb
        )

    def publish_index(self):
        shards = defaultdict(dict)
        for index, (uid, metadata) in enumerate(self.metadata.items()):
            shards[f"metadata/000-{index % self._shard_count:03d}"][uid] = metadata
        for name, data in {
            "object-paths": self.object_paths,
            "lvis-annotations": self.lvis_annotations,
            **shards,
        }.items():
            self.files[f"{V1_PREFIX}{name}.json.gz"] = gzip.compress(json.dumps(data).encode())
        columns = ["fileIdentifier", "source", "license", "fileType", "sha256", "metadata"]
        for source, rows in self._rows.items():
            self.files[f"{XL_PREFIX}{source}/{source}.parquet"] = pd.DataFrame(
                rows, columns=columns
            ).to_parquet()

    def _add_row(self, source, identifier, license_name, glb):
        self._rows[source].append((identifier, source, license_name, "glb", hash_bytes(glb), "{}"))


@cache
def create_thumbnail(color):
    image = Image.new("RGB", (720, 405), (150, 150, 150))
    image.paste(color, (260, 80, 460, 320))
    image.save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()
