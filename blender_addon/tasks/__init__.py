"""Background tasks that a child Blender runs for the panel: asset preparation and export."""
