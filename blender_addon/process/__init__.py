"""Child Blender processes."""
