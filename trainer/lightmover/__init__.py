"""LightMover: move, recolor, dim, remove or insert a lamp in one photo."""
