"""Sharing a GPU, caching its kernels and detecting its failures. No module here imports bpy."""
