"""Image files, boxes, masks and grids, shared by the data loader and both models."""
