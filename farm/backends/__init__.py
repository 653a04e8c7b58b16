"""Running workers on a Ray cluster. The local backend is in `blender_addon.pipeline`."""
