"""Modifying the records of a synthetic dataset."""

from dataclasses import replace

from lightdata.commit import read_manifest
from lightdata.layout import MANIFEST
from lightdata.reader import Dataset
from lightdata.schema import to_json
from lightdata.storage.base import open_store


def update_recipe(location, **changes):
    store = open_store(location)
    manifest = read_manifest(store)
    store.write(MANIFEST, to_json(replace(manifest, recipe=manifest.recipe | changes)))


def mark_noisy(location):
    for view in Dataset(location):
        view.store.write(view.id.record, to_json(replace(view.record, denoised=False)))
