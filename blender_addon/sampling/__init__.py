"""Sampling of mover trajectories and camera poses."""
