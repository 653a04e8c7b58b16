"""Rendering on many cores and machines, and the `lumifarm` command."""
