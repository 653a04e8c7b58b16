"""Training pairs for LightMover, read from shards or photos and relit online."""
