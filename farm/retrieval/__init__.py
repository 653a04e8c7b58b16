"""Finds lamp models by appearance, in Objaverse-XL or in a local directory."""
