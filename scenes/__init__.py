"""Built-in procedural rooms, fixtures and props. Only `build` and `materials` import bpy."""
