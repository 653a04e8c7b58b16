"""Thin wrappers of Blender itself: versions, devices, images and output."""
