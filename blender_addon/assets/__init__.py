"""Imports models and HDRIs into Blender, and prepares rooms and HDRIs."""
